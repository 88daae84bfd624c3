//! Oracle's column types, read from and written as SQL.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::lexer::{Tokens, tokenize};
use crate::model::stored_as_text;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum ColumnType {
    /// Bare NUMBER and FLOAT: any scale.
    Number,
    Decimal {
        precision: u8,
        scale: i16,
    },
    BinaryFloat,
    BinaryDouble,
    Text {
        length: u32,
        fixed: bool,
        national: bool,
    },
    Date,
    Timestamp(u8),
    TimestampTz(u8),
    TimestampLtz(u8),
    IntervalYm,
    IntervalDs,
    Raw(u32),
    RowId,
    Long,
    LongRaw,
    Clob,
    NClob,
    Blob,
    Xml,
    Boolean,
    /// A type whose values LogMiner does not show.
    Other(String),
}

impl ColumnType {
    /// Stored like a LOB: the redo holds neither its old value nor an unchanged one.
    pub fn is_large(&self) -> bool {
        matches!(self, Self::Clob | Self::NClob | Self::Blob | Self::Xml)
            || matches!(self, Self::Other(name) if name == "JSON")
            || self.is_extended()
    }

    /// Declared larger than a row piece can hold.
    pub fn is_extended(&self) -> bool {
        match *self {
            Self::Text { length, national, .. } => length > if national { 2000 } else { 4000 },
            Self::Raw(length) => length > 2000,
            _ => false,
        }
    }

    /// Declared in characters, it may take more bytes than a row piece can hold. Only the dictionary says.
    pub fn may_be_extended(&self) -> bool {
        matches!(self, Self::Text { length: 1001.., fixed: false, .. }) && !self.is_extended()
    }

    pub fn is_long(&self) -> bool {
        matches!(self, Self::Long | Self::LongRaw)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Long | Self::Clob | Self::NClob | Self::Xml)
    }

    pub fn is_binary(&self) -> bool {
        matches!(self, Self::Raw(_) | Self::LongRaw | Self::Blob)
    }

    pub(super) fn parse(tokens: &mut Tokens) -> Option<Self> {
        if let Some(kind) = Self::parse_number(tokens).or_else(|| Self::parse_text(tokens)) {
            return Some(kind);
        }
        let size = |tokens: &mut Tokens| tokens.group().and_then(|mut inside| inside.number());
        Some(if tokens.eat("TIMESTAMP") {
            let digits = size(tokens).unwrap_or(6).min(9) as u8;
            match (tokens.eat("WITH TIME ZONE"), tokens.eat("WITH LOCAL TIME ZONE")) {
                (true, _) => Self::TimestampTz(digits),
                (_, true) => Self::TimestampLtz(digits),
                _ => Self::Timestamp(digits),
            }
        } else if tokens.eat("INTERVAL") {
            let kind =
                if tokens.eat("YEAR") { Self::IntervalYm } else { tokens.eat("DAY").then_some(Self::IntervalDs)? };
            size(tokens);
            tokens.eat_any(&["TO MONTH", "TO SECOND"]).then_some(())?;
            size(tokens);
            kind
        } else if tokens.eat("LONG RAW") {
            Self::LongRaw
        } else if tokens.eat_any(&["LONG VARCHAR", "LONG"]) {
            Self::Long
        } else {
            let (_, name) = tokens.qualified_name()?;
            let size = size(tokens);
            match name.as_str() {
                "BINARY_FLOAT" => Self::BinaryFloat,
                "BINARY_DOUBLE" => Self::BinaryDouble,
                "DATE" => Self::Date,
                "RAW" => Self::Raw(size.unwrap_or(2000)),
                "ROWID" => Self::RowId,
                "CLOB" => Self::Clob,
                "NCLOB" => Self::NClob,
                "BLOB" => Self::Blob,
                "XMLTYPE" => Self::Xml,
                "BOOLEAN" | "BOOL" => Self::Boolean,
                _ => Self::Other(name),
            }
        })
    }

    fn parse_number(tokens: &mut Tokens) -> Option<Self> {
        if tokens.eat_any(&["FLOAT", "REAL", "DOUBLE PRECISION"]) {
            tokens.group();
            return Some(Self::Number);
        }
        let is_ansi = tokens.eat_any(&["INTEGER", "INT", "SMALLINT", "DECIMAL", "DEC", "NUMERIC"]);
        (is_ansi || tokens.eat("NUMBER")).then_some(())?;
        let mut inside = tokens.group().unwrap_or(Tokens(&[]));
        let precision = if inside.symbol('*') { None } else { inside.number() };
        let sign = if inside.symbol(',') && inside.symbol('-') { -1 } else { 1 };
        inside.symbol('+');
        Some(match (precision, inside.number()) {
            (None, None) if !is_ansi => Self::Number,
            (precision, scale) => Self::Decimal {
                precision: precision.unwrap_or(38).min(38) as u8,
                scale: sign * scale.unwrap_or(0).min(127) as i16,
            },
        })
    }

    fn parse_text(tokens: &mut Tokens) -> Option<Self> {
        let national = tokens.eat("NATIONAL") || tokens.at_any(&["NCHAR", "NVARCHAR2"]);
        let fixed = if tokens.eat_any(&["VARCHAR2", "VARCHAR", "NVARCHAR2"]) {
            false
        } else {
            tokens.eat_any(&["CHAR", "CHARACTER", "NCHAR"]).then_some(())?;
            !tokens.eat("VARYING")
        };
        let length = tokens.group().and_then(|mut inside| inside.number()).unwrap_or(1);
        Some(Self::Text { length, fixed, national })
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(sql: &str) -> Result<Self, String> {
        Self::parse(&mut Tokens(&tokenize(sql))).ok_or_else(|| format!("`{sql}` is not a column type"))
    }
}

impl Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Decimal { precision, scale } => return write!(f, "NUMBER({precision},{scale})"),
            Self::Text { length, fixed, national } => {
                let name = if *fixed { "CHAR" } else { "VARCHAR2" };
                return write!(f, "{}{name}({length})", if *national { "N" } else { "" });
            }
            Self::Timestamp(digits) => return write!(f, "TIMESTAMP({digits})"),
            Self::TimestampTz(digits) => return write!(f, "TIMESTAMP({digits}) WITH TIME ZONE"),
            Self::TimestampLtz(digits) => return write!(f, "TIMESTAMP({digits}) WITH LOCAL TIME ZONE"),
            Self::Raw(length) => return write!(f, "RAW({length})"),
            Self::Other(name) => return write!(f, "\"{name}\""),
            Self::Number => "NUMBER",
            Self::BinaryFloat => "BINARY_FLOAT",
            Self::BinaryDouble => "BINARY_DOUBLE",
            Self::Date => "DATE",
            Self::IntervalYm => "INTERVAL YEAR TO MONTH",
            Self::IntervalDs => "INTERVAL DAY TO SECOND",
            Self::RowId => "ROWID",
            Self::Long => "LONG",
            Self::LongRaw => "LONG RAW",
            Self::Clob => "CLOB",
            Self::NClob => "NCLOB",
            Self::Blob => "BLOB",
            Self::Xml => "XMLTYPE",
            Self::Boolean => "BOOLEAN",
        })
    }
}

stored_as_text!(ColumnType);
