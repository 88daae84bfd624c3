//! Redo that a mining pass could miss: not listed, not written, written late, overwritten or gone.

use redotap_rig::Rig;
use redotap_sim::{Fault, Options};

use crate::scene::*;

#[test]
fn a_window_ends_where_the_listed_logs_do() {
    let mut scene = Scene::with_orders(rac(), "");
    let pause = scene.pause();
    scene.db.switch_log(2);
    Rig::run_in(&scene.on_thread(2), "INSERT INTO orders VALUES (1, 'new'); COMMIT");
    scene.sql("UPDATE orders SET note = 'paid'; COMMIT");
    scene.db.switch_log(1);
    // The insert is in a current log, which the views leave out for a while. The update is not.
    (0..3).for_each(|_| scene.db.inject(Fault::NoCurrentLog));
    drop(pause);
    assert_eq!(scene.assert_exact(), 2);
    assert_eq!(scene.db.counters().faults, 3);
}

#[test]
fn a_log_switch_before_any_step_of_a_pass_loses_nothing() {
    let mut scene = Scene::plain();
    let steps = ["V$THREAD", "V$LOG ", "V$ARCHIVED_LOG", "REMOVE_LOGFILE", "ADD_LOGFILE", "START_LOGMNR", MINING];
    let switches = steps.map(|step| Fault::SwitchBefore { statement: step.into() });
    for (fault, round) in switches.into_iter().chain([Fault::LateArchiveRow]).zip(1..) {
        let pause = scene.pause();
        scene.order([2 * round]);
        scene.db.switch_logs();
        scene.order([2 * round + 1]);
        scene.db.inject(fault);
        drop(pause);
        assert_eq!(scene.assert_exact(), 2 * round as usize);
        assert_eq!(scene.db.counters().faults, u64::from(round));
    }
}

#[test]
fn mining_waits_for_redo_that_is_not_yet_on_disk() {
    let mut scene = Scene::with_orders(rac(), "");
    scene.db.lag_thread(2, true);
    Rig::run_in(&scene.on_thread(2), "INSERT INTO orders VALUES (1, 'new'); COMMIT");
    scene.sql("UPDATE orders SET note = 'paid'; COMMIT");
    scene.let_it_try();
    assert_eq!(scene.ids(), [0; 0]);
    scene.db.lag_thread(2, false);
    assert_eq!(scene.assert_exact(), 2);
}

#[test]
fn rows_that_reach_the_log_late_with_an_old_scn_are_found() {
    let mut scene = Scene::plain();
    scene.db.set_quirks(|quirks| quirks.late_rows = 1.0);
    let slow = scene.session();
    insert(&slow, 1);
    scene.order([2]);
    scene.catch_up();
    assert_eq!(scene.metric("redotap_open_transactions"), 0.0, "the insert is in no log yet");
    Rig::run_in(&slow, "COMMIT");
    assert_eq!(scene.assert_exact(), 2);
}

#[test]
fn a_log_missing_in_the_middle_stops_it_until_it_is_restored() {
    for (settings, is_known_to_oracle) in [(ONLINE, true), (ONLINE, false), ("", true), ("", false)] {
        let mut scene = Scene::with_orders(Options::default(), settings);
        let pause = scene.pause();
        let middle = scene.db.current_sequence(1) + 1;
        for id in 1..=3 {
            scene.order([id]);
            scene.db.switch_logs();
        }
        scene.recycle_online_logs();
        if is_known_to_oracle {
            scene.db.delete_archive(1, middle)
        } else {
            scene.db.lose_archive(1, middle, 1)
        }
        drop(pause);
        let restore = format!("RESTORE ARCHIVELOG FROM SEQUENCE {middle} THREAD 1");
        assert_says(&scene.stopped(), &[&format!("thread 1, sequence {middle}"), &restore]);
        assert_eq!(scene.ids(), [1]);

        scene.db.restore_archive(1, middle);
        scene.start();
        assert_eq!(scene.assert_exact(), 3);
    }
}

#[test]
fn a_thread_that_opens_later_counts_even_if_it_is_private() {
    let mut scene = Scene::plain();
    let thread = scene.db.add_thread(true);
    scene.db.lag_thread(thread, true);
    Rig::run_in(&scene.on_thread(thread), "INSERT INTO orders VALUES (1, 'new'); COMMIT");
    scene.sql("UPDATE orders SET note = 'paid'; COMMIT");
    scene.let_it_try();
    scene.db.lag_thread(thread, false);
    assert_eq!(scene.assert_exact(), 2);
}

#[test]
fn the_redo_of_a_closed_thread_is_not_left_out() {
    let mut scene = Scene::with_orders(rac(), ONLINE);
    let pause = scene.pause();
    let sequence = scene.db.current_sequence(2);
    Rig::run_in(&scene.on_thread(2), "INSERT INTO orders VALUES (1, 'new'); COMMIT");
    scene.order([2]);
    scene.recycle_online_logs();
    scene.db.close_thread(2);
    scene.db.delete_archive(2, sequence);
    drop(pause);
    assert_says(&scene.stopped(), &[&format!("thread 2, sequence {sequence}")]);
    assert_eq!(scene.ids(), [0; 0]);
}

/// The rows are in a log that has been switched and not archived, so no later pass would come back to it.
fn survives(fault: impl Fn(usize) -> Fault) {
    // The second strikes after several batches have been handed on.
    for (orders, rows_read) in [(10, 4), (10_000, 9000)] {
        let mut scene = Scene::plain();
        let pause = scene.pause();
        scene.db.hold_archiver(true);
        scene.sql(&format!("{}; COMMIT", many_orders(1, orders)));
        scene.db.switch_logs();
        scene.db.inject(fault(rows_read));
        drop(pause);
        assert_eq!(scene.assert_exact(), orders as usize);
        assert_eq!(scene.db.counters().faults, 1);
    }
}

#[test]
fn an_online_log_that_is_silently_overwritten_is_read_again_from_the_archive() {
    survives(|rows| Fault::OverwriteOnlineLog { rows, silently: true });
}

#[test]
fn an_error_in_mid_fetch_is_not_taken_for_the_end_of_the_rows() {
    survives(|rows| Fault::OverwriteOnlineLog { rows, silently: false });
    survives(|rows| Fault::FetchError { statement: MINING.into(), rows, code: 310 });
    survives(|rows| Fault::FetchError { statement: MINING.into(), rows, code: 3113 });
}

#[test]
fn it_does_not_start_at_the_oldest_log_left() {
    for settings in ["", ONLINE] {
        let mut scene = Scene::with_orders(Options::default(), settings);
        scene.stop();
        let needed = scene.db.current_sequence(1);
        scene.order([1]);
        scene.recycle_online_logs();
        scene.db.purge_archives(scene.db.current_scn());
        scene.order([2]);
        assert_says(&scene.stopped(), &[&format!("thread 1, sequence {needed}"), "RESTORE", "redotap offsets set"]);
        assert_eq!(scene.ids(), [0; 0]);
    }
}
