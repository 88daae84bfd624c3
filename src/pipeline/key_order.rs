//! Puts events in an order in which no key has two holders.
//!
//! Oracle checks a key at the end of a statement, or of the transaction. So in `SET id = id + 1` one
//! row takes key 2 before another gives it up, and published in that order, the second row's tombstone
//! would erase the first. A pass over the transaction finds each such taker. Its events then wait, in
//! order, until just after the delete of the other holder.

use std::path::Path;

use crate::buffer::Scratch;
use crate::error::Result;
use crate::model::{Cell, Change, Image, Op, RowId};
use crate::redo::Shape;

/// Whether this change could give a key a second holder. Moving between partitions is a delete and an insert.
#[inline]
pub fn may_share_key(shape: &Shape, change: &Change, follows_delete: bool) -> bool {
    match change.op {
        Op::Create => !shape.key.is_empty() && (shape.key_is_deferrable || follows_delete && shape.table.partitioned),
        _ => changes_key(shape, change),
    }
}

#[inline]
pub fn changes_key(shape: &Shape, change: &Change) -> bool {
    change.op == Op::Update
        && shape
            .key
            .iter()
            .any(|&at| change.before[at] != change.after[at] && change.old().contradicts(&change.new_row(), at))
}

/// Names a key of a table within one transaction.
pub fn identity(shape: &Shape, image: Image) -> Vec<u8> {
    let mut identity = shape.id.0.to_be_bytes().to_vec();
    image.write_identity(&shape.key, &mut identity);
    identity
}

pub struct Plan {
    /// By key: the rows that took it in this transaction and still hold it, and in which statement.
    takers: Scratch,
    /// By statement: the later one that its new key must wait for.
    waits: Scratch,
    /// As `Visitors` gives it.
    pub occupied: Scratch,
    statements: u64,
}

impl Plan {
    pub fn new(dir: &Path) -> Self {
        Self { takers: Scratch::new(dir), waits: Scratch::new(dir), occupied: Scratch::new(dir), statements: 0 }
    }

    /// Returns the statement's number if its row gives up a deferrable key that it took in this transaction.
    pub fn note(&mut self, shape: &Shape, change: &Change) -> Result<Option<u64>> {
        self.statements += 1;
        if shape.key.is_empty() {
            return Ok(None);
        }
        let mut departure = None;
        let (moves, row_id) = (changes_key(shape, change), change.origin.row_id);
        if moves || change.op == Op::Delete {
            let key = identity(shape, change.old());
            let mut takers: Vec<(RowId, u64)> = self.takers.take(&key)?.unwrap_or_default();
            if let Some(own) = takers.iter().position(|(taker, _)| taker.may_be(&row_id)) {
                takers.remove(own);
                departure = Some(self.statements).filter(|_| shape.key_is_deferrable);
            }
            takers.iter().try_for_each(|(_, statement)| self.waits.put(&statement.to_be_bytes(), &self.statements))?;
            if !takers.is_empty() {
                self.takers.put(&key, &takers)?;
            }
        }
        if moves || change.op == Op::Create {
            let key = identity(shape, change.new_row());
            let mut takers: Vec<(RowId, u64)> = self.takers.get(&key)?.unwrap_or_default();
            takers.push((row_id, self.statements));
            self.takers.put(&key, &takers)?;
        }
        Ok(departure)
    }

    /// Whether the key that this statement gives up ends with a row that the transaction did not put there.
    fn has_bystander(&self, statement: u64, shape: &Shape, change: &Change) -> Result<bool> {
        Ok(self.occupied.get::<bool>(&statement.to_be_bytes())?.is_some()
            && self.takers.get::<Vec<(RowId, u64)>>(&identity(shape, change.old()))?.is_none())
    }
}

pub struct KeyOrder<'a> {
    plan: &'a Plan,
    /// By key and row: the statement that it waits for.
    waiting: Scratch,
    /// By statement: the events that follow its delete.
    held: Scratch,
}

impl<'a> KeyOrder<'a> {
    pub fn new(plan: &'a Plan, dir: &Path) -> Self {
        Self { plan, waiting: Scratch::new(dir), held: Scratch::new(dir) }
    }

    /// Gives the events that are due with the `statement`th change, counted from 1.
    pub fn pass(
        &mut self,
        statement: u64,
        shape: &Shape,
        change: &Change,
        mut give: impl FnMut(&Change, Op) -> Result<()>,
    ) -> Result<()> {
        let holder = |change: &Change| [identity(shape, change.new_row()), change.origin.row_id.0.to_vec()].concat();
        let moves = changes_key(shape, change);
        if moves || change.op == Op::Delete {
            match self.plan.has_bystander(statement, shape, change)? {
                true => give(&Change { is_partial: true, ..change.clone() }, Op::Delete)?,
                false => give(change, Op::Delete)?,
            }
            for (op, mut waiter) in self.held.take::<Vec<(Op, Change)>>(&statement.to_be_bytes())?.unwrap_or_default() {
                self.waiting.take::<u64>(&holder(&waiter))?;
                // A column may have been added while the transaction was open.
                waiter.before.resize(change.after.len(), Cell::Missing);
                waiter.after.resize(change.after.len(), Cell::Missing);
                give(&waiter, op)?;
            }
        }
        let (op, until): (_, Option<u64>) = match change.op {
            Op::Delete => return Ok(()),
            Op::Update if !moves && self.waiting.is_empty() => (Op::Update, None),
            Op::Update if !moves => (Op::Update, self.waiting.get(&holder(change))?),
            _ => (Op::Create, self.plan.waits.get(&statement.to_be_bytes())?),
        };
        let Some(until) = until else { return give(change, op) };
        let mut held: Vec<(Op, Change)> = self.held.get(&until.to_be_bytes())?.unwrap_or_default();
        held.push((op, change.clone()));
        self.held.put(&until.to_be_bytes(), &held)?;
        self.waiting.put(&holder(change), &until)
    }
}
