//! The mining loop: window after window, riding out whatever passes.
//!
//! Three things keep it from losing or repeating a row.
//!
//! - Redo can reach the current log late, under an old SCN. So each pass starts where the current
//!   log does, and the cursor picks out the new rows by SCN and address together.
//! - An online log can be overwritten while it is read, and the rows then just end. So rows are handed
//!   on only after the logs have been seen to be still in place.
//! - A pass can fail at any row. So rows are handed on only up to a border between two SCNs, where the
//!   cursor is exact, and the cursor moves only with them.

mod catch_up;
mod upkeep;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use tracing::{info, warn};

use self::catch_up::{Help, Helpers};
use super::dictionary;
use super::listing::{self, Inventory};
use super::logminer::LogMiner;
use super::logs::{Gap, Thread, Window, tail_bound};
use super::query::{Filter, RowReader};
use super::spool::Spool;
use super::{Delivery, WindowEnd};
use crate::config;
use crate::error::{Error, Reaction, Result, Stage};
use crate::model::{Address, Cursor, Identity, Scn, Selection};
use crate::monitor::Monitor;
use crate::oracle::{Clock, Connect, Database, Record, is_unreadable_log};
use crate::redo::Batch;
use crate::shutdown::{self, Shutdown};

/// Batches between the stages, of about 1 MiB each.
const QUEUE_LENGTH: usize = 3;
/// Rows of one SCN are held back together, up to this much.
const MAX_HELD_BYTES: usize = 8 << 20;
/// An idle database is asked less and less often, down to this many times the poll interval.
const MAX_IDLE_FACTOR: u32 = 20;
const TRIES_IN_ONE_SESSION: u32 = 3;

pub struct Start {
    pub identity: Identity,
    pub restart_scn: Scn,
    pub delivered_scn: Scn,
}

pub struct Miner {
    connect: Arc<dyn Connect>,
    settings: config::Oracle,
    selection: Selection,
    monitor: Arc<Monitor>,
    out: Sender<Result<Delivery>>,
    identity: Identity,
    delivered_scn: Scn,
    /// Inclusive: the next pass's first SCN.
    start: Scn,
    cursor: Cursor,
    /// Rows were handed on that the cursor does not yet cover.
    is_cursor_behind: bool,
    /// At the root. From 26ai a PDB can have it alone.
    has_supplemental_logging: bool,
    inventory: Inventory,
    last_upkeep: Instant,
    last_build: Option<Instant>,
    builder: Option<JoinHandle<Result<()>>>,
    spill_dir: PathBuf,
    helpers: Option<Helpers>,
    /// The end of the last window that a helper mined.
    helped_to: Scn,
}

/// What one pass found.
#[derive(PartialEq)]
enum Pass {
    Behind,
    Busy,
    Quiet,
    /// The session should be replaced.
    Recycle,
}

/// What the views said at the start of a pass.
struct Survey {
    clock: Clock,
    threads: Vec<Thread>,
    resetlogs_scn: Scn,
    bound: Scn,
}

impl Miner {
    /// Mines on a thread of its own until told to stop, or until it sends an error that does not pass.
    pub fn spawn(
        connect: Arc<dyn Connect>,
        config: &config::Config,
        start: Start,
        monitor: Arc<Monitor>,
        stop: Shutdown,
    ) -> Receiver<Result<Delivery>> {
        let (out, deliveries) = crossbeam_channel::bounded(QUEUE_LENGTH);
        let mut miner = Self {
            connect,
            settings: config.oracle.clone(),
            selection: config.selection(),
            monitor,
            out,
            identity: start.identity,
            delivered_scn: start.delivered_scn,
            start: start.restart_scn,
            cursor: Cursor::at(start.restart_scn.previous()),
            is_cursor_behind: false,
            has_supplemental_logging: false,
            inventory: Inventory::default(),
            last_upkeep: Instant::now(),
            last_build: None,
            builder: None,
            spill_dir: config.buffer.spill_dir.clone(),
            helpers: None,
            helped_to: Scn(0),
        };
        std::thread::spawn(move || miner.run(&stop).map_err(|error| miner.out.send(Err(error)).is_ok()));
        deliveries
    }

