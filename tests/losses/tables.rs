//! Changes that LogMiner shows under another name, shows in part, or does not show.

use redotap::check::{self, Severity};
use redotap::connector::Move;
use redotap::model::{Scn, TableName, TaskKind};
use redotap_sim::{Fault, Logging, Options};

use crate::scene::*;

const SALES: &str = "CREATE TABLE sales (id NUMBER(9) PRIMARY KEY, note VARCHAR2(9)) PARTITION BY RANGE (id) \
    INTERVAL (10) (PARTITION p0 VALUES LESS THAN (10), PARTITION p1 VALUES LESS THAN (20))";

#[test]
fn rows_of_a_dropped_table_and_of_a_new_partition_are_found() {
    for settings in [ONLINE, ""] {
        let mut scene = Scene::with_orders(Options::default(), settings);
        scene.sql(SALES);
        scene.catch_up();
        let pause = scene.pause();
        scene.order([1]);
        scene.sql("INSERT INTO sales VALUES (55, 'new'); COMMIT; DROP TABLE orders PURGE; DROP TABLE sales PURGE");
        drop(pause);
        assert_eq!(scene.assert_exact(), 2);
    }
}

#[test]
fn a_table_is_still_known_after_truncate_and_move() {
    let mut scene = Scene::with_orders(Options::default(), ONLINE);
    let pause = scene.pause();
    scene.order([1]);
    scene.sql("TRUNCATE TABLE orders");
    scene.order([2]);
    scene.sql("ALTER TABLE orders MOVE");
    scene.order([3]);
    // Now the rows have no name, and only their object id tells whose they are.
    scene.sql("DROP TABLE orders PURGE");
    drop(pause);
    assert_eq!(scene.assert_exact(), 4);
}

#[test]
fn a_change_that_logminer_calls_unsupported_stops_it() {
    for column in ["picture BFILE", "a_name_of_more_than_thirty_characters NUMBER"] {
        let mut scene = Scene::plain();
        scene.sql(&format!("CREATE TABLE other.odd (id NUMBER, {column}); INSERT INTO other.odd (id) VALUES (1)"));
        scene.order([1]);
        scene.sql(&format!("ALTER TABLE orders ADD ({column}); INSERT INTO orders (id) VALUES (2); COMMIT"));
        assert_says(&scene.stopped(), &["APP.ORDERS", "UNSUPPORTED", "redotap check"]);
        assert_eq!(scene.ids(), [1]);
    }
}

#[test]
fn a_load_without_redo_is_warned_of_and_can_be_repaired() {
    let mut scene = Scene::with_orders(Options { force_logging: false, ..Options::default() }, SNAPSHOT);
    let findings = check::oracle(&scene.oracle, &scene.config).unwrap();
    let warning = findings.iter().find(|finding| finding.problem.contains("NOLOGGING")).expect("a warning");
    assert_eq!(warning.severity, Severity::Warning);

    let load = |first| many_orders(first, 3).replace("INSERT", "INSERT /*+ APPEND */") + "; COMMIT";
    scene.sql(&format!("ALTER TABLE orders NOLOGGING; {}", load(1)));
    assert_eq!(scene.lines(), [""; 0]);
    scene.as_dba(&warning.sql.join(";"));
    scene.sql(&load(4));
    scene.catch_up();
    assert_eq!(scene.ids(), [4, 5, 6]);

    let (mut verifier, table) = (scene.connector().verifier().unwrap(), TableName::new("", "APP", "ORDERS"));
    assert_eq!(verifier.verify(&table, |_| ()).unwrap().missing.count, 3);
    scene.running().request(TaskKind::Repair, vec!["APP.ORDERS".parse().unwrap()]).unwrap();
    scene.assert_mirrored();
}

