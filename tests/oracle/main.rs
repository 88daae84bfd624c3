//! The suite for a real Oracle. It changes the database, so give it a throwaway one: `docs/oracle.md` says how.
//!
//! Without `ORACLE_CONNECT` the very same code runs against the simulator, through the stand-in client library.

mod lab;
mod questions;
mod scenarios;
