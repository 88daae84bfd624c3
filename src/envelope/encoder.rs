//! Writes keys and envelopes for one version of one table.

use std::ops::Range;
use std::sync::Arc;

use super::avro::{self, NULL, PRESENT};
use super::layout::{Field, Layout};
use super::{FieldType, write_header};
use crate::config::TableSettings;
use crate::error::{Error, Result, Stage};
use crate::model::{Cell, Commit, Event, Image, Origin, Scn};
use crate::redo::Shape;

pub struct Encoder {
    pub shape: Arc<Shape>,
    key_id: Option<i32>,
    key: Vec<Slot>,
    value_id: i32,
    fields: Vec<Slot>,
    /// The parts of `source` that never change: up to `name`, `db` and `sequence`, `schema` and `table`.
    constants: [Vec<u8>; 3],
    /// Where each field of the old image was written, since most are the same in the new.
    written: Vec<Range<usize>>,
    /// For the record in hand: the image's name and the field's place.
    unavailable: Vec<(&'static str, usize)>,
}

struct Slot {
    field: Field,
    column: usize,
    /// A later field holds this column exactly, so this one may pass over a value that does not fit.
    is_superseded: bool,
}

/// What the events of one transaction share, encoded once.
#[derive(Default)]
pub struct Context {
    /// Its events come from reading tables, and not from a transaction.
    is_snapshot: bool,
    transaction_id: Vec<u8>,
    commit_scn: Vec<u8>,
    user: Vec<u8>,
    /// `commit_ts_ms` to `start_ts_ms`.
    times: Vec<u8>,
    /// The envelope's own `ts_ms` to `ts_ns`.
    now: Vec<u8>,
    /// The next event's number in its transaction, from 1.
    pub sequence: i64,
    /// The next event's number among all.
    pub position: i64,
}

impl Context {
    /// For what is read from tables as of this moment.
    pub fn snapshot(origin: Origin, now_micros: i64) -> Self {
        let mut context = Self { is_snapshot: true, ..Self::default() };
        context.begin(&Commit { origin, ..Commit::default() }, now_micros);
        context
    }

    pub fn begin(&mut self, commit: &Commit, now_micros: i64) {
        for part in [&mut self.transaction_id, &mut self.commit_scn, &mut self.user, &mut self.times, &mut self.now] {
            part.clear();
        }
        let mut hex = const_hex::Buffer::<8>::new();
        avro::optional_bytes(
            (!self.is_snapshot).then_some(hex.format(&commit.xid.0).as_bytes()),
            &mut self.transaction_id,
        );
        write_scn(Some(commit.origin.scn), &mut self.commit_scn);
        avro::optional_bytes(Some(commit.user.as_bytes()).filter(|user| !user.is_empty()), &mut self.user);
        avro::optional_long(Some(commit.origin.time_ms), &mut self.times);
        write_scn(commit.start.map(|start| start.scn), &mut self.times);
        avro::optional_long(commit.start.map(|start| start.time_ms), &mut self.times);
        for time in [now_micros / 1000, now_micros, now_micros * 1000] {
            avro::optional_long(Some(time), &mut self.now);
        }
        self.sequence = 1;
    }
}

impl Encoder {
    /// `ids` are of the key and value schemas, and `names` of the connector and the database.
    pub fn new(
        shape: Arc<Shape>,
        layout: &Layout,
        settings: &TableSettings,
        ids: (Option<i32>, i32),
        names: [&str; 2],
    ) -> Self {
        let slots = |fields: &[Field], may_be_superseded: bool| {
            let slot = |field: &Field| {
                let column = shape.table.position(&field.column).expect("the layout was made for this version");
                let is_main = layout.main_field(shape.column(column), settings) == Some(field);
                Slot { field: field.clone(), column, is_superseded: may_be_superseded && !is_main && !field.required }
            };
            fields.iter().map(slot).collect()
        };
        let strings = |texts: &[&str]| {
            texts.iter().fold(vec![], |mut out, text| {
                avro::bytes(text.as_bytes(), &mut out);
                out
            })
        };
        let ([connector, database], name) = (names, &shape.table.name);
        let database = if name.container.is_empty() { database } else { &name.container };
        let constants = [
            strings(&[env!("CARGO_PKG_VERSION"), "oracle", connector]),
            [strings(&[database]), vec![NULL]].concat(),
            strings(&[&name.owner, &name.name]),
        ];
        let (key, fields) = (slots(&layout.key, false), slots(&layout.fields, true));
        Self { shape, key_id: ids.0, key, value_id: ids.1, fields, constants, written: vec![], unavailable: vec![] }
    }

    /// Appends the message key. For a table without a key that is nothing.
    #[inline]
    pub fn key(&self, image: Image, out: &mut Vec<u8>) -> Result<()> {
        self.key_id.inspect(|&id| write_header(id, out));
        self.key.iter().try_for_each(|slot| slot.write(&self.shape, image, out).ok_or_else(|| self.misfit(slot, "key")))
    }

