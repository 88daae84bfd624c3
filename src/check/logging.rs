//! What the database and its tables write to the redo.

use std::collections::BTreeMap;

use super::{Finding, Site, rds_call};
use crate::error::Result;
use crate::oracle::Sql;
use crate::schema::Table;

/// Supplemental logging. Levels add up across database, PDB and table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    None,
    Minimal,
    Key,
    All,
}

impl Level {
    fn of(minimal: bool, key: bool, all: bool) -> Self {
        [(all, Self::All), (key, Self::Key), (minimal, Self::Minimal)]
            .into_iter()
            .find(|(is_on, _)| *is_on)
            .map_or(Self::None, |(_, level)| level)
    }
}

pub fn check_database(site: &Site, findings: &mut Vec<Finding>) -> Result<Level> {
    let sql = "SELECT LOG_MODE, DATABASE_ROLE, OPEN_MODE, FORCE_LOGGING, SUPPLEMENTAL_LOG_DATA_MIN, SUPPLEMENTAL_LOG_DATA_PK, \
        SUPPLEMENTAL_LOG_DATA_ALL FROM V$DATABASE";
    let ([log_mode, role, open_mode, force], level) = site.session.one(sql, |row| {
        Ok(([0, 1, 2, 3].map(|at| row.text(at)), Level::of(!row.is(4, "NO"), row.is(5, "YES"), row.is(6, "YES"))))
    })?;
    if log_mode != "ARCHIVELOG" {
        let finding = Finding::error("the database does not archive its redo");
        findings.push(match site.is_rds {
            true => finding.remedy("Turn on automated backups for the instance"),
            false => finding.remedy("As SYSDBA, with a restart: SHUTDOWN IMMEDIATE; STARTUP MOUNT; ALTER DATABASE ARCHIVELOG; ALTER DATABASE OPEN;"),
        });
    }
    if role != "PRIMARY" || open_mode != "READ WRITE" {
        findings
            .push(Finding::error(format!("the database is {role} and {open_mode}")).remedy("Connect to the primary"));
    }
    if force == "NO" {
        let fix = if site.is_rds {
            rds_call("force_logging(p_enable => true)")
        } else {
            "ALTER DATABASE FORCE LOGGING".into()
        };
        let finding =
            Finding::warning("logging is not forced, so a NOLOGGING load leaves no redo and its rows are not captured");
        findings.push(if site.is_pdb && !site.is_rds {
            finding.remedy(format!("At the root, run {fix}"))
        } else {
            finding.sql(fix)
        });
    }
    if level == Level::None {
        let fix = if site.is_rds {
            rds_call("alter_supplemental_logging(p_action => 'ADD')")
        } else {
            "ALTER DATABASE ADD SUPPLEMENTAL LOG DATA".into()
        };
        // From 26ai a PDB with local undo can have it alone.
        if !site.is_pdb || container_level(site)? == Level::None {
            let finding = Finding::error("supplemental logging is off, and LogMiner cannot show changes without it");
            findings.push(if site.is_pdb && !site.is_rds {
                finding.remedy(format!("At the root, run {fix}"))
            } else {
                finding.sql(fix)
            });
        }
    }
    if site.is_rds {
        let fix = rds_call("set_configuration(name => 'archivelog retention hours', value => '48'); COMMIT");
        findings.push(
            Finding::warning("Amazon RDS deletes archived logs at once unless told to keep them")
                .remedy(format!("If not yet done, run {fix}")),
        );
    }
    Ok(level)
}

/// What the container that the session is in adds.
pub fn container_level(site: &Site) -> Result<Level> {
    let sql = "SELECT MINIMAL, PRIMARY_KEY, ALL_COLUMN FROM DBA_SUPPLEMENTAL_LOGGING";
    let levels = site.session.all(sql, |row| Ok(Level::of(row.is(0, "YES"), row.is(1, "YES"), row.is(2, "YES"))))?;
    Ok(levels.into_iter().max().unwrap_or(Level::None))
}

pub fn add_key_logging(site: &Site) -> String {
    match site {
        Site { is_rds: true, .. } => rds_call("alter_supplemental_logging(p_action => 'ADD', p_type => 'PRIMARY KEY')"),
        Site { is_root: false, is_pdb: false, .. } => {
            "ALTER DATABASE ADD SUPPLEMENTAL LOG DATA (PRIMARY KEY) COLUMNS".into()
        }
        _ => "ALTER PLUGGABLE DATABASE ADD SUPPLEMENTAL LOG DATA (PRIMARY KEY) COLUMNS".into(),
    }
}

/// The log groups of a container's selected tables.
#[derive(Default)]
pub struct LogGroups(BTreeMap<(String, String), (Option<Level>, Vec<String>)>);

impl LogGroups {
    pub fn read(site: &Site) -> Result<Self> {
        let sql = Sql::new(
            "SELECT G.OWNER, G.TABLE_NAME, G.LOG_GROUP_TYPE, C.COLUMN_NAME, C.LOGGING_PROPERTY FROM DBA_LOG_GROUPS G \
             LEFT JOIN DBA_LOG_GROUP_COLUMNS C ON C.OWNER = G.OWNER AND C.LOG_GROUP_NAME = G.LOG_GROUP_NAME WHERE G.ALWAYS = 'ALWAYS' AND ",
        );
        let mut groups = Self::default();
        site.session.query(
            &sql.matching(&site.config.capture.include, "G.OWNER", Some("G.TABLE_NAME")),
            &mut |row| {
                let (level, columns) = groups.0.entry((row.text(0), row.text(1))).or_default();
                *level = (*level).max(Some(Level::of(
                    false,
                    row.is(2, "PRIMARY KEY LOGGING"),
                    row.is(2, "ALL COLUMN LOGGING"),
                )));
                columns.extend(row.is(4, "LOG").then(|| row.text(3)));
                Ok(())
            },
        )?;
        Ok(groups)
    }

    /// The table's own level, and the columns that it always logs besides.
    pub fn of(&self, table: &Table) -> (Level, &[String]) {
        let found = self.0.get(&(table.name.owner.clone(), table.name.name.clone()));
        found.map_or((Level::None, &[]), |(level, columns)| (level.unwrap_or(Level::None), columns))
    }
}
