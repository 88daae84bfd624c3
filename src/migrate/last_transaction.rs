//! How much of its last transaction Debezium delivered.
//!
//! Its offset travels with a record, and so names that record's transaction as unfinished even when the record
//! is the last. Its count of records can overshoot. So the topics are asked: as far as they hold the records
//! with no gap in `txSeq`, the transaction was delivered.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use apache_avro::Schema;
use serde_json::Value;

use crate::envelope;
use crate::error::Result;
use crate::kafka::{InheritedChange, InheritedPart, Seek, Sink};
use crate::model::{Address, Xid};
use crate::registry::Registry;

/// How far back a partition is read at first.
const FIRST_WINDOW: i64 = 64;

pub struct LastTransaction<'a> {
    xid: Xid,
    /// The offset's `txSeq`.
    most: u64,
    has_tombstones: bool,
    registry: &'a Registry,
    schemas: HashMap<i32, Option<Schema>>,
    /// By `txSeq` and operation, since the halves of a change of key share one.
    found: BTreeMap<(u64, String), Found>,
}

struct Found {
    thread: u16,
    address: Address,
    change: InheritedChange,
}

impl<'a> LastTransaction<'a> {
    pub fn new(xid: Xid, most: u64, has_tombstones: bool, registry: &'a Registry) -> Self {
        Self { xid, most, has_tombstones, registry, schemas: HashMap::new(), found: BTreeMap::new() }
    }

    pub fn search(&mut self, sink: &mut dyn Sink, topic: &str) -> Result<()> {
        for partition in 0..sink.describe(topic)?.map_or(0, |facts| facts.partitions) {
            let mut window = FIRST_WINDOW;
            while !self.search_end(sink, topic, partition, window)? {
                window *= 8;
            }
        }
        Ok(())
    }

    /// Says whether the window reached back to before the transaction.
    fn search_end(&mut self, sink: &mut dyn Sink, topic: &str, partition: i32, window: i64) -> Result<bool> {
        let (mut earliest, mut has_other, mut delete) = (None, false, None);
        let first = sink.read(topic, partition, Seek::Last(window), &mut |received| {
            earliest.get_or_insert(received.offset);
            let Some(value) = received.value else {
                self.found.extend(delete.take());
                return Ok(true);
            };
            match self.decode(value)?.and_then(|event| self.place(&event)) {
                // Without its tombstone, a delete is not done.
                Some(found) if found.1.change.op == "d" && self.has_tombstones => delete = Some(found),
                Some(found) => self.found.extend([found]),
                None => has_other = true,
            }
            Ok(true)
        })?;
        Ok(has_other || earliest.is_none_or(|earliest| earliest <= first) || window > i64::from(u32::MAX))
    }

    fn decode(&mut self, message: &[u8]) -> Result<Option<Value>> {
        let Some((id, avro)) = envelope::split_header(message) else {
            let json = serde_json::from_slice::<Value>(message).ok();
            return Ok(json.map(|json| json.get("payload").cloned().unwrap_or(json)));
        };
        let schema = match self.schemas.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.registry.schema(id)?.and_then(|text| Schema::parse_str(&text).ok())),
        };
        Ok(schema.as_ref().and_then(|schema| envelope::decode(schema, avro).ok()))
    }

    fn place(&self, event: &Value) -> Option<((u64, String), Found)> {
        let source = Some(&event["source"]).filter(|source| source["txId"] == self.xid.to_string())?;
        let change = InheritedChange {
            op: event["op"].as_str()?.into(),
            ssn: source["ssn"].as_i64()?,
            row_id: source["row_id"].as_str().unwrap_or_default().into(),
        };
        let (thread, address) =
            (source["redo_thread"].as_u64()?.try_into().ok()?, source["rs_id"].as_str()?.parse().ok()?);
        Some(((source["txSeq"].as_u64()?, change.op.clone()), Found { thread, address, change }))
    }

    pub fn delivered(self) -> Option<InheritedPart> {
        let mut last = 0;
        let unbroken = self.found.into_iter().take_while(|((number, _), _)| {
            *number <= std::mem::replace(&mut last, *number) + 1 && *number <= self.most
        });
        let found = Vec::from_iter(unbroken.map(|(_, found)| found));
        let &Found { thread, address, .. } = found.last()?;
        let changes = found.into_iter().filter(|found| found.address == address).map(|found| found.change).collect();
        Some(InheritedPart { xid: self.xid, thread, address, changes })
    }
}
