//! Works off the connector's tasks, a little at each pause of the stream.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{debug, info};

use super::scan::Scanner;
use super::walk::{Found, RECORDS_PER_STEP, Walk};
use crate::config::Config;
use crate::error::{Error, Result, Stage};
use crate::kafka::{Mirror, Outcome, Publisher};
use crate::model::{Change, Event, Op, Origin, RowId, TableName, Task, TaskKind};
use crate::monitor::Monitor;
use crate::oracle::{Lookup, is_past_undo, keys_per_query};
use crate::pipeline::Pipeline;
use crate::redo::Shape;

/// No further task is begun once the stream has been held up for this long.
const ROUND: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(2);
const REFRESH_KEYS: usize = 4096;
/// How often a table that has no key ranges may outlast the undo.
const MAX_WHOLE_READS: u32 = 3;

pub struct Worker {
    scanner: Scanner,
    config: Config,
    monitor: Arc<Monitor>,
    jobs: HashMap<(TableName, TaskKind), Job>,
    /// When a round is next worth trying.
    pub due: Instant,
}

/// What is kept of a task between rounds. All of it can be made again.
#[derive(Default)]
struct Job {
    /// With the task as the walk left it.
    walk: Option<(Walk, Task)>,
    /// In the topic of partial changes.
    offset: i64,
    failures: u32,
    cut_short: u32,
    not_before: Option<Instant>,
}

impl Worker {
    pub fn new(lookup: &Lookup, config: &Config, monitor: Arc<Monitor>) -> Self {
        Self {
            scanner: Scanner::new(lookup, config),
            config: config.clone(),
            monitor,
            jobs: HashMap::new(),
            due: Instant::now(),
        }
    }

    /// The stream must stand at this moment.
    pub fn round(&mut self, pipeline: &mut Pipeline<Publisher>, moment: &Origin) -> Result<()> {
        let (started, mut tasks) = (Instant::now(), pipeline.output.tasks().to_vec());
        self.jobs.retain(|(table, kind), _| tasks.iter().any(|task| task.kind == *kind && task.table == *table));
        tasks.sort_by_key(|task| task.kind != TaskKind::Refresh);
        self.due = started + MAX_PAUSE.min(self.config.oracle.poll_interval * 10);
        for task in tasks.iter().take_while(|_| started.elapsed() < ROUND) {
            let Some(shape) = pipeline.shape_at(&task.table, moment.scn)?.filter(|_| self.is_ready(task, &tasks))
            else {
                continue;
            };
            let (id, publisher) = ((task.table.clone(), task.kind), &mut pipeline.output);
            let mut job = match self.jobs.remove(&id) {
                Some(job) => job,
                None => self.begin(task),
            };
            let outcome = match task.kind {
                TaskKind::Refresh => self.refresh(task.clone(), &mut job, &shape, moment, publisher),
                _ => self.walk(task.clone(), &mut job, &shape, moment, publisher),
            };
            match outcome {
                Ok(is_done) => {
                    (job.failures, self.due) = (0, started);
                    if is_done {
                        continue;
                    }
                }
                Err(error) => self
                    .postpone(&mut job, error)
                    .map_err(|error| error.about(format!("the {} of {}", task.kind, task.table)))?,
            }
            self.jobs.insert(id, job);
        }
        if self.due == started { pipeline.output.commit() } else { Ok(()) }
    }

    /// A table is loaded before anything else is done to it, and one topic is mirrored at a time.
    fn is_ready(&self, task: &Task, tasks: &[Task]) -> bool {
        let job = self.jobs.get(&(task.table.clone(), task.kind));
        let has_mirror = |job: &Job| job.walk.as_ref().is_some_and(|(walk, _)| walk.mirror.is_some());
        let is_loading = || tasks.iter().any(|other| other.kind == TaskKind::Load && other.table == task.table);
        job.and_then(|job| job.not_before).is_none_or(|time| time <= Instant::now())
            && (matches!(task.kind, TaskKind::Load | TaskKind::Refresh)
                || !is_loading() && (job.is_some_and(has_mirror) || !self.jobs.values().any(has_mirror)))
    }

    fn begin(&mut self, task: &Task) -> Job {
        let estimate = (task.kind != TaskKind::Refresh).then(|| self.scanner.lookups[0].estimated_rows(&task.table));
        self.monitor.task_begun(task, estimate.and_then(|estimate| estimate.ok()?));
        Job::default()
    }

    /// Oracle cannot show this moment, most often because the stream is behind. A later one will do.
    fn postpone(&self, job: &mut Job, error: Error) -> Result<()> {
        job.failures += 1;
        let error = error.after(job.failures);
        if error.stage() != Stage::Oracle || !error.is_transient() && !is_past_undo(&error) {
            return Err(error);
        } else if job.cut_short >= MAX_WHOLE_READS {
            return Err(error
                .with_remedy("It has no key to be read in ranges of. Raise UNDO_RETENTION, or give it a primary key"));
        } else if error.is_transient() {
            self.monitor.count_error(&error);
        }
        debug!("a task has to wait: {error}");
        job.not_before =
            Some(Instant::now() + MAX_PAUSE.min(self.config.oracle.poll_interval * (1 << job.failures.min(10))));
        Ok(())
    }

