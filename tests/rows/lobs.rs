//! LOBs, XML and extended strings: one event a statement, with savepoint undo.

use redotap_rig::Rig;
use redotap_sim::{LogSize, Options};

use crate::story::{DICTIONARIES, Story, assert_stops, changes};

const T: &str = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY, a VARCHAR2(9), body CLOB)";

fn call(rig: &Rig, id: u32, call: &str) {
    let block =
        format!("DECLARE l CLOB; BEGIN SELECT body INTO l FROM t WHERE id = {id} FOR UPDATE; DBMS_LOB.{call}; END;");
    rig.app.execute(&block, &[]).unwrap();
}

#[test]
fn every_large_type_gives_one_event_a_statement_and_is_undone_whole() {
    let text: fn(usize) -> String = |length| format!("RPAD('é''', {length}, '漢x')");
    let blob: fn(usize) -> String = |length| format!("HEXTORAW('{}')", "fe".repeat(length));
    let xml: fn(usize) -> String = |length| format!("XMLTYPE('<a>{}</a>')", "é".repeat(length));
    let kinds = [("CLOB", text), ("NCLOB", text), ("VARCHAR2(32767)", text), ("BLOB", blob), ("XMLTYPE", xml)];
    for (dictionary, (kind, value)) in DICTIONARIES.into_iter().flat_map(|it| kinds.map(|kind| (it, kind))) {
        let setup = format!("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, a NUMBER, body {kind})");
        let mut rig = Rig::new(Options::default(), dictionary).with(&setup);
        let [small, large, larger] = [5, 5000, 9000].map(value);
        rig.sql(&format!(
            "INSERT INTO t VALUES (1, 0, {large}); INSERT INTO t VALUES (2, 0, NULL); COMMIT;
             UPDATE t SET a = 1; SAVEPOINT s; UPDATE t SET body = {larger}; INSERT INTO t VALUES (3, 0, {large})"
        ));
        rig.catch_up();
        rig.restart();
        rig.sql(&format!(
            "ROLLBACK TO s; UPDATE t SET body = {larger}, a = 2; UPDATE t SET body = {large};
             UPDATE t SET body = {small}; UPDATE t SET body = NULL; DELETE FROM t; COMMIT"
        ));
        assert_eq!(rig.assert_exact(), 14, "{kind}");
    }
}

#[test]
fn an_unchanged_lob_is_read_from_the_table_and_an_old_one_is_unavailable() {
    let script = "UPDATE t SET a = 'b'; COMMIT
         = u T A=a ID=1 -> A=b BODY=kept ID=1
         UPDATE t SET id = 2; COMMIT
         = d T A=b ID=1
         = c T A=b BODY=kept ID=2
         UPDATE t SET body = EMPTY_CLOB(); COMMIT; UPDATE t SET a = 'c'; COMMIT
         = u T A=b ID=2 -> A=b BODY= ID=2
         = u T A=b ID=2 -> A=c BODY= ID=2";
    Story::after(&format!("{T}; INSERT INTO t VALUES (1, 'a', 'kept'); COMMIT")).tell_and(script, |rig| {
        assert_eq!(rig.published().events[0].envelope["unavailable"], serde_json::json!(["before.BODY"]));
    });
}

#[test]
fn a_rollback_between_two_calls_undoes_only_the_later() {
    for storage in ["", "ORGANIZATION INDEX"] {
        let mut rig = Rig::started(&format!("{T} {storage}; INSERT INTO t VALUES (1, 'a', 'base'); COMMIT"));
        call(&rig, 1, "WRITEAPPEND(l, 5, ' kept')");
        rig.sql("SAVEPOINT s");
        call(&rig, 1, "WRITEAPPEND(l, 5, ' lost')");
        call(&rig, 1, "TRIM(l, 2)");
        rig.sql("ROLLBACK TO s; UPDATE t SET a = 'b'; SAVEPOINT s; UPDATE t SET body = 'lost'; ROLLBACK TO s; COMMIT");
        assert_eq!(rig.lines(), ["u T A=a ID=1 -> A=a BODY=base kept ID=1", "u T A=a ID=1 -> A=b BODY=base kept ID=1"]);
    }
}

#[test]
fn calls_that_fill_an_empty_lob_are_part_of_its_insert() {
    let mut rig = Rig::started(T);
    rig.sql("INSERT INTO t VALUES (1, 'a', EMPTY_CLOB())");
    call(&rig, 1, "WRITE(l, 11, 1, 'hello there')");
    call(&rig, 1, "ERASE(l, 2, 2)");
    call(&rig, 1, "TRIM(l, 5)");
    rig.sql("INSERT INTO t VALUES (2, 'a', 'full')");
    call(&rig, 2, "WRITEAPPEND(l, 2, 'er')");
    rig.sql("COMMIT");
    let expected = ["c T A=a BODY=h  lo ID=1", "c T A=a BODY=full ID=2", "u T A=a ID=2 -> A=a BODY=fuller ID=2"];
    assert_eq!(rig.lines(), expected);
}

