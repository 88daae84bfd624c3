//! Every version of every captured table, built by applying the schema history in order.
//!
//! A running connector and a restarted one go through the same `apply`, so they cannot disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::history::Rename;
use super::{ChangeKind, SchemaChange, Table};
use crate::model::{Scn, Selection, TableName};

/// A table through all its versions and names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableRef(pub u32);

#[derive(Default)]
pub struct Catalog {
    tables: Vec<Lineage>,
    by_name: HashMap<TableName, TableRef>,
    by_object: HashMap<(String, u32), TableRef>,
    /// The tables that have given up each name, and when. Oldest first.
    former: HashMap<TableName, Vec<(Scn, TableRef)>>,
    /// Oldest first, each under its name in the bin.
    recycle_bin: Vec<(String, TableRef)>,
    editions: BTreeSet<(String, String)>,
    default_editions: BTreeMap<String, String>,
}

struct Lineage {
    name: TableName,
    /// Each with the SCN from which it holds. Empty while only the name is known.
    versions: Vec<(Scn, Arc<Table>)>,
    captured_after: Scn,
    renames: Vec<Rename>,
}

impl Catalog {
    pub fn find(&self, name: &TableName) -> Option<TableRef> {
        self.by_name.get(name).copied()
    }

    /// The table that had a name at an SCN and has given it up since. A restart reads such rows again.
    pub fn find_former(&self, name: &TableName, scn: Scn) -> Option<TableRef> {
        self.former.get(name)?.iter().find(|(until, _)| scn < *until).map(|(_, table)| *table)
    }

    pub fn find_object(&self, container: &str, object: u32) -> Option<TableRef> {
        self.by_object.get(&(container.to_owned(), object)).copied()
    }

    /// Reserves a name. The rows of CREATE TABLE AS SELECT come before its definition.
    pub fn expect(&mut self, name: &TableName) -> TableRef {
        self.find(name).unwrap_or_else(|| {
            let table = TableRef(self.tables.len() as u32);
            self.tables.push(Lineage { name: name.clone(), versions: vec![], captured_after: Scn(0), renames: vec![] });
            self.by_name.insert(name.clone(), table);
            table
        })
    }

    /// Stands for a table that only its object id names, until the DDL that creates it.
    pub fn unborn(container: &str, object: u32) -> TableName {
        TableName::new(container, "", &object.to_string())
    }

    /// Lets the rows held under an unborn name be read as those of the table it turned out to be part of.
    pub fn alias(&mut self, unborn: TableRef, table: TableRef, object: u32) {
        self.tables[unborn.0 as usize].versions = self.lineage(table).versions.clone();
        self.by_name.remove(&self.name(unborn).clone());
        self.learn_object(table, object);
    }

    pub fn learn_object(&mut self, table: TableRef, object: u32) {
        if object != 0 {
            self.by_object.insert((self.name(table).container.clone(), object), table);
        }
    }

    pub fn name(&self, table: TableRef) -> &TableName {
        &self.lineage(table).name
    }

    /// Every name that the table has had, the latest first.
    pub fn names(&self, table: TableRef) -> impl Iterator<Item = &TableName> {
        self.lineage(table).versions.iter().rev().map(|(_, version)| &version.name)
    }

    /// A column's name, and those that renames have led to it.
    pub fn column_names<'a>(&'a self, table: TableRef, name: &'a str) -> Vec<&'a str> {
        self.lineage(table).renames.iter().rev().fold(vec![name], |mut names, rename| {
            names.extend(names.contains(&&*rename.to).then_some(&*rename.from));
            names
        })
    }

    /// The version that a change at this SCN was written under.
    pub fn version(&self, table: TableRef, scn: Scn) -> Option<&Arc<Table>> {
        let versions = &self.lineage(table).versions;
        versions.iter().rfind(|(since, _)| *since <= scn).or(versions.first()).map(|(_, version)| version)
    }

