//! Decides which of a transaction's rows make one statement.
//!
//! A statement on a table with LOBs is up to four parts: a row piece, locators with their writes, XML
//! pieces, and a closing row, which is the first to show the real ROW_ID. One undo row cancels all
//! of them, so the borders must be known as the rows arrive and not only at the commit. Rows are never
//! merged by key alone: a keyless table can hold identical ones.

use super::lob::{self, Locator};
use super::{RedoRow, Shape, code, dml};
use crate::error::{Result, Stage};
use crate::model::{Change, Op, RowId};
use crate::schema::TableRef;

/// How a row is tied to the one stored before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Begins,
    /// A `DBMS_LOB` call: part of the same change, but with an undo row of its own.
    Joins,
    Continues,
    /// Not decided, for want of the table's definition.
    Unplaced,
    /// An undo row, kept until the rows before it have been placed.
    Undoes,
}

/// Where a row goes, and what is known of its statement so far.
#[derive(Debug, Clone, Copy)]
pub struct Placement<'a> {
    pub link: Link,
    pub op: Op,
    pub row_id: RowId,
    /// The locator's text, to be stored in front of the row's own.
    pub prefix: &'a [u8],
}

/// The state of one transaction.
#[derive(Default)]
pub struct Grouping {
    open: Option<Statement>,
    /// The last locator. It is stored with its first write, since only that shows where it belongs.
    locator: Vec<u8>,
    is_locator_new: bool,
    locator_row_id: RowId,
}

struct Statement {
    table: TableRef,
    op: Op,
    row_id: RowId,
    /// Absent while writes wait for the insert that they came before, or in an update of blank fragments.
    row: Option<Change>,
    column: Option<usize>,
    rewritten: Vec<usize>,
}

impl Placement<'_> {
    /// For a row that is a statement by itself.
    pub fn alone(row: &RedoRow<&[u8]>) -> Option<Self> {
        let op = match row.code {
            code::INSERT => Op::Create,
            code::UPDATE => Op::Update,
            code::DELETE => Op::Delete,
            _ => return None,
        };
        Some(Self { link: Link::Begins, op, row_id: row.origin.row_id, prefix: b"" })
    }
}

impl Grouping {
    pub fn close(&mut self) {
        self.open = None;
        self.locator.clear();
        self.locator_row_id = RowId::PLACEHOLDER;
    }

