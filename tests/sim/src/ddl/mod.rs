//! DDL. Each statement edits a copy of a definition, which takes effect at its commit.

mod alter;
mod columns;
mod create;
mod drop;
mod objects;
mod partitions;

use std::sync::Arc;

use crate::engine::catalog::Table;
use crate::engine::storage::{Reader, Stored};
use crate::engine::transaction::{Manner, Step};
use crate::engine::{Context, Engine};
use crate::error::{Result, fail, raise};
use crate::redo::{Body, DdlRow};
use crate::sql::{Name, ObjectName, Parser};
use crate::{Ddl, Scn};

/// One DDL row of a statement.
struct Text<'a> {
    sql: String,
    table: Option<&'a Arc<Table>>,
    is_internal: bool,
}

impl<'a> Text<'a> {
    fn user(sql: &str, table: Option<&'a Arc<Table>>) -> Self {
        Self { sql: sql.into(), table, is_internal: false }
    }

    fn internal(sql: String, table: &'a Arc<Table>) -> Self {
        Self { sql, table: Some(table), is_internal: true }
    }
}

impl Engine {
    pub fn run_ddl(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        match parser.eat_any(&[
            "CREATE TABLE",
            "ALTER TABLE",
            "DROP TABLE",
            "TRUNCATE TABLE",
            "RENAME",
            "FLASHBACK TABLE",
            "PURGE",
            "CREATE UNIQUE INDEX",
            "CREATE INDEX",
            "DROP INDEX",
            "CREATE EDITION",
            "COMMENT ON",
        ]) {
            Some("CREATE TABLE") => self.create_table(context, parser),
            Some("ALTER TABLE") => self.alter_table(context, parser),
            Some("DROP TABLE") => self.drop_table(context, parser),
            Some("TRUNCATE TABLE") => self.truncate_table(context, parser),
            Some("RENAME") => self.rename_table(context, parser),
            Some("FLASHBACK TABLE") => self.restore_table(context, parser),
            Some("PURGE") => self.purge(context, parser),
            Some("DROP INDEX") => self.drop_index(context, parser),
            Some("CREATE EDITION") => self.create_edition(context, parser),
            Some("COMMENT ON") => self.comment(context, parser),
            Some(index) => self.create_index(context, parser, index.contains("UNIQUE")),
            None => self.other_object(context, parser),
        }
    }

    /// The table, provided that no open transaction has changed it.
    fn lock_table(&self, context: &Context, name: &ObjectName) -> Result<Arc<Table>> {
        let table = self.table(context, name)?;
        self.require_ownership(context, &table.owner)?;
        let mut others = self.transactions.iter().filter(|(session, _)| **session != context.id);
        if others.any(|(_, transaction)| transaction.steps.iter().any(|step| step.involves(table.id))) {
            return raise(54);
        }
        Ok(table)
    }

    fn require_free_name(&self, context: &Context, owner: &Name, name: &Name) -> Result<()> {
        if !self.users.contains_key(owner) {
            return fail(1918, format!("user '{owner}' does not exist"));
        }
        if self.catalog.find(context.container, owner, name).is_some() { raise(955) } else { Ok(()) }
    }

    fn new_object(&mut self, table: &Table) -> u32 {
        self.containers[table.container].new_object()
    }

    /// Marks a change that flashback queries cannot cross.
    fn relay(&self, table: &mut Table) {
        table.layout += 1;
        table.layout_time = self.clock.wall_clock();
    }

    fn committed_rows(&self, table: &Table) -> Vec<Stored> {
        self.data[&table.id].visible(Reader::COMMITTED).cloned().collect()
    }

    /// Removes rows with no row redo.
    fn discard(&mut self, context: &Context, table: &Arc<Table>, rows: Vec<Stored>) -> Result<()> {
        self.begin(context, true);
        rows.into_iter()
            .try_for_each(|stored| self.apply(context, Step::new(table, Some(stored), None, Manner::Silent)))
    }

    pub fn publish(&mut self, table: Table, scn: Scn) -> Arc<Table> {
        self.data_mut(&table).index_keys(&table);
        let table = Arc::new(table);
        Arc::make_mut(&mut self.catalog).publish(table.id, scn, Some(table.clone()));
        table
    }

    /// Commits `sql` as the change of `old` into `new`.
    fn redefine(&mut self, context: &Context, sql: &str, old: &Arc<Table>, mut new: Table) -> Result<Scn> {
        let scn = self.log_ddl(context, vec![Text::user(sql, Some(old))])?;
        new.last_ddl = self.clock.stamp().time;
        self.publish(new, scn);
        Ok(scn)
    }

    pub fn log_plain_ddl(&mut self, context: &Context, sql: &str) -> Result<Scn> {
        self.log_ddl(context, vec![Text::user(sql, None)])
    }

    pub fn log_edition_ddl(&mut self, context: &Context, sql: &str) -> Result<Scn> {
        if self.options.quirks.edition_ddl_in_redo {
            return self.log_plain_ddl(context, sql);
        }
        let scn = self.log_ddl(context, Vec::new())?;
        self.remember(context, &Text::user(sql, None), scn);
        Ok(scn)
    }

    /// Writes the DDL rows among the dictionary's own changes, and commits.
    fn log_ddl(&mut self, context: &Context, texts: Vec<Text>) -> Result<Scn> {
        self.begin(context, true);
        self.emit(context.id, Body::Internal, false);
        self.emit(context.id, Body::Dictionary { is_supported: false }, false);
        for text in &texts {
            let row = DdlRow {
                text: text.sql.clone(),
                owner: text.table.map_or(&context.schema, |table| &table.owner).clone(),
                table: text.table.cloned(),
                edition: context.edition.clone(),
                is_internal: text.is_internal,
                has_supplemental_data: self.supplements(0).next().is_some(),
            };
            self.emit(context.id, Body::Ddl(row), false);
        }
        self.emit(context.id, Body::Dictionary { is_supported: true }, false);
        let scn = self.commit(context)?.expect("the transaction has begun");
        for text in texts.iter().filter(|text| !text.is_internal) {
            self.remember(context, text, scn);
        }
        Ok(scn)
    }

    fn remember(&mut self, context: &Context, text: &Text, commit_scn: Scn) {
        if self.options.keep_history {
            self.history.ddl.push((
                context.container,
                Ddl {
                    container: self.containers[context.container].name.to_string(),
                    owner: text.table.map_or(&context.schema, |table| &table.owner).to_string(),
                    table: text.table.map(|table| table.name.to_string()),
                    commit_scn,
                    edition: context.edition.to_string(),
                    sql: text.sql.clone(),
                },
            ));
        }
    }
}
