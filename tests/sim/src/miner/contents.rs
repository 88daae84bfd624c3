//! One query of `V$LOGMNR_CONTENTS`. It picks its records at once and makes their rows on demand.

use std::collections::VecDeque;
use std::sync::Arc;

use super::fields::{self, Field};
use super::text::Writer;
use super::{DDL_DICT_TRACKING, Dictionary, Window};
use crate::engine::catalog::{Catalog, Table};
use crate::error::{Result, fail};
use crate::query::{Planner, Region, Rows, Wanted};
use crate::redo::{Body, Log, Origin, Record, RowChange, Xid};
use crate::sql::{Condition, Name};
use crate::value::Nls;
use crate::{Charset, Scn, Value};

/// Bytes of `SQL_REDO` or `SQL_UNDO` in one row.
const PIECE: usize = 4000;

/// What a query knows besides its records.
pub(super) struct Pass {
    pub window: Window,
    dictionary: Dictionary,
    catalog: Arc<Catalog>,
    pub nls: Arc<Nls>,
    /// The id, name and UID of each container.
    pub containers: Vec<(u32, Name, u32)>,
    pub own_container: u32,
    pub unescaped_quotes: bool,
}

/// How well the dictionary knows the table of a change.
#[derive(Clone, Copy)]
pub(super) enum Knowledge<'a> {
    Exact(&'a Table),
    OtherVersion(&'a Table),
    Unknown,
}

/// One row of the view.
pub(super) struct Mined<'a> {
    pub pass: &'a Pass,
    pub record: &'a Record,
    pub knowledge: Knowledge<'a>,
    pub redo: Value,
    pub undo: Value,
    pub is_continued: bool,
}

impl Pass {
    pub fn has_dictionary(&self) -> bool {
        !matches!(self.dictionary, Dictionary::None)
    }

    pub fn has_option(&self, option: u64) -> bool {
        self.window.options & option != 0
    }

    fn knowledge<'a>(&'a self, scn: Scn, change: &'a RowChange) -> Knowledge<'a> {
        let known = match self.dictionary {
            Dictionary::None => None,
            Dictionary::Online => self.catalog.current(change.table.id),
            Dictionary::Redo { scn: built, .. } if self.has_option(DDL_DICT_TRACKING) && scn >= built => {
                return Knowledge::Exact(&change.table);
            }
            Dictionary::Redo { scn: built, .. } => self.catalog.at(change.table.id, built),
        };
        match known.filter(|table| table.segments.iter().any(|segment| segment.object == change.object)) {
            Some(table) if table.version == change.table.version && table.original_name.is_none() => {
                Knowledge::Exact(table)
            }
            Some(table) => Knowledge::OtherVersion(table),
            None => Knowledge::Unknown,
        }
    }
}

struct Contents {
    pass: Pass,
    records: std::vec::IntoIter<Arc<Record>>,
    fields: Vec<Field>,
    filter: Condition,
    wants_undo: bool,
    /// The slots whose values differ between the pieces of one statement.
    piece_slots: Vec<usize>,
    ready: VecDeque<Vec<Value>>,
    redo: String,
    undo: String,
}

/// Cuts text every 4000 bytes of the database's character set, wherever that falls.
fn pieces(text: &str, charset: Charset) -> Vec<Value> {
    if charset != Charset::Al32Utf8 && !text.is_ascii() {
        return text
            .chars()
            .collect::<Vec<_>>()
            .chunks(PIECE)
            .map(|letters| String::from_iter(letters).into())
            .collect();
    }
    text.as_bytes()
        .chunks(PIECE)
        .map(|bytes| str::from_utf8(bytes).map_or_else(|_| Value::Fragment(bytes.into()), Value::from))
        .collect()
}

impl Contents {
    fn mine(&mut self, record: &Record) -> Result<()> {
        let knowledge = match &record.body {
            Body::Change(change) => self.pass.knowledge(record.stamp.scn, change),
            Body::Ddl(ddl) if !ddl.has_supplemental_data && self.pass.has_option(DDL_DICT_TRACKING) => {
                return fail(1347, "Supplemental log data no longer found");
            }
            _ => Knowledge::Unknown,
        };
        let mut mined =
            Mined { pass: &self.pass, record, knowledge, redo: Value::Null, undo: Value::Null, is_continued: false };
        // Most records can be judged before their text is made.
        let needs_text = std::cell::Cell::new(false);
        let early = self.filter.holds(
            &|slot| {
                needs_text.set(needs_text.get() || self.piece_slots.contains(&slot));
                self.fields[slot](&mined)
            },
            &self.pass.nls,
        )?;
        if !early && !needs_text.get() {
            return Ok(());
        }
        self.redo.clear();
        self.undo.clear();
        Writer::new(&mined, &mut self.redo).redo();
        // SQL_UNDO also decides CSF, but only a long statement has a long undo.
        if self.wants_undo || self.redo.len() > PIECE / 4 {
            Writer::new(&mined, &mut self.undo).undo();
        }
        let charset = self.pass.nls.charset;
        let (redo, undo) = (pieces(&self.redo, charset), pieces(&self.undo, charset));
        let count = redo.len().max(undo.len()).max(1);
        let (mut redo, mut undo) = (redo.into_iter(), undo.into_iter());
        for piece in 1..=count {
            (mined.redo, mined.undo) = (redo.next().into(), undo.next().into());
            mined.is_continued = piece < count;
            if !needs_text.get() || self.filter.holds(&|slot| self.fields[slot](&mined), &self.pass.nls)? {
                self.ready.push_back(self.fields.iter().map(|field| field(&mined)).collect());
            }
        }
        Ok(())
    }
}

