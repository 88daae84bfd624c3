//! What all of librdkafka's clients share: settings, credentials, and what their errors mean.

mod token;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rdkafka::admin::AdminClient;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};
use secrecy::{ExposeSecret, SecretString};
use tracing::debug;

use crate::config;
use crate::error::{Error, Reaction, Result, Stage};
use crate::shutdown::Trigger;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long reading or writing may make no headway. Then the connector starts over with new clients.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A producer, consumer or admin client, with its credentials.
pub struct Client<K> {
    inner: Arc<K>,
    _keeps_tokens_coming: Option<Trigger>,
}

pub trait Kind: FromClientConfigAndContext<Context> + Send + Sync + 'static {
    /// Log lines queue up in a client that is not polled.
    const LOG_LEVEL: RDKafkaLogLevel = RDKafkaLogLevel::Warning;

    fn native(&self) -> &rdkafka::client::Client<Context>;

    /// Lets what has happened in the background reach the context.
    fn collect_reports(&self) {}
}

impl<K: Kind> Client<K> {
    /// The user's properties override `defaults`. Those that the guarantee needs are refused at loading.
    pub fn open(kafka: &config::Kafka, defaults: &[(&str, &str)]) -> Result<Self> {
        let common = [
            ("bootstrap.servers", &*kafka.bootstrap),
            ("client.id", "redotap"),
            ("socket.keepalive.enable", "true"),
            ("socket.nagle.disable", "true"),
            ("reconnect.backoff.max.ms", "2000"),
            ("allow.auto.create.topics", "false"),
        ];
        let (chosen, mut settings) = (properties(kafka)?, ClientConfig::new());
        let chosen = chosen.iter().map(|(name, value)| (&**name, value.expose_secret()));
        for (name, value) in common.into_iter().chain(defaults.iter().copied()).chain(chosen) {
            if !token::is_ours(name) {
                settings.set(name, value);
            }
        }
        let can_renew = token::is_used(kafka) || kafka.properties.keys().any(|name| name.ends_with(".file"));
        let context = Context { reports: Arc::default(), can_renew };
        let created = settings.set_log_level(K::LOG_LEVEL).create_with_context(context.clone());
        let inner = Arc::new(created.map_err(|error| context.explain(&error))?);
        Ok(Self {
            _keeps_tokens_coming: token::is_used(kafka).then(|| token::supply(&inner, kafka)).transpose()?,
            inner,
        })
    }

    pub fn explain(&self, error: &KafkaError) -> Error {
        self.collect_reports();
        self.native().context().explain(error)
    }

    /// The first offset and the one after the last, as far as this client's isolation level shows.
    pub fn bounds(&self, topic: &str, partition: i32) -> Result<(i64, i64)> {
        let mut pauses = crate::shutdown::pauses(Duration::from_millis(10)).take(7);
        loop {
            match (self.native().fetch_watermarks(topic, partition, CALL_TIMEOUT), pauses.next()) {
                // A new topic is announced a moment before its leader is ready.
                (
                    Err(KafkaError::MetadataFetch(Code::NotLeaderForPartition | Code::LeaderNotAvailable)),
                    Some(pause),
                ) => std::thread::sleep(pause),
                (outcome, _) => return outcome.map_err(|error| self.explain(&error).about(format!("topic {topic}"))),
            }
        }
    }
}

impl<K> Deref for Client<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.inner
    }
}

/// A property `X.file` gives `X` that file's text. Each new client reads it again.
fn properties(kafka: &config::Kafka) -> Result<BTreeMap<String, SecretString>> {
    let mut properties = kafka.properties.clone();
    for (name, path) in kafka.properties.iter().filter_map(|(name, path)| Some((name.strip_suffix(".file")?, path))) {
        let text = config::secret(&None, &Some(path.expose_secret().into()));
        let text = text.map_err(|error| error.about(format!("Kafka property {name}.file")))?;
        properties.remove(&format!("{name}.file"));
        properties.insert(name.into(), text.unwrap_or_default());
    }
    Ok(properties)
}

impl Kind for BaseProducer<Context> {
    fn native(&self) -> &rdkafka::client::Client<Context> {
        self.client()
    }

    fn collect_reports(&self) {
        self.poll(Duration::from_millis(5));
    }
}

impl Kind for BaseConsumer<Context> {
    fn native(&self) -> &rdkafka::client::Client<Context> {
        self.client()
    }

