//! Compares the topics with what the simulator knows was committed.

use std::collections::{BTreeMap, BTreeSet};

use redotap::model::TableName;
use redotap::schema::Role;
use redotap_sim::{Change, Database, Image, Op};

use crate::{Event, Published};

type Step = (String, Option<Image>, Option<Image>);

/// Every committed change to these owners' tables after `since` is there once, in order and exact.
pub fn assert_history(database: &Database, published: &Published, owner: &str, since: u64) {
    let large = large_columns(published);
    let mut expected: BTreeMap<(TableName, u64, String), (Vec<Step>, bool)> = BTreeMap::new();
    for change in database.history().iter().filter(|change| change.owner == owner && change.commit_scn > since) {
        let table = table_name(database, &change.container, owner, &change.table);
        let (steps, may_be_reordered) =
            expected.entry((table.clone(), change.commit_scn, change.xid.to_lowercase())).or_default();
        let own = steps_of(change, |column| large.contains(&(table.clone(), column.into())));
        *may_be_reordered |= own.len() > 1;
        steps.extend(own);
    }

    let mut found: BTreeMap<_, Vec<Step>> = BTreeMap::new();
    let mut last_commit: BTreeMap<&TableName, u64> = BTreeMap::new();
    for event in &published.events {
        let commit_scn = event.source("commit_scn").parse().unwrap();
        let is_in_order = last_commit.insert(&event.table, commit_scn).is_none_or(|last| last <= commit_scn);
        assert!(is_in_order, "out of commit order: {}", event.line());
        let steps = found.entry((event.table.clone(), commit_scn, event.source("txId").into())).or_default();
        steps.push((event.op.clone(), event.before.clone(), event.after.clone()));
    }

    for (transaction, (mut expected, may_be_reordered)) in expected {
        let mut found = found.remove(&transaction).unwrap_or_default();
        // Where keys change, the order is checked by playing the events back.
        if may_be_reordered {
            expected.sort();
            found.sort();
        }
        let differs = (0..expected.len().max(found.len())).find(|&at| expected.get(at) != found.get(at));
        if let Some(at) = differs {
            panic!(
                "{transaction:?}, event {at} of {} (found {}): {}",
                expected.len(),
                found.len(),
                difference(expected.get(at), found.get(at))
            );
        }
    }
    assert!(found.is_empty(), "published and never committed: {:?}", found.keys());
    play_back(published, false);
}

/// The topics add up to the tables as they are now, and no event contradicts the ones before it.
pub fn assert_tables(database: &Database, published: &Published, owner: &str) {
    let mut state = play_back(published, true);
    for (container, _, name) in database.tables().into_iter().filter(|(_, found, _)| found == owner) {
        let table = table_name(database, &container, owner, &name);
        let mut expected = database.rows(&container, owner, &name);
        let Rows { keyed, keyless } = state.remove(&table).unwrap_or_default();
        let mut found: Vec<_> = keyed.into_values().chain(keyless).collect();
        assert_eq!(found.len(), expected.len(), "rows of {table}");
        // A row last published before some DDL has the columns of that time.
        let columns: BTreeSet<_> = expected
            .iter()
            .take(1)
            .flat_map(|row| row.keys().cloned())
            .filter(|column| found.iter().all(|row| row.contains_key(column)))
            .collect();
        for rows in [&mut expected, &mut found] {
            rows.iter_mut().for_each(|row| row.retain(|column, _| columns.contains(column)));
            rows.sort();
        }
        if let Some((expected, found)) = expected.into_iter().zip(found).find(|(expected, found)| expected != found) {
            panic!(
                "a row of {table}: {}",
                difference(Some(&("".into(), None, Some(expected))), Some(&("".into(), None, Some(found))))
            );
        }
    }
}

#[derive(Default)]
struct Rows {
    keyed: BTreeMap<Vec<u8>, Image>,
    keyless: Vec<Image>,
}

