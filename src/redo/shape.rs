//! A table version, indexed for reading statements.

use std::sync::Arc;

use foldhash::HashMap;

use super::Locale;
use crate::config::Mask;
use crate::error::{Result, Stage};
use crate::schema::{Column, ColumnType, Role, Table, TableRef};

pub struct Shape {
    pub id: TableRef,
    pub table: Arc<Table>,
    /// The columns of the message key, by their places in an image. Empty for a table without one.
    pub key: Vec<usize>,
    pub key_is_deferrable: bool,
    pub has_large: bool,
    pub has_added_defaults: bool,
    pub locale: Locale,
    /// Set where the settings leave columns out or mask them. Only that shape has masks.
    pub published: Option<Arc<Shape>>,
    pub masks: Vec<(usize, Mask)>,
    by_name: HashMap<Vec<u8>, usize>,
}

impl Shape {
    pub fn new(id: TableRef, table: Arc<Table>, configured_key: Option<&[String]>, locale: Locale) -> Result<Self> {
        let natural = table.natural_key();
        let names = configured_key.or(natural.map(|key| &*key.columns)).unwrap_or_default();
        let key = names.iter().map(|name| key_column(&table, name)).collect::<Result<_>>()?;
        let named = table.columns.iter().enumerate().filter(|(_, column)| column.role != Role::Unused);
        let by_name = named.map(|(at, column)| (column.name.clone().into_bytes(), at)).collect();
        let key_is_deferrable = configured_key.is_some() || natural.is_some_and(|key| key.deferrable);
        let has_large =
            table.stored().any(|(_, column)| column.kind.is_large() || matches!(column.kind, ColumnType::Other(_)));
        let has_added_defaults = table.stored().any(|(_, column)| column.added_with_default);
        Ok(Self {
            id,
            key,
            key_is_deferrable,
            has_large,
            has_added_defaults,
            by_name,
            locale,
            table,
            published: None,
            masks: vec![],
        })
    }

    pub fn column(&self, at: usize) -> &Column {
        &self.table.columns[at]
    }

    pub(super) fn position(&self, name: &[u8]) -> Option<usize> {
        self.by_name.get(name).copied()
    }
}

/// Settings may spell a name in another case.
fn key_column(table: &Table, name: &str) -> Result<usize> {
    let stored = || table.stored().filter(|(_, column)| !column.kind.is_large() && !column.kind.is_long());
    let found = stored()
        .find(|(_, column)| column.name == name)
        .or_else(|| stored().find(|(_, column)| column.name.eq_ignore_ascii_case(name)));
    found.map(|(at, _)| at).ok_or_else(|| {
        Stage::Schema
            .stop(format!("{} has no stored scalar column {name} to use as its key", table.name))
            .with_remedy(format!("Set `key` under [tables.\"{}\"]", table.name))
    })
}
