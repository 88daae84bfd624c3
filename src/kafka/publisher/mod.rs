//! Turns committed Oracle transactions into Kafka transactions.
//!
//! Records, schema history and position share one Kafka transaction, so a crash keeps all or none.
//!
//! An Oracle transaction's records are staged until it ends, so that one that fails half way leaves
//! nothing in the Kafka transaction, and those before it can still be committed. One that outgrows the
//! staging area gets a Kafka transaction to itself, and is split only if it outgrows that as well.

mod events;
mod markers;
mod rows;
mod tasks;

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::markers::Markers;
use super::routes::{Route, Router};
use super::staging::{Staged, Staging, Target};
use super::{Checkpoint, HistoryRecord, Inherited, InheritedPart, InternalTopics, Message, Sink, State, Stored};
use crate::config::{Config, Types};
use crate::envelope::{self, Context};
use crate::error::{Error, Reaction, Result, Stage};
use crate::model::{Commit, Identity, Position, Scn};
use crate::monitor::Monitor;
use crate::redo::Shape;
use crate::registry::Registry;
use crate::shutdown::Shutdown;

const STAGING_BYTES: usize = 1 << 20;
/// Well inside the transaction timeout.
const MAX_TRANSACTION_AGE: Duration = Duration::from_secs(45);
/// The position is stored at least this often when nothing else is.
const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Publisher {
    sink: Box<dyn Sink>,
    router: Router,
    routes: Vec<Route>,
    /// By the address of a shape, which its route keeps alive, and whether the route is for partial changes.
    route_of: HashMap<(usize, bool), usize>,
    topics: InternalTopics,
    /// Schema ids of the checkpoint and the history.
    ids: [i32; 2],
    monitor: Arc<Monitor>,
    shutdown: Shutdown,
    markers: Markers,
    /// The headers with which Debezium signs each record of a table.
    signature: Vec<(&'static str, String)>,

    /// Where this run began. A replay has no position, and stores none.
    resumed: Option<Position>,
    checkpoint: Checkpoint,
    last_commit: Instant,
    /// How long that took. Commits to many topics are slow, and so are made less often.
    commit_time: Duration,
    open: Option<OpenTransaction>,

    current: Commit,
    /// Whether its user's changes are left out.
    is_skipped: bool,
    context: Context,
    /// For events that come from reading a table or a topic.
    reading: Context,
    sorted_key: Vec<u8>,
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
            time_ms: 0,
            history_records: state.history_records,
            next_event,
            registry: registry.name(),
            ..state.checkpoint.clone().unwrap_or_default()
        };
        let bindings = std::mem::take(&mut state.bindings);
        let mut publisher = Self {
            sink,
            router: Router { config: config.clone(), registry, bindings, database: Identity::default() },
            routes: vec![],
            route_of: HashMap::default(),
            topics,
            ids,
            monitor,
            shutdown,
            markers: Markers::default(),
            signature: if config.events.types == Types::Debezium { signature(config) } else { vec![] },
            resumed: None,
            checkpoint,

            last_commit: Instant::now(),
            commit_time: Duration::ZERO,
            open: None,
            current: Commit::default(),
            is_skipped: false,
            context: Context::default(),
            reading: Context::default(),
            sorted_key: vec![],
            staging: Staging::default(),
            is_streaming: false,
        };
        publisher.bind_markers().map(|()| publisher)
    }

    pub fn resume(&mut self, position: Position) {
        // A position that begins anew owes nothing to the one before.
        if position.start_scn != self.checkpoint.position.start_scn {
            self.inherit(vec![], None);
        }
        self.checkpoint.tallies.retain(|part| position.beyond.iter().any(|commit| commit.xid == part.xid));
        self.router.database = position.database.clone();
        self.checkpoint.position = position.clone();
        self.resumed = Some(position);
    }

    /// Leaves out what Debezium has delivered.
    pub fn inherit(&mut self, commits: Vec<Inherited>, part: Option<InheritedPart>) {
        (self.checkpoint.inherited, self.checkpoint.inherited_part) = (commits, part);
    }

    /// Goes on with the table's topic, and says whether there is one.
    pub fn adopt(&mut self, shape: &Arc<Shape>) -> Result<bool> {
        let exists = self.sink.describe(&self.router.topic(&shape.table.name))?.is_some();
        if exists { self.route(shape, false).and_then(|_| self.send_whole()).map(|()| true) } else { Ok(false) }
    }

    pub fn enter_incarnation(&mut self, resetlogs_scn: Scn) {
        self.checkpoint.position.enter_incarnation(resetlogs_scn);
        self.resumed.iter_mut().for_each(|resumed| resumed.enter_incarnation(resetlogs_scn));
    }

    /// Notes that everything up to an SCN and time has been handed over.
    pub fn pass(&mut self, scn: Scn, time_ms: i64, restart_scn: Scn) {
        let position = &mut self.checkpoint.position;
        position.restart_scn = restart_scn;
        self.checkpoint.inherited.retain(|commits| commits.scn >= restart_scn);
        if scn >= position.delivered.scn {
            position.pass(scn);
            self.checkpoint.time_ms = time_ms;
            self.monitor.handed_over(time_ms);
            if self.open.is_none() {
                self.monitor.caught_up(scn, time_ms);
            }
        }
    }

    pub fn position(&self) -> &Position {
        &self.checkpoint.position
    }

    pub fn has_uncommitted(&self) -> bool {
        self.open.is_some()
    }

    /// When `commit` should next be called.
    pub fn due(&self) -> Instant {
        let interval = self.router.config.kafka.commit_interval;
        let busy = interval.max(self.commit_time.min(interval * 10));
        self.last_commit
            + if self.open.is_some() { busy } else { HEARTBEAT.min(interval.max(Duration::from_millis(1)) * 20) }
    }

    /// Commits what has been sent. Staged records are not part of it.
    pub fn commit(&mut self) -> Result<()> {
        if self.resumed.is_some() {
            self.send_heartbeat()?;
            let value = self.checkpoint.encode(self.ids[0])?;
            let key = Some(self.router.config.kafka.topic_prefix.as_bytes());
            self.sink.send(&Message {
                topic: &self.topics.offsets,
                partition: 0,
                key,
                value: Some(&value),
                ..Message::default()
            })?;
        }
        let began = Instant::now();
        self.commit_time = self.sink.commit().map(|()| began.elapsed())?;
        self.monitor.waited_for(Stage::Kafka, self.commit_time);
        self.monitor.tasks(&self.checkpoint.tasks);
        self.monitor.committed(&self.checkpoint.position, self.checkpoint.time_ms);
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

    #[inline]
    fn route(&mut self, shape: &Arc<Shape>, is_partial: bool) -> Result<usize> {
        let address = (Arc::as_ptr(shape) as usize, is_partial);
        if let Some(&route) = self.route_of.get(&address) {
            return Ok(route);
        }
        let (mut route, binding) =
            self.router.bind(shape, is_partial, self.checkpoint.next_event, &mut *self.sink, &self.monitor)?;
        if binding.is_some() {
            self.stage_history(&HistoryRecord { change: None, binding })?;
        }
        route.loaded_through = tasks::loaded_through(&self.checkpoint.tasks, shape);
        self.routes.push(route);
        self.route_of.insert(address, self.routes.len() - 1);
        Ok(self.routes.len() - 1)
    }

    fn stage_history(&mut self, record: &HistoryRecord) -> Result<()> {
        let start = self.staging.bytes.len();
        self.staging.bytes.extend(record.encode(self.ids[1])?);
        self.staging.records.push(Staged {
            target: Target::History,
            op: None,
            key: 0..0,
            value: start..self.staging.bytes.len(),
            header: None,
        });
        Ok(())
    }

    fn send_staged(&mut self) -> Result<()> {
        if self.staging.records.is_empty() {
            return Ok(());
        }
        let began = Instant::now();
        for record in &self.staging.records {
            let (topic, partitions, signature) = match (record.target, &self.markers.transactions) {
                (Target::Table(route), _) => {
                    let route = &self.routes[route];
                    record.op.inspect(|op| route.changes[*op as usize].inc());
                    (&route.topic, route.facts.partitions, &self.signature[..])
                }
                (Target::Transactions, Some(route)) => (&route.topic, route.partitions, &[][..]),
                _ => (&self.topics.history, 1, &[][..]),
            };
            let key = self.staging.part(&record.key);
            let message = Message {
                topic,
                partition: key.map_or(0, |key| envelope::partition(key, partitions)),
                key,
                value: self.staging.part(&record.value),
                header: record.header.as_ref().map(|(name, value)| (*name, value.as_bytes())),
                signature,
            };
            self.sink.send(&message)?;
            self.checkpoint.history_records += i64::from(record.target == Target::History);
        }
        self.monitor.waited_for(Stage::Kafka, began.elapsed());
        self.open.get_or_insert(OpenTransaction { since: began, bytes: 0 }).bytes += self.staging.bytes.len() as u64;
        self.staging.clear(2 * STAGING_BYTES);
        Ok(())
    }

    /// After a failure in between, nothing that is open may be committed.
    fn send_whole(&mut self) -> Result<()> {
        self.is_streaming = true;
        self.send_staged()?;
        self.is_streaming = false;
        Ok(())
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.staging.bytes.len() > STAGING_BYTES.min(self.router.config.kafka.transaction_size.as_u64() as usize)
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
            self.store_tallies();
            self.commit()?;
            if self.shutdown.is_requested() {
                return Err(Stage::Kafka.retry("stopping inside a large transaction"));
            }
        }
        Ok(())
    }
}

fn signature(config: &Config) -> Vec<(&'static str, String)> {
    vec![
        ("__debezium.context.connectorLogicalName", config.kafka.topic_prefix.clone()),
        ("__debezium.context.taskId", "0".into()),
        ("__debezium.context.connectorName", "oracle".into()),
        ("__debezium.context.runId", format!("00000000-0000-8000-8000-{:012x}", now_micros() / 1000)),
    ]
}

fn now_micros() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
