//! Publishing: topics, transactions, and the state that is kept in Kafka.

mod adoption;
mod bindings;
mod client;
mod consumer;
mod mirror;
mod producer;
mod publisher;
mod records;
mod routes;
mod sink;
mod staging;
pub mod standby;
mod state;

pub use bindings::Bindings;
pub use bindings::PARTIAL;
pub use consumer::Consumer;
pub use mirror::{Mirror, Outcome};
pub use producer::KafkaSink;
pub use publisher::Publisher;
pub use records::{Binding, Checkpoint, HistoryRecord, Inherited, InheritedChange, InheritedPart, PartTally, Stored};
pub use sink::{Discard, Message, Received, Seek, Sink, TopicFacts, TopicSpec, Visitor};
pub use state::{InternalTopics, State};
