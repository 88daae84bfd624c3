//! The tokens of `SQL_REDO`: names, strings and values.
//!
//! Errors give an offset or a column and never the text, which holds row values.

use memchr::memchr;

use super::{Shape, literal, raw};
use crate::error::{Error, Result, Stage};
use crate::model::{Cell, Change};
use crate::schema::{Column, ColumnType, Role};

/// What an extended string shows until a later row gives its value.
const EMPTY_MARKER: &[u8] = b"LM_EMPTY_STRING";
/// With every character a doubled quote.
const MAX_EXTENDED_BYTES: usize = 2 * 32767;

pub struct Scanner<'a> {
    pub rest: &'a [u8],
    length: usize,
    pub shape: &'a Shape,
    /// A column was named by its number: LogMiner did not know the table's version.
    pub is_numbered: bool,
    /// The column that most likely comes next.
    expected: usize,
    pub loose_quotes: Option<LooseQuotes<'a>>,
}

/// One reading of a statement in which extended strings may hold quotes that are not doubled.
pub struct LooseQuotes<'a> {
    /// For each such string in turn, how many possible endings to pass over.
    pub choices: &'a [usize],
    /// How many such strings found an ending.
    pub ended: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(sql: &'a [u8], shape: &'a Shape) -> Self {
        Self { rest: sql, length: sql.len(), shape, is_numbered: false, expected: 0, loose_quotes: None }
    }

    /// Inlined, the token is a constant and needs no call to compare.
    #[inline(always)]
    pub fn eat(&mut self, token: &[u8]) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    #[inline(always)]
    pub fn expect(&mut self, token: &[u8]) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.lacks(token)) }
    }

    #[cold]
    fn lacks(&self, token: &[u8]) -> Error {
        self.unexpected(&format!("`{}`", token.escape_ascii()))
    }

    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Error {
        Stage::Redo
            .stop(format!("SQL_REDO cannot be read: expected {wanted} at byte {}", self.length - self.rest.len()))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.eat(b";");
        if self.rest.trim_ascii().is_empty() { Ok(()) } else { Err(self.unexpected("the end")) }
    }

    pub fn name(&mut self) -> Result<&'a [u8]> {
        self.expect(b"\"")?;
        let end = memchr(b'"', self.rest).ok_or_else(|| self.unexpected("the end of a name"))?;
        let name = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Ok(name)
    }

    /// Passes `"OWNER"."TABLE"` and its alias. The row's own columns say which table it is.
    pub fn table(&mut self) -> Result<()> {
        self.name()?;
        if self.eat(b".") {
            self.name()?;
        }
        self.eat(b"a");
        Ok(())
    }

    /// Passes the `a.` before a column, if it is there.
    #[inline]
    pub fn alias(&mut self) {
        if self.eat(b"a") {
            self.eat(b".");
        }
    }

    /// A column's place in the image. Oracle's own columns may have none.
    #[inline]
    pub fn column(&mut self) -> Result<Option<usize>> {
        let likely = self.shape.table.columns.get(self.expected).filter(|column| column.role == Role::Stored);
        let rest = likely.and_then(|column| {
            self.rest.trim_ascii_start().strip_prefix(b"\"")?.strip_prefix(column.name.as_bytes())?.strip_prefix(b"\"")
        });
        let at = match rest {
            Some(rest) => {
                self.rest = rest;
                Some(self.expected)
            }
            None => self.look_up_column()?,
        };
        self.expected = at.map_or(self.expected, |at| at + 1);
        Ok(at)
    }

    pub fn expect_first_column(&mut self) {
        self.expected = 0;
    }

    fn look_up_column(&mut self) -> Result<Option<usize>> {
        self.alias();
        let name = self.name()?;
        if let Some(at) = self.shape.position(name) {
            return Ok(Some(at));
        }
        let (name, table) = (String::from_utf8_lossy(name), &self.shape.table);
        if Column::is_system_name(&name) {
            return Ok(None);
        }
        let Some(segment) = name.strip_prefix("COL ").and_then(|number| number.parse::<u16>().ok()) else {
            return Err(
                Stage::Schema.stop(format!("the redo names a column {name}, which this version of the table lacks"))
            );
        };
        self.is_numbered = true;
        match table.columns.iter().position(|column| column.segment == segment) {
            Some(at) if segment != 0 => Ok(Some(at)),
            _ => Err(Stage::Schema
                .stop(format!("the redo has {name}, and which column that was at the time is not known"))
                .with_remedy("Mine with `dictionary = \"redo\"`, or grant FLASHBACK on the dictionary views")),
        }
    }

    /// Reads a value into the change's bytes.
    #[inline]
    pub fn value(&mut self, column: Option<usize>, change: &mut Change) -> Result<Cell> {
        static ANY: ColumnType = ColumnType::Long;
        let stored = column.map(|at| self.shape.column(at)).filter(|column| column.role == Role::Stored);
        let cell = self.typed_value(stored.map(|column| &column.kind), change)?;
        cell.ok_or_else(|| {
            let (name, kind) = stored.map_or(("", &ANY), |column| (&column.name, &column.kind));
            Stage::Redo.stop(format!("the value of column {name} cannot be read as {kind}"))
        })
    }

    /// `None` for a literal that is well formed but no value of the type. With no type it is passed over.
    pub fn typed_value(&mut self, kind: Option<&ColumnType>, change: &mut Change) -> Result<Option<Cell>> {
        let start = change.bytes.len();
        self.rest = self.rest.trim_ascii_start();
        let is_valid = match self.rest {
            [b'\'', ..] => self.quoted(kind, &mut change.bytes)?,
            [b'N', b'U', b'L', b'L', rest @ ..] => {
                self.rest = rest;
                return Ok(Some(Cell::Null));
            }
            [b'0'..=b'9' | b'-' | b'+' | b'.', ..] => {
                let number = self.take_while(|byte| byte.is_ascii_digit() || b"+-.Ee".contains(&byte));
                kind.is_none_or(|kind| literal::from_text(kind, number, &mut change.bytes).is_some())
            }
            [b'/', b'*', ..] => {
                self.expect(b"/* JSON */")?;
                return if self.eat(b"NULL") { Ok(Some(Cell::Null)) } else { self.unsupported(change) };
            }
            _ if matches!(kind, Some(ColumnType::Other(_))) => return self.unsupported(change),
            _ => return self.call(kind, change),
        };
        Ok(is_valid.then(|| change.cell_from(start)))
    }

    fn unsupported(&mut self, change: &mut Change) -> Result<Option<Cell>> {
        self.call(None, change).map(|_| Some(Cell::Unsupported))
    }

    fn quoted(&mut self, kind: Option<&ColumnType>, out: &mut Vec<u8>) -> Result<bool> {
        let is_extended = kind.is_some_and(ColumnType::is_extended);
        let (text, has_quotes) =
            if is_extended && self.loose_quotes.is_some() { self.loose_string()? } else { self.string()? };
        Ok(match kind {
            None => true,
            Some(_) if is_extended && text == EMPTY_MARKER => true,
            Some(kind) if has_quotes => literal::from_text(kind, &undouble(text), out).is_some(),
            Some(kind) => literal::from_text(kind, text, out).is_some(),
        })
    }

    fn call(&mut self, kind: Option<&ColumnType>, change: &mut Change) -> Result<Option<Cell>> {
        let (start, out) = (change.bytes.len(), &mut change.bytes);
        let mut is_valid = true;
        loop {
            self.rest = self.rest.trim_ascii_start();
            match self.take_while(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
                b"Unsupported" => {
                    self.eat(b"Type");
                    return Ok(Some(Cell::Unsupported));
                }
                EMPTY_MARKER => is_valid &= kind.is_none_or(ColumnType::is_extended),
                word @ (b"TRUE" | b"FALSE" | b"true" | b"false") => {
                    is_valid = kind.is_none_or(|kind| literal::from_text(kind, word, out).is_some())
                }
                b"EMPTY_CLOB" | b"EMPTY_BLOB" => {
                    self.expect(b"(").and_then(|()| self.expect(b")"))?;
                    is_valid &= kind.is_none_or(ColumnType::is_large);
                }
                b"" => is_valid &= self.quoted(kind, out)?,
                function => {
                    self.expect(b"(")?;
                    let (argument, has_quotes) = self.string()?;
                    if self.eat(b",") {
                        self.string()?; // the mask, which is the session's
                    }
                    self.expect(b")")?;
                    let undoubled = has_quotes.then(|| undouble(argument));
                    let argument = undoubled.as_deref().unwrap_or(argument);
                    let read = match (function, kind) {
                        (_, None) => Some(()),
                        // Under a number, a LOB shows its locator and not its value.
                        (b"HEXTORAW", Some(kind)) if self.is_numbered && kind.is_large() => {
                            return Ok(Some(Cell::Lost));
                        }
                        (b"HEXTORAW", Some(kind)) => raw::from_hex(kind, argument, &self.shape.locale, out),
                        (b"UNISTR", Some(kind)) if kind.is_text() => literal::from_unistr(argument, start, out),
                        (_, Some(kind)) => literal::from_text(kind, argument, out),
                    };
                    is_valid &= read.is_some();
                }
            }
            if !(kind.is_none_or(|kind| kind.is_text() || kind.is_binary()) && self.eat(b"||")) {
                return Ok(is_valid.then(|| change.cell_from(start)));
            }
        }
    }

    /// What lies between the quotes, and whether it holds doubled ones.
    #[inline]
    pub fn string(&mut self) -> Result<(&'a [u8], bool)> {
        if !self.eat(b"'") {
            return Err(self.unexpected("a value"));
        }
        let (mut end, mut has_quotes) = (0, false);
        loop {
            end += find_quote(&self.rest[end..]).ok_or_else(|| self.unexpected("the end of a string"))?;
            if self.rest.get(end + 1) != Some(&b'\'') {
                let text = &self.rest[..end];
                self.rest = &self.rest[end + 1..];
                return Ok((text, has_quotes));
            }
            (end, has_quotes) = (end + 2, true);
        }
    }

    /// Ends the string at one of the quotes after which the statement could go on. One that a column's
    /// name follows is the last to be considered.
    fn loose_string(&mut self) -> Result<(&'a [u8], bool)> {
        self.expect(b"'")?;
        let body = self.rest;
        let could_follow = |&at: &usize| {
            let next = &body[at + 1..];
            next.is_empty()
                || [&b","[..], b")", b";", b" where ", b" and ", b" for update"]
                    .iter()
                    .any(|token| next.starts_with(token))
        };
        let must_end = |&at: &usize| {
            let mut next = Scanner::new(&body[at + 1..], self.shape);
            let is_list = next.eat(b",") || next.eat(b"where") || next.eat(b"and");
            next.alias();
            is_list && (next.eat(b"ROWID = '") || next.rest.starts_with(b"\"") && next.column().is_ok())
        };
        let end = self.loose_quotes.as_mut().and_then(|loose| {
            let quotes = || memchr::memchr_iter(b'\'', body).take_while(|&at| at <= MAX_EXTENDED_BYTES);
            let last = quotes().find(must_end).unwrap_or(body.len());
            let end = quotes()
                .take_while(|&at| at <= last)
                .filter(could_follow)
                .nth(loose.choices.get(loose.ended).copied().unwrap_or(0))?;
            loose.ended += 1;
            Some(end)
        });
        let end = end.ok_or_else(|| self.unexpected("the end of a string"))?;
        self.rest = &body[end + 1..];
        // Where one quote stands alone, none was doubled.
        let text = &body[..end];
        let all_doubled = text.split(|&byte| byte != b'\'').all(|run| run.len() % 2 == 0);
        Ok((text, all_doubled))
    }

    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) =
            self.rest.split_at(self.rest.iter().position(|&byte| !keep(byte)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}

/// Most values are short, and for them one word of eight bytes is quicker than a call.
#[inline]
fn find_quote(text: &[u8]) -> Option<usize> {
    let Some(head) = text.first_chunk::<8>() else { return memchr(b'\'', text) };
    let word = u64::from_le_bytes(*head) ^ u64::from_le_bytes([b'\''; 8]);
    match word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080 {
        0 => memchr(b'\'', &text[8..]).map(|at| at + 8),
        found => Some(found.trailing_zeros() as usize / 8),
    }
}

pub fn undouble(text: &[u8]) -> Vec<u8> {
    let mut is_second = false;
    let keep = |byte: &u8| {
        let keep = !(is_second && *byte == b'\'');
        is_second = keep && *byte == b'\'';
        keep
    };
    text.iter().copied().filter(keep).collect()
}
