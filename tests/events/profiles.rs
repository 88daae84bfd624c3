//! Loads, verification, repair and truncation read topics back, so each must work in every profile.

use std::process::Command;

use redotap::model::TaskKind;
use redotap_rig::{Process, Rig, binary, config, seeds};
use redotap_sim::{Logging, Options, Workload, WorkloadOptions};
use serde_json::{Value, json};

use crate::{TOPIC, assert_clean, counts, orders, records, request, rig, values};

const DEBEZIUM_JSON: &str = "[events]\ntypes = 'debezium'\nformat = 'json'";

/// Each can hold every value that the workload makes.
const PROFILES: [&str; 5] = [
    "format = 'json'",
    "format = 'json_with_schema'",
    "types = 'debezium'\ntimes = 'isostring'\nintervals = 'string'\ntransactions = true",
    "types = 'debezium'\ntimes = 'connect'\nintervals = 'string'\ndecimals = 'legacy_double'\nbinary = 'base64'",
    "types = 'debezium'\ntimes = 'microseconds'\nintervals = 'string'\ndecimals = 'string'\nbinary = 'hex'\nformat = 'json'",
];

#[test]
fn topics_add_up_to_their_tables_through_ddl_truncates_and_restarts() {
    for seed in seeds(0..10) {
        let profile = PROFILES[seed as usize % PROFILES.len()];
        let mut rig = rig(&format!("kafka.partitions = 2\n[events]\n{profile}"));
        let options = WorkloadOptions { tables: 3, ..WorkloadOptions::everything() };
        let mut workload = Workload::new(&rig.db, seed, options);
        workload.run(60);
        rig.start();
        for _ in 0..3 {
            for _ in 0..8 {
                workload.run(10);
                rig.catch_up();
            }
            rig.restart();
        }
        workload.finish();
        let verdicts = rig.verify();
        assert!(verdicts.iter().all(|it| it.is_clean() && it.unchecked == 0), "seed {seed}, {profile}: {verdicts:#?}");
        assert!(verdicts.iter().any(|verdict| verdict.rows > 0), "seed {seed}");
    }
}

#[test]
fn damage_is_found_and_repaired_and_a_truncate_deletes_each_key() {
    for profile in PROFILES.into_iter().chain(["types = 'debezium'"]) {
        let mut rig = rig(&format!("kafka.partitions = 2\n[events]\n{profile}")).with(&orders(3));
        rig.catch_up();
        let loaded = records(&rig, TOPIC);
        rig.sql("UPDATE orders SET note = 'new' WHERE id = 1; DELETE FROM orders WHERE id = 2; COMMIT");
        assert_clean(&mut rig);
        loaded.into_iter().for_each(|stale| rig.kafka.forge(stale));
        assert_eq!(counts(&rig.verify()[0]), json!([0, 1, 1, 0]), "{profile}");
        request(&mut rig, TaskKind::Correct);
        assert_clean(&mut rig);

        let before = records(&rig, TOPIC).len();
        rig.sql("TRUNCATE TABLE orders");
        assert_clean(&mut rig);
        assert_eq!(records(&rig, TOPIC).len() - before, 4, "two deletes and their tombstones, in {profile}");
    }
}

#[test]
fn each_of_debeziums_default_types_reads_back_exactly() {
    let mut rig = rig("events.types = 'debezium'").with(
        "CREATE TABLE t (id NUMBER PRIMARY KEY, a NUMBER(2), b NUMBER(4), c NUMBER(20,-2), d NUMBER(3,5), e NUMBER, f DATE,
            g TIMESTAMP(9), h TIMESTAMP(3) WITH TIME ZONE, i INTERVAL YEAR TO MONTH, j INTERVAL DAY TO SECOND, k LONG);
        INSERT INTO t VALUES (-0.05, -99, 9999, -1200, 0.00123, 1E125, TO_DATE('1500-01-01', 'YYYY-MM-DD'),
            TO_TIMESTAMP('1960-01-01 00:00:00.123456789', 'YYYY-MM-DD HH24:MI:SS.FF'),
            TO_TIMESTAMP_TZ('2026-01-01 00:00:00.1 +00:00', 'YYYY-MM-DD HH24:MI:SS.FF TZH:TZM'),
            TO_YMINTERVAL('-01-02'), TO_DSINTERVAL('-1 02:03:04.5'), 'left out');
        COMMIT",
    );
    rig.sql("ALTER TABLE t RENAME COLUMN a TO z; ALTER TABLE t MODIFY (b NUMBER(12,2))");
    assert_clean(&mut rig);
}

