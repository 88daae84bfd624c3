//! The kinds of database that people run.

use std::collections::BTreeSet;

use redotap_rig::{InProcess, Rig};
use redotap_sim::{Logging, Options, Topology, Workload, WorkloadOptions};

use crate::scene::*;

/// A random workload with DDL, a restart, and whatever `meanwhile` does after each of its parts.
#[track_caller]
fn streams_exactly(mut scene: Scene, meanwhile: impl Fn(&Scene, u32)) -> Scene {
    let options = WorkloadOptions { column_ddl: true, truncates: true, ..WorkloadOptions::default() };
    let mut workload = Workload::new(&scene.db, scene.db.options().seed, options);
    scene.start();
    for part in 0..6 {
        workload.run(60);
        meanwhile(&scene, part);
        if part == 3 {
            scene.restart();
        }
    }
    workload.finish();
    scene.db.switch_logs();
    scene.db.switch_logs();
    assert!(scene.assert_exact() > 20);
    scene
}

fn has_sent(scene: &Scene, part: &str) -> bool {
    scene.db.statements().iter().any(|statement| statement.contains(part))
}

#[test]
fn each_release_streams_as_a_cdb() {
    for version in [19, 21, 23] {
        let options =
            Options { version, seed: version.into(), topology: Topology::cdb(&["EAST"]), ..Options::default() };
        streams_exactly(Scene::new(options, ""), |_, _| {});
    }
}

#[test]
fn a_non_cdb_streams_with_either_dictionary() {
    for (settings, loads) in [("", true), (ONLINE, false)] {
        let scene = streams_exactly(Scene::new(Options::default(), settings), |_, _| {});
        assert_eq!(scene.db.counters().dictionary_loads > 0, loads);
    }
}

#[test]
fn tables_of_one_name_in_several_pdbs_get_topics_of_their_own() {
    let scene = streams_exactly(Scene::new(two_pdbs(), ""), |_, _| {});
    let topics = BTreeSet::from_iter(scene.published().bindings.into_iter().map(|binding| binding.topic));
    assert!(topics.contains("redotap.EAST.APP.T3") && topics.contains("redotap.WEST.APP.T3"), "{topics:?}");
}

#[test]
fn a_pdb_that_is_added_later_leaves_the_first_one_its_topics() {
    let mut scene = Scene::with_orders(two_pdbs(), "oracle.pdbs = ['EAST']");
    let west = scene.db.application("APP", "WEST");
    scene.order([1]);
    Rig::run_in(&west, "INSERT INTO orders VALUES (2, 'not captured'); COMMIT");
    scene.catch_up();
    scene.stop();
    scene.config.oracle.pdbs.push("WEST".into());
    scene.start();
    scene.order([3]);
    Rig::run_in(&west, "INSERT INTO orders VALUES (4, 'captured'); COMMIT");
    scene.catch_up();
    let topics: Vec<_> = scene.published().events.into_iter().map(|event| event.raw.topic).collect();
    assert_eq!(scene.ids(), [1, 3, 4]);
    assert_eq!(topics, ["redotap.APP.ORDERS", "redotap.APP.ORDERS", "redotap.WEST.APP.ORDERS"]);
}

