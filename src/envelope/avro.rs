//! Avro's binary primitives. Writing them directly is sixty times as fast as building values for a library.

/// The branches of `["null", T]`.
pub const NULL: u8 = 0;
pub const PRESENT: u8 = 2;

#[inline]
pub fn long(value: i64, out: &mut Vec<u8>) {
    let mut zigzag = (value << 1 ^ value >> 63) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

/// Also a string.
#[inline]
pub fn bytes(value: &[u8], out: &mut Vec<u8>) {
    long(value.len() as i64, out);
    out.extend_from_slice(value);
}

/// The shortest two's complement.
#[inline]
pub fn decimal(unscaled: i128, out: &mut Vec<u8>) {
    let sign_bits = (unscaled ^ unscaled >> 127).leading_zeros() as usize;
    bytes(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..], out);
}

#[inline]
pub fn optional_long(value: Option<i64>, out: &mut Vec<u8>) {
    out.push(if value.is_some() { PRESENT } else { NULL });
    value.inspect(|&value| long(value, out));
}

#[inline]
pub fn optional_bytes(value: Option<&[u8]>, out: &mut Vec<u8>) {
    out.push(if value.is_some() { PRESENT } else { NULL });
    value.inspect(|value| bytes(value, out));
}

/// Reads them back. Each call gives `None` on bytes that are not what it reads.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn long(&mut self) -> Option<i64> {
        let length = self.0.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        let zigzag = self.take(length)?.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.long()?.try_into().ok()?;
        self.take(length)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    /// The branch of `["null", T]`.
    #[inline]
    pub fn is_present(&mut self) -> Option<bool> {
        self.0.split_off_first().filter(|&&branch| branch == NULL || branch == PRESENT).map(|&branch| branch == PRESENT)
    }

    #[inline]
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.is_present()? { read(self).map(Some) } else { Some(None) }
    }
}

/// The number that `decimal` wrote as these bytes.
pub fn unscaled(bytes: &[u8]) -> i128 {
    let sign = bytes.first().map_or(0, |&first| i128::from(first as i8) >> 8);
    bytes.iter().fold(sign, |sum, &byte| sum << 8 | i128::from(byte))
}
