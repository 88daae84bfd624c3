//! Debezium and redotap on the same recording: equal schemas, and equal records in the same order.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use redotap::capture::recording;
use redotap::config::Config;
use redotap::kafka::{InternalTopics, Publisher, State};
use redotap::model::{Scn, Selection};
use redotap::pipeline::Pipeline;
use redotap::registry::Registry;
use redotap::shutdown::Shutdown;
use redotap_rig::{MemoryKafka, Process, Raw, binary};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::services::in_project;

/// The fields that may differ. docs/migrating.md says why.
const IN_ENVELOPE: [&str; 3] = ["ts_ms", "ts_us", "ts_ns"];
const IN_SOURCE: [&str; 6] = ["version", "sequence", "txSeq", "start_scn", "start_ts_ms", "row_id"];

/// A record as the harness prints it.
#[derive(Deserialize)]
struct Printed {
    topic: String,
    key: Box<RawValue>,
    value: Value,
    headers: BTreeMap<String, String>,
    key_avro: Option<String>,
    value_avro: Option<String>,
}

/// Gives both the same settings: Debezium's as they are, and redotap's by way of `redotap migrate`.
fn compare(folder: &Path, settings: &[&str]) -> usize {
    let run = |command: &mut Command| Process::spawn(command.current_dir(folder)).wait().success();
    let always = ["provide.transaction.metadata=true", "skipped.operations=none", "include.schema.changes=false"];
    let mut debezium = Command::new(in_project("benches/debezium/debezium"));
    debezium.env("JAVA_OPTS", "-Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1");
    let printed =
        run(debezium.args(["redo.jsonl", "--print", "--schemas", "theirs", "--set"]).args(always).args(settings));
    let theirs: Vec<Printed> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let converters = ["key", "value"].map(|part| format!("{part}.converter=io.confluent.connect.avro.AvroConverter"));
    let properties = fs::read_to_string(in_project("benches/debezium/connector.properties")).unwrap();
    let properties = [properties, always.join("\n"), settings.join("\n"), converters.join("\n")].join("\n");
    fs::write(folder.join("connector.properties"), properties).unwrap();
    run(Command::new(binary()).args(["migrate", "connector.properties"]));
    run(Command::new(binary()).args(["replay", "redo.jsonl", "--dry-run", "-c", "redotap.toml", "--schemas", "ours"]));
    let schemas = read_schemas(&folder.join("theirs"));
    let texts =
        |schemas: BTreeMap<String, Vec<Value>>| Vec::from_iter(schemas.into_iter().map(|it| json!(it).to_string()));
    assert_eq!(texts(read_schemas(&folder.join("ours"))), texts(schemas.clone()));

    let (avro, json) = (publish(folder, "avro"), publish(folder, "json"));
    let topics = Vec::from_iter(theirs.iter().map(|record| &record.topic));
    for ours in [&avro, &json] {
        assert_eq!(Vec::from_iter(ours.iter().map(|record| &record.topic)), topics);
    }
    let mut parsed = BTreeMap::new();
    for ((avro, json), theirs) in avro.iter().zip(&json).zip(&theirs) {
        let (place, hex) = (format!("{} {}", theirs.topic, theirs.key), |hex| const_hex::decode(hex).unwrap());
        // The ids are each registry's own. A takeover keeps them.
        assert_eq!(
            avro.key.as_ref().map(|key| key[5..].to_vec()),
            theirs.key_avro.as_ref().map(|key| hex(&key[10..])),
            "{place}"
        );
        let header = theirs.headers.iter().find(|(name, _)| !name.starts_with("__debezium.context."));
        assert_eq!(avro.header.as_ref().map(|(name, value)| (name, value)), header, "{place}");

        let decoded = theirs.value_avro.as_ref().map(|value| {
            let (versions, id) = (&schemas[&format!("{}-value", theirs.topic)], &value[..10]);
            let seen = parsed.entry(&theirs.topic).or_insert(vec![]);
            if seen.iter().all(|(known, _)| *known != id) {
                seen.push((id, Schema::parse(versions[seen.len()].clone()).unwrap()));
            }
            let reader = GenericDatumReader::builder(&seen.last().unwrap().1).build().unwrap();
            [avro.value.clone().unwrap(), hex(value)].map(|message| {
                let mut rest = &message[5..];
                let value = comparable(reader.read_value(&mut rest).unwrap(), &IN_ENVELOPE);
                (value, rest.len())
            })
        });
        assert!(decoded.as_ref().map_or(avro.value.is_none(), |[ours, theirs]| ours == theirs), "{place}: {decoded:?}");

        // The harness adjusts names for Avro, and JSON keeps them.
        let text = |part: &Option<Vec<u8>>| {
            String::from_utf8(part.clone().unwrap_or("null".into())).unwrap().replace("lo w", "lo_w")
        };
        assert_eq!(text(&json.key), theirs.key.get());
        assert_eq!(
            comparable_json(text(&json.value).parse().unwrap()),
            comparable_json(theirs.value.clone()),
            "{place}"
        );
    }
    theirs.len()
}

