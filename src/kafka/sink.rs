//! What redotap needs of Kafka. One contract suite holds every implementation to the same behaviour.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::{Result, Stage};

pub trait Sink {
    /// `None` if the topic does not exist.
    fn describe(&mut self, topic: &str) -> Result<Option<TopicFacts>>;

    /// A topic that exists already is left as it is.
    fn create(&mut self, spec: &TopicSpec) -> Result<()>;

    /// Takes over from any other writer. Its open transaction is settled when this returns, and it
    /// can commit no other.
    fn fence(&mut self) -> Result<()>;

    /// Visits a partition's committed records, to its end or until `each` returns false. Returns the
    /// partition's first offset, which is above 0 once retention has removed records.
    fn read(&mut self, topic: &str, partition: i32, from: Seek, each: &mut Visitor) -> Result<i64>;

    /// Adds to the open transaction, or opens one.
    fn send(&mut self, message: &Message) -> Result<()>;

    /// After an error, the transaction may or may not have been committed.
    fn commit(&mut self) -> Result<()>;

    fn ensure(&mut self, spec: &TopicSpec) -> Result<TopicFacts> {
        if let Some(facts) = self.describe(&spec.name)? {
            return Ok(facts);
        }
        self.create(spec)?;
        for pause in crate::shutdown::pauses(Duration::from_millis(5)).take(10) {
            match self.describe(&spec.name)? {
                Some(facts) => return Ok(facts),
                None => std::thread::sleep(pause),
            }
        }
        Err(Stage::Kafka.retry(format!("topic {} was created and has not appeared", spec.name)))
    }
}

pub type Visitor<'a> = dyn FnMut(Received) -> Result<bool> + 'a;

#[derive(Debug, Clone, Copy)]
pub enum Seek {
    Offset(i64),
    /// So many offsets before the end.
    Last(i64),
}

impl Seek {
    pub const FIRST: Self = Self::Offset(0);

    /// The offset in a partition that holds `first` up to `end`.
    pub fn within(self, first: i64, end: i64) -> i64 {
        match self {
            Self::Offset(offset) => offset,
            Self::Last(last) => end - last,
        }
        .clamp(first, end)
    }
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Message<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub header: Option<(&'a str, &'a [u8])>,
    /// Further headers, which only say who wrote the record.
    pub signature: &'a [(&'a str, String)],
}

#[derive(Debug, Clone, Copy)]
pub struct Received<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

#[derive(Debug, Clone)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: i32,
    pub config: BTreeMap<String, String>,
}

#[derive(Debug, Default, Clone)]
pub struct TopicFacts {
    pub partitions: i32,
    pub replicas: usize,
    pub config: BTreeMap<String, String>,
}

impl TopicFacts {
    /// The topic as it would be made on one broker with Kafka's defaults.
    pub fn of(spec: &TopicSpec) -> Self {
        Self { partitions: spec.partitions, replicas: 1, config: spec.config.clone() }
    }

    pub fn is_compacted(&self) -> bool {
        self.cleanup_policy().contains("compact")
    }

    /// Whether old records are deleted by age or size.
    pub fn expires(&self) -> bool {
        let is_limited = self.number("retention.ms").is_none_or(|ms| ms >= 0)
            || self.number("retention.bytes").is_some_and(|bytes| bytes >= 0);
        self.may_delete() && is_limited
    }

    /// Whether a first offset above 0 means that records were lost, and not just compacted.
    pub fn may_delete(&self) -> bool {
        self.cleanup_policy().contains("delete")
    }

    pub fn max_message_bytes(&self) -> usize {
        self.number("max.message.bytes").unwrap_or(1_048_588) as usize
    }

    pub fn number(&self, setting: &str) -> Option<i64> {
        self.config.get(setting)?.parse().ok()
    }

    fn cleanup_policy(&self) -> &str {
        self.config.get("cleanup.policy").map_or("delete", String::as_str)
    }
}

/// Takes everything and keeps nothing.
#[derive(Default)]
pub struct Discard(BTreeMap<String, TopicFacts>);

impl Sink for Discard {
    fn describe(&mut self, topic: &str) -> Result<Option<TopicFacts>> {
        Ok(self.0.get(topic).cloned())
    }

    fn create(&mut self, spec: &TopicSpec) -> Result<()> {
        self.0.insert(spec.name.clone(), TopicFacts::of(spec));
        Ok(())
    }

    fn fence(&mut self) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, _: &str, _: i32, _: Seek, _: &mut Visitor) -> Result<i64> {
        Ok(0)
    }

    fn send(&mut self, message: &Message) -> Result<()> {
        std::hint::black_box(message);
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }
}
