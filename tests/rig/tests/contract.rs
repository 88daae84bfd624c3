//! The in-memory Kafka under the contract that `tests/kafka` holds a real broker to.

use redotap_rig::{MemoryKafka, Subject, sink_contract};

fn subject() -> Subject {
    let kafka = MemoryKafka::default();
    Subject { topic: "topic".into(), open: Box::new(move || kafka.sink()) }
}

sink_contract!(subject);
