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

const CONSTRAINT_WORDS: &[&str] =
    &["CONSTRAINT", "PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK", "REFERENCES", "NOT NULL"];

/// What a statement says about one column. `None` leaves a property as it is.
#[derive(Default)]
pub struct ColumnClause {
    name: String,
    kind: Option<ColumnType>,
    nullable: Option<bool>,
    is_virtual: bool,
    has_default: bool,
    is_identity: bool,
    keys: Vec<DeclaredKey>,
}

struct DeclaredKey {
    is_primary: bool,
    name: Option<String>,
    columns: Vec<String>,
    state: State,
}

/// How far a constraint is enforced.
struct State {
    is_enabled: bool,
    is_deferrable: bool,
    is_validated: bool,
}

/// Whether the item is a name with a built-in type. Words such as DOMAIN are both keywords and names.
pub fn is_typed_column(mut item: Tokens) -> bool {
    item.name().is_some() && ColumnType::parse(&mut item).is_some_and(|kind| !matches!(kind, ColumnType::Other(_)))
}

/// Whether the item is about the table rather than one column.
pub fn is_constraint(item: &Tokens) -> bool {
    item.at_any(CONSTRAINT_WORDS) || item.at_any(&["SUPPLEMENTAL LOG", "PERIOD FOR", "SCOPE FOR"])
}

/// An item may hold several, with no comma between them.
pub fn add_constraints(table: &mut Table, mut item: Tokens) -> Option<()> {
    while !item.is_empty() {
        let name = if item.eat("CONSTRAINT") { item.name() } else { None };
        let is_primary = item.eat("PRIMARY KEY");
        if is_primary || item.eat("UNIQUE") {
            DeclaredKey { is_primary, name, columns: item.names()?, state: State::read(item) }.add_to(table)?;
        } else if item.eat("PERIOD FOR") {
            // Unless it names its two columns, a validity period brings hidden ones.
            item.name().and(item.names())?.iter().try_for_each(|name| table.position(name).map(drop))?;
        } else {
            item.skip();
        }
    }
    Some(())
}

impl State {
    fn read(mut tail: Tokens) -> Self {
        let tail = tail.take_until(|rest| rest.at_any(CONSTRAINT_WORDS));
        let is_deferrable =
            tail.contains("INITIALLY DEFERRED") || tail.contains("DEFERRABLE") && !tail.contains("NOT DEFERRABLE");
        Self { is_enabled: !tail.contains("DISABLE"), is_deferrable, is_validated: !tail.contains("NOVALIDATE") }
    }

    fn always_holds(&self) -> bool {
        self.is_enabled && self.is_validated && !self.is_deferrable
    }
}

impl DeclaredKey {
    /// As in the dictionary: a disabled primary key still names the rows, and a disabled unique key does not.
    fn add_to(self, table: &mut Table) -> Option<()> {
        let Self { is_primary, name, columns, state } = self;
        for name in &columns {
            let at = table.position(name)?;
            table.columns[at].nullable &= !(is_primary && state.always_holds());
        }
        let key = Key { name, columns, deferrable: state.is_deferrable || !state.is_enabled };
        if is_primary {
            table.primary_key = Some(key);
        } else if state.is_enabled {
            table.unique_keys.push(key);
        }
        Some(())
    }
}

impl ColumnClause {
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn parse(mut item: Tokens) -> Option<Self> {
        let mut clause = Self::named(item.name()?);
        if !item.is_empty() && !item.at_any(TAIL_WORDS) {
            clause.kind = Some(ColumnType::parse(&mut item)?);
        }
        let mut constraint = None;
        while !item.is_empty() {
            if item.eat("CONSTRAINT") {
                constraint = item.name();
                continue;
            }
            let is_primary = item.eat("PRIMARY KEY");
            if is_primary || item.eat("UNIQUE") {
                let (name, columns) = (constraint.take(), vec![clause.name.clone()]);
                clause.keys.push(DeclaredKey { is_primary, name, columns, state: State::read(item) });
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
        } else if item.eat("STORE AS") {
            // The storage of a LOB, whose brackets hold no expression.
        } else if item.eat("AS") {
            self.is_virtual |= item.group().is_some() && !item.at_any(&["MATERIALIZED", "STORED"]);
        } else if item.eat("DEFAULT ON NULL") {
            (self.has_default, self.nullable) = (true, Some(false));
        } else if item.eat("DEFAULT") {
            self.has_default = !item.eat("NULL");
        } else if item.eat("NOT NULL") {
            self.nullable = Some(!State::read(*item).always_holds());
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

    pub fn with_type_if_none(mut self, kind: ColumnType) -> Self {
        self.kind.get_or_insert(kind);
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
        if role == Role::Unused { Some(()) } else { self.modify(table) }
    }

    pub fn modify(self, table: &mut Table) -> Option<()> {
        let at = table.position(&self.name)?;
        let column = &mut table.columns[at];
        column.nullable = self.nullable.unwrap_or(column.nullable);
        if let Some(kind) = self.kind.filter(|kind| *kind != column.kind) {
            // No column can be turned into such a type, so this is a keyword that we do not know.
            (!matches!(kind, ColumnType::Other(_))).then_some(())?;
            let old = std::mem::replace(&mut column.kind, kind);
            if old.is_long() != column.kind.is_long() {
                table.forget_segments(); // the table is rewritten
            }
        }
        self.keys.into_iter().try_for_each(|key| key.add_to(table))
    }
}
