//! What all of librdkafka's clients share: settings, and what their errors mean.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};
use secrecy::ExposeSecret;
use tracing::debug;

use crate::config;
use crate::error::{Error, Reaction, Stage};

pub const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// The user's properties override `defaults`. Those that the guarantee needs are refused at loading.
pub fn settings(kafka: &config::Kafka, defaults: &[(&str, &str)]) -> ClientConfig {
    let mut settings = ClientConfig::new();
    let common = [
        ("bootstrap.servers", &*kafka.bootstrap),
        ("client.id", "redotap"),
        ("socket.keepalive.enable", "true"),
        ("socket.nagle.disable", "true"),
        ("allow.auto.create.topics", "false"),
    ];
    let chosen = kafka.properties.iter().map(|(name, value)| (&**name, value.expose_secret()));
    for (name, value) in common.into_iter().chain(defaults.iter().copied()).chain(chosen) {
        settings.set(name, value);
    }
    settings
}

/// Keeps what librdkafka reports in the background. Its calls themselves often say only "timed out".
#[derive(Clone, Default)]
pub struct Context(Arc<Mutex<Reports>>);

#[derive(Default)]
struct Reports {
    last: Option<String>,
    refusal: Option<(Code, String)>,
}

impl Context {
    pub fn explain(&self, error: &KafkaError) -> Error {
        let reports = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let (code, mut message) = match (error, reports.refusal) {
            (KafkaError::ClientConfig(_, cause, name, _), _) => {
                return Stage::Config.stop(format!("Kafka property {name}: {cause}"));
            }
            (KafkaError::ClientCreation(cause), _) => {
                return Stage::Config.stop(format!("the Kafka client cannot be set up: {cause}"));
            }
            (_, Some(refusal)) => refusal,
            (KafkaError::Transaction(cause), _) => (cause.code(), cause.string()),
            (KafkaError::AdminOp(code), _) => (*code, code.to_string()),
            _ => (error.rdkafka_error_code().unwrap_or(Code::Unknown), error.to_string()),
        };
        if let Some(last) = reports.last.filter(|last| *last != message) {
            message = format!("{message} ({last})");
        }
        classify(code, format!("Kafka: {message}"))
    }

    fn report(&self, code: Code, text: String) {
        let mut reports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !classify(code, String::new()).is_transient() {
            reports.refusal.get_or_insert((code, text));
        } else if code != Code::AllBrokersDown && code != Code::PartitionEOF {
            reports.last = Some(text);
        }
    }
}

fn classify(code: Code, message: String) -> Error {
    let remedy = match code {
        Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch => {
            return Stage::Kafka.error(Reaction::Fenced, "fenced: another instance has taken over this topic prefix");
        }
        Code::TopicAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => {
            "Allow Create, Describe, DescribeConfigs, Read and Write on the topic prefix, and Write on that transactional id"
        }
        Code::Authentication | Code::SaslAuthenticationFailed | Code::UnsupportedSASLMechanism => {
            "Check the credentials under [kafka.properties]"
        }
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
            "Raise the topic's max.message.bytes, or lower the property batch.size"
        }
        Code::InvalidReplicationFactor
        | Code::InvalidConfig
        | Code::PolicyViolation
        | Code::InvalidTopic
        | Code::InvalidPartitions => {
            "Check `kafka.replicas`, `kafka.partitions` and [kafka.topic_config], or create the topic yourself"
        }
        Code::InvalidTransactionTimeout => "Lower the property transaction.timeout.ms",
        Code::InvalidRecord => "A compacted topic takes no record without a key",
        _ => return Stage::Kafka.retry(message),
    };
    Stage::Kafka.stop(message).with_remedy(remedy)
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        debug!("librdkafka {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        debug!("librdkafka: {error}: {reason}");
        self.report(error.rdkafka_error_code().unwrap_or(Code::Unknown), reason.into());
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, message)) = result {
            self.report(
                error.rdkafka_error_code().unwrap_or(Code::Unknown),
                format!("topic {}: {error}", message.topic()),
            );
        }
    }
}

impl ConsumerContext for Context {}
