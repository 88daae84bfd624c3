//! The handle through which tests connect, read the truth and cause trouble.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::engine::Engine;
use crate::engine::storage::Reader;
use crate::engine::users::{User, connector_name};
use crate::history::image;
use crate::redo::{Archive, LogId};
use crate::session::locked;
use crate::{Change, Counters, Ddl, Fault, Image, Options, OraError, PASSWORD, Quirks, Scn, Session};

/// Clones share one database. Methods panic when given a container, thread or log that does not exist.
#[derive(Clone)]
pub struct Database(Arc<Mutex<Engine>>);

/// Ways in.
impl Database {
    pub fn new(options: Options) -> Self {
        Self(Arc::new(Mutex::new(Engine::new(options))))
    }

    pub(crate) fn engine(&self) -> MutexGuard<'_, Engine> {
        locked(&self.0)
    }

    pub fn options(&self) -> Options {
        self.engine().options.clone()
    }

    /// `service` is a PDB's name, or `ORCL` for the root or a non-CDB.
    pub fn connect(&self, user: &str, password: &str, service: &str) -> Result<Session, OraError> {
        let mut engine = self.engine();
        let context = engine.login(user, password, service)?;
        let interrupter = engine.links[&context.id].interrupter.clone();
        Ok(Session::new(self.clone(), context, interrupter))
    }

    /// The ready-made user with all that a connector needs. Its password is [`PASSWORD`].
    pub fn connector_user(&self) -> &'static str {
        connector_name(&self.engine().options.topology)
    }

    /// Where a connector logs in: the root, or the PDB where the root is out of reach.
    pub fn connector_service(&self) -> String {
        match &self.engine().options.topology {
            crate::Topology::RdsCdb(pdb) => pdb.clone(),
            _ => "ORCL".into(),
        }
    }

    /// The containers that hold user tables: the PDBs, or `ORCL` alone.
    pub fn containers(&self) -> Vec<String> {
        let engine = self.engine();
        let skipped = usize::from(engine.options.topology.is_cdb());
        engine.containers[skipped..].iter().map(|container| container.name.to_string()).collect()
    }

    pub fn connector(&self) -> Result<Session, OraError> {
        self.connect(self.connector_user(), PASSWORD, &self.connector_service())
    }

    pub fn admin(&self, service: &str) -> Session {
        self.application("SYSTEM", service)
    }

    /// A session of the owner of `schema`, who is created with the DBA role if need be.
    pub fn application(&self, schema: &str, service: &str) -> Session {
        self.engine().users.entry(schema.to_uppercase().into()).or_insert_with(|| User::granted(&["DBA"]));
        self.connect(schema, PASSWORD, service)
            .unwrap_or_else(|error| panic!("{schema} cannot log in to {service}: {error}"))
    }
}

/// The truth.
impl Database {
    /// Every committed row change, in commit order.
    pub fn history(&self) -> Vec<Change> {
        self.engine().changes()
    }

    pub fn history_len(&self) -> usize {
        self.engine().history.len()
    }

    pub fn ddl_history(&self) -> Vec<Ddl> {
        self.engine().history.ddl.iter().map(|(_, ddl)| ddl.clone()).collect()
    }

    /// The container, owner and name of each table outside the recycle bin.
    pub fn tables(&self) -> Vec<(String, String, String)> {
        let engine = self.engine();
        let tables = engine.catalog.all_at(Scn::MAX).filter(|table| table.original_name.is_none() && !table.is_journal);
        tables
            .map(|table| {
                (engine.containers[table.container].name.to_string(), table.owner.to_string(), table.name.to_string())
            })
            .collect()
    }

    /// The table's committed rows, oldest first; none if there is no such table.
    pub fn rows(&self, container: &str, owner: &str, table: &str) -> Vec<Image> {
        let engine = self.engine();
        let container = engine.find_service(container).expect("the container exists");
        let Some(table) = engine.catalog.find(container, &owner.into(), &table.into()) else {
            return Vec::new();
        };
        engine.data[&table.id].visible(Reader::COMMITTED).map(|stored| image(table, stored)).collect()
    }

    /// The distinct texts that connector sessions have sent.
    pub fn statements(&self) -> Vec<String> {
        self.engine().statements.iter().cloned().collect()
    }

    pub fn counters(&self) -> Counters {
        self.engine().counters.clone()
    }

