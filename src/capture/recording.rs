//! Recordings: one JSON object a line for each row of `V$LOGMNR_CONTENTS`, under Oracle's column names.

use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde_json::json;

use crate::config::open_text;
use crate::error::{Error, Result, Stage};
use crate::model::time::{self, Moment};
use crate::model::{Address, Origin, RowId, Scn, Xid, whole_number as number};
use crate::redo::{Batch, RedoRow, code, status};

const MAX_LINE_BYTES: u64 = 64 << 20;

const COLUMNS: [&str; 19] = [
    "SCN",
    "TIMESTAMP",
    "THREAD#",
    "XID",
    "OPERATION_CODE",
    "RS_ID",
    "SSN",
    "CSF",
    "ROLLBACK",
    "STATUS",
    "ROW_ID",
    "DATA_OBJ#",
    "SRC_CON_NAME",
    "SEG_OWNER",
    "TABLE_NAME",
    "USERNAME",
    "INFO",
    "EDITION_NAME",
    "SQL_REDO",
];

pub struct Reader<R> {
    input: R,
    name: String,
    line: Vec<u8>,
    line_number: u64,
    values: Values,
    /// An error that waits until the rows before it have been handed on.
    pending: Option<Error>,
}

/// One line's values as text, in the order of `COLUMNS`. NULL is empty.
#[derive(Default)]
struct Values([Vec<u8>; COLUMNS.len()]);

pub fn read(input: impl Read, name: String) -> Reader<impl BufRead> {
    let input = BufReader::with_capacity(256 << 10, open_text(input));
    Reader { input, name, line: vec![], line_number: 0, values: Values::default(), pending: None }
}

impl<R: BufRead> Reader<R> {
    /// `None` at the end. The rows before a damaged line come first, and then its error.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.pending.take().map_or(Ok(()), Err)?;
        let mut batch = Batch::default();
        if let Err(error) = self.fill(&mut batch) {
            batch.drop_unfinished();
            self.pending = Some(error.about(format!("{}:{}", self.name, self.line_number)));
        }
        Ok((!batch.is_empty() || self.pending.is_some()).then_some(batch))
    }

    /// The number of the line that a row came from.
    pub fn find(mut self, origin: &Origin) -> Option<u64> {
        let place = |origin: &Origin| (origin.scn, origin.thread, origin.address, origin.ssn);
        while self.next_line().ok()? {
            if self.values.row().is_ok_and(|(row, _)| place(&row.origin) == place(origin)) {
                return Some(self.line_number);
            }
        }
        None
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        while !batch.is_full() && self.next_line()? {
            let (row, is_continued) = self.values.row()?;
            batch.push(&row, is_continued)?;
        }
        if batch.is_continued() {
            Err(Stage::Redo.stop("the recording ends inside a statement (CSF is 1)"))
        } else {
            Ok(())
        }
    }

    fn next_line(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            let length = (&mut self.input)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut self.line)
                .map_err(|error| Stage::Redo.stop(error))?;
            if length == 0 {
                return Ok(false);
            }
            self.line_number += 1;
            if length as u64 == MAX_LINE_BYTES {
                return Err(Stage::Redo.stop("the line is longer than 64 MiB"));
            }
            if !self.line.trim_ascii().is_empty() {
                self.values.0.iter_mut().for_each(Vec::clear);
                let mut json = serde_json::Deserializer::from_slice(self.line.trim_ascii_end());
                let parsed = de::Deserializer::deserialize_map(&mut json, &mut self.values).and_then(|()| json.end());
                return parsed.map(|()| true).map_err(|error| {
                    let cause = if error.is_data() {
                        "expected one object with text and numbers in it".into()
                    } else {
                        error.to_string()
                    };
                    Stage::Redo.stop(format!("not a row in JSON: {}", cause.replace("line 1 ", "")))
                });
            }
        }
    }
}

