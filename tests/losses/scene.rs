//! A rig whose connector can be held at a statement, so that races come out the same way each time.

use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use redotap::error::{Error, Reaction, Result};
use redotap::model::Position;
use redotap::oracle::{Connect, Record, Session, Sql};
use redotap_rig::{InProcess, Rig, wait_until};
use redotap_sim::{Options, Topology};

pub const ORDERS: &str = "CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, note VARCHAR2(200))";
pub const ONLINE: &str = "oracle.dictionary = 'online'";
pub const SNAPSHOT: &str = "capture.snapshot = 'initial'";
pub const MINING: &str = "SQL_REDO FROM V$LOGMNR_CONTENTS";

pub struct Scene {
    rig: Rig,
    gate: Gate,
}

/// The connector waits at its statement until this is dropped.
pub struct Hold(Receiver<()>);

/// A part of a statement, and a channel on which the connector sends twice: on arrival, and to wait.
type Gate = Arc<std::sync::Mutex<Option<(String, Sender<()>)>>>;

struct Gated<T>(T, Gate);

pub fn rac() -> Options {
    Options { threads: 2, ..Options::default() }
}

pub fn two_pdbs() -> Options {
    Options { topology: Topology::cdb(&["EAST", "WEST"]), ..Options::default() }
}

#[track_caller]
pub fn assert_says(error: &Error, parts: &[&str]) {
    assert_eq!(error.reaction(), Reaction::Stop, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "expected {parts:?} in: {error}");
}

#[track_caller]
pub fn insert(session: &redotap_sim::Session, id: u32) {
    Rig::run_in(session, &format!("INSERT INTO orders VALUES ({id}, 'new')"));
}

/// A statement that inserts ids from `first` on.
pub fn many_orders(first: u32, count: u32) -> String {
    format!("INSERT INTO orders SELECT {first} + LEVEL - 1, RPAD('x', 200, 'x') FROM DUAL CONNECT BY LEVEL <= {count}")
}

impl Scene {
    pub fn new(options: Options, settings: &str) -> Self {
        let mut scene = Self { rig: Rig::new(options, settings), gate: Gate::default() };
        scene.connect_as(InProcess::new(&scene.db));
        scene
    }

    /// Started, with the table ORDERS in each container.
    #[track_caller]
    pub fn with_orders(options: Options, settings: &str) -> Self {
        let mut scene = Self::new(options, settings);
        scene.db.containers().iter().for_each(|container| Rig::run_in(&scene.db.application("APP", container), ORDERS));
        scene.start();
        scene.catch_up();
        scene
    }

    #[track_caller]
    pub fn plain() -> Self {
        Self::with_orders(Options::default(), "")
    }

    pub fn connect_as(&mut self, login: InProcess) {
        self.rig.oracle = Arc::new(Gated(login, self.gate.clone()));
    }

    /// Also waits for the mining thread, which would otherwise meet faults that are meant for the next.
    #[track_caller]
    pub fn stop(&mut self) {
        self.rig.stop();
        wait_until("its sessions have ended", || Arc::strong_count(&self.gate) <= 2);
    }

    /// Commits one order for each id.
    #[track_caller]
    pub fn order(&self, ids: impl IntoIterator<Item = u32>) {
        for id in ids {
            insert(&self.app, id);
            self.sql("COMMIT");
        }
    }

    #[track_caller]
    pub fn as_dba(&self, statements: &str) {
        Rig::run_in(&self.db.admin(&self.db.connector_service()), statements);
    }

    /// As a DBA would.
    pub fn build_dictionary(&self) {
        let block = "BEGIN DBMS_LOGMNR_D.BUILD(OPTIONS => DBMS_LOGMNR_D.STORE_IN_REDO_LOGS); END;";
        self.db.admin("ORCL").execute(block, &[]).unwrap();
    }

    pub fn on_thread(&self, thread: u32) -> redotap_sim::Session {
        self.session().on_thread(thread).unwrap()
    }

    /// The id in each event so far.
    pub fn ids(&self) -> Vec<u32> {
        let id =
            |event: &redotap_rig::Event| event.after.as_ref().or(event.before.as_ref())?["ID"].clone()?.parse().ok();
        self.published().events.iter().filter_map(id).collect()
    }

    /// As last committed to Kafka.
    pub fn position(&self) -> Position {
        self.running().monitor.report().position.unwrap()
    }

    /// Leaves no online copy of what has been written so far.
    pub fn recycle_online_logs(&self) {
        (0..self.db.options().online_groups).for_each(|_| self.db.switch_logs());
    }

    /// Will hold the connector before its next statement that has this text.
    pub fn hold_at(&self, statement: &str) -> Hold {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        *self.gate.lock().unwrap() = Some((statement.into(), sender));
        Hold(receiver)
    }

    /// Holds the connector between two passes, so that the next sees all that was done meanwhile.
    #[track_caller]
    pub fn pause(&self) -> Hold {
        self.hold_at("SYS_EXTRACT_UTC(SYSTIMESTAMP)").reached()
    }

    /// Lets the connector make a few passes that need not get it anywhere.
    #[track_caller]
    pub fn let_it_try(&self) {
        (0..4).for_each(|_| drop(self.pause()));
    }

    #[track_caller]
    pub fn wait_for_metric(&mut self, name: &str, least: f64) {
        self.wait_until(&format!("{name} is {least}"), |rig| rig.metric(name) >= least);
    }
}

impl Hold {
    #[track_caller]
    pub fn reached(self) -> Self {
        wait_until("the connector comes to the statement", || self.0.try_recv().is_ok());
        self
    }
}

impl Deref for Scene {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl DerefMut for Scene {
    fn deref_mut(&mut self) -> &mut Rig {
        &mut self.rig
    }
}

/// For `.ci/checks/sql`, adds what was sent to the file that `STATEMENTS` names, one JSON array a line.
impl Drop for Scene {
    fn drop(&mut self) {
        if let Some(path) = std::env::var_os("STATEMENTS") {
            let line = format!("{}\n", serde_json::json!(self.db.statements()));
            std::fs::File::options().append(true).create(true).open(path).unwrap().write_all(line.as_bytes()).unwrap();
        }
    }
}

impl<T> Gated<T> {
    fn pass(&self, sql: &Sql) {
        let hold = self.1.lock().unwrap().take_if(|(part, _)| sql.text.contains(&**part));
        if let Some((_, channel)) = hold {
            while channel.send(()).is_ok() {}
        }
    }
}

impl Connect for Gated<InProcess> {
    fn connect(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(Gated(self.0.connect()?, self.1.clone())))
    }
}

impl Session for Gated<Box<dyn Session>> {
    fn execute(&self, sql: &Sql) -> Result<()> {
        self.pass(sql);
        self.0.execute(sql)
    }

    fn query(&self, sql: &Sql, each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
        self.pass(sql);
        self.0.query(sql, each)
    }
}
