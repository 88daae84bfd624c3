//! What kind of database to simulate.

use std::time::Duration;

use crate::Scn;

#[derive(Clone, Debug)]
pub struct Options {
    pub seed: u64,
    pub topology: Topology,
    /// 19, 21 or 23.
    pub version: u32,
    /// Redo threads; more than one makes a RAC.
    pub threads: u32,
    pub log_size: LogSize,
    /// Online log groups of each thread.
    pub online_groups: u32,
    pub archive_destinations: u32,
    pub archive_log_mode: bool,
    /// How many logs one dictionary build spans.
    pub dictionary_logs: u32,
    pub charset: Charset,
    /// Minutes by which the server's clock is ahead of UTC.
    pub utc_offset_minutes: i32,
    /// Supplemental logging of the whole database.
    pub logging: Logging,
    pub force_logging: bool,
    pub undo_retention: Duration,
    pub first_scn: Scn,
    /// Off for soaks: no history, no expired undo, and only `kept_logs` archives a thread.
    pub keep_history: bool,
    pub kept_logs: u32,
    pub quirks: Quirks,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            topology: Topology::NonCdb,
            version: 19,
            threads: 1,
            log_size: LogSize::Bytes(16 << 20),
            online_groups: 3,
            archive_destinations: 1,
            archive_log_mode: true,
            dictionary_logs: 1,
            charset: Charset::Al32Utf8,
            utc_offset_minutes: 0,
            logging: Logging::All,
            force_logging: true,
            undo_retention: Duration::from_secs(900),
            first_scn: 6_000_000_000_000,
            keep_history: true,
            kept_logs: 100,
            quirks: Quirks::default(),
        }
    }
}

/// Behaviours that may change while the database runs. Rates are probabilities.
#[derive(Clone, Debug)]
pub struct Quirks {
    /// An idle database still writes a little redo.
    pub background_redo: bool,
    /// Rate of transactions whose redo waits in a private strand.
    pub late_rows: f64,
    /// Rate of rollbacks whose rows have an XID ending in `FFFFFFFF`.
    pub partial_xids: f64,
    /// Rate of savepoint rollbacks that the online log shows as a ROLLBACK row.
    pub phantom_rollbacks: f64,
    /// Rate of commits followed by a START with a zero XID and a COMMIT of thread 0.
    pub stray_rows: f64,
    /// A fetch from an overwritten online log just ends, without ORA-00310.
    pub silent_overwrite: bool,
    /// Each start with `DICT_FROM_REDO_LOGS` loads the dictionary again.
    pub reload_dictionary: bool,
    pub edition_ddl_in_redo: bool,
    /// Short values of extended strings keep their apostrophes single.
    pub unescaped_quotes: bool,
    /// For this long after column DDL or TRUNCATE, any `AS OF` on the table gives ORA-01466.
    pub ddl_shadow: Duration,
    /// Bytes of PGA that each mining query leaks until `END_LOGMNR`.
    pub pga_growth: u64,
    /// Mining fails with ORA-04036 above this many bytes of PGA.
    pub pga_limit: u64,
    /// Without one, LogMiner is as fast as the simulator.
    pub pace: Option<Pace>,
}

/// What LogMiner's work costs each session, in waiting. Sessions do not slow each other.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub rows_per_second: u32,
    /// Charged for every log that a query reads, before its first row.
    pub scanned_bytes_per_second: u64,
    pub dictionary_load: Duration,
    pub dictionary_build: Duration,
}

impl Default for Quirks {
    fn default() -> Self {
        Self {
            background_redo: true,
            late_rows: 0.25,
            partial_xids: 0.0,
            phantom_rollbacks: 0.0,
            stray_rows: 0.0,
            silent_overwrite: false,
            reload_dictionary: false,
            edition_ddl_in_redo: true,
            unescaped_quotes: false,
            ddl_shadow: Duration::ZERO,
            pga_growth: 0,
            pga_limit: 2 << 30,
            pace: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    NonCdb,
    /// A container database with these PDBs.
    Cdb(Vec<String>),
    RdsNonCdb,
    /// Amazon RDS with this PDB; the root is out of reach.
    RdsCdb(String),
}

impl Topology {
    pub fn cdb(pdbs: &[&str]) -> Self {
        Self::Cdb(pdbs.iter().map(|name| name.to_uppercase()).collect())
    }

    pub(crate) fn pdbs(&self) -> &[String] {
        match self {
            Self::NonCdb | Self::RdsNonCdb => &[],
            Self::Cdb(names) => names,
            Self::RdsCdb(name) => std::slice::from_ref(name),
        }
    }

    pub(crate) fn is_cdb(&self) -> bool {
        matches!(self, Self::Cdb(_) | Self::RdsCdb(_))
    }

    pub(crate) fn is_rds(&self) -> bool {
        matches!(self, Self::RdsNonCdb | Self::RdsCdb(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogSize {
    Bytes(u64),
    Records(usize),
}

/// A level of supplemental logging.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Logging {
    None,
    Minimal,
    PrimaryKey,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Al32Utf8,
    We8MsWin1252,
    We8Iso8859P1,
}

impl Charset {
    pub fn name(self) -> &'static str {
        match self {
            Self::Al32Utf8 => "AL32UTF8",
            Self::We8MsWin1252 => "WE8MSWIN1252",
            Self::We8Iso8859P1 => "WE8ISO8859P1",
        }
    }

    pub(crate) fn holds(self, letter: char) -> bool {
        match self {
            _ if letter.is_ascii() => true,
            Self::Al32Utf8 => true,
            Self::We8MsWin1252 => !encoding_rs::WINDOWS_1252.encode(letter.encode_utf8(&mut [0; 4])).2,
            Self::We8Iso8859P1 => letter <= '\u{ff}',
        }
    }

    pub(crate) fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Al32Utf8 => text.into(),
            Self::We8MsWin1252 => encoding_rs::WINDOWS_1252.encode(text).0.into(),
            Self::We8Iso8859P1 => text.chars().map(|letter| letter as u8).collect(),
        }
    }

    pub(crate) fn byte_length(self, text: &str) -> usize {
        if self == Self::Al32Utf8 { text.len() } else { text.chars().count() }
    }
}
