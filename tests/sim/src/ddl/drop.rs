//! Statements that empty, drop, restore or rename a whole table.

use std::sync::Arc;

use super::Text;
use crate::Scn;
use crate::engine::catalog::Table;
use crate::engine::{Context, Engine};
use crate::error::{Result, fail};
use crate::sql::{Name, ObjectName, Parser};

fn alter(table: &Table, clause: String) -> String {
    format!(r#"ALTER TABLE "{}"."{}" {clause} "#, table.owner, table.name)
}

impl Engine {
    pub(super) fn truncate_table(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let old = self.lock_table(context, &parser.object_name()?)?;
        parser.eat_any(&["DROP STORAGE", "DROP ALL STORAGE", "REUSE STORAGE"]);
        parser.finish()?;
        let mut table = Table::clone(&old);
        for segment in &mut table.segments {
            segment.data_object = self.new_object(&old);
        }
        self.relay(&mut table);
        self.discard(context, &old, self.committed_rows(&old))?;
        let xid = self.transactions[&context.id].origin.xid;
        let scn = self.redefine(context, parser.sql, &old, table)?;
        if self.options.keep_history {
            self.history.record_truncate(scn, xid, old);
        }
        Ok(())
    }

    pub(super) fn rename_table(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let old = self.lock_table(context, &parser.object_name()?)?;
        parser.expect("TO")?;
        let name = parser.name()?;
        parser.finish()?;
        self.require_free_name(context, &old.owner, &name)?;
        self.redefine(context, parser.sql, &old, Table { name, ..Table::clone(&old) }).map(drop)
    }

    fn bin_name(&mut self) -> Name {
        format!("BIN${}==$0", (0..22).map(|_| self.rng.alphanumeric()).collect::<String>()).into()
    }

    fn remove(&mut self, table: &Table, scn: Scn) {
        Arc::make_mut(&mut self.catalog).publish(table.id, scn, None);
        if !self.options.keep_history {
            *self.data_mut(table) = Default::default();
        }
    }

    pub(super) fn drop_table(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let old = self.lock_table(context, &parser.object_name()?)?;
        parser.eat("CASCADE CONSTRAINTS");
        let is_purged = parser.eat("PURGE");
        parser.finish()?;
        if is_purged {
            let scn = self.log_ddl(context, vec![Text::user(parser.sql, Some(&old))])?;
            self.remove(&old, scn);
            return Ok(());
        }
        let mut table = Table { name: self.bin_name(), original_name: Some(old.name.clone()), ..Table::clone(&old) };
        let mut texts = Vec::new();
        for key in &mut table.keys {
            let name = std::mem::replace(&mut key.name, self.bin_name());
            if key.kind.is_constraint() {
                texts.push(Text::internal(
                    alter(&old, format!(r#"RENAME CONSTRAINT "{name}" TO "{}""#, key.name)),
                    &old,
                ));
            }
        }
        texts.push(Text::internal(alter(&old, format!(r#"RENAME TO "{}""#, table.name)), &old));
        texts.push(Text::user(&format!(r#"{} AS "{}" "#, parser.sql, table.name), Some(&old)));
        let scn = self.log_ddl(context, texts)?;
        self.publish(table, scn);
        Ok(())
    }

    /// The schema's dropped tables, oldest first.
    fn recycle_bin(&self, context: &Context, owner: &Name) -> Vec<Arc<Table>> {
        let tables = self.catalog.all_at(Scn::MAX);
        tables
            .filter(|table| {
                table.container == context.container && table.owner == *owner && table.original_name.is_some()
            })
            .cloned()
            .collect()
    }

    fn dropped_table(&self, context: &Context, name: ObjectName) -> Result<Arc<Table>> {
        let bin = self.recycle_bin(context, name.owner.as_ref().unwrap_or(&context.schema));
        match bin.into_iter().rfind(|table| table.name == name.name || table.original_name.as_ref() == Some(&name.name))
        {
            Some(table) => self.require_ownership(context, &table.owner).map(|()| table),
            None => fail(38305, "object not in RECYCLE BIN"),
        }
    }

    pub(super) fn restore_table(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let dropped = self.dropped_table(context, parser.object_name()?)?;
        parser.expect("TO BEFORE DROP")?;
        let name = if parser.eat("RENAME TO") {
            parser.name()?
        } else {
            dropped.original_name.clone().expect("it is in the bin")
        };
        parser.finish()?;
        self.require_free_name(context, &dropped.owner, &name)?;
        let rename = Text::internal(alter(&dropped, format!(r#"RENAME TO "{name}""#)), &dropped);
        let table = Table { name, original_name: None, ..Table::clone(&dropped) };
        let scn = self.log_ddl(context, vec![rename, Text::user(parser.sql, Some(&Arc::new(table.clone())))])?;
        self.publish(table, scn);
        Ok(())
    }

    pub(super) fn purge(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let tables = if parser.eat("TABLE") {
            vec![self.dropped_table(context, parser.object_name()?)?]
        } else {
            parser.expect("RECYCLEBIN")?;
            self.recycle_bin(context, &context.schema)
        };
        let drops = tables
            .iter()
            .map(|table| Text::internal(format!(r#"drop table "{}"."{}" purge"#, table.owner, table.name), table));
        let scn = self.log_ddl(context, drops.chain([Text::user(parser.sql, None)]).collect())?;
        tables.iter().for_each(|table| self.remove(table, scn));
        Ok(())
    }

    /// The names change hands with no DDL row that says so.
    pub fn swap_tables(&mut self, context: &Context, owner: &str, names: [&str; 2]) -> Result<()> {
        self.commit(context)?;
        let [first, second] =
            names.map(|name| self.lock_table(context, &ObjectName { owner: Some(owner.into()), name: name.into() }));
        let (first, second) = (first?, second?);
        let scn = self.log_ddl(context, Vec::new())?;
        for (table, name) in [(&first, &second.name), (&second, &first.name)] {
            let mut renamed = Table { name: name.clone(), last_ddl: self.clock.stamp().time, ..Table::clone(table) };
            self.relay(&mut renamed);
            self.publish(renamed, scn);
        }
        Ok(())
    }
}
