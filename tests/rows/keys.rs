//! Keyless tables, keys that shift, and DDL on key columns.

use redotap_rig::Rig;
use redotap_sim::Options;
use serde_json::json;

use crate::story::{Pace, Story, assert_stops, changes, play};

const T: &str = "CREATE TABLE t (id NUMBER(9) CONSTRAINT t_pk PRIMARY KEY, a VARCHAR2(9) NOT NULL)";

/// A heap, an index-organized table and one whose rows move between partitions, under both levels of logging.
fn with_each_storage(rows: &str, tell: impl Fn(Story)) {
    for storage in ["", "ORGANIZATION INDEX", "PARTITION BY HASH (id) PARTITIONS 3 ENABLE ROW MOVEMENT"] {
        eprintln!("{storage}");
        let setup = format!("{T} {storage}; {rows}; COMMIT");
        tell(Story::after(&setup));
        tell(Story::after(&setup).with_keys_logged());
    }
}

#[test]
fn the_old_holder_of_a_key_is_deleted_before_the_new_one_is_created() {
    with_each_storage("INSERT INTO t VALUES (1, 'x'); INSERT INTO t VALUES (2, 'y')", |story| {
        story.tell(
            "UPDATE t SET id = id + 1; UPDATE t SET id = 5 - id; UPDATE t SET a = 'z' WHERE id = 3; COMMIT
             = d T A=x ID=1
             = d T A=y ID=2
             = c T A=x ID=2
             = c T A=y ID=3
             = d T A=x ID=2
             = d T A=y ID=3
             = c T A=x ID=3
             = c T A=y ID=2
             = u T A=x ID=3 -> A=z ID=3",
        );
    });
}

/// In an index-organized table the redo of these two is the same.
#[test]
fn a_shift_of_equal_rows_is_told_from_one_row_that_moves_twice() {
    with_each_storage("INSERT INTO t VALUES (1, 'x'); INSERT INTO t VALUES (2, 'x')", |story| {
        story.tell(
            "UPDATE t SET id = id + 1; COMMIT
             = d T A=x ID=1
             = d T A=x ID=2
             = c T A=x ID=2
             = c T A=x ID=3
             UPDATE t SET id = 4 WHERE id = 3; UPDATE t SET id = 5 WHERE id = 4; COMMIT
             = d T A=x ID=3
             = c T A=x ID=4
             = d T A=x ID=4
             = c T A=x ID=5",
        );
    });
}

#[test]
fn a_long_shift_leaves_every_row() {
    with_each_storage("", |story| {
        let mut rig = Rig::new(story.options, "").with(story.setup);
        rig.sql("INSERT INTO t SELECT LEVEL, 'x' FROM DUAL CONNECT BY LEVEL <= 300; COMMIT");
        rig.sql("UPDATE t SET id = id + 1; UPDATE t SET id = 303 - id; COMMIT");
        assert_eq!(rig.assert_exact(), 1500);
        rig.assert_mirrored();
        assert!(rig.metric("redotap_row_lookups_total") < 10.0);
    });
}

#[test]
fn a_shift_that_oracle_can_no_longer_explain_still_ends_in_the_right_rows() {
    with_each_storage("", |story| {
        let mut rig = Rig::new(story.options, "").with(story.setup);
        rig.sql("INSERT INTO t SELECT LEVEL, 'x' FROM DUAL CONNECT BY LEVEL <= 3; COMMIT");
        play(&mut rig, "UPDATE t SET id = id + 1; COMMIT", Pace::HoursBehind);
        rig.assert_mirrored();
    });
}

#[test]
fn a_deferred_key_is_taken_statements_before_it_is_given_up() {
    let setup = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY INITIALLY DEFERRED, a VARCHAR2(9), b NUMBER);
        INSERT INTO t VALUES (1, 'old', 1); COMMIT";
    for story in [Story::after(setup), Story::after(setup).with_keys_logged()] {
        story.tell(
            "INSERT INTO t VALUES (1, 'new', 2); UPDATE t SET a = 'newer' WHERE b = 2; UPDATE t SET b = 3 WHERE b = 1
             DELETE FROM t WHERE b = 3; COMMIT
             = u T A=old B=1 ID=1 -> A=old B=3 ID=1
             = d T A=old B=3 ID=1
             = c T A=new B=2 ID=1
             = u T A=new B=2 ID=1 -> A=newer B=2 ID=1",
        );
    }
}

#[test]
fn a_row_that_visits_a_deferred_key_does_not_erase_its_holder() {
    let mut rig = Rig::started("CREATE TABLE t (id NUMBER(9) PRIMARY KEY INITIALLY DEFERRED, a VARCHAR2(9))");
    rig.sql("INSERT INTO t VALUES (1, 'stays'); COMMIT");
    rig.sql("INSERT INTO t VALUES (1, 'visits'); UPDATE t SET id = 2 WHERE a = 'visits'; UPDATE t SET id = 3 WHERE id = 2; COMMIT");
    let visit = ["c T A=visits ID=1", "c T A=visits ID=2", "d T A=visits ID=2", "c T A=visits ID=3"];
    assert_eq!(rig.lines(), [&["c T A=stays ID=1"], &visit[..], &["r T A=stays ID=1"]].concat());
    assert_eq!(Vec::from_iter(rig.published().partial.iter().map(|event| event.line())), ["d T A=visits ID=1"]);
}

