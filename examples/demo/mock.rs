//! librdkafka's mock cluster, which stands in for Kafka in the demo. It proves nothing about transactions.

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use redotap::error::Result;
use redotap::kafka::{KafkaSink, Message, Seek, Sink, TopicFacts, TopicSpec, Visitor};

use crate::shop::TABLES;

/// It has no calls for creating topics, so they are made here.
pub fn cluster() -> MockCluster<'static, DefaultProducerContext> {
    let cluster = MockCluster::new(1).expect("a loopback port is free");
    for name in
        ["offsets".into(), "schema-history".into()].into_iter().chain(TABLES.map(|table| format!("SHOP.{table}")))
    {
        cluster.create_topic(&format!("demo.{name}"), 1, 1).expect("the topic is new");
    }
    cluster
}

pub fn adapt(sink: KafkaSink, is_mock: bool) -> Box<dyn Sink> {
    if is_mock { Box::new(WithoutAdmin { sink, created: vec![] }) } else { Box::new(sink) }
}

/// Answers for the calls that the mock lacks.
struct WithoutAdmin {
    sink: KafkaSink,
    created: Vec<TopicSpec>,
}

impl Sink for WithoutAdmin {
    fn describe(&mut self, topic: &str) -> Result<Option<TopicFacts>> {
        Ok(self.created.iter().find(|spec| spec.name == topic).map(TopicFacts::of))
    }

    fn create(&mut self, spec: &TopicSpec) -> Result<()> {
        self.created.push(spec.clone());
        Ok(())
    }

    fn fence(&mut self) -> Result<()> {
        self.sink.fence()
    }

    fn read(&mut self, topic: &str, partition: i32, from: Seek, each: &mut Visitor) -> Result<i64> {
        self.sink.read(topic, partition, from, each)
    }

    fn send(&mut self, message: &Message) -> Result<()> {
        self.sink.send(message)
    }

    fn commit(&mut self) -> Result<()> {
        self.sink.commit()
    }
}