    /// This may drop a record, so reading starts over after an error.
    fn collect_reports(&self) {
        while let Some(Err(_)) = self.poll(Duration::from_millis(5)) {}
    }
}

impl Kind for AdminClient<Context> {
    const LOG_LEVEL: RDKafkaLogLevel = RDKafkaLogLevel::Emerg;

    fn native(&self) -> &rdkafka::client::Client<Context> {
        self.inner()
    }
}

/// Keeps what librdkafka reports in the background. Its calls themselves often say only "timed out".
#[derive(Clone)]
pub struct Context {
    reports: Arc<Mutex<Reports>>,
    /// Credentials that are refused now may be replaced without a restart.
    can_renew: bool,
}

#[derive(Default)]
struct Reports {
    last: Option<String>,
    /// The first thing that waiting will not cure for this client.
    refusal: Option<Error>,
    is_group_member: bool,
}

impl Context {
    pub fn explain(&self, error: &KafkaError) -> Error {
        let mut reports = self.reports();
        let (last, refusal) = (reports.last.take(), reports.refusal.take());
        let (code, mut message) = match error {
            KafkaError::ClientConfig(_, cause, name, _) => {
                return Stage::Config.stop(format!("Kafka property {name}: {cause}"));
            }
            KafkaError::ClientCreation(cause) => {
                return Stage::Config.stop(format!("the Kafka client cannot be set up: {cause}"));
            }
            KafkaError::Transaction(cause) => (cause.code(), cause.string()),
            KafkaError::AdminOp(code) => (*code, code.to_string()),
            _ => (error.rdkafka_error_code().unwrap_or(Code::Unknown), error.to_string()),
        };
        if let Some(last) = last.filter(|last| *last != message) {
            message = format!("{message} ({last})");
        }
        let own = self.classify(code, &message);
        // Trying again after being fenced would fence the rightful writer.
        refusal
            .filter(|refusal| own.is_transient() || !refusal.is_transient() && own.reaction() != Reaction::Fenced)
            .unwrap_or(own)
    }

    pub fn is_refused(&self) -> bool {
        self.reports().refusal.is_some()
    }

    pub fn is_group_member(&self) -> bool {
        self.reports().is_group_member
    }

    fn report(&self, error: &KafkaError, text: String) {
        let (code, mut reports) = (error.rdkafka_error_code().unwrap_or(Code::Unknown), self.reports());
        let error = self.classify(code, &text);
        // A connection that breaks during a login has a login's error code, with librdkafka's own error in the text.
        if !error.is_transient() || error.remedy().is_some() && !text.contains("Local: ") {
            reports.refusal.get_or_insert(error);
        } else if !matches!(code, Code::AllBrokersDown | Code::GroupAuthorizationFailed) {
            reports.last = Some(text);
        }
    }

    fn classify(&self, code: Code, message: &str) -> Error {
        let message = format!("Kafka: {message}");
        let remedy = match code {
            Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch => {
                return Stage::Kafka
                    .error(Reaction::Fenced, "fenced: another instance has taken over this topic prefix");
            }
            // A broker that has just started may not know the account yet.
            Code::Authentication | Code::SaslAuthenticationFailed | Code::UnsupportedSASLMechanism => {
                let error = Stage::Kafka.retry(message).with_remedy("Check the credentials under [kafka.properties]");
                return if self.can_renew { error } else { error.with_few_retries() };
            }
            Code::SSL => {
                return Stage::Kafka.retry(message).with_remedy("Check the certificates under [kafka.properties]");
            }
            Code::TopicAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed => {
                "Allow Create, DescribeConfigs, Read and Write on topics, and Write on transactional ids, that begin with the topic prefix"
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
            Code::InvalidSessionTimeout => "Set the property session.timeout.ms to a value that the brokers allow",
            Code::InvalidRecord => "A compacted topic takes no record without a key",
            _ => return Stage::Kafka.retry(message),
        };
        Stage::Kafka.stop(message).with_remedy(remedy)
    }

    fn reports(&self) -> MutexGuard<'_, Reports> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        debug!("librdkafka {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error != KafkaError::Global(Code::PartitionEOF) {
            debug!("librdkafka: {error}: {reason}");
            self.report(&error, reason.into());
        }
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, message)) = result {
            self.report(error, format!("topic {}: {error}", message.topic()));
        }
    }
}

impl ConsumerContext for Context {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance) {
        self.reports().is_group_member = matches!(rebalance, Rebalance::Assign(_));
    }
}
