//! ALTER TABLE.

use super::element::{ColumnClause, add_constraints, is_constraint, is_typed_column};
use crate::schema::history::Rename;
use crate::schema::lexer::Tokens;
use crate::schema::{Column, ColumnType, Key, Role, Table};

pub struct Alteration {
    pub table: Table,
    pub renamed_columns: Vec<Rename>,
    pub unlogged_rows: bool,
    /// The table that a partition was exchanged with.
    pub exchanged_with: Option<super::Name>,
}

/// Stands for the name of a key that may or may not have been renamed.
const UNKNOWN_NAME: &str = "?";

const PARTITIONS: &[&str] = &["PARTITION", "PARTITIONS", "SUBPARTITION", "SUBPARTITIONS"];

/// What may follow ADD, MODIFY or DROP without touching a column.
const STORAGE: &[&str] = &[
    "OVERFLOW",
    "DEFAULT ATTRIBUTES",
    "CLUSTERING",
    "NESTED TABLE",
    "VARRAY",
    "OPAQUE TYPE",
    "ROW ACCESS",
    "NONPARTITIONED",
];

/// Statements that begin so leave columns, keys and name alone.
const HARMLESS: &[&str] = &[
    "MOVE",
    "SHRINK",
    "SPLIT",
    "MERGE",
    "COALESCE",
    "ALLOCATE",
    "DEALLOCATE",
    "UPGRADE",
    "SET",
    "MINIMIZE",
    "NOMINIMIZE",
];

/// Properties that may be followed by further clauses.
const PROPERTIES: &[&str] = &[
    "ENABLE",
    "DISABLE",
    "PCTFREE",
    "PCTUSED",
    "INITRANS",
    "MAXTRANS",
    "STORAGE",
    "LOGGING",
    "NOLOGGING",
    "CACHE",
    "NOCACHE",
    "COMPRESS",
    "NOCOMPRESS",
    "PARALLEL",
    "NOPARALLEL",
    "INMEMORY",
    "NO",
    "READ",
    "ROW",
    "COLUMN STORE",
    "RESULT_CACHE",
    "FLASHBACK",
    "ILM",
    "MONITORING",
    "NOMONITORING",
    "DEFAULT COLLATION",
    "MEMOPTIMIZE",
    "ANNOTATIONS",
    "REKEY",
    "INDEXING",
    "OVERFLOW",
    "MAPPING",
    "NOMAPPING",
    "PCTTHRESHOLD",
    "FOR STAGING",
    "NOT FOR STAGING",
    "FILESYSTEM_LIKE_LOGGING",
];

/// Applies the clauses that follow the table's name.
pub fn alter(table: Table, mut tokens: Tokens) -> Option<Alteration> {
    let mut alteration = Alteration { table, renamed_columns: vec![], unlogged_rows: false, exchanged_with: None };
    while !tokens.is_empty() {
        let start = tokens;
        tokens.skip();
        let rest = tokens.take_until(begins_clause);
        let clause = Tokens(&start.0[..start.0.len() - tokens.0.len()]);
        if rest.at_any(PARTITIONS) {
            (!is_typed_column(rest)).then_some(())?;
            // Partition maintenance stands alone, and its tail has ADD and DROP of its own.
            alteration.maintain_partitions(start);
            break;
        }
        alteration.apply(clause)?;
    }
    Some(alteration)
}

fn begins_clause(tokens: &Tokens) -> bool {
    let mut rest = *tokens;
    rest.eat_any(&["ADD", "MODIFY", "DROP", "SET UNUSED", "RENAME"])
        && (!rest.at_any(&["INDEX", "IDENTITY", "STORAGE", "POLICY", "DOMAIN"]) || is_typed_column(rest))
}

impl Alteration {
    fn maintain_partitions(&mut self, mut clause: Tokens) {
        self.unlogged_rows = clause.at_any(&["DROP", "TRUNCATE", "EXCHANGE"]) || clause.contains("INCLUDING ROWS");
        self.table.partitioned = true;
        if clause.skip_past("WITH TABLE") {
            self.exchanged_with = clause.qualified_name();
        }
    }

    fn apply(&mut self, mut clause: Tokens) -> Option<()> {
        if clause.eat("ADD") {
            elements(clause).try_for_each(|item| self.add(item))
        } else if clause.eat("MODIFY") {
            elements(clause).try_for_each(|item| self.modify(item))
        } else if clause.eat("DROP") {
            self.drop(clause)
        } else if clause.eat("SET UNUSED") {
            column_names(clause)?.iter().try_for_each(|name| self.set_unused(name))
        } else if clause.eat("RENAME") {
            self.rename(clause)
        } else if clause.eat("ROW ARCHIVAL") {
            let (name, kind) = ("ORA_ARCHIVE_STATE", ColumnType::Text { length: 4000, fixed: false, national: false });
            self.table.position(name).is_none().then_some(())?;
            self.table.segments_known = false; // its default brings a guard column
            self.table.append(Column::new(name.into(), kind, Role::Hidden));
            Some(())
        } else if clause.eat("NO ROW ARCHIVAL") {
            self.remove(|column| column.name == "ORA_ARCHIVE_STATE");
            Some(())
        } else {
            self.unlogged_rows |= clause.contains("INCLUDING ROWS");
            let is_harmless = clause.at_any(HARMLESS) || clause.at_any(PROPERTIES);
            (is_harmless && !clause.contains("ROW ARCHIVAL")).then_some(())
        }
    }

