//! INSERT, UPDATE and DELETE.

use std::sync::Arc;

use super::catalog::{Column, ColumnId, Holds, Role, Segment, Table};
use super::storage::{Reader, Row, Stored};
use super::transaction::{Manner, Step};
use super::{Context, Engine};
use crate::error::{Result, fail};
use crate::query::{Scope, TableScan};
use crate::sql::{Condition, Expr, Name, Parser};
use crate::value::Nls;
use crate::{Number, Type, Value};

/// The most rows of an INSERT ... SELECT that share one redo record.
const ARRAY_ROWS: usize = 16;

/// The table that a statement changes, and the names it uses for the columns.
pub(super) struct Target {
    pub table: Arc<Table>,
    alias: Name,
    /// The statement's and the table's name for each column, when it goes through a view.
    view: Option<Vec<(Name, Name)>>,
}

impl Target {
    fn table_name(&self, name: &Name) -> Name {
        let renamed = self.view.iter().flatten().find(|(shown, _)| shown == name);
        renamed.map_or(name, |(_, base)| base).clone()
    }

    pub fn column(&self, name: &Name) -> Result<&Column> {
        let column = &self.table.columns[self.table.position(&self.table_name(name))?];
        if column.is_stored() { Ok(column) } else { fail(54013, "operation disallowed on virtual columns") }
    }

    fn selectable(&self) -> Result<Vec<(Name, Type)>> {
        match &self.view {
            Some(columns) => columns
                .iter()
                .map(|(shown, base)| Ok((shown.clone(), self.table.columns[self.table.position(base)?].kind)))
                .collect(),
            None => Ok(self.table.selectable()),
        }
    }
}

fn checked(column: &Column, value: Value, nls: &Nls, null_code: u32) -> Result<Value> {
    match nls.store(value, column.kind)? {
        Value::Null if !column.nullable => fail(null_code, format!("column \"{}\" cannot be NULL", column.name)),
        value => Ok(value),
    }
}

impl Engine {
    /// Runs a statement so that a failure undoes just its own steps.
    pub(super) fn atomically(&mut self, context: &Context, run: impl FnOnce(&mut Self) -> Result<u64>) -> Result<u64> {
        let first = self.step_count(context.id);
        let result = run(self).and_then(|count| self.check_keys(context.id, first, false).map(|()| count));
        if result.is_err() {
            self.undo_to(context.id, first);
        }
        result
    }

    pub(super) fn target(&self, context: &Context, parser: &mut Parser) -> Result<Target> {
        let mut name = parser.object_name()?;
        let alias = parser.alias()?.unwrap_or_else(|| name.name.clone());
        let view = self.editioning_view(context, &name).map(|view| {
            name.name = view.table.clone();
            view.columns.clone()
        });
        let table = self.table(context, &name)?;
        self.require_ownership(context, &table.owner)?;
        Ok(Target { table, alias, view })
    }

    /// The rows that pass `filter`, each with the values of `expressions`.
    pub(super) fn rows_to_change(
        &self,
        context: &Context,
        target: &Target,
        filter: &Condition,
        expressions: &[Expr],
    ) -> Result<Vec<(Stored, Vec<Value>)>> {
        let planner = self.planner(context);
        let mut scope = Scope::new(planner);
        scope.add_source(target.alias.clone(), target.selectable()?);
        let filter = scope.condition(filter)?;
        let expressions =
            expressions.iter().map(|expression| scope.expression(expression)).collect::<Result<Vec<_>>>()?;
        let mut wanted = scope.wanted(0);
        for wanted in &mut wanted {
            wanted.column = target.table_name(&wanted.column);
        }
        let scan = TableScan::new(planner, &target.table, wanted, scope.width())?;
        let rows = scan.matching(planner, Reader::Session(context.id), &filter, &[], usize::MAX)?;
        rows.into_iter()
            .map(|stored| {
                let values = expressions
                    .iter()
                    .map(|expression| expression.evaluate(&|slot| scan.value(&stored, slot), &context.nls));
                values.collect::<Result<_>>().map(|values| (stored, values))
            })
            .collect()
    }

    pub(super) fn insert(&mut self, context: &Context, parser: &mut Parser) -> Result<u64> {
        let has_hint = parser.sql[..parser.offset()].to_uppercase().contains("APPEND");
        parser.expect("INTO")?;
        let target = self.target(context, parser)?;
        let names = match &target.view {
            _ if parser.at("(") => parser.bracketed(Parser::name)?,
            Some(columns) => columns.iter().map(|(shown, _)| shown.clone()).collect(),
            None => target
                .table
                .columns
                .iter()
                .filter(|column| column.is_visible())
                .map(|column| column.name.clone())
                .collect(),
        };
        let columns = names.iter().map(|name| Ok(target.column(name)?.id)).collect::<Result<Vec<_>>>()?;
        let planner = self.planner(context);
        let (rows, is_direct) = if parser.eat("VALUES") {
            (vec![parser.bracketed(|parser| planner.constant(&parser.expression()?))?], false)
        } else {
            (planner.run(&parser.query()?)?.rows.collect::<Result<_>>()?, has_hint)
        };
        parser.finish()?;
        let manner = if is_direct { self.direct_manner(&target.table) } else { Manner::Conventional };
        self.insert_rows(context, target.table, &columns, rows, manner)
    }

    pub fn direct_manner(&self, table: &Table) -> Manner {
        if table.nologging && !self.options.force_logging { Manner::Unlogged } else { Manner::DirectPath }
    }

