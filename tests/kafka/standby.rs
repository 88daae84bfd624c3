//! Several instances with `kafka.standby`.

use std::time::Instant;

use redotap_rig::Process;
use redotap_sim::{Options, Workload, WorkloadOptions};

use crate::cluster::Broker;
use crate::deployment::{Deployment, ORDERS, under_load};

const STANDBY: &str = "kafka.standby = true";

fn start_standby(site: &Deployment) -> Process {
    let mut standby = site.spawn(&["run"]);
    standby.wait_for_state("standby");
    standby
}

fn turns(process: &Process) -> usize {
    process.log().matches("chosen as the writer").count()
}

fn time_to_take_over(standby: &mut Process, how: &str, end_writer: impl FnOnce()) {
    let started = Instant::now();
    end_writer();
    standby.wait_for_state("streaming");
    println!("took over {:.1?} after {how}", started.elapsed());
}

#[test]
fn a_standby_takes_over_after_a_kill_and_after_sigterm() {
    let site = Deployment::new(STANDBY);
    let mut workload = Workload::new(&site.db, 6, WorkloadOptions::default());
    let first = site.start();
    let mut third = under_load(&mut workload, || {
        let mut second = start_standby(&site);
        assert_eq!((second.get("/readyz").0, turns(&first), turns(&second)), (200, 1, 0));
        time_to_take_over(&mut second, "SIGKILL", || first.kill());

        // Newcomers come and go, and the writer stays.
        start_standby(&site).terminate().success();
        let mut third = start_standby(&site);
        second.catch_up(&site.db);
        assert_eq!((turns(&second), turns(&third)), (1, 0));
        time_to_take_over(&mut third, "SIGTERM", || {
            let outcome = second.terminate();
            assert!(outcome.code == Some(0) && outcome.stderr.contains("the position is committed"), "{outcome:?}");
        });
        third
    });
    site.assert_exact(&mut third);
}

#[test]
fn a_writer_that_was_frozen_does_not_take_its_place_back() {
    let site = Deployment::new(STANDBY);
    let mut workload = Workload::new(&site.db, 7, WorkloadOptions::default());
    let (mut first, mut second) = (site.start(), start_standby(&site));
    under_load(&mut workload, || {
        time_to_take_over(&mut second, "SIGSTOP", || first.signal("STOP"));
        first.signal("CONT");
        // Which of the two it does depends on whether it hears from the group or the fence first.
        redotap_rig::wait_until("it gives way", || !first.is_running() || first.report()["state"] == "standby");
    });
    site.assert_exact(&mut second);
    assert_eq!((turns(&first), turns(&second)), (1, 1));
}

#[test]
fn one_instance_writes_after_a_broker_restart() {
    let site = Deployment::on(Broker::private(), Options::default(), STANDBY);
    let mut workload = Workload::new(&site.db, 8, WorkloadOptions::default());
    let mut instances = [site.start(), start_standby(&site)];
    under_load(&mut workload, || {
        site.broker.kill_under(&instances.each_ref());
        instances[0].wait_until("the session has expired", |first| first.log().contains("no longer the writer"));
        site.broker.start();
        redotap_rig::wait_until("one writes and one stands by", || {
            instances.sort_by_cached_key(|instance| instance.report()["state"].to_string());
            instances[0].report()["state"] == "standby" && instances[1].report()["state"] == "streaming"
        });
    });
    site.assert_exact(&mut instances[1]);
}

#[test]
fn a_standby_serves_the_schemas_that_the_writer_adds() {
    let site = Deployment::new(STANDBY);
    let (_writer, mut standby) = (site.start(), start_standby(&site));
    standby.wait_until("it serves the registry", |standby| standby.get("/subjects").0 == 200);
    site.sql(ORDERS);
    site.insert_order(1);
    standby.wait_until("it knows the table", |standby| standby.get("/subjects").1.contains("APP.ORDERS-value"));
}

#[test]
fn a_fault_that_stops_the_writer_stops_the_standby_once() {
    let site = Deployment::new(STANDBY);
    site.sql(ORDERS);
    let mut instances = [site.start(), start_standby(&site)];
    site.db.change_dbid();
    for instance in &mut instances {
        instance.wait_for_state("stopped");
    }
    for instance in instances {
        assert_eq!(turns(&instance), 1);
        instance.terminate().assert_fails(1, "DBID");
    }
}
