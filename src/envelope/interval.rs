//! Debezium's two forms of an interval.

use jiff::SignedDuration;

use crate::model::time;
use crate::redo::from_text;
use crate::schema::ColumnType;

/// Debezium counts a month as a twelfth of 365.25 days.
const MONTH_MICROS: i64 = 2_629_800_000_000;

/// The size of each part, and one sign for all.
#[derive(Default)]
struct Parts {
    is_negative: bool,
    /// Years, months, days, hours, minutes and seconds.
    amounts: [i64; 6],
    nanosecond: u32,
}

impl Parts {
    /// Reads ISO 8601, with the sign in front or on each part.
    fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = Self { is_negative: text.contains(&b'-'), ..Self::default() };
        let mut is_time = false;
        for piece in text.split_inclusive(u8::is_ascii_alphabetic) {
            let (unit, amount) = piece.split_last()?;
            let at = match unit {
                b'P' | b'T' => {
                    is_time = *unit == b'T';
                    continue;
                }
                b'M' if is_time => 4,
                _ => b"YMDH-S".iter().position(|known| known == unit)?,
            };
            let amount = amount.strip_prefix(b"-").unwrap_or(amount);
            let (whole, fraction) = amount.split_at(memchr::memchr(b'.', amount).unwrap_or(amount.len()));
            parts.amounts[at] = crate::model::whole_number::<u32>(whole)?.into();
            parts.nanosecond = time::fraction(fraction)?.0;
        }
        Some(parts)
    }

    /// Goes by way of Oracle's text.
    fn write(&self, column: &ColumnType, out: &mut Vec<u8>) -> Option<()> {
        let ([years, months, days, hours, minutes, seconds], sign) =
            (self.amounts, if self.is_negative { '-' } else { '+' });
        let text = match column {
            ColumnType::IntervalYm => format!("{sign}{years}-{months}"),
            _ => format!("{sign}{days} {hours:02}:{minutes:02}:{seconds:02}.{:09}", self.nanosecond),
        };
        from_text(column, text.as_bytes(), out)
    }
}

/// If it is a whole number of them that fits.
pub fn micros(value: &[u8]) -> Option<i64> {
    let Parts { is_negative, amounts: [years, months, days, hours, minutes, seconds], nanosecond } =
        Parts::parse(value).filter(|parts| parts.nanosecond % 1000 == 0)?;
    let time = SignedDuration::new(((days * 24 + hours) * 60 + minutes) * 60 + seconds, nanosecond as i32);
    let micros = i128::from(years * 12 + months) * i128::from(MONTH_MICROS) + time.as_micros();
    (if is_negative { -micros } else { micros }).try_into().ok()
}

pub fn from_micros(column: &ColumnType, micros: i64, out: &mut Vec<u8>) -> Option<()> {
    let size = micros.checked_abs()?;
    let (months, seconds) = (size / MONTH_MICROS, size / 1_000_000);
    let amounts = [months / 12, months % 12, seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
    Parts { is_negative: micros < 0, amounts, nanosecond: (size % 1_000_000 * 1000) as u32 }.write(column, out)
}

/// `P0Y0M-1DT-2H-3M-4.5S`
pub fn with_signed_parts(value: &[u8]) -> Option<String> {
    let Parts { is_negative, amounts, nanosecond } = Parts::parse(value)?;
    let [years, months, days, hours, minutes, _] = amounts.map(|amount| if is_negative { -amount } else { amount });
    let (sign, mut fraction) = (if is_negative && (amounts[5], nanosecond) != (0, 0) { "-" } else { "" }, vec![]);
    time::write_fraction(nanosecond, &mut fraction);
    Some(format!("P{years}Y{months}M{days}DT{hours}H{minutes}M{sign}{}{}S", amounts[5], fraction.escape_ascii()))
}

pub fn from_signed_parts(column: &ColumnType, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    Parts::parse(text)?.write(column, out)
}
