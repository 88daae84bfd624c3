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
use crate::kafka::{
    Checkpoint, Consumer, HistoryRecord, InternalTopics, KafkaSink, PARTIAL, Received, Seek, Sink, Stored,
};
use crate::model::TableName;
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
        let (mut decoder, mut out) = (Decoder::new(&config, Arc::default())?, BufWriter::new(io::stdout()));
        let mut topics = self.choose(&mut decoder, consumer.topics()?)?;
        let print = |received: Received, decoder: &mut Decoder, out: &mut BufWriter<_>| {
            serde_json::to_writer(&mut *out, &decoder.record(&received)?)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
                .map_err(output_failed)
        };
        if !self.follow {
            self.require_found(&decoder, &topics)?;
            let mut script = self.sql.script(&config).map(|script| FromTopics::new(script, &config)).transpose()?;
            for (topic, partition) in partitions(&topics) {
                let (first, end) = consumer.bounds(topic, partition)?;
                consumer.read(topic, partition, from.within(first, end)..end, &mut |received| {
                    match &mut script {
                        Some(script) => script.add(&received),
                        None => print(received, &mut decoder, &mut out),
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
                if !consumer.next(Duration::from_millis(50), &mut |received| print(received, &mut decoder, &mut out))? {
                    out.flush().map_err(output_failed)?;
                }
            }
            out.flush().map_err(output_failed)?;
            let mut new = scout.topics().and_then(|all| self.choose(&mut decoder, all)).unwrap_or_default();
            new.retain(|(topic, _)| topics.iter().all(|(known, _)| known != topic));
            partitions(&new).try_for_each(|(topic, partition)| consumer.follow(topic, partition, Seek::FIRST))?;
            topics.extend(new);
        }
    }

    fn choose(&self, decoder: &mut Decoder, mut topics: Vec<(String, i32)>) -> Result<Vec<(String, i32)>> {
        decoder.read_history()?;
        topics.retain(|(topic, _)| match &self.topics[..] {
            [] => decoder.tables.contains_key(topic),
            names => names.iter().any(|name| decoder.is_named(topic, name)),
        });
        topics.sort();
        Ok(topics)
    }

    fn require_found(&self, decoder: &Decoder, topics: &[(String, i32)]) -> Result<()> {
        let config = &decoder.config;
        let missing = self.topics.iter().find(|name| !topics.iter().any(|(topic, _)| decoder.is_named(topic, name)));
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

/// Decodes records by their schema ids, from the registry or else from the schema history.
pub struct Decoder {
    config: Config,
    registry: Registry,
    schemas: HashMap<i32, Schema>,
    /// By topic, but for those of partial changes.
    tables: HashMap<String, TableName>,
    /// Unlike a plain consumer, it waits for a commit that has reached the table's topic first.
    sink: KafkaSink,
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
            tables: HashMap::new(),
            sink: KafkaSink::new(&config.kafka, &config.kafka.topic_prefix)?,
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
            return Ok(serde_json::from_slice(message).unwrap_or_else(|_| String::from_utf8_lossy(message).into()));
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

    fn is_named(&self, topic: &str, name: &str) -> bool {
        let is_table =
            |table: &TableName| [table.to_string(), table.label()].iter().any(|it| it.eq_ignore_ascii_case(name));
        name == topic
            || self.tables.get(topic).is_some_and(is_table)
            || envelope::topic_name(&[&self.config.kafka.topic_prefix, name]).eq_ignore_ascii_case(topic)
    }

    fn read_history(&mut self) -> Result<()> {
        let history = InternalTopics::of(&self.config.kafka).history;
        // A mere reader need not have the right to describe the topic's settings.
        if self.history_offset == 0
            && Consumer::new(&self.config.kafka)?.topics()?.iter().all(|(topic, _)| *topic != history)
        {
            return Ok(());
        }
        self.sink
            .read(&history, 0, Seek::Offset(self.history_offset), &mut |received| {
                self.history_offset = received.offset + 1;
                if let Some(binding) =
                    received.value.map(HistoryRecord::decode).transpose()?.and_then(|record| record.binding)
                {
                    binding.schemas().try_for_each(|(subject, schema)| self.registry.remember(&subject, schema))?;
                    self.tables
                        .extend(Some((binding.topic, binding.table)).filter(|(topic, _)| !topic.ends_with(PARTIAL)));
                }
                Ok(true)
            })
            .map(drop)
    }
}
