//! The commands that talk to Kafka: `tail`, `offsets`, `replay`, `check`.

use std::os::unix::fs::PermissionsExt;

use redotap::kafka::{Sink, TopicSpec};
use redotap_rig::assert_history;
use redotap_sim::{Workload, WorkloadOptions};
use serde_json::{Value, json};

use crate::deployment::{Deployment, ORDERS};

fn with_orders(ids: &[u32]) -> Deployment {
    let site = Deployment::new("");
    site.sql(ORDERS);
    let mut connector = site.start();
    ids.iter().for_each(|&id| site.insert_order(id));
    connector.catch_up(&site.db);
    connector.terminate().success();
    site
}

fn scn(value: &Value) -> u64 {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn tail_prints_records_decoded() {
    let site = with_orders(&[1, 2]);
    site.sql("DELETE FROM orders WHERE id = 1; COMMIT");
    let mut connector = site.start();
    connector.catch_up(&site.db);

    let lines = site.run(&["tail"]).json_lines();
    let brief = |line: &Value| json!([line["key"]["ID"], line["value"]["op"], line["value"]["after"]["NOTE"]]);
    assert_eq!(
        Value::from_iter(lines.iter().map(brief)),
        json!([["1", "c", "order 1"], ["2", "c", "order 2"], ["1", "d", null], ["1", null, null]])
    );
    assert_eq!(site.run(&["tail", "app.orders", "-n", "3"]).json_lines(), lines[2..]);
    assert_eq!(site.run(&["tail", "--registry", &connector.url()]).json_lines(), lines);
    assert_eq!(site.run(&["tail", "schema-history"]).json_lines()[0]["topic"], site.topic("schema-history"));
    assert!(site.run(&["tail", "offsets"]).json_lines()[0]["value"]["position"].is_object());
    site.run(&["tail", "APP.MISSING"]).assert_fails(2, "there is no topic APP.MISSING");
}

#[test]
fn tail_follows_new_records_and_new_topics() {
    let site = with_orders(&[1]);
    let (mut tail, _connector) = (site.spawn(&["tail", "--follow"]), site.start());
    tail.wait_until("the old record shows", |tail| tail.stdout().contains("order 1"));
    site.insert_order(2);
    site.sql("CREATE TABLE later (id NUMBER PRIMARY KEY, note CLOB); INSERT INTO later VALUES (1, 'late'); COMMIT");
    tail.wait_until("both new ones show", |tail| tail.stdout().lines().count() == 3);
    assert!(tail.stdout().contains("order 2") && tail.stdout().contains("\"late\""));
}

#[test]
fn offsets_shows_the_position_without_disturbing_the_connector() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    site.run(&["offsets"]).assert_fails(1, "no position is stored");
    let mut connector = site.start();
    site.insert_order(1);
    connector.catch_up(&site.db);
    let position: Value = serde_json::from_str(&site.run(&["offsets"]).success()).unwrap();
    assert!(scn(&position["delivered"]["scn"]) > scn(&position["start_scn"]));
    site.insert_order(2);
    site.assert_exact(&mut connector);
}

#[test]
fn offsets_skip_needs_consent_and_passes_over_changes() {
    let site = with_orders(&[1]);
    site.insert_order(2);
    let through = site.db.current_scn().to_string();
    site.insert_order(3);

    let before = site.run(&["offsets"]).success();
    site.run(&["offsets", "skip", &through]).assert_fails(2, "will never be published");
    assert_eq!(site.run(&["offsets"]).success(), before);
    site.run(&["offsets", "skip", &through, "--yes"]).success();
    site.start().catch_up(&site.db);
    assert_eq!(site.order_ids(), [1, 3]);
}

#[test]
fn offsets_set_moves_back_or_to_the_present() {
    let site = with_orders(&[1]);
    let between = site.db.current_scn().to_string();
    let mut connector = site.start();
    site.insert_order(2);
    connector.catch_up(&site.db);
    connector.wait_for_report("that is stored", |report| {
        scn(&report["position"]["delivered"]["scn"]) > between.parse().unwrap()
    });

    site.run(&["offsets", "set", &between]).assert_fails(2, "a second time");
    site.run(&["offsets", "set", &between, "--yes"]).success();
    connector.wait().assert_fails(3, "fenced");
    site.start().catch_up(&site.db);
    site.insert_order(3);
    site.run(&["offsets", "set", "now", "--yes"]).success();
    site.insert_order(4);
    site.start().catch_up(&site.db);
    assert_eq!(site.order_ids(), [1, 2, 2, 4]);
}

