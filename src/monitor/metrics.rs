//! The Prometheus metrics. `docs/operating.md` lists them, and a test keeps the two in step.

use std::sync::Mutex;

use prometheus::core::Collector;
use prometheus::{Counter, CounterVec, Gauge, GaugeVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};

use super::{State, Status, TaskProgress, lock};
use crate::model::TaskKind;

macro_rules! metrics {
    ($($field:ident: $kind:ident $name:literal $([$($label:literal),*])? $help:literal;)*) => {
        pub struct Metrics {
            /// Locked while gauges are reset and set again.
            registry: Mutex<Registry>,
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
                Self { registry: Mutex::new(registry), $($field),* }
            }
        }

        /// Name, labels and help.
        #[cfg(test)]
        const DECLARED: &[(&str, &[&str], &str)] = &[$(($name, &[$($($label),*)?], $help)),*];
    };
    (@new $kind:ident $name:literal $help:literal) => { $kind::new($name, $help) };
    (@new $kind:ident $name:literal $help:literal $labels:tt) => { $kind::new(Opts::new($name, $help), &$labels) };
}

metrics! {
    state: GaugeVec "redotap_state" ["state"] "1 for the state that the connector is in";
    lag_seconds: Gauge "redotap_source_lag_seconds" "How far Kafka is behind the database, on the database's clock";
    lag_scn: Gauge "redotap_source_lag_scn" "How far Kafka is behind the database, in SCNs";
    stage_lag: GaugeVec "redotap_stage_lag_seconds" ["stage"] "The part of the lag that lies in mining, the buffer and Kafka";
    wait_seconds: CounterVec "redotap_wait_seconds_total" ["stage"] "Time that publishing has waited for mined rows (oracle) and for the brokers (kafka)";
    last_commit_age: Gauge "redotap_last_commit_age_seconds" "Time since the position was last committed to Kafka";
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
    recent_ddl: GaugeVec "redotap_recent_ddl_timestamp_seconds" ["object", "kind"] "When each of the last 20 DDL statements and edition changes was committed";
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
    log_switches: Gauge "redotap_last_hour_log_switches" "Logs that the database filled in the last hour";
    archived_bytes: Gauge "redotap_last_hour_redo_bytes" "Their size";
    lookups: IntCounter "redotap_row_lookups_total" "Flashback queries made to complete rows";
    looked_up_rows: IntCounter "redotap_looked_up_rows_total" "Rows that they returned";
}

fn register(registry: &Registry, collector: Box<dyn Collector>) {
    registry.register(collector).expect("each metric has a name of its own");
}

impl Metrics {
    pub fn render(&self, status: &Status) -> String {
        let (registry, report) = (lock(&self.registry), &status.report);
        for state in State::ALL {
            self.state.with_label_values(&[state.to_string()]).set(f64::from(state == report.state));
        }
        self.default_edition.reset();
        for (container, edition) in &report.default_editions {
            self.default_edition.with_label_values(&[container, edition]).set(1.0);
        }
        self.recent_ddl.reset();
        for ddl in status.recent_ddl.iter().rev() {
            self.recent_ddl.with_label_values(&[&ddl.object, &ddl.kind]).set(ddl.ts_ms as f64 / 1000.0);
        }
        self.show_lag(status);
        self.show_buffer(status);
        self.show_tasks(&report.tasks);
        TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default()
    }

    fn show_lag(&self, status: &Status) {
        let (stage, stages) = (|name| self.stage_lag.with_label_values(&[name]), status.stage_lag_seconds);
        for (gauge, value) in [
            (&self.lag_seconds, status.report.lag_seconds),
            (&self.lag_scn, status.report.lag_scn.map(|scns| scns as f64)),
            (&stage("mining"), stages.map(|stages| stages.mining)),
            (&stage("buffer"), stages.map(|stages| stages.buffer)),
            (&stage("kafka"), stages.map(|stages| stages.kafka)),
            (&self.last_commit_age, status.last_commit_age_seconds),
            (&self.redo_backlog, status.redo_backlog_bytes.map(|bytes| bytes as f64)),
            (&self.redo_headroom, status.redo_headroom_seconds),
            (&self.undo_headroom, status.undo_headroom_seconds),
        ] {
            // Not yet known is not the same as none.
            gauge.set(value.unwrap_or(f64::NAN));
        }
    }

    fn show_buffer(&self, Status { open_transactions: open, .. }: &Status) {
        self.open_transactions.set(open.count as f64);
        self.oldest_transaction.set(open.listed.first().map_or(0.0, |oldest| oldest.age_seconds));
        self.largest_transaction.set(open.listed.iter().map(|each| each.bytes).max().unwrap_or(0) as f64);
        self.buffer_memory.set(open.memory_bytes as f64);
        self.spill.set(open.disk_bytes as f64);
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_metric() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/operating.md")).unwrap();
        let listed = Vec::from_iter(manual.lines().filter(|line| line.starts_with("| `redotap_")));
        let row =
            |(name, labels, help): &(&str, &[&str], &str)| format!("| `{name}` | {} | {help} |", labels.join(", "));
        let declared = Vec::from_iter(super::DECLARED.iter().map(row));
        assert!(listed == declared, "docs/operating.md should have these rows:\n{}", declared.join("\n"));
    }
}
