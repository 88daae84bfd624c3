//! A map for working state that may be as large as a transaction: in memory first, then on disk.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use redb::backends::FileBackend;
use redb::{Durability, ReadableDatabase, ReadableTable, TableDefinition};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cipher;
use super::spill::disk_error;
use crate::error::Result;

const MEMORY_BYTES: usize = 8 << 20;
const ENTRY_OVERHEAD: usize = 96;
const ENTRIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entries");

pub struct Scratch {
    dir: PathBuf,
    /// Newer than the disk. An empty value marks a removed entry.
    recent: HashMap<Vec<u8>, Vec<u8>>,
    recent_bytes: usize,
    disk: Option<redb::Database>,
}

impl Scratch {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), recent: HashMap::default(), recent_bytes: 0, disk: None }
    }

    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.disk.is_none()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        let decode = |bytes: &[u8]| {
            (!bytes.is_empty())
                .then(|| postcard::from_bytes(bytes))
                .transpose()
                .map_err(|error| disk_error(&self.dir, error))
        };
        match (self.recent.get(key), &self.disk) {
            (Some(bytes), _) => decode(bytes),
            (None, None) => Ok(None),
            (None, Some(disk)) => {
                let read = || {
                    Ok::<_, redb::Error>(
                        disk.begin_read()?.open_table(ENTRIES)?.get(key)?.map(|value| value.value().to_vec()),
                    )
                };
                let Some(mut stored) = read().map_err(|error| disk_error(&self.dir, error))? else { return Ok(None) };
                let (bytes, nonce) =
                    stored.split_last_chunk_mut().ok_or_else(|| disk_error(&self.dir, "an entry is damaged"))?;
                cipher::decrypt(u64::from_ne_bytes(*nonce), bytes);
                decode(bytes)
            }
        }
    }

    pub fn put(&mut self, key: &[u8], value: &impl Serialize) -> Result<()> {
        let bytes = postcard::to_stdvec(value).map_err(|error| disk_error(&self.dir, error))?;
        self.set(key, bytes)
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &[u8]) -> Result<Option<T>> {
        let value = self.get(key)?;
        if value.is_some() {
            self.set(key, vec![])?;
        }
        Ok(value)
    }

    fn set(&mut self, key: &[u8], value: Vec<u8>) -> Result<()> {
        let size = |value: &[u8]| key.len() + value.len() + ENTRY_OVERHEAD;
        self.recent_bytes += size(&value);
        self.recent_bytes -= self.recent.insert(key.to_vec(), value).map_or(0, |old| size(&old));
        if self.recent_bytes > MEMORY_BYTES {
            self.flush().map_err(|error| disk_error(&self.dir, error))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), redb::Error> {
        let disk = match &mut self.disk {
            Some(disk) => disk,
            none => none.insert(
                redb::Builder::new()
                    .set_cache_size(MEMORY_BYTES)
                    .create_with_backend(FileBackend::new(tempfile::tempfile_in(&self.dir)?))?,
            ),
        };
        let mut entries: Vec<_> = self.recent.drain().collect();
        entries.sort_unstable();
        let mut transaction = disk.begin_write()?;
        transaction.set_durability(Durability::Immediate)?; // without it, freed pages are never reused
        let mut table = transaction.open_table(ENTRIES)?;
        for (key, mut value) in entries {
            if value.is_empty() {
                table.remove(&*key)?;
            } else {
                let nonce = cipher::encrypt(&mut value);
                value.extend(nonce.to_ne_bytes());
                table.insert(&*key, &*value)?;
            }
        }
        drop(table);
        self.recent_bytes = 0;
        Ok(transaction.commit()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_survive_the_move_to_disk() {
        let mut scratch = Scratch::new(&std::env::temp_dir());
        let value = |number: u32| number.to_string().repeat(20_000);
        for number in 0..400u32 {
            scratch.put(&number.to_be_bytes(), &value(number)).unwrap();
            if number % 3 == 0 {
                assert_eq!(scratch.take(&(number / 3).to_be_bytes()).unwrap(), Some(value(number / 3)));
            }
        }
        assert!(scratch.disk.is_some());
        for number in 0..400u32 {
            assert_eq!(scratch.get(&number.to_be_bytes()).unwrap(), (number > 133).then(|| value(number)));
        }
    }
}
