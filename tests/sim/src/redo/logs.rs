//! Threads and their logs, online and archived.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::record::Address;
use super::{Body, Piece, Record};
use crate::engine::Stamp;
use crate::{Options, Scn};

const BLOCK: u64 = 512;
const CHUNK_RECORDS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LogId {
    /// The RESETLOGS SCN.
    pub incarnation: Scn,
    pub thread: u32,
    pub sequence: u32,
}

pub(crate) struct Log {
    pub id: LogId,
    pub first: Stamp,
    /// `None` while the log is current.
    pub next: Option<Stamp>,
    pub chunks: Vec<Chunk>,
    pub records: usize,
    pub bytes: u64,
    pub dictionary_begin: bool,
    pub dictionary_end: bool,
    /// One for each destination, once it is archived.
    pub copies: Vec<Archive>,
    last_address: Address,
}

/// A run of records with its range of SCNs, so that a pass can skip it.
pub(crate) struct Chunk {
    pub records: Vec<Arc<Record>>,
    pub low: Scn,
    pub high: Scn,
    pub has_phantom: bool,
    pub has_threadless: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Archive {
    Available,
    /// Removed by RMAN, which the control file knows.
    Deleted,
    /// Removed behind the database's back.
    Vanished,
}

pub(crate) struct Thread {
    pub number: u32,
    pub is_open: bool,
    /// `PUBLIC`, `PRIVATE` or `DISABLED`.
    pub enabled: &'static str,
    pub opened: Stamp,
    pub sequence: u32,
    /// The number of each online group and the log that it holds.
    pub groups: Vec<(u32, Option<LogId>)>,
    pub last_redo: Stamp,
    /// Whether a user wrote the last redo.
    pub is_busy: bool,
    /// Redo that a lagging log writer has not put on disk.
    pub unwritten: Option<Vec<Record>>,
}

pub(crate) struct Build {
    pub scn: Scn,
    pub begin: LogId,
    pub end: LogId,
}

pub(crate) struct Redo {
    pub threads: Vec<Thread>,
    pub logs: BTreeMap<LogId, Log>,
    pub builds: Vec<Build>,
    pub incarnations: Vec<Stamp>,
    pub is_archiver_held: bool,
    groups: u32,
}

impl Log {
    pub fn next_scn(&self) -> Scn {
        self.next.map_or(Scn::MAX, |next| next.scn)
    }

    pub fn overlaps(&self, low: Scn, high: Scn) -> bool {
        self.first.scn <= high && low < self.next_scn()
    }

    pub fn blocks(&self) -> u64 {
        2 + self.bytes / BLOCK
    }

    fn push(&mut self, mut record: Record) {
        if !record.body.shares_address() {
            self.last_address = Address {
                sequence: self.id.sequence,
                block: self.blocks() as u32,
                offset: (self.bytes % BLOCK) as u16,
                ordinal: 0,
            };
        } else if let Body::Change(change) = &record.body
            && let Piece::Insert { .. } = change.piece
        {
            self.last_address.ordinal += 1;
        }
        (record.thread, record.address) = (self.id.thread, self.last_address);
        self.bytes += record.size();
        let scn = record.stamp.scn;
        if self.records.is_multiple_of(CHUNK_RECORDS) {
            self.chunks.push(Chunk {
                records: Vec::new(),
                low: scn,
                high: scn,
                has_phantom: false,
                has_threadless: false,
            });
        }
        self.records += 1;
        let chunk = self.chunks.last_mut().expect("one was just added");
        (chunk.low, chunk.high) = (chunk.low.min(scn), chunk.high.max(scn));
        chunk.has_phantom |= matches!(record.body, Body::PhantomRollback);
        chunk.has_threadless |= matches!(record.body, Body::EmptyCommit);
        chunk.records.push(Arc::new(record));
    }
}

impl LogId {
    pub fn archive_name(self, destination: usize) -> String {
        format!("/u0{destination}/archive/{}_{}_{}.arc", self.thread, self.sequence, self.incarnation)
    }

