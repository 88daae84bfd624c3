//! `redotap tail`

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use apache_avro::Schema;
use clap::Args;
use serde_json::{Value, json};

use super::sql::{self, FromTopics, Sql};
use super::{Destination, Settings, output_failed};
use crate::config::Config;
use crate::envelope;
use crate::error::{Result, Stage};
use crate::kafka::{Checkpoint, Consumer, HistoryRecord, InternalTopics, KafkaSink, Received, Seek, Sink, Stored};
use crate::registry::{BuiltIn, Registry};

const NEW_TOPIC_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Tail {
    /// Topics, or tables as OWNER.TABLE [default: every table's topic]
    #[arg(value_name = "TOPIC")]
    topics: Vec<String>,
    /// Keep printing records as they are committed
    #[arg(long, short, conflicts_with = "sql")]
    follow: bool,
    /// Begin this many offsets before the end of each partition [default: at the beginning]
    #[arg(long, short = 'n', value_name = "OFFSETS")]
    last: Option<u32>,
    #[command(flatten)]
    sql: Sql,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    settings: Settings,
}

impl Tail {
    pub fn run(self) -> Result<()> {
        let config = self.destination.load(self.settings.config.as_deref().or(Config::default_file()))?;
        config.require_kafka()?;
        let (mut consumer, from) =
            (Consumer::new(&config.kafka)?, self.last.map_or(Seek::FIRST, |last| Seek::Last(last.into())));
        let mut topics = self.choose(&config, consumer.topics()?);
        let (mut decoder, mut out) = (Decoder::new(&config, Arc::default())?, BufWriter::new(io::stdout()));
        let mut print = |received: Received, out: &mut BufWriter<_>| {
            serde_json::to_writer(&mut *out, &decoder.record(&received)?)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
                .map_err(output_failed)
        };
        if !self.follow {
            self.require_found(&config, &topics)?;
            let mut script = self.sql.script(&config).map(|script| FromTopics::new(script, &config)).transpose()?;
            for (topic, partition) in partitions(&topics) {
                let (first, end) = consumer.bounds(topic, partition)?;
                consumer.read(topic, partition, from.within(first, end)..end, &mut |received| {
                    match &mut script {
                        Some(script) => script.add(&received),
                        None => print(received, &mut out),
                    }
                    .map(|()| true)
                })?;
            }
            return out.flush().map_err(output_failed).and(script.map_or(Ok(()), |topics| sql::print(topics.script)));
        }
        partitions(&topics).try_for_each(|(topic, partition)| consumer.follow(topic, partition, from))?;
        // A call that fails costs its consumer a record, so this one has none to lose.
        let scout = Consumer::new(&config.kafka)?;
        loop {
            let started = Instant::now();
            while started.elapsed() < NEW_TOPIC_INTERVAL {
                if !consumer.next(Duration::from_millis(50), &mut |received| print(received, &mut out))? {
                    out.flush().map_err(output_failed)?;
                }
            }
            out.flush().map_err(output_failed)?;
            let mut new = self.choose(&config, scout.topics().unwrap_or_default());
            new.retain(|(topic, _)| topics.iter().all(|(known, _)| known != topic));
            partitions(&new).try_for_each(|(topic, partition)| consumer.follow(topic, partition, Seek::FIRST))?;
            topics.extend(new);
        }
    }

    fn choose(&self, config: &Config, mut topics: Vec<(String, i32)>) -> Vec<(String, i32)> {
        let (prefix, internal) = (format!("{}.", config.kafka.topic_prefix), InternalTopics::of(&config.kafka));
        let is_configured = |topic: &String| config.tables.values().any(|table| table.topic.as_ref() == Some(topic));
        topics.retain(|(topic, _)| match &self.topics[..] {
            [] => {
                topic.starts_with(&prefix) && ![&internal.offsets, &internal.history].contains(&topic)
                    || is_configured(topic)
            }
            names => names.iter().any(|name| names_topic(name, topic, config)),
        });
        topics.sort();
        topics
    }

