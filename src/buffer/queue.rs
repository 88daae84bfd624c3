//! A priority queue, as large as the disk allows. Sorted runs are spilled and merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::spill::disk_error;
use crate::error::Result;

const ENTRY_OVERHEAD: usize = 64;
/// Beyond this many, the runs are merged into one.
const MAX_RUNS: usize = 128;

pub struct Queue {
    dir: PathBuf,
    /// What has not been spilled, and the first entry of each run with that run's number.
    heap: BinaryHeap<Reverse<(Vec<u8>, Option<usize>)>>,
    runs: Vec<BufReader<File>>,
    memory_bytes: usize,
    memory_budget: usize,
}

impl Queue {
    pub fn new(dir: &Path, memory_budget: usize) -> Self {
        Self { dir: dir.into(), heap: BinaryHeap::new(), runs: vec![], memory_bytes: 0, memory_budget }
    }

    /// No key may be the beginning of another. Equal keys come out in the order of their values' bytes.
    pub fn push(&mut self, key: &[u8], value: &impl Serialize) -> Result<()> {
        let mut entry = Vec::with_capacity(key.len() + 48);
        entry.extend_from_slice(key);
        entry = postcard::to_extend(value, entry).map_err(|error| disk_error(&self.dir, error))?;
        entry.extend((key.len() as u32).to_ne_bytes());
        self.memory_bytes += entry.capacity() + ENTRY_OVERHEAD;
        self.heap.push(Reverse((entry, None)));
        if self.memory_bytes > self.memory_budget {
            self.spill().map_err(|error| disk_error(&self.dir, error))?;
        }
        Ok(())
    }

    /// Takes the least key and its value, if that key is wanted.
    pub fn pop_if<T: DeserializeOwned>(
        &mut self,
        is_wanted: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Option<(Vec<u8>, T)>> {
        let Some(length) = self.heap.peek().and_then(|Reverse((least, _))| {
            let length = u32::from_ne_bytes(*least.last_chunk()?) as usize;
            is_wanted(&least[..length]).then_some(length)
        }) else {
            return Ok(None);
        };
        let mut entry = self.pop().map_err(|error| disk_error(&self.dir, error))?.unwrap_or_default();
        let value = postcard::from_bytes(&entry[length..]).map_err(|error| disk_error(&self.dir, error))?;
        entry.truncate(length);
        Ok(Some((entry, value)))
    }

    fn pop(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(Reverse((entry, run))) = self.heap.pop() else { return Ok(None) };
        match run {
            Some(run) => self.advance(run)?,
            None => self.memory_bytes -= entry.capacity() + ENTRY_OVERHEAD,
        }
        Ok(Some(entry))
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut out = BufWriter::new(tempfile::tempfile_in(&self.dir)?);
        let mut write = |entry: &[u8]| {
            let header = [entry.len() as u32, crc32fast::hash(entry)];
            out.write_all(bytemuck::bytes_of(&header)).and_then(|()| out.write_all(entry))
        };
        if self.runs.len() < MAX_RUNS {
            let mut entries = std::mem::take(&mut self.heap).into_vec();
            entries.sort_unstable_by(|a, b| b.cmp(a));
            for Reverse((entry, run)) in entries {
                match run {
                    Some(_) => self.heap.push(Reverse((entry, run))),
                    None => write(&entry)?,
                }
            }
        } else {
            while let Some(entry) = self.pop()? {
                write(&entry)?;
            }
            self.runs.clear();
        }
        let mut file = out.into_inner()?;
        file.rewind()?;
        self.runs.push(BufReader::with_capacity(32 << 10, file));
        self.memory_bytes = 0;
        self.advance(self.runs.len() - 1)
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        let (file, mut header) = (&mut self.runs[run], [0u32; 2]);
        if file.fill_buf()?.is_empty() {
            return Ok(());
        }
        file.read_exact(bytemuck::bytes_of_mut(&mut header))?;
        let mut entry = vec![0; header[0] as usize];
        file.read_exact(&mut entry)?;
        if crc32fast::hash(&entry) != header[1] {
            return Err(io::Error::other("an entry does not match its checksum"));
        }
        self.heap.push(Reverse((entry, Some(run))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_out_least_first_however_they_were_spilled() {
        let (mut queue, mut model) = (Queue::new(&std::env::temp_dir(), 500), BinaryHeap::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for step in 0..6000 {
            if step < 3000 && rng.u8(..4) > 0 {
                let (key, value) = (vec![rng.u8(..), rng.u8(..2)], rng.u8(..));
                queue.push(&key, &value).unwrap();
                model.push(Reverse((key, value)));
            } else {
                assert_eq!(queue.pop_if::<u8>(|_| false).unwrap(), None);
                assert_eq!(queue.pop_if(|_| true).unwrap(), model.pop().map(|Reverse(entry)| entry));
            }
        }
        assert!(model.is_empty() && !queue.runs.is_empty());
    }
}
