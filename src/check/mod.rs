//! Finds every unmet precondition at once, with the SQL that meets it.

mod grants;
mod kafka;
mod logging;
mod tables;

use std::fmt::{self, Display};
use std::sync::Arc;

pub use kafka::{kafka, registry};
use serde::Serialize;
use tracing::warn;

use crate::config::{Config, Dictionary};
use crate::error::{Error, Result, Stage};
use crate::oracle::{Connect, Database, Lookup, Session, Topology};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The connector does not start.
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub problem: String,
    pub remedy: Option<String>,
    /// The PDB in which to run `sql`. Without one, it is run where the connector connects.
    pub container: Option<String>,
    pub sql: Vec<String>,
}

/// What decides how a fix is worded.
struct Site<'a> {
    session: &'a dyn Session,
    config: &'a Config,
    user: String,
    is_root: bool,
    is_pdb: bool,
    is_rds: bool,
}

impl Site<'_> {
    fn has_wildcard(&self) -> bool {
        self.config.capture.include.iter().any(|pattern| pattern.has_wildcard())
    }
}

impl Finding {
    fn error(problem: impl Display) -> Self {
        Self { severity: Severity::Error, problem: problem.to_string(), remedy: None, container: None, sql: vec![] }
    }

    fn warning(problem: impl Display) -> Self {
        Self { severity: Severity::Warning, ..Self::error(problem) }
    }

    fn remedy(self, remedy: impl Display) -> Self {
        Self { remedy: Some(remedy.to_string()), ..self }
    }

    fn sql(mut self, statement: impl Display) -> Self {
        self.sql.push(statement.to_string());
        self
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Self { remedy: error.remedy().map(String::from), ..Self::error(error.message()) }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.problem.trim_end_matches('.'))?;
        self.remedy.iter().try_for_each(|remedy| write!(f, ". {remedy}"))
    }
}

/// The fixes as one script for SQL*Plus: first what is run at the root, then each PDB's part.
pub fn script(findings: &[Finding]) -> String {
    let mut fixes: Vec<_> = findings.iter().filter(|finding| !finding.sql.is_empty()).collect();
    fixes.sort_by_key(|finding| &finding.container);
    let (mut lines, mut container) = (Vec::<String>::new(), &None);
    for finding in fixes {
        if let Some(name) = finding.container.as_ref().filter(|_| finding.container != *container) {
            lines.push(format!("ALTER SESSION SET CONTAINER = {};", crate::oracle::quote(name)));
            container = &finding.container;
        }
        lines.extend(
            finding
                .sql
                .iter()
                .map(|sql| if sql.starts_with("BEGIN") { format!("{sql}\n/") } else { format!("{sql};") }),
        );
    }
    lines.dedup();
    lines.join("\n")
}

/// Logs the warnings, and turns the errors into one.
pub fn require(findings: Vec<Finding>) -> Result<()> {
    let (errors, warnings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.severity == Severity::Error);
    warnings.iter().for_each(|warning| warn!("{warning}"));
    match &errors[..] {
        [] => Ok(()),
        [Finding { problem, remedy, sql, .. }] if sql.is_empty() => {
            Err(remedy.iter().fold(Stage::Config.stop(problem), Error::with_remedy))
        }
        _ => {
            let problems: Vec<_> = errors.iter().map(Finding::to_string).collect();
            Err(Stage::Config
                .stop(problems.join("; "))
                .with_remedy("`redotap check` prints the SQL that a DBA must run"))
        }
    }
}

/// Fails only for a fault that may pass. Anything else is a finding.
pub fn oracle(connect: &Arc<dyn Connect>, config: &Config) -> Result<Vec<Finding>> {
    let mut findings = vec![];
    match examine(connect, config, &mut findings) {
        Err(error) if error.is_transient() => return Err(error),
        // A view that cannot be read has been reported, with its grant.
        Err(error)
            if matches!(error.ora(), Some(942 | 1031))
                && findings.iter().any(|finding| finding.severity == Severity::Error) => {}
        Err(error) => findings.push(error.into()),
        Ok(()) => {}
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(findings)
}

fn examine(connect: &Arc<dyn Connect>, config: &Config, findings: &mut Vec<Finding>) -> Result<()> {
    let session = &*connect.open(None)?;
    let sql = "SELECT SYS_CONTEXT('USERENV', 'SESSION_USER'), SYS_CONTEXT('USERENV', 'CON_ID') FROM DUAL";
    let (user, container_id) = session.one(sql, |row| Ok((row.text(0), row.number::<u64>(1)?)))?;
    let is_rds = !session.texts("SELECT USERNAME FROM ALL_USERS WHERE USERNAME = 'RDSADMIN'")?.is_empty();
    let site = Site { session, config, user, is_root: container_id == 1, is_pdb: container_id > 1, is_rds };

    grants::check(&site, findings)?;
    let level = logging::check_database(&site, findings)?;
    let database = Database::read(session, &config.oracle.pdbs)?;
    if database.topology == Topology::Pdb && config.oracle.dictionary == Dictionary::Redo {
        findings.push(
            Finding::warning("inside a PDB Oracle offers no dictionary from the redo, so the online catalog is used")
                .remedy("Connect to the CDB root where that is possible, or set `oracle.dictionary = \"online\"`"),
        );
    }
    let mut lookup = Lookup::new(connect.clone(), database.clone());
    let tables = lookup.definitions(&config.selection(), None)?;
    tables::check_settings(config, &tables, findings);
    for container in database.containers() {
        let start = findings.len();
        let tables: Vec<_> = tables.iter().filter(|table| table.name.container == container).collect();
        lookup.ask(&container, |session| {
            findings.truncate(start);
            tables::check(&Site { session, user: site.user.clone(), ..site }, level, &tables, findings)
        })?;
        findings[start..]
            .iter_mut()
            .for_each(|finding| finding.container = Some(container.clone()).filter(|_| site.is_root));
    }
    Ok(())
}

/// Whether a statement is allowed, and not just whether it works.
fn is_allowed(outcome: Result<impl Sized>) -> Result<bool> {
    match outcome {
        Err(error) if matches!(error.ora(), Some(942 | 1031 | 6550 | 41900)) => Ok(false),
        // V$LOGMNR_CONTENTS answers so outside a mining session.
        Err(error) if error.is_transient() && error.ora() != Some(1306) => Err(error),
        _ => Ok(true),
    }
}

/// Calls one of Amazon's procedures, which stand in for statements that only SYS may run.
fn rds_call(call: &str) -> String {
    format!("BEGIN rdsadmin.rdsadmin_util.{call}; END;")
}
