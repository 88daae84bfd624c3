//! What goes on in the database: changes by table, open transactions and DDL.

use std::cmp::Reverse;
use std::collections::VecDeque;

use prometheus::IntCounter;
use serde::{Deserialize, Serialize};

use super::lag::seconds;
use super::{Monitor, lock, statement};
use crate::buffer::Buffer;
use crate::model::{Op, Scn, TableName};
use crate::schema::{ChangeKind, SchemaChange};

/// Of the oldest transactions, and as many of the largest.
const MAX_TRANSACTIONS: usize = 10;
const MAX_DDL: usize = 20;

/// By `Op`.
pub type ChangeCounters = [IntCounter; Op::ALL.len()];

/// Events sent since the process started.
#[derive(Debug, Serialize, Deserialize)]
pub struct TableEvents {
    pub name: String,
    pub loaded: u64,
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub truncates: u64,
}

/// Those that hold captured changes.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct OpenTransactions {
    pub count: usize,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// The oldest and the largest, by age.
    pub listed: Vec<OpenTransaction>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenTransaction {
    pub xid: String,
    pub user: String,
    /// From its first captured change to where mining is, so that lag does not make it look old.
    pub age_seconds: f64,
    pub bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecentDdl {
    pub ts_ms: i64,
    pub scn: Scn,
    pub kind: String,
    pub object: String,
    pub user: Option<String>,
    pub edition: Option<String>,
    /// Without its literals.
    pub statement: Option<String>,
}

impl Monitor {
    pub fn change_counters(&self, table: &TableName) -> ChangeCounters {
        let counters = Op::ALL.map(|op| self.metrics.changes.with_label_values(&[&table.label(), op.code()]));
        lock(&self.tables).insert(table.label(), counters.clone());
        counters
    }

    pub(super) fn table_events(&self) -> Vec<TableEvents> {
        let events = |(name, counters): (&String, &ChangeCounters)| {
            let [loaded, inserts, updates, deletes, truncates] =
                [Op::Read, Op::Create, Op::Update, Op::Delete, Op::Truncate].map(|op| counters[op as usize].get());
            TableEvents { name: name.clone(), loaded, inserts, updates, deletes, truncates }
        };
        lock(&self.tables).iter().map(events).collect()
    }

    pub fn buffer(&self, buffer: &Buffer) {
        let now_ms = self.facts().progress.mined_ms.unwrap_or(0);
        let mut open = Vec::from_iter(buffer.pending().map(|(id, transaction)| {
            let age_ms = transaction.first.map_or(0, |(first, _)| now_ms - first.time_ms);
            (age_ms, transaction.statements.bytes(), id.xid, &transaction.user)
        }));
        let count = open.len();
        if count > 2 * MAX_TRANSACTIONS {
            open.select_nth_unstable_by_key(MAX_TRANSACTIONS, |&(age_ms, ..)| Reverse(age_ms));
            open[MAX_TRANSACTIONS..].select_nth_unstable_by_key(MAX_TRANSACTIONS, |&(_, bytes, ..)| Reverse(bytes));
            open.truncate(2 * MAX_TRANSACTIONS);
        }
        open.sort_unstable_by_key(|&(age_ms, bytes, ..)| Reverse((age_ms, bytes)));
        let listed = open.into_iter().map(|(age_ms, bytes, xid, user)| OpenTransaction {
            xid: xid.to_string(),
            user: user.clone(),
            age_seconds: seconds(age_ms),
            bytes,
        });
        self.facts().open_transactions = OpenTransactions {
            count,
            memory_bytes: buffer.memory_bytes() as u64,
            disk_bytes: buffer.spill.disk_bytes(),
            listed: listed.collect(),
        };
    }

    pub fn schema_changed(&self, change: &SchemaChange) {
        let kind = serde_json::to_value(change.kind).unwrap_or_default().as_str().unwrap_or_default().to_owned();
        self.metrics.schema_changes.with_label_values(&[&kind]).inc();
        if change.unlogged_rows {
            let table = change.table.as_ref().map_or(&change.object, |table| &table.name);
            self.metrics.unlogged_changes.with_label_values(&[table.label()]).inc();
        }
        match change.kind {
            ChangeKind::Baseline => return,
            ChangeKind::DefaultEdition => {
                self.facts().default_editions.insert(change.object.container.clone(), change.object.name.clone());
            }
            _ => {}
        }
        let TableName { container, owner, name } = &change.object;
        let parts = Vec::from_iter([container, owner, name].into_iter().filter(|part| !part.is_empty()).cloned());
        let ddl = RecentDdl {
            ts_ms: change.ts_ms,
            scn: change.scn,
            kind,
            object: parts.join("."),
            user: change.user.clone(),
            edition: change.edition.clone(),
            statement: change.ddl.as_ref().map(|ddl| statement::without_literals(change.kind, ddl)),
        };
        remember(&mut self.facts().recent_ddl, ddl);
    }
}

/// The same statement comes again when its Kafka transaction has failed.
fn remember(recent: &mut VecDeque<RecentDdl>, ddl: RecentDdl) {
    if !recent.contains(&ddl) {
        recent.push_front(ddl);
        recent.truncate(MAX_DDL);
    }
}
