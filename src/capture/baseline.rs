//! The moment from which tables are captured, with their definitions at that moment.

use super::listing::{self, Inventory};
use super::logs::{Gap, Listing};
use crate::error::{Result, Stage};
use crate::model::{Scn, Selection};
use crate::oracle::{Clock, Database, Lookup, Session, Sql};
use crate::schema::{ChangeKind, SchemaChange, Table};

pub struct Baseline {
    /// Commits after it are published.
    pub scn: Scn,
    pub time_ms: i64,
    /// Inclusive: where mining must begin to read whole the transactions open at `scn`.
    pub restart_scn: Scn,
    pub tables: Vec<Table>,
}

impl Baseline {
    /// The definitions are read before and after the SCN is taken, so that no DDL can slip between.
    pub fn now(session: &dyn Session, lookup: &mut Lookup, selection: &Selection) -> Result<Self> {
        let tables = lookup.definitions(selection, None)?;
        let (clock, oldest) = open_transactions(session, lookup.database())?;
        if lookup.definitions(selection, None)? != tables {
            return Err(Stage::Oracle.retry("a table was altered while its definition was read"));
        }
        let listing = listing(session, lookup.database())?;
        let gap = listing::threads(session)?.iter().find_map(|thread| listing.first_gap(thread, oldest));
        if let Some(Gap { thread, scn, .. }) = gap.filter(|gap| gap.scn < clock.scn) {
            return Err(Stage::Oracle.retry(format!(
                "a transaction has been open since SCN {oldest}, and the redo of thread {thread} at SCN {scn} is gone; waiting for it to end"
            )));
        }
        Ok(Self { scn: clock.scn, time_ms: clock.utc_ms, restart_scn: start_of_log(&listing, oldest), tables })
    }

    /// Of the transactions that were open then, only those that still are can be found. The others are read
    /// from the start of that log.
    pub fn at(scn: Scn, session: &dyn Session, lookup: &mut Lookup, selection: &Selection) -> Result<Self> {
        let (clock, oldest) = open_transactions(session, lookup.database())?;
        if scn > clock.scn {
            return Err(Stage::Config.stop(format!("SCN {scn} has not been reached; the database is at {}", clock.scn)));
        }
        let tables = lookup
            .definitions(selection, Some(scn))
            .map_err(|error| error.about(format!("the tables as of SCN {scn} cannot be read")))?;
        Ok(Self {
            scn,
            time_ms: clock.utc_ms,
            restart_scn: start_of_log(&listing(session, lookup.database())?, scn.min(oldest)),
            tables,
        })
    }

    pub fn changes(&self) -> impl Iterator<Item = SchemaChange> {
        self.tables
            .iter()
            .map(|table| SchemaChange::observed(ChangeKind::Baseline, self.scn, self.time_ms, table.clone()))
    }
}

/// A moment, and an SCN before which nothing that is open at that moment began.
///
/// What is open at the second reading of the clock is either in the list or began after the first.
/// With only one reading, some would commit in between and be missed.
fn open_transactions(session: &dyn Session, database: &Database) -> Result<(Clock, Scn)> {
    let before = Clock::read(session)?.scn;
    let sql = Sql::new("SELECT START_SCN FROM GV$TRANSACTION WHERE CON_ID IN (0");
    let sql = sql.each(&database.container_ids, "", |sql, &id| sql.then(", ").bind(id)).then(")");
    match session.all(sql, |row| row.scn(0))?.into_iter().fold(before, Scn::min) {
        Scn(0) => Err(Stage::Oracle.retry("an open transaction does not show where it began; waiting for it")),
        oldest => Ok((Clock::read(session)?, oldest)),
    }
}

fn listing(session: &dyn Session, database: &Database) -> Result<Listing> {
    let mut inventory = Inventory::default();
    inventory.refresh(session, database.identity.resetlogs_scn, false, &[])?;
    Ok(inventory.listing)
}

/// One change can be several redo records, which a start in mid-log could cut apart.
fn start_of_log(listing: &Listing, scn: Scn) -> Scn {
    listing.overlapping(scn, scn).map(|(_, log)| log.first).max().unwrap_or(scn)
}
