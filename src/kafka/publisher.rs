//! Turns committed Oracle transactions into Kafka transactions.
//!
//! Records, schema history and position share one Kafka transaction, so a crash keeps all or none.
//!
//! An Oracle transaction's records are staged until it ends, so that one that fails half way leaves
//! nothing in the Kafka transaction, and those before it can still be committed. One that outgrows the
//! staging area gets a Kafka transaction to itself, and is split only if it outgrows that as well.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::routes::{Route, Router};
use super::staging::{Staged, Staging};
use super::{Checkpoint, HistoryRecord, InternalTopics, Message, Sink, State, Stored};
use crate::config::{Config, Oversize, Truncate};
use crate::envelope::{self, Context};
use crate::error::{Error, Reaction, Result, Stage};
use crate::model::{Cell, Commit, Event, Op, Position, Progress, Scn};
use crate::monitor::Monitor;
use crate::output::Output;
use crate::redo::Shape;
use crate::registry::Registry;
use crate::schema::SchemaChange;
use crate::shutdown::Shutdown;

const STAGING_BYTES: usize = 1 << 20;
/// Well inside the transaction timeout.
const MAX_TRANSACTION_AGE: Duration = Duration::from_secs(45);
/// How often the position is stored when nothing else is.
const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Publisher {
    sink: Box<dyn Sink>,
    router: Router,
    routes: Vec<Route>,
    /// By the address of a shape, which its route keeps alive.
    route_of: HashMap<usize, usize>,
    topics: InternalTopics,
    /// Schema ids of the checkpoint and the history.
    ids: [i32; 2],
    monitor: Arc<Monitor>,
    shutdown: Shutdown,

    /// Where this run began. A replay has no position, and stores none.
    resumed: Option<Position>,
    checkpoint: Checkpoint,
    /// The database's time up to which everything has been sent.
    through_ms: i64,
    last_commit: Instant,
    open: Option<OpenTransaction>,

    current: Commit,
    context: Context,
    staging: Staging,
    /// Part of the current Oracle transaction is in the open Kafka transaction.
    is_streaming: bool,
}

struct OpenTransaction {
    since: Instant,
    bytes: u64,
}

impl Publisher {
    pub fn new(
        sink: Box<dyn Sink>,
        registry: Registry,
        state: &mut State,
        config: &Config,
        monitor: Arc<Monitor>,
        shutdown: Shutdown,
    ) -> Result<Self> {
        let topics = InternalTopics::of(&config.kafka);
        state.introduce(&registry)?;
        let id = |topic: &str, schema: &str| {
            registry.register(&format!("{topic}-value"), schema.into()).map(|registered| registered.id)
        };
        let ids = [id(&topics.offsets, Checkpoint::SCHEMA_TEXT)?, id(&topics.history, HistoryRecord::SCHEMA_TEXT)?];
        // Starting from the clock keeps `source.position` rising even when the topics outlive the position.
        let next_event = state.checkpoint.as_ref().map_or_else(now_micros, |checkpoint| checkpoint.next_event);
        let checkpoint = Checkpoint {
            position: Position::default(),
            history_records: state.history_records,
            next_event,
            registry: registry.name(),
        };
        let bindings = std::mem::take(&mut state.bindings);
        Ok(Self {
            sink,
            router: Router {
                config: config.clone(),
                registry,
                bindings,
                database: String::new(),
                has_several_containers: false,
            },
            routes: vec![],
            route_of: HashMap::default(),
            topics,
            ids,
            monitor,
            shutdown,
            resumed: None,
            checkpoint,
            through_ms: 0,
            last_commit: Instant::now(),
            open: None,
            current: Commit::default(),
            context: Context::default(),
            staging: Staging::default(),
            is_streaming: false,
        })
    }

    pub fn resume(&mut self, position: Position) {
        self.router.database = position.database.name.clone();
        self.router.has_several_containers = position.database.containers.len() > 1;
        self.checkpoint.position = position.clone();
        self.resumed = Some(position);
    }

    pub fn enter_incarnation(&mut self, resetlogs_scn: Scn) {
        self.checkpoint.position.enter_incarnation(resetlogs_scn);
        self.resumed.iter_mut().for_each(|resumed| resumed.enter_incarnation(resetlogs_scn));
    }

    /// Notes that everything up to an SCN and time has been handed over.
    pub fn pass(&mut self, scn: Scn, time_ms: i64, restart_scn: Scn) {
        let position = &mut self.checkpoint.position;
        position.restart_scn = restart_scn;
        if scn >= position.delivered.scn {
            position.pass(scn);
            self.through_ms = time_ms;
            if self.open.is_none() {
                self.monitor.caught_up(scn, time_ms);
            }
        }
    }

