//! The database under test, which is reached only through Oracle's client interface.

use std::env;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redotap::config::{self, Dictionary};
use redotap::error::Result;
use redotap::monitor::State;
use redotap::oracle::{Clock, Connect, Driver, Session};
use redotap_rig::{Rig, wait_until};
use redotap_sim::{Database, Logging, Options, Topology};

pub const SCHEMA: &str = "REDOTAP_TEST";

/// Tests take turns, since they share the schema and the logs.
static LAB: LazyLock<Mutex<Lab>> = LazyLock::new(|| Mutex::new(Lab::new()));

pub struct Lab {
    pub is_simulated: bool,
    pub pdb: Option<String>,
    connector: config::Oracle,
    admin: config::Oracle,
}

/// Where the connector mines, and with which dictionary.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    RedoDictionary,
    OnlineCatalog,
    InsidePdb,
}

/// A session that panics at an error.
pub struct Client(pub Box<dyn Session>);

/// A connector that publishes to Kafka in memory, and a session of the schema that it captures.
pub struct Run {
    /// Its own simulator is not used.
    pub rig: Rig,
    pub app: Client,
}

fn variable(name: &str, default: &str) -> String {
    env::var(name).unwrap_or(default.into())
}

fn driver(settings: &config::Oracle) -> Arc<dyn Connect> {
    Arc::new(Driver::new(settings).unwrap_or_else(|error| panic!("{error}")))
}

