//! Far behind, further sessions mine the coming windows side by side.
//!
//! They only fetch ahead. Their windows are the ones that the main session would choose, and it hands them on
//! in order, through the same checks. A window that a helper cannot give, for whatever reason, it mines itself.
//!
//! Helpers use the online catalog, since a dictionary from the redo would have each of them scan all the redo
//! for DDL. A window in which that catalog cannot decode a row is left to the main session. For the same reason
//! a catch-up ends with a new build: loading an older one would scan again all that the helpers have mined.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::JoinHandle;

use tracing::{info, warn};

use super::{Miner, Survey};
use crate::capture::dictionary;
use crate::capture::logminer::LogMiner;
use crate::capture::logs::Window;
use crate::capture::query::{Filter, RowReader};
use crate::capture::spool::Spool;
use crate::error::{Error, Reaction, Result, Stage};
use crate::model::{Cursor, Identity, Scn, Selection};
use crate::oracle::{Database, Record};
use crate::redo::{RedoRow, code};
use crate::shutdown::{Shutdown, Trigger};

/// So many archived windows must wait for each session, or the build at the end would cost more than is gained.
const WINDOWS_PER_SESSION: usize = 2;

pub(super) struct Helpers {
    identity: Identity,
    limit: usize,
    idle: Vec<LogMiner>,
    jobs: VecDeque<Job>,
    /// The last SCN to help with, once the build for the return has been tried.
    until: Option<Scn>,
    /// Dropping it ends the jobs.
    stop: (Trigger, Shutdown),
}

struct Job {
    /// What the main session's `start` and the SCN of its cursor must be when the job's turn comes.
    turn: (Scn, Scn),
    window: Window,
    /// Gives no rows where the catalog would not do.
    thread: JoinHandle<Result<(LogMiner, Option<Spool>)>>,
}

/// What the helpers have for a pass.
pub(super) enum Help {
    None,
    Rows(Window, Spool),
    /// The logs have changed, and must be listed again.
    Built,
}

impl Miner {
    pub(super) fn help(&mut self, logminer: &LogMiner, survey: &Survey) -> Result<Help> {
        let helpers = self.helpers.take().filter(|helpers| helpers.identity == logminer.database.identity);
        let Some(mut helpers) = helpers.or_else(|| self.call_helpers(logminer, survey)) else { return Ok(Help::None) };
        self.assign(&mut helpers, None, survey)?;
        let now = (self.start, self.cursor.scn);
        let help = match helpers.jobs.pop_front_if(|job| job.turn == now) {
            Some(job) => self.collect(job, &mut helpers, survey)?,
            None if helpers.jobs.front().is_some_and(|job| job.turn.1 > now.1) => Help::None,
            None if helpers.jobs.is_empty() && helpers.until.is_none() && self.would_rescan(logminer, survey) => {
                helpers.until = Some(self.build_for_return(logminer));
                Help::Built
            }
            None if helpers.until > Some(now.1) && survey.bound <= now.1 => Help::None,
            None => {
                info!(scn = %now.1, "one session mines again");
                return Ok(Help::None);
            }
        };
        self.helpers = Some(helpers);
        Ok(help)
    }

    fn call_helpers(&self, logminer: &LogMiner, survey: &Survey) -> Option<Helpers> {
        let (limit, identity) = (usize::from(self.settings.catch_up_sessions.get()), &logminer.database.identity);
        (limit > 1 && survey.resetlogs_scn == identity.resetlogs_scn).then_some(())?;
        let after =
            |scn: Scn| self.window_at((scn.next(), scn), survey.bound, survey).filter(|next| self.is_archived(next));
        std::iter::successors(after(self.cursor.scn), |window| after(window.end))
            .nth(limit * WINDOWS_PER_SESSION - 1)?;
        info!(sessions = limit, scn = %self.cursor.scn, "catching up");
        let (idle, jobs) = Default::default();
        Some(Helpers { identity: identity.clone(), limit, idle, jobs, until: None, stop: Shutdown::new() })
    }

    fn window_at(&self, (start, mined_to): (Scn, Scn), bound: Scn, survey: &Survey) -> Option<Window> {
        let window = self.inventory.listing.window(&survey.threads, start, start, mined_to, bound).ok();
        window.filter(|window| mined_to < bound && window.start <= window.end)
    }

    fn is_archived(&self, window: &Window) -> bool {
        window.logs.iter().all(|id| self.inventory.listing.logs[id].group.is_none())
    }

