//! The privileges of the connector's user. Each is tried, since there are many ways to hold one.

use super::{Finding, Site, is_allowed, rds_call};
use crate::config::Dictionary;
use crate::error::Result;
use crate::oracle::{Clock, quote};

const VIEWS: [&str; 14] = [
    "V$DATABASE",
    "V$DATABASE_INCARNATION",
    "V$THREAD",
    "V$LOG",
    "V$LOGFILE",
    "V$ARCHIVED_LOG",
    "V$LOGMNR_LOGS",
    "V$LOGMNR_CONTENTS",
    "GV$TRANSACTION",
    "V$MYSTAT",
    "V$STATNAME",
    "V$PARAMETER",
    "V$CONTAINERS",
    "V$PDB_INCARNATION",
];

/// These are also read as of an earlier SCN.
const DEFINITION_VIEWS: [&str; 7] = [
    "DBA_TABLES",
    "DBA_TAB_COLS",
    "DBA_OBJECTS",
    "DBA_CONSTRAINTS",
    "DBA_CONS_COLUMNS",
    "DBA_INDEXES",
    "DBA_IND_COLUMNS",
];

const OTHER_DICTIONARY_VIEWS: [&str; 4] =
    ["DBA_EDITIONS", "DBA_LOG_GROUPS", "DBA_LOG_GROUP_COLUMNS", "DBA_SUPPLEMENTAL_LOGGING"];

pub fn check(site: &Site, findings: &mut Vec<Finding>) -> Result<()> {
    let privileges = site.session.texts("SELECT PRIVILEGE FROM SESSION_PRIVS")?;
    let needed = ["LOGMINING", "SET CONTAINER"].into_iter().take(1 + usize::from(site.is_root));
    for privilege in needed.filter(|privilege| !privileges.iter().any(|held| held == privilege)) {
        findings
            .push(Finding::error(format!("{} lacks the privilege {privilege}", site.user)).sql(site.grant(privilege)));
    }

    // Naming a constant takes the same right as a call, and does nothing.
    let builds = site.config.oracle.dictionary == Dictionary::Redo && !site.is_pdb;
    let packages = [("DBMS_LOGMNR", "ADDFILE"), ("DBMS_LOGMNR_D", "STORE_IN_REDO_LOGS")];
    for (package, constant) in packages.into_iter().take(1 + usize::from(builds)) {
        let block = format!("DECLARE N NUMBER := SYS.{package}.{constant}; BEGIN NULL; END;");
        if !is_allowed(site.session.execute(&block.into()))? {
            findings.push(
                Finding::error(format!("{} may not run {package}", site.user)).sql(site.grant_on("EXECUTE", package)),
            );
        }
    }

    let in_cdb = site.is_root || site.is_pdb;
    let views = VIEWS
        .iter()
        .take(if in_cdb { VIEWS.len() } else { VIEWS.len() - 2 })
        .chain(&DEFINITION_VIEWS)
        .chain(&OTHER_DICTIONARY_VIEWS);
    let hidden = site.refused(views.copied(), "")?;
    if !hidden.is_empty() {
        let finding = Finding::error(format!("{} cannot read {}", site.user, hidden.join(", ")))
            .remedy("Grant these, then check again: what they would show could not be checked");
        findings.push(
            hidden
                .iter()
                .fold(finding, |finding, view| finding.sql(site.grant_on("SELECT", &view.replace("V$", "V_$")))),
        );
    }
    if site.is_root
        && (hidden.contains(&"V$CONTAINERS")
            || site.session.texts("SELECT NAME FROM V$CONTAINERS WHERE CON_ID > 1")?.is_empty())
    {
        let statement = format!("ALTER USER {} SET CONTAINER_DATA = ALL CONTAINER = CURRENT", quote(&site.user));
        findings.push(
            Finding::error(format!("the root's views may not show {} the rows of PDBs", site.user)).sql(statement),
        );
    }

    let timeless = match hidden.contains(&"V$DATABASE") {
        true => DEFINITION_VIEWS.to_vec(),
        false => {
            site.refused(DEFINITION_VIEWS.into_iter(), &format!(" AS OF SCN {}", Clock::read(site.session)?.scn))?
        }
    };
    if !timeless.is_empty() {
        let finding = Finding::warning(
            "without flashback on the dictionary, DDL that redotap cannot follow stops it once the table has changed again",
        );
        findings.push(timeless.iter().fold(finding, |finding, view| finding.sql(site.grant_on("FLASHBACK", view))));
    }
    Ok(())
}

impl Site<'_> {
    fn refused<'a>(&self, views: impl Iterator<Item = &'a str>, as_of: &str) -> Result<Vec<&'a str>> {
        let mut refused = vec![];
        for view in views {
            if !is_allowed(self.session.texts(format!("SELECT 1 FROM {view}{as_of} WHERE 1 = 0")))? {
                refused.push(view);
            }
        }
        Ok(refused)
    }

    fn grant(&self, what: &str) -> String {
        format!("GRANT {what} TO {}{}", quote(&self.user), if self.is_root { " CONTAINER = ALL" } else { "" })
    }

    fn grant_on(&self, privilege: &str, object: &str) -> String {
        match self.is_rds {
            true => {
                rds_call(&format!("grant_sys_object('{object}', '{}', '{privilege}')", self.user.replace('\'', "''")))
            }
            false => self.grant(&format!("{privilege} ON SYS.{object}")),
        }
    }
}
