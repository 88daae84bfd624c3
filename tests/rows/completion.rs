//! Whole rows from key-only logging.

use redotap_rig::Rig;
use redotap_sim::{Logging, Options};

use crate::story::{Pace, Story, assert_stops, changes, play};

const T: &str = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY, a NUMBER, b NUMBER, c NUMBER);
    INSERT INTO t VALUES (1, 0, 0, NULL); COMMIT";

fn started(settings: &str, setup: &str) -> Rig {
    Rig::new(Options { logging: Logging::PrimaryKey, ..Options::default() }, settings).with(setup)
}

#[test]
fn each_statement_is_exact_though_the_row_has_changed_since() {
    Story::after(T).with_keys_logged().tell(
        "UPDATE t SET a = 1; UPDATE t SET b = 1; SAVEPOINT s; UPDATE t SET c = 9; ROLLBACK TO s
         UPDATE t SET a = 2; COMMIT
         = u T A=0 B=0 C=NULL ID=1 -> A=1 B=0 C=NULL ID=1
         = u T A=1 B=0 C=NULL ID=1 -> A=1 B=1 C=NULL ID=1
         = u T A=1 B=1 C=NULL ID=1 -> A=2 B=1 C=NULL ID=1
         other: UPDATE t SET c = 3; DELETE FROM t; INSERT INTO t VALUES (1, 7, 7, 7); UPDATE t SET a = 8; COMMIT
         = u T A=2 B=1 C=NULL ID=1 -> A=2 B=1 C=3 ID=1
         = d T A=2 B=1 C=3 ID=1
         = c T A=7 B=7 C=7 ID=1
         = u T A=7 B=7 C=7 ID=1 -> A=8 B=7 C=7 ID=1",
    );
}

#[test]
fn a_row_that_another_changed_after_the_transaction_began_is_read_as_it_was_then() {
    Story::after(T).with_keys_logged().tell(
        "slow: INSERT INTO t VALUES (2, 0, 0, 0)
         UPDATE t SET b = 5 WHERE id = 1; COMMIT
         = u T A=0 B=0 C=NULL ID=1 -> A=0 B=5 C=NULL ID=1
         slow: UPDATE t SET a = 6 WHERE id = 1; COMMIT
         = c T A=0 B=0 C=0 ID=2
         = u T A=0 B=5 C=NULL ID=1 -> A=6 B=5 C=NULL ID=1",
    );
}

#[test]
fn a_row_is_not_completed_from_a_table_that_has_taken_the_name() {
    let mut rig = started("", &format!("{T}; CREATE TABLE u (id NUMBER(9) PRIMARY KEY, a NUMBER, b NUMBER, c NUMBER)"));
    let script =
        "INSERT INTO u VALUES (1, 0, 9, 9); COMMIT; UPDATE t SET a = 1; COMMIT; RENAME t TO old; RENAME u TO t";
    play(&mut rig, script, Pace::Behind);
    assert_eq!(changes(&mut rig), ["c U A=0 B=9 C=9 ID=1", "partial u T A=0 ID=1 -> A=1 ID=1"]);
    rig.assert_mirrored();
}

#[test]
fn rows_are_read_in_batches_by_a_key_of_any_type() {
    let mut rig = started(
        "",
        "CREATE TABLE t (n NUMBER, c CHAR(5), d DATE, s TIMESTAMP(9), r RAW(2), u NVARCHAR2(5), a NUMBER, b NUMBER,
             PRIMARY KEY (n, c, d, s, r, u));
         INSERT INTO t SELECT LEVEL - 0.5, 'it''s', DATE '0044-03-15', TIMESTAMP '2026-01-01 00:00:00.000000001',
             HEXTORAW('00ff'), N'漢', 0, LEVEL FROM DUAL CONNECT BY LEVEL <= 600;
         COMMIT",
    );
    rig.sql("UPDATE t SET a = 1; UPDATE t SET a = 2; COMMIT");
    assert_eq!(rig.assert_exact(), 1200);
    assert_eq!(rig.metric("redotap_row_lookups_total"), 3.0);
}

#[test]
fn logged_images_list_what_they_lack() {
    let mut rig = started("capture.row_images = 'logged'", T);
    rig.sql("UPDATE t SET a = 1; COMMIT");
    assert_eq!(rig.lines(), ["u T A=0 ID=1 -> A=1 ID=1"]);
    let unavailable = &rig.published().events[0].envelope["unavailable"];
    assert_eq!(*unavailable, serde_json::json!(["before.B", "before.C", "after.B", "after.C"]));
    assert_eq!(rig.metric("redotap_row_lookups_total"), 0.0);
}

#[test]
fn what_oracle_can_no_longer_show_is_never_guessed() {
    let mut rig = started("", T);
    play(&mut rig, "UPDATE t SET a = 1; COMMIT", Pace::HoursBehind);
    assert_eq!(changes(&mut rig), ["partial u T A=0 ID=1 -> A=1 ID=1"]);
    rig.assert_mirrored();

    let mut rig = started("capture.incomplete = 'stop'", T);
    rig.stop();
    assert_stops(&mut rig, "UPDATE t SET a = 1; COMMIT; TRUNCATE TABLE t", &["APP.T", "ORA-01466"]);
    assert!(rig.published().in_order().is_empty());
}
