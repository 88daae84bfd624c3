//! The settings. `examples/redotap.toml` describes each, and a test keeps the two in step.

mod events;
mod load;

use std::collections::BTreeMap;
use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU8, NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use secrecy::SecretString;
use serde::Deserialize;

pub use events::{Binary, Decimals, Events, Format, Intervals, Operation, Times, Types};
pub use load::open_text;

use crate::envelope::FieldType;
use crate::error::{Result, Stage};
use crate::model::{Pattern, Selection, TableName};

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub oracle: Oracle,
    pub capture: Capture,
    pub events: Events,
    /// By `OWNER.TABLE` or `PDB.OWNER.TABLE`.
    pub tables: BTreeMap<String, TableSettings>,
    pub buffer: Buffer,
    pub kafka: Kafka,
    pub registry: Registry,
    pub http: Http,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Oracle {
    pub connect: String,
    pub user: String,
    pub password: Option<SecretString>,
    pub password_file: Option<PathBuf>,
    pub pdbs: Vec<String>,
    pub client_dir: Option<PathBuf>,
    pub dictionary: Dictionary,
    #[serde(with = "humantime_serde")]
    pub dictionary_rebuild: Duration,
    pub session_memory: ByteSize,
    pub archived_only: bool,
    pub catch_up_sessions: NonZeroU8,
    pub archive_destinations: Vec<u32>,
    #[serde(with = "humantime_serde")]
    pub poll_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub call_timeout: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dictionary {
    Redo,
    Online,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capture {
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub snapshot: Snapshot,
    pub snapshot_connections: NonZeroU8,
    pub start_scn: Option<u64>,
    pub row_images: RowImages,
    pub incomplete: Incomplete,
    pub repair: bool,
    pub truncate: Truncate,
    pub oversize: Oversize,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Snapshot {
    #[default]
    Initial,
    Never,
    /// Exits once the tables are loaded.
    Only,
}

/// What becomes of a change whose missing columns Oracle can no longer show.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Incomplete {
    #[default]
    Repair,
    Stop,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowImages {
    #[default]
    Full,
    Logged,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Truncate {
    /// A `t` record where that is safe, otherwise a delete for each key.
    #[default]
    Auto,
    Record,
    Skip,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Oversize {
    #[default]
    Stop,
    Omit,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableSettings {
    pub key: Option<Vec<String>>,
    pub topic: Option<String>,
    pub partitions: Option<NonZeroU16>,
    pub types: BTreeMap<String, FieldType>,
    pub repair: Option<bool>,
    pub include_columns: Option<Vec<String>>,
    pub exclude_columns: Vec<String>,
    pub masks: BTreeMap<String, Mask>,
    /// The connector's own, as `Config::publishing` fills them in.
    #[serde(skip)]
    pub events: Events,
}

/// What is published in place of a text column's values.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mask {
    /// So many asterisks, also for NULL.
    Stars(u16),
    /// The first so many characters.
    Truncate(NonZeroU32),
    /// SHA-256 of this salt and the value, in hex, cut to the column's length.
    Hash(SecretString),
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Buffer {
    pub memory: ByteSize,
    pub spill_dir: PathBuf,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kafka {
    pub bootstrap: String,
    #[serde(deserialize_with = "load::topic_prefix")]
    pub topic_prefix: String,
    #[serde(deserialize_with = "load::topic_template")]
    pub topic_template: Option<String>,
    pub partitions: NonZeroU16,
    pub replicas: Option<NonZeroU16>,
    pub tombstones: bool,
    pub standby: bool,
    #[serde(with = "humantime_serde")]
    pub commit_interval: Duration,
    pub transaction_size: ByteSize,
    #[serde(deserialize_with = "load::properties")]
    pub topic_config: BTreeMap<String, String>,
    #[serde(deserialize_with = "load::client_properties")]
    pub properties: BTreeMap<String, SecretString>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Registry {
    #[serde(deserialize_with = "load::registry_url")]
    pub url: Option<reqwest::Url>,
    pub user: Option<String>,
    pub password: Option<SecretString>,
    pub password_file: Option<PathBuf>,
    pub token: Option<SecretString>,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub auto_register: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    pub listen: SocketAddr,
    pub token: Option<SecretString>,
    pub token_file: Option<PathBuf>,
}

impl Default for Oracle {
    fn default() -> Self {
        Self {
            connect: String::new(),
            user: String::new(),
            password: None,
            password_file: None,
            pdbs: vec![],
            client_dir: None,
            dictionary: Dictionary::Redo,
            dictionary_rebuild: Duration::from_hours(24),
            session_memory: ByteSize::gib(1),
            archived_only: false,
            catch_up_sessions: NonZeroU8::MIN,
            archive_destinations: vec![],
            poll_interval: Duration::from_millis(50),
            call_timeout: Duration::from_mins(30),
        }
    }
}

impl Default for Capture {
    fn default() -> Self {
        let (include, exclude, snapshot, start_scn, row_images, incomplete, truncate, oversize) = Default::default();
        let snapshot_connections = NonZeroU8::new(4).expect("not zero");
        Self {
            include,
            exclude,
            snapshot,
            snapshot_connections,
            start_scn,
            row_images,
            incomplete,
            repair: true,
            truncate,
            oversize,
        }
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self { memory: ByteSize::mib(32), spill_dir: std::env::temp_dir() }
    }
}

impl Default for Kafka {
    fn default() -> Self {
        Self {
            bootstrap: String::new(),
            topic_prefix: "redotap".into(),
            topic_template: None,
            partitions: NonZeroU16::MIN,
            replicas: None,
            tombstones: true,
            standby: false,
            commit_interval: Duration::from_millis(100),
            transaction_size: ByteSize::mib(256),
            topic_config: BTreeMap::new(),
            properties: BTreeMap::new(),
        }
    }
}

impl Default for Registry {
    fn default() -> Self {
        let (url, user, password, password_file, token, token_file, ca_file, cert_file, key_file) = Default::default();
        Self {
            url,
            user,
            password,
            password_file,
            token,
            token_file,
            ca_file,
            cert_file,
            key_file,
            auto_register: true,
        }
    }
}

impl Default for Http {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 9464).into(), token: None, token_file: None }
    }
}

impl Config {
    pub fn selection(&self) -> Selection {
        Selection { include: self.capture.include.clone(), exclude: self.capture.exclude.clone() }
    }

    /// What one comparison keeps in memory on each side.
    pub fn sort_bytes(&self) -> usize {
        (self.buffer.memory.as_u64() as usize / 2).max(4096)
    }

    /// Whether the rows that a table has when its capture begins are published.
    pub fn loads_rows(&self) -> bool {
        self.capture.snapshot != Snapshot::Never && self.capture.start_scn.is_none()
    }

    /// Whether the table is repaired after DDL that changes rows with no row redo.
    pub fn repairs(&self, name: &TableName) -> bool {
        self.table(name).and_then(|settings| settings.repair).unwrap_or(self.capture.repair)
    }

    /// All that decides the fields of a table's records.
    pub fn publishing(&self, name: &TableName) -> TableSettings {
        TableSettings { events: self.events.clone(), ..self.table(name).cloned().unwrap_or_default() }
    }

    /// The entry under `[tables]`. The more exact spelling wins.
    pub fn table(&self, name: &TableName) -> Option<&TableSettings> {
        let spellings = [format!("{}.{name}", name.container), name.to_string()];
        let find = |spelling: &String| by_name(&self.tables, spelling);
        spellings.iter().find_map(find)
    }
}

/// Looks up an Oracle name that the user may have written in another case.
pub fn by_name<'a, T>(entries: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    entries.get(name).or_else(|| entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, entry)| entry))
}

/// Files are read at each use, so that a rotated secret is picked up.
pub fn secret(value: &Option<SecretString>, file: &Option<PathBuf>) -> Result<Option<SecretString>> {
    match file {
        Some(path) => Ok(Some(read_text(path)?.trim_end_matches(['\r', '\n']).into())),
        None => Ok(value.clone()),
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    const MAX_BYTES: u64 = 4 << 20;
    let text = std::fs::File::open(path).and_then(|file| std::io::read_to_string(open_text(file).take(MAX_BYTES + 1)));
    let too_long = || std::io::Error::other("it is larger than 4 MiB");
    let text = text.and_then(|text| if text.len() as u64 > MAX_BYTES { Err(too_long()) } else { Ok(text) });
    text.map_err(|error| Stage::Config.stop(error).about(path.display()))
}
