//! Clients that share no code with redotap: Python's Avro deserializer and Java's partitioner.

use std::process::Command;

use redotap_rig::Process;
use serde_json::{Value, json};

use crate::cluster::{file, java};
use crate::deployment::{Deployment, ORDERS};

/// It is given the two addresses and nothing else.
fn read_with_python(site: &Deployment, connector: &Process, table: &str, count: usize) -> Vec<Value> {
    let arguments = [site.broker.address(), connector.url(), site.topic(table), count.to_string()];
    let output = Command::new(file("python")).arg(file("consume.py")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn python_reads_keys_values_and_history_across_a_schema_change() {
    let site = Deployment::new("");
    site.sql(ORDERS);
    let connector = site.start();
    site.insert_order(1);
    site.sql(
        "ALTER TABLE orders ADD (total NUMBER(9,2));
         UPDATE orders SET total = 19.95; COMMIT; DELETE FROM orders; COMMIT",
    );
    let records = read_with_python(&site, &connector, "APP.ORDERS", 4);
    let brief = |record: &Value| json!([record["key"], record["value"]["op"], record["value"]["after"]]);
    let key = json!({"ID": "1"});
    let expected = json!([
        [key, "c", {"ID": "1", "NOTE": "order 1"}],
        [key, "u", {"ID": "1", "NOTE": "order 1", "TOTAL": "19.95"}],
        [key, "d", null],
        [key, null, null],
    ]);
    assert_eq!(Value::from_iter(records.iter().map(brief)), expected);
    assert_eq!(records[2]["value"]["before"], records[1]["value"]["after"]);
    assert_eq!(records[0]["value"]["source"]["table"], "ORDERS");
    let history = read_with_python(&site, &connector, "schema-history", 1);
    assert_eq!(history[0]["value"]["change"]["object"]["name"], "ORDERS");
}

/// A column's type, an SQL expression in which `?` stands for a value, and the values. Where a value has
/// two spellings, the one after ` => ` is what a consumer must get.
fn extremes() -> Vec<(&'static str, &'static str, Vec<String>)> {
    const NUMBER: &str = "TO_NUMBER('?')";
    const STAMP: &str = "TO_TIMESTAMP('?', 'SYYYY-MM-DD\"T\"HH24:MI:SS.FF')";
    const ZONED: &str = "TO_TIMESTAMP_TZ('?', 'SYYYY-MM-DD\"T\"HH24:MI:SS.FFTZH:TZM')";
    let (nines, zeros) = (|count| "9".repeat(count), |count| "0".repeat(count));
    let signed = |number: String| vec![format!("-{number}"), number, "0".into()];
    let list = |values: &[&str]| values.iter().map(|&value| value.into()).collect::<Vec<String>>();
    let text = |repeats| vec![format!("{0} => {1}", "é''🌊\"\\\n".repeat(repeats), "é'🌊\"\\\n".repeat(repeats))];
    let long_text = |repeats: usize| vec![format!("{repeats} => {}", "é漢".repeat(repeats / 2))];
    let floats = |finite: [&str; 2]| list(&[finite[0], finite[1], "NaN => nan", "Inf => inf", "-Inf => -inf"]);
    vec![
        ("NUMBER", NUMBER, vec![format!("{0}E88 => {0}{1}", nines(38), zeros(88))]),
        ("NUMBER", NUMBER, signed(format!("0.{}1", zeros(129)))),
        ("FLOAT", NUMBER, signed(format!("0.{}", nines(38)))),
        ("NUMBER(18)", NUMBER, signed(nines(18))),
        ("NUMBER(19)", NUMBER, signed(nines(19))),
        ("NUMBER(38)", NUMBER, signed(nines(38))),
        ("NUMBER(38,10)", NUMBER, signed(format!("{}.{}", nines(28), nines(10)))),
        ("NUMBER(38,38)", NUMBER, signed(format!("0.{}1", zeros(37)))),
        ("NUMBER(38,-84)", NUMBER, vec![format!("-{0}E84 => -{0}{1}", nines(38), zeros(84))]),
        ("NUMBER(5,-2)", NUMBER, signed("9999900".into())),
        ("NUMBER(3,7)", NUMBER, signed("0.0000999".into())),
        ("NUMBER(1,127)", NUMBER, signed(format!("0.{}9", zeros(126)))),
        ("BINARY_FLOAT", "TO_BINARY_FLOAT('?')", floats(["3.4028234663852886e+38", "-1.1754943508222875e-38"])),
        ("BINARY_DOUBLE", "TO_BINARY_DOUBLE('?')", floats(["1.7976931348623157e+308", "-2.2250738585072014e-308"])),
        ("VARCHAR2(4000)", "'?'", text(400)),
        ("NVARCHAR2(2000)", "N'?'", text(280)),
        ("CHAR(4)", "'?'", list(&["a => a   ", "    "])),
        ("NCHAR(3)", "N'?'", list(&["漢 => 漢  "])),
        ("RAW(2000)", "HEXTORAW('?')", vec!["00".into(), "00ff".repeat(1000)]),
        ("VARCHAR2(32767)", "RPAD('é', ?, '漢é')", long_text(13_000)),
        ("CLOB", "RPAD('é', ?, '漢é')", long_text(100_000)),
        ("CLOB", "?", list(&["EMPTY_CLOB() => ", "'short' => short"])),
        ("NCLOB", "RPAD('é', ?, '漢é')", long_text(30_000)),
        ("BLOB", "HEXTORAW('?')", vec!["00ff80".repeat(5000), "00".into()]),
        ("BLOB", "?", list(&["EMPTY_BLOB() => "])),
        ("XMLTYPE", "XMLTYPE('?')", vec![format!("<a n=\"1\">{}</a>", "<é>漢</é>".repeat(2000))]),
        (
            "DATE",
            "TO_DATE('?', 'SYYYY-MM-DD\"T\"HH24:MI:SS')",
            list(&["-4712-01-01T00:00:00", "-0001-12-31T23:59:59", "0001-01-01T00:00:00", "9999-12-31T23:59:59"]),
        ),
        ("TIMESTAMP", STAMP, list(&["-4712-01-01T00:00:00.000001", "9999-12-31T23:59:59.999999"])),
        ("TIMESTAMP(9)", STAMP, list(&["-4712-01-01T00:00:00.000000001", "9999-12-31T23:59:59.999999999"])),
        (
            "TIMESTAMP(9) WITH TIME ZONE",
            ZONED,
            list(&["-4712-01-02T00:00:00.000000001-12:00", "9999-12-31T23:59:59.999999999+14:00"]),
        ),
        (
            "TIMESTAMP WITH LOCAL TIME ZONE",
            ZONED,
            list(&[
                "-4712-01-01T05:45:00.000001+05:45 => -4712-01-01T00:00:00.000001Z",
                "9999-12-31T11:59:59.999999-12:00 => 9999-12-31T23:59:59.999999Z",
            ]),
        ),
        (
            "INTERVAL YEAR(9) TO MONTH",
            "TO_YMINTERVAL('?')",
            list(&["999999999-11 => P999999999Y11M", "-999999999-11 => -P999999999Y11M"]),
        ),
        (
            "INTERVAL DAY(9) TO SECOND(9)",
            "TO_DSINTERVAL('?')",
            list(&[
                "999999999 23:59:59.999999999 => P999999999DT23H59M59.999999999S",
                "-0 00:00:00.000000001 => -P0DT0H0M0.000000001S",
            ]),
        ),
    ]
}

#[test]
fn python_reads_the_extreme_values_of_every_type() {
    let (site, extremes) = (Deployment::new(""), extremes());
    let columns = extremes.iter().enumerate().map(|(at, (kind, ..))| format!(", c{at} {kind}"));
    site.sql(&format!("CREATE TABLE extremes (id NUMBER(9) PRIMARY KEY{})", String::from_iter(columns)));
    let mut connector = site.start();

    let mut expected = vec![];
    for (at, (kind, expression, values)) in extremes.iter().enumerate() {
        for value in values {
            let (written, read) = value.split_once(" => ").unwrap_or((value, value));
            let (id, value) = (expected.len(), expression.replace('?', written));
            site.sql(&format!("INSERT INTO extremes (id, c{at}) VALUES ({id}, {value}); COMMIT"));
            expected.push((kind, json!({"ID": id.to_string(), format!("C{at}"): read})));
        }
    }
    connector.catch_up(&site.db);
    let records = read_with_python(&site, &connector, "APP.EXTREMES", expected.len());
    for ((kind, expected), mut record) in expected.into_iter().zip(records) {
        record["value"]["after"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(record["value"]["after"], expected, "{kind}");
    }
}

#[test]
fn keys_go_to_the_partitions_that_java_chooses() {
    let site = Deployment::new("kafka.partitions = 7");
    site.sql("CREATE TABLE words (word VARCHAR2(200) PRIMARY KEY)");
    let mut connector = site.start();
    site.sql("INSERT INTO words SELECT RPAD('é', LEVEL, 'xÿ') FROM DUAL CONNECT BY LEVEL <= 100; COMMIT");
    assert_eq!(site.assert_exact(&mut connector), 100);

    let (events, program) = (site.published().events, file("Partitions.java"));
    let keys: Vec<_> = events.iter().map(|event| const_hex::encode(event.raw.key.as_ref().unwrap())).collect();
    let arguments = [program.to_str().unwrap(), "7"].into_iter().chain(keys.iter().map(String::as_str));
    let chosen: Vec<i32> = java(&Vec::from_iter(arguments)).lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(Vec::from_iter(events.iter().map(|event| event.raw.partition)), chosen);
}
