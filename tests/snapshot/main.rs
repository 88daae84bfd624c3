//! Loading, verifying and repairing, on the simulator and the in-memory Kafka.

mod concealed;
mod load;
mod repair;
mod verify;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use redotap::error::Result;
use redotap::model::TaskKind;
use redotap::oracle::{Connect, Record, Session, Sql};
use redotap_rig::{Published, Rig};
use redotap_sim::Options;

const ORDERS: &str = "CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, note VARCHAR2(40))";

/// With ranges of a few rows, so that small tables take many.
fn rig_on(options: Options, settings: &str) -> Rig {
    let mut rig = Rig::new(options, &format!("{settings}\n# with a snapshot, unless that says otherwise"));
    rig.config.buffer.memory = bytesize::ByteSize::kib(4);
    rig.config.kafka.commit_interval = std::time::Duration::from_millis(1);
    rig
}

fn rig(settings: &str) -> Rig {
    rig_on(Options::default(), settings)
}

fn orders(rows: u32) -> String {
    format!("{ORDERS}; INSERT INTO orders SELECT LEVEL, 'n' || LEVEL FROM DUAL CONNECT BY LEVEL <= {rows}; COMMIT")
}

fn request(rig: &Rig, kind: TaskKind, table: &str) {
    rig.running().request(kind, vec![table.parse().unwrap()]).unwrap();
}

/// The events that come while `action` runs and the connector catches up.
#[track_caller]
fn lines_after(rig: &mut Rig, action: impl FnOnce(&mut Rig)) -> Vec<String> {
    let before = rig.lines().len();
    action(rig);
    rig.lines().split_off(before)
}

/// No row was loaded twice, or after an event of its key.
#[track_caller]
fn assert_loaded_once(published: &Published) {
    let mut seen = BTreeSet::new();
    for event in published.events.iter().filter(|event| event.raw.key.is_some()) {
        let is_first = seen.insert((&event.raw.topic, &event.raw.key));
        assert!(if is_first { matches!(&*event.op, "r" | "c") } else { event.op != "r" }, "{}", event.line());
    }
}

type Action = Arc<Mutex<dyn FnMut(usize) + Send>>;

/// Calls `action` before each query that reads a table's rows, with the number of earlier ones.
fn before_each_read(rig: &mut Rig, action: impl FnMut(usize) + Send + 'static) -> Arc<AtomicUsize> {
    let reads = Arc::new(AtomicUsize::new(0));
    rig.oracle =
        Arc::new(Watched { inner: rig.oracle.clone(), reads: reads.clone(), action: Arc::new(Mutex::new(action)) });
    reads
}

struct Watched<T> {
    inner: T,
    reads: Arc<AtomicUsize>,
    action: Action,
}

impl Connect for Watched<Arc<dyn Connect>> {
    fn connect(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(Watched { inner: self.inner.connect()?, reads: self.reads.clone(), action: self.action.clone() }))
    }
}

impl Session for Watched<Box<dyn Session>> {
    fn execute(&self, sql: &Sql) -> Result<()> {
        self.inner.execute(sql)
    }

    fn query(&self, sql: &Sql, each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
        if sql.text.contains("\" AS OF SCN :") && !sql.text.contains(" OFFSET ") {
            let mut action = self.action.lock().unwrap();
            action(self.reads.fetch_add(1, Ordering::Relaxed));
        }
        self.inner.query(sql, each)
    }
}
