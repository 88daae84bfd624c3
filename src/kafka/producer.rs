//! The sink that is a real Kafka cluster.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::Header;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use secrecy::ExposeSecret;

use super::client::{CALL_TIMEOUT, Client, Context, PATIENCE};
use super::{Consumer, Message, Seek, Sink, TopicFacts, TopicSpec, Visitor};
use crate::config;
use crate::error::{Error, Reaction, Result, Stage};

const TRANSACTION_TIMEOUT: Duration = Duration::from_mins(2);
/// How long a read waits for the transactions that were open when it began.
const SETTLING: Duration = Duration::from_secs(5);
/// At most two stretches of this size are under way. The library's own limit has to admit the largest record.
const STRETCH_BYTES: usize = 4 << 20;
/// Each topic takes a request of its own, so with more of them a stretch is longer by this much.
const STRETCH_BYTES_PER_TOPIC: usize = 16 << 10;

pub struct KafkaSink {
    settings: config::Kafka,
    producer: Client<BaseProducer<Context>>,
    admin: Client<AdminClient<Context>>,
    /// Made at the first read.
    consumer: Option<Consumer>,
    /// The offsets at each partition's end that hold no record, so that finding nothing new takes no fetch.
    empty_ends: HashMap<(String, i32), Range<i64>>,
    runtime: tokio::runtime::Runtime,
    transaction_timeout: Duration,
    is_writer: bool,
    open_since: Option<Instant>,
    /// The records and bytes sent since the last wait.
    stretch: (i32, usize),
    topics: HashSet<String>,
}

impl KafkaSink {
    /// Writers with the same transactional id fence each other.
    pub fn new(settings: &config::Kafka, transactional_id: &str) -> Result<Self> {
        let defaults = [
            ("transactional.id", transactional_id),
            ("transaction.timeout.ms", &TRANSACTION_TIMEOUT.as_millis().to_string()),
            ("compression.type", "lz4"),
            // Full batches go at once, and `drain` sends the rest.
            ("linger.ms", "500"),
            ("batch.size", "524288"),
            ("queue.buffering.max.kbytes", "65536"),
            ("queue.buffering.max.messages", "200000"),
            // Records are measured against their topic's own limit before they get here.
            ("message.max.bytes", "1000000000"),
            ("delivery.report.only.error", "true"),
            ("retry.backoff.ms", "20"),
            // Makes `bounds` give a partition's very end.
            ("isolation.level", "read_uncommitted"),
        ];
        let chosen_ms =
            settings.properties.get("transaction.timeout.ms").and_then(|ms| ms.expose_secret().parse().ok());
        Ok(Self {
            settings: settings.clone(),
            producer: Client::open(settings, &defaults)?,
            admin: Client::open(settings, &[])?,
            consumer: None,
            empty_ends: HashMap::new(),
            runtime: tokio::runtime::Builder::new_current_thread()
                .build()
                .map_err(|error| Stage::Kafka.retry(error))?,
            transaction_timeout: chosen_ms.map_or(TRANSACTION_TIMEOUT, Duration::from_millis),
            is_writer: false,
            open_since: None,
            stretch: (0, 0),
            topics: HashSet::new(),
        })
    }

    pub fn brokers(&self) -> Result<usize> {
        let metadata = self
            .producer
            .client()
            .fetch_metadata(Some(&super::InternalTopics::of(&self.settings).offsets), CALL_TIMEOUT);
        Ok(metadata.map_err(|error| self.explain(&error))?.brokers().len())
    }

    /// With `validate_only`, finds out whether the topic could be created, and leaves it at that.
    pub fn create_topic(&self, spec: &TopicSpec, validate_only: bool) -> Result<()> {
        let replicas = self.settings.replicas.map_or(self.brokers()?.min(3), |replicas| replicas.get().into());
        let mut config = spec.config.clone();
        config.entry("min.insync.replicas".into()).or_insert(if replicas >= 3 { "2" } else { "1" }.into());
        config.entry("unclean.leader.election.enable".into()).or_insert("false".into());
        let topic = NewTopic::new(&spec.name, spec.partitions, TopicReplication::Fixed(replicas as i32));
        let topic = config.iter().fold(topic, |topic, (name, value)| topic.set(name, value));
        let options = admin_options().validate_only(validate_only);
        match self
            .runtime
            .block_on(self.admin.create_topics([&topic], &options))
            .map_err(|error| self.explain(&error))?
            .pop()
        {
            Some(Err((_, code))) if code != Code::TopicAlreadyExists => {
                Err(self.explain(&KafkaError::AdminOp(code)).about(format!("topic {} cannot be created", spec.name)))
            }
            _ => Ok(()),
        }
    }

