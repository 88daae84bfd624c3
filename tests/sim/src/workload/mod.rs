//! Seeded, interleaved sessions that keep a database busy.

mod definitions;
mod options;
mod rows;
mod table;
mod values;

use fastrand::Rng;

use crate::{Database, Session, Value};
pub use options::WorkloadOptions;
use table::Table;

pub struct Workload {
    database: Database,
    rng: Rng,
    options: WorkloadOptions,
    containers: Vec<String>,
    workers: Vec<Worker>,
    tables: Vec<Table>,
    /// Numbers the tables and the added columns, so that no name is used twice.
    serial: u32,
}

struct Worker {
    container: usize,
    /// `None` until it is needed, and after its instance has stopped.
    session: Option<Session>,
    savepoints: usize,
}

impl Workload {
    /// Creates the tables: some in schema APP and one in OTHER, in each container.
    pub fn new(database: &Database, seed: u64, options: WorkloadOptions) -> Self {
        let containers = database.containers();
        let workers = (0..containers.len() * options.sessions)
            .map(|index| Worker { container: index / options.sessions, session: None, savepoints: 0 })
            .collect();
        let mut workload = Self {
            database: database.clone(),
            rng: Rng::with_seed(seed),
            options,
            containers,
            workers,
            tables: Vec::new(),
            serial: 0,
        };
        // Tables of different containers share their names, though not their columns.
        for container in 0..workload.containers.len() {
            workload.serial = 0;
            workload.create_table(container, "OTHER");
            for _ in 0..workload.options.tables {
                workload.create_table(container, "APP");
            }
        }
        workload
    }

    /// One session does one thing.
    pub fn step(&mut self) {
        let worker = self.rng.usize(..self.workers.len());
        let options = &self.options;
        match self.rng.u32(..200) {
            0..30 => self.end(worker, "COMMIT"),
            30..36 if options.rollbacks => self.end(worker, "ROLLBACK"),
            36..52 if options.savepoints => self.savepoint(worker),
            52 if options.log_switches => self.database.switch_log(self.rng.u32(1..=self.database.options().threads)),
            53..55 if options.column_ddl || options.column_defaults => self.alter_column(worker),
            55 if options.table_ddl || options.truncates => self.alter_table(worker),
            _ => self.change_rows(worker),
        }
    }

    pub fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            self.step();
        }
    }

    /// Ends every open transaction. The workload can go on afterwards.
    pub fn finish(&mut self) {
        for worker in 0..self.workers.len() {
            let rolls_back = self.options.rollbacks && self.rng.u8(..4) == 0;
            self.end(worker, if rolls_back { "ROLLBACK" } else { "COMMIT" });
        }
    }

    fn end(&mut self, worker: usize, how: &str) {
        self.execute(worker, how, &[]);
        self.workers[worker].savepoints = 0;
    }

    fn savepoint(&mut self, worker: usize) {
        let count = self.workers[worker].savepoints;
        let (verb, number) = if count == 0 || self.rng.bool() {
            ("SAVEPOINT", count + 1)
        } else {
            ("ROLLBACK TO", self.rng.usize(1..=count))
        };
        if self.execute(worker, &format!("{verb} S{number}"), &[]) {
            self.workers[worker].savepoints = number;
        }
    }

    fn session(&mut self, worker: usize) -> &Session {
        let Worker { container, session, savepoints } = &mut self.workers[worker];
        if session.as_ref().is_some_and(|session| session.ping().is_err()) {
            (*session, *savepoints) = (None, 0);
        }
        session.get_or_insert_with(|| {
            let open = self.database.engine().redo.open_threads();
            let session = self.database.application("APP", &self.containers[*container]);
            // Should that instance stop just now, the first one takes the session.
            session
                .on_thread(open[worker % open.len()])
                .unwrap_or_else(|_| self.database.application("APP", &self.containers[*container]))
        })
    }

    /// False if the statement met a taken key, a lock, a value too large, or a lost session.
    fn execute(&mut self, worker: usize, sql: &str, binds: &[Value]) -> bool {
        match self.session(worker).execute(sql, binds) {
            Ok(_) => true,
            Err(error) if [1, 54, 1086, 1422, 1438, 22275].contains(&error.code) || error.ends_session() => false,
            Err(error) => panic!("the workload's statement failed: {error}\n{sql}"),
        }
    }

    /// The index of a table in the worker's container.
    fn pick_table(&mut self, worker: usize) -> usize {
        let nearby: Vec<_> = (0..self.tables.len())
            .filter(|index| self.tables[*index].container == self.workers[worker].container)
            .collect();
        nearby[self.rng.usize(..nearby.len())]
    }
}
