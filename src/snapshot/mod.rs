//! Reads tables: to load their rows, to repair their topics, and to verify them.
//!
//! Rows are read as of an SCN at which the stream stands still, with every commit up to it published and
//! none after. So they slot into each key's order like any change, and each range of keys can have an SCN
//! of its own. No table needs undo for longer than one range takes, and streaming goes on in between.
//!
//! During a load, changes to keys beyond the last range are left out, because the row that is read later
//! shows them. Published as well, they would count twice, and could come before their key's first record.

mod scan;
mod verify;
mod walk;
mod worker;

pub use verify::{Keys, Verdict, Verifier};
pub use worker::Worker;