    fn add(&mut self, item: Tokens) -> Option<()> {
        if is_constraint(&item) {
            return add_constraints(&mut self.table, item);
        }
        let clause = ColumnClause::parse(item)?;
        self.unlogged_rows |= clause.fills_rows();
        clause.add_to(&mut self.table, true)
    }

    fn modify(&mut self, item: Tokens) -> Option<()> {
        if is_constraint(&item) {
            return Some(()); // only its state changes
        }
        ColumnClause::parse(item)?.modify(&mut self.table)
    }

    fn drop(&mut self, mut clause: Tokens) -> Option<()> {
        let primary = self.table.primary_key.clone();
        if clause.eat("PRIMARY KEY") {
            self.table.primary_key = None;
        } else if clause.eat("UNIQUE") {
            let columns = clause.names()?;
            self.table.unique_keys.retain(|key| key.columns != columns);
        } else if clause.eat("CONSTRAINT") {
            let name = clause.name()?;
            self.keys_that_may_be(&name).next().is_none().then_some(())?;
            self.table.drop_keys(|key| key.name.as_ref() == Some(&name));
        } else if clause.eat_any(&["UNUSED COLUMNS", "COLUMNS CONTINUE"]) {
            self.remove(|column| column.role == Role::Unused);
        } else if !clause.at_any(&["SUPPLEMENTAL LOG"]) && !clause.at_any(STORAGE) {
            let mut was_stored = false;
            for name in column_names(clause)? {
                match self.table.position(&name) {
                    Some(at) => was_stored |= self.table.columns[at].role != Role::Virtual,
                    // Oracle adds statistics columns with DDL of its own, which is not read.
                    None if name.starts_with("SYS_ST") => continue,
                    None => return None,
                }
                self.set_unused(&name)?;
            }
            // Dropping a stored column also clears away those that were set unused before.
            self.remove(|column| was_stored && column.role == Role::Unused);
        }
        if let Some(dropped) = primary.filter(|_| self.table.primary_key.is_none() && clause.contains("DROP INDEX")) {
            self.table.drop_keys(|key| key.columns == dropped.columns);
        }
        Some(())
    }

    /// The keys that could bear this name without our knowing: Oracle made it up, or gave it in the recycle bin.
    fn keys_that_may_be(&mut self, name: &str) -> impl Iterator<Item = &mut Key> {
        let is_known = self.table.keys_mut().any(|key| key.name.as_deref() == Some(name));
        self.table.keys_mut().filter(move |key| match key.name.as_deref() {
            _ if is_known => false,
            None => name.starts_with("SYS_C") || name.starts_with("BIN$"),
            Some(known) => known == UNKNOWN_NAME || name.starts_with("BIN$"),
        })
    }

    fn set_unused(&mut self, name: &String) -> Option<()> {
        let at = self.table.position(name)?;
        self.table.drop_keys(|key| key.columns.contains(name));
        match self.table.columns[at].role {
            Role::Virtual => drop(self.table.columns.remove(at)),
            _ => self.table.columns[at].role = Role::Unused,
        }
        Some(())
    }

    fn remove(&mut self, doomed: impl Fn(&Column) -> bool) {
        let gone: Vec<_> = self.table.columns.extract_if(.., |column| doomed(column)).collect();
        let is_gone = |name: &String| gone.iter().any(|column| column.name == *name && column.role != Role::Unused);
        self.table.drop_keys(|key| key.columns.iter().any(is_gone));
        self.table.renumber(|column| column.segment);
    }

    fn rename(&mut self, mut clause: Tokens) -> Option<()> {
        let new_name =
            |mut clause: Tokens| clause.eat("TO").then(|| clause.qualified_name()).flatten().map(|(_, name)| name);
        if clause.eat("COLUMN") {
            let (from, to) = (clause.name()?, new_name(clause)?);
            let at = self.table.position(&from).filter(|_| self.table.position(&to).is_none())?;
            self.table.columns[at].name = to.clone();
            let mentions = self.table.keys_mut().flat_map(|key| &mut key.columns).filter(|name| **name == from);
            mentions.for_each(|name| *name = to.clone());
            self.renamed_columns.push(Rename { from, to });
        } else if clause.eat("CONSTRAINT") {
            let (from, to) = (clause.name()?, new_name(clause)?);
            self.keys_that_may_be(&from).for_each(|key| key.name = Some(UNKNOWN_NAME.into()));
            let named = self.table.keys_mut().filter(|key| key.name.as_ref() == Some(&from));
            named.for_each(|key| key.name = Some(to.clone()));
        } else {
            self.table.name.name = new_name(clause)?;
        }
        Some(())
    }
}

/// The items after ADD or MODIFY, with or without brackets.
fn elements(mut clause: Tokens) -> impl Iterator<Item = Tokens> {
    let mut lob = clause;
    let is_storage = clause.at_any(STORAGE) && !is_typed_column(clause) || lob.eat("LOB") && lob.group().is_some();
    let items = if is_storage { vec![] } else { clause.group().map_or(vec![clause], |list| list.items().collect()) };
    items.into_iter()
}

/// `COLUMN name` or `(name, ...)`
fn column_names(mut clause: Tokens) -> Option<Vec<String>> {
    if clause.eat("COLUMN") { Some(vec![clause.name()?]) } else { clause.names() }
}
