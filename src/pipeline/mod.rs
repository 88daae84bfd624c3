//! Takes mined rows through the buffer, and gives each committed transaction to an output.

mod completion;
mod doubts;
mod emit;
mod identities;
mod key_order;
mod resolve;
mod settle;
mod tables;
mod visitors;

use std::sync::Arc;

use tables::Tables;
use tracing::warn;

use crate::buffer::{Buffer, Transaction, TransactionId};
use crate::config::{Config, RowImages};
use crate::error::{Error, Result, Stage};
use crate::model::{Commit, Origin, Progress, RowId, Scn, Selection, TableName};
use crate::monitor::Monitor;
use crate::oracle::Lookup;
use crate::output::Output;
use crate::redo::{Batch, RedoRow, Shape, code, status};
use crate::schema::{Catalog, Ddl};

type Row<'a> = RedoRow<&'a [u8]>;

pub struct Pipeline<O> {
    pub output: O,
    pub buffer: Buffer,
    tables: Tables,
    containers: Vec<String>,
    completes_rows: bool,
    monitor: Arc<Monitor>,
    workspace: emit::Workspace,
    /// Row changes handed to the output.
    pub events: u64,
}

impl<O: Output> Pipeline<O> {
    /// Without a lookup, as in a replay, everything must come from the rows themselves.
    pub fn new(
        output: O,
        catalog: Catalog,
        selection: Selection,
        lookup: Option<Lookup>,
        config: &Config,
        monitor: Arc<Monitor>,
    ) -> Self {
        Self {
            output,
            buffer: Buffer::new(config.buffer.memory.as_u64() as usize, config.buffer.spill_dir.clone()),
            completes_rows: lookup.is_some() && config.capture.row_images == RowImages::Full,
            tables: Tables::new(catalog, selection, lookup, config.clone()),
            containers: vec![],
            monitor,
            workspace: emit::Workspace::default(),
            events: 0,
        }
    }

    /// `window_start` is the SCN from which mining would give these rows again.
    pub fn process(&mut self, batch: &Batch, window_start: Scn) -> Result<()> {
        self.buffer.window_start = window_start;
        batch.rows().try_for_each(|row| self.observe(&row, batch.has_current_names, window_start))
    }

    /// Records changes of edition that LogMiner has not shown.
    pub fn poll_editions(&mut self, scn: Scn, time_ms: i64) -> Result<()> {
        self.tables.poll_editions(scn, time_ms, &mut self.output)?;
        self.output.end(None)
    }

    /// The captured tables that exist now.
    pub fn table_names(&self) -> impl Iterator<Item = &TableName> {
        self.tables.catalog.captured(&self.tables.selection)
    }

    /// The table as it is published at the SCN that the pipeline has reached, unless its capture begins later.
    pub fn shape_at(&mut self, name: &TableName, scn: Scn) -> Result<Option<Arc<Shape>>> {
        let catalog = &self.tables.catalog;
        let Some(table) = catalog.find(name).filter(|&table| !catalog.predates_capture(table, scn.next())) else {
            return Ok(None);
        };
        Ok(self.tables.shape(table, scn)?.map(|shape| shape.as_published().clone()))
    }

