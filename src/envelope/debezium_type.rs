//! The types that Debezium has and the standard profile has not.

use std::fmt::{self, Display};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde_json::{Value, json};

use super::{FieldType, avro, interval, number};
use crate::config::{Binary, Decimals, Events, Intervals, Times};
use crate::model::time::{self, Moment};
use crate::schema::ColumnType;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DebeziumType {
    Int8,
    Int16,
    Decimal {
        precision: u8,
        scale: i16,
    },
    VariableScale,
    /// With so many digits after the point.
    DecimalText(u8),
    NearestDouble,
    Millis,
    Micros,
    Nanos,
    ConnectMillis,
    IsoTimestamp,
    /// With so many digits of a second.
    Zoned(u8),
    MicroDuration,
    Interval,
    Base64,
    Base64UrlSafe,
    Xml,
}

use DebeziumType::*;

const NAMES: [(&str, DebeziumType); 14] = [
    ("int8", Int8),
    ("int16", Int16),
    ("variable-scale", VariableScale),
    ("nearest-double", NearestDouble),
    ("millis", Millis),
    ("micros", Micros),
    ("nanos", Nanos),
    ("connect-millis", ConnectMillis),
    ("iso-timestamp", IsoTimestamp),
    ("micro-duration", MicroDuration),
    ("interval", Interval),
    ("base64", Base64),
    ("base64-url-safe", Base64UrlSafe),
    ("xml", Xml),
];

impl DebeziumType {
    /// What Debezium publishes a column as in these modes. Some columns it leaves out.
    pub fn choose(column: &ColumnType, modes: &Events) -> Option<FieldType> {
        Some(FieldType::Debezium(match (column, modes.times, modes.binary) {
            (ColumnType::Long | ColumnType::LongRaw | ColumnType::Boolean | ColumnType::Other(_), ..) => return None,
            (ColumnType::Number | ColumnType::Decimal { .. }, ..) => return Some(Self::number(column, modes.decimals)),
            (ColumnType::Date | ColumnType::Timestamp(_), Times::Connect, _) => ConnectMillis,
            (ColumnType::Date | ColumnType::Timestamp(_), Times::Isostring, _) => IsoTimestamp,
            (ColumnType::Date | ColumnType::Timestamp(..=3), Times::Adaptive, _) => Millis,
            (ColumnType::Timestamp(..=6), Times::Adaptive, _)
            | (ColumnType::Date | ColumnType::Timestamp(_), Times::Microseconds, _) => Micros,
            (ColumnType::Date | ColumnType::Timestamp(_), ..) => Nanos,
            (&ColumnType::TimestampTz(digits) | &ColumnType::TimestampLtz(digits), ..) => Zoned(digits),
            (ColumnType::IntervalYm | ColumnType::IntervalDs, ..) if modes.intervals == Intervals::String => Interval,
            (ColumnType::IntervalYm | ColumnType::IntervalDs, ..) => MicroDuration,
            (ColumnType::Raw(_) | ColumnType::Blob, _, Binary::Base64) => Base64,
            (ColumnType::Raw(_) | ColumnType::Blob, _, Binary::Base64UrlSafe) => Base64UrlSafe,
            (ColumnType::Raw(_) | ColumnType::Blob, _, Binary::Hex) => return Some(FieldType::String),
            (ColumnType::Xml, ..) => Xml,
            _ => return Some(FieldType::of(column)),
        }))
    }

    fn number(column: &ColumnType, mode: Decimals) -> FieldType {
        let declared = match *column {
            ColumnType::Decimal { precision, scale } => Some((precision, scale)),
            _ => None,
        };
        let whole_digits = declared.filter(|it| it.1 <= 0).map(|(precision, scale)| i16::from(precision) - scale);
        FieldType::Debezium(match (mode, whole_digits, declared) {
            (Decimals::Double, ..) | (Decimals::LegacyDouble, None | Some(19..), _) => NearestDouble,
            (Decimals::String | Decimals::LegacyString, _, Some((_, scale @ 1..))) => DecimalText(scale as u8),
            (Decimals::String, ..) | (Decimals::LegacyString, None | Some(19..), _) => return FieldType::String,
            (_, Some(..=2), _) => Int8,
            (_, Some(..=4), _) => Int16,
            (_, Some(..=9), _) => return FieldType::Int,
            (_, Some(..=18), _) => return FieldType::Long,
            (.., Some((precision, scale))) => Decimal { precision, scale },
            (.., None) => VariableScale,
        })
    }

