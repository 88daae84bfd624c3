//! Table definitions, with every past version.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::DateTime;

use super::container::Supplement;
use super::storage::{Row, Stored};
use crate::redo::RowId;
use crate::sql::{Expr, Name};
use crate::{Number, Scn, Type, Value};

pub(crate) type TableId = usize;
/// A column's place in stored rows. It is never reused.
pub(crate) type ColumnId = usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub id: TableId,
    pub container: usize,
    pub object: u32,
    pub owner: Name,
    pub name: Name,
    /// `DATA_OBJV#`.
    pub version: u32,
    /// Rises with each DDL that a flashback query cannot cross.
    pub layout: u32,
    pub layout_time: DateTime,
    pub created: DateTime,
    pub last_ddl: DateTime,
    pub columns: Vec<Column>,
    pub row_width: usize,
    pub keys: Vec<Key>,
    pub log_groups: Vec<LogGroup>,
    /// The table's one segment, or its partitions.
    pub segments: Vec<Segment>,
    pub partition_column: Option<ColumnId>,
    pub interval: Option<Number>,
    pub is_index_organized: bool,
    pub row_movement: bool,
    pub nologging: bool,
    /// Set while the table is in the recycle bin.
    pub original_name: Option<Name>,
    pub is_journal: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub id: ColumnId,
    pub name: Name,
    pub kind: Type,
    pub role: Role,
    pub nullable: bool,
    pub default: Option<Expr>,
    /// What a virtual column computes.
    pub formula: Option<Expr>,
    /// The default or the formula as it was typed.
    pub default_text: Option<String>,
    /// What queries return for rows older than the column.
    pub backfill: Value,
    pub is_identity: bool,
    pub is_reservable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Visible,
    Invisible,
    Unused,
    /// Guard and statistics columns.
    System,
}

#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub name: Name,
    pub kind: KeyKind,
    pub columns: Vec<ColumnId>,
    pub index_object: u32,
    pub deferrable: bool,
    pub deferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KeyKind {
    Primary,
    Unique,
    UniqueIndex,
    Index,
}

impl KeyKind {
    pub fn is_constraint(self) -> bool {
        matches!(self, Self::Primary | Self::Unique)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LogGroup {
    pub name: Name,
    /// `None` for a group of named columns.
    pub supplement: Option<Supplement>,
    pub columns: Vec<ColumnId>,
    pub always: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub partition: Option<Name>,
    pub object: u32,
    pub data_object: u32,
    pub holds: Holds,
}

#[derive(Clone, Debug)]
pub(crate) enum Holds {
    Rest,
    Below(Value),
    Interval(Value, Value),
    List(Vec<Value>),
    /// Remainder and modulus.
    Hash(usize, usize),
}

impl Column {
    pub fn new(id: ColumnId, name: Name, kind: Type) -> Self {
        Self {
            id,
            name,
            kind,
            role: Role::Visible,
            nullable: true,
            default: None,
            formula: None,
            default_text: None,
            backfill: Value::Null,
            is_identity: false,
            is_reservable: false,
        }
    }

    pub fn is_visible(&self) -> bool {
        self.role == Role::Visible
    }

    pub fn is_declared(&self) -> bool {
        matches!(self.role, Role::Visible | Role::Invisible)
    }

    pub fn is_stored(&self) -> bool {
        self.formula.is_none()
    }

    /// The value as a query sees it.
    pub fn read<'a>(&'a self, row: &'a Row) -> &'a Value {
        row.get(self.id).and_then(Option::as_ref).unwrap_or(&self.backfill)
    }

    /// The value as redo sees it.
    pub fn logged<'a>(&self, row: &'a Row) -> &'a Value {
        row.get(self.id).and_then(Option::as_ref).unwrap_or(&Value::Null)
    }
}

