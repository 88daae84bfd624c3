//! What a topic adds up to, compared with its table key by key.
//!
//! Each record is reduced to its key and a digest, and queued on disk in the order of the keys. The
//! table's rows come in that order too, so comparing is a merge, and memory does not grow with either.
//! Between two ranges of rows the topic is read further. Records of keys that have been passed are dropped.
//!
//! After a takeover, a topic begins with Debezium's records. One whose schema we do not have still names its
//! key, but not whether the row lives. It raises no alarm, and a repair or truncation settles it either way.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::bindings::Bindings;
use super::{Received, Seek, Sink};
use crate::buffer::Queue;
use crate::config::{Config, Events, Types};
use crate::envelope::{self, DebeziumType, Decoder, Stamp};
use crate::error::Result;
use crate::model::{Cell, Change, Image, Op, Origin, Scn};
use crate::redo::Shape;

/// How a key stands in the topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Equal,
    Different,
    Missing,
    /// The table does not have it.
    Extra,
}

pub struct Mirror {
    shape: Arc<Shape>,
    topic: String,
    /// By partition: where to read on.
    offsets: Vec<i64>,
    expires: bool,
    decoder: Decoder,
    /// What tells rows apart.
    pub identity: Vec<usize>,
    rounded: Vec<(usize, DebeziumType)>,
    events: Events,
    loads_rows: bool,
    queue: Queue,
    arrivals: u64,
    /// The last of ours, and the last of Debezium's.
    truncations: Vec<Stamp>,
    /// The last key that was compared, and what the topic still holds under it.
    passed: Vec<u8>,
    held: Held,
    sorted: Vec<u8>,
    /// Retention has removed the topic's first records, or they are keyed otherwise.
    pub has_lost_keys: bool,
    has_unread: bool,
    /// Whether a key whose last record is unread counts as extra, if the table does not have it.
    removes_unread: bool,
    /// Records that redotap cannot have written.
    pub foreign_records: u64,
}

/// What one record says of one key.
#[derive(Default, Serialize, Deserialize)]
struct Held {
    position: i64,
    commit_scn: Scn,
    is_unread: bool,
    /// How many rows it adds. Under a key that is 1 or 0, and the last record counts.
    rows: i64,
    digest: u64,
    unavailable: Vec<usize>,
    /// As `Image::write_identity` gives it.
    key: Vec<u8>,
}

impl Mirror {
    /// Keys up to that of `after` are left out.
    pub fn new(
        shape: &Arc<Shape>,
        topic: String,
        after: Option<Image>,
        bindings: &Bindings,
        sink: &mut dyn Sink,
        config: &Config,
    ) -> Result<Self> {
        let (binding, facts) =
            (bindings.get(&topic).cloned().unwrap_or_default(), sink.describe(&topic)?.unwrap_or_default());
        let layout = binding.layout.evolve(shape, &config.publishing(&shape.table.name))?;
        let decoder = Decoder::new(shape.clone(), layout);
        let (rounded, mut identity) = (decoder.rounded_columns(), shape.identity());
        identity.retain(|at| rounded.iter().all(|(column, _)| column != at));
        let mut passed = vec![];
        after.inspect(|&row| shape.write_sorted(&shape.key, row, &mut passed));
        Ok(Self {
            shape: shape.clone(),
            topic,
            offsets: vec![0; facts.partitions as usize],
            expires: facts.may_delete(),
            decoder,
            identity,
            rounded,
            events: config.events.clone(),
            loads_rows: config.loads_rows(),
            queue: Queue::new(&config.buffer.spill_dir, config.sort_bytes()),
            arrivals: 0,
            truncations: vec![],
            passed,
            held: Held::default(),
            sorted: vec![],
            has_lost_keys: false,
            has_unread: false,
            removes_unread: false,
            foreign_records: 0,
        })
    }

    /// A delete too many does no harm.
    pub fn for_repair(self) -> Self {
        Self { removes_unread: true, ..self }
    }

    /// The outcomes that need not be faults, each with the reason.
    pub fn excuses(&self) -> Vec<(Outcome, &'static str)> {
        let outcomes = [Outcome::Missing, Outcome::Extra, Outcome::Different];
        outcomes.into_iter().filter_map(|outcome| Some((outcome, self.excuse(outcome)?))).collect()
    }

