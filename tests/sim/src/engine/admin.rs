//! Statements that a DBA runs on the database as a whole.

use std::sync::Arc;

use super::container::Supplement;
use super::{Context, Engine};
use crate::Value;
use crate::error::{Result, fail, raise};
use crate::sql::{Name, Parser};

impl Parser<'_> {
    /// What follows `SUPPLEMENTAL LOG DATA`.
    pub fn supplements(&mut self) -> Result<Vec<Supplement>> {
        if !self.at("(") {
            return Ok(vec![Supplement::Minimal]);
        }
        let supplements = self.bracketed(|parser| {
            match parser.eat_any(&["ALL", "PRIMARY KEY", "UNIQUE INDEX", "UNIQUE", "FOREIGN KEY"]) {
                Some("ALL") => Ok(Supplement::All),
                Some("PRIMARY KEY") => Ok(Supplement::PrimaryKey),
                Some("FOREIGN KEY") => Ok(Supplement::ForeignKey),
                Some(_) => Ok(Supplement::Unique),
                None => parser.unexpected(905, "missing keyword"),
            }
        })?;
        self.expect("COLUMNS").map(|()| supplements)
    }
}

impl Engine {
    /// Runs DDL, which first commits the session's work.
    pub(super) fn run_definition(&mut self, context: &mut Context, parser: &mut Parser) -> Result<()> {
        if !["CREATE", "ALTER", "DROP", "TRUNCATE", "RENAME", "FLASHBACK", "PURGE", "COMMENT", "GRANT", "REVOKE"]
            .iter()
            .any(|verb| parser.at(verb))
        {
            return parser.unexpected(900, "invalid SQL statement");
        }
        context.savepoints.clear();
        self.commit(context)?;
        let Some(statement) = parser.eat_any(&[
            "CREATE USER",
            "ALTER USER",
            "DROP USER",
            "GRANT",
            "REVOKE",
            "ALTER DATABASE",
            "ALTER PLUGGABLE DATABASE",
        ]) else {
            return self.run_ddl(context, parser).inspect_err(|_| self.rollback(context.id));
        };
        self.require_any(context, &[])?;
        match statement {
            "CREATE USER" => self.create_user(context, parser),
            "ALTER USER" => self.alter_user(context, parser),
            "DROP USER" => self.drop_user(context, parser),
            "GRANT" | "REVOKE" => self.change_grants(context, parser, statement == "GRANT"),
            _ => self.alter_database(context, parser),
        }
    }

    /// Amazon RDS keeps these statements to itself.
    fn require_host_control(&self, context: &Context) -> Result<()> {
        if self.options.topology.is_rds() { raise(1031) } else { self.require_any(context, &[]) }
    }

    fn require_root(context: &Context) -> Result<()> {
        if context.container == 0 { Ok(()) } else { raise(65040) }
    }

    pub(super) fn alter_system(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        self.require_host_control(context)?;
        if !parser.at("SET UNDO_RETENTION") {
            Self::require_root(context)?;
        }
        match parser.eat_any(&[
            "SWITCH LOGFILE",
            "ARCHIVE LOG CURRENT",
            "SWITCH ALL LOGFILE",
            "CHECKPOINT",
            "SET UNDO_RETENTION =",
        ]) {
            Some("SWITCH LOGFILE") => self.switch_log(context.thread),
            Some("CHECKPOINT") => {}
            Some("SET UNDO_RETENTION =") => {
                self.options.undo_retention = std::time::Duration::from_secs(parser.integer()? as u64);
                self.clock.retention = self.options.undo_retention;
                parser.eat_any(&["SCOPE = BOTH", "SCOPE = MEMORY"]);
            }
            Some(_) => self.switch_all_logs(),
            None => return parser.unexpected(2065, "illegal option for ALTER SYSTEM"),
        }
        parser.finish()
    }

    fn alter_database(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        if parser.eat("DEFAULT EDITION =") {
            self.containers[context.container].default_edition = self.edition(context, &parser.name()?)?;
            return self.log_edition_ddl(context, parser.sql).map(drop);
        }
        self.require_host_control(context)?;
        match parser.eat_any(&[
            "ADD SUPPLEMENTAL LOG DATA",
            "DROP SUPPLEMENTAL LOG DATA",
            "FORCE LOGGING",
            "NO FORCE LOGGING",
            "ARCHIVELOG",
            "NOARCHIVELOG",
            "OPEN",
        ]) {
            Some(clause) if clause.ends_with("DATA") => {
                let supplements = parser.supplements()?;
                parser.finish()?;
                self.change_logging(context.container, clause.starts_with("ADD"), &supplements)?;
                return self.log_plain_ddl(context, parser.sql).map(drop);
            }
            Some("OPEN") => {}
            Some(clause) if clause.ends_with("LOGGING") => {
                Self::require_root(context)?;
                self.options.force_logging = clause == "FORCE LOGGING";
            }
            Some(clause) => {
                Self::require_root(context)?;
                self.options.archive_log_mode = clause == "ARCHIVELOG";
            }
            None => {
                let container = self.find_container(&parser.name()?).filter(|container| *container > 0);
                match (
                    container,
                    parser.eat_any(&["OPEN READ WRITE", "OPEN", "CLOSE IMMEDIATE", "CLOSE", "SAVE STATE"]),
                ) {
                    (Some(_), Some("SAVE STATE")) => {}
                    (Some(container), Some(action)) => self.containers[container].is_open = action.starts_with("OPEN"),
                    _ => {
                        return parser.unexpected(2231, "missing or invalid option to ALTER DATABASE");
                    }
                }
            }
        }
        parser.finish()
    }

    fn change_logging(&mut self, container: usize, is_added: bool, supplements: &[Supplement]) -> Result<()> {
        let logging = &mut self.containers[container].logging;
        if is_added {
            logging.extend(supplements);
        } else if supplements == [Supplement::Minimal] && logging.iter().any(|kind| *kind != Supplement::Minimal) {
            return fail(32589, "unable to drop minimal supplemental logging");
        } else {
            logging.retain(|kind| !supplements.contains(kind));
        }
        Ok(())
    }

    pub fn edition(&self, context: &Context, name: &str) -> Result<Name> {
        match self.containers[context.container].editions.iter().find(|(edition, _)| &**edition == name) {
            Some((edition, _)) => Ok(Arc::clone(edition)),
            None => fail(38802, "edition does not exist"),
        }
    }

    /// A procedure of `rdsadmin.rdsadmin_util`.
    pub(super) fn rds_call(&mut self, context: &Context, procedure: &str, arguments: &[Value]) -> Result<()> {
        self.require_any(context, &[])?;
        let text = |index: usize| arguments.get(index).and_then(Value::text).map(|text| text.to_uppercase());
        let required = |index| text(index).unwrap_or_default();
        match procedure {
            "ALTER_SUPPLEMENTAL_LOGGING" => {
                let clause = text(1).map_or(String::new(), |kind| format!("({kind}) COLUMNS"));
                return self.change_logging(0, required(0) == "ADD", &Parser::new(&clause, &[])?.supplements()?);
            }
            "GRANT_SYS_OBJECT" => {
                return self.grant_sys_object(context, &required(0), &required(1), &text(2).unwrap_or("SELECT".into()));
            }
            "FORCE_LOGGING" => self.options.force_logging = required(0) != "FALSE",
            "SWITCH_LOGFILE" => self.switch_all_logs(),
            "SET_CONFIGURATION" if required(0) == "ARCHIVELOG RETENTION HOURS" => {}
            _ => {
                return fail(6550, format!("PLS-00302: component '{procedure}' must be declared"));
            }
        }
        Ok(())
    }
}
