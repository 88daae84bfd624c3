//! The schemas that redotap serves itself. They are stored in the schema history.
//!
//! An id is a hash of the schema's text, so that neither a second connector nor an aborted
//! transaction can give one id two meanings.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};

use super::Registered;
use crate::error::{Result, Stage};

#[derive(Default)]
pub struct BuiltIn {
    contents: Mutex<Contents>,
    is_loaded: AtomicBool,
}

#[derive(Default)]
struct Contents {
    schemas: BTreeMap<i32, String>,
    /// The id of each version, from 1.
    subjects: BTreeMap<String, Vec<i32>>,
}

impl BuiltIn {
    pub fn id_of(schema: &str) -> i32 {
        let digest = Sha256::digest(schema);
        i32::from_be_bytes([digest[0] & 0x7f, digest[1], digest[2], digest[3]])
    }

    pub fn register(&self, subject: &str, schema: &str) -> Result<i32> {
        let id = Self::id_of(schema);
        self.insert(subject, &Registered { id, schema: schema.into() }).map(|()| id)
    }

    pub fn insert(&self, subject: &str, Registered { id, schema }: &Registered) -> Result<()> {
        let mut contents = self.contents();
        if contents.schemas.entry(*id).or_insert_with(|| schema.clone()) != schema {
            let error = Stage::Registry.stop(format!("two schemas hash to the id {id}"));
            return Err(error.with_remedy("Give the table another `topic`, which changes its schema's text"));
        }
        let versions = contents.subjects.entry(subject.into()).or_default();
        if !versions.contains(id) {
            versions.push(*id);
        }
        Ok(())
    }

    pub fn schema(&self, id: i32) -> Option<String> {
        self.contents().schemas.get(&id).cloned()
    }

    pub fn subjects(&self) -> Vec<String> {
        self.contents().subjects.keys().cloned().collect()
    }

    pub fn versions(&self, subject: &str) -> Option<Vec<i32>> {
        self.contents().subjects.get(subject).cloned()
    }

    /// Until the history has been read, an unknown id may merely not be known yet.
    pub fn is_loaded(&self) -> bool {
        self.is_loaded.load(Ordering::Acquire)
    }

    pub fn mark_loaded(&self) {
        self.is_loaded.store(true, Ordering::Release);
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