    fn excuse(&self, outcome: Outcome) -> Option<&'static str> {
        let skips = |op| self.events.skips(op) || self.events.skips_some_user();
        // A row without a key that was updated unseen is one missing and one extra.
        let is_stale = skips(Op::Update) && (outcome == Outcome::Different || self.shape.key.is_empty());
        let is_skipped = is_stale || skips(if outcome == Outcome::Extra { Op::Delete } else { Op::Create });
        match outcome {
            Outcome::Equal => None,
            _ if is_skipped => Some("the settings skip some changes"),
            Outcome::Missing | Outcome::Extra
                if self.has_unread && (outcome == Outcome::Missing || self.shape.key.is_empty()) =>
            {
                Some("the topic holds records from before the takeover that redotap cannot read")
            }
            Outcome::Missing if self.has_lost_keys => Some("retention has removed the start of the topic"),
            Outcome::Missing if !self.loads_rows => Some("the rows that existed at the start were not loaded"),
            _ => None,
        }
    }

    /// Whether the topic had been created when this was made.
    pub fn exists(&self) -> bool {
        !self.offsets.is_empty()
    }

    /// Reads on, up to the first event that `is_later` in each partition. Says whether it got that far
    /// within so many records.
    pub fn read(
        &mut self,
        sink: &mut dyn Sink,
        bindings: &Bindings,
        is_later: impl Fn(Stamp) -> bool,
        mut most: u64,
    ) -> Result<bool> {
        let (topic, columns) = (self.topic.clone(), self.shape.readable());
        bindings.teach(&topic, &mut self.decoder);
        for partition in 0..self.offsets.len() {
            let from = self.offsets[partition];
            let first = sink.read(&topic, partition as i32, Seek::Offset(from), &mut |received| {
                let stamp = received.value.map(|value| self.decoder.value(value));
                if stamp.flatten().is_some_and(&is_later) {
                    return Ok(false);
                }
                self.take(&received, stamp, &columns)?;
                (self.offsets[partition], most) = (received.offset + 1, most - 1);
                Ok(most > 0)
            })?;
            self.has_lost_keys |= self.expires && first > from;
            if most == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `stamp` is absent for a tombstone, and holds nothing for a value that cannot be read.
    fn take(&mut self, received: &Received, stamp: Option<Option<Stamp>>, columns: &[usize]) -> Result<()> {
        let Stamp { position, commit_scn } =
            stamp.flatten().unwrap_or(Stamp { position: i64::MAX, commit_scn: Scn::MAX });
        let (op, may_inherit) = (stamp.flatten().map(|_| self.decoder.change.op), self.events.types == Types::Debezium);
        let (rows, is_unread) =
            (i64::from(stamp.is_some() && op != Some(Op::Delete)), may_inherit && matches!(stamp, Some(None)));
        let mut held = Held { position, commit_scn, is_unread, rows, ..Held::default() };
        self.has_unread |= is_unread;
        if op == Some(Op::Truncate) {
            self.truncations
                .retain(|earlier| (earlier.position == 0) != (position == 0) || earlier.commit_scn > commit_scn);
            self.truncations.push(Stamp { position, commit_scn });
        } else if self.shape.key.is_empty() {
            self.foreign_records += u64::from(op.is_none() && !may_inherit);
            let images =
                [(-1, matches!(op, Some(Op::Update | Op::Delete))), (1, op.is_some_and(|op| op != Op::Delete))];
            for (rows, _) in images.into_iter().filter(|(_, is_given)| *is_given) {
                self.push(Held { position, commit_scn, rows, ..Held::default() })?;
            }
        } else {
            if op.is_some_and(|op| op != Op::Delete) {
                let row = self.decoder.change.new_row();
                held.unavailable = columns.iter().copied().filter(|&at| !row.cells[at].is_known()).collect();
                held.digest = digest(&self.shape, columns, &held.unavailable, row, &mut self.sorted);
            }
            let is_placed = |key: &&[u8]| envelope::partition(key, self.offsets.len() as i32) == received.partition;
            match received.key.filter(is_placed).and_then(|key| self.decoder.key(key)) {
                Some(()) => self.push(held)?,
                // Debezium may have keyed or placed its earliest records otherwise. Without a key, it is a truncation.
                None if may_inherit => {
                    self.has_unread = true;
                    self.has_lost_keys |= received.key.is_some() || op.is_some();
                }
                None => self.foreign_records += 1,
            }
        }
        Ok(())
    }

    /// Queues the key of the decoded row, then its turn among that key's records, then the rest.
    fn push(&mut self, mut held: Held) -> Result<()> {
        let row = if held.rows < 0 { self.decoder.change.old() } else { self.decoder.change.new_row() };
        write_place(&self.shape, &self.identity, row, &mut self.sorted);
        if self.sorted <= self.passed {
            return Ok(());
        }
        row.write_identity(&self.shape.key, &mut held.key);
        self.arrivals += 1;
        self.queue.push(&self.sorted, &(self.arrivals.to_be_bytes(), held))
    }

    /// Compares the table's next row. The topic's keys before it go to `extra` first.
    pub fn compare(
        &mut self,
        row: Image,
        columns: &[usize],
        mut extra: impl FnMut(Image) -> Result<()>,
    ) -> Result<Outcome> {
        let mut key = std::mem::take(&mut self.sorted);
        write_place(&self.shape, &self.identity, row, &mut key);
        if key != self.passed {
            self.pass(Some(&key), &mut extra)?;
        }
        self.held.rows -= 1;
        let rounded = self.round(row);
        let row = rounded.as_ref().map_or(row, Change::new_row);
        let outcome = match &self.held {
            Held { rows: ..0, .. } | Held { is_unread: true, .. } => Outcome::Missing,
            _ if self.shape.key.is_empty() => Outcome::Equal,
            held if held.digest == digest(&self.shape, columns, &held.unavailable, row, &mut key) => Outcome::Equal,
            _ => Outcome::Different,
        };
        self.sorted = key;
        Ok(outcome)
    }

    /// The row as it is published, where that is not as it is.
    fn round(&self, row: Image) -> Option<Change> {
        let mut rounded = (!self.rounded.is_empty()).then(|| Change::holding(row, 0..row.cells.len()))?;
        for &(at, kind) in &self.rounded {
            if let Some(near) = row.value(at).and_then(|value| kind.round(value)) {
                rounded.after[at] = rounded.store(&near);
            }
        }
        Some(rounded)
    }

    /// Gives `extra` the keys that are left.
    pub fn finish(&mut self, mut extra: impl FnMut(Image) -> Result<()>) -> Result<()> {
        self.pass(None, &mut extra)
    }

    /// Moves on to a key, or to the end.
    fn pass(&mut self, to: Option<&[u8]>, extra: &mut impl FnMut(Image) -> Result<()>) -> Result<()> {
        loop {
            let next = self.queue.pop_if::<([u8; 8], Held)>(|key| to.is_none_or(|to| key <= to))?;
            let key = next.as_ref().map(|(key, _)| &key[..]).or(to);
            if key != Some(&self.passed) {
                let left = std::mem::take(&mut self.held);
                let rows = if left.is_unread && !self.removes_unread { 0 } else { left.rows };
                (0..rows).try_for_each(|_| extra(self.key_row(&left.key).new_row()))?;
                key.unwrap_or_default().clone_into(&mut self.passed);
            }
            let Some((_, (_, held))) = next else { return Ok(()) };
            if !self.is_truncated(&held) {
                let earlier = if self.shape.key.is_empty() { self.held.rows } else { 0 };
                self.held = Held { rows: earlier + held.rows, ..held };
            }
        }
    }

    /// Where Debezium wrote either of the two records, only their SCNs compare.
    fn is_truncated(&self, held: &Held) -> bool {
        self.truncations.iter().any(|truncation| match (held.position, truncation.position) {
            (0, _) | (_, 0) => held.commit_scn <= truncation.commit_scn,
            (position, truncated_at) => position <= truncated_at,
        })
    }

    fn key_row(&self, mut identity: &[u8]) -> Change {
        let mut row = Change::default();
        row.reset(Op::Read, Origin::default(), self.shape.table.columns.len());
        for &at in &self.shape.key {
            let (length, rest) = identity.split_first_chunk().expect("a length for each column");
            let (value, rest) = rest.split_at(u32::from_be_bytes(*length) as usize);
            (row.after[at], identity) = (if value.is_empty() { Cell::Null } else { row.store(value) }, rest);
        }
        row
    }
}

/// It is never empty, since that is the place before the first row.
fn write_place(shape: &Shape, identity: &[usize], row: Image, out: &mut Vec<u8>) {
    shape.write_sorted(identity, row, out);
    out.extend(identity.is_empty().then_some(0));
}

fn digest(shape: &Shape, columns: &[usize], unavailable: &[usize], row: Image, buffer: &mut Vec<u8>) -> u64 {
    match unavailable {
        [] => shape.write_sorted(columns, row, buffer),
        _ => shape.write_sorted(
            &Vec::from_iter(columns.iter().copied().filter(|at| !unavailable.contains(at))),
            row,
            buffer,
        ),
    }
    FixedState::default().hash_one(&buffer)
}
