//! The root and the PDBs. Each counts objects and transactions from the same start, so ids collide.

use std::collections::BTreeSet;

use super::{Engine, Stamp};
use crate::redo::Xid;
use crate::sql::{Name, Query};
use crate::{Logging, Options, Scn};

pub(crate) const BASE_EDITION: &str = "ORA$BASE";

pub(crate) struct Container {
    pub id: u32,
    pub name: Name,
    pub uid: u32,
    pub is_open: bool,
    pub logging: BTreeSet<Supplement>,
    /// Each edition with the SCN that created it, parents first.
    pub editions: Vec<(Name, Scn)>,
    pub default_edition: Name,
    pub views: Vec<EditioningView>,
    /// For each rewind of this PDB alone: the SCN it went back to, and when.
    pub rewinds: Vec<(Scn, Stamp)>,
    /// The SCN of each dictionary build made in it.
    pub builds: Vec<Scn>,
    last_object: u32,
    /// The last sequence of each undo slot, and whether a transaction holds it.
    undo_slots: Vec<(u32, bool)>,
}

/// One kind of supplemental logging.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Supplement {
    Minimal,
    PrimaryKey,
    Unique,
    ForeignKey,
    All,
}

pub(crate) struct EditioningView {
    pub owner: Name,
    pub name: Name,
    pub edition: Name,
    pub table: Name,
    /// The view's name for each table column.
    pub columns: Vec<(Name, Name)>,
    pub query: Query,
}

impl Container {
    pub fn all(options: &Options, rng: &mut fastrand::Rng) -> Vec<Self> {
        let mut new = |id, name: &str| Self {
            id,
            name: name.into(),
            uid: if id <= 1 { id } else { rng.u32(1_000_000..) },
            is_open: true,
            logging: BTreeSet::new(),
            editions: vec![(BASE_EDITION.into(), 0)],
            default_edition: BASE_EDITION.into(),
            views: Vec::new(),
            rewinds: Vec::new(),
            builds: Vec::new(),
            last_object: 74_000,
            undo_slots: Vec::new(),
        };
        let mut root = if options.topology.is_cdb() { new(1, "CDB$ROOT") } else { new(0, "ORCL") };
        root.logging.extend(match options.logging {
            Logging::None => None,
            Logging::Minimal => Some(Supplement::Minimal),
            Logging::PrimaryKey => Some(Supplement::PrimaryKey),
            Logging::All => Some(Supplement::All),
        });
        let pdbs = options.topology.pdbs().iter().zip(3..).map(|(name, id)| new(id, name));
        [root].into_iter().chain(pdbs).collect()
    }

    pub fn new_object(&mut self) -> u32 {
        self.last_object += 1;
        self.last_object
    }

    /// Takes the first free slot, so slots are reused at once.
    pub fn begin_transaction(&mut self) -> Xid {
        let index = self.undo_slots.iter().position(|(_, held)| !held).unwrap_or_else(|| {
            self.undo_slots.push((600, false));
            self.undo_slots.len() - 1
        });
        let sequence = self.undo_slots[index].0 + 1;
        self.undo_slots[index] = (sequence, true);
        Xid { segment: 1 + (index % 10) as u16, slot: (index / 10) as u16, sequence }
    }

    pub fn end_transaction(&mut self, xid: Xid) {
        self.undo_slots[usize::from(xid.slot * 10 + xid.segment - 1)].1 = false;
    }
}

impl Engine {
    pub fn find_container(&self, name: &str) -> Option<usize> {
        self.containers.iter().position(|container| container.name.eq_ignore_ascii_case(name))
    }

    /// The container behind a service name; the root also answers to `ORCL` and to the empty name.
    pub fn find_service(&self, service: &str) -> Option<usize> {
        if service.is_empty() || service.eq_ignore_ascii_case("ORCL") { Some(0) } else { self.find_container(service) }
    }

    /// The supplemental logging in force: a PDB adds to the root's, and has none without it.
    pub fn supplements(&self, container: usize) -> impl Iterator<Item = Supplement> {
        let root = &self.containers[0].logging;
        let own = self.containers[container].logging.iter().filter(|_| !root.is_empty());
        root.iter().chain(own).copied()
    }
}
