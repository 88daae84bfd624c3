//! How far behind the connector is, where, and how far behind it can afford to be.
//!
//! Lag is measured on the database's clock, which is carried forward between readings. So it stays near
//! zero while the source is idle, and grows while Oracle or Kafka cannot be reached.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Monitor;
use crate::error::Stage;
use crate::model::Scn;
use crate::oracle::Clock;

pub const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);
/// Ten minutes.
const MAX_SAMPLES: usize = 300;

/// How much redo is left to mine, and how long what is needed will be kept.
#[derive(Debug, Clone, Copy)]
pub struct RedoReach {
    pub backlog_bytes: u64,
    /// From the oldest log that is left to the oldest that a restart needs. Unknown until one has been purged.
    pub headroom_ms: Option<i64>,
    pub undo_retention_seconds: u64,
}

#[derive(Default)]
pub struct Progress {
    /// The last reading of the database's clock, and when it was taken.
    clock: Option<(Clock, Instant)>,
    /// The database's time up to which rows have been mined, and handed to Kafka's client.
    pub mined_ms: Option<i64>,
    handed_ms: Option<i64>,
    /// Everything committed up to this SCN and time is in Kafka.
    published: Option<(Scn, i64)>,
    /// With when it was measured.
    reach: Option<(RedoReach, Instant)>,
    samples: VecDeque<(Instant, Option<f64>)>,
}

/// The parts of the lag, which add up to it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct StageLags {
    pub mining: f64,
    pub buffer: f64,
    pub kafka: f64,
}

impl Progress {
    pub fn database_scn(&self) -> Option<Scn> {
        self.clock.map(|(clock, _)| clock.scn)
    }

    pub fn lag_scn(&self) -> Option<u64> {
        Some(self.database_scn()?.0.saturating_sub(self.published?.0.0))
    }

    pub fn lag_seconds(&self) -> Option<f64> {
        self.behind(self.published?.1)
    }

    /// A stage that is going over old redo again, after a restart, counts as far back as the next one.
    /// While Kafka is away nothing is mined either, and the whole wait is Kafka's.
    pub fn stage_lags(&self, is_kafka_away: bool) -> Option<StageLags> {
        let all = self.lag_seconds()?;
        let within =
            |limit: f64, time_ms: Option<i64>| time_ms.and_then(|ms| self.behind(ms)).unwrap_or(all).min(limit);
        let unhanded = if is_kafka_away { 0.0 } else { within(all, self.handed_ms) };
        let mining = within(unhanded, self.mined_ms);
        Some(StageLags { mining, buffer: unhanded - mining, kafka: all - unhanded })
    }

    pub fn redo_backlog_bytes(&self) -> Option<u64> {
        self.reach.map(|(reach, _)| reach.backlog_bytes)
    }

    /// A connector that is held up measures nothing, and its headroom shrinks all the same.
    pub fn redo_headroom_seconds(&self) -> Option<f64> {
        let (reach, measured) = self.reach?;
        Some(seconds(reach.headroom_ms? - measured.elapsed().as_millis() as i64))
    }

    pub fn undo_headroom_seconds(&self) -> Option<f64> {
        Some((self.reach?.0.undo_retention_seconds as f64 - self.lag_seconds()?).max(0.0))
    }

    fn behind(&self, time_ms: i64) -> Option<f64> {
        self.clock.map(|(clock, read)| seconds(clock.utc_ms + read.elapsed().as_millis() as i64 - time_ms))
    }
}

pub fn seconds(ms: i64) -> f64 {
    ms.max(0) as f64 / 1000.0
}

impl Monitor {
    pub fn database_clock(&self, clock: &Clock) {
        self.facts().progress.clock = Some((*clock, Instant::now()));
    }

    pub fn mined_to(&self, time_ms: i64) {
        self.facts().progress.mined_ms = Some(time_ms);
    }

    pub fn handed_over(&self, time_ms: i64) {
        self.facts().progress.handed_ms = Some(time_ms);
    }

    pub fn caught_up(&self, scn: Scn, time_ms: i64) {
        self.facts().progress.published = Some((scn, time_ms));
    }

    /// The queues between the stages are short, so any lasting lag piles up before the first. What the
    /// publishing thread waits for shows which stage is the slow one.
    pub fn waited_for(&self, stage: Stage, time: Duration) {
        self.metrics.wait_seconds.with_label_values(&[stage.label()]).inc_by(time.as_secs_f64());
    }

    pub fn redo_reach(&self, reach: RedoReach) {
        self.facts().progress.reach = Some((reach, Instant::now()));
    }

    /// In the last hour.
    pub fn redo_archived(&self, logs: usize, bytes: u64) {
        self.metrics.log_switches.set(logs as f64);
        self.metrics.archived_bytes.set(bytes as f64);
    }

    pub fn sample_lag(&self) {
        let progress = &mut self.facts().progress;
        if progress.samples.len() == MAX_SAMPLES {
            progress.samples.pop_front();
        }
        progress.samples.push_back((Instant::now(), progress.lag_seconds()));
    }

    /// Each sample's age and lag in seconds, the oldest first.
    pub fn lag_samples(&self) -> Vec<(f64, Option<f64>)> {
        self.facts().progress.samples.iter().map(|(at, lag)| (seconds(at.elapsed().as_millis() as i64), *lag)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR_MS: i64 = 3_600_000;

    fn hours(seconds: f64) -> f64 {
        (seconds / 3600.0).round()
    }

    fn monitor_at(published_hour: i64) -> Monitor {
        let monitor = Monitor::default();
        monitor.database_clock(&Clock {
            scn: Scn(9),
            utc_ms: 10 * HOUR_MS,
            offset_ms: 0,
            has_supplemental_logging: true,
        });
        monitor.caught_up(Scn(1), published_hour * HOUR_MS);
        monitor
    }

    #[test]
    fn the_stages_add_up_to_the_lag() {
        for (mined_hour, expected) in [(9, [1.0, 2.0, 4.0]), (1, [3.0, 0.0, 4.0])] {
            let monitor = monitor_at(3);
            monitor.handed_over(7 * HOUR_MS);
            monitor.mined_to(mined_hour * HOUR_MS);
            let StageLags { mining, buffer, kafka } = monitor.status().stage_lag_seconds.unwrap();
            assert_eq!([mining, buffer, kafka].map(hours), expected);
        }
    }

    #[test]
    fn a_kafka_outage_is_not_put_down_to_mining() {
        let monitor = monitor_at(3);
        monitor.handed_over(3 * HOUR_MS);
        monitor.mined_to(3 * HOUR_MS);
        monitor.failed(&Stage::Kafka.retry("no broker answers"));
        let StageLags { mining, buffer, kafka } = monitor.status().stage_lag_seconds.unwrap();
        assert_eq!([mining, buffer, kafka].map(hours), [0.0, 0.0, 7.0]);
    }

    #[test]
    fn headroom_shrinks_while_nothing_is_measured() {
        let monitor = monitor_at(9);
        monitor.redo_reach(RedoReach { backlog_bytes: 0, headroom_ms: Some(HOUR_MS), undo_retention_seconds: 900 });
        std::thread::sleep(Duration::from_millis(5));
        let status = monitor.status();
        assert!(status.redo_headroom_seconds.unwrap() < 3600.0);
        assert_eq!(status.undo_headroom_seconds, Some(0.0));
    }
}
