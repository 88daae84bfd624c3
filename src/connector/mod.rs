//! The running connector: takes over the topics, streams, and starts over from the stored position
//! after any fault that passes. A fault and a crash thus take the same way back.

mod stream;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use tracing::{debug, info};

use self::stream::{Request, Stream};
use crate::capture::{Baseline, Miner, Start, ensure_build};
use crate::check;
use crate::config::Config;
use crate::error::{Result, Stage};
use crate::kafka::{InternalTopics, Publisher, Sink, State};
use crate::model::{Cursor, Pattern, Position, Scn, TableName, TaskKind};
use crate::monitor::Monitor;
use crate::oracle::{Connect, Database, Lookup, Session};
use crate::output::Output;
use crate::pipeline::Pipeline;
use crate::registry::{BuiltIn, Registry};
use crate::schema::Catalog;
use crate::shutdown::{self, Shutdown};
use crate::snapshot::{Verifier, Worker};

/// How long a request waits for the stream to take it.
const REQUEST_PATIENCE: Duration = Duration::from_secs(20);

pub type SinkFactory = Box<dyn Fn() -> Result<Box<dyn Sink>> + Send + Sync>;

pub struct Connector {
    pub config: Config,
    pub monitor: Arc<Monitor>,
    pub built_in: Arc<BuiltIn>,
    oracle: Arc<dyn Connect>,
    kafka: SinkFactory,
    requests: (Sender<Request>, Receiver<Request>),
}

/// Where an operator puts the position.
#[derive(Debug, Clone, Copy)]
pub enum Move {
    /// Goes on as before, but passes over the changes committed up to this SCN.
    SkipThrough(Scn),
    /// Starts anew after this SCN, or from now.
    Restart(Option<Scn>),
}

/// A session and what it has shown of the database.
struct Source {
    session: Box<dyn Session>,
    lookup: Lookup,
}

impl Connector {
    pub fn new(config: Config, oracle: Arc<dyn Connect>, kafka: SinkFactory) -> Self {
        Self {
            config,
            monitor: Arc::default(),
            built_in: Arc::default(),
            oracle,
            kafka,
            requests: crossbeam_channel::bounded(0),
        }
    }

    /// Returns when told to, or at a fault that needs a person.
    pub fn run(&self, shutdown: &Shutdown) -> Result<()> {
        let first_pause = self.config.oracle.poll_interval * 4;
        let (mut failures, mut pauses, mut is_checked) = (0, shutdown::pauses(first_pause), false);
        loop {
            let before = self.monitor.report().position;
            let Err(error) = self.attempt(&mut is_checked, shutdown) else { return Ok(()) };
            if error.is_transient() && shutdown.is_requested() {
                return Ok(());
            }
            // A fault that comes back at the same place is not passing quickly, whatever else worked.
            if self.monitor.report().position.map(|position| position.delivered)
                != before.map(|position| position.delivered)
            {
                (failures, pauses) = (0, shutdown::pauses(first_pause));
            }
            failures += u32::from(error.is_limited());
            let error = error.after(failures);
            self.monitor.failed(&error);
            if !error.is_transient() {
                return Err(error);
            }
            if error.stage() == Stage::Oracle && !self.built_in.is_loaded() {
                self.load_schemas().unwrap_or_else(|error| debug!("the schemas could not be read: {error}"));
            }
            if shutdown.interrupts(pauses.next().unwrap_or_default()) {
                return Ok(());
            }
        }
    }

    /// Fails if the database does not meet the preconditions.
    pub fn check(&self) -> Result<()> {
        check::require(check::oracle(&self.oracle, &self.config)?)
    }

    /// Oracle comes first, so that an instance which cannot work does not fence one that can.
    fn attempt(&self, is_checked: &mut bool, shutdown: &Shutdown) -> Result<()> {
        if !*is_checked {
            self.check()?;
            *is_checked = true;
        }
        self.source()?;
        if shutdown.is_requested() {
            return Ok(());
        }
        let (mut publisher, state) = self.take_over(shutdown)?;
        state.check_complete(&InternalTopics::of(&self.config.kafka))?;
        let (stored, mut catalog) = (state.checkpoint.map(|checkpoint| checkpoint.position), state.catalog);
        // The last writer may have gone on since the first look, and its position would seem to lie in the future.
        let mut source = self.source()?;
        let position = match stored {
            Some(stored) => self.resume(stored, &mut source, &mut catalog, &mut publisher)?,
            None => self.begin(self.config.capture.start_scn.map(Scn), &mut source, &mut catalog, &mut publisher)?,
        };
        self.monitor.streaming(&position, catalog.default_editions());

        let start = Start {
            identity: position.database,
            restart_scn: position.restart_scn,
            delivered_scn: position.delivered.scn,
        };
        let (_stops_miner, stop) = Shutdown::new();
        let deliveries = Miner::spawn(self.oracle.clone(), &self.config, start, self.monitor.clone(), stop);
        drop(source.session);
        let worker = Worker::new(&source.lookup, &self.config, self.monitor.clone());
        let mut pipeline = Pipeline::new(
            publisher,
            catalog,
            position.selection,
            Some(source.lookup),
            &self.config,
            self.monitor.clone(),
        );
        match Stream::new(self, &mut pipeline, worker).run(&deliveries, shutdown) {
            Ok(()) => pipeline.output.commit().inspect(|()| info!("stopped; the position is committed")),
            Err(error) => {
                pipeline.output.salvage(&error).unwrap_or_else(|later| debug!("nothing more was committed: {later}"));
                Err(error)
            }
        }
    }