/// Logs are so small that one ends inside the statement, and the other transaction begins in the next.
#[test]
fn a_restart_never_reads_half_of_a_statement_that_was_undone() {
    for records in 5..10 {
        let options = Options { log_size: LogSize::Records(records), ..Options::default() };
        let mut rig = Rig::new(options, "oracle.archived_only = true")
            .with("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, body VARCHAR2(32767))");
        let other = rig.session();
        rig.sql("SAVEPOINT s; INSERT INTO t VALUES (1, RPAD('x', 30000, 'x'))");
        rig.wait_until("the statement's start is read", |rig| rig.metric("redotap_open_transactions") > 0.0);
        Rig::run_in(&other, "INSERT INTO t VALUES (2, 'b')");
        rig.sql("ROLLBACK TO s");
        let undone = rig.db.current_scn();
        rig.db.switch_logs();
        rig.wait_until("the undo is read", |rig| {
            let report = rig.running().monitor.report();
            report.database_scn.zip(report.lag_scn).is_some_and(|(now, lag)| now.0 - lag >= undone)
        });
        rig.stop();
        rig.sql("INSERT INTO t VALUES (3, 'c'); COMMIT");
        Rig::run_in(&other, "COMMIT");
        rig.config.oracle.archived_only = false;
        rig.start();
        assert_eq!(rig.assert_exact(), 2);
    }
}

/// After later DDL the online catalog shows a LOB's fragments with no text.
#[test]
fn lobs_that_the_online_catalog_hides_are_read_afresh() {
    let behind = |settings: &str| {
        let mut rig = Rig::new(Options::default(), &format!("{}{settings}", DICTIONARIES[1])).with(T);
        rig.sql("INSERT INTO t VALUES (1, 'a', 'first'); COMMIT");
        rig.catch_up();
        rig.stop();
        call(&rig, 1, "WRITEAPPEND(l, 1, '!')");
        rig.sql("INSERT INTO t VALUES (2, 'b', RPAD('x', 5000, 'x')); ALTER TABLE t ADD later DATE");
        rig
    };
    let mut rig = behind("");
    rig.start();
    assert_eq!(changes(&mut rig), ["c T A=a BODY=first ID=1", "partial u T", "partial c T A=b ID=2"]);
    rig.assert_mirrored();
    assert_stops(&mut behind("capture.incomplete = 'stop'"), "", &["APP.T", "ROWID", "dictionary = \"redo\""]);
}

fn with_small_topic(settings: &str) -> Rig {
    let rig = Rig::new(Options::default(), settings);
    rig.kafka.set_topic("redotap.APP.T", 1, &[("max.message.bytes", "5000")]);
    rig.with(T)
}

const TOO_LARGE: &str =
    "INSERT INTO t VALUES (1, 'a', 'fits'); COMMIT; INSERT INTO t VALUES (2, 'b', RPAD('x', 6000, 'x')); COMMIT";

#[test]
fn an_oversize_record_stops_with_table_rowid_and_remedy_until_the_limit_is_raised() {
    let mut rig = with_small_topic("");
    assert_stops(&mut rig, TOO_LARGE, &["APP.T", "ROWID AAA", "max.message.bytes", "capture.oversize"]);
    assert_eq!(rig.published().lines(), ["c T A=a BODY=fits ID=1"]);
    rig.kafka.set_topic("redotap.APP.T", 1, &[("max.message.bytes", "9000")]);
    rig.start();
    assert_eq!(rig.assert_exact(), 2);
}

#[test]
fn a_value_above_32_mib_is_oversize_whatever_the_topic_takes() {
    let started = |settings| {
        let rig = Rig::new(Options::default(), settings);
        rig.kafka.set_topic("redotap.APP.T", 1, &[("max.message.bytes", "100000000")]);
        let rig = rig.with("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, body BLOB)");
        rig.sql("INSERT INTO t VALUES (1, EMPTY_BLOB())");
        let block = "DECLARE l BLOB; BEGIN SELECT body INTO l FROM t WHERE id = 1 FOR UPDATE;
            DBMS_LOB.WRITE(l, 1, 33554433, HEXTORAW('01')); END;";
        rig.app.execute(block, &[]).unwrap();
        rig
    };
    assert_stops(&mut started(""), "COMMIT", &["APP.T", "longer than 32 MiB"]);
    let mut rig = started("capture.oversize = 'omit'");
    rig.sql("COMMIT");
    assert_eq!(rig.lines(), ["c T ID=1"]);
}

#[test]
fn by_setting_an_oversize_column_is_listed_as_unavailable() {
    let mut rig = with_small_topic("capture.oversize = 'omit'");
    rig.sql(TOO_LARGE);
    assert_eq!(rig.lines(), ["c T A=a BODY=fits ID=1", "c T A=b ID=2"]);
    assert_eq!(rig.published().events[1].envelope["unavailable"], serde_json::json!(["after.BODY"]));
    assert_eq!(rig.metric("redotap_oversize_records_total"), 1.0);
}

#[test]
fn statements_on_a_table_purged_since_still_end_where_they_did() {
    let mut rig = Rig::new(Options::default(), "oracle.dictionary = 'online'")
.with("CREATE TABLE p (id NUMBER(9) PRIMARY KEY, n NUMBER, body CLOB); INSERT INTO p SELECT LEVEL, 0, NULL FROM DUAL CONNECT BY LEVEL <= 2; COMMIT");
    rig.sql("UPDATE p SET body = RPAD('a', 3000, 'a'); COMMIT");
    rig.catch_up();
    rig.stop();
    rig.sql("UPDATE p SET n = 1, body = RPAD('b', 3000, 'b') WHERE id = 1; UPDATE p SET body = RPAD('c', 3000, 'c') WHERE id = 2");
    rig.sql("COMMIT; DROP TABLE p PURGE");
    rig.start();
    rig.assert_exact();
    assert_eq!(rig.published().partial.len(), 2);
}
