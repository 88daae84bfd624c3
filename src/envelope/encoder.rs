//! Writes keys and envelopes for one version of one table.

use std::ops::Range;
use std::sync::Arc;

use super::avro::{self, NULL, PRESENT};
use super::layout::{Field, Layout};
use super::{FieldType, write_header};
use crate::config::{TableSettings, Types};
use crate::error::{Error, Result, Stage};
use crate::model::{Cell, Commit, Event, Image, Origin, Scn};
use crate::redo::Shape;
use crate::schema::ColumnType;

pub struct Encoder {
    pub shape: Arc<Shape>,
    key_id: Option<i32>,
    key: Vec<Slot>,
    value_id: i32,
    fields: Vec<Slot>,
    /// The parts of `source` that never change: up to `name`, `db`, `schema` and `table`.
    constants: [Vec<u8>; 3],
    /// Where each field of the old image was written, since most are the same in the new.
    written: Vec<Range<usize>>,
    /// For the record in hand: the image's name and the field's place.
    unavailable: Vec<(&'static str, usize)>,
    /// Set with Debezium's types, whose envelope has no list of what is unavailable.
    placeholder: Option<String>,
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
    /// Where transactions are marked: its number among the transaction's records, and among those of its table.
    pub order: Option<[i64; 2]>,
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
            strings(&[database]),
            strings(&[&name.owner, &name.name]),
        ];
        let (key, fields) = (slots(&layout.key, false), slots(&layout.fields, true));
        let placeholder = (layout.types == Types::Debezium).then(|| layout.placeholder.clone());
        let ((key_id, value_id), written, unavailable) = (ids, vec![], vec![]);
        Self { shape, key_id, key, value_id, fields, constants, written, unavailable, placeholder }
    }

    #[inline]
    pub fn is_debezium(&self) -> bool {
        self.placeholder.is_some()
    }

    /// Appends the message key. For a table without a key that is nothing.
    #[inline]
    pub fn key(&self, image: Image, out: &mut Vec<u8>) -> Result<()> {
        self.key_id.inspect(|&id| write_header(id, out));
        self.key.iter().try_for_each(|slot| slot.write(&self.shape, image, out).ok_or_else(|| self.misfit(slot, true)))
    }

    /// Appends the envelope, leaving out the values of the columns in `omitted`.
    pub fn value(&mut self, event: &Event, context: &Context, omitted: &[usize], out: &mut Vec<u8>) -> Result<()> {
        write_header(self.value_id, out);
        self.unavailable.clear();
        self.written.clear();
        self.image("before", event.before, None, context, omitted, out)?;
        self.image("after", event.after, event.before, context, omitted, out)?;
        self.source(event, context, out);
        match context.order {
            None => out.push(NULL),
            Some(order) => {
                // The id's own branch serves as that of the block, which begins with it.
                out.extend_from_slice(&context.transaction_id);
                order.into_iter().for_each(|number| avro::long(number, out));
            }
        }
        avro::bytes(event.op.code().as_bytes(), out);
        out.extend_from_slice(&context.now);
        if self.unavailable.is_empty() {
            out.extend((!self.is_debezium()).then_some(NULL));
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
        context: &Context,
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
                if self.is_debezium() {
                    let is_removal = context.is_snapshot && name == "before";
                    self.stand_in(slot, image, omitted.contains(&slot.column), is_removal, out)?;
                } else if slot.field.required || is_given && !slot.is_superseded {
                    return Err(self.misfit(slot, slot.field.required));
                } else {
                    out.push(NULL);
                    self.unavailable.push((name, at));
                }
            }
            self.written.push(start..out.len());
        }
        Ok(())
    }

    /// With Debezium's types: writes what stands for a value that is not at hand, or that its mode rounds.
    #[inline(never)]
    fn stand_in(&self, slot: &Slot, image: Image, is_omitted: bool, is_removal: bool, out: &mut Vec<u8>) -> Result<()> {
        let (column, cell) = (self.shape.column(slot.column), image.cells[slot.column]);
        let (kind, placeholder) = (&column.kind, self.placeholder.as_deref().unwrap_or_default().as_bytes());
        let is_bulky = kind.is_large() || kind.is_long() || is_omitted || cell == Cell::Oversize;
        let written = match image.value(slot.column) {
            Some(value) if !is_omitted => (slot.field.kind.rounding(kind))
                .and_then(|rounding| slot.write_value(kind, &rounding.round(value)?, out)),
            _ if cell == Cell::Null => (!slot.field.required).then(|| out.push(NULL)),
            // The removal of a key knows no other column.
            _ if is_removal && slot.field.required => slot.write_value(kind, zero(kind), out),
            _ if is_removal => {
                out.push(NULL);
                Some(())
            }
            _ if is_bulky && (kind.is_text() || kind.is_binary()) => slot.write_value(kind, placeholder, out),
            _ => {
                let problem = format!("a change lacks column {}, and Debezium's envelope would show NULL", column.name);
                return Err(Stage::Schema
                    .stop(problem)
                    .with_remedy("Log all columns, or run with `capture.row_images = \"full\"`"));
            }
        };
        written.ok_or_else(|| self.misfit(slot, false))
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
        let mut digits = itoa::Buffer::new();
        avro::optional_bytes(self.is_debezium().then(|| digits.format(context.position).as_bytes()), out);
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
        if !self.is_debezium() {
            avro::optional_long(Some(context.position), out);
        }
    }

    #[cold]
    fn misfit(&self, slot: &Slot, is_key: bool) -> Error {
        let (column, table) = (self.shape.column(slot.column), &self.shape.table.name);
        let remedy = match slot.field.kind {
            _ if is_key => "set `topic` to a new topic, since a key's type is fixed".into(),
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
        self.write_value(&shape.column(self.column).kind, value, out)
    }

    #[inline]
    fn write_value(&self, column: &ColumnType, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let start = out.len();
        if !self.field.required {
            out.push(PRESENT);
        }
        self.field.kind.write(column, value, out).or_else(|| {
            out.truncate(start);
            None
        })
    }
}

/// What Debezium gives a required field that it has no value for.
fn zero(column: &ColumnType) -> &'static [u8] {
    match column {
        ColumnType::Number | ColumnType::Decimal { .. } => b"0",
        ColumnType::BinaryFloat => &[0; 4],
        ColumnType::BinaryDouble => &[0; 8],
        ColumnType::Boolean => &[0],
        ColumnType::Date | ColumnType::Timestamp(_) => b"1970-01-01T00:00:00",
        ColumnType::TimestampTz(_) | ColumnType::TimestampLtz(_) => b"1970-01-01T00:00:00Z",
        ColumnType::IntervalYm | ColumnType::IntervalDs => b"P0D",
        _ => b"",
    }
}

#[inline]
fn write_scn(scn: Option<Scn>, out: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    avro::optional_bytes(scn.map(|scn| digits.format(scn.0).as_bytes()), out);
}
