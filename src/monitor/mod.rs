//! What the connector tells the outside about itself. Each signal is declared once, with its log line
//! and its metric together.

mod activity;
mod lag;
mod metrics;
mod statement;
mod status;
mod tasks;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use activity::{ChangeCounters, OpenTransactions, RecentDdl};
pub use lag::{RedoReach, SAMPLE_INTERVAL};
use metrics::Metrics;
pub use status::{Report, State, Status};
pub use tasks::TaskProgress;
use tracing::{debug, info, warn};

use crate::error::{Error, Stage};
use crate::model::{Position, TableName};
use crate::redo::Batch;

#[derive(Default)]
pub struct Monitor {
    metrics: Metrics,
    facts: Mutex<Facts>,
    tables: Mutex<BTreeMap<String, ChangeCounters>>,
}

/// What holds for one turn as the writer.
#[derive(Default)]
struct Facts {
    is_streaming: bool,
    is_standby: bool,
    problem: Option<Error>,
    position: Option<Position>,
    last_commit: Option<Instant>,
    default_editions: BTreeMap<String, String>,
    progress: lag::Progress,
    tasks: tasks::Tasks,
    open_transactions: OpenTransactions,
    /// The newest first.
    recent_ddl: VecDeque<RecentDdl>,
}

impl Monitor {
    /// Prometheus's text format.
    pub fn render(&self) -> String {
        self.metrics.render(&self.status())
    }

    pub fn streaming(&self, position: &Position, default_editions: &BTreeMap<String, String>) {
        info!(database = %position.database.name, restart_scn = %position.restart_scn, delivered_scn = %position.delivered.scn, "streaming");
        let mut facts = self.facts();
        (facts.is_streaming, facts.problem, facts.position) = (true, None, Some(position.clone()));
        facts.default_editions = default_editions.clone();
    }

    pub fn standby(&self, is_standby: bool) {
        *self.facts() = Facts { is_standby, ..Facts::default() };
        for gauge in [&self.metrics.session_memory, &self.metrics.log_switches, &self.metrics.archived_bytes] {
            gauge.set(0.0);
        }
    }

    pub fn failed(&self, error: &Error) {
        if error.is_transient() {
            warn!("will try again: {error}");
        }
        self.count_error(error);
        self.facts().problem = Some(error.clone());
    }

    pub fn count_error(&self, error: &Error) {
        // An unmet precondition has kept only the text of Oracle's error.
        let in_text = || error.message().strip_prefix("ORA-")?.get(..5)?.parse().ok();
        let code = error.ora().or_else(in_text).map_or("none".into(), |number| format!("ORA-{number:05}"));
        self.metrics.errors.with_label_values(&[error.stage().label(), code]).inc();
    }

    pub fn recovered(&self, stage: Stage) {
        self.facts().problem.take_if(|problem| problem.stage() == stage && problem.is_transient());
    }

    pub fn committed(&self, position: &Position, time_ms: i64) {
        self.metrics.kafka_commits.inc();
        self.facts().position = Some(position.clone());
        self.facts().last_commit = Some(Instant::now());
        if time_ms != 0 {
            self.caught_up(position.delivered.scn, time_ms);
        }
    }

    pub fn mined(&self, rows: &Batch) {
        self.metrics.mined_rows.inc_by(rows.len() as u64);
        self.metrics.mined_bytes.inc_by(rows.bytes() as u64);
    }

    pub fn logminer_started(&self, took: Duration, loaded_dictionary: bool) {
        if loaded_dictionary {
            info!(seconds = took.as_secs_f32(), "dictionary loaded");
            self.metrics.dictionary_loads.inc();
            self.metrics.dictionary_load_seconds.inc_by(took.as_secs_f64());
        }
        debug!(seconds = took.as_secs_f32(), "LogMiner started");
        self.metrics.passes.inc();
        self.metrics.start_seconds.inc_by(took.as_secs_f64());
    }

    pub fn dictionary_built(&self, took: Duration) {
        info!(seconds = took.as_secs_f32(), "dictionary written to the redo");
        self.metrics.dictionary_builds.inc();
        self.metrics.dictionary_build_seconds.inc_by(took.as_secs_f64());
    }

    pub fn session_memory(&self, bytes: u64) {
        self.metrics.session_memory.set(bytes as f64);
    }

    pub fn rows_looked_up(&self, rows: usize) {
        self.metrics.lookups.inc();
        self.metrics.looked_up_rows.inc_by(rows as u64);
    }

    pub fn omitted_oversize(&self, table: &TableName) {
        self.metrics.oversize.with_label_values(&[table.label()]).inc();
    }

    pub fn skipped_truncate(&self, table: &TableName) {
        warn!(%table, "TRUNCATE skipped; the topic keeps the old rows");
        self.metrics.skipped_truncates.with_label_values(&[table.label()]).inc();
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        lock(&self.facts)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
