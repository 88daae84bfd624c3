//! The truth: what was committed, recorded apart from the redo.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Scn;
use crate::engine::Engine;
use crate::engine::catalog::Table;
use crate::engine::storage::Stored;
use crate::engine::transaction::{Manner, Step};
use crate::redo::Xid;

/// A whole row: each declared, stored column in the form of [`crate::Value::text`].
pub type Image = BTreeMap<String, Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Insert,
    Update,
    Delete,
    Truncate,
}

/// One statement's committed change to one row, or a TRUNCATE.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The PDB, or `ORCL` in a non-CDB.
    pub container: String,
    pub owner: String,
    /// The name at the time.
    pub table: String,
    pub op: Op,
    pub commit_scn: Scn,
    /// As `RAWTOHEX(XID)` gives it.
    pub xid: String,
    /// Stays with the row through changes of key; 0 for a TRUNCATE.
    pub row: u64,
    /// The primary key, else a unique index on NOT NULL columns, else empty.
    pub key: Vec<String>,
    pub before: Option<Image>,
    pub after: Option<Image>,
    /// False for a NOLOGGING load, which leaves no redo.
    pub logged: bool,
    /// An update that moved the row to another partition; redo has a delete and an insert.
    pub moved: bool,
}

/// A committed DDL statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ddl {
    pub container: String,
    pub owner: String,
    /// The table's name before the statement, or the name it creates.
    pub table: Option<String>,
    pub commit_scn: Scn,
    pub edition: String,
    pub sql: String,
}

enum Event {
    Step(Step),
    Truncate(Arc<Table>),
}

#[derive(Default)]
pub(crate) struct History {
    events: Vec<(Scn, Xid, Event)>,
    /// With the index of each one's container.
    pub ddl: Vec<(usize, Ddl)>,
    last_identity: u64,
}

impl Event {
    fn table(&self) -> &Table {
        match self {
            Self::Step(Step { table, .. }) | Self::Truncate(table) => table,
        }
    }
}

pub(crate) fn image(table: &Table, stored: &Stored) -> Image {
    table.data_columns().map(|column| (column.name.to_string(), column.read(&stored.row).text())).collect()
}

impl History {
    pub fn new_identity(&mut self) -> u64 {
        self.last_identity += 1;
        self.last_identity
    }

    pub fn record(&mut self, scn: Scn, xid: Xid, step: Step) {
        if step.manner != Manner::Silent && !step.table.is_journal {
            self.events.push((scn, xid, Event::Step(step)));
        }
    }

    pub fn record_truncate(&mut self, scn: Scn, xid: Xid, table: Arc<Table>) {
        self.events.push((scn, xid, Event::Truncate(table)));
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn rewind(&mut self, scn: Scn, is_chosen: impl Fn(usize) -> bool) {
        self.events.retain(|(committed, _, event)| *committed <= scn || !is_chosen(event.table().container));
        self.ddl.retain(|(container, ddl)| ddl.commit_scn <= scn || !is_chosen(*container));
    }
}

impl Engine {
    pub fn changes(&self) -> Vec<Change> {
        let change = |(scn, xid, event): &(Scn, Xid, Event)| {
            let table = event.table();
            let step = match event {
                Event::Step(step) => Some(step),
                Event::Truncate(_) => None,
            };
            let before = step.and_then(|step| Some(image(table, step.before.as_ref()?)));
            let after = step.and_then(|step| Some(image(table, step.after.as_ref()?)));
            let key = table.identifying_key().map_or(Vec::new(), |key| table.names(&key.columns));
            Change {
                container: self.containers[table.container].name.to_string(),
                owner: table.owner.to_string(),
                table: table.name.to_string(),
                op: match (&before, &after) {
                    (None, Some(_)) => Op::Insert,
                    (Some(_), Some(_)) => Op::Update,
                    (Some(_), None) => Op::Delete,
                    (None, None) => Op::Truncate,
                },
                commit_scn: *scn,
                xid: const_hex::encode_upper(xid.bytes()),
                row: step.map_or(0, |step| step.row().identity),
                key: key.iter().map(ToString::to_string).collect(),
                before,
                after,
                logged: step.is_none_or(|step| step.manner != Manner::Unlogged),
                moved: step.is_some_and(Step::moves_row),
            }
        };
        self.history.events.iter().map(change).collect()
    }
}