    fn explain(&self, error: &KafkaError) -> Error {
        let error = self.producer.explain(error);
        // The broker ends a transaction that lasts too long by fencing its producer.
        let has_timed_out = self.open_since.is_some_and(|since| since.elapsed() >= self.transaction_timeout);
        if error.reaction() == Reaction::Fenced && has_timed_out {
            Stage::Kafka.retry("the Kafka transaction timed out")
        } else {
            error
        }
    }

    /// Waits until no more than `allowed` records are under way.
    ///
    /// librdkafka spins while a batch is due and the one before it is unanswered, and a flush makes every
    /// batch due. So flushing and sleeping take turns, each for as long as it makes headway.
    fn drain(&self, allowed: i32) -> Result<()> {
        let (mut headway, mut flushes) = ((i32::MAX, Instant::now()), allowed == 0);
        loop {
            self.producer.poll(Duration::ZERO);
            match self.producer.in_flight_count() {
                count if count <= allowed => return Ok(()),
                count if count < headway.0 => headway = (count, Instant::now()),
                _ if self.gives_up(headway.1) => return Err(self.explain(&KafkaError::Flush(Code::OperationTimedOut))),
                _ => flushes = !flushes,
            }
            if flushes {
                // SAFETY: the producer is alive. The crate's own flush does not wake the library's threads.
                unsafe { rdkafka::bindings::rd_kafka_flush(self.producer.client().native_ptr(), 1) };
            } else {
                std::thread::sleep(Duration::from_millis(4));
            }
        }
    }

    fn gives_up(&self, waiting_since: Instant) -> bool {
        waiting_since.elapsed() > PATIENCE || self.producer.context().is_refused()
    }

    /// How far towards `end` a partition can be read. A commit reaches the partitions a moment after it
    /// is acknowledged, and until then they seem to end before it.
    fn settled_end(&self, consumer: &Consumer, topic: &str, partition: i32, end: i64) -> Result<i64> {
        let started = Instant::now();
        let is_open = self.open_since.is_some();
        if is_open {
            self.drain(0)?; // the broker takes a transaction's records only once the one before is complete
        }
        for pause in crate::shutdown::pauses(Duration::from_millis(1)) {
            let (stable, is_late) = (consumer.bounds(topic, partition)?.1, started.elapsed() > SETTLING);
            // A mere reader may be looking at the transaction of a writer that has died.
            if stable >= end || is_open || is_late && !self.is_writer {
                return Ok(stable.min(end));
            } else if is_late {
                break;
            }
            std::thread::sleep(pause.min(Duration::from_millis(50)));
        }
        let remedy = "If that lasts, look for a hanging one with `kafka-transactions.sh find-hanging`";
        Err(Stage::Kafka.retry(format!("another producer has a transaction open on topic {topic}")).with_remedy(remedy))
    }
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(CALL_TIMEOUT)).operation_timeout(Some(CALL_TIMEOUT))
}

impl Sink for KafkaSink {
    fn describe(&mut self, topic: &str) -> Result<Option<TopicFacts>> {
        self.topics.insert(topic.into());
        let metadata =
            self.producer.client().fetch_metadata(Some(topic), CALL_TIMEOUT).map_err(|error| self.explain(&error))?;
        let refused = |code| self.explain(&KafkaError::AdminOp(code)).about(format!("topic {topic}"));
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match found.error().map(Code::from) {
            None => {}
            Some(Code::UnknownTopicOrPartition | Code::LeaderNotAvailable) => return Ok(None),
            Some(code) => return Err(refused(code)),
        }
        let described =
            self.runtime.block_on(self.admin.describe_configs([&ResourceSpecifier::Topic(topic)], &admin_options()));
        let entries = described
            .map_err(|error| self.explain(&error))?
            .pop()
            .transpose()
            .map_err(refused)?
            .map(|resource| resource.entries);
        let config = entries.into_iter().flatten().filter_map(|entry| Some((entry.name, entry.value?))).collect();
        let replicas = found.partitions().iter().map(|partition| partition.replicas().len()).min().unwrap_or(0);
        match (TopicFacts { partitions: found.partitions().len() as i32, replicas, config }) {
            facts if facts.config.is_empty() => Err(refused(Code::TopicAuthorizationFailed).with_few_retries()),
            facts => Ok(Some(facts)),
        }
    }

