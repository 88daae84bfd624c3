//! RESERVABLE columns: an update goes to a journal table and reaches its row at commit.

use std::sync::Arc;

use super::catalog::{ColumnId, Table};
use super::dml::updated;
use super::storage::{Reader, Stored};
use super::transaction::{Manner, Step};
use super::{Context, Engine};
use crate::error::{Result, fail};
use crate::sql::Name;
use crate::{Number, Value};

#[derive(Clone)]
pub(crate) struct Reservation {
    pub table: Arc<Table>,
    identity: u64,
    column: ColumnId,
    amount: Number,
}

impl Table {
    pub fn journal_name(&self) -> Name {
        format!("SYS_RESERVJRNL_{}", self.object).into()
    }
}

impl Engine {
    pub(super) fn reserve(
        &mut self,
        context: &Context,
        table: &Arc<Table>,
        stored: &Stored,
        set: &[ColumnId],
        values: Vec<Value>,
    ) -> Result<()> {
        if !set.iter().all(|id| table.column(*id).is_reservable) {
            return fail(55735, "reservable and non-reservable columns cannot be updated in the same statement");
        }
        let journal = self
            .catalog
            .find(table.container, &table.owner, &table.journal_name())
            .expect("the journal exists")
            .clone();
        for (column, value) in set.iter().zip(values) {
            let (Value::Number(old), Value::Number(new)) = (table.column(*column).read(&stored.row), value) else {
                return fail(55746, "reservable column update statement only supports + or - operations");
            };
            let amount = new + -*old;
            let row = [Value::from("ACTIVE"), "UPDATE".into(), Value::Number(amount)].map(Some);
            let entry = self.place(&journal, row.into());
            let reservation =
                Some(Reservation { table: table.clone(), identity: stored.identity, column: *column, amount });
            self.apply(context, Step { reservation, ..Step::new(&journal, None, Some(entry), Manner::Conventional) })?;
        }
        Ok(())
    }

    pub(super) fn settle_reservations(&mut self, context: &Context) -> Result<()> {
        let steps = self.transactions[&context.id].steps.iter();
        let entries: Vec<_> = steps.filter_map(|step| Some((step.reservation.clone()?, step.clone()))).collect();
        for (Reservation { table, identity, column, amount }, entry) in entries {
            if let Some(before) = self.data[&table.id].get(identity, Reader::Session(context.id))
                && let Value::Number(old) = *table.column(column).read(&before.row)
            {
                let step = updated(&table, before.clone(), &[column], vec![Value::Number(old + amount)], &context.nls)?;
                self.apply(context, step)?;
            }
            self.apply(context, Step::new(&entry.table, entry.after, None, Manner::Conventional))?;
        }
        Ok(())
    }
}
