//! One version of a table's definition.

use serde::{Deserialize, Serialize};

use super::ColumnType;
use crate::model::TableName;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    /// The ids under which its rows appear: its own first, then partitions or its index.
    pub objects: Vec<u32>,
    pub columns: Vec<Column>,
    pub primary_key: Option<Key>,
    pub unique_keys: Vec<Key>,
    pub partitioned: bool,
    pub index_organized: bool,
    /// False when DDL may have added hidden columns, so that some stored columns have no `segment`.
    pub segments_known: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ColumnType,
    pub role: Role,
    pub nullable: bool,
    /// Its number among the stored columns: the `n` of `COL n`. It is 0 if virtual or not known.
    pub segment: u16,
    /// It was added with a default, which older rows do not store: a NULL in redo may stand for it.
    pub added_with_default: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Declared and stored, whether visible or not. Only these are published.
    Stored,
    Virtual,
    /// Made by Oracle for its own use.
    Hidden,
    Unused,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    /// Of the constraint or index. DDL does not show a name that Oracle made up.
    pub name: Option<String>,
    pub columns: Vec<String>,
    /// Two rows may share a value until the commit.
    pub deferrable: bool,
}

impl Column {
    pub fn new(name: String, kind: ColumnType, role: Role) -> Self {
        Self { name, kind, role, nullable: true, segment: 0, added_with_default: false }
    }

    /// Whether the name is one that Oracle gives to columns of its own.
    pub fn is_system_name(name: &str) -> bool {
        let numbered = ["SYS_NC", "SYS_C0"].iter().any(|prefix| name.starts_with(prefix)) && name.ends_with('$');
        let hashed = ["SYS_STU", "SYS_STS", "SYS_IME_"].iter().any(|prefix| name.starts_with(prefix));
        numbered || hashed || name == "ORA_ARCHIVE_STATE"
    }
}

impl Table {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column && candidate.role != Role::Unused)
    }

    /// The published columns, with their places in an image.
    pub fn stored(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.columns.iter().enumerate().filter(|(_, column)| column.role == Role::Stored)
    }

    /// The primary key, else the narrowest unique key on NOT NULL columns.
    pub fn natural_key(&self) -> Option<&Key> {
        let column = |name: &String| {
            self.position(name).map(|at| &self.columns[at]).filter(|column| column.role == Role::Stored)
        };
        let primary = self.primary_key.as_ref().filter(|key| key.columns.iter().all(|name| column(name).is_some()));
        let not_null = |key: &&Key| key.columns.iter().all(|name| column(name).is_some_and(|column| !column.nullable));
        primary.or_else(|| self.unique_keys.iter().filter(not_null).min_by_key(|key| (key.columns.len(), &key.columns)))
    }

    pub fn keys_mut(&mut self) -> impl Iterator<Item = &mut Key> {
        self.primary_key.iter_mut().chain(&mut self.unique_keys)
    }

    pub fn drop_keys(&mut self, doomed: impl Fn(&Key) -> bool) {
        self.primary_key.take_if(|key| doomed(key));
        self.unique_keys.retain(|key| !doomed(key));
    }

    /// A statement from which the stored columns and the keys would be read again.
    pub fn create_statement(&self) -> String {
        let mut stored: Vec<_> = self.columns.iter().filter(|column| column.role != Role::Virtual).collect();
        stored.sort_by_key(|column| (column.segment == 0, column.segment));
        let columns = stored.iter().map(|column| {
            // An unused column keeps its place under a name such as Oracle gives it.
            let name = if column.role == Role::Unused { &format!("SYS_C{:05}$", column.segment) } else { &column.name };
            format!("\"{name}\" {}{}", column.kind, if column.nullable { "" } else { " NOT NULL" })
        });
        let keys = self
            .primary_key
            .iter()
            .map(|key| ("PRIMARY KEY", key))
            .chain(self.unique_keys.iter().map(|key| ("UNIQUE", key)));
        let keys = keys
            .filter(|(_, key)| key.columns.iter().all(|name| stored.iter().any(|column| column.name == *name)))
            .map(|(kind, key)| {
                let name = key.name.as_ref().map_or(String::new(), |name| format!("CONSTRAINT \"{name}\" "));
                format!(
                    "{name}{kind} (\"{}\"){}",
                    key.columns.join("\", \""),
                    if key.deferrable { " DEFERRABLE" } else { "" }
                )
            });
        let items: Vec<_> = columns.chain(keys).collect();
        let organization = if self.index_organized { " ORGANIZATION INDEX" } else { "" };
        format!("CREATE TABLE \"{}\".\"{}\" ({}){organization}", self.name.owner, self.name.name, items.join(", "))
    }

    /// Takes the dictionary's word for this version. Only the DDL can tell which defaults came with ADD.
    pub fn refine(&mut self, mut exact: Table) {
        for column in &mut exact.columns {
            column.added_with_default |=
                self.position(&column.name).is_some_and(|at| self.columns[at].added_with_default);
        }
        *self = exact;
    }

    /// Adds a column at the end of the stored row.
    pub fn append(&mut self, mut column: Column) {
        if column.role != Role::Virtual && self.segments_known {
            column.segment = self.columns.iter().map(|other| other.segment).max().unwrap_or(0) + 1;
        }
        self.columns.push(column);
    }

    /// For DDL that may have moved any column within the stored row.
    pub fn forget_segments(&mut self) {
        self.segments_known = false;
        self.columns.iter_mut().for_each(|column| column.segment = 0);
    }

    /// Numbers the columns that have a number from 1 in the order of `rank`.
    pub fn renumber<R: Ord>(&mut self, rank: impl Fn(&Column) -> R) {
        let mut stored: Vec<_> = self.columns.iter_mut().filter(|column| column.segment != 0).collect();
        stored.sort_by_key(|column| rank(column));
        for (column, segment) in stored.into_iter().zip(1..) {
            column.segment = segment;
        }
    }
}