    pub fn has_uncommitted(&self) -> bool {
        self.open.is_some()
    }

    /// When `commit` should next be called.
    pub fn due(&self) -> Instant {
        self.last_commit + if self.open.is_some() { self.router.config.kafka.commit_interval } else { HEARTBEAT }
    }

    /// Commits what has been sent. Staged records are not part of it.
    pub fn commit(&mut self) -> Result<()> {
        if self.resumed.is_some() {
            let value = self.checkpoint.encode(self.ids[0])?;
            let key = Some(self.router.config.kafka.topic_prefix.as_bytes());
            self.sink.send(&Message {
                topic: &self.topics.offsets,
                partition: 0,
                key,
                value: Some(&value),
                header: None,
            })?;
        }
        self.sink.commit()?;
        self.monitor.committed(&self.checkpoint.position, self.through_ms);
        (self.open, self.is_streaming, self.last_commit) = (None, false, Instant::now());
        Ok(())
    }

    /// After an error: commits the Oracle transactions before the one at fault, where that is possible.
    pub fn salvage(&mut self, error: &Error) -> Result<()> {
        if self.is_streaming || error.stage() == Stage::Kafka && error.reaction() != Reaction::Stop {
            return Ok(());
        }
        self.commit()
    }

    fn route(&mut self, shape: &Arc<Shape>) -> Result<usize> {
        let address = Arc::as_ptr(shape) as usize;
        if let Some(&route) = self.route_of.get(&address) {
            return Ok(route);
        }
        let (route, binding) = self.router.bind(shape, &mut *self.sink, &self.monitor)?;
        if binding.is_some() {
            self.stage_history(&HistoryRecord { change: None, binding })?;
        }
        self.routes.push(route);
        self.route_of.insert(address, self.routes.len() - 1);
        Ok(self.routes.len() - 1)
    }

    fn stage_history(&mut self, record: &HistoryRecord) -> Result<()> {
        let start = self.staging.bytes.len();
        self.staging.bytes.extend(record.encode(self.ids[1])?);
        self.staging.records.push(Staged {
            route: None,
            op: None,
            key: 0..0,
            value: start..self.staging.bytes.len(),
            header: None,
        });
        Ok(())
    }

    fn stage_event(&mut self, index: usize, event: &Event) -> Result<()> {
        let (route, out, capture) = (&mut self.routes[index], &mut self.staging.bytes, &self.router.config.capture);
        let start = out.len();
        event.keyed_image().map_or(Ok(()), |image| route.encoder.key(image, out))?;
        let key = start..out.len();

        let (mut omitted, mut is_oversize) = (
            vec![],
            event.after.is_some_and(|image| route.encoder.shape.has_large && image.cells.contains(&Cell::Oversize)),
        );
        self.context.position = self.checkpoint.next_event;
        loop {
            route.encoder.value(event, &self.context, &omitted, out)?;
            let fits = out.len() - start <= route.max_record_bytes;
            is_oversize |= !fits;
            let may_omit = capture.oversize == Oversize::Omit;
            if fits && (may_omit || !is_oversize) {
                break;
            }
            let largest = largest_column(event, &route.encoder.shape, &omitted).filter(|_| may_omit);
            omitted.push(largest.ok_or_else(|| too_large(route, out.len() - start))?);
            out.truncate(key.end);
        }
        if is_oversize {
            self.monitor.omitted_oversize(&route.encoder.shape.table.name);
        }

        let header = event.counterpart.map(|other| {
            let name = if event.op == Op::Delete { "__debezium.newkey" } else { "__debezium.oldkey" };
            (name, envelope::key_json(&route.encoder.shape, other).to_string())
        });
        let (route, value) = (Some(index), key.end..out.len());
        self.staging.records.push(Staged { route, op: Some(event.op), key: key.clone(), value, header });
        if event.op == Op::Delete && self.router.config.kafka.tombstones && !key.is_empty() {
            self.staging.records.push(Staged { route, op: None, key, value: 0..0, header: None });
        }
        self.checkpoint.next_event += 1;
        Ok(())
    }

    /// Says whether to publish a `t` record.
    fn admits_truncate(&self, route: &Route) -> Result<bool> {
        let is_unsafe = !route.encoder.shape.key.is_empty() && route.facts.partitions > 1;
        match self.router.config.capture.truncate {
            Truncate::Skip => Ok(false),
            truncate if route.facts.is_compacted() || is_unsafe && truncate == Truncate::Auto => Err(Stage::Schema
                .stop(format!("the table was truncated, and a `t` record would mislead on topic {}, which is compacted or has several partitions", route.topic))
                .with_remedy("Set `capture.truncate`")),
            _ => Ok(true),
        }
    }

