//! The rows of one table, in all their versions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::SessionId;
use super::catalog::{ColumnId, Table};
use crate::{Scn, Value};

/// Values by column id; `None` or missing where the row is older than the column.
pub(crate) type Row = Arc<[Option<Value>]>;

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    /// Stays with the row for life, unlike its key and its ROWID.
    pub identity: u64,
    pub slot: u32,
    pub row: Row,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Pending(SessionId),
    Committed(Scn),
}

#[derive(Clone, Copy)]
pub(crate) enum Reader {
    /// Committed rows and the session's own changes.
    Session(SessionId),
    AsOf(Scn),
}

impl Reader {
    pub const COMMITTED: Self = Self::AsOf(Scn::MAX);
}

/// Holds the key of every version, so a reader checks each entry against the version it sees.
pub(crate) struct Index {
    pub columns: Vec<ColumnId>,
    entries: BTreeSet<(Vec<Value>, u64)>,
}

#[derive(Default)]
pub(crate) struct TableData {
    rows: BTreeMap<u64, Vec<(State, Option<Stored>)>>,
    pub indexes: Vec<Index>,
    free_slots: Vec<u32>,
    slots: u32,
    /// Rows with a version that the commit at this SCN replaced.
    replaced: VecDeque<(Scn, u64)>,
    pub last_identity_value: u64,
}

pub(crate) fn key_of(columns: &[ColumnId], row: &Row) -> Vec<Value> {
    columns.iter().map(|id| row.get(*id).cloned().flatten().unwrap_or_default()).collect()
}

impl TableData {
    /// Makes the indexes match the table's keys.
    pub fn index_keys(&mut self, table: &Table) {
        self.indexes.retain(|index| table.keys.iter().any(|key| key.columns == index.columns));
        for key in &table.keys {
            if self.indexes.iter().all(|index| index.columns != key.columns) {
                let versions = self.rows.values().flatten().flat_map(|(_, stored)| stored);
                let entries = versions.map(|stored| (key_of(&key.columns, &stored.row), stored.identity)).collect();
                self.indexes.push(Index { columns: key.columns.clone(), entries });
            }
        }
    }

    pub fn take_slot(&mut self) -> u32 {
        self.free_slots.pop().unwrap_or_else(|| {
            self.slots += 1;
            self.slots - 1
        })
    }

    pub fn free_slot(&mut self, slot: u32) {
        self.free_slots.push(slot);
    }

    pub fn get(&self, identity: u64, reader: Reader) -> Option<&Stored> {
        let seen = self.rows.get(&identity)?.iter().rfind(|(state, _)| match (*state, reader) {
            (State::Pending(writer), Reader::Session(session)) => writer == session,
            (State::Pending(_), Reader::AsOf(_)) => false,
            (State::Committed(scn), Reader::AsOf(limit)) => scn <= limit,
            (State::Committed(_), Reader::Session(_)) => true,
        });
        seen?.1.as_ref()
    }

    pub fn visible(&self, reader: Reader) -> impl Iterator<Item = &Stored> {
        self.rows.keys().filter_map(move |identity| self.get(*identity, reader))
    }

    /// The rows whose keys lie in the inclusive `ranges`, in key order.
    pub fn in_ranges<'a>(
        &'a self,
        index: &'a Index,
        mut ranges: Vec<(Vec<Value>, Vec<Value>)>,
        reader: Reader,
    ) -> impl Iterator<Item = &'a Stored> {
        ranges.sort();
        ranges.dedup_by(|(first, last), (_, reached)| {
            let overlaps = first <= reached;
            if overlaps && last > reached {
                std::mem::swap(last, reached);
            }
            overlaps
        });
        let entries = ranges
            .into_iter()
            .flat_map(|(first, last)| index.entries.range((first, 0)..).take_while(move |(key, _)| *key <= last));
        entries.filter_map(move |(key, identity)| {
            self.get(*identity, reader).filter(|stored| key_of(&index.columns, &stored.row) == *key)
        })
    }

    pub fn is_locked_against(&self, identity: u64, session: SessionId) -> bool {
        let last = self.rows.get(&identity).and_then(|versions| versions.last());
        matches!(last, Some((State::Pending(writer), _)) if *writer != session)
    }

    /// The other rows that have, or once had, the key of `stored`.
    pub fn rivals(&self, columns: &[ColumnId], stored: &Stored) -> Vec<u64> {
        let key = key_of(columns, &stored.row);
        let index = self.indexes.iter().find(|index| index.columns == columns).expect("every key has an index");
        let same = index.entries.range((key.clone(), 0)..).take_while(|(other, _)| *other == key);
        same.map(|(_, identity)| *identity).filter(|identity| *identity != stored.identity).collect()
    }

    pub fn write(&mut self, identity: u64, session: SessionId, stored: Option<Stored>) {
        for (index, stored) in self.indexes.iter_mut().zip(stored.iter().cycle()) {
            index.entries.insert((key_of(&index.columns, &stored.row), identity));
        }
        self.rows.entry(identity).or_insert_with(|| Vec::with_capacity(1)).push((State::Pending(session), stored));
    }

    pub fn undo(&mut self, identity: u64) {
        let last = self.rows[&identity].len() - 1;
        self.forget(identity, last..last + 1);
    }

    pub fn commit(&mut self, identity: u64, scn: Scn) {
        let versions = self.rows.get_mut(&identity).expect("the row was written");
        for (state, _) in versions.iter_mut().rev().take_while(|(state, _)| matches!(state, State::Pending(_))) {
            *state = State::Committed(scn);
        }
        if versions.len() > 1 {
            self.replaced.push_back((scn, identity));
        }
    }

    /// Drops the versions that no reader at or after `floor` can see.
    pub fn expire(&mut self, floor: Scn) {
        while let Some((_, identity)) = self.replaced.pop_front_if(|(scn, _)| *scn <= floor) {
            let Some(versions) = self.rows.get(&identity) else {
                continue;
            };
            let old = versions
                .iter()
                .take_while(|(state, _)| matches!(state, State::Committed(scn) if *scn <= floor))
                .count();
            let is_alive = old > 0 && versions[old - 1].1.is_some();
            self.forget(identity, 0..old - usize::from(is_alive));
        }
    }

    /// Drops the versions committed after `scn`.
    pub fn rewind(&mut self, scn: Scn) {
        for identity in self.rows.keys().copied().collect::<Vec<_>>() {
            let versions = &self.rows[&identity];
            let kept =
                versions.iter().take_while(|(state, _)| matches!(state, State::Committed(at) if *at <= scn)).count();
            self.forget(identity, kept..versions.len());
        }
        self.free_slots.clear();
        self.replaced.retain(|(at, _)| *at <= scn);
    }

    fn forget(&mut self, identity: u64, range: std::ops::Range<usize>) {
        let versions = self.rows.get_mut(&identity).expect("the row was written");
        let gone: Vec<_> = versions.drain(range).filter_map(|(_, stored)| stored).collect();
        for index in &mut self.indexes {
            for key in gone.iter().map(|stored| key_of(&index.columns, &stored.row)) {
                if versions.iter().rev().flat_map(|(_, kept)| kept).all(|kept| key_of(&index.columns, &kept.row) != key)
                {
                    index.entries.remove(&(key, identity));
                }
            }
        }
        if versions.is_empty() {
            self.rows.remove(&identity);
        }
    }
}