    /// Gives each free helper a window. `taken` is the end of one that is about to be handed on.
    fn assign(&self, helpers: &mut Helpers, taken: Option<Scn>, survey: &Survey) -> Result<()> {
        while helpers.jobs.len() < helpers.limit {
            let last = helpers.jobs.back().map(|job| job.window.end).or(taken);
            let (start, cursor) = last.map_or((self.start, self.cursor.clone()), |end| (end.next(), Cursor::at(end)));
            // On RAC the way to the build leads through online logs. Such a window is collected in this very pass.
            let may_be_online = last.is_none() && helpers.until.is_some();
            let window =
                self.window_at((start, cursor.scn), survey.bound.min(helpers.until.unwrap_or(Scn::MAX)), survey);
            let Some(window) = window.filter(|window| may_be_online || self.is_archived(window)) else { break };
            match helpers.idle.pop().map_or_else(|| self.connect_helper(&helpers.identity), Ok) {
                Ok(helper) => {
                    let thread = self.mine_ahead(helper, &window, &cursor, survey, helpers.stop.1.clone());
                    helpers.jobs.push_back(Job { turn: (start, cursor.scn), window, thread });
                }
                Err(error) if error.is_transient() => {
                    self.report(&error);
                    helpers.limit = helpers.jobs.len();
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn connect_helper(&self, identity: &Identity) -> Result<LogMiner> {
        let session = self.connect.open(None)?;
        match Database::read(&*session, &self.settings.pdbs)? {
            database if database.identity == *identity => Ok(LogMiner::new(session, database)),
            _ => Err(Stage::Oracle.error(Reaction::Reconnect, "the database has changed its identity")),
        }
    }

    fn mine_ahead(
        &self,
        mut helper: LogMiner,
        window: &Window,
        cursor: &Cursor,
        survey: &Survey,
        stop: Shutdown,
    ) -> JoinHandle<Result<(LogMiner, Option<Spool>)>> {
        let filter = Filter { database: &helper.database, selection: &self.selection, has_current_names: true };
        let (sql, window) = (filter.query(window, cursor, &survey.threads), window.clone());
        let (mut inventory, mut spool) = (self.inventory.part(&window.logs), Spool::new(self.spill_dir.clone()));
        let must_decode = dictionary::is_wanted(&self.settings, &helper.database).then(|| self.selection.clone());
        let monitor = Arc::clone(&self.monitor);
        std::thread::spawn(move || {
            helper.start(&window, &mut inventory, &monitor)?;
            let (mut reader, mut is_given_up) = (RowReader::new(&helper.database, 0), false);
            let outcome = helper.session.query(&sql, &mut |record: &Record| {
                let (row, _) = reader.read(record)?;
                is_given_up = stop.is_requested() || must_decode.as_ref().is_some_and(|ours| is_undecoded(&row, ours));
                if is_given_up { Err(Stage::Oracle.retry("given up")) } else { spool.push(record) }
            });
            if is_given_up { Ok((helper, None)) } else { outcome.map(|()| (helper, Some(spool))) }
        })
    }

    /// Waits for the job, and gives its helper the next one before these rows are handed on.
    fn collect(&self, job: Job, helpers: &mut Helpers, survey: &Survey) -> Result<Help> {
        let outcome = job.thread.join().expect("a helper does not panic");
        let spool = outcome.inspect_err(|error| self.report(error)).ok().and_then(|(helper, spool)| {
            let is_lean = helper.memory_bytes().is_ok_and(|bytes| bytes <= self.settings.session_memory.as_u64());
            helpers.idle.extend(is_lean.then_some(helper));
            spool
        });
        self.assign(helpers, Some(job.window.end), survey)?;
        Ok(spool.map_or(Help::None, |spool| Help::Rows(job.window, spool)))
    }

    /// Whether the main session would first scan more than a log of each thread, to follow its DDL.
    fn would_rescan(&self, logminer: &LogMiner, survey: &Survey) -> bool {
        let build = dictionary::usable_at(self.cursor.scn.next(), &self.inventory, &survey.threads, &logminer.database);
        let tracked_to = build.map(|build| build.next.max(logminer.tracked_to().unwrap_or_default().next()));
        dictionary::is_wanted(&self.settings, &logminer.database)
            && tracked_to.is_some_and(|scn| {
                self.inventory.listing.overlapping(scn, self.helped_to).count() > survey.threads.len()
            })
    }

    /// Returns the last SCN of the build. Without one the return is slow, and still right.
    fn build_for_return(&self, logminer: &LogMiner) -> Scn {
        let LogMiner { session, database, .. } = logminer;
        let is_new = |build: dictionary::Build, _: &_| build.next > self.cursor.scn.next();
        let build = dictionary::ensure(&**session, database, &self.settings, &self.monitor, is_new);
        build.inspect_err(|error| self.report(error)).map_or(self.cursor.scn, |build| build.next.previous())
    }

    fn report(&self, error: &Error) {
        self.monitor.count_error(error);
        warn!("catching up goes on more slowly: {error}");
    }
}

/// Whether the row may be of a captured table, and is not shown as a dictionary of its own time would show it.
fn is_undecoded(row: &RedoRow<&[u8]>, selection: &Selection) -> bool {
    let is_stale = row.info.starts_with(b"Dictionary") || row.table.starts_with(b"BIN$");
    match row.owner {
        _ if matches!(row.code, code::INTERNAL | code::DDL | code::START | code::COMMIT | code::ROLLBACK) => false,
        b"" | b"UNKNOWN" => true,
        owner => is_stale && selection.captures_from(&String::from_utf8_lossy(owner)),
    }
}
