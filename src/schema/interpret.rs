//! Decides what a DDL statement means for the captured tables.

use super::ddl::{self, Name, Statement};
use super::lexer::{Tokens, tokenize};
use super::{Catalog, ChangeKind, Ddl, Key, SchemaChange, Table};
use crate::model::{Scn, Selection, TableName};

#[derive(Debug)]
pub enum Interpretation {
    Understood(SchemaChange),
    /// Complete but for the definition of `result`, which only Oracle's dictionary can give.
    Unsettled {
        change: SchemaChange,
        result: TableName,
    },
}

/// One entry for each captured object that the statement touches.
pub fn interpret(ddl: &Ddl, commit_scn: Scn, catalog: &Catalog, selection: &Selection) -> Vec<Interpretation> {
    let mut reader = Reader { ddl, commit_scn, catalog, selection, found: vec![] };
    let tokens = tokenize(&ddl.text);
    match ddl::classify(Tokens(&tokens)) {
        Some(statement) => reader.read(statement),
        None => reader.revise(ChangeKind::Alter, reader.filed_under(), |_, _| None),
    }
    reader.found
}

struct Reader<'a> {
    ddl: &'a Ddl,
    commit_scn: Scn,
    catalog: &'a Catalog,
    selection: &'a Selection,
    found: Vec<Interpretation>,
}

