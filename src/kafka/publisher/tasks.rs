//! Keeps the list of loads and repairs, which is committed with the position.

use tracing::{info, warn};

use super::Publisher;
use crate::config::Truncate;
use crate::model::{Event, TableName, Task, TaskKind};
use crate::redo::Shape;
use crate::schema::{ChangeKind, SchemaChange};

impl Publisher {
    pub fn tasks(&self) -> &[Task] {
        &self.checkpoint.tasks
    }

    /// A task of the same kind that is under way starts over.
    pub fn plan(&mut self, table: &TableName, kind: TaskKind) {
        info!(%table, "{kind} planned");
        self.store_task(Task::new(table.clone(), kind));
    }

    /// Brings the table's topic in line with it, whether that is new or has been written to.
    pub fn plan_sync(&mut self, table: &TableName) {
        self.plan(table, if self.router.is_bound(table) { TaskKind::Repair } else { TaskKind::Load });
    }

    /// Whether the settings have given a table that has been published another topic.
    pub fn has_new_topic(&self, table: &TableName) -> bool {
        self.router.bindings.of(table).next().is_some() && !self.router.is_bound(table)
    }

    /// Says whether there were any.
    pub fn remove_tasks(&mut self, is_over: impl Fn(&Task) -> bool) -> bool {
        let removed: Vec<_> = self.checkpoint.tasks.extract_if(.., |task| is_over(task)).collect();
        removed.iter().for_each(|task| self.follow_load(&task.table));
        !removed.is_empty()
    }

    pub(super) fn store_task(&mut self, task: Task) {
        let (table, tasks) = (task.table.clone(), &mut self.checkpoint.tasks);
        match tasks.iter_mut().find(|other| other.is(&task)) {
            Some(other) => *other = task,
            None => tasks.push(task),
        }
        self.follow_load(&table);
    }

    /// DDL can end a table's tasks, or give it rows that the redo does not show.
    pub(super) fn plan_after(&mut self, change: &SchemaChange) {
        let table = change.table.as_ref().map(|table| &table.name);
        let is_renamed = table.is_some_and(|table| *table != change.object);
        // A load leaves changes out, so it is only for a table whose changes were not all published before either.
        let is_new = is_renamed
            && (!self.router.config.selection().captures(&change.object.owner, &change.object.name)
                || self.tasks().iter().any(|task| task.kind == TaskKind::Load && task.table == change.object));
        let was_unfinished =
            (is_renamed || change.kind == ChangeKind::Drop) && self.remove_tasks(|task| task.table == change.object);
        let config = &self.router.config;
        let Some(table) = table.filter(|table| config.selection().captures(&table.owner, &table.name)) else { return };
        let is_replaced =
            matches!(change.kind, ChangeKind::Create | ChangeKind::Redefine) && self.router.is_bound(table);
        // Rows without a key are replaced after a `t` record, which consumers that skip truncates may not survive.
        let key = config.table(table).and_then(|settings| settings.key.as_ref());
        let has_key = key.map_or(change.table.iter().any(|it| it.natural_key().is_some()), |key| !key.is_empty());
        let may_repair = has_key || config.capture.truncate != Truncate::Skip || !self.router.is_bound(table);
        if was_unfinished || config.repairs(table) && may_repair && (change.unlogged_rows || is_replaced) {
            if is_new { self.plan_sync(table) } else { self.plan(table, TaskKind::Repair) }
        } else if change.unlogged_rows {
            warn!(%table, scn = %change.scn, "DDL changed rows without row redo, and repair is off; the topic does not show that");
        }
    }

    /// For the partial change that is staged next. Without a key it may be of any row, so the whole table is
    /// compared, from the start.
    pub(super) fn plan_refresh(&mut self, shape: &Shape, event: &Event) {
        let has_key = !shape.key.is_empty() && event.keyed_image().is_some();
        let task = match Task::new(shape.table.name.clone(), TaskKind::Repair) {
            task if has_key => Task { kind: TaskKind::Refresh, since: self.checkpoint.next_event, ..task },
            task => task,
        };
        if !self.tasks().iter().any(|other| if has_key { other.is(&task) } else { *other == task }) {
            warn!(table = %task.table, "Oracle can no longer show what some changes lack; their rows will be read afresh");
            self.store_task(task);
        }
    }

    fn follow_load(&mut self, table: &TableName) {
        for route in self.routes.iter_mut().filter(|route| route.encoder.shape.table.name == *table) {
            route.loaded_through = loaded_through(&self.checkpoint.tasks, &route.encoder.shape);
        }
    }
}

pub fn loaded_through(tasks: &[Task], shape: &Shape) -> Option<Vec<u8>> {
    let load = tasks.iter().find(|task| task.kind == TaskKind::Load && task.table == shape.table.name)?;
    let mut sorted = vec![];
    if let Some(row) = load.last_key(&shape.key, shape.table.columns.len()) {
        shape.write_sorted(&shape.key, row.new_row(), &mut sorted);
    }
    Some(sorted)
}