    fn send_staged(&mut self) -> Result<()> {
        for record in &self.staging.records {
            let (route, key) = (record.route.map(|route| &self.routes[route]), self.staging.part(&record.key));
            self.sink.send(&Message {
                topic: route.map_or(&self.topics.history, |route| &route.topic),
                partition: route.zip(key).map_or(0, |(route, key)| envelope::partition(key, route.facts.partitions)),
                key,
                value: self.staging.part(&record.value),
                header: record.header.as_ref().map(|(name, value)| (*name, value.as_bytes())),
            })?;
            route.zip(record.op).inspect(|(route, op)| route.changes[*op as usize].inc());
            self.checkpoint.history_records += i64::from(route.is_none());
        }
        if !self.staging.records.is_empty() {
            self.open.get_or_insert_with(|| OpenTransaction { since: Instant::now(), bytes: 0 }).bytes +=
                self.staging.bytes.len() as u64;
        }
        self.staging.clear(2 * STAGING_BYTES);
        Ok(())
    }

    /// Sends part of an Oracle transaction that is too large to stage.
    fn stream(&mut self) -> Result<()> {
        if !self.is_streaming && self.open.is_some() {
            self.commit()?;
        }
        self.is_streaming = true;
        self.send_staged()?;
        let limit = self.router.config.kafka.transaction_size.as_u64();
        if self.open.as_ref().is_some_and(|open| open.bytes > limit || open.since.elapsed() > MAX_TRANSACTION_AGE) {
            self.checkpoint.position.record(&self.current, Some(self.context.sequence as u64 - 1));
            self.commit()?;
            if self.shutdown.is_requested() {
                return Err(Stage::Kafka.retry("stopping inside a large transaction"));
            }
        }
        Ok(())
    }
}

impl Output for Publisher {
    fn begin(&mut self, commit: &Commit) -> Progress {
        let progress = self.resumed.as_ref().map_or(Progress::None, |resumed| resumed.progress(commit));
        if progress != Progress::Whole {
            self.checkpoint.position.pass(commit.origin.scn.previous());
            self.current.clone_from(commit);
            self.context.begin(commit, now_micros());
        }
        if let Progress::Part(events) = progress {
            self.context.sequence += events as i64;
        }
        progress
    }

    fn schema_change(&mut self, change: &SchemaChange) -> Result<()> {
        self.router.bindings.follow(change);
        self.monitor.schema_changed(change);
        self.stage_history(&HistoryRecord { change: Some(change.clone()), binding: None })
    }

    #[inline]
    fn event(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()> {
        let route = self.route(shape)?;
        if event.op == Op::Truncate && !self.admits_truncate(&self.routes[route])? {
            self.monitor.skipped_truncate(&shape.table.name);
            return Ok(());
        }
        self.stage_event(route, event)?;
        self.context.sequence += 1;
        let limit = STAGING_BYTES.min(self.router.config.kafka.transaction_size.as_u64() as usize);
        if self.staging.bytes.len() > limit { self.stream() } else { Ok(()) }
    }

    fn end(&mut self, commit: Option<&Commit>) -> Result<()> {
        self.is_streaming = true;
        self.send_staged()?;
        self.is_streaming = false;
        if let Some(commit) = commit.filter(|_| self.resumed.is_some()) {
            self.checkpoint.position.record(commit, None);
            self.through_ms = self.through_ms.max(commit.origin.time_ms);
        }
        Ok(())
    }
}

/// The column whose values take most room, of those that may still be left out.
fn largest_column(event: &Event, shape: &Shape, omitted: &[usize]) -> Option<usize> {
    let size = |at: usize| {
        [event.before, event.after].iter().flatten().filter_map(|image| image.value(at)).map(<[u8]>::len).sum::<usize>()
    };
    let candidates =
        shape.table.stored().map(|(at, _)| at).filter(|at| !shape.key.contains(at) && !omitted.contains(at));
    candidates.max_by_key(|&at| size(at))
}

#[cold]
fn too_large(route: &Route, bytes: usize) -> Error {
    let problem = match bytes > route.max_record_bytes {
        true => format!(
            "a record of {bytes} bytes is more than topic {} takes ({})",
            route.topic,
            route.facts.max_message_bytes()
        ),
        false => "a value is longer than 32 MiB, which is the most that is published".into(),
    };
    Stage::Kafka.stop(problem).with_remedy(
        "Raise the topic's max.message.bytes, or set `capture.oversize = \"omit\"` to list the column as unavailable",
    )
}

fn now_micros() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
