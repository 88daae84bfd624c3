//! The Avro schemas of a topic, in Debezium's structure.
//!
//! The text is written here and not by the Avro library, which drops the `connect.` attributes.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::layout::{Field, Layout};
use super::names::namespace;

static SOURCE: LazyLock<Value> = LazyLock::new(|| parse(include_str!("../../schemas/source.avsc")));
static TRANSACTION: LazyLock<Value> = LazyLock::new(|| parse(include_str!("../../schemas/transaction.avsc")));

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("the files in schemas/ are JSON")
}

pub fn key_schema(topic: &str, layout: &Layout) -> Option<String> {
    (!layout.key.is_empty()).then(|| record(topic, "Key", layout.key.iter().map(column).collect()).to_string())
}

pub fn value_schema(topic: &str, layout: &Layout) -> String {
    let fields = vec![
        optional("before", record(topic, "Value", layout.fields.iter().map(column).collect())),
        optional("after", json!("Value")),
        json!({"name": "source", "type": *SOURCE}),
        optional("transaction", TRANSACTION.clone()),
        json!({"name": "op", "type": "string"}),
        optional("ts_ms", json!("long")),
        optional("ts_us", json!("long")),
        optional("ts_ns", json!("long")),
        optional("unavailable", json!({"type": "array", "items": "string"})),
    ];
    record(topic, "Envelope", fields).to_string()
}

fn record(topic: &str, name: &str, fields: Vec<Value>) -> Value {
    let namespace = namespace(topic);
    json!({"type": "record", "name": name, "namespace": namespace, "fields": fields, "connect.name": format!("{namespace}.{name}")})
}

/// No SQL default is copied: converters would put it in the place of a real NULL.
fn column(field: &Field) -> Value {
    if field.required {
        json!({"name": field.name, "type": field.kind.schema()})
    } else {
        optional(&field.name, field.kind.schema())
    }
}

fn optional(name: &str, kind: Value) -> Value {
    json!({"name": name, "type": ["null", kind], "default": null})
}
