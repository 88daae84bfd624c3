//! Going on with a topic that another writer began.
//!
//! A key's bytes decide its partition, and which records compaction takes for the same. They
//! include the schema, or its id. So the topic's own key schema is kept, and its last keys must come out of our
//! encoder as they stand there.

use std::collections::BTreeSet;

use super::routes::Route;
use super::{Seek, Sink};
use crate::config::Format;
use crate::envelope::{self, Decoder, Layout, Wire};
use crate::error::{Error, Result, Stage};
use crate::registry::{BuiltIn, Registered, Registry};

/// Enough to get past the markers of transactions.
const LAST_OFFSETS: i64 = 64;

/// What a topic ends with.
#[derive(Default)]
pub struct Sample {
    /// The last key of each partition that has one.
    keys: Vec<(i32, Vec<u8>)>,
    has_rows_without_key: bool,
    value_ids: BTreeSet<i32>,
}

impl Sample {
    pub fn read(sink: &mut dyn Sink, topic: &str, partitions: i32) -> Result<Self> {
        let mut sample = Self::default();
        for partition in 0..partitions {
            let mut last = None;
            sink.read(topic, partition, Seek::Last(LAST_OFFSETS), &mut |received| {
                sample.value_ids.extend(received.value.and_then(envelope::split_header).map(|(id, _)| id));
                match (received.key, received.value) {
                    (Some(key), _) => last = Some((partition, key.to_vec())),
                    (None, value) => sample.has_rows_without_key |= value.is_some_and(|value| !is_truncation(value)),
                }
                Ok(true)
            })?;
            sample.keys.extend(last);
        }
        Ok(sample)
    }

    /// The schema that the keys carry, where that is not just `ours`. It may differ in names and defaults.
    pub fn key_schema(&self, ours: &str, format: Format, registry: &Registry) -> Result<Option<Registered>> {
        let Some((_, key)) = self.keys.first() else { return Ok(None) };
        if format != Format::Avro {
            let adopted = Wire::adopt(ours, key).filter(|_| format == Format::JsonWithSchema);
            return Ok(adopted.map(|schema| Registered { id: BuiltIn::id_of(&schema), schema }));
        }
        let (id, _) = envelope::split_header(key).ok_or_else(|| moved("they are not in Confluent's Avro format"))?;
        match registry.schema(id)? {
            Some(schema) if Wire::encodes_alike(ours, &schema) => Ok(Some(Registered { id, schema })),
            Some(schema) => Err(moved(format!("they have the schema {schema}, and would get {ours}"))),
            // The built-in registry may give ours that id.
            None => Ok(None),
        }
    }

    /// A schema of the last values that can stand for `ours`. One that gives a nullable field a default cannot.
    pub fn value_schema(&self, ours: &str, registry: &Registry) -> Result<Option<Registered>> {
        for &id in self.value_ids.iter().rev() {
            if let Some(schema) = registry.schema(id)?.filter(|schema| Wire::encodes_alike(ours, schema)) {
                return Ok(Some(Registered { id, schema }));
            }
        }
        Ok(None)
    }

    pub fn check(&self, route: &Route, layout: &Layout) -> Result<()> {
        if self.keys.is_empty() && self.has_rows_without_key && !layout.key.is_empty() {
            return Err(moved("its records have none, and the table has a key; set `key = []`"));
        }
        let mut decoder = Decoder::new(route.encoder.shape.clone(), layout.clone());
        for (partition, key) in &self.keys {
            let mut ours = vec![];
            if decoder.key(key).is_none() || route.write_key(decoder.change.new_row(), &mut ours).is_err() {
                return Err(moved("they have other columns or types than the table's key"));
            } else if ours != *key {
                return Err(moved("they have another schema or form than they would get"));
            } else if envelope::partition(key, route.facts.partitions) != *partition {
                return Err(moved("they are not where Kafka's default partitioner puts them"));
            }
        }
        Ok(())
    }
}

/// Only that has neither image.
fn is_truncation(value: &[u8]) -> bool {
    envelope::split_header(value).map_or_else(
        || memchr::memmem::find(value, br#""before":null,"after":null"#).is_some(),
        |(_, avro)| avro.starts_with(&[0, 0]),
    )
}

fn moved(cause: impl std::fmt::Display) -> Error {
    Stage::Kafka.stop(format!("going on with the records that it holds would move its keys: {cause}")).with_remedy(
        "Match the earlier writer in [events] and [registry], and in the table's `key` and `types`; or give the table a new `topic`",
    )
}
