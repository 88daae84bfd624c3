//! A connector on a thread, between the simulator and the in-memory Kafka.

use std::io::Write;
use std::sync::Arc;
use std::thread::JoinHandle;

use redotap::config::Config;
use redotap::connector::Connector;
use redotap::error::{Error, Reaction, Result};
use redotap::monitor::State;
use redotap::oracle::Connect;
use redotap::shutdown::{Shutdown, Trigger};
use redotap::snapshot::Verdict;
use redotap_sim::{Database, Options, Session, Topology};

use crate::{InProcess, MemoryKafka, Published, assert_history, assert_tables, wait_until};

pub struct Rig {
    pub db: Database,
    pub kafka: MemoryKafka,
    pub config: Config,
    pub oracle: Arc<dyn Connect>,
    /// A session of schema APP, in the first container.
    pub app: Session,
    running: Option<Running>,
    /// Where the first start began.
    since: Option<u64>,
}

struct Running {
    connector: Arc<Connector>,
    trigger: Trigger,
    thread: JoinHandle<Result<()>>,
}

/// Reads settings as a user's file would be read.
pub fn config(toml: &str) -> Result<Config> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(toml.as_bytes()).unwrap();
    Config::load(Some(file.path()), [])
}

impl Rig {
    /// Captures schema APP. `settings` is TOML. Unless it mentions a snapshot, none is taken.
    pub fn new(options: Options, settings: &str) -> Self {
        let mut config = config(settings).unwrap();
        if let (Topology::Cdb(pdbs), []) = (&options.topology, &config.oracle.pdbs[..]) {
            config.oracle.pdbs = pdbs.clone();
        }
        if config.capture.include.is_empty() {
            config.capture.include = vec!["APP.*".parse().unwrap()];
        }
        if !settings.contains("snapshot") {
            config.capture.snapshot = redotap::config::Snapshot::Never;
        }
        config.oracle.poll_interval = std::time::Duration::from_micros(250);
        let db = Database::new(options);
        let app = db.application("APP", &db.containers()[0]);
        Self {
            oracle: Arc::new(InProcess::new(&db)),
            db,
            kafka: MemoryKafka::default(),
            config,
            app,
            running: None,
            since: None,
        }
    }

    /// A started connector with default settings, on a database where `setup` has run.
    pub fn started(setup: &str) -> Self {
        Self::new(Options::default(), "").with(setup)
    }

    #[track_caller]
    pub fn with(mut self, setup: &str) -> Self {
        self.sql(setup);
        self.start();
        self
    }

    /// Runs statements, each ended by a semicolon, as APP.
    #[track_caller]
    pub fn sql(&self, statements: &str) {
        Self::run_in(&self.app, statements);
    }

    #[track_caller]
    pub fn run_in(session: &Session, statements: &str) {
        for statement in statements.split(';').map(str::trim).filter(|statement| !statement.is_empty()) {
            session.execute(statement, &[]).unwrap_or_else(|error| panic!("{statement}: {error}"));
        }
    }

    /// Another session of schema APP.
    pub fn session(&self) -> Session {
        self.db.application("APP", &self.db.containers()[0])
    }

    /// A connector that is not running.
    pub fn connector(&self) -> Connector {
        let kafka = self.kafka.clone();
        Connector::new(self.config.clone(), self.oracle.clone(), Box::new(move || Ok(kafka.sink())))
    }

    pub fn running(&self) -> &Connector {
        &self.running.as_ref().expect("the connector runs").connector
    }

    /// Starts the connector without waiting for it.
    pub fn launch(&mut self) {
        assert!(self.running.is_none());
        let (connector, (trigger, shutdown)) = (Arc::new(self.connector()), Shutdown::new());
        let own = connector.clone();
        self.running = Some(Running { connector, trigger, thread: std::thread::spawn(move || own.run(&shutdown)) });
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.launch();
        self.wait_until("it has a position", |rig| rig.running().monitor.report().position.is_some());
        let position = self.running().monitor.report().position.unwrap();
        self.since.get_or_insert(position.start_scn.0);
    }

    /// As SIGTERM does.
    #[track_caller]
    pub fn stop(&mut self) {
        self.join().unwrap();
    }

    /// As SIGKILL does: nothing more reaches Kafka.
    #[track_caller]
    pub fn kill(&mut self) {
        self.kafka.cut_off();
        if let Err(error) = self.join() {
            assert!(error.reaction() != Reaction::Stop, "the connector had stopped: {error}");
        }
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// Waits for the connector to stop by itself, and returns why.
    #[track_caller]
    pub fn stopped(&mut self) -> Error {
        if self.running.is_none() {
            self.launch();
        }
        wait_until("the connector stops", || self.has_ended());
        self.join().expect_err("the connector stops with an error")
    }

    /// Waits until everything committed so far is in Kafka, and no load or repair is left.
    #[track_caller]
    pub fn catch_up(&mut self) {
        let target = self.db.current_scn();
        self.wait_until("the connector has caught up", |rig| {
            let report = rig.running().monitor.report();
            report.state == State::Streaming
                && report.tasks.is_empty()
                && report.database_scn.zip(report.lag_scn).is_some_and(|(now, lag)| now.0 - lag >= target)
        });
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Self) -> bool) {
        wait_until(what, || self.has_ended() || condition(self));
        if self.has_ended() {
            panic!("the connector stopped: {}", self.join().map_or_else(|error| error.to_string(), |()| String::new()));
        }
    }

    pub fn published(&self) -> Published {
        Published::decode(&self.kafka.records())
    }

    /// Catches up, and gives the events as lines.
    #[track_caller]
    pub fn lines(&mut self) -> Vec<String> {
        self.catch_up();
        self.published().lines()
    }

    /// Catches up, and checks the topics against the committed history. Returns the number of events.
    #[track_caller]
    pub fn assert_exact(&mut self) -> usize {
        self.catch_up();
        let published = self.published();
        assert_history(&self.db, &published, "APP", self.since.unwrap());
        published.events.len()
    }

    /// Catches up, and checks that the topics add up to the tables.
    #[track_caller]
    pub fn assert_mirrored(&mut self) {
        self.catch_up();
        assert_tables(&self.db, &self.published(), "APP");
    }

    /// Catches up, and gives what `redotap verify` finds in each table.
    #[track_caller]
    pub fn verify(&mut self) -> Vec<Verdict> {
        self.catch_up();
        let mut verifier = self.connector().verifier().unwrap();
        verifier.tables(&[]).unwrap().iter().map(|table| verifier.verify(table, |_| ()).unwrap()).collect()
    }

    /// The topics add up to the tables, by the simulator's truth and by redotap's own comparison.
    #[track_caller]
    pub fn assert_verified(&mut self) {
        self.assert_mirrored();
        for verdict in self.verify() {
            assert!(verdict.is_clean() && verdict.unchecked == 0, "{verdict:#?}");
        }
    }

    /// The sum of the samples whose name and labels begin so.
    pub fn metric(&self, prefix: &str) -> f64 {
        let text = self.running().monitor.render();
        text.lines()
            .filter(|line| line.starts_with(prefix))
            .filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok())
            .sum()
    }

    fn has_ended(&self) -> bool {
        self.running.as_ref().is_none_or(|running| running.thread.is_finished())
    }

    fn join(&mut self) -> Result<()> {
        let Running { trigger, thread, .. } = self.running.take().expect("the connector runs");
        drop(trigger);
        thread.join().expect("the connector does not panic")
    }
}