#[test]
fn the_halves_of_a_key_change_name_each_other() {
    let mut rig = Rig::started(&format!("{T}; INSERT INTO t VALUES (1, 'x'); COMMIT"));
    rig.sql("UPDATE t SET id = 2; COMMIT");
    rig.assert_exact();
    let headers = rig.published().events.into_iter().map(|event| json!([event.raw.header, event.has_tombstone]));
    let expected =
        [json!([["__debezium.newkey", r#"{"ID":"2"}"#], true]), json!([["__debezium.oldkey", r#"{"ID":"1"}"#], false])];
    assert_eq!(Vec::from_iter(headers), expected);
}

#[test]
fn a_keyless_table_goes_to_one_partition_with_whole_rows() {
    let story = Story { settings: "kafka.partitions = 4", ..Story::after("CREATE TABLE t (a NUMBER, b NUMBER)") };
    let script = "INSERT INTO t VALUES (1, 1); INSERT INTO t VALUES (1, 1); COMMIT
         = c T A=1 B=1
         = c T A=1 B=1
         UPDATE t SET b = 2; COMMIT
         = u T A=1 B=1 -> A=1 B=2
         = u T A=1 B=1 -> A=1 B=2";
    story.with_keys_logged().tell_and(script, |rig| {
        assert!(rig.published().events.iter().all(|event| event.raw.key.is_none() && event.raw.partition == 0));
    });
}

#[test]
fn the_key_is_the_configured_one_else_the_primary_else_a_unique_index_on_mandatory_columns() {
    let mut rig = Rig::new(Options::default(), "tables.'APP.CHOSEN'.key = ['b']").with("");
    for (table, tail) in [("chosen", ", PRIMARY KEY (a)"), ("main", ", PRIMARY KEY (a)"), ("indexed", "")] {
        rig.sql(&format!(
            "CREATE TABLE {table} (a NUMBER, b NUMBER NOT NULL, c NUMBER NOT NULL, d NUMBER UNIQUE{tail});
             CREATE UNIQUE INDEX {table}_c ON {table} (c); INSERT INTO {table} VALUES (1, 2, 3, 4); COMMIT"
        ));
    }
    rig.catch_up();
    let keys: Vec<_> = rig.published().events.into_iter().map(|event| event.key).collect();
    assert_eq!(keys, [json!({"B": "2"}), json!({"A": "1"}), json!({"C": "3"})]);
}

#[test]
fn renaming_or_widening_a_key_column_keeps_the_bytes_of_the_key() {
    let script = "INSERT INTO t VALUES (1, 'x'); COMMIT
         = c T A=x ID=1
         ALTER TABLE t RENAME COLUMN id TO n
         ALTER TABLE t MODIFY n NUMBER(30,2)
         UPDATE t SET a = 'y'; COMMIT
         = u T A=x N=1 -> A=y N=1";
    Story::after(T).tell_and(script, |rig| {
        let events = rig.published().events;
        assert_eq!(events[0].raw.key, events[1].raw.key);
        assert_stops(rig, "INSERT INTO t VALUES (1.5, 'x'); COMMIT", &["column N", "new topic"]);
    });
}

#[test]
fn another_key_stops_until_the_table_is_given_a_new_topic_or_its_old_key() {
    for remedy in ["topic = 'second'", "key = ['ID']"] {
        let mut rig = Rig::started(T);
        let statements = "INSERT INTO t VALUES (1, 'x'); ALTER TABLE t DROP PRIMARY KEY;
            ALTER TABLE t ADD PRIMARY KEY (a); INSERT INTO t VALUES (2, 'y'); COMMIT";
        assert_stops(&mut rig, statements, &["APP.T", "keyed by [\"ID\"]", "`topic`", "`key`"]);
        rig.config.tables = redotap_rig::config(&format!("tables.'APP.T'.{remedy}")).unwrap().tables;
        rig.start();
        assert_eq!(changes(&mut rig), ["c T A=x ID=1", "c T A=y ID=2"]);
    }
}

#[test]
fn a_key_may_be_dropped_and_made_again() {
    Story::after(T).tell(
        "INSERT INTO t VALUES (1, 'x'); COMMIT
         = c T A=x ID=1
         ALTER TABLE t DROP CONSTRAINT t_pk
         ALTER TABLE t ADD CONSTRAINT again PRIMARY KEY (id)
         DELETE FROM t; COMMIT
         = d T A=x ID=1",
    );
}
