//! The views of the database, its containers, its settings and the session.

use super::{ViewRow, yes_no};
use crate::Fault;
use crate::engine::container::{Container, Supplement};
use crate::query::Planner;

const ROLES: [&str; 5] = ["DBA", "CONNECT", "RESOURCE", "EXECUTE_CATALOG_ROLE", "SELECT_CATALOG_ROLE"];
const DBA_GRANTS: [&str; 9] = [
    "CREATE SESSION",
    "CREATE TABLE",
    "SET CONTAINER",
    "LOGMINING",
    "SELECT ANY TABLE",
    "FLASHBACK ANY TABLE",
    "SELECT ANY DICTIONARY",
    "EXECUTE_CATALOG_ROLE",
    "SELECT_CATALOG_ROLE",
];
const PGA_STATISTICS: [(u32, &str); 2] = [(38, "session pga memory"), (39, "session pga memory max")];

impl<'a> Planner<'a> {
    pub(super) fn instance_view(self, name: &str) -> Option<Vec<ViewRow>> {
        let Self { engine, context } = self;
        let version = engine.options.version;
        let container = &engine.containers[context.container];
        Some(match name {
            "DUAL" => vec![row! { "DUMMY": "X" }],
            "V$DATABASE" => vec![self.database()],
            "V$INSTANCE" => vec![row! {
                "INSTANCE_NUMBER": context.thread,
                "INSTANCE_NAME": format!("ORCL{}", context.thread), "HOST_NAME": "simulator",
                "VERSION": format!("{version}.0.0.0.0"),
                "VERSION_LEGACY": format!("{version}.0.0.0.0"),
                "VERSION_FULL": format!("{version}.20.0.0.0"),
                "STARTUP_TIME": engine.redo.incarnation().time, "STATUS": "OPEN",
                "PARALLEL": yes_no(engine.redo.threads.len() > 1), "THREAD#": context.thread,
                "ARCHIVER": "STARTED", "LOGINS": "ALLOWED", "DATABASE_STATUS": "ACTIVE",
                "EDITION": "EE", "CON_ID": 0,
            }],
            "V$VERSION" => {
                let banner = format!("Oracle Database {version}c Enterprise Edition, simulated");
                vec![row! {
                    "BANNER": banner.as_str(), "BANNER_FULL": banner.as_str(),
                    "BANNER_LEGACY": banner, "CON_ID": 0,
                }]
            }
            "V$DATABASE_INCARNATION" => self.incarnations(),
            "V$PDB_INCARNATION" => self
                .containers()
                .filter(|(index, _)| *index > 0)
                .flat_map(|(_, pdb)| self.pdb_incarnations(pdb))
                .collect(),
            "V$PDBS" | "V$CONTAINERS" => self
                .containers()
                .filter(|(index, _)| *index > 0 || name == "V$CONTAINERS")
                .map(|(_, container)| {
                    row! {
                        "CON_ID": container.id,
                        "DBID": if container.id > 1 { container.uid } else { engine.dbid },
                        "CON_UID": container.uid, "NAME": &container.name,
                        "GUID": &u128::from(container.uid).to_be_bytes()[..],
                        "OPEN_MODE": if container.is_open { "READ WRITE" } else { "MOUNTED" },
                        "RESTRICTED": "NO", "CREATE_SCN": engine.options.first_scn, "LOCAL_UNDO": 1,
                    }
                })
                .collect(),
            "V$TRANSACTION" | "GV$TRANSACTION" => self.transactions(name.starts_with('G')),
            "V$PARAMETER" => [
                ("undo_retention", engine.options.undo_retention.as_secs().to_string()),
                ("undo_management", "AUTO".into()),
                ("compatible", format!("{version}.0.0")),
                ("cluster_database", (engine.redo.threads.len() > 1).to_string().to_uppercase()),
                ("enable_goldengate_replication", "FALSE".into()),
                ("max_string_size", "EXTENDED".into()),
                ("pga_aggregate_limit", engine.options.quirks.pga_limit.to_string()),
                ("db_name", "ORCL".into()),
                ("recyclebin", "on".into()),
            ]
            .map(|(name, value)| {
                row! {
                    "NAME": name, "VALUE": value.as_str(), "DISPLAY_VALUE": value,
                    "CON_ID": container.id,
                }
            })
            .into(),
            "V$STATNAME" => PGA_STATISTICS
                .map(|(number, name)| {
                    row! {
                        "STATISTIC#": number, "NAME": name, "DISPLAY_NAME": name,
                    }
                })
                .into(),
            "V$MYSTAT" => PGA_STATISTICS
                .map(|(number, _)| {
                    row! {
                        "SID": context.id, "STATISTIC#": number,
                        "VALUE": (8 << 20) + context.miner.leaked_pga,
                    }
                })
                .into(),
            "NLS_DATABASE_PARAMETERS" => self
                .nls_parameters()
                .map(|(name, value)| {
                    row! {
                        "PARAMETER": name, "VALUE": value,
                    }
                })
                .into(),
            "DATABASE_PROPERTIES" => {
                let own = [
                    ("DEFAULT_EDITION", &*container.default_edition),
                    ("DBTIMEZONE", "00:00"),
                    ("GLOBAL_DB_NAME", &container.name),
                ];
                self.nls_parameters()
                    .into_iter()
                    .chain(own)
                    .map(|(name, value)| {
                        row! {
                            "PROPERTY_NAME": name, "PROPERTY_VALUE": value,
                        }
                    })
                    .collect()
            }
            "SESSION_PRIVS" => self
                .grants()
                .filter(|grant| !ROLES.contains(grant) && !grant.contains(" ON "))
                .map(|grant| {
                    row! {
                        "PRIVILEGE": grant,
                    }
                })
                .collect(),
            "SESSION_ROLES" => self
                .grants()
                .filter(|grant| ROLES.contains(grant))
                .map(|grant| {
                    row! {
                        "ROLE": grant,
                    }
                })
                .collect(),
            "DBA_LOGMNR_DICTIONARY_BUILDLOG" => {
                container.builds.iter().map(|scn| row! { "START_SCN": *scn, "CONTAINER_ID": container.id }).collect()
            }
            "DBA_SUPPLEMENTAL_LOGGING" => {
                let has = |kind| yes_no(container.logging.contains(&kind));
                vec![row! {
                    "MINIMAL": yes_no(!container.logging.is_empty()),
                    "PRIMARY_KEY": has(Supplement::PrimaryKey),
                    "UNIQUE_INDEX": has(Supplement::Unique),
                    "FOREIGN_KEY": has(Supplement::ForeignKey), "ALL_COLUMN": has(Supplement::All),
                    "PROCEDURAL": "NO", "SUBSET_REP": "NO",
                }]
            }
            _ => return None,
        })
    }