impl Iterator for Contents {
    type Item = Result<Vec<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let record = self.records.next()?;
            if let Err(error) = self.mine(&record) {
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

fn missing_row(log: &Log, start: Scn) -> Arc<Record> {
    let mut began = log.first;
    began.scn = began.scn.max(start);
    let origin = Arc::new(Origin { container: 0, xid: Xid::default(), began, user: "UNKNOWN".into() });
    Arc::new(Record { thread: log.id.thread, ..Record::new(began, origin, Body::Missing, false) })
}

impl Planner<'_> {
    pub fn mined_rows(self, wanted: &[Wanted], width: usize, filter: Condition) -> Result<Rows> {
        let Self { engine, context } = self;
        engine.require_any(context, &["LOGMINING"])?;
        let Some(window) = context.miner.window else {
            return fail(1306, "dbms_logmnr.start_logmnr() must be invoked before selecting from v$logmnr_contents");
        };
        context.miner.check_files(&engine.redo, 310)?;
        let records = self
            .records(window, &Region::accepted_by(&filter, wanted, &["SCN", "THREAD#", "RS_ID", "RBASQN", "RBABLK"]));
        if matches!(context.miner.dictionary, Dictionary::Online)
            && let Some(closed) = records
                .iter()
                .map(|record| &engine.containers[record.origin.container])
                .find(|container| !container.is_open)
        {
            return fail(16331, format!("container \"{}\" is not open", closed.name));
        }
        let mut fields = vec![fields::find(""); width];
        for Wanted { slot, column } in wanted {
            fields[*slot] = fields::find(column);
        }
        let slots = |names: &[&str]| {
            wanted
                .iter()
                .filter(|wanted| names.contains(&&*wanted.column))
                .map(|wanted| wanted.slot)
                .collect::<Vec<_>>()
        };
        let pass = Pass {
            window,
            dictionary: context.miner.dictionary,
            catalog: engine.catalog.clone(),
            nls: context.nls.clone(),
            containers: engine
                .containers
                .iter()
                .map(|container| (container.id, container.name.clone(), container.uid))
                .collect(),
            own_container: engine.containers[context.container].id,
            unescaped_quotes: engine.options.quirks.unescaped_quotes,
        };
        Ok(Box::new(Contents {
            pass,
            records: records.into_iter(),
            fields,
            filter,
            wants_undo: !slots(&["SQL_UNDO"]).is_empty(),
            piece_slots: slots(&["SQL_REDO", "SQL_UNDO", "CSF"]),
            ready: VecDeque::new(),
            redo: String::new(),
            undo: String::new(),
        }))
    }

    /// The window's records in SCN order, less the chunks that lie outside `regions`.
    fn records(self, window: Window, regions: &[Region]) -> Vec<Arc<Record>> {
        let Self { engine, context } = self;
        let range = window.range.start..=window.range.end;
        let mut records: Vec<_> =
            context.miner.holes(&engine.redo).iter().map(|log| missing_row(log, window.range.start)).collect();
        for (file, log) in context.miner.files_read(&engine.redo) {
            let is_shown = |record: &&Arc<Record>| {
                range.contains(&record.stamp.scn)
                    && (context.container == 0 || record.origin.container == context.container)
                    && (file.destination.is_none() || !matches!(record.body, Body::PhantomRollback))
            };
            for chunk in log.chunks.iter().filter(|chunk| chunk.low <= *range.end() && chunk.high >= *range.start()) {
                let last = chunk.records[chunk.records.len() - 1].address;
                let first = if chunk.has_phantom { Default::default() } else { chunk.records[0].address };
                let extremes = [
                    (chunk.low.into(), chunk.high.into()),
                    (if chunk.has_threadless { 0 } else { log.id.thread }.into(), log.id.thread.into()),
                    (first.text(), last.text()),
                    (first.sequence.into(), last.sequence.into()),
                    (first.block.into(), last.block.into()),
                ];
                if regions.iter().any(|region| region.overlaps(&extremes)) {
                    records.extend(chunk.records.iter().filter(is_shown).cloned());
                }
            }
        }
        records.sort_by_key(|record| record.stamp.scn);
        records
    }
}
