//! A topic's fields, and how they follow DDL.
//!
//! Avro's compatibility rules pass a changed scale or time unit, which an older consumer then reads
//! wrong, and read a rename as a column gone NULL. So a field never changes its name or type, and is
//! filled for as long as its column exists. A new name or a type that does not fit gets a new field.
//!
//! With Debezium's types the fields are instead just the table's columns, as its consumers expect.

use serde::{Deserialize, Serialize};

use super::names::{alternatives, avro_name};
use super::{DebeziumType, FieldType};
use crate::config::{Format, TableSettings, Types, by_name};
use crate::error::{Result, Stage};
use crate::redo::Shape;
use crate::schema::{Column, Role, Table};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub types: Types,
    pub format: Format,
    /// With Debezium's types, it stands for a LOB that is not at hand.
    pub placeholder: String,
    /// Fixed at the first keyed record: the key's bytes decide its partition and its compaction.
    pub key: Vec<Field>,
    pub fields: Vec<Field>,
    /// Their names are not given to another type. With Debezium's types: the earlier names of columns.
    pub retired: Vec<Field>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: FieldType,
    pub required: bool,
    /// The name its column had when it was made.
    pub made_for: String,
    pub column: String,
}

impl Layout {
    pub fn rename_column(&mut self, from: &str, to: &str) {
        self.key
            .iter_mut()
            .chain(&mut self.fields)
            .chain(self.retired.iter_mut().filter(|_| self.types == Types::Debezium))
            .filter(|field| field.column == from)
            .for_each(|field| field.column = to.into());
    }

    /// The layout for this version of the table.
    pub fn evolve(&self, shape: &Shape, settings: &TableSettings) -> Result<Self> {
        check_overrides(&shape.table, settings)?;
        let (types, format) = (settings.events.types, settings.events.format);
        if !self.fields.is_empty() && (self.types, self.format) != (types, format) {
            let problem = "`events.types` or `events.format` has changed, which would give its keys other bytes";
            return Err(Stage::Config.stop(problem).with_remedy("Change it back, or use another `kafka.topic_prefix`"));
        }
        let mut next = Self { types, format, key: self.key.clone(), ..Self::default() };
        match types {
            Types::Standard => self.extend(&mut next, shape, settings),
            Types::Debezium => self.follow(&mut next, &shape.table, settings),
        }
        if next.key.is_empty() {
            let fields = shape.key.iter().map(|&at| shape.column(at)).filter_map(|column| {
                next.main_field(column, settings).map(|field| Field { required: !column.nullable, ..field.clone() })
            });
            next.key = fields.collect();
        }
        next.check_key(shape)?;
        Ok(next)
    }

    fn extend(&self, next: &mut Self, shape: &Shape, settings: &TableSettings) {
        let table = &shape.table;
        next.retired.clone_from(&self.retired);
        for field in &self.fields {
            match field.source(table) {
                Some(column) => next.fields.push(Field { column: column.name.clone(), ..field.clone() }),
                None => next.retired.push(field.clone()),
            }
        }

        // Names that Avro takes as they are go first, so that `A_B` is not displaced by `A$B`.
        let mut lacking: Vec<_> =
            table.stored().filter(|(_, column)| next.main_field(column, settings).is_none()).collect();
        lacking.sort_by_key(|(_, column)| avro_name(&column.name) != column.name);
        let kept = next.fields.len();
        for (at, column) in lacking {
            next.add(column, settings, self.fields.is_empty() && shape.key.contains(&at) && !column.nullable);
        }
        next.fields[kept..].sort_by_key(|field| table.position(&field.column));
    }

