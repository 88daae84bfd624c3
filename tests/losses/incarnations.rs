//! RESETLOGS, rewound PDBs and other databases behind the same address.

use redotap::connector::Move;
use redotap_rig::{InProcess, Rig, seeds};
use redotap_sim::{Options, Topology, Workload, WorkloadOptions};

use crate::scene::*;

fn reset_logs(scene: &mut Scene, scn: u64) {
    scene.db.reset_logs(scn);
    scene.app = scene.session();
}

/// The new history runs past every SCN of the old.
fn outgrow(scene: &Scene, old_scn: u64) {
    while scene.db.current_scn() <= old_scn + 100 {
        scene.sql("UPDATE orders SET note = 'again'; COMMIT");
    }
}

#[test]
fn resetlogs_that_undoes_published_changes_stops_it() {
    for is_running in [false, true] {
        let mut scene = Scene::with_orders(Options::default(), ONLINE);
        scene.order([1]);
        let branch = scene.db.current_scn();
        scene.order([2]);
        scene.catch_up();
        let pause = is_running.then(|| scene.pause());
        if !is_running {
            scene.stop();
        }
        let old_scn = scene.db.current_scn();
        reset_logs(&mut scene, branch);
        outgrow(&scene, old_scn);
        drop(pause);
        assert_says(&scene.stopped(), &[&format!("RESETLOGS at SCN {}", branch + 1), "redotap offsets set"]);
        assert_eq!(scene.ids(), [1, 2]);
    }
}

#[test]
fn resetlogs_after_the_position_is_followed() {
    for (threads, settings, is_running) in
        [(1, "", true), (1, "", false), (1, ONLINE, true), (1, ONLINE, false), (2, "", true), (2, ONLINE, false)]
    {
        let mut scene = Scene::with_orders(Options { threads, ..Options::default() }, settings);
        scene.recycle_online_logs();
        scene.order([1]);
        scene.catch_up();
        let pause = is_running.then(|| scene.pause());
        if !is_running {
            scene.stop();
        }
        Rig::run_in(&scene.on_thread(threads), "INSERT INTO orders VALUES (2, 'new'); COMMIT");
        let (cut_short, branch) = (scene.session(), scene.db.current_scn() + 2);
        Rig::run_in(
            &cut_short,
            "INSERT INTO orders VALUES (90, 'undone'); INSERT INTO orders VALUES (91, 'undone'); COMMIT",
        );
        reset_logs(&mut scene, branch);
        scene.order([3]);
        drop(pause);
        if !is_running {
            scene.start();
        }
        scene.assert_exact();
        scene.restart();
        scene.order([4]);
        scene.assert_exact();
        assert_eq!(scene.ids(), [1, 2, 3, 4]);
        assert_eq!(scene.position().database.resetlogs_scn.0, branch + 1);
    }
}

#[test]
fn a_transaction_cut_short_by_resetlogs_does_not_pin_the_position() {
    let mut scene = Scene::with_orders(Options::default(), ONLINE);
    let (sessions, pause) = ([scene.session(), scene.session()], scene.pause());
    sessions.iter().zip(90..).for_each(|(session, id)| insert(session, id));
    scene.db.switch_logs();
    let branch = scene.db.current_scn();
    reset_logs(&mut scene, branch);
    scene.db.switch_logs();
    drop(pause);
    scene.catch_up();
    // Their undo slots are used again.
    let sessions = [scene.session(), scene.session()];
    sessions.iter().zip(1..).for_each(|(session, id)| insert(session, id));
    sessions.iter().for_each(|session| Rig::run_in(session, "COMMIT"));
    scene.catch_up();
    scene.order([3]);
    assert_eq!(scene.assert_exact(), 3);
    assert!(scene.position().restart_scn.0 > branch);
}

#[test]
fn two_resets_in_a_row_are_followed() {
    let mut scene = Scene::plain();
    scene.stop();
    for id in 1..=2 {
        scene.order([id]);
        let branch = scene.db.current_scn();
        scene.order([90]);
        reset_logs(&mut scene, branch);
    }
    scene.order([3]);
    scene.start();
    scene.assert_exact();
    assert_eq!(scene.ids(), [1, 2, 3]);
}

#[test]
fn a_busy_database_is_followed_through_resets() {
    for seed in seeds(0..6) {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let options =
            Options { seed, threads: rng.u32(1..=2), ..if rng.bool() { two_pdbs() } else { Options::default() } };
        let mut scene = Scene::new(options, if rng.bool() { ONLINE } else { "" });
        let mut workload = Workload::new(&scene.db, seed, WorkloadOptions::default());
        scene.start();
        for _ in 0..3 {
            workload.run(60);
            let pause = scene.pause();
            workload.run(rng.usize(1..60));
            let branch = scene.db.current_scn();
            workload.run(30);
            scene.db.reset_logs(branch);
            workload.run(rng.usize(..60));
            drop(pause);
            if rng.bool() {
                scene.restart();
            }
        }
        workload.finish();
        scene.assert_exact();
    }
}

#[test]
fn a_rewound_pdb_stops_it() {
    let mut scene = Scene::with_orders(Options { topology: Topology::cdb(&["EAST"]), ..Options::default() }, "");
    let before = scene.db.current_scn();
    scene.order([1]);
    scene.catch_up();
    scene.db.rewind_pdb("EAST", before);
    scene.order([1]);
    assert_says(&scene.stopped(), &["PDB EAST was rewound", "redotap offsets set"]);
    assert_eq!(scene.ids(), [1]);
}

#[test]
fn another_database_stops_it_until_the_operator_accepts_that() {
    let mut scene = Scene::plain();
    scene.order([1]);
    scene.catch_up();
    scene.db.change_dbid();
    scene.order([2]);
    assert_says(&scene.stopped(), &["DBID", "kafka.topic_prefix", "redotap offsets set"]);
    assert_eq!(scene.ids(), [1]);

    scene.connector().move_position(Move::Restart(None)).unwrap();
    scene.start();
    scene.order([3]);
    scene.catch_up();
    assert_eq!(scene.ids(), [1, 3]);
}

#[test]
fn an_older_copy_of_the_database_stops_it() {
    let (mut scene, copy) = (Scene::plain(), Scene::new(Options::default(), ""));
    scene.order(1..=20);
    scene.catch_up();
    scene.stop();
    // It has the same DBID and incarnation, as each new container of one image has.
    copy.sql(ORDERS);
    scene.connect_as(InProcess::new(&copy.db));
    assert_says(&scene.stopped(), &["an older copy", "redotap offsets set"]);
}
