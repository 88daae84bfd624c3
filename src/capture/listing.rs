//! Reads threads and logs from the views.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::dictionary::{self, Build};
use super::logs::{Listing, Log, LogId, Thread};
use crate::error::Result;
use crate::model::Scn;
use crate::oracle::{Session, Sql};

pub fn threads(session: &dyn Session) -> Result<Vec<Thread>> {
    let sql = "SELECT THREAD#, STATUS, ENABLED, ENABLE_CHANGE#, DISABLE_CHANGE#, CHECKPOINT_CHANGE#, LAST_REDO_CHANGE#, \
        TO_CHAR(LAST_REDO_TIME) FROM V$THREAD ORDER BY THREAD#";
    session.all(sql, |row| {
        let is_open = row.is(1, "OPEN");
        let last_redo = if is_open {
            6
        } else if row.is(2, "DISABLED") {
            4
        } else {
            5
        };
        Ok(Thread {
            number: row.number(0)?,
            is_open,
            enabled_at: row.scn(3)?,
            last_redo: row.scn(last_redo)?,
            last_redo_time_ms: row.millis(7),
        })
    })
}

/// Which log each online group holds now.
pub fn online_groups(session: &dyn Session) -> Result<BTreeMap<u32, LogId>> {
    let groups = session.all("SELECT GROUP#, THREAD#, SEQUENCE# FROM V$LOG", |row| {
        Ok((row.number(0)?, (row.number(1)?, row.number(2)?)))
    })?;
    Ok(groups.into_iter().collect())
}

/// The logs and dictionary builds of one incarnation. `V$ARCHIVED_LOG` can be slow, so it is read
/// again only when the online logs show that something has happened.
#[derive(Default)]
pub struct Inventory {
    pub listing: Listing,
    pub builds: Vec<Build>,
    /// Files that are listed and could not be read.
    pub bad_files: BTreeSet<String>,
    /// The other copies of each log, best first.
    spares: BTreeMap<LogId, VecDeque<Log>>,
    /// Files that may be corrupt, and so come last among the copies of their log.
    suspect_files: Vec<String>,
    online: Vec<(LogId, Log)>,
    /// The incarnation that the listing is of, while it is good.
    settled: Option<Scn>,
}

impl Inventory {
    pub fn invalidate(&mut self) {
        self.settled = None;
    }

    /// Only these logs, for another session.
    pub fn part(&self, logs: &[LogId]) -> Self {
        let mut part = Self::default();
        for id in logs {
            part.listing.logs.extend(self.listing.logs.get(id).map(|log| (*id, log.clone())));
            part.spares.extend(self.spares.get(id).map(|copies| (*id, copies.clone())));
        }
        part
    }

    /// Gives up the listed copy of a log, and says whether another has taken its place.
    pub fn replace_copy(&mut self, id: LogId) -> bool {
        self.bad_files.extend(self.listing.logs.remove(&id).map(|log| log.file));
        let spare = self.spares.get_mut(&id).and_then(VecDeque::pop_front);
        spare.map(|log| self.listing.logs.insert(id, log)).is_some()
    }

    pub fn prefer_other_copies(&mut self, logs: &[LogId]) {
        self.suspect_files.extend(logs.iter().filter_map(|id| self.listing.logs.get(id)).map(|log| log.file.clone()));
    }

