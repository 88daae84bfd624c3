//! Tells statements apart, and runs those that concern only the session.

use std::sync::Arc;

use super::{Context, Engine};
use crate::error::{Result, fail, raise};
use crate::sql::Parser;
use crate::value::{Mask, parse_offset};

impl Engine {
    pub fn execute(&mut self, context: &mut Context, parser: &mut Parser) -> Result<u64> {
        if parser.at("BEGIN") || parser.at("DECLARE") || parser.at("CALL") {
            return self.run_block(context, parser).map(|()| 1);
        }
        match parser.eat_any(&[
            "INSERT",
            "UPDATE",
            "DELETE",
            "COMMIT",
            "ROLLBACK TO",
            "ROLLBACK",
            "SAVEPOINT",
            "ALTER SESSION SET",
            "ALTER SYSTEM",
        ]) {
            Some("INSERT") => {
                return self.atomically(context, |engine| engine.insert(context, parser));
            }
            Some("UPDATE") => {
                return self.atomically(context, |engine| engine.update(context, parser));
            }
            Some("DELETE") => {
                return self.atomically(context, |engine| engine.delete(context, parser));
            }
            Some("COMMIT") => {
                parser.finish()?;
                context.savepoints.clear();
                self.commit(context)?;
            }
            Some("ROLLBACK") => {
                parser.finish()?;
                context.savepoints.clear();
                self.rollback(context.id);
            }
            Some("ROLLBACK TO") => {
                parser.eat("SAVEPOINT");
                let name = parser.name()?;
                let Some(position) = context.savepoints.iter().rposition(|(known, _)| *known == name) else {
                    return fail(1086, format!("savepoint '{name}' never established in this session or is invalid"));
                };
                context.savepoints.truncate(position + 1);
                self.undo_to(context.id, context.savepoints[position].1);
            }
            Some("SAVEPOINT") => context.savepoints.push((parser.name()?, self.step_count(context.id))),
            Some("ALTER SYSTEM") => self.alter_system(context, parser)?,
            Some(_) => self.alter_session(context, parser)?,
            None => self.run_definition(context, parser)?,
        }
        Ok(0)
    }

    fn alter_session(&mut self, context: &mut Context, parser: &mut Parser) -> Result<()> {
        loop {
            let parameter = parser.name()?;
            parser.expect("=")?;
            let value = parser.setting()?;
            let nls = Arc::make_mut(&mut context.nls);
            match (&*parameter, value.to_uppercase().as_str()) {
                ("NLS_DATE_FORMAT", _) => nls.date = Mask::new(&value)?.require(false, false)?.clone(),
                ("NLS_TIMESTAMP_FORMAT", _) => nls.timestamp = Mask::new(&value)?.require(true, false)?.clone(),
                ("NLS_TIMESTAMP_TZ_FORMAT", _) => nls.timestamp_tz = Mask::new(&value)?,
                ("NLS_NUMERIC_CHARACTERS", ".," | ",." | ". " | ", ") => nls.decimal_comma = value.starts_with(','),
                ("TIME_ZONE", _) => nls.offset = parse_offset(&value)?,
                ("NLS_SORT" | "NLS_COMP", "BINARY") | ("NLS_CALENDAR", "GREGORIAN") => {}
                ("NLS_LANGUAGE" | "NLS_DATE_LANGUAGE", "AMERICAN" | "ENGLISH") | ("NLS_TERRITORY", "AMERICA") => {}
                ("CURRENT_SCHEMA", _) => context.schema = value.into(),
                ("CONTAINER", _) => self.enter_container(context, &value)?,
                ("EDITION", _) => context.edition = self.edition(context, &value)?,
                _ => {
                    return fail(2248, format!("invalid option for ALTER SESSION: {parameter} = {value}"));
                }
            }
            if parser.is_done() {
                return Ok(());
            }
        }
    }

    fn enter_container(&mut self, context: &mut Context, name: &str) -> Result<()> {
        if !self.options.topology.is_cdb() {
            return fail(65090, "operation only allowed in a container database");
        }
        let Some(container) = self.find_container(name) else {
            return fail(65011, format!("Pluggable database {name} does not exist."));
        };
        let user = &self.users[&context.user];
        let is_barred = self.options.topology.is_rds() && container == 0;
        if is_barred || !user.lives_in(container) || !user.holds_any(container, &["SET CONTAINER"]) {
            return raise(1031);
        }
        if container != context.container && self.transactions.contains_key(&context.id) {
            return fail(65023, "active transaction exists in container");
        }
        context.container = container;
        context.edition = self.containers[container].default_edition.clone();
        Ok(())
    }
}
