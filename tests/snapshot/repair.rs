//! Topics that come back in line with their tables, on request and by themselves.

use std::time::Duration;

use redotap::connector::Move;
use redotap::model::TaskKind;
use redotap_rig::{KafkaFault, Rig};
use redotap_sim::{Logging, Options};

use crate::{before_each_read, lines_after, orders, request, rig, rig_on};

const PARTITIONED: &str = "CREATE TABLE sales (id NUMBER(9) PRIMARY KEY, note VARCHAR2(9)) PARTITION BY RANGE (id) \
    (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN (MAXVALUE)); \
    INSERT INTO sales VALUES (1, 'gone'); INSERT INTO sales VALUES (2, 'old'); INSERT INTO sales VALUES (3, 'same'); \
    INSERT INTO sales VALUES (11, 'kept'); COMMIT; \
    CREATE TABLE fresh (id NUMBER(9) PRIMARY KEY, note VARCHAR2(9)); \
    INSERT INTO fresh VALUES (2, 'new'); INSERT INTO fresh VALUES (3, 'same'); INSERT INTO fresh VALUES (4, 'come'); COMMIT";
const EXCHANGE: &str = "ALTER TABLE sales EXCHANGE PARTITION low WITH TABLE fresh";

fn outlast_the_undo(rig: &mut Rig, statements: &str) {
    rig.stop();
    rig.sql(statements);
    rig.db.advance_clock(Duration::from_hours(1));
    rig.db.switch_logs();
}

#[test]
fn an_exchange_is_repaired_with_just_the_keys_that_differ() {
    let mut rig = rig("capture.include = ['APP.SALES']").with(PARTITIONED);
    let lines = lines_after(&mut rig, |rig| rig.sql(EXCHANGE));
    assert_eq!(lines, ["d SALES ID=1", "r SALES ID=2 NOTE=new", "r SALES ID=4 NOTE=come"]);
    assert_eq!(rig.metric("redotap_repaired_keys_total"), 3.0);
    assert!(rig.verify()[0].is_clean());
}

#[test]
fn a_renamed_table_loses_no_change_and_gets_its_other_rows() {
    let mut rig = rig("").with(&orders(2));
    let lines = lines_after(&mut rig, |rig| {
        rig.stop();
        rig.sql("ALTER TABLE orders RENAME TO sales; UPDATE sales SET note = 'new' WHERE id = 2; COMMIT");
        rig.start();
    });
    assert_eq!(lines, ["u SALES ID=2 NOTE=n2 -> ID=2 NOTE=new", "r SALES ID=1 NOTE=n1"]);
}

#[test]
fn a_table_may_opt_out() {
    let mut rig = rig("capture.include = ['APP.SALES']\ntables.'APP.SALES'.repair = false").with(PARTITIONED);
    assert!(lines_after(&mut rig, |rig| rig.sql(EXCHANGE)).is_empty());
    assert!(rig.verify()[0].differs());
}

#[test]
fn a_repair_survives_restarts_and_writes() {
    let mut rig = rig("kafka.partitions = 3");
    let (kafka, session) = (rig.kafka.clone(), rig.session());
    rig.sql(&orders(300));
    let reads = before_each_read(&mut rig, move |read| {
        if read % 25 == 24 && read < 130 {
            kafka.inject(KafkaFault::CommitFails, 0);
            Rig::run_in(&session, &format!("DELETE FROM orders WHERE id IN ({read}, 300 - {read}); COMMIT"));
        }
    });
    rig.start();
    rig.catch_up();
    reads.store(0, std::sync::atomic::Ordering::Relaxed);
    rig.sql("ALTER TABLE orders ADD (state VARCHAR2(9) DEFAULT 'open' NOT NULL)");
    rig.assert_verified();
    let corrected = rig.lines().iter().filter(|line| line.starts_with('r') && line.contains("STATE=open")).count();
    assert!((290..=300).contains(&corrected), "{corrected}");
}

#[test]
fn a_keyless_table_is_replaced_whole() {
    let mut rig =
        rig("").with("CREATE TABLE log (n NUMBER); INSERT INTO log VALUES (1); INSERT INTO log VALUES (1); COMMIT");
    let lines = lines_after(&mut rig, |rig| rig.sql("ALTER TABLE log ADD (m NUMBER DEFAULT 2 NOT NULL)"));
    assert_eq!(lines, ["t LOG", "r LOG M=2 N=1", "r LOG M=2 N=1"]);
    rig.assert_verified();
}

#[test]
fn changes_that_outlive_the_undo_go_aside_and_their_keys_are_read_afresh() {
    let mut rig = rig_on(Options { logging: Logging::PrimaryKey, ..Options::default() }, "").with(
        "CREATE TABLE docs (id NUMBER(9) PRIMARY KEY, title VARCHAR2(9), n NUMBER(9), body CLOB); \
         INSERT INTO docs SELECT LEVEL, 'old', 0, 'text' FROM DUAL CONNECT BY LEVEL <= 4; COMMIT",
    );
    let lines = lines_after(&mut rig, |rig| {
        outlast_the_undo(
            rig,
            "UPDATE docs SET n = 1 WHERE id < 3; COMMIT; UPDATE docs SET id = 9 WHERE id = 2; COMMIT",
        );
        rig.start();
    });
    assert_eq!(lines, ["r DOCS BODY=text ID=1 N=1 TITLE=old", "d DOCS ID=2", "r DOCS BODY=text ID=9 N=1 TITLE=old"]);
    let partial: Vec<_> = rig.published().partial.iter().map(|event| event.line()).collect();
    assert_eq!(partial, ["u DOCS ID=1 N=0 -> ID=1 N=1", "u DOCS ID=2 N=0 -> ID=2 N=1", "d DOCS ID=2", "c DOCS ID=9"]);
    assert_eq!(rig.metric("redotap_partial_changes_total"), 4.0);
    rig.assert_verified();
}

