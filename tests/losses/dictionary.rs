//! Building the dictionary rarely, loading it rarely, and loading the right one.

use std::time::Duration;

use redotap_sim::{Fault, Options};

use crate::scene::*;

const BUILDS: &str = "redotap_dictionary_builds_total";
const LOADS: &str = "redotap_dictionary_loads_total";

fn builds_and_loads(scene: &Scene) -> (u64, u64) {
    let counters = scene.db.counters();
    (counters.dictionary_builds, counters.dictionary_loads)
}

#[test]
fn log_switches_cost_neither_a_build_nor_a_load() {
    let mut scene = Scene::with_orders(Options { dictionary_logs: 3, ..Options::default() }, "");
    scene.db.set_quirks(|quirks| quirks.reload_dictionary = true);
    for id in 1..=8 {
        scene.order([id]);
        scene.db.switch_logs();
        scene.catch_up();
    }
    assert_eq!(scene.assert_exact(), 8);
    assert_eq!(builds_and_loads(&scene), (1, 1));
    assert_eq!([BUILDS, LOADS].map(|name| scene.metric(name)), [1.0, 1.0]);
    for cost in ["dictionary_build_seconds_total", "dictionary_load_seconds_total", "logminer_start_seconds_total"] {
        assert!(scene.metric(&format!("redotap_{cost}")) > 0.0, "{cost}");
    }
    scene.restart();
    scene.catch_up();
    assert_eq!(builds_and_loads(&scene), (1, 2));
}

#[test]
fn a_recent_build_of_the_dbas_is_used() {
    let mut scene = Scene::new(Options::default(), "");
    scene.build_dictionary();
    scene.start();
    scene.catch_up();
    assert_eq!(builds_and_loads(&scene), (1, 1));
}

#[test]
fn a_scheduled_build_frees_the_older_logs() {
    let mut scene = Scene::plain();
    scene.order([1]);
    let yesterday = scene.db.current_scn();
    scene.db.advance_clock(Duration::from_hours(25));
    scene.wait_for_metric(LOADS, 2.0);
    scene.recycle_online_logs();
    scene.order([2]);
    scene.catch_up();
    assert_eq!(builds_and_loads(&scene), (2, 2));

    scene.stop();
    scene.db.purge_archives(yesterday);
    scene.order([3]);
    scene.start();
    assert_eq!(scene.assert_exact(), 3);
    assert_eq!(builds_and_loads(&scene), (2, 3));
}

#[test]
fn a_build_that_fails_is_tried_again_while_streaming_goes_on() {
    let mut scene = Scene::with_orders(Options::default(), "oracle.dictionary_rebuild = '300ms'");
    scene.db.inject(Fault::error("BUILD(", 1327));
    scene.wait_for_metric("redotap_errors_total{code=\"ORA-01327\"", 1.0);
    let built = scene.metric(BUILDS);
    scene.order([1]);
    scene.wait_for_metric(BUILDS, built + 1.0);
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn a_restart_loads_the_last_build_before_the_position_and_not_the_newest() {
    let mut scene = Scene::plain();
    scene.db.switch_logs();
    let obsolete = scene.db.current_sequence(1);
    scene.build_dictionary();
    scene.catch_up();
    scene.stop();
    // The newest build knows neither this table nor its rows.
    scene.sql(
        "CREATE TABLE brief (id NUMBER(9) PRIMARY KEY); INSERT INTO brief VALUES (1); COMMIT; DROP TABLE brief PURGE",
    );
    scene.build_dictionary();
    scene.recycle_online_logs();
    (1..=obsolete).for_each(|sequence| scene.db.delete_archive(1, sequence));
    let before = scene.db.counters();
    scene.start();
    assert_eq!(scene.assert_exact(), 1);
    let after = scene.db.counters();
    assert!(after.log_scans[&(1, obsolete + 1)] > before.log_scans[&(1, obsolete + 1)]);
    assert!(scene.db.statements().iter().all(|statement| !statement.contains("ONLINE_CATALOG")));
}

#[test]
fn without_the_logs_of_its_build_it_goes_on_with_the_catalog_and_builds_anew() {
    let mut scene = Scene::plain();
    scene.recycle_online_logs();
    scene.catch_up();
    scene.stop();
    scene.db.purge_archives(scene.db.current_scn());
    scene.order([1]);
    scene.sql("ALTER TABLE orders ADD (total NUMBER(5))");
    scene.start();
    scene.wait_for_metric(LOADS, 1.0);
    scene.sql("INSERT INTO orders VALUES (2, 'new', 5); COMMIT");
    assert_eq!(scene.assert_exact(), 2);
}

#[test]
fn logs_that_are_purged_behind_a_running_session_do_not_stop_it() {
    let mut scene = Scene::plain();
    for id in 1..=3 {
        scene.order([id]);
        scene.recycle_online_logs();
        let read = scene.db.current_scn();
        scene.catch_up();
        scene.db.purge_archives(read);
    }
    scene.order([4]);
    assert_eq!(scene.assert_exact(), 4);
}

#[test]
fn a_session_that_grows_is_replaced_before_oracle_ends_it() {
    let mut scene = Scene::with_orders(Options::default(), "oracle.session_memory = '9MiB'");
    scene.wait_for_metric("redotap_logminer_memory_bytes", 1.0);
    assert_eq!(scene.metric(LOADS), 1.0);
    scene.db.set_quirks(|quirks| quirks.pga_growth = 1 << 20);
    for id in 1..=2 {
        scene.order([id]);
        scene.wait_for_metric(LOADS, 1.0 + f64::from(id));
    }
    assert_eq!(scene.assert_exact(), 2);
    assert_eq!(scene.metric("redotap_errors_total"), 0.0);
}

#[test]
fn a_session_that_oracle_ends_for_its_memory_is_replaced() {
    let mut scene = Scene::plain();
    scene.db.set_quirks(|quirks| (quirks.pga_growth, quirks.pga_limit) = (1, 5));
    scene.order([1]);
    scene.wait_for_metric("redotap_errors_total{code=\"ORA-04036\"", 2.0);
    scene.order([2]);
    assert_eq!(scene.assert_exact(), 2);
}
