//! Gets rows from LogMiner, or from a recording of it, in order and each once.

mod baseline;
mod dictionary;
mod listing;
mod logminer;
mod logs;
mod miner;
mod query;
pub mod recording;
mod spool;

pub use baseline::Baseline;
pub use dictionary::ensure_build;
pub use miner::{Miner, Start};

use crate::model::Scn;
use crate::redo::Batch;

/// What travels from capture to the pipeline.
#[derive(Default)]
pub struct Delivery {
    pub rows: Batch,
    /// Inclusive: where mining began for these rows.
    pub window_start: Scn,
    pub resetlogs_scn: Scn,
    /// Set on the last delivery of a window.
    pub end: Option<WindowEnd>,
}

#[derive(Debug, Clone, Copy)]
pub struct WindowEnd {
    /// Every row now in the log at or below it has been delivered.
    pub scn: Scn,
    /// Inclusive: no row that is still to come lies below it.
    pub next_start: Scn,
    /// The database's time at `scn`.
    pub time_ms: i64,
    /// There was nothing further to mine.
    pub is_tail: bool,
}
