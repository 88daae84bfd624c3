//! Reads committed records back, without joining a group or storing offsets.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{self, CALL_TIMEOUT, Context};
use super::{Received, Visitor};
use crate::config;
use crate::error::{Error, Result, Stage};

pub struct Consumer {
    inner: BaseConsumer<Context>,
    is_at_end: bool,
}

impl Consumer {
    pub fn new(kafka: &config::Kafka) -> Result<Self> {
        Self::isolated(kafka, "read_committed")
    }

    pub(super) fn isolated(kafka: &config::Kafka, level: &str) -> Result<Self> {
        let defaults = [
            ("group.id", &*kafka.topic_prefix),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("isolation.level", level),
            ("fetch.wait.max.ms", "50"),
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "8192"),
        ];
        let context = Context::default();
        let inner = client::settings(kafka, &defaults)
            .create_with_context(context.clone())
            .map_err(|error| context.explain(&error))?;
        Ok(Self { inner, is_at_end: false })
    }

    /// Every topic's name and number of partitions.
    pub fn topics(&self) -> Result<Vec<(String, i32)>> {
        let metadata = self.inner.fetch_metadata(None, CALL_TIMEOUT).map_err(|error| self.explain(&error))?;
        Ok(metadata.topics().iter().map(|topic| (topic.name().into(), topic.partitions().len() as i32)).collect())
    }

    /// The first offset and the one after the last, as far as this consumer may see.
    pub fn bounds(&self, topic: &str, partition: i32) -> Result<(i64, i64)> {
        self.inner.fetch_watermarks(topic, partition, CALL_TIMEOUT).map_err(|error| self.explain(&error))
    }

    /// Adds to what is read. `last` starts so many offsets before each partition's end.
    pub fn assign(&mut self, topics: &[(String, i32)], last: Option<i64>) -> Result<()> {
        let mut partitions = TopicPartitionList::new();
        for (topic, partition) in
            topics.iter().flat_map(|(topic, count)| (0..*count).map(move |partition| (topic, partition)))
        {
            let offset = match last {
                Some(last) => {
                    self.bounds(topic, partition).map(|(first, end)| Offset::Offset(first.max(end - last)))?
                }
                None => Offset::Beginning,
            };
            partitions.add_partition_offset(topic, partition, offset).map_err(|error| self.explain(&error))?;
        }
        self.inner.incremental_assign(&partitions).map_err(|error| self.explain(&error))
    }

    /// Hands over the next record, if one comes in time, and says whether it did.
    pub fn poll(&mut self, wait: Duration, each: &mut dyn FnMut(Received) -> Result<()>) -> Result<bool> {
        match self.inner.poll(wait) {
            Some(Ok(message)) => {
                let (topic, partition, offset) = (message.topic(), message.partition(), message.offset());
                each(Received { topic, partition, offset, key: message.key(), value: message.payload() }).map(|()| true)
            }
            // No group is used, so no right to one is needed.
            Some(Err(KafkaError::MessageConsumption(Code::GroupAuthorizationFailed))) | None => Ok(false),
            Some(Err(KafkaError::PartitionEOF(_))) => {
                self.is_at_end = true;
                Ok(true)
            }
            Some(Err(error)) => {
                Some(self.inner.context().explain(&error)).filter(|error| !error.is_transient()).map_or(Ok(false), Err)
            }
        }
    }

    /// Reads one partition to its end, or until `each` returns false.
    pub fn read_partition(&mut self, topic: &str, partition: i32, from: i64, each: &mut Visitor) -> Result<()> {
        let mut partitions = TopicPartitionList::new();
        partitions
            .add_partition_offset(topic, partition, Offset::Offset(from))
            .and_then(|()| self.inner.assign(&partitions))
            .map_err(|error| self.explain(&error))?;
        self.is_at_end = false;
        let (mut last_progress, mut wants_more) = (Instant::now(), true);
        while !self.is_at_end && wants_more {
            if self.poll(Duration::from_millis(100), &mut |received| each(received).map(|more| wants_more = more))? {
                last_progress = Instant::now();
            } else if last_progress.elapsed() > 3 * CALL_TIMEOUT {
                return Err(Stage::Kafka.retry(format!("reading topic {topic} has stalled")));
            }
        }
        self.inner.unassign().map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &KafkaError) -> Error {
        self.inner.poll(Duration::ZERO); // lets the cause be reported
        self.inner.context().explain(error)
    }
}
