//! Several sessions mine a backlog, and nothing but the time shows it.

use std::num::NonZeroU8;

use redotap_rig::{Rig, seeds};
use redotap_sim::{Fault, Options, Topology, Workload, WorkloadOptions};

use crate::scene::*;

const HELPED: &str = "oracle.catch_up_sessions = 3";

/// Stopped, with an order in each of many archived logs. Returns the sequence of the first.
fn fall_behind(scene: &mut Scene, logs: u32) -> u32 {
    scene.stop();
    scene.db.switch_logs();
    let first = scene.db.current_sequence(1);
    for id in 1..=logs {
        scene.order([id]);
        scene.db.switch_logs();
    }
    first
}

fn has_used_helpers(scene: &Scene) -> bool {
    scene.db.statements().iter().any(|statement| statement.contains("ONLINE_CATALOG"))
}

#[test]
fn the_events_are_those_of_one_session() {
    for seed in seeds(0..6) {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let topology = rng.choice([Topology::NonCdb, Topology::cdb(&["EAST", "WEST"])]).unwrap();
        let options = Options { seed, topology, threads: rng.u32(1..=2), ..Options::default() };
        // A repair or a lookup would read the tables as they are at that moment.
        let mut scene = Scene::new(options, "capture = { repair = false, row_images = 'logged' }");
        let has_ddl = seed % 2 == 0;
        let options = WorkloadOptions {
            column_ddl: has_ddl,
            table_ddl: has_ddl,
            column_defaults: false,
            ..WorkloadOptions::everything()
        };
        let mut workload = Workload::new(&scene.db, seed, options);
        scene.build_dictionary();
        scene.config.capture.start_scn = Some(scene.db.current_scn());
        for _ in 0..14 {
            workload.run(25);
            scene.db.switch_logs();
        }
        workload.finish();

        let [alone, helped] = [1, 3].map(|sessions| {
            (scene.kafka, scene.config.oracle.catch_up_sessions) =
                (Default::default(), NonZeroU8::new(sessions).unwrap());
            scene.start();
            scene.catch_up();
            scene.stop();
            assert_eq!(has_used_helpers(&scene), sessions > 1);
            let mut events = scene.published().events;
            for event in &mut events {
                event.envelope["source"]["position"].take();
                ["ts_ms", "ts_us", "ts_ns"].into_iter().for_each(|time| drop(event.envelope[time].take()));
            }
            Vec::from_iter(events.into_iter().map(|event| (event.raw.topic, event.raw.key, event.envelope)))
        });
        assert!(alone.len() > 20 && alone.len() == helped.len());
        alone.iter().zip(&helped).for_each(|(alone, helped)| assert_eq!(alone, helped));
    }
}

#[test]
fn the_return_to_the_redo_dictionary_does_not_scan_the_backlog_again() {
    for threads in [1, 2] {
        let mut scene = Scene::with_orders(Options { threads, ..Options::default() }, HELPED);
        let first = fall_behind(&mut scene, 20);
        let scans = |scene: &Scene| {
            scene.db.counters().log_scans.range((1, first)..(1, first + 19)).map(|(_, count)| *count).max()
        };
        let hold = scene.hold_at("BUILD(");
        scene.start();
        // From here on, even listing one of those logs would fail.
        let hold = hold.reached();
        (first..first + 19).for_each(|sequence| scene.db.lose_archive(1, sequence, 1));
        drop(hold);
        scene.wait_for_metric("redotap_dictionary_loads_total", 1.0);
        scene.sql("ALTER TABLE orders ADD (total NUMBER(5)); INSERT INTO orders VALUES (21, 'tail', 5); COMMIT");
        assert_eq!(scene.assert_exact(), 21);
        // On RAC a window ends wherever a log of either thread does.
        assert_eq!(scans(&scene), Some(threads.into()));
        assert_eq!((scene.db.counters().dictionary_builds, scene.metric("redotap_errors_total")), (2, 0.0));
    }
}

