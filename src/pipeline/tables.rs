//! The captured tables as the pipeline uses them: the catalog, with caches and a way to ask Oracle.

use std::sync::Arc;

use foldhash::HashMap;

use super::resolve::Resolved;
use crate::config::{Config, Incomplete};
use crate::error::Result;
use crate::model::{Scn, Selection};
use crate::oracle::Lookup;
use crate::redo::Shape;
use crate::schema::{Catalog, SchemaChange, TableRef};

pub struct Tables {
    pub catalog: Catalog,
    pub selection: Selection,
    pub lookup: Option<Lookup>,
    /// Whether rows of such a table have come up.
    pub has_index_organized: bool,
    config: Config,
    /// By container and object id. Any DDL empties it.
    pub(super) resolved: HashMap<(u16, u32), Resolved>,
    /// What the last poll found of editions, and the database's SCN just after it.
    pub(super) polled: (Scn, Vec<SchemaChange>),
    /// By table: the versions that rows have needed, the latest last.
    shapes: Vec<Vec<Arc<Shape>>>,
}

impl Tables {
    pub fn new(catalog: Catalog, selection: Selection, lookup: Option<Lookup>, config: Config) -> Self {
        let (has_index_organized, resolved, polled, shapes) = Default::default();
        Self { catalog, selection, lookup, has_index_organized, config, resolved, polled, shapes }
    }

    /// Whether a change that cannot be completed may go on as partial.
    pub fn can_repair(&self) -> bool {
        self.lookup.is_some() && self.config.capture.incomplete == Incomplete::Repair
    }

    pub fn forget_objects(&mut self) {
        self.resolved.clear();
    }

    /// The version that a row at this SCN was written under. `None` while only the name is known.
    #[inline]
    pub fn shape(&mut self, table: TableRef, scn: Scn) -> Result<Option<&Arc<Shape>>> {
        let Some(version) = self.catalog.version(table, scn) else { return Ok(None) };
        let index = table.0 as usize;
        if self.shapes.len() <= index {
            self.shapes.resize_with(index + 1, Vec::new);
        }
        let shapes = &mut self.shapes[index];
        let at = match shapes.iter().rposition(|shape| Arc::ptr_eq(&shape.table, version)) {
            Some(at) => at,
            None => {
                let locale = self.lookup.as_ref().map(|lookup| lookup.database().locale).unwrap_or_default();
                let mut shape = Shape::configured(table, version, &self.catalog, &self.config, locale)?;
                // A replay has no table to confirm a NULL against, and shows what the redo says.
                shape.has_added_defaults &= self.lookup.is_some();
                self.has_index_organized |= version.index_organized;
                shapes.push(Arc::new(shape));
                shapes.len() - 1
            }
        };
        Ok(Some(&shapes[at]))
    }
}
