//! DBMS_LOB calls on a locator that a PL/SQL block selects for update.

use super::dml::{Target, updated};
use super::{Context, Engine};
use crate::Value;
use crate::error::{OraError, Result, fail};
use crate::redo::LobCall;
use crate::sql::{Condition, Name, Parser};

pub(super) struct Locator {
    target: Target,
    column: Name,
    filter: Condition,
}

fn edited<T: Clone>(mut units: Vec<T>, call: &LobCall, data: &[T], filler: T) -> Result<Vec<T>> {
    match *call {
        LobCall::Write { offset, .. } => {
            let end = offset - 1 + data.len();
            units.resize(units.len().max(end), filler);
            units[offset - 1..end].clone_from_slice(data);
        }
        LobCall::Trim(length) if length > units.len() => {
            return fail(22926, "specified trim length is greater than current LOB value's length");
        }
        LobCall::Trim(length) => units.truncate(length),
        LobCall::Erase { amount, offset } => {
            units.iter_mut().skip(offset - 1).take(amount).for_each(|unit| *unit = filler.clone())
        }
    }
    Ok(units)
}

impl Engine {
    /// Reads the rest of `SELECT column INTO variable FROM table WHERE ... FOR UPDATE`.
    pub(super) fn select_locator(&self, context: &Context, parser: &mut Parser) -> Result<Locator> {
        let column = parser.name()?;
        parser.expect("INTO")?;
        parser.name()?;
        parser.expect("FROM")?;
        let locator = Locator { column, target: self.target(context, parser)?, filter: parser.filter()? };
        parser.expect("FOR UPDATE").map(|()| locator)
    }

    /// `arguments` are those after the locator.
    pub(super) fn edit_lob(
        &mut self,
        context: &Context,
        locator: &Locator,
        procedure: &str,
        arguments: &[Value],
    ) -> Result<()> {
        let column = locator.target.column(&locator.column)?;
        let [(before, _)] = &self.rows_to_change(context, &locator.target, &locator.filter, &[])?[..] else {
            return fail(1422, "exact fetch does not return the requested number of rows");
        };
        let old = column.read(&before.row);
        if old.is_null() || !column.kind.is_lob() {
            return fail(22275, "invalid LOB locator specified");
        }
        let number = |value: &Value, least| {
            let number = value.as_u64().filter(|number| *number >= least);
            number
                .map(|number| number as usize)
                .ok_or_else(|| OraError::new(21560, "argument is null, invalid, or out of range"))
        };
        let buffer = |amount, data: &Value| match context.nls.store(data.clone(), column.kind)? {
            data if data.length() < number(amount, 1)? => fail(21560, "the amount is more than the buffer holds"),
            data => Ok(crate::redo::slice(&data, 0, number(amount, 1)?)),
        };
        let call = match (procedure, arguments) {
            ("WRITE", [amount, offset, data]) => {
                LobCall::Write { offset: number(offset, 1)?, data: buffer(amount, data)? }
            }
            ("WRITEAPPEND", [amount, data]) => LobCall::Write { offset: old.length() + 1, data: buffer(amount, data)? },
            ("TRIM", [length]) => LobCall::Trim(number(length, 0)?),
            ("ERASE", [amount, offset]) => LobCall::Erase { amount: number(amount, 1)?, offset: number(offset, 1)? },
            _ => {
                return fail(6550, format!("PLS-00306: wrong number or types of arguments in call to '{procedure}'"));
            }
        };
        let data = match &call {
            LobCall::Write { data, .. } => data,
            _ => &Value::Null,
        };
        let new = match old {
            Value::Text(text) => {
                let data: Vec<_> = data.as_str().unwrap_or_default().chars().collect();
                Value::Text(String::from_iter(edited(text.chars().collect(), &call, &data, ' ')?).into())
            }
            _ => Value::Raw(
                edited(old.bytes().unwrap_or_default().into(), &call, &data.bytes().unwrap_or_default(), 0)?.into(),
            ),
        };
        let step = updated(&locator.target.table, before.clone(), &[column.id], vec![new], &context.nls)?;
        let changes = self.redo_for_lob_call(&step, call);
        self.apply_as(context, step, changes)
    }
}
