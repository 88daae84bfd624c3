//! A LogMiner session: its list of files, its dictionary and its window.

mod contents;
mod fields;
mod text;

use std::time::Duration;

use crate::Scn;
use crate::engine::{Context, Engine};
use crate::error::{Result, fail, raise};
use crate::redo::{Archive, Log, LogId, Redo};

pub(crate) const STORE_IN_REDO_LOGS: u64 = 2;
const NEW: u64 = 1;
const REMOVEFILE: u64 = 2;
const COMMITTED_DATA_ONLY: u64 = 2;
const DDL_DICT_TRACKING: u64 = 8;
const DICT_FROM_ONLINE_CATALOG: u64 = 16;
const DICT_FROM_REDO_LOGS: u64 = 32;
const NO_SQL_DELIMITER: u64 = 64;
const PRINT_PRETTY_SQL: u64 = 512;
const CONTINUOUS_MINE: u64 = 1024;
const NO_ROWID_IN_STMT: u64 = 2048;

pub(crate) fn constant(package: &str, name: &str) -> Option<u64> {
    Some(match (package, name) {
        ("DBMS_LOGMNR_D", "STORE_IN_FLAT_FILE") => 1,
        ("DBMS_LOGMNR_D", "STORE_IN_REDO_LOGS") => STORE_IN_REDO_LOGS,
        ("DBMS_LOGMNR", name) => match name {
            "NEW" => NEW,
            "REMOVEFILE" => REMOVEFILE,
            "ADDFILE" => 3,
            "COMMITTED_DATA_ONLY" => COMMITTED_DATA_ONLY,
            "SKIP_CORRUPTION" => 4,
            "DDL_DICT_TRACKING" => DDL_DICT_TRACKING,
            "DICT_FROM_ONLINE_CATALOG" => DICT_FROM_ONLINE_CATALOG,
            "DICT_FROM_REDO_LOGS" => DICT_FROM_REDO_LOGS,
            "NO_SQL_DELIMITER" => NO_SQL_DELIMITER,
            "PRINT_PRETTY_SQL" => PRINT_PRETTY_SQL,
            "CONTINUOUS_MINE" => CONTINUOUS_MINE,
            "NO_ROWID_IN_STMT" => NO_ROWID_IN_STMT,
            _ => return None,
        },
        _ => return None,
    })
}

/// Both ends are inclusive; zero means "not given".
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub start: Scn,
    pub end: Scn,
}

#[derive(Default)]
pub(crate) struct Miner {
    pub files: Vec<File>,
    /// Kept when the list is emptied.
    incarnation: Option<Scn>,
    dictionary: Dictionary,
    pub window: Option<Window>,
    pub leaked_pga: u64,
    /// How long the call under way has yet to take.
    pub delay: Duration,
}

pub(crate) struct File {
    pub name: String,
    /// The log that the file held when it was added.
    pub log: LogId,
    /// `None` for an online log.
    pub destination: Option<usize>,
}

#[derive(Clone, Copy, Default)]
enum Dictionary {
    #[default]
    None,
    Online,
    /// Built at `scn`; DDL has been tracked from there up to `tracked`.
    Redo {
        scn: Scn,
        tracked: Scn,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub range: Range,
    pub required_start: Scn,
    pub options: u64,
}

impl Miner {
    pub fn remove(&mut self, name: &str) -> Result<()> {
        let Some(position) = self.files.iter().position(|file| file.name == name) else {
            return fail(1290, format!("cannot remove unlisted logfile {name}"));
        };
        self.files.remove(position);
        self.window = None;
        Ok(())
    }

    pub fn end(&mut self) -> Result<()> {
        match std::mem::take(self).incarnation {
            Some(_) => Ok(()),
            None => fail(1307, "no LogMiner session is currently active"),
        }
    }

    /// The listed files that the window reads, by thread and sequence.
    pub fn files_read<'a>(&'a self, redo: &'a Redo) -> impl Iterator<Item = (&'a File, &'a Log)> {
        let listed = self.files.iter().filter_map(|file| Some((file, redo.logs.get(&file.log)?)));
        listed
            .filter(|(_, log)| self.window.is_some_and(|window| log.overlaps(window.required_start, window.range.end)))
    }