    fn create(&mut self, spec: &TopicSpec) -> Result<()> {
        self.create_topic(spec, false)
    }

    fn fence(&mut self) -> Result<()> {
        self.is_writer = true;
        self.producer.init_transactions(PATIENCE).map_err(|error| self.explain(&error))
    }

    fn read(&mut self, topic: &str, partition: i32, from: Seek, each: &mut Visitor) -> Result<i64> {
        let (place, (first, end)) = ((topic.to_owned(), partition), self.producer.bounds(topic, partition)?);
        let from = from.within(first, end);
        if from == end || self.empty_ends.get(&place).is_some_and(|empty| empty.start <= from && empty.end == end) {
            return Ok(first);
        }
        let mut consumer = self.consumer.take().map_or_else(|| Consumer::new(&self.settings), Ok)?;
        let end = self.settled_end(&consumer, topic, partition, end)?;
        self.empty_ends.insert(place, consumer.read(topic, partition, from..end, each)?);
        self.consumer = Some(consumer);
        Ok(first)
    }

    #[inline]
    fn send(&mut self, message: &Message) -> Result<()> {
        if self.open_since.is_none() {
            self.producer.begin_transaction().map_err(|error| self.explain(&error))?;
            self.open_since = Some(Instant::now());
        }
        if self.stretch.1 > STRETCH_BYTES + STRETCH_BYTES_PER_TOPIC * self.topics.len() {
            let (records, _) = std::mem::take(&mut self.stretch);
            self.drain(records)?;
        }
        self.stretch = (self.stretch.0 + 1, self.stretch.1 + message.value.or(message.key).map_or(0, <[u8]>::len));
        let mut record: BaseRecord<[u8], [u8]> = BaseRecord::to(message.topic).partition(message.partition);
        (record.key, record.payload) = (message.key, message.value);
        for (key, value) in
            message.header.into_iter().chain(message.signature.iter().map(|(key, value)| (*key, value.as_bytes())))
        {
            record.headers = Some(record.headers.take().unwrap_or_default().insert(Header { key, value: Some(value) }));
        }
        loop {
            record = match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(Code::QueueFull), record))
                    if self.producer.in_flight_count() > 0 =>
                {
                    record
                }
                Err((error, _)) => {
                    return Err(self
                        .producer
                        .client()
                        .fatal_error()
                        .map_or(error, |(code, _)| KafkaError::Global(code)))
                    .map_err(|error| self.explain(&error));
                }
            };
            self.drain(self.producer.in_flight_count() / 2)?;
        }
    }

    fn commit(&mut self) -> Result<()> {
        if self.open_since.is_none() {
            return Ok(());
        }
        self.drain(0)?;
        let since = Instant::now();
        loop {
            match self.producer.commit_transaction(CALL_TIMEOUT) {
                Err(KafkaError::Transaction(cause)) if cause.is_retriable() && !self.gives_up(since) => {}
                Err(error) => return Err(self.explain(&error)),
                Ok(()) => break,
            }
        }
        (self.open_since, self.stretch) = (None, (0, 0));
        Ok(())
    }
}

impl Drop for KafkaSink {
    /// Left open, the transaction would hold up consumers until the next writer or its timeout.
    fn drop(&mut self) {
        if self.open_since.is_some() {
            self.producer.purge(rdkafka::producer::PurgeConfig::default().queue());
            let wait = Duration::from_secs(2);
            if let Err(error) = self.producer.flush(wait).and_then(|()| self.producer.abort_transaction(wait)) {
                tracing::debug!("the open Kafka transaction was not aborted: {error}");
            }
        }
    }
}
