//! The records that one step becomes, given the table's types and the supplemental logging.

use super::{LobCall, Piece, RowChange, RowId, Terms};
use crate::engine::Engine;
use crate::engine::catalog::{Column, ColumnId, KeyKind, Table};
use crate::engine::container::Supplement;
use crate::engine::storage::{Row, Stored};
use crate::engine::transaction::{Manner, Step};
use crate::{Type, Value};

/// Characters or bytes of a LOB value.
pub(crate) fn slice(value: &Value, skipped: usize, length: usize) -> Value {
    match value {
        Value::Text(text) => Value::Text(text.chars().skip(skipped).take(length).collect::<String>().into()),
        _ => Value::Raw(value.bytes().unwrap_or_default().iter().skip(skipped).take(length).copied().collect()),
    }
}

/// Each run of `size` units with its offset from 1.
fn runs(value: &Value, size: usize) -> impl Iterator<Item = (usize, Value)> {
    (0..value.length()).step_by(size).map(move |skipped| (skipped + 1, slice(value, skipped, size)))
}

fn is_out_of_row(column: &Column, value: &Value) -> bool {
    match column.kind {
        _ if value.is_null() => false,
        Type::Xml { as_clob: false } => true,
        Type::Clob | Type::Nclob | Type::Xml { .. } => value.length() > 1982,
        _ => value.bytes().is_some_and(|bytes| bytes.len() > 3964),
    }
}

/// Scalars that a WHERE clause can hold.
fn is_loggable(column: &&Column) -> bool {
    !column.kind.is_large() && !column.kind.is_long()
}

impl Step {
    pub fn moves_row(&self) -> bool {
        let object = |stored: &Stored| self.table.segment_of(&stored.row).map(|segment| segment.object);
        let both = self.before.as_ref().zip(self.after.as_ref());
        both.is_some_and(|(before, after)| object(before) != object(after))
    }
}

/// Collects the records about one stored row.
struct Shaper<'a> {
    engine: &'a Engine,
    step: &'a Step,
    is_undo: bool,
    changes: Vec<RowChange>,
}

impl Engine {
    fn shaper<'a>(&'a self, step: &'a Step, is_undo: bool) -> Shaper<'a> {
        Shaper { engine: self, step, is_undo, changes: Vec::new() }
    }

    pub fn redo_for(&self, step: &Step) -> Vec<RowChange> {
        let mut shaper = self.shaper(step, false);
        match (&step.before, &step.after) {
            _ if matches!(step.manner, Manner::Unlogged | Manner::Silent) => {}
            (Some(before), Some(after)) if !step.moves_row() => shaper.update(before, after),
            (before, after) => {
                before.iter().for_each(|before| shaper.delete(before));
                after.iter().for_each(|after| shaper.insert(after));
            }
        }
        shaper.changes
    }

    /// One undo record stands for all the records of a statement on one row.
    pub fn undo_for(&self, step: &Step) -> Vec<RowChange> {
        let mut shaper = self.shaper(step, true);
        let key = step.table.primary_key().filter(|_| step.table.is_index_organized);
        let filter = |stored: &Stored| Terms {
            row: stored.row.clone(),
            columns: key.map_or(Vec::new(), |key| key.columns.clone()),
        };
        match (&step.before, &step.after) {
            _ if step.manner != Manner::Conventional => {}
            (Some(before), Some(after)) if !step.moves_row() => {
                let restorable =
                    |id: &ColumnId| !is_out_of_row(step.table.column(*id), step.table.column(*id).logged(&before.row));
                let set =
                    Terms { row: before.row.clone(), columns: step.set.iter().copied().filter(restorable).collect() };
                shaper.push(before, true, Piece::Update { set, filter: filter(after) });
            }
            (before, after) => {
                after.iter().for_each(|after| shaper.push(after, true, Piece::Delete { filter: filter(after) }));
                before.iter().for_each(|before| {
                    shaper.push(before, true, Piece::Insert { row: before.row.clone(), is_direct: false })
                });
            }
        }
        shaper.changes
    }

    pub fn redo_for_lob_call(&self, step: &Step, call: LobCall) -> Vec<RowChange> {
        let mut shaper = self.shaper(step, false);
        let (stored, column) = (step.row(), step.set[0]);
        let filter = shaper.logged(&stored.row, &[]);
        shaper.push(stored, true, Piece::Locator { column, filter: filter.clone() });
        shaper.push(stored, matches!(call, LobCall::Write { .. }), Piece::Lob { column, filter, call });
        shaper.changes
    }
}

