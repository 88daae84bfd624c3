//! The Avro schemas of a topic, in Debezium's structure.
//!
//! The text is written here and not by the Avro library, which drops the `connect.` attributes.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::layout::{Field, Layout};
use super::names::namespace;
use crate::config::{Format, Types};

static SOURCE: LazyLock<Value> = LazyLock::new(|| parse(include_str!("../../schemas/source.avsc")));
static TRANSACTION: LazyLock<Value> = LazyLock::new(|| parse(include_str!("../../schemas/transaction.avsc")));

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("the files in schemas/ are JSON")
}

/// Records are named after `topic`.
pub fn key_schema(topic: &str, layout: &Layout) -> Option<String> {
    (!layout.key.is_empty()).then(|| record(topic, "Key", columns(&layout.key), layout).to_string())
}

pub fn value_schema(topic: &str, layout: &Layout) -> String {
    let mut row = record(topic, "Value", columns(&layout.fields), layout);
    let is_debezium = layout.types == Types::Debezium;
    if let Some(row) = row.as_object_mut().filter(|_| is_debezium) {
        row.shift_remove("namespace");
    }
    let mut fields = vec![
        optional("before", row),
        optional("after", json!("Value")),
        json!({"name": "source", "type": if is_debezium { debezium_source() } else { SOURCE.clone() }}),
        optional("transaction", TRANSACTION.clone()),
        json!({"name": "op", "type": "string"}),
        optional("ts_ms", json!("long")),
        optional("ts_us", json!("long")),
        optional("ts_ns", json!("long")),
    ];
    fields.extend((!is_debezium).then(|| optional("unavailable", json!({"type": "array", "items": "string"}))));
    let envelope = record(topic, "Envelope", fields, layout);
    if is_debezium { versioned(envelope, 2) } else { envelope }.to_string()
}

/// It lacks `position`, and declares `snapshot` as an enumeration.
fn debezium_source() -> Value {
    let mut source = SOURCE.clone();
    let fields = source["fields"].as_array_mut().expect("a record has fields");
    fields.retain(|field| field["name"] != "position");
    fields.iter_mut().filter(|field| field["name"] == "snapshot").for_each(|field| {
        field["type"][0] = json!({
            "type": "string", "connect.version": 1,
            "connect.parameters": {"allowed": "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},
            "connect.default": "false", "connect.name": "io.debezium.data.Enum",
        });
    });
    versioned(source, 1)
}

fn record(topic: &str, name: &str, fields: Vec<Value>, layout: &Layout) -> Value {
    let is_verbatim = layout.types == Types::Debezium && layout.format != Format::Avro;
    named_record(&if is_verbatim { topic.into() } else { namespace(topic) }, name, fields)
}

pub fn named_record(namespace: &str, name: &str, fields: Vec<Value>) -> Value {
    json!({"type": "record", "name": name, "namespace": namespace, "fields": fields, "connect.name": format!("{namespace}.{name}")})
}

/// Puts the version where Confluent's converter does, before the name.
pub fn versioned(mut record: Value, version: u8) -> Value {
    if let Some(members) = record.as_object_mut() {
        members.shift_insert(members.len() - 1, "connect.version".into(), version.into());
    }
    record
}

/// No SQL default is copied: converters would put it in the place of a real NULL.
fn columns(fields: &[Field]) -> Vec<Value> {
    let mut defined = vec![];
    let column = |field: &Field| {
        let mut kind = field.kind.schema();
        // Avro defines a record once, and from then on names it.
        if defined.contains(&kind) {
            kind = kind["connect.name"].take();
        } else if kind["type"] == "record" {
            defined.push(kind.clone());
        }
        if field.required { json!({"name": field.name, "type": kind}) } else { optional(&field.name, kind) }
    };
    fields.iter().map(column).collect()
}

pub fn optional(name: &str, kind: Value) -> Value {
    json!({"name": name, "type": ["null", kind], "default": null})
}
