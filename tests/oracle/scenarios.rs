//! The ways to lose data that SQL alone can bring about, each in every mode. A real database cannot say
//! what its history was, so each scenario states the events that it expects.

use std::collections::BTreeMap;

use redotap::check::{self, Severity};

use crate::lab::{Lab, Mode, Run};

const ORDERS: &str = "CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, note VARCHAR2(200))";
const SNAPSHOT: &str = "capture.snapshot = 'initial'";

/// Plays the scenario with a connector that has not been started.
fn in_each_mode(settings: &str, scenario: impl Fn(&Lab, &mut Run)) {
    let lab = Lab::enter();
    for mode in lab.modes() {
        println!("{mode:?}");
        lab.drop_tables();
        scenario(&lab, &mut lab.run(mode, settings));
    }
}

/// Plays it with a connector that was started after `setup`.
fn streaming(setup: &str, scenario: impl Fn(&Lab, &mut Run)) {
    in_each_mode("", |lab, run| {
        run.app.run(setup);
        run.app.outwait_ddl();
        run.rig.start();
        scenario(lab, run);
    });
}

/// Plays the events back, and compares the outcome with a table of ID and NOTE.
#[track_caller]
fn assert_mirrored(run: &mut Run, table: &str) {
    run.catch_up();
    let mut rows = BTreeMap::new();
    for event in run.rig.published().events.iter().filter(|event| event.table.name == table) {
        let id: u32 = event.key["ID"].as_str().unwrap().parse().unwrap();
        let old = match &event.after {
            Some(row) => rows.insert(id, format!("{id} {}", row["NOTE"].as_ref().unwrap())),
            None => rows.remove(&id),
        };
        assert_eq!(old.is_some(), matches!(&*event.op, "u" | "d"), "{}", event.line());
    }
    assert_eq!(
        Vec::from_iter(rows.into_values()),
        run.app.column(&format!("SELECT id || ' ' || note FROM {table} ORDER BY id"))
    );
}

#[test]
fn the_database_is_ready() {
    let lab = Lab::enter();
    let run = lab.run(Mode::RedoDictionary, SNAPSHOT);
    run.app.run(ORDERS);
    let findings = check::oracle(&run.rig.oracle, &run.rig.config).unwrap();
    assert!(findings.iter().all(|finding| finding.severity == Severity::Warning), "{findings:#?}");
}

#[test]
fn changes_arrive_whole_and_in_commit_order() {
    streaming(ORDERS, |lab, run| {
        let slow = lab.app();
        slow.run("INSERT INTO orders VALUES (1, 'slow')");
        run.app.run("INSERT INTO orders VALUES (2, 'it''s'); COMMIT");
        run.catch_up();
        slow.run("UPDATE orders SET note = NULL WHERE id = 2; DELETE FROM orders WHERE id = 1; COMMIT");
        let expected = [
            "c ORDERS ID=2 NOTE=it's",
            "c ORDERS ID=1 NOTE=slow",
            "u ORDERS ID=2 NOTE=it's -> ID=2 NOTE=NULL",
            "d ORDERS ID=1 NOTE=slow",
        ];
        assert_eq!(run.lines(), expected);
    });
}

#[test]
fn what_is_rolled_back_is_not_published() {
    streaming(ORDERS, |lab, run| {
        run.app
            .run("INSERT INTO orders VALUES (1, 'gone'); ROLLBACK; INSERT INTO orders VALUES (2, 'kept'); SAVEPOINT s");
        run.app.run("INSERT INTO orders VALUES (3, 'gone'); UPDATE orders SET note = 'gone'");
        // In a later log, the undo rows do not know their transaction.
        lab.switch_logs();
        run.catch_up();
        run.app.run("ROLLBACK TO s");
        run.app.attempt("INSERT INTO orders SELECT 5 - LEVEL, 'gone' FROM DUAL CONNECT BY LEVEL <= 3").unwrap_err();
        run.catch_up();
        run.app.run("INSERT INTO orders VALUES (5, 'kept'); COMMIT");
        assert_eq!(run.lines(), ["c ORDERS ID=2 NOTE=kept", "c ORDERS ID=5 NOTE=kept"]);
    });
}

#[test]
fn values_are_exact_from_the_redo_and_from_a_flashback_query() {
    let columns = [
        ("NUMBER", "-12345678901234567890.123456789", "-12345678901234567890.123456789"),
        ("NUMBER(10, 2)", "0.05", "0.05"),
        ("BINARY_DOUBLE", "1.5", "1.5"),
        ("CHAR(3)", "'a'", "a  "),
        ("NVARCHAR2(9)", r"UNISTR('\6F22')", "漢"),
        ("RAW(2)", "HEXTORAW('00FF')", "00ff"),
        ("DATE", "TO_DATE('1899-12-31 23:59:58', 'YYYY-MM-DD HH24:MI:SS')", "1899-12-31T23:59:58"),
        ("TIMESTAMP(9)", "TIMESTAMP '2150-01-02 03:04:05.123456789'", "2150-01-02T03:04:05.123456789"),
        ("TIMESTAMP WITH TIME ZONE", "TIMESTAMP '2026-03-01 10:00:00.5 +02:00'", "2026-03-01T10:00:00.5+02:00"),
        ("INTERVAL DAY TO SECOND", "TO_DSINTERVAL('3 04:05:06.5')", "P3DT4H5M6.5S"),
        ("CLOB", "RPAD('x', 4000, 'x')", &"x".repeat(4000)),
    ];
    let declared: String = columns.iter().zip(1..).map(|((kind, ..), number)| format!(", c{number} {kind}")).collect();
    let values: String = columns.iter().map(|(_, value, _)| format!(", {value}")).collect();
    streaming(&format!("CREATE TABLE kinds (id NUMBER(9) PRIMARY KEY, seen NUMBER(1){declared})"), |_, run| {
        run.app.run(&format!("INSERT INTO kinds VALUES (1, 0{values}); COMMIT"));
        run.rig.restart();
        run.app.run("UPDATE kinds SET seen = 1; COMMIT");
        assert_eq!(run.lines().len(), 2);
        for row in run.rig.published().events.into_iter().map(|event| event.after.unwrap()) {
            for ((kind, _, expected), number) in columns.iter().zip(1..) {
                assert_eq!(row[&format!("C{number}")].as_deref(), Some(*expected), "{kind}");
            }
        }
    });
}

