//! The rows of a window that was mined ahead of its turn. They wait in a nameless temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use super::query::COLUMNS;
use crate::error::{Error, Result, Stage};
use crate::oracle::Record;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Spool {
    dir: PathBuf,
    file: Option<File>,
    /// The length and checksum of each chunk in the file.
    chunks: Vec<(usize, u32)>,
    /// Whole rows that are not in the file yet, each value after its length.
    tail: Vec<u8>,
}

impl Spool {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, ..Self::default() }
    }

    pub fn push(&mut self, record: &Record) -> Result<()> {
        for value in (0..COLUMNS).map(|column| record.bytes(column)) {
            self.tail.extend((value.len() as u32).to_ne_bytes());
            self.tail.extend_from_slice(value);
        }
        if self.tail.len() < CHUNK_BYTES { Ok(()) } else { self.write_tail().map_err(|error| self.failed(error)) }
    }

    pub fn read(mut self, each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
        self.file.iter_mut().try_for_each(File::rewind).map_err(|error| self.failed(error))?;
        let mut chunk = vec![];
        for (length, checksum) in std::mem::take(&mut self.chunks) {
            chunk.resize(length, 0);
            self.read_chunk(&mut chunk, checksum).map_err(|error| self.failed(error))?;
            visit(&chunk, each)?;
        }
        visit(&self.tail, each)
    }

    fn write_tail(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.dir)?),
        };
        file.write_all(&self.tail)?;
        self.chunks.push((self.tail.len(), crc32fast::hash(&self.tail)));
        self.tail.clear();
        Ok(())
    }

    fn read_chunk(&mut self, chunk: &mut [u8], checksum: u32) -> io::Result<()> {
        self.file.iter_mut().try_for_each(|file| file.read_exact(chunk))?;
        if crc32fast::hash(chunk) == checksum { Ok(()) } else { Err(io::Error::other("a checksum does not match")) }
    }

    fn failed(&self, cause: io::Error) -> Error {
        Stage::Buffer.retry(format!("the rows that were mined ahead into {} failed: {cause}", self.dir.display()))
    }
}

fn visit(mut chunk: &[u8], each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
    let mut record = Record::default();
    while !chunk.is_empty() {
        record.clear();
        for _ in 0..COLUMNS {
            let (length, rest) = chunk.split_first_chunk().expect("a chunk holds whole rows");
            let (value, rest) = rest.split_at(u32::from_ne_bytes(*length) as usize);
            record.push(value);
            chunk = rest;
        }
        each(&record)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spool_of(rows: usize) -> Spool {
        let (mut spool, mut record) = (Spool::new(std::env::temp_dir()), Record::default());
        for row in 0..rows {
            record.clear();
            (0..COLUMNS).for_each(|column| record.push(row.to_string().repeat(column).as_bytes()));
            spool.push(&record).unwrap();
        }
        spool
    }

    #[test]
    fn rows_come_back_in_order_and_damage_is_noticed() {
        let mut firsts = vec![];
        spool_of(2000).read(&mut |record| record.number::<usize>(1).map(|row| firsts.push(row))).unwrap();
        assert_eq!(firsts, Vec::from_iter(0..2000));

        let mut damaged = spool_of(2000);
        let file = damaged.file.as_mut().unwrap();
        file.rewind().and_then(|()| file.write_all(b"rot")).unwrap();
        assert!(damaged.read(&mut |_| panic!("no row is handed on")).unwrap_err().is_transient());
    }
}
