//! The query of `V$LOGMNR_CONTENTS`, and its rows.
//!
//! It has no ORDER BY: that would sort the window on the server and could shuffle continuation rows.

use super::logs::{Thread, Window};
use crate::error::{Result, Stage};
use crate::model::{Address, Cursor, Origin, RowId, Selection, Xid};
use crate::oracle::{Database, Record, Sql, Topology};
use crate::redo::RedoRow;

const SELECT: &str = "SELECT SCN, TO_CHAR(TIMESTAMP), THREAD#, XID, OPERATION_CODE, RS_ID, SSN, CSF, ROLLBACK, STATUS, ROW_ID, \
    DATA_OBJ#, SRC_CON_NAME, SEG_OWNER, TABLE_NAME, USERNAME, INFO, EDITION_NAME, SQL_REDO FROM V$LOGMNR_CONTENTS";

pub const COLUMNS: usize = 19;

pub struct Filter<'a> {
    pub database: &'a Database,
    pub selection: &'a Selection,
    /// Rows carry today's names, so a table that was renamed since can be found only by its owner.
    pub has_current_names: bool,
}

impl Filter<'_> {
    pub fn query(&self, window: &Window, cursor: &Cursor, threads: &[Thread]) -> Sql {
        let sql = Sql::new(SELECT)
            .then(" WHERE OPERATION_CODE = 34 OR STATUS IN (4, 1291, 1343) OR SCN <= ")
            .bind(window.end);
        // A row is new when its SCN or its address is. LogMiner's made-up rows have no address.
        let sql = sql.then(" AND (SCN > ").bind(cursor.scn).then(" OR RS_ID = ").bind(rs_id(Address::ZERO));
        let sql = sql.each(threads, "", |sql, thread| {
            sql.then(" OR THREAD# = ")
                .bind(u64::from(thread.number))
                .then(" AND RS_ID > ")
                .bind(rs_id(cursor.address(thread.number)))
        });
        let sql = match self.database.topology {
            Topology::Root => sql.then(") AND SRC_CON_NAME IN (").each(self.database.containers(), ", ", Sql::bind),
            _ => sql,
        };
        // An internal row with a real ROW_ID ends a LOB statement.
        let sql = sql.then(
            ") AND (OPERATION_CODE IN (5, 6, 7, 36) OR OPERATION_CODE <> 25 AND (OPERATION_CODE <> 0 OR ROW_ID <> 'AAAAAAAAAAAAAAAAAA') AND (",
        );
        // Rows whose table the dictionary cannot name may still be ours.
        let table = Some("TABLE_NAME").filter(|_| !self.has_current_names);
        sql.matching(&self.selection.include, "SEG_OWNER", table)
            .then(" OR SEG_OWNER = 'UNKNOWN' OR OPERATION_CODE <> 0 AND (SEG_OWNER IS NULL OR TABLE_NAME LIKE 'BIN$%' OR INFO LIKE 'Dictionary%')))")
            .bulk()
    }
}

fn rs_id(address: Address) -> String {
    format!(" {address} ")
}

/// Reads result rows. Most share their time with the row before, so that is parsed once.
pub struct RowReader {
    clock_offset_ms: i64,
    /// Given where rows do not say which container they are from.
    container: Option<String>,
    time: (Vec<u8>, i64),
}

impl RowReader {
    pub fn new(database: &Database, clock_offset_ms: i64) -> Self {
        let container = database.containers().pop().filter(|_| database.topology != Topology::Root);
        Self { clock_offset_ms, container, time: (vec![], 0) }
    }

    /// The row, and whether the next one continues it.
    #[inline]
    pub fn read<'a>(&'a mut self, record: &'a Record) -> Result<(RedoRow<&'a [u8]>, bool)> {
        if self.time.0 != record.bytes(1) {
            self.time = (record.bytes(1).to_vec(), record.millis(1) - self.clock_offset_ms);
        }
        let address = match record.bytes(5) {
            [] => Address::ZERO,
            text => Address::parse(text)
                .ok_or_else(|| Stage::Oracle.stop(format!("RS_ID `{}` is of an unknown form", record.text(5))))?,
        };
        let row = RedoRow {
            origin: Origin {
                scn: record.scn(0)?,
                time_ms: self.time.1,
                address,
                ssn: record.number::<u64>(6)? as u32,
                row_id: RowId::parse(record.bytes(10)),
                thread: record.number(2)?,
                object: record.number(11)?,
            },
            xid: record.bytes(3).try_into().map(Xid).unwrap_or_default(),
            code: record.number(4)?,
            status: record.number(9)?,
            is_undo: record.is(8, "1"),
            container: self.container.as_ref().map_or(record.bytes(12), |name| name.as_bytes()),
            owner: record.bytes(13),
            table: record.bytes(14),
            user: record.bytes(15),
            info: record.bytes(16),
            edition: record.bytes(17),
            sql: record.bytes(18),
        };
        Ok((row, record.is(7, "1")))
    }
}
