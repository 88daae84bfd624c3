//! The state of the whole database, behind one lock.

mod admin;
pub(crate) mod catalog;
mod clock;
pub(crate) mod container;
mod dml;
pub(crate) mod faults;
mod lob_edit;
mod names;
mod plsql;
mod recovery;
mod reservation;
mod statement;
pub(crate) mod storage;
pub(crate) mod transaction;
pub(crate) mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::history::History;
use crate::miner::Miner;
use crate::query::Planner;
use crate::redo::Redo;
use crate::session::Interrupter;
use crate::sql::Name;
use crate::value::Nls;
use crate::{Counters, Options};
use catalog::{Catalog, TableId};
use clock::Clock;
use container::Container;
use faults::Faults;
use storage::TableData;
use transaction::Transaction;
use users::User;

pub(crate) type SessionId = u64;

pub(crate) struct Engine {
    pub options: Options,
    pub rng: fastrand::Rng,
    pub clock: Clock,
    pub dbid: u32,
    /// The root, or the whole of a non-CDB, comes first.
    pub containers: Vec<Container>,
    pub catalog: Arc<Catalog>,
    pub data: BTreeMap<TableId, TableData>,
    /// As of the last gathering of statistics.
    pub row_counts: BTreeMap<TableId, usize>,
    pub transactions: BTreeMap<SessionId, Transaction>,
    pub redo: Redo,
    pub users: BTreeMap<Name, User>,
    pub links: BTreeMap<SessionId, Link>,
    pub last_session: SessionId,
    pub history: History,
    pub faults: Faults,
    pub counters: Counters,
    pub statements: BTreeSet<String>,
}

/// What the database knows of a live session.
pub(crate) struct Link {
    pub thread: u32,
    pub is_connector: bool,
    pub interrupter: Interrupter,
}

/// What a session knows of itself.
pub(crate) struct Context {
    pub id: SessionId,
    pub user: Name,
    pub schema: Name,
    pub container: usize,
    pub thread: u32,
    pub edition: Name,
    pub nls: Arc<Nls>,
    /// Each name, and how many steps the transaction had made.
    pub savepoints: Vec<(Name, usize)>,
    pub miner: Miner,
    /// Faults strike, and counters count, only sessions without the DBA role.
    pub is_connector: bool,
}

impl Engine {
    pub fn new(options: Options) -> Self {
        let mut rng = fastrand::Rng::with_seed(options.seed);
        let clock = Clock::new(&options);
        Self {
            dbid: rng.u32(1_000_000_000..),
            containers: Container::all(&options, &mut rng),
            redo: Redo::new(&options, &clock.stamp()),
            users: User::ready_made(&options),
            catalog: Arc::default(),
            data: BTreeMap::new(),
            row_counts: BTreeMap::new(),
            transactions: BTreeMap::new(),
            links: BTreeMap::new(),
            last_session: 0,
            history: History::default(),
            faults: Faults::new(options.seed),
            counters: Counters::default(),
            statements: BTreeSet::new(),
            clock,
            rng,
            options,
        }
    }

    pub fn planner<'a>(&'a self, context: &'a Context) -> Planner<'a> {
        Planner { engine: self, context }
    }

    pub fn chance(&mut self, rate: f64) -> bool {
        self.rng.f64() < rate
    }
}

pub(crate) use clock::Stamp;