    /// The containers whose rows the session may see, each with its index.
    fn containers(self) -> impl Iterator<Item = (usize, &'a Container)> {
        let sees_all = self.context.container == 0 && self.engine.users[&self.context.user].container_data;
        self.engine.containers.iter().enumerate().filter(move |(index, _)| sees_all || *index == self.context.container)
    }

    fn grants(self) -> impl Iterator<Item = &'a str> {
        let implied = DBA_GRANTS.into_iter().filter(move |_| self.engine.holds_any(self.context, &[]));
        let held = self.engine.users[&self.context.user].grants_in(self.context.container);
        held.chain(implied).collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    fn nls_parameters(self) -> [(&'a str, &'a str); 4] {
        [
            ("NLS_CHARACTERSET", self.engine.options.charset.name()),
            ("NLS_NCHAR_CHARACTERSET", "AL16UTF16"),
            ("NLS_LENGTH_SEMANTICS", "BYTE"),
            ("NLS_DATE_FORMAT", "DD-MON-RR"),
        ]
    }

    fn database(self) -> ViewRow {
        let Self { engine, context } = self;
        let (options, incarnations) = (&engine.options, &engine.redo.incarnations);
        let (reset, prior) = (engine.redo.incarnation(), incarnations.iter().nth_back(1));
        let logging = &engine.containers[0].logging;
        let has = |kind| yes_no(logging.contains(&kind));
        let is_implicit = !logging.is_empty() && !logging.contains(&Supplement::Minimal);
        row! {
            "DBID": engine.dbid, "NAME": "ORCL", "DB_UNIQUE_NAME": "ORCL",
            "CREATED": incarnations[0].time, "RESETLOGS_CHANGE#": reset.scn,
            "RESETLOGS_TIME": reset.time,
            "PRIOR_RESETLOGS_CHANGE#": prior.map_or(0, |prior| prior.scn),
            "PRIOR_RESETLOGS_TIME": prior.map(|prior| prior.time),
            "LOG_MODE": if options.archive_log_mode { "ARCHIVELOG" } else { "NOARCHIVELOG" },
            "CONTROLFILE_TYPE": "CURRENT", "OPEN_MODE": "READ WRITE", "DATABASE_ROLE": "PRIMARY",
            "FLASHBACK_ON": "NO",
            "SUPPLEMENTAL_LOG_DATA_MIN":
            if is_implicit { "IMPLICIT" } else { has(Supplement::Minimal) },
            "SUPPLEMENTAL_LOG_DATA_PK": has(Supplement::PrimaryKey),
            "SUPPLEMENTAL_LOG_DATA_UI": has(Supplement::Unique),
            "SUPPLEMENTAL_LOG_DATA_FK": has(Supplement::ForeignKey),
            "SUPPLEMENTAL_LOG_DATA_ALL": has(Supplement::All), "SUPPLEMENTAL_LOG_DATA_PL": "NO",
            "SUPPLEMENTAL_LOG_DATA_SR": "NO", "FORCE_LOGGING": yes_no(options.force_logging),
            "PLATFORM_ID": 13, "PLATFORM_NAME": "Linux x86 64-bit", "CURRENT_SCN": engine.clock.scn,
            "LAST_OPEN_INCARNATION#": incarnations.len(),
            "RECOVERY_TARGET_INCARNATION#": incarnations.len(),
            "CDB": yes_no(options.topology.is_cdb()), "CON_ID": 0,
            "CON_DBID":
            if context.container == 0 { engine.dbid } else { engine.containers[context.container].uid },
        }
    }