    pub fn current(&self, name: &TableName) -> Option<&Arc<Table>> {
        self.version(self.find(name)?, Scn::MAX)
    }

    /// Whether a commit at this SCN came before capture of the table began.
    pub fn predates_capture(&self, table: TableRef, commit_scn: Scn) -> bool {
        commit_scn <= self.lineage(table).captured_after
    }

    /// The tables that exist now, in no order.
    pub fn live(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.by_name.values().filter_map(|&table| self.version(table, Scn::MAX))
    }

    pub fn captured<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a TableName> {
        self.live().map(|table| &table.name).filter(|name| selection.captures(&name.owner, &name.name))
    }

    /// The table that was dropped last under this name, or lies in the bin under it.
    pub fn dropped(&self, name: &TableName) -> Option<(&str, &Arc<Table>)> {
        let (bin_name, table) = self.recycle_bin.iter().rfind(|(bin_name, table)| {
            let original = self.name(*table);
            (&original.container, &original.owner) == (&name.container, &name.owner)
                && [bin_name, &original.name].contains(&&name.name)
        })?;
        Some((bin_name, self.version(*table, Scn::MAX)?))
    }

    pub fn editions(&self, container: &str) -> impl Iterator<Item = &String> {
        self.editions.iter().filter(move |(holder, _)| holder == container).map(|(_, edition)| edition)
    }

    /// By container.
    pub fn default_editions(&self) -> &BTreeMap<String, String> {
        &self.default_editions
    }

    pub fn apply(&mut self, change: &SchemaChange) {
        let object = &change.object;
        let edition = || (object.container.clone(), object.name.clone());
        let is_renamed = change.table.as_ref().is_some_and(|table| table.name != *object);
        if let Some(table) = self.find(object).filter(|_| is_renamed || change.kind == ChangeKind::Drop) {
            self.former.entry(object.clone()).or_default().push((change.scn, table));
        }
        match change.kind {
            ChangeKind::CreateEdition => drop(self.editions.insert(edition())),
            ChangeKind::DropEdition => drop(self.editions.remove(&edition())),
            ChangeKind::DefaultEdition => self.default_editions.extend([edition()]),
            ChangeKind::Drop => {
                let table = self.by_name.remove(object);
                self.recycle_bin.extend(change.bin_name.clone().zip(table));
            }
            ChangeKind::Restore => self.recycle_bin.retain(|(bin_name, _)| Some(bin_name) != change.bin_name.as_ref()),
            ChangeKind::Baseline | ChangeKind::Create if self.current(object).is_some() => {
                self.by_name.remove(object);
            }
            _ => {}
        }
        if let Some(definition) = &change.table {
            self.add_version(change, definition);
        }
    }

    fn add_version(&mut self, change: &SchemaChange, definition: &Table) {
        let unborn = definition
            .objects
            .iter()
            .find_map(|&object| self.by_name.remove(&Self::unborn(&change.object.container, object)));
        let table = unborn.filter(|_| change.kind == ChangeKind::Create).unwrap_or_else(|| self.expect(&change.object));
        self.by_name.remove(&change.object);
        self.by_name.insert(definition.name.clone(), table);
        let lineage = &mut self.tables[table.0 as usize];
        lineage.name = definition.name.clone();
        lineage.renames.extend_from_slice(&change.renamed_columns);
        if change.kind == ChangeKind::Baseline {
            lineage.captured_after = change.scn;
        }
        match lineage.versions.last_mut() {
            // A redefinition is dated by a row, and a transaction that commits later may hold an earlier one.
            Some((since, last)) if **last == *definition => *since = change.scn.min(*since),
            _ => lineage.versions.push((change.scn, Arc::new(definition.clone()))),
        }
        for &object in &definition.objects {
            self.learn_object(table, object);
        }
    }

    fn lineage(&self, table: TableRef) -> &Lineage {
        &self.tables[table.0 as usize]
    }
}
