//! What the fuzz targets share: a pipeline that encodes everything, and a compact form for rows.

mod seed;

use std::hint::black_box;
use std::sync::Arc;

use redotap::config::{Config, TableSettings};
use redotap::envelope::{Context, Encoder, Layout, event_json};
use redotap::error::Result;
use redotap::model::{Commit, Event, Origin, Progress, RowId, Scn, Selection, Xid};
use redotap::monitor::Monitor;
use redotap::output::Output;
use redotap::pipeline::Pipeline;
use redotap::redo::{RedoRow, Shape};
use redotap::schema::{Catalog, SchemaChange};

pub use seed::seed;

thread_local!(static MONITOR: Arc<Monitor> = Arc::default());

pub fn pipeline() -> Pipeline<Encode> {
    Pipeline::new(
        Encode,
        Catalog::default(),
        Selection::everything(),
        None,
        &Config::default(),
        MONITOR.with(Arc::clone),
    )
}

/// Writes each event as JSON and as Avro, since both trust the values that the readers give them.
pub struct Encode;

impl Output for Encode {
    fn begin(&mut self, _: &Commit) -> Progress {
        Progress::None
    }

    fn schema_change(&mut self, _: &SchemaChange) -> Result<()> {
        Ok(())
    }

    fn event(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()> {
        black_box(event_json(&Commit::default(), shape, event));
        let settings = TableSettings::default();
        let layout = Layout::default().evolve(shape, &settings)?;
        let mut encoder = Encoder::new(shape.clone(), &layout, &settings, (None, 1), ["", ""]);
        encoder.value(event, &Context::default(), &[], &mut vec![])
    }

    fn end(&mut self, _: Option<&Commit>) -> Result<()> {
        Ok(())
    }
}

/// A row is three fields, each ended by a zero: code, flags and owner; table; `SQL_REDO`.
fn pack(row: &RedoRow<&[u8]>, out: &mut Vec<u8>) {
    let slot = if row.origin.row_id.is_real() { 1 + row.origin.row_id.0[17] % 7 } else { 0 };
    out.extend([row.code as u8 ^ 0x80, 0x80 | u8::from(row.is_undo) << 3 | slot]);
    for field in [row.owner, row.table, row.sql] {
        out.extend_from_slice(field);
        out.push(0);
    }
}

pub fn unpack(input: &[u8]) -> impl Iterator<Item = RedoRow<&[u8]>> {
    let mut fields = input.split(|&byte| byte == 0);
    (1..).map_while(move |scn| {
        let (&[code, flags], owner) = fields.next()?.split_first_chunk()?;
        let mut row_id = RowId::PLACEHOLDER;
        row_id.0[17] += flags & 7;
        Some(RedoRow {
            origin: Origin { scn: Scn(scn), row_id, ..Origin::default() },
            xid: Xid([flags >> 4 & 1; 8]),
            code: (code ^ 0x80).into(),
            is_undo: flags & 8 != 0,
            owner,
            table: fields.next()?,
            sql: fields.next()?,
            ..RedoRow::default()
        })
    })
}
