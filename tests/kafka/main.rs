//! Checks against a real Apache Kafka, which they start themselves: `cargo test --test kafka`.
//! They need Java 17, Maven, Python 3 and OpenSSL.

mod campaign;
mod cluster;
mod commands;
mod contract;
mod deployment;
mod exactly_once;
mod http;
mod identity;
mod security;
mod snapshot;
mod soak;
mod standby;
mod stock_clients;