    pub fn insert_rows(
        &mut self,
        context: &Context,
        mut table: Arc<Table>,
        columns: &[ColumnId],
        rows: Vec<Vec<Value>>,
        manner: Manner,
    ) -> Result<u64> {
        let count = rows.len() as u64;
        let is_array = manner == Manner::Conventional
            && table.partition_column.is_none()
            && !table.columns.iter().any(|column| column.kind.is_large());
        for (index, values) in rows.into_iter().enumerate() {
            let row = self.new_row(context, &table, columns, values)?;
            table = self.with_segment_for(table, &row)?;
            let stored = self.place(&table, row);
            let joins_previous = is_array && index % ARRAY_ROWS != 0;
            self.apply(context, Step { joins_previous, ..Step::new(&table, None, Some(stored), manner) })?;
        }
        Ok(count)
    }

    pub fn place(&mut self, table: &Table, row: Row) -> Stored {
        Stored { identity: self.history.new_identity(), slot: self.data_mut(table).take_slot(), row }
    }

    fn new_row(&mut self, context: &Context, table: &Table, columns: &[ColumnId], values: Vec<Value>) -> Result<Row> {
        if values.len() != columns.len() {
            return if values.len() > columns.len() {
                fail(913, "too many values")
            } else {
                fail(947, "not enough values")
            };
        }
        let mut row = vec![None; table.row_width];
        for (id, value) in columns.iter().zip(values) {
            row[*id] = Some(value);
        }
        for column in table.columns.iter().filter(|column| column.is_stored() && column.role != Role::Unused) {
            let value = match (row[column.id].take(), &column.default) {
                (Some(value), _) => value,
                (None, Some(default)) => self.planner(context).constant(default)?,
                (None, None) if column.is_identity => {
                    let data = self.data_mut(table);
                    data.last_identity_value += 1;
                    data.last_identity_value.into()
                }
                (None, None) => Value::Null,
            };
            row[column.id] = Some(checked(column, value, &context.nls, 1400)?);
        }
        Ok(row.into())
    }

    /// Adds an interval partition, with no DDL row, if the row needs one.
    fn with_segment_for(&mut self, table: Arc<Table>, row: &Row) -> Result<Arc<Table>> {
        if table.segment_of(row).is_some() {
            return Ok(table);
        }
        let start = table.segments.iter().rev().find_map(|segment| match segment.holds {
            Holds::Below(Value::Number(high)) => Some(high),
            _ => None,
        });
        let value = table.partition_column.map(|id| table.column(id).read(row));
        let (Some(interval), Some(start), Some(Value::Number(value))) = (table.interval, start, value) else {
            return fail(14400, "inserted partition key does not map to any partition");
        };
        let passed = ((*value + -start).to_f64() / interval.to_f64()).floor();
        let low = start + interval * Number::from(passed as i128);
        if !(low <= *value && *value < low + interval) {
            return fail(14300, "partitioning key maps to a partition outside maximum permitted number of partitions");
        }
        let object = self.containers[table.container].new_object();
        let mut grown = Table::clone(&table);
        grown.segments.push(Segment {
            partition: Some(format!("SYS_P{object}").into()),
            object,
            data_object: object,
            holds: Holds::Interval(Value::Number(low), Value::Number(low + interval)),
        });
        let scn = self.clock.tick().scn;
        Ok(self.publish(grown, scn))
    }

    pub(super) fn update(&mut self, context: &Context, parser: &mut Parser) -> Result<u64> {
        let target = self.target(context, parser)?;
        parser.expect("SET")?;
        let assignments = parser.list(|parser| {
            let column = target.column(&parser.object_name()?.name)?.id;
            parser.expect("=")?;
            Ok((column, parser.expression()?))
        })?;
        let (set, expressions): (Vec<_>, Vec<_>) = assignments.into_iter().unzip();
        let filter = parser.filter()?;
        parser.finish()?;
        let rows = self.rows_to_change(context, &target, &filter, &expressions)?;
        let (count, mut table) = (rows.len() as u64, target.table);
        for (before, values) in rows {
            if set.iter().any(|id| table.column(*id).is_reservable) {
                self.reserve(context, &table, &before, &set, values)?;
                continue;
            }
            let mut step = updated(&table, before, &set, values, &context.nls)?;
            table = self.with_segment_for(table, &step.row().row)?;
            step.table = table.clone();
            if step.moves_row() && !table.row_movement {
                return fail(14402, "updating partition key column would cause a partition change");
            }
            self.apply(context, step)?;
        }
        Ok(count)
    }

    pub(super) fn delete(&mut self, context: &Context, parser: &mut Parser) -> Result<u64> {
        parser.eat("FROM");
        let target = self.target(context, parser)?;
        let filter = parser.filter()?;
        parser.finish()?;
        let rows = self.rows_to_change(context, &target, &filter, &[])?;
        let count = rows.len() as u64;
        for (before, _) in rows {
            self.apply(context, Step::new(&target.table, Some(before), None, Manner::Conventional))?;
        }
        Ok(count)
    }
}

pub(super) fn updated(
    table: &Arc<Table>,
    before: Stored,
    set: &[ColumnId],
    values: Vec<Value>,
    nls: &Nls,
) -> Result<Step> {
    let mut row = before.row.to_vec();
    row.resize(table.row_width, None);
    for (id, value) in set.iter().zip(values) {
        row[*id] = Some(checked(table.column(*id), value, nls, 1407)?);
    }
    let after = Stored { row: row.into(), ..before };
    Ok(Step { set: set.to_vec(), ..Step::new(table, Some(before), Some(after), Manner::Conventional) })
}
