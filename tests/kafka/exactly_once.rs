//! Whatever happens to the process or the broker, a `read_committed` consumer sees the committed history.

use std::thread::sleep;
use std::time::Duration;

use redotap_sim::{Options, Workload, WorkloadOptions};

use crate::cluster::Broker;
use crate::deployment::{Deployment, ORDERS, under_load};

#[test]
fn twenty_kills_lose_and_repeat_nothing() {
    let (site, mut rng) = (Deployment::new("kafka.partitions = 3"), fastrand::Rng::with_seed(1));
    let mut workload = Workload::new(&site.db, 1, WorkloadOptions::default());
    site.start().kill();
    under_load(&mut workload, || {
        for kill in 0..20 {
            // One in four strikes during start-up.
            let connector = if kill % 4 == 3 { site.spawn(&["run"]) } else { site.start() };
            sleep(Duration::from_millis(rng.u64(..700)));
            connector.kill();
        }
    });
    assert!(site.assert_exact(&mut site.start()) > 100);
}

#[test]
fn a_second_instance_fences_the_first() {
    let site = Deployment::new("");
    let mut workload = Workload::new(&site.db, 2, WorkloadOptions::default());
    let mut first = site.start();
    let mut second = under_load(&mut workload, || {
        first.wait_until("changes flow", |first| first.metric("redotap_kafka_commits_total") > 10.0);
        let second = site.start();
        first.wait().assert_fails(3, "fenced");
        second
    });
    site.assert_exact(&mut second);
}

#[test]
fn an_idle_instance_notices_that_it_is_fenced() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    let (first, mut second) = (site.start(), site.start());
    first.wait().assert_fails(3, "fenced");
    site.insert_order(1);
    site.assert_exact(&mut second);
}

#[test]
fn sigterm_commits_and_exits_cleanly() {
    let site = Deployment::new("");
    let mut workload = Workload::new(&site.db, 3, WorkloadOptions::default());
    let mut connector = site.start();
    let outcome = under_load(&mut workload, || {
        connector.wait_until("changes flow", |connector| connector.metric("redotap_kafka_commits_total") > 10.0);
        connector.terminate()
    });
    assert!(outcome.stderr.contains("the position is committed"), "{outcome:?}");
    outcome.success();
    assert!(!site.published().events.is_empty(), "no transaction is left open to hide them");
    site.assert_exact(&mut site.start());
}

#[test]
fn a_transaction_larger_than_kafkas_is_resumed_inside() {
    let site = Deployment::new("kafka.transaction_size = '20 KiB'\nbuffer.memory = '64 KiB'");
    site.sql(ORDERS);
    let mut connector = site.start();
    site.sql("INSERT INTO orders SELECT LEVEL, 'bulk' FROM DUAL CONNECT BY LEVEL <= 20000; COMMIT");
    connector.wait_for_report("part is committed", |report| report["position"]["beyond"][0]["events"].is_number());
    connector.kill();
    assert_eq!(site.assert_exact(&mut site.start()), 20_000);
}

#[test]
fn a_broker_restart_in_mid_stream_is_ridden_out() {
    let site = Deployment::on(Broker::private(), Options::default(), "kafka.partitions = 2");
    let mut workload = Workload::new(&site.db, 4, WorkloadOptions::default());
    let mut connector = site.start();
    under_load(&mut workload, || {
        connector.wait_until("changes flow", |connector| connector.metric("redotap_kafka_commits_total") > 10.0);
        site.broker.kill_under(&[&connector]);
        connector.wait_until("lag shows", |connector| connector.metric("redotap_source_lag_seconds") > 2.0);
        assert_eq!(connector.get("/healthz").0, 200);
        site.broker.start();
        connector.catch_up(&site.db);
    });
    site.assert_exact(&mut connector);
}
