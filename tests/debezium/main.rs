//! redotap beside the real Debezium, and before real consumers: `.ci/checks/debezium`.
//! They need Java 17, Maven, Python 3, PostgreSQL and kcat.

#[allow(dead_code, reason = "tests/kafka uses the rest")]
#[path = "../kafka/cluster.rs"]
mod cluster;
mod consumers;
#[allow(dead_code, reason = "tests/kafka uses the rest")]
#[path = "../kafka/deployment.rs"]
mod deployment;
mod differential;
mod services;
mod takeover;
