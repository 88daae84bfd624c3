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