impl Reader<'_> {
    fn read(&mut self, statement: Statement) {
        let unchanged = |table, _: &mut SchemaChange| Some(table);
        match statement {
            Statement::CreateTable { table, tokens, if_not_exists } => {
                let name = self.resolve(table);
                if !if_not_exists || self.known(&name).is_none() {
                    self.create(name, tokens);
                }
            }
            Statement::AlterTable(name, tokens) => self.alter(self.resolve(name), tokens),
            Statement::RenameTable(name, new_name) => self.rename(self.resolve(name), new_name),
            Statement::DropTable { table, bin_name } => self.drop(self.resolve(table), bin_name),
            Statement::RestoreTable { table, new_name } => self.restore(self.resolve(table), new_name),
            Statement::Truncate(name) => self.revise(ChangeKind::Truncate, self.resolve(name), unchanged),
            Statement::CreateIndex { index, table, unique_columns } => {
                self.revise(ChangeKind::Alter, self.resolve(table), |mut table, _| {
                    let key = unique_columns.map(|columns| Key { name: Some(index.1), columns, deferrable: false });
                    let is_whole = |key: &Key| key.columns.iter().all(|name| table.position(name).is_some());
                    key.iter().all(is_whole).then_some(())?;
                    table.unique_keys.extend(key);
                    Some(table)
                });
            }
            Statement::RenameIndex(index, new_name) => self.rename_index(self.resolve(index), new_name),
            Statement::CreateEdition(name) => self.edition(ChangeKind::CreateEdition, &name),
            Statement::DropEdition(name) => self.edition(ChangeKind::DropEdition, &name),
            Statement::DefaultEdition(name) => self.edition(ChangeKind::DefaultEdition, &name),
            Statement::Code(name) => {
                let name = self.resolve(name);
                if self.selection.captures_from(&name.owner) {
                    self.found.push(Interpretation::Understood(self.entry(ChangeKind::Code, name)));
                }
            }
            Statement::Other if self.known(&self.filed_under()).is_some() => {
                self.revise(ChangeKind::Alter, self.filed_under(), unchanged);
            }
            Statement::Other => {}
        }
    }

    fn create(&mut self, name: TableName, tokens: Tokens) {
        if self.captures(&name) && !tokens.contains("ORGANIZATION EXTERNAL") {
            let empty = Table { name: name.clone(), objects: vec![self.ddl.origin.object], ..Table::default() };
            let table = ddl::create(empty, tokens, |source| self.known(&self.resolve(source)));
            self.conclude(self.entry(ChangeKind::Create, name.clone()), table, name);
        }
    }

    fn alter(&mut self, name: TableName, mut tokens: Tokens) {
        if tokens.eat("RENAME TO") {
            return match tokens.qualified_name() {
                Some((_, new_name)) => self.rename(name, new_name),
                None => self.revise(ChangeKind::Alter, name, |_, _| None),
            };
        }
        // The other table of an exchange loses and gains rows too, even if this one is not captured.
        let partner = ddl::alter(Table::default(), tokens).and_then(|alteration| alteration.exchanged_with);
        self.revise(ChangeKind::Alter, name, |table, change| {
            let alteration = ddl::alter(table, tokens)?;
            (change.renamed_columns, change.unlogged_rows) = (alteration.renamed_columns, alteration.unlogged_rows);
            Some(alteration.table)
        });
        if let Some(partner) = partner {
            self.revise(ChangeKind::Alter, self.resolve(partner), |table, change| {
                change.unlogged_rows = true;
                Some(table)
            });
        }
    }

    fn rename(&mut self, name: TableName, new_name: String) {
        let result = TableName { name: new_name, ..name.clone() };
        if result.name.starts_with("BIN$") {
            self.drop(name, Some(result.name));
        } else if name.name.starts_with("BIN$") {
            self.restore(name, Some(result.name));
        } else if self.captures(&name) || self.captures(&result) {
            let table = self.known(&name).map(|table| Table { name: result.clone(), ..table.clone() });
            // Under its new name the table has rows that the new topic never saw.
            let change = SchemaChange { unlogged_rows: self.captures(&result), ..self.entry(ChangeKind::Alter, name) };
            self.conclude(change, table, result);
        }
    }

    fn drop(&mut self, name: TableName, bin_name: Option<String>) {
        if self.catalog.current(&name).is_some() {
            self.found
                .push(Interpretation::Understood(SchemaChange { bin_name, ..self.entry(ChangeKind::Drop, name) }));
        }
    }

    fn restore(&mut self, name: TableName, new_name: Option<String>) {
        let dropped = self.catalog.dropped(&name);
        let original = match dropped {
            Some((_, table)) => &table.name.name,
            None if name.name.starts_with("BIN$") => &self.ddl.table,
            None => &name.name,
        };
        let result = TableName { name: new_name.unwrap_or(original.clone()), ..name.clone() };
        if self.captures(&result) && self.catalog.current(&result).is_none() {
            let change = SchemaChange {
                bin_name: dropped.map(|(bin_name, _)| bin_name.to_owned()),
                unlogged_rows: true,
                ..self.entry(ChangeKind::Restore, result.clone())
            };
            self.conclude(
                change,
                dropped.map(|(_, table)| Table { name: result.clone(), ..Table::clone(table) }),
                result,
            );
        }
    }

    fn rename_index(&mut self, index: TableName, new_name: Option<String>) {
        let is_it = |key: &Key| key.name.as_ref() == Some(&index.name);
        let in_schema = |name: &TableName| (&name.container, &name.owner) == (&index.container, &index.owner);
        let Some(table) =
            self.catalog.live().find(|table| in_schema(&table.name) && table.unique_keys.iter().any(is_it))
        else {
            return;
        };
        self.revise(ChangeKind::Alter, table.name.clone(), |mut table, _| {
            let keys: Vec<_> = table.unique_keys.extract_if(.., |key| is_it(key)).collect();
            table
                .unique_keys
                .extend(keys.into_iter().filter_map(|key| Some(Key { name: Some(new_name.clone()?), ..key })));
            Some(table)
        });
    }

    fn edition(&mut self, kind: ChangeKind, name: &str) {
        self.found.push(Interpretation::Understood(self.entry(kind, TableName::new(&self.ddl.container, "", name))));
    }

    /// Records a statement on an existing table. `edit` gives the new definition, if it can.
    fn revise(
        &mut self,
        kind: ChangeKind,
        name: TableName,
        edit: impl FnOnce(Table, &mut SchemaChange) -> Option<Table>,
    ) {
        if self.captures(&name) {
            let mut change = self.entry(kind, name.clone());
            let table = self.known(&name).and_then(|table| edit(table.clone(), &mut change));
            self.conclude(change, table, name);
        }
    }

    fn conclude(&mut self, change: SchemaChange, table: Option<Table>, result: TableName) {
        self.found.push(match table {
            Some(_) => Interpretation::Understood(SchemaChange { table, ..change }),
            None => Interpretation::Unsettled { change, result },
        });
    }

    fn entry(&self, kind: ChangeKind, object: TableName) -> SchemaChange {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        SchemaChange {
            kind,
            scn: self.commit_scn,
            ts_ms: self.ddl.origin.time_ms,
            object,
            ddl: Some(self.ddl.text.clone()),
            user: given(&self.ddl.user),
            edition: given(&self.ddl.edition),
            ..SchemaChange::default()
        }
    }

    fn resolve(&self, (owner, name): Name) -> TableName {
        TableName::new(&self.ddl.container, owner.as_ref().unwrap_or(&self.ddl.owner), &name)
    }

    fn filed_under(&self) -> TableName {
        self.resolve((None, self.ddl.table.clone()))
    }

    fn captures(&self, name: &TableName) -> bool {
        let is_early =
            self.catalog.find(name).is_some_and(|table| self.catalog.predates_capture(table, self.commit_scn));
        !name.name.is_empty() && !is_early && self.selection.captures(&name.owner, &name.name)
    }

    /// Only a captured table's definition is kept up to date.
    fn known(&self, name: &TableName) -> Option<&Table> {
        self.catalog.current(name).filter(|_| self.captures(name)).map(|table| &**table)
    }
}