    pub fn suits(self, column: &ColumnType) -> bool {
        match self {
            Int8 | Int16 | Decimal { .. } | VariableScale | DecimalText(_) | NearestDouble => {
                matches!(column, ColumnType::Number | ColumnType::Decimal { .. })
            }
            Millis | Micros | Nanos | ConnectMillis | IsoTimestamp => {
                matches!(column, ColumnType::Date | ColumnType::Timestamp(_))
            }
            Zoned(_) => matches!(column, ColumnType::TimestampTz(_) | ColumnType::TimestampLtz(_)),
            MicroDuration | Interval => matches!(column, ColumnType::IntervalYm | ColumnType::IntervalDs),
            Base64 | Base64UrlSafe => column.is_binary(),
            Xml => column.is_text(),
        }
    }

    pub fn schema(self) -> Value {
        let named = |kind: &str, name: &str| json!({"type": kind, "connect.version": 1, "connect.name": name});
        match self {
            Int8 | Int16 => json!({"type": "int", "connect.type": self.to_string()}),
            Decimal { precision, scale } => json!({
                "type": "bytes", "scale": scale, "precision": precision, "connect.version": 1,
                "connect.parameters": {"scale": scale.to_string(), "connect.decimal.precision": precision.to_string()},
                "connect.name": "org.apache.kafka.connect.data.Decimal", "logicalType": "decimal",
            }),
            VariableScale => json!({
                "type": "record", "name": "VariableScaleDecimal", "namespace": "io.debezium.data",
                "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}],
                "connect.doc": "Variable scaled decimal", "connect.version": 1,
                "connect.name": "io.debezium.data.VariableScaleDecimal",
            }),
            DecimalText(_) | Base64 | Base64UrlSafe => json!("string"),
            NearestDouble => json!("double"),
            Millis => named("long", "io.debezium.time.Timestamp"),
            Micros => named("long", "io.debezium.time.MicroTimestamp"),
            Nanos => named("long", "io.debezium.time.NanoTimestamp"),
            ConnectMillis => json!({
                "type": "long", "connect.version": 1, "connect.name": "org.apache.kafka.connect.data.Timestamp",
                "logicalType": "timestamp-millis",
            }),
            IsoTimestamp => named("string", "io.debezium.time.IsoTimestamp"),
            Zoned(_) => named("string", "io.debezium.time.ZonedTimestamp"),
            MicroDuration => named("long", "io.debezium.time.MicroDuration"),
            Interval => named("string", "io.debezium.time.Interval"),
            Xml => named("string", "io.debezium.data.Xml"),
        }
    }

    /// Whether some values of the column are published as a near one. Only a mode that the user chose does that.
    pub fn rounds(self, column: &ColumnType) -> bool {
        match (self, column) {
            (NearestDouble, ColumnType::Decimal { precision: ..=15, .. }) => false,
            (NearestDouble, _) => true,
            (Millis | Micros | ConnectMillis, &ColumnType::Timestamp(digits)) => {
                10u32.pow(9 - u32::from(digits)) < self.nanoseconds()
            }
            _ => false,
        }
    }

    /// The canonical form of that near value.
    pub fn round(self, value: &[u8]) -> Option<Vec<u8>> {
        if self == NearestDouble {
            return Some(str::from_utf8(value).ok()?.parse::<f64>().ok()?.to_string().into());
        }
        let (moment, _) = Moment::parse(value)?;
        let nanosecond = moment.nanosecond - moment.nanosecond % self.nanoseconds();
        Some(Moment { nanosecond, ..moment }.to_string().into())
    }

    /// In one unit of a timestamp.
    fn nanoseconds(self) -> u32 {
        match self {
            Millis | ConnectMillis => 1_000_000,
            Micros => 1000,
            _ => 1,
        }
    }

