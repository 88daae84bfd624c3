//! Oracle's NUMBER: 38 significant decimal digits.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg};

const DIGITS: i32 = 38;

/// `mantissa` times ten to the `exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    mantissa: i128,
    exponent: i32,
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (plain, mut exponent) = match text.split_once(['e', 'E']) {
            Some((plain, exponent)) => (plain, i32::from(exponent.parse::<i16>().ok()?)),
            None => (text, 0),
        };
        let unsigned = plain.strip_prefix(['-', '+']).unwrap_or(plain);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        exponent -= fraction.len() as i32;
        let mut mantissa = 0i128;
        for digit in whole.chars().chain(fraction.chars()) {
            let digit = i128::from(digit.to_digit(10)?);
            if mantissa < 10i128.pow(DIGITS as u32 - 1) {
                mantissa = mantissa * 10 + digit;
            } else {
                exponent += 1;
            }
        }
        let number = Self { mantissa, exponent };
        Some(if plain.starts_with('-') { -number } else { number })
    }

    /// The value, if it is an integer that fits.
    pub fn integer(self) -> Option<i128> {
        if self.exponent == 0 {
            return Some(self.mantissa);
        }
        let Self { mantissa, exponent } = self.reduced();
        mantissa.checked_mul(10i128.checked_pow(exponent.try_into().ok()?)?)
    }

    /// The common case, which prints much faster.
    pub(crate) fn small_integer(self) -> Option<i64> {
        self.mantissa.try_into().ok().filter(|_| self.exponent == 0)
    }

    pub(crate) fn to_f64(self) -> f64 {
        format!("{}e{}", self.mantissa, self.exponent).parse().expect("a decimal is a float")
    }

    fn digits(self) -> i32 {
        self.mantissa.unsigned_abs().checked_ilog10().map_or(0, |log| log as i32 + 1)
    }

    /// Digits before the point; negative for zeros after it.
    pub(crate) fn magnitude(self) -> i32 {
        if self.mantissa == 0 { -200 } else { self.digits() + self.exponent }
    }

    fn reduced(mut self) -> Self {
        if self.mantissa == 0 {
            self.exponent = 0;
        }
        while self.mantissa != 0 && self.mantissa % 10 == 0 {
            self.mantissa /= 10;
            self.exponent += 1;
        }
        self
    }

    /// Rounds half away from zero to `scale` decimal places.
    pub(crate) fn round(self, scale: i32) -> Self {
        let dropped = -scale - self.exponent;
        if dropped <= 0 {
            return self;
        }
        let Some(unit) = 10i128.checked_pow(dropped as u32) else {
            return 0.into();
        };
        let carry = i128::from((self.mantissa % unit).abs() >= unit / 2) * self.mantissa.signum();
        Self { mantissa: self.mantissa / unit + carry, exponent: -scale }
    }

    pub(crate) fn round_to_digits(self, digits: i32) -> Self {
        self.round(digits - self.magnitude())
    }

    fn mantissa_at(self, exponent: i32) -> i128 {
        if self.mantissa == 0 { 0 } else { self.mantissa * 10i128.pow((self.exponent - exponent) as u32) }
    }

    pub(crate) fn scientific(self) -> String {
        let digits = self.reduced().mantissa.unsigned_abs().to_string();
        let (first, rest) = digits.split_at(1);
        let sign = if self.mantissa < 0 { "-" } else { "" };
        let point = if rest.is_empty() { "" } else { "." };
        let exponent = if self.mantissa == 0 { 0 } else { self.magnitude() - 1 };
        format!("{sign}{first}{point}{rest}E{exponent:+03}")
    }

    /// As the server prints it: no zero before the point, and an exponent past `width`.
    pub(crate) fn server_text(self, width: usize) -> String {
        let mut text = self.to_string();
        let start = usize::from(self.mantissa < 0);
        if text[start..].starts_with("0.") {
            text.remove(start);
        }
        if text.len() <= width {
            return text;
        }
        let scientific = self.scientific();
        let (mantissa, exponent) = scientific.split_once('E').expect("it has an exponent");
        let point = if mantissa.contains('.') { "" } else { "." };
        format!("{:0<1$}E{exponent}", format!("{mantissa}{point}"), width - exponent.len() - 1)
    }

    /// Appends Oracle's internal base-100 form.
    pub fn write_internal(self, out: &mut Vec<u8>) {
        if self.mantissa == 0 {
            return out.push(0x80);
        }
        let mut pairs = [0u8; 21];
        let mut count = 0;
        let mut rest = self.mantissa.unsigned_abs();
        if self.exponent % 2 != 0 {
            pairs[0] = (rest % 10) as u8 * 10;
            rest /= 10;
            count = 1;
        }
        while rest > 0 {
            // Dividing 64-bit numbers is several times faster.
            let quotient = u64::try_from(rest).map_or_else(|_| rest / 100, |small| (small / 100).into());
            pairs[count] = (rest - quotient * 100) as u8;
            rest = quotient;
            count += 1;
        }
        let exponent = self.exponent.div_euclid(2) + count as i32 - 1;
        let zeros = pairs.iter().take_while(|&&pair| pair == 0).count();
        let pairs = pairs[zeros..count].iter().rev();
        if self.mantissa > 0 {
            out.push((193 + exponent) as u8);
            out.extend(pairs.map(|pair| pair + 1));
        } else {
            out.push((62 - exponent) as u8);
            out.extend(pairs.map(|pair| 101 - pair));
            if count - zeros < 20 {
                out.push(0x66);
            }
        }
    }

    /// Reads Oracle's internal base-100 form.
    pub fn from_internal(bytes: &[u8]) -> Self {
        let Some((&head, pairs)) = bytes.split_first().filter(|(_, pairs)| !pairs.is_empty()) else {
            return 0.into();
        };
        let positive = head >= 0x80;
        let pairs = if positive { pairs } else { pairs.strip_suffix(&[0x66]).unwrap_or(pairs) };
        let leading = if positive { i32::from(head) - 193 } else { 62 - i32::from(head) };
        let mut number = Self { mantissa: 0, exponent: 2 * (leading + 1) };
        for &pair in pairs {
            let pair = i128::from(if positive { pair - 1 } else { 101 - pair });
            for digit in [pair / 10, pair % 10] {
                if number.mantissa < 10i128.pow(DIGITS as u32 - 1) {
                    number = Self { mantissa: number.mantissa * 10 + digit, exponent: number.exponent - 1 };
                }
            }
        }
        if positive { number } else { -number }
    }
}