    /// A past incarnation has no online logs.
    pub fn refresh(
        &mut self,
        session: &dyn Session,
        resetlogs: Scn,
        is_past: bool,
        destinations: &[u32],
    ) -> Result<()> {
        // Online first: a log that is overwritten in between has been archived by then.
        let online = if is_past { vec![] } else { online_logs(session)? };
        if self.settled == Some(resetlogs) && online == self.online {
            return Ok(());
        }
        let mut copies = archived_logs(session, resetlogs)?;
        copies.sort_by_cached_key(|copy| {
            let suspected = self.suspect_files.iter().rposition(|file| *file == copy.log.file);
            (suspected, destinations.iter().position(|&id| id == copy.destination).unwrap_or(usize::MAX))
        });
        (self.listing, self.spares) = Default::default();
        let candidates = copies
            .iter()
            .map(|copy| (copy.id, &copy.log, copy.is_available))
            .chain(online.iter().map(|(id, log)| (*id, log, true)));
        for (id, log, is_available) in candidates {
            self.listing.ends.entry(id).or_insert(log.next);
            if is_available && !self.bad_files.contains(&log.file) {
                match self.listing.logs.entry(id) {
                    Entry::Vacant(best) => _ = best.insert(log.clone()),
                    Entry::Occupied(_) => self.spares.entry(id).or_default().push_back(log.clone()),
                }
            }
        }
        let marks =
            copies.iter().filter(|copy| copy.dictionary != [false; 2]).map(|copy| (copy.id, copy.dictionary)).collect();
        self.builds = dictionary::builds(&marks, &self.listing);
        let awaits_archiver = self.listing.logs.values().any(|log| log.group.is_some() && log.next != Scn::MAX);
        (self.online, self.settled) = (online, Some(resetlogs).filter(|_| !awaits_archiver));
        Ok(())
    }
}

fn online_logs(session: &dyn Session) -> Result<Vec<(LogId, Log)>> {
    let sql = "SELECT L.THREAD#, L.SEQUENCE#, L.FIRST_CHANGE#, L.NEXT_CHANGE#, TO_CHAR(L.NEXT_TIME), F.MEMBER, L.GROUP#, L.STATUS \
        FROM V$LOG L JOIN V$LOGFILE F ON F.GROUP# = L.GROUP# \
        WHERE L.STATUS IN ('CURRENT', 'ACTIVE', 'INACTIVE') AND F.TYPE = 'ONLINE' AND NVL(F.STATUS, 'OK') NOT IN ('INVALID', 'DELETED') \
        ORDER BY L.GROUP#, F.MEMBER";
    session.all(sql, |row| {
        // The current log's end is a sentinel that differs between releases.
        let next = if row.is(7, "CURRENT") { Scn::MAX } else { row.scn(3)? };
        let log = Log {
            first: row.scn(2)?,
            next,
            next_time_ms: row.millis(4),
            file: row.text(5),
            bytes: 0,
            group: Some(row.number(6)?),
        };
        Ok(((row.number(0)?, row.number(1)?), log))
    })
}

struct Copy {
    id: LogId,
    log: Log,
    destination: u32,
    is_available: bool,
    /// Whether a dictionary begins in it, and whether one ends in it.
    dictionary: [bool; 2],
}

fn archived_logs(session: &dyn Session, resetlogs: Scn) -> Result<Vec<Copy>> {
    let sql = Sql::new(
        "SELECT THREAD#, SEQUENCE#, FIRST_CHANGE#, NEXT_CHANGE#, TO_CHAR(NEXT_TIME), NAME, DEST_ID, STATUS, DICTIONARY_BEGIN, DICTIONARY_END, \
         BLOCKS, BLOCK_SIZE FROM V$ARCHIVED_LOG WHERE STANDBY_DEST = 'NO' AND RESETLOGS_CHANGE# = ",
    );
    session.all(sql.bind(resetlogs).then(" ORDER BY DEST_ID, RECID").bulk(), |row| {
        Ok(Copy {
            id: (row.number(0)?, row.number(1)?),
            log: Log {
                first: row.scn(2)?,
                next: row.scn(3)?,
                next_time_ms: row.millis(4),
                file: row.text(5),
                bytes: row.number::<u64>(10)? * row.number::<u64>(11)?,
                group: None,
            },
            destination: row.number(6)?,
            is_available: row.is(7, "A") && !row.is(5, ""),
            dictionary: [row.is(8, "YES"), row.is(9, "YES")],
        })
    })
}
