//! The narrow way to a database: statements in, rows of bytes out.

use std::str::FromStr;

use super::Sql;
use crate::error::{Error, Result, Stage};
use crate::model::{Scn, time, whole_number};

/// These settings decide how LogMiner prints values. Oracle's defaults drop the century and the time.
pub const SESSION_SETTINGS: &str = "ALTER SESSION SET NLS_CALENDAR = 'GREGORIAN' \
    NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS' NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9' \
    NLS_TIMESTAMP_TZ_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM' NLS_NUMERIC_CHARACTERS = '.,' \
    NLS_SORT = 'BINARY' NLS_COMP = 'BINARY' TIME_ZONE = '+00:00'";

pub trait Connect: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Session>>;
}

pub trait Session: Send {
    fn execute(&self, sql: &Sql) -> Result<()>;

    /// `each` may run further statements on the same session.
    fn query(&self, sql: &Sql, each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()>;
}

#[derive(Debug, Clone, PartialEq)]
pub enum Bind {
    Text(String),
    Number(u64),
}

/// One row: numbers as decimal text, text and RAW as their bytes.
#[derive(Debug, Default)]
pub struct Record {
    bytes: Vec<u8>,
    /// Where each value ends. Oracle has no empty value but NULL.
    ends: Vec<usize>,
}

impl dyn Connect {
    /// A session that is ready for use, in the given PDB or where the connect string leads.
    pub fn open(&self, container: Option<&str>) -> Result<Box<dyn Session>> {
        let session = self.connect()?;
        if let Some(container) = container {
            session.execute(&format!("ALTER SESSION SET CONTAINER = {}", super::quote(container)).into())?;
        }
        session.execute(&SESSION_SETTINGS.into())?;
        Ok(session)
    }
}

impl dyn Session + '_ {
    pub fn all<T>(&self, sql: impl Into<Sql>, mut read: impl FnMut(&Record) -> Result<T>) -> Result<Vec<T>> {
        let mut rows = vec![];
        self.query(&sql.into(), &mut |record| read(record).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub fn one<T>(&self, sql: impl Into<Sql>, read: impl FnMut(&Record) -> Result<T>) -> Result<T> {
        self.all(sql, read)?.pop().ok_or_else(|| unexpected("no row"))
    }

    /// The first column of every row.
    pub fn texts(&self, sql: impl Into<Sql>) -> Result<Vec<String>> {
        self.all(sql, |record| Ok(record.text(0)))
    }
}

impl Record {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn bytes(&self, column: usize) -> &[u8] {
        let start = column.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[column]]
    }

    pub fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(self.bytes(column)).into_owned()
    }

    pub fn is(&self, column: usize, text: &str) -> bool {
        self.bytes(column) == text.as_bytes()
    }

    pub fn optional<T: FromStr>(&self, column: usize) -> Option<T> {
        str::from_utf8(self.bytes(column)).ok()?.parse().ok()
    }

    /// A whole number that is not negative. NULL is 0.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&self, column: usize) -> Result<T> {
        let digits = Some(self.bytes(column)).filter(|digits| !digits.is_empty());
        whole_number(digits.unwrap_or(b"0")).ok_or_else(|| unexpected("a number out of range"))
    }

    pub fn scn(&self, column: usize) -> Result<Scn> {
        self.number(column).map(Scn)
    }

    /// Milliseconds since 1970 of a `TO_CHAR` date, taken as UTC. NULL is 0.
    pub fn millis(&self, column: usize) -> i64 {
        time::parse_millis(self.bytes(column)).unwrap_or(0)
    }
}

#[cold]
fn unexpected(what: &str) -> Error {
    Stage::Oracle.stop(format!("a query of Oracle's views returned {what}"))
}