/// By subject, oldest first.
fn read_schemas(folder: &Path) -> BTreeMap<String, Vec<Value>> {
    let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    // The harness numbers the later versions, and redotap the earlier.
    let is_ours = folder.ends_with("ours");
    files.sort_by_key(|path| (path.to_str().unwrap().contains(".v") != is_ours, path.clone()));
    let mut subjects = BTreeMap::<_, Vec<_>>::new();
    for path in files {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let schema = serde_json::from_reader(File::open(&path).unwrap()).unwrap();
        subjects.entry(name.split(".v").next().unwrap().to_owned()).or_default().push(schema);
    }
    subjects
}

fn comparable(record: Avro, varying: &[&str]) -> Avro {
    let Avro::Record(mut fields) = record else { return record };
    if let Some((_, Avro::Union(_, tables))) = fields.iter_mut().find(|(name, _)| name == "data_collections")
        && let Avro::Array(tables) = &mut **tables
    {
        tables.sort_by_key(|table| format!("{table:?}"));
    }
    // A transaction's own time must be equal.
    if fields[0].0 != "status" {
        fields.retain(|(name, _)| !varying.contains(&&**name));
    }
    let field = |(name, value): (String, Avro)| {
        (name.clone(), if name == "source" { comparable(value, &IN_SOURCE) } else { value })
    };
    Avro::Record(fields.into_iter().map(field).collect())
}

fn comparable_json(mut value: Value) -> Value {
    if let Some(Value::Array(tables)) = value.get_mut("data_collections") {
        tables.sort_by_key(Value::to_string);
    }
    if value.get("source").is_some() {
        IN_ENVELOPE.iter().for_each(|name| value[name] = Value::Null);
        // Where two texts are equally near a float, Java prints the other.
        for float in ["/before/C_BINARY_FLOAT", "/after/C_BINARY_FLOAT"] {
            value.pointer_mut(float).into_iter().for_each(|it| *it = it.as_f64().map(|it| it as f32).into());
        }
        // The harness shows `snapshot` without its default.
        IN_SOURCE.iter().chain(&["snapshot"]).for_each(|name| value["source"][name] = Value::Null);
    }
    value
}

/// What `redotap replay --bootstrap` would send, but for the schema history.
fn publish(folder: &Path, format: &str) -> Vec<Raw> {
    let config =
        Config::load(Some(&folder.join("redotap.toml")), [("REDOTAP_EVENTS_FORMAT".into(), format.into())]).unwrap();
    let (kafka, topics) = (MemoryKafka::default(), InternalTopics::of(&config.kafka));
    let (mut sink, registry) = (kafka.sink(), Registry::BuiltIn(Arc::default()));
    let mut state = State::take_over(&mut *sink, &topics).unwrap();
    let publisher = Publisher::new(sink, registry, &mut state, &config, Arc::default(), Shutdown::never()).unwrap();
    let mut pipeline = Pipeline::new(publisher, state.catalog, Selection::everything(), None, &config, Arc::default());
    let mut reader = recording::read(File::open(folder.join("redo.jsonl")).unwrap(), String::new());
    while let Some(batch) = reader.next_batch().unwrap() {
        pipeline.process(&batch, Scn(0)).unwrap();
    }
    pipeline.output.commit().unwrap();
    kafka.records().into_iter().filter(|record| record.topic != topics.history).collect()
}

