//! A Debezium connector in a real Connect worker hands over to redotap in mid-stream, and takes over again.
//!
//! Debezium reads the simulator's redo as a recording, and redotap the simulator itself.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use apache_avro::Schema;
use redotap::envelope;
use redotap_rig::{Process, Raw, Rig};
use redotap_sim::{Op, Session, Workload, WorkloadOptions};
use reqwest::Method;
use serde_json::{Value, json};

use crate::deployment::Deployment;
use crate::services::{CONNECT, REGISTRY, avro_converter, merged};

/// A default in the key gives Debezium's key schema a text, and so an id, that redotap would not come to.
const NOTES: &str = "CREATE TABLE notes (id NUMBER(9) DEFAULT 0 PRIMARY KEY, note VARCHAR2(20) DEFAULT 'none'";

struct Scene {
    site: Deployment,
    first_scn: u64,
    workload: Workload,
    /// Its transactions stay open over each handover.
    session: Session,
    config: Value,
}

impl Scene {
    fn new(converter: Value, constraint: &str) -> Self {
        let site = Deployment::new("");
        let (first_scn, session) = (site.db.current_scn(), site.db.application("APP", &site.db.containers()[0]));
        let options =
            WorkloadOptions { all_types: false, savepoints: false, failed_statements: false, ..Default::default() };
        let workload = Workload::new(&site.db, 8, options);
        site.sql(&format!("{NOTES} {constraint})"));
        let config = json!({
            "connector.class": "io.debezium.connector.oracle.OracleConnector", "topic.prefix": site.prefix,
            "database.user": "replay", "database.password": "replay", "database.dbname": "ORCL",
            "table.include.list": r"APP\..*", "snapshot.mode": "no_data", "include.schema.changes": "false",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": site.path("history"),
            "topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1",
        });
        Self { site, first_scn, workload, session, config: merged(config, converter) }
    }

    /// Leaves a note open, along with whatever the workload does.
    fn work(&mut self, round: u32) {
        Rig::run_in(
            &self.session,
            &format!(
                "COMMIT; INSERT INTO notes VALUES ({round}, 'open'); UPDATE notes SET note = 'r' WHERE id = {round}"
            ),
        );
        self.workload.run(250);
        self.site.sql(&format!(
            "INSERT INTO notes VALUES (-{round}, 'a'); INSERT INTO notes VALUES (-{round}0, 'b'); COMMIT"
        ));
    }

    fn connect(&self, method: Method, action: &str, body: Option<&Value>) -> Value {
        CONNECT.call(method, &format!("/connectors/{}{action}", self.site.prefix), body)
    }

    /// Gives Debezium all the redo so far, waits until the topics hold every change, and stops it.
    fn run_debezium(&mut self, file: &str) {
        let mut record = self.site.command(&["record", file, "--from", &self.first_scn.to_string()]);
        Process::spawn(record.env("REDOTAP_ORACLE_DICTIONARY", "online")).wait().success();
        // Debezium's own session would show dates in this form, and it reads no other.
        let redo = fs::read_to_string(self.site.path(file))
            .unwrap()
            .replace("SYYYY", "YYYY")
            .replace("TO_DATE(' ", "TO_DATE('");
        fs::write(self.site.path(file), redo).unwrap();
        self.config["database.url"] = format!("jdbc:replay:{}", self.site.path(file).display()).into();
        CONNECT.configure(&self.site.prefix, &self.config);
        self.connect(Method::PUT, "/resume", None);
        let expected = self.committed().len();
        CONNECT.wait_until(&self.site.prefix, "Debezium has caught up", |_| self.records().len() >= expected);
        self.connect(Method::PUT, "/stop", None);
        CONNECT.wait_until(&self.site.prefix, "Debezium has stopped", |status| {
            status["connector"]["state"] == "STOPPED" && status["tasks"] == json!([])
        });
    }

    /// But for tombstones.
    fn records(&self) -> Vec<Raw> {
        self.site.broker.records(&self.site.topic("APP")).into_iter().filter(|record| record.value.is_some()).collect()
    }

    /// Table, key, transaction and operation, in commit order.
    fn committed(&self) -> Vec<[String; 4]> {
        let changes = self.site.db.history().into_iter().filter(|change| change.owner == "APP");
        let step = |change: redotap_sim::Change| {
            let op = [(Op::Insert, "c"), (Op::Update, "u"), (Op::Delete, "d")].into_iter().find(|it| it.0 == change.op);
            let key = change.after.or(change.before).unwrap()[&change.key[0]].clone().unwrap();
            [change.table, key, change.xid.to_lowercase(), op.unwrap().1.into()]
        };
        changes.map(step).collect()
    }

    /// Each key's changes are there once and in order, under one key in one partition. Returns who wrote how many.
    fn assert_exact(&self) -> BTreeMap<bool, usize> {
        let (mut expected, mut found, mut writers) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for [table, key, xid, op] in self.committed() {
            expected.entry([table, key]).or_default().push([xid, op]);
        }
        let (mut places, mut schemas) = (BTreeMap::new(), BTreeMap::new());
        let mut decode = |message: &[u8]| match envelope::split_header(message) {
            Some((id, avro)) => {
                let text = || REGISTRY.call(Method::GET, &format!("/schemas/ids/{id}"), None)["schema"].take();
                let schema = schemas.entry(id).or_insert_with(|| Schema::parse_str(text().as_str().unwrap()).unwrap());
                envelope::decode(schema, avro).unwrap()
            }
            None => serde_json::from_slice::<Value>(message).unwrap()["payload"].take(),
        };
        let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
        for Raw { partition, key, value, .. } in self.records() {
            let (key, value) = (key.unwrap(), decode(&value.unwrap()));
            let name =
                [text(&value["source"]["table"]), text(decode(&key).as_object().unwrap().values().next().unwrap())];
            let place = (partition, key);
            assert_eq!(*places.entry(name.clone()).or_insert(place.clone()), place, "{name:?} has moved");
            found.entry(name).or_default().push([text(&value["source"]["txId"]), text(&value["op"])]);
            *writers.entry(value["source"]["version"] == env!("CARGO_PKG_VERSION")).or_default() += 1;
        }
        assert_eq!(found, expected);
        writers
    }

