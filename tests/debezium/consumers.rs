//! The recipes of docs/consumers.md, with the real consumers.

use std::process::Command;

use redotap_rig::Process;
use reqwest::Method;
use serde_json::{Value, json};

use crate::deployment::Deployment;
use crate::services::{CONNECT, POSTGRES, REGISTRY, avro_converter, merged};

const BEFORE: &str = "
    CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, name VARCHAR2(20) NOT NULL, total NUMBER(12,2), ratio NUMBER, placed DATE);
    INSERT INTO orders SELECT LEVEL, 'Zoë ' || LEVEL, LEVEL + 0.25, 0.125, TO_DATE('2026-03-29 01:30:05', 'YYYY-MM-DD HH24:MI:SS')
        FROM DUAL CONNECT BY LEVEL <= 20;
    COMMIT";
const CHANGES: &str = "
    UPDATE orders SET total = -9999999999.99, ratio = NULL WHERE id < 4;
    UPDATE orders SET id = 100 WHERE id = 5;
    DELETE FROM orders WHERE id > 15 AND id < 100;
    COMMIT;
    ALTER TABLE orders ADD (note VARCHAR2(10));
    UPDATE orders SET note = 'late' WHERE id IN (1, 7);
    INSERT INTO orders VALUES (200, 'new', 0.01, 12345678901234567890.0123456789, NULL, 'n');
    COMMIT";

/// Loads the table, and streams the changes.
fn publishing(settings: &str) -> (Deployment, Process) {
    let mut site = Deployment::new(settings);
    site.set("capture.snapshot", "initial").set("kafka.partitions", 2);
    site.sql(BEFORE);
    let mut connector = site.start();
    connector.catch_up(&site.db);
    site.sql(CHANGES);
    connector.catch_up(&site.db);
    (site, connector)
}

/// Debezium's JDBC sink, once on whole envelopes and once behind ExtractNewRecordState.
fn assert_copied(site: &Deployment, converter: &Value) {
    let unwrapped = json!({
        "transforms": "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.unwrap.delete.tombstone.handling.mode": "tombstone",
    });
    let copies = [("whole", json!({})), ("flat", unwrapped)].map(|(name, transform)| {
        let table = format!("{}_{name}", site.prefix.replace('-', "_"));
        let sink = json!({
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": site.topic("APP.ORDERS"),
            "connection.url": format!("jdbc:postgresql://127.0.0.1:{}/postgres", POSTGRES.port),
            "connection.username": "postgres", "connection.password": "unused",
            "insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true",
            "schema.evolution": "basic", "collection.name.format": table,
            "consumer.override.isolation.level": "read_committed",
        });
        CONNECT.configure(&table, &merged(merged(sink, converter.clone()), transform));
        table
    });
    let line = |row: &redotap_sim::Image| {
        ["ID", "NAME", "TOTAL", "RATIO", "PLACED", "NOTE"]
            .map(|column| row[column].clone().unwrap_or_default())
            .join("|")
    };
    let mut expected = Vec::from_iter(site.db.rows(&site.db.containers()[0], "APP", "ORDERS").iter().map(line));
    expected.sort();
    assert_eq!(expected.len(), 16);
    for table in copies {
        let sql = format!(
            "SELECT id, name, trim_scale(total::numeric), trim_scale(ratio::numeric), to_char(placed::timestamp, 'YYYY-MM-DD\"T\"HH24:MI:SS'), note \
             FROM {table} ORDER BY id::text || '|'"
        );
        let mut last = String::new();
        CONNECT.wait_until(&table, "the copy equals the table", |_| {
            let rows = POSTGRES.query(&sql);
            if rows != std::mem::replace(&mut last, rows.clone()) {
                eprintln!("{table} holds:\n{rows}");
            }
            rows.lines().eq(&expected)
        });
        CONNECT.call(Method::DELETE, &format!("/connectors/{table}"), None);
    }
}

const AS_CONNECT_TIME: &str = "[tables.'APP.ORDERS']\ntypes = { PLACED = 'timestamp-millis' }\n";

#[test]
fn the_jdbc_sink_reads_standard_types_by_the_built_in_registry() {
    let (site, connector) = publishing(AS_CONNECT_TIME);
    assert_copied(&site, &avro_converter(&connector.url()));
}

#[test]
fn the_jdbc_sink_reads_standard_types_as_json() {
    let (site, _connector) = publishing("events.format = 'json_with_schema'");
    assert_copied(&site, &json!({}));
}

#[test]
fn the_jdbc_sink_reads_debeziums_types_by_apicurio() {
    let (site, _connector) = publishing(&format!("events.types = 'debezium'\nregistry.url = '{}'", REGISTRY.url));
    // The sink keeps a variable-scale decimal as a double.
    site.sql("UPDATE orders SET ratio = 1234567.875 WHERE id = 200; COMMIT");
    assert_copied(&site, &avro_converter(&REGISTRY.url));
}

#[test]
fn apicurio_takes_each_version_in_both_profiles_under_full_compatibility() {
    REGISTRY.call(Method::PUT, "/config", Some(&json!({"compatibility": "FULL"})));
    for types in ["standard", "debezium"] {
        let (site, _connector) = publishing(&format!("events.types = '{types}'\nregistry.url = '{}'", REGISTRY.url));
        let versions =
            REGISTRY.call(Method::GET, &format!("/subjects/{}-value/versions", site.topic("APP.ORDERS")), None);
        assert_eq!(versions, json!([1, 2]));
        let records = site.run(&["tail", "APP.ORDERS"]).json_lines();
        assert!(records.iter().any(|record| record["value"]["after"]["TOTAL"] == "-9999999999.99"), "{records:?}");
    }
}

#[test]
fn the_same_sql_comes_out_of_each_profile() {
    let scripts = ["", "types = 'debezium'", "types = 'debezium'\nformat = 'json_with_schema'"].map(|settings| {
        let script = publishing(&format!("[events]\n{settings}")).0.run(&["tail", "--sql"]).success();
        Vec::from_iter(script.lines().filter(|line| !line.starts_with("--")).map(String::from))
    });
    assert!(scripts[0].iter().any(|line| line.contains("12345678901234567890.0123456789")), "{scripts:?}");
    assert_eq!([&scripts[1], &scripts[2]], [&scripts[0]; 2]);
}

#[test]
fn kcat_prints_json_in_both_profiles() {
    for (settings, total) in [("", json!("0.01")), ("types = 'debezium'\ndecimals = 'double'", json!(0.01))] {
        let (site, _connector) = publishing(&format!("[events]\nformat = 'json'\n{settings}"));
        let mut kcat = Command::new("kcat");
        kcat.args([
            "-C",
            "-e",
            "-q",
            "-Z",
            "-b",
            &site.broker.address(),
            "-t",
            &site.topic("APP.ORDERS"),
            "-f",
            "[%k,%s]\\n",
        ]);
        let lines = Process::spawn(&mut kcat).wait().success().replace("NULL]", "null]");
        let records = Vec::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap()));
        // 20 loaded rows, 5 updates, a change of key and 5 deletes with their tombstones, and an insert.
        assert_eq!(records.len(), 20 + 5 + 3 + 10 + 1);
        let inserted = records.iter().find(|record| record[0]["ID"].as_f64() == Some(200.0)).unwrap();
        assert_eq!((&inserted[1]["op"], &inserted[1]["after"]["TOTAL"]), (&json!("c"), &total));
    }
}
