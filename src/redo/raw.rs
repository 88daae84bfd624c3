//! Oracle's stored byte formats, which LogMiner shows when it does not know a table's version.

use std::borrow::Cow;

use encoding_rs::Encoding;

use super::literal::{append_hex, append_utf16_unit, write_day_to_second, write_decimal, write_year_to_month};
use crate::model::time::{self, Moment};
use crate::schema::ColumnType;

/// What stored bytes mean in one database. Unknown parts make such values unreadable.
#[derive(Debug, Clone, Copy)]
pub struct Locale {
    database: Option<Charset>,
    national: Option<Charset>,
    /// `DBTIMEZONE`, in minutes east.
    zone: Option<i32>,
}

#[derive(Debug, Clone, Copy)]
enum Charset {
    Utf8,
    Utf16,
    /// Apart, because web encodings read this name as Windows-1252.
    Latin1,
    Web(&'static Encoding),
}

impl Default for Locale {
    fn default() -> Self {
        Self::new("AL32UTF8", "AL16UTF16", "+00:00")
    }
}

impl Locale {
    pub fn new(database_charset: &str, national_charset: &str, zone: &str) -> Self {
        let zone = if matches!(zone, "UTC" | "GMT") { Some(0) } else { time::parse_offset(zone.as_bytes()) };
        Self { database: Charset::named(database_charset), national: Charset::named(national_charset), zone }
    }

    /// Text as the database stores it, which is what it sorts by.
    pub fn encode_text<'a>(&self, text: &'a [u8], national: bool) -> Cow<'a, [u8]> {
        match if national { self.national } else { self.database } {
            Some(Charset::Utf16) => String::from_utf8_lossy(text).encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(Charset::Web(encoding)) if !text.is_ascii() => {
                encoding.encode(&String::from_utf8_lossy(text)).0.into_owned().into()
            }
            _ => text.into(),
        }
    }

    pub fn decode_text(&self, bytes: &[u8], national: bool, out: &mut Vec<u8>) -> Option<()> {
        match if national { self.national } else { self.database }? {
            Charset::Utf8 => out.extend_from_slice(bytes),
            Charset::Utf16 => {
                let ((units, []), start) = (bytes.as_chunks(), out.len()) else { return None };
                units.iter().for_each(|unit| append_utf16_unit(u16::from_be_bytes(*unit), start, out));
            }
            Charset::Latin1 => out.extend(encoding_rs::mem::decode_latin1(bytes).bytes()),
            Charset::Web(encoding) => {
                out.extend(encoding.decode_without_bom_handling_and_without_replacement(bytes)?.bytes())
            }
        }
        Some(())
    }
}

impl Charset {
    fn named(name: &str) -> Option<Self> {
        let label = match name {
            "AL32UTF8" | "UTF8" | "US7ASCII" => return Some(Self::Utf8),
            "AL16UTF16" => return Some(Self::Utf16),
            "WE8ISO8859P1" => return Some(Self::Latin1),
            "JA16SJIS" | "JA16SJISTILDE" => "shift_jis".into(),
            "JA16EUC" | "JA16EUCTILDE" => "euc-jp".into(),
            "ZHS16GBK" | "ZHS32GB18030" => "gb18030".into(),
            "ZHT16MSWIN950" | "ZHT16BIG5" | "ZHT16HKSCS" => "big5".into(),
            "KO16MSWIN949" | "KO16KSC5601" => "euc-kr".into(),
            "TH8TISASCII" => "windows-874".into(),
            "CL8KOI8R" => "koi8-r".into(),
            _ => match (name.split_once("MSWIN"), name.split_once("ISO8859P")) {
                (Some((_, page)), _) => format!("windows-{page}"),
                (_, Some((_, part))) => format!("iso-8859-{part}"),
                _ => return None,
            },
        };
        Encoding::for_label(label.as_bytes()).map(Self::Web)
    }
}

