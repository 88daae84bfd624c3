//! Avro schemas through DDL: always BACKWARD compatible, and never misleading to an older reader.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema_compatibility::{Compatibility, SchemaCompatibility};
use apache_avro::writer::datum::GenericDatumWriter;
use redotap::envelope::{decode, split_header};
use redotap_rig::Rig;
use redotap_sim::Options;
use serde_json::{Value, json};

use crate::story::assert_stops;

/// The new row of each event, as a consumer sees it that reads with this version of the schema.
fn rows_read_with(rig: &Rig, version: usize) -> Vec<Value> {
    let published = rig.published();
    let schemas = published.bindings.iter().map(|binding| &binding.value_schema);
    let schemas: Vec<_> = schemas.map(|it| (it.id, Schema::parse_str(&it.schema).unwrap())).collect();
    let own = &schemas[version].1;
    let read = |message: &[u8]| {
        let (id, mut avro) = split_header(message).unwrap();
        let (_, written) = schemas.iter().find(|(known, _)| *known == id).unwrap();
        let reader = GenericDatumReader::builder(written).reader_schema(own).build().unwrap();
        let resolved = reader.read_value(&mut avro).unwrap();
        let avro = GenericDatumWriter::builder(own).build().unwrap().write_value_to_vec(resolved).unwrap();
        decode(own, &avro).unwrap()["after"].take()
    };
    published.events.iter().map(|event| read(event.raw.value.as_ref().unwrap())).collect()
}

fn after(rig: &mut Rig) -> Vec<Value> {
    rig.catch_up();
    rig.published().events.iter().map(|event| event.envelope["after"].clone()).collect()
}

#[test]
fn every_version_can_read_every_other() {
    let mut rig = Rig::started(
        "CREATE TABLE t (id NUMBER(9) PRIMARY KEY, n NUMBER(9) NOT NULL, d NUMBER(10,2), s TIMESTAMP(3), v VARCHAR2(9))",
    );
    let clauses = [
        "ADD must NUMBER(9) NOT NULL",
        "MODIFY n NULL",
        "MODIFY must NULL",
        "MODIFY n NUMBER(12)",
        "MODIFY n NUMBER(20)",
        "MODIFY d NUMBER(12,4)",
        "MODIFY d NUMBER",
        "MODIFY s TIMESTAMP(6)",
        "MODIFY s TIMESTAMP(9)",
        "RENAME COLUMN n TO m",
        "MODIFY v DATE",
        "DROP COLUMN must",
        "ADD must DATE",
        "RENAME COLUMN id TO n",
        "MODIFY n NUMBER(30)",
    ];
    for (clause, id) in clauses.iter().zip(1..) {
        rig.sql(&format!("ALTER TABLE t {clause}"));
        let values = match id {
            ..=11 => "1, 2, NULL, NULL, 3",
            12 => "1, 2, NULL, NULL",
            _ => "1, 2, NULL, NULL, NULL",
        };
        rig.sql(&format!("INSERT INTO t VALUES ({id}, {values}); COMMIT"));
    }
    rig.catch_up();
    let bindings = rig.published().bindings;
    let schemas: Vec<_> = bindings.iter().map(|it| Schema::parse_str(&it.value_schema.schema).unwrap()).collect();
    assert_eq!(schemas.len(), 9);
    for (writer, reader) in schemas.iter().flat_map(|writer| schemas.iter().map(move |reader| (writer, reader))) {
        assert_eq!(SchemaCompatibility::can_read(writer, reader).unwrap(), Compatibility::Full);
    }
    assert!(bindings.iter().all(|binding| binding.key_schema == bindings[0].key_schema));
}

