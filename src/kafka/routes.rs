//! Binds each table to a topic and its schemas, at its first record and again after DDL.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::schema_compatibility::SchemaCompatibility;
use prometheus::IntCounter;
use tracing::info;

use super::adoption::Sample;
use super::bindings::{Bindings, PARTIAL, database_of};
use super::{Binding, Sink, TopicFacts, TopicSpec};
use crate::config::{Config, Events, TableSettings, Types};
use crate::envelope::{self, Encoder, Marker, Wire};
use crate::error::{Error, Result, Stage};
use crate::model::{Identity, Image, Op, TableName};
use crate::monitor::Monitor;
use crate::redo::Shape;
use crate::registry::{Registered, Registry};

pub struct Route {
    pub encoder: Encoder,
    key_wire: Option<Wire>,
    pub value_wire: Wire,
    pub topic: String,
    /// As a transaction's end names the table.
    pub collection: String,
    pub facts: TopicFacts,
    pub max_record_bytes: usize,
    /// By `Op`.
    pub changes: [IntCounter; Op::ALL.len()],
    /// While the table is being loaded: the last key that has been, in sorted form.
    pub loaded_through: Option<Vec<u8>>,
}

pub struct MarkerRoute {
    pub topic: String,
    pub partitions: i32,
    /// The schema id and form of the key, then of the value.
    parts: [(i32, Wire); 2],
}

pub struct Router {
    pub config: Config,
    pub registry: Registry,
    pub bindings: Bindings,
    pub database: Identity,
}

/// What a batch and Debezium's headers add to a record, with room to spare.
const BATCH_OVERHEAD: usize = 512;

impl Router {
    /// The route, and the binding if it is new and must be stored.
    pub fn bind(
        &mut self,
        shape: &Arc<Shape>,
        is_partial: bool,
        next_event: i64,
        sink: &mut dyn Sink,
        monitor: &Monitor,
    ) -> Result<(Route, Option<Binding>)> {
        let (name, config) = (&shape.table.name, &self.config);
        let mut settings = config.publishing(name);
        if is_partial {
            // Only the standard envelope can say which columns a change lacks.
            settings.events = Events { format: settings.events.format, ..Events::default() };
        }
        let topic = self.topic(name) + if is_partial { PARTIAL } else { "" };
        let old = self.bindings.get(&topic).cloned().unwrap_or_default();
        let layout = old.layout.evolve(shape, &settings)?;

        let facts = sink.ensure(&self.spec(&topic, shape, &settings))?;
        check_topic(&topic, &facts, &old, shape)?;
        let is_new = old.topic.is_empty();
        let sample = if is_new { Sample::read(sink, &topic, facts.partitions)? } else { Sample::default() };
        let about_topic = |error: Error| error.about(format!("topic {topic}"));
        // Debezium names its records after the table, whatever topic they go to.
        let title = match layout.types {
            Types::Standard => topic.clone(),
            Types::Debezium => format!("{}.{name}", config.kafka.topic_prefix),
        };
        let key_schema = match (&old.key_schema, envelope::key_schema(&title, &layout)) {
            (None, Some(ours)) => {
                Some(match sample.key_schema(&ours, layout.format, &self.registry).map_err(about_topic)? {
                    Some(theirs) => self.registry.remember(&format!("{topic}-key"), &theirs).map(|()| theirs)?,
                    None => self.registry.register(&format!("{topic}-key"), ours)?,
                })
            }
            (fixed, _) => fixed.clone(),
        };
        let value_schema = envelope::value_schema(&title, &layout);
        let (subject, previous) = (format!("{topic}-value"), &old.value_schema);
        if layout.types == Types::Standard && value_schema != previous.schema {
            check_schema(&subject, &value_schema, &previous.schema)?;
        }
        let kept = match layout.types {
            Types::Standard => None,
            Types::Debezium if !is_new && layout.fields == old.layout.fields => Some(previous.clone()),
            Types::Debezium => sample.value_schema(&value_schema, &self.registry)?,
        };
        let value_schema = match kept {
            Some(kept) => self.registry.remember(&subject, &kept).map(|()| kept)?,
            None => self.register(&subject, value_schema, Some(previous))?,
        };

        let ids = (key_schema.as_ref().map(|schema| schema.id), value_schema.id);
        let names = [&*config.kafka.topic_prefix, &self.database.name];
        let route = Route {
            encoder: Encoder::new(shape.clone(), &layout, &settings, ids, names),
            key_wire: key_schema.as_ref().map(|key| Wire::new(layout.format, &key.schema)),
            value_wire: Wire::new(layout.format, &value_schema.schema),
            topic: topic.clone(),
            collection: format!("{}.{name}", database_of(name, &self.database)),
            max_record_bytes: facts.max_message_bytes().saturating_sub(BATCH_OVERHEAD),
            changes: monitor.change_counters(name),
            loaded_through: None,
            facts,
        };
        sample.check(&route, &layout).map_err(about_topic)?;
        let partitions = route.facts.partitions;
        let binding =
            Binding { table: name.clone(), topic, partitions, layout, key_schema, value_schema, since: old.since };
        let fresh = (binding != old).then(|| {
            info!(table = %name, topic = %binding.topic, schema_id = ids.1, "publishing");
            self.store(Binding { since: next_event, ..binding })
        });
        Ok((route, fresh))
    }

