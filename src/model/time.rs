//! Oracle's dates and timestamps, carried as fields.
//!
//! Oracle's calendar has no year 0 and is Julian before October 1582, so it holds days that a date
//! library refuses. A count from the epoch is made only where a consumer asks for one.

use jiff::civil::{self, DateTime};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// Oracle's number: -44 is 44 BC.
    pub year: i16,
    pub month: u8,
    pub day: u8,
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    pub nanosecond: u32,
}

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

impl Moment {
    /// Reads `[-]YYYY-MM-DD HH:MI:SS[.fraction]`, or the same with a `T`, and returns what follows.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<(Self, &[u8])> {
        let (sign, text) = match text {
            [b'-', rest @ ..] => (-1, rest),
            [b' ' | b'+', rest @ ..] => (1, rest),
            _ => (1, text),
        };
        let (head, rest) = text.split_first_chunk::<19>()?;
        if !matches!([head[4], head[7], head[10], head[13], head[16]], [b'-', b'-', b' ' | b'T', b':', b':']) {
            return None;
        }
        let pair = |at: usize| two_digits(head[at], head[at + 1]);
        let (nanosecond, rest) = fraction(rest)?;
        let moment = Self {
            year: sign * (i16::from(pair(0)?) * 100 + i16::from(pair(2)?)),
            month: pair(5)?,
            day: pair(8)?,
            hour: pair(11)?,
            minute: pair(14)?,
            second: pair(17)?,
            nanosecond,
        };
        moment.is_plausible().then_some((moment, rest))
    }

    #[inline]
    pub fn is_plausible(&self) -> bool {
        let date = self.year.abs() <= 9999 && (1..=12).contains(&self.month) && (1..=31).contains(&self.day);
        date && self.hour < 24 && self.minute < 60 && self.second < 60 && self.nanosecond < 1_000_000_000
    }

    /// Writes ISO 8601, with a fraction only where there is one.
    pub fn write(&self, out: &mut Vec<u8>) {
        if self.year < 0 {
            out.push(b'-');
        }
        let year = self.year.unsigned_abs();
        let mut text = *b"0000-00-00T00:00:00";
        let pairs = [(year / 100) as u8, (year % 100) as u8, self.month, self.day, self.hour, self.minute, self.second];
        for (at, pair) in [0, 2, 5, 8, 11, 14, 17].into_iter().zip(pairs) {
            text[at] += pair / 10;
            text[at + 1] += pair % 10;
        }
        out.extend_from_slice(&text);
        write_fraction(self.nanosecond, out);
    }

    /// The same fields in the ISO calendar, if it has that day.
    #[inline]
    pub fn civil(&self) -> Option<DateTime> {
        let year = self.year + i16::from(self.year < 0);
        let [month, day, hour, minute, second] =
            [self.month, self.day, self.hour, self.minute, self.second].map(|field| field as i8);
        DateTime::new(year, month, day, hour, minute, second, self.nanosecond as i32).ok().filter(|_| self.year != 0)
    }

    /// Microseconds since 1970, where that is exact.
    #[inline]
    pub fn epoch_micros(&self) -> Option<i64> {
        let since = self.civil()?.duration_since(EPOCH);
        self.nanosecond.is_multiple_of(1000).then(|| since.as_secs() * 1_000_000 + i64::from(since.subsec_micros()))
    }

    pub fn from_epoch_micros(micros: i64) -> Option<Self> {
        EPOCH.checked_add(jiff::SignedDuration::from_micros(micros)).ok().map(Self::from)
    }

    pub fn plus_minutes(&self, minutes: i32) -> Option<Self> {
        if minutes == 0 {
            return Some(*self);
        }
        self.civil()?.checked_add(jiff::SignedDuration::from_mins(minutes.into())).ok().map(Self::from)
    }
}

impl From<DateTime> for Moment {
    fn from(time: DateTime) -> Self {
        Self {
            year: time.year() - i16::from(time.year() <= 0),
            month: time.month() as u8,
            day: time.day() as u8,
            hour: time.hour() as u8,
            minute: time.minute() as u8,
            second: time.second() as u8,
            nanosecond: time.subsec_nanosecond() as u32,
        }
    }
}

impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        text.escape_ascii().fmt(f)
    }
}

/// Milliseconds since 1970 of a clock reading that has no zone.
pub fn parse_millis(text: &[u8]) -> Option<i64> {
    let (moment, _) = Moment::parse(text)?;
    Some(moment.civil()?.duration_since(EPOCH).as_millis() as i64)
}

/// Minutes east of Greenwich, from `+HH:MM`.
pub fn parse_offset(text: &[u8]) -> Option<i32> {
    let &[sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] = text else { return None };
    let minutes = i32::from(two_digits(h1, h2)?) * 60 + i32::from(two_digits(m1, m2)?);
    Some(if sign == b'-' { -minutes } else { minutes })
}

pub fn write_offset(minutes: i32, out: &mut Vec<u8>) {
    let [hour, minute] = [minutes.abs() / 60, minutes.abs() % 60].map(|part| part as u8);
    let sign = if minutes < 0 { b'-' } else { b'+' };
    out.extend_from_slice(&[sign, b'0' + hour / 10, b'0' + hour % 10, b':', b'0' + minute / 10, b'0' + minute % 10]);
}

pub fn two_digits(tens: u8, units: u8) -> Option<u8> {
    (tens.is_ascii_digit() && units.is_ascii_digit()).then(|| (tens - b'0') * 10 + (units - b'0'))
}

/// Nanoseconds from an optional point and up to nine digits, and what follows them.
#[inline]
pub fn fraction(text: &[u8]) -> Option<(u32, &[u8])> {
    let Some(text) = text.strip_prefix(b".") else { return Some((0, text)) };
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let scale = 10u32.pow(9usize.checked_sub(digits.len())? as u32);
    Some((digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')) * scale, rest))
}

pub fn write_fraction(nanosecond: u32, out: &mut Vec<u8>) {
    if nanosecond != 0 {
        let mut buffer = itoa::Buffer::new();
        out.push(b'.');
        out.extend_from_slice(buffer.format(1_000_000_000 + nanosecond)[1..].trim_end_matches('0').as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn micros(text: &str) -> Option<i64> {
        Moment::parse(text.as_bytes()).unwrap().0.epoch_micros()
    }

    #[test]
    fn counts_from_the_epoch_are_exact_or_absent() {
        assert_eq!(micros("1969-12-31 23:59:59.999999"), Some(-1));
        assert_eq!(micros("9999-12-31 23:59:59."), Some(253_402_300_799_000_000));
        assert_eq!(micros("-0001-12-31 23:59:59").unwrap() + 1_000_000, micros(" 0001-01-01 00:00:00").unwrap());
        assert_eq!(micros("1500-02-29 00:00:00"), None, "a leap day of the Julian calendar alone");
        assert_eq!(micros("2026-01-01 00:00:00.000000001"), None);
        let ides = "-0044-03-15T11:30:00.5";
        assert_eq!(Moment::from_epoch_micros(micros(ides).unwrap()).unwrap().to_string(), ides);
    }
}
