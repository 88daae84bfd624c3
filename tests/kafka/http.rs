//! What a running or stopped connector shows over HTTP.

use redotap::kafka::Sink;
use serde_json::Value;

use crate::deployment::{Deployment, ORDERS};

#[test]
fn an_idle_connector_is_ready_and_has_next_to_no_lag() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    let mut connector = site.start();
    site.insert_order(1);
    connector.catch_up(&site.db);
    assert_eq!(connector.get("/healthz"), (200, "ok\n".into()));
    assert_eq!(connector.get("/readyz"), (200, "streaming\n".into()));
    assert_eq!(connector.metric("redotap_changes_total{op=\"c\",table=\"APP.ORDERS\"}"), 1.0);

    // The last change grows old, and the position and the lag go on as if it did not.
    site.db.advance_clock(std::time::Duration::from_hours(1));
    site.db.switch_logs();
    let now = site.db.current_scn();
    connector.wait_for_report("the position moves", |report| {
        report["position"]["delivered"]["scn"].as_str().unwrap().parse::<u64>().unwrap() > now
    });
    connector.wait_until("there is no lag", |connector| connector.metric("redotap_source_lag_seconds") < 2.0);
}

#[test]
fn an_oracle_outage_shows_and_the_registry_is_still_served() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    let mut connector = site.start();
    site.insert_order(1);
    connector.catch_up(&site.db);
    connector.terminate().success();

    site.db.set_down(true);
    let mut connector = site.spawn(&["run"]);
    connector.wait_for_state("retrying");
    assert_eq!([connector.get("/healthz").0, connector.get("/readyz").0], [200, 503]);
    let latest = format!("/subjects/{}/versions/latest", site.topic("APP.ORDERS-value"));
    connector.wait_until("the schemas are read", |connector| connector.get(&latest).0 == 200);
    let latest: Value = serde_json::from_str(&connector.get(&latest).1).unwrap();
    let value = site.published().events[0].raw.value.clone().unwrap();
    assert_eq!(latest["id"], i32::from_be_bytes(value[1..5].try_into().unwrap()));

    site.db.set_down(false);
    site.insert_order(2);
    site.assert_exact(&mut connector);
}

#[test]
fn a_stopped_connector_stays_up_to_show_why() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    let mut connector = site.start();
    site.db.change_dbid();
    connector.wait_for_state("stopped");
    let problem = connector.report()["problem"].as_str().unwrap().to_owned();
    assert_eq!([connector.get("/healthz").0, connector.get("/readyz").0], [200, 503]);
    assert_eq!(connector.metric("redotap_state{state=\"stopped\"}"), 1.0);
    connector.wait_until("it says so", |connector| connector.log().contains(&problem));
    let outcome = connector.terminate();
    assert_eq!((outcome.code, outcome.stderr.matches(&problem).count()), (Some(1), 1), "{outcome:?}");

    assert_eq!(site.run(&["run", "--on-stop", "exit"]).code, Some(1));
}

#[test]
fn told_to_stay_it_does_not_try_a_wrong_password_again() {
    let mut site = Deployment::new("");
    site.set("oracle.password", "wrong").set("on_stop", "stay");
    let mut connector = site.spawn(&["run"]);
    connector.wait_for_state("stopped");
    assert!(connector.get("/readyz").1.contains("ORA-01017"));
    connector.terminate().assert_fails(1, "ORA-01017");
}

#[test]
fn an_unmet_precondition_exits_unless_told_to_stay() {
    let options = redotap_sim::Options { archive_log_mode: false, ..Default::default() };
    let site = Deployment::on(crate::cluster::Broker::shared(), options, "");
    site.run(&["run"]).assert_fails(2, "ARCHIVELOG");
    let mut connector = site.spawn(&["run", "--on-stop", "stay"]);
    connector.wait_for_state("stopped");
    connector.terminate().assert_fails(1, "ARCHIVELOG");
}

#[test]
fn told_to_stay_a_fenced_connector_does_not_fence_back() {
    let mut site = Deployment::new("");
    site.sql(ORDERS);
    let mut connector = site.set("on_stop", "stay").start();
    site.broker.sink(&site.prefix).fence().unwrap();
    connector.wait_for_state("stopped");
    connector.terminate().assert_fails(1, "fenced");
}
