//! Applies DDL, and gets from Oracle's dictionary the definitions that the redo does not give.

use tracing::{info, warn};

use super::emit::locate;
use super::tables::Tables;
use crate::buffer::{Spill, Transaction};
use crate::error::{Error, Result, Stage};
use crate::model::{Commit, Event, Op, Origin, Scn, TableName};
use crate::oracle::Clock;
use crate::output::Output;
use crate::schema::{ChangeKind, Ddl, Interpretation, SchemaChange, Table, TableRef, interpret};

impl Tables {
    /// Returns how many events it gave the output.
    pub fn apply_ddl(
        &mut self,
        ddl: &Ddl,
        commit: &Commit,
        with_events: bool,
        output: &mut impl Output,
    ) -> Result<u64> {
        let mut events = 0;
        for interpretation in interpret(ddl, commit.origin.scn, &self.catalog, &self.selection) {
            let Some(change) = self.settle(interpretation, commit)? else { continue };
            self.record(&change, output)?;
            if with_events {
                events += self.truncate(&change, ddl, output)?;
            }
        }
        Ok(events)
    }

    /// Gives the output a truncation again, which it had begun to publish key by key.
    pub fn resume_truncation(&mut self, ddl: &Ddl, commit: &Commit, output: &mut impl Output) -> Result<()> {
        for interpretation in interpret(ddl, commit.origin.scn, &self.catalog, &self.selection) {
            let (Interpretation::Understood(change) | Interpretation::Unsettled { change, .. }) = interpretation;
            self.truncate(&change, ddl, output)?;
        }
        Ok(())
    }

    /// Gives the output the event of a change that is a truncation, and returns how many that were.
    fn truncate(&mut self, change: &SchemaChange, ddl: &Ddl, output: &mut impl Output) -> Result<u64> {
        let Some(table) = self.catalog.find(&change.object).filter(|_| change.kind == ChangeKind::Truncate) else {
            return Ok(0);
        };
        let Some(shape) = self.shape(table, Scn::MAX)? else { return Ok(0) };
        let event = Event::about(Op::Truncate, &ddl.origin, None);
        output.publish(shape, &event).map(|()| 1).map_err(|error| locate(error, shape, &ddl.origin))
    }

    fn settle(&mut self, interpretation: Interpretation, commit: &Commit) -> Result<Option<SchemaChange>> {
        let (mut change, result) = match interpretation {
            Interpretation::Unsettled { change, result } => (change, result),
            Interpretation::Understood(mut change) => {
                // The dictionary knows more, such as hidden columns. If it cannot say, what was read will do.
                if let Some(table) = change.table.as_mut().filter(|table| self.is_worth_refining(table)) {
                    match self.definition_at(&table.name, &commit.origin) {
                        Ok(Some(exact)) => table.refine(exact),
                        Err(error) if error.is_transient() => return Err(error),
                        _ => {}
                    }
                }
                return Ok(Some(change));
            }
        };
        let is_known = self.catalog.current(&change.object).is_some();
        let is_required = is_known || change.kind == ChangeKind::Create && self.lookup.is_none();
        change.table = match self.definition_at(&result, &commit.origin) {
            Ok(Some(table)) => Some(table),
            // A view or a temporary table, say. If it is a table after all, its first row stops us.
            Ok(None) if !is_required => return Ok(None),
            Err(error) if !is_required && !error.is_transient() => return Ok(None),
            Ok(None) => {
                return Err(unknown_definition(&result, Stage::Schema.stop("the dictionary has no such table")));
            }
            Err(error) => return Err(unknown_definition(&result, error)),
        };
        Ok(Some(change))
    }

    fn is_worth_refining(&self, table: &Table) -> bool {
        let lacks_segments = (table.partitioned || table.index_organized) && table.objects.len() <= 1;
        let may_be_extended = table.stored().any(|(_, column)| column.kind.may_be_extended());
        self.lookup.is_some() && (!table.segments_known || lacks_segments || may_be_extended)
    }

    /// A row of an object that the table's definition does not list shows that the table was swapped
    /// for another, as DBMS_REDEFINITION does.
    pub(super) fn is_doubtful(&self, table: TableRef, row: &Origin) -> bool {
        self.catalog.version(table, row.scn).is_none_or(|version| {
            let is_plain = !version.partitioned && !version.index_organized;
            self.lookup.is_some() && is_plain && row.object != 0 && !version.objects.contains(&row.object)
        })
    }