fn on_workload(name: &str, changes: usize) {
    let (folder, mut workload) = (tempfile::tempdir().unwrap(), Command::new(in_project("benches/workload")));
    workload.args([name, &changes.to_string(), "-o"]).arg(folder.path().join("redo.jsonl"));
    Process::spawn(&mut workload).wait().success();
    assert!(compare(folder.path(), &[]) > changes * 9 / 10);
}

fn on_edges(settings: &[&str]) {
    let (folder, mut rows, mut inserts) = (tempfile::tempdir().unwrap(), vec![], 0);
    for (number, transaction) in include_str!("edges.sql").split("\n\n").enumerate() {
        let statements = transaction.lines().filter(|line| !line.starts_with("--"));
        for sql in ["set transaction read write;"].into_iter().chain(statements).chain(["commit;"]) {
            let operations = [
                ("set", 6, "START"),
                ("commit", 7, "COMMIT"),
                ("insert", 1, "INSERT"),
                ("delete", 2, "DELETE"),
                ("update", 3, "UPDATE"),
            ];
            let (_, code, operation) =
                operations.into_iter().find(|it| sql.starts_with(it.0)).unwrap_or(("", 5, "DDL"));
            let table = (1..).zip(["EDGES", "K$1", "NO_KEY"]).find(|(_, table)| sql.contains(table));
            inserts += u32::from(code == 1);
            rows.push(json!({
                "SCN": 1000 + rows.len(), "TIMESTAMP": "2026-03-01 10:00:00", "THREAD#": 1, "XID": format!("{number:02x}00000084030000"),
                "OPERATION_CODE": code, "OPERATION": operation, "RS_ID": format!(" 0x00000f.{:08x}.0010 ", rows.len() + 1),
                "SSN": 0, "CSF": 0, "ROLLBACK": 0, "STATUS": 0, "USERNAME": "BENCH", "SRC_CON_NAME": "FREEPDB1", "SQL_REDO": sql,
                "ROW_ID": if code <= 3 { format!("AAAR0qAAMAAAACA{inserts:03}") } else { "A".repeat(18) },
                "SEG_OWNER": table.map(|_| "BENCH"), "TABLE_NAME": table.map(|it| it.1), "DATA_OBJ#": table.map_or(0, |it| it.0),
            }));
        }
    }
    fs::write(folder.path().join("redo.jsonl"), String::from_iter(rows.iter().map(|row| format!("{row}\n")))).unwrap();
    assert_eq!(compare(folder.path(), settings), 23);
}

#[test]
fn oltp() {
    on_workload("oltp", 3000);
}

#[test]
fn wide() {
    on_workload("wide", 300);
}

#[test]
fn types() {
    on_workload("types", 1000);
}

#[test]
fn edges_in_the_default_modes() {
    on_edges(&[]);
}

#[test]
fn edges_as_strings() {
    let modes = ["decimal.handling.mode=string", "time.precision.mode=isostring", "interval.handling.mode=string"];
    on_edges(&[&modes[..], &["binary.handling.mode=base64-url-safe"]].concat());
}

#[test]
fn edges_rounded() {
    on_edges(&["decimal.handling.mode=double", "time.precision.mode=connect", "binary.handling.mode=hex"]);
}

#[test]
fn edges_with_legacy_strings_and_nanoseconds() {
    let legacy = ["decimal.handling.mode=string", "legacy.decimal.handling.strategy=true"];
    on_edges(&[&legacy[..], &["time.precision.mode=nanoseconds", "binary.handling.mode=base64"]].concat());
}

#[test]
fn edges_with_legacy_doubles_and_microseconds() {
    on_edges(&[
        "decimal.handling.mode=double",
        "legacy.decimal.handling.strategy=true",
        "time.precision.mode=microseconds",
    ]);
}
