//! One open transaction: how rows are added to it and undone.

use std::sync::Arc;

use super::{Header, Spill, Stack};
use crate::error::{Error, Result, Stage};
use crate::model::{Op, Origin, Scn};
use crate::redo::{Grouping, Link, Placement, RedoRow, Shape, code};
use crate::schema::{Ddl, TableRef};

/// While statements are grouped anew, no more than this is kept in memory.
const REGROUP_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Transaction {
    pub start: Option<Origin>,
    pub user: String,
    pub statements: Stack,
    pub ddl: Vec<Ddl>,
    /// Tables whose definition must be looked up before its rows can be read, each with a first such row.
    pub doubts: Vec<(TableRef, Origin)>,
    /// It holds rows of LOBs whose table had no definition when they came.
    pub has_ungrouped: bool,
    /// It holds undo rows that have not been applied.
    pub defers_undo: bool,
    grouping: Option<Box<Grouping>>,
    /// Why it cannot be published. That matters only if it commits.
    pub fault: Option<Error>,
    /// Its first captured row, and the SCN at which mining began when that was read.
    pub first: Option<(Origin, Scn)>,
    pub(super) last_undo: Scn,
    /// LogMiner showed a ROLLBACK that may have been only to a savepoint.
    pub(super) may_be_rolled_back: bool,
}

impl Transaction {
    pub fn is_empty(&self) -> bool {
        self.statements.is_empty() && self.ddl.is_empty() && self.fault.is_none()
    }

    /// Keeps the first fault, since later ones may follow from it.
    pub fn fail(&mut self, error: Error) {
        self.fault.get_or_insert(error);
    }

    /// Adds a row or applies an undo row. Without a shape, as inside CREATE TABLE AS SELECT, that is left to `regroup`.
    #[inline]
    pub fn add(
        &mut self,
        table: TableRef,
        shape: Option<&Shape>,
        row: &RedoRow<&[u8]>,
        spill: &mut Spill,
    ) -> Result<()> {
        let as_mined = |link| {
            let op = Placement::alone(row).map_or(Op::Create, |alone| alone.op);
            Ok(Some(Placement { link, op, row_id: row.origin.row_id, prefix: b"" }))
        };
        let placement = match shape {
            // Undo goes down from the top, so once one undo row waits, all later ones must.
            _ if row.is_undo && (shape.is_none() || self.defers_undo) => {
                (self.grouping, self.defers_undo) = (None, true);
                as_mined(Link::Undoes)
            }
            None => {
                self.grouping = None;
                self.has_ungrouped |= Placement::alone(row).is_none() || !row.origin.row_id.is_real();
                as_mined(Link::Unplaced)
            }
            // One that began before mining did may undo what we never read.
            Some(_) if row.is_undo => match self.undo(table, row, spill)? || self.start.is_none() {
                true => Ok(None),
                false => Err(Stage::Redo.stop("an undo row matches no change of its transaction")),
            },
            Some(shape) if shape.has_large => self.grouping.get_or_insert_default().place(table, shape, row),
            Some(_) if row.code == code::INTERNAL => Ok(None),
            Some(_) => {
                self.grouping = None;
                let no_lob = || Stage::Redo.stop("the redo writes a LOB, and this version of the table has none");
                Placement::alone(row).map(Some).ok_or_else(no_lob)
            }
        };
        match placement {
            Ok(Some(Placement { link, op, row_id, prefix })) => {
                let header = Header::new(Origin { row_id, ..row.origin }, table.0, row.code, op, link);
                self.statements.push(header, [prefix, row.sql], spill)?;
            }
            Ok(None) => {}
            Err(error) => {
                self.fail(shape.into_iter().fold(error, |error, shape| error.about(&shape.table.name)).at(&row.origin))
            }
        }
        Ok(())
    }

    /// Places the rows that came before their table's definition. Those that still have none are dropped.
    pub fn regroup(
        &mut self,
        spill: &mut Spill,
        mut shape_of: impl FnMut(TableRef, Scn) -> Result<Option<Arc<Shape>>>,
    ) -> Result<()> {
        let mut grouped = Self { start: self.start, ..Self::default() };
        self.statements.scan(spill, |header, sql, spill| {
            let (table, is_undo) = (TableRef(header.table), header.is_linked(Link::Undoes));
            if !is_undo && !header.is_linked(Link::Unplaced) {
                grouped.grouping = None;
                grouped.statements.push(*header, [b"", sql], spill)?;
            } else if let Some(shape) = shape_of(table, header.origin.scn)? {
                let row = RedoRow { origin: header.origin, code: header.code, is_undo, sql, ..RedoRow::default() };
                grouped.add(table, Some(&shape), &row, spill)?;
            }
            if grouped.statements.memory_bytes() > REGROUP_BYTES {
                grouped.statements.spill(spill)?;
            }
            Ok(true)
        })?;
        std::mem::replace(&mut self.statements, grouped.statements).release(spill);
        grouped.fault.map_or(Ok(()), Err)
    }

    /// Cancels the statement that an undo row is for, and says whether there was one.
    ///
    /// The row's text is not read: it has no key, and its SET list cannot be relied on. Looking for the
    /// last row with the same ROW_ID would be wrong too, since LOB statements show only a placeholder.
    fn undo(&mut self, table: TableRef, row: &RedoRow<&[u8]>, spill: &mut Spill) -> Result<bool> {
        (self.grouping, self.last_undo) = (None, row.origin.scn);
        let undone = match row.code {
            code::DELETE => Op::Create,
            code::UPDATE => Op::Update,
            code::INSERT => Op::Delete,
            _ => return Ok(true),
        };
        let is_opposite = |header: &Header| header.table == table.0 && header.is(undone);
        let is_same_row = |header: &Header| header.table == table.0 && header.origin.row_id.may_be(&row.origin.row_id);
        // `DBMS_LOB` calls on a new row may have no undo rows of their own. They go with its insert.
        let is_moot = |header: &Header| {
            undone == Op::Create
                && header.is(Op::Update)
                && header.origin.row_id.is_real()
                && row.origin.row_id.is_real()
        };
        while !self.statements.undo(spill, is_same_row, is_opposite)? {
            if !self.statements.undo(spill, is_same_row, is_moot)? {
                // The pieces of a chained row have ROW_IDs of their own, so the top statement may still be meant.
                return self.statements.undo(spill, |_| true, is_opposite);
            }
        }
        Ok(true)
    }
}