    /// As `FieldType::write`.
    #[inline(never)]
    pub fn write(self, column: &ColumnType, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match self {
            Int8 => avro::long(i8::try_from(number::unscaled(value, 0)?).ok()?.into(), out),
            Int16 => avro::long(i16::try_from(number::unscaled(value, 0)?).ok()?.into(), out),
            Decimal { scale, .. } => number::write_any(value, scale, out)?,
            VariableScale => {
                avro::long(number::places(value) as i64, out);
                number::write_any(value, number::places(value) as i16, out)?;
            }
            DecimalText(scale) => avro::bytes(&number::padded(value, scale.into())?, out),
            NearestDouble => FieldType::Double.write(column, value, out)?,
            Millis | Micros | Nanos | ConnectMillis => {
                let ((moment, _), unit) = (Moment::parse(value)?, self.nanoseconds());
                moment.nanosecond.is_multiple_of(unit).then_some(())?;
                let seconds = Moment { nanosecond: 0, ..moment }.epoch_micros()? / 1_000_000;
                let count =
                    i128::from(seconds) * i128::from(1_000_000_000 / unit) + i128::from(moment.nanosecond / unit);
                avro::long(count.try_into().ok()?, out);
            }
            IsoTimestamp => avro::bytes(&iso_timestamp(value, None)?, out),
            Zoned(digits) => avro::bytes(&iso_timestamp(value, Some(digits))?, out),
            MicroDuration => avro::long(interval::micros(value)?, out),
            Interval => avro::bytes(interval::with_signed_parts(value)?.as_bytes(), out),
            Base64 => avro::bytes(STANDARD.encode(value).as_bytes(), out),
            Base64UrlSafe => avro::bytes(URL_SAFE.encode(value).as_bytes(), out),
            Xml => FieldType::String.write(column, value, out)?,
        }
        Some(())
    }

    /// As `FieldType::read`.
    #[inline(never)]
    pub fn read(self, column: &ColumnType, avro: &mut avro::Reader, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Int8 | Int16 => FieldType::Int.read(column, avro, out)?,
            Decimal { scale, .. } => number::read_any(avro.bytes()?, scale.into(), out)?,
            VariableScale => {
                let scale = avro.long()?;
                number::read_any(avro.bytes()?, scale, out)?;
            }
            DecimalText(_) => crate::redo::from_text(&ColumnType::Number, avro.bytes()?, out)?,
            NearestDouble => FieldType::Double.read(&ColumnType::Number, avro, out)?,
            Millis | Micros | Nanos | ConnectMillis => {
                let (count, per_second) = (avro.long()?, i64::from(1_000_000_000 / self.nanoseconds()));
                let second = Moment::from_epoch_micros(count.div_euclid(per_second).checked_mul(1_000_000)?)?;
                Moment { nanosecond: count.rem_euclid(per_second) as u32 * self.nanoseconds(), ..second }.write(out);
            }
            IsoTimestamp | Zoned(_) => {
                let (moment, zone) = Moment::parse(avro.bytes()?)?;
                Moment { year: moment.year - i16::from(moment.year <= 0), ..moment }.write(out);
                match column {
                    ColumnType::TimestampTz(_) => time::write_offset(time::parse_offset(zone).unwrap_or(0), out),
                    ColumnType::TimestampLtz(_) => out.push(b'Z'),
                    _ => {}
                }
            }
            MicroDuration => interval::from_micros(column, avro.long()?, out)?,
            Interval => interval::from_signed_parts(column, avro.bytes()?, out)?,
            Base64 => STANDARD.decode_vec(avro.bytes()?, out).ok()?,
            Base64UrlSafe => URL_SAFE.decode_vec(avro.bytes()?, out).ok()?,
            Xml => out.extend_from_slice(avro.bytes()?),
        }
        Some(())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let Some((name, arguments)) = text.strip_suffix(')').and_then(|call| call.split_once('(')) else {
            return NAMES.iter().find(|(name, _)| *name == text).map(|(_, kind)| *kind);
        };
        match (name, arguments.split_once(',')) {
            ("decimal", Some((precision, scale))) => {
                Some(Decimal { precision: precision.parse().ok()?, scale: scale.parse::<i8>().ok()?.into() })
            }
            ("decimal-text", None) => arguments.parse().ok().map(DecimalText),
            ("zoned", None) => arguments.parse().ok().filter(|&digits| digits <= 9).map(Zoned),
            _ => None,
        }
    }
}

impl Display for DebeziumType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            DecimalText(scale) => write!(f, "decimal-text({scale})"),
            Zoned(digits) => write!(f, "zoned({digits})"),
            _ => NAMES.iter().filter(|(_, kind)| kind == self).try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}

/// As Java writes it: 1 BC is the year 0, and no offset is `Z`.
fn iso_timestamp(value: &[u8], digits: Option<u8>) -> Option<Vec<u8>> {
    let (moment, zone) = Moment::parse(value)?;
    let mut text = Vec::with_capacity(36);
    Moment { year: moment.civil()?.year(), ..moment }.write(&mut text);
    let mut text = digits.map_or(Some(text.clone()), |digits| number::padded(&text, digits.into()))?;
    text.extend_from_slice(if matches!(zone, b"" | b"+00:00") { b"Z" } else { zone });
    Some(text)
}
