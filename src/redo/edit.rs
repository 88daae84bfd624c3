//! Applies `DBMS_LOB` edits to the values they were made on.

use super::literal::append_utf16_unit;
use super::{MAX_VALUE_BYTES, Shape};
use crate::model::{Cell, Change, Edit};

/// Applies each column's edits where the new image holds the value they began from, or where they
/// replace it whole. The other edits stay, to be applied once that value has been read.
pub fn apply_edits(change: &mut Change, shape: &Shape) {
    let mut columns: Vec<usize> = change.edits.iter().map(|(column, _)| *column).collect();
    columns.sort_unstable();
    columns.dedup();
    for column in columns {
        let edits = || change.edits.iter().filter(|(edited, _)| *edited == column).map(|(_, edit)| *edit);
        let kind = &shape.column(column).kind;
        let mut lob = Lob { bytes: vec![], length: 0, is_text: kind.is_text() };
        if !kind.is_text() && !kind.is_binary() {
            change.after[column] = Cell::Unsupported;
        }
        match change.after[column] {
            Cell::Missing | Cell::Oversize | Cell::Lost if replaces_all(edits(), &lob, change) => {}
            Cell::Missing => continue,
            base @ (Cell::Null | Cell::Value { .. }) => drop(lob.write(0, change.value(base).unwrap_or_default())),
            _ => {
                change.edits.retain(|(edited, _)| *edited != column);
                continue;
            }
        }
        let fits = edits().try_for_each(|edit| lob.apply(edit, change)).is_some();
        change.edits.retain(|(edited, _)| *edited != column);
        change.after[column] = if fits { change.store(&lob.into_value()) } else { Cell::Oversize };
    }
}

/// Keeps as much of the data from `start` on as the call's amount covers.
///
/// LogMiner has been seen to count code points, and `DBMS_LOB` itself counts UTF-16 units. An amount above
/// the code points shows the latter. Each pair is then held as two characters, so that offsets fit.
pub fn cut_to_amount(amount: u64, is_text: bool, start: usize, bytes: &mut Vec<u8>) {
    let amount = usize::try_from(amount).unwrap_or(usize::MAX);
    if !is_text {
        return bytes.truncate(start.saturating_add(amount));
    }
    if let Some(text) = str::from_utf8(&bytes[start..]).ok().filter(|text| text.chars().count() < amount) {
        let units: Vec<_> = text.encode_utf16().collect();
        bytes.truncate(start);
        units.into_iter().for_each(|unit| append_utf16_unit(unit, bytes.len(), bytes));
    }
    if let Some(end) = (start..bytes.len()).filter(|&at| starts_character(bytes[at])).nth(amount) {
        bytes.truncate(end);
    }
}

/// Whether the value was written from its start without a gap, and then cut within what was written.
fn replaces_all(edits: impl Iterator<Item = Edit>, lob: &Lob, change: &Change) -> bool {
    let mut written = 0;
    for edit in edits {
        match edit {
            Edit::Write { offset, data } if offset <= written => {
                written = written.max(offset + lob.units(change.value(data).unwrap_or_default()));
            }
            Edit::Trim { length } => return length <= written && written > 0,
            _ => return false,
        }
    }
    false
}

struct Lob {
    bytes: Vec<u8>,
    /// In the units that offsets count.
    length: u64,
    is_text: bool,
}

impl Lob {
    /// `None` when the value would grow too large.
    fn apply(&mut self, edit: Edit, change: &Change) -> Option<()> {
        match edit {
            Edit::Write { offset, data } => self.write(offset, change.value(data)?),
            Edit::Trim { length } => {
                self.bytes.truncate(self.byte_at(length));
                self.length = self.length.min(length);
                Some(())
            }
            Edit::Erase { offset, amount } => {
                let amount = amount.min(self.length.saturating_sub(offset));
                self.write(offset.min(self.length), &vec![self.blank(); amount as usize])
            }
        }
    }

    fn write(&mut self, offset: u64, data: &[u8]) -> Option<()> {
        let gap = offset.saturating_sub(self.length);
        (gap.saturating_add((self.bytes.len() + data.len()) as u64) <= 2 * MAX_VALUE_BYTES as u64).then_some(())?;
        self.bytes.resize(self.bytes.len() + gap as usize, self.blank());
        self.length += gap;
        let end = offset + self.units(data);
        self.bytes.splice(self.byte_at(offset)..self.byte_at(end), data.iter().copied());
        self.length = self.length.max(end);
        (self.bytes.len() <= MAX_VALUE_BYTES).then_some(())
    }

    /// With the halves of each surrogate pair joined again.
    fn into_value(self) -> Vec<u8> {
        if !self.is_text || !self.bytes.contains(&0xed) {
            return self.bytes;
        }
        let (mut rest, mut joined) = (&self.bytes[..], Vec::with_capacity(self.bytes.len()));
        loop {
            rest = match rest {
                [0xed, high @ 0xb0..0xc0, low, rest @ ..] => {
                    append_utf16_unit(0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f), 0, &mut joined);
                    rest
                }
                [byte, rest @ ..] => {
                    joined.push(*byte);
                    rest
                }
                [] => return joined,
            }
        }
    }

    fn blank(&self) -> u8 {
        if self.is_text { b' ' } else { 0 }
    }

    fn units(&self, data: &[u8]) -> u64 {
        (if self.is_text { data.iter().filter(|&&byte| starts_character(byte)).count() } else { data.len() }) as u64
    }

    fn byte_at(&self, offset: u64) -> usize {
        if offset >= self.length {
            self.bytes.len()
        } else if self.length == self.bytes.len() as u64 {
            offset as usize
        } else {
            // Edits cluster at the end, so count from there.
            let starts = (0..self.bytes.len()).rev().filter(|&at| starts_character(self.bytes[at]));
            starts.take((self.length - offset) as usize).last().unwrap_or(0)
        }
    }
}

fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}