    fn require_found(&self, config: &Config, topics: &[(String, i32)]) -> Result<()> {
        let missing = self.topics.iter().find(|name| !topics.iter().any(|(topic, _)| names_topic(name, topic, config)));
        match missing {
            Some(name) => {
                Err(Stage::Config.stop(format!("there is no topic {name} or {}.{name}", config.kafka.topic_prefix)))
            }
            None if topics.is_empty() => {
                Err(Stage::Config.stop(format!("no table has a topic under the prefix {}", config.kafka.topic_prefix)))
            }
            None => Ok(()),
        }
    }
}

fn partitions(topics: &[(String, i32)]) -> impl Iterator<Item = (&str, i32)> {
    topics.iter().flat_map(|(topic, count)| (0..*count).map(move |partition| (&**topic, partition)))
}

fn names_topic(name: &str, topic: &str, config: &Config) -> bool {
    name == topic || envelope::topic_name(&[&config.kafka.topic_prefix, name]).eq_ignore_ascii_case(topic)
}

/// Decodes records by their schema ids, from the registry or else from the schema history.
pub struct Decoder {
    config: Config,
    registry: Registry,
    schemas: HashMap<i32, Schema>,
    /// How far the history has been read.
    history_offset: i64,
}

impl Decoder {
    pub fn new(config: &Config, built_in: Arc<BuiltIn>) -> Result<Self> {
        let internal = InternalTopics::of(&config.kafka);
        for (topic, schema) in
            [(internal.offsets, Checkpoint::SCHEMA_TEXT), (internal.history, HistoryRecord::SCHEMA_TEXT)]
        {
            built_in.register(&format!("{topic}-value"), schema)?;
        }
        Ok(Self {
            config: config.clone(),
            registry: Registry::new(&config.registry, built_in)?,
            schemas: HashMap::new(),
            history_offset: 0,
        })
    }

    pub fn record(&mut self, received: &Received) -> Result<Value> {
        let Received { topic, partition, offset, key, value } = *received;
        let mut part = |message: Option<&[u8]>| {
            message
                .map(|message| self.message(message))
                .transpose()
                .map_err(|error| error.about(format!("{topic}, offset {offset}")))
        };
        Ok(json!({"topic": topic, "partition": partition, "offset": offset, "key": part(key)?, "value": part(value)?}))
    }

    fn message(&mut self, message: &[u8]) -> Result<Value> {
        let Some((id, avro)) = envelope::split_header(message) else {
            return Ok(String::from_utf8_lossy(message).into());
        };
        if !self.schemas.contains_key(&id)
            && matches!(self.registry, Registry::BuiltIn(_))
            && self.registry.schema(id)?.is_none()
        {
            self.read_history()?;
        }
        let schema = match self.schemas.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(entry) => {
                let unknown = || {
                    Stage::Registry
                        .stop(format!("schema {id} is not known"))
                        .with_remedy("Check --topic-prefix and --registry")
                };
                let text = self.registry.schema(id)?.ok_or_else(unknown)?;
                entry.insert(Schema::parse_str(&text).map_err(|error| Stage::Registry.stop(error))?)
            }
        };
        envelope::decode(schema, avro)
    }

    fn read_history(&mut self) -> Result<()> {
        let (kafka, from) = (&self.config.kafka, Seek::Offset(self.history_offset));
        let history = InternalTopics::of(kafka).history;
        if Consumer::new(kafka)?.topics()?.iter().all(|(topic, _)| *topic != history) {
            return Ok(());
        }
        // Unlike a plain consumer, it waits for a commit that has reached the table's topic first.
        KafkaSink::new(kafka, &kafka.topic_prefix)?
            .read(&history, 0, from, &mut |received| {
                self.history_offset = received.offset + 1;
                let binding = received.value.map(HistoryRecord::decode).transpose()?.and_then(|record| record.binding);
                binding
                    .iter()
                    .flat_map(|binding| binding.schemas())
                    .try_for_each(|(subject, schema)| self.registry.remember(&subject, schema))
                    .map(|()| true)
            })
            .map(drop)
    }
}
