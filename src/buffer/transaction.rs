//! One open transaction: how rows are added to it and undone.

use super::{Header, Spill, Stack};
use crate::error::{Error, Result, Stage};
use crate::model::{Op, Origin, Scn};
use crate::redo::{Grouping, Link, Placement, RedoRow, Shape, code};
use crate::schema::{Ddl, TableRef};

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
    grouping: Option<Box<Grouping>>,
    /// Why it cannot be published. That matters only if it commits.
    pub fault: Option<Error>,
    /// Its first captured row, and the SCN at which mining began when that was read.
    pub first: Option<(Origin, Scn)>,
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

    /// Without a shape, as inside CREATE TABLE AS SELECT, rows are kept ungrouped.
    #[inline]
    pub fn add(
        &mut self,
        table: TableRef,
        shape: Option<&Shape>,
        row: &RedoRow<&[u8]>,
        spill: &mut Spill,
    ) -> Result<()> {
        let placement = match shape {
            Some(shape) if shape.has_large => self.grouping.get_or_insert_default().place(table, shape, row),
            _ if row.code == code::INTERNAL && shape.is_some() => Ok(None),
            _ => {
                self.grouping = None;
                let ungrouped =
                    Placement { link: Link::Begins, op: Op::Create, row_id: row.origin.row_id, prefix: b"" };
                self.has_ungrouped |=
                    Placement::alone(row).is_none() || shape.is_none() && !row.origin.row_id.is_real();
                let placement = Placement::alone(row).or(Some(ungrouped).filter(|_| shape.is_none()));
                placement
                    .map(Some)
                    .ok_or_else(|| Stage::Redo.stop("the redo writes a LOB, and this version of the table has none"))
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

    /// Cancels the statement that an undo row is for, and says whether there was one.
    ///
    /// The row's text is not read: it has no key, and its SET list cannot be relied on. Looking for the
    /// last row with the same ROW_ID would be wrong too, since LOB statements show only a placeholder.
    pub fn undo(&mut self, table: TableRef, row: &RedoRow<&[u8]>, spill: &mut Spill) -> Result<bool> {
        self.grouping = None;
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