#[test]
fn json_records_are_read_with_the_scale_of_their_time() {
    let mut rig = rig(DEBEZIUM_JSON)
        .with("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, price NUMBER(8,2)); INSERT INTO t VALUES (1, 1.5); COMMIT");
    rig.catch_up();
    rig.sql("ALTER TABLE t MODIFY (price NUMBER(12,4)); INSERT INTO t VALUES (2, 1.5); COMMIT");
    let prices = Vec::from_iter(values(&mut rig, "redotap.APP.T").iter().map(|event| event["after"]["PRICE"].clone()));
    assert_eq!(prices, ["AJY=", "Opg="]);
    assert_clean(&mut rig);
}

#[test]
fn what_debezium_would_get_wrong_is_right_or_stops() {
    let table = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY, note VARCHAR2(9) DEFAULT 'x', body CLOB, due TIMESTAMP(9))";
    let key_only = Options { logging: Logging::PrimaryKey, ..Options::default() };
    for row_images in ["full", "logged"] {
        let settings = format!("capture.row_images = '{row_images}'\n{DEBEZIUM_JSON}");
        let mut rig = Rig::new(key_only.clone(), &settings).with(table);
        rig.sql("INSERT INTO t VALUES (1, 'kept', 'text', NULL); COMMIT; UPDATE t SET due = NULL; COMMIT");
        if row_images == "logged" {
            assert!(rig.stopped().message().contains("lacks column NOTE"));
            continue;
        }
        let update = values(&mut rig, "redotap.APP.T").pop().unwrap();
        assert_eq!(
            update["before"],
            json!({"ID": 1, "NOTE": "kept", "BODY": "__debezium_unavailable_value", "DUE": null})
        );
        assert_eq!(update["after"], json!({"ID": 1, "NOTE": "kept", "BODY": "text", "DUE": null}));
        rig.sql("UPDATE t SET due = TO_TIMESTAMP('9999-12-31', 'YYYY-MM-DD'); COMMIT");
        assert!(rig.stopped().message().contains("DUE cannot be published exactly as debezium-nanos"));
    }
}

#[test]
fn a_mode_that_rounds_never_rounds_a_key() {
    let mut rig =
        rig(&format!("{DEBEZIUM_JSON}\ndecimals = 'double'")).with("CREATE TABLE t (id NUMBER PRIMARY KEY, n NUMBER)");
    rig.sql("INSERT INTO t VALUES (1, 9007199254740993); COMMIT");
    assert_eq!(values(&mut rig, "redotap.APP.T")[0]["after"]["N"], 9_007_199_254_740_992.0);
    rig.sql("INSERT INTO t VALUES (9007199254740993, 1); COMMIT");
    assert!(rig.stopped().message().contains("column ID"));
}

#[test]
fn rows_without_a_key_are_counted_when_every_column_is_rounded() {
    let mut rig = rig(&format!("{DEBEZIUM_JSON}\ndecimals = 'double'"))
        .with("CREATE TABLE t (n NUMBER); INSERT INTO t SELECT LEVEL + 9007199254740993 FROM DUAL CONNECT BY LEVEL <= 3; COMMIT");
    assert_clean(&mut rig);
    rig.kafka.forge(records(&rig, "redotap.APP.T").remove(0));
    assert_eq!(counts(&rig.verify()[0]), json!([0, 1, 0, 0]));
}

