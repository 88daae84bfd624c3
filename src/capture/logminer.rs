//! One long-lived LogMiner session: its list of files and its dictionary.
//!
//! Loading a dictionary from the redo can take minutes, and ending the session or adding a file as
//! NEW throws it away. So the list is only ever edited, and the dictionary is named only once.

use std::collections::BTreeMap;
use std::time::Instant;

use tracing::warn;

use super::dictionary::Build;
use super::listing::Inventory;
use super::logs::{Log, LogId, Window};
use crate::error::{Reaction, Result, Stage};
use crate::model::Scn;
use crate::monitor::Monitor;
use crate::oracle::{Database, Session, Sql, Topology, is_unreadable_log};

pub struct LogMiner {
    pub session: Box<dyn Session>,
    pub database: Database,
    /// The dictionary in use. `None` is the online catalog.
    pub build: Option<Build>,
    /// The end of the last window.
    started_to: Option<Scn>,
    files: BTreeMap<LogId, Log>,
}

impl LogMiner {
    pub fn new(session: Box<dyn Session>, database: Database) -> Self {
        Self { session, database, build: None, started_to: None, files: BTreeMap::new() }
    }

    pub fn is_started(&self) -> bool {
        self.started_to.is_some()
    }

    /// How far a dictionary from the redo has followed the DDL. It must be shown all redo after that.
    pub fn tracked_to(&self) -> Option<Scn> {
        self.build.and(self.started_to)
    }

    pub fn start(&mut self, window: &Window, inventory: &mut Inventory, monitor: &Monitor) -> Result<()> {
        let is_list_new = self.database.topology != Topology::Pdb && self.edit_list(window, inventory, monitor)?;
        let options: &[&str] = match (self.build, self.is_started()) {
            (None, _) => &["DICT_FROM_ONLINE_CATALOG"],
            (Some(_), false) => &["DICT_FROM_REDO_LOGS", "DDL_DICT_TRACKING"],
            (Some(_), true) => &["DDL_DICT_TRACKING"],
        };
        let sql = Sql::new("BEGIN SYS.DBMS_LOGMNR.START_LOGMNR(STARTSCN => ")
            .bind(window.start)
            .then(", ENDSCN => ")
            .bind(window.end);
        let sql = sql
            .then(", OPTIONS => SYS.DBMS_LOGMNR.NO_ROWID_IN_STMT")
            .each(options, "", |sql, option| sql.then(" + SYS.DBMS_LOGMNR.").then(option));
        let started = Instant::now();
        self.session.execute(&sql.then("); END;"))?;
        monitor.logminer_started(started.elapsed(), self.build.is_some() && !self.is_started());
        self.started_to = Some(window.end);
        if is_list_new || self.database.topology == Topology::Pdb {
            self.check_list(window, inventory)?;
        }
        Ok(())
    }

    /// With a redo dictionary, every log since the build stays listed.
    fn edit_list(&mut self, window: &Window, inventory: &mut Inventory, monitor: &Monitor) -> Result<bool> {
        let is_stale = |id: &LogId, listed: &mut Log| match inventory.listing.logs.get(id) {
            _ if self.build.is_none() && !window.logs.contains(id) => true,
            Some(best) => best.file != listed.file,
            None => listed.group.is_some() || inventory.bad_files.contains(&listed.file),
        };
        let stale: Vec<_> = self.files.extract_if(.., is_stale).collect();
        let mut is_changed = !stale.is_empty();
        for (_, log) in &stale {
            let sql = Sql::new("BEGIN SYS.DBMS_LOGMNR.REMOVE_LOGFILE(LOGFILENAME => ").bind(&*log.file).then("); END;");
            self.session.execute(&sql).map_err(|error| Stage::Oracle.error(Reaction::Reconnect, error.message()))?;
        }
        let replaced = stale.iter().map(|(id, _)| id).filter(|_| self.build.is_some());
        for id in window.logs.iter().chain(replaced) {
            while let Some(log) = inventory.listing.logs.get(id).filter(|_| !self.files.contains_key(id)).cloned() {
                let sql = Sql::new("BEGIN SYS.DBMS_LOGMNR.ADD_LOGFILE(LOGFILENAME => ").bind(&*log.file);
                match self.session.execute(&sql.then(", OPTIONS => SYS.DBMS_LOGMNR.ADDFILE); END;")) {
                    Ok(()) => _ = self.files.insert(*id, log),
                    // A file removed behind Oracle's back is still listed as available.
                    Err(error) if is_unreadable_log(&error) && inventory.replace_copy(*id) => {
                        monitor.count_error(&error);
                        warn!("taking another copy of the log: {}", error.message());
                    }
                    Err(error) => return Err(error),
                }
                is_changed = true;
            }
        }
        Ok(is_changed)
    }

    /// Oracle lowers an end that lies past its logs without a word, so see that it has the ones we meant.
    fn check_list(&self, window: &Window, inventory: &Inventory) -> Result<()> {
        let sql = "SELECT THREAD_ID, THREAD_SQN FROM V$LOGMNR_LOGS WHERE STATUS <> 4";
        let held: Vec<LogId> = self.session.all(sql, |row| Ok((row.number(0)?, row.number(1)?)))?;
        let is_needed = |id: &&LogId| inventory.listing.logs.get(id).is_some_and(|log| log.next > window.start);
        match window.logs.iter().filter(is_needed).find(|id| !held.contains(id)) {
            Some((thread, sequence)) => {
                let message = format!("LogMiner did not take the log of thread {thread}, sequence {sequence}");
                Err(Stage::Oracle.error(Reaction::Reconnect, message).with_few_retries())
            }
            None => Ok(()),
        }
    }

    pub fn memory_bytes(&self) -> Result<u64> {
        let sql = "SELECT S.VALUE FROM V$MYSTAT S JOIN V$STATNAME N ON N.STATISTIC# = S.STATISTIC# WHERE N.NAME = 'session pga memory'";
        self.session.one(sql, |row| row.number(0))
    }
}
