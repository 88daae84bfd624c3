//! Dictionary builds in the redo: finding them, choosing one, and making one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tracing::info;

use super::listing::{self, Inventory};
use super::logs::{Listing, LogId, Thread};
use crate::config::{self, Dictionary};
use crate::error::{Result, Stage};
use crate::model::Scn;
use crate::monitor::Monitor;
use crate::oracle::{Clock, Database, Session, Topology};

/// How long the archiver may take over a build before mining starts without it.
const ARCHIVER_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Build {
    /// The first SCN of its first log.
    pub first: Scn,
    /// The first SCN after its last log, and the server's time then.
    pub next: Scn,
    pub time_ms: i64,
}

/// The complete builds, oldest first. A beginning without an end is a build that failed or is running.
pub fn builds(marks: &BTreeMap<LogId, [bool; 2]>, listing: &Listing) -> Vec<Build> {
    let (mut builds, mut begun) = (vec![], None);
    for (id, &[begins, ends]) in marks {
        if begins {
            begun = Some(id);
        }
        if let Some(begin) = begun.take_if(|_| ends).filter(|begin| begin.0 == id.0)
            && let (Some(first), Some(last)) = (listing.logs.get(begin), listing.logs.get(id))
        {
            builds.push(Build { first: first.first, next: last.next, time_ms: last.next_time_ms });
        }
    }
    builds.sort_by_key(|build| build.next);
    builds
}

/// The newest build that ends by `scn` and from which the redo up to `scn` is all there.
/// A later one would not do: it describes tables as they became, and cannot repair the past.
pub fn usable_at(scn: Scn, inventory: &Inventory, threads: &[Thread], database: &Database) -> Option<Build> {
    let build = inventory.builds.iter().rfind(|build| build.next <= scn)?;
    let is_unbroken = |thread| inventory.listing.first_gap(thread, build.first).is_none_or(|gap| gap.scn >= scn);
    (build.first >= database.containers_since && threads.iter().all(is_unbroken)).then_some(*build)
}

/// Inside a PDB, Oracle refuses a dictionary from the redo.
pub fn is_wanted(settings: &config::Oracle, database: &Database) -> bool {
    settings.dictionary == Dictionary::Redo && database.topology != Topology::Pdb
}

pub fn is_due(newest: Option<Build>, clock: &Clock, interval: Duration) -> bool {
    newest.is_none_or(|build| clock.utc_ms - (build.time_ms - clock.offset_ms) > interval.as_millis() as i64)
}

/// The only thing that redotap ever writes to the source.
pub fn build(session: &dyn Session, monitor: &Monitor) -> Result<()> {
    let started = Instant::now();
    session.execute(&"BEGIN SYS.DBMS_LOGMNR_D.BUILD(OPTIONS => SYS.DBMS_LOGMNR_D.STORE_IN_REDO_LOGS); END;".into())?;
    monitor.dictionary_built(started.elapsed());
    Ok(())
}

/// Before the first start: makes a build unless there is a recent one.
pub fn ensure_build(
    session: &dyn Session,
    database: &Database,
    settings: &config::Oracle,
    monitor: &Monitor,
) -> Result<()> {
    let is_recent =
        |build, clock: &Clock| !is_due(Some(build), clock, settings.dictionary_rebuild.max(ARCHIVER_PATIENCE));
    if is_wanted(settings, database) {
        ensure(session, database, settings, monitor, is_recent)?;
    }
    Ok(())
}

/// The newest build if that will do, or else a new one, once it is archived.
pub fn ensure(
    session: &dyn Session,
    database: &Database,
    settings: &config::Oracle,
    monitor: &Monitor,
    will_do: impl Fn(Build, &Clock) -> bool,
) -> Result<Build> {
    let find = || -> Result<_> {
        let (clock, threads, mut inventory) = (Clock::read(session)?, listing::threads(session)?, Inventory::default());
        inventory.refresh(session, database.identity.resetlogs_scn, false, &settings.archive_destinations)?;
        Ok(usable_at(clock.scn.next(), &inventory, &threads, database).filter(|&build| will_do(build, &clock)))
    };
    if let Some(found) = find()? {
        return Ok(found);
    }
    info!("writing a LogMiner dictionary into the redo; on a large database this takes minutes");
    build(session, monitor)?;
    let (started, mut pauses) = (Instant::now(), crate::shutdown::pauses(Duration::from_millis(20)));
    while started.elapsed() < ARCHIVER_PATIENCE {
        match find()? {
            Some(made) => return Ok(made),
            None => std::thread::sleep(pauses.next().unwrap_or_default()),
        }
    }
    Err(Stage::Oracle.retry("the log with the new dictionary has not been archived").with_remedy("Check the archiver"))
}
