//! The rows that exist when capture begins.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use redotap::config::Snapshot;
use redotap::shutdown::Shutdown;
use redotap_rig::{KafkaFault, Rig};
use redotap_sim::{Fault, Logging, Options, Workload, WorkloadOptions};

use crate::{ORDERS, assert_loaded_once, before_each_read, lines_after, orders, rig, rig_on};

#[test]
fn rows_are_loaded_and_then_changes_follow() {
    let mut rig = rig("").with(&orders(2));
    rig.catch_up();
    rig.sql("UPDATE orders SET note = 'new' WHERE id = 2; COMMIT");
    assert_eq!(
        rig.lines(),
        ["r ORDERS ID=1 NOTE=n1", "r ORDERS ID=2 NOTE=n2", "u ORDERS ID=2 NOTE=n2 -> ID=2 NOTE=new"]
    );
    let events = rig.published().events;
    assert_eq!(
        [0, 2].map(|at| (events[at].source("snapshot"), events[at].source("txId").len())),
        [("true", 0), ("false", 16)]
    );
}

#[test]
fn a_change_shows_in_a_row_or_as_an_event_and_never_in_both() {
    let mut rig = rig("capture.snapshot_connections = 2");
    let session = rig.session();
    rig.sql("CREATE TABLE counts (id NUMBER(9) PRIMARY KEY, n NUMBER(9))");
    rig.sql("INSERT INTO counts SELECT LEVEL, 0 FROM DUAL CONNECT BY LEVEL <= 200; COMMIT");
    before_each_read(&mut rig, move |_| {
        Rig::run_in(&session, "UPDATE counts SET n = n + 1 WHERE MOD(id, 20) = 1; COMMIT");
        std::thread::sleep(Duration::from_millis(3)); // lets the stream find it
    });
    rig.start();
    rig.catch_up();
    rig.assert_mirrored();

    let published = rig.published();
    assert_loaded_once(&published);
    let mut counts = std::collections::BTreeMap::new();
    for event in &published.events {
        let after = event.after.clone().unwrap();
        assert_eq!(counts.insert(after["ID"].clone(), after), event.before, "{}", event.line());
    }
    let scns: BTreeSet<_> =
        published.events.iter().filter(|event| event.op == "r").map(|event| event.source("scn")).collect();
    assert!(scns.len() > 2 && published.events.len() > 200, "streaming did not go on during the load");
}

#[test]
fn a_transaction_open_at_the_hand_over_is_published_once() {
    let mut rig = rig("");
    rig.sql(&orders(1));
    let open = rig.session();
    Rig::run_in(&open, "UPDATE orders SET note = 'open'; INSERT INTO orders VALUES (2, 'open')");
    rig.db.switch_logs();
    rig.start();
    assert_eq!(rig.lines(), ["r ORDERS ID=1 NOTE=n1"]);
    let lines = lines_after(&mut rig, |_| Rig::run_in(&open, "COMMIT"));
    assert_eq!(lines, ["u ORDERS ID=1 NOTE=n1 -> ID=1 NOTE=open", "c ORDERS ID=2 NOTE=open"]);
}

#[test]
fn a_restart_goes_on_at_the_range_where_it_was() {
    let mut rig = rig("");
    rig.sql(&orders(600));
    let kafka = rig.kafka.clone();
    before_each_read(&mut rig, move |read| {
        if read % 15 == 14 {
            kafka.inject(
                [KafkaFault::CommitFails, KafkaFault::CommitReplyLost, KafkaFault::SendFails][read / 15 % 3],
                0,
            );
        }
    });
    rig.start();
    assert_eq!(rig.lines().len(), 600);
    assert!(rig.metric("redotap_errors_total") >= 3.0);
    rig.assert_verified();
}

