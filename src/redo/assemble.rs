//! Builds one change from the stored pieces of one statement.

use super::grouping::names_row;
use super::lob::{self, Chunk, is_edit};
use super::{MAX_VALUE_BYTES, Shape, apply_edits, code, dml};
use crate::error::{Result, Stage};
use crate::model::{Cell, Change, Op, Origin};

#[derive(Debug, Clone, Copy)]
pub struct Piece<'a> {
    pub code: u16,
    pub origin: Origin,
    pub sql: &'a [u8],
}

#[derive(Default)]
pub struct Assembler {
    change: Change,
    /// Whether `change` holds the row of the statement in hand.
    has_row: bool,
    /// The large column being written.
    column: Option<usize>,
    /// Where the XML document or extended string being joined starts, and whether it needs decoding.
    joined: Option<(usize, bool)>,
    /// Writes that came before their insert.
    early_writes: Vec<Vec<u8>>,
    /// Where the last fragment without a text was, if there was one.
    blank: Option<Origin>,
    /// The LOBs that the statement itself wrote, as against the `DBMS_LOB` calls after it.
    filled: Vec<usize>,
    insert_columns: Vec<Option<usize>>,
}

impl Assembler {
    /// Whether this piece, the first of another statement on the same table, is a `DBMS_LOB` call
    /// that fills a LOB which the insert in hand left empty. Such calls become part of that insert.
    pub fn absorbs(&self, piece: &Piece, shape: &Shape) -> bool {
        let is_call = is_edit(piece.code)
            && piece.origin.row_id.is_real()
            && self.change.origin.row_id.may_be(&piece.origin.row_id);
        is_call
            && self.has_row
            && self.change.op == Op::Create
            && matches!(lob::read_locator(piece.code, piece.sql, piece.origin, shape), Ok((Some(locator), _))
                if names_row(&locator.row, &self.change) && self.is_left_empty(locator.column))
    }

    fn is_left_empty(&self, column: usize) -> bool {
        self.change.new_row().value(column) == Some(b"") && !self.filled.contains(&column)
    }

    #[inline]
    pub fn add(&mut self, piece: &Piece, shape: &Shape) -> Result<()> {
        match piece.code {
            code::INSERT | code::UPDATE | code::DELETE if !self.has_row => {
                dml::read(piece.code, piece.sql, piece.origin, shape, &mut self.insert_columns, &mut self.change)?;
                self.has_row = true;
                return if self.early_writes.is_empty() { Ok(()) } else { self.claim_early_writes(shape) };
            }
            code::UPDATE => self.close_with(piece, shape)?,
            _ if lob::is_blank(piece.code, piece.sql) => (self.blank, self.joined) = (Some(piece.origin), None),
            code::XML_WRITE | code::EXTENDED_WRITE => self.append(piece, shape)?,
            code::XML_END | code::EXTENDED_END => self.end_joined(shape)?,
            code::INTERNAL => self.blank.iter_mut().for_each(|blank| blank.row_id = piece.origin.row_id),
            _ => self.write(piece, shape)?,
        }
        self.change.origin.row_id = piece.origin.row_id;
        Ok(())
    }

    /// A change that is partial already is an update of some row's LOBs, and shows nothing but a ROW_ID.
    #[inline]
    pub fn finish(&mut self, shape: &Shape) -> Result<&mut Change> {
        if let Some(origin) = self.blank.take() {
            self.lose_large_values(origin, shape);
        }
        if !std::mem::take(&mut self.has_row) {
            return Err(Stage::Redo.stop("a LOB was written, and no row names it"));
        }
        if self.column.is_some() {
            self.end_joined(shape)?;
            self.column = None;
            self.filled.clear();
            apply_edits(&mut self.change, shape);
        }
        Ok(&mut self.change)
    }

    /// A blank fragment may have written to any large column.
    fn lose_large_values(&mut self, origin: Origin, shape: &Shape) {
        if !std::mem::replace(&mut self.has_row, true) {
            self.change.reset(Op::Update, origin, shape.table.columns.len());
            self.change.is_partial = true;
        }
        let large = shape.table.stored().filter(|(_, column)| column.kind.is_large());
        large.for_each(|(at, _)| self.change.after[at] = Cell::Lost);
        self.change.edits.clear();
        self.early_writes.clear();
        self.joined = None;
    }