/// Like a new Oracle Free container that has run `deploy/oracle/free.sql`. Returns its connect string.
fn simulate() -> String {
    let db = Database::new(Options {
        topology: Topology::cdb(&["FREEPDB1"]),
        version: 23,
        archive_log_mode: false,
        logging: Logging::None,
        force_logging: false,
        ..Options::default()
    });
    db.set_quirks(|quirks| (quirks.partial_xids, quirks.phantom_rollbacks, quirks.stray_rows) = (0.3, 0.3, 0.1));
    db.set_quirks(|quirks| quirks.ddl_shadow = Duration::from_millis(50));
    let script = include_str!("../../deploy/oracle/free.sql");
    db.admin("ORCL").run_script(&format!("DROP USER C##REDOTAP;\n{script}")).unwrap_or_else(|error| panic!("{error}"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("{}/ORCL", listener.local_addr().unwrap());
    db.serve(listener);
    connect
}

impl Lab {
    /// Waits for its turn, and empties the schema.
    pub fn enter() -> MutexGuard<'static, Self> {
        let lab = LAB.lock().unwrap_or_else(PoisonError::into_inner);
        lab.drop_tables();
        lab
    }

    fn new() -> Self {
        let real = env::var("ORACLE_CONNECT").ok();
        let is_simulated = real.is_none();
        let setting = |name, default: &str| if is_simulated { default.into() } else { variable(name, default) };
        let client_dir = is_simulated.then(|| concat!(env!("CARGO_TARGET_TMPDIR"), "/oracle-client").into());
        client_dir.iter().for_each(|dir: &PathBuf| redotap_oci::install(dir).unwrap());
        let pdb = Some(setting("ORACLE_PDB", "FREEPDB1")).filter(|pdb| !pdb.is_empty());
        let connector = config::Oracle {
            connect: real.unwrap_or_else(simulate),
            user: setting("ORACLE_USER", "C##REDOTAP"),
            password: Some(setting("ORACLE_PASSWORD", "redotap").into()),
            pdbs: pdb.iter().cloned().collect(),
            poll_interval: Duration::from_millis(if is_simulated { 1 } else { 50 }),
            client_dir,
            ..config::Oracle::default()
        };
        let password = match is_simulated {
            true => redotap_sim::PASSWORD.into(),
            false => env::var("ORACLE_ADMIN_PASSWORD").expect("ORACLE_ADMIN_PASSWORD is set"),
        };
        let admin = config::Oracle {
            user: setting("ORACLE_ADMIN_USER", "SYSTEM"),
            password: Some(password.into()),
            ..connector.clone()
        };
        let lab = Self { is_simulated, pdb, connector, admin };
        let admin = lab.admin(lab.pdb.as_deref());
        match admin.attempt(&format!("CREATE USER {SCHEMA} IDENTIFIED BY never_used_1 ACCOUNT LOCK")) {
            Err(error) if error.ora() != Some(1920) => panic!("{error}"),
            _ => admin.run(&format!("GRANT UNLIMITED TABLESPACE TO {SCHEMA}")),
        }
        lab
    }

    pub fn drop_tables(&self) {
        let app = self.app();
        app.tables().iter().for_each(|table| app.run(&format!("DROP TABLE {table} PURGE")));
    }

    pub fn modes(&self) -> Vec<Mode> {
        [Mode::RedoDictionary, Mode::OnlineCatalog]
            .into_iter()
            .chain(self.pdb.as_ref().map(|_| Mode::InsidePdb))
            .collect()
    }

    fn admin(&self, container: Option<&str>) -> Client {
        Client(driver(&self.admin).open(container).unwrap_or_else(|error| panic!("{error}")))
    }

    pub fn app(&self) -> Client {
        let client = self.admin(self.pdb.as_deref());
        client.run(&format!("ALTER SESSION SET CURRENT_SCHEMA = {SCHEMA}"));
        client
    }

    /// A session of the connector's user.
    pub fn miner(&self, mode: Mode) -> Client {
        Client(driver(&self.settings(mode)).open(None).unwrap_or_else(|error| panic!("{error}")))
    }

    /// Returns once the log is archived.
    pub fn switch_logs(&self) {
        self.admin(None).run("ALTER SYSTEM ARCHIVE LOG CURRENT");
    }

    fn settings(&self, mode: Mode) -> config::Oracle {
        let mut settings = self.connector.clone();
        match (mode, &self.pdb) {
            (Mode::InsidePdb, Some(pdb)) => {
                let (address, _) = settings.connect.rsplit_once('/').expect("the connect string ends in /SERVICE");
                settings.connect = format!("{address}/{pdb}");
            }
            (Mode::OnlineCatalog, _) => settings.dictionary = Dictionary::Online,
            _ => {}
        }
        settings
    }

    /// Not yet started. `settings` is TOML.
    pub fn run(&self, mode: Mode, settings: &str) -> Run {
        let mut rig = Rig::new(Options::default(), settings);
        rig.config.capture.include = vec![format!("{SCHEMA}.*").parse().unwrap()];
        let catch_up_sessions = rig.config.oracle.catch_up_sessions;
        rig.config.oracle = config::Oracle { catch_up_sessions, ..self.settings(mode) };
        rig.oracle = driver(&rig.config.oracle);
        Run { rig, app: self.app() }
    }
}

impl Client {
    /// Statements, each ended by a semicolon.
    #[track_caller]
    pub fn run(&self, statements: &str) {
        for statement in statements.split(';').map(str::trim).filter(|statement| !statement.is_empty()) {
            self.attempt(statement).unwrap_or_else(|error| panic!("{statement}: {error}"));
        }
    }

    pub fn attempt(&self, statement: &str) -> Result<()> {
        self.0.execute(&statement.into())
    }

    #[track_caller]
    pub fn column(&self, query: &str) -> Vec<String> {
        self.0.texts(query).unwrap_or_else(|error| panic!("{query}: {error}"))
    }

    /// For some seconds after DDL, Oracle refuses a flashback query of the table.
    pub fn outwait_ddl(&self) {
        for table in self.tables() {
            let query = || self.0.texts(format!("SELECT 1 FROM {table} AS OF SCN {}", self.scn()));
            wait_until("the table's past can be read", || query().is_ok());
        }
    }

    /// But for those that Oracle makes and drops with them.
    fn tables(&self) -> Vec<String> {
        self.column(&format!(
            "SELECT TABLE_NAME FROM DBA_TABLES WHERE OWNER = '{SCHEMA}' AND TABLE_NAME NOT LIKE 'SYS%'"
        ))
    }

    pub fn scn(&self) -> u64 {
        Clock::read(&*self.0).unwrap().scn.0
    }
}

impl Run {
    /// Waits until everything committed so far is published.
    #[track_caller]
    pub fn catch_up(&mut self) {
        let target = self.app.scn();
        self.rig.wait_until("the connector has caught up", |rig| {
            let report = rig.running().monitor.report();
            let reached = report.database_scn.zip(report.lag_scn).map(|(now, lag)| now.0 - lag);
            report.state == State::Streaming && report.tasks.is_empty() && reached >= Some(target)
        });
    }

    #[track_caller]
    pub fn lines(&mut self) -> Vec<String> {
        self.catch_up();
        self.rig.published().lines()
    }
}
