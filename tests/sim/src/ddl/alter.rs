//! ALTER TABLE.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::columns::Rule;
use crate::engine::catalog::{KeyKind, Role, Table};
use crate::engine::storage::key_of;
use crate::engine::{Context, Engine};
use crate::error::{Result, fail};
use crate::sql::{Name, Parser};
use crate::{Type, Value};

/// A list in brackets, or one item without them.
fn one_or_more<T>(parser: &mut Parser, mut item: impl FnMut(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    if parser.at("(") { parser.bracketed(item) } else { Ok(vec![item(parser)?]) }
}

/// Whether every value of `old` is a value of `new`, stored in the same way.
fn widens(old: Type, new: Type) -> bool {
    use Type::*;
    match (old, new) {
        (Number { .. }, Number { scale: None, .. }) => true,
        (Number { precision, scale: Some(scale) }, Number { precision: wider, scale: Some(finer) }) => {
            finer >= scale && wider.unwrap_or(38) - finer >= precision.unwrap_or(38) - scale
        }
        (Text { length, national, .. }, Text { length: longer, national: same, padded: false, .. }) => {
            longer >= length && national == same && old.is_extended() == new.is_extended()
        }
        (Raw(less), Raw(more))
        | (Timestamp(less), Timestamp(more))
        | (TimestampTz(less), TimestampTz(more))
        | (TimestampLtz(less), TimestampLtz(more))
        | (YearToMonth(less), YearToMonth(more)) => more >= less,
        (DayToSecond(days, digits), DayToSecond(more_days, more_digits)) => more_days >= days && more_digits >= digits,
        (Float(less), Float(more)) => more >= less,
        _ => old == new,
    }
}

impl Engine {
    pub(super) fn alter_table(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let old = self.lock_table(context, &parser.object_name()?)?;
        let mut table = Table::clone(&old);
        if parser.eat("EXCHANGE PARTITION") {
            return self.exchange_partition(context, parser, &old);
        }
        loop {
            if !self.partition_clause(context, parser, &old, &mut table)? {
                self.table_clause(context, parser, &mut table)?;
            }
            if parser.is_done() {
                break;
            }
        }
        self.validate(&old, &table)?;
        let shape = |table: &Table| {
            table
                .columns
                .iter()
                .map(|column| (column.name.clone(), column.kind, column.role, column.nullable))
                .collect::<Vec<_>>()
        };
        if shape(&old) != shape(&table) {
            table.version += 1;
            self.relay(&mut table);
        }
        self.redefine(context, parser.sql, &old, table.clone())?;
        self.create_journal(context, &table)
    }

    fn table_clause(&mut self, context: &Context, parser: &mut Parser, table: &mut Table) -> Result<()> {
        let Some(clause) = parser.eat_any(&[
            "ADD",
            "MODIFY",
            "DROP UNUSED COLUMNS",
            "DROP PRIMARY KEY",
            "DROP CONSTRAINT",
            "DROP SUPPLEMENTAL LOG GROUP",
            "DROP SUPPLEMENTAL LOG DATA",
            "DROP COLUMN",
            "DROP",
            "SET UNUSED COLUMN",
            "SET UNUSED",
            "RENAME COLUMN",
            "RENAME CONSTRAINT",
            "RENAME TO",
            "ENABLE ROW MOVEMENT",
            "DISABLE ROW MOVEMENT",
            "NOLOGGING",
            "LOGGING",
            "CASCADE CONSTRAINTS",
            "CASCADE",
            "ONLINE",
            "KEEP INDEX",
            "DROP INDEX",
            "SHRINK SPACE",
            "COMPACT",
            "UPDATE INDEXES",
            "UPDATE GLOBAL INDEXES",
        ]) else {
            return parser.unexpected(1735, "invalid ALTER TABLE option");
        };
        match clause {
            "ADD" => self.add_items(context, parser, table)?,
            "MODIFY" => self.modify_columns(parser, table)?,
            "DROP UNUSED COLUMNS" => table.columns.retain(|column| column.role != Role::Unused),
            "DROP PRIMARY KEY" => table.keys.retain(|key| key.kind != KeyKind::Primary),
            "DROP CONSTRAINT" => {
                let name = parser.name()?;
                table.keys.retain(|key| key.name != name);
            }
            "DROP SUPPLEMENTAL LOG GROUP" => {
                let name = parser.name()?;
                table.log_groups.retain(|group| group.name != name);
            }
            "DROP SUPPLEMENTAL LOG DATA" => {
                let dropped = parser.supplements()?;
                table.log_groups.retain(|group| group.supplement.is_none_or(|kind| !dropped.contains(&kind)));
            }
            "DROP COLUMN" | "DROP" | "SET UNUSED COLUMN" | "SET UNUSED" => {
                one_or_more(parser, |parser| parser.name())?
                    .iter()
                    .try_for_each(|name| self.retire_column(table, name))?;
                if clause.starts_with("DROP") {
                    table.columns.retain(|column| column.role != Role::Unused);
                }
            }
            "RENAME COLUMN" | "RENAME CONSTRAINT" => {
                let old = parser.name()?;
                parser.expect("TO")?;
                let new = parser.name()?;
                if clause == "RENAME CONSTRAINT" {
                    table.keys.iter_mut().filter(|key| key.name == old).for_each(|key| key.name = new.clone());
                } else if table.position(&new).is_ok() {
                    return fail(957, "duplicate column name");
                } else {
                    let position = table.position(&old)?;
                    table.columns[position].name = new;
                }
            }
            "RENAME TO" => {
                table.name = parser.name()?;
                self.require_free_name(context, &table.owner, &table.name)?;
            }
            "ENABLE ROW MOVEMENT" | "DISABLE ROW MOVEMENT" => table.row_movement = clause.starts_with("ENABLE"),
            "NOLOGGING" | "LOGGING" => table.nologging = clause == "NOLOGGING",
            _ => {}
        }
        Ok(())
    }

    fn add_items(&mut self, context: &Context, parser: &mut Parser, table: &mut Table) -> Result<()> {
        let (first, mut rules) = (table.columns.len(), Vec::<Rule>::new());
        one_or_more(parser, |parser| self.table_item(parser, table, &mut rules))?;
        for mut column in table.columns.split_off(first) {
            if let Some(default) = &column.default {
                column.backfill = context.nls.store(self.planner(context).constant(default)?, column.kind)?;
            }
            // One hidden column records which rows have a value of their own for the nullable defaults.
            let is_guarded = table.columns.iter().any(|known| known.role == Role::System && known.is_stored());
            if column.nullable && !column.backfill.is_null() && !is_guarded {
                let guard =
                    table.add_column(format!("SYS_NC{:05}$", table.columns.len() + 1).into(), Type::Raw(126))?;
                (guard.role, guard.default) = (Role::System, Some(crate::sql::Expr::Literal(Value::Raw([1].into()))));
            }
            table.columns.push(column);
        }
        rules.into_iter().try_for_each(|rule| table.add_rule(rule))
    }

    fn modify_columns(&mut self, parser: &mut Parser, table: &mut Table) -> Result<()> {
        let mut rules = Vec::new();
        one_or_more(parser, |parser| {
            let position = table.position(&parser.name()?)?;
            if let Some(kind) = parser.optional_type()? {
                table.columns[position].kind = kind;
            }
            self.clauses(parser, table, Some(position), &mut rules)
        })?;
        rules.into_iter().try_for_each(|rule| table.add_rule(rule))
    }

    /// Sets the column unused, and drops the keys and log groups that name it.
    fn retire_column(&self, table: &mut Table, name: &Name) -> Result<()> {
        let position = table.position(name)?;
        let id = table.columns[position].id;
        if table.partition_column == Some(id) {
            return fail(12984, "cannot drop partitioning column");
        }
        if table.data_columns().all(|column| column.id == id) {
            return fail(12983, "cannot drop all columns in a table");
        }
        table.keys.retain(|key| !key.columns.contains(&id));
        table.log_groups.retain(|group| !group.columns.contains(&id));
        if !table.columns[position].is_stored() {
            table.columns.remove(position);
            return Ok(());
        }
        let column = &mut table.columns[position];
        column.name =
            format!("SYS_C{:05}_{}$", position + 1, self.clock.wall_clock().strftime("%y%m%d%H:%M:%S")).into();
        (column.role, column.nullable) = (Role::Unused, true);
        Ok(())
    }

    /// Checks the existing rows against the new definition.
    pub(super) fn validate(&self, old: &Arc<Table>, new: &Table) -> Result<()> {
        let rows = self.committed_rows(old);
        for column in new.data_columns() {
            let former = old.columns.iter().find(|former| former.id == column.id);
            let any = |is_null| rows.iter().any(|stored| column.read(&stored.row).is_null() == is_null);
            if former.is_some_and(|former| !widens(former.kind, column.kind)) && any(false) {
                return fail(1439, "column to be modified must be empty to change datatype or to narrow it");
            }
            if !column.nullable && former.is_none_or(|former| former.nullable) && any(true) {
                return fail(if former.is_some() { 2296 } else { 1758 }, "a mandatory column would hold NULL");
            }
        }
        for key in new.keys.iter().filter(|key| {
            key.kind != KeyKind::Index && old.keys.iter().all(|known| known.index_object != key.index_object)
        }) {
            let mut seen = BTreeSet::new();
            let mut keys = rows
                .iter()
                .map(|stored| key_of(&key.columns, &stored.row))
                .filter(|values| !values.iter().all(Value::is_null));
            if !keys.all(|values| seen.insert(values)) {
                return fail(2299, format!("cannot validate ({}.{}) - duplicate keys found", new.owner, key.name));
            }
        }
        Ok(())
    }
}