    fn run(&mut self, stop: &Shutdown) -> Result<()> {
        let interval = self.settings.poll_interval;
        let (mut logminer, mut idle_factor) = (None, 1);
        let (mut failures, mut pauses) = (0, shutdown::pauses(interval));
        loop {
            let (started, before) = (Instant::now(), self.cursor.scn);
            let outcome = match &mut logminer {
                Some(logminer) => self.pass(logminer),
                none => self.connect().and_then(|connected| self.pass(none.insert(connected))),
            };
            if outcome.is_ok() || self.cursor.scn > before {
                (failures, pauses) = (0, shutdown::pauses(interval));
            }
            let pause = match outcome {
                Ok(pass) => {
                    [Stage::Oracle, Stage::Buffer].into_iter().for_each(|stage| self.monitor.recovered(stage));
                    logminer.take_if(|_| pass == Pass::Recycle);
                    idle_factor = if pass == Pass::Quiet { (idle_factor + 1).min(MAX_IDLE_FACTOR) } else { 1 };
                    if matches!(pass, Pass::Busy | Pass::Quiet) {
                        (interval * idle_factor).saturating_sub(started.elapsed())
                    } else {
                        Duration::ZERO
                    }
                }
                Err(error) => {
                    failures += u32::from(error.is_limited());
                    let error = error.after(failures);
                    if !error.is_transient() || self.is_cursor_behind || stop.is_requested() {
                        return Err(error);
                    }
                    self.monitor.failed(&error);
                    self.inventory.invalidate();
                    // A new session also forgets any file that is listed from earlier and has gone bad.
                    logminer.take_if(|_| error.reaction() == Reaction::Reconnect || failures > TRIES_IN_ONE_SESSION);
                    self.helpers.take_if(|_| logminer.is_none());
                    pauses.next().unwrap_or_default()
                }
            };
            if stop.interrupts(pause) {
                return Ok(());
            }
        }
    }

    fn connect(&mut self) -> Result<LogMiner> {
        let session = self.connect.open(None)?;
        let database = Database::read(&*session, &self.settings.pdbs)?;
        if let Err(error) = database.continues(&self.identity, self.cursor.scn.max(self.delivered_scn)) {
            // What counts is what Kafka has, and only a fresh start from there can tell.
            let is_settled = self.cursor.scn <= self.delivered_scn;
            self.is_cursor_behind = !is_settled;
            return Err(if is_settled { error } else { Stage::Oracle.retry(error.message()) });
        }
        self.inventory.invalidate();
        Ok(LogMiner::new(session, database))
    }

    fn pass(&mut self, logminer: &mut LogMiner) -> Result<Pass> {
        let survey = self.survey(logminer)?;
        let (window, spool) = match self.help(logminer, &survey)? {
            Help::Rows(window, spool) => (window, Some(spool)),
            Help::Built => return Ok(Pass::Behind),
            Help::None if survey.bound <= self.cursor.scn => {
                self.finish_window(Batch::default(), self.cursor.scn, &survey)?;
                return Ok(Pass::Quiet);
            }
            Help::None if !self.choose_dictionary(logminer, &survey) => return Ok(Pass::Recycle),
            Help::None => (self.next_window(logminer, &survey)?, None),
        };
        let (mut rows, is_helped) = ((Batch::default(), 0), spool.is_some());
        if window.start <= window.end {
            let started = if is_helped { Ok(()) } else { logminer.start(&window, &mut self.inventory, &self.monitor) };
            let mined = started.and_then(|()| self.mine(logminer, &window, &survey, spool));
            rows = mined.inspect_err(|error| self.suspect_copies(&window, error))?;
        }
        self.finish_window(rows.0, window.end, &survey)?;
        if is_helped {
            self.helped_to = window.end;
        }
        let is_era_over = logminer.database.incarnations.contains(&window.end.next());
        Ok(match rows.1 {
            _ if is_era_over || self.upkeep(logminer, &survey)? => Pass::Recycle,
            _ if window.end < survey.bound => Pass::Behind,
            0 => Pass::Quiet,
            _ => Pass::Busy,
        })
    }

    /// Its logs reach from where the dictionary is, and through the build if that is yet to be loaded.
    fn next_window(&self, logminer: &LogMiner, survey: &Survey) -> Result<Window> {
        let (listing, to_load) = (&self.inventory.listing, logminer.build.filter(|_| !logminer.is_started()));
        let dictionary_scn = to_load.map(|build| build.first).or(logminer.tracked_to().map(Scn::next));
        let from = dictionary_scn.unwrap_or(Scn::MAX).min(self.start);
        let mut window =
            listing.window(&survey.threads, from, self.start, self.cursor.scn, survey.bound).map_err(missing_redo)?;
        if let Some(build) = to_load.filter(|build| build.next > window.end) {
            window.logs = listing.overlapping(from, build.next.previous()).map(|(id, _)| *id).collect();
        }
        Ok(window)
    }

