//! The sink that is a real Kafka cluster.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::client::{self, CALL_TIMEOUT, Context};
use super::{Consumer, Message, Seek, Sink, TopicFacts, TopicSpec, Visitor};
use crate::config;
use crate::error::{Error, Reaction, Result, Stage};

pub struct KafkaSink {
    settings: config::Kafka,
    producer: BaseProducer<Context>,
    admin: AdminClient<Context>,
    runtime: tokio::runtime::Runtime,
    transaction_timeout: Duration,
    open_since: Option<Instant>,
}

impl KafkaSink {
    /// Writers with the same transactional id fence each other.
    pub fn new(settings: &config::Kafka, transactional_id: &str) -> Result<Self> {
        let defaults = [
            ("transactional.id", transactional_id),
            ("transaction.timeout.ms", "120000"),
            ("compression.type", "lz4"),
            ("linger.ms", "10"),
            ("batch.size", "524288"),
            ("queue.buffering.max.kbytes", "65536"),
            // Records are measured against their topic's own limit before they get here.
            ("message.max.bytes", "1000000000"),
            ("delivery.report.only.error", "true"),
            ("retry.backoff.ms", "20"),
        ];
        let (context, producer_settings) = (Context::default(), client::settings(settings, &defaults));
        let explain = |error| context.explain(&error);
        let timeout_ms =
            producer_settings.get("transaction.timeout.ms").and_then(|ms| ms.parse().ok()).unwrap_or_default();
        Ok(Self {
            settings: settings.clone(),
            producer: producer_settings.create_with_context(context.clone()).map_err(explain)?,
            admin: client::settings(settings, &[]).create_with_context(context.clone()).map_err(explain)?,
            runtime: tokio::runtime::Builder::new_current_thread()
                .build()
                .map_err(|error| Stage::Kafka.retry(error))?,
            transaction_timeout: Duration::from_millis(timeout_ms),
            open_since: None,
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
        self.producer.poll(Duration::from_millis(1)); // lets the cause be reported
        let error = self.producer.context().explain(error);
        // The broker ends a transaction that lasts too long by fencing its producer.
        let has_timed_out = self.open_since.is_some_and(|since| since.elapsed() >= self.transaction_timeout);
        if error.reaction() == Reaction::Fenced && has_timed_out {
            Stage::Kafka.retry("the Kafka transaction timed out")
        } else {
            error
        }
    }

    /// Waits until no more than `allowed` records are under way. The library's own flush waits in whole
    /// slices of 100 ms.
    fn drain(&self, allowed: i32) -> Result<()> {
        while self.producer.in_flight_count() > allowed {
            if self.open_since.is_some_and(|since| since.elapsed() > self.transaction_timeout + CALL_TIMEOUT) {
                return Err(self.explain(&KafkaError::Flush(Code::OperationTimedOut)));
            }
            self.producer.poll(Duration::ZERO);
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(CALL_TIMEOUT)).operation_timeout(Some(CALL_TIMEOUT))
}

impl Sink for KafkaSink {
    fn describe(&mut self, topic: &str) -> Result<Option<TopicFacts>> {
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
        self.producer.init_transactions(3 * CALL_TIMEOUT).map_err(|error| self.explain(&error))
    }

    fn read(&mut self, topic: &str, partition: i32, from: Seek, each: &mut Visitor) -> Result<i64> {
        let (first, end) = Consumer::isolated(&self.settings, "read_uncommitted")?.bounds(topic, partition)?;
        if first == end {
            return Ok(first);
        }
        // Someone else's open transaction would hide everything after it, and pass for the end.
        let (mut consumer, started) = (Consumer::new(&self.settings)?, Instant::now());
        while consumer.bounds(topic, partition)?.1 < end {
            if started.elapsed() > CALL_TIMEOUT {
                return Err(Stage::Kafka.retry(format!("another producer has a transaction open on topic {topic}")));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        consumer.read_partition(topic, partition, from.within(first, end), each).map(|()| first)
    }

    #[inline]
    fn send(&mut self, message: &Message) -> Result<()> {
        if self.open_since.is_none() {
            self.producer.begin_transaction().map_err(|error| self.explain(&error))?;
            self.open_since = Some(Instant::now());
        }
        let mut record: BaseRecord<[u8], [u8]> = BaseRecord::to(message.topic).partition(message.partition);
        (record.key, record.payload) = (message.key, message.value);
        record.headers =
            message.header.map(|(key, value)| OwnedHeaders::new().insert(Header { key, value: Some(value) }));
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
        let Some(since) = self.open_since else { return Ok(()) };
        self.drain(0)?;
        loop {
            match self.producer.commit_transaction(CALL_TIMEOUT) {
                Err(KafkaError::Transaction(cause))
                    if cause.is_retriable() && since.elapsed() < self.transaction_timeout => {}
                Err(error) => return Err(self.explain(&error)),
                Ok(()) => break,
            }
        }
        self.open_since = None;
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
