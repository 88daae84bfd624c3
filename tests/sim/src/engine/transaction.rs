//! Transactions: their steps, and the redo that making, undoing and ending them writes.

use std::sync::Arc;

use super::catalog::{ColumnId, KeyKind, Table, TableId};
use super::clock::Tie;
use super::reservation::Reservation;
use super::storage::{Reader, Stored, TableData, key_of};
use super::{Context, Engine, SessionId, Stamp};
use crate::error::{Result, fail, raise};
use crate::redo::{Body, Origin, Record, RowChange};
use crate::{Scn, Value};

/// A private strand spills into the log when it holds this many records.
const STRAND_RECORDS: usize = 64;

pub(crate) struct Transaction {
    pub origin: Arc<Origin>,
    pub thread: u32,
    pub steps: Vec<Step>,
    /// Redo that has its SCNs but is in no log yet.
    pub strand: Option<Vec<Record>>,
    last_scn: Scn,
}

/// One statement's change to one row.
#[derive(Clone)]
pub(crate) struct Step {
    pub table: Arc<Table>,
    pub before: Option<Stored>,
    pub after: Option<Stored>,
    /// The columns that an update assigns.
    pub set: Vec<ColumnId>,
    pub manner: Manner,
    /// Whether it is in the same array insert, and so the same redo record, as the step before it.
    pub joins_previous: bool,
    pub reservation: Option<Reservation>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Conventional,
    DirectPath,
    /// A NOLOGGING load: in the history, not in the redo.
    Unlogged,
    /// The work of DDL: in neither.
    Silent,
}

impl Step {
    pub fn new(table: &Arc<Table>, before: Option<Stored>, after: Option<Stored>, manner: Manner) -> Self {
        Self { table: table.clone(), before, after, set: Vec::new(), manner, joins_previous: false, reservation: None }
    }

    pub fn involves(&self, table: TableId) -> bool {
        self.table.id == table || self.reservation.as_ref().is_some_and(|reservation| reservation.table.id == table)
    }

    pub fn row(&self) -> &Stored {
        self.after.as_ref().or(self.before.as_ref()).expect("a step has a row")
    }
}

impl Engine {
    pub fn data_mut(&mut self, table: &Table) -> &mut TableData {
        self.data.entry(table.id).or_default()
    }

    pub fn step_count(&self, session: SessionId) -> usize {
        self.transactions.get(&session).map_or(0, |transaction| transaction.steps.len())
    }

    /// Starts a transaction unless one is open.
    pub fn begin(&mut self, context: &Context, is_ddl: bool) {
        if self.transactions.contains_key(&context.id) {
            return;
        }
        let began = self.clock.tick();
        let xid = self.containers[context.container].begin_transaction();
        let origin = Arc::new(Origin { container: context.container, xid, began, user: context.user.clone() });
        let strand = (!is_ddl && self.chance(self.options.quirks.late_rows)).then(Vec::new);
        let transaction =
            Transaction { origin, thread: context.thread, steps: Vec::new(), strand, last_scn: began.scn };
        self.transactions.insert(context.id, transaction);
        self.emit_at(context.id, began, Body::Start { is_ddl }, false);
    }

    pub fn emit(&mut self, session: SessionId, body: Body, partial_xid: bool) {
        let stamp = if body.shares_address() {
            self.clock.stamp()
        } else {
            self.switch_if_full(self.transactions[&session].thread);
            self.next_stamp(Tie::ChangesOf(session), true)
        };
        self.emit_at(session, stamp, body, partial_xid);
    }

    fn next_stamp(&mut self, tie: Tie, may_tie: bool) -> Stamp {
        let stamp = if may_tie && self.clock.tie == Some(tie) && self.rng.bool() {
            self.clock.stamp()
        } else {
            self.clock.tick()
        };
        self.clock.tie = Some(tie);
        stamp
    }

    fn emit_at(&mut self, session: SessionId, stamp: Stamp, body: Body, partial_xid: bool) {
        let transaction = self.transactions.get_mut(&session).expect("a transaction is open");
        let record = Record::new(stamp, transaction.origin.clone(), body, partial_xid);
        let thread = transaction.thread;
        transaction.last_scn = stamp.scn;
        match &mut transaction.strand {
            Some(strand) if strand.len() < STRAND_RECORDS => strand.push(record),
            _ => {
                self.flush_strand(session);
                self.redo.append(thread, record);
            }
        }
    }

    pub fn flush_strand(&mut self, session: SessionId) {
        let transaction = self.transactions.get_mut(&session).expect("a transaction is open");
        for record in transaction.strand.take().into_iter().flatten() {
            self.redo.append(transaction.thread, record);
        }
    }

    /// Changes the row and writes the step's ordinary redo.
    pub fn apply(&mut self, context: &Context, step: Step) -> Result<()> {
        let changes = self.redo_for(&step);
        self.apply_as(context, step, changes)
    }

