//! Each change is decoded with the table version that it was written under.

use redotap::schema::ChangeKind;
use redotap_rig::Rig;
use redotap_sim::Options;

use crate::story::{DICTIONARIES, Pace, Story, changes, history, play};

const T: &str = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY, a VARCHAR2(9))";
const PARTITIONED: &str = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY, a VARCHAR2(9)) PARTITION BY RANGE (id)
    (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN (20))";

#[test]
fn columns_are_added_renamed_widened_and_dropped() {
    Story::after(T).at_any_pace().tell(
        "INSERT INTO t VALUES (1, 'a'); COMMIT
         = c T A=a ID=1
         alter /* as typed */ table \"APP\" . T add (b number(3,1), c date)
         UPDATE t SET b = 1.5, c = DATE '2026-02-28'; COMMIT
         = u T A=a B=NULL C=NULL ID=1 -> A=a B=1.5 C=2026-02-28T00:00:00 ID=1
         ALTER TABLE t RENAME COLUMN a TO z
         ALTER TABLE t MODIFY b NUMBER(9,4)
         UPDATE t SET b = 1.2345; COMMIT
         = u T B=1.5 C=2026-02-28T00:00:00 ID=1 Z=a -> B=1.2345 C=2026-02-28T00:00:00 ID=1 Z=a
         ALTER TABLE t DROP (z, b)
         ALTER TABLE t ADD a NUMBER
         INSERT INTO t VALUES (2, NULL, 7); COMMIT
         = c T A=7 C=NULL ID=2
         ALTER TABLE t DROP COLUMN c",
    );
}

#[test]
fn only_declared_and_stored_columns_are_published() {
    Story::after(T).at_any_pace().tell(
        "ALTER TABLE t ADD (twice AS (id * 2), secret VARCHAR2(9) INVISIBLE, old NUMBER, last NUMBER)
         INSERT INTO t (id, a, secret, old, last) VALUES (1, 'a', 's', 5, 6); COMMIT
         = c T A=a ID=1 LAST=6 OLD=5 SECRET=s
         ALTER TABLE t SET UNUSED (old)
         alter table \"APP\".\"T\" add (SYS_STU0123456789ABCDEFGHIJK#$ as (id + last) virtual BY USER for statistics)
         UPDATE t SET last = 7; COMMIT
         = u T A=a ID=1 LAST=6 SECRET=s -> A=a ID=1 LAST=7 SECRET=s
         ALTER TABLE t DROP UNUSED COLUMNS
         ALTER TABLE t MODIFY secret VISIBLE
         DELETE FROM t; COMMIT
         = d T A=a ID=1 LAST=7 SECRET=s
         ALTER TABLE t ADD later DATE",
    );
}

#[test]
fn hidden_columns_from_before_capture_keep_their_places() {
    let setup = format!(
        "{T}; ALTER TABLE t ADD (twice AS (id * 2), old NUMBER); ALTER TABLE t SET UNUSED (old);
         ALTER TABLE t ADD guarded NUMBER DEFAULT 3; ALTER TABLE t ADD last NUMBER"
    );
    Story::after(&setup).at_any_pace().tell(
        "INSERT INTO t (id, a, last) VALUES (1, 'a', 9); COMMIT
         = c T A=a GUARDED=3 ID=1 LAST=9
         ALTER TABLE t DROP COLUMN a
         INSERT INTO t (id, guarded, last) VALUES (2, NULL, 8); COMMIT
         = c T GUARDED=NULL ID=2 LAST=8
         ALTER TABLE t ADD later DATE",
    );
}

#[test]
fn a_null_in_a_column_added_with_a_default_is_confirmed_against_the_table() {
    let script = "INSERT INTO t VALUES (1, 'old'); COMMIT
         = c T A=old ID=1
         ALTER TABLE t ADD (d NUMBER DEFAULT 7, n NUMBER DEFAULT 8 NOT NULL)
         INSERT INTO t VALUES (2, 'new', NULL, 0); COMMIT
         = c T A=new D=NULL ID=2 N=0
         UPDATE t SET a = 'x'; COMMIT
         = u T A=old D=7 ID=1 N=8 -> A=x D=7 ID=1 N=8
         = u T A=new D=NULL ID=2 N=0 -> A=x D=NULL ID=2 N=0
         DELETE FROM t; COMMIT
         = d T A=x D=7 ID=1 N=8
         = d T A=x D=NULL ID=2 N=0";
    Story::after(T).tell_and(script, |rig| assert_eq!(history(rig, |change| change.unlogged_rows), ["Alter T"]));
}

