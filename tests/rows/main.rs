//! Exact rows through DDL, editions, LOBs and key-only logging: SQL in, events out.

mod completion;
mod ddl;
mod editions;
mod evolution;
mod keys;
mod lobs;
mod property;
mod story;
mod types;
