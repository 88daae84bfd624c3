//! Reads a topic's records back as rows of today's version of its table.

use std::sync::Arc;

use foldhash::HashMap;

use super::avro::Reader;
use super::layout::{Field, Layout};
use super::split_header;
use crate::model::{Cell, Change, Op, Origin, Scn, whole_number};
use crate::redo::Shape;
use crate::schema::ColumnType;

pub struct Decoder {
    shape: Arc<Shape>,
    today: Layout,
    key: Vec<Slot>,
    /// By schema id.
    values: HashMap<i32, Vec<Slot>>,
    /// The record read last. A column that it lists as unavailable is missing, and one added since is NULL.
    pub change: Change,
}

struct Slot {
    field: Field,
    /// Absent once the column has been dropped.
    column: Option<usize>,
}

/// Where an event stands among the others.
#[derive(Debug, Default, Clone, Copy)]
pub struct Stamp {
    pub commit_scn: Scn,
    pub position: i64,
}

impl Decoder {
    /// `today` is the topic's layout for this shape.
    pub fn new(shape: Arc<Shape>, today: Layout) -> Self {
        let key = slots(&today.key, &today.key, &shape);
        Self { shape, today, key, values: HashMap::default(), change: Change::default() }
    }

    /// Makes the new image of `change` a row that holds only this key.
    pub fn key(&mut self, message: &[u8]) -> Option<()> {
        let mut avro = Reader(split_header(message)?.1);
        let Self { change, shape, key, .. } = self;
        change.reset(Op::Delete, Origin::default(), shape.table.columns.len());
        for slot in key {
            change.after[slot.column?] = slot.read(shape, &mut avro, change)?;
        }
        avro.0.is_empty().then_some(())
    }

    /// Reads an envelope into `change`. `layouts` gives the layout that a schema id was made from.
    pub fn value(&mut self, message: &[u8], layouts: &HashMap<i32, Layout>) -> Option<Stamp> {
        let Self { change, shape, values, today, .. } = self;
        let (id, avro) = split_header(message)?;
        if !values.contains_key(&id) {
            values.insert(id, slots(&layouts.get(&id)?.fields, &today.fields, shape));
        }
        let (slots, avro) = (&values[&id], &mut Reader(avro));
        change.reset(Op::Read, Origin::default(), shape.table.columns.len());
        for is_after in [false, true] {
            if avro.is_present()? {
                image(change, is_after).fill(Cell::Null);
                for slot in slots {
                    let cell = slot.read(shape, avro, change)?;
                    slot.column.filter(|_| cell != Cell::Null).inspect(|&at| image(change, is_after)[at] = cell);
                }
            }
        }
        let stamp = source(avro)?;
        (!avro.is_present()?).then_some(())?;
        let code = avro.bytes()?;
        change.op = Op::ALL.into_iter().find(|op| op.code().as_bytes() == code)?;
        skip(avro, b"lll")?;
        for _ in 0..avro.optional(Reader::long)?.unwrap_or(0) {
            let (side, name) = str::from_utf8(avro.bytes()?).ok()?.split_once('.')?;
            let column = slots.iter().find(|slot| slot.field.name == name)?.column;
            // Another field may have given the value.
            if let Some(cell @ Cell::Null) = column.map(|at| &mut image(change, side == "after")[at]) {
                *cell = Cell::Missing;
            }
        }
        Some(stamp)
    }
}

impl Slot {
    #[inline]
    fn read(&self, shape: &Shape, avro: &mut Reader, change: &mut Change) -> Option<Cell> {
        if !self.field.required && !avro.is_present()? {
            return Some(Cell::Null);
        }
        let start = change.bytes.len();
        self.field.kind.read(
            self.column.map_or(&ColumnType::Long, |at| &shape.column(at).kind),
            avro,
            &mut change.bytes,
        )?;
        Some(change.cell_from(start))
    }
}

/// A field keeps its name, so today's layout says which column it stands for now.
fn slots(fields: &[Field], today: &[Field], shape: &Shape) -> Vec<Slot> {
    let column = |field: &Field| shape.table.position(&today.iter().find(|now| now.name == field.name)?.column);
    fields.iter().map(|field| Slot { field: field.clone(), column: column(field) }).collect()
}

fn image(change: &mut Change, is_after: bool) -> &mut [Cell] {
    if is_after { &mut change.after } else { &mut change.before }
}

/// In the order of `schemas/source.avsc`.
fn source(avro: &mut Reader) -> Option<Stamp> {
    skip(avro, b"SSSLLSSsllSSss")?;
    let commit_scn = Scn(whole_number(avro.optional(Reader::bytes)??)?);
    skip(avro, b"ssllssslsll")?;
    Some(Stamp { commit_scn, position: avro.optional(Reader::long)?? })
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