    /// The closing update sets the values that fit in the row.
    fn close_with(&mut self, piece: &Piece, shape: &Shape) -> Result<()> {
        self.end_joined(shape)?;
        let mut closing = Change::default();
        dml::read(piece.code, piece.sql, piece.origin, shape, &mut self.insert_columns, &mut closing)?;
        for at in (0..closing.after.len()).filter(|&at| closing.after[at] != closing.before[at]) {
            self.change.after[at] = self.change.copy(closing.new_row(), at);
        }
        Ok(())
    }

    fn write(&mut self, piece: &Piece, shape: &Shape) -> Result<()> {
        self.end_joined(shape)?;
        let (locator, call) = lob::read_locator(piece.code, piece.sql, piece.origin, shape)?;
        if let Some(locator) = locator {
            self.column = Some(locator.column);
            if !piece.origin.row_id.is_real() && !self.filled.contains(&locator.column) {
                self.filled.push(locator.column);
            }
            if !std::mem::replace(&mut self.has_row, true) {
                self.change = locator.row;
            }
        }
        match self.column {
            Some(column) if is_edit(piece.code) => self.edit(piece.code, call, column, shape)?,
            Some(column) => {
                self.joined = Some((self.change.bytes.len(), false));
                self.change.after[column] = self.change.store(b"");
            }
            None if self.early_writes.len() * call.len() > 2 * MAX_VALUE_BYTES => {
                return Err(Stage::Redo.stop("a LOB written before its row is longer than 32 MiB"));
            }
            None => self.early_writes.push(call.to_vec()),
        }
        Ok(())
    }

    fn edit(&mut self, code: u16, call: &[u8], column: usize, shape: &Shape) -> Result<()> {
        if !self.overflows(column) {
            let edit = lob::read_edit(code, call, column, shape, &mut self.change)?;
            self.change.edits.push((column, edit));
        }
        Ok(())
    }

    fn append(&mut self, piece: &Piece, shape: &Shape) -> Result<()> {
        let (Some(column), Some((start, _))) = (self.column, self.joined) else {
            return Err(Stage::Redo.stop("a piece of a large value comes without its beginning"));
        };
        if self.overflows(column) {
            return Ok(());
        }
        let chunk = match piece.code {
            code::XML_WRITE => lob::append_xml(piece.sql, &mut self.change.bytes)?,
            _ => lob::append_extended(piece.sql, &shape.column(column).kind, &mut self.change.bytes)?,
        };
        self.joined = Some((start, matches!(chunk, Chunk::Encoded)));
        self.change.after[column] =
            if matches!(chunk, Chunk::Null) { Cell::Null } else { self.change.cell_from(start) };
        Ok(())
    }

    fn end_joined(&mut self, shape: &Shape) -> Result<()> {
        if let (Some((start, true)), Some(column)) = (self.joined.take(), self.column)
            && self.change.after[column] != Cell::Oversize
        {
            let encoded = self.change.bytes.split_off(start);
            let decoded = shape.locale.decode_text(&encoded, false, &mut self.change.bytes);
            decoded.ok_or_else(|| Stage::Redo.stop("an XML document is not in a character set that can be read"))?;
            self.change.after[column] = self.change.cell_from(start);
        }
        Ok(())
    }

    /// Gives up on the column once the statement's values pass the limit.
    fn overflows(&mut self, column: usize) -> bool {
        let overflows = self.change.bytes.len() > MAX_VALUE_BYTES;
        if overflows {
            self.change.after[column] = Cell::Oversize;
            self.change.edits.retain(|(edited, _)| *edited != column);
        }
        overflows
    }

    /// Early writes name no column. They belong to the one LOB that the insert gave no value.
    fn claim_early_writes(&mut self, shape: &Shape) -> Result<()> {
        let writes = std::mem::take(&mut self.early_writes);
        let is_binary = writes[0].trim_ascii_start().starts_with(b"buf_b");
        let is_candidate = |&at: &usize| {
            let kind = &shape.column(at).kind;
            kind.is_large()
                && kind.is_binary() == is_binary
                && matches!(self.change.after[at], Cell::Missing | Cell::Null)
        };
        let candidates: Vec<_> = shape.table.stored().map(|(at, _)| at).filter(is_candidate).collect();
        match candidates[..] {
            [] => Err(Stage::Redo.stop("a LOB was written before an insert that has no place for it")),
            [column] => {
                (self.column, self.change.after[column]) = (Some(column), Cell::Null);
                writes.iter().try_for_each(|call| self.edit(code::LOB_WRITE, call, column, shape))
            }
            _ => {
                candidates.into_iter().for_each(|at| self.change.after[at] = Cell::Lost);
                Ok(())
            }
        }
    }
}
