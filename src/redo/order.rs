//! Turns values into bytes that are equal just when the values are, and sort as Oracle sorts keys.

use super::Shape;
use crate::model::time::{self, Moment};
use crate::model::{Cell, Image};
use crate::schema::ColumnType;

impl Shape {
    /// The columns whose values are published.
    pub fn readable(&self) -> Vec<usize> {
        self.table
            .stored()
            .filter(|(_, column)| !matches!(column.kind, ColumnType::Other(_)))
            .map(|(at, _)| at)
            .collect()
    }

    /// What tells rows apart. Without a key, that is every column that an old image holds.
    pub fn identity(&self) -> Vec<usize> {
        let is_small = |&at: &usize| !self.column(at).kind.is_large() && !self.column(at).kind.is_long();
        if self.key.is_empty() { self.readable().into_iter().filter(is_small).collect() } else { self.key.clone() }
    }

    /// Whether the table can be read in ranges of its key, by an index and in the order of `write_sorted`.
    pub fn has_key_ranges(&self) -> bool {
        use ColumnType::{Date, Decimal, Number, Raw, Text, Timestamp};
        let columns = || self.key.iter().map(|&at| self.column(at));
        let is_indexed = self.table.natural_key().is_some_and(|key| columns().map(|it| &it.name).eq(&key.columns));
        is_indexed
            && columns()
                .all(|it| matches!(it.kind, Number | Decimal { .. } | Date | Timestamp(_) | Text { .. } | Raw(_)))
    }

    /// Replaces `out`. A time with a zone counts by its instant, since the redo may give a region as UTC.
    #[inline]
    pub fn write_sorted(&self, columns: &[usize], row: Image, out: &mut Vec<u8>) {
        out.clear();
        for &at in columns {
            let Some(value) = row.value(at) else {
                out.push(if row.cells[at] == Cell::Null { 2 } else { 3 });
                continue;
            };
            out.push(1);
            match self.column(at).kind {
                ColumnType::Number | ColumnType::Decimal { .. } => number(value, out),
                ColumnType::Text { national, .. } => bytes(&self.locale.encode_text(value, national), out),
                ColumnType::Date | ColumnType::Timestamp(_) | ColumnType::TimestampTz(_) => {
                    moment(value, out).unwrap_or_else(|| bytes(value, out));
                }
                _ => bytes(value, out),
            }
        }
    }
}

/// By sign, by the length of the whole part, then by digits.
fn number(decimal: &[u8], out: &mut Vec<u8>) {
    let (digits, flip) = decimal.strip_prefix(b"-").map_or((decimal, 0), |digits| (digits, 0xff));
    let whole = digits.iter().position(|&byte| byte == b'.').unwrap_or(digits.len());
    out.push(!flip);
    out.extend([whole as u8].iter().chain(digits).chain(&[0]).map(|byte| byte ^ flip));
}

fn moment(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (local, zone) = Moment::parse(text)?;
    let it = local.plus_minutes(-time::parse_offset(zone).unwrap_or(0))?;
    out.extend((it.year ^ i16::MIN).to_be_bytes());
    out.extend([it.month, it.day, it.hour, it.minute, it.second]);
    out.extend(it.nanosecond.to_be_bytes());
    Some(())
}

/// Ends in two zeros, which sort before anything that a longer value can go on with.
fn bytes(value: &[u8], out: &mut Vec<u8>) {
    for part in value.split(|&byte| byte == 0) {
        out.extend_from_slice(part);
        out.extend([0, 0xff]);
    }
    *out.last_mut().expect("there is always a part") = 0;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_rising(write: impl Fn(&[u8], &mut Vec<u8>), values: &[&str]) {
        let sorted = |value: &str, next_column: u8| {
            let mut out = vec![];
            write(value.as_bytes(), &mut out);
            [out, vec![next_column]].concat()
        };
        for pair in values.windows(2) {
            assert!(sorted(pair[0], 0xff) < sorted(pair[1], 0), "{pair:?}");
        }
    }

    #[test]
    fn values_sort_as_oracle_sorts_them_whatever_follows() {
        assert_rising(number, &["-100", "-99.5", "-99", "-0.51", "-0.5", "0", "0.05", "0.5", "1", "1.5", "9", "10"]);
        assert_rising(bytes, &["", "\0", "\0\0", "\0a", "a", "a\0", "a ", "b"]);
        assert_rising(
            |text, out| moment(text, out).unwrap(),
            &["-0044-03-15T00:00:00", "-0001-01-01T00:00:00", "2026-01-01T00:00:00", "2026-01-01T00:00:00.5"],
        );
    }
}
