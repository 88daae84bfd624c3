//! Tests of the simulator itself.

mod mining;
mod sql;
mod trouble;
mod workload;

use redotap_sim::{Database, Session, Value};

const REDO: &str = "DBMS_LOGMNR.DICT_FROM_REDO_LOGS + DBMS_LOGMNR.DDL_DICT_TRACKING + DBMS_LOGMNR.NO_ROWID_IN_STMT";
const ONLINE: &str = "DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG + DBMS_LOGMNR.NO_ROWID_IN_STMT";
const BUILD: &str = "BEGIN SYS.DBMS_LOGMNR_D.BUILD(OPTIONS => SYS.DBMS_LOGMNR_D.STORE_IN_REDO_LOGS); END;";
const FORMATS: &str = "ALTER SESSION SET NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS' TIME_ZONE = '+00:00' \
    NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9' NLS_TIMESTAMP_TZ_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM'";

/// Runs a statement on each line.
#[track_caller]
fn run(session: &Session, script: &str) {
    for sql in script.lines().map(str::trim) {
        if let Err(error) = session.execute(sql, &[]) {
            panic!("{error}\n{sql}");
        }
    }
}

/// Each row's values, joined by bars.
#[track_caller]
fn lines(session: &Session, sql: &str) -> Vec<String> {
    let line =
        |row: &Vec<Value>| row.iter().map(|value| value.text().unwrap_or_default()).collect::<Vec<_>>().join("|");
    session.rows(sql, &[]).unwrap().iter().map(line).collect()
}

#[track_caller]
fn error(session: &Session, sql: &str) -> u32 {
    let result =
        if sql.starts_with("SELECT") { session.rows(sql, &[]).map(drop) } else { session.execute(sql, &[]).map(drop) };
    result.unwrap_err().code
}

fn add_log(session: &Session, name: &str) {
    let sql = "BEGIN SYS.DBMS_LOGMNR.ADD_LOGFILE(LOGFILENAME => :1, OPTIONS => SYS.DBMS_LOGMNR.ADDFILE); END;";
    session.execute(sql, &[name.into()]).unwrap();
}

fn start(options: &str) -> String {
    format!("BEGIN DBMS_LOGMNR.START_LOGMNR(OPTIONS => {options}); END;")
}

/// A connector session that has listed every log that is left.
fn lister(database: &Database) -> Session {
    let session = database.connector().unwrap();
    run(&session, FORMATS);
    let logs = "SELECT name FROM v$archived_log WHERE dest_id = 1 AND status = 'A' UNION ALL \
        SELECT f.member FROM v$log l JOIN v$logfile f ON f.group# = l.group# WHERE l.archived = 'NO'";
    lines(&session, logs).iter().for_each(|name| add_log(&session, name));
    session
}

fn miner(database: &Database, options: &str) -> Session {
    let session = lister(database);
    run(&session, &start(options));
    session
}
