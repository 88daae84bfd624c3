//! What kind of database this is, which history it is on, and what time it has.

use super::{Session, Sql};
use crate::error::{Result, Stage};
use crate::model::{ContainerIdentity, Identity, Scn};
use crate::redo::Locale;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    NonCdb,
    /// Connected to `CDB$ROOT`, mining for one or more PDBs.
    Root,
    /// Connected to one PDB, where Oracle chooses the logs itself.
    Pdb,
}

#[derive(Debug, Clone)]
pub struct Database {
    pub identity: Identity,
    pub topology: Topology,
    /// When this was read.
    pub scn: Scn,
    /// The `CON_ID` of each captured container.
    pub container_ids: Vec<u64>,
    /// When the youngest of them was created. An older dictionary does not know it.
    pub containers_since: Scn,
    pub locale: Locale,
    /// Where each incarnation that led to this one began, oldest first, ending with this one.
    pub incarnations: Vec<Scn>,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Clock {
    pub scn: Scn,
    pub utc_ms: i64,
    /// What to subtract from the server's DATE values to get UTC.
    pub offset_ms: i64,
    pub has_supplemental_logging: bool,
}

impl Clock {
    pub fn read(session: &dyn Session) -> Result<Self> {
        const QUARTER_HOUR_MS: f64 = 900_000.0;
        let sql = "SELECT CURRENT_SCN, TO_CHAR(SYS_EXTRACT_UTC(SYSTIMESTAMP)), TO_CHAR(SYSDATE), SUPPLEMENTAL_LOG_DATA_MIN FROM V$DATABASE";
        session.one(sql, |row| {
            let quarters = ((row.millis(2) - row.millis(1)) as f64 / QUARTER_HOUR_MS).round();
            Ok(Self {
                scn: row.scn(0)?,
                utc_ms: row.millis(1),
                offset_ms: (quarters * QUARTER_HOUR_MS) as i64,
                has_supplemental_logging: !row.is(3, "NO"),
            })
        })
    }
}

impl Database {
    pub fn read(session: &dyn Session, pdbs: &[String]) -> Result<Self> {
        let sql = "SELECT DBID, NAME, RESETLOGS_CHANGE#, SYS_CONTEXT('USERENV', 'CON_ID'), SYS_CONTEXT('USERENV', 'CON_NAME'), \
            DBTIMEZONE, CURRENT_SCN FROM V$DATABASE";
        let (identity, container_id, container, zone, scn) = session.one(sql, |row| {
            let identity =
                Identity { dbid: row.number(0)?, name: row.text(1), resetlogs_scn: row.scn(2)?, containers: vec![] };
            Ok((identity, row.number::<u64>(3)?, row.text(4), row.text(5), row.scn(6)?))
        })?;
        let charsets = session.texts(
            "SELECT VALUE FROM NLS_DATABASE_PARAMETERS WHERE PARAMETER IN ('NLS_CHARACTERSET', 'NLS_NCHAR_CHARACTERSET') ORDER BY PARAMETER",
        )?;
        let charset = |index: usize| charsets.get(index).map_or("", String::as_str);
        let mut database = Self {
            incarnations: incarnations(session, identity.resetlogs_scn)?,
            identity,
            topology: [Topology::NonCdb, Topology::Root].get(container_id as usize).copied().unwrap_or(Topology::Pdb),
            scn,
            container_ids: vec![],
            containers_since: Scn(0),
            locale: Locale::new(charset(0), charset(1), &zone),
        };
        match database.topology {
            Topology::Root => database.read_containers(session, pdbs)?,
            Topology::Pdb if pdbs.iter().all(|pdb| pdb.eq_ignore_ascii_case(&container)) => {
                database.read_containers(session, &[container])?
            }
            Topology::NonCdb if pdbs.is_empty() => {}
            _ => {
                return Err(Stage::Config
                    .stop(format!("`oracle.pdbs` names PDBs that cannot be reached from {container}"))
                    .with_remedy("Connect to the service of the CDB root, or leave the setting out"));
            }
        }
        Ok(database)
    }

