//! Encoded records that wait for the end of their Oracle transaction.

use std::ops::Range;

use crate::model::Op;

#[derive(Default)]
pub struct Staging {
    pub bytes: Vec<u8>,
    pub records: Vec<Staged>,
}

/// Empty ranges are absent parts.
pub struct Staged {
    pub target: Target,
    /// The `Op` that it counts as. A tombstone counts as none.
    pub op: Option<Op>,
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub header: Option<(&'static str, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// By its route.
    Table(usize),
    History,
    Transactions,
}

impl Staging {
    pub fn part(&self, range: &Range<usize>) -> Option<&[u8]> {
        Some(&self.bytes[range.clone()]).filter(|part| !part.is_empty())
    }

    /// Gives back what one huge record took.
    pub fn clear(&mut self, keep_bytes: usize) {
        self.records.clear();
        self.bytes.clear();
        self.bytes.shrink_to(keep_bytes);
    }
}
