//! The settings under `[events]`, and taking over from Debezium, on the simulator and the in-memory Kafka.
//! tests/debezium holds the same to the real Debezium.

mod markers;
mod migrate;
mod profiles;
mod skips;
mod stored;
mod takeover;

use redotap::model::TaskKind;
use redotap::snapshot::Verdict;
use redotap_rig::{Raw, Rig};
use redotap_sim::Options;
use serde_json::{Value, json};

const ORDERS: &str = "CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, note VARCHAR2(40) NOT NULL)";
const TOPIC: &str = "redotap.APP.ORDERS";

fn rig(settings: &str) -> Rig {
    let mut rig = Rig::new(Options::default(), &format!("{settings}\n# with a snapshot"));
    rig.config.kafka.commit_interval = std::time::Duration::from_millis(1);
    rig
}

fn orders(rows: u32) -> String {
    format!("{ORDERS}; INSERT INTO orders SELECT LEVEL, 'n' || LEVEL FROM DUAL CONNECT BY LEVEL <= {rows}; COMMIT")
}

fn records(rig: &Rig, topic: &str) -> Vec<Raw> {
    rig.kafka.records().into_iter().filter(|record| record.topic == topic).collect()
}

/// Catches up, and gives the values of a topic in JSON, but for its tombstones.
fn values(rig: &mut Rig, topic: &str) -> Vec<Value> {
    rig.catch_up();
    values_so_far(rig, topic)
}

fn values_so_far(rig: &Rig, topic: &str) -> Vec<Value> {
    records(rig, topic).iter().filter_map(|record| serde_json::from_slice(record.value.as_ref()?).ok()).collect()
}

fn steps(rig: &mut Rig) -> String {
    rig.catch_up();
    steps_so_far(rig)
}

/// Such as `c1 d1`.
fn steps_so_far(rig: &Rig) -> String {
    let step = |event: &Value| {
        let row = if event["op"] == "d" { &event["before"] } else { &event["after"] };
        format!("{}{}", event["op"].as_str().unwrap(), row["ID"])
    };
    Vec::from_iter(values_so_far(rig, TOPIC).iter().map(step)).join(" ")
}

/// Missing, extra, different and unchecked.
fn counts(verdict: &Verdict) -> Value {
    json!([verdict.missing.count, verdict.extra.count, verdict.different.count, verdict.unchecked])
}

fn request(rig: &mut Rig, kind: TaskKind) {
    rig.running().request(kind, vec![]).unwrap();
    rig.catch_up();
}

#[track_caller]
fn assert_clean(rig: &mut Rig) {
    let verdicts = rig.verify();
    assert!(verdicts.iter().all(|verdict| verdict.is_clean() && verdict.unchecked == 0), "{verdicts:#?}");
}
