//! Goes through a table step by step, and says of each key how it stands in the topic.

use std::sync::Arc;

use super::scan::Scanner;
use crate::buffer::Queue;
use crate::config::Config;
use crate::error::{Result, Stage};
use crate::kafka::{Mirror, Outcome};
use crate::model::{Change, Image, Origin, RowId, Task, TaskKind};
use crate::redo::Shape;

/// How many of the topic's records are read before anything else gets a turn.
pub const RECORDS_PER_STEP: u64 = 200_000;

pub struct Walk {
    pub shape: Arc<Shape>,
    /// Without one, every row is missing.
    pub mirror: Option<Mirror>,
    /// The last key that is done. Only key ranges have one.
    pub last: Option<Change>,
    /// Of the rows read last. The first guess is high, since a small range costs little.
    row_bytes: usize,
}

pub enum Found<'a> {
    Key(Outcome, Image<'a>, RowId),
    /// So many further rows are done, up to this key.
    Progress(usize, Option<Image<'a>>),
}

impl Walk {
    pub fn new(shape: Arc<Shape>, mirror: Option<Mirror>, last: Option<Change>) -> Self {
        Self { row_bytes: if shape.has_large { 64 << 10 } else { 2 << 10 }, shape, mirror, last }
    }

    /// The last key, in a row of another version of the table.
    pub fn last_key_in(&self, shape: &Shape) -> Option<Change> {
        let mut task = Task::new(shape.table.name.clone(), TaskKind::Repair);
        task.reach(&self.shape.key, self.last.as_ref()?.new_row());
        task.last_key(&shape.key, shape.table.columns.len()).filter(|_| shape.has_key_ranges())
    }

    /// Reads on as of a moment, up to which the mirror has been read. Says whether the table is done.
    /// After an error, a walk can go on only over key ranges.
    pub fn step(
        &mut self,
        scanner: &mut Scanner,
        moment: &Origin,
        config: &Config,
        mut visit: impl FnMut(Found) -> Result<()>,
    ) -> Result<bool> {
        let Self { shape, mirror, last, row_bytes } = self;
        let (columns, has_ranges) = (shape.readable(), shape.has_key_ranges());
        let identity = mirror.as_ref().filter(|_| !has_ranges).map(|mirror| mirror.identity.clone());
        let mut unsorted = Queue::new(&config.buffer.spill_dir, config.sort_bytes());
        let mut compare = |row: Image, row_id, visit: &mut dyn FnMut(Found) -> Result<()>| {
            let extra = |key: Image| visit(Found::Key(Outcome::Extra, key, RowId::PLACEHOLDER));
            let outcome =
                mirror.as_mut().map_or(Ok(Outcome::Missing), |mirror| mirror.compare(row, &columns, extra))?;
            visit(Found::Key(outcome, row, row_id))
        };
        let (mut key, mut previous) = (vec![], vec![]);
        last.iter().for_each(|last| shape.write_sorted(&shape.key, last.new_row(), &mut previous));

        let is_done = scanner.scan(shape, moment, last.clone(), scanner.range_rows(*row_bytes), |rows| {
            for (row, row_id) in rows.iter() {
                if let Some(identity) = &identity {
                    shape.write_sorted(identity, row, &mut key);
                    unsorted.push(&key, &(Change::holding(row, columns.iter().copied()), row_id))?;
                    continue;
                }
                if has_ranges {
                    shape.write_sorted(&shape.key, row, &mut key);
                    require_rising(shape, &previous, &key)?;
                    std::mem::swap(&mut key, &mut previous);
                }
                compare(row, row_id, &mut visit)?;
            }
            let (count, Some((row, _))) = (rows.iter().len(), rows.iter().last()) else { return Ok(()) };
            *row_bytes = rows.bytes() / count;
            *last = has_ranges.then(|| Change::holding(row, shape.key.iter().copied()));
            visit(Found::Progress(count, has_ranges.then_some(row)))
        })?;
        while let Some((_, (row, row_id))) = unsorted.pop_if::<(Change, RowId)>(|_| true)? {
            compare(row.new_row(), row_id, &mut visit)?;
        }
        if let Some(mirror) = mirror.as_mut().filter(|_| is_done) {
            mirror.finish(|key| visit(Found::Key(Outcome::Extra, key, RowId::PLACEHOLDER)))?;
        }
        Ok(is_done)
    }
}

/// In another order, changes would be left out for rows that have been read already.
#[inline]
fn require_rising(shape: &Shape, previous: &[u8], key: &[u8]) -> Result<()> {
    if previous <= key {
        return Ok(());
    }
    Err(Stage::Schema
        .stop(format!("Oracle does not sort the key of {} in binary order", shape.table.name))
        .with_remedy("Give the key's columns the BINARY collation, or exclude the table"))
}
