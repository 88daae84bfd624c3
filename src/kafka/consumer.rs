//! Reads committed records back, without joining a group or storing offsets.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{CALL_TIMEOUT, Client, Context, PATIENCE};
use super::{Received, Seek, Visitor};
use crate::config;
use crate::error::{Result, Stage};

pub struct Consumer(Client<BaseConsumer<Context>>);

enum Polled<'a> {
    Record(BorrowedMessage<'a>),
    End,
    Nothing,
}

impl Consumer {
    pub fn new(kafka: &config::Kafka) -> Result<Self> {
        let defaults = [
            // The library wants one, though it is never joined.
            ("group.id", &*kafka.topic_prefix),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("isolation.level", "read_committed"),
            // The end of a partition shows only as a fetch that has waited this long in vain.
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "10"),
            ("fetch.error.backoff.ms", "50"),
            ("queued.max.messages.kbytes", "8192"),
        ];
        Client::open(kafka, &defaults).map(Self)
    }

    /// Every topic's name and number of partitions.
    pub fn topics(&self) -> Result<Vec<(String, i32)>> {
        let metadata = self.0.fetch_metadata(None, CALL_TIMEOUT).map_err(|error| self.0.explain(&error))?;
        Ok(metadata.topics().iter().map(|topic| (topic.name().into(), topic.partitions().len() as i32)).collect())
    }

    /// The first offset, and the one after the last that no open transaction hides.
    pub fn bounds(&self, topic: &str, partition: i32) -> Result<(i64, i64)> {
        self.0.bounds(topic, partition)
    }

    /// Adds a partition to those that `next` reads.
    pub fn follow(&mut self, topic: &str, partition: i32, from: Seek) -> Result<()> {
        let (first, end) = self.bounds(topic, partition)?;
        self.assign(topic, partition, from.within(first, end))
    }

    /// Hands over the next record, if one comes in time, and says whether it did.
    pub fn next(&mut self, wait: Duration, each: &mut dyn FnMut(Received) -> Result<()>) -> Result<bool> {
        match self.poll(wait)? {
            Polled::Record(message) => each(received(&message)).map(|()| true),
            Polled::End | Polled::Nothing => Ok(false),
        }
    }

    /// Visits the records at these offsets, until `each` returns false. Returns the offsets at the end
    /// that were seen to hold none, such as a transaction's marker.
    pub fn read(&mut self, topic: &str, partition: i32, offsets: Range<i64>, each: &mut Visitor) -> Result<Range<i64>> {
        if offsets.is_empty() {
            return Ok(offsets);
        }
        self.assign(topic, partition, offsets.start)?;
        let outcome = self.visit(offsets, each).map_err(|error| match error.stage() {
            Stage::Kafka if error.is_transient() => error.about(format!("topic {topic}")),
            _ => error,
        });
        self.0.unassign().map_err(|error| self.0.explain(&error)).and(outcome)
    }

    fn visit(&self, mut rest: Range<i64>, each: &mut Visitor) -> Result<Range<i64>> {
        let mut idle_since = None;
        while !rest.is_empty() {
            match self.poll(Duration::from_millis(100))? {
                Polled::Record(message) if message.offset() < rest.end => {
                    rest.start = if each(received(&message))? { message.offset() + 1 } else { rest.end };
                    idle_since = None;
                }
                Polled::Record(_) | Polled::End => break,
                Polled::Nothing if idle_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                    return Err(self.0.explain(&KafkaError::MessageConsumption(Code::OperationTimedOut)));
                }
                Polled::Nothing => {}
            }
        }
        Ok(rest)
    }

    fn assign(&self, topic: &str, partition: i32, offset: i64) -> Result<()> {
        let mut partitions = TopicPartitionList::new();
        partitions
            .add_partition_offset(topic, partition, Offset::Offset(offset))
            .and_then(|()| self.0.incremental_assign(&partitions))
            .map_err(|error| self.0.explain(&error))
    }

    fn poll(&self, wait: Duration) -> Result<Polled<'_>> {
        match self.0.poll(wait) {
            Some(Ok(message)) => Ok(Polled::Record(message)),
            Some(Err(KafkaError::PartitionEOF(_))) => Ok(Polled::End),
            Some(Err(KafkaError::MessageConsumption(Code::AutoOffsetReset))) => {
                Err(Stage::Kafka.retry("records were removed before they could be read"))
            }
            Some(Err(error)) if self.0.context().is_refused() => Err(self.0.explain(&error)),
            // The library rides out the rest.
            Some(Err(_)) | None => Ok(Polled::Nothing),
        }
    }
}

fn received<'a>(message: &'a BorrowedMessage) -> Received<'a> {
    let (topic, partition, offset) = (message.topic(), message.partition(), message.offset());
    Received { topic, partition, offset, key: message.key(), value: message.payload() }
}
