//! Compares the topics with what the simulator knows was committed.

mod play_back;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use play_back::{Rows, play_back};
use redotap::model::{TableName, TaskKind};
use redotap::schema::ChangeKind;
use redotap_sim::Database;
use steps::{Steps, difference};

use crate::Published;

/// Every committed change to this owner's tables after `since` is there once, in order and exact.
///
/// Loaded rows and corrections are no part of that history. A change on a `.partial` topic is, with the
/// columns that it holds. While a table is being loaded, changes may be left out.
pub fn assert_history(database: &Database, published: &Published, owner: &str, since: u64) {
    let large = large_columns(published);
    let mut transactions: BTreeMap<(TableName, u64, String), Steps> = BTreeMap::new();
    for change in database.history().iter().filter(|change| change.owner == owner && change.commit_scn > since) {
        let table = table_name(database, &change.container, owner, &change.table);
        let is_large = |column: &str| large.contains(&(&table, column));
        let id = (table.clone(), change.commit_scn, change.xid.to_lowercase());
        transactions.entry(id).or_default().expect(change, is_large);
    }

    let mut last_commit: BTreeMap<&TableName, u64> = BTreeMap::new();
    for event in published.in_order().into_iter().filter(|event| !event.is_snapshot()) {
        let commit_scn = event.source("commit_scn").parse().unwrap();
        let is_in_order = last_commit.insert(&event.table, commit_scn).is_none_or(|last| last <= commit_scn);
        assert!(is_in_order, "out of commit order: {}", event.line());
        let steps = transactions.get_mut(&(event.table.clone(), commit_scn, event.source("txId").into()));
        steps
            .unwrap_or_else(|| {
                panic!("published and never committed: {:.300} in {}", event.line(), event.envelope["source"])
            })
            .find(event);
    }

    let (loads, mut truncates) = (loads(published), vec![]);
    for ((table, commit_scn, xid), steps) in transactions {
        let is_loading = loads.iter().any(|(loaded, span)| **loaded == table && span.contains(&commit_scn));
        if steps.is_truncate_by_keys() {
            truncates.push((table, commit_scn));
        } else if let Some(problem) = steps.mismatch(is_loading) {
            panic!("{table}, transaction {xid} at SCN {commit_scn}: {problem}");
        }
    }
    play_back(published, false, &truncates);
}

/// The topics add up to the tables as they are now, and no event contradicts the ones before it.
pub fn assert_tables(database: &Database, published: &Published, owner: &str) {
    let (mut state, large) = (play_back(published, true, &[]), large_columns(published));
    for (container, _, name) in database.tables().into_iter().filter(|(_, found, _)| found == owner) {
        let table = table_name(database, &container, owner, &name);
        let mut expected = database.rows(&container, owner, &name);
        let Rows { keyed, keyless, had_twins, .. } = state.remove(&table).unwrap_or_default();
        let mut found: Vec<_> = keyed.into_values().chain(keyless).collect();
        assert_eq!(found.len(), expected.len(), "rows of {table}");
        // A row last published before some DDL has the columns of that time.
        let columns: BTreeSet<_> = expected
            .iter()
            .take(1)
            .flat_map(|row| row.keys().cloned())
            .filter(|column| found.iter().all(|row| row.contains_key(column)))
            .filter(|column| !had_twins || !large.contains(&(&table, column)))
            .collect();
        for rows in [&mut expected, &mut found] {
            rows.iter_mut().for_each(|row| row.retain(|column, _| columns.contains(column)));
            rows.sort();
        }
        if let Some((expected, found)) = expected.into_iter().zip(found).find(|(expected, found)| expected != found) {
            panic!("a row of {table}{}", difference("row", &expected, &found));
        }
    }
}

/// From the SCN at which a table's capture began, to the first position stored without a load of it.
fn loads(published: &Published) -> Vec<(&TableName, RangeInclusive<u64>)> {
    let mut known = BTreeSet::new();
    let arrivals = published.changes.iter().filter_map(|change| {
        let name = &change.table.as_ref()?.name;
        let is_renamed_in = *name != change.object && !known.contains(&change.object);
        known.insert(name);
        (change.kind == ChangeKind::Baseline || is_renamed_in).then_some((name, change.scn))
    });
    let spans = arrivals.map(|(name, start)| {
        let mut later = published.checkpoints.iter().filter(|it| it.position.delivered.scn >= start);
        let done = later.find(|it| !it.tasks.iter().any(|task| task.kind == TaskKind::Load && task.table == *name));
        (name, start.0..=done.map_or(u64::MAX, |it| it.position.delivered.scn.0))
    });
    spans.collect()
}

/// Their old values are never published.
fn large_columns(published: &Published) -> BTreeSet<(&TableName, &str)> {
    let tables = published.changes.iter().filter_map(|change| change.table.as_ref());
    let columns = tables.flat_map(|table| table.stored().map(move |(_, column)| (table, column)));
    let large = columns.filter(|(_, column)| column.kind.is_large() || column.kind.is_long());
    large.map(|(table, column)| (&table.name, &*column.name)).collect()
}

fn table_name(database: &Database, container: &str, owner: &str, name: &str) -> TableName {
    let has_pdbs =
        matches!(database.options().topology, redotap_sim::Topology::Cdb(_) | redotap_sim::Topology::RdsCdb(_));
    TableName::new(if has_pdbs { container } else { "" }, owner, name)
}
