//! Comparing topics with tables.

use redotap::model::TaskKind;
use redotap::snapshot::Verdict;
use redotap_rig::{Raw, Rig};
use redotap_sim::Options;
use serde_json::json;

use crate::{before_each_read, lines_after, orders, request, rig, rig_on};

const TOPIC: &str = "redotap.APP.ORDERS";

fn keys(verdict: &Verdict) -> serde_json::Value {
    json!([verdict.missing.keys, verdict.extra.keys, verdict.different.keys])
}

fn first_record(rig: &Rig, line: &str) -> Raw {
    rig.published().events.into_iter().find(|event| event.line() == line).unwrap().raw
}

#[test]
fn planted_damage_is_found_exactly_and_repaired() {
    let mut rig =
        rig_on(Options { force_logging: false, ..Options::default() }, "kafka.partitions = 2").with(&orders(100));
    rig.catch_up();
    rig.sql("UPDATE orders SET note = 'new' WHERE id = 40; DELETE FROM orders WHERE id = 60; COMMIT");
    rig.assert_verified();

    rig.sql("ALTER TABLE orders NOLOGGING; INSERT /*+ APPEND */ INTO orders SELECT 200, 'unlogged' FROM DUAL; COMMIT");
    let [stale, revived, garbled, removed] =
        [40, 60, 7, 8].map(|id| first_record(&rig, &format!("r ORDERS ID={id} NOTE=n{id}")));
    for record in [stale, revived, Raw { value: Some(b"garbage".into()), ..garbled }, Raw { value: None, ..removed }] {
        rig.kafka.forge(record);
    }
    assert_eq!(
        keys(&rig.verify()[0]),
        json!([[{"ID": "8"}, {"ID": "200"}], [{"ID": "60"}], [{"ID": "7"}, {"ID": "40"}]])
    );

    let records = |rig: &Rig| rig.kafka.records().iter().filter(|record| record.topic == TOPIC).count();
    let before = records(&rig);
    request(&rig, TaskKind::Correct, "APP.ORDERS");
    assert!(rig.verify()[0].is_clean());
    assert_eq!(records(&rig) - before, 6, "five corrections and a tombstone");
}

#[test]
fn it_is_clean_while_both_sides_keep_changing() {
    let mut rig = rig("kafka.partitions = 2").with(&orders(200));
    rig.catch_up();
    let session = rig.session();
    before_each_read(&mut rig, move |read| {
        let id = read * 37 % 200;
        Rig::run_in(
            &session,
            &format!(
                "UPDATE orders SET note = '{read}' WHERE MOD(id, 9) = 0; UPDATE orders SET id = id + 200 WHERE id = {id}; COMMIT"
            ),
        );
        Rig::run_in(&session, if read == 10 { "ALTER TABLE orders ADD (extra NUMBER)" } else { "" });
        std::thread::sleep(std::time::Duration::from_millis(3));
    });
    let verdict = &rig.verify()[0];
    assert!(verdict.is_clean() && verdict.rows >= 190, "{verdict:#?}");
}

#[test]
fn records_of_older_schemas_and_overridden_types_count_as_equal() {
    let types = "[tables.'APP.T'.types]\nN = 'double'\nD = 'timestamp-millis'\nZ = 'timestamp-micros'\nR = 'string'\nB = 'boolean'";
    let mut rig = rig(types).with(
        "CREATE TABLE t (id NUMBER(5,1) PRIMARY KEY, n NUMBER, d DATE, z TIMESTAMP WITH TIME ZONE, r RAW(2), b NUMBER(1), a NUMBER(3), gone DATE); \
         INSERT INTO t VALUES (1.5, 0.25, DATE '2026-01-02', TO_TIMESTAMP_TZ('2026-01-02 03:04:05 +02:00', 'YYYY-MM-DD HH24:MI:SS TZH:TZM'), 'FF00', 1, 7, DATE '2000-01-01'); COMMIT",
    );
    rig.catch_up();
    rig.sql("ALTER TABLE t RENAME COLUMN a TO renamed; ALTER TABLE t MODIFY (renamed NUMBER(30,2)); ALTER TABLE t DROP COLUMN gone");
    rig.sql("ALTER TABLE t ADD (added DATE); INSERT INTO t (id, renamed) VALUES (2, 0.5); COMMIT");
    let verdict = &rig.verify()[0];
    assert!(verdict.is_clean() && verdict.rows == 2, "{verdict:#?}");
}

#[test]
fn a_keyless_table_is_compared_by_how_often_each_row_occurs() {
    let mut rig = rig("").with(
        "CREATE TABLE log (n NUMBER); INSERT INTO log SELECT MOD(LEVEL, 3) FROM DUAL CONNECT BY LEVEL <= 300; COMMIT",
    );
    rig.catch_up();
    rig.sql("UPDATE log SET n = 5 WHERE n = 1; COMMIT");
    rig.assert_verified();
    rig.kafka.forge(first_record(&rig, "u LOG N=1 -> N=5"));
    let verdict = &rig.verify()[0];
    assert_eq!([verdict.missing.count, verdict.extra.count], [0, 1]);
    request(&rig, TaskKind::Correct, "APP.LOG");
    assert!(rig.verify()[0].is_clean());
}

#[test]
fn rows_that_retention_has_removed_are_no_difference() {
    let mut rig = rig("").with(&orders(10));
    rig.catch_up();
    rig.kafka.expire(TOPIC, 4);
    let verdict = &rig.verify()[0];
    assert!(verdict.is_clean() && verdict.unchecked == 4 && verdict.unchecked_because.unwrap().contains("retention"));
    assert!(lines_after(&mut rig, |rig| request(rig, TaskKind::Correct, "APP.ORDERS")).is_empty());
}

#[test]
fn rows_that_were_never_loaded_are_no_difference() {
    let mut rig = rig("capture.snapshot = 'never'").with(&orders(3));
    rig.sql("UPDATE orders SET note = 'new' WHERE id = 2; COMMIT");
    let verdict = &rig.verify()[0];
    assert!(verdict.is_clean() && verdict.unchecked == 2, "{verdict:#?}");
}

#[test]
fn a_record_with_a_foreign_key_is_reported() {
    let mut rig = rig("").with(&orders(1));
    rig.catch_up();
    rig.kafka.forge(Raw { key: Some(b"foreign".into()), ..first_record(&rig, "r ORDERS ID=1 NOTE=n1") });
    let verdict = &rig.verify()[0];
    assert!(!verdict.is_clean() && !verdict.differs() && verdict.foreign_records == 1);
}
