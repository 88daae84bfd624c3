//! The PL/SQL fragments in which LogMiner shows LOBs, XML and extended strings.

use memchr::memmem;

use super::edit::cut_to_amount;
use super::literal::{append_hex, parse};
use super::scanner::{Scanner, undouble};
use super::{Shape, code, dml};
use crate::error::{Error, Result, Stage};
use crate::model::{Cell, Change, Edit, Op, Origin};
use crate::schema::ColumnType;

/// The column and row that later fragments write to.
pub struct Locator {
    pub column: usize,
    /// An update that changes nothing yet.
    pub row: Change,
}

pub fn is_edit(code: u16) -> bool {
    matches!(code, code::LOB_WRITE | code::LOB_TRIM | code::LOB_ERASE | code::LOB_ERASE_DOCUMENTED)
}

/// Under a dictionary mismatch, fragments come with no text: neither their column nor their data.
pub fn is_blank(code: u16, sql: &[u8]) -> bool {
    sql.is_empty() && !matches!(code, code::INTERNAL..=code::LOB_LOCATOR | code::XML_END | code::EXTENDED_END)
}

/// Reads the locator that a fragment begins with, if it does, and returns the text that follows.
pub fn read_locator<'a>(
    code: u16,
    sql: &'a [u8],
    origin: Origin,
    shape: &'a Shape,
) -> Result<(Option<Locator>, &'a [u8])> {
    let after = |marker: &[u8]| {
        memmem::find(sql, marker).map(|at| &sql[at + marker.len()..]).ok_or_else(|| unreadable("locator"))
    };
    let read = |scanner: &mut Scanner| {
        let mut row = Change::default();
        row.reset(Op::Update, origin, shape.table.columns.len());
        let column = target(scanner)?.filter(|&at| shape.column(at).kind.is_large());
        let column = column.ok_or_else(|| unreadable("column"))?;
        dml::conditions(scanner, &mut row).map(|()| Some(Locator { column, row }))
    };
    match code {
        code::XML_BEGIN => {
            let statement = sql.strip_prefix(b"XML DOC BEGIN:").unwrap_or(sql);
            Ok((read(&mut Scanner::new(statement, shape))?, b""))
        }
        code::EXTENDED_BEGIN => {
            let statement = undouble(Scanner::new(after(b"Stmt :=")?, shape).string()?.0);
            Ok((read(&mut Scanner::new(&statement, shape))?, b""))
        }
        _ if sql.trim_ascii_start().starts_with(b"DECLARE") => {
            let mut scanner = Scanner::new(after(b"BEGIN")?, shape);
            let locator = read(&mut scanner)?;
            scanner.expect(b"for")?;
            scanner.expect(b"update")?;
            scanner.eat(b";");
            Ok((locator, scanner.rest))
        }
        _ => Ok((None, sql)),
    }
}

/// `select "C" [into x] from T` or `update T set "C" = placeholder`, up to its WHERE.
fn target(scanner: &mut Scanner) -> Result<Option<usize>> {
    let skip_to = |scanner: &mut Scanner, word: &[u8]| {
        let rest = scanner.rest;
        let found = memmem::find_iter(rest, word).find(|&at| rest[..at].last().is_some_and(u8::is_ascii_whitespace));
        scanner.rest = &rest[found.unwrap_or(rest.len())..];
    };
    if scanner.eat(b"select") {
        let column = scanner.column()?;
        skip_to(scanner, b"from");
        scanner.expect(b"from")?;
        return scanner.table().map(|()| column);
    }
    scanner.expect(b"update")?;
    scanner.table()?;
    scanner.expect(b"set")?;
    let column = scanner.column()?;
    skip_to(scanner, b"where");
    Ok(column)
}

/// Where a write begins, counted from 0.
pub fn write_offset(call: &[u8]) -> Result<u64> {
    argument(call, b"dbms_lob.write", 2)?.checked_sub(1).ok_or_else(|| unreadable("offset"))
}