#[test]
fn changes_made_without_supplemental_logging_stop_it() {
    let mut scene = Scene::with_orders(Options::default(), ONLINE);
    scene.order([1]);
    let pause = scene.pause();
    scene.as_dba("ALTER DATABASE DROP SUPPLEMENTAL LOG DATA (ALL) COLUMNS");
    scene.order([2]);
    let through = Scn(scene.db.current_scn());
    scene.as_dba("ALTER DATABASE ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS");
    scene.order([3]);
    drop(pause);
    assert_says(&scene.stopped(), &["without supplemental logging", "redotap offsets skip"]);
    assert_eq!(scene.ids(), [1]);

    scene.connector().move_position(Move::SkipThrough(through)).unwrap();
    scene.start();
    scene.catch_up();
    assert_eq!(scene.ids(), [1, 3]);
}

#[test]
fn turning_supplemental_logging_off_stops_it_at_once() {
    let mut scene = Scene::with_orders(Options::default(), ONLINE);
    scene.as_dba("ALTER DATABASE DROP SUPPLEMENTAL LOG DATA (ALL) COLUMNS");
    assert_says(&scene.stopped(), &["supplemental logging has been turned off"]);
    assert_says(&scene.stopped(), &["supplemental logging is off", "redotap check"]);
}

#[test]
fn an_update_that_no_longer_logs_its_key_stops_it() {
    let mut scene = Scene::with_orders(Options { logging: Logging::PrimaryKey, ..Options::default() }, "");
    scene.order([1]);
    scene.as_dba(
        "ALTER DATABASE ADD SUPPLEMENTAL LOG DATA; ALTER DATABASE DROP SUPPLEMENTAL LOG DATA (PRIMARY KEY) COLUMNS",
    );
    scene.sql("UPDATE orders SET note = 'paid'; COMMIT");
    assert_says(&scene.stopped(), &["APP.ORDERS", "key"]);
    assert_eq!(scene.ids(), [1]);
}

#[test]
fn rows_that_partition_ddl_changes_are_repaired() {
    let mut scene = Scene::with_orders(Options::default(), SNAPSHOT);
    scene.sql(&SALES.replace("INTERVAL (10)", "").replace("(20))", "(20), PARTITION p2 VALUES LESS THAN (30))"));
    scene.sql("INSERT INTO sales SELECT 5 * LEVEL, 'old' FROM DUAL CONNECT BY LEVEL <= 5");
    scene.sql("CREATE TABLE other.staged (id NUMBER(9) PRIMARY KEY, note VARCHAR2(9))");
    scene.sql("INSERT INTO other.staged VALUES (7, 'staged'); COMMIT");
    for clause in ["EXCHANGE PARTITION p0 WITH TABLE other.staged", "TRUNCATE PARTITION p1", "DROP PARTITION p2"] {
        scene.sql(&format!("ALTER TABLE sales {clause}"));
        scene.assert_mirrored();
    }
    assert_eq!(scene.published().changes.iter().filter(|change| change.unlogged_rows).count(), 3);
}

#[test]
fn dates_keep_their_century_and_time_after_a_reconnect() {
    let mut scene = Scene::with_orders(Options { logging: Logging::PrimaryKey, ..Options::default() }, "");
    scene.sql("CREATE TABLE visits (id NUMBER(9) PRIMARY KEY, day DATE, moment TIMESTAMP(6), seen NUMBER(1))");
    for id in 1..=2 {
        let (day, moment) =
            ("TO_DATE('1899-12-31 23:59:58', 'YYYY-MM-DD HH24:MI:SS')", "TIMESTAMP '2150-01-02 03:04:05.678'");
        // The update's other columns are read on a second session.
        scene.sql(&format!("INSERT INTO visits VALUES ({id}, {day}, {moment}, 0); COMMIT"));
        scene.sql(&format!("UPDATE visits SET seen = 1 WHERE id = {id}; COMMIT"));
        assert_eq!(scene.assert_exact(), 2 * id);
        scene.db.inject(Fault::Disconnect);
    }
}