    /// Debezium has published NULL for each date BC, and that is all that `redotap verify` finds.
    fn assert_verified(&self) {
        let report: Value = self.site.run(&["verify", "--json"]).stdout.parse().unwrap();
        let verdicts = report["tables"].as_array().unwrap();
        assert_eq!(verdicts.len(), 4);
        for verdict in verdicts {
            let table = verdict["table"].as_str().unwrap().trim_start_matches("APP.");
            let counts = [&verdict["missing"]["count"], &verdict["extra"]["count"], &verdict["foreign_records"]];
            assert!(counts == [0; 3] && (verdict["unchecked"] == 0 || table == "NOTES"), "{verdict}");
            let rows = self.site.db.rows("ORCL", "APP", table);
            for key in verdict["different"]["keys"].as_array().unwrap() {
                let row = rows.iter().find(|row| row["ID"].as_deref() == key["ID"].as_str()).unwrap();
                assert!(row.values().flatten().any(|value| value.starts_with('-') && value.contains('T')), "{row:?}");
            }
        }
    }

    /// The names of the headers of a topic's records.
    fn header_names(&self) -> Vec<Vec<Value>> {
        let mut kcat = Command::new("kcat");
        kcat.args([
            "-C",
            "-e",
            "-q",
            "-f",
            "%h\\n",
            "-b",
            &self.site.broker.address(),
            "-t",
            &self.site.topic("APP.NOTES"),
        ]);
        let lines = Process::spawn(&mut kcat).wait().success();
        let names = |line: &str| Vec::from_iter(line.split(',').map(|header| json!(header.split('=').next())));
        lines.lines().map(names).collect()
    }
}

/// `constraint` is on the note.
fn there_and_back(converter: Value, constraint: &str) -> Scene {
    let mut scene = Scene::new(converter, constraint);
    scene.work(1);
    scene.run_debezium("first.jsonl");
    let by_debezium = scene.assert_exact()[&false];
    for (file, action) in [("connector.json", ""), ("offset.json", "/offsets")] {
        fs::write(scene.site.path(file), scene.connect(Method::GET, action, None).to_string()).unwrap();
    }
    scene.work(2);

    let worker = CONNECT.folder.join("worker.properties");
    let migrate = ["migrate", "connector.json", "--worker", worker.to_str().unwrap(), "--offset", "offset.json"];
    fs::remove_file(scene.site.path("redotap.toml")).unwrap();
    let mut with_other_keys = scene.site.command(&migrate);
    Process::spawn(with_other_keys.env("REDOTAP_EVENTS_DECIMALS", "string"))
        .wait()
        .assert_fails(1, "would move its keys");
    scene.site.run(&["offsets"]).assert_fails(1, "no position is stored");
    assert!(scene.site.run(&migrate).success().contains("took over 4 topics"));

    let mut connector = scene.site.start();
    connector.catch_up(&scene.site.db);
    connector.kill();
    scene.work(3);
    let mut connector = scene.site.start();
    connector.catch_up(&scene.site.db);
    scene.assert_verified();
    scene.site.run(&migrate).assert_fails(2, "already delivered");
    connector.terminate().success();
    let by_redotap = scene.assert_exact()[&true];
    let headers = scene.header_names();
    assert!(headers[0].len() == 4 && headers.iter().all(|names| *names == headers[0]), "{headers:?}");

    scene.work(4);
    scene.connect(Method::PATCH, "/offsets", Some(&scene.site.run(&["offsets", "export"]).json_lines()[0]));
    scene.run_debezium("second.jsonl");
    let writers = scene.assert_exact();
    assert!(by_debezium > 50 && by_redotap > 100 && writers[&true] == by_redotap && writers[&false] > by_debezium + 50);
    scene
}

fn versions(subject: &str) -> Value {
    REGISTRY.call(Method::GET, &format!("/subjects/{subject}/versions"), None)
}

#[test]
fn in_avro() {
    let names = json!({"schema.name.adjustment.mode": "avro"});
    let Scene { site, .. } = there_and_back(merged(avro_converter(&REGISTRY.url), names), "NULL");
    // A default in place of NULL is not kept.
    assert_eq!(versions(&site.topic("APP.NOTES-value")), json!([1, 2]));
}

/// With these, Debezium's offset lists its last commit.
#[test]
fn with_heartbeats_and_transaction_markers() {
    let markers = json!({"schema.name.adjustment.mode": "avro", "heartbeat.interval.ms": "100", "provide.transaction.metadata": "true"});
    let Scene { site, .. } = there_and_back(merged(avro_converter(&REGISTRY.url), markers), "NOT NULL");
    let heartbeats = format!("__debezium-heartbeat.{}", site.prefix);
    for topic in [&heartbeats, &site.topic("transaction"), &site.topic("APP.T2"), &site.topic("APP.NOTES")] {
        for part in ["key", "value"] {
            assert_eq!(versions(&format!("{topic}-{part}")), json!([1]));
        }
    }
    let bindings = site.run(&["tail", &site.topic("schema-history")]).json_lines();
    assert!(bindings.iter().any(|record| record["value"]["binding"]["topic"] == heartbeats));
}

#[test]
fn in_the_json_that_the_worker_defaults_to() {
    there_and_back(json!({}), "NULL");
}
