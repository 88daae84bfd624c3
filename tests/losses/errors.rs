//! Which faults are ridden out, and which stop the connector.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use redotap::monitor::State;
use redotap::oracle::Driver;
use redotap_rig::{FlakyRegistry, InProcess, Rig};
use redotap_sim::{Fault, Options, PASSWORD};

use crate::scene::*;

/// More than any error gets that is only tried a few times.
const MANY: f64 = 8.0;

fn state(rig: &Rig) -> State {
    rig.running().monitor.report().state
}

#[test]
fn an_outage_of_oracle_is_ridden_out() {
    let mut scene = Scene::new(Options::default(), "");
    scene.sql(ORDERS);
    scene.db.set_down(true);
    scene.launch();
    scene.wait_for_metric("redotap_errors_total{code=\"ORA-12541\"", MANY);
    scene.db.set_down(false);
    scene.catch_up();

    let errors = scene.metric("redotap_errors_total");
    scene.db.set_down(true);
    scene.order([1]);
    scene.wait_for_metric("redotap_errors_total", errors + MANY);
    assert_eq!(state(&scene), State::Retrying);
    scene.db.set_down(false);
    assert_eq!(scene.lines(), ["c ORDERS ID=1 NOTE=new"]);
}

#[test]
fn an_outage_of_kafka_is_ridden_out() {
    let mut scene = Scene::plain();
    scene.order([1]);
    scene.kafka.set_down(true);
    scene.order([2]);
    scene.wait_for_metric("redotap_errors_total{code=\"none\",stage=\"kafka\"", MANY);
    assert_eq!(state(&scene), State::Retrying);
    scene.kafka.set_down(false);
    assert_eq!(scene.assert_exact(), 2);
}

