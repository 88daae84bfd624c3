//! Indexes, editions, editioning views, and objects of which only the DDL row is simulated.

use std::sync::Arc;

use super::columns::Rule;
use crate::Scn;
use crate::engine::catalog::{KeyKind, Table};
use crate::engine::container::EditioningView;
use crate::engine::{Context, Engine};
use crate::error::{Result, fail, raise};
use crate::sql::{Expr, Item, ObjectName, Parser, Relation};

impl Engine {
    pub(super) fn create_index(&mut self, context: &Context, parser: &mut Parser, is_unique: bool) -> Result<()> {
        let name = parser.object_name()?.name;
        parser.expect("ON")?;
        let old = self.lock_table(context, &parser.object_name()?)?;
        let key = self.new_key(&old, Some(name), if is_unique { KeyKind::UniqueIndex } else { KeyKind::Index });
        let mut table = Table::clone(&old);
        table.add_rule(Rule::Key(key, parser.bracketed(Parser::name)?))?;
        self.validate(&old, &table)?;
        self.change_indexes(context, parser.sql, table)
    }

    pub(super) fn drop_index(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let name = parser.object_name()?;
        let owner = name.owner.as_ref().unwrap_or(&context.schema);
        let has_index = |table: &&Arc<Table>| {
            (table.container, &table.owner) == (context.container, owner)
                && table.keys.iter().any(|key| key.name == name.name && !key.kind.is_constraint())
        };
        let Some(old) = self.catalog.all_at(Scn::MAX).find(has_index) else {
            return fail(1418, "specified index does not exist");
        };
        let old = self.lock_table(context, &ObjectName { owner: Some(owner.clone()), name: old.name.clone() })?;
        let mut table = Table::clone(&old);
        table.keys.retain(|key| key.name != name.name);
        self.change_indexes(context, parser.sql, table)
    }

    /// The DDL row of an index does not name its table.
    fn change_indexes(&mut self, context: &Context, sql: &str, table: Table) -> Result<()> {
        let scn = self.log_plain_ddl(context, sql)?;
        self.publish(table, scn);
        Ok(())
    }

    pub(super) fn comment(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let table = parser.eat("TABLE").then(|| self.table(context, &parser.object_name()?)).transpose()?;
        self.log_ddl(context, vec![super::Text::user(parser.sql, table.as_ref())]).map(drop)
    }

    pub(super) fn create_edition(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        self.require_any(context, &[])?;
        let name = parser.name()?;
        if self.edition(context, &name).is_ok() {
            return raise(955);
        }
        let newest = self.containers[context.container].editions.last().map(|(edition, _)| edition.clone());
        if parser.eat("AS CHILD OF") && Some(self.edition(context, &parser.name()?)?) != newest {
            return fail(38807, "Implementation restriction: an edition can have only one child");
        }
        parser.finish()?;
        let scn = self.log_edition_ddl(context, parser.sql)?;
        self.containers[context.container].editions.push((name, scn));
        Ok(())
    }

    pub(super) fn other_object(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        self.require_any(context, &[])?;
        parser.eat_any(&["CREATE OR REPLACE", "CREATE", "ALTER", "DROP"]);
        parser.eat("FORCE");
        parser.eat_any(&["EDITIONABLE", "NONEDITIONABLE"]);
        match parser.eat_any(&[
            "EDITIONING VIEW",
            "VIEW",
            "PROCEDURE",
            "FUNCTION",
            "PACKAGE",
            "TRIGGER",
            "TYPE",
            "SYNONYM",
            "SEQUENCE",
            "INDEX",
            "SUMMARY",
        ]) {
            Some("EDITIONING VIEW") => self.create_editioning_view(context, parser),
            Some(_) => self.log_plain_ddl(context, parser.sql).map(drop),
            None => parser.unexpected(901, "invalid command"),
        }
    }

    fn create_editioning_view(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let name = parser.object_name()?;
        let owner = name.owner.unwrap_or_else(|| context.schema.clone());
        parser.expect("AS")?;
        let mut query = parser.query()?;
        parser.finish()?;
        let select = &mut query.selects[0];
        let Relation::Named { name: base, .. } = &mut select.sources[0].relation else {
            return fail(42307, "an editioning view needs a base table");
        };
        base.owner = Some(owner.clone());
        let table = self.table(context, base)?;
        let mut columns = Vec::new();
        for item in &select.items {
            match item {
                Item::Star(_) => {
                    columns.extend(table.data_columns().map(|column| (column.name.clone(), column.name.clone())))
                }
                Item::Expr(Expr::Column(column), alias) if table.position(&column.name).is_ok() => {
                    columns.push((alias.as_ref().unwrap_or(&column.name).clone(), column.name.clone()));
                }
                Item::Expr(..) => {
                    return fail(42310, "an editioning view selects only columns of its table");
                }
            }
        }
        self.log_plain_ddl(context, parser.sql)?;
        let view = EditioningView {
            owner,
            name: name.name,
            edition: context.edition.clone(),
            table: table.name.clone(),
            columns,
            query,
        };
        self.containers[context.container].views.push(view);
        Ok(())
    }
}
