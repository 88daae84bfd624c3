//! Datetime format models such as `SYYYY-MM-DD HH24:MI:SS`.

use std::fmt::{self, Write};

use jiff::civil::DateTime;

use crate::error::{OraError, Result, fail};

const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Element {
    SignedYear,
    Year,
    ShortYear,
    Month,
    MonthName,
    Day,
    Hour24,
    Hour12,
    Minute,
    Second,
    Fraction(Option<usize>),
    Meridian,
    Era,
    ZoneHour,
    ZoneMinute,
    Zone,
    Literal(char),
}

use Element::*;

const NAMES: [(&str, Element); 23] = [
    ("SYYYY", SignedYear),
    ("YYYY", Year),
    ("RRRR", Year),
    ("RR", ShortYear),
    ("YY", ShortYear),
    ("MM", Month),
    ("MON", MonthName),
    ("DD", Day),
    ("HH24", Hour24),
    ("HH12", Hour12),
    ("HH", Hour12),
    ("MI", Minute),
    ("SS", Second),
    ("FF", Fraction(None)),
    ("AM", Meridian),
    ("PM", Meridian),
    ("AD", Era),
    ("BC", Era),
    ("TZH", ZoneHour),
    ("TZM", ZoneMinute),
    ("TZR", Zone),
    ("TZD", Literal(' ')),
    ("X", Literal('.')),
];

#[derive(Clone, Debug)]
pub(crate) struct Mask {
    pub text: String,
    elements: Vec<Element>,
}

fn unrecognized<T>() -> Result<T> {
    fail(1821, "date format not recognized")
}

fn take<'a>(rest: &mut &'a str, most: usize, wanted: fn(&u8) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.bytes().take(most).take_while(wanted).count());
    *rest = after;
    taken
}

fn take_number(rest: &mut &str, most: usize) -> Result<i32> {
    let digits = take(rest, most, u8::is_ascii_digit);
    digits.parse().or_else(|_| fail(1858, "a non-numeric character was found where a numeric was expected"))
}

fn take_sign(rest: &mut &str) -> i32 {
    if take(rest, 1, |byte| b"+-".contains(byte)) == "-" { -1 } else { 1 }
}

impl Mask {
    pub fn new(text: &str) -> Result<Self> {
        let mut elements = Vec::new();
        let upper = text.to_ascii_uppercase();
        let mut rest = upper.as_str();
        while let Some(first) = rest.chars().next() {
            if let Some(&(name, mut element)) = NAMES.iter().find(|(name, _)| rest.starts_with(name)) {
                rest = &rest[name.len()..];
                if element == Fraction(None) {
                    element = Fraction(take_number(&mut rest, 1).ok().map(|digits| digits as usize));
                }
                elements.push(element);
            } else if let Some((quoted, after)) = rest.strip_prefix('"').and_then(|open| open.split_once('"')) {
                elements.extend(quoted.chars().map(Literal));
                rest = after;
            } else if " -/,.;:".contains(first) {
                elements.push(Literal(first));
                rest = &rest[1..];
            } else {
                return unrecognized();
            }
        }
        Ok(Self { text: text.into(), elements })
    }

    /// Fails if the mask asks for a part that the type lacks.
    pub fn require(&self, has_fraction: bool, has_zone: bool) -> Result<&Self> {
        let lacking = |element: &Element| match element {
            Fraction(_) => !has_fraction,
            ZoneHour | ZoneMinute | Zone => !has_zone,
            _ => false,
        };
        if self.elements.iter().any(lacking) { unrecognized() } else { Ok(self) }
    }