    pub fn online_logs_read(&self, redo: &Redo) -> Vec<LogId> {
        self.files_read(redo).filter(|(file, _)| file.destination.is_none()).map(|(file, _)| file.log).collect()
    }

    /// The logs that lie between two listed ones and within the window.
    pub fn holes<'a>(&self, redo: &'a Redo) -> Vec<&'a Log> {
        let pairs = self.files.windows(2).filter(|pair| pair[0].log.thread == pair[1].log.thread);
        let between =
            pairs.flat_map(|pair| redo.logs.range(pair[0].log..pair[1].log).skip_while(|(id, _)| **id == pair[0].log));
        between
            .map(|(_, log)| log)
            .filter(|log| self.window.is_some_and(|window| log.overlaps(window.required_start, window.range.end)))
            .collect()
    }

    /// Fails if a file that the window reads no longer holds its log.
    fn check_files(&self, redo: &Redo, overwritten: u32) -> Result<()> {
        self.files_read(redo).try_for_each(|(file, log)| match file.destination {
            None if !redo.is_online(log.id) => {
                fail(overwritten, format!("redo log {} no longer holds sequence {}", file.name, log.id.sequence))
            }
            Some(destination) if log.copies[destination - 1] != Archive::Available => {
                fail(308, format!("cannot open archived log '{}'", file.name))
            }
            _ => Ok(()),
        })
    }
}

impl Engine {
    fn open_file(&self, name: &str) -> Option<File> {
        let (log, destination) = match LogId::from_archive_name(name) {
            Some((id, destination)) => {
                let copy = self.redo.logs.get(&id)?.copies.get(destination.checked_sub(1)?)?;
                (*copy == Archive::Available).then_some((id, Some(destination)))?
            }
            None => (self.redo.online().find(|(group, _)| Redo::member_name(*group) == name)?.1, None),
        };
        Some(File { name: name.into(), log, destination })
    }

    pub fn add_logfile(&mut self, context: &mut Context, name: &str, options: u64) -> Result<()> {
        let miner = &mut context.miner;
        match options {
            _ if context.container > 0 => return raise(65040),
            REMOVEFILE => return miner.remove(name),
            NEW => *miner = Miner::default(),
            0 | 3 => {}
            _ => return fail(1283, "options specified is invalid"),
        }
        let Some(file) = self.open_file(name) else {
            return fail(1284, format!("file {name} cannot be opened"));
        };
        if *miner.incarnation.get_or_insert(file.log.incarnation) != file.log.incarnation {
            return fail(1287, format!("file {name} is from a different database incarnation"));
        }
        match miner.files.binary_search_by_key(&file.log, |listed| listed.log) {
            Err(position) if miner.files.iter().all(|listed| listed.name != name) => miner.files.insert(position, file),
            _ => return fail(1289, format!("cannot add duplicate logfile {name}")),
        }
        miner.window = None;
        Ok(())
    }

    /// Inside a PDB Oracle chooses the logs.
    fn choose_files(&self, miner: &mut Miner, range: Range) -> Result<()> {
        let incarnation = self.redo.incarnation().scn;
        let end = if range.end == 0 { Scn::MAX } else { range.end };
        miner.incarnation = Some(incarnation);
        miner.files.clear();
        for log in
            self.redo.logs.values().filter(|log| log.id.incarnation == incarnation && log.overlaps(range.start, end))
        {
            let archived = (1..=log.copies.len()).map(|destination| log.id.archive_name(destination));
            let online = self.redo.online().filter(|(_, id)| *id == log.id).map(|(group, _)| Redo::member_name(group));
            let Some(file) = archived.chain(online).find_map(|name| self.open_file(&name)) else {
                return raise(1291);
            };
            miner.files.push(file);
        }
        Ok(())
    }