#[test]
fn more_partial_changes_than_one_step_takes_are_all_refreshed() {
    let mut rig = rig_on(Options { logging: Logging::PrimaryKey, ..Options::default() }, "");
    rig.config.buffer = Default::default();
    rig = rig.with("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, a NUMBER, b NUMBER); INSERT INTO t SELECT LEVEL, 0, 0 FROM DUAL CONNECT BY LEVEL <= 4200; COMMIT");
    rig.catch_up();
    outlast_the_undo(&mut rig, "UPDATE t SET a = 1; COMMIT");
    rig.start();
    rig.assert_verified();
    assert_eq!(rig.metric("redotap_repaired_keys_total"), 4200.0);
}

#[test]
fn stopping_instead_is_a_setting() {
    let mut rig = rig_on(Options { logging: Logging::PrimaryKey, ..Options::default() }, "capture.incomplete = 'stop'")
        .with("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, a NUMBER, b NUMBER); INSERT INTO t VALUES (1, 0, 0); COMMIT");
    rig.catch_up();
    outlast_the_undo(&mut rig, "UPDATE t SET a = 1; COMMIT");
    assert!(rig.stopped().to_string().contains("ORA-01555"));
    assert_eq!(rig.published().lines(), ["r T A=0 B=0 ID=1"]);
}

#[test]
fn truncate_deletes_each_key_where_a_t_record_would_mislead() {
    for settings in ["kafka.partitions = 3", "kafka.topic_config.'cleanup.policy' = 'compact'"] {
        let mut rig = rig(settings).with(&orders(3));
        let statements = "DELETE FROM orders WHERE id = 2; COMMIT; TRUNCATE TABLE orders; INSERT INTO orders VALUES (1, 'new'); COMMIT";
        let lines = lines_after(&mut rig, |rig| rig.sql(statements));
        assert_eq!(lines, ["d ORDERS ID=2 NOTE=n2", "d ORDERS ID=1", "d ORDERS ID=3", "c ORDERS ID=1 NOTE=new"]);
        rig.assert_verified();
    }
}

#[test]
fn a_truncate_that_spans_kafka_transactions_is_finished_after_a_restart() {
    let mut rig = rig("kafka.partitions = 2\nkafka.transaction_size = '2 KiB'").with(&orders(100));
    rig.catch_up();
    rig.kafka.inject(KafkaFault::SendFails, 120);
    assert_eq!(lines_after(&mut rig, |rig| rig.sql("TRUNCATE TABLE orders")).len(), 100);
    assert_eq!(rig.kafka.pending_faults(), 0);
    rig.assert_verified();
}

#[test]
fn truncate_stops_if_the_topic_no_longer_holds_every_key() {
    let mut rig = rig("kafka.partitions = 2").with(&orders(9));
    rig.catch_up();
    rig.kafka.expire("redotap.APP.ORDERS", 2);
    rig.sql("TRUNCATE TABLE orders");
    assert!(rig.stopped().to_string().contains("no longer holds all the keys"));
}

#[test]
fn a_reload_publishes_every_row_and_removes_keys_that_are_gone() {
    let mut rig = rig("capture.include = ['APP.SALES']\ncapture.repair = false").with(PARTITIONED);
    rig.catch_up();
    rig.sql("ALTER TABLE sales TRUNCATE PARTITION high");
    let lines = lines_after(&mut rig, |rig| request(rig, TaskKind::Reload, "app.sal*"));
    assert_eq!(lines, ["r SALES ID=1 NOTE=gone", "r SALES ID=2 NOTE=old", "r SALES ID=3 NOTE=same", "d SALES ID=11"]);
    let refusal = rig.running().request(TaskKind::Reload, vec!["APP.FRESH".parse().unwrap()]).unwrap_err();
    assert_eq!(refusal.to_string(), "no captured table matches APP.FRESH");
}

#[test]
fn after_purged_archives_a_new_start_repairs_the_same_topics() {
    let mut rig = rig("").with(&orders(3));
    let lines = lines_after(&mut rig, |rig| {
        rig.stop();
        rig.sql("DELETE FROM orders WHERE id = 1; UPDATE orders SET note = 'new' WHERE id = 3; COMMIT");
        (0..5).for_each(|_| rig.db.switch_logs());
        rig.db.purge_archives(rig.db.current_scn());
        assert!(rig.stopped().to_string().contains("redo is missing"));
        rig.connector().move_position(Move::Restart(None)).unwrap();
        rig.start();
    });
    assert_eq!(lines, ["d ORDERS ID=1", "r ORDERS ID=3 NOTE=new"]);
    rig.assert_verified();
}