#[test]
fn an_older_reader_gets_the_exact_value_or_is_told_that_it_is_unavailable() {
    let mut rig =
        Rig::started("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, price NUMBER(10,2), seen TIMESTAMP(3), a CHAR(1))");
    rig.sql(
        "INSERT INTO t VALUES (1, 1.25, TIMESTAMP '2026-01-01 00:00:00.001', 'x');
         ALTER TABLE t MODIFY (price NUMBER(12,4), seen TIMESTAMP(9)); ALTER TABLE t RENAME COLUMN a TO b;
         INSERT INTO t VALUES (2, 2.5, TIMESTAMP '2026-01-01 00:00:00.000002', 'y');
         INSERT INTO t VALUES (3, 2.5001, TIMESTAMP '2026-01-01 00:00:00.000000003', 'z'); COMMIT",
    );
    let newest = json!({
        "ID": "3", "PRICE": null, "SEEN": null, "A": "z",
        "PRICE_2": "2.5001", "SEEN_2": "2026-01-01T00:00:00.000000003", "B": "z",
    });
    assert_eq!(after(&mut rig)[2], newest);
    let expected = [
        json!({"ID": "1", "PRICE": "1.25", "SEEN": "2026-01-01T00:00:00.001", "A": "x"}),
        json!({"ID": "2", "PRICE": "2.5", "SEEN": "2026-01-01T00:00:00.000002", "A": "y"}),
        json!({"ID": "3", "PRICE": null, "SEEN": null, "A": "z"}),
    ];
    assert_eq!(rows_read_with(&rig, 0), expected);
    assert_eq!(rig.published().events[2].envelope["unavailable"], json!(["after.PRICE", "after.SEEN"]));
}

#[test]
fn a_name_used_again_for_another_scale_is_not_read_with_the_old_one() {
    let mut rig = Rig::started("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, price NUMBER(10,2))");
    rig.sql(
        "INSERT INTO t VALUES (1, 1.25); ALTER TABLE t DROP COLUMN price; INSERT INTO t VALUES (2);
         ALTER TABLE t ADD price NUMBER(10,4); INSERT INTO t VALUES (3, 1.2345); COMMIT",
    );
    assert_eq!(after(&mut rig)[2], json!({"ID": "3", "PRICE_2": "1.2345"}));
    assert_eq!(rows_read_with(&rig, 0)[2], json!({"ID": "3", "PRICE": null}));
}

#[test]
fn overrides_are_checked_for_range_and_can_be_changed() {
    let table = "CREATE TABLE t (id NUMBER PRIMARY KEY, n NUMBER, seen TIMESTAMP(9))";
    let settings = |types: &str| format!("tables.'APP.T'.types = {{ id = 'long', {types} }}");
    let misfits = [
        ("n = 'int'", "2147483648, NULL"),
        ("n = 'long'", "0.5, NULL"),
        ("n = 'decimal(38,2)'", "1E36, NULL"),
        ("n = 'double'", "9007199254740993, NULL"),
        ("n = 'boolean'", "2, NULL"),
        ("seen = 'timestamp-millis'", "NULL, TIMESTAMP '2026-01-01 00:00:00.0001'"),
    ];
    for (types, values) in misfits {
        let mut rig = Rig::new(Options::default(), &settings(types)).with(table);
        let statements = format!(
            "INSERT INTO t VALUES (1, 1, DATE '2026-01-01'); COMMIT; INSERT INTO t VALUES (2, {values}); COMMIT"
        );
        assert_stops(&mut rig, &statements, &["APP.T", "cannot be published exactly", "\"string\""]);
        rig.config.tables = redotap_rig::config(&settings("n = 'string', seen = 'string'")).unwrap().tables;
        rig.start();
        rig.catch_up();
        let last = rig.published().events.pop().unwrap().after;
        assert_eq!(last.as_ref(), rig.db.history()[1].after.as_ref(), "{types}");
    }
}

#[test]
fn names_that_avro_cannot_hold_do_not_collide() {
    let mut rig = Rig::started(
        r#"CREATE TABLE t$1 (a$b NUMBER PRIMARY KEY, a#b NUMBER, a_b NUMBER, "1st é" NUMBER); CREATE TABLE t#1 (id NUMBER)"#,
    );
    rig.sql("INSERT INTO t$1 VALUES (1, 2, 3, 4); INSERT INTO t#1 VALUES (5); COMMIT");
    rig.catch_up();
    rig.restart();
    rig.sql(
        "ALTER TABLE t$1 ADD a_b_2 NUMBER; INSERT INTO t#1 VALUES (6); INSERT INTO t$1 VALUES (7, 0, 0, 0, 8); COMMIT",
    );
    let rows = after(&mut rig);
    assert_eq!(rows[0], json!({"A_B_2": "1", "A_B_3": "2", "A_B": "3", "_1st__": "4"}));
    assert_eq!(rows[3], json!({"A_B_2": "7", "A_B_3": "0", "A_B": "0", "_1st__": "0", "A_B_2_2": "8"}));
    let topics: Vec<_> = rig.published().events.into_iter().map(|event| event.raw.topic).collect();
    assert_eq!(topics, ["redotap.APP.T_1", "redotap.APP.T_1_2", "redotap.APP.T_1_2", "redotap.APP.T_1"]);
}
