//! Random column types, and values that reach their limits.

use fastrand::Rng;
use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};

use super::WorkloadOptions;
use crate::{Number, Type, Value};

pub(super) const PLAIN_TYPES: [&str; 3] = ["NUMBER(10,2)", "VARCHAR2(40)", "DATE"];

const SCALAR_TYPES: [&str; 30] = [
    "NUMBER",
    "NUMBER(2)",
    "NUMBER(9)",
    "NUMBER(18)",
    "NUMBER(19)",
    "NUMBER(38)",
    "INTEGER",
    "NUMBER(38,10)",
    "NUMBER(5,-2)",
    "NUMBER(3,7)",
    "FLOAT",
    "FLOAT(10)",
    "BINARY_FLOAT",
    "BINARY_DOUBLE",
    "VARCHAR2(200 CHAR)",
    "CHAR(8)",
    "NVARCHAR2(30)",
    "NCHAR(4)",
    "RAW(16)",
    "TIMESTAMP",
    "TIMESTAMP(0)",
    "TIMESTAMP(3)",
    "TIMESTAMP(9)",
    "TIMESTAMP WITH TIME ZONE",
    "TIMESTAMP(9) WITH TIME ZONE",
    "TIMESTAMP WITH LOCAL TIME ZONE",
    "INTERVAL YEAR TO MONTH",
    "INTERVAL YEAR(9) TO MONTH",
    "INTERVAL DAY TO SECOND",
    "INTERVAL DAY(9) TO SECOND(9)",
];

const PHRASES: [&str; 16] =
    ["a", "Z9", " ", "it's", "''", "\"", "' where \"", " || ", "NULL", "\\", "\n", "');", "é", "€ü", "漢字", "🌊"];

pub(super) fn declaration(rng: &mut Rng, options: &WorkloadOptions) -> &'static str {
    let special: [(bool, &[&str]); 4] = [
        (options.lobs, &["CLOB", "NCLOB", "BLOB"]),
        (options.xml, &["XMLTYPE"]),
        (options.extended_strings, &["VARCHAR2(32767)"]),
        (options.long_statements, &["VARCHAR2(4000)", "NVARCHAR2(2000)", "RAW(2000)"]),
    ];
    let choices = match special[rng.usize(..4)] {
        (true, choices) if rng.u8(..5) < 2 => choices,
        _ if options.all_types && rng.u8(..6) > 0 => &SCALAR_TYPES,
        _ => &PLAIN_TYPES,
    };
    choices[rng.usize(..choices.len())]
}

/// At most `bytes` of awkward text.
pub(super) fn text(rng: &mut Rng, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text += PHRASES[rng.usize(..PHRASES.len())];
    }
    text.truncate(text.floor_char_boundary(bytes));
    if text.is_empty() { "x".into() } else { text }
}

pub(super) fn raw(rng: &mut Rng, length: usize) -> Value {
    Value::Raw((0..length).map(|_| rng.u8(..)).collect())
}

/// Mostly short, sometimes the most that fits.
fn length(rng: &mut Rng, most: usize) -> usize {
    match rng.u8(..4) {
        0 => most,
        1 => rng.usize(1..=most),
        _ => rng.usize(1..=most.min(20)),
    }
}

fn signed<T: std::ops::Neg<Output = T>>(rng: &mut Rng, amount: T) -> T {
    if rng.bool() { amount } else { -amount }
}

/// Up to `count` digits: none, all nines, or any.
fn digits(rng: &mut Rng, count: usize) -> i128 {
    let limit = 10i128.pow(length(rng, count) as u32);
    match rng.u8(..8) {
        0 => 0,
        1 | 2 => limit - 1,
        _ => rng.i128(..limit).rem_euclid(limit),
    }
}

fn number(rng: &mut Rng, precision: i32, exponent: i32) -> Value {
    let mantissa = digits(rng, precision as usize);
    Value::Number(Number::parse(&format!("{}E{exponent}", signed(rng, mantissa))).expect("it is a number"))
}

fn nanoseconds(rng: &mut Rng, precision: usize) -> i32 {
    if precision == 0 { 0 } else { digits(rng, precision) as i32 * 10i32.pow(9 - precision as u32) }
}

fn time(rng: &mut Rng, precision: usize, may_be_extreme: bool) -> DateTime {
    let fraction = nanoseconds(rng, precision);
    let year = match rng.u8(..10) {
        0 if may_be_extreme => return datetime(9999, 12, 31, 23, 59, 59, fraction),
        1 if may_be_extreme => return datetime(-4712, 1, 1, 0, 0, 0, fraction),
        2 => rng.i16(-4000..0),
        3 => rng.i16(1..1582),
        _ => rng.i16(1900..2200),
    };
    datetime(year, rng.i8(1..=12), rng.i8(2..=27), rng.i8(0..24), rng.i8(0..60), rng.i8(0..60), fraction)
}

pub(super) fn value(rng: &mut Rng, kind: Type) -> Value {
    let large = [0, 20, 1982, 1983, 3964, 3965, 9000][rng.usize(..7)];
    match kind {
        _ if rng.u8(..7) == 0 => Value::Null,
        Type::Number { precision, scale: Some(scale) } => number(rng, precision.unwrap_or(38), -scale),
        Type::Number { .. } | Type::Float(_) => {
            let exponent = [0, 0, -2, -20, -129, 87][rng.usize(..6)];
            number(rng, 38, exponent)
        }
        Type::BinaryFloat => {
            let choices =
                [0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN_POSITIVE, -0.1, rng.f32() * 1e6];
            Value::Float(choices[rng.usize(..8)])
        }
        Type::BinaryDouble => {
            let choices =
                [0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN_POSITIVE, -0.1, rng.f64() * 1e6];
            Value::Double(choices[rng.usize(..8)])
        }
        Type::Text { length: most, .. } => {
            let bytes = length(rng, most.min(9000));
            text(rng, bytes).into()
        }
        Type::Raw(most) => {
            let bytes = length(rng, most);
            raw(rng, bytes)
        }
        Type::Date => Value::Date(time(rng, 0, true)),
        Type::Timestamp(precision) => Value::Timestamp(time(rng, precision, true)),
        Type::TimestampTz(precision) => {
            Value::Zoned(time(rng, precision, false), [0, 120, 345, 840, -210, -720][rng.usize(..6)])
        }
        Type::TimestampLtz(precision) => Value::Local(time(rng, precision, false)),
        Type::YearToMonth(years) => {
            let months = digits(rng, years) as i64 * 12 + rng.i64(0..12);
            Value::Months(signed(rng, months))
        }
        Type::DayToSecond(days, precision) => {
            let span = SignedDuration::new(
                digits(rng, days) as i64 * 86_400 + rng.i64(0..86_400),
                nanoseconds(rng, precision),
            );
            Value::Span(signed(rng, span))
        }
        Type::Blob => raw(rng, large),
        Type::Xml { .. } => format!("<note by='me'>{}</note>", "<é n=\"1\">it's</é>".repeat(large / 20)).into(),
        _ if large == 0 => Value::Text("".into()),
        _ => text(rng, large).into(),
    }
}
