//! The SCN and the time of day.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::SessionId;
use crate::value::shifted;
use crate::{Options, Scn};

/// An SCN, and the server's wall clock in whole seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub scn: Scn,
    pub time: DateTime,
}

/// Redo that may share the SCN of the redo before it, if that was of the same kind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tie {
    ChangesOf(SessionId),
    CommitsOn(u32),
}

pub(crate) struct Clock {
    pub scn: Scn,
    pub tie: Option<Tie>,
    ahead: Duration,
    utc_offset: i32,
    pub retention: Duration,
    /// The first SCN of each second, back to the newest second whose undo has expired.
    timeline: VecDeque<(Scn, Timestamp)>,
}

impl Clock {
    pub fn new(options: &Options) -> Self {
        Self {
            scn: options.first_scn,
            tie: None,
            ahead: Duration::ZERO,
            utc_offset: options.utc_offset_minutes,
            retention: options.undo_retention,
            timeline: VecDeque::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.ahead
    }

    pub fn wall_clock(&self) -> DateTime {
        shifted(Offset::UTC.to_datetime(self.now()), self.utc_offset)
    }

    pub fn stamp(&self) -> Stamp {
        let time = self.wall_clock();
        Stamp { scn: self.scn, time: time - SignedDuration::from_nanos(time.subsec_nanosecond().into()) }
    }

    pub fn tick(&mut self) -> Stamp {
        self.scn += 1;
        self.tie = None;
        let now = self.now();
        if self.timeline.back().is_none_or(|(_, time)| time.as_second() < now.as_second()) {
            self.timeline.push_back((self.scn, now));
            while self.timeline.get(1).is_some_and(|(_, time)| *time + self.retention < now) {
                self.timeline.pop_front();
            }
        }
        self.stamp()
    }

    pub fn advance(&mut self, by: Duration) {
        self.tick();
        self.timeline.push_back((self.scn, self.now()));
        self.ahead += by;
    }

    pub fn rewind(&mut self, scn: Scn) {
        self.scn = scn;
        self.timeline.retain(|(first, _)| *first <= scn);
    }

    /// The oldest SCN that undo still reaches.
    pub fn undo_floor(&self) -> Scn {
        let cutoff = self.now() - self.retention;
        let expired = self.timeline.partition_point(|(_, time)| *time < cutoff);
        expired.checked_sub(1).map_or(0, |last| self.timeline[last].0)
    }
}