impl<'a> Shaper<'a> {
    fn table(&self) -> &'a Table {
        &self.step.table
    }

    fn push(&mut self, stored: &Stored, has_row_id: bool, piece: Piece) {
        let table = &self.step.table;
        self.changes.push(RowChange {
            table: table.clone(),
            object: table.segment_of(&stored.row).map_or(table.object, |segment| segment.object),
            row_id: if has_row_id { table.row_id(stored) } else { RowId::PLACEHOLDER },
            is_undo: self.is_undo,
            has_supplemental_data: self.engine.supplements(table.container).next().is_some(),
            shares_address: self.step.joins_previous && !self.is_undo
                || matches!(piece, Piece::XmlWrite { .. } | Piece::XmlEnd { .. }),
            piece,
        });
    }

    /// The changed scalars, and those that supplemental logging adds.
    fn logged(&self, row: &Row, changed: &[ColumnId]) -> Terms {
        let table = self.table();
        let has = |wanted| {
            let mut database = self.engine.supplements(table.container).peekable();
            database.peek().is_some()
                && database
                    .chain(table.log_groups.iter().filter_map(|group| group.supplement))
                    .any(|kind| kind == wanted)
        };
        let (all, primary, unique) = (has(Supplement::All), has(Supplement::PrimaryKey), has(Supplement::Unique));
        let is_touched = |columns: &[ColumnId]| columns.iter().any(|id| changed.contains(id));
        let is_logged = |id: &ColumnId| {
            all || changed.contains(id)
                || (primary || table.is_index_organized)
                    && table.identifying_key().is_none_or(|key| key.columns.contains(id))
                || unique
                    && table
                        .keys
                        .iter()
                        .any(|key| key.kind != KeyKind::Index && key.columns.contains(id) && is_touched(&key.columns))
                || table
                    .log_groups
                    .iter()
                    .any(|group| group.columns.contains(id) && (group.always || is_touched(&group.columns)))
        };
        Terms {
            row: row.clone(),
            columns: table.data_columns().filter(is_loggable).map(|column| column.id).filter(is_logged).collect(),
        }
    }

    fn delete(&mut self, before: &Stored) {
        let columns = self.table().data_columns().filter(is_loggable).map(|column| column.id).collect();
        self.push(before, true, Piece::Delete { filter: Terms { row: before.row.clone(), columns } });
    }

    fn insert(&mut self, after: &Stored) {
        let is_written =
            |column: &&Column| !matches!(column.kind, Type::Xml { .. }) || !column.logged(&after.row).is_null();
        let large: Vec<_> =
            self.table().data_columns().filter(|column| column.kind.is_large()).filter(is_written).collect();
        let piece = Piece::Insert { row: after.row.clone(), is_direct: self.step.manner == Manner::DirectPath };
        self.push(after, large.is_empty(), piece);
        if !large.is_empty() {
            self.large_values(None, after, &large);
        }
    }

    fn update(&mut self, before: &Stored, after: &Stored) {
        let assigned = self.table().data_columns().filter(|column| self.step.set.contains(&column.id));
        let (large, scalars): (Vec<&Column>, Vec<_>) = assigned.partition(|column| column.kind.is_large());
        // A LOB that goes out of row is first reset to empty, unless it is overwritten in place.
        let is_reset = |column: &&&Column| {
            column.kind.is_lob()
                && is_out_of_row(column, column.logged(&after.row))
                && !is_out_of_row(column, column.logged(&before.row))
        };
        let columns: Vec<_> = scalars.iter().chain(large.iter().filter(is_reset)).map(|column| column.id).collect();
        if !columns.is_empty() {
            let mut row = after.row.to_vec();
            for column in large.iter().filter(is_reset) {
                row[column.id] = Some(slice(column.logged(&after.row), 0, 0));
            }
            let filter = self.logged(&before.row, &columns);
            self.push(after, large.is_empty(), Piece::Update { set: Terms { row: row.into(), columns }, filter });
        }
        if !large.is_empty() {
            self.large_values(Some(before), after, &large);
        }
    }

    /// The out-of-row values, then the closing record that has the real ROWID.
    fn large_values(&mut self, before: Option<&Stored>, after: &Stored, columns: &[&Column]) {
        let filter = self.logged(&after.row, &[]);
        let (mut apart, in_row): (Vec<&Column>, Vec<_>) =
            columns.iter().partition(|column| is_out_of_row(column, column.logged(&after.row)));
        apart.sort_by_key(|column| matches!(column.kind, Type::Xml { .. }));
        for column in apart {
            let is_overwrite = before.is_some_and(|before| is_out_of_row(column, column.logged(&before.row)));
            for piece in self.value_pieces(column, column.logged(&after.row), &filter, is_overwrite) {
                self.push(after, false, piece);
            }
        }
        let set = Terms { row: after.row.clone(), columns: in_row.iter().map(|column| column.id).collect() };
        self.push(after, true, if in_row.is_empty() { Piece::Internal } else { Piece::Update { set, filter } });
    }

    fn value_pieces(&self, of: &Column, value: &Value, filter: &Terms, is_overwrite: bool) -> Vec<Piece> {
        let column = of.id;
        let lob = |call| Piece::Lob { column, filter: filter.clone(), call };
        let filter = filter.clone();
        let mut pieces = Vec::new();
        match of.kind {
            Type::Xml { as_clob } => {
                let is_text = as_clob || value.length() <= 1000;
                let document = if is_text {
                    value.clone()
                } else {
                    Value::Raw(self.engine.options.charset.encode(value.as_str().unwrap_or_default()).into())
                };
                pieces.push(Piece::XmlBegin { column, filter });
                pieces.extend(
                    runs(&document, if as_clob { 1000 } else { 1990 })
                        .map(|(_, data)| Piece::XmlWrite { column, data }),
                );
                pieces.push(Piece::XmlEnd { column });
            }
            Type::Text { .. } => {
                pieces.push(Piece::ExtendedBegin { column, filter });
                pieces.extend(runs(value, 3000).map(|(_, data)| Piece::ExtendedWrite { column, data }));
                pieces.push(Piece::ExtendedEnd);
            }
            _ => {
                pieces.push(Piece::Locator { column, filter });
                pieces.extend(runs(value, 1022).map(|(offset, data)| lob(LobCall::Write { offset, data })));
                pieces.extend(is_overwrite.then(|| lob(LobCall::Trim(value.length()))));
            }
        }
        pieces
    }
}
