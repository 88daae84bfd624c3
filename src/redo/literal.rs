//! From Oracle's text for a value to its canonical form. The column's type decides the meaning.
//!
//! `TO_CHAR` under the same session settings gives the same text, so rows read from a table go
//! through here too.

use std::borrow::Cow;

use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::model::time::{self, Moment};
use crate::schema::ColumnType;

/// Appends the canonical form, or gives `None` if the text is no value of this type.
#[inline]
pub fn from_text(kind: &ColumnType, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match kind {
        ColumnType::Number | ColumnType::Decimal { .. } => number(text, out)?,
        ColumnType::BinaryFloat => out.extend(float::<f32>(text)?.to_be_bytes()),
        ColumnType::BinaryDouble => out.extend(float::<f64>(text)?.to_be_bytes()),
        ColumnType::Date | ColumnType::Timestamp(_) | ColumnType::TimestampTz(_) | ColumnType::TimestampLtz(_) => {
            timestamp(kind, text, out)?;
        }
        ColumnType::IntervalYm => year_to_month(text, out)?,
        ColumnType::IntervalDs => day_to_second(text, out)?,
        ColumnType::Boolean => out.push(match &*text.to_ascii_uppercase() {
            b"1" | b"TRUE" => 1,
            b"0" | b"FALSE" => 0,
            _ => return None,
        }),
        kind if kind.is_binary() => append_hex(text, out)?,
        _ => out.extend_from_slice(text),
    }
    Some(())
}

/// A canonical value as people read it. Bytes that are not UTF-8 show as U+FFFD.
pub fn render<'a>(kind: &ColumnType, value: &'a [u8]) -> Cow<'a, str> {
    let float = |text: String| text.replace("inf", "Infinity").into();
    match (kind, value.try_into(), value.try_into()) {
        (ColumnType::BinaryFloat, Ok(bytes), _) => float(f32::from_be_bytes(bytes).to_string()),
        (ColumnType::BinaryDouble, _, Ok(bytes)) => float(f64::from_be_bytes(bytes).to_string()),
        (ColumnType::Boolean, ..) => if value == [1] { "true" } else { "false" }.into(),
        _ if kind.is_binary() => const_hex::encode(value).into(),
        _ => String::from_utf8_lossy(value),
    }
}

pub fn append_hex(hex: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let start = out.len();
    out.resize(start + hex.len() / 2, 0);
    const_hex::decode_to_slice(hex, &mut out[start..]).ok()
}

#[inline]
fn number(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (is_negative, unsigned) = split_sign(text);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let is_plain = rest.is_empty() && matches!(whole, [b'1'..=b'9', ..]) && !fraction.ends_with(b"0");
    if is_plain && !text.ends_with(b".") && text[0] != b'+' {
        out.extend_from_slice(text);
        return Some(());
    }
    let exponent = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'E' | b'e', exponent @ ..] => parse::<i16>(exponent).filter(|exponent| (-200..=200).contains(exponent))?,
        _ => return None,
    };
    write_decimal(is_negative, whole.iter().chain(fraction).copied(), whole.len() as isize + exponent as isize, out);
    Some(())
}

/// Writes digits as a plain decimal, with the point after `point` of them.
pub fn write_decimal(is_negative: bool, digits: impl Iterator<Item = u8> + Clone, point: isize, out: &mut Vec<u8>) {
    let mut significant = (0..).zip(digits.clone()).filter(|(_, digit)| *digit != b'0').map(|(at, _): (isize, _)| at);
    let Some(first) = significant.next() else { return out.push(b'0') };
    let last = significant.last().unwrap_or(first);
    if is_negative {
        out.push(b'-');
    }
    let from = first.min(point - 1);
    let padded = std::iter::repeat_n(b'0', (-from).max(0) as usize)
        .chain(digits.skip(from.max(0) as usize))
        .chain(std::iter::repeat(b'0'));
    for (at, digit) in (from..=last.max(point - 1)).zip(padded) {
        if at == point {
            out.push(b'.');
        }
        out.push(digit);
    }
}

fn float<F: std::str::FromStr>(text: &[u8]) -> Option<F> {
    parse(text) // Rust reads `Inf` and `Nan` in any case
}

fn timestamp(kind: &ColumnType, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (mut moment, rest) = Moment::parse(text)?;
    let mut words = rest.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    let mut offset = None;
    while let Some(word) = words.next() {
        match word {
            b"AD" => {}
            b"BC" => moment.year = -moment.year,
            b"Z" | b"UTC" | b"GMT" => offset = Some(0),
            [b'+' | b'-', ..] => offset = Some(time::parse_offset(word)?),
            region => offset = Some(region_offset(&moment, region, words.next())?),
        }
    }
    match kind {
        ColumnType::TimestampTz(_) => {
            moment.write(out);
            time::write_offset(offset?, out);
        }
        ColumnType::TimestampLtz(_) => {
            moment.plus_minutes(-offset.unwrap_or(0))?.write(out);
            out.push(b'Z');
        }
        _ => offset.is_none().then(|| moment.write(out))?,
    }
    Some(())
}

/// By this machine's zone files. In the hour that comes twice, only the abbreviation tells which is meant.
#[cold]
fn region_offset(moment: &Moment, region: &[u8], abbreviation: Option<&[u8]>) -> Option<i32> {
    let (zone, civil) = (TimeZone::get(str::from_utf8(region).ok()?).ok()?, moment.civil()?);
    let offset = match zone.to_ambiguous_timestamp(civil).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Fold { before, after } => [before, after].into_iter().find(|offset| {
            let shown = offset.to_timestamp(civil).map(|instant| zone.to_offset_info(instant));
            shown.is_ok_and(|shown| Some(shown.abbreviation().as_bytes()) == abbreviation)
        })?,
        AmbiguousOffset::Gap { .. } => return None,
    };
    (offset.seconds() % 60 == 0).then_some(offset.seconds() / 60)
}

