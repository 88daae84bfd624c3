//! How far loads and repairs have come.

use std::collections::HashMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Monitor;
use crate::model::{TableName, Task, TaskKind};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskProgress {
    pub table: String,
    pub kind: TaskKind,
    pub rows: u64,
    /// By Oracle's statistics, once the task has begun.
    pub estimated_rows: Option<u64>,
    pub rows_per_second: Option<f64>,
    pub seconds_left: Option<f64>,
}

#[derive(Default)]
pub struct Tasks {
    /// As last committed.
    stored: Vec<Task>,
    begun: HashMap<(TableName, TaskKind), Begun>,
}

/// When this process took a task up.
struct Begun {
    at: Instant,
    rows: i64,
    estimated_rows: Option<u64>,
}

impl Tasks {
    pub fn progress(&self) -> Vec<TaskProgress> {
        let progress = |task: &Task| {
            let begun = self.begun.get(&(task.table.clone(), task.kind));
            let rate = begun.map(|begun| (task.rows - begun.rows) as f64 / begun.at.elapsed().as_secs_f64());
            let (rows, rows_per_second) = (task.rows as u64, rate.filter(|&rate| rate > 0.0));
            let estimated_rows = begun.and_then(|begun| begun.estimated_rows);
            let seconds_left =
                estimated_rows.zip(rows_per_second).and_then(|(all, rate)| Some(all.checked_sub(rows)? as f64 / rate));
            TaskProgress {
                table: task.table.label(),
                kind: task.kind,
                rows,
                estimated_rows,
                rows_per_second,
                seconds_left,
            }
        };
        self.stored.iter().map(progress).collect()
    }
}

impl Monitor {
    pub fn tasks(&self, tasks: &[Task]) {
        let known = &mut self.facts().tasks;
        known.begun.retain(|(table, kind), _| tasks.iter().any(|task| task.kind == *kind && task.table == *table));
        known.stored = tasks.to_vec();
    }

    pub fn task_begun(&self, task: &Task, estimated_rows: Option<u64>) {
        let begun = Begun { at: Instant::now(), rows: task.rows, estimated_rows };
        self.facts().tasks.begun.insert((task.table.clone(), task.kind), begun);
    }

    pub fn rows_read(&self, rows: usize) {
        self.metrics.snapshot_rows.inc_by(rows as u64);
    }

    pub fn keys_repaired(&self, table: &TableName, keys: u64) {
        self.metrics.repaired_keys.with_label_values(&[table.label()]).inc_by(keys);
    }

    pub fn partial_change(&self, table: &TableName) {
        self.metrics.partial_changes.with_label_values(&[table.label()]).inc();
    }
}
