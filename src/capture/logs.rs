//! Chooses the next window and the logs it needs, from what the views said. No I/O.
//!
//! LogMiner does not complain about a thread that is left out or an end past its last log; it just
//! returns less. So a window may reach only as far as every thread is covered without a gap, and
//! continuity goes by sequence number, since a restart leaves a harmless gap in the SCNs.

use std::collections::BTreeMap;

use crate::model::Scn;

/// Thread and sequence. File names say nothing: online ones are reused.
pub type LogId = (u16, u32);

#[derive(Debug, Clone, PartialEq)]
pub struct Log {
    pub first: Scn,
    /// Exclusive. `Scn::MAX` while it is being written.
    pub next: Scn,
    /// The server's time at `next`.
    pub next_time_ms: i64,
    pub file: String,
    /// 0 until it is archived.
    pub bytes: u64,
    /// Set for an online log, which can be overwritten at any time.
    pub group: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Thread {
    pub number: u16,
    pub is_open: bool,
    pub enabled_at: Scn,
    /// The last redo on disk: so far if open, otherwise for good.
    pub last_redo: Scn,
    pub last_redo_time_ms: i64,
}

#[derive(Debug, Default, Clone)]
pub struct Listing {
    /// The best usable copy of each log.
    pub logs: BTreeMap<LogId, Log>,
    /// Where every log known to the control file ends, usable or not.
    pub ends: BTreeMap<LogId, Scn>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Window {
    /// Both inclusive.
    pub start: Scn,
    pub end: Scn,
    pub logs: Vec<LogId>,
}

#[derive(Debug, PartialEq)]
pub struct Gap {
    pub thread: u16,
    /// Unknown when the control file remembers no log of the thread.
    pub sequence: Option<u32>,
    pub scn: Scn,
}

/// The highest SCN whose redo is on disk in every open thread. Mining up to the last redo itself can fail.
pub fn tail_bound(current: Scn, threads: &[Thread]) -> Scn {
    threads.iter().filter(|thread| thread.is_open).map(|thread| thread.last_redo.previous()).fold(current, Scn::min)
}

impl Listing {
    /// Nothing new can appear at or below this: a log switch flushes all redo held back in memory.
    pub fn sealed_bound(&self, threads: &[Thread]) -> Scn {
        let newest_start = |thread: &Thread| {
            let newest = self
                .of(thread.number)
                .next_back()
                .map(|(_, log)| if log.next == Scn::MAX { log.first } else { log.next });
            newest.unwrap_or_default().previous()
        };
        threads.iter().filter(|thread| thread.is_open).map(newest_start).min().unwrap_or(Scn::MAX)
    }

    /// The highest SCN from `from` on that needs no online log.
    pub fn archived_bound(&self, from: Scn) -> Scn {
        let online = self.logs.values().filter(|log| log.group.is_some() && log.next > from);
        online.map(|log| log.first.previous()).min().unwrap_or(Scn::MAX)
    }

    /// The window after `mined_to`: up to `bound`, and to the end of one log at most. Logs are needed
    /// from `from`, which lies before `start` when a dictionary must be loaded first.
    pub fn window(&self, threads: &[Thread], from: Scn, start: Scn, mined_to: Scn, bound: Scn) -> Result<Window, Gap> {
        let log_ends = self.logs.values().map(|log| log.next.previous()).filter(|&end| end > mined_to);
        let mut end = log_ends.fold(bound, Scn::min);
        for gap in threads.iter().filter_map(|thread| self.first_gap(thread, from)) {
            if gap.scn <= mined_to.next() {
                return Err(gap);
            }
            end = end.min(gap.scn.previous());
        }
        let overlapping = || self.overlapping(from, end);
        // The start must lie inside a log, and may have fallen between two.
        let first_held = overlapping().filter(|(_, log)| log.next > start).map(|(_, log)| log.first).min();
        Ok(Window {
            start: start.max(first_held.unwrap_or(Scn::MAX)),
            end,
            logs: overlapping().map(|(id, _)| *id).collect(),
        })
    }

    /// The logs that hold redo in this inclusive range.
    pub fn overlapping(&self, from: Scn, to: Scn) -> impl Iterator<Item = (&LogId, &Log)> {
        self.logs.iter().filter(move |(_, log)| log.next > from && log.first <= to)
    }

    /// The first place at or after `from` where a thread's redo is not to be had.
    pub fn first_gap(&self, thread: &Thread, from: Scn) -> Option<Gap> {
        let mut scn = from.max(thread.enabled_at);
        let earlier = self.ends.range((thread.number, 0)..=(thread.number, u32::MAX)).rfind(|(_, end)| **end <= scn);
        let mut sequence = earlier.map(|((_, sequence), _)| sequence + 1);
        for (&(_, found), log) in self.of(thread.number).filter(|(_, log)| log.next > from) {
            if log.first > scn && sequence != Some(found) {
                sequence = sequence.or(Some(self.holder(thread.number, scn).unwrap_or(found.saturating_sub(1))));
                break;
            }
            (scn, sequence) = (log.next, Some(found + 1));
        }
        let is_covered = scn == Scn::MAX || !thread.is_open && scn >= thread.last_redo;
        (!is_covered).then_some(Gap { thread: thread.number, sequence, scn })
    }

