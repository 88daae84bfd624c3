//! Loading, verifying and repairing with the shipped binary.

use std::collections::BTreeSet;
use std::time::Duration;

use redotap::kafka::{Message, Sink};
use redotap_rig::{Outcome, assert_tables};
use redotap_sim::{Logging, Options, Workload, WorkloadOptions};
use serde_json::{Value, json};

use crate::cluster::Broker;
use crate::deployment::{Deployment, ORDERS, under_load};

fn loading(options: Options, rows: u32) -> Deployment {
    let mut site = Deployment::on(Broker::shared(), options, "kafka.partitions = 3\nhttp.token = 'open sesame'");
    site.set("capture.snapshot", "initial");
    site.sql(&format!(
        "{ORDERS}; INSERT INTO orders SELECT LEVEL, 'n' || LEVEL FROM DUAL CONNECT BY LEVEL <= {rows}; COMMIT"
    ));
    site
}

fn verdicts(outcome: &Outcome, list: &str) -> Value {
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
    let keys = |verdict: &Value| json!(["missing", "extra", "different"].map(|kind| &verdict[kind]["keys"]));
    report[list].as_array().unwrap().iter().map(keys).collect()
}

#[test]
fn a_load_under_writes_ddl_and_ten_kills_gives_each_row_once() {
    const ROWS: u32 = 12_000;
    let mut site = loading(Options::default(), ROWS);
    site.set("buffer.memory", "32 KiB");
    let changes =
        WorkloadOptions { column_ddl: true, varied_keys: true, key_changes: true, ..WorkloadOptions::default() };
    let (mut workload, mut rng) = (Workload::new(&site.db, 1, changes), fastrand::Rng::with_seed(1));
    workload.run(300);
    under_load(&mut workload, || {
        for kill in 0..10 {
            let mut connector = site.start();
            let id = kill * 1200 + 1;
            site.sql(&format!("UPDATE orders SET note = 'new' WHERE MOD(id, 500) = {kill}; UPDATE orders SET id = -id WHERE id = {id}; COMMIT"));
            site.sql(&format!("ALTER TABLE orders ADD (c{kill} NUMBER)"));
            connector
                .wait_until("rows are loaded", |connector| connector.metric("redotap_snapshot_rows_total") > 200.0);
            std::thread::sleep(Duration::from_millis(rng.u64(..30)));
            assert_ne!(connector.report()["tasks"], json!([]), "the load ended before kill {kill}");
            connector.kill();
        }
    });
    let mut connector = site.start();
    connector.catch_up(&site.db);

    let (published, mut seen) = (site.published(), BTreeSet::new());
    assert_tables(&site.db, &published, "APP");
    for event in &published.events {
        let is_first = seen.insert((&event.raw.topic, &event.raw.key));
        assert!(if is_first { matches!(&*event.op, "r" | "c") } else { event.op != "r" }, "{}", event.line());
    }
    assert!(site.run(&["verify"]).success().contains(&format!("APP.ORDERS: equal ({ROWS} rows")));
}

#[test]
fn verify_finds_planted_damage_and_has_it_repaired() {
    let site = loading(Options { force_logging: false, ..Options::default() }, 50);
    let mut connector = site.start();
    connector.catch_up(&site.db);
    site.sql("UPDATE orders SET note = 'new' WHERE id = 7; COMMIT; ALTER TABLE orders NOLOGGING");
    site.sql("INSERT /*+ APPEND */ INTO orders SELECT 99, 'unlogged' FROM DUAL; COMMIT");
    connector.catch_up(&site.db);
    let stale = site.published().events.into_iter().find(|event| event.line() == "r ORDERS ID=7 NOTE=n7").unwrap().raw;
    let mut forger = site.broker.sink(&format!("{}-forger", site.prefix));
    let message = Message {
        topic: &stale.topic,
        partition: stale.partition,
        key: stale.key.as_deref(),
        value: stale.value.as_deref(),
        ..Message::default()
    };
    forger.fence().and_then(|()| forger.send(&message)).and_then(|()| forger.commit()).unwrap();

    let (damage, url) = (json!([[[{"ID": "99"}], [], [{"ID": "7"}]]]), connector.url());
    let found = site.run(&["verify", "--json"]);
    found.assert_fails(1, "--repair");
    assert_eq!(verdicts(&found, "tables"), damage);
    let repaired = site.run(&["verify", "app.orders", "--repair", "--json", "--url", &url]);
    assert_eq!((repaired.code, verdicts(&repaired, "repaired")), (Some(0), damage), "{repaired:?}");
    assert_eq!(connector.metric("redotap_repaired_keys_total"), 2.0);
    site.run(&["verify", "APP.NONE"]).assert_fails(2, "no captured table matches APP.NONE");
}

