//! Streams an Oracle database's committed changes into Kafka, exactly once.
//!
//! This library exists for the `redotap` binary and its tests, and its interface may change freely.
//! `docs/architecture.md` is the map.

pub mod buffer;
pub mod capture;
pub mod check;
pub mod cli;
pub mod config;
pub mod connector;
pub mod envelope;
pub mod error;
pub mod http;
pub mod kafka;
pub mod migrate;
pub mod model;
pub mod monitor;
pub mod oracle;
pub mod output;
pub mod pipeline;
pub mod redo;
pub mod registry;
pub mod schema;
pub mod script;
pub mod shutdown;
pub mod snapshot;
