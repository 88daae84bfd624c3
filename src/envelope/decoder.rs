//! Reads a topic's records back as rows of today's version of its table.

use std::sync::Arc;

use super::avro::Reader;
use super::layout::{Field, Layout};
use super::{DebeziumType, Wire, key_schema, split_header, value_schema};
use crate::config::{Format, Types};
use crate::model::{Cell, Change, Op, Origin, Scn, whole_number};
use crate::redo::Shape;

pub struct Decoder {
    shape: Arc<Shape>,
    today: Layout,
    key: Option<Reading>,
    /// Oldest first, each with its schema id and the first `position` that it was used for.
    values: Vec<(i32, i64, Reading)>,
    /// A row before any field is read: NULL in the columns that are published, and missing in the others.
    blank: Vec<Cell>,
    /// The record read last. A column that it lists as unavailable is missing, and one added since is NULL.
    pub change: Change,
}

/// How the messages of one schema are read.
struct Reading {
    wire: Wire,
    slots: Vec<Slot>,
    placeholder: Option<String>,
}

struct Slot {
    field: Field,
    /// Absent once the column has been dropped, or emptied and given another type.
    column: Option<usize>,
}

/// Where an event stands among the others.
#[derive(Debug, Default, Clone, Copy)]
pub struct Stamp {
    pub commit_scn: Scn,
    /// 0 in a record that Debezium wrote.
    pub position: i64,
}

impl Decoder {
    /// `today` is the topic's layout for this shape.
    pub fn new(shape: Arc<Shape>, today: Layout) -> Self {
        let mut blank = vec![Cell::Missing; shape.table.columns.len()];
        today
            .fields
            .iter()
            .filter_map(|field| shape.table.position(&field.column))
            .for_each(|at| blank[at] = Cell::Null);
        let slot = |field: &Field| Slot { field: field.clone(), column: shape.table.position(&field.column) };
        let key = key_schema("", &today).map(|schema| Reading {
            wire: Wire::new(today.format, &schema),
            slots: today.key.iter().map(slot).collect(),
            placeholder: None,
        });
        Self { shape, today, key, values: vec![], blank, change: Change::default() }
    }

    /// Makes the values of a schema readable, which was made from this layout and used from this position on.
    pub fn learn(&mut self, id: i32, since: i64, layout: &Layout) {
        if self.values.iter().all(|known| (known.0, known.1) != (id, since)) {
            // A field keeps its name, so today's layout says which column it stands for now.
            let column = |field: &Field| {
                let at = self.shape.table.position(self.today.column_of(&field.name)?);
                at.filter(|&at| field.kind.suits(&self.shape.column(at).kind))
            };
            let slots =
                layout.fields.iter().map(|field| Slot { field: field.clone(), column: column(field) }).collect();
            let wire = Wire::new(layout.format, &value_schema("", layout));
            let placeholder = (layout.types == Types::Debezium).then(|| layout.placeholder.clone());
            self.values.push((id, since, Reading { wire, slots, placeholder }));
        }
    }

    /// The columns whose values may be published as near ones, each with the type that does so.
    pub fn rounded_columns(&self) -> Vec<(usize, DebeziumType)> {
        let rounding = |field: &Field| {
            let at = self.shape.table.position(&field.column).filter(|at| !self.shape.key.contains(at))?;
            Some((at, field.kind.rounding(&self.shape.column(at).kind)?))
        };
        self.today.fields.iter().filter_map(rounding).collect()
    }

    /// Makes the new image of `change` a row that holds only this key.
    pub fn key(&mut self, message: &[u8]) -> Option<()> {
        let Self { change, shape, key, .. } = self;
        let Reading { wire, slots, .. } = key.as_ref()?;
        let avro = wire.avro(message)?;
        let mut avro = Reader(&avro);
        change.reset(Op::Delete, Origin::default(), shape.table.columns.len());
        for slot in slots {
            change.after[slot.column?] = slot.read(shape, &mut avro, change)?;
        }
        avro.0.is_empty().then_some(())
    }

    /// Reads an envelope into `change`. JSON names no schema, so there its position tells which it has.
    pub fn value(&mut self, message: &[u8]) -> Option<Stamp> {
        let Self { change, shape, values, blank, today, .. } = self;
        if today.format == Format::Avro {
            let (id, _) = split_header(message)?;
            return values.iter().rfind(|known| known.0 == id)?.2.envelope(message, shape, blank, change);
        }
        values.iter().rev().find_map(|(_, since, reading)| {
            let stamp = reading.envelope(message, shape, blank, change)?;
            (stamp.position >= *since || stamp.position == 0 && *since == values[0].1).then_some(stamp)
        })
    }
}