    pub fn current_scn(&self) -> Scn {
        let mut engine = self.engine();
        engine.clock.tie = None;
        engine.clock.scn
    }

    pub fn current_sequence(&self, thread: u32) -> u32 {
        self.engine().redo.thread(thread).sequence
    }
}

/// Time, logs and trouble.
impl Database {
    pub fn advance_clock(&self, by: Duration) {
        self.engine().clock.advance(by);
    }

    pub fn set_quirks(&self, change: impl FnOnce(&mut Quirks)) {
        change(&mut self.engine().options.quirks);
    }

    pub fn inject(&self, fault: Fault) {
        self.engine().inject(fault);
    }

    /// Each connector statement starts a survivable fault at this rate. Zero ends and clears them all.
    pub fn chaos(&self, rate: f64) {
        self.engine().set_chaos(rate);
    }

    /// While it is down, connector sessions are lost and their logins refused.
    pub fn set_down(&self, is_down: bool) {
        let mut engine = self.engine();
        engine.faults.is_down = is_down;
        engine.kill_sessions(|link| is_down && link.is_connector);
    }

    pub fn switch_log(&self, thread: u32) {
        self.engine().switch_log(thread);
    }

    /// Switches the log of every open thread.
    pub fn switch_logs(&self) {
        self.engine().switch_all_logs();
    }

    /// While it is held, a log is archived only when its group is needed again.
    pub fn hold_archiver(&self, is_held: bool) {
        self.engine().hold_archiver(is_held);
    }

    /// While it lags, the thread's redo, commits included, reaches disk only at a log switch.
    pub fn lag_thread(&self, thread: u32, is_lagging: bool) {
        self.engine().redo.set_lagging(thread, is_lagging);
    }

    /// Stops the thread's instance, which ends its sessions.
    pub fn close_thread(&self, thread: u32) {
        self.engine().close_thread(thread);
    }

    pub fn disable_thread(&self, thread: u32) {
        let mut engine = self.engine();
        engine.close_thread(thread);
        engine.redo.thread_mut(thread).enabled = "DISABLED";
    }

    pub fn open_thread(&self, thread: u32) {
        self.engine().open_thread(thread);
    }

    /// Enables and opens one more thread, and returns its number.
    pub fn add_thread(&self, is_private: bool) -> u32 {
        let mut engine = self.engine();
        let stamp = engine.clock.tick();
        let thread = engine.redo.add_thread(&stamp);
        engine.redo.thread_mut(thread).enabled = if is_private { "PRIVATE" } else { "PUBLIC" };
        thread
    }

    /// Deletes, as RMAN would, the archives that end at or before `scn`.
    pub fn purge_archives(&self, scn: Scn) {
        self.engine().purge_archives(scn);
    }

    /// Deletes every copy of one archive as RMAN would.
    pub fn delete_archive(&self, thread: u32, sequence: u32) {
        self.with_copies(thread, sequence, |copies| copies.fill(Archive::Deleted));
    }

    /// Removes one copy's file; `V$ARCHIVED_LOG` still calls it available. Destinations count from 1.
    pub fn lose_archive(&self, thread: u32, sequence: u32, destination: usize) {
        self.with_copies(thread, sequence, |copies| copies[destination - 1] = Archive::Vanished);
    }

    pub fn restore_archive(&self, thread: u32, sequence: u32) {
        self.with_copies(thread, sequence, |copies| copies.fill(Archive::Available));
    }

    fn with_copies(&self, thread: u32, sequence: u32, change: impl FnOnce(&mut [Archive])) {
        let redo = &mut self.engine().redo;
        let id = LogId { incarnation: redo.incarnation().scn, thread, sequence };
        change(&mut redo.logs.get_mut(&id).expect("the log exists").copies);
    }

    /// Recovers to `scn` and opens with RESETLOGS: later commits are undone and their SCNs reused.
    pub fn reset_logs(&self, scn: Scn) {
        self.engine().reset_logs(scn);
    }

    /// Takes one PDB back to `scn`, while the logs run on.
    pub fn rewind_pdb(&self, pdb: &str, scn: Scn) {
        let mut engine = self.engine();
        let container = engine.find_container(pdb).expect("the PDB exists");
        engine.rewind_pdb(container, scn);
    }

    /// Makes this another database, as a clone behind the same address would be.
    pub fn change_dbid(&self) {
        let mut engine = self.engine();
        engine.kill_sessions(|link| link.is_connector);
        engine.dbid ^= 0x5555;
    }
}
