//! Each type's extreme values, by every way that a value reaches Kafka, as the `apache-avro` crate reads them.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value::{
    self, Bytes, Decimal, Double, Float, LocalTimestampMicros, Long, Record, TimestampMicros, Union,
};
use redotap::envelope::FieldType;
use redotap_rig::Rig;
use redotap_sim::{Charset, Logging, Options};

use crate::story::{DICTIONARIES, Pace, Story, play};

/// Microseconds from 1970 to 4712 BC, and to the end of 9999, in the proleptic Gregorian calendar.
const FIRST_DAY: i64 = -210_831_897_600_000_000;
const LAST_SECOND: i64 = 253_402_300_799_000_000;

/// A column's type, and values for it: in SQL, and as a consumer must read them.
fn extremes() -> Vec<(&'static str, Vec<(String, Value)>)> {
    let (nines, zeros) = (|count| "9".repeat(count), |count| "0".repeat(count));
    let exact =
        |number: String| [format!("-{number}"), number].map(|it| (format!("TO_NUMBER('{it}')"), it.into())).to_vec();
    let decimal = |digits: u32, scale: u32| {
        let largest = 10i128.pow(digits) - 1;
        let value = |it: i128| Decimal(apache_avro::Decimal::new(it.to_be_bytes()).unwrap());
        [largest, -largest, 1, 0].map(|it| (format!("TO_NUMBER('{it}E-{scale}')"), value(it))).to_vec()
    };
    let calls = |function: &str, mask: &str, values: &[(&str, Value)]| {
        values.iter().map(|(text, value)| (format!("{function}('{text}'{mask})"), value.clone())).collect::<Vec<_>>()
    };
    let texts = |prefix: &str, values: &[&str]| {
        values.iter().map(|it| (format!("{prefix}'{}'", it.replace('\'', "''")), (*it).into())).collect::<Vec<_>>()
    };
    let bytes = |length: usize| {
        vec![(format!("HEXTORAW('{}')", "00ff".repeat(length / 2)), Bytes([0, 255].repeat(length / 2)))]
    };
    let (date, stamp) = (", 'SYYYY-MM-DD\"T\"HH24:MI:SS'", ", 'SYYYY-MM-DD\"T\"HH24:MI:SS.FF'");
    let zoned = ", 'SYYYY-MM-DD\"T\"HH24:MI:SS.FFTZH:TZM'";
    let same = |text| (text, Value::from(text));
    let awkward = |repeats| "é'🌊\"\\\n".repeat(repeats);
    vec![
        ("NUMBER", [exact(nines(38) + &zeros(88)), exact(format!("0.{}1", zeros(129)))].concat()),
        ("FLOAT", exact(format!("0.{}", nines(38)))),
        ("NUMBER(18)", [10i64.pow(18) - 1, 1 - 10i64.pow(18), 0].map(|it| (it.to_string(), Long(it))).to_vec()),
        ("NUMBER(5,-2)", vec![("-9999900".into(), Long(-9_999_900))]),
        ("NUMBER(19)", decimal(19, 0)),
        ("INTEGER", decimal(38, 0)),
        ("NUMBER(38,10)", decimal(38, 10)),
        ("NUMBER(38,38)", decimal(38, 38)),
        ("NUMBER(3,7)", decimal(3, 7)),
        ("NUMBER(38,-84)", exact(nines(38) + &zeros(84))),
        ("NUMBER(1,127)", exact(format!("0.{}9", zeros(126)))),
        (
            "BINARY_FLOAT",
            [f32::MAX, -f32::MIN_POSITIVE, 1e-45, f32::NEG_INFINITY, f32::NAN]
                .map(|it| (format!("TO_BINARY_FLOAT('{it:e}')"), Float(it)))
                .to_vec(),
        ),
        (
            "BINARY_DOUBLE",
            [f64::MIN, f64::MIN_POSITIVE, 5e-324, f64::INFINITY, f64::NAN]
                .map(|it| (format!("TO_BINARY_DOUBLE('{it:e}')"), Double(it)))
                .to_vec(),
        ),
        ("VARCHAR2(4000)", texts("", &[&awkward(400), " ", "NULL"])),
        ("NVARCHAR2(2000)", texts("N", &[&awkward(280)])),
        ("CHAR(4)", vec![("'a'".into(), "a   ".into())]),
        ("NCHAR(3)", vec![("N'漢'".into(), "漢  ".into())]),
        ("RAW(2000)", bytes(2000)),
        ("ROWID", texts("", &["AAASsMAAMAAACHrAAB"])),
        (
            "DATE",
            calls(
                "TO_DATE",
                date,
                &[
                    ("-4712-01-01T00:00:00", LocalTimestampMicros(FIRST_DAY)),
                    ("9999-12-31T23:59:59", LocalTimestampMicros(LAST_SECOND)),
                ],
            ),
        ),
        (
            "TIMESTAMP",
            calls(
                "TO_TIMESTAMP",
                stamp,
                &[
                    ("-4712-01-01T00:00:00.000001", LocalTimestampMicros(FIRST_DAY + 1)),
                    ("9999-12-31T23:59:59.999999", LocalTimestampMicros(LAST_SECOND + 999_999)),
                ],
            ),
        ),
        (
            "TIMESTAMP(9)",
            calls(
                "TO_TIMESTAMP",
                stamp,
                &["-4712-01-01T00:00:00.000000001", "9999-12-31T23:59:59.999999999"].map(same),
            ),
        ),
        (
            "TIMESTAMP(9) WITH TIME ZONE",
            calls(
                "TO_TIMESTAMP_TZ",
                zoned,
                &["-4712-01-02T00:00:00.000000001-12:00", "9999-12-31T23:59:59.999999999+14:00"].map(same),
            ),
        ),
        (
            "TIMESTAMP WITH LOCAL TIME ZONE",
            calls(
                "TO_TIMESTAMP_TZ",
                zoned,
                &[
                    ("-4712-01-01T05:45:00.000001+05:45", TimestampMicros(FIRST_DAY + 1)),
                    ("9999-12-31T11:59:59.999999-12:00", TimestampMicros(LAST_SECOND + 999_999)),
                ],
            ),
        ),
        (
            "TIMESTAMP(9) WITH LOCAL TIME ZONE",
            calls(
                "TO_TIMESTAMP_TZ",
                zoned,
                &[("2026-01-01T01:00:00.000000001+01:00", "2026-01-01T00:00:00.000000001Z".into())],
            ),
        ),
        ("INTERVAL YEAR(9) TO MONTH", calls("TO_YMINTERVAL", "", &[("-999999999-11", "-P999999999Y11M".into())])),
        (
            "INTERVAL DAY(9) TO SECOND(9)",
            calls(
                "TO_DSINTERVAL",
                "",
                &[
                    ("999999999 23:59:59.999999999", "P999999999DT23H59M59.999999999S".into()),
                    ("-0 00:00:00.000000001", "-P0DT0H0M0.000000001S".into()),
                ],
            ),
        ),
        ("LONG", texts("", &[&awkward(1000)])),
        ("LONG RAW", bytes(10_000)),
        ("VARCHAR2(32767)", texts("", &[&awkward(3276), "it's"])),
        ("CLOB", [texts("", &[&awkward(3000)]), vec![("EMPTY_CLOB()".into(), "".into())]].concat()),
        ("NCLOB", texts("N", &[&awkward(3000)])),
        ("BLOB", [bytes(16_000), vec![("EMPTY_BLOB()".into(), Bytes(vec![]))]].concat()),
        ("XMLTYPE", calls("XMLTYPE", "", &[same(&format!("<a n=\"1\">{}</a>", "<é>漢</é>".repeat(2000)))])),
    ]
}