    pub fn bytes_after(&self, scn: Scn) -> u64 {
        self.logs.values().filter(|log| log.next > scn.next()).map(|log| log.bytes).sum()
    }

    /// How much older the oldest log is than the one that holds this SCN. That is the time left before it is
    /// purged, but only once purging has begun.
    pub fn headroom_ms(&self, needed: Scn, server_now_ms: i64) -> Option<i64> {
        let end_time = |log: &Log| if log.next == Scn::MAX { server_now_ms } else { log.next_time_ms };
        let oldest_after = |scn| self.logs.values().filter(|log| log.next > scn).map(end_time).min();
        (self.ends.len() > self.logs.len()).then_some(oldest_after(needed)? - oldest_after(Scn(0))?)
    }

    /// Stands in for `V$THREAD` in an incarnation that ended at `end`.
    pub fn past_threads(&self, end: Scn) -> Vec<Thread> {
        let mut threads: BTreeMap<u16, Thread> = BTreeMap::new();
        for (&(number, _), &next) in &self.ends {
            let closed = Thread { number, is_open: false, enabled_at: Scn(0), last_redo: next, last_redo_time_ms: 0 };
            threads.insert(number, closed);
        }
        // Whichever wrote last must reach the branch.
        let first = Thread { number: 1, is_open: false, enabled_at: Scn(0), last_redo: end, last_redo_time_ms: 0 };
        let last_writer = threads.values().max_by_key(|thread| thread.last_redo).map_or(1, |thread| thread.number);
        threads.entry(last_writer).or_insert(first).last_redo = end.next();
        threads.into_values().collect()
    }

    fn holder(&self, thread: u16, scn: Scn) -> Option<u32> {
        self.ends
            .range((thread, 0)..=(thread, u32::MAX))
            .find(|(_, end)| **end > scn)
            .map(|((_, sequence), _)| *sequence)
            .filter(|sequence| !self.logs.contains_key(&(thread, *sequence)))
    }

    fn of(&self, thread: u16) -> impl DoubleEndedIterator<Item = (&LogId, &Log)> {
        self.logs.range((thread, 0)..=(thread, u32::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURRENT: u64 = u64::MAX;

    fn listing(logs: &[(u16, u32, u64, u64)]) -> Listing {
        let log = |first, next| Log {
            first: Scn(first),
            next: Scn(next),
            next_time_ms: 0,
            file: String::new(),
            bytes: 0,
            group: None,
        };
        Listing {
            logs: logs.iter().map(|&(thread, sequence, first, next)| ((thread, sequence), log(first, next))).collect(),
            ends: logs.iter().map(|&(thread, sequence, _, next)| ((thread, sequence), Scn(next))).collect(),
        }
    }

    fn thread(number: u16, is_open: bool, last_redo: u64) -> Thread {
        Thread { number, is_open, enabled_at: Scn(1), last_redo: Scn(last_redo), last_redo_time_ms: 0 }
    }

    fn window(listing: &Listing, threads: &[Thread], start: u64) -> Result<Window, Gap> {
        listing.window(threads, Scn(start), Scn(start), Scn(start - 1), Scn(999))
    }

    #[test]
    fn a_window_ends_with_the_first_log_that_does() {
        let listing = listing(&[(1, 7, 100, 200), (1, 8, 200, CURRENT), (2, 3, 90, 150), (2, 4, 150, CURRENT)]);
        let threads = [thread(1, true, 500), thread(2, true, 400)];
        assert_eq!(
            window(&listing, &threads, 100),
            Ok(Window { start: Scn(100), end: Scn(149), logs: vec![(1, 7), (2, 3)] })
        );
        assert_eq!(tail_bound(Scn(600), &threads), Scn(399));
        assert_eq!(listing.sealed_bound(&threads), Scn(149));
    }

    #[test]
    fn mining_goes_up_to_a_missing_log_and_no_further() {
        let (listing, threads) = (listing(&[(1, 7, 100, 200), (1, 9, 300, CURRENT)]), [thread(1, true, 500)]);
        assert_eq!(window(&listing, &threads, 100).unwrap().end, Scn(199));
        assert_eq!(window(&listing, &threads, 200), Err(Gap { thread: 1, sequence: Some(8), scn: Scn(200) }));
        assert_eq!(window(&listing, &threads, 50), Err(Gap { thread: 1, sequence: Some(6), scn: Scn(50) }));
    }

    #[test]
    fn a_gap_in_scns_between_consecutive_logs_is_no_gap() {
        let listing = listing(&[(1, 7, 100, 200), (1, 8, 250, CURRENT)]);
        assert_eq!(window(&listing, &[thread(1, true, 500)], 200).unwrap().start, Scn(250));
    }

    #[test]
    fn a_closed_thread_is_needed_only_as_far_as_it_wrote() {
        let listing = listing(&[(1, 7, 100, CURRENT)]);
        assert!(window(&listing, &[thread(1, true, 500), thread(2, false, 90)], 100).is_ok());
        assert_eq!(window(&listing, &[thread(1, true, 500), thread(2, false, 120)], 100).unwrap_err().thread, 2);
    }
}