/// Both halves of the move show the default as NULL.
#[test]
fn a_row_that_moves_between_partitions_keeps_a_default_that_it_does_not_store() {
    let script = "INSERT INTO t VALUES (1, 'a'); COMMIT
         = c T A=a ID=1
         ALTER TABLE t ADD n NUMBER DEFAULT 8 NOT NULL
         UPDATE t SET id = 11; COMMIT
         = d T A=a ID=1 N=8
         = c T A=a ID=11 N=8";
    let setup = format!("{PARTITIONED} ENABLE ROW MOVEMENT");
    Story::after(&setup).tell(script);

    let script = "INSERT INTO t VALUES (1, 'a'); COMMIT
         = c T A=a ID=1
         ALTER TABLE t ADD d NUMBER DEFAULT 7
         INSERT INTO t VALUES (2, 'b', NULL); COMMIT; UPDATE t SET id = 12 WHERE id = 2; COMMIT
         = c T A=b D=NULL ID=2
         = d T A=b D=NULL ID=2
         = c T A=b D=NULL ID=12
         UPDATE t SET id = 11 WHERE id = 1; COMMIT
         = d T A=a D=7 ID=1
         = partial c T A=a ID=11";
    Story::after(&setup).tell_and(script, |rig| rig.assert_mirrored());
}

#[test]
fn a_default_added_before_capture_is_confirmed_too() {
    let setup = format!("{T}; INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ADD d NUMBER DEFAULT 7");
    Story::after(&setup).tell(
        "DELETE FROM t; COMMIT
         = d T A=a D=7 ID=1",
    );
}

#[test]
fn a_new_table_is_captured_from_its_first_row_if_it_matches() {
    let story = Story { settings: "capture.include = ['APP.IN*']", ..Story::after("").at_any_pace() };
    story.tell(
        "CREATE TABLE inside (id INTEGER PRIMARY KEY); CREATE TABLE outside (id INTEGER PRIMARY KEY)
         INSERT INTO inside VALUES (1); INSERT INTO outside VALUES (2); COMMIT
         = c INSIDE ID=1",
    );
}

#[test]
fn a_copy_is_captured_with_its_rows() {
    Story::after(T).tell(
        "INSERT INTO t VALUES (1, 'a'); COMMIT
         = c T A=a ID=1
         CREATE TABLE plain AS SELECT * FROM t
         = c PLAIN A=a ID=1
         CREATE TABLE computed AS SELECT id + 1 AS next, a FROM t
         = c COMPUTED A=a NEXT=2
         ALTER TABLE computed DROP COLUMN next",
    );
}

#[test]
fn a_renamed_table_goes_on_under_its_new_name() {
    let script = "INSERT INTO t VALUES (1, 'a'); COMMIT
         = c T A=a ID=1
         ALTER TABLE t RENAME TO u
         UPDATE u SET a = 'b'; COMMIT
         = u U A=a ID=1 -> A=b ID=1
         CREATE TABLE t (id NUMBER(9) PRIMARY KEY, other DATE)
         INSERT INTO t VALUES (2, NULL); COMMIT
         = c T ID=2 OTHER=NULL
         RENAME u TO v
         INSERT INTO v VALUES (3, 'c'); COMMIT
         = c V A=c ID=3";
    Story::after(T).at_any_pace().tell_and_repair(script, |rig| {
        assert_eq!(history(rig, |change| change.unlogged_rows), ["Alter T", "Alter U"]);
    });
}

#[test]
fn rows_of_dropped_tables_are_still_read() {
    let script = "INSERT INTO t VALUES (1, 'binned'); COMMIT
         = c T A=binned ID=1
         DROP TABLE t
         CREATE TABLE t (id NUMBER(9) PRIMARY KEY, b NUMBER)
         INSERT INTO t VALUES (2, 5); COMMIT
         = c T B=5 ID=2
         DROP TABLE t PURGE";
    Story::after(T).at_any_pace().tell_and(script, |rig| {
        assert_eq!(history(rig, |change| change.ddl.is_some()), ["Drop T", "Create T", "Drop T"]);
    });
}

#[test]
fn a_table_comes_back_from_the_recycle_bin() {
    let script = "INSERT INTO t VALUES (1, 'a'); COMMIT
         = c T A=a ID=1
         DROP TABLE t
         FLASHBACK TABLE t TO BEFORE DROP
         UPDATE t SET a = 'b'; COMMIT
         = u T A=a ID=1 -> A=b ID=1
         DROP TABLE t
         FLASHBACK TABLE t TO BEFORE DROP RENAME TO u
         INSERT INTO u VALUES (2, 'c'); COMMIT
         = c U A=c ID=2";
    Story::after(T).at_any_pace().tell_and_repair(script, |rig| {
        assert_eq!(history(rig, |change| change.unlogged_rows), ["Restore T", "Restore U"]);
    });
}

