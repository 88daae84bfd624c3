//! The Avro types that columns are published as, and the exact conversion to each.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::number::{PRECISION, exact_float, unscaled, write_scaled};
use super::{DebeziumType, avro};
use crate::model::stored_as_text;
use crate::model::time::{self, Moment};
use crate::redo::{from_text, render};
use crate::schema::ColumnType;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum FieldType {
    Int,
    Long,
    /// With this scale.
    Decimal(u8),
    Float,
    Double,
    String,
    Bytes,
    Boolean,
    Time {
        is_local: bool,
        in_millis: bool,
    },
    Debezium(DebeziumType),
}

const NAMES: [(&str, FieldType); 11] = [
    ("int", FieldType::Int),
    ("long", FieldType::Long),
    ("float", FieldType::Float),
    ("double", FieldType::Double),
    ("string", FieldType::String),
    ("bytes", FieldType::Bytes),
    ("boolean", FieldType::Boolean),
    ("timestamp-millis", FieldType::Time { is_local: false, in_millis: true }),
    ("timestamp-micros", FieldType::Time { is_local: false, in_millis: false }),
    ("local-timestamp-millis", FieldType::Time { is_local: true, in_millis: true }),
    ("local-timestamp-micros", FieldType::Time { is_local: true, in_millis: false }),
];

impl FieldType {
    /// A logical type where one holds every value of the column, otherwise an exact string.
    pub fn of(column: &ColumnType) -> Self {
        match *column {
            ColumnType::Decimal { precision, scale } => match (i16::from(precision) - scale, scale) {
                (..=18, ..=0) => Self::Long,
                (..=38, ..=38) => Self::Decimal(scale.max(0) as u8),
                _ => Self::String,
            },
            ColumnType::BinaryFloat => Self::Float,
            ColumnType::BinaryDouble => Self::Double,
            ColumnType::Date | ColumnType::Timestamp(..=6) => Self::Time { is_local: true, in_millis: false },
            ColumnType::TimestampLtz(..=6) => Self::Time { is_local: false, in_millis: false },
            ColumnType::Boolean => Self::Boolean,
            _ if column.is_binary() => Self::Bytes,
            _ => Self::String,
        }
    }

    /// JSON has no type for a decimal or a time, so they go as their exact text.
    pub fn in_json(self) -> Self {
        if matches!(self, Self::Decimal(_) | Self::Time { .. }) { Self::String } else { self }
    }

    /// The type, if it publishes some values of the column as near ones.
    pub fn rounding(self, column: &ColumnType) -> Option<DebeziumType> {
        match self {
            Self::Debezium(kind) if kind.rounds(column) => Some(kind),
            _ => None,
        }
    }

    /// Whether some values of the column can be written as this type.
    pub fn suits(self, column: &ColumnType) -> bool {
        let is_number = matches!(column, ColumnType::Number | ColumnType::Decimal { .. });
        match self {
            Self::String => true,
            Self::Debezium(kind) => kind.suits(column),
            Self::Int | Self::Long | Self::Decimal(_) | Self::Boolean => is_number || self == Self::of(column),
            Self::Float | Self::Double => is_number || [self, Self::Float].contains(&Self::of(column)),
            Self::Bytes => {
                column.is_binary()
                    || matches!(
                        column,
                        ColumnType::Text { .. }
                            | ColumnType::Long
                            | ColumnType::Clob
                            | ColumnType::NClob
                            | ColumnType::Xml
                    )
            }
            Self::Time { is_local, .. } => match column {
                ColumnType::Date | ColumnType::Timestamp(_) => true,
                ColumnType::TimestampTz(_) | ColumnType::TimestampLtz(_) => !is_local,
                _ => false,
            },
        }
    }

    /// Whether all of them can.
    pub fn holds(self, column: &ColumnType) -> bool {
        match (self, column) {
            (Self::Decimal(places), &ColumnType::Decimal { precision, scale }) => {
                scale <= places.into() && i16::from(precision) - scale <= i16::from(PRECISION - places)
            }
            _ => self == Self::of(column) || self == Self::String && !column.is_binary(),
        }
    }

    pub fn schema(self) -> Value {
        match self {
            // Kafka Connect's converter goes by the `connect.` attributes.
            Self::Decimal(scale) => json!({
                "type": "bytes", "logicalType": "decimal", "precision": PRECISION, "scale": scale,
                "connect.name": "org.apache.kafka.connect.data.Decimal", "connect.version": 1,
                "connect.parameters": {"scale": scale.to_string(), "connect.decimal.precision": PRECISION.to_string()},
            }),
            Self::Time { .. } => json!({"type": "long", "logicalType": self.to_string()}),
            Self::Debezium(kind) => kind.schema(),
            _ => json!(self.to_string()),
        }
    }