/// `+0012-03`
fn year_to_month(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (is_negative, text) = split_sign(text);
    let (years, rest) = split_digits(text);
    write_year_to_month(is_negative, parse(years)?, parse(rest.strip_prefix(b"-")?)?, out);
    Some(())
}

/// `-001 02:03:04.56`
fn day_to_second(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (is_negative, text) = split_sign(text);
    let (days, &[b' ', h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..]) = split_digits(text) else { return None };
    let (nanosecond, []) = time::fraction(rest)? else { return None };
    let clock = [time::two_digits(h1, h2)?, time::two_digits(m1, m2)?, time::two_digits(s1, s2)?];
    write_day_to_second(is_negative, parse(days)?, clock, nanosecond, out);
    Some(())
}

pub fn write_year_to_month(is_negative: bool, years: u32, months: u8, out: &mut Vec<u8>) {
    let is_zero = (years, months) == (0, 0);
    out.extend_from_slice(if is_negative && !is_zero { b"-P" } else { b"P" });
    write_part(years, b'Y', out);
    write_part(months.into(), b'M', out);
}

pub fn write_day_to_second(
    is_negative: bool,
    days: u32,
    [hours, minutes, seconds]: [u8; 3],
    nanosecond: u32,
    out: &mut Vec<u8>,
) {
    let is_zero = (days, hours, minutes, seconds, nanosecond) == (0, 0, 0, 0, 0);
    out.extend_from_slice(if is_negative && !is_zero { b"-P" } else { b"P" });
    write_part(days, b'D', out);
    out.push(b'T');
    write_part(hours.into(), b'H', out);
    write_part(minutes.into(), b'M', out);
    out.extend_from_slice(itoa::Buffer::new().format(seconds).as_bytes());
    time::write_fraction(nanosecond, out);
    out.push(b'S');
}

fn write_part(amount: u32, unit: u8, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(amount).as_bytes());
    out.push(unit);
}

/// Appends the argument of one `UNISTR` call to the value that begins at `start`.
pub fn from_unistr(mut text: &[u8], start: usize, out: &mut Vec<u8>) -> Option<()> {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = match &text[at + 1..] {
            [b'\\', rest @ ..] => {
                out.push(b'\\');
                rest
            }
            escape => {
                let (hex, rest) = escape.split_first_chunk::<4>()?;
                append_utf16_unit(u16::from_be_bytes(const_hex::decode_to_array(hex).ok()?), start, out);
                rest
            }
        };
    }
    out.extend_from_slice(text);
    Some(())
}

/// A surrogate is kept in three bytes until its other half comes, perhaps in the next call. One that
/// stays alone leaves bytes that are not UTF-8, and is refused when published as text.
pub fn append_utf16_unit(unit: u16, start: usize, out: &mut Vec<u8>) {
    let mut code_point = u32::from(unit);
    if let (0xdc00..0xe000, [.., 0xed, second @ 0xa0..0xb0, third]) = (unit, &out[start..]) {
        let high = u32::from(second & 0x0f) << 6 | u32::from(third & 0x3f);
        code_point = 0x10000 + (high << 10 | code_point & 0x3ff);
        out.truncate(out.len() - 3);
    }
    match char::from_u32(code_point) {
        Some(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        None => out.extend([0xed, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]),
    }
}

pub fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(kind: &str, text: &str) -> Option<String> {
        let mut out = Vec::new();
        from_text(&kind.parse().unwrap(), text.as_bytes(), &mut out).map(|()| String::from_utf8(out).unwrap())
    }

    #[test]
    fn equal_values_have_one_form() {
        for (kind, text, expected) in [
            ("NUMBER", "-.05", "-0.05"),
            ("NUMBER", "+012.500", "12.5"),
            ("NUMBER", "100.", "100"),
            ("NUMBER", "-0.0", "0"),
            ("NUMBER", "1.25E+1", "12.5"),
            ("NUMBER", "1.25E+4", "12500"),
            ("NUMBER", "125E-5", "0.00125"),
            ("DATE", "0044-03-15 00:00:00 BC", "-0044-03-15T00:00:00"),
            ("TIMESTAMP WITH LOCAL TIME ZONE", "2026-01-01 00:30:00.10 +01:00", "2025-12-31T23:30:00.1Z"),
            ("TIMESTAMP WITH TIME ZONE", "2026-01-01 00:00:00. -00:30", "2026-01-01T00:00:00-00:30"),
            ("INTERVAL YEAR TO MONTH", "-00-00", "P0Y0M"),
            ("INTERVAL DAY TO SECOND", "-999999999 23:59:59.999999999", "-P999999999DT23H59M59.999999999S"),
        ] {
            assert_eq!(canonical(kind, text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn text_from_other_session_settings_is_refused() {
        for (kind, text) in [
            ("NUMBER", "1,5"),
            ("NUMBER", "."),
            ("NUMBER", "1E9999"),
            ("DATE", "01-MAR-26"),
            ("TIMESTAMP WITH TIME ZONE", "2026-01-01 00:00:00.0 Nowhere/Land NST"),
            ("TIMESTAMP WITH TIME ZONE", "2026-01-01 00:00:00.0"),
        ] {
            assert_eq!(canonical(kind, text), None, "{text}");
        }
    }
}
