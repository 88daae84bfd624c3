//! The rows of a window that was mined ahead of its turn, in a spill file of their own.

use std::path::PathBuf;

use super::query::COLUMNS;
use crate::buffer::{BLOCK_BYTES, Block, Spill};
use crate::error::Result;
use crate::oracle::Record;

/// Holds each value after its length. A row may lie across blocks.
pub struct Spool {
    spill: Spill,
    blocks: Vec<Block>,
    tail: Vec<u8>,
}

impl Spool {
    pub fn new(dir: PathBuf) -> Self {
        Self { spill: Spill::new(dir), blocks: vec![], tail: vec![] }
    }

    pub fn push(&mut self, record: &Record) -> Result<()> {
        for value in (0..COLUMNS).map(|column| record.bytes(column)) {
            self.tail.extend((value.len() as u32).to_ne_bytes());
            self.tail.extend_from_slice(value);
        }
        while self.tail.len() >= BLOCK_BYTES {
            self.blocks.push(self.spill.write(&mut self.tail[..BLOCK_BYTES])?);
            self.tail.drain(..BLOCK_BYTES);
        }
        Ok(())
    }

    pub fn read(mut self, each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
        let (mut unread, mut record) = (vec![], Record::default());
        for block in self.blocks.iter().map(Some).chain([None]) {
            match block {
                Some(block) => self.spill.read(block, &mut unread)?,
                None => unread.append(&mut self.tail),
            }
            let mut rest = &unread[..];
            while let Some(after) = read_row(rest, &mut record) {
                each(&record)?;
                rest = after;
            }
            unread.drain(..unread.len() - rest.len());
        }
        Ok(())
    }
}

/// Returns what follows the row, if the bytes hold a whole one.
fn read_row<'a>(bytes: &'a [u8], record: &mut Record) -> Option<&'a [u8]> {
    record.clear();
    (0..COLUMNS).try_fold(bytes, |bytes, _| {
        let (length, rest) = bytes.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_ne_bytes(*length) as usize)?;
        record.push(value);
        Some(rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_any_size_come_back_in_order() {
        let value = |row: usize, column: usize| row.to_string().repeat(column * if row % 500 == 7 { 900 } else { 1 });
        let (mut spool, mut record) = (Spool::new(std::env::temp_dir()), Record::default());
        for row in 0..2000 {
            record.clear();
            (0..COLUMNS).for_each(|column| record.push(value(row, column).as_bytes()));
            spool.push(&record).unwrap();
        }
        let mut rows = 0;
        let mut compare = |record: &Record| {
            assert!((0..COLUMNS).all(|column| record.is(column, &value(rows, column))));
            rows += 1;
            Ok(())
        };
        spool.read(&mut compare).unwrap();
        assert_eq!(rows, 2000);
    }
}
