//! Topics that begin with Debezium's records. Here those are our own, made to look as Debezium's do.

use redotap::error::Result;
use redotap::kafka::Inherited;
use redotap::migrate::{self, Handover};
use redotap::model::{Scn, TaskKind};
use redotap_rig::{MemoryKafka, Raw, Rig};
use serde_json::{Value, json};

use crate::{TOPIC, assert_clean, counts, orders, records, request, rig, steps, steps_so_far};

const AVRO: &str = "kafka.tombstones = false\nkafka.partitions = 2\nevents.types = 'debezium'";
const JSON: &str = "events.types = 'debezium'\nevents.format = 'json'";

/// With a value schema that redotap never had.
fn with_other_schema(record: &mut Raw) {
    record.value.iter_mut().for_each(|value| value[1..5].fill(0));
}

fn without_position(record: &mut Raw) {
    if let Some(value) = &mut record.value {
        let mut json: Value = serde_json::from_slice(value).unwrap();
        json["source"]["sequence"] = Value::Null;
        *value = json.to_string().into();
    }
}

/// Stops, and leaves a Kafka that holds just the table's records.
fn leave_topic(rig: &mut Rig, disguise: impl Fn(&mut Raw)) {
    leave_some(rig, disguise, |_| true);
}

fn leave_some(rig: &mut Rig, disguise: impl Fn(&mut Raw), is_kept: impl Fn(i64) -> bool) {
    rig.catch_up();
    rig.stop();
    let published = records(rig, TOPIC);
    rig.kafka = MemoryKafka::default();
    rig.kafka.set_topic(TOPIC, rig.config.kafka.partitions.get().into(), &[]);
    for mut record in published.into_iter().filter(|record| is_kept(record.offset)) {
        disguise(&mut record);
        rig.kafka.forge(record);
    }
}

fn take_over(rig: &Rig, handover: Handover) -> Result<()> {
    migrate::take_over(handover, &rig.config, &rig.oracle, rig.kafka.sink()).map(drop)
}

fn at_present(rig: &Rig) -> Handover {
    let scn = Scn(rig.db.current_scn());
    Handover { restart_scn: scn.next(), start_scn: scn, commits: vec![], last_record: None }
}

fn taken_over(settings: &str, statements: &str, disguise: impl Fn(&mut Raw)) -> Rig {
    let mut rig = rig(settings).with(&orders(4));
    rig.catch_up();
    rig.sql(statements);
    leave_topic(&mut rig, disguise);
    take_over(&rig, at_present(&rig)).unwrap();
    rig.start();
    rig
}

#[test]
fn unreadable_records_raise_no_alarm_and_a_repair_settles_their_keys() {
    let mut rig = taken_over(AVRO, "DELETE FROM orders WHERE id = 1; COMMIT", with_other_schema);
    rig.sql("UPDATE orders SET note = 'new' WHERE id = 2; COMMIT");
    let verdict = rig.verify().remove(0);
    assert!(verdict.is_clean() && verdict.unchecked_because.unwrap().contains("before the takeover"), "{verdict:?}");
    assert_eq!(counts(&verdict), json!([0, 0, 0, 2]));
    request(&mut rig, TaskKind::Repair);
    assert_clean(&mut rig);
    assert_eq!(records(&rig, TOPIC).len(), 6 + 3, "two rows, and the delete that could not be read");
}

#[test]
fn a_truncate_deletes_the_keys_of_unreadable_records_too() {
    let mut rig = taken_over(AVRO, "", with_other_schema);
    rig.sql("TRUNCATE TABLE orders");
    rig.catch_up();
    let mut keys = Vec::from_iter(records(&rig, TOPIC).into_iter().map(|record| record.key));
    keys[..4].sort();
    keys[4..].sort();
    assert_eq!(keys[..4], keys[4..]);
}

#[test]
fn a_truncate_stops_where_debezium_left_keys_that_cannot_be_deleted() {
    let mut rig = taken_over(AVRO, "", with_other_schema);
    let first = records(&rig, TOPIC).remove(0);
    rig.kafka.forge(Raw { partition: 1 - first.partition, ..first });
    assert!(rig.verify()[0].is_clean());
    rig.sql("TRUNCATE TABLE orders");
    assert!(rig.stopped().message().contains("no longer holds all the keys"));
}