    /// Appends the envelope, leaving out the values of the columns in `omitted`.
    pub fn value(&mut self, event: &Event, context: &Context, omitted: &[usize], out: &mut Vec<u8>) -> Result<()> {
        write_header(self.value_id, out);
        self.unavailable.clear();
        self.written.clear();
        self.image("before", event.before, None, omitted, out)?;
        self.image("after", event.after, event.before, omitted, out)?;
        self.source(event, context, out);
        out.push(NULL);
        avro::bytes(event.op.code().as_bytes(), out);
        out.extend_from_slice(&context.now);
        if self.unavailable.is_empty() {
            out.push(NULL);
        } else {
            avro::optional_long(Some(self.unavailable.len() as i64), out);
            for &(image, at) in &self.unavailable {
                let name = &self.fields[at].field.name;
                avro::long((image.len() + 1 + name.len()) as i64, out);
                [image, ".", name].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
            }
            avro::long(0, out);
        }
        Ok(())
    }

    #[inline]
    fn image(
        &mut self,
        name: &'static str,
        image: Option<Image>,
        old: Option<Image>,
        omitted: &[usize],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        out.push(if image.is_some() { PRESENT } else { NULL });
        let Some(image) = image else { return Ok(()) };
        let old = old.filter(|_| self.unavailable.is_empty());
        for (at, slot) in self.fields.iter().enumerate() {
            let (cell, start) = (image.cells[slot.column], out.len());
            if old.is_some_and(|old| old.cells[slot.column] == cell) {
                out.extend_from_within(self.written[at].clone());
                continue;
            }
            let is_given = cell.is_known() && !omitted.contains(&slot.column);
            if !is_given || slot.write(&self.shape, image, out).is_none() {
                if slot.field.required || is_given && !slot.is_superseded {
                    return Err(self.misfit(slot, name));
                }
                out.push(NULL);
                self.unavailable.push((name, at));
            }
            self.written.push(start..out.len());
        }
        Ok(())
    }

    /// In the order of `schemas/source.avsc`.
    #[inline]
    fn source(&self, event: &Event, context: &Context, out: &mut Vec<u8>) {
        let origin = event.origin;
        out.extend_from_slice(&self.constants[0]);
        avro::long(origin.time_ms, out);
        out.push(0); // this union has its string first
        avro::bytes(if context.is_snapshot { b"true" } else { b"false" }, out);
        out.extend_from_slice(&self.constants[1]);
        avro::optional_long(origin.time_ms.checked_mul(1000), out);
        avro::optional_long(origin.time_ms.checked_mul(1_000_000), out);
        out.extend_from_slice(&self.constants[2]);
        out.extend_from_slice(&context.transaction_id);
        write_scn(Some(origin.scn), out);
        out.extend_from_slice(&context.commit_scn);
        out.push(NULL);
        if context.is_snapshot {
            out.extend([NULL; 3]);
        } else {
            avro::optional_bytes(Some(origin.address.format(&mut [0; 24])), out);
            avro::optional_long(Some(origin.ssn.into()), out);
            avro::optional_long(Some(origin.thread.into()), out);
        }
        out.extend_from_slice(&context.user);
        out.push(NULL);
        avro::optional_bytes(
            Some(&origin.row_id.0[..])
                .filter(|row_id| origin.row_id.is_real() && row_id.is_ascii() && !self.shape.table.index_organized),
            out,
        );
        out.extend_from_slice(&context.times);
        avro::optional_long((!context.is_snapshot).then_some(context.sequence), out);
        avro::optional_long(Some(context.position), out);
    }

    #[cold]
    fn misfit(&self, slot: &Slot, place: &str) -> Error {
        let (column, table) = (self.shape.column(slot.column), &self.shape.table.name);
        let remedy = match slot.field.kind {
            _ if place == "key" || slot.field.required => {
                "set `topic` to a new topic, since a key's type is fixed".into()
            }
            FieldType::String => format!("it is not valid text; set `types = {{ \"{}\" = \"bytes\" }}`", column.name),
            _ => format!("set `types = {{ \"{}\" = \"string\" }}`", column.name),
        };
        Stage::Schema
            .stop(format!("a value of column {} cannot be published exactly as {}", column.name, slot.field.kind))
            .with_remedy(format!("Under [tables.\"{table}\"], {remedy}"))
    }
}

impl Slot {
    /// Gives `None`, and appends nothing, if the field cannot hold the cell.
    #[inline]
    fn write(&self, shape: &Shape, image: Image, out: &mut Vec<u8>) -> Option<()> {
        let Some(value) = image.value(self.column) else {
            return (image.cells[self.column] == Cell::Null && !self.field.required).then(|| out.push(NULL));
        };
        let start = out.len();
        if !self.field.required {
            out.push(PRESENT);
        }
        self.field.kind.write(&shape.column(self.column).kind, value, out).or_else(|| {
            out.truncate(start);
            None
        })
    }
}

#[inline]
fn write_scn(scn: Option<Scn>, out: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    avro::optional_bytes(scn.map(|scn| digits.format(scn.0).as_bytes()), out);
}