    /// Has the running connector reload or repair the tables that match. When this returns them, their tasks
    /// are stored.
    pub fn request(&self, kind: TaskKind, patterns: Vec<Pattern>) -> Result<Vec<TableName>> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        let is_taken = self.requests.0.send_timeout(Request { kind, patterns, reply }, REQUEST_PATIENCE).is_ok();
        let unanswered = || Err(Stage::Output.retry("the connector is busy or not streaming; try again"));
        is_taken.then(|| answer.recv().ok()).flatten().unwrap_or_else(unanswered)
    }

    /// It works whether or not this connector is the one that runs.
    pub fn verifier(&self) -> Result<Verifier> {
        Verifier::new(&self.config, (self.kafka)()?, || Ok(self.source()?.lookup))
    }

    /// Moves the stored position. A running connector is fenced by this, and must be started again.
    pub fn move_position(&self, to: Move) -> Result<Position> {
        let source = matches!(to, Move::Restart(_)).then(|| self.source()).transpose()?;
        let (mut publisher, mut state) = self.take_over(&Shutdown::never())?;
        match (to, source, state.checkpoint.take()) {
            (Move::Restart(scn), Some(mut source), _) => {
                self.begin(scn, &mut source, &mut state.catalog, &mut publisher)
            }
            (Move::SkipThrough(skip_scn), _, Some(checkpoint)) => self.publish_start(
                Position { skip_scn, ..checkpoint.position },
                None,
                &mut state.catalog,
                &mut publisher,
            ),
            _ => Err(Stage::Kafka.stop("there is no position yet")),
        }
    }

    fn source(&self) -> Result<Source> {
        let session = self.oracle.open(None)?;
        let database = Database::read(&*session, &self.config.oracle.pdbs)?;
        Ok(Source { session, lookup: Lookup::new(self.oracle.clone(), database) })
    }

    fn take_over(&self, shutdown: &Shutdown) -> Result<(Publisher, State)> {
        let mut sink = (self.kafka)()?;
        let mut state = State::take_over(&mut *sink, &InternalTopics::of(&self.config.kafka))?;
        let registry = Registry::new(&self.config.registry, self.built_in.clone())?;
        let publisher =
            Publisher::new(sink, registry, &mut state, &self.config, self.monitor.clone(), shutdown.clone())?;
        self.built_in.mark_loaded();
        Ok((publisher, state))
    }

    /// Consumers need their schemas even while Oracle is away, or from a standby.
    pub fn load_schemas(&self) -> Result<()> {
        let registry = Registry::new(&self.config.registry, self.built_in.clone())?;
        State::peek(&mut *(self.kafka)()?, &InternalTopics::of(&self.config.kafka))?.introduce(&registry)?;
        self.built_in.mark_loaded();
        Ok(())
    }

    /// The first start. The dictionary comes before the SCN, since it cannot describe what lies before it.
    fn begin(
        &self,
        scn: Option<Scn>,
        source: &mut Source,
        catalog: &mut Catalog,
        publisher: &mut Publisher,
    ) -> Result<Position> {
        let (database, selection) = (source.lookup.database().clone(), self.config.selection());
        ensure_build(&*source.session, &database, &self.config.oracle, &self.monitor)?;
        let baseline = match scn {
            Some(scn) => Baseline::at(scn, &*source.session, &mut source.lookup, &selection)?,
            None => Baseline::now(&*source.session, &mut source.lookup, &selection)?,
        };
        let position = Position {
            database: database.identity,
            restart_scn: baseline.restart_scn,
            start_scn: baseline.scn,
            delivered: Cursor::at(baseline.scn),
            selection,
            ..Position::default()
        };
        self.publish_start(position, Some(baseline), catalog, publisher)
    }

    /// Tables that the settings have added since the last start are captured from now on.
    fn resume(
        &self,
        stored: Position,
        source: &mut Source,
        catalog: &mut Catalog,
        publisher: &mut Publisher,
    ) -> Result<Position> {
        let database = source.lookup.database().clone();
        database.continues(&stored.database, stored.delivered.scn)?;
        let mut position = Position { selection: self.config.selection(), ..stored.clone() };
        position.database.containers = database.identity.containers.clone();
        if position == stored {
            return self.publish_start(position, None, catalog, publisher);
        }
        let mut baseline = Baseline::now(&*source.session, &mut source.lookup, &position.selection)?;
        baseline.tables.retain(|table| {
            let was_mined = table.name.container.is_empty()
                || stored.database.containers.iter().any(|container| container.name == table.name.container);
            !(was_mined && stored.selection.captures(&table.name.owner, &table.name.name))
        });
        position.restart_scn = position.restart_scn.min(baseline.restart_scn);
        self.publish_start(position, Some(baseline), catalog, publisher)
    }

    fn publish_start(
        &self,
        position: Position,
        baseline: Option<Baseline>,
        catalog: &mut Catalog,
        publisher: &mut Publisher,
    ) -> Result<Position> {
        publisher.resume(position.clone());
        if let Some(baseline) = baseline {
            info!(tables = baseline.tables.len(), scn = %baseline.scn, "capture begins");
            for change in baseline.changes() {
                catalog.apply(&change);
                publisher.schema_change(&change)?;
                publisher.end(None)?;
                if self.config.loads_rows() {
                    publisher.plan_sync(&change.object);
                }
            }
        }
        let captured: BTreeSet<_> = catalog.captured(&position.selection).collect();
        publisher.remove_tasks(|task| !captured.contains(&task.table));
        for table in captured.into_iter().filter(|_| self.config.loads_rows()) {
            if publisher.has_new_topic(table) {
                publisher.plan(table, TaskKind::Load);
            }
        }
        publisher.commit().map(|()| position)
    }
}
