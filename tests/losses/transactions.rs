//! Rows that could be put with the wrong transaction, and transactions that could be given up.

use std::time::Duration;

use redotap_rig::Rig;
use redotap_sim::Options;

use crate::scene::*;

#[test]
fn two_containers_can_use_one_xid_and_one_object_id() {
    for settings in ["", ONLINE] {
        let mut scene = Scene::with_orders(two_pdbs(), settings);
        scene.db.set_quirks(|quirks| quirks.late_rows = 0.0);
        let west = scene.db.application("APP", "WEST");
        insert(&scene.app, 1);
        insert(&west, 2);
        Rig::run_in(&west, "ROLLBACK");
        scene.sql("COMMIT");
        insert(&scene.app, 3);
        insert(&west, 4);
        Rig::run_in(&west, "COMMIT");
        scene.sql("COMMIT");
        let history = scene.db.history();
        assert_eq!(history[1].xid, history[2].xid);
        assert_eq!(scene.assert_exact(), 3);
    }
}

#[test]
fn undo_rows_with_a_partial_xid_cancel_their_changes() {
    let mut scene = Scene::plain();
    scene.db.set_quirks(|quirks| quirks.partial_xids = 1.0);
    scene.sql("INSERT INTO orders VALUES (1, 'gone'); ROLLBACK; INSERT INTO orders VALUES (2, 'kept'); SAVEPOINT s");
    scene.sql("INSERT INTO orders VALUES (3, 'gone'); UPDATE orders SET note = 'gone'; ROLLBACK TO s; COMMIT");
    assert_eq!(scene.lines(), ["c ORDERS ID=2 NOTE=kept"]);
}

#[test]
fn a_rollback_row_after_a_savepoint_does_not_end_the_transaction() {
    let mut scene = Scene::plain();
    scene.db.set_quirks(|quirks| (quirks.phantom_rollbacks, quirks.late_rows) = (1.0, 0.0));
    scene.sql(
        "INSERT INTO orders VALUES (1, 'kept'); SAVEPOINT s; INSERT INTO orders VALUES (2, 'gone'); ROLLBACK TO s",
    );
    scene.catch_up();
    scene.order([3, 4]);
    scene.assert_exact();
    assert_eq!(scene.ids(), [1, 3, 4]);
}

#[test]
fn rows_of_no_transaction_and_no_thread_do_not_pin_the_position() {
    let mut scene = Scene::plain();
    scene.db.set_quirks(|quirks| quirks.stray_rows = 1.0);
    scene.order([1]);
    scene.db.set_quirks(|quirks| quirks.stray_rows = 0.0);
    let strays = scene.db.current_scn();
    scene.db.switch_logs();
    scene.catch_up();
    scene.order([2]);
    assert_eq!(scene.assert_exact(), 2);
    let position = scene.position();
    assert!(position.restart_scn.0 > strays, "{position:?}");
    assert!(position.delivered.threads.iter().all(|entry| entry.thread == 1), "{position:?}");
}

#[test]
fn no_transaction_is_given_up_for_its_age_or_size() {
    let mut scene = Scene::with_orders(Options::default(), "buffer.memory = '64KiB'");
    let slow = scene.session();
    Rig::run_in(&slow, &many_orders(100, 3000));
    for id in 1..=3 {
        scene.db.advance_clock(Duration::from_hours(30 * 24));
        scene.db.switch_logs();
        scene.order([id]);
        scene.catch_up();
    }
    assert!(scene.metric("redotap_spill_bytes") > 500_000.0);
    assert!(scene.metric("redotap_oldest_transaction_age_seconds") > 89.0 * 86_400.0);
    Rig::run_in(&slow, "COMMIT");
    assert_eq!(scene.assert_exact(), 3003);
}

#[test]
fn a_change_whose_user_logminer_does_not_know_keeps_its_user() {
    let mut scene = Scene::plain();
    scene.sql("CREATE TABLE other.audit_trail (id NUMBER); INSERT INTO other.audit_trail VALUES (1)");
    scene.db.switch_logs();
    scene.catch_up();
    scene.order([1]);
    assert_eq!(scene.assert_exact(), 1);
    assert_eq!(scene.published().events[0].source("user_name"), "APP");
}