    /// The log and the destination behind the name of an archive.
    pub fn from_archive_name(name: &str) -> Option<(Self, usize)> {
        let (destination, file) = name.strip_prefix("/u0")?.strip_suffix(".arc")?.split_once("/archive/")?;
        let [thread, sequence, incarnation] = file.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let id = Self {
            incarnation: incarnation.parse().ok()?,
            thread: thread.parse().ok()?,
            sequence: sequence.parse().ok()?,
        };
        Some((id, destination.parse().ok()?))
    }
}

impl Redo {
    pub fn new(options: &Options, stamp: &Stamp) -> Self {
        let mut redo = Self {
            threads: Vec::new(),
            logs: BTreeMap::new(),
            builds: Vec::new(),
            incarnations: vec![*stamp],
            is_archiver_held: false,
            groups: options.online_groups.max(2),
        };
        for _ in 0..options.threads {
            redo.add_thread(stamp);
        }
        redo
    }

    pub fn add_thread(&mut self, stamp: &Stamp) -> u32 {
        let number = self.threads.len() as u32 + 1;
        let groups = (1..=self.groups).map(|group| ((number - 1) * self.groups + group, None)).collect();
        self.threads.push(Thread {
            number,
            is_open: true,
            enabled: "PUBLIC",
            opened: *stamp,
            sequence: 0,
            groups,
            last_redo: *stamp,
            is_busy: false,
            unwritten: None,
        });
        self.begin_log(number, stamp);
        number
    }

    pub fn begin_incarnation(&mut self, stamp: &Stamp) {
        self.logs.retain(|_, log| log.next.is_some());
        self.incarnations.push(*stamp);
        for _ in std::mem::take(&mut self.threads) {
            self.add_thread(stamp);
        }
    }

    pub fn incarnation(&self) -> Stamp {
        *self.incarnations.last().expect("a database has an incarnation")
    }

    pub fn thread(&self, number: u32) -> &Thread {
        &self.threads[number as usize - 1]
    }

    pub fn thread_mut(&mut self, number: u32) -> &mut Thread {
        &mut self.threads[number as usize - 1]
    }

    pub fn open_threads(&self) -> Vec<u32> {
        self.threads.iter().filter(|thread| thread.is_open).map(|thread| thread.number).collect()
    }

    /// The thread's newest log.
    pub fn current(&mut self, thread: u32) -> &mut Log {
        let id = LogId { incarnation: self.incarnation().scn, thread, sequence: self.thread(thread).sequence };
        self.logs.get_mut(&id).expect("a thread has a log")
    }

    /// The online group that the thread writes next.
    pub fn next_group(&mut self, thread: u32) -> &mut Option<LogId> {
        let index = (self.thread(thread).sequence % self.groups) as usize;
        &mut self.thread_mut(thread).groups[index].1
    }

    pub fn begin_log(&mut self, thread: u32, first: &Stamp) {
        let id = LogId { incarnation: self.incarnation().scn, thread, sequence: self.thread(thread).sequence + 1 };
        *self.next_group(thread) = Some(id);
        self.thread_mut(thread).sequence = id.sequence;
        self.logs.insert(
            id,
            Log {
                id,
                first: *first,
                next: None,
                chunks: Vec::new(),
                records: 0,
                bytes: 0,
                dictionary_begin: false,
                dictionary_end: false,
                copies: Vec::new(),
                last_address: Address::default(),
            },
        );
    }

    pub fn append(&mut self, number: u32, record: Record) {
        let thread = self.thread_mut(number);
        if let Some(unwritten) = &mut thread.unwritten {
            return unwritten.push(record);
        }
        thread.is_busy = true;
        if record.stamp.scn > thread.last_redo.scn {
            thread.last_redo = record.stamp;
        }
        self.current(number).push(record);
    }

    pub fn set_lagging(&mut self, thread: u32, is_lagging: bool) {
        let unwritten = &mut self.thread_mut(thread).unwritten;
        if is_lagging {
            unwritten.get_or_insert_default();
        } else {
            for record in unwritten.take().into_iter().flatten() {
                self.append(thread, record);
            }
        }
    }

    pub fn member_name(group: u32) -> String {
        format!("/u01/oradata/ORCL/redo{group:02}.log")
    }

    pub fn online(&self) -> impl Iterator<Item = (u32, LogId)> {
        self.threads.iter().flat_map(|thread| &thread.groups).filter_map(|(group, log)| Some((*group, (*log)?)))
    }

    pub fn is_online(&self, id: LogId) -> bool {
        self.online().any(|(_, held)| held == id)
    }
}
