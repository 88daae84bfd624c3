//! A key or value as Kafka gets it: Avro in Confluent's wire format, or the JSON of Kafka Connect.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::avro::Reader;
use super::connect::Node;
use super::split_header;
use crate::config::Format;

pub struct Wire {
    format: Format,
    node: Node,
    /// What comes before the payload.
    opening: String,
}

#[derive(Deserialize)]
struct WithSchema<'a> {
    #[serde(borrow)]
    payload: &'a RawValue,
}

impl Wire {
    /// The schema is one that redotap wrote, or that `encodes_alike` has passed.
    pub fn new(format: Format, schema: &str) -> Self {
        let node = Node::parse(schema).expect("a schema in Debezium's structure");
        let opening = match format {
            Format::JsonWithSchema => format!("{{\"schema\":{},\"payload\":", Value::from(node.schema())),
            _ => String::new(),
        };
        Self { format, node, opening }
    }

    /// Whether the two Avro schemas give each value the same bytes and meaning.
    pub fn encodes_alike(schema: &str, other: &str) -> bool {
        Node::parse(schema).zip(Node::parse(other)).is_some_and(|(one, other)| one.encodes_like(&other))
    }

    /// Turns the Avro message that begins at `start` into this format.
    #[inline]
    pub fn finish(&self, start: usize, out: &mut Vec<u8>) {
        if self.format != Format::Avro {
            let message = out.split_off(start);
            out.extend_from_slice(self.opening.as_bytes());
            self.write_json(&message, false, out);
            out.extend((self.format == Format::JsonWithSchema).then_some(b'}'));
        }
    }

    /// An Avro key, as Connect shows it in a header.
    pub fn header(&self, message: &[u8]) -> String {
        let mut text = vec![];
        self.write_json(message, true, &mut text);
        String::from_utf8_lossy(&text).into()
    }

    /// The Avro of a message in this format, without its header.
    #[inline]
    pub fn avro<'a>(&self, message: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let json = match self.format {
            Format::Avro => return Some(split_header(message)?.1.into()),
            Format::Json => serde_json::from_slice(message).ok()?,
            Format::JsonWithSchema => serde_json::from_slice::<WithSchema>(message).ok()?.payload,
        };
        let mut avro = vec![];
        self.node.write_avro(json, &mut avro).map(|()| avro.into())
    }

    fn write_json(&self, message: &[u8], is_header: bool, out: &mut Vec<u8>) {
        split_header(message)
            .and_then(|(_, avro)| self.node.write_json(&mut Reader(avro), is_header, out))
            .expect("the encoder keeps to its schema");
    }
}
