//! What is done every few seconds between passes: dictionary builds, and a look at memory and retention.

use std::time::{Duration, Instant};

use tracing::warn;

use super::{Miner, Survey};
use crate::capture::dictionary;
use crate::capture::logminer::LogMiner;
use crate::error::Result;
use crate::model::Scn;
use crate::monitor::RedoReach;
use crate::oracle::undo_retention_seconds;

const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);
const BUILD_RETRY_INTERVAL: Duration = Duration::from_mins(5);
const HOUR_MS: i64 = 3_600_000;

impl Miner {
    /// Says whether the session has grown too large.
    pub(super) fn upkeep(&mut self, logminer: &LogMiner, survey: &Survey) -> Result<bool> {
        if self.last_upkeep.elapsed() < UPKEEP_INTERVAL.min(self.settings.poll_interval * 200) {
            return Ok(false);
        }
        self.last_upkeep = Instant::now();
        self.build_if_due(logminer, survey)?;
        self.measure_reach(logminer, survey)?;
        let memory = logminer.memory_bytes()?;
        self.monitor.session_memory(memory);
        Ok(memory > self.settings.session_memory.as_u64())
    }

    /// A build that fails is tried again. A login that is refused is not, since that would lock the account.
    fn build_if_due(&mut self, logminer: &LogMiner, survey: &Survey) -> Result<()> {
        if let Some(builder) = self.builder.take_if(|builder| builder.is_finished()) {
            builder.join().expect("a build does not panic")?;
        }
        let newest =
            dictionary::usable_at(survey.clock.scn.next(), &self.inventory, &survey.threads, &logminer.database);
        let retry_interval = BUILD_RETRY_INTERVAL.min(self.settings.dictionary_rebuild);
        if dictionary::is_wanted(&self.settings, &logminer.database)
            && self.builder.is_none()
            && self.last_build.is_none_or(|started| started.elapsed() > retry_interval)
            && survey.resetlogs_scn == logminer.database.identity.resetlogs_scn
            && dictionary::is_due(newest, &survey.clock, self.settings.dictionary_rebuild)
        {
            let (connect, monitor) = (self.connect.clone(), self.monitor.clone());
            let build = move || {
                let outcome = match connect.open(None) {
                    Err(error) if !error.is_transient() => return Err(error),
                    session => session.and_then(|session| dictionary::build(&*session, &monitor)),
                };
                if let Err(error) = outcome {
                    monitor.count_error(&error);
                    warn!("the dictionary build failed and will be tried again: {error}");
                }
                Ok(())
            };
            (self.builder, self.last_build) = (Some(std::thread::spawn(build)), Some(Instant::now()));
        }
        Ok(())
    }

    fn measure_reach(&self, logminer: &LogMiner, survey: &Survey) -> Result<()> {
        let restart_scn = self.monitor.report().position.map_or(self.start, |position| position.restart_scn);
        let build = logminer.build.and(dictionary::usable_at(
            restart_scn,
            &self.inventory,
            &survey.threads,
            &logminer.database,
        ));
        let (listing, needed) = (&self.inventory.listing, build.map_or(restart_scn, |build| build.first));
        let server_ms = survey.clock.utc_ms + survey.clock.offset_ms;
        let recent =
            || listing.logs.values().filter(|log| log.next != Scn::MAX && log.next_time_ms > server_ms - HOUR_MS);
        self.monitor.redo_archived(recent().count(), recent().map(|log| log.bytes).sum());
        self.monitor.redo_reach(RedoReach {
            backlog_bytes: listing.bytes_after(self.cursor.scn),
            headroom_ms: listing.headroom_ms(needed, server_ms),
            undo_retention_seconds: undo_retention_seconds(&*logminer.session)?,
        });
        Ok(())
    }
}