#[test]
fn a_table_dropped_before_capture_comes_back_too() {
    let script = "FLASHBACK TABLE t TO BEFORE DROP
         INSERT INTO t VALUES (2, 'b'); COMMIT
         = c T A=b ID=2";
    Story::after(&format!("{T}; INSERT INTO t VALUES (1, 'a'); DROP TABLE t")).tell_and_repair(script, |rig| {
        assert_eq!(history(rig, |change| change.unlogged_rows), ["Restore T"]);
    });
}

#[test]
fn moves_and_truncates_give_new_segments() {
    Story::after(T).at_any_pace().tell(
        "INSERT INTO t VALUES (1, 'a'); COMMIT
         = c T A=a ID=1
         ALTER TABLE t MOVE ONLINE
         UPDATE t SET a = 'b'; COMMIT
         = u T A=a ID=1 -> A=b ID=1
         TRUNCATE TABLE t
         = t T
         INSERT INTO t VALUES (1, 'c'); COMMIT
         = c T A=c ID=1",
    );
}

#[test]
fn partitions_come_and_go() {
    let script = "INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (11, 'b'); COMMIT
         = c T A=a ID=1
         = c T A=b ID=11
         ALTER TABLE t ADD PARTITION top VALUES LESS THAN (40)
         ALTER TABLE t SPLIT PARTITION top AT (30) INTO (PARTITION third, PARTITION fourth)
         INSERT INTO t VALUES (21, 'c'); INSERT INTO t VALUES (31, 'd'); COMMIT
         = c T A=c ID=21
         = c T A=d ID=31
         ALTER TABLE t MOVE PARTITION third ONLINE
         ALTER TABLE t TRUNCATE PARTITION high
         ALTER TABLE t DROP PARTITION low
         ALTER TABLE t DROP PARTITION fourth";
    Story::after(PARTITIONED).tell_and(script, |rig| {
        assert_eq!(history(rig, |change| change.unlogged_rows), ["Alter T"; 3]);
        rig.assert_mirrored();
    });
}

#[test]
fn interval_partitions_appear_with_no_statement() {
    let setup = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY) PARTITION BY RANGE (id) INTERVAL (10)
        (PARTITION low VALUES LESS THAN (10)) ENABLE ROW MOVEMENT";
    Story::after(setup).at_any_pace().tell(
        "INSERT INTO t VALUES (25); COMMIT
         = c T ID=25
         UPDATE t SET id = 45; COMMIT
         = d T ID=25
         = c T ID=45",
    );
}

#[test]
fn an_exchange_flags_both_tables_and_counts() {
    let mut rig =
        Rig::started(&format!("{PARTITIONED}; CREATE TABLE staged (id NUMBER(9) PRIMARY KEY, a VARCHAR2(9))"));
    rig.sql(
        "INSERT INTO t VALUES (1, 'out'); INSERT INTO staged VALUES (2, 'in'); COMMIT;
         ALTER TABLE t EXCHANGE PARTITION low WITH TABLE staged; UPDATE t SET a = 'changed'; COMMIT",
    );
    assert_eq!(changes(&mut rig), ["c T A=out ID=1", "c STAGED A=in ID=2", "u T A=in ID=2 -> A=changed ID=2"]);
    assert_eq!(history(&rig, |change| change.unlogged_rows), ["Alter T", "Alter STAGED"]);
    assert_eq!(rig.metric("redotap_unlogged_changes_total"), 2.0);
    rig.assert_mirrored();
}

#[test]
fn a_redefined_table_is_read_from_the_dictionary() {
    for (dictionary, include, is_behind) in DICTIONARIES
        .into_iter()
        .flat_map(|it| [(it, "APP.T", false), (it, "APP.T", true), (it, "APP.*", false), (it, "APP.*", true)])
    {
        let mut rig = Rig::new(Options::default(), &format!("{dictionary}capture.include = ['{include}']")).with(T);
        if is_behind {
            rig.stop();
        }
        rig.sql(
            "INSERT INTO t VALUES (1, 'a'); COMMIT;
             CREATE TABLE interim (b NUMBER, id NUMBER(9) PRIMARY KEY); INSERT INTO interim SELECT 5, id FROM t; COMMIT",
        );
        rig.app.finish_redefinition("APP", "T", "INTERIM").unwrap();
        rig.sql("INSERT INTO t VALUES (6, 2); COMMIT; DROP TABLE interim; INSERT INTO t VALUES (7, 3); COMMIT");
        if is_behind {
            rig.start();
        }
        let mut lines = changes(&mut rig);
        lines.retain(|line| line != "c INTERIM B=5 ID=1" || include == "APP.T");
        assert_eq!(lines, ["c T A=a ID=1", "c T B=6 ID=2", "c T B=7 ID=3"], "{dictionary}{include} {is_behind}");
        let is_flagged =
            |change: &redotap::schema::SchemaChange| change.kind == ChangeKind::Redefine && change.unlogged_rows;
        assert_eq!(history(&rig, is_flagged), ["Redefine T"]);
        rig.assert_mirrored();
    }
}

