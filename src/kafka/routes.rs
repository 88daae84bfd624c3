//! Binds each table to a topic and its schemas, at its first record and again after DDL.

use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::schema_compatibility::SchemaCompatibility;
use prometheus::IntCounter;
use tracing::info;

use super::bindings::{Bindings, PARTIAL};
use super::{Binding, Sink, TopicFacts, TopicSpec};
use crate::config::{Config, TableSettings};
use crate::envelope::{self, Encoder};
use crate::error::{Result, Stage};
use crate::model::{Identity, Op, TableName};
use crate::monitor::Monitor;
use crate::redo::Shape;
use crate::registry::{Registered, Registry};

pub struct Route {
    pub encoder: Encoder,
    pub topic: String,
    pub facts: TopicFacts,
    pub max_record_bytes: usize,
    /// By `Op`.
    pub changes: [IntCounter; Op::ALL.len()],
    /// While the table is being loaded: the last key that has been, in sorted form.
    pub loaded_through: Option<Vec<u8>>,
}

pub struct Router {
    pub config: Config,
    pub registry: Registry,
    pub bindings: Bindings,
    pub database: Identity,
}

/// What a batch adds to a record, with room to spare.
const BATCH_OVERHEAD: usize = 256;

impl Router {
    /// The route, and the binding if it is new and must be stored.
    pub fn bind(
        &mut self,
        shape: &Arc<Shape>,
        is_partial: bool,
        sink: &mut dyn Sink,
        monitor: &Monitor,
    ) -> Result<(Route, Option<Binding>)> {
        let name = &shape.table.name;
        let settings = self.config.table(name).cloned().unwrap_or_default();
        let topic = self.topic(name) + if is_partial { PARTIAL } else { "" };
        let old = self.bindings.get(&topic).cloned().unwrap_or_default();
        let layout = old.layout.evolve(shape, &settings)?;

        let facts = sink.ensure(&self.spec(&topic, shape, &settings))?;
        check_topic(&topic, &facts, &old, shape)?;
        let key_schema = match (&old.key_schema, envelope::key_schema(&topic, &layout)) {
            (None, Some(schema)) => Some(self.register(&format!("{topic}-key"), schema, None)?),
            (fixed, _) => fixed.clone(),
        };
        let value_schema =
            self.register(&format!("{topic}-value"), envelope::value_schema(&topic, &layout), Some(&old.value_schema))?;

        let ids = (key_schema.as_ref().map(|schema| schema.id), value_schema.id);
        let encoder = Encoder::new(
            shape.clone(),
            &layout,
            &settings,
            ids,
            [&self.config.kafka.topic_prefix, &self.database.name],
        );
        let binding = Binding {
            table: name.clone(),
            topic: topic.clone(),
            partitions: facts.partitions,
            layout,
            key_schema,
            value_schema,
        };
        let fresh = (binding != old).then(|| {
            info!(table = %name, %topic, schema_id = ids.1, "publishing");
            self.bindings.insert(binding.clone());
            binding
        });
        let max_record_bytes = facts.max_message_bytes().saturating_sub(BATCH_OVERHEAD);
        let changes = monitor.change_counters(name);
        Ok((Route { encoder, topic, facts, max_record_bytes, changes, loaded_through: None }, fresh))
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
        let old = old.filter(|old| !old.schema.is_empty());
        if let Some(same) = old.filter(|old| old.schema == schema) {
            return Ok(same.clone());
        }
        let invalid = |error: &dyn std::fmt::Display| {
            Stage::Schema.stop(format!("the schema for {subject} is not usable: {error}"))
        };
        let new = Schema::parse_str(&schema).map_err(|error| invalid(&error))?;
        if let Some(old) = old {
            let old = Schema::parse_str(&old.schema).map_err(|error| invalid(&error))?;
            SchemaCompatibility::can_read(&old, &new).map_err(|error| invalid(&error))?;
        }
        self.registry.register(subject, schema)
    }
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