    /// The bound is read before the logs are listed, so that the listing covers it.
    fn survey(&mut self, logminer: &LogMiner) -> Result<Survey> {
        let (session, incarnations) = (&*logminer.session, &logminer.database.incarnations);
        let clock = Clock::read(session)?;
        self.monitor.database_clock(&clock);
        if std::mem::replace(&mut self.has_supplemental_logging, clock.has_supplemental_logging)
            && !clock.has_supplemental_logging
        {
            return Err(Stage::Oracle
                .stop("supplemental logging has been turned off")
                .with_remedy("Run `redotap check`"));
        }
        let mut threads = listing::threads(session)?;
        let next = self.cursor.scn.next();
        let resetlogs_scn = incarnations.iter().copied().rfind(|&scn| scn <= next).unwrap_or(incarnations[0]);
        let era_end = incarnations.iter().find(|&&scn| scn > resetlogs_scn).map(|scn| scn.previous());
        if resetlogs_scn == next {
            (self.start, self.cursor) = (next, Cursor::at(self.cursor.scn));
        }
        self.identity.resetlogs_scn = self.identity.resetlogs_scn.max(resetlogs_scn);
        let mut bound = era_end.unwrap_or(tail_bound(clock.scn, &threads));
        if bound > self.cursor.scn {
            self.inventory.refresh(session, resetlogs_scn, era_end.is_some(), &self.settings.archive_destinations)?;
        }
        if let Some(end) = era_end {
            threads = self.inventory.listing.past_threads(end);
        } else if self.settings.archived_only {
            bound = bound.min(self.inventory.listing.archived_bound(self.start));
        }
        Ok(Survey { clock, threads, resetlogs_scn, bound })
    }

    /// Says whether this session can go on. A newer build is taken up just after it is passed, where
    /// loading it is cheapest.
    fn choose_dictionary(&self, logminer: &mut LogMiner, survey: &Survey) -> bool {
        if !dictionary::is_wanted(&self.settings, &logminer.database) {
            return true;
        }
        let usable_at = |scn| dictionary::usable_at(scn, &self.inventory, &survey.threads, &logminer.database);
        // Older rows matter only in transactions that were still open later, whose locks kept DDL out.
        let late_build = || {
            usable_at(self.cursor.scn.max(self.delivered_scn).next())
                .filter(|_| logminer.build.is_none() || !logminer.is_started())
        };
        let build = usable_at(self.start.max(self.helped_to.next())).or_else(late_build);
        if logminer.is_started() {
            return build.map(|build| build.next) <= logminer.build.map(|build| build.next);
        }
        match build {
            Some(build) => {
                info!(build_scn = %build.first, start_scn = %self.start, "loading the dictionary from the redo")
            }
            None => {
                warn!(start_scn = %self.start, "no dictionary build from before this SCN is left; using the online catalog until the next one")
            }
        }
        logminer.build = build;
        true
    }

    /// Hands on all but the last rows, which it returns with the count of all.
    fn mine(
        &mut self,
        logminer: &LogMiner,
        window: &Window,
        survey: &Survey,
        spool: Option<Spool>,
    ) -> Result<(Batch, usize)> {
        let has_current_names = spool.is_some() || logminer.build.is_none();
        let filter = Filter { database: &logminer.database, selection: &self.selection, has_current_names };
        let sql = filter.query(window, &self.cursor, &survey.threads);
        let mut reader = RowReader::new(&logminer.database, survey.clock.offset_ms);
        let (mut batch, mut count) = (Batch::default(), 0);
        let (mut reached, mut highest) = (self.cursor.clone(), Scn(0));
        let mut take = |record: &Record| {
            let (row, is_continued) = reader.read(record)?;
            let is_border = row.origin.scn > highest.max(reached.scn);
            if batch.is_full() && (is_border || batch.bytes() > MAX_HELD_BYTES) {
                self.verify(logminer, window, survey, true)?;
                self.is_cursor_behind = !is_border;
                if is_border {
                    reached.scn = highest.max(reached.scn);
                    self.cursor = reached.clone();
                }
                batch.has_current_names = has_current_names;
                self.send(std::mem::take(&mut batch), survey, None)?;
            }
            highest = highest.max(row.origin.scn);
            reached.raise(row.origin.thread, row.origin.address);
            count += usize::from(row.origin.address != Address::ZERO);
            batch.push(&row, is_continued)
        };
        match spool {
            Some(spool) => spool.read(&mut take)?,
            None => logminer.session.query(&sql, &mut take)?,
        }
        self.verify(logminer, window, survey, !batch.is_empty())?;
        if batch.is_continued() {
            return Err(Stage::Oracle.retry("the mined rows end inside a statement").with_few_retries());
        }
        (self.cursor, self.is_cursor_behind, batch.has_current_names) = (reached, false, has_current_names);
        Ok((batch, count))
    }