#[test]
fn the_first_transactions_after_a_redefinition_may_write_new_lobs_undo_and_commit_in_any_order() {
    let setup = format!(
        "{T}; CREATE TABLE other (id NUMBER(9) PRIMARY KEY);
         CREATE TABLE interim (body CLOB, id NUMBER(9) PRIMARY KEY)"
    );
    for dictionary in DICTIONARIES {
        let mut rig = Rig::new(Options::default(), dictionary).with(&setup);
        rig.app.finish_redefinition("APP", "T", "INTERIM").unwrap();
        let slow = rig.session();
        Rig::run_in(&slow, "INSERT INTO t VALUES ('slow', 1)");
        rig.sql(
            "INSERT INTO t VALUES (RPAD('x', 5000, 'x'), 2); SAVEPOINT s; INSERT INTO other VALUES (1);
             INSERT INTO t SELECT 'undone', LEVEL + 2 FROM DUAL CONNECT BY LEVEL <= 600;
             UPDATE t SET body = RPAD('y', 5000, 'y') WHERE id = 2; ROLLBACK TO s; COMMIT",
        );
        Rig::run_in(&slow, "COMMIT");
        assert_eq!(rig.assert_exact(), 2);
    }
}

/// A restart reads the transaction's rows again, when the catalog has moved past the DDL.
#[test]
fn a_table_is_dropped_or_renamed_while_a_transaction_that_undid_its_rows_is_open() {
    let setup = format!("{T}; CREATE TABLE gone (id NUMBER(9) PRIMARY KEY, body CLOB)");
    for ddl in ["DROP TABLE gone PURGE", "DROP TABLE gone; CREATE TABLE gone (other BLOB)", "RENAME gone TO away"] {
        let script = format!(
            "slow: INSERT INTO t VALUES (1, 'a'); SAVEPOINT s
             slow: INSERT INTO gone VALUES (1, RPAD('x', 5000, 'x')); ROLLBACK TO s
             {ddl}
             slow: COMMIT
             = c T A=a ID=1"
        );
        Story::after(&setup)
            .tell_and(&script, |rig| assert!(history(rig, |change| change.kind == ChangeKind::Redefine).is_empty()));
    }
}

#[test]
fn two_tables_swap_names_while_an_open_transaction_holds_the_restart_back() {
    let setup = format!("{T}; CREATE TABLE u (id NUMBER(9) PRIMARY KEY, b NUMBER); CREATE TABLE pin (id NUMBER)");
    let script = "slow: INSERT INTO pin VALUES (0)
         INSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (2, 2); COMMIT
         = c T A=a ID=1
         = c U B=2 ID=2
         RENAME t TO parked; RENAME u TO t; RENAME parked TO u
         INSERT INTO t VALUES (3, 3); INSERT INTO u VALUES (4, 'b'); COMMIT
         = c T B=3 ID=3
         = c U A=b ID=4
         slow: COMMIT
         = c PIN ID=0";
    Story::after(&setup).at_any_pace().tell_and_repair(script, |_| {});
}

#[test]
fn a_transaction_stays_open_across_ddl_on_another_table() {
    Story::after(&format!("{T}; CREATE TABLE u (id NUMBER(9) PRIMARY KEY)")).at_any_pace().tell(
        "slow: INSERT INTO t VALUES (1, 'a')
         ALTER TABLE u ADD b NUMBER
         slow: INSERT INTO u VALUES (2, 3); COMMIT
         = c T A=a ID=1
         = c U B=3 ID=2
         ALTER TABLE t DROP COLUMN a",
    );
}

/// The types of the copy's columns are in no statement, so only the dictionary has them.
#[test]
fn a_definition_is_taken_from_today_only_if_no_ddl_has_touched_it_since() {
    let copy = "INSERT INTO t VALUES (1, 'a'); CREATE TABLE c AS SELECT id + 1 AS next, a FROM t";
    let mut rig = Rig::started(T);
    play(&mut rig, copy, Pace::HoursBehind);
    assert_eq!(changes(&mut rig), ["c T A=a ID=1", "c C A=a NEXT=2"]);

    let mut rig = Rig::started(T);
    rig.stop();
    rig.sql(copy);
    rig.db.advance_clock(std::time::Duration::from_mins(1));
    rig.sql("ALTER TABLE c DROP COLUMN next");
    rig.db.advance_clock(std::time::Duration::from_hours(5));
    let message = rig.stopped().to_string();
    assert!(message.contains("the definition of APP.C") && message.contains("has changed since"), "{message}");
    assert_eq!(rig.published().lines(), ["c T A=a ID=1"]);
}
