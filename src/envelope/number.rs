//! Between plain decimals and the forms that numbers are published in.

use std::fmt::Display;
use std::str::FromStr;

use num_bigint::{BigInt, Sign};

use super::avro;
use crate::redo::write_decimal;

/// Every standard decimal is declared this wide, so that widening a column changes no schema.
pub const PRECISION: u8 = 38;
/// No Oracle number has digits further from the point.
const MAX_SCALE: u64 = 200;

/// How many digits follow the point.
#[inline]
pub fn places(text: &[u8]) -> usize {
    text.iter().rev().position(|&byte| byte == b'.').unwrap_or(0)
}

/// With exactly so many places, if it has no more.
pub fn padded(text: &[u8], scale: usize) -> Option<Vec<u8>> {
    let mut padded = text.to_vec();
    padded.extend((places(text) == 0 && scale > 0).then_some(b'.'));
    padded.resize(padded.len() + scale.checked_sub(places(text))?, b'0');
    Some(padded)
}

/// Undoes `unscaled`.
pub fn write_scaled(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs());
    write_decimal(unscaled < 0, digits.bytes(), digits.len() as isize - scale as isize, out);
}

/// A plain decimal times ten to the `scale`, if that is a whole number of 38 digits at most.
#[inline]
pub fn unscaled(text: &[u8], scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let padding = usize::from(scale).checked_sub(places(digits))?;
    let numerals = digits.iter().filter(|&&byte| byte != b'.').map(|digit| digit - b'0');
    let magnitude = if digits.len() + padding <= 18 {
        (numerals.fold(0, |sum, digit| sum * 10 + i64::from(digit)) * 10i64.pow(padding as u32)).into()
    } else {
        let mut padded = numerals.chain(std::iter::repeat_n(0, padding));
        let magnitude = padded.try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit.into()))?;
        (magnitude < 10i128.pow(PRECISION.into())).then_some(magnitude)?
    };
    Some(if digits.len() < text.len() { -magnitude } else { magnitude })
}

/// The float that prints as this decimal, if there is one.
pub fn exact_float<F: FromStr + Display>(text: &[u8]) -> Option<F> {
    str::from_utf8(text).ok()?.parse().ok().filter(|float: &F| float.to_string().as_bytes() == text)
}

/// Appends an Avro decimal of any size and scale, if that is exact.
pub fn write_any(text: &[u8], scale: i16, out: &mut Vec<u8>) -> Option<()> {
    if let Some(small) = scale.try_into().ok().and_then(|scale| unscaled(text, scale)) {
        avro::decimal(small, out);
        return Some(());
    }
    let mut digits = padded(text, scale.max(0) as usize)?;
    digits.retain(|&byte| byte != b'.');
    let (whole, unit) = (BigInt::parse_bytes(&digits, 10)?, BigInt::from(10).pow(scale.min(0).unsigned_abs().into()));
    (&whole % &unit == BigInt::ZERO).then(|| avro::bytes(&(whole / unit).to_signed_bytes_be(), out))
}

/// Undoes `write_any`.
pub fn read_any(bytes: &[u8], scale: i64, out: &mut Vec<u8>) -> Option<()> {
    (scale.unsigned_abs() <= MAX_SCALE && bytes.len() as u64 <= MAX_SCALE).then_some(())?;
    let number = BigInt::from_signed_bytes_be(bytes);
    let digits = number.magnitude().to_string();
    write_decimal(number.sign() == Sign::Minus, digits.bytes(), digits.len() as isize - scale as isize, out);
    Some(())
}
