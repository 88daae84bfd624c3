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

/// An attribute of a key's Avro schema: the text of Connect's schema, where that was taken from the topic.
const ADOPTED: &str = "adopted.json.schema";

#[derive(Deserialize)]
struct WithSchema<'a> {
    #[serde(borrow)]
    schema: &'a RawValue,
    #[serde(borrow)]
    payload: &'a RawValue,
}

impl Wire {
    /// The schema is one that redotap wrote, or that `encodes_alike` has passed.
    pub fn new(format: Format, schema: &str) -> Self {
        let node = Node::parse(schema).expect("a schema in Debezium's structure");
        let opening = match format {
            Format::JsonWithSchema => {
                let adopted = schema.parse::<Value>().ok().and_then(|avro| avro[ADOPTED].as_str().map(String::from));
                format!(
                    "{{\"schema\":{},\"payload\":",
                    adopted.unwrap_or_else(|| Value::from(node.schema()).to_string())
                )
            }
            _ => String::new(),
        };
        Self { format, node, opening }
    }

    /// Whether the two Avro schemas give each value the same bytes and meaning.
    pub fn encodes_alike(schema: &str, other: &str) -> bool {
        Node::parse(schema).zip(Node::parse(other)).is_some_and(|(one, other)| one.encodes_like(&other))
    }

    /// Our Avro schema of a key, made to carry the schema of this JSON key, if the two encode alike.
    pub fn adopt(schema: &str, key: &[u8]) -> Option<String> {
        let theirs = serde_json::from_slice::<WithSchema>(key).ok()?.schema.get();
        let fields = |connect: &Value| {
            let meaning = |field: &Value| {
                ["/field", "/type", "/optional", "/name", "/parameters/scale"].map(|part| field.pointer(part).cloned())
            };
            connect["fields"].as_array().map(|fields| Vec::from_iter(fields.iter().map(meaning)))
        };
        (fields(&theirs.parse().ok()?) == fields(&Node::parse(schema)?.schema().into())).then_some(())?;
        let mut adopted: Value = schema.parse().ok()?;
        adopted[ADOPTED] = theirs.into();
        Some(adopted.to_string())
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