    /// Checks that what was read came from the logs, threads and PDBs that the pass began with.
    fn verify(&self, logminer: &LogMiner, window: &Window, survey: &Survey, has_rows: bool) -> Result<()> {
        let (session, database) = (&*logminer.session, &logminer.database);
        if has_rows && database.container_identities(session)? != database.identity.containers {
            return Err(Stage::Oracle.error(Reaction::Reconnect, "a PDB has changed its incarnation"));
        }
        let online: Vec<_> =
            window.logs.iter().filter_map(|id| Some((self.inventory.listing.logs.get(id)?.group?, id))).collect();
        if online.is_empty() {
            return Ok(());
        }
        let groups = listing::online_groups(session)?;
        if let Some((_, (thread, sequence))) = online.iter().find(|(group, id)| groups.get(group) != Some(id)) {
            return Err(Stage::Oracle.retry(format!(
                "the online log of thread {thread}, sequence {sequence} was reused while it was read"
            )));
        }
        let has_opened =
            |now: &Thread| now.is_open && !survey.threads.iter().any(|then| then.number == now.number && then.is_open);
        if groups.values().any(|(thread, _)| !window.logs.iter().any(|id| id.0 == *thread))
            && listing::threads(session)?.iter().any(has_opened)
        {
            return Err(Stage::Oracle.retry("a redo thread opened during the pass"));
        }
        Ok(())
    }

    /// After a file could not be read, the next pass tries other copies where there are any.
    fn suspect_copies(&mut self, window: &Window, error: &Error) {
        if is_unreadable_log(error) {
            self.inventory.prefer_other_copies(&window.logs);
        }
    }

    fn finish_window(&mut self, rows: Batch, scn: Scn, survey: &Survey) -> Result<()> {
        let (listing, is_tail) = (&self.inventory.listing, scn >= survey.bound);
        let next_start = if scn > self.cursor.scn || !rows.is_empty() {
            scn.min(listing.sealed_bound(&survey.threads)).next().max(self.start)
        } else {
            self.start
        };
        let open = || survey.threads.iter().filter(|thread| thread.is_open);
        let server_time = match listing.logs.values().find(|log| log.next == scn.next()) {
            Some(log) if scn < tail_bound(survey.clock.scn, &survey.threads) => Some(log.next_time_ms),
            // A thread that lags holds the others back.
            _ => open()
                .min_by_key(|thread| thread.last_redo)
                .filter(|_| open().count() > 1)
                .map(|thread| thread.last_redo_time_ms),
        };
        let time_ms = server_time.map_or(survey.clock.utc_ms, |time| time - survey.clock.offset_ms);
        self.monitor.mined_to(time_ms);
        self.send(rows, survey, Some(WindowEnd { scn, next_start, time_ms, is_tail }))?;
        (self.cursor.scn, self.start) = (scn, next_start);
        Ok(())
    }

    fn send(&self, rows: Batch, survey: &Survey, end: Option<WindowEnd>) -> Result<()> {
        self.monitor.mined(&rows);
        let delivery = Delivery { rows, window_start: self.start, resetlogs_scn: survey.resetlogs_scn, end };
        self.out.send(Ok(delivery)).map_err(|_| Stage::Oracle.stop("the pipeline has stopped"))
    }
}

/// For a moment after a switch a log can be in neither view, so this is retried before it stops anything.
fn missing_redo(gap: Gap) -> Error {
    let Gap { thread, scn, .. } = gap;
    let (log, restore) = match gap.sequence {
        Some(sequence) => {
            (format!("thread {thread}, sequence {sequence}"), format!("FROM SEQUENCE {sequence} THREAD {thread}"))
        }
        None => (format!("thread {thread}"), format!("FROM SCN {scn}")),
    };
    Stage::Oracle
        .retry(format!("redo is missing: the log of {log}, needed from SCN {scn}, is not available"))
        .with_few_retries()
        .with_remedy(format!(
            "Restore it (RMAN: RESTORE ARCHIVELOG {restore}), or give up those changes with `redotap offsets set`"
        ))
}
