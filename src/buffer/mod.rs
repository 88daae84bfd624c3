//! Holds each transaction's statements until it ends, within a memory budget.
//!
//! Statements are kept as mined and read only at the commit, so work that is rolled back costs a copy
//! and no more, and a fault in a transaction that never commits stops nothing.
//!
//! No transaction is ever given up for its age or size. One leaves when its COMMIT or ROLLBACK is read;
//! until then it holds the restart position back, so what is buffered can always be mined again.

mod cipher;
mod queue;
mod scratch;
mod spill;
mod stack;
mod transaction;

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use foldhash::HashMap;

pub use queue::Queue;
pub use scratch::Scratch;
pub use spill::{BLOCK_BYTES, Block, Spill};
pub use stack::{Header, Stack};
pub use transaction::Transaction;

use crate::error::Result;
use crate::model::{Address, Origin, Scn, Xid};

/// Two containers can use the same XID at once, so the container's number is part of the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TransactionId {
    pub container: u16,
    pub xid: Xid,
}

pub struct Buffer {
    open: HashMap<TransactionId, Box<Transaction>>,
    /// The latest transaction of each undo slot, for rows that name only the slot.
    slots: HashMap<(u16, u32), Xid>,
    pub spill: Spill,
    /// Where the window in hand began. The next begins no earlier.
    pub window_start: Scn,
    memory_bytes: usize,
    memory_budget: usize,
}

impl Buffer {
    pub fn new(memory_budget: usize, spill_dir: PathBuf) -> Self {
        let (open, slots, window_start) = Default::default();
        Self { open, slots, window_start, spill: Spill::new(spill_dir), memory_bytes: 0, memory_budget }
    }

    /// Completes a partial XID from the open transaction of its slot, if there is one.
    pub fn resolve(&self, id: TransactionId) -> Option<TransactionId> {
        if !id.xid.is_partial() {
            return Some(id);
        }
        self.slots.get(&(id.container, id.xid.slot())).map(|&xid| TransactionId { xid, ..id })
    }

    /// Runs `change` on the transaction, which is opened if need be, and keeps to the budget.
    #[inline]
    pub fn update(
        &mut self,
        id: TransactionId,
        change: impl FnOnce(&mut Transaction, &mut Spill) -> Result<()>,
    ) -> Result<()> {
        let mut superseded = None;
        let transaction = match self.open.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                superseded = self.slots.insert((id.container, id.xid.slot()), id.xid);
                entry.insert(Box::default())
            }
        };
        self.memory_bytes -= transaction.statements.memory_bytes();
        let outcome = change(transaction, &mut self.spill);
        self.memory_bytes += transaction.statements.memory_bytes();
        outcome?;
        if let Some(xid) = superseded {
            // A slot holds one transaction at a time, so the doubt about the last one is settled.
            self.discard_if(TransactionId { xid, ..id }, |old| old.may_be_rolled_back || old.is_empty());
        }
        if self.memory_bytes > self.memory_budget {
            self.spill_largest()?;
        }
        Ok(())
    }

    /// Hands over a transaction. Its spilled part stays on disk until `Stack::release`.
    pub fn take(&mut self, id: TransactionId) -> Option<Box<Transaction>> {
        let transaction = self.open.remove(&id)?;
        if let Entry::Occupied(slot) = self.slots.entry((id.container, id.xid.slot()))
            && *slot.get() == id.xid
        {
            slot.remove();
        }
        self.memory_bytes -= transaction.statements.memory_bytes();
        Some(transaction)
    }

    /// In an online log, a ROLLBACK row with a partial XID and no address can follow a rollback to a
    /// savepoint, and the transaction goes on. A real one comes after an undo row for every change.
    pub fn roll_back(&mut self, named: TransactionId, row: &Origin) {
        let Some(id) = self.resolve(named) else { return };
        if !named.xid.is_partial() || row.address != Address::ZERO {
            self.discard_if(id, |_| true);
        } else if let Some(transaction) = self.open.get_mut(&id) {
            transaction.may_be_rolled_back = true;
        }
    }

    /// RESETLOGS ends what was open, perhaps with no ROLLBACK row. A prepared transaction survives it, and keeps its slot.
    pub fn enter_incarnation(&mut self, resetlogs_scn: Scn) {
        for transaction in self.open.values_mut() {
            transaction.may_be_rolled_back |= transaction.first.is_some_and(|(row, _)| row.scn < resetlogs_scn);
        }
    }

    fn discard_if(&mut self, id: TransactionId, is_over: impl Fn(&Transaction) -> bool) {
        if self.open.get(&id).is_some_and(|transaction| is_over(transaction))
            && let Some(transaction) = self.take(id)
        {
            transaction.statements.release(&mut self.spill);
        }
    }

    /// Frees half the budget at a time, so that the sort is rare.
    fn spill_largest(&mut self) -> Result<()> {
        let mut stacks: Vec<_> = self.open.values_mut().map(|transaction| &mut transaction.statements).collect();
        stacks.sort_unstable_by_key(|stack| stack.memory_bytes());
        while self.memory_bytes > self.memory_budget / 2
            && let Some(stack) = stacks.pop()
        {
            self.memory_bytes -= stack.memory_bytes();
            stack.spill(&mut self.spill)?;
        }
        Ok(())
    }

    /// The transactions that hold something to publish.
    pub fn pending(&self) -> impl Iterator<Item = (&TransactionId, &Transaction)> {
        self.open
            .iter()
            .map(|(id, transaction)| (id, &**transaction))
            .filter(|(_, transaction)| !transaction.is_empty())
    }

    /// The SCN from which mining would find all of those again.
    ///
    /// A transaction that has undone everything counts too, until a restart would pass its last undo row.
    /// Otherwise that could read half of a statement, which no undo row would then match.
    pub fn oldest_restart(&self) -> Option<Scn> {
        let restart_of = |transaction: &Transaction| transaction.first.map(|(_, restart_scn)| restart_scn);
        let mut oldest = self.pending().filter_map(|(_, transaction)| restart_of(transaction)).min();
        let mut emptied: Vec<_> = self.open.values().filter(|it| it.first.is_some() && it.is_empty()).collect();
        emptied.sort_unstable_by_key(|transaction| Reverse(transaction.last_undo));
        for transaction in emptied {
            if transaction.last_undo >= oldest.unwrap_or(Scn::MAX).min(self.window_start) {
                oldest = oldest.into_iter().chain(restart_of(transaction)).min();
            }
        }
        oldest
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }
}
