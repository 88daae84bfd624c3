//! Work on a table's existing rows. It is stored with the position, so it survives a restart.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Cell, Change, Image, Op, Origin, TableName};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    /// Fills a new topic. Changes to keys that it has not reached are left out, since its rows show them.
    Load,
    /// Publishes every row again, and deletes the keys that no longer exist.
    Reload,
    /// Publishes the keys on which topic and table differ.
    Repair,
    /// The same, but for rows that the topic is not expected to hold.
    Correct,
    /// Publishes the keys of changes that could not be completed.
    Refresh,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub table: TableName,
    pub kind: TaskKind,
    /// The last key that is done, a value for each column in hex. Empty at the start.
    pub through: Vec<String>,
    /// How many rows are done.
    pub rows: i64,
    /// For a refresh: the `source.position` of the first change that is not done.
    pub since: i64,
}

impl TaskKind {
    pub const ALL: [Self; 5] = [Self::Load, Self::Reload, Self::Repair, Self::Correct, Self::Refresh];
}

impl Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Task {
    pub fn new(table: TableName, kind: TaskKind) -> Self {
        Self { table, kind, through: vec![], rows: 0, since: 0 }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.kind == other.kind && self.table == other.table
    }

    pub fn reach(&mut self, key: &[usize], row: Image) {
        self.through = key.iter().map(|&at| const_hex::encode(row.value(at).unwrap_or_default())).collect();
    }

    /// `through`, in the new image of a row that has so many columns.
    pub fn last_key(&self, key: &[usize], columns: usize) -> Option<Change> {
        (!key.is_empty() && key.len() == self.through.len()).then_some(())?;
        let mut row = Change::default();
        row.reset(Op::Read, Origin::default(), columns);
        for (&at, hex) in key.iter().zip(&self.through) {
            row.after[at] = if hex.is_empty() { Cell::Null } else { row.store(&const_hex::decode(hex).ok()?) };
        }
        Some(row)
    }
}
