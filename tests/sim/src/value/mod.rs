//! Values, their types and their text forms.

mod convert;
mod mask;
mod number;
mod text;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

pub(crate) use convert::{Nls, parse_offset};
pub(crate) use mask::Mask;
pub use number::Number;
pub(crate) use text::offset_text;

/// Years keep Oracle's numbering: 44 BC is -44.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Number(Number),
    Float(f32),
    Double(f64),
    /// Empty only for an empty LOB.
    Text(Arc<str>),
    /// Text that was cut inside a character.
    Fragment(Arc<[u8]>),
    Raw(Arc<[u8]>),
    Date(DateTime),
    Timestamp(DateTime),
    /// Wall-clock time and its minutes ahead of UTC.
    Zoned(DateTime, i32),
    /// WITH LOCAL TIME ZONE, in UTC.
    Local(DateTime),
    Months(i64),
    Span(SignedDuration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Number {
        precision: Option<i32>,
        scale: Option<i32>,
    },
    /// A NUMBER with this many bits of precision.
    Float(i32),
    BinaryFloat,
    BinaryDouble,
    Text {
        length: usize,
        in_chars: bool,
        padded: bool,
        national: bool,
    },
    Raw(usize),
    Date,
    Timestamp(usize),
    TimestampTz(usize),
    TimestampLtz(usize),
    YearToMonth(usize),
    DayToSecond(usize, usize),
    Rowid,
    Urowid,
    Long,
    LongRaw,
    Clob,
    Nclob,
    Blob,
    Xml {
        as_clob: bool,
    },
    /// A type that makes LogMiner give up on the table.
    Opaque(&'static str),
}

impl Type {
    pub(crate) const NUMBER: Self = Self::Number { precision: None, scale: None };
    pub(crate) const VARCHAR: Self = Self::varchar(4000);

    pub(crate) const fn varchar(length: usize) -> Self {
        Self::Text { length, in_chars: false, padded: false, national: false }
    }

    pub(crate) fn is_lob(self) -> bool {
        matches!(self, Self::Clob | Self::Nclob | Self::Blob)
    }

    pub(crate) fn is_long(self) -> bool {
        matches!(self, Self::Long | Self::LongRaw)
    }

    pub(crate) fn is_national(self) -> bool {
        matches!(self, Self::Nclob | Self::Text { national: true, .. })
    }

    /// A string declared over 4000 bytes.
    pub(crate) fn is_extended(self) -> bool {
        let most = if self.is_national() { 2000 } else { 4000 };
        matches!(self, Self::Text { length, .. } if length > most)
    }

    /// Whether redo carries the value apart from its row.
    pub(crate) fn is_large(self) -> bool {
        self.is_lob() || self.is_extended() || matches!(self, Self::Xml { .. })
    }

    pub(crate) fn is_comparable(self) -> bool {
        !(self.is_lob() || self.is_long() || matches!(self, Self::Xml { .. }))
    }
}

pub(crate) fn shifted(time: DateTime, minutes: i32) -> DateTime {
    time.checked_add(SignedDuration::from_mins(minutes.into())).unwrap_or(time)
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// What a client receives: decimal text for NUMBER, the bytes of text and RAW, `None` for NULL.
    pub fn bytes(&self) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Text(text) => Some(text.as_bytes().into()),
            Self::Fragment(bytes) | Self::Raw(bytes) => Some(Cow::Borrowed(bytes)),
            _ => self.text().map(|text| text.into_bytes().into()),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_u64(&self) -> Option<u64> {
        match self {
            Self::Number(number) => number.integer()?.try_into().ok(),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// Characters of text, or bytes of RAW.
    pub(crate) fn length(&self) -> usize {
        match self {
            Self::Text(text) => text.chars().count(),
            _ => self.bytes().map_or(0, |bytes| bytes.len()),
        }
    }

    pub(crate) fn utc(&self) -> Option<DateTime> {
        match *self {
            Self::Date(time) | Self::Timestamp(time) | Self::Local(time) => Some(time),
            Self::Zoned(time, offset) => Some(shifted(time, -offset)),
            _ => None,
        }
    }

    pub(crate) fn to_f64(&self) -> Option<f64> {
        match *self {
            Self::Number(number) => Some(number.to_f64()),
            Self::Float(float) => Some(float.into()),
            Self::Double(double) => Some(double),
            _ => None,
        }
    }

    /// Values of one family compare with each other without conversion. NULL sorts last.
    pub(crate) fn family(&self) -> u8 {
        match self {
            Self::Number(_) | Self::Float(_) | Self::Double(_) => 0,
            Self::Text(_) | Self::Fragment(_) => 1,
            Self::Raw(_) => 2,
            Self::Date(_) | Self::Timestamp(_) | Self::Zoned(..) | Self::Local(_) => 3,
            Self::Months(_) => 4,
            Self::Span(_) => 5,
            Self::Null => 6,
        }
    }

    pub(crate) fn natural_type(&self) -> Type {
        match self {
            Self::Number(_) => Type::NUMBER,
            Self::Float(_) => Type::BinaryFloat,
            Self::Double(_) => Type::BinaryDouble,
            Self::Text(text) => Type::varchar(text.len().max(4000)),
            Self::Null | Self::Fragment(_) => Type::VARCHAR,
            Self::Raw(bytes) => Type::Raw(bytes.len().max(2000)),
            Self::Date(_) => Type::Date,
            Self::Timestamp(_) => Type::Timestamp(9),
            Self::Zoned(..) => Type::TimestampTz(9),
            Self::Local(_) => Type::TimestampLtz(9),
            Self::Months(_) => Type::YearToMonth(9),
            Self::Span(_) => Type::DayToSecond(9, 9),
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.cmp(right),
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            (Self::Months(left), Self::Months(right)) => left.cmp(right),
            (Self::Span(left), Self::Span(right)) => left.cmp(right),
            _ if self.family() != other.family() => self.family().cmp(&other.family()),
            _ => match (self.to_f64(), other.to_f64()) {
                (Some(left), Some(right)) => left.total_cmp(&right),
                _ if self.utc().is_some() => self.utc().cmp(&other.utc()),
                _ => self.bytes().cmp(&other.bytes()),
            },
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

/// The empty string is NULL.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        if text.is_empty() { Self::Null } else { Self::Text(text.into()) }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Arc<str>> for Value {
    fn from(text: &Arc<str>) -> Self {
        Self::Text(text.clone())
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Self::Null } else { Self::Raw(bytes.into()) }
    }
}

impl From<DateTime> for Value {
    fn from(time: DateTime) -> Self {
        Self::Date(time)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Value {
            fn from(integer: $integer) -> Self {
                Self::Number(Number::from(integer as i128))
            }
        }
    )*};
}

from_integers!(u8, u16, u32, u64, usize, i32, i64);
