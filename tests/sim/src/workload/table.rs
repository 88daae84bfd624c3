//! What the workload remembers of a table. Every key is a function of one number.

use fastrand::Rng;

use super::{WorkloadOptions, values};
use crate::sql::Parser;
use crate::{Type, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyShape {
    Number,
    Composite,
    Text,
    UniqueIndex,
    Absent,
}

#[derive(Clone)]
pub(super) struct Table {
    pub container: usize,
    /// With its schema.
    pub name: String,
    pub key: KeyShape,
    /// The columns outside the key.
    pub columns: Vec<(String, Type)>,
}

pub(super) fn parse_type(declaration: &str) -> Type {
    Parser::new(declaration, &[]).and_then(|mut parser| parser.data_type()).expect("the workload's types are valid")
}

impl Table {
    /// A random table, and the statements that create it.
    pub fn design(rng: &mut Rng, options: &WorkloadOptions, container: usize, name: String) -> (Self, Vec<String>) {
        let key = match rng.u8(..6) {
            0 if options.varied_keys => KeyShape::Composite,
            1 if options.varied_keys => KeyShape::Text,
            2 if options.varied_keys => KeyShape::UniqueIndex,
            3 if options.keyless_tables => KeyShape::Absent,
            _ => KeyShape::Number,
        };
        let mut table = Self { container, name, key, columns: Vec::new() };
        let mut items = vec![
            match key {
                KeyShape::Composite => "ID NUMBER(10), REGION VARCHAR2(10)",
                KeyShape::Text => "CODE VARCHAR2(30)",
                KeyShape::UniqueIndex => "ID NUMBER(10) NOT NULL",
                KeyShape::Number | KeyShape::Absent => "ID NUMBER(10)",
            }
            .to_string(),
        ];
        let mut tail = String::new();
        for position in 1..=rng.usize(2..=8) {
            let declaration = values::declaration(rng, options);
            if declaration == "XMLTYPE" && rng.bool() {
                tail += &format!(" XMLTYPE COLUMN C{position} STORE AS CLOB");
            }
            items.push(format!("C{position} {declaration}"));
            table.columns.push((format!("C{position}"), parse_type(declaration)));
        }
        items.extend(table.primary_key());
        match rng.u8(..4) {
            _ if !options.varied_storage || table.columns.iter().any(|(_, kind)| kind.is_large()) => {}
            0 if table.primary_key().is_some() => tail += " ORGANIZATION INDEX",
            1 => tail += &format!(" PARTITION BY HASH ({}) PARTITIONS 3 ENABLE ROW MOVEMENT", table.key_columns()[0]),
            _ => {}
        }
        let mut statements = vec![format!("CREATE TABLE {} ({}){tail}", table.name, items.join(", "))];
        if key == KeyShape::UniqueIndex {
            statements.push(format!("CREATE UNIQUE INDEX {0}_UX ON {0} (ID)", table.name));
        }
        (table, statements)
    }

    pub fn primary_key(&self) -> Option<String> {
        let has_one = !matches!(self.key, KeyShape::UniqueIndex | KeyShape::Absent);
        has_one.then(|| format!("PRIMARY KEY ({})", self.key_columns().join(", ")))
    }

    pub fn key_columns(&self) -> &'static [&'static str] {
        match self.key {
            KeyShape::Composite => &["REGION", "ID"],
            KeyShape::Text => &["CODE"],
            _ => &["ID"],
        }
    }

    pub fn key_values(&self, number: u64) -> Vec<Value> {
        match self.key {
            KeyShape::Composite => vec![["north", "o'er"][number as usize / 10 % 2].into(), number.into()],
            KeyShape::Text => vec![format!("k'é{number}").into()],
            _ => vec![number.into()],
        }
    }

    /// `column = 'value'` for each key column, joined by `separator`.
    pub fn key_terms(&self, number: u64, separator: &str) -> String {
        let term = |(column, value): (&&str, Value)| {
            format!("{column} = '{}'", value.text().unwrap_or_default().replace('\'', "''"))
        };
        self.key_columns().iter().zip(self.key_values(number)).map(term).collect::<Vec<_>>().join(separator)
    }

    pub fn filter(&self, number: u64) -> String {
        self.key_terms(number, " AND ")
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.key_columns().iter().copied().chain(self.columns.iter().map(|(name, _)| name.as_str())).collect()
    }
}
