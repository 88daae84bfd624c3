//! One item of a column list: a column with its tail, or a constraint.

use crate::schema::lexer::Tokens;
use crate::schema::{Column, ColumnType, Key, Role, Table};

/// Oracle allows 4,096 columns; the rest is room for hidden ones.
const MAX_COLUMNS: usize = 5000;

/// Words that follow a column's name when it is given no type.
const TAIL_WORDS: &[&str] = &[
    "AS",
    "GENERATED",
    "DEFAULT",
    "NOT",
    "NULL",
    "CONSTRAINT",
    "PRIMARY",
    "UNIQUE",
    "CHECK",
    "REFERENCES",
    "VISIBLE",
    "INVISIBLE",
    "COLLATE",
    "ENCRYPT",
    "DECRYPT",
    "SORT",
    "RESERVABLE",
    "ANNOTATIONS",
    "DROP",
    "ADD",
    "DOMAIN",
    "LOB",
];

/// What a statement says about one column. `None` leaves a property as it is.
pub struct ColumnClause {
    pub name: String,
    kind: Option<ColumnType>,
    nullable: Option<bool>,
    is_virtual: bool,
    has_default: bool,
    is_identity: bool,
    keys: Vec<(bool, Key)>,
}

/// Whether the item is about the table rather than one column.
pub fn is_constraint(item: &Tokens) -> bool {
    let mut named = *item;
    let is_named = named.eat("CONSTRAINT") && named.name().is_some();
    is_named
        || item.at_any(&[
            "PRIMARY KEY",
            "UNIQUE",
            "FOREIGN KEY",
            "CHECK",
            "SUPPLEMENTAL LOG",
            "PERIOD FOR",
            "SCOPE FOR",
        ])
}

pub fn add_constraint(table: &mut Table, mut item: Tokens) -> Option<()> {
    let name = if item.eat("CONSTRAINT") { item.name() } else { None };
    let is_primary = item.eat("PRIMARY KEY");
    if is_primary || item.eat("UNIQUE") {
        let key = Key { name, columns: item.names()?, deferrable: is_deferrable(item) };
        add_key(table, is_primary, key)?;
    }
    // A validity period brings hidden columns of its own.
    (!item.eat("PERIOD FOR")).then_some(())
}

fn is_deferrable(tail: Tokens) -> bool {
    tail.contains("INITIALLY DEFERRED") || tail.contains("DEFERRABLE") && !tail.contains("NOT DEFERRABLE")
}

fn add_key(table: &mut Table, is_primary: bool, key: Key) -> Option<()> {
    for name in &key.columns {
        let at = table.position(name)?;
        table.columns[at].nullable &= !is_primary;
    }
    if is_primary {
        table.primary_key = Some(key);
    } else {
        table.unique_keys.push(key);
    }
    Some(())
}

impl ColumnClause {
    pub fn parse(mut item: Tokens) -> Option<Self> {
        let name = item.name()?;
        let kind = if item.is_empty() || item.at_any(TAIL_WORDS) { None } else { Some(ColumnType::parse(&mut item)?) };
        let mut clause = Self {
            name,
            kind,
            nullable: None,
            is_virtual: false,
            has_default: false,
            is_identity: false,
            keys: vec![],
        };
        let deferrable = is_deferrable(item);
        let mut constraint = None;
        while !item.is_empty() {
            if item.eat("CONSTRAINT") {
                constraint = item.name();
                continue;
            }
            let is_primary = item.eat("PRIMARY KEY");
            if is_primary || item.eat("UNIQUE") {
                clause.keys.push((
                    is_primary,
                    Key { name: constraint.take(), columns: vec![clause.name.clone()], deferrable },
                ));
            } else {
                clause.read_property(&mut item);
                constraint = None;
            }
        }
        Some(clause)
    }

    fn read_property(&mut self, item: &mut Tokens) {
        if item.eat_any(&["AS IDENTITY", "BY DEFAULT ON NULL", "BY DEFAULT"]) {
            (self.is_identity, self.nullable) = (true, Some(false));
        } else if item.eat("AS") {
            self.is_virtual = item.group().is_some() && !item.at_any(&["MATERIALIZED", "STORED"]);
        } else if item.eat("DEFAULT ON NULL") {
            (self.has_default, self.nullable) = (true, Some(false));
        } else if item.eat("DEFAULT") {
            self.has_default = !item.eat("NULL");
        } else if item.eat("NOT NULL") {
            // Without validation, rows may still hold NULL.
            self.nullable = Some(item.at_any(&["DISABLE", "NOVALIDATE", "ENABLE NOVALIDATE"]));
        } else if item.eat("NULL") {
            self.nullable = Some(true);
        } else if !item.eat_any(&["SET NULL", "IS NULL", "IS NOT NULL", "THEN NULL", "ELSE NULL"]) {
            item.skip();
        }
    }

    /// Whether adding this column gives existing rows a value.
    pub fn fills_rows(&self) -> bool {
        self.has_default || self.is_identity
    }

    pub fn with_type_if_none(mut self, kind: &ColumnType) -> Self {
        self.kind.get_or_insert_with(|| kind.clone());
        self
    }

    /// `has_rows` is true for a table that exists already.
    pub fn add_to(mut self, table: &mut Table, has_rows: bool) -> Option<()> {
        (table.position(&self.name).is_none() && table.columns.len() < MAX_COLUMNS).then_some(())?;
        let (role, kind) = match self.kind.take() {
            kind if self.is_virtual => (Role::Virtual, kind.unwrap_or(ColumnType::Other("EXPRESSION".into()))),
            kind if Column::is_system_name(&self.name) => {
                (if self.name.starts_with("SYS_C0") { Role::Unused } else { Role::Hidden }, kind?)
            }
            kind => (Role::Stored, kind?),
        };
        let mut column = Column::new(self.name.clone(), kind, role);
        column.added_with_default = has_rows && self.has_default;
        // Oracle adds a hidden guard column for a nullable default, and hidden storage for object types.
        let is_guarded = column.added_with_default && self.nullable != Some(false);
        table.segments_known &=
            !is_guarded && (self.is_virtual || !matches!(&column.kind, ColumnType::Other(name) if name != "UROWID"));
        table.append(column);
        self.modify(table)
    }

    pub fn modify(self, table: &mut Table) -> Option<()> {
        let at = table.position(&self.name)?;
        let column = &mut table.columns[at];
        if let Some(kind) = self.kind {
            // Turning LONG into a LOB rewrites the table.
            table.segments_known &= column.kind.is_long() == kind.is_long();
            column.kind = kind;
        }
        column.nullable = self.nullable.unwrap_or(column.nullable);
        self.keys.into_iter().try_for_each(|(is_primary, key)| add_key(table, is_primary, key))
    }
}