#[test]
fn an_exchange_a_long_outage_and_a_truncate_need_no_operator() {
    let site = loading(Options { logging: Logging::PrimaryKey, ..Options::default() }, 20);
    site.sql(
        "CREATE TABLE docs (id NUMBER(9) PRIMARY KEY, n NUMBER, body CLOB); INSERT INTO docs VALUES (1, 0, 'text');
         CREATE TABLE sales (id NUMBER(9) PRIMARY KEY, note VARCHAR2(40)) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (MAXVALUE));
         INSERT INTO sales VALUES (77, 'swapped out'); COMMIT",
    );
    let mut connector = site.start();
    connector.catch_up(&site.db);
    site.sql("ALTER TABLE sales EXCHANGE PARTITION p WITH TABLE orders");
    connector.catch_up(&site.db);
    connector.kill();
    site.sql("UPDATE docs SET n = 1; COMMIT; TRUNCATE TABLE orders");
    site.db.advance_clock(Duration::from_hours(1));
    site.db.switch_logs();

    site.start().catch_up(&site.db);
    let published = site.published();
    assert_tables(&site.db, &published, "APP");
    assert_eq!(published.partial.len(), 1);
    assert_eq!(site.run(&["verify"]).success().matches(": equal").count(), 3);
}

#[test]
fn a_reload_needs_the_token() {
    let mut site = loading(Options::default(), 5);
    let mut connector = site.start();
    connector.catch_up(&site.db);
    let reload = ["snapshot", "APP.*", "--url", &connector.url()];
    assert_eq!(site.run(&reload).success(), "APP.ORDERS: reloaded\n");
    site.set("http.token", "guess").run(&reload).assert_fails(2, "the token is missing or wrong");
    assert_eq!(site.order_ids(), [1, 2, 3, 4, 5, 1, 2, 3, 4, 5]);

    std::fs::write(site.path("redotap.toml"), "kafka.partitions = 3").unwrap();
    let without_token = site.set("http.token", "").start();
    site.set("http.token", "guess")
        .run(&["snapshot", "APP.*", "--url", &without_token.url()])
        .assert_fails(2, "this call is off");
}

#[test]
fn tail_prints_the_topics_as_sql_in_commit_order() {
    let site = loading(Options::default(), 1);
    let mut connector = site.start();
    connector.catch_up(&site.db);
    site.sql("INSERT INTO orders VALUES (2, 'it''s'); UPDATE orders SET id = 3 WHERE id = 1; COMMIT; UPDATE orders SET note = NULL WHERE id = 2; COMMIT");
    connector.catch_up(&site.db);
    let script = |options: &[&str]| {
        let script = site.run(&[&["tail", "APP.ORDERS", "--sql", "--into", "a.b"], options].concat()).success();
        Vec::from_iter(script.replace('"', "").lines().skip(1).map(String::from))
    };
    let (delete, insert) = ("DELETE FROM A.B WHERE ID = ", "INSERT INTO A.B (ID, NOTE) VALUES");
    let load = format!("{delete}1; {insert} (1, 'n1'); COMMIT;");
    assert_eq!(
        script(&[]).join(" "),
        format!(
            "{load} {insert} (2, 'it''s'); {delete}1; {insert} (3, 'n1'); COMMIT; UPDATE A.B SET NOTE = NULL WHERE ID = 2; COMMIT;"
        )
    );
    assert_eq!(
        script(&["--undo"]).join(" "),
        format!(
            "UPDATE A.B SET NOTE = 'it''s' WHERE ID = 2; COMMIT; {delete}3; {insert} (1, 'n1'); {delete}2; COMMIT;"
        )
    );
}
