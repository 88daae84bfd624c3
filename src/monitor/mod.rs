//! What the connector tells the outside about itself. Each signal is declared once, with its log line
//! and its metric together.

mod metrics;
mod tasks;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use metrics::Metrics;
use prometheus::IntCounter;
use serde::Serialize;
pub use tasks::TaskProgress;
use tracing::{debug, info, warn};

use crate::buffer::Buffer;
use crate::error::{Error, Stage};
use crate::model::{Op, Position, Scn, TableName};
use crate::oracle::Clock;
use crate::redo::Batch;
use crate::schema::{ChangeKind, SchemaChange};

#[derive(Default)]
pub struct Monitor {
    metrics: Metrics,
    facts: Mutex<Facts>,
}

#[derive(Default)]
struct Facts {
    is_streaming: bool,
    is_standby: bool,
    problem: Option<Error>,
    position: Option<Position>,
    /// The last reading of the database's clock, and when it was taken.
    clock: Option<(Clock, Instant)>,
    /// Everything committed up to this SCN and time is in Kafka.
    published: Option<(Scn, i64)>,
    default_editions: BTreeMap<String, String>,
    /// The database's time up to which rows have been mined, and handed to Kafka's client.
    mined_ms: Option<i64>,
    handed_ms: Option<i64>,
    /// With when it was measured.
    reach: Option<(RedoReach, Instant)>,
    tasks: tasks::Tasks,
}

/// How much redo is left to mine, and how long what is needed will be kept.
#[derive(Debug, Clone, Copy)]
pub struct RedoReach {
    pub backlog_bytes: u64,
    /// From the oldest log that is left to the oldest that a restart needs. Unknown until one has been purged.
    pub headroom_ms: Option<i64>,
    pub undo_retention_seconds: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    /// Another instance is the writer.
    Standby,
    Streaming,
    Retrying,
    Stopped,
}

/// The body of `/offsets`.
#[derive(Debug, Serialize)]
pub struct Report {
    pub state: State,
    pub problem: Option<String>,
    pub lag_seconds: Option<f64>,
    pub lag_scn: Option<u64>,
    pub database_scn: Option<Scn>,
    /// By container.
    pub default_editions: BTreeMap<String, String>,
    /// As last committed to Kafka.
    pub position: Option<Position>,
    /// Loads and repairs that are not finished.
    pub tasks: Vec<TaskProgress>,
}

impl Monitor {
    /// Lag is measured on the database's clock, which is carried forward between readings. So it stays
    /// near zero while the source is idle, and grows while Oracle or Kafka cannot be reached.
    pub fn report(&self) -> Report {
        let facts = self.facts();
        let both = facts.clock.zip(facts.published);
        Report {
            state: match &facts.problem {
                _ if facts.is_standby => State::Standby,
                Some(problem) if problem.is_transient() => State::Retrying,
                Some(_) => State::Stopped,
                None if facts.is_streaming => State::Streaming,
                None => State::Starting,
            },
            problem: facts.problem.as_ref().map(Error::to_string),
            lag_seconds: both.map(|((clock, read), (_, time_ms))| {
                (clock.utc_ms + read.elapsed().as_millis() as i64 - time_ms).max(0) as f64 / 1000.0
            }),
            lag_scn: both.map(|((clock, _), (scn, _))| clock.scn.0.saturating_sub(scn.0)),
            database_scn: facts.clock.map(|(clock, _)| clock.scn),
            default_editions: facts.default_editions.clone(),
            position: facts.position.clone(),
            tasks: facts.tasks.progress(),
        }
    }

    /// Prometheus's text format.
    pub fn render(&self) -> String {
        let report = self.report();
        self.measure_lag(&report);
        self.metrics.render(&report)
    }

    fn measure_lag(&self, report: &Report) {
        let (facts, metrics) = (self.facts(), &self.metrics);
        let now_ms = facts.clock.map(|(clock, read)| clock.utc_ms + read.elapsed().as_millis() as i64);
        let times = [now_ms, facts.mined_ms, facts.handed_ms, facts.published.map(|(_, time_ms)| time_ms)];
        let seconds = |ms: Option<i64>| ms.map_or(f64::NAN, |ms| ms.max(0) as f64 / 1000.0);
        for (stage, pair) in ["mining", "buffer", "kafka"].into_iter().zip(times.windows(2)) {
            metrics
                .stage_lag
                .with_label_values(&[stage])
                .set(seconds(pair[0].zip(pair[1]).map(|(later, earlier)| later - earlier)));
        }
        metrics.redo_backlog.set(facts.reach.map_or(f64::NAN, |(reach, _)| reach.backlog_bytes as f64));
        // A connector that is held up measures nothing, and its headroom shrinks all the same.
        metrics.redo_headroom.set(seconds(
            facts.reach.and_then(|(reach, at)| Some(reach.headroom_ms? - at.elapsed().as_millis() as i64)),
        ));
        let undo =
            facts.reach.zip(report.lag_seconds).map(|((reach, _), lag)| reach.undo_retention_seconds as f64 - lag);
        metrics.undo_headroom.set(undo.unwrap_or(f64::NAN));
    }

