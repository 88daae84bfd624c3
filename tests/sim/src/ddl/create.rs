//! CREATE TABLE.

use std::sync::Arc;

use super::Text;
use crate::engine::catalog::{Holds, Segment, Table};
use crate::engine::{Context, Engine};
use crate::error::{Result, fail};
use crate::sql::{Name, Parser};
use crate::{Type, Value};

impl Engine {
    fn new_table(&mut self, context: &Context, owner: Name, name: Name) -> Table {
        let object = self.containers[context.container].new_object();
        let created = self.clock.stamp().time;
        Table {
            id: Arc::make_mut(&mut self.catalog).new_id(),
            container: context.container,
            object,
            owner,
            name,
            created,
            last_ddl: created,
            layout_time: self.clock.wall_clock(),
            version: 1,
            segments: vec![Segment { partition: None, object, data_object: object, holds: Holds::Rest }],
            ..Table::default()
        }
    }

    pub(super) fn create_table(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let name = parser.object_name()?;
        let owner = name.owner.unwrap_or_else(|| context.schema.clone());
        self.require_any(context, &["CREATE TABLE"])?;
        self.require_free_name(context, &owner, &name.name)?;
        let mut table = self.new_table(context, owner, name.name);
        let mut rules = Vec::new();
        // Before AS SELECT the list has names and constraints, but no types.
        let is_copy = parser.mentions("SELECT");
        if parser.at("(") {
            parser.bracketed(|parser| {
                if is_copy && !parser.at("CONSTRAINT") && !parser.at("PRIMARY KEY") && !parser.at("UNIQUE") {
                    table.add_column(parser.name()?, Type::NUMBER)?;
                    let position = table.columns.len() - 1;
                    return self.clauses(parser, &mut table, Some(position), &mut rules);
                }
                self.table_item(parser, &mut table, &mut rules)
            })?;
        }
        let rows = self.table_properties(context, parser, &mut table)?;
        rules.into_iter().try_for_each(|rule| table.add_rule(rule))?;
        if table.columns.is_empty() {
            return parser.unexpected(906, "missing left parenthesis");
        }
        if table.is_index_organized {
            let Some(object) = table.primary_key().map(|key| key.index_object) else {
                return fail(25175, "no PRIMARY KEY constraint found");
            };
            if table.partition_column.is_none() {
                (table.segments[0].object, table.segments[0].data_object) = (object, object);
            }
        }
        self.data_mut(&table).index_keys(&table);
        let created = Arc::new(table.clone());
        // The rows of a copy precede its DDL row.
        self.begin(context, true);
        let columns: Vec<_> = table.columns.iter().map(|column| column.id).collect();
        self.insert_rows(context, created.clone(), &columns, rows, self.direct_manner(&table))?;
        self.check_keys(context.id, 0, false)?;
        self.redefine(context, parser.sql, &created, table)?;
        self.create_journal(context, &created)
    }

    /// Reads what follows the column list, and returns the rows of an AS SELECT.
    fn table_properties(
        &mut self,
        context: &Context,
        parser: &mut Parser,
        table: &mut Table,
    ) -> Result<Vec<Vec<Value>>> {
        while !parser.is_done() {
            if parser.at("AS SELECT") && parser.eat("AS") {
                return self.copied_rows(context, parser, table);
            }
            match parser.eat_any(&[
                "ORGANIZATION INDEX",
                "PARTITION BY",
                "ENABLE ROW MOVEMENT",
                "NOLOGGING",
                "ROW ARCHIVAL",
                "XMLTYPE COLUMN",
                "XMLTYPE",
                ";",
            ]) {
                Some("ORGANIZATION INDEX") => table.is_index_organized = true,
                Some("PARTITION BY") => self.partition_by(context, parser, table)?,
                Some("ENABLE ROW MOVEMENT") => table.row_movement = true,
                Some("NOLOGGING") => table.nologging = true,
                Some("ROW ARCHIVAL") => {
                    let column = table.add_column("ORA_ARCHIVE_STATE".into(), Type::VARCHAR)?;
                    (column.role, column.default) =
                        (crate::engine::catalog::Role::Invisible, Some(crate::sql::Expr::Literal("0".into())));
                }
                Some(";") => return fail(922, "missing or invalid option"),
                Some(_) => {
                    let position = table.position(&parser.name()?)?;
                    let as_clob = parser
                        .eat_any(&["STORE AS CLOB", "STORE AS SECUREFILE CLOB", "STORE AS BASICFILE CLOB"])
                        .is_some();
                    table.columns[position].kind = Type::Xml { as_clob };
                }
                None => parser.skip(),
            }
        }
        Ok(Vec::new())
    }

    fn copied_rows(&self, context: &Context, parser: &mut Parser, table: &mut Table) -> Result<Vec<Vec<Value>>> {
        let answer = self.planner(context).run(&parser.query()?)?;
        parser.finish()?;
        if table.columns.is_empty() {
            answer
                .columns
                .iter()
                .try_for_each(|column| table.add_column(column.name.as_str().into(), column.kind).map(drop))?;
        }
        if table.columns.len() != answer.columns.len() {
            return fail(1730, "invalid number of column names specified");
        }
        for (column, source) in table.columns.iter_mut().zip(&answer.columns) {
            column.kind = source.kind;
        }
        answer.rows.collect()
    }

    /// Gives a table with RESERVABLE columns its journal, unless it has one.
    pub(super) fn create_journal(&mut self, context: &Context, table: &Table) -> Result<()> {
        let name = table.journal_name();
        if !table.columns.iter().any(|column| column.is_reservable)
            || self.catalog.find(table.container, &table.owner, &name).is_some()
        {
            return Ok(());
        }
        let mut journal = Table { is_journal: true, ..self.new_table(context, table.owner.clone(), name) };
        for (column, kind) in
            [("ORA_STATUS$", Type::varchar(11)), ("ORA_STMT_TYPE$", Type::varchar(6)), ("RESERVED", Type::NUMBER)]
        {
            journal.add_column(column.into(), kind)?;
        }
        let sql = format!(
            r#"CREATE TABLE "{}"."{}" (ORA_STATUS$ VARCHAR2(11), ORA_STMT_TYPE$ VARCHAR2(6), RESERVED NUMBER)"#,
            journal.owner, journal.name
        );
        let scn = self.log_ddl(context, vec![Text::internal(sql, &Arc::new(journal.clone()))])?;
        self.publish(journal, scn);
        Ok(())
    }
}
