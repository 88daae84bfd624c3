//! Conversions between types, which follow the session's NLS settings.

use std::fmt::Write;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::text::span_parts;
use super::{Mask, Number, Type, Value, shifted};
use crate::Charset;
use crate::error::{OraError, Result, fail, raise};

#[derive(Clone, Debug)]
pub(crate) struct Nls {
    pub date: Mask,
    pub timestamp: Mask,
    pub timestamp_tz: Mask,
    pub decimal_comma: bool,
    /// The session's minutes ahead of UTC.
    pub offset: i32,
    pub charset: Charset,
}

pub(crate) fn parse_offset(text: &str) -> Result<i32> {
    let minutes = || {
        let (hours, minutes) = text.trim().trim_start_matches(['+', '-']).split_once(':')?;
        Some(hours.parse::<i32>().ok()? * 60 + minutes.parse::<i32>().ok()?)
    };
    match minutes() {
        Some(minutes) => Ok(if text.contains('-') { -minutes } else { minutes }),
        None if ["UTC", "GMT"].contains(&text.to_uppercase().as_str()) => Ok(0),
        None => fail(1882, "timezone region not found"),
    }
}

/// The sign and the numbers of an interval such as `-1 02:03:04.5`, a fraction as nanoseconds.
fn interval_parts(text: &str, count: usize) -> Result<(i64, Vec<i64>)> {
    let text = text.trim();
    let unsigned = text.trim_start_matches(['+', '-']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let fraction = format!("{fraction:0<9}");
    let parts: Option<Vec<i64>> = whole
        .split([' ', ':', '-'])
        .chain([fraction.as_str()])
        .map(|part| part.parse::<u32>().ok().map(i64::from))
        .collect();
    match parts {
        Some(parts) if parts.len() == count + 1 => Ok((if text.starts_with('-') { -1 } else { 1 }, parts)),
        _ => fail(1867, "the interval is invalid"),
    }
}

fn binary_float_text(value: f64, digits: usize) -> String {
    match value {
        0.0 => "0".into(),
        f64::INFINITY => "Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ if value.is_nan() => "Nan".into(),
        _ => {
            let text = format!("{value:.*e}", digits - 1);
            let (mantissa, exponent) = text.split_once('e').expect("an exponent was asked for");
            let mantissa = mantissa.trim_end_matches('0');
            let zero = if mantissa.ends_with('.') { "0" } else { "" };
            format!("{mantissa}{zero}E{:+04}", exponent.parse::<i32>().expect("an exponent is a number"))
        }
    }
}

/// What must be added to `nanoseconds` to round it to `precision` digits.
fn rounding(nanoseconds: i32, precision: usize) -> SignedDuration {
    let unit = 10i64.pow(9 - precision as u32);
    let size = i64::from(nanoseconds.abs());
    SignedDuration::from_nanos(((size + unit / 2) / unit * unit - size) * i64::from(nanoseconds.signum()))
}

fn rounded(time: DateTime, precision: usize) -> DateTime {
    time.checked_add(rounding(time.subsec_nanosecond(), precision)).unwrap_or(time)
}

fn inconsistent<T>(value: &Value, kind: Type) -> Result<T> {
    fail(932, format!("inconsistent datatypes: expected {kind:?} got {:?}", value.natural_type()))
}

impl Nls {
    pub fn new(charset: Charset, offset: i32) -> Self {
        let mask = |text| Mask::new(text).expect("the default formats are valid");
        Self {
            date: mask("DD-MON-RR"),
            timestamp: mask("DD-MON-RR HH.MI.SSXFF AM"),
            timestamp_tz: mask("DD-MON-RR HH.MI.SSXFF AM TZR"),
            decimal_comma: false,
            offset,
            charset,
        }
    }

    /// Appends what `TO_CHAR` gives for a value of a column of type `kind`.
    pub fn write(&self, out: &mut String, value: &Value, kind: Type, mask: Option<&Mask>) {
        let (leading, precision) = match kind {
            Type::Timestamp(digits) | Type::TimestampTz(digits) | Type::TimestampLtz(digits) => (9, digits),
            Type::YearToMonth(leading) => (leading, 9),
            Type::DayToSecond(leading, digits) => (leading, digits),
            _ => (9, 9),
        };
        let sign = |negative| if negative { '-' } else { '+' };
        let local = |text: String| {
            if self.decimal_comma { text.replace('.', ",") } else { text }
        };
        match value {
            Value::Null => Ok(()),
            Value::Number(number) if let Some(integer) = number.small_integer() => {
                write!(out, "{integer}")
            }
            Value::Number(number) => out.write_str(&local(number.server_text(40))),
            Value::Float(float) => out.write_str(&local(binary_float_text((*float).into(), 9))),
            Value::Double(double) => out.write_str(&local(binary_float_text(*double, 17))),
            Value::Text(text) => out.write_str(text),
            Value::Fragment(bytes) => out.write_str(&String::from_utf8_lossy(bytes)),
            Value::Raw(bytes) => out.write_str(&const_hex::encode_upper(bytes)),
            Value::Date(time) => mask.unwrap_or(&self.date).write(out, *time, 0, 0),
            Value::Timestamp(time) => mask.unwrap_or(&self.timestamp).write(out, *time, 0, precision),
            Value::Zoned(time, offset) => mask.unwrap_or(&self.timestamp_tz).write(out, *time, *offset, precision),
            Value::Local(time) => {
                mask.unwrap_or(&self.timestamp).write(out, shifted(*time, self.offset), self.offset, precision)
            }
            Value::Months(months) => {
                write!(out, "{}{:0leading$}-{:02}", sign(*months < 0), months.abs() / 12, months.abs() % 12)
            }
            Value::Span(span) => {
                let [days, hours, minutes, seconds, nanoseconds] = span_parts(span.abs());
                let fraction = format!(".{nanoseconds:09}");
                let fraction = fraction[..=precision].trim_end_matches('.');
                write!(
                    out,
                    "{}{days:0leading$} {hours:02}:{minutes:02}:{seconds:02}{fraction}",
                    sign(span.is_negative())
                )
            }
        }
        .expect("a String takes any text");
    }

    pub fn text(&self, value: &Value, kind: Type) -> String {
        let mut text = String::new();
        self.write(&mut text, value, kind, None);
        text
    }

    /// Reads text as a value of the family of `kind`, without applying the type's limits.
    pub fn read(&self, text: &str, kind: Type, mask: Option<&Mask>) -> Result<Value> {
        let decimal = || {
            if self.decimal_comma { text.replace('.', "?").replace(',', ".") } else { text.into() }
        };
        let invalid = || OraError::numbered(1722);
        Ok(match kind {
            Type::Number { .. } | Type::Float(_) => Value::Number(Number::parse(&decimal()).ok_or_else(invalid)?),
            Type::BinaryFloat => Value::Float(decimal().trim().parse().map_err(|_| invalid())?),
            Type::BinaryDouble => Value::Double(decimal().trim().parse().map_err(|_| invalid())?),
            Type::Raw(_) | Type::LongRaw | Type::Blob => {
                let padding = if text.len() % 2 == 1 { "0" } else { "" };
                let bytes =
                    const_hex::decode(format!("{padding}{text}")).or_else(|_| fail(1465, "invalid hex number"))?;
                Value::Raw(bytes.into())
            }
            Type::Date => Value::Date(mask.unwrap_or(&self.date).require(false, false)?.read(text)?.0),
            Type::Timestamp(_) | Type::TimestampLtz(_) => {
                Value::Timestamp(mask.unwrap_or(&self.timestamp).require(true, false)?.read(text)?.0)
            }
            Type::TimestampTz(_) => {
                let (time, offset) = mask.unwrap_or(&self.timestamp_tz).read(text)?;
                Value::Zoned(time, offset.unwrap_or(self.offset))
            }
            Type::YearToMonth(_) => {
                let (sign, parts) = interval_parts(text, 2)?;
                Value::Months(sign * (parts[0] * 12 + parts[1]))
            }
            Type::DayToSecond(..) => {
                let (sign, parts) = interval_parts(text, 4)?;
                let seconds = parts[0] * 86_400 + parts[1] * 3600 + parts[2] * 60 + parts[3];
                Value::Span(SignedDuration::new(sign * seconds, (sign * parts[4]) as i32))
            }
            _ => text.into(),
        })
    }

    /// Converts a value to what a column of type `kind` stores.
    pub fn store(&self, value: Value, kind: Type) -> Result<Value> {
        let value = match value {
            Value::Null => return Ok(value),
            Value::Text(text) if !text.is_empty() => self.read(&text, kind, None)?,
            other => other,
        };
        let wall_clock = match value {
            Value::Date(time) | Value::Timestamp(time) => Some((time, self.offset)),
            Value::Zoned(time, offset) => Some((time, offset)),
            Value::Local(time) => Some((shifted(time, self.offset), self.offset)),
            _ => None,
        };
        let leading_fits = |amount: i64, digits: usize| match amount.abs() < 10i64.pow(digits as u32) {
            true => Ok(()),
            false => fail(1873, "the leading precision of the interval is too small"),
        };
        Ok(match (kind, &value, wall_clock) {
            (Type::Number { precision, scale }, Value::Number(number), _) => {
                let number = scale.map_or(*number, |scale| number.round(scale));
                if scale.is_some_and(|scale| number.magnitude() > precision.unwrap_or(38) - scale) {
                    return fail(1438, "value larger than specified precision allowed for this column");
                }
                if number.magnitude() > 126 {
                    return raise(1426);
                }
                Value::Number(if number.magnitude() < -129 { 0.into() } else { number })
            }
            (Type::Float(bits), Value::Number(number), _) => {
                Value::Number(number.round_to_digits((bits * 30_103 + 99_999) / 100_000))
            }
            (Type::Number { .. } | Type::Float(_), Value::Float(_) | Value::Double(_), _) => {
                return self.store(value.text().into(), kind);
            }
            // Oracle stores negative zero as zero.
            (Type::BinaryFloat, ..) if let Some(double) = value.to_f64() => Value::Float(double as f32 + 0.0),
            (Type::BinaryDouble, ..) if let Some(double) = value.to_f64() => Value::Double(double + 0.0),
            (Type::Raw(length), Value::Raw(bytes), _) if bytes.len() > length => {
                return fail(12899, "value too large for column");
            }
            (Type::Raw(_) | Type::LongRaw | Type::Blob, Value::Raw(_), _) | (Type::Opaque(_), ..) => value,
            (Type::Date, _, Some((time, _))) => {
                Value::Date(time - SignedDuration::from_nanos(time.subsec_nanosecond().into()))
            }
            (Type::Timestamp(digits), _, Some((time, _))) => Value::Timestamp(rounded(time, digits)),
            (Type::TimestampTz(digits), _, Some((time, offset))) => Value::Zoned(rounded(time, digits), offset),
            (Type::TimestampLtz(digits), _, Some((time, offset))) => {
                Value::Local(shifted(rounded(time, digits), -offset))
            }
            (Type::YearToMonth(leading), Value::Months(months), _) => {
                leading_fits(months / 12, leading).map(|()| value)?
            }
            (Type::DayToSecond(leading, digits), Value::Span(span), _) => {
                let span = *span + rounding(span.subsec_nanos(), digits);
                leading_fits(span.as_secs() / 86_400, leading)?;
                Value::Span(span)
            }
            (
                Type::Text { .. }
                | Type::Long
                | Type::Clob
                | Type::Nclob
                | Type::Xml { .. }
                | Type::Rowid
                | Type::Urowid,
                ..,
            ) => self.store_text(&value, kind)?,
            _ => return inconsistent(&value, kind),
        })
    }

    fn store_text(&self, value: &Value, kind: Type) -> Result<Value> {
        let mut text = self.text(value, value.natural_type());
        if !kind.is_national() && self.charset != Charset::Al32Utf8 {
            text = text.chars().map(|letter| if self.charset.holds(letter) { letter } else { '¿' }).collect();
        }
        if let Type::Text { length, in_chars, padded, national } = kind {
            let used = match (national, in_chars) {
                (true, _) => text.encode_utf16().count(),
                (false, true) => text.chars().count(),
                (false, false) => self.charset.byte_length(&text),
            };
            if used > length {
                return fail(12899, format!("value too large for column (actual: {used}, maximum: {length})"));
            }
            if padded {
                text.extend(std::iter::repeat_n(' ', length - used));
            }
        }
        Ok(if text.is_empty() && !kind.is_lob() { Value::Null } else { Value::Text(text.into()) })
    }

    /// Brings two values into one family, as a comparison does: text gives way.
    pub fn comparable(&self, left: Value, right: Value) -> Result<(Value, Value)> {
        match (&left, &right) {
            _ if left.family() == right.family() || left.is_null() || right.is_null() => Ok((left, right)),
            (Value::Text(text), _) => Ok((self.read(text, right.natural_type(), None)?, right)),
            (_, Value::Text(text)) => {
                let converted = self.read(text, left.natural_type(), None)?;
                Ok((left, converted))
            }
            _ => inconsistent(&right, left.natural_type()),
        }
    }
}