    /// As `bind`, given the schemas of key and value.
    pub fn bind_marker(
        &mut self,
        topic: String,
        [key, value]: [String; 2],
        sink: &mut dyn Sink,
    ) -> Result<(MarkerRoute, Option<Binding>)> {
        let partitions =
            sink.ensure(&TopicSpec { name: topic.clone(), partitions: 1, config: BTreeMap::new() })?.partitions;
        let old = self.bindings.get(&topic).cloned().unwrap_or_default();
        let key = self.register(&format!("{topic}-key"), key, old.key_schema.as_ref())?;
        let value = self.register(&format!("{topic}-value"), value, Some(&old.value_schema))?;
        let parts = [&key, &value].map(|part| (part.id, Wire::new(self.config.events.format, &part.schema)));
        let binding =
            Binding { topic: topic.clone(), key_schema: Some(key), value_schema: value, ..Binding::default() };
        Ok((MarkerRoute { topic, partitions, parts }, (binding != old).then(|| self.store(binding))))
    }

    fn store(&mut self, binding: Binding) -> Binding {
        self.bindings.insert(binding.clone());
        binding
    }

    pub fn topic(&self, name: &TableName) -> String {
        self.bindings.topic(name, &self.config, &self.database)
    }

    pub fn is_bound(&self, name: &TableName) -> bool {
        self.bindings.get(&self.topic(name)).is_some()
    }

    fn spec(&self, topic: &str, shape: &Shape, settings: &TableSettings) -> TopicSpec {
        let kafka = &self.config.kafka;
        let mut spec = TopicSpec {
            name: topic.into(),
            partitions: settings.partitions.unwrap_or(kafka.partitions).get().into(),
            config: kafka.topic_config.clone(),
        };
        if shape.key.is_empty() || topic.ends_with(PARTIAL) {
            spec.partitions = 1;
            spec.config.insert("cleanup.policy".into(), "delete".into());
        }
        spec
    }

    fn register(&self, subject: &str, schema: String, old: Option<&Registered>) -> Result<Registered> {
        match old {
            Some(same) if same.schema == schema => Ok(same.clone()),
            _ => self.registry.register(subject, schema),
        }
    }
}

impl Route {
    /// For a table without a key that is nothing.
    #[inline]
    pub fn write_key(&self, row: Image, out: &mut Vec<u8>) -> Result<()> {
        let (start, Some(wire)) = (out.len(), &self.key_wire) else { return Ok(()) };
        self.encoder.key(row, out).map(|()| wire.finish(start, out))
    }

    /// In a change of key, the other one.
    pub fn key_header(&self, row: Image) -> Result<String> {
        let mut key = vec![];
        match self.key_wire.as_ref().filter(|_| self.encoder.is_debezium()) {
            Some(wire) => self.encoder.key(row, &mut key).map(|()| wire.header(&key)),
            None => Ok(envelope::key_json(&self.encoder.shape, row).to_string()),
        }
    }
}

impl MarkerRoute {
    /// Appends key and value, and says where they are.
    pub fn write(&self, marker: &Marker, time_ms: i64, out: &mut Vec<u8>) -> [Range<usize>; 2] {
        [0, 1].map(|part| {
            let (start, (id, wire)) = (out.len(), &self.parts[part]);
            envelope::write_header(*id, out);
            if part == 0 {
                marker.write_key(out)
            } else {
                marker.write_value(time_ms, out)
            }
            wire.finish(start, out);
            start..out.len()
        })
    }
}

/// The standard profile promises that each version can read the one before.
fn check_schema(subject: &str, schema: &str, previous: &str) -> Result<()> {
    let invalid =
        |error: &dyn std::fmt::Display| Stage::Schema.stop(format!("the schema for {subject} is not usable: {error}"));
    let new = Schema::parse_str(schema).map_err(|error| invalid(&error))?;
    if !previous.is_empty() {
        let old = Schema::parse_str(previous).map_err(|error| invalid(&error))?;
        SchemaCompatibility::can_read(&old, &new).map_err(|error| invalid(&error))?;
    }
    Ok(())
}

fn check_topic(topic: &str, facts: &TopicFacts, old: &Binding, shape: &Shape) -> Result<()> {
    let problem = if old.key_schema.is_some() && old.partitions != facts.partitions {
        format!(
            "topic {topic} had {} partitions and now has {}, which would move keys and break their order",
            old.partitions, facts.partitions
        )
    } else if shape.key.is_empty() && facts.is_compacted() {
        format!("topic {topic} is compacted, and the table has no key")
    } else {
        return Ok(());
    };
    Err(Stage::Kafka
        .stop(problem)
        .with_remedy(format!("Under [tables.\"{}\"], set `topic` to a new topic", shape.table.name)))
}