    /// A field that was not required in the first schema never is, or no registry would take the next.
    fn follow(&self, next: &mut Self, table: &Table, settings: &TableSettings) {
        next.placeholder.clone_from(&settings.events.placeholder);
        for (_, column) in table.stored() {
            let chosen = by_name(&settings.types, &column.name).copied();
            let Some(kind) = chosen.or_else(|| DebeziumType::choose(&column.kind, &settings.events)) else { continue };
            let old = self.fields.iter().find(|field| field.made_for == column.name);
            let wanted = if next.format == Format::Avro { avro_name(&column.name) } else { column.name.clone() };
            let is_free = |name: &String| {
                next.fields.iter().all(|field| field.name != *name)
                    && (*name == column.name || table.position(name).is_none())
            };
            let name = alternatives(wanted).find(is_free).expect("there are endless alternatives");
            let required = !column.nullable && old.map_or(self.fields.is_empty(), |old| old.required);
            next.fields.push(Field {
                name,
                kind,
                required,
                made_for: column.name.clone(),
                column: column.name.clone(),
            });
        }
        let is_renamed = |old: &&Field| {
            table.position(&old.column).is_some() && next.fields.iter().all(|field| field.name != old.name)
        };
        next.retired = self.retired.iter().chain(&self.fields).filter(is_renamed).cloned().collect();
    }

    /// The column that a field of this name stands for now.
    pub fn column_of(&self, name: &str) -> Option<&String> {
        let earlier = self.retired.iter().filter(|_| self.types == Types::Debezium);
        self.fields.iter().chain(earlier).find(|field| field.name == name).map(|field| &field.column)
    }

    /// The field that bears the column's present name and can hold what it is meant to.
    pub fn main_field(&self, column: &Column, settings: &TableSettings) -> Option<&Field> {
        let chosen = by_name(&settings.types, &column.name);
        let fits = |field: &Field| {
            self.types == Types::Debezium
                || chosen.map_or(field.kind.holds(&column.kind), |&chosen| chosen == field.kind)
        };
        self.fields.iter().find(|field| field.column == column.name && field.made_for == column.name && fits(field))
    }

    fn add(&mut self, column: &Column, settings: &TableSettings, required: bool) {
        let usual = FieldType::of(&column.kind);
        let usual = if self.format == Format::Avro { usual } else { usual.in_json() };
        let kind = by_name(&settings.types, &column.name).copied().unwrap_or(usual);
        let is_free = |name: &String| {
            self.fields.iter().all(|field| field.name != *name)
                && self.retired.iter().all(|old| old.name != *name || old.kind == kind && old.made_for == column.name)
        };
        let name = alternatives(avro_name(&column.name)).find(is_free).expect("there are endless alternatives");
        self.retired.retain(|old| old.name != name);
        self.fields.push(Field { name, kind, required, made_for: column.name.clone(), column: column.name.clone() });
    }

    fn check_key(&self, shape: &Shape) -> Result<()> {
        let now: Vec<_> = shape.key.iter().map(|&at| shape.column(at)).collect();
        let is_kept =
            |field: &Field| now.iter().any(|column| column.name == field.column && field.kind.suits(&column.kind));
        if now.len() == self.key.len() && self.key.iter().all(is_kept) {
            return Ok(());
        }
        let before: Vec<_> = self.key.iter().map(|field| &field.column).collect();
        let now: Vec<_> = now.iter().map(|column| format!("{} {}", column.name, column.kind)).collect();
        Err(Stage::Schema.stop(format!("its topic is keyed by {before:?}, and its key is now {now:?}")).with_remedy(format!(
            "Under [tables.\"{}\"], set `topic` to a new topic, or `key` to the old columns if they are still unique",
            shape.table.name
        )))
    }
}

impl Field {
    /// A column that has taken the field's name comes before the one that gave it up, except in a key.
    fn source<'a>(&self, table: &'a Table) -> Option<&'a Column> {
        let named = |name: &String| table.position(name).map(|at| &table.columns[at]);
        let usable = |column: &&Column| column.role == Role::Stored && self.suits(column);
        named(&self.made_for).filter(|column| !self.required && usable(column)).or(named(&self.column).filter(usable))
    }

    fn suits(&self, column: &Column) -> bool {
        self.kind.suits(&column.kind)
    }
}

fn check_overrides(table: &Table, settings: &TableSettings) -> Result<()> {
    for (_, column) in table.stored() {
        if let Some(kind) = by_name(&settings.types, &column.name).filter(|kind| !kind.suits(&column.kind)) {
            return Err(Stage::Config
                .stop(format!("column {} is {}, which cannot be published as {kind}", column.name, column.kind)));
        }
    }
    Ok(())
}
