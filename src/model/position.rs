//! Where to resume, and which commits Kafka already has.
//!
//! An SCN alone cannot say what was delivered: several commits share one, and redo can reach the log
//! after redo with a higher SCN. An address alone cannot either, because a window ends at an SCN. So
//! a row is old only when it is at or below both the cursor's SCN and its thread's address.
//!
//! That pair is exact only between two SCNs. Commits delivered since the last such border are listed
//! one by one, the last of them possibly in part.

use serde::{Deserialize, Serialize};

use super::{Address, Commit, Origin, Scn, Selection, Xid};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub database: Identity,
    /// Inclusive. Mining must begin here to see all of every transaction not yet delivered.
    pub restart_scn: Scn,
    /// Commits at or below it are never published, whatever their address.
    pub start_scn: Scn,
    /// Commits at or below it are passed over at an operator's wish, but for their DDL.
    pub skip_scn: Scn,
    pub delivered: Cursor,
    pub beyond: Vec<DeliveredCommit>,
    /// The patterns in force, so that a restart can tell which tables are new to it.
    pub selection: Selection,
}

/// Which history of which database the SCNs belong to.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub dbid: i64,
    pub name: String,
    pub resetlogs_scn: Scn,
    pub containers: Vec<ContainerIdentity>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct ContainerIdentity {
    pub name: String,
    pub uid: i64,
    /// Changes when the PDB alone is rewound.
    pub incarnation_scn: Scn,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub scn: Scn,
    pub threads: Vec<ThreadAddress>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ThreadAddress {
    pub thread: u16,
    pub address: Address,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeliveredCommit {
    pub scn: Scn,
    pub thread: u16,
    pub address: Address,
    pub xid: Xid,
    /// How many of its events were delivered, when not all were.
    pub events: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    None,
    /// Its DDL and this many events.
    Part(u64),
    Whole,
    /// Nothing, and only its DDL is wanted.
    Skipped,
}

impl Cursor {
    pub fn at(scn: Scn) -> Self {
        Self { scn, threads: vec![] }
    }

    pub fn address(&self, thread: u16) -> Address {
        self.threads.iter().find(|entry| entry.thread == thread).map_or(Address::ZERO, |entry| entry.address)
    }

    pub fn covers(&self, row: &Origin) -> bool {
        row.scn <= self.scn && row.address <= self.address(row.thread)
    }

    pub fn raise(&mut self, thread: u16, address: Address) {
        match self.threads.iter_mut().find(|entry| entry.thread == thread) {
            Some(entry) => entry.address = entry.address.max(address),
            None => self.threads.push(ThreadAddress { thread, address }),
        }
    }
}

impl DeliveredCommit {
    fn is(&self, commit: &Commit) -> bool {
        (self.xid, self.scn, self.address) == (commit.xid, commit.origin.scn, commit.origin.address)
    }
}

impl Position {
    pub fn progress(&self, commit: &Commit) -> Progress {
        let is_skipped = commit.origin.scn <= self.skip_scn;
        match self.beyond.iter().find(|delivered| delivered.is(commit)) {
            Some(DeliveredCommit { events: Some(_), .. }) if is_skipped => Progress::Skipped,
            Some(DeliveredCommit { events: Some(events), .. }) => Progress::Part(*events as u64),
            Some(_) => Progress::Whole,
            None if commit.origin.scn <= self.start_scn || self.delivered.covers(&commit.origin) => Progress::Whole,
            None if is_skipped => Progress::Skipped,
            None => Progress::None,
        }
    }

    /// Notes a commit as delivered: whole, or up to a number of events.
    pub fn record(&mut self, commit: &Commit, events: Option<u64>) {
        self.beyond.retain(|delivered| !delivered.is(commit));
        let Origin { scn, thread, address, .. } = commit.origin;
        self.beyond.push(DeliveredCommit {
            scn,
            thread,
            address,
            xid: commit.xid,
            events: events.map(|count| count as i64),
        });
    }

    /// Notes that every commit now in the log at or below this SCN has been dealt with.
    pub fn pass(&mut self, scn: Scn) {
        if scn < self.delivered.scn {
            return;
        }
        self.delivered.scn = scn;
        for commit in self.beyond.extract_if(.., |commit| commit.scn <= scn && commit.events.is_none()) {
            self.delivered.raise(commit.thread, commit.address);
        }
    }

    /// Whether just the commits up to this SCN have been delivered.
    pub fn is_at(&self, scn: Scn) -> bool {
        self.delivered.scn == scn && self.beyond.is_empty()
    }

    /// Follows a RESETLOGS, after which addresses start again from the first sequence.
    pub fn enter_incarnation(&mut self, resetlogs_scn: Scn) {
        if resetlogs_scn > self.database.resetlogs_scn {
            self.database.resetlogs_scn = resetlogs_scn;
            self.start_scn = self.start_scn.max(self.delivered.scn);
            self.delivered.threads.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(scn: u64, block: u32) -> Commit {
        let origin = Origin {
            scn: Scn(scn),
            thread: 1,
            address: Address { sequence: 7, block, offset: 16 },
            ..Origin::default()
        };
        Commit { xid: Xid([block as u8; 8]), origin, ..Commit::default() }
    }

    #[test]
    fn commits_that_share_an_scn_are_told_apart() {
        let mut position = Position::default();
        position.pass(Scn(99));
        position.record(&commit(100, 1), None);
        position.record(&commit(100, 2), Some(40));
        let progress = [1, 2, 3].map(|block| position.progress(&commit(100, block)));
        assert_eq!(progress, [Progress::Whole, Progress::Part(40), Progress::None]);
    }

    #[test]
    fn a_commit_that_reaches_the_log_late_is_still_new() {
        let mut position = Position::default();
        position.record(&commit(100, 5), None);
        position.pass(Scn(110));
        assert!(position.beyond.is_empty());
        assert_eq!(position.progress(&commit(100, 5)), Progress::Whole);
        assert_eq!(position.progress(&commit(90, 6)), Progress::None);
        assert_eq!(position.progress(&commit(111, 4)), Progress::None);
    }
}
