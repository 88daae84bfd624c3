//! From events to records: names, types, schemas and bytes. No I/O.

mod avro;
mod connect;
mod debezium_type;
mod decoder;
mod encoder;
mod field_type;
mod interval;
mod json;
mod layout;
mod marker;
mod names;
mod number;
mod schemas;
mod wire;

pub use debezium_type::DebeziumType;
pub use decoder::{Decoder, Stamp};
pub use encoder::{Context, Encoder};
pub use field_type::FieldType;
pub use json::{decode, event_json, key_json};
pub use layout::Layout;
pub use marker::{Marker, Tally};
pub use names::{MAX_TOPIC_LENGTH, alternatives, fill_template, is_topic_character, topic_name};
pub use schemas::{key_schema, value_schema};
pub use wire::Wire;

/// Confluent's wire format: a zero, then the schema's id, then the Avro.
pub fn write_header(schema_id: i32, out: &mut Vec<u8>) {
    out.push(0);
    out.extend(schema_id.to_be_bytes());
}

/// The schema id and the Avro of a message.
pub fn split_header(message: &[u8]) -> Option<(i32, &[u8])> {
    let (id, avro) = message.strip_prefix(&[0])?.split_first_chunk()?;
    Some((i32::from_be_bytes(*id), avro))
}

/// The partition that Java's producer would choose for these key bytes.
pub fn partition(key: &[u8], partitions: i32) -> i32 {
    if partitions == 1 { 0 } else { (murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff) as i32 % partitions }
}