    /// `None` for a row that need not be stored.
    pub fn place(&mut self, table: TableRef, shape: &Shape, row: &RedoRow<&[u8]>) -> Result<Option<Placement<'_>>> {
        self.open.take_if(|open| open.table != table && row.code != code::INTERNAL);
        let row_id = row.origin.row_id;
        match row.code {
            code::INTERNAL
                if row_id != RowId::PLACEHOLDER && self.open.as_ref().is_some_and(|open| open.table == table) =>
            {
                Ok(self.finish(row_id))
            }
            code::INTERNAL => Ok(None),
            code::LOB_LOCATOR => {
                (self.locator, self.is_locator_new, self.locator_row_id) = (row.sql.to_vec(), true, row_id);
                Ok(None)
            }
            _ if lob::is_blank(row.code, row.sql) => {
                if !lob::is_edit(row.code) {
                    self.locator_row_id = RowId::PLACEHOLDER; // XML and extended strings have no locator
                }
                Ok(Some(self.blank(table, row_id)))
            }
            _ if lob::is_edit(row.code) => self.edit(table, shape, row).map(Some),
            code::XML_BEGIN | code::EXTENDED_BEGIN => {
                let (locator, _) = lob::read_locator(row.code, row.sql, row.origin, shape)?;
                Ok(Some(self.write(table, locator, row_id, true)))
            }
            code::XML_WRITE | code::XML_END | code::EXTENDED_WRITE | code::EXTENDED_END => match &self.open {
                Some(open) => Ok(Some(open.placement(Link::Continues))),
                None => Err(Stage::Redo.stop("a piece of a large value comes without its beginning")),
            },
            _ => self.row_piece(table, shape, row),
        }
    }

    fn row_piece(&mut self, table: TableRef, shape: &Shape, row: &RedoRow<&[u8]>) -> Result<Option<Placement<'_>>> {
        let Some(alone) = Placement::alone(row) else { return Ok(None) };
        let open = self.open.take().filter(|open| awaits_closing(open.op, open.row_id));
        self.close();
        let is_awaited = alone.op == Op::Create && open.as_ref().is_some_and(Statement::awaits_insert);
        let may_close =
            alone.op == Op::Update && open.is_some() && (alone.row_id.is_real() || shape.table.index_organized);
        let may_open = awaits_closing(alone.op, alone.row_id);
        if may_close || may_open {
            let mut change = Change::default();
            dml::read(row.code, row.sql, row.origin, shape, &mut vec![], &mut change)?;
            if may_close && open.as_ref().is_some_and(|open| open.is_closed_by(&change, shape)) {
                self.open = open;
                return Ok(self.finish(alone.row_id));
            }
            self.open = may_open.then(|| Statement::new(table, alone.op, alone.row_id, Some(change)));
        }
        Ok(Some(Placement { link: if is_awaited { Link::Continues } else { Link::Begins }, ..alone }))
    }

    fn edit(&mut self, table: TableRef, shape: &Shape, row: &RedoRow<&[u8]>) -> Result<Placement<'_>> {
        let (own, call) = lob::read_locator(row.code, row.sql, row.origin, shape)?;
        let from_start = row.code == code::LOB_WRITE && lob::write_offset(call)? == 0;
        let (row_id, follows_locator) = self.locate(row.origin.row_id);
        if own.is_none()
            && from_start
            && !follows_locator
            && self.open.as_ref().is_some_and(Statement::is_filled_insert)
        {
            self.close(); // this is the next row's value, written before its insert
        }
        let needs_locator =
            own.is_none() && !self.locator.is_empty() && (follows_locator || from_start || self.open.is_none());
        let locator = match needs_locator {
            true => lob::read_locator(code::LOB_LOCATOR, &self.locator, row.origin, shape)?.0,
            false => own,
        };
        let placement = self.write(table, locator, row_id, from_start);
        let link = self.part_calls(placement.link, follows_locator);
        Ok(Placement { link, prefix: if needs_locator { &self.locator } else { b"" }, ..placement })
    }

    /// With no text to go by, the ROW_ID alone says where a fragment belongs.
    fn blank(&mut self, table: TableRef, row_id: RowId) -> Placement<'static> {
        let (row_id, follows_locator) = self.locate(row_id);
        let joined = self.open.take().filter(|open| open.row_id == row_id);
        let link = self.part_calls(if joined.is_some() { Link::Continues } else { Link::Begins }, follows_locator);
        self.open.insert(joined.unwrap_or_else(|| Statement::new(table, Op::Update, row_id, None))).placement(link)
    }

    /// A fragment's ROW_ID, which only its locator may show, and whether it is the first after that.
    fn locate(&mut self, own: RowId) -> (RowId, bool) {
        (if own.is_real() { own } else { self.locator_row_id }, std::mem::take(&mut self.is_locator_new))
    }

    /// Each locator that shows a ROW_ID begins another call.
    fn part_calls(&self, link: Link, follows_locator: bool) -> Link {
        let begins_call = follows_locator && self.locator_row_id != RowId::PLACEHOLDER;
        if begins_call && link == Link::Continues { Link::Joins } else { link }
    }

    /// Joins a write to the open statement, or begins another with it.
    fn write(
        &mut self,
        table: TableRef,
        locator: Option<Locator>,
        row_id: RowId,
        from_start: bool,
    ) -> Placement<'static> {
        let joined = self.open.take().filter(|open| match &locator {
            Some(locator) => open.is_joined_by(locator, row_id, from_start),
            None => open.column.is_some() || open.awaits_insert(),
        });
        let link = if joined.is_some() { Link::Continues } else { Link::Begins };
        let column = locator.as_ref().map(|locator| locator.column);
        let open = self.open.insert(joined.unwrap_or_else(|| match locator {
            Some(locator) => Statement::new(table, Op::Update, row_id, Some(locator.row)),
            None => Statement::new(table, Op::Create, RowId::PLACEHOLDER, None),
        }));
        open.column = column.or(open.column);
        open.rewritten.extend(open.column.filter(|_| from_start));
        if row_id.is_real() {
            open.row_id = row_id;
        }
        open.placement(link)
    }

    fn finish(&mut self, row_id: RowId) -> Option<Placement<'static>> {
        let placement = self.open.as_ref().map(|open| Placement { row_id, ..open.placement(Link::Continues) });
        self.close();
        placement
    }
}

impl Statement {
    fn new(table: TableRef, op: Op, row_id: RowId, row: Option<Change>) -> Self {
        Self { table, op, row_id, row, column: None, rewritten: vec![] }
    }

    fn placement(&self, link: Link) -> Placement<'static> {
        Placement { link, op: self.op, row_id: self.row_id, prefix: b"" }
    }

    fn awaits_insert(&self) -> bool {
        self.op == Op::Create && self.row.is_none()
    }

    fn is_filled_insert(&self) -> bool {
        self.op == Op::Create && self.column.is_some_and(|column| self.rewritten.contains(&column))
    }

    fn is_about(&self, named: &Change) -> bool {
        self.row.as_ref().map_or(self.op == Op::Update, |row| names_row(named, row))
    }

    fn is_closed_by(&self, update: &Change, shape: &Shape) -> bool {
        let mut set = (0..update.after.len()).filter(|&at| update.after[at] != update.before[at]).peekable();
        set.peek().is_some()
            && set.all(|at| shape.column(at).kind.is_large() && !self.rewritten.contains(&at))
            && self.is_about(update)
    }

    fn is_joined_by(&self, locator: &Locator, row_id: RowId, from_start: bool) -> bool {
        // A real ROW_ID marks a DBMS_LOB call, which can be undone apart from the insert before it.
        let is_same_call = self.row_id == row_id
            || row_id.is_real() && !self.row_id.is_real() && self.op == Op::Update && self.column.is_none();
        is_same_call && !(from_start && self.rewritten.contains(&locator.column)) && self.is_about(&locator.row)
    }
}

/// An index-organized table has no real ROW_ID, but shows its object number where a statement ends.
fn awaits_closing(op: Op, row_id: RowId) -> bool {
    match op {
        Op::Create => !row_id.is_real(),
        Op::Update => row_id == RowId::PLACEHOLDER,
        _ => false,
    }
}

/// Whether the WHERE clause of `named` fits the row of `change`, before or after it.
pub fn names_row(named: &Change, change: &Change) -> bool {
    let fits = |image| (0..named.before.len()).all(|at| !named.old().contradicts(&image, at));
    named.before.len() == change.after.len()
        && (fits(change.new_row()) || change.op == Op::Update && fits(change.old()))
}
