//! The loop of a connector that is streaming: mined rows, tasks, requests and commits, each in its turn.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select_biased};
use tracing::info;

use super::Connector;
use crate::capture::{Delivery, WindowEnd};
use crate::config::Snapshot;
use crate::error::{Result, Stage};
use crate::kafka::Publisher;
use crate::model::{Origin, Pattern, Scn, TableName, TaskKind};
use crate::pipeline::Pipeline;
use crate::shutdown::Shutdown;
use crate::snapshot::Worker;

/// Editions are polled once in so many poll intervals.
const EDITION_POLL_FACTOR: u32 = 200;

pub struct Request {
    pub kind: TaskKind,
    pub patterns: Vec<Pattern>,
    pub reply: Sender<Result<Vec<TableName>>>,
}

pub struct Stream<'a> {
    connector: &'a Connector,
    pipeline: &'a mut Pipeline<Publisher>,
    worker: Worker,
    /// The end of the last window, until rows of the next one come.
    border: Option<WindowEnd>,
    /// While rows wait, they get as much time as the last round took.
    rows_first_until: Instant,
    next_edition_poll: Instant,
}

impl<'a> Stream<'a> {
    pub fn new(connector: &'a Connector, pipeline: &'a mut Pipeline<Publisher>, worker: Worker) -> Self {
        let now = Instant::now();
        Self { connector, pipeline, worker, border: None, rows_first_until: now, next_edition_poll: now }
    }

    pub fn run(mut self, deliveries: &Receiver<Result<Delivery>>, shutdown: &Shutdown) -> Result<()> {
        while self.connector.config.capture.snapshot != Snapshot::Only || !self.pipeline.output.tasks().is_empty() {
            let due = self.pipeline.output.due();
            let due = if self.moment_for_tasks().is_some() { due.min(self.worker.due) } else { due };
            let began = Instant::now();
            let delivery = select_biased! {
                recv(shutdown.channel()) -> _ => return Ok(()),
                recv(self.connector.requests.1) -> request => request.map_or(Ok(()), |request| self.answer(request)).map(|()| None)?,
                recv(deliveries) -> delivery => Some(delivery.map_err(|_| Stage::Oracle.stop("the mining thread has died"))??),
                default(due.saturating_duration_since(began)) => None,
            };
            self.connector.monitor.waited_for(Stage::Oracle, began.elapsed());
            delivery.map_or(Ok(()), |delivery| self.take(delivery))?;
            let (now, has_rows) = (Instant::now(), !deliveries.is_empty());
            let is_turn = self.worker.due <= now && (!has_rows || self.rows_first_until <= now);
            if let Some(moment) = self.moment_for_tasks().filter(|_| is_turn) {
                self.worker.round(self.pipeline, &moment)?;
                self.rows_first_until = Instant::now() + now.elapsed().min(Duration::from_secs(10));
            }
            let (output, is_idle) =
                (&mut self.pipeline.output, !has_rows && self.border.is_some_and(|end| end.is_tail));
            if is_idle && output.has_uncommitted() || output.due() <= now {
                output.commit()?;
                self.connector.monitor.buffer(&self.pipeline.buffer);
            }
        }
        info!("the tables are loaded");
        Ok(())
    }

    fn take(&mut self, delivery: Delivery) -> Result<()> {
        let (pipeline, config) = (&mut *self.pipeline, &self.connector.config);
        pipeline.output.enter_incarnation(delivery.resetlogs_scn);
        pipeline.buffer.enter_incarnation(delivery.resetlogs_scn);
        pipeline.process(&delivery.rows, delivery.window_start)?;
        self.border = delivery.end;
        let Some(end) = delivery.end else { return Ok(()) };
        let restart_scn = pipeline.buffer.oldest_restart().unwrap_or(Scn::MAX).min(end.next_start);
        pipeline.output.pass(end.scn, end.time_ms, restart_scn.max(pipeline.output.position().restart_scn));
        self.connector.monitor.buffer(&pipeline.buffer);
        // Polling only at the tail keeps what it finds in order with what the redo shows.
        if end.is_tail && self.next_edition_poll <= Instant::now() {
            pipeline.poll_editions(end.scn, end.time_ms)?;
            self.next_edition_poll = Instant::now() + config.oracle.poll_interval * EDITION_POLL_FACTOR;
        }
        Ok(())
    }

    /// After a restart, windows end below what Kafka has for a while.
    fn moment_for_tasks(&self) -> Option<Origin> {
        let (output, end) = (&self.pipeline.output, self.border?);
        let is_usable =
            !output.tasks().is_empty() && output.position().is_at(end.scn) && output.position().skip_scn <= end.scn;
        is_usable.then(|| Origin { scn: end.scn, time_ms: end.time_ms, ..Origin::default() })
    }

    fn answer(&mut self, Request { kind, patterns, reply }: Request) -> Result<()> {
        let tables = Pattern::choose(&patterns, self.pipeline.table_names());
        tables.iter().flatten().for_each(|table| self.pipeline.output.plan(table, kind));
        self.pipeline.output.commit()?;
        reply.send(tables.map_err(|problem| Stage::Config.stop(problem))).ok();
        Ok(())
    }
}
