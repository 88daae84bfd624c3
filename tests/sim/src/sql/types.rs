//! Reads data types.

use super::Parser;
use crate::Type;
use crate::error::Result;

const PLAIN: [(&str, Type); 21] = [
    ("INTEGER", INTEGER),
    ("INT", INTEGER),
    ("SMALLINT", INTEGER),
    ("REAL", Type::Float(63)),
    ("DOUBLE PRECISION", Type::Float(126)),
    ("BINARY_FLOAT", Type::BinaryFloat),
    ("BINARY_DOUBLE", Type::BinaryDouble),
    ("DATE", Type::Date),
    ("ROWID", Type::Rowid),
    ("UROWID", Type::Urowid),
    ("LONG RAW", Type::LongRaw),
    ("LONG", Type::Long),
    ("CLOB", Type::Clob),
    ("NCLOB", Type::Nclob),
    ("BLOB", Type::Blob),
    ("XMLTYPE", Type::Xml { as_clob: false }),
    ("SYS . XMLTYPE", Type::Xml { as_clob: false }),
    ("BOOLEAN", Type::Opaque("BOOLEAN")),
    ("JSON", Type::Opaque("JSON")),
    ("VECTOR", Type::Opaque("VECTOR")),
    ("BFILE", Type::Opaque("BFILE")),
];

const INTEGER: Type = Type::Number { precision: None, scale: Some(0) };

impl Parser<'_> {
    pub fn data_type(&mut self) -> Result<Type> {
        self.optional_type()?.map_or_else(|| self.unexpected(902, "invalid datatype"), Ok)
    }

    pub fn optional_type(&mut self) -> Result<Option<Type>> {
        if let Some((_, kind)) = PLAIN.iter().find(|(name, _)| self.eat(name)) {
            return Ok(Some(*kind));
        }
        let Some(name) = self.eat_any(&[
            "NUMBER",
            "DECIMAL",
            "NUMERIC",
            "FLOAT",
            "RAW",
            "TIMESTAMP",
            "INTERVAL YEAR",
            "INTERVAL DAY",
            "VARCHAR2",
            "VARCHAR",
            "CHARACTER VARYING",
            "NVARCHAR2",
            "CHAR",
            "CHARACTER",
            "NCHAR",
        ]) else {
            return Ok(None);
        };
        Ok(Some(match name {
            "NUMBER" | "DECIMAL" | "NUMERIC" if self.eat("(") => {
                let precision = if self.eat("*") { None } else { Some(self.integer()?) };
                let scale = if self.eat(",") { Some(self.integer()?) } else { precision.map(|_| 0) };
                self.expect(")")?;
                Type::Number { precision, scale }
            }
            "NUMBER" => Type::NUMBER,
            "DECIMAL" | "NUMERIC" => INTEGER,
            "FLOAT" => Type::Float(self.size(126, 126)? as i32),
            "RAW" => Type::Raw(self.size(2000, 2000)?),
            "TIMESTAMP" => match self.size(6, 9)? {
                digits if self.eat("WITH TIME ZONE") => Type::TimestampTz(digits),
                digits if self.eat("WITH LOCAL TIME ZONE") => Type::TimestampLtz(digits),
                digits => Type::Timestamp(digits),
            },
            "INTERVAL YEAR" => {
                let leading = self.size(2, 9)?;
                self.expect("TO MONTH")?;
                Type::YearToMonth(leading)
            }
            "INTERVAL DAY" => {
                let leading = self.size(2, 9)?;
                self.expect("TO SECOND")?;
                Type::DayToSecond(leading, self.size(6, 9)?)
            }
            _ => self.text_type(!name.contains("VAR"), name.starts_with('N'))?,
        }))
    }

    fn text_type(&mut self, padded: bool, national: bool) -> Result<Type> {
        let (mut length, mut in_chars) = (1, national);
        if !padded || self.at("(") {
            self.expect("(")?;
            length = self.integer()? as usize;
            in_chars |= self.eat_any(&["CHAR", "BYTE"]) == Some("CHAR");
            self.expect(")")?;
        }
        Ok(Type::Text { length, in_chars, padded, national })
    }

    fn size(&mut self, default: usize, most: usize) -> Result<usize> {
        if !self.eat("(") {
            return Ok(default);
        }
        let size = self.integer()? as usize;
        if size > most {
            return self.unexpected(910, "specified length too long for its datatype");
        }
        self.expect(")").map(|()| size)
    }
}
