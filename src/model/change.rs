//! One statement's change to one row, and the events that it becomes.
//!
//! Every value has one canonical form, whichever way it reached us, so that equal values are equal
//! bytes: numbers as plain decimals, times and intervals as ISO 8601, binary floats as big-endian
//! IEEE 754, text as UTF-8 and RAW as it is.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Address, RowId, Scn, Xid};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Op {
    #[default]
    Create,
    Update,
    Delete,
    Truncate,
    /// A row as it was read from its table.
    Read,
}

impl Op {
    pub const ALL: [Self; 5] = [Self::Create, Self::Update, Self::Delete, Self::Truncate, Self::Read];

    pub fn code(self) -> &'static str {
        match self {
            Self::Create => "c",
            Self::Update => "u",
            Self::Delete => "d",
            Self::Truncate => "t",
            Self::Read => "r",
        }
    }
}

/// What is known of one column in one image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cell {
    /// The redo does not hold it, but the table does.
    Missing,
    /// The statement changed it, and the redo does not show to what.
    Lost,
    /// Of a type whose values LogMiner never shows.
    Unsupported,
    /// Larger than any record may be, so it was not kept.
    Oversize,
    Null,
    /// A range of the change's bytes.
    Value {
        start: u32,
        end: u32,
    },
}

/// A change to part of a LOB. Offsets count from 0, in characters for text and bytes otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Edit {
    Write { offset: u64, data: Cell },
    Trim { length: u64 },
    Erase { offset: u64, amount: u64 },
}

/// Where in the redo a change was found.
#[derive(Debug, Default, Clone, Copy, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Origin {
    pub scn: Scn,
    /// Milliseconds since 1970, by the database's clock.
    pub time_ms: i64,
    pub address: Address,
    pub ssn: u32,
    pub row_id: RowId,
    pub thread: u16,
    /// `DATA_OBJ#`: the table, partition or index that was written.
    pub object: u32,
}

/// Reused from statement to statement, so that decoding allocates nothing.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Change {
    pub op: Op,
    pub origin: Origin,
    /// One cell for each column of the table version, in both images.
    pub before: Vec<Cell>,
    pub after: Vec<Cell>,
    /// Edits, by column, of LOBs whose earlier value the redo does not hold.
    pub edits: Vec<(usize, Edit)>,
    pub bytes: Vec<u8>,
    /// It lacks columns that should have been read back.
    pub is_partial: bool,
}

impl Change {
    pub fn reset(&mut self, op: Op, origin: Origin, columns: usize) {
        (self.op, self.origin, self.is_partial) = (op, origin, false);
        for image in [&mut self.before, &mut self.after] {
            image.clear();
            image.resize(columns, Cell::Missing);
        }
        self.edits.clear();
        self.bytes.clear();
    }

    /// The cell for what has been appended to `bytes` since it was `start` long.
    pub fn cell_from(&self, start: usize) -> Cell {
        Cell::Value { start: start as u32, end: self.bytes.len() as u32 }
    }

    pub fn store(&mut self, value: &[u8]) -> Cell {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(value);
        self.cell_from(start)
    }

    /// Takes over a column of another change's image.
    pub fn copy(&mut self, image: Image, column: usize) -> Cell {
        image.value(column).map_or(image.cells[column], |value| self.store(value))
    }

    /// A change whose new image holds these columns of a row, and no other.
    pub fn holding(row: Image, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut change = Self::default();
        change.reset(Op::Read, Origin::default(), row.cells.len());
        columns.into_iter().for_each(|at| change.after[at] = change.copy(row, at));
        change
    }

    pub fn value(&self, cell: Cell) -> Option<&[u8]> {
        cell.value(&self.bytes)
    }

    pub fn old(&self) -> Image<'_> {
        Image { cells: &self.before, bytes: &self.bytes }
    }

    pub fn new_row(&self) -> Image<'_> {
        Image { cells: &self.after, bytes: &self.bytes }
    }
}

impl Cell {
    pub fn is_known(self) -> bool {
        matches!(self, Self::Null | Self::Value { .. })
    }

    fn value(self, bytes: &[u8]) -> Option<&[u8]> {
        match self {
            Self::Value { start, end } => Some(&bytes[start as usize..end as usize]),
            _ => None,
        }
    }
}

/// A row before or after a change.
#[derive(Debug, Clone, Copy)]
pub struct Image<'a> {
    pub cells: &'a [Cell],
    pub bytes: &'a [u8],
}

impl<'a> Image<'a> {
    pub fn value(&self, column: usize) -> Option<&'a [u8]> {
        self.cells[column].value(self.bytes)
    }

    /// Whether both images know the column and disagree on it.
    pub fn contradicts(&self, other: &Image, column: usize) -> bool {
        self.cells[column].is_known() && other.cells[column].is_known() && self.value(column) != other.value(column)
    }

    /// Appends bytes that are equal just when these columns are.
    pub fn write_identity(&self, columns: &[usize], out: &mut Vec<u8>) {
        for &column in columns {
            let value = self.value(column).unwrap_or_default();
            out.extend_from_slice(&(value.len() as u32).to_be_bytes());
            out.extend_from_slice(value);
        }
    }
}

/// What one Kafka record says. A change of key is two events.
#[derive(Debug, Clone, Copy)]
pub struct Event<'a> {
    pub op: Op,
    pub origin: &'a Origin,
    pub before: Option<Image<'a>>,
    pub after: Option<Image<'a>>,
    /// In a change of key, the image that holds the other key.
    pub counterpart: Option<Image<'a>>,
    pub is_partial: bool,
}

impl<'a> Event<'a> {
    /// The change as a whole when `op` is its own, otherwise one half of a change of key.
    pub fn of(change: &'a Change, op: Op) -> Self {
        let (before, after) = (Some(change.old()), Some(change.new_row()));
        let is_half = op != change.op;
        let (before, after, counterpart) = match op {
            Op::Create | Op::Read => (None, after, before.filter(|_| is_half)),
            Op::Update => (before, after, None),
            Op::Delete => (before, None, after.filter(|_| is_half)),
            Op::Truncate => (None, None, None),
        };
        Self { op, origin: &change.origin, before, after, counterpart, is_partial: change.is_partial }
    }

    /// An event that no statement on a row caused: a read, the removal of a key, or a truncation.
    pub fn about(op: Op, origin: &'a Origin, row: Option<Image<'a>>) -> Self {
        let (before, after) = if op == Op::Delete { (row, None) } else { (None, row) };
        Self { op, origin, before, after, counterpart: None, is_partial: false }
    }

    /// The image that holds this event's key.
    pub fn keyed_image(&self) -> Option<Image<'a>> {
        self.after.or(self.before)
    }
}

/// A committed transaction, as its events describe it.
#[derive(Debug, Default, Clone)]
pub struct Commit {
    pub xid: Xid,
    /// Of the COMMIT row.
    pub origin: Origin,
    /// Of the START row, where that was read.
    pub start: Option<Origin>,
    pub user: String,
}
