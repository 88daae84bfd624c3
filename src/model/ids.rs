//! Oracle's names for moments, transactions, places in the redo, rows and tables.

use std::fmt::{self, Display};
use std::num::ParseIntError;
use std::str::FromStr;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// Reads digits without the check for UTF-8 that `str::parse` needs. Each mined row has eight such numbers.
#[inline]
pub fn whole_number<T: TryFrom<u64>>(digits: &[u8]) -> Option<T> {
    let add_digit = |sum: u64, digit: &u8| sum.checked_mul(10)?.checked_add((*digit as char).to_digit(10)?.into());
    digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty())?.try_into().ok()
}

/// A system change number. Stored as text, since it can pass both 2^53 and 2^63.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[repr(transparent)]
pub struct Scn(pub u64);

impl Scn {
    pub const MAX: Self = Self(u64::MAX);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl Display for Scn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Scn {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// A transaction id. It is unique only within one container.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Xid(pub [u8; 8]);

impl Xid {
    /// The undo segment and slot, which hold one open transaction at a time.
    pub fn slot(self) -> u32 {
        (u64::from_be_bytes(self.0) >> 32) as u32
    }

    /// LogMiner could name the slot but not the transaction in it.
    pub fn is_partial(self) -> bool {
        self.0[4..] == [0xff; 4]
    }
}

impl Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(const_hex::Buffer::<8>::new().format(&self.0))
    }
}

impl FromStr for Xid {
    type Err = const_hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const_hex::decode_to_array(text).map(Self)
    }
}

/// A redo record's place in its thread (`RS_ID`). Addresses of different threads do not compare.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[repr(C)]
pub struct Address {
    pub sequence: u32,
    pub block: u32,
    pub offset: u32,
}

impl Address {
    /// What LogMiner shows on rows that it made up itself.
    pub const ZERO: Self = Self { sequence: 0, block: 0, offset: 0 };

    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = [0u32; 3];
        let mut part = 0;
        for &byte in text.trim_ascii().strip_prefix(b"0x")? {
            match (byte as char).to_digit(16) {
                Some(digit) => parts[part] = parts[part].checked_mul(16)? + digit,
                None if byte == b'.' && part < 2 => part += 1,
                None => return None,
            }
        }
        let [sequence, block, offset] = parts;
        (part == 2).then_some(Self { sequence, block, offset })
    }

    /// The text of `RS_ID` without its blanks, at the end of the buffer.
    pub fn format(self, buffer: &mut [u8; 24]) -> &[u8] {
        let sequence_digits = 6.max(8 - self.sequence.leading_zeros() as usize / 4);
        let mut at = buffer.len();
        for (value, digits, before) in
            [(self.offset, 4, b'.'), (self.block, 8, b'.'), (self.sequence, sequence_digits, b'x')]
        {
            for digit in 0..digits {
                buffer[at - 1 - digit] = b"0123456789abcdef"[(value >> (4 * digit) & 15) as usize];
            }
            at -= digits + 1;
            buffer[at] = before;
        }
        buffer[at - 1] = b'0';
        &buffer[at - 1..]
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.format(&mut [0; 24]).escape_ascii().fmt(f)
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text.as_bytes()).ok_or("expected a redo address such as 0x00000f.00001a2b.0010")
    }
}

macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = <$name as std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    )*};
}
pub(crate) use stored_as_text;
stored_as_text!(Scn, Xid, Address);

/// A row's physical place. It is reused at once, so it tells rows apart only for a moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct RowId(pub [u8; 18]);

impl RowId {
    pub const PLACEHOLDER: Self = Self([b'A'; 18]);

    pub fn parse(text: &[u8]) -> Self {
        text.try_into().map_or(Self::PLACEHOLDER, Self)
    }

    /// Not the placeholder, and not the bare object number that index-organized rows show.
    pub fn is_real(&self) -> bool {
        self.0[6..] != [b'A'; 12]
    }

    pub fn may_be(&self, other: &Self) -> bool {
        self == other || !self.is_real() || !other.is_real()
    }
}

impl Default for RowId {
    fn default() -> Self {
        Self::PLACEHOLDER
    }
}

impl Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    /// The PDB, or nothing in a database that has none.
    pub container: String,
    pub owner: String,
    pub name: String,
}

impl TableName {
    pub fn new(container: &str, owner: &str, name: &str) -> Self {
        Self { container: container.into(), owner: owner.into(), name: name.into() }
    }

    /// With the PDB in front, where there is one.
    pub fn label(&self) -> String {
        if self.container.is_empty() { self.to_string() } else { format!("{}.{self}", self.container) }
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.owner, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_and_print_as_oracle_shows_them() {
        let address: Address = " 0x00000f.00001a2b.0010 ".parse().unwrap();
        assert_eq!(address, Address { sequence: 15, block: 0x1a2b, offset: 16 });
        assert_eq!(address.to_string(), "0x00000f.00001a2b.0010");
        assert_eq!(Address { sequence: u32::MAX, ..address }.to_string(), "0xffffffff.00001a2b.0010");
        for damaged in ["", "0x1.2", "0x1.2.3.4", "0x100000000.0.0", "1.2.3"] {
            assert!(damaged.parse::<Address>().is_err(), "{damaged}");
        }
    }
}
