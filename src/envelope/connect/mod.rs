//! An Avro schema as Kafka Connect sees it, and with that the JSON which Connect's converter makes of a record.
//!
//! JSON is transcoded from the Avro, so that both formats hold the same values by construction.

mod read;
mod write;

use std::collections::HashMap;

use serde_json::{Map, Value, json};

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";

#[derive(Debug, Clone)]
pub struct Node {
    kind: Kind,
    /// In a union with null: the branch that is null.
    null_branch: Option<i64>,
    /// The members of Connect's schema that follow `optional`.
    attributes: Map<String, Value>,
}

#[derive(Debug, Clone)]
enum Kind {
    /// Connect's name for its width.
    Integer(String),
    Float,
    Double,
    Boolean,
    String,
    Bytes,
    Struct(Vec<(String, Node)>),
    Array(Box<Node>),
}

impl Node {
    /// `None` for what neither redotap nor Debezium's converters write.
    pub fn parse(schema: &str) -> Option<Self> {
        Self::of(&serde_json::from_str(schema).ok()?, &mut HashMap::new())
    }

    fn of(schema: &Value, records: &mut HashMap<String, Self>) -> Option<Self> {
        if let Some([first, second]) = schema.as_array().map(Vec::as_slice) {
            let (null_branch, other) =
                if first == "null" { (0, second) } else { (second == "null").then_some((1, first))? };
            return Some(Self { null_branch: Some(null_branch), ..Self::of(other, records)? });
        }
        let kind = match schema.as_str().or(schema["type"].as_str())? {
            "int" => Kind::Integer(schema["connect.type"].as_str().unwrap_or("int32").into()),
            "long" => Kind::Integer("int64".into()),
            "float" => Kind::Float,
            "double" => Kind::Double,
            "boolean" => Kind::Boolean,
            "string" => Kind::String,
            "bytes" => Kind::Bytes,
            "array" => Kind::Array(Box::new(Self::of(&schema["items"], records)?)),
            "record" => {
                let field = |field: &Value| Some((field["name"].as_str()?.into(), Self::of(&field["type"], records)?));
                Kind::Struct(schema["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?)
            }
            name => return records.get(name.rsplit('.').next()?).cloned(),
        };
        let attribute = |name: &str| Some((name.to_owned(), schema.get(format!("connect.{name}"))?.clone()));
        let attributes =
            ["name", "version", "doc", "parameters", "default"].into_iter().filter_map(attribute).collect();
        let node = Self { kind, null_branch: None, attributes };
        records.extend(schema["name"].as_str().map(|name| (name.into(), node.clone())));
        Some(node)
    }

    /// What Connect's JSON converter puts under `schema`.
    pub fn schema(&self) -> Map<String, Value> {
        let described = match &self.kind {
            Kind::Integer(width) => json!({"type": width}),
            Kind::Array(item) => json!({"type": "array", "items": item.schema()}),
            Kind::Struct(fields) => {
                let field = |(name, node): &(String, Node)| {
                    Map::from_iter(node.schema().into_iter().chain([("field".into(), json!(name))]))
                };
                json!({"type": "struct", "fields": Vec::from_iter(fields.iter().map(field))})
            }
            plain => json!({"type": format!("{plain:?}").to_lowercase()}),
        };
        let optional = [("optional".into(), self.null_branch.is_some().into())];
        described.as_object().cloned().into_iter().flatten().chain(optional).chain(self.attributes.clone()).collect()
    }

    /// Whether a value has the same bytes and meaning under both, whatever records are called and default to.
    pub fn encodes_like(&self, other: &Self) -> bool {
        let meaning = |node: &Self| {
            let precision = node.attributes.get("parameters").map(|it| it["connect.decimal.precision"].clone());
            (node.attributes.get("name").cloned(), node.scale().map(|scale| (scale, precision)))
        };
        self.null_branch == other.null_branch
            && match (&self.kind, &other.kind) {
                (Kind::Struct(ours), Kind::Struct(theirs)) => {
                    ours.len() == theirs.len()
                        && ours.iter().zip(theirs).all(|(our, their)| our.0 == their.0 && our.1.encodes_like(&their.1))
                }
                _ => meaning(self) == meaning(other) && self.schema()["type"] == other.schema()["type"],
            }
    }

    /// Of a decimal.
    fn scale(&self) -> Option<i64> {
        (self.attributes.get("name")? == DECIMAL).then_some(())?;
        self.attributes.get("parameters")?["scale"].as_str()?.parse().ok()
    }
}