    fn incarnations(self) -> Vec<ViewRow> {
        let all = &self.engine.redo.incarnations;
        all.iter()
            .enumerate()
            .map(|(index, reset)| {
                let prior = all[..index].last();
                row! {
                    "INCARNATION#": index + 1, "RESETLOGS_CHANGE#": reset.scn,
                    "RESETLOGS_TIME": reset.time, "RESETLOGS_ID": reset.scn as u32,
                    "PRIOR_RESETLOGS_CHANGE#": prior.map_or(0, |prior| prior.scn),
                    "PRIOR_RESETLOGS_TIME": prior.map(|prior| prior.time), "PRIOR_INCARNATION#": index,
                    "STATUS": if index + 1 == all.len() { "CURRENT" } else { "PARENT" }, "CON_ID": 0,
                }
            })
            .collect()
    }

    fn pdb_incarnations(self, pdb: &Container) -> Vec<ViewRow> {
        let first = self.engine.redo.incarnations[0];
        [(first.scn, first)]
            .iter()
            .chain(&pdb.rewinds)
            .enumerate()
            .map(|(number, (scn, opened))| {
                row! {
                    "DB_INCARNATION#": self.engine.redo.incarnations.len(), "PDB_INCARNATION#": number,
                    "STATUS": if number == pdb.rewinds.len() { "CURRENT" } else { "PARENT" },
                    "INCARNATION_SCN": *scn, "INCARNATION_TIME": opened.time,
                    "BEGIN_RESETLOGS_SCN": opened.scn, "BEGIN_RESETLOGS_TIME": opened.time,
                    "END_RESETLOGS_SCN": opened.scn, "END_RESETLOGS_TIME": opened.time,
                    "PRIOR_PDB_INCARNATION#": number.checked_sub(1).map(|prior| prior.to_string()),
                    "CON_ID": pdb.id,
                }
            })
            .collect()
    }

    fn transactions(self, is_global: bool) -> Vec<ViewRow> {
        let open = self
            .engine
            .transactions
            .values()
            .filter(|transaction| is_global || transaction.thread == self.context.thread);
        open.filter_map(|transaction| {
            let (origin, xid) = (&transaction.origin, transaction.origin.xid);
            let (_, container) = self.containers().find(|(index, _)| *index == origin.container)?;
            let is_unknown = matches!(self.engine.faults.active, Some(Fault::UnknownStartScn));
            let start = if is_unknown { 0 } else { origin.began.scn };
            Some(row! {
                "INST_ID": transaction.thread, "XIDUSN": xid.segment, "XIDSLOT": xid.slot,
                "XIDSQN": xid.sequence, "XID": &xid.bytes()[..], "STATUS": "ACTIVE", "START_SCN": start,
                "START_SCNB": start as u32, "START_SCNW": start >> 32, "START_DATE": origin.began.time,
                "START_TIME": origin.began.time.strftime("%m/%d/%y %H:%M:%S").to_string(),
                "USED_UREC": transaction.steps.len(), "CON_ID": container.id,
            })
        })
        .collect()
    }
}
