//! An operator moves the position.

use redotap::connector::Move;
use redotap::error::Reaction;
use redotap::model::Scn;
use redotap_rig::Rig;
use redotap_sim::Options;

use crate::scene::*;

#[test]
fn skipping_passes_over_changes_and_still_follows_their_ddl() {
    let mut scene = Scene::plain();
    scene.stop();
    let slow = scene.session();
    scene.order([1]);
    scene.sql("ALTER TABLE orders ADD (total NUMBER(5))");
    Rig::run_in(&slow, "INSERT INTO orders VALUES (2, 'open', 7)");
    scene.connector().move_position(Move::SkipThrough(Scn(scene.db.current_scn()))).unwrap();
    Rig::run_in(&slow, "COMMIT");
    scene.start();
    assert_eq!(scene.lines(), ["c ORDERS ID=2 NOTE=open TOTAL=7"]);
}

#[test]
fn there_is_nothing_to_skip_before_the_first_start() {
    let scene = Scene::new(Options::default(), "");
    assert_says(&scene.connector().move_position(Move::SkipThrough(Scn(5))).unwrap_err(), &["no position yet"]);
}

#[test]
fn moving_back_publishes_again_with_the_definitions_of_that_time() {
    let mut scene = Scene::plain();
    scene.order([1]);
    let between = Scn(scene.db.current_scn());
    scene.order([2]);
    scene.sql("ALTER TABLE orders DROP COLUMN note; INSERT INTO orders VALUES (3); COMMIT");
    scene.catch_up();
    scene.connector().move_position(Move::Restart(Some(between))).unwrap();
    assert_eq!(scene.stopped().reaction(), Reaction::Fenced);
    scene.start();
    assert_eq!(scene.lines()[1..], ["c ORDERS ID=2 NOTE=new", "c ORDERS ID=3"].repeat(2));
}

#[test]
fn moving_to_an_scn_keeps_a_transaction_that_is_still_open_whole() {
    let mut scene = Scene::plain();
    scene.stop();
    insert(&scene.app, 1);
    scene.db.switch_logs();
    scene.connector().move_position(Move::Restart(Some(Scn(scene.db.current_scn())))).unwrap();
    scene.order([2]);
    scene.start();
    assert_eq!(scene.assert_exact(), 2);
}

#[test]
fn an_scn_to_come_is_refused_and_the_position_stays() {
    let mut scene = Scene::plain();
    scene.stop();
    let error = scene.connector().move_position(Move::Restart(Some(Scn(u64::MAX / 4)))).unwrap_err();
    assert_says(&error, &["has not been reached"]);
    scene.order([1]);
    scene.start();
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn moving_to_now_after_lost_redo_repairs_the_topics() {
    let mut scene = Scene::with_orders(Options::default(), SNAPSHOT);
    scene.order([1, 2]);
    scene.catch_up();
    scene.stop();
    scene.sql("DELETE FROM orders WHERE id = 1; UPDATE orders SET note = 'paid'");
    scene.order([3]);
    scene.recycle_online_logs();
    scene.db.purge_archives(scene.db.current_scn());
    assert_says(&scene.stopped(), &["redo is missing"]);

    scene.connector().move_position(Move::Restart(None)).unwrap();
    scene.order([4]);
    scene.start();
    scene.assert_mirrored();
}

#[test]
fn moving_to_now_after_resetlogs_takes_back_what_was_undone() {
    let mut scene = Scene::with_orders(Options::default(), SNAPSHOT);
    scene.order([1]);
    let branch = scene.db.current_scn();
    scene.sql("ALTER TABLE orders ADD (total NUMBER(5)); INSERT INTO orders VALUES (2, 'undone', 5); COMMIT");
    scene.catch_up();
    scene.stop();
    scene.db.reset_logs(branch);
    scene.app = scene.session();

    scene.connector().move_position(Move::Restart(None)).unwrap();
    scene.order([3]);
    scene.start();
    scene.assert_mirrored();
}