#[test]
fn a_load_outlasts_the_undo_and_lost_sessions() {
    let mut rig = rig("");
    rig.sql(&orders(300));
    let (db, session) = (rig.db.clone(), rig.session());
    before_each_read(&mut rig, move |read| match read {
        5 | 25 => {
            db.advance_clock(Duration::from_hours(1));
            Rig::run_in(&session, "UPDATE orders SET note = note || '+' WHERE id IN (1, 300); COMMIT");
        }
        10 | 15 | 20 => {
            db.inject(Fault::FetchError { statement: "ORDER BY \"ID\"".into(), rows: 2, code: [3113, 1555][read % 2] })
        }
        _ => {}
    });
    rig.start();
    rig.assert_verified();
    assert_loaded_once(&rig.published());
}

#[test]
fn every_kind_of_key_and_storage_is_loaded_under_writes() {
    let tables = [
        "(a NUMBER, b VARCHAR2(20), v NUMBER, PRIMARY KEY (b, a))",
        "(a NUMBER, b CHAR(12), v NUMBER, PRIMARY KEY (b, a)) ORGANIZATION INDEX",
        "(a NUMBER PRIMARY KEY, b VARCHAR2(20), v NUMBER) PARTITION BY HASH (v) PARTITIONS 3 ENABLE ROW MOVEMENT",
        "(a BINARY_DOUBLE PRIMARY KEY, b VARCHAR2(20), v NUMBER)",
        "(a NUMBER, b VARCHAR2(20), v NUMBER)",
    ];
    for table in tables {
        let mut rig = rig("kafka.partitions = 2");
        rig.sql(&format!("CREATE TABLE t {table}"));
        rig.sql("INSERT INTO t SELECT LEVEL * 0.25 - 10, SUBSTR('Zaé B', MOD(LEVEL, 5) + 1), LEVEL FROM DUAL CONNECT BY LEVEL <= 90; COMMIT");
        let session = rig.session();
        before_each_read(&mut rig, move |read| {
            if read < 12 {
                let moves = format!("UPDATE t SET a = 100 - a, v = v + 100 WHERE v = {}", read * 7 + 1);
                Rig::run_in(&session, &format!("{moves}; DELETE FROM t WHERE v = {}; COMMIT", read * 7 + 3));
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        rig.start();
        rig.catch_up();
        rig.assert_mirrored();
        assert_loaded_once(&rig.published());
    }
}

#[test]
fn ddl_during_a_load_is_followed() {
    let statements = [
        "ALTER TABLE orders ADD (extra NUMBER DEFAULT 7 NOT NULL)",
        "ALTER TABLE orders RENAME COLUMN note TO remark",
        "ALTER TABLE orders DROP COLUMN note",
        "ALTER TABLE orders MOVE",
        "ALTER TABLE orders RENAME TO sales",
        "TRUNCATE TABLE orders; INSERT INTO orders VALUES (1, 'a'); INSERT INTO orders VALUES (199, 'b'); COMMIT",
        "DROP TABLE orders; CREATE TABLE orders (id NUMBER(9) PRIMARY KEY); INSERT INTO orders VALUES (150); COMMIT",
        "DROP TABLE orders",
    ];
    for statement in statements {
        let mut rig = rig("");
        rig.sql(&orders(200));
        let session = rig.session();
        let reads =
            before_each_read(&mut rig, move |read| Rig::run_in(&session, if read == 9 { statement } else { "" }));
        rig.start();
        rig.wait_until("the statement has run", |_| reads.load(Ordering::Relaxed) > 9);
        rig.assert_verified();
    }
}

#[test]
fn a_table_that_takes_the_name_during_a_load_is_not_read_as_the_old_one() {
    let mut rig = rig("capture.include = ['APP.ORDERS']\ncapture.snapshot_connections = 1");
    rig.sql(&orders(40));
    rig.sql("CREATE TABLE other (id NUMBER(9) PRIMARY KEY, note VARCHAR2(40)); INSERT INTO other VALUES (3, 'other'); COMMIT");
    let session = rig.session();
    let swap = "ALTER TABLE orders RENAME TO old; ALTER TABLE other RENAME TO orders; DROP TABLE old";
    before_each_read(&mut rig, move |read| Rig::run_in(&session, if read == 0 { swap } else { "" }));
    rig.start();
    rig.catch_up();
    rig.assert_verified();
    let swapped = rig.db.ddl_history().iter().find(|ddl| ddl.sql.contains("other RENAME")).unwrap().commit_scn;
    assert!(rig.published().events.iter().all(|event| event.source("scn").parse::<u64>().unwrap() >= swapped));
}

#[test]
fn loaded_rows_have_the_values_that_the_stream_gives() {
    for seed in 0..4 {
        let mut streamed = rig_on(Options { seed, logging: Logging::PrimaryKey, ..Options::default() }, "");
        let quiet = WorkloadOptions {
            column_ddl: false,
            column_defaults: false,
            table_ddl: false,
            ..WorkloadOptions::everything()
        };
        let mut workload = Workload::new(&streamed.db, seed, quiet);
        streamed.start();
        streamed.catch_up();
        workload.run(300);
        workload.finish();
        streamed.assert_verified();
        streamed.stop();

        let mut loaded = streamed;
        loaded.kafka = Default::default();
        loaded.start();
        loaded.assert_verified();
        assert!(loaded.published().events.iter().all(|event| event.op == "r") && !loaded.lines().is_empty());
    }
}

#[test]
fn a_keyless_load_that_is_cut_short_starts_over_with_a_truncation() {
    let mut rig = rig("");
    rig.sql("CREATE TABLE log (line VARCHAR2(4000))");
    rig.sql("INSERT INTO log SELECT RPAD('x', 4000, 'y') FROM DUAL CONNECT BY LEVEL <= 300; COMMIT");
    rig.db.inject(Fault::FetchError { statement: "\"LINE\" FROM".into(), rows: 250, code: 1555 });
    rig.start();
    rig.assert_verified();
    assert_eq!(rig.lines().iter().filter(|line| line.starts_with('t')).count(), 1);
}

#[test]
fn a_table_that_the_settings_add_or_give_a_new_topic_is_loaded() {
    let mut rig = rig("capture.include = ['APP.ORDERS']")
        .with(&format!("{}; CREATE TABLE items (id NUMBER(9) PRIMARY KEY)", orders(1)));
    let restart_with = |rig: &mut Rig, settings: &str| {
        rig.stop();
        rig.sql("INSERT INTO items SELECT COUNT(*) + 1 FROM items; COMMIT");
        let config = redotap_rig::config(settings).unwrap();
        (rig.config.capture.include, rig.config.tables) = (config.capture.include, config.tables);
        rig.start();
    };
    assert_eq!(lines_after(&mut rig, |rig| restart_with(rig, "capture.include = ['APP.*']")), ["r ITEMS ID=1"]);
    let moved = "capture.include = ['APP.*']\ntables.'APP.ORDERS'.topic = 'moved'";
    assert_eq!(lines_after(&mut rig, |rig| restart_with(rig, moved)).len(), 2);
    assert_eq!(
        rig.published().events.iter().find(|event| event.raw.topic == "moved").unwrap().line(),
        "r ORDERS ID=1 NOTE=n1"
    );
    assert_eq!(lines_after(&mut rig, |rig| restart_with(rig, moved)), ["c ITEMS ID=3"]);
}

#[test]
fn snapshot_only_ends_by_itself() {
    let mut rig = rig("");
    rig.sql(&orders(50));
    rig.config.capture.snapshot = Snapshot::Only;
    rig.connector().run(&Shutdown::never()).unwrap();
    assert_eq!(rig.published().events.len(), 50);
}

#[test]
fn starting_at_an_scn_loads_nothing() {
    let mut rig = rig("oracle.dictionary = 'online'");
    rig.sql(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'before'); COMMIT"));
    rig.config.capture.start_scn = Some(rig.db.current_scn());
    rig.sql("INSERT INTO orders VALUES (2, 'after'); COMMIT");
    rig.start();
    assert_eq!(rig.lines(), ["c ORDERS ID=2 NOTE=after"]);
}
