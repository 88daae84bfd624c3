//! Finds the captured table that a mined row belongs to.
//!
//! With a redo dictionary a row bears the name its table had then. With the online catalog it bears
//! today's, or the name in the recycle bin, or none, and only its object id leads back.

use super::tables::Tables;
use super::{Row, text};
use crate::error::{Result, Stage};
use crate::model::{Origin, TableName, Xid};
use crate::redo::code;
use crate::schema::{Catalog, TableRef};

#[derive(Clone, Copy)]
pub struct Found {
    pub table: TableRef,
    /// The table has no definition yet, or may have been redefined.
    pub is_doubtful: bool,
}

pub struct Resolved {
    owner: Vec<u8>,
    name: Vec<u8>,
    found: Option<Found>,
    /// Set where the answer could change with no DDL in the redo.
    only_in: Option<Xid>,
}

impl Tables {
    /// `None` for a row of a table that is not captured.
    #[inline]
    pub fn resolve(&mut self, container: u16, row: &Row, has_current_names: bool) -> Result<Option<Found>> {
        let key = (container, row.origin.object);
        let is_for_row = |known: &&Resolved| {
            known.name == row.table && known.owner == row.owner && known.only_in.is_none_or(|xid| xid == row.xid)
        };
        if let Some(known) = self.resolved.get(&key).filter(is_for_row) {
            return Ok(known.found);
        }
        let (name, is_volatile) = self.name_then(row, has_current_names)?;
        let found =
            name.filter(|name| name.owner.is_empty() || self.selection.captures(&name.owner, &name.name)).map(|name| {
                let table = self.table_named(&name, &row.origin);
                Found { table, is_doubtful: self.is_doubtful(table, &row.origin) }
            });
        // A LOB's rows may bear the id of its own segment, which says nothing about the table.
        if matches!(row.code, code::INSERT | code::UPDATE | code::DELETE) {
            found.filter(|_| !is_volatile).inspect(|found| self.catalog.learn_object(found.table, row.origin.object));
        } else if let Some(found) =
            found.filter(|found| found.is_doubtful && self.catalog.version(found.table, row.origin.scn).is_some())
        {
            return Ok(Some(Found { is_doubtful: false, ..found }));
        }
        let only_in = is_volatile.then_some(row.xid);
        self.resolved.insert(key, Resolved { owner: row.owner.to_vec(), name: row.table.to_vec(), found, only_in });
        Ok(found)
    }

    /// After a restart the catalog is ahead of the rows, and the name may have passed to another table.
    fn table_named(&mut self, name: &TableName, row: &Origin) -> TableRef {
        let Some(former) = self.catalog.find_former(name, row.scn) else { return self.catalog.expect(name) };
        let by_object = self.catalog.find_object(&name.container, row.object);
        by_object.filter(|&table| self.catalog.name(table) == name).unwrap_or(former)
    }

    /// The name that the row's table had when the row was written, and whether that needed asking
    /// in a way that holds only for this transaction.
    fn name_then(&mut self, row: &Row, has_current_names: bool) -> Result<(Option<TableName>, bool)> {
        let shown = TableName::new(&text(row.container), &text(row.owner), &text(row.table));
        let is_nameless = matches!(&*shown.owner, "" | "UNKNOWN") || shown.name.is_empty();
        let is_named = !is_nameless && !shown.name.starts_with("BIN$");
        let by_object =
            self.catalog.find_object(&shown.container, row.origin.object).map(|table| self.catalog.name(table).clone());
        let is_taken = self.catalog.current(&shown).is_some();
        let is_exact =
            !has_current_names && !row.info.starts_with(b"Dictionary") && (is_taken || self.lookup.is_some());
        match &by_object {
            _ if is_named && is_exact => return Ok((Some(shown), false)),
            Some(name) if *name == shown || !is_taken => return Ok((by_object, false)),
            None if row.origin.object == 0 || !is_nameless && !self.selection.captures_from(&shown.owner) => {
                return Ok((is_named.then_some(shown), false));
            }
            _ => {}
        }
        let answer = match &mut self.lookup {
            Some(lookup) => lookup.object_name_at(&shown.container, row.origin.object, row.origin.scn)?,
            None => None,
        };
        match answer {
            // Two tables have swapped names, and it matters on which side of that each row lies.
            Some(Some(name)) => Ok((Some(name.clone()), is_taken && name != shown)),
            _ if by_object.is_some() => Ok((by_object, false)),
            // The rows of CREATE TABLE AS SELECT come before the dictionary has their table.
            Some(None) if row.origin.object != 0 => {
                Ok((Some(Catalog::unborn(&shown.container, row.origin.object)), false))
            }
            _ if is_named => Ok((Some(shown), false)),
            _ if self.catalog.live().any(|table| {
                table.name.container == shown.container && (table.partitioned || table.index_organized)
            }) =>
            {
                Err(Stage::Schema
                    .stop(format!(
                        "object {} has been dropped, and may have been part of a captured table",
                        row.origin.object
                    ))
                    .with_remedy("Mine with `dictionary = \"redo\"`, or move past it with `redotap offsets skip`"))
            }
            _ => Ok((None, false)),
        }
    }
}
