//! The bodies of `/offsets` and `/status`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::activity::{OpenTransactions, RecentDdl, TableEvents};
use super::lag::StageLags;
use super::{Facts, Monitor, TaskProgress};
use crate::error::{Error, Stage};
use crate::model::{Position, Scn};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    /// Another instance is the writer.
    Standby,
    Streaming,
    Retrying,
    Stopped,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub state: State,
    pub problem: Option<String>,
    pub lag_seconds: Option<f64>,
    pub lag_scn: Option<u64>,
    pub database_scn: Option<Scn>,
    /// By container.
    pub default_editions: BTreeMap<String, String>,
    /// As last committed to Kafka.
    pub position: Option<Position>,
    /// Loads and repairs that are not finished.
    pub tasks: Vec<TaskProgress>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    #[serde(flatten)]
    pub report: Report,
    pub version: String,
    /// The two parts of `problem`.
    pub cause: Option<String>,
    pub remedy: Option<String>,
    pub last_commit_age_seconds: Option<f64>,
    pub stage_lag_seconds: Option<StageLags>,
    pub redo_backlog_bytes: Option<u64>,
    pub redo_headroom_seconds: Option<f64>,
    pub undo_headroom_seconds: Option<f64>,
    pub tables: Vec<TableEvents>,
    pub open_transactions: OpenTransactions,
    pub recent_ddl: Vec<RecentDdl>,
}

impl State {
    pub const ALL: [Self; 5] = [Self::Starting, Self::Standby, Self::Streaming, Self::Retrying, Self::Stopped];
}

impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Facts {
    fn state(&self) -> State {
        match &self.problem {
            _ if self.is_standby => State::Standby,
            Some(problem) if problem.is_transient() => State::Retrying,
            Some(_) => State::Stopped,
            None if self.is_streaming => State::Streaming,
            None => State::Starting,
        }
    }

    fn report(&self) -> Report {
        Report {
            state: self.state(),
            problem: self.problem.as_ref().map(Error::to_string),
            lag_seconds: self.progress.lag_seconds(),
            lag_scn: self.progress.lag_scn(),
            database_scn: self.progress.database_scn(),
            default_editions: self.default_editions.clone(),
            position: self.position.clone(),
            tasks: self.tasks.progress(),
        }
    }
}

impl Monitor {
    pub fn state(&self) -> State {
        self.facts().state()
    }

    pub fn report(&self) -> Report {
        self.facts().report()
    }

    pub fn status(&self) -> Status {
        let (tables, facts) = (self.table_events(), self.facts());
        let is_kafka_away = matches!(facts.problem.as_ref().map(Error::stage), Some(Stage::Kafka | Stage::Registry));
        Status {
            report: facts.report(),
            version: env!("CARGO_PKG_VERSION").into(),
            cause: facts.problem.as_ref().map(|problem| problem.message().into()),
            remedy: facts.problem.as_ref().and_then(Error::remedy).map(String::from),
            last_commit_age_seconds: facts.last_commit.map(|at| at.elapsed().as_secs_f64()),
            stage_lag_seconds: facts.progress.stage_lags(is_kafka_away),
            redo_backlog_bytes: facts.progress.redo_backlog_bytes(),
            redo_headroom_seconds: facts.progress.redo_headroom_seconds(),
            undo_headroom_seconds: facts.progress.undo_headroom_seconds(),
            tables,
            open_transactions: facts.open_transactions.clone(),
            recent_ddl: facts.recent_ddl.clone().into(),
        }
    }
}
