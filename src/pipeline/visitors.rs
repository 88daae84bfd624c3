//! Finds the rows that came to a deferrable key and left again, while another row held it throughout.
//!
//! The redo does not mention that other row, and the visitor's tombstone would erase it. So Oracle is asked
//! whether the key has a row at the commit. If it has, the visitor's delete counts as partial, and the key
//! is read afresh.

use std::path::Path;
use std::sync::Arc;

use super::completion::{BATCH_ROWS, Past};
use super::key_order::identity;
use super::tables::Tables;
use crate::buffer::Scratch;
use crate::error::Result;
use crate::model::Change;
use crate::redo::Shape;

pub struct Visitors<'a> {
    commit: Past<'a>,
    /// Changes by which a row gave up a key that it took in this transaction, each with its statement.
    departures: Vec<(Arc<Shape>, u64, Change)>,
    /// The statements among those whose key has a row at the commit, or may have.
    occupied: Scratch,
}

impl<'a> Visitors<'a> {
    pub fn new(past: Past<'a>, dir: &Path) -> Self {
        Self {
            commit: Past { commit_scn: past.commit_scn.next(), ..past },
            departures: vec![],
            occupied: Scratch::new(dir),
        }
    }

    pub fn note(&mut self, statement: u64, shape: &Arc<Shape>, change: &Change, tables: &mut Tables) -> Result<()> {
        let mut key = Change { origin: change.origin, ..Change::holding(change.old(), shape.key.iter().copied()) };
        key.before = key.after.clone();
        self.departures.push((shape.clone(), statement, key));
        if self.departures.len() < BATCH_ROWS { Ok(()) } else { self.ask(tables) }
    }

    pub fn finish(mut self, tables: &mut Tables) -> Result<Scratch> {
        self.ask(tables).map(|()| self.occupied)
    }

    fn ask(&mut self, tables: &mut Tables) -> Result<()> {
        let mut departures = std::mem::take(&mut self.departures);
        let Some(lookup) = &mut tables.lookup else { return Ok(()) };
        departures.sort_by_key(|(shape, ..)| Arc::as_ptr(shape));
        for departures in departures.chunk_by(|(one, ..), (other, ..)| Arc::ptr_eq(one, other)) {
            let (shape, keys) = (&departures[0].0, Vec::from_iter(departures.iter().map(|(.., key)| key)));
            let rows = self.commit.rows(lookup, shape, &shape.key, &keys)?;
            let held = rows.map(|rows| Vec::from_iter(rows.iter().map(|(row, _)| identity(shape, row))));
            for (_, statement, key) in departures {
                if held.as_ref().is_none_or(|held| held.contains(&identity(shape, key.old()))) {
                    self.occupied.put(&statement.to_be_bytes(), &true)?;
                }
            }
        }
        Ok(())
    }
}