    /// Gets the definitions that a transaction's rows need and its own DDL did not give.
    pub fn settle_doubts(
        &mut self,
        transaction: &mut Transaction,
        commit: &Commit,
        spill: &mut Spill,
        output: &mut impl Output,
    ) -> Result<()> {
        let mut needs_regrouping = transaction.defers_undo;
        for (table, row) in std::mem::take(&mut transaction.doubts) {
            let name = self.catalog.name(table).clone();
            if name.owner.is_empty() {
                self.adopt_unborn(table, &row, commit)?;
            } else if self.is_doubtful(table, &row) && !self.catalog.predates_capture(table, commit.origin.scn) {
                if self.lookup.is_none() {
                    warn!("{name} is left out: the recording has no CREATE TABLE for it");
                    self.selection.exclude.extend(name.to_string().parse());
                    self.forget_objects();
                    continue;
                }
                let missing = || Stage::Schema.stop("the dictionary has no such table");
                let found = self.definition_at(&name, &row).and_then(|found| found.ok_or_else(missing));
                let mut definition = found.map_err(|error| unknown_definition(&name, error).at(&row))?;
                definition.objects.extend(Some(row.object).filter(|object| !definition.objects.contains(object)));
                let mut change = SchemaChange::observed(ChangeKind::Redefine, row.scn, row.time_ms, definition);
                change.unlogged_rows = self.catalog.version(table, row.scn).is_some();
                self.record(&change, output)?;
            }
            needs_regrouping |= transaction.has_ungrouped && self.shape(table, row.scn)?.is_some();
        }
        if needs_regrouping {
            transaction.regroup(spill, |table, scn| Ok(self.shape(table, scn)?.cloned()))?;
        }
        Ok(())
    }

    /// An object that was created with its rows, and not by a captured CREATE TABLE. It is either not ours,
    /// or a partition that the insert itself brought about.
    fn adopt_unborn(&mut self, unborn: TableRef, row: &Origin, commit: &Commit) -> Result<()> {
        let container = self.catalog.name(unborn).container.clone();
        let Some(lookup) = &mut self.lookup else { return Ok(()) };
        let name = lookup.object_name_at(&container, row.object, commit.origin.scn)?.flatten();
        if let Some(table) = name
            .filter(|name| self.selection.captures(&name.owner, &name.name))
            .and_then(|name| self.catalog.find(&name))
        {
            self.catalog.alias(unborn, table, row.object);
        }
        self.forget_objects();
        Ok(())
    }

    /// LogMiner is not known to show every edition statement, so the dictionary is asked as well.
    ///
    /// It is ahead of the redo that has been read. So a finding is recorded only by a later poll, once
    /// mining has passed it without showing it. The first poll of a container has nothing to wait for.
    pub fn poll_editions(&mut self, scn: Scn, ts_ms: i64, output: &mut impl Output) -> Result<()> {
        let Some(lookup) = self.lookup.as_mut().filter(|_| scn >= self.polled.0) else { return Ok(()) };
        let mut changes = vec![];
        for container in &lookup.database().containers() {
            let editions = lookup.editions(container)?;
            let created =
                editions.names.iter().filter(|name| !self.catalog.editions(container).any(|known| known == *name));
            let dropped = self.catalog.editions(container).filter(|known| !editions.names.contains(known));
            let default =
                editions.default.iter().filter(|name| self.catalog.default_editions().get(container) != Some(name));
            let found = created
                .map(|name| (ChangeKind::CreateEdition, name))
                .chain(default.map(|name| (ChangeKind::DefaultEdition, name)));
            changes.extend(found.chain(dropped.map(|name| (ChangeKind::DropEdition, name))).map(|(kind, name)| {
                SchemaChange {
                    kind,
                    scn,
                    ts_ms,
                    object: TableName::new(container, "", name),
                    edition: Some(name.clone()),
                    ..SchemaChange::default()
                }
            }));
        }
        let is_due = |change: &SchemaChange| {
            !self.catalog.default_editions().contains_key(&change.object.container)
                || self.polled.1.iter().any(|found| (found.kind, &found.object) == (change.kind, &change.object))
        };
        let (due, fresh): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_due);
        let read_at = fresh.first().map(|change| lookup.ask(&change.object.container, Clock::read)).transpose()?;
        self.polled = (read_at.map_or(scn, |clock| clock.scn), fresh);
        due.iter().try_for_each(|change| self.record(change, output))
    }

    fn record(&mut self, change: &SchemaChange, output: &mut impl Output) -> Result<()> {
        if self.lookup.is_some() {
            info!(kind = ?change.kind, object = change.object.to_string().trim_start_matches('.'), scn = %change.scn, "schema change");
        }
        self.catalog.apply(change);
        self.forget_objects();
        output.schema_change(change)
    }

    fn definition_at(&mut self, name: &TableName, moment: &Origin) -> Result<Option<Table>> {
        match &mut self.lookup {
            Some(lookup) => lookup.definition_at(name, moment.scn, moment.time_ms),
            None => Err(Stage::Schema.stop("a recording has no dictionary to ask")),
        }
    }
}

fn unknown_definition(name: &TableName, cause: Error) -> Error {
    if cause.is_transient() {
        return cause;
    }
    Stage::Schema
        .stop(format!("the definition of {name} does not follow from the DDL that was read, and {}", cause.message()))
        .with_remedy("To go on from today's definition, exclude the table for one start, then include it again")
}
