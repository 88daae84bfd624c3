//! Records that are about no row: the bounds of a transaction, and heartbeats. Both are as Debezium has them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::avro::{self, NULL, PRESENT};
use super::schemas::{named_record, optional, versioned};
use crate::model::Xid;

pub enum Marker<'a> {
    Begin(Xid),
    End(Xid, &'a [Tally]),
    /// Of the connector with this prefix.
    Heartbeat(&'a str),
}

/// How many records a transaction has given one table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// As `DATABASE.OWNER.TABLE`.
    pub table: String,
    pub events: i64,
}

impl Marker<'_> {
    /// Of the key and the value.
    pub fn transaction_schemas() -> [String; 2] {
        let table =
            record("event", "collection", vec![field("data_collection", "string"), field("event_count", "long")]);
        let value = vec![
            field("status", "string"),
            field("id", "string"),
            optional("event_count", json!("long")),
            optional("data_collections", json!({"type": "array", "items": ["null", table]})),
            field("ts_ms", "long"),
        ];
        [common("TransactionMetadataKey", vec![field("id", "string")]), common("TransactionMetadataValue", value)]
    }

    pub fn heartbeat_schemas() -> [String; 2] {
        [
            common("ServerNameKey", vec![field("serverName", "string")]),
            common("Heartbeat", vec![field("ts_ms", "long")]),
        ]
    }

    pub fn write_key(&self, out: &mut Vec<u8>) {
        match self {
            Self::Begin(xid) | Self::End(xid, _) => avro::bytes(xid.to_string().as_bytes(), out),
            Self::Heartbeat(prefix) => avro::bytes(prefix.as_bytes(), out),
        }
    }

    pub fn write_value(&self, time_ms: i64, out: &mut Vec<u8>) {
        match self {
            Self::Begin(_) => {
                avro::bytes(b"BEGIN", out);
                self.write_key(out);
                out.extend([NULL; 2]);
            }
            Self::End(_, tallies) => {
                avro::bytes(b"END", out);
                self.write_key(out);
                avro::optional_long(Some(tallies.iter().map(|tally| tally.events).sum()), out);
                out.push(PRESENT);
                avro::long(tallies.len() as i64, out);
                for tally in *tallies {
                    avro::optional_bytes(Some(tally.table.as_bytes()), out);
                    avro::long(tally.events, out);
                }
                avro::long(0, out);
            }
            Self::Heartbeat(_) => {}
        }
        avro::long(time_ms, out);
    }
}

fn field(name: &str, kind: &str) -> Value {
    json!({"name": name, "type": kind})
}

fn record(namespace: &str, name: &str, fields: Vec<Value>) -> Value {
    versioned(named_record(namespace, name, fields), 1)
}

fn common(name: &str, fields: Vec<Value>) -> String {
    record("io.debezium.connector.common", name, fields).to_string()
}