    /// Takes one step of a load or a comparison, and says whether the task is done.
    fn walk(
        &mut self,
        mut task: Task,
        job: &mut Job,
        shape: &Arc<Shape>,
        moment: &Origin,
        publisher: &mut Publisher,
    ) -> Result<bool> {
        let (route, has_ranges) = (publisher.begin_rows(shape, moment)?, shape.has_key_ranges());
        // Without ranges, a load that was cut short left rows of another moment, and there is no telling which.
        let adds_rows = task.kind == TaskKind::Load && (has_ranges || task.rows == 0);
        if task.kind == TaskKind::Load && !adds_rows && !shape.key.is_empty() {
            publisher.remove_tasks(|other| other.is(&task));
            publisher.plan(&task.table, TaskKind::Repair);
            return Ok(true);
        }
        let mut walk = match job.walk.take().filter(|(walk, left)| Arc::ptr_eq(&walk.shape, shape) && *left == task) {
            Some((walk, _)) => walk,
            None => {
                let last = task.last_key(&shape.key, shape.table.columns.len()).filter(|_| has_ranges);
                let compares = task.kind != TaskKind::Load && !shape.key.is_empty();
                let mirror =
                    compares.then(|| publisher.mirror(route, last.as_ref().map(Change::new_row))).transpose()?;
                Walk::new(shape.clone(), mirror, last)
            }
        };
        if let Some(mirror) = &mut walk.mirror
            && !publisher.reflect(mirror, RECORDS_PER_STEP)?
        {
            job.walk = Some((walk, task));
            return Ok(false);
        }

        let spared = walk.mirror.as_ref().filter(|_| task.kind == TaskKind::Correct).map_or(vec![], Mirror::excuses);
        // Rows without a key can be replaced only all together.
        let mut truncation =
            Some(Event::about(Op::Truncate, moment, None)).filter(|_| !adds_rows && shape.key.is_empty());
        let (mut corrected, rows_before) = (0, if has_ranges { task.rows } else { 0 });
        task.rows = rows_before;
        let outcome = walk.step(&mut self.scanner, moment, &self.config, |found| match found {
            Found::Key(outcome, row, row_id) => {
                truncation.take().map_or(Ok(()), |truncation| publisher.row(route, &truncation))?;
                let op = match outcome {
                    Outcome::Equal if task.kind != TaskKind::Reload => return Ok(()),
                    _ if spared.iter().any(|it| it.0 == outcome) => return Ok(()),
                    Outcome::Extra => Op::Delete,
                    _ => Op::Read,
                };
                publisher.keyed_row(route, op, moment, row, row_id)?;
                corrected += u64::from(task.kind != TaskKind::Load && outcome != Outcome::Equal);
                if task.kind == TaskKind::Load { Ok(()) } else { publisher.flush_if_full() }
            }
            Found::Progress(rows, last) => {
                last.inspect(|&last| task.reach(&shape.key, last));
                task.rows += rows as i64;
                self.monitor.rows_read(rows);
                publisher.advance(&task)
            }
        });
        self.monitor.keys_repaired(&task.table, corrected);
        match outcome {
            Ok(true) => {
                truncation.map_or(Ok(()), |truncation| publisher.row(route, &truncation))?;
                return publisher.finish(&task).map(|()| true);
            }
            Err(ref error) if !has_ranges => job.cut_short += u32::from(task.rows > rows_before && is_past_undo(error)),
            _ => job.walk = Some((walk, task)),
        }
        outcome
    }

    /// Publishes the rows of the next partial changes as they are now, and says whether the task is done.
    fn refresh(
        &mut self,
        mut task: Task,
        job: &mut Job,
        shape: &Arc<Shape>,
        moment: &Origin,
        publisher: &mut Publisher,
    ) -> Result<bool> {
        let partial = publisher.partial_keys(shape, task.since, job.offset, REFRESH_KEYS)?;
        if partial.is_cut {
            info!(table = %task.table, "partial changes have expired before their turn");
            publisher.plan(&task.table, TaskKind::Repair);
            return publisher.finish(&task).map(|()| true);
        }
        let sorted = |row| {
            let mut key = vec![];
            shape.write_sorted(&shape.key, row, &mut key);
            key
        };
        let route = publisher.begin_rows(shape, moment)?;
        let distinct: BTreeMap<_, _> =
            partial.keys.iter().map(|key| (sorted(key.new_row()), (key.new_row(), RowId::PLACEHOLDER))).collect();
        for keys in Vec::from_iter(distinct.into_values()).chunks(keys_per_query(shape)) {
            let rows = self.scanner.find(shape, moment, keys)?;
            for &(key, _) in keys {
                let found = rows.iter().find(|(row, _)| shape.key.iter().all(|&at| row.value(at) == key.value(at)));
                let (op, (row, row_id)) =
                    found.map_or((Op::Delete, (key, RowId::PLACEHOLDER)), |found| (Op::Read, found));
                publisher.keyed_row(route, op, moment, row, row_id)?;
            }
            self.monitor.keys_repaired(&task.table, keys.len() as u64);
            task.rows += keys.len() as i64;
            publisher.advance(&task)?;
        }
        let Some(next) = partial.next else { return publisher.finish(&task).map(|()| true) };
        (job.offset, task.since) = next;
        publisher.advance(&task).map(|()| false)
    }
}