impl Reading {
    fn envelope(&self, message: &[u8], shape: &Shape, blank: &[Cell], change: &mut Change) -> Option<Stamp> {
        let avro = self.wire.avro(message)?;
        let (avro, placeholder) = (&mut Reader(&avro), self.placeholder.as_ref().map(String::as_bytes));
        change.reset(Op::Read, Origin::default(), blank.len());
        for is_after in [false, true] {
            if avro.is_present()? {
                image(change, is_after).copy_from_slice(blank);
                for slot in &self.slots {
                    let cell = match slot.read(shape, avro, change)? {
                        Cell::Null => continue,
                        cell if change.value(cell) == placeholder => Cell::Missing,
                        cell => cell,
                    };
                    slot.column.inspect(|&at| image(change, is_after)[at] = cell);
                }
            }
        }
        let (stamp, is_snapshot) = source(avro, placeholder.is_some())?;
        avro.optional(|block| skip(block, b"SLL"))?;
        let code = avro.bytes()?;
        change.op = Op::ALL.into_iter().find(|op| op.code().as_bytes() == code)?;
        skip(avro, b"lll")?;
        if placeholder.is_none() {
            self.mark_unavailable(avro, change)?;
        } else if is_snapshot {
            // The removal of a key has only stand-ins for the other columns.
            (0..blank.len()).filter(|at| !shape.key.contains(at)).for_each(|at| change.before[at] = Cell::Missing);
        }
        Some(stamp)
    }

    fn mark_unavailable(&self, avro: &mut Reader, change: &mut Change) -> Option<()> {
        for _ in 0..avro.optional(Reader::long)?.unwrap_or(0) {
            let (side, name) = str::from_utf8(avro.bytes()?).ok()?.split_once('.')?;
            let column = self.slots.iter().find(|slot| slot.field.name == name)?.column;
            // Another field may have given the value.
            if let Some(cell @ Cell::Null) = column.map(|at| &mut image(change, side == "after")[at]) {
                *cell = Cell::Missing;
            }
        }
        Some(())
    }
}

impl Slot {
    #[inline]
    fn read(&self, shape: &Shape, avro: &mut Reader, change: &mut Change) -> Option<Cell> {
        if !self.field.required && !avro.is_present()? {
            return Some(Cell::Null);
        }
        let Some(column) = self.column.map(|at| &shape.column(at).kind) else {
            return self.field.kind.skip(avro).map(|()| Cell::Null);
        };
        let start = change.bytes.len();
        self.field.kind.read(column, avro, &mut change.bytes)?;
        Some(change.cell_from(start))
    }
}

fn image(change: &mut Change, is_after: bool) -> &mut [Cell] {
    if is_after { &mut change.after } else { &mut change.before }
}

/// In the order of `schemas/source.avsc`. Also says whether the event came from no transaction.
fn source(avro: &mut Reader, is_debezium: bool) -> Option<(Stamp, bool)> {
    let number = |avro: &mut Reader| avro.optional(Reader::bytes).map(|digits| digits.and_then(whole_number::<u64>));
    skip(avro, b"SSSL")?;
    // This union has its string first.
    if avro.long()? == 0 {
        avro.bytes()?;
    }
    skip(avro, b"S")?;
    let sequence = number(avro)?;
    skip(avro, b"llSS")?;
    let is_snapshot = avro.optional(Reader::bytes)?.is_none();
    let (scn, commit_scn) = (number(avro)?, number(avro)?);
    skip(avro, b"ssllssslsll")?;
    let position = if is_debezium { sequence.unwrap_or(0) as i64 } else { avro.optional(Reader::long)?? };
    Some((Stamp { commit_scn: Scn(commit_scn.or(scn)?), position }, is_snapshot))
}

/// Passes a field for each letter: a string or a long, in lower case if it is optional.
#[inline]
fn skip(avro: &mut Reader, fields: &[u8]) -> Option<()> {
    fields.iter().try_for_each(|letter| match letter.is_ascii_uppercase() || avro.is_present()? {
        true if letter.eq_ignore_ascii_case(&b's') => avro.bytes().map(drop),
        true => avro.long().map(drop),
        false => Some(()),
    })
}
