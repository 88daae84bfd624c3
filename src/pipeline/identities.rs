//! Tells the rows of an index-organized table apart, though they have no ROWID.
//!
//! Its key is checked after each statement, so of two rows that hold one key, the earlier gives it up
//! first. What the redo does not say is whether there was an earlier one: `1 -> 2, 2 -> 3` is a shift
//! of two rows, or two moves of one. Other columns may settle that. If not, Oracle is asked whether the
//! key had a row just before the commit.

use std::path::Path;
use std::sync::Arc;

use super::completion::Past;
use super::key_order::{changes_key, identity};
use super::tables::Tables;
use crate::buffer::Scratch;
use crate::error::Result;
use crate::model::{Change, Op, RowId};
use crate::oracle::keys_per_query;
use crate::redo::Shape;
use crate::schema::TableRef;

/// A pass over a transaction that finds the keys which rows took while another still held them.
pub struct Survey<'a> {
    past: Past<'a>,
    /// By each key that has come up: the row that took it, while that is all that has happened to it.
    takers: Scratch,
    /// Changes that give up such a key, and may or may not be of its taker.
    doubts: Vec<(Arc<Shape>, Change)>,
    occupied: Scratch,
    /// The tables of which Oracle could not say. Their changes are partial, so that their keys are read afresh.
    unknown: Vec<TableRef>,
}

impl<'a> Survey<'a> {
    pub fn new(past: Past<'a>, dir: &Path) -> Self {
        let (takers, occupied) = (Scratch::new(dir), Scratch::new(dir));
        Self { past, takers, doubts: vec![], occupied, unknown: vec![] }
    }

    pub fn note(&mut self, shape: &Arc<Shape>, change: &Change, tables: &mut Tables) -> Result<()> {
        if !shape.table.index_organized {
            return Ok(());
        }
        let moves = changes_key(shape, change);
        // A move between partitions is a delete and an insert.
        let may_overlap = moves || change.op != Op::Update && (shape.table.partitioned || shape.key_is_deferrable);
        if change.op != Op::Create {
            let key = identity(shape, change.old());
            if let Some(Some::<Change>(taker)) = self.takers.get(&key)?.filter(|_| may_overlap) {
                let mut shared = 0..taker.after.len().min(change.before.len());
                if shared.any(|at| taker.new_row().contradicts(&change.old(), at)) {
                    self.occupied.put(&key, &true)?;
                } else {
                    self.doubts.push((shape.clone(), change.clone()));
                }
            }
            self.takers.put(&key, &None::<Change>)?;
        }
        if moves || change.op == Op::Create {
            let key = identity(shape, change.new_row());
            if self.takers.get::<Option<Change>>(&key)?.is_none() {
                self.takers.put(&key, &may_overlap.then_some(change))?;
            }
        }
        if self.doubts.len() >= keys_per_query(shape) { self.settle(tables) } else { Ok(()) }
    }

    /// Asks about the doubts so far, one query a table. A replay takes each for two moves of one row.
    pub fn settle(&mut self, tables: &mut Tables) -> Result<()> {
        let mut doubts = std::mem::take(&mut self.doubts);
        let Some(lookup) = &mut tables.lookup else { return Ok(()) };
        doubts.sort_by_key(|(shape, _)| Arc::as_ptr(shape));
        for doubts in doubts.chunk_by(|(one, _), (other, _)| Arc::ptr_eq(one, other)) {
            let (shape, changes) = (&doubts[0].0, Vec::from_iter(doubts.iter().map(|(_, change)| change)));
            let Some(rows) = self.past.rows(lookup, shape, &shape.key, &changes)? else {
                self.unknown.push(shape.id);
                continue;
            };
            rows.iter().try_for_each(|(row, _)| self.occupied.put(&identity(shape, row), &true))?;
        }
        Ok(())
    }
}

/// Gives each row a ROW_ID of its own for the length of one pass.
pub struct Identities<'a> {
    survey: &'a Survey<'a>,
    /// By key: the rows that hold it, the earliest first.
    holders: Scratch,
    rows: u64,
}

impl<'a> Identities<'a> {
    pub fn new(survey: &'a Survey, dir: &Path) -> Self {
        Self { survey, holders: Scratch::new(dir), rows: 0 }
    }

    pub fn assign(&mut self, shape: &Shape, change: &mut Change) -> Result<()> {
        if !shape.table.index_organized {
            return Ok(());
        }
        let (moves, mut row) = (changes_key(shape, change), self.new_row());
        if change.op != Op::Create {
            let key = identity(shape, change.old());
            let mut holders = self.holders.get::<Vec<u64>>(&key)?.filter(|rows| !rows.is_empty()).unwrap_or(vec![row]);
            row = if moves || change.op == Op::Delete { holders.remove(0) } else { holders[0] };
            self.holders.put(&key, &holders)?;
        }
        if moves || change.op == Op::Create {
            let key = identity(shape, change.new_row());
            let mut holders: Vec<u64> = match self.holders.get(&key)? {
                Some(holders) => holders,
                None => self.survey.occupied.get::<bool>(&key)?.map(|_| self.new_row()).into_iter().collect(),
            };
            holders.push(row);
            self.holders.put(&key, &holders)?;
        }
        change.origin.row_id = RowId::parse(format!("row-{row:014}").as_bytes());
        change.is_partial |= self.survey.unknown.contains(&shape.id);
        Ok(())
    }

    fn new_row(&mut self) -> u64 {
        self.rows += 1;
        self.rows
    }
}
