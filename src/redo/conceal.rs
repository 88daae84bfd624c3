//! Leaves out and masks the columns that the settings name.
//!
//! Statements are read, completed and ordered with every column in them. Only what leaves for an output goes
//! by the published shape, in which the other columns are hidden.

use std::sync::Arc;

use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use super::{Locale, Shape};
use crate::config::{Config, Mask, TableSettings, by_name};
use crate::error::{Result, Stage};
use crate::model::{Cell, Image};
use crate::schema::{Catalog, ColumnType, Role, Table, TableRef};

impl Shape {
    /// With the table's settings. A column stays concealed under any name that it or its table is given.
    pub fn configured(
        id: TableRef,
        table: &Arc<Table>,
        catalog: &Catalog,
        config: &Config,
        locale: Locale,
    ) -> Result<Self> {
        let own = config.table(&table.name);
        let key = own.and_then(|settings| settings.key.as_deref());
        let mut shape = Self::new(id, table.clone(), key, locale)?;
        let settings: Vec<&TableSettings> =
            own.into_iter().chain(catalog.names(id).filter_map(|name| config.table(name))).collect();
        let (mut published, mut masks) = (Table::clone(table), vec![]);
        for (at, column) in table.stored() {
            let names = catalog.column_names(id, &column.name);
            let lists = |list: &[String], names: &[&str]| {
                list.iter().any(|it| names.iter().any(|name| it.eq_ignore_ascii_case(name)))
            };
            let is_excluded = settings.iter().any(|settings| lists(&settings.exclude_columns, &names));
            let included = settings.iter().find_map(|settings| settings.include_columns.as_deref());
            let mask =
                settings.iter().find_map(|settings| names.iter().find_map(|name| by_name(&settings.masks, name)));
            let refuse =
                |problem| Err(Stage::Config.stop(format!("column {} of {} {problem}", column.name, table.name)));
            match mask {
                _ if shape.key.contains(&at) && (is_excluded || mask.is_some()) => {
                    return refuse("is in its key, which can be neither masked nor excluded");
                }
                _ if shape.key.contains(&at) => {}
                _ if is_excluded || included.is_some_and(|list| !lists(list, &names)) => {
                    published.columns[at].role = Role::Hidden
                }
                Some(_) if !column.kind.is_text() => return refuse("is not text, and cannot be masked"),
                _ => masks.extend(mask.map(|mask| (at, mask.clone()))),
            }
        }
        if published != **table || !masks.is_empty() {
            let key = Vec::from_iter(shape.key.iter().map(|&at| shape.column(at).name.clone()));
            let mut published = Self::new(id, Arc::new(published), Some(&key), locale)?;
            (published.key_is_deferrable, published.masks) = (shape.key_is_deferrable, masks);
            shape.published = Some(Arc::new(published));
        }
        Ok(shape)
    }

    pub fn as_published(self: &Arc<Self>) -> &Arc<Self> {
        self.published.as_ref().unwrap_or(self)
    }

    /// Appends a row as it is published to these cells and bytes.
    pub fn conceal(&self, row: Image, cells: &mut Vec<Cell>, bytes: &mut Vec<u8>) {
        let first = cells.len();
        cells.resize(first + row.cells.len(), Cell::Missing);
        for (at, column) in self.table.stored() {
            let (start, mask) = (bytes.len() as u32, self.masks.iter().find(|(masked, _)| *masked == at));
            match (mask.map(|(_, mask)| mask), row.value(at)) {
                (Some(Mask::Stars(count)), _) => bytes.resize(bytes.len() + usize::from(*count), b'*'),
                (Some(Mask::Truncate(count)), Some(text)) => {
                    let mut starts = (0..text.len()).filter(|&at| text[at] & 0xc0 != 0x80);
                    bytes.extend(&text[..starts.nth(count.get() as usize).unwrap_or(text.len())]);
                }
                (Some(Mask::Hash(salt)), Some(text)) => {
                    let hex =
                        const_hex::encode(Sha256::new_with_prefix(salt.expose_secret()).chain_update(text).finalize());
                    let length =
                        if let ColumnType::Text { length, .. } = column.kind { length as usize } else { hex.len() };
                    bytes.extend(hex.bytes().take(length));
                }
                (None, Some(value)) => bytes.extend(value),
                (_, None) => {
                    cells[first + at] = row.cells[at];
                    continue;
                }
            }
            cells[first + at] = Cell::Value { start, end: bytes.len() as u32 };
        }
    }
}