    pub fn apply_as(&mut self, context: &Context, step: Step, changes: Vec<RowChange>) -> Result<()> {
        let identity = step.row().identity;
        let data = self.data_mut(&step.table);
        // A real session would wait, which would hang a test that drives both from one thread.
        if data.is_locked_against(identity, context.id) {
            return raise(54);
        }
        data.write(identity, context.id, step.after.clone());
        self.begin(context, false);
        self.transactions.get_mut(&context.id).expect("it has begun").steps.push(step);
        for change in changes {
            self.emit(context.id, Body::Change(change), false);
        }
        Ok(())
    }

    /// Checks the immediate or the deferred keys against the steps from `first` on.
    pub fn check_keys(&self, session: SessionId, first: usize, deferred: bool) -> Result<()> {
        let Some(transaction) = self.transactions.get(&session) else {
            return Ok(());
        };
        let mine = Reader::Session(session);
        for step in &transaction.steps[first..] {
            let data = &self.data[&step.table.id];
            for key in step.table.keys.iter().filter(|key| key.kind != KeyKind::Index && key.deferred == deferred) {
                let is_touched = step.before.is_none() || key.columns.iter().any(|id| step.set.contains(id));
                let Some(stored) = data.get(step.row().identity, mine).filter(|_| is_touched) else {
                    continue;
                };
                let values = key_of(&key.columns, &stored.row);
                if values.iter().all(Value::is_null) {
                    continue;
                }
                for rival in data.rivals(&key.columns, stored) {
                    if data.is_locked_against(rival, session) {
                        return raise(54);
                    }
                    if data.get(rival, mine).is_some_and(|rival| key_of(&key.columns, &rival.row) == values) {
                        return fail(1, format!("unique constraint ({}.{}) violated", step.table.owner, key.name));
                    }
                }
            }
        }
        Ok(())
    }

    /// Undoes steps, newest first, until `kept` are left.
    pub fn undo_to(&mut self, session: SessionId, kept: usize) {
        if self.step_count(session) <= kept {
            return;
        }
        let partial_xid = self.chance(self.options.quirks.partial_xids);
        self.undo_steps(session, kept, partial_xid);
        if self.chance(self.options.quirks.phantom_rollbacks) {
            self.emit(session, Body::PhantomRollback, true);
        }
    }

    fn undo_steps(&mut self, session: SessionId, kept: usize, partial_xid: bool) {
        let steps = self.transactions.get_mut(&session).expect("a transaction is open").steps.split_off(kept);
        // The rows of one array insert are undone in the order in which they came.
        for step in steps.chunk_by(|_, next| next.joins_previous).rev().flatten() {
            let data = self.data_mut(&step.table);
            data.undo(step.row().identity);
            if step.before.is_none() {
                data.free_slot(step.row().slot);
            }
            for change in self.undo_for(step) {
                self.emit(session, Body::Change(change), partial_xid);
            }
        }
    }

    pub fn rollback(&mut self, session: SessionId) {
        if self.transactions.contains_key(&session) {
            let partial_xid = self.chance(self.options.quirks.partial_xids);
            self.undo_steps(session, 0, partial_xid);
            let stamp = self.clock.tick();
            self.end(session, stamp, Body::Rollback, partial_xid);
        }
    }

    /// The commit SCN, if there was anything to commit.
    pub fn commit(&mut self, context: &Context) -> Result<Option<Scn>> {
        if !self.transactions.contains_key(&context.id) {
            return Ok(None);
        }
        if let Err(cause) = self.settle_reservations(context).and_then(|()| self.check_keys(context.id, 0, true)) {
            self.rollback(context.id);
            return fail(2091, format!("transaction rolled back\n{cause}"));
        }
        let is_past_own_redo = self.transactions[&context.id].last_scn < self.clock.scn;
        let stamp = self.next_stamp(Tie::CommitsOn(context.thread), is_past_own_redo);
        let Transaction { origin, steps, .. } = self.end(context.id, stamp, Body::Commit, false);
        let floor = if self.options.keep_history { 0 } else { self.clock.undo_floor().min(stamp.scn - 1) };
        for step in steps {
            let data = self.data_mut(&step.table);
            data.commit(step.row().identity, stamp.scn);
            data.expire(floor);
            if step.after.is_none() {
                data.free_slot(step.row().slot);
            }
            if self.options.keep_history {
                self.history.record(stamp.scn, origin.xid, step);
            }
        }
        if self.chance(self.options.quirks.stray_rows) {
            self.write_stray_rows(context.thread, context.container);
        }
        Ok(Some(stamp.scn))
    }

    fn end(&mut self, session: SessionId, stamp: Stamp, body: Body, partial_xid: bool) -> Transaction {
        self.flush_strand(session);
        self.emit_at(session, stamp, body, partial_xid);
        let transaction = self.transactions.remove(&session).expect("a transaction is open");
        self.containers[transaction.origin.container].end_transaction(transaction.origin.xid);
        self.switch_if_full(transaction.thread);
        transaction
    }

    pub fn disconnect(&mut self, session: SessionId) {
        self.rollback(session);
        self.links.remove(&session);
    }
}