#[test]
fn a_closed_pdb_is_waited_for() {
    let mut scene = Scene::with_orders(two_pdbs(), ONLINE);
    let pause = scene.pause();
    scene.order([1]);
    scene.as_dba("ALTER PLUGGABLE DATABASE EAST CLOSE");
    drop(pause);
    scene.wait_for_metric("redotap_errors_total{code=\"ORA-16331\"", 8.0);
    scene.as_dba("ALTER PLUGGABLE DATABASE EAST OPEN");
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn inside_a_pdb_oracle_chooses_the_logs_and_the_catalog_is_the_dictionary() {
    let mut scene = Scene::new(Options { topology: Topology::cdb(&["EAST"]), version: 21, ..Options::default() }, "");
    scene.connect_as(InProcess { service: "EAST".into(), ..InProcess::new(&scene.db) });
    let scene = streams_exactly(scene, |_, _| {});
    assert!(!has_sent(&scene, "ADD_LOGFILE") && !has_sent(&scene, "BUILD("));
}

#[test]
fn amazon_rds_streams_with_and_without_a_pdb() {
    for topology in [Topology::RdsNonCdb, Topology::RdsCdb("EAST".into())] {
        streams_exactly(Scene::new(Options { topology, seed: 4, ..Options::default() }, ""), |_, _| {});
    }
}

#[test]
fn rac_threads_close_open_lag_and_join() {
    for (seed, settings) in [(1, ""), (2, ONLINE)] {
        let scene = Scene::new(Options { seed, threads: 3, ..Options::default() }, settings);
        streams_exactly(scene, |scene, part| match part {
            0 => scene.db.close_thread(2),
            1 => scene.db.disable_thread(3),
            2 => [2, 3].into_iter().for_each(|thread| scene.db.open_thread(thread)),
            3 => scene.db.lag_thread(2, true),
            4 => drop(scene.db.add_thread(false)),
            _ => scene.db.lag_thread(2, false),
        });
    }
}

#[test]
fn a_lost_archive_is_read_from_another_destination() {
    for (settings, preferred) in [("", 1), ("oracle.archive_destinations = [2, 1]", 2)] {
        let mut scene = Scene::with_orders(Options { archive_destinations: 2, ..Options::default() }, settings);
        let (pause, first) = (scene.pause(), scene.db.current_sequence(1));
        for id in 1..=8 {
            scene.order([id]);
            scene.db.switch_logs();
        }
        scene.recycle_online_logs();
        (first..first + 3).for_each(|sequence| scene.db.lose_archive(1, sequence, preferred));
        (first + 3..first + 8).for_each(|sequence| scene.db.lose_archive(1, sequence, 3 - preferred));
        drop(pause);
        assert_eq!(scene.assert_exact(), 8);
        assert_eq!(scene.metric("redotap_errors_total{code=\"ORA-01284\""), 3.0, "the preferred copy is tried first");
    }
}

#[test]
fn many_lost_archives_before_a_restart_are_read_from_another_destination() {
    let mut scene = Scene::with_orders(Options { archive_destinations: 2, ..Options::default() }, "");
    (0..12).for_each(|_| scene.db.switch_logs());
    scene.catch_up();
    scene.stop();
    (1..scene.db.current_sequence(1)).for_each(|sequence| scene.db.lose_archive(1, sequence, 1));
    scene.order([1]);
    scene.start();
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn an_archive_that_fails_while_it_is_read_is_replaced_by_another_copy() {
    for statement in ["START_LOGMNR", MINING] {
        let mut scene = Scene::with_orders(Options { archive_destinations: 2, ..Options::default() }, ONLINE);
        let (pause, sequence) = (scene.pause(), scene.db.current_sequence(1));
        scene.order([1]);
        scene.recycle_online_logs();
        let hold = scene.hold_at(statement);
        drop(pause);
        let hold = hold.reached();
        scene.db.lose_archive(1, sequence, 1);
        drop(hold);
        assert_eq!(scene.assert_exact(), 1);
    }
}

#[test]
fn archived_only_waits_for_the_thread_that_is_archived_least() {
    let mut scene = Scene::new(rac(), "oracle.archived_only = true");
    scene.sql(ORDERS);
    scene.start();
    Rig::run_in(&scene.on_thread(2), "INSERT INTO orders VALUES (1, 'new'); COMMIT");
    scene.sql("UPDATE orders SET note = 'paid'; COMMIT");
    scene.db.switch_log(1);
    scene.let_it_try();
    scene.db.hold_archiver(true);
    scene.db.switch_log(2);
    scene.let_it_try();
    assert_eq!(scene.ids(), [0; 0]);

    scene.db.hold_archiver(false);
    scene.wait_until("both are published", |rig| rig.published().events.len() == 2);
    assert_eq!(scene.published().lines(), ["c ORDERS ID=1 NOTE=new", "u ORDERS ID=1 NOTE=new -> ID=1 NOTE=paid"]);
    let scans = scene.db.counters().log_scans;
    assert!([1, 2].iter().all(|&thread| !scans.contains_key(&(thread, scene.db.current_sequence(thread)))));
}

#[test]
fn event_times_are_utc_on_a_server_in_another_zone() {
    let options = Options { utc_offset_minutes: 345, logging: Logging::PrimaryKey, ..Options::default() };
    let mut scene = Scene::with_orders(options, "");
    let before = jiff::Timestamp::now().as_millisecond();
    scene.order([1]);
    let after = jiff::Timestamp::now().as_millisecond();
    scene.catch_up();
    let time = scene.published().events[0].envelope["source"]["ts_ms"].as_i64().unwrap();
    assert!((before - 1000..=after).contains(&time));
}