/// `is_complete`: the topics hold every row from its beginning.
fn play_back(published: &Published, is_complete: bool) -> BTreeMap<TableName, Rows> {
    let mut tables: BTreeMap<TableName, Rows> = BTreeMap::new();
    let mut deleted = BTreeSet::new();
    for event in &published.events {
        let rows = tables.entry(event.table.clone()).or_default();
        let Event { op, before, after, .. } = event;
        match &event.raw.key {
            _ if op == "t" => *rows = Rows::default(),
            Some(key) => {
                let was_there = rows.keyed.remove(key).is_some();
                let is_known = is_complete || was_there || deleted.contains(&(&event.table, key));
                assert!(
                    !is_known || was_there == matches!(&**op, "u" | "d"),
                    "the key was {}there before {}",
                    if was_there { "" } else { "not " },
                    event.line()
                );
                assert_eq!(event.has_tombstone, op == "d", "{}", event.line());
                rows.keyed.extend(after.clone().map(|after| (key.clone(), after)));
                deleted.insert((&event.table, key));
            }
            None => {
                if let Some(before) = before {
                    let agreeing =
                        |row: &Image| before.iter().filter(|(column, value)| row.get(*column) == Some(value)).count();
                    let is_it = |row: &Image| {
                        before.iter().all(|(column, value)| row.get(column).is_none_or(|held| held == value))
                    };
                    let at = (0..rows.keyless.len())
                        .filter(|&at| is_it(&rows.keyless[at]))
                        .max_by_key(|&at| agreeing(&rows.keyless[at]));
                    assert!(at.is_some() || !is_complete, "no such row before {}", event.line());
                    at.map(|at| rows.keyless.remove(at));
                }
                rows.keyless.extend(after.clone());
            }
        }
    }
    tables
}

fn steps_of(change: &Change, is_large: impl Fn(&str) -> bool) -> Vec<Step> {
    let mut before = change.before.clone();
    before.iter_mut().for_each(|row| row.retain(|column, _| !is_large(column)));
    let after = change.after.clone();
    let changes_key = change
        .key
        .iter()
        .any(|column| before.as_ref().map(|row| &row[column]) != after.as_ref().map(|row| &row[column]));
    match change.op {
        Op::Update if changes_key || change.moved => vec![("d".into(), before, None), ("c".into(), None, after)],
        Op::Update => vec![("u".into(), before, after)],
        Op::Insert => vec![("c".into(), None, after)],
        Op::Delete => vec![("d".into(), before, None)],
        Op::Truncate => vec![("t".into(), None, None)],
    }
}

/// Their old values are never published.
fn large_columns(published: &Published) -> BTreeSet<(TableName, String)> {
    let tables = published.changes.iter().filter_map(|change| change.table.as_ref());
    let columns = tables.flat_map(|table| table.columns.iter().map(move |column| (table, column)));
    let large = columns.filter(|(_, column)| column.role == Role::Stored && column.kind.is_large());
    large.map(|(table, column)| (table.name.clone(), column.name.clone())).collect()
}

fn table_name(database: &Database, container: &str, owner: &str, name: &str) -> TableName {
    let has_pdbs =
        matches!(database.options().topology, redotap_sim::Topology::Cdb(_) | redotap_sim::Topology::RdsCdb(_));
    TableName::new(if has_pdbs { container } else { "" }, owner, name)
}

fn difference(expected: Option<&Step>, found: Option<&Step>) -> String {
    let short = |text: String| text.chars().take(200).collect::<String>();
    let (Some(expected), Some(found)) = (expected, found) else {
        return format!("expected {}, found {}", short(format!("{expected:?}")), short(format!("{found:?}")));
    };
    let mut differences = format!("expected `{}`, found `{}`", expected.0, found.0);
    for (side, expected, found) in [("before", &expected.1, &found.1), ("after", &expected.2, &found.2)] {
        let (expected, found) = (expected.clone().unwrap_or_default(), found.clone().unwrap_or_default());
        for column in expected
            .keys()
            .chain(found.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|column| expected.get(*column) != found.get(*column))
        {
            let [expected, found] = [&expected, &found].map(|row| short(format!("{:?}", row.get(column))));
            differences += &format!("; {side}.{column} should be {expected}, is {found}");
        }
    }
    differences
}