    fn read_containers(&mut self, session: &dyn Session, wanted: &[String]) -> Result<()> {
        let sql = "SELECT NAME, CON_ID, CON_UID, CREATE_SCN FROM V$CONTAINERS WHERE CON_ID <> 2";
        let containers = session.all(sql, |row| Ok((row.text(0), row.number(1)?, row.number(2)?, row.scn(3)?)))?;
        let choose = |problem: String| {
            let names: Vec<_> = containers.iter().filter(|(_, id, ..)| *id > 2).map(|(name, ..)| name).collect();
            let remedy = match names[..] {
                [] => "This user sees no PDB. Run: ALTER USER ... SET CONTAINER_DATA = ALL CONTAINER = CURRENT".into(),
                _ => format!("Set `oracle.pdbs` to one or more of {names:?}"),
            };
            Stage::Config.stop(problem).with_remedy(remedy)
        };
        if wanted.is_empty() {
            return Err(choose("the connection is to a CDB root, and no PDB is chosen".into()));
        }
        for pdb in wanted {
            let found = containers.iter().find(|(name, ..)| name.eq_ignore_ascii_case(pdb));
            let (name, id, uid, created) = found.cloned().ok_or_else(|| choose(format!("there is no PDB {pdb}")))?;
            self.container_ids.push(id);
            self.containers_since = self.containers_since.max(created);
            self.identity.containers.push(ContainerIdentity { name, uid, incarnation_scn: Scn(0) });
        }
        self.identity.containers = self.container_identities(session)?;
        Ok(())
    }

    /// The captured containers as they are now. A PDB can be rewound while the root stays open.
    pub fn container_identities(&self, session: &dyn Session) -> Result<Vec<ContainerIdentity>> {
        if self.topology == Topology::NonCdb {
            return Ok(vec![]);
        }
        let sql = Sql::new("SELECT CON_ID, END_RESETLOGS_SCN FROM V$PDB_INCARNATION WHERE PDB_INCARNATION# > 0");
        let rewinds = session.all(sql, |row| Ok((row.number::<u64>(0)?, row.scn(1)?)))?;
        let identify = |(container, id): (&ContainerIdentity, &u64)| {
            let latest = rewinds.iter().filter(|(rewound, _)| rewound == id).map(|(_, scn)| *scn).max();
            ContainerIdentity { incarnation_scn: latest.unwrap_or_default(), ..container.clone() }
        };
        Ok(self.identity.containers.iter().zip(&self.container_ids).map(identify).collect())
    }

    /// As they appear in table names: one empty name where there are no PDBs.
    pub fn containers(&self) -> Vec<String> {
        match self.topology {
            Topology::NonCdb => vec![String::new()],
            _ => self.identity.containers.iter().map(|container| container.name.clone()).collect(),
        }
    }

    /// Checks that what was read up to `read_to` under `stored` is still part of this database's history.
    pub fn continues(&self, stored: &Identity, read_to: Scn) -> Result<()> {
        let refuse = |problem: String| {
            Err(Stage::Oracle.stop(problem).with_remedy(
                "The topics may hold changes that this database does not. Use another `kafka.topic_prefix`, \
                 or accept that with `redotap offsets set`",
            ))
        };
        let now = &self.identity;
        if stored.dbid != now.dbid {
            return refuse(format!(
                "the position is of database {} (DBID {}), and this is {} (DBID {})",
                stored.name, stored.dbid, now.name, now.dbid
            ));
        }
        let branch = self.incarnations.iter().find(|&&scn| scn > stored.resetlogs_scn);
        if !self.incarnations.contains(&stored.resetlogs_scn) || branch.is_some_and(|&branch| branch <= read_to) {
            let branch = branch.unwrap_or(&now.resetlogs_scn);
            return refuse(format!(
                "the database was opened with RESETLOGS at SCN {branch}, and changes up to SCN {read_to} were read before that"
            ));
        }
        if self.scn < read_to {
            return refuse(format!(
                "changes up to SCN {read_to} were read, and this is an older copy of the database, at SCN {}",
                self.scn
            ));
        }
        let changed = |old: &&ContainerIdentity| now.containers.iter().any(|new| new.name == old.name && new != *old);
        match stored.containers.iter().find(changed) {
            Some(container) => refuse(format!("PDB {} was rewound or replaced", container.name)),
            None => Ok(()),
        }
    }
}

pub fn undo_retention_seconds(session: &dyn Session) -> Result<u64> {
    Ok(session
        .all("SELECT VALUE FROM V$PARAMETER WHERE NAME = 'undo_retention'", |row| row.number(0))?
        .pop()
        .unwrap_or(0))
}

fn incarnations(session: &dyn Session, current: Scn) -> Result<Vec<Scn>> {
    let sql = "SELECT RESETLOGS_CHANGE# FROM V$DATABASE_INCARNATION WHERE STATUS = 'PARENT' ORDER BY RESETLOGS_CHANGE#";
    let mut incarnations = session.all(sql, |row| row.scn(0))?;
    incarnations.push(current);
    Ok(incarnations)
}