#[test]
fn a_change_that_cannot_be_completed_goes_aside_in_the_standard_envelope() {
    let key_only = Options { logging: Logging::PrimaryKey, ..Options::default() };
    let mut rig = Rig::new(key_only, &format!("{DEBEZIUM_JSON}\n# with a snapshot"))
        .with(&format!("{}; ALTER TABLE orders ADD (n NUMBER(9))", orders(2)));
    rig.catch_up();
    rig.stop();
    rig.sql("UPDATE orders SET n = 1 WHERE id = 1; UPDATE orders SET id = 9 WHERE id = 2; COMMIT");
    rig.db.advance_clock(std::time::Duration::from_hours(1));
    rig.start();
    let partial = values(&mut rig, "redotap.APP.ORDERS.partial");
    assert_eq!(partial[0]["unavailable"], json!(["before.NOTE", "after.NOTE"]));
    let corrections = &values(&mut rig, TOPIC)[2..];
    assert_eq!(corrections[0]["after"], json!({"ID": 1, "NOTE": "n1", "N": 1}));
    assert_eq!(corrections[1]["before"], json!({"ID": 2, "NOTE": "", "N": null}));
    assert_clean(&mut rig);
}

#[test]
fn where_truncates_are_skipped_ddl_brings_none_to_a_table_without_a_key() {
    let mut rig = rig(&format!("capture.truncate = 'skip'\n{DEBEZIUM_JSON}"))
        .with("CREATE TABLE t (n NUMBER(9)); INSERT INTO t VALUES (1); COMMIT");
    rig.catch_up();
    rig.sql("ALTER TABLE t ADD (m NUMBER DEFAULT 1 NOT NULL)");
    assert_eq!(values(&mut rig, "redotap.APP.T").len(), 1);
}

#[test]
fn a_topic_keeps_its_profile() {
    let mut rig = rig("").with(&orders(1));
    rig.catch_up();
    rig.stop();
    rig.config.events = config(DEBEZIUM_JSON).unwrap().events;
    rig.sql("DELETE FROM orders; COMMIT");
    assert!(rig.stopped().message().contains("would give its keys other bytes"));
}

#[test]
fn a_template_names_topics_and_a_new_one_loads_them_afresh() {
    let mut rig = rig("kafka.topic_template = 'cdc.{database:lower}.{schema}_{table:lower}'").with(&orders(2));
    assert_clean(&mut rig);
    assert_eq!(records(&rig, "cdc.orcl.APP_orders").len(), 2);
    rig.stop();
    rig.config.kafka.topic_template = None;
    rig.start();
    assert_clean(&mut rig);
    assert_eq!(records(&rig, TOPIC).len(), 2);
}

#[test]
fn replay_writes_each_version_of_each_subject() {
    let (folder, mut replay) = (tempfile::tempdir().unwrap(), Command::new(binary()));
    let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/recordings/mismatch-before-add-column.jsonl");
    replay.args(["replay", recording, "--dry-run", "--types", "debezium", "--topic-prefix", "p", "--schemas"]);
    Process::spawn(replay.arg(folder.path())).wait().success();
    let mut files = Vec::from_iter(std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()));
    files.sort();
    let endings = Vec::from_iter(files.iter().map(|file| file.to_str().unwrap().rsplit_once('-').unwrap().1));
    assert_eq!(endings, ["key.avsc", "value.avsc", "value.v1.avsc"]);
    let [last, first] =
        [&files[1], &files[2]].map(|file| std::fs::read_to_string(file).unwrap().parse::<Value>().unwrap());
    let columns = |schema: &Value| schema["fields"][0]["type"][1]["fields"].as_array().unwrap().len();
    assert_eq!((columns(&last), &last["connect.version"]), (columns(&first) + 1, &json!(2)));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (settings, cause) in [
        ("kafka.topic_template = '{prefix}.{schema}'", "holds {table}"),
        ("kafka.topic_template = '{owner}.{table}'", "holds {table}"),
        ("events.decimals = 'string'", "need `types = \"debezium\"`"),
        ("events.placeholder = ''", "is empty"),
        ("events.format = 'json'\nregistry.url = 'http://127.0.0.1'", "no schema registry"),
        ("events.skip_operations = ['truncate']", "unknown value"),
    ] {
        assert!(config(settings).unwrap_err().message().contains(cause), "{settings}");
    }
}