fn field(record: Value, name: &str) -> Value {
    let Record(fields) = record else { panic!("{name} is in no record") };
    match fields.into_iter().find(|(field, _)| field == name).unwrap().1 {
        Union(_, value) => *value,
        value => value,
    }
}

/// Inserts the extremes of the types that `is_wanted`, each type in a table of its own, then runs `follow_up`
/// on each table, and reads the last event of each row.
fn check(logging: Logging, dictionary: &str, follow_up: &str, is_wanted: impl Fn(&str) -> bool) {
    let extremes: Vec<_> = extremes().into_iter().filter(|(kind, _)| is_wanted(kind)).collect();
    let create = |(at, (kind, _))| format!("CREATE TABLE t{at} (id NUMBER(9) PRIMARY KEY, a NUMBER, v {kind});");
    let setup: String = extremes.iter().cloned().enumerate().map(create).collect();
    let mut rig = Rig::new(Options { logging, ..Options::default() }, dictionary).with(&setup);
    rig.stop();
    for (at, (kind, values)) in extremes.iter().enumerate() {
        for (id, (sql, _)) in values.iter().enumerate() {
            rig.app.execute(&format!("INSERT INTO t{at} VALUES ({id}, 0, {sql})"), &[]).expect(kind);
        }
        rig.sql(&format!("COMMIT; {}; COMMIT", follow_up.replace('?', &format!("t{at}"))));
    }
    rig.start();
    rig.catch_up();

    let published = rig.published();
    for (at, (kind, values)) in extremes.into_iter().enumerate() {
        let binding = published.bindings.iter().find(|binding| binding.table.name == format!("T{at}")).unwrap();
        let schema = Schema::parse_str(&binding.value_schema.schema).unwrap();
        let reader = GenericDatumReader::builder(&schema).build().unwrap();
        let events: Vec<_> = published.events.iter().filter(|event| event.table == binding.table).collect();
        for (event, (_, expected)) in events[events.len() - values.len()..].iter().zip(values) {
            let envelope = reader.read_value(&mut &event.raw.value.as_ref().unwrap()[5..]).unwrap();
            let found = field(field(envelope, "after"), "V");
            // NaN equals nothing.
            assert!(found == expected || format!("{found:?}") == format!("{expected:?}"), "{kind}: {found:.200?}");
        }
    }
}

