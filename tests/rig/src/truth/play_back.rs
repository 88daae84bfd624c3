//! Applies the events as a consumer would, and checks that each fits the ones before it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use redotap::model::TableName;
use redotap::schema::SchemaChange;
use redotap_sim::Image;

use crate::{Event, Published};

#[derive(Default)]
pub struct Rows {
    pub keyed: BTreeMap<String, Image>,
    pub keyless: Vec<Image>,
    /// A change was to one of several keyless rows that differ only in LOBs, which no `before` holds.
    pub had_twins: bool,
    /// The keys that events have named.
    seen: BTreeSet<String>,
    /// The keys whose last change went to the `.partial` topic. The empty one stands for a keyless table.
    gaps: BTreeSet<String>,
}

/// `is_complete`: the topics hold every row from its beginning. `truncates` have no `t` record, and
/// must leave no key.
pub fn play_back(
    published: &Published,
    is_complete: bool,
    truncates: &[(TableName, u64)],
) -> BTreeMap<TableName, Rows> {
    let mut tables: BTreeMap<TableName, Rows> = BTreeMap::new();
    let mut truncates = truncates.to_vec();
    let assert_empty = |rows: Option<&Rows>, (table, scn): (TableName, u64)| {
        assert!(
            rows.is_none_or(|rows| rows.keyed.is_empty() && rows.keyless.is_empty()),
            "rows of {table} outlive the TRUNCATE at SCN {scn}"
        );
    };
    let unlogged: Vec<_> = published.changes.iter().filter(|change| moves_rows(change)).collect();
    // Replacing a table without a key can be cut short, and is then done again.
    let replacements = Vec::from_iter(published.events.iter().filter(|event| event.op == "t" && event.is_snapshot()));
    for event in published.in_order() {
        let is_replaced =
            |side| replacements.iter().any(|t| t.table == event.table && t.position().cmp(&event.position()) == side);
        let is_whole = !is_replaced(Ordering::Less) || !is_replaced(Ordering::Greater);
        let rows = tables.entry(event.table.clone()).or_default();
        let scn: u64 = event.source("commit_scn").parse().unwrap_or(0);
        for truncate in
            truncates.extract_if(.., |(table, at)| *table == event.table && *at < scn && event.after.is_some())
        {
            assert_empty(Some(rows), truncate);
        }
        let has_moved = |change: &&SchemaChange| {
            change.scn.0 <= scn && change.table.as_ref().is_some_and(|table| table.name == event.table)
        };
        rows.apply(event, is_complete, is_whole && !event.is_snapshot() && !unlogged.iter().any(has_moved));
    }
    truncates.into_iter().for_each(|truncate| assert_empty(tables.get(&truncate.0), truncate));
    tables
}

/// Whether rows came or went with no event, until their repair. A new default changes only their values.
fn moves_rows(change: &SchemaChange) -> bool {
    change.unlogged_rows && !change.ddl.as_ref().is_some_and(|ddl| ddl.to_uppercase().contains(" DEFAULT "))
}

impl Rows {
    fn apply(&mut self, event: &Event, is_complete: bool, must_fit: bool) {
        // By its values, since a `.partial` topic has a key schema of its own.
        let key: String =
            event.key.as_object().iter().flat_map(|key| key.values()).map(|it| format!("{it},")).collect();
        if event.op == "t" {
            *self = Self::default();
        } else if event.is_partial() {
            self.gaps.insert(key);
        } else if key.is_empty() {
            let was_there = event.before.as_ref().is_none_or(|before| self.remove_keyless(before));
            assert!(
                was_there || !is_complete || !must_fit || !self.gaps.is_empty(),
                "no such row before {}",
                event.line()
            );
            self.keyless.extend(event.after.clone());
        } else {
            let was_there = self.keyed.remove(&key).is_some();
            let is_known = (!self.seen.insert(key.clone()) | is_complete) & !self.gaps.remove(&key);
            assert!(
                !must_fit || !is_known || was_there == matches!(&*event.op, "u" | "d"),
                "the key was {}there before {}",
                if was_there { "" } else { "not " },
                event.line()
            );
            assert_eq!(event.has_tombstone, event.op == "d", "{}", event.line());
            self.keyed.extend(event.after.clone().map(|after| (key, after)));
        }
    }

    /// Rows may have been published with fewer columns than the table now has.
    fn remove_keyless(&mut self, before: &Image) -> bool {
        let agreeing = |row: &Image| before.iter().filter(|(column, value)| row.get(*column) == Some(value)).count();
        let is_it = |row: &Image| before.iter().all(|(column, value)| row.get(column).is_none_or(|held| held == value));
        let candidates = (0..self.keyless.len()).filter(|&at| is_it(&self.keyless[at]));
        let first = candidates.clone().next();
        self.had_twins |= candidates.clone().any(|at| Some(&self.keyless[at]) != first.map(|at| &self.keyless[at]));
        candidates.max_by_key(|&at| agreeing(&self.keyless[at])).map(|at| self.keyless.remove(at)).is_some()
    }
}
