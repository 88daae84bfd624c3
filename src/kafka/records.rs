//! The records that redotap stores in Kafka. The files in `schemas/` define their formats.

use std::sync::LazyLock;

use apache_avro::Schema;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::envelope::{self, Layout, Tally};
use crate::error::{Result, Stage};
use crate::model::{Address, Commit, Event, Position, RowId, Scn, TableName, Task, Xid};
use crate::registry::Registered;
use crate::schema::SchemaChange;

/// Raised with any change to a stored record. Readers of every earlier format stay.
const FORMAT: u8 = 1;

/// The one record that matters in `<prefix>.offsets`: the last.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub position: Position,
    pub time_ms: i64,
    pub history_records: i64,
    pub next_event: i64,
    pub registry: String,
    pub tasks: Vec<Task>,
    pub inherited: Vec<Inherited>,
    pub inherited_part: Option<InheritedPart>,
    pub tallies: Vec<PartTally>,
}

/// The commits of one redo thread that Debezium had delivered: those below the SCN, and those listed at it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inherited {
    pub thread: u16,
    pub scn: Scn,
    pub xids: Vec<Xid>,
}

/// What Debezium had delivered of a further transaction: its changes before this address, and those listed at it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InheritedPart {
    pub xid: Xid,
    pub thread: u16,
    pub address: Address,
    pub changes: Vec<InheritedChange>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InheritedChange {
    pub op: String,
    pub ssn: i64,
    pub row_id: String,
}

/// The counts of a transaction that has been delivered in part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartTally {
    pub xid: Xid,
    pub tables: Vec<Tally>,
}

impl Inherited {
    pub fn covers(&self, commit: &Commit) -> bool {
        let scn = commit.origin.scn;
        commit.origin.thread == self.thread && (scn < self.scn || scn == self.scn && self.xids.contains(&commit.xid))
    }
}

impl InheritedPart {
    pub fn covers(&self, xid: Xid, Event { op, origin, .. }: &Event) -> bool {
        let is_listed = |change: &InheritedChange| {
            (&*change.op, change.ssn) == (op.code(), origin.ssn.into())
                && RowId::parse(change.row_id.as_bytes()).may_be(&origin.row_id)
        };
        (xid, origin.thread) == (self.xid, self.thread)
            && origin.address != Address::ZERO
            && (origin.address < self.address || origin.address == self.address && self.changes.iter().any(is_listed))
    }
}

/// A record of `<prefix>.schema-history`. One of its parts is set.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryRecord {
    pub change: Option<SchemaChange>,
    pub binding: Option<Binding>,
}

/// How a table is published. The topics of transactions and heartbeats have one with no table.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub table: TableName,
    pub topic: String,
    pub partitions: i32,
    pub layout: Layout,
    pub key_schema: Option<Registered>,
    pub value_schema: Registered,
    /// The `source.position` from which it holds.
    pub since: i64,
}

impl Binding {
    /// Each schema with its subject.
    pub fn schemas(&self) -> impl Iterator<Item = (String, &Registered)> {
        let schemas = [("key", self.key_schema.as_ref()), ("value", Some(&self.value_schema))];
        schemas.into_iter().filter_map(|(part, schema)| Some((format!("{}-{part}", self.topic), schema?)))
    }
}

pub trait Stored: Serialize + DeserializeOwned {
    const SCHEMA_TEXT: &str;

    fn schema() -> &'static Schema;

    /// In Confluent's wire format, so that any consumer can read it.
    fn encode(&self, schema_id: i32) -> Result<Vec<u8>> {
        let mut out = vec![];
        envelope::write_header(schema_id, &mut out);
        let mut write = || -> Result<usize, Box<dyn std::error::Error>> {
            let mut json = serde_json::to_value(self)?;
            json["format"] = FORMAT.into();
            let value = Value::try_from(json)?.resolve(Self::schema())?;
            Ok(GenericDatumWriter::builder(Self::schema())
                .validate(false)
                .build()?
                .write_value_ref(&mut out, &value)?)
        };
        write().map_err(|error| {
            Stage::Kafka.stop(format!("a record of redotap's own does not fit its schema: {error}"))
        })?;
        Ok(out)
    }

    /// Goes by the format number and not the schema id, so that it needs no registry.
    fn decode(message: &[u8]) -> Result<Self> {
        let foreign = || {
            Stage::Kafka
                .stop("it holds a record that redotap did not write")
                .with_remedy("Use another `kafka.topic_prefix`")
        };
        let (_, avro) = envelope::split_header(message).ok_or_else(foreign)?;
        // The first field, in Avro's zigzag form.
        match avro.first().filter(|&&byte| byte % 2 == 0 && byte < 0x80).map(|byte| byte / 2) {
            Some(FORMAT) => serde_json::from_value(envelope::decode(Self::schema(), avro).map_err(|_| foreign())?)
                .map_err(|_| foreign()),
            Some(format) if format > FORMAT => Err(Stage::Kafka
                .stop(format!("it holds a record of format {format}"))
                .with_remedy("Run the later redotap that wrote it")),
            _ => Err(foreign()),
        }
    }
}

macro_rules! stored {
    ($record:ty, $file:literal) => {
        impl Stored for $record {
            const SCHEMA_TEXT: &str = include_str!($file);

            fn schema() -> &'static Schema {
                static SCHEMA: LazyLock<Schema> =
                    LazyLock::new(|| Schema::parse_str(<$record>::SCHEMA_TEXT).expect("a valid schema"));
                &SCHEMA
            }
        }
    };
}
stored!(Checkpoint, "../../schemas/position.avsc");
stored!(HistoryRecord, "../../schemas/schema-history.avsc");