impl Table {
    /// The columns that hold the user's data.
    pub fn data_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.is_declared() && column.is_stored())
    }

    pub fn column(&self, id: ColumnId) -> &Column {
        self.columns.iter().find(|column| column.id == id).expect("the column is the table's")
    }

    pub fn position(&self, name: &str) -> crate::error::Result<usize> {
        let position = self.columns.iter().position(|column| column.is_declared() && &*column.name == name);
        position.ok_or_else(|| crate::OraError::new(904, format!("\"{name}\": invalid identifier")))
    }

    pub fn ids(&self, names: &[Name]) -> crate::error::Result<Vec<ColumnId>> {
        names.iter().map(|name| Ok(self.columns[self.position(name)?].id)).collect()
    }

    pub fn names(&self, ids: &[ColumnId]) -> Vec<Name> {
        ids.iter().map(|id| self.column(*id).name.clone()).collect()
    }

    /// The primary key, or else a unique index on NOT NULL columns.
    pub fn identifying_key(&self) -> Option<&Key> {
        let is_mandatory =
            |key: &&Key| key.kind != KeyKind::Index && key.columns.iter().all(|id| !self.column(*id).nullable);
        self.primary_key().or_else(|| self.keys.iter().find(is_mandatory))
    }

    pub fn primary_key(&self) -> Option<&Key> {
        self.keys.iter().find(|key| key.kind == KeyKind::Primary)
    }

    pub fn is_minable(&self) -> bool {
        let is_plain = |column: &Column| column.name.len() <= 30 && !matches!(column.kind, Type::Opaque(_));
        self.name.len() <= 30 && self.columns.iter().all(is_plain)
    }

    pub fn segment_of(&self, row: &Row) -> Option<&Segment> {
        let Some(column) = self.partition_column else {
            return self.segments.first();
        };
        let value = self.column(column).read(row);
        self.segments.iter().find(|segment| match &segment.holds {
            Holds::Rest => true,
            Holds::Below(high) => value < high,
            Holds::Interval(low, high) => low <= value && value < high,
            Holds::List(values) => values.contains(value),
            Holds::Hash(remainder, modulus) => {
                value.bytes().unwrap_or_default().iter().map(|byte| usize::from(*byte)).sum::<usize>() % modulus
                    == *remainder
            }
        })
    }

    /// All rows of an index-organized table share one.
    pub fn row_id(&self, stored: &Stored) -> RowId {
        let data_object = self.segment_of(&stored.row).map_or(0, |segment| segment.data_object);
        RowId { data_object, slot: (!self.is_index_organized).then_some(stored.slot) }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    /// For each table its definitions from each SCN on; `None` once it is purged.
    versions: Vec<Vec<(Scn, Option<Arc<Table>>)>>,
    names: BTreeMap<(usize, Name, Name), TableId>,
}

impl Catalog {
    pub fn new_id(&mut self) -> TableId {
        self.versions.push(Vec::new());
        self.versions.len() - 1
    }

    pub fn at(&self, id: TableId, scn: Scn) -> Option<&Arc<Table>> {
        self.versions.get(id)?.iter().rfind(|(since, _)| *since <= scn)?.1.as_ref()
    }

    pub fn current(&self, id: TableId) -> Option<&Arc<Table>> {
        self.at(id, Scn::MAX)
    }

    pub fn all_at(&self, scn: Scn) -> impl Iterator<Item = &Arc<Table>> {
        (0..self.versions.len()).filter_map(move |id| self.at(id, scn))
    }

    pub fn find(&self, container: usize, owner: &Name, name: &Name) -> Option<&Arc<Table>> {
        self.current(*self.names.get(&(container, owner.clone(), name.clone()))?)
    }

    pub fn publish(&mut self, id: TableId, scn: Scn, table: Option<Arc<Table>>) {
        if let Some(old) = self.current(id).map(|old| full_name(old))
            && self.names.get(&old) == Some(&id)
        {
            self.names.remove(&old);
        }
        self.names.extend(table.as_ref().map(|table| (full_name(table), id)));
        self.versions[id].push((scn, table));
    }

    /// Forgets what happened after `scn` to the tables of the chosen containers.
    pub fn rewind(&mut self, scn: Scn, is_chosen: impl Fn(usize) -> bool) {
        for versions in &mut self.versions {
            if versions.iter().flat_map(|(_, table)| table).any(|table| is_chosen(table.container)) {
                versions.retain(|(since, _)| *since <= scn);
            }
        }
        self.names = self.all_at(Scn::MAX).map(|table| (full_name(table), table.id)).collect();
    }
}

fn full_name(table: &Table) -> (usize, Name, Name) {
    (table.container, table.owner.clone(), table.name.clone())
}