#[test]
fn a_large_transaction_stays_whole_across_logs_and_a_restart() {
    in_each_mode("buffer.memory = '64KiB'", |lab, run| {
        run.app.run(ORDERS);
        run.rig.start();
        let slow = lab.app();
        slow.run("INSERT INTO orders SELECT LEVEL, RPAD('x', 200, 'x') FROM DUAL CONNECT BY LEVEL <= 1000");
        lab.switch_logs();
        run.app.run("INSERT INTO orders VALUES (0, 'quick'); COMMIT");
        assert_eq!(run.lines().len(), 1);
        run.rig.restart();
        slow.run("DELETE FROM orders WHERE id = 7; COMMIT");
        assert_eq!(run.lines().len(), 1002);
        assert_mirrored(run, "ORDERS");
    });
}

#[test]
fn rows_are_read_as_their_table_was_before_later_ddl() {
    streaming(&format!("{ORDERS}; CREATE TABLE brief (id NUMBER(9) PRIMARY KEY)"), |_, run| {
        run.rig.stop();
        run.app.run(
            "INSERT INTO orders VALUES (1, 'old'); ALTER TABLE orders ADD (total NUMBER(5));
             INSERT INTO orders VALUES (2, 'old', 20); ALTER TABLE orders DROP COLUMN note; TRUNCATE TABLE orders;
             INSERT INTO orders VALUES (3, 30); ALTER TABLE orders MOVE; INSERT INTO brief VALUES (4); DROP TABLE brief PURGE",
        );
        run.rig.start();
        let expected = [
            "c ORDERS ID=1 NOTE=old",
            "c ORDERS ID=2 NOTE=old TOTAL=20",
            "t ORDERS",
            "c ORDERS ID=3 TOTAL=30",
            "c BRIEF ID=4",
        ];
        assert_eq!(run.lines(), expected);
    });
}

#[test]
fn new_partitions_are_followed_and_a_dropped_one_is_repaired() {
    in_each_mode(SNAPSHOT, |_, run| {
        let partitions = "(PARTITION p0 VALUES LESS THAN (10), PARTITION p1 VALUES LESS THAN (20))";
        run.app.run(&format!("{ORDERS} PARTITION BY RANGE (id) INTERVAL (10) {partitions}"));
        run.rig.start();
        run.catch_up();
        run.app.run("INSERT INTO orders VALUES (5, 'first'); INSERT INTO orders VALUES (55, 'new partition'); COMMIT");
        assert_mirrored(run, "ORDERS");
        run.app.run("ALTER TABLE orders DROP PARTITION p0 UPDATE GLOBAL INDEXES");
        assert_mirrored(run, "ORDERS");
    });
}

#[test]
fn a_table_that_logminer_does_not_support_stops_it() {
    streaming(ORDERS, |_, run| {
        run.app.run("ALTER TABLE orders ADD (a_name_of_more_than_thirty_characters NUMBER)");
        run.app.run("INSERT INTO orders VALUES (1, 'new', 1); COMMIT");
        let error = run.rig.stopped();
        assert!(error.to_string().contains("UNSUPPORTED"), "{error}");
    });
}

#[test]
fn a_transaction_open_at_the_snapshot_is_streamed_whole() {
    in_each_mode(SNAPSHOT, |lab, run| {
        run.app.run(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'loaded'); COMMIT"));
        // On a real database the first build could wait for the open transaction.
        lab.run(Mode::RedoDictionary, "").rig.start();
        let slow = lab.app();
        slow.run("INSERT INTO orders VALUES (2, 'open')");
        lab.switch_logs();
        run.rig.start();
        run.catch_up();
        slow.run("COMMIT");
        assert_eq!(run.lines(), ["r ORDERS ID=1 NOTE=loaded", "c ORDERS ID=2 NOTE=open"]);
    });
}

#[test]
fn a_random_workload_with_switches_and_kills_adds_up_to_the_table() {
    streaming(ORDERS, |lab, run| {
        let (mut rng, sessions) = (fastrand::Rng::with_seed(1), [lab.app(), lab.app(), lab.app()]);
        for step in 1..=600 {
            // Each session has keys of its own, so none waits for a lock.
            let own = rng.usize(..sessions.len());
            let id = 100 * own + rng.usize(..10);
            sessions[own].run(&match rng.u8(..10) {
                0..3 => format!("DELETE FROM orders WHERE id = {id}; INSERT INTO orders VALUES ({id}, 'step {step}')"),
                3..6 => format!("UPDATE orders SET note = 'step {step}' WHERE id = {id}"),
                6 => format!("SAVEPOINT s; DELETE FROM orders WHERE id = {id}; ROLLBACK TO s"),
                7 => "ROLLBACK".into(),
                _ => "COMMIT".into(),
            });
            match step % 250 {
                100 => lab.switch_logs(),
                200 => run.rig.restart(),
                _ => {}
            }
        }
        sessions.iter().for_each(|session| session.run("COMMIT"));
        assert_mirrored(run, "ORDERS");
        assert!(run.lines().len() > 100);
    });
}
