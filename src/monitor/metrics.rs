//! The Prometheus metrics. `docs/operating.md` lists them, and a test keeps the two in step.

use prometheus::core::Collector;
use prometheus::{Counter, Gauge, GaugeVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};

use super::{Report, State, TaskProgress};
use crate::model::TaskKind;

macro_rules! metrics {
    ($($field:ident: $kind:ident $name:literal $([$($label:literal),*])? $help:literal;)*) => {
        pub struct Metrics {
            registry: Registry,
            $(pub $field: $kind,)*
        }

        impl Default for Metrics {
            fn default() -> Self {
                let registry = Registry::new();
                #[cfg(target_os = "linux")]
                register(&registry, Box::new(prometheus::process_collector::ProcessCollector::for_self()));
                $(
                    let $field = metrics!(@new $kind $name $help $([$($label),*])?).expect("a valid metric");
                    register(&registry, Box::new($field.clone()));
                )*
                Self { registry, $($field),* }
            }
        }
    };
    (@new $kind:ident $name:literal $help:literal) => { $kind::new($name, $help) };
    (@new $kind:ident $name:literal $help:literal $labels:tt) => { $kind::new(Opts::new($name, $help), &$labels) };
}

metrics! {
    state: GaugeVec "redotap_state" ["state"] "1 for the state that the connector is in";
    lag_seconds: Gauge "redotap_source_lag_seconds" "How far Kafka is behind the database, on the database's clock";
    lag_scn: Gauge "redotap_source_lag_scn" "How far Kafka is behind the database, in SCNs";
    stage_lag: GaugeVec "redotap_stage_lag_seconds" ["stage"] "The part of the lag that lies in mining, the buffer and Kafka";
    redo_backlog: Gauge "redotap_redo_backlog_bytes" "Archived redo that has not been mined";
    redo_headroom: Gauge "redotap_redo_headroom_seconds" "Time until redo that a restart needs is likely to be purged";
    undo_headroom: Gauge "redotap_undo_headroom_seconds" "UNDO_RETENTION less the lag";
    tasks: GaugeVec "redotap_tasks" ["kind"] "Loads and repairs that are not finished";
    task_rows: GaugeVec "redotap_task_rows" ["table", "kind"] "Rows that each has done";
    task_estimated_rows: GaugeVec "redotap_task_estimated_rows" ["table", "kind"] "Rows that each has in all, by Oracle's statistics";
    task_seconds_left: GaugeVec "redotap_task_seconds_left" ["table", "kind"] "Time that each still needs at its rate";
    snapshot_rows: IntCounter "redotap_snapshot_rows_total" "Rows read from tables for loads and repairs";
    repaired_keys: IntCounterVec "redotap_repaired_keys_total" ["table"] "Corrections published";
    partial_changes: IntCounterVec "redotap_partial_changes_total" ["table"] "Changes that could not be completed";
    default_edition: GaugeVec "redotap_default_edition_info" ["container", "edition"] "1 for each container's default edition";
    changes: IntCounterVec "redotap_changes_total" ["table", "op"] "Events sent to Kafka";
    kafka_commits: IntCounter "redotap_kafka_commits_total" "Kafka transactions committed";
    schema_changes: IntCounterVec "redotap_schema_changes_total" ["kind"] "Entries added to the schema history";
    unlogged_changes: IntCounterVec "redotap_unlogged_changes_total" ["table"] "DDL statements that changed rows without row redo";
    oversize: IntCounterVec "redotap_oversize_records_total" ["table"] "Events that went out without a column that was too large";
    skipped_truncates: IntCounterVec "redotap_skipped_truncates_total" ["table"] "TRUNCATE statements that were not published";
    errors: IntCounterVec "redotap_errors_total" ["stage", "code"] "Errors, whether retried or not";
    open_transactions: Gauge "redotap_open_transactions" "Open transactions that hold captured changes";
    oldest_transaction: Gauge "redotap_oldest_transaction_age_seconds" "Age of the oldest of them";
    largest_transaction: Gauge "redotap_largest_transaction_bytes" "Size of the largest of them";
    buffer_memory: Gauge "redotap_buffer_memory_bytes" "Memory that they take";
    spill: Gauge "redotap_spill_bytes" "Disk that they take";
    mined_rows: IntCounter "redotap_mined_rows_total" "Rows read from LogMiner";
    mined_bytes: IntCounter "redotap_mined_bytes_total" "Size of those rows";
    passes: IntCounter "redotap_logminer_starts_total" "Mining passes";
    start_seconds: Counter "redotap_logminer_start_seconds_total" "Time that Oracle took to start them";
    session_memory: Gauge "redotap_logminer_memory_bytes" "PGA of the mining session";
    dictionary_builds: IntCounter "redotap_dictionary_builds_total" "Dictionaries written to the redo";
    dictionary_build_seconds: Counter "redotap_dictionary_build_seconds_total" "Time that Oracle took to write them";
    dictionary_loads: IntCounter "redotap_dictionary_loads_total" "Dictionaries loaded from the redo";
    dictionary_load_seconds: Counter "redotap_dictionary_load_seconds_total" "Time that Oracle took to load them";
    lookups: IntCounter "redotap_row_lookups_total" "Flashback queries made to complete rows";
    looked_up_rows: IntCounter "redotap_looked_up_rows_total" "Rows that they returned";
}

fn register(registry: &Registry, collector: Box<dyn Collector>) {
    registry.register(collector).expect("each metric has a name of its own");
}

impl Metrics {
    pub fn render(&self, report: &Report) -> String {
        for state in [State::Starting, State::Standby, State::Streaming, State::Retrying, State::Stopped] {
            self.state.with_label_values(&[format!("{state:?}").to_lowercase()]).set(f64::from(state == report.state));
        }
        // Not yet known is not the same as none.
        self.lag_seconds.set(report.lag_seconds.unwrap_or(f64::NAN));
        self.lag_scn.set(report.lag_scn.map_or(f64::NAN, |scns| scns as f64));
        self.default_edition.reset();
        for (container, edition) in &report.default_editions {
            self.default_edition.with_label_values(&[container, edition]).set(1.0);
        }
        self.show_tasks(&report.tasks);
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }

    fn show_tasks(&self, tasks: &[TaskProgress]) {
        for kind in TaskKind::ALL {
            self.tasks
                .with_label_values(&[kind.to_string()])
                .set(tasks.iter().filter(|task| task.kind == kind).count() as f64);
        }
        let gauges = [&self.task_rows, &self.task_estimated_rows, &self.task_seconds_left];
        gauges.iter().for_each(|gauge| gauge.reset());
        for task in tasks {
            let values = [Some(task.rows as f64), task.estimated_rows.map(|rows| rows as f64), task.seconds_left];
            for (gauge, value) in gauges.iter().zip(values) {
                value.inspect(|&value| gauge.with_label_values(&[&task.table, &task.kind.to_string()]).set(value));
            }
        }
    }
}