#[test]
fn an_outage_of_the_registry_is_ridden_out() {
    let registry = FlakyRegistry::start();
    let mut scene = Scene::with_orders(Options::default(), &format!("registry.url = '{}'", registry.url));
    registry.fail(usize::MAX);
    scene.order([1]);
    scene.wait_for_metric("redotap_errors_total{code=\"none\",stage=\"registry\"", 2.0);
    registry.fail(0);
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn a_call_that_hangs_is_given_up_at_its_deadline() {
    let mut scene = Scene::new(Options::default(), "oracle.call_timeout = '500ms'");
    let (client, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    redotap_oci::install(client.path()).unwrap();
    let mut settings = scene.config.oracle.clone();
    (settings.connect, settings.client_dir) =
        (format!("{}/ORCL", listener.local_addr().unwrap()), Some(client.path().into()));
    (settings.user, settings.password) = (scene.db.connector_user().into(), Some(PASSWORD.into()));
    scene.db.serve(listener);
    scene.oracle = Arc::new(Driver::new(&settings).unwrap());
    scene.sql(ORDERS);
    scene.start();
    scene.db.inject(Fault::Hang { statement: MINING.into(), duration: Duration::from_hours(1) });
    scene.order([1]);
    assert_eq!(scene.assert_exact(), 1);
    scene.wait_for_metric("redotap_errors_total", 1.0);
}

#[test]
fn a_wrong_password_is_tried_once() {
    let mut scene = Scene::new(Options::default(), "");
    scene.connect_as(InProcess { password: "wrong".into(), ..InProcess::new(&scene.db) });
    let error = scene.stopped();
    assert_says(&error, &["ORA-01017"]);
    assert!(error.remedy().unwrap().contains("oracle.password"));
    assert_eq!(scene.db.counters().wrong_passwords, 1);
}

#[test]
fn a_password_that_changes_under_a_running_connector_is_tried_once() {
    let mut scene = Scene::plain();
    let pause = scene.pause();
    scene.as_dba("ALTER USER redotap IDENTIFIED BY another");
    scene.db.inject(Fault::error("V$THREAD", 3113));
    drop(pause);
    assert_says(&scene.stopped(), &["ORA-01017"]);
    assert_eq!(scene.db.counters().wrong_passwords, 1);
}

#[test]
fn the_login_for_a_dictionary_build_is_not_retried_either() {
    let mut scene = Scene::plain();
    scene.as_dba("ALTER USER redotap IDENTIFIED BY another");
    scene.db.advance_clock(Duration::from_hours(25));
    assert_says(&scene.stopped(), &["ORA-01017"]);
    assert_eq!(scene.db.counters().wrong_passwords, 1);
}

#[test]
fn passing_errors_are_tried_for_as_long_as_they_last() {
    for code in [28, 257, 310, 1013, 1033, 1089, 1368, 2396, 3135, 4030] {
        let mut scene = Scene::with_orders(Options::default(), ONLINE);
        (0..MANY as u32 - 1).for_each(|_| scene.db.inject(Fault::error("START_LOGMNR", code)));
        scene.order([1]);
        assert_eq!(scene.assert_exact(), 1, "ORA-{code}");
    }
}

#[test]
fn doubtful_errors_are_tried_a_few_times_and_then_stop_it() {
    for (code, remedy) in [(1291, "RESTORE"), (1343, "RESTORE"), (1371, "dictionary"), (600, "alert log"), (99999, "")]
    {
        let mut scene = Scene::plain();
        let pause = scene.pause();
        (0..2).for_each(|_| scene.db.inject(Fault::error(MINING, code)));
        scene.order([1]);
        drop(pause);
        assert_eq!(scene.assert_exact(), 1);
        (0..20).for_each(|_| scene.db.inject(Fault::error(MINING, code)));
        assert_says(&scene.stopped(), &[&format!("ORA-{code:05}"), remedy]);
    }
}

#[test]
fn a_doubtful_error_after_a_long_outage_still_gets_its_tries() {
    let mut scene = Scene::plain();
    let pause = scene.pause();
    (0..7).for_each(|_| scene.db.inject(Fault::error("START_LOGMNR", 3113)));
    scene.db.inject(Fault::error("START_LOGMNR", 1291));
    scene.order([1]);
    drop(pause);
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn fatal_errors_stop_it_at_once_with_a_remedy() {
    for (code, remedy) in [(1031, "redotap check"), (1287, "offsets set"), (1300, "primary"), (1347, "supplemental")] {
        let mut scene = Scene::plain();
        scene.db.inject(Fault::error("START_LOGMNR", code));
        assert_says(&scene.stopped(), &[&format!("ORA-{code:05}"), remedy]);
    }
}

fn spilling_to(dir: &Path) -> Scene {
    Scene::with_orders(Options::default(), &format!("buffer = {{ memory = '64KiB', spill_dir = {dir:?} }}"))
}

#[test]
fn a_spill_folder_that_is_missing_is_waited_for() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("not yet there");
    let mut scene = spilling_to(&dir);
    scene.order([1]);
    scene.sql(&format!("{}; COMMIT", many_orders(2, 500)));
    scene.wait_for_metric("redotap_errors_total{code=\"none\",stage=\"buffer\"", MANY);
    assert_eq!(scene.ids(), [1]);
    fs::create_dir(&dir).unwrap();
    assert_eq!(scene.assert_exact(), 501);
}

/// The spill file has no name, so it is reached through this process's descriptor.
#[cfg(target_os = "linux")]
#[test]
fn a_full_spill_disk_or_a_damaged_spill_file_loses_nothing() {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileExt;
    unsafe extern "C" {
        safe fn dup2(from: i32, to: i32) -> i32;
    }
    fn open(path: &Path) -> fs::File {
        fs::File::options().write(true).open(path).unwrap()
    }
    let faults: [fn(&Path); 3] = [
        |file| open(file).write_all_at(b"rot", 150_000).unwrap(),
        |file| open(file).set_len(100_000).unwrap(),
        |file| {
            let descriptor = file.file_name().unwrap().to_str().unwrap().parse().unwrap();
            assert_eq!(dup2(open(Path::new("/dev/full")).as_raw_fd(), descriptor), descriptor);
        },
    ];
    for fault in faults {
        let dir = tempfile::tempdir().unwrap();
        let mut scene = spilling_to(dir.path());
        scene.sql(&many_orders(1, 1000));
        scene.catch_up();
        let mut descriptors = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
        fault(&descriptors.find(|path| fs::read_link(path).is_ok_and(|file| file.starts_with(&dir))).unwrap());
        scene.sql(&format!("{}; COMMIT", many_orders(1001, 500)));
        assert_eq!(scene.assert_exact(), 1500);
        assert_eq!(scene.metric("redotap_errors_total{code=\"none\",stage=\"buffer\""), 1.0);
    }
}