    #[inline]
    fn observe(&mut self, row: &Row, has_current_names: bool, window_start: Scn) -> Result<()> {
        if row.code == code::MISSING_SCN
            || matches!(row.status, status::MISSING_LOG | status::CORRUPT | status::CORRUPTION_SKIPPED)
        {
            return Err(hole(row));
        }
        let named = TransactionId { container: self.container(row.container), xid: row.xid };
        if row.code == code::ROLLBACK {
            self.buffer.roll_back(named, &row.origin);
            return Ok(());
        }
        let Some(id) = self.buffer.resolve(named) else {
            // An undo row or commit of a transaction that we hold nothing of is no loss. A change would be.
            let is_change = !row.is_undo && matches!(row.code, code::INSERT | code::UPDATE | code::DELETE);
            return match is_change && self.tables.resolve(named.container, row, has_current_names)?.is_some() {
                true => {
                    Err(Stage::Redo.stop("LogMiner does not say which transaction a change belongs to").at(&row.origin))
                }
                false => Ok(()),
            };
        };
        match row.code {
            code::START => self.buffer.update(id, |transaction, _| {
                transaction.start = Some(row.origin);
                note_user(transaction, row);
                Ok(())
            }),
            code::COMMIT => self.commit(id, row),
            code::DDL => self.ddl(id, row, window_start),
            code::ROW_LOCK | code::MARKER => Ok(()),
            code::INTERNAL if row.origin.row_id == RowId::PLACEHOLDER || row.table.is_empty() => Ok(()),
            // It ends a LOB statement only if its object, which has been dropped since, was a captured table.
            code::INTERNAL
                if row.owner == b"UNKNOWN"
                    && self.tables.catalog.find_object(&text(row.container), row.origin.object).is_none() =>
            {
                Ok(())
            }
            _ => self.change(id, row, has_current_names, window_start),
        }
    }

    #[inline]
    fn change(&mut self, id: TransactionId, row: &Row, has_current_names: bool, window_start: Scn) -> Result<()> {
        if row.sql.starts_with(b"/* No SQL_REDO for temporary") {
            return Ok(());
        }
        let found = match self.tables.resolve(id.container, row, has_current_names) {
            Ok(None) => return Ok(()),
            Err(error) if error.is_transient() => return Err(error),
            Ok(Some(found)) => self.tables.shape(found.table, row.origin.scn).map(|shape| (found, shape)),
            Err(error) => Err(error),
        };
        self.buffer.update(id, |transaction, spill| {
            transaction.first.get_or_insert((row.origin, window_start));
            note_user(transaction, row);
            match found.and_then(|found| unreadable(row).filter(|_| !row.is_undo).map_or(Ok(found), Err)) {
                Ok((found, shape)) => {
                    let doubts = &mut transaction.doubts;
                    let is_it =
                        |(table, first): &(_, Origin)| (*table, first.object) == (found.table, row.origin.object);
                    if found.is_doubtful && !doubts.iter().any(is_it) {
                        doubts.push((found.table, row.origin));
                    }
                    // The definition at hand may be that of the table which a redefinition has replaced.
                    let shape = shape.filter(|_| doubts.iter().all(|(table, _)| *table != found.table));
                    transaction.add(found.table, shape.map(|shape| &**shape), row, spill)
                }
                Err(error) => {
                    transaction.fail(error.about(format!("{}.{}", text(row.owner), text(row.table))).at(&row.origin));
                    Ok(())
                }
            }
        })
    }

    fn ddl(&mut self, id: TransactionId, row: &Row, window_start: Scn) -> Result<()> {
        self.tables.forget_objects();
        // What Oracle runs on the user's behalf is implied by the user's own statement.
        if row.info.starts_with(b"INTERNAL") {
            return Ok(());
        }
        self.buffer.update(id, |transaction, _| {
            transaction.first.get_or_insert((row.origin, window_start));
            note_user(transaction, row);
            transaction.ddl.push(Ddl {
                origin: row.origin,
                container: text(row.container),
                owner: if matches!(row.owner, b"" | b"UNKNOWN") { transaction.user.clone() } else { text(row.owner) },
                table: text(row.table),
                user: transaction.user.clone(),
                edition: text(row.edition),
                text: text(row.sql),
            });
            Ok(())
        })
    }

    fn commit(&mut self, id: TransactionId, row: &Row) -> Result<()> {
        let Some(mut transaction) = self.buffer.take(id) else { return Ok(()) };
        if !transaction.is_empty() {
            let commit = Commit {
                xid: id.xid,
                origin: row.origin,
                start: transaction.start,
                user: std::mem::take(&mut transaction.user),
            };
            match self.output.begin(&commit) {
                Progress::Whole => {}
                progress => self
                    .publish(&commit, &mut transaction, progress)
                    .map_err(|error| error.in_commit(commit.origin.scn))?,
            }
        }
        transaction.statements.release(&mut self.buffer.spill);
        Ok(())
    }