impl From<i128> for Number {
    fn from(mantissa: i128) -> Self {
        Self { mantissa, exponent: 0 }
    }
}

impl Neg for Number {
    type Output = Self;
    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

impl Add for Number {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let top = self.magnitude().max(other.magnitude());
        let exponent = self.exponent.min(other.exponent).max(top - DIGITS);
        let [left, right] = [self, other].map(|term| term.round(-exponent).mantissa_at(exponent));
        match left.checked_add(right) {
            Some(mantissa) => Self { mantissa, exponent }.round_to_digits(DIGITS),
            None => Self { mantissa: left / 10 + right / 10, exponent: exponent + 1 },
        }
    }
}

impl Mul for Number {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        if let Some(mantissa) = self.mantissa.checked_mul(other.mantissa) {
            return Self { mantissa, exponent: self.exponent + other.exponent }.round_to_digits(DIGITS);
        }
        let (mut left, mut right) = (self.reduced(), other.reduced());
        if left.digits() + right.digits() > DIGITS {
            left = left.round_to_digits((DIGITS - right.digits()).max(DIGITS / 2));
            right = right.round_to_digits((DIGITS - left.digits()).max(DIGITS / 2));
        }
        Self { mantissa: left.mantissa * right.mantissa, exponent: left.exponent + right.exponent }
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let sign = self.mantissa.signum();
        if self.exponent == other.exponent || sign == 0 || sign != other.mantissa.signum() {
            return self.mantissa.cmp(&other.mantissa);
        }
        match self.magnitude().cmp(&other.magnitude()) {
            Ordering::Equal => {
                let exponent = self.exponent.min(other.exponent);
                self.mantissa_at(exponent).cmp(&other.mantissa_at(exponent))
            }
            order if sign > 0 => order,
            order => order.reverse(),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

/// Plain decimal digits.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.exponent == 0 {
            return write!(f, "{}", self.mantissa);
        }
        let Self { mantissa, exponent } = self.reduced();
        let places = exponent.unsigned_abs() as usize;
        if exponent >= 0 {
            return write!(f, "{mantissa}{:0<places$}", "");
        }
        let digits = format!("{:0width$}", mantissa.unsigned_abs(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        write!(f, "{}{whole}.{fraction}", if mantissa < 0 { "-" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn internal_form_matches_known_dumps() {
        for (text, hex) in [("0", "80"), ("1", "c102"), ("11000", "c3020b"), ("-0.1828", "3f534966"), ("0.5", "c033")] {
            let number = Number::parse(text).unwrap();
            let mut bytes = Vec::new();
            number.write_internal(&mut bytes);
            assert_eq!(const_hex::encode(&bytes), hex);
            assert_eq!(Number::from_internal(&bytes).to_string(), text);
        }
    }

    #[test]
    fn thirty_eight_digits_are_exact() {
        let nines = Number::parse(&"9".repeat(38)).unwrap();
        assert_eq!((nines + Number::from(-1)).to_string(), "9".repeat(37) + "8");
        assert_eq!((nines + Number::from(1)).to_string(), format!("1{}", "0".repeat(38)));
    }
}