    pub fn mined_to(&self, time_ms: i64) {
        self.facts().mined_ms = Some(time_ms);
    }

    pub fn handed_over(&self, time_ms: i64) {
        self.facts().handed_ms = Some(time_ms);
    }

    pub fn redo_reach(&self, reach: RedoReach) {
        self.facts().reach = Some((reach, Instant::now()));
    }

    pub fn streaming(&self, position: &Position, default_editions: &BTreeMap<String, String>) {
        info!(database = %position.database.name, restart_scn = %position.restart_scn, delivered_scn = %position.delivered.scn, "streaming");
        let mut facts = self.facts();
        (facts.is_streaming, facts.problem, facts.position) = (true, None, Some(position.clone()));
        facts.default_editions = default_editions.clone();
    }

    pub fn standby(&self, is_standby: bool) {
        let mut facts = self.facts();
        *facts = Facts { is_standby, ..Facts::default() };
    }

    pub fn failed(&self, error: &Error) {
        if error.is_transient() {
            warn!("will try again: {error}");
        }
        self.count_error(error);
        self.facts().problem = Some(error.clone());
    }

    pub fn count_error(&self, error: &Error) {
        let code = error.ora().map_or("none".into(), |number| format!("ORA-{number:05}"));
        self.metrics.errors.with_label_values(&[error.stage().label(), code]).inc();
    }

    pub fn recovered(&self, stage: Stage) {
        self.facts().problem.take_if(|problem| problem.stage() == stage && problem.is_transient());
    }

    pub fn database_clock(&self, clock: &Clock) {
        self.facts().clock = Some((*clock, Instant::now()));
    }

    pub fn caught_up(&self, scn: Scn, time_ms: i64) {
        self.facts().published = Some((scn, time_ms));
    }

    pub fn committed(&self, position: &Position, time_ms: i64) {
        self.metrics.kafka_commits.inc();
        self.facts().position = Some(position.clone());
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

    pub fn buffer(&self, buffer: &Buffer) {
        let now_ms = self.facts().clock.map_or(0, |(clock, _)| clock.utc_ms);
        let open = || buffer.pending().map(|(_, transaction)| transaction);
        let oldest_ms = open().filter_map(|transaction| transaction.first).map(|(first, _)| first.time_ms).min();
        self.metrics.open_transactions.set(open().count() as f64);
        self.metrics.oldest_transaction.set(oldest_ms.map_or(0, |since| now_ms - since).max(0) as f64 / 1000.0);
        self.metrics
            .largest_transaction
            .set(open().map(|transaction| transaction.statements.bytes()).max().unwrap_or(0) as f64);
        self.metrics.buffer_memory.set(buffer.memory_bytes() as f64);
        self.metrics.spill.set(buffer.spill.disk_bytes() as f64);
    }

    pub fn rows_looked_up(&self, rows: usize) {
        self.metrics.lookups.inc();
        self.metrics.looked_up_rows.inc_by(rows as u64);
    }

    /// By `Op`.
    pub fn change_counters(&self, table: &TableName) -> [IntCounter; Op::ALL.len()] {
        Op::ALL.map(|op| self.metrics.changes.with_label_values(&[&table.label(), op.code()]))
    }

    pub fn schema_changed(&self, change: &SchemaChange) {
        let kind = serde_json::to_value(change.kind).unwrap_or_default();
        self.metrics.schema_changes.with_label_values(&[kind.as_str().unwrap_or_default()]).inc();
        if change.kind == ChangeKind::DefaultEdition {
            self.facts().default_editions.insert(change.object.container.clone(), change.object.name.clone());
        }
        if change.unlogged_rows {
            let table = change.table.as_ref().map_or(&change.object, |table| &table.name);

            self.metrics.unlogged_changes.with_label_values(&[table.label()]).inc();
        }
    }

    pub fn omitted_oversize(&self, table: &TableName) {
        self.metrics.oversize.with_label_values(&[table.label()]).inc();
    }

    pub fn skipped_truncate(&self, table: &TableName) {
        warn!(%table, "TRUNCATE skipped; the topic keeps the old rows");
        self.metrics.skipped_truncates.with_label_values(&[table.label()]).inc();
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