#[test]
fn as_literals() {
    check(Logging::All, DICTIONARIES[0], "", |_| true);
}

#[test]
fn as_read_back_from_the_table() {
    check(Logging::PrimaryKey, DICTIONARIES[0], "UPDATE ? SET a = 1", |_| true);
}

/// Under the online dictionary, later DDL turns the rows into `COL n` and stored bytes.
#[test]
fn as_stored_bytes() {
    let is_in_row = |kind: &str| !kind.parse::<redotap::schema::ColumnType>().unwrap().is_large();
    check(Logging::All, DICTIONARIES[1], "ALTER TABLE ? ADD later DATE", is_in_row);
}

#[test]
fn stored_text_is_read_in_the_character_set_of_the_database() {
    for (charset, text) in
        [(Charset::Al32Utf8, "é€🌊"), (Charset::We8MsWin1252, "é€"), (Charset::We8Iso8859P1, "é\u{80}")]
    {
        let setup = "CREATE TABLE t (id NUMBER(9) PRIMARY KEY, c CHAR(3 CHAR), n NVARCHAR2(9), v VARCHAR2(20))";
        let story = Story { options: Options { charset, ..Options::default() }, ..Story::after(setup) };
        story.at_any_pace().tell(&format!(
            "INSERT INTO t VALUES (1, 'ÿ', N'漢🌊', '{text}'); UPDATE t SET c = 'åäö'; COMMIT
             = c T C=ÿ   ID=1 N=漢🌊 V={text}
             = u T C=ÿ   ID=1 N=漢🌊 V={text} -> C=åäö ID=1 N=漢🌊 V={text}
             ALTER TABLE t ADD later DATE"
        ));
    }
}

#[test]
fn a_type_that_logminer_cannot_show_is_never_published_as_null() {
    let mut rig = Rig::started("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, u UROWID)");
    play(&mut rig, "INSERT INTO t VALUES (1, 'AAASsMAAMAAACHrAAB'); COMMIT", Pace::Behind);
    assert_eq!(rig.lines(), ["c T ID=1"]);
}

#[test]
fn the_table_in_the_docs_gives_the_types_that_are_used() {
    let docs = include_str!("../../docs/events.md");
    let section = docs.split("\n## ").find(|section| section.starts_with("Types")).unwrap();
    let rows = section.lines().skip_while(|line| !line.starts_with("| `")).take_while(|line| line.starts_with('|'));
    let quoted = |cell: &'static str| cell.split('`').skip(1).step_by(2);
    let mut documented = vec![];
    for cells in rows.map(|row| row.split('|').collect::<Vec<_>>()) {
        let avro: FieldType = quoted(cells[2]).next().unwrap().parse().unwrap();
        for kind in quoted(cells[1]).map(|kind| kind.replace("(n)", "(9)").parse().unwrap()) {
            assert_eq!(FieldType::of(&kind), avro, "{kind}");
            documented.push(std::mem::discriminant(&kind));
        }
    }
    for (kind, _) in extremes() {
        assert!(documented.contains(&std::mem::discriminant(&kind.parse().unwrap())), "{kind}");
    }
}
