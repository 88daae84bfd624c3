use std::time::Duration;

use redotap_sim::{Options, Topology};

use super::*;

fn shop() -> (Database, Session) {
    let database = Database::new(Options { version: 23, ..Options::default() });
    let session = database.application("SHOP", "ORCL");
    run(&session, "CREATE TABLE t (a VARCHAR2(5), b NUMBER(5), v NUMBER(6,2), CONSTRAINT pk PRIMARY KEY (a, b))
        INSERT INTO t SELECT CASE WHEN MOD(LEVEL, 2) = 0 THEN 'x' ELSE 'y' END, LEVEL, LEVEL * 0.125 FROM DUAL CONNECT BY LEVEL <= 6
        COMMIT");
    (database, session)
}

#[test]
fn queries_filter_order_and_aggregate() {
    let (_, shop) = shop();
    assert_eq!(
        lines(
            &shop,
            "SELECT a, b FROM t WHERE a > 'x' OR (a = 'x' AND b > '2') ORDER BY a, b OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY"
        ),
        ["x|6", "y|1"]
    );
    assert_eq!(
        lines(&shop, "SELECT TO_CHAR(v) FROM t WHERE (a, b) IN (('y', 1), ('x', 4), ('x', 5)) ORDER BY b DESC"),
        [".5", ".13"]
    );
    assert_eq!(
        lines(
            &shop,
            "SELECT COUNT(*), MIN(a), SUM(b) + 1 FROM t WHERE (b + 1) * 2 > 4 AND NOT a LIKE '\\_' ESCAPE '\\'"
        ),
        ["5|x|21"]
    );
    assert_eq!(
        lines(&shop, "SELECT 1 FROM DUAL WHERE '' IS NULL UNION ALL SELECT 2 FROM DUAL WHERE 1 NOT IN (2, NULL)"),
        ["1"]
    );
    assert_eq!(
        lines(
            &shop,
            "SELECT TO_CHAR(DATE '2026-03-01'), TO_CHAR(SYS_EXTRACT_UTC(TIMESTAMP '2026-03-01 01:00:00.5 +02:00'), 'YYYY-MM-DD\"T\"HH24.FF3') FROM DUAL"
        ),
        ["01-MAR-26|2026-02-28T23.500"]
    );
}

#[test]
fn what_oracle_refuses_is_refused() {
    let (_, shop) = shop();
    let long_list = format!("SELECT 1 FROM t WHERE b IN ({}0)", "1, ".repeat(1000));
    for (sql, code) in [
        ("SELECT xidslot FROM v$logmnr_contents", 904),
        ("SELECT 1 FROM v$logs", 942),
        ("SELECT 1 FROM t LIMIT 1", 933),
        ("SELECT 1 FROM t;", 933),
        ("SELECT 1 FROM t AS u", 933),
        ("SELECT 1 FROM t WHERE b = :1", 1008),
        (&long_list, 1795),
        ("SELECT group# FROM v$log JOIN v$logfile ON 1 = 1", 918),
        ("SELECT UPPER(data_default) FROM all_tab_cols", 932),
        ("INSERT INTO t VALUES ('x', 2, 0)", 1),
        ("UPDATE t SET v = 10000", 1438),
        ("UPDATE t SET a = NULL", 1407),
    ] {
        assert_eq!(error(&shop, sql), code, "{sql}");
    }
}

#[test]
fn every_view_answers() {
    let database = Database::new(Options { topology: Topology::cdb(&["PDB1"]), ..Options::default() });
    let session = miner(&database, ONLINE);
    for view in include_str!("../../src/views/columns.txt").lines().filter(|line| !line.starts_with(' ')) {
        lines(&session, &format!("SELECT * FROM {view}"));
    }
}

#[test]
fn flashback_reads_the_past_until_ddl_or_age_prevents_it() {
    let (database, shop) = shop();
    let scn = database.current_scn();
    let past = format!("SELECT COUNT(*) FROM t AS OF SCN {scn} WHERE a = 'x'");
    run(&shop, "UPDATE t SET a = 'z'\nCOMMIT");
    assert_eq!(lines(&shop, &past), ["3"]);
    run(&shop, "ALTER TABLE t ADD (w NUMBER DEFAULT 7)");
    assert_eq!(error(&shop, &past), 1466);
    assert_eq!(
        lines(&shop, &format!("SELECT column_name FROM dba_tab_cols AS OF SCN {scn} c WHERE c.table_name = 'T'")),
        ["A", "B", "V"]
    );
    assert_eq!(error(&shop, &format!("SELECT 1 FROM t AS OF SCN {}", scn + 1000)), 8181);
    database.advance_clock(Duration::from_secs(1000));
    assert_eq!(error(&shop, &past), 1555);
    assert_eq!(lines(&shop, &format!("SELECT SUM(w) FROM t AS OF SCN {}", database.current_scn())), ["42"]);
}

#[test]
fn keys_are_checked_after_the_statement_or_at_commit() {
    let (_, shop) = shop();
    run(
        &shop,
        "UPDATE t SET b = b + 2
        CREATE TABLE d (id NUMBER PRIMARY KEY DEFERRABLE INITIALLY DEFERRED)
        INSERT INTO d SELECT 1 FROM t",
    );
    assert_eq!(error(&shop, "COMMIT"), 2091);
}

#[test]
fn partitions_are_exchanged_and_dropped_tables_come_back() {
    let (database, shop) = shop();
    run(&shop, "CREATE TABLE p (id NUMBER PRIMARY KEY) PARTITION BY RANGE (id) INTERVAL (10) (PARTITION p0 VALUES LESS THAN (10)) ENABLE ROW MOVEMENT
        INSERT INTO p VALUES (1)
        INSERT INTO p VALUES (2)
        UPDATE p SET id = 35 WHERE id = 2
        CREATE TABLE s AS SELECT id + 4 id FROM p WHERE id = 1
        ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE s
        DROP TABLE p
        FLASHBACK TABLE p TO BEFORE DROP RENAME TO q");
    assert_eq!(lines(&shop, "SELECT id FROM q UNION ALL SELECT id FROM s ORDER BY 1"), ["1", "5", "35"]);
    assert_eq!(lines(&shop, "SELECT COUNT(*) FROM all_objects WHERE object_type = 'TABLE PARTITION'"), ["2"]);
    assert!(database.history().iter().any(|change| change.moved));
    shop.finish_redefinition("SHOP", "Q", "S").unwrap();
    assert_eq!(lines(&shop, "SELECT id FROM q"), ["1"]);
}

#[test]
fn editions_and_reservations_change_the_base_table() {
    let (database, shop) = shop();
    run(
        &shop,
        "CREATE TABLE stock (id NUMBER PRIMARY KEY, old VARCHAR2(9), new VARCHAR2(9), qty NUMBER RESERVABLE)
        CREATE EDITIONING VIEW ev AS SELECT id, old label, qty FROM stock
        CREATE EDITION e2 AS CHILD OF ora$base
        INSERT INTO ev VALUES (1, 'a', 10)
        COMMIT
        ALTER SESSION SET EDITION = e2
        CREATE OR REPLACE EDITIONING VIEW ev AS SELECT id, new label, qty FROM stock
        UPDATE ev SET label = 'b' WHERE label IS NULL
        UPDATE ev SET qty = qty - 3 WHERE id = 1",
    );
    assert_eq!(lines(&shop, "SELECT * FROM stock"), ["1|a|b|10"]);
    run(&shop, "ALTER DATABASE DEFAULT EDITION = e2");
    assert_eq!(lines(&database.application("SHOP", "ORCL"), "SELECT * FROM ev"), ["1|b|7"]);
}