#[test]
fn offsets_asks_on_a_terminal() {
    const ON_A_TERMINAL: &str = "import os, pty, subprocess, sys
ours, theirs = pty.openpty()
os.write(ours, sys.argv[1].encode())
sys.exit(subprocess.call(sys.argv[2:], stdin=theirs))";
    let site = with_orders(&[1]);
    let answering = |answer: &str| {
        let (inner, mut python) = (site.command(&["offsets", "set", "now"]), std::process::Command::new("python3"));
        python.args(["-c", ON_A_TERMINAL, answer]).arg(inner.get_program()).args(inner.get_args());
        python.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        redotap_rig::Process::spawn(&mut python).wait()
    };
    let before = site.run(&["offsets"]).success();
    answering("no\n").assert_fails(2, "left as it is");
    assert_eq!(site.run(&["offsets"]).success(), before);
    assert_ne!(answering("yes\n").success(), before);
}

#[test]
fn a_recording_replays_into_kafka_as_the_committed_history() {
    let site = Deployment::new("");
    let mut workload = Workload::new(&site.db, 9, WorkloadOptions::default());
    let mut recorder = site.spawn(&["record", "live.jsonl"]);
    recorder.wait_until("it records", |recorder| recorder.log().contains("recording"));
    workload.run(300);
    let middle = site.db.current_scn();
    workload.run(300);
    workload.finish();
    site.sql(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'the last'); COMMIT; DROP TABLE orders PURGE"));
    let recorded = || std::fs::read_to_string(site.path("live.jsonl")).unwrap();
    recorder.wait_until("it has everything", |_| recorded().contains("DROP TABLE"));
    recorder.terminate().success();
    assert_eq!(site.path("live.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    site.run(&["record", "live.jsonl"]).assert_fails(2, "exists");
    site.run(&["record", "past.jsonl", "--from", &middle.to_string()]).success();

    for (name, since) in [("live", 0), ("past", middle)] {
        let (file, prefix, address) = (format!("{name}.jsonl"), site.topic(name), site.broker.address());
        let summary = site.run(&["replay", &file, "--bootstrap", &address, "--topic-prefix", &prefix]).json_lines();
        let published = redotap_rig::Published::decode(&site.broker.records(&prefix));
        assert_history(&site.db, &published, "APP", since);
        assert_eq!(summary[0]["events"], published.events.len());
    }
}

#[test]
fn replay_leaves_a_connectors_topics_alone() {
    let site = with_orders(&[1]);
    std::fs::write(site.path("empty.jsonl"), "").unwrap();
    site.run(&["replay", "empty.jsonl", "--bootstrap", &site.broker.address()])
        .assert_fails(2, "belong to a connector");
}

#[test]
fn check_warns_of_one_replica_and_creates_nothing() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    assert!(site.run(&["check"]).success().contains("1 of the 3 replicas"));
    assert!(site.broker.sink(&site.prefix).describe(&site.topic("offsets")).unwrap().is_none());

    let mut connector = site.start();
    site.run(&["check"]).success();
    site.insert_order(1);
    site.assert_exact(&mut connector);
}

#[test]
fn check_and_run_refuse_topics_that_would_lose_state() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    for (name, partitions) in [("offsets", 2), ("schema-history", 1)] {
        let spec = TopicSpec { name: site.topic(name), partitions, config: Default::default() };
        site.broker.sink(&site.prefix).ensure(&spec).unwrap();
    }
    let outcome = site.run(&["check"]);
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stdout.contains("has 2 partitions") && outcome.stdout.contains("would lose old"), "{outcome:?}");
    site.run(&["run", "--on-stop", "exit"]).assert_fails(1, "has 2 partitions");
}

#[test]
fn check_reports_what_kafka_cannot_do() {
    let (closed, site) = (format!("127.0.0.1:{}", crate::cluster::free_ports()), || Deployment::new(""));
    for (setting, value, finding) in [
        ("kafka.replicas", "3", "cannot be created"),
        ("kafka.properties.no.such.thing", "1", "Kafka property no.such.thing"),
        ("kafka.properties.sasl.password.file", "missing", "Kafka property sasl.password.file: missing"),
        ("kafka.bootstrap", &closed, "Connection refused"),
    ] {
        let outcome = site().set(setting, value).run(&["check"]);
        assert!(outcome.code == Some(1) && outcome.stdout.contains(finding), "{setting}: {outcome:?}");
    }
}
