//! Fills in the columns that the redo leaves out: those not logged, and LOBs that did not change.
//!
//! A transaction locks each row from its first change until it commits. So the row as committed just
//! before that commit is the row that the first change began from, whatever others did later. Every
//! further change begins from the result of the one before, which is kept here. Reading the row as of
//! the commit, or as it is now, would be wrong for all but the last.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::doubts::may_begin_move;
use super::emit::locate;
use super::key_order::{changes_key, identity};
use super::tables::Tables;
use crate::buffer::Scratch;
use crate::error::{Error, Result, Stage};
use crate::model::{Cell, Change, Image, Op, Scn};
use crate::monitor::Monitor;
use crate::oracle::{Lookup, Rows, is_past_undo};
use crate::redo::{Shape, apply_edits};
use crate::schema::ColumnType;

pub const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 4 << 20;
/// A row whose LOBs must be read counts as this large, since its size is not known beforehand.
const LOB_ROW_BYTES: usize = BATCH_BYTES / 8;

/// The tables as they were just before a commit.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    pub commit_scn: Scn,
    pub monitor: &'a Monitor,
    /// Whether a change that cannot be completed goes on as partial, or stops everything.
    pub allows_partial: bool,
}

pub struct Completion<'a> {
    past: Past<'a>,
    /// By key: the rows that this transaction has changed, as they now are.
    changed: Scratch,
    /// The last change, if it may be the first half of a move between partitions.
    departed: Option<Change>,
    batch: Vec<(Arc<Shape>, Change)>,
    batch_bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    /// It came by its key in this transaction, so another row may still have the same.
    is_newcomer: bool,
    row: Change,
}

/// Settles what needs no reading, and says whether anything still does.
#[inline]
pub fn is_incomplete(shape: &Shape, change: &mut Change) -> bool {
    let mut is_incomplete = false;
    for (at, column) in shape.published.as_deref().unwrap_or(shape).table.stored() {
        let (before, after) = (change.before[at], &mut change.after[at]);
        if (change.op == Op::Create || before.is_known()) && (change.op == Op::Delete || after.is_known()) {
            continue;
        }
        match column.kind {
            ColumnType::Other(_) => continue,
            // An insert leaves out XML columns, and any document follows it.
            ColumnType::Xml if change.op == Op::Create && *after == Cell::Missing => *after = Cell::Null,
            _ => {}
        }
        is_incomplete |= lacks_old(shape, change, at)
            || change.op != Op::Delete && matches!(change.after[at], Cell::Missing | Cell::Lost);
    }
    is_incomplete
}

/// The old value of a LOB or LONG is never published.
fn lacks_old(shape: &Shape, change: &Change, at: usize) -> bool {
    let kind = &shape.column(at).kind;
    change.op != Op::Create && change.before[at] == Cell::Missing && !kind.is_large() && !kind.is_long()
}

impl Past<'_> {
    /// The rows that these changes began from, or `None` if Oracle can no longer show them.
    pub fn rows(
        self,
        lookup: &mut Lookup,
        shape: &Shape,
        columns: &[usize],
        changes: &[&Change],
    ) -> Result<Option<Rows>> {
        match lookup.rows_at(shape, columns, changes, self.commit_scn.previous()) {
            Ok(rows) => {
                self.monitor.rows_looked_up(rows.iter().len());
                Ok(Some(rows))
            }
            // The table or a column may also have been dropped or renamed since.
            Err(error) if is_past_undo(&error) || matches!(error.ora(), Some(904 | 942)) => match self.allows_partial {
                true => Ok(None),
                false => Err(locate(incomplete(error.message()), shape, &changes[0].origin)),
            },
            Err(error) => Err(locate(error, shape, &changes[0].origin)),
        }
    }
}

impl<'a> Completion<'a> {
    pub fn new(past: Past<'a>, dir: &Path) -> Self {
        Self { past, changed: Scratch::new(dir), departed: None, batch: vec![], batch_bytes: 0 }
    }

