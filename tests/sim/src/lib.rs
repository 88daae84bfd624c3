//! A simulated Oracle database, driven by SQL text, that knows its own committed history.
//! `README.md` says what is modelled and which behaviours are guesses.

mod cursor;
mod database;
mod ddl;
mod engine;
mod error;
mod history;
mod miner;
mod options;
mod query;
mod redo;
mod script;
mod server;
mod session;
mod sql;
mod value;
mod views;
pub mod wire;
mod workload;

pub use cursor::{Column, Cursor};
pub use database::Database;
pub use engine::faults::{Counters, Fault};
pub use error::OraError;
pub use history::{Change, Ddl, Image, Op};
pub use options::{Charset, LogSize, Logging, Options, Pace, Quirks, Topology};
pub use session::{Interrupter, Session};
pub use value::{Number, Type, Value};
pub use workload::{Workload, WorkloadOptions};

/// The password of every ready-made user.
pub const PASSWORD: &str = "simulated";

/// A system change number.
pub type Scn = u64;
