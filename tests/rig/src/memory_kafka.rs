//! Kafka's transactions in memory, with the awkward answers that a cluster can give.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use redotap::error::{Reaction, Result, Stage};
use redotap::kafka::{Message, Seek, Sink, TopicFacts, TopicSpec, Visitor};

use crate::Raw;

#[derive(Clone, Default)]
pub struct MemoryKafka(Arc<Mutex<Cluster>>);

/// Each strikes once.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KafkaFault {
    SendFails,
    CommitFails,
    /// The commit takes effect, and the producer is told that it failed.
    CommitReplyLost,
}

#[derive(Default)]
struct Cluster {
    topics: BTreeMap<String, TopicFacts>,
    committed: Vec<Raw>,
    ends: BTreeMap<(String, i32), i64>,
    /// How many records each committed transaction held.
    transactions: Vec<usize>,
    epoch: u64,
    is_down: bool,
    /// Each with the number of matching calls that pass before it strikes.
    faults: Vec<(KafkaFault, usize)>,
}

struct MemorySink {
    kafka: MemoryKafka,
    epoch: Option<u64>,
    open: Vec<Raw>,
}

impl MemoryKafka {
    pub fn sink(&self) -> Box<dyn Sink> {
        Box::new(MemorySink { kafka: self.clone(), epoch: None, open: vec![] })
    }

    /// In the order of their commits.
    pub fn records(&self) -> Vec<Raw> {
        self.cluster().committed.clone()
    }

    pub fn transactions(&self) -> Vec<Vec<Raw>> {
        let cluster = self.cluster();
        let mut records = cluster.committed.iter().cloned();
        cluster.transactions.iter().map(|&count| records.by_ref().take(count).collect()).collect()
    }

    pub fn inject(&self, fault: KafkaFault, after_calls: usize) {
        self.cluster().faults.push((fault, after_calls));
    }

    pub fn clear_faults(&self) {
        self.cluster().faults.clear();
    }

    pub fn pending_faults(&self) -> usize {
        self.cluster().faults.len()
    }

    pub fn set_down(&self, is_down: bool) {
        self.cluster().is_down = is_down;
    }

    /// No present writer can commit again, as if it had been killed.
    pub fn cut_off(&self) {
        self.cluster().epoch += 1;
    }

    /// Creates a topic, or changes its settings.
    pub fn set_topic(&self, name: &str, partitions: i32, config: &[(&str, &str)]) {
        let config = config.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.cluster().topics.insert(name.into(), TopicFacts { partitions, replicas: 1, config });
    }

    /// Removes a topic's oldest records, as retention does.
    pub fn expire(&self, topic: &str, mut count: usize) {
        let mut cluster = self.cluster();
        cluster
            .committed
            .retain(|record| record.topic != topic || count.checked_sub(1).map(|rest| count = rest).is_none());
        cluster.transactions.clear();
    }

    /// Adds a record as another producer would.
    pub fn forge(&self, record: Raw) {
        self.cluster().append(vec![record]);
    }

    fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.0.lock().unwrap()
    }

    fn reach(&self) -> Result<MutexGuard<'_, Cluster>> {
        Some(self.cluster())
            .filter(|cluster| !cluster.is_down)
            .ok_or_else(|| Stage::Kafka.retry("all brokers are down"))
    }
}

impl Cluster {
    fn append(&mut self, records: Vec<Raw>) {
        self.transactions.push(records.len());
        for record in records {
            let end = self.ends.entry((record.topic.clone(), record.partition)).or_default();
            self.committed.push(Raw { offset: *end, ..record });
            *end += 1;
        }
    }

    fn strike(&mut self, fault: KafkaFault) -> Result<()> {
        let Some(at) = self.faults.iter().position(|(pending, _)| *pending == fault) else { return Ok(()) };
        if let Some(calls) = self.faults[at].1.checked_sub(1) {
            self.faults[at].1 = calls;
            return Ok(());
        }
        self.faults.remove(at);
        Err(Stage::Kafka.retry(format!("{fault:?}")))
    }
}

impl Sink for MemorySink {
    fn describe(&mut self, topic: &str) -> Result<Option<TopicFacts>> {
        Ok(self.kafka.reach()?.topics.get(topic).cloned())
    }

    fn create(&mut self, spec: &TopicSpec) -> Result<()> {
        self.kafka.reach()?.topics.entry(spec.name.clone()).or_insert(TopicFacts::of(spec));
        Ok(())
    }

    fn fence(&mut self) -> Result<()> {
        let mut cluster = self.kafka.reach()?;
        cluster.epoch += 1;
        self.epoch = Some(cluster.epoch);
        Ok(())
    }

    fn read(&mut self, topic: &str, partition: i32, from: Seek, each: &mut Visitor) -> Result<i64> {
        let cluster = self.kafka.reach()?;
        let held = || cluster.committed.iter().filter(|record| record.topic == topic && record.partition == partition);
        let end = cluster.ends.get(&(topic.into(), partition)).copied().unwrap_or(0);
        let first = held().next().map_or(end, |first| first.offset);
        let records: Vec<_> = held().filter(|record| record.offset >= from.within(first, end)).cloned().collect();
        drop(cluster);
        for record in records {
            if !each(record.received())? {
                break;
            }
        }
        Ok(first)
    }

    fn send(&mut self, message: &Message) -> Result<()> {
        let mut cluster = self.kafka.reach()?;
        cluster.strike(KafkaFault::SendFails)?;
        let facts = &cluster.topics[message.topic];
        let size = [message.key, message.value].iter().flatten().map(|part| part.len()).sum::<usize>();
        assert!(self.epoch.is_some() && message.partition < facts.partitions);
        if size > facts.max_message_bytes() || facts.is_compacted() && message.key.is_none() {
            return Err(Stage::Kafka.stop("the topic does not take this record"));
        }
        self.open.push(Raw {
            topic: message.topic.into(),
            partition: message.partition,
            offset: 0,
            key: message.key.map(Vec::from),
            value: message.value.map(Vec::from),
            header: message.header.map(|(name, value)| (name.into(), String::from_utf8_lossy(value).into())),
        });
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let records = std::mem::take(&mut self.open);
        let mut cluster = self.kafka.reach()?;
        if self.epoch != Some(cluster.epoch) {
            return Err(Stage::Kafka.error(Reaction::Fenced, "fenced"));
        }
        cluster.strike(KafkaFault::CommitFails)?;
        cluster.append(records);
        cluster.strike(KafkaFault::CommitReplyLost)
    }
}