/// Appends the canonical form of the argument of `HEXTORAW`.
pub fn from_hex(kind: &ColumnType, hex: &[u8], locale: &Locale, out: &mut Vec<u8>) -> Option<()> {
    if kind.is_binary() {
        return append_hex(hex, out);
    }
    let bytes = &*const_hex::decode(hex).ok()?;
    match kind {
        ColumnType::Number | ColumnType::Decimal { .. } => number(bytes, out)?,
        ColumnType::BinaryFloat => float(bytes.try_into().ok().map(|bytes: [u8; 4]| bytes)?, out),
        ColumnType::BinaryDouble => float(bytes.try_into().ok().map(|bytes: [u8; 8]| bytes)?, out),
        ColumnType::Text { national, .. } => locale.decode_text(bytes, *national, out)?,
        ColumnType::Long | ColumnType::Clob | ColumnType::Xml => locale.decode_text(bytes, false, out)?,
        ColumnType::NClob => locale.decode_text(bytes, true, out)?,
        ColumnType::Date | ColumnType::Timestamp(_) => moment(bytes)?.write(out),
        ColumnType::TimestampLtz(_) => {
            moment(bytes)?.plus_minutes(-locale.zone?)?.write(out);
            out.push(b'Z');
        }
        ColumnType::TimestampTz(_) => {
            let (utc, &[hours, minutes]) = bytes.split_at_checked(11)? else { return None };
            // A region's number tells us no offset, but the instant is still exact.
            let offset = if hours & 0x80 != 0 { 0 } else { (i32::from(hours) - 20) * 60 + i32::from(minutes) - 60 };
            (offset.abs() < 24 * 60).then_some(())?;
            moment(utc)?.plus_minutes(offset)?.write(out);
            time::write_offset(offset, out);
        }
        ColumnType::IntervalYm => {
            let (years, &[months]) = bytes.split_first_chunk()? else { return None };
            let (years, months) = (biased(years), months.wrapping_sub(60) as i8);
            write_year_to_month(years < 0 || months < 0, years.unsigned_abs(), months.unsigned_abs(), out);
        }
        ColumnType::IntervalDs => {
            let (days, rest) = bytes.split_first_chunk()?;
            let (clock, nanosecond) = rest.split_first_chunk::<3>()?;
            let (days, nanosecond) = (biased(days), biased(nanosecond.try_into().ok()?));
            let clock = clock.map(|part| part.wrapping_sub(60) as i8);
            let is_negative = days < 0 || nanosecond < 0 || clock.iter().any(|&part| part < 0);
            let nanosecond = Some(nanosecond.unsigned_abs()).filter(|&nanosecond| nanosecond < 1_000_000_000)?;
            write_day_to_second(is_negative, days.unsigned_abs(), clock.map(i8::unsigned_abs), nanosecond, out);
        }
        ColumnType::RowId => row_id(bytes.try_into().ok()?, out),
        ColumnType::Boolean => out.push(*bytes.first().filter(|&&flag| flag <= 1)?),
        _ => return None,
    }
    Some(())
}

/// An exponent, then digits in base 100. Negative numbers are complemented and end in 102.
fn number(bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (&first, digits) = bytes.split_first()?;
    let is_negative = first < 0x80;
    let (exponent, digits) = if is_negative {
        (62 - isize::from(first), digits.strip_suffix(&[102]).unwrap_or(digits))
    } else {
        (isize::from(first) - 193, digits)
    };
    let digits = digits.iter().map(|&byte| if is_negative { 101u8.wrapping_sub(byte) } else { byte.wrapping_sub(1) });
    (digits.clone().all(|digit| digit < 100) && (digits.len() > 0 || first == 0x80)).then_some(())?;
    write_decimal(
        is_negative,
        digits.flat_map(|digit| [b'0' + digit / 10, b'0' + digit % 10]),
        2 * (exponent + 1),
        out,
    );
    Some(())
}

/// IEEE 754, with its bits turned so that the bytes sort as the numbers do.
fn float<const N: usize>(mut bytes: [u8; N], out: &mut Vec<u8>) {
    if bytes[0] & 0x80 != 0 {
        bytes[0] &= 0x7f;
    } else {
        bytes = bytes.map(|byte| !byte);
    }
    out.extend(bytes);
}

fn moment(bytes: &[u8]) -> Option<Moment> {
    let (&[century, year, month, day, hour, minute, second], fraction) = bytes.split_first_chunk()?;
    let moment = Moment {
        year: (i16::from(century) - 100) * 100 + i16::from(year) - 100,
        month,
        day,
        hour: hour.wrapping_sub(1),
        minute: minute.wrapping_sub(1),
        second: second.wrapping_sub(1),
        nanosecond: if fraction.is_empty() { 0 } else { u32::from_be_bytes(fraction.try_into().ok()?) },
    };
    moment.is_plausible().then_some(moment)
}

fn biased(bytes: &[u8; 4]) -> i32 {
    i32::from_be_bytes(*bytes) ^ i32::MIN
}

/// Object, file, block and slot in 32, 10, 22 and 16 bits, shown in base 64.
fn row_id(bytes: [u8; 10], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let bits = bytes.iter().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    for (part, width) in [(bits >> 48, 6), (bits >> 38 & 0x3ff, 3), (bits >> 16 & 0x3f_ffff, 6), (bits & 0xffff, 3)] {
        out.extend((0..width).rev().map(|place| DIGITS[(part >> (6 * place) & 63) as usize]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_in_the_character_set_of_the_database() {
        let read = |charset, hex: &str| {
            let (kind, mut out) = ("VARCHAR2(9)".parse().unwrap(), Vec::new());
            from_hex(&kind, hex.as_bytes(), &Locale::new(charset, "AL16UTF16", "UTC"), &mut out)
                .map(|()| String::from_utf8(out).unwrap())
        };
        assert_eq!(read("WE8MSWIN1252", "80e9").as_deref(), Some("€é"));
        assert_eq!(read("WE8ISO8859P1", "80e9").as_deref(), Some("\u{80}é"));
        assert_eq!(read("WE8ISO8859P15", "a4").as_deref(), Some("€"));
        assert_eq!(read("JA16SJIS", "938c8b9e").as_deref(), Some("東京"));
        assert_eq!(read("WE8EBCDIC500", "c1"), None);
    }
}
