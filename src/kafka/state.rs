//! Everything needed to resume, read back from Kafka.

use super::bindings::Bindings;
use super::{Checkpoint, HistoryRecord, Seek, Sink, Stored, TopicFacts, TopicSpec};
use crate::config;
use crate::error::{Result, Stage};
use crate::registry::{Registered, Registry};
use crate::schema::Catalog;

#[derive(Clone)]
pub struct InternalTopics {
    pub offsets: String,
    pub history: String,
}

#[derive(Default)]
pub struct State {
    pub checkpoint: Option<Checkpoint>,
    pub catalog: Catalog,
    pub bindings: Bindings,
    pub history_records: i64,
    /// Every schema that records in the topics may carry, with its subject.
    pub schemas: Vec<(String, Registered)>,
}

impl InternalTopics {
    pub fn of(kafka: &config::Kafka) -> Self {
        Self {
            offsets: format!("{}.offsets", kafka.topic_prefix),
            history: format!("{}.schema-history", kafka.topic_prefix),
        }
    }

    pub fn specs(&self) -> [TopicSpec; 2] {
        let spec = |name: &String, config: &[(&str, &str)]| TopicSpec {
            name: name.clone(),
            partitions: 1,
            config: config.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        };
        [
            spec(&self.offsets, &[("cleanup.policy", "compact"), ("segment.bytes", "16777216")]),
            spec(
                &self.history,
                &[
                    ("cleanup.policy", "delete"),
                    ("retention.ms", "-1"),
                    ("retention.bytes", "-1"),
                    ("max.message.bytes", "8388608"),
                ],
            ),
        ]
    }

    /// Refuses settings under which Kafka would forget what is stored there.
    pub fn check(&self, topic: &str, facts: &TopicFacts) -> Result<()> {
        let is_history = topic == self.history;
        let (problem, remedy) = if facts.partitions != 1 {
            (
                format!("has {} partitions, and its records must stay in order", facts.partitions),
                "Create it with one partition",
            )
        } else if is_history && (facts.expires() || facts.is_compacted()) {
            ("would lose old records".into(), "Set its cleanup.policy=delete, retention.ms=-1 and retention.bytes=-1")
        } else if facts.expires() {
            ("would lose its last record".into(), "Set its cleanup.policy=compact")
        } else {
            return Ok(());
        };
        Err(Stage::Kafka.stop(format!("topic {topic} {problem}")).with_remedy(remedy))
    }

    pub fn last_checkpoint(&self, sink: &mut dyn Sink) -> Result<Option<Checkpoint>> {
        for from in [Seek::Last(64), Seek::FIRST] {
            let mut found = None;
            sink.read(&self.offsets, 0, from, &mut |received| {
                found = received.value.map(Vec::from);
                Ok(true)
            })?;
            if let Some(value) = found {
                return Checkpoint::decode(&value)
                    .map(Some)
                    .map_err(|error| error.about(format!("topic {}", self.offsets)));
            }
        }
        Ok(None)
    }
}

impl State {
    /// Fences first and reads second. The other way round, the old writer could commit in between,
    /// and its changes would be published again.
    pub fn take_over(sink: &mut dyn Sink, topics: &InternalTopics) -> Result<Self> {
        for spec in topics.specs() {
            topics.check(&spec.name, &sink.ensure(&spec)?)?;
        }
        sink.fence()?;
        Self::read(sink, topics)
    }

    /// Reads without disturbing a running writer. Topics that do not exist hold nothing.
    pub fn peek(sink: &mut dyn Sink, topics: &InternalTopics) -> Result<Self> {
        let exist = sink.describe(&topics.offsets)?.is_some() && sink.describe(&topics.history)?.is_some();
        if exist { Self::read(sink, topics) } else { Ok(Self::default()) }
    }

    fn read(sink: &mut dyn Sink, topics: &InternalTopics) -> Result<Self> {
        let mut state = Self { checkpoint: topics.last_checkpoint(sink)?, ..Self::default() };
        sink.read(&topics.history, 0, Seek::FIRST, &mut |received| {
            state.apply(
                HistoryRecord::decode(received.value.unwrap_or_default())
                    .map_err(|error| error.about(format!("topic {}", topics.history)))?,
            );
            Ok(true)
        })?;
        Ok(state)
    }

    fn apply(&mut self, record: HistoryRecord) {
        self.history_records += 1;
        if let Some(change) = &record.change {
            self.catalog.apply(change);
            self.bindings.follow(change);
        }
        if let Some(binding) = record.binding {
            self.schemas.extend(binding.schemas().map(|(subject, schema)| (subject, schema.clone())));
            self.bindings.insert(binding);
        }
    }

    /// Checks that position and history belong together. Without one, the other would mislead.
    pub fn check_complete(&self, topics: &InternalTopics) -> Result<()> {
        let problem = match &self.checkpoint {
            None if self.history_records > 0 => {
                format!("topic {} holds no position, though these topics have been written to", topics.offsets)
            }
            Some(checkpoint) if checkpoint.history_records != self.history_records => {
                format!(
                    "topic {} holds {} records, and the position counts on {}",
                    topics.history, self.history_records, checkpoint.history_records
                )
            }
            _ => return Ok(()),
        };
        Err(Stage::Kafka.stop(problem).with_remedy(
            "Restore that topic, use another `kafka.topic_prefix`, or start anew with `redotap offsets set`",
        ))
    }

    /// Hands the stored schemas to the registry, and refuses one in which their ids mean something else.
    pub fn introduce(&self, registry: &Registry) -> Result<()> {
        let previous = self.checkpoint.as_ref().map_or("used before", |checkpoint| &checkpoint.registry);
        for (subject, schema) in &self.schemas {
            if previous != registry.name() {
                registry.confirm(schema, previous)?;
            }
            registry.remember(subject, schema)?;
        }
        Ok(())
    }
}