    /// Takes the next change. Completed changes go to `give` in order, a batch at a time.
    pub fn push(
        &mut self,
        shape: &Arc<Shape>,
        change: &mut Change,
        tables: &mut Tables,
        give: impl FnMut(&Arc<Shape>, &Change) -> Result<()>,
    ) -> Result<()> {
        if self.batch.len() >= BATCH_ROWS || self.batch_bytes >= BATCH_BYTES {
            self.flush(tables, false, give)?;
        }
        self.batch_bytes +=
            change.bytes.len() + if is_incomplete(shape, change) && shape.has_large { LOB_ROW_BYTES } else { 0 };
        self.batch.push((shape.clone(), std::mem::take(change)));
        Ok(())
    }

    pub fn finish(&mut self, tables: &mut Tables, give: impl FnMut(&Arc<Shape>, &Change) -> Result<()>) -> Result<()> {
        self.flush(tables, true, give)
    }

    fn flush(
        &mut self,
        tables: &mut Tables,
        is_last: bool,
        mut give: impl FnMut(&Arc<Shape>, &Change) -> Result<()>,
    ) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        let committed = self.read_committed(&mut batch, tables)?;
        let count = batch.len();
        for (index, (shape, mut change)) in batch.into_iter().enumerate() {
            let is_newcomer = self
                .complete(&shape, &mut change, &committed)
                .map_err(|error| locate(error, &shape, &change.origin))?;
            give(&shape, &change)?;
            if change.op != Op::Delete && !(is_last && index + 1 == count) {
                self.remember(&shape, &change, is_newcomer)?;
            }
            self.departed = may_begin_move(&shape, &change).then_some(change);
        }
        Ok(())
    }

    /// Reads the rows that the batch's incomplete changes may have begun from, one query a table.
    fn read_committed(
        &self,
        batch: &mut [(Arc<Shape>, Change)],
        tables: &mut Tables,
    ) -> Result<HashMap<Vec<u8>, Change>> {
        let mut wanted: Vec<(&Arc<Shape>, Vec<&Change>)> = vec![];
        for (shape, change) in batch {
            let is_findable = change.op != Op::Create && (!shape.key.is_empty() || change.origin.row_id.is_real());
            if !is_findable
                || change.is_partial
                || !is_incomplete(shape, change)
                || self.holders(shape, change)?.iter().any(|holder| holder.is(change))
            {
                continue;
            }
            match wanted.iter_mut().find(|(other, _)| Arc::ptr_eq(other, shape)) {
                Some((_, changes)) => changes.push(change),
                None => wanted.push((shape, vec![change])),
            }
        }
        let mut committed = HashMap::default();
        let Some(lookup) = &mut tables.lookup else { return Ok(committed) };
        for (shape, changes) in wanted {
            let is_wanted = |at: usize| match &shape.column(at).kind {
                ColumnType::Other(_) => false,
                kind => {
                    !kind.is_large() && !kind.is_long()
                        || changes.iter().any(|change| change.op == Op::Update && change.after[at] == Cell::Missing)
                }
            };
            let columns: Vec<_> =
                shape.as_published().table.stored().map(|(at, _)| at).filter(|&at| is_wanted(at)).collect();
            for (image, row_id) in self.past.rows(lookup, shape, &columns, &changes)?.iter().flat_map(Rows::iter) {
                let mut row = Change::holding(image, 0..image.cells.len());
                row.origin.row_id = row_id;
                committed.insert(row_identity(shape, &row, row.new_row()), row);
            }
        }
        Ok(committed)
    }

    /// Says whether the row is a newcomer to its key afterwards.
    fn complete(&mut self, shape: &Shape, change: &mut Change, committed: &HashMap<Vec<u8>, Change>) -> Result<bool> {
        let mut is_newcomer = change.op == Op::Create || changes_key(shape, change);
        if let Some(departed) = self.departed.as_ref().filter(|_| change.op == Op::Create) {
            carry_defaults(shape, change, departed.old());
        }
        // One that is partial already may be of either of two rows.
        if change.op != Op::Create && !change.is_partial {
            let key = row_identity(shape, change, change.old());
            let mut holders = self.holders(shape, change)?;
            let own = holders
                .iter()
                .position(|holder| holder.row.origin.row_id == change.origin.row_id)
                .or(holders.iter().position(|holder| holder.is(change)));
            let own = own.map(|own| holders.swap_remove(own));
            if own.is_some() {
                self.changed.put(&key, &holders)?;
            }
            is_newcomer |= own.as_ref().is_some_and(|own| own.is_newcomer);
            let committed = committed.get(&key).filter(|row| is_in_same_segment(shape, row, change));
            if let Some(base) = own.as_ref().map(|own| &own.row).or(committed).filter(|_| is_incomplete(shape, change))
            {
                fill(shape, change, base.new_row())
                    .or_else(|error| if self.past.allows_partial { Ok(()) } else { Err(error) })?;
            }
        }
        change.is_partial |= is_incomplete(shape, change);
        if change.is_partial && !self.past.allows_partial {
            return Err(incomplete("neither the redo nor the table shows its values at that moment"));
        }
        Ok(is_newcomer)
    }

    fn holders(&self, shape: &Shape, change: &Change) -> Result<Vec<Holder>> {
        Ok(self.changed.get(&row_identity(shape, change, change.old()))?.unwrap_or_default())
    }

    fn remember(&mut self, shape: &Shape, change: &Change, is_newcomer: bool) -> Result<()> {
        if shape.key.is_empty() && !change.origin.row_id.is_real() {
            return Ok(());
        }
        let row = Change { origin: change.origin, ..Change::holding(change.new_row(), 0..change.after.len()) };
        let key = row_identity(shape, change, change.new_row());
        let mut holders: Vec<Holder> = self.changed.get(&key)?.unwrap_or_default();
        holders.push(Holder { is_newcomer, row });
        self.changed.put(&key, &holders)
    }
}

