//! Reads a user table, through an index where the filter or the order allows.

use std::sync::Arc;

use super::{Planner, Region, Scope, Wanted};
use crate::engine::catalog::Table;
use crate::engine::storage::{Reader, Stored};
use crate::error::Result;
use crate::sql::{Condition, Expr, Name};
use crate::value::{Nls, Type, Value};

enum Field {
    /// The column's position in the table.
    Column(usize),
    RowId,
    Virtual(Expr, Box<TableScan>),
    Elsewhere,
}

/// Maps the slots of a statement onto the rows of one table.
pub(crate) struct TableScan {
    table: Arc<Table>,
    wanted: Vec<Wanted>,
    fields: Vec<Field>,
    nls: Arc<Nls>,
}

impl Table {
    /// What a statement may name.
    pub fn selectable(&self) -> Vec<(Name, Type)> {
        let columns = self.columns.iter().filter(|column| column.is_declared());
        columns.map(|column| (column.name.clone(), column.kind)).chain([("ROWID".into(), Type::Rowid)]).collect()
    }
}

impl TableScan {
    pub fn new(planner: Planner, table: &Arc<Table>, wanted: Vec<Wanted>, width: usize) -> Result<Self> {
        let mut fields: Vec<_> = (0..width).map(|_| Field::Elsewhere).collect();
        for Wanted { slot, column } in &wanted {
            fields[*slot] = match table.columns.iter().position(|known| known.name == *column) {
                Some(position) if let Some(formula) = &table.columns[position].formula => {
                    let mut scope = Scope::new(planner);
                    scope.add_source(table.name.clone(), table.selectable());
                    let formula = scope.expression(formula)?;
                    Field::Virtual(formula, Self::new(planner, table, scope.wanted(0), scope.width())?.into())
                }
                Some(position) => Field::Column(position),
                None => Field::RowId,
            };
        }
        Ok(Self { table: table.clone(), wanted, fields, nls: planner.nls().clone() })
    }

    pub fn value(&self, stored: &Stored, slot: usize) -> Value {
        match &self.fields[slot] {
            Field::Column(position) => self.table.columns[*position].read(&stored.row).clone(),
            Field::RowId => self.table.row_id(stored).to_string().into(),
            Field::Virtual(formula, inputs) => {
                formula.evaluate(&|slot| inputs.value(stored, slot), &self.nls).unwrap_or_default()
            }
            Field::Elsewhere => Value::Null,
        }
    }

    pub fn values(&self, stored: &Stored) -> Vec<Value> {
        (0..self.fields.len()).map(|slot| self.value(stored, slot)).collect()
    }

    /// The rows that pass `filter`. It may stop after `enough`, counted in the slots' `order`.
    pub fn matching(
        &self,
        planner: Planner,
        reader: Reader,
        filter: &Condition,
        order: &[usize],
        enough: usize,
    ) -> Result<Vec<Stored>> {
        let data = &planner.engine.data[&self.table.id];
        let ordered: Vec<_> = order
            .iter()
            .filter_map(|slot| match self.fields[*slot] {
                Field::Column(position) => Some(self.table.columns[position].id),
                _ => None,
            })
            .collect();
        let usable = data.indexes.iter().filter_map(|index| {
            let names = self.table.names(&index.columns);
            let regions =
                Region::accepted_by(filter, &self.wanted, &names.iter().map(|name| &**name).collect::<Vec<_>>());
            let ranges: Vec<_> = regions.iter().map(Region::key_range).collect();
            let is_bounded = ranges.iter().all(|(first, last)| !first.is_empty() || !last[0].is_null());
            let is_ordered = ordered.len() == order.len() && index.columns.starts_with(&ordered);
            (is_bounded || is_ordered && !order.is_empty()).then_some((index, ranges, is_ordered))
        });
        let (candidates, is_ordered): (Box<dyn Iterator<Item = &Stored>>, _) =
            match usable.min_by_key(|(.., is_ordered)| !is_ordered) {
                Some((index, ranges, is_ordered)) => (Box::new(data.in_ranges(index, ranges, reader)), is_ordered),
                None => (Box::new(data.visible(reader)), order.is_empty()),
            };
        let mut found = Vec::new();
        for stored in candidates {
            if is_ordered && found.len() >= enough {
                break;
            }
            if filter.holds(&|slot| self.value(stored, slot), &self.nls)? {
                found.push(stored.clone());
            }
        }
        Ok(found)
    }
}
