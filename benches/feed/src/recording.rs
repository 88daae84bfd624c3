//! A recording, as the rows of `V$LOGMNR_CONTENTS` on the wire.

use std::collections::HashMap;
use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::iter::repeat_n;
use std::path::Path;

use redotap_sim::{Scn, Session};
use serde_json::Value;

use crate::proxy::{Query, Rows, put_bytes, put_null, put_number};

/// What redotap's mining query selects.
const COLUMNS: &str = "SCN, TO_CHAR(TIMESTAMP), THREAD#, XID, OPERATION_CODE, RS_ID, SSN, CSF, ROLLBACK, STATUS, ROW_ID, \
    DATA_OBJ#, SRC_CON_NAME, SEG_OWNER, TABLE_NAME, USERNAME, INFO, EDITION_NAME, SQL_REDO";

#[derive(Default)]
pub struct Recording {
    rows: Vec<Row>,
}

struct Row {
    scn: Scn,
    cells: Box<[u8]>,
    times: usize,
}

impl Recording {
    /// Its tables are created now, and its rows take on their object ids.
    pub fn read(path: &Path, inserts_times: usize, owner: &Session) -> Result<Self, Box<dyn Error>> {
        let (mut recording, mut cells, mut objects) = (Self::default(), vec![], HashMap::new());
        let columns = COLUMNS.replace("TO_CHAR(TIMESTAMP)", "TIMESTAMP");
        let columns: Vec<_> = columns.split(", ").collect();
        for line in BufReader::new(File::open(path)?).lines() {
            let mut row: Value = serde_json::from_str(&line?)?;
            if row["OPERATION"] == "DDL" {
                objects.insert(row["DATA_OBJ#"].as_u64(), create(&row, owner)?);
                continue;
            }
            row["DATA_OBJ#"] = objects.get(&row["DATA_OBJ#"].as_u64()).copied().unwrap_or(0).into();
            cells.clear();
            for &column in &columns {
                match &row[column] {
                    Value::String(hex) if column == "XID" => put_bytes(&const_hex::decode(hex)?, &mut cells),
                    Value::String(text) => put_bytes(text.as_bytes(), &mut cells),
                    Value::Number(number) => put_number(number.as_i128().ok_or("a fraction")?.into(), &mut cells),
                    _ => put_null(&mut cells),
                }
            }
            recording.rows.push(Row {
                scn: row["SCN"].as_u64().ok_or("a row has no SCN")?,
                cells: cells[..].into(),
                times: if row["OPERATION"] == "INSERT" { inserts_times } else { 1 },
            });
        }
        Ok(recording)
    }

    /// The first and the last.
    pub fn scns(&self) -> (Scn, Scn) {
        let scn = |row: Option<&Row>| row.map_or(1, |row| row.scn);
        (scn(self.rows.first()), scn(self.rows.last()))
    }

    /// If this is the mining query. Of its conditions only the range of SCNs applies.
    pub fn rows(&self, query: &Query) -> Option<Rows<'_>> {
        let (after, through) = (query.bound_after("(SCN > ")?, query.bound_after(" SCN <= ")?);
        assert!(query.sql.starts_with(&format!("SELECT {COLUMNS} FROM")), "the mining query has other columns");
        let [start, end] = [after, through].map(|scn| self.rows.partition_point(|row| row.scn <= scn));
        let mut rows = self.rows[start..end.max(start)].iter().flat_map(|row| repeat_n(&row.cells, row.times));
        Some(Box::new(move |out| rows.next().map(|cells| out.extend_from_slice(cells)).is_some()))
    }
}

/// Returns the table's object id.
fn create(row: &Value, owner: &Session) -> Result<u64, Box<dyn Error>> {
    let [sql, table] = ["SQL_REDO", "TABLE_NAME"].map(|column| row[column].as_str().unwrap_or_default());
    owner.execute(sql.trim_end_matches(';'), &[])?;
    let found = owner.rows("SELECT OBJECT_ID FROM ALL_OBJECTS WHERE OBJECT_NAME = :1", &[table.into()])?;
    Ok(found.first().and_then(|object| object[0].as_u64()).ok_or("the DDL creates no table")?)
}