    /// Appends a canonical value. Gives `None`, and appends nothing, unless that is exact.
    #[inline]
    pub fn write(self, column: &ColumnType, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Int => avro::long(i32::try_from(unscaled(value, 0)?).ok()?.into(), out),
            Self::Long => avro::long(unscaled(value, 0)?.try_into().ok()?, out),
            Self::Decimal(scale) => avro::decimal(unscaled(value, scale)?, out),
            Self::String if is_rendered(column) => avro::bytes(render(column, value).as_bytes(), out),
            Self::String => avro::bytes((value.is_ascii() || str::from_utf8(value).is_ok()).then_some(value)?, out),
            Self::Bytes => avro::bytes(value, out),
            Self::Float => out.extend(
                match column {
                    ColumnType::BinaryFloat => f32::from_be_bytes(value.try_into().ok()?),
                    _ => exact_float(value)?,
                }
                .to_le_bytes(),
            ),
            Self::Double => out.extend(
                match column {
                    ColumnType::BinaryFloat => f32::from_be_bytes(value.try_into().ok()?).into(),
                    ColumnType::BinaryDouble => f64::from_be_bytes(value.try_into().ok()?),
                    _ => exact_float(value)?,
                }
                .to_le_bytes(),
            ),
            Self::Boolean => out.push(match value {
                [0] | b"0" => 0,
                [1] | b"1" => 1,
                _ => return None,
            }),
            Self::Time { in_millis, .. } => {
                let (moment, zone) = Moment::parse(value)?;
                let micros = moment.epoch_micros()? - i64::from(time::parse_offset(zone).unwrap_or(0)) * 60_000_000;
                avro::long(if in_millis { (micros % 1000 == 0).then_some(micros / 1000)? } else { micros }, out);
            }
            Self::Debezium(kind) => kind.write(column, value, out)?,
        }
        Some(())
    }

    /// Passes a value whose column is not known.
    pub fn skip(self, avro: &mut avro::Reader) -> Option<()> {
        let column = match self {
            Self::Debezium(DebeziumType::MicroDuration | DebeziumType::Interval) => ColumnType::IntervalDs,
            _ => ColumnType::Long,
        };
        self.read(&column, avro, &mut vec![])
    }

    /// Undoes `write`: appends the canonical value.
    #[inline]
    pub fn read(self, column: &ColumnType, avro: &mut avro::Reader, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Int | Self::Long => out.extend_from_slice(itoa::Buffer::new().format(avro.long()?).as_bytes()),
            Self::Decimal(scale) => write_scaled(avro::unscaled(avro.bytes()?), scale.into(), out),
            Self::String if is_rendered(column) => from_text(column, avro.bytes()?, out)?,
            Self::String | Self::Bytes => out.extend_from_slice(avro.bytes()?),
            Self::Float => {
                from_text(column, f32::from_le_bytes(avro.take(4)?.try_into().ok()?).to_string().as_bytes(), out)?
            }
            Self::Double => {
                from_text(column, f64::from_le_bytes(avro.take(8)?.try_into().ok()?).to_string().as_bytes(), out)?
            }
            Self::Boolean => from_text(column, if avro.take(1)? == [0] { b"0" } else { b"1" }, out)?,
            Self::Time { in_millis, .. } => {
                Moment::from_epoch_micros(avro.long()?.checked_mul(if in_millis { 1000 } else { 1 })?)?.write(out);
                match column {
                    ColumnType::TimestampTz(_) => time::write_offset(0, out),
                    ColumnType::TimestampLtz(_) => out.push(b'Z'),
                    _ => {}
                }
            }
            Self::Debezium(kind) => kind.read(column, avro, out)?,
        }
        Some(())
    }
}

/// Its canonical values are not text.
fn is_rendered(column: &ColumnType) -> bool {
    column.is_binary() || matches!(column, ColumnType::BinaryFloat | ColumnType::BinaryDouble | ColumnType::Boolean)
}

impl FromStr for FieldType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.to_lowercase().replace(' ', "");
        let scale = name.strip_prefix("decimal(38,").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        let named = NAMES.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind);
        let named = named.or_else(|| name.strip_prefix("debezium-").and_then(DebeziumType::parse).map(Self::Debezium));
        named.or(scale.filter(|&scale| scale <= PRECISION).map(Self::Decimal)).ok_or_else(|| {
            format!("`{text}` is not a type; expected decimal(38,SCALE), {}", NAMES.map(|(name, _)| name).join(", "))
        })
    }
}

impl Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Decimal(scale) => write!(f, "decimal({PRECISION},{scale})"),
            Self::Debezium(kind) => write!(f, "debezium-{kind}"),
            _ => NAMES.iter().filter(|(_, kind)| kind == self).try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}

stored_as_text!(FieldType);
