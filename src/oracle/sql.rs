//! Statements with their bind values. Users' text reaches Oracle only as a bind or a quoted name.

use std::fmt::Write;

use super::Bind;
use crate::model::{Pattern, Scn};

/// Oracle's limit on the items of one IN list.
const MAX_LIST: usize = 1000;

#[derive(Debug, Default, Clone)]
pub struct Sql {
    pub text: String,
    pub binds: Vec<Bind>,
    /// How many rows to fetch at a time, where the default does not suit.
    pub fetch_rows: Option<u32>,
}

/// An Oracle name cannot hold a double quote, so one that does simply fails to resolve.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "'"))
}

impl Sql {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Many rows are expected. Each slot reserves over 20 KiB for `SQL_REDO`, and more would fall out of the cache.
    pub fn bulk(self) -> Self {
        Self { fetch_rows: Some(500), ..self }
    }

    pub fn then(mut self, text: &str) -> Self {
        self.text.push_str(text);
        self
    }

    pub fn bind(mut self, value: impl Into<Bind>) -> Self {
        self.binds.push(value.into());
        write!(self.text, ":{}", self.binds.len()).expect("a String takes any text");
        self
    }

    /// Adds each item, with `separator` between them.
    pub fn each<T>(
        self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut add: impl FnMut(Self, T) -> Self,
    ) -> Self {
        items
            .into_iter()
            .enumerate()
            .fold(self, |sql, (index, item)| add(sql.then(if index == 0 { "" } else { separator }), item))
    }

    /// A condition that holds for the tables that any of the patterns match.
    pub fn matching(self, patterns: &[Pattern], owner: &str, table: Option<&str>) -> Self {
        let (wild, exact): (Vec<_>, Vec<_>) =
            patterns.iter().partition(|pattern| pattern.has_wildcard() || table.is_none());
        let like = |sql: Self, column: &str, part: &str| {
            let escaped = part.replace('_', "\\_").replace('*', "%").replace('?', "_");
            sql.then(&format!("UPPER({column}) LIKE ")).bind(escaped).then(" ESCAPE '\\'")
        };
        let mut sql = self.then("(1 = 0");
        for pattern in wild {
            let [owners, tables] = pattern.parts();
            sql = like(sql.then(" OR "), owner, &owners);
            if let Some(table) = table.filter(|_| tables != "*") {
                sql = like(sql.then(" AND "), table, &tables);
            }
        }
        for list in exact.chunks(MAX_LIST) {
            sql = sql.then(&format!(" OR (UPPER({owner}), UPPER({})) IN (", table.unwrap_or_default()));
            let pair =
                |sql: Self, [owner, table]: [String; 2]| sql.then("(").bind(owner).then(", ").bind(table).then(")");
            sql = sql.each(list.iter().map(|pattern| pattern.parts()), ", ", pair).then(")");
        }
        sql.then(")")
    }
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Sql {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<String> for Bind {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Bind {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<u64> for Bind {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<Scn> for Bind {
    fn from(scn: Scn) -> Self {
        Self::Number(scn.0)
    }
}