/// Reads a `dbms_lob` call, and puts any data into the change's bytes.
pub fn read_edit(code: u16, call: &[u8], column: usize, shape: &Shape, change: &mut Change) -> Result<Edit> {
    let assigned = || memmem::find(call, b":=").map(|at| &call[at + 2..]).ok_or_else(|| unreadable("data"));
    Ok(match code {
        code::LOB_WRITE => {
            let (kind, start) = (&shape.column(column).kind, change.bytes.len());
            let mut scanner = Scanner::new(assigned()?, shape);
            let is_shown = kind.is_text() || kind.is_binary();
            let kind = if is_padding(scanner.rest) { &ColumnType::Blob } else { kind };
            match scanner.typed_value(is_shown.then_some(kind), change)? {
                Some(Cell::Value { .. }) => {}
                _ if is_shown => return Err(unreadable("data")),
                _ => {}
            }
            cut_to_amount(argument(call, b"dbms_lob.write", 1)?, kind.is_text(), start, &mut change.bytes);
            Edit::Write { offset: write_offset(call)?, data: change.cell_from(start) }
        }
        code::LOB_TRIM => Edit::Trim { length: argument(call, b"dbms_lob.trim", 1)? },
        _ => Edit::Erase {
            amount: argument(assigned()?, b"", 0)?,
            offset: argument(call, b"dbms_lob.erase", 2)?.saturating_sub(1),
        },
    })
}

/// Zeros come as raw bytes, whatever the column's character set.
fn is_padding(data: &[u8]) -> bool {
    let hex = data.trim_ascii_start().strip_prefix(b"HEXTORAW('");
    hex.is_some_and(|hex| hex.iter().find(|&&digit| digit != b'0') == Some(&b'\''))
}

/// A number among the arguments of the last call of a function. The data comes before it.
fn argument(text: &[u8], function: &[u8], index: usize) -> Result<u64> {
    let start = if function.is_empty() { Some(0) } else { memmem::rfind(text, function) };
    let argument = start.and_then(|start| text[start..].split(|byte| b",);".contains(byte)).nth(index));
    argument.and_then(|argument| parse(argument.trim_ascii())).ok_or_else(|| unreadable("call"))
}

/// What a piece of an XML document or an extended string holds.
pub enum Chunk {
    Text,
    /// Bytes in the database's character set, which may end inside a character.
    Encoded,
    Null,
}

/// Appends one piece of an XML document. Quotes in it are not doubled.
pub fn append_xml(sql: &[u8], out: &mut Vec<u8>) -> Result<Chunk> {
    let Some(value) = sql.strip_prefix(b"XML_REDO := ") else {
        out.extend_from_slice(sql); // storage as CLOB gives the bare text
        return Ok(Chunk::Text);
    };
    if value.starts_with(b"NULL") {
        Ok(Chunk::Null)
    } else if value.starts_with(b"HEXTORAW") {
        append_hex_argument(value, out).map(|()| Chunk::Encoded)
    } else {
        let end = memchr::memrchr(b'\'', value)
            .filter(|&end| end > 0 && value[0] == b'\'')
            .ok_or_else(|| unreadable("document"))?;
        out.extend_from_slice(&value[1..end]);
        Ok(Chunk::Text)
    }
}

/// Appends one piece of an extended string. Its quotes are not doubled, so it is cut by its fixed ends.
pub fn append_extended(sql: &[u8], kind: &ColumnType, out: &mut Vec<u8>) -> Result<Chunk> {
    let mut read = || {
        let (head, tail) = (memmem::find(sql, b":=")?, memmem::rfind(sql, b"DBMS_LOB.WriteAppend")?);
        let value = sql.get(head + 2..tail)?.trim_ascii().strip_suffix(b";")?;
        if kind.is_binary() {
            return append_hex_argument(value, out).ok();
        }
        let quote: &[u8] = if sql[..head].trim_ascii().ends_with(b"buf_nc") { b"''" } else { b"'" };
        out.extend_from_slice(value.strip_prefix(quote)?.strip_suffix(quote)?);
        Some(())
    };
    read().map(|()| Chunk::Text).ok_or_else(|| unreadable("data"))
}

/// The closing quote may be missing.
fn append_hex_argument(call: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let hex = call.split(|byte| b"')".contains(byte)).nth(1);
    hex.and_then(|hex| append_hex(hex, out)).ok_or_else(|| unreadable("data"))
}

fn unreadable(part: &str) -> Error {
    Stage::Redo.stop(format!("the {part} in a LOB fragment cannot be read"))
}