impl Holder {
    /// A row that has had its key all along is the only one that can have.
    fn is(&self, change: &Change) -> bool {
        !self.is_newcomer || self.row.origin.row_id.may_be(&change.origin.row_id)
    }
}

/// A query goes by the table's name, which another table may have taken since.
fn is_in_same_segment(shape: &Shape, row: &Change, change: &Change) -> bool {
    let [read, changed] = [row, change].map(|it| it.origin.row_id);
    shape.table.index_organized || !changed.is_real() || read.0[..6] == changed.0[..6]
}

fn row_identity(shape: &Shape, change: &Change, image: Image) -> Vec<u8> {
    let mut identity = identity(shape, image);
    if shape.key.is_empty() {
        identity.extend(change.origin.row_id.0);
    }
    identity
}

/// A default in a nullable column stays in doubt: the statement may have set it to NULL.
fn carry_defaults(shape: &Shape, insert: &mut Change, departed: Image) {
    for (at, column) in
        shape.table.stored().filter(|&(at, column)| column.added_with_default && at < departed.cells.len())
    {
        if insert.after[at] == Cell::Missing && (!column.nullable || departed.cells[at] == Cell::Null) {
            insert.after[at] = insert.copy(departed, at);
        }
    }
}

fn fill(shape: &Shape, change: &mut Change, base: Image) -> Result<()> {
    let columns = || shape.table.stored().filter(|&(at, _)| at < base.cells.len());
    // Stored bytes may give a region's offset differently, but nothing else can differ.
    let mut comparable = columns().filter(|(_, column)| !matches!(column.kind, ColumnType::TimestampTz(_)));
    if let Some((_, column)) = comparable.find(|&(at, _)| change.old().contradicts(&base, at)) {
        return Err(incomplete(&format!("the table and the redo disagree on the old value of {}", column.name)));
    }
    for (at, _) in columns() {
        let lacks_old = lacks_old(shape, change, at);
        if lacks_old || change.after[at] == Cell::Missing {
            let cell = change.copy(base, at);
            if lacks_old {
                change.before[at] = cell;
            }
            if change.after[at] == Cell::Missing {
                change.after[at] = cell;
            }
        }
    }
    apply_edits(change, shape);
    Ok(())
}

fn incomplete(cause: &str) -> Error {
    Stage::Oracle
        .stop(format!("a change lacks columns, and they cannot be read back: {cause}"))
        .with_remedy("Set `capture.incomplete = \"repair\"` to get past it. Logging all columns or raising UNDO_RETENTION prevents it")
}
