//! One database session.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::engine::{Context, Engine, SessionId};
use crate::error::{OraError, fail, raise};
use crate::sql::Parser;
use crate::{Cursor, Database, Fault, Value};

/// Dropping it rolls back its open transaction.
pub struct Session {
    database: Database,
    pub(crate) id: SessionId,
    context: Mutex<Context>,
    call_timeout: Mutex<Option<Duration>>,
    interrupter: Interrupter,
}

/// Cancels a session's hanging call from another thread, with ORA-01013.
#[derive(Clone, Default)]
pub struct Interrupter(Arc<AtomicBool>);

impl Interrupter {
    pub fn interrupt(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    pub(crate) fn new(database: Database, context: Context, interrupter: Interrupter) -> Self {
        Self { database, id: context.id, context: Mutex::new(context), call_timeout: Mutex::new(None), interrupter }
    }

    /// Moves the session to the instance of another redo thread.
    pub fn on_thread(self, thread: u32) -> Result<Self, OraError> {
        let mut engine = self.database.engine();
        if !engine.redo.open_threads().contains(&thread) {
            return raise(12541);
        }
        engine.rollback(self.id);
        engine.links.entry(self.id).and_modify(|link| link.thread = thread);
        drop(engine);
        locked(&self.context).thread = thread;
        Ok(self)
    }

    /// A hanging call fails with ORA-03156 after this long.
    pub fn set_call_timeout(&self, timeout: Option<Duration>) {
        *locked(&self.call_timeout) = timeout;
    }

    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    pub fn ping(&self) -> Result<(), OraError> {
        self.live_engine().map(drop)
    }

    pub(crate) fn in_transaction(&self) -> bool {
        self.database.engine().transactions.contains_key(&self.id)
    }

    /// Runs anything but a query, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, binds: &[Value]) -> Result<u64, OraError> {
        let context = &mut *locked(&self.context);
        let (mut engine, _) = self.begin_call(context, sql)?;
        let outcome = engine.execute(context, &mut Parser::new(sql, binds)?);
        drop(engine);
        std::thread::sleep(std::mem::take(&mut context.miner.delay));
        outcome
    }

    pub fn query(&self, sql: &str, binds: &[Value]) -> Result<Cursor, OraError> {
        let context = &mut *locked(&self.context);
        let (mut engine, fault) = self.begin_call(context, sql)?;
        let mut parser = Parser::new(sql, binds)?;
        let query = parser.query()?;
        parser.finish()?;
        if engine.options.quirks.background_redo && (parser.mentions("V$THREAD") || parser.mentions("V$DATABASE")) {
            engine.write_background_redo();
        }
        // No later commit may take an SCN that this query can report.
        engine.clock.tie = None;
        engine.faults.active = fault;
        let answer = engine.planner(context).run(&query);
        let (fault, answer) = (engine.faults.active.take(), answer?);
        let (mut online_logs, mut pace) = (Vec::new(), None);
        if parser.mentions("V$LOGMNR_CONTENTS") {
            engine.note_mining_query(&mut context.miner)?;
            online_logs = context.miner.online_logs_read(&engine.redo);
            let first_row = Instant::now() + std::mem::take(&mut context.miner.delay);
            pace = engine.options.quirks.pace.map(|pace| (first_row, Duration::from_secs(1) / pace.rows_per_second));
        }
        Ok(Cursor {
            database: self.database.clone(),
            session: self.id,
            columns: answer.columns,
            rows: Some(answer.rows),
            online_logs,
            fault,
            pace,
        })
    }

    /// All the rows of a query.
    pub fn rows(&self, sql: &str, binds: &[Value]) -> Result<Vec<Vec<Value>>, OraError> {
        self.query(sql, binds)?.fetch_all()
    }

    /// Swaps the names of two tables, as `DBMS_REDEFINITION.FINISH_REDEF_TABLE` does.
    pub fn finish_redefinition(&self, owner: &str, table: &str, interim: &str) -> Result<(), OraError> {
        let context = locked(&self.context);
        self.live_engine()?.swap_tables(&context, owner, [table, interim])
    }

    fn live_engine(&self) -> Result<MutexGuard<'_, Engine>, OraError> {
        let engine = self.database.engine();
        if engine.links.contains_key(&self.id) { Ok(engine) } else { raise(3113) }
    }

    /// Lets faults strike, and passes on one that waits for the query or its fetches.
    fn begin_call(&self, context: &Context, sql: &str) -> Result<(MutexGuard<'_, Engine>, Option<Fault>), OraError> {
        let mut engine = self.live_engine()?;
        if !context.is_connector {
            return Ok((engine, None));
        }
        self.interrupter.0.store(false, Ordering::SeqCst);
        engine.counters.calls += 1;
        // A soak's endless variety of texts must not fill memory.
        if engine.statements.len() < 10_000 && !engine.statements.contains(sql) {
            engine.statements.insert(sql.into());
        }
        let reads_online_log = !context.miner.online_logs_read(&engine.redo).is_empty();
        let fault = engine.draw_fault(sql, reads_online_log);
        match fault {
            Some(Fault::Error { code, .. }) => return Err(engine.suffer(self.id, code)),
            Some(Fault::SwitchBefore { .. } | Fault::LateArchiveRow) => engine.switch_all_logs(),
            Some(Fault::Hang { duration, .. }) => {
                drop(engine);
                self.hang(duration)?;
                engine = self.database.engine();
            }
            _ => {}
        }
        if engine.links.contains_key(&self.id) { Ok((engine, fault)) } else { raise(3113) }
    }

    fn hang(&self, duration: Duration) -> Result<(), OraError> {
        let (began, timeout) = (Instant::now(), *locked(&self.call_timeout));
        while began.elapsed() < duration {
            if self.interrupter.0.swap(false, Ordering::SeqCst) {
                return raise(1013);
            }
            if let Some(timeout) = timeout.filter(|timeout| began.elapsed() >= *timeout) {
                return fail(3156, format!("OCI call timed out after {} ms", timeout.as_millis()));
            }
            self.ping()?;
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.database.engine().disconnect(self.id);
    }
}