    pub fn start_mining(&mut self, context: &mut Context, range: Range, options: u64) -> Result<()> {
        let miner = &mut context.miner;
        miner.window = None;
        if options & (COMMITTED_DATA_ONLY | PRINT_PRETTY_SQL | CONTINUOUS_MINE) != 0 {
            return fail(1283, "options specified is invalid, or not simulated");
        }
        if options & DICT_FROM_ONLINE_CATALOG != 0 && options & (DICT_FROM_REDO_LOGS | DDL_DICT_TRACKING) != 0 {
            return fail(1298, "conflicting dictionary option");
        }
        if range.end != 0 && range.end < range.start {
            return fail(1281, "SCN range specified is invalid");
        }
        if context.container > 0 {
            if options & DICT_FROM_REDO_LOGS != 0 {
                return raise(1371);
            }
            self.choose_files(miner, range)?;
        }
        let result = self.open_window(miner, range, options);
        if result.is_err() {
            miner.window = None;
        }
        result
    }

    fn open_window(&mut self, miner: &mut Miner, asked: Range, options: u64) -> Result<()> {
        if miner.files.is_empty() {
            return fail(1292, "no log file has been specified for the current LogMiner session");
        }
        self.load_dictionary(miner, options)?;
        let logs: Vec<_> = miner.files.iter().filter_map(|file| self.redo.logs.get(&file.log)).collect();
        let (Some(first), Some(next)) =
            (logs.iter().map(|log| log.first.scn).min(), logs.iter().map(|log| log.next_scn()).max())
        else {
            return raise(1291);
        };
        let start = if asked.start == 0 { first } else { asked.start };
        let end = if asked.end == 0 { self.clock.scn } else { asked.end }.min(next - 1);
        let is_tracking = options & DDL_DICT_TRACKING != 0;
        let required_start = match miner.dictionary {
            Dictionary::Redo { tracked, .. } if is_tracking => start.min(tracked),
            _ if is_tracking => return fail(1298, "conflicting dictionary option"),
            _ => start,
        };
        miner.window = Some(Window { range: Range { start, end }, required_start, options });
        let is_covered = |scn| logs.iter().any(|log| log.overlaps(scn, scn));
        if !is_covered(start) || !is_covered(required_start) || is_tracking && !miner.holes(&self.redo).is_empty() {
            return raise(1291);
        }
        miner.check_files(&self.redo, 1368)
    }

    fn load_dictionary(&mut self, miner: &mut Miner, options: u64) -> Result<()> {
        let is_loaded = matches!(miner.dictionary, Dictionary::Redo { .. }) && !self.options.quirks.reload_dictionary;
        if options & DICT_FROM_ONLINE_CATALOG != 0 {
            miner.dictionary = Dictionary::Online;
        } else if options & DICT_FROM_REDO_LOGS != 0 && !is_loaded {
            let is_listed = |id: LogId| miner.files.iter().any(|file| file.log == id);
            let complete = self.redo.builds.iter().rfind(|build| {
                (build.begin.sequence..=build.end.sequence).all(|sequence| is_listed(LogId { sequence, ..build.begin }))
            });
            let Some(build) = complete else {
                return raise(1371);
            };
            miner.dictionary = Dictionary::Redo { scn: build.scn, tracked: build.scn };
            self.counters.dictionary_loads += 1;
            miner.delay += self.options.quirks.pace.map_or(Duration::ZERO, |pace| pace.dictionary_load);
        }
        Ok(())
    }

    /// Accounts for a query of `V$LOGMNR_CONTENTS` that has opened.
    pub fn note_mining_query(&mut self, miner: &mut Miner) -> Result<()> {
        self.counters.mining_queries += 1;
        for (file, _) in miner.files_read(&self.redo) {
            *self.counters.log_scans.entry((file.log.thread, file.log.sequence)).or_default() += 1;
        }
        if let Some(pace) = self.options.quirks.pace {
            let bytes: u64 = miner.files_read(&self.redo).map(|(_, log)| log.bytes).sum();
            miner.delay += Duration::from_secs_f64(bytes as f64 / pace.scanned_bytes_per_second as f64);
        }
        if let (Dictionary::Redo { tracked, .. }, Some(window)) = (&mut miner.dictionary, &mut miner.window)
            && window.options & DDL_DICT_TRACKING != 0
        {
            *tracked = window.range.end.min(self.clock.scn).max(*tracked);
        }
        miner.leaked_pga += self.options.quirks.pga_growth;
        if miner.leaked_pga > self.options.quirks.pga_limit { raise(4036) } else { Ok(()) }
    }
}
