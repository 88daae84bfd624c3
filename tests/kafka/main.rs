//! Checks against a real Apache Kafka.
