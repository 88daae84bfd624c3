//! Reads the next ranges of a table over several connections, and gives their rows in order.

use std::cell::Cell;

use crate::config::Config;
use crate::error::{Result, Stage};
use crate::model::{Change, Image, Origin, RowId};
use crate::oracle::{KeyRange, Lookup, RowQuery, Rows, Session, require_unchanged};
use crate::redo::Shape;

const MAX_RANGE_ROWS: u64 = 50_000;

pub struct Scanner {
    pub lookups: Vec<Lookup>,
    /// A range should fit in this, or its connection has to wait for the ones before it.
    range_bytes: usize,
}

impl Scanner {
    pub fn new(lookup: &Lookup, config: &Config) -> Self {
        let lookups = (0..config.capture.snapshot_connections.get()).map(|_| lookup.another()).collect();
        Self { lookups, range_bytes: config.buffer.memory.as_u64() as usize / 8 }
    }

    /// How many rows of this size make a range.
    pub fn range_rows(&self, row_bytes: usize) -> u64 {
        ((self.range_bytes / row_bytes.max(1)) as u64).clamp(1, MAX_RANGE_ROWS)
    }

    /// Reads a range of so many rows on each connection, or without key ranges the whole table. Says
    /// whether that reached its end.
    pub fn scan(
        &mut self,
        shape: &Shape,
        moment: &Origin,
        mut after: Option<Change>,
        range_rows: u64,
        mut give: impl FnMut(&Rows) -> Result<()>,
    ) -> Result<bool> {
        let (columns, has_ranges) = (shape.readable(), shape.has_key_ranges());
        let query = RowQuery { shape, columns: &columns, scn: moment.scn };
        std::thread::scope(|scope| {
            let (mut ranges, mut is_last) = (vec![], false);
            for lookup in &mut self.lookups {
                let find_end =
                    |session: &dyn Session| query.key_after(session, after.as_ref().map(Change::new_row), range_rows);
                let through = if has_ranges { lookup.read_table(shape, moment, find_end)? } else { None };
                let (after, (sender, batches)) = (
                    std::mem::replace(&mut after, through.clone()),
                    crossbeam_channel::bounded(self.range_bytes / Rows::BATCH_BYTES + 1),
                );
                is_last = through.is_none();
                ranges.push(batches);
                scope.spawn(move || {
                    let [after, through] = [&after, &through].map(|key| key.as_ref().map(Change::new_row));
                    let send =
                        |rows| sender.send(rows).map_err(|_| Stage::Output.retry("the rows are no longer wanted"));
                    let range = has_ranges.then_some(KeyRange { after, through });
                    read_range(lookup, query, moment, range, |rows| send(Ok(rows)))
                        .or_else(|error| send(Err(error)))
                        .ok();
                });
                if is_last {
                    break;
                }
            }
            ranges.into_iter().flatten().try_for_each(|rows| give(&rows?)).map(|()| is_last)
        })
    }

    /// The rows that have these keys.
    pub fn find(&mut self, shape: &Shape, moment: &Origin, keys: &[(Image, RowId)]) -> Result<Rows> {
        let query = RowQuery { shape, columns: &shape.readable(), scn: moment.scn };
        self.lookups[0].read_table(shape, moment, |session| query.find(session, keys))
    }
}

/// Rows are given before the query ends, so it is checked before the first, and never run a second time.
fn read_range(
    lookup: &mut Lookup,
    query: RowQuery,
    moment: &Origin,
    range: Option<KeyRange>,
    give: impl Fn(Rows) -> Result<()>,
) -> Result<()> {
    let has_given = Cell::new(false);
    lookup.read_table(query.shape, moment, |session| {
        if has_given.get() {
            return Err(Stage::Oracle.retry("the session was lost while a table was read"));
        }
        query.scan(session, range, |rows| {
            if !has_given.get() {
                require_unchanged(session, &query.shape.table, moment)?;
            }
            has_given.set(true);
            give(rows)
        })
    })
}
