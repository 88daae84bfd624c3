//! Mined rows, and the batches in which they travel with their continuation pieces joined.

use std::ops::Range;

use super::MAX_VALUE_BYTES;
use crate::error::{Result, Stage};
use crate::model::{Origin, Xid};

/// Values of `OPERATION_CODE`.
pub mod code {
    pub const INTERNAL: u16 = 0;
    pub const INSERT: u16 = 1;
    pub const DELETE: u16 = 2;
    pub const UPDATE: u16 = 3;
    pub const DDL: u16 = 5;
    pub const START: u16 = 6;
    pub const COMMIT: u16 = 7;
    pub const LOB_LOCATOR: u16 = 9;
    pub const LOB_WRITE: u16 = 10;
    pub const LOB_TRIM: u16 = 11;
    pub const ROW_LOCK: u16 = 25;
    pub const MARKER: u16 = 27;
    /// The manual's number; databases give the next.
    pub const LOB_ERASE_DOCUMENTED: u16 = 28;
    pub const LOB_ERASE: u16 = 29;
    pub const MISSING_SCN: u16 = 34;
    pub const ROLLBACK: u16 = 36;
    pub const XML_BEGIN: u16 = 68;
    pub const XML_WRITE: u16 = 70;
    pub const XML_END: u16 = 71;
    pub const EXTENDED_BEGIN: u16 = 91;
    pub const EXTENDED_WRITE: u16 = 92;
    pub const EXTENDED_END: u16 = 93;
    pub const UNSUPPORTED: u16 = 255;
}

/// Values of `STATUS`.
pub mod status {
    pub const NOT_EXECUTABLE: u16 = 2;
    pub const NOT_GUARANTEED: u16 = 3;
    pub const CORRUPT: u16 = 4;
    pub const MISSING_LOG: u16 = 1291;
    pub const CORRUPTION_SKIPPED: u16 = 1343;
}

/// One row. `T` is borrowed text, or inside a batch its place there. NULL is empty.
#[derive(Debug, Default, Clone)]
pub struct RedoRow<T> {
    pub origin: Origin,
    pub xid: Xid,
    pub code: u16,
    pub status: u16,
    pub is_undo: bool,
    pub container: T,
    pub owner: T,
    pub table: T,
    pub user: T,
    pub info: T,
    pub edition: T,
    pub sql: T,
}

impl<T> RedoRow<T> {
    /// Converts `sql` last, so that in a batch it can grow.
    fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> RedoRow<U> {
        RedoRow {
            origin: self.origin,
            xid: self.xid,
            code: self.code,
            status: self.status,
            is_undo: self.is_undo,
            container: convert(&self.container),
            owner: convert(&self.owner),
            table: convert(&self.table),
            user: convert(&self.user),
            info: convert(&self.info),
            edition: convert(&self.edition),
            sql: convert(&self.sql),
        }
    }
}

#[derive(Default)]
pub struct Batch {
    rows: Vec<RedoRow<Range<u32>>>,
    text: Vec<u8>,
    is_continued: bool,
    /// The names on the rows are today's, which may not be those they were written under.
    pub has_current_names: bool,
}

impl Batch {
    /// Each batch that is mined from an online log costs two more queries.
    const TARGET_BYTES: usize = 1 << 20;

    /// Adds a row, or a further piece of the last one. `is_continued` is its `CSF` flag.
    ///
    /// Pieces are joined as bytes, since the cut may fall inside a character.
    pub fn push(&mut self, row: &RedoRow<&[u8]>, is_continued: bool) -> Result<()> {
        if self.text.capacity() == 0 {
            self.text.reserve(Self::TARGET_BYTES);
        }
        let mut store = |text: &&[u8]| {
            let start = self.text.len() as u32;
            self.text.extend_from_slice(text);
            start..self.text.len() as u32
        };
        match self.rows.last_mut().filter(|_| self.is_continued) {
            None => self.rows.push(row.map(store)),
            Some(first) if (first.xid, first.code) != (row.xid, row.code) => {
                return Err(Stage::Redo.stop(format!("the statement at SCN {} lacks its last piece", first.origin.scn)));
            }
            Some(first) if first.sql.len() > MAX_VALUE_BYTES => {
                return Err(
                    Stage::Redo.stop(format!("the statement at SCN {} is longer than 32 MiB", first.origin.scn))
                );
            }
            Some(first) => first.sql.end = store(&row.sql).end,
        }
        self.is_continued = is_continued;
        Ok(())
    }

    /// Removes a last statement that still waits for a piece.
    pub fn drop_unfinished(&mut self) {
        if std::mem::take(&mut self.is_continued) {
            self.rows.pop();
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = RedoRow<&[u8]>> {
        self.rows.iter().map(|row| row.map(|range| &self.text[range.start as usize..range.end as usize]))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether the last statement still waits for a piece.
    pub fn is_continued(&self) -> bool {
        self.is_continued
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.rows.len() * size_of::<RedoRow<Range<u32>>>()
    }

    pub fn is_full(&self) -> bool {
        self.bytes() >= Self::TARGET_BYTES && !self.is_continued
    }
}
