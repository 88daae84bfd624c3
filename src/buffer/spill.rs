//! One nameless temporary file, in blocks, for all transactions.
//!
//! Nothing in it outlives the process: after a restart the redo is mined again. So any failure here
//! is a passing one.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::cipher;
use crate::error::{Error, Result, Stage};

pub const BLOCK_BYTES: usize = 64 << 10;

pub struct Spill {
    dir: PathBuf,
    file: Option<File>,
    blocks: u32,
    free: Vec<u32>,
}

#[derive(Debug)]
pub struct Block {
    index: u32,
    length: u32,
    checksum: u32,
    nonce: u64,
}

impl Spill {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, file: None, blocks: 0, free: vec![] }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn disk_bytes(&self) -> u64 {
        u64::from(self.blocks) * BLOCK_BYTES as u64
    }

    /// It leaves the bytes encrypted. They may be no more than a block.
    pub fn write(&mut self, bytes: &mut [u8]) -> Result<Block> {
        let nonce = cipher::encrypt(bytes);
        let index = self.free.pop().unwrap_or(self.blocks);
        self.blocks = self.blocks.max(index + 1);
        self.at(index, |file| file.write_all(bytes))?;
        Ok(Block { index, length: bytes.len() as u32, checksum: crc32fast::hash(bytes), nonce })
    }

    /// Appends the block's bytes to `out`.
    pub fn read(&mut self, block: &Block, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + block.length as usize, 0);
        self.at(block.index, |file| {
            file.read_exact(&mut out[start..])?;
            let is_intact = crc32fast::hash(&out[start..]) == block.checksum;
            cipher::decrypt(block.nonce, &mut out[start..]);
            if is_intact { Ok(()) } else { Err(io::Error::other("a block does not match its checksum")) }
        })
    }

    pub fn release(&mut self, block: Block) {
        self.free.push(block.index);
        if self.free.len() == self.blocks as usize {
            *self = Self::new(std::mem::take(&mut self.dir));
        }
    }

    fn at(&mut self, index: u32, access: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let open_and_access = || {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(&self.dir)?),
            };
            file.seek(SeekFrom::Start(u64::from(index) * BLOCK_BYTES as u64))?;
            access(file)
        };
        open_and_access().map_err(|error| disk_error(&self.dir, error))
    }
}

pub fn disk_error(dir: &Path, cause: impl std::fmt::Display) -> Error {
    Stage::Buffer
        .retry(format!("the spill file in {} failed: {cause}", dir.display()))
        .with_remedy("Nothing is lost. Make room there, or set `buffer.spill_dir`")
}
