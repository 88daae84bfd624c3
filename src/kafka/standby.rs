//! Chooses the writer among several instances, by Kafka's own group coordination.
//!
//! The instances form a consumer group on the position's topic, and the one that is assigned its only
//! partition writes. The assignment is sticky, so a newcomer leaves the writer alone. It decides only
//! who tries: should two believe that they hold it, fencing still lets just one commit.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::client::{Client, Context, PATIENCE};
use super::{InternalTopics, KafkaSink, Sink};
use crate::config;
use crate::error::{Result, Stage};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Joining,
    Standby,
    Writer,
}

/// Dropping it leaves the group, which hands the writer's place on at once.
pub struct Membership {
    consumer: Client<BaseConsumer<Context>>,
    last_in_group: Instant,
}

impl Membership {
    pub fn join(kafka: &config::Kafka) -> Result<Self> {
        let (topics, mut sink) = (InternalTopics::of(kafka), KafkaSink::new(kafka, &kafka.topic_prefix)?);
        for spec in topics.specs() {
            // With more partitions there would be more writers.
            topics.check(&spec.name, &sink.ensure(&spec)?)?;
        }
        let defaults = [
            ("group.id", &*format!("{}-writer", kafka.topic_prefix)),
            ("partition.assignment.strategy", "cooperative-sticky"),
            // A dead writer is replaced after these two. Brokers allow no session under 6 seconds by default.
            ("session.timeout.ms", "7000"),
            ("heartbeat.interval.ms", "1000"),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "latest"),
        ];
        let consumer: Client<BaseConsumer<Context>> = Client::open(kafka, &defaults)?;
        consumer.subscribe(&[&topics.offsets]).map_err(|error| consumer.explain(&error))?;
        Ok(Self { consumer, last_in_group: Instant::now() })
    }

    /// Must be called all the time, or the group goes on without this member. After an error, join anew.
    pub fn poll(&mut self, wait: Duration) -> Result<Role> {
        match self.consumer.poll(wait) {
            Some(Err(KafkaError::MessageConsumption(Code::GroupAuthorizationFailed))) => {
                return Err(Stage::Kafka
                    .stop("Kafka does not admit this instance to the group that chooses the writer")
                    .with_remedy("Allow Read on groups that begin with the topic prefix"));
            }
            Some(Err(error)) if self.consumer.context().is_refused() => return Err(self.consumer.explain(&error)),
            _ => {}
        }
        if !self.consumer.context().is_group_member() {
            let gave_up = || self.consumer.explain(&KafkaError::Global(Code::CoordinatorNotAvailable));
            return if self.last_in_group.elapsed() > PATIENCE { Err(gave_up()) } else { Ok(Role::Joining) };
        }
        self.last_in_group = Instant::now();
        let assignment = self.consumer.assignment().map_err(|error| self.consumer.explain(&error))?;
        Ok(if assignment.count() > 0 { Role::Writer } else { Role::Standby })
    }
}
