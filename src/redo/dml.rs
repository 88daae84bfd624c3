//! The grammar of insert, update and delete in `SQL_REDO`.

use super::scanner::{LooseQuotes, Scanner};
use super::{Shape, code};
use crate::error::{Result, Stage};
use crate::model::{Cell, Change, Op, Origin};

/// Readings of undoubled quotes that are tried before giving up.
const MAX_READINGS: usize = 2000;

/// `columns` is scratch space for an insert's column list.
pub fn read(
    code: u16,
    sql: &[u8],
    origin: Origin,
    shape: &Shape,
    columns: &mut Vec<Option<usize>>,
    change: &mut Change,
) -> Result<()> {
    let op = match code {
        code::INSERT => Op::Create,
        code::UPDATE => Op::Update,
        _ => Op::Delete,
    };
    let mut read = |scanner: &mut Scanner, change: &mut Change| {
        change.reset(op, origin, shape.table.columns.len());
        match op {
            Op::Create => insert(scanner, columns, change),
            Op::Update => update(scanner, change),
            _ => delete(scanner, change),
        }?;
        scanner.finish()
    };
    match read(&mut Scanner::new(sql, shape), change) {
        Err(error) if shape.table.stored().any(|(_, column)| column.kind.is_extended()) => {
            *change = only_loose_reading(sql, shape, read)?.ok_or(error)?;
            Ok(())
        }
        outcome => outcome,
    }
}

fn insert(scanner: &mut Scanner, columns: &mut Vec<Option<usize>>, change: &mut Change) -> Result<()> {
    scanner.expect(b"insert")?;
    scanner.expect(b"into")?;
    scanner.table()?;
    scanner.expect(b"(")?;
    columns.clear();
    columns.push(scanner.column()?);
    while scanner.eat(b",") {
        columns.push(scanner.column()?);
    }
    for token in [&b")"[..], b"values", b"("] {
        scanner.expect(token)?;
    }
    if scanner.is_numbered {
        // The stored row ends at its last value, so the columns left out are NULL.
        change.after.fill(Cell::Null);
    }
    for (index, &column) in columns.iter().enumerate() {
        if index > 0 {
            scanner.expect(b",")?;
        }
        let cell = scanner.value(column, change)?;
        column.inspect(|&at| change.after[at] = cell);
    }
    scanner.expect(b")")
}

fn update(scanner: &mut Scanner, change: &mut Change) -> Result<()> {
    scanner.expect(b"update")?;
    scanner.table()?;
    scanner.expect(b"set")?;
    loop {
        let column = scanner.column()?;
        if column.is_some_and(|at| change.after[at] != Cell::Missing) {
            return Err(scanner.unexpected("each column once"));
        }
        scanner.expect(b"=")?;
        let cell = scanner.value(column, change)?;
        column.inspect(|&at| change.after[at] = cell);
        if !scanner.eat(b",") {
            return conditions(scanner, change);
        }
    }
}

fn delete(scanner: &mut Scanner, change: &mut Change) -> Result<()> {
    scanner.expect(b"delete")?;
    scanner.expect(b"from")?;
    scanner.table()?;
    conditions(scanner, change)
}

/// Reads the WHERE clause, if there is one: the old row, and what SET left alone in the new.
pub fn conditions(scanner: &mut Scanner, change: &mut Change) -> Result<()> {
    scanner.expect_first_column();
    let mut more = scanner.eat(b"where");
    while more {
        scanner.alias();
        if scanner.eat(b"ROWID") {
            scanner.expect(b"=")?;
            scanner.string()?;
        } else {
            let column = scanner.column()?;
            let cell = if scanner.eat(b"=") {
                scanner.value(column, change)?
            } else {
                scanner.expect(b"IS")?;
                scanner.expect(b"NULL")?;
                Cell::Null
            };
            column.inspect(|&at| note_old_value(scanner.shape, at, cell, change));
        }
        more = scanner.eat(b"and");
    }
    Ok(())
}

#[inline]
fn note_old_value(shape: &Shape, at: usize, cell: Cell, change: &mut Change) {
    let is_doubtful = match cell {
        Cell::Lost => true,
        Cell::Null => shape.has_added_defaults && shape.column(at).added_with_default,
        // An empty value is only the marker of a large one.
        Cell::Value { start, end } => start == end,
        _ => false,
    };
    if !is_doubtful {
        change.before[at] = cell;
        if change.after[at] == Cell::Missing {
            change.after[at] = cell;
        }
    }
}

/// LogMiner may fail to double the quotes in an extended string. Tries each place where those
/// strings could end, and accepts the outcome only if just one makes a whole statement.
fn only_loose_reading(
    sql: &[u8],
    shape: &Shape,
    mut read: impl FnMut(&mut Scanner, &mut Change) -> Result<()>,
) -> Result<Option<Change>> {
    let (mut choices, mut found) = (vec![], None);
    for _ in 0..MAX_READINGS {
        let (mut scanner, mut change) = (Scanner::new(sql, shape), Change::default());
        scanner.loose_quotes = Some(LooseQuotes { choices: &choices, ended: 0 });
        if read(&mut scanner, &mut change).is_ok() && found.replace(change).is_some() {
            break;
        }
        let ended = scanner.loose_quotes.map_or(0, |loose| loose.ended);
        choices.resize(ended, 0);
        match choices.last_mut() {
            Some(last) => *last += 1,
            None => return Ok(found),
        }
    }
    Err(Stage::Redo.stop("an extended string is ambiguous: LogMiner did not double the quotes in it"))
}