    pub fn write(&self, out: &mut String, time: DateTime, offset: i32, precision: usize) -> fmt::Result {
        let year = time.year().abs();
        let pair = |out: &mut String, number: i8| {
            out.write_char(char::from(b'0' + number as u8 / 10))?;
            out.write_char(char::from(b'0' + number as u8 % 10))
        };
        self.elements.iter().try_for_each(|element| match *element {
            SignedYear | Year => {
                if *element == SignedYear {
                    out.push(if time.year() < 0 { '-' } else { ' ' });
                }
                pair(out, (year / 100) as i8)?;
                pair(out, (year % 100) as i8)
            }
            ShortYear => pair(out, (year % 100) as i8),
            Month => pair(out, time.month()),
            MonthName => out.write_str(MONTHS[time.month() as usize - 1]),
            Day => pair(out, time.day()),
            Hour24 => pair(out, time.hour()),
            Hour12 => pair(out, (time.hour() + 11) % 12 + 1),
            Minute => pair(out, time.minute()),
            Second => pair(out, time.second()),
            Fraction(digits) => {
                let end = out.len() + digits.unwrap_or(precision);
                write!(out, "{:09}", time.subsec_nanosecond()).map(|()| out.truncate(end))
            }
            Meridian => out.write_str(if time.hour() < 12 { "AM" } else { "PM" }),
            Era => out.write_str(if time.year() < 0 { "BC" } else { "AD" }),
            ZoneHour => out.write_str(&super::offset_text(offset)[..3]),
            ZoneMinute => pair(out, (offset.abs() % 60) as i8),
            Zone => out.write_str(&super::offset_text(offset)),
            Literal(letter) => out.write_char(letter),
        })
    }

    /// The time, and its offset if the text has one.
    pub fn read(&self, text: &str) -> Result<(DateTime, Option<i32>)> {
        let upper = text.to_ascii_uppercase();
        let rest = &mut upper.trim();
        let [mut year, mut month, mut day] = [2000, 1, 1];
        let [mut hour, mut minute, mut second, mut nanosecond] = [0; 4];
        let (mut zone_sign, mut zone) = (1, None);
        for element in &self.elements {
            *rest = rest.trim_start();
            match *element {
                _ if rest.is_empty() => break,
                SignedYear => year = take_sign(rest) * take_number(rest, 4)?,
                Year => year = take_number(rest, 4)?,
                ShortYear => {
                    year = match take_number(rest, 4)? {
                        short @ ..50 => 2000 + short,
                        short @ 50..100 => 1900 + short,
                        full => full,
                    }
                }
                Month => month = take_number(rest, 2)?,
                MonthName => {
                    let name = take(rest, 3, u8::is_ascii_alphabetic);
                    let index = MONTHS.iter().position(|known| *known == name);
                    month = 1 + index.ok_or_else(|| OraError::new(1843, "not a valid month"))? as i32;
                }
                Day => day = take_number(rest, 2)?,
                Hour24 | Hour12 => hour = take_number(rest, 2)?,
                Minute => minute = take_number(rest, 2)?,
                Second => second = take_number(rest, 2)?,
                Fraction(digits) => {
                    let digits = take(rest, digits.unwrap_or(9), u8::is_ascii_digit);
                    nanosecond = take_number(&mut format!("{digits:0<9}").as_str(), 9)?;
                }
                Meridian => hour = hour % 12 + 12 * i32::from(take(rest, 2, u8::is_ascii_alphabetic) == "PM"),
                Era => year *= if take(rest, 2, u8::is_ascii_alphabetic) == "BC" { -1 } else { 1 },
                ZoneHour => {
                    zone_sign = take_sign(rest);
                    zone = Some(60 * take_number(rest, 2)?);
                }
                ZoneMinute => zone = Some(zone.unwrap_or(0) + take_number(rest, 2)?),
                Zone => zone = Some(super::parse_offset(std::mem::take(rest))?),
                Literal(' ') => {}
                Literal(letter) if letter.is_alphanumeric() => *rest = rest.strip_prefix(letter).unwrap_or(rest),
                Literal(_) => _ = take(rest, 1, u8::is_ascii_punctuation),
            }
        }
        if !rest.is_empty() {
            return fail(1830, "date format picture ends before converting entire input string");
        }
        if year == 0 || year < -4712 {
            return fail(1841, "(full) year must be between -4713 and +9999, and not be 0");
        }
        match DateTime::new(year as i16, month as i8, day as i8, hour as i8, minute as i8, second as i8, nanosecond) {
            Ok(time) => Ok((time, zone.map(|minutes| zone_sign * minutes))),
            Err(_) => fail(1839, "date not valid for month specified"),
        }
    }
}
