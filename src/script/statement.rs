//! The statements for one event. Each finds its row by key, and none guesses a value.

use super::literal::literal;
use crate::error::{Result, Stage};
use crate::model::{Cell, Event, Image, Op, TableName};
use crate::oracle::quote;
use crate::redo::Shape;

const LINE_BYTES: usize = 400;

pub struct Statements<'a> {
    shape: &'a Shape,
    table: String,
    text: String,
}

impl<'a> Statements<'a> {
    pub fn new(shape: &'a Shape, table: &TableName) -> Result<Self> {
        let mut names = shape.table.stored().map(|(_, column)| &column.name).chain([&table.owner, &table.name]);
        if let Some(name) = names.find(|name| name.contains(char::is_control)) {
            return Err(Stage::Output.stop(format!("the name {name:?} cannot be written safely in a script")));
        }
        Ok(Self { shape, table: format!("{}.{}", quote(&table.owner), quote(&table.name)), text: String::new() })
    }

    pub fn making(mut self, event: &Event) -> Result<String> {
        match event.op {
            Op::Truncate => self.text = format!("TRUNCATE TABLE {};\n", self.table),
            // A correction replaces what is there.
            Op::Read if !self.shape.key.is_empty() => {
                self.change(event.after, None, None).and_then(|()| self.change(None, event.after, None))?
            }
            _ => self.change(event.before, event.after, event.counterpart)?,
        }
        Ok(self.text)
    }

    pub fn undoing(mut self, event: &Event) -> Result<String> {
        if event.op == Op::Truncate {
            return Err(Stage::Output.stop("a TRUNCATE cannot be undone, since its rows are not known"));
        }
        self.change(event.after, event.before, event.counterpart).map(|()| self.text)
    }

    /// A change of key is a delete and an insert, which stay valid when keys are swapped. Where the row is not
    /// known whole, it is one update.
    fn change(&mut self, from: Option<Image>, to: Option<Image>, counterpart: Option<Image>) -> Result<()> {
        let is_whole = |row: &Image| self.shape.table.stored().all(|(at, _)| row.cells[at].is_known());
        match (from, to, counterpart) {
            (Some(_), None, Some(to)) if !is_whole(&to) => return Ok(()),
            (None, Some(to), Some(from)) if !is_whole(&to) => self.update(from, to)?,
            (Some(from), Some(to), _) => self.update(from, to)?,
            (Some(from), None, _) => {
                self.text += &format!("DELETE FROM {}", self.table);
                self.find(from)?;
            }
            (None, Some(to), _) => self.insert(to)?,
            (None, None, _) => return Err(Stage::Output.stop("a change does not say which row it is of")),
        }
        self.text += ";\n";
        Ok(())
    }

    fn insert(&mut self, row: Image) -> Result<()> {
        let columns = Vec::from_iter(self.shape.table.stored().map(|(at, _)| at));
        self.text += &format!("INSERT INTO {} (", self.table);
        self.list(&columns, ", ", |this, at| {
            this.name(at);
            Ok(())
        })?;
        self.text += ") VALUES (";
        self.list(&columns, ", ", |this, at| this.value(row, at))?;
        self.text += ")";
        Ok(())
    }

    fn update(&mut self, from: Image, to: Image) -> Result<()> {
        let is_same = |at: usize| match [from, to].map(|row| row.cells[at]) {
            [old, new] if old.is_known() && new.is_known() => from.value(at) == to.value(at),
            [old, new] => old == new && new != Cell::Lost,
        };
        let columns = || self.shape.table.stored().map(|(at, _)| at);
        let mut changed = Vec::from_iter(columns().filter(|&at| !is_same(at)));
        changed.extend(columns().find(|&at| changed.is_empty() && to.cells[at].is_known()));
        self.text += &format!("UPDATE {} SET ", self.table);
        self.list(&changed, ", ", |this, at| {
            this.name(at);
            this.text += " = ";
            this.value(to, at)
        })?;
        self.find(from)
    }

    /// Without a key, any one of the rows that are alike will do.
    fn find(&mut self, row: Image) -> Result<()> {
        let shape = self.shape;
        self.text += " WHERE ";
        self.list(&shape.identity(), " AND ", |this, at| {
            this.name(at);
            this.text += if row.cells[at] == Cell::Null { " IS " } else { " = " };
            this.value(row, at)
        })?;
        self.text += if shape.key.is_empty() { " AND ROWNUM = 1" } else { "" };
        Ok(())
    }

    fn list(&mut self, columns: &[usize], separator: &str, add: impl Fn(&mut Self, usize) -> Result<()>) -> Result<()> {
        columns.iter().enumerate().try_for_each(|(index, &at)| {
            self.text += if index == 0 { "" } else { separator };
            add(self, at)
        })
    }

    fn name(&mut self, at: usize) {
        self.push(&quote(&self.shape.column(at).name));
    }

    fn value(&mut self, row: Image, at: usize) -> Result<()> {
        let column = self.shape.column(at);
        let pieces = match row.value(at) {
            Some(value) => literal(&column.kind, value),
            None if row.cells[at] == Cell::Null => Ok(vec!["NULL".into()]),
            None => Err("the change does not hold it"),
        };
        let unwritable =
            |cause| Stage::Output.stop(format!("a value of column {} cannot be written: {cause}", column.name));
        pieces.map_err(unwritable)?.iter().for_each(|piece| self.push(piece));
        Ok(())
    }

    /// SQL*Plus drops a line that is too long.
    fn push(&mut self, piece: &str) {
        if self.text.len() - self.text.rfind('\n').unwrap_or(0) > LINE_BYTES {
            self.text += "\n  ";
        }
        self.text += piece;
    }
}