    fn publish(&mut self, commit: &Commit, transaction: &mut Transaction, progress: Progress) -> Result<()> {
        if progress == Progress::Skipped {
            warn!(xid = %commit.xid, commit_scn = %commit.origin.scn, changes = transaction.statements.statements(), "skipping a transaction, as told");
            for ddl in &transaction.ddl {
                // The statement may be the very thing that is being skipped.
                self.tables
                    .apply_ddl(ddl, commit, false, &mut self.output)
                    .or_else(|error| if error.is_transient() { Err(error) } else { Ok(0) })?;
            }
            return self.output.end(Some(commit));
        }
        transaction.fault.take().map_or(Ok(()), Err)?;
        let delivered = match progress {
            // Only a truncation is cut before it counts as an event.
            Progress::Part(0) => {
                transaction
                    .ddl
                    .iter()
                    .try_for_each(|ddl| self.tables.resume_truncation(ddl, commit, &mut self.output))?;
                0
            }
            Progress::Part(events) => events,
            _ => {
                for ddl in &transaction.ddl {
                    self.events += self
                        .tables
                        .apply_ddl(ddl, commit, true, &mut self.output)
                        .map_err(|error| error.at(&ddl.origin))?;
                }
                0
            }
        };
        self.tables.settle_doubts(transaction, commit, &mut self.buffer.spill, &mut self.output)?;
        let emitter = emit::Emitter {
            commit,
            statements: &transaction.statements,
            tables: &mut self.tables,
            spill: &mut self.buffer.spill,
            workspace: &mut self.workspace,
            output: &mut self.output,
            monitor: &self.monitor,
            completes_rows: self.completes_rows,
        };
        self.events += emitter.emit(delivered)?;
        self.output.end(Some(commit))
    }

    #[inline]
    fn container(&mut self, name: &[u8]) -> u16 {
        let known = self.containers.iter().position(|known| known.as_bytes() == name);
        known.unwrap_or_else(|| {
            self.containers.push(text(name));
            self.containers.len() - 1
        }) as u16
    }
}

/// Only rows mined together with their START row know the user.
#[inline]
fn note_user(transaction: &mut Transaction, row: &Row) {
    if transaction.user.is_empty() && row.user != b"UNKNOWN" {
        transaction.user = text(row.user);
    }
}

#[inline]
fn unreadable(row: &Row) -> Option<Error> {
    match row.code {
        _ if row.status == status::NOT_GUARANTEED => Some(
            Stage::Redo
                .stop("a change was written without supplemental logging, so LogMiner cannot vouch for it")
                .with_remedy("Run `redotap check`, then move past it with `redotap offsets skip`"),
        ),
        code::INTERNAL..=code::UPDATE
        | code::LOB_LOCATOR..=code::LOB_TRIM
        | code::LOB_ERASE_DOCUMENTED
        | code::LOB_ERASE
        | code::XML_BEGIN
        | code::XML_WRITE
        | code::XML_END
        | code::EXTENDED_BEGIN..=code::EXTENDED_END => None,
        code::UNSUPPORTED => Some(Stage::Redo.stop("LogMiner reports a change as UNSUPPORTED").with_remedy(
            "`redotap check` names the column type or the name over 30 characters at fault. Change that, or exclude the table",
        )),
        other => Some(
            Stage::Redo
                .stop(format!("LogMiner reports an unknown operation code {other}, which is UNSUPPORTED"))
                .with_remedy("Exclude the table, or move past the change with `redotap offsets skip`"),
        ),
    }
}

fn hole(row: &Row) -> Error {
    let what = if row.code == code::MISSING_SCN || row.status == status::MISSING_LOG {
        "MISSING_SCN: redo is missing"
    } else {
        "CORRUPTED_BLOCKS: redo is corrupt"
    };
    Stage::Redo
        .stop(format!("LogMiner reports {what}"))
        .at(&row.origin)
        .with_remedy("Restore the log that holds this SCN")
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