#[test]
fn readable_records_are_compared_with_the_truncates_of_both_writers() {
    let statements = "TRUNCATE TABLE orders; INSERT INTO orders VALUES (2, 'again'); COMMIT";
    let mut rig = taken_over(JSON, statements, without_position);
    rig.sql("INSERT INTO orders VALUES (5, 'ours'); COMMIT");
    assert_clean(&mut rig);
    rig.sql("TRUNCATE TABLE orders; INSERT INTO orders VALUES (6, 'ours'); COMMIT");
    assert_clean(&mut rig);
}

#[test]
fn what_debezium_got_wrong_is_found() {
    let wrong = |record: &mut Raw| {
        without_position(record);
        record.value = Some(String::from_utf8(record.value.take().unwrap()).unwrap().replace("\"n3\"", "\"\"").into());
    };
    assert_eq!(counts(&taken_over(JSON, "", wrong).verify()[0]), json!([0, 0, 1, 0]));
}

#[test]
fn just_the_commits_that_the_offset_lists_are_left_out_across_restarts() {
    for is_listed in [true, false] {
        let mut rig = rig(JSON).with(&orders(1));
        leave_topic(&mut rig, without_position);
        let (Handover { restart_scn, .. }, open) = (at_present(&rig), rig.session());
        Rig::run_in(&open, "INSERT INTO orders VALUES (4, 'open at the handover')");
        rig.sql("INSERT INTO orders VALUES (2, 'below'); COMMIT; INSERT INTO orders VALUES (3, 'at'); COMMIT");
        let last = rig.db.history().pop().unwrap();
        let (scn, xids) = (Scn(last.commit_scn), Vec::from_iter(is_listed.then(|| last.xid.parse().unwrap())));
        // As on a RAC where another thread has been idle.
        let start_scn = restart_scn.previous();
        let commits = vec![Inherited { thread: 1, scn, xids }];
        take_over(&rig, Handover { restart_scn, start_scn, commits, last_record: None }).unwrap();
        rig.start();
        rig.catch_up();
        rig.restart();
        Rig::run_in(&open, "COMMIT");
        assert_eq!(steps(&mut rig), if is_listed { "r1 c4" } else { "r1 c3 c4" });
    }
}

#[test]
fn the_last_transaction_goes_on_where_the_topic_shows_that_it_got() {
    let inserts = String::from_iter((2..=100).map(|id| format!("INSERT INTO orders VALUES ({id}, 'n');")));
    // Which of its records the topic lacks, the offset's count, and what must be published.
    for (lacking, most, expected) in [
        (0..0, 102, ""),
        (0..0, 98, "c100 u2 d3 c4"),
        (99..103, 102, "u2 d3 c4"),
        (101..103, 102, "d3 c4"),
        (97..98, 102, "c99 c100 u2 d3 c4"),
    ] {
        let mut rig = rig(JSON).with(&orders(1));
        rig.catch_up();
        let before = at_present(&rig);
        rig.sql(&format!("{} UPDATE orders SET note = 'u' WHERE id = 2", inserts.replace("(4,", "(104,")));
        rig.sql("DELETE FROM orders WHERE id = 3; INSERT INTO orders VALUES (4, 'n'); COMMIT");
        rig.catch_up();
        let last_record = Some((rig.db.history().pop().unwrap().xid.parse().unwrap(), most));
        leave_some(&mut rig, without_position, |at| !lacking.contains(&(at - 1)));
        let left = steps_so_far(&rig).len();
        take_over(&rig, Handover { last_record, ..before }).unwrap();
        rig.start();
        rig.catch_up();
        assert_eq!(steps(&mut rig)[left..].trim(), expected, "without {lacking:?}, at {most}");
    }
}

#[test]
fn a_takeover_that_would_move_keys_stores_nothing() {
    type Disguise = fn(&mut Raw);
    let disguises: [(&str, Disguise); 5] = [
        ("another schema or form", |record| record.key.as_mut().unwrap()[1..5].fill(0)),
        ("other columns or types", |record| record.key.as_mut().unwrap().push(2)),
        ("not in Confluent's Avro format", |record| record.key = Some(b"{}".into())),
        ("default partitioner", |record| record.partition = 1 - record.partition),
        ("set `key = []`", |record| record.key = None),
    ];
    for (cause, disguise) in disguises {
        let mut rig = rig(AVRO).with(&orders(4));
        leave_topic(&mut rig, disguise);
        let error = take_over(&rig, at_present(&rig)).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
        assert_eq!(rig.kafka.records().len(), 4);
    }
}
