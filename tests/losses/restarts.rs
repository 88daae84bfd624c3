//! What the stored position must hold, so that a restart neither loses nor repeats.

use std::collections::BTreeSet;

use redotap::connector::Connector;
use redotap::shutdown::Shutdown;
use redotap_rig::{KafkaFault, Rig, wait_until};
use redotap_sim::{Fault, Options};

use crate::scene::*;

/// Each event gets a Kafka transaction, and so a position, of its own.
const TINY_TRANSACTIONS: &str = "kafka.transaction_size = '1B'";

#[test]
fn a_restart_reads_the_early_rows_of_open_transactions_again() {
    let mut scene = Scene::plain();
    let slow = scene.session();
    insert(&slow, 1);
    for id in 2..=4 {
        scene.db.switch_logs();
        scene.order([id]);
        scene.catch_up();
    }
    scene.stop();
    insert(&slow, 5);
    Rig::run_in(&slow, "COMMIT");
    scene.start();
    scene.assert_exact();
    assert_eq!(scene.ids(), [2, 3, 4, 1, 5]);
}

#[test]
fn a_restart_between_commits_that_share_an_scn_delivers_each_once() {
    let mut scene = Scene::with_orders(Options::default(), TINY_TRANSACTIONS);
    let pause = scene.pause();
    let sessions: Vec<_> = (0..12).map(|_| scene.session()).collect();
    sessions.iter().zip(1..).for_each(|(session, id)| insert(session, id));
    sessions.iter().for_each(|session| Rig::run_in(session, "COMMIT"));
    assert!(BTreeSet::from_iter(scene.db.history().iter().map(|change| change.commit_scn)).len() < 10);
    // Each start commits its position and one event, and fails at the next.
    (0..9).for_each(|_| scene.kafka.inject(KafkaFault::CommitFails, 2));
    drop(pause);
    assert_eq!(scene.assert_exact(), 12);
    assert_eq!(scene.kafka.pending_faults(), 0);
}

#[test]
fn a_transaction_resumes_at_the_first_event_that_kafka_does_not_have() {
    for fault in [KafkaFault::SendFails, KafkaFault::CommitFails, KafkaFault::CommitReplyLost] {
        let mut scene = Scene::with_orders(Options::default(), "kafka.transaction_size = '4KiB'");
        let calls = if fault == KafkaFault::SendFails { 25 } else { 2 };
        (0..3).for_each(|_| scene.kafka.inject(fault, calls));
        scene.sql(&format!("{}; COMMIT", many_orders(1, 200)));
        assert_eq!(scene.assert_exact(), 200, "{fault:?}");
        assert_eq!(scene.kafka.pending_faults(), 0);
    }
}

#[test]
fn transactions_open_at_the_snapshot_are_streamed_whole() {
    let mut scene = Scene::new(Options::default(), SNAPSHOT);
    scene.sql(ORDERS);
    scene.order([1]);
    let (old, brief, young) = (scene.session(), scene.session(), scene.session());
    insert(&old, 2);
    insert(&brief, 3);
    scene.recycle_online_logs();
    scene.db.inject(Fault::UnknownStartScn);
    let hold = scene.hold_at("START_SCN FROM GV$TRANSACTION");
    scene.launch();
    let hold = hold.reached();
    Rig::run_in(&brief, "COMMIT");
    insert(&young, 4);
    scene.db.switch_logs();
    drop(hold);
    scene.catch_up();
    [old, young].iter().for_each(|session| Rig::run_in(session, "COMMIT"));
    scene.assert_mirrored();
    assert_eq!(scene.ids(), [1, 3, 2, 4]);
}

#[test]
fn the_position_moves_on_while_no_captured_table_changes() {
    let mut scene = Scene::with_orders(Options::default(), ONLINE);
    scene.recycle_online_logs();
    scene.catch_up();
    scene.stop();
    scene.db.purge_archives(scene.db.current_scn());
    scene.order([1]);
    scene.start();
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn the_first_start_waits_for_a_transaction_whose_redo_is_gone() {
    let mut scene = Scene::new(Options::default(), SNAPSHOT);
    scene.sql(ORDERS);
    insert(&scene.app, 1);
    scene.recycle_online_logs();
    scene.db.purge_archives(scene.db.current_scn());
    scene.launch();
    scene.wait_for_metric("redotap_errors_total", 7.0);
    assert!(scene.running().monitor.report().problem.unwrap().contains("waiting for it to end"));
    scene.sql("COMMIT");
    scene.assert_mirrored();
}

#[test]
fn a_writer_that_goes_on_during_a_takeover_does_not_make_the_database_look_old() {
    let rig = Rig::started("CREATE TABLE t (id NUMBER PRIMARY KEY)");
    let (kafka, db, writer) = (rig.kafka.clone(), rig.db.clone(), rig.running().monitor.clone());
    let late_sink = move || {
        let seen = db.current_scn();
        wait_until("the writer has gone on", || writer.report().position.unwrap().delivered.scn.0 > seen);
        Ok(kafka.sink())
    };
    let (newcomer, (trigger, shutdown)) =
        (Connector::new(rig.config.clone(), rig.oracle.clone(), Box::new(late_sink)), Shutdown::new());
    std::thread::scope(|scope| {
        let running = scope.spawn(|| newcomer.run(&shutdown));
        wait_until("it has taken over", || running.is_finished() || newcomer.monitor.report().position.is_some());
        drop(trigger);
        running.join().unwrap().unwrap();
    });
}
