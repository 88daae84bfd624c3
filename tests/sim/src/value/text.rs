//! Forms of a value that no session setting affects: the truth's text and the stored bytes.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::{Type, Value, shifted};
use crate::Charset;

pub(crate) fn offset_text(minutes: i32) -> String {
    let sign = if minutes < 0 { '-' } else { '+' };
    format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
}

/// Days, hours, minutes, seconds and nanoseconds, all with the span's sign.
pub(super) fn span_parts(span: SignedDuration) -> [i64; 5] {
    let seconds = span.as_secs();
    [seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60, span.subsec_nanos().into()]
}

fn fraction(nanoseconds: i64) -> String {
    format!(".{nanoseconds:09}").trim_end_matches('0').trim_end_matches('.').into()
}

fn iso(time: DateTime) -> String {
    format!(
        "{}{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}",
        if time.year() < 0 { "-" } else { "" },
        time.year().abs(),
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
        fraction(time.subsec_nanosecond().into()),
    )
}

fn date_bytes(time: DateTime) -> Vec<u8> {
    let mut bytes = vec![(100 + time.year() / 100) as u8, (100 + time.year() % 100) as u8];
    let rest = [time.month(), time.day(), time.hour() + 1, time.minute() + 1, time.second() + 1];
    bytes.extend(rest.map(|part| part as u8));
    bytes
}

fn sortable_float(bytes: &[u8]) -> Vec<u8> {
    if bytes[0] & 0x80 == 0 {
        [&[bytes[0] | 0x80], &bytes[1..]].concat()
    } else {
        bytes.iter().map(|byte| !byte).collect()
    }
}

impl Value {
    /// The form used in [`crate::Image`]s; `None` for NULL.
    pub fn text(&self) -> Option<String> {
        let minus = |negative| if negative { "-" } else { "" };
        Some(match self {
            Self::Null => return None,
            Self::Number(number) => number.to_string(),
            Self::Float(float) => float.to_string().replace("inf", "Infinity"),
            Self::Double(double) => double.to_string().replace("inf", "Infinity"),
            Self::Text(text) => text.to_string(),
            Self::Fragment(bytes) => String::from_utf8_lossy(bytes).into(),
            Self::Raw(bytes) => const_hex::encode(bytes),
            Self::Date(time) | Self::Timestamp(time) => iso(*time),
            Self::Zoned(time, offset) => iso(*time) + &offset_text(*offset),
            Self::Local(time) => iso(*time) + "Z",
            Self::Months(months) => format!("{}P{}Y{}M", minus(*months < 0), months.abs() / 12, months.abs() % 12),
            Self::Span(span) => {
                let [days, hours, minutes, seconds, nanoseconds] = span_parts(span.abs());
                format!("{}P{days}DT{hours}H{minutes}M{seconds}{}S", minus(span.is_negative()), fraction(nanoseconds))
            }
        })
    }

    /// The bytes that a data block holds.
    pub(crate) fn stored_bytes(&self, kind: Type, charset: Charset) -> Vec<u8> {
        let biased = |part: i64| ((part + (1 << 31)) as u32).to_be_bytes();
        let nanoseconds = |time: &DateTime| time.subsec_nanosecond().to_be_bytes();
        match self {
            Self::Null => Vec::new(),
            _ if kind.is_large() => [&[0, 0x70, 0, 1, 2, 0x0c][..], &[0; 14]].concat(),
            Self::Number(number) => {
                let mut bytes = Vec::new();
                number.write_internal(&mut bytes);
                bytes
            }
            Self::Float(float) => sortable_float(&float.to_be_bytes()),
            Self::Double(double) => sortable_float(&double.to_be_bytes()),
            Self::Text(text) if kind == Type::Rowid => crate::redo::RowId::stored_bytes(text),
            Self::Text(text) if kind.is_national() => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Self::Text(text) => charset.encode(text),
            Self::Fragment(bytes) | Self::Raw(bytes) => bytes.to_vec(),
            Self::Date(time) | Self::Timestamp(time) | Self::Local(time) => {
                let mut bytes = date_bytes(*time);
                if time.subsec_nanosecond() != 0 {
                    bytes.extend(nanoseconds(time));
                }
                bytes
            }
            Self::Zoned(time, offset) => {
                let zone = [(20 + offset / 60) as u8, (60 + offset % 60) as u8];
                [&date_bytes(shifted(*time, -offset))[..], &nanoseconds(time), &zone].concat()
            }
            Self::Months(months) => [&biased(months / 12)[..], &[(60 + months % 12) as u8]].concat(),
            Self::Span(span) => {
                let [days, hours, minutes, seconds, nanoseconds] = span_parts(*span);
                let clock = [hours, minutes, seconds].map(|part| (60 + part) as u8);
                [&biased(days)[..], &clock, &biased(nanoseconds)].concat()
            }
        }
    }
}