impl Values {
    fn row(&self) -> Result<(RedoRow<&[u8]>, bool)> {
        let [_, _, _, _, _, _, _, _, _, _, row_id, _, container, owner, table, user, info, edition, sql] =
            self.0.each_ref().map(Vec::as_slice);
        let origin = Origin {
            scn: Scn(self.required(0, number)?),
            time_ms: self.optional(1, time::parse_millis)?,
            thread: self.optional(2, number)?,
            address: self.optional(5, Address::parse)?,
            ssn: self.optional(6, number)?,
            row_id: RowId::parse(row_id),
            object: self.optional(11, number)?,
        };
        let flag =
            |column| self.optional(column, |text| number::<u8>(text).filter(|&flag| flag <= 1)).map(|flag| flag == 1);
        let (code, xid) = (self.required(4, number)?, |text: &[u8]| const_hex::decode_to_array(text).ok().map(Xid));
        let (status, is_undo) = (self.optional(9, number)?, flag(8)?);
        let xid = if matches!(code, code::INTERNAL | code::MISSING_SCN) || status == status::CORRUPTION_SKIPPED {
            self.optional(3, xid)?
        } else {
            self.required(3, xid)?
        };
        Ok((
            RedoRow { origin, xid, code, status, is_undo, container, owner, table, user, info, edition, sql },
            flag(7)?,
        ))
    }

    fn optional<T: Default>(&self, column: usize, parse: impl Fn(&[u8]) -> Option<T>) -> Result<T> {
        if self.0[column].is_empty() { Ok(T::default()) } else { self.required(column, parse) }
    }

    fn required<T>(&self, column: usize, parse: impl Fn(&[u8]) -> Option<T>) -> Result<T> {
        let (name, text) = (COLUMNS[column], self.0[column].trim_ascii());
        parse(text).ok_or_else(|| match text {
            [] => Stage::Redo.stop(format!("{name} is missing")),
            _ => Stage::Redo.stop(format!("{name} cannot be `{}`", text[..text.len().min(40)].escape_ascii())),
        })
    }
}

impl<'de> Visitor<'de> for &mut Values {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(column) = map.next_key_seed(ColumnName)? {
            match column {
                Some(column) => map.next_value_seed(Text(&mut self.0[column]))?,
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// Reads a key as its place in `COLUMNS`, in either case.
struct ColumnName;

impl<'de> DeserializeSeed<'de> for ColumnName {
    type Value = Option<usize>;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_bytes(self)
    }
}

impl Visitor<'_> for ColumnName {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a column name")
    }

    fn visit_bytes<E>(self, name: &[u8]) -> Result<Self::Value, E> {
        Ok(COLUMNS.iter().position(|column| column.as_bytes().eq_ignore_ascii_case(name)))
    }
}

/// Reads a string, a number or null into a buffer.
struct Text<'a>(&'a mut Vec<u8>);

impl<'de> DeserializeSeed<'de> for Text<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.clear();
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Text<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a number or null")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        // Past 2^53 a float has lost digits, and must not pass for a whole number.
        self.visit_str(&if number.abs() < 9e15 { number.to_string() } else { format!("{number:e}") })
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

/// Writes a row whole: its continuation pieces have been joined.
pub fn write(row: &RedoRow<&[u8]>, out: &mut impl Write) -> std::io::Result<()> {
    let text = |bytes| json!(String::from_utf8_lossy(bytes));
    let origin = &row.origin;
    let time =
        Moment::from_epoch_micros(origin.time_ms / 1000 * 1_000_000).unwrap_or_default().to_string().replace('T', " ");
    let values: [_; COLUMNS.len()] = [
        json!(origin.scn.0),
        json!(time),
        json!(origin.thread),
        json!(row.xid.to_string().to_uppercase()),
        json!(row.code),
        json!(format!(" {} ", origin.address)),
        json!(origin.ssn),
        json!(0),
        json!(u8::from(row.is_undo)),
        json!(row.status),
        text(&origin.row_id.0),
        json!(origin.object),
        text(row.container),
        text(row.owner),
        text(row.table),
        text(row.user),
        text(row.info),
        text(row.edition),
        text(row.sql),
    ];
    let given = COLUMNS.into_iter().zip(values).filter(|(_, value)| value != "");
    writeln!(out, "{}", serde_json::Value::from_iter(given))
}