#[test]
fn rows_that_the_catalog_cannot_decode_are_left_to_the_redo_dictionary() {
    let mut scene = Scene::with_orders(Options::default(), HELPED);
    scene.sql("CREATE TABLE texts (id NUMBER(9) PRIMARY KEY, body CLOB)");
    fall_behind(&mut scene, 8);
    scene.sql("INSERT INTO texts VALUES (1, RPAD('x', 9000, 'x')); DROP TABLE texts PURGE");
    (0..8).for_each(|_| scene.db.switch_logs());
    scene.start();
    assert_eq!(scene.assert_exact(), 9);
    assert!(has_used_helpers(&scene) && scene.published().partial.is_empty());
}

#[test]
fn a_short_backlog_is_mined_by_one_session() {
    let mut scene = Scene::with_orders(Options::default(), HELPED);
    fall_behind(&mut scene, 3);
    scene.start();
    assert_eq!(scene.assert_exact(), 3);
    assert!(!has_used_helpers(&scene));
}

#[test]
fn helpers_that_fail_cost_only_time() {
    let fetch = |code| Fault::FetchError { statement: MINING.into(), rows: 1, code };
    for fault in [fetch(3113), fetch(4036), Fault::error("ADD_LOGFILE", 1284), Fault::error("BUILD(", 1327)] {
        let mut scene = Scene::with_orders(Options::default(), HELPED);
        fall_behind(&mut scene, 12);
        scene.db.inject(fault.clone());
        scene.start();
        assert_eq!(scene.assert_exact(), 12);
        assert_eq!(scene.metric("redotap_errors_total"), 1.0, "{fault:?}");
    }
}

#[test]
fn large_logs_wait_on_disk_or_are_left_to_the_main_session() {
    let parent = tempfile::tempdir().unwrap();
    for (dir, has_errors) in [(parent.path().into(), false), (parent.path().join("missing"), true)] {
        let mut scene = Scene::with_orders(Options::default(), &format!("{HELPED}\nbuffer.spill_dir = {dir:?}"));
        scene.stop();
        for log in 0..7 {
            scene.sql(&format!("{}; COMMIT", many_orders(300 * log, 300)));
            scene.db.switch_logs();
        }
        scene.start();
        assert_eq!(scene.assert_exact(), 2100);
        assert_eq!(scene.metric("redotap_errors_total") > 0.0, has_errors);
    }
}

#[test]
fn a_missing_log_still_stops_it_there() {
    let mut scene = Scene::with_orders(Options::default(), HELPED);
    let missing = fall_behind(&mut scene, 16) + 10;
    scene.db.lose_archive(1, missing, 1);
    assert_says(&scene.stopped(), &[&format!("thread 1, sequence {missing}")]);
    assert_eq!(scene.ids(), Vec::from_iter(1..=10));
}

#[test]
fn a_backlog_is_exact_under_chaos_and_kills() {
    for seed in seeds(0..4) {
        println!("seed {seed}");
        let options = Options { seed, threads: 1 + seed as u32 % 2, archive_destinations: 2, ..Options::default() };
        let mut scene = Scene::new(options, &format!("{HELPED}\n{}", if seed % 4 == 3 { ONLINE } else { "" }));
        let mut workload =
            Workload::new(&scene.db, seed, WorkloadOptions { column_ddl: true, ..WorkloadOptions::default() });
        scene.start();
        for _ in 0..3 {
            scene.kill();
            for _ in 0..10 {
                workload.run(10);
                scene.db.switch_logs();
            }
            scene.db.chaos(0.02);
            scene.start();
            workload.run(100);
        }
        scene.db.chaos(0.0);
        workload.finish();
        scene.assert_exact();
    }
}

#[test]
fn a_transaction_open_for_a_hundred_logs_has_none_of_them_mined_again() {
    let mut scene = Scene::plain();
    let (slow, first) = (scene.session(), scene.db.current_sequence(1));
    let mut when_finished = vec![];
    for id in 0..102 {
        insert(&slow, id);
        scene.db.switch_logs();
        scene.catch_up();
        // A pass may begin on the last SCN of the log before.
        when_finished.extend(id.checked_sub(2).map(|log| scene.db.counters().log_scans[&(1, first + log)]));
    }
    Rig::run_in(&slow, "COMMIT");
    assert_eq!(scene.assert_exact(), 102);
    let scans = scene.db.counters().log_scans;
    assert_eq!(Vec::from_iter((first..first + 100).map(|sequence| scans[&(1, sequence)])), when_finished);
}
