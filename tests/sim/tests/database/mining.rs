use redotap_sim::{Logging, Options, Quirks, Topology};

use super::*;

const CHANGES: &str = "SELECT sql_redo FROM v$logmnr_contents WHERE operation_code IN (1, 2, 3) AND seg_owner <> 'SYS'";

fn built(options: Options) -> (Database, Session) {
    let database = Database::new(options);
    run(&database.connector().unwrap(), BUILD);
    let session = database.application("APP", &database.containers()[0]);
    run(&session, "CREATE TABLE t (id NUMBER PRIMARY KEY, name VARCHAR2(9), n NUMBER)");
    (database, session)
}

#[test]
fn calls_out_of_order_fail() {
    let database = Database::new(Options::default());
    let session = database.connector().unwrap();
    assert_eq!(error(&session, "BEGIN DBMS_LOGMNR.END_LOGMNR; END;"), 1307);
    assert_eq!(error(&session, &start(ONLINE)), 1292);
    let session = lister(&database);
    assert_eq!(error(&session, CHANGES), 1306);
    assert_eq!(error(&session, &start(REDO)), 1371);
    assert_eq!(error(&session, &start("16 + 8")), 1298);
    assert_eq!(error(&session, "BEGIN DBMS_LOGMNR.START_LOGMNR(STARTSCN => 1); END;"), 1291);
}

#[test]
fn key_logging_and_undo_shape_the_text() {
    let (database, app) =
        built(Options { logging: Logging::PrimaryKey, topology: Topology::cdb(&["PDB1"]), ..Options::default() });
    run(
        &app,
        "INSERT INTO t VALUES (1, 'it''s', 0.5)\nSAVEPOINT s\nUPDATE t SET n = NULL\nROLLBACK TO s\nDELETE FROM t\nCOMMIT",
    );
    assert_eq!(
        lines(&miner(&database, REDO), CHANGES),
        [
            r#"insert into "APP"."T"("ID","NAME","N") values ('1','it''s','.5');"#,
            r#"update "APP"."T" set "N" = NULL where "ID" = '1' and "N" = '.5';"#,
            r#"update "APP"."T" set "N" = '.5';"#,
            r#"delete from "APP"."T" where "ID" = '1' and "NAME" = 'it''s' and "N" = '.5';"#,
        ]
    );
    assert_eq!(database.history().len(), 2);
}

#[test]
fn the_online_catalog_knows_only_the_present() {
    let (database, app) = built(Options::default());
    run(&app, "INSERT INTO t VALUES (1, 'hi', NULL)\nALTER TABLE t RENAME TO u");
    assert_eq!(
        lines(&miner(&database, ONLINE), CHANGES),
        [r#"insert into "APP"."U"("ID","NAME","N") values ('1','hi',NULL);"#]
    );
    run(&app, "ALTER TABLE u DROP COLUMN name");
    assert_eq!(
        lines(&miner(&database, ONLINE), CHANGES),
        [r#"insert into "APP"."U"("COL 1","COL 2") values (HEXTORAW('c102'),HEXTORAW('6869'));"#]
    );
    run(&app, "DROP TABLE u PURGE");
    assert!(lines(&miner(&database, ONLINE), CHANGES)[0].contains(r#""UNKNOWN"."OBJ# "#));
    assert!(lines(&miner(&database, REDO), CHANGES)[0].contains(r#""APP"."T"("ID""#));
}

#[test]
fn rows_in_a_private_strand_appear_late_with_their_old_scns() {
    let (database, app) =
        built(Options { quirks: Quirks { late_rows: 1.0, ..Quirks::default() }, ..Options::default() });
    run(&app, "INSERT INTO t (id) VALUES (1)");
    let bound = lines(&database.connector().unwrap(), "SELECT last_redo_change# - 1 FROM v$thread").remove(0);
    let below = format!("{CHANGES} AND scn <= {bound}");
    assert!(lines(&miner(&database, REDO), &below).is_empty());
    run(&app, "COMMIT");
    assert_eq!(lines(&miner(&database, REDO), &below).len(), 1);
}

#[test]
fn a_large_value_comes_in_pieces_and_ends_with_its_rowid() {
    let (database, app) = built(Options::default());
    run(
        &app,
        "CREATE TABLE l (id NUMBER PRIMARY KEY, c CLOB, x XMLTYPE, s VARCHAR2(9000))
        INSERT INTO l VALUES (1, RPAD('a', 2000, 'a'), XMLTYPE('<a/>'), 'short')
        UPDATE l SET c = RPAD('b', 1990, 'b'), s = RPAD('c', 5000, 'c')
        COMMIT",
    );
    let sql = "SELECT operation_code || CASE WHEN row_id = 'AAAAAAAAAAAAAAAAAA' THEN 'P' ELSE 'R' END FROM v$logmnr_contents WHERE table_name = 'L' AND operation_code <> 5";
    assert_eq!(
        lines(&miner(&database, REDO), sql).join(" "),
        "1P 9P 10P 10P 68P 70P 71P 3R 9P 10P 10P 11P 91P 92P 92P 93P 0R"
    );
}

#[test]
fn an_array_insert_shares_one_address_and_is_undone_forwards() {
    let (database, app) = built(Options::default());
    run(&app, "INSERT INTO t (id) SELECT LEVEL FROM DUAL CONNECT BY LEVEL <= 3\nROLLBACK");
    let session = miner(&database, REDO);
    let select = |columns, code| {
        lines(&session, &format!("SELECT {columns} FROM v$logmnr_contents WHERE operation_code = {code}"))
    };
    assert_eq!(select("DISTINCT scn, rs_id", 1).len(), 1);
    assert_eq!(select("ssn", 1), ["0", "1", "2"]);
    assert_eq!(select("row_id", 1), select("row_id", 2));
}
