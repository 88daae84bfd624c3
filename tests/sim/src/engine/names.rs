//! What a name means to a session.

use std::sync::Arc;

use jiff::SignedDuration;

use super::catalog::Table;
use super::container::EditioningView;
use super::storage::Reader;
use super::{Context, Engine};
use crate::error::{OraError, Result, fail, raise};
use crate::query::Planner;
use crate::sql::{Expr, ObjectName};
use crate::{Scn, Value};

impl Engine {
    pub fn table(&self, context: &Context, name: &ObjectName) -> Result<Arc<Table>> {
        let owner = name.owner.as_ref().unwrap_or(&context.schema);
        self.catalog.find(context.container, owner, &name.name).cloned().ok_or_else(|| OraError::numbered(942))
    }

    /// The view as defined in the session's edition, or else in its nearest ancestor.
    pub fn editioning_view(&self, context: &Context, name: &ObjectName) -> Option<&EditioningView> {
        let container = &self.containers[context.container];
        let owner = name.owner.as_ref().unwrap_or(&context.schema);
        let mut lineage = container.editions.iter().rev().skip_while(|(edition, _)| *edition != context.edition);
        lineage.find_map(|(edition, _)| {
            container
                .views
                .iter()
                .rfind(|view| view.edition == *edition && view.owner == *owner && view.name == name.name)
        })
    }

    pub fn check_flashback(&self, scn: Scn) -> Result<()> {
        if scn > self.clock.scn || scn == 0 {
            return raise(8181);
        }
        if scn < self.clock.undo_floor() { raise(1555) } else { Ok(()) }
    }
}

impl Planner<'_> {
    pub fn readable_table(self, name: &ObjectName, as_of: Option<Scn>) -> Result<(Arc<Table>, Reader)> {
        let Self { engine, context } = self;
        let table = engine.table(context, name)?;
        if !engine.may_read(context, &table) {
            return raise(942);
        }
        let Some(scn) = as_of else {
            return Ok((table, Reader::Session(context.id)));
        };
        let on_table = format!("FLASHBACK ON {}.{}", table.owner, table.name);
        if table.owner != context.user && !engine.holds_any(context, &["FLASHBACK ANY TABLE", &on_table]) {
            return raise(1031);
        }
        engine.check_flashback(scn)?;
        let age: SignedDuration = engine.clock.wall_clock().duration_since(table.layout_time);
        let is_same = engine.catalog.at(table.id, scn).is_some_and(|then| then.layout == table.layout);
        if !is_same || age.unsigned_abs() < engine.options.quirks.ddl_shadow {
            return raise(1466);
        }
        Ok((table, Reader::AsOf(scn)))
    }

    /// The value of a function that depends only on the session and the clock.
    pub fn environment(self, name: &str, arguments: &[Expr]) -> Result<Option<Value>> {
        let Self { engine, context } = self;
        let text =
            |index: usize| arguments.get(index).and_then(Expr::constant).and_then(Value::as_str).map(str::to_uppercase);
        Ok(Some(match name {
            "SYSDATE" => engine.clock.stamp().time.into(),
            "SYSTIMESTAMP" => {
                let now = Value::Zoned(engine.clock.wall_clock(), engine.options.utc_offset_minutes);
                context.nls.store(now, crate::Type::TimestampTz(6))?
            }
            "DBTIMEZONE" => "+00:00".into(),
            "SESSIONTIMEZONE" => crate::value::offset_text(context.nls.offset).into(),
            "USER" => (&context.user).into(),
            "SYS_CONTEXT" if text(0).as_deref() == Some("USERENV") => {
                self.user_environment(&text(1).unwrap_or_default())?
            }
            _ => return Ok(None),
        }))
    }

    fn user_environment(self, parameter: &str) -> Result<Value> {
        let Self { engine, context } = self;
        let container = &engine.containers[context.container];
        Ok(match parameter {
            "CON_NAME" | "SERVICE_NAME" => (&container.name).into(),
            "CON_ID" => container.id.to_string().into(),
            "DB_NAME" if context.container > 0 => (&container.name).into(),
            "DB_NAME" | "DB_UNIQUE_NAME" => "ORCL".into(),
            "CDB_NAME" => engine.options.topology.is_cdb().then_some("ORCL").into(),
            "SESSION_USER" | "CURRENT_USER" => (&context.user).into(),
            "CURRENT_SCHEMA" => (&context.schema).into(),
            "CURRENT_EDITION_NAME" | "SESSION_EDITION_NAME" => (&context.edition).into(),
            "SID" => context.id.to_string().into(),
            "INSTANCE" => context.thread.to_string().into(),
            "INSTANCE_NAME" => format!("ORCL{}", context.thread).into(),
            "DATABASE_ROLE" => "PRIMARY".into(),
            "NLS_DATE_FORMAT" => context.nls.date.text.as_str().into(),
            "CLOUD_SERVICE" => Value::Null,
            _ => return fail(2003, "invalid USERENV parameter"),
        })
    }
}
