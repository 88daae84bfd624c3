//! The direct encoder against the `apache-avro` crate, on random rows of every type.

use std::sync::Arc;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Decimal, Schema};
use fastrand::Rng;
use jiff::Timestamp;
use redotap::config::TableSettings;
use redotap::envelope::{Context, Encoder, Layout, key_schema, split_header, value_schema};
use redotap::model::{Cell, Change, Commit, Event, Op, Origin, Scn};
use redotap::redo::{Locale, Shape, from_text};
use redotap::schema::{Column, Key, Role, Table, TableRef};

/// A value as Oracle prints it, and as a consumer should read it.
type Sample = (String, Value);
type Generator = fn(&mut Rng) -> Sample;

/// Each column's type, the type it is overridden to, and its values. The first is the key.
const COLUMNS: &[(&str, Option<&str>, Generator)] = &[
    ("NUMBER(18)", None, |random| long(digits(random, 18))),
    ("NUMBER(5,-3)", None, |random| long(digits(random, 5) * 1000)),
    ("NUMBER(38)", None, |random| decimal(digits(random, 38), 0)),
    ("NUMBER(9,2)", None, |random| decimal(digits(random, 9), 2)),
    ("NUMBER(38,38)", None, |random| decimal(digits(random, 38), 38)),
    ("NUMBER", None, |random| same(format!("{}.{}1", random.i64(..), random.u64(..)))),
    ("NUMBER", Some("int"), |random| printed(random.i32(..), Value::Int)),
    ("NUMBER", Some("decimal(38,10)"), |random| decimal(digits(random, 38), 10)),
    ("NUMBER", Some("double"), |random| printed(f64::from(random.i32(..)) / 64.0, Value::Double)),
    ("NUMBER(1)", Some("boolean"), |random| flag(random.bool())),
    ("BOOLEAN", None, |random| flag(random.bool())),
    ("BINARY_FLOAT", None, |random| printed(float(random, |bits| f32::from_bits(bits as u32)), Value::Float)),
    ("BINARY_DOUBLE", None, |random| printed(float(random, f64::from_bits), Value::Double)),
    ("CHAR(200)", None, text),
    ("NVARCHAR2(200)", None, text),
    ("CLOB", None, text),
    ("NCLOB", None, text),
    ("XMLTYPE", None, text),
    ("LONG", None, text),
    ("ROWID", None, |random| same((0..18).map(|_| random.alphanumeric()).collect())),
    ("RAW(200)", None, bytes),
    ("BLOB", None, bytes),
    ("LONG RAW", None, bytes),
    ("DATE", None, |random| time(random, 1_000_000, Value::LocalTimestampMicros)),
    ("TIMESTAMP(6)", None, |random| time(random, 1, Value::LocalTimestampMicros)),
    ("TIMESTAMP(6) WITH LOCAL TIME ZONE", None, |random| time(random, 1, Value::TimestampMicros)),
    ("TIMESTAMP(3)", Some("timestamp-millis"), |random| time(random, 1000, |it| Value::TimestampMillis(it / 1000))),
    ("TIMESTAMP(9)", None, |random| time_as_text(random, "")),
    ("TIMESTAMP(9) WITH TIME ZONE", None, |random| time_as_text(random, "-03:30")),
    ("INTERVAL YEAR TO MONTH", None, |random| {
        let (years, months) = (random.u32(1..1_000_000_000), random.u8(..12));
        (format!("-{years:09}-{months:02}"), format!("-P{years}Y{months}M").into())
    }),
    ("INTERVAL DAY TO SECOND", None, |random| {
        let (days, hours) = (random.u32(..1_000_000_000), random.u8(..24));
        (format!("+{days:09} {hours:02}:00:59.250"), format!("P{days}DT{hours}H0M59.25S").into())
    }),
];

/// Up to `count` digits, often at the ends of the range or where one more byte is needed.
fn digits(random: &mut Rng, count: u32) -> i128 {
    let largest = 10i128.pow(count) - 1;
    let magnitude = match random.u8(..4) {
        0 => largest,
        1 => (1 << random.u8(..127)) + random.i128(-1..=1),
        _ => random.i128(0..=largest) / 10i128.pow(random.u32(..=count)),
    };
    magnitude.min(largest) * if random.bool() { -1 } else { 1 }
}

fn printed<T: ToString>(value: T, wrap: fn(T) -> Value) -> Sample {
    (value.to_string(), wrap(value))
}

fn long(value: i128) -> Sample {
    printed(value as i64, Value::Long)
}

fn flag(value: bool) -> Sample {
    (u8::from(value).to_string(), Value::Boolean(value))
}

fn same(text: String) -> Sample {
    (text.clone(), text.into())
}

fn decimal(unscaled: i128, scale: u32) -> Sample {
    let holds_it = |length: &usize| matches!(unscaled >> (8 * length - 1), 0 | -1);
    let length = (1..=16).find(holds_it).unwrap();
    (format!("{unscaled}E-{scale}"), Value::Decimal(Decimal::new(&unscaled.to_be_bytes()[16 - length..]).unwrap()))
}

fn float<F: std::str::FromStr + ToString>(random: &mut Rng, from_bits: fn(u64) -> F) -> F {
    // Through text, which has one NaN, as Oracle does.
    let choices = ["inf".into(), "-inf".into(), "NaN".into(), from_bits(random.u64(..)).to_string()];
    choices[random.usize(..12).min(3)].parse().ok().unwrap()
}

fn text(random: &mut Rng) -> Sample {
    same((0..random.u8(..200)).map(|_| if random.bool() { random.char(..) } else { random.alphabetic() }).collect())
}

fn bytes(random: &mut Rng) -> Sample {
    let bytes: Vec<_> = (0..random.u8(..200)).map(|_| random.u8(..)).collect();
    (const_hex::encode(&bytes), Value::Bytes(bytes))
}

/// From the year 1 to 9999, in steps of `unit` microseconds.
fn time(random: &mut Rng, unit: i64, wrap: fn(i64) -> Value) -> Sample {
    let micros = random.i64(-62_135_596_800_000_000..253_402_000_000_000_000) / unit * unit;
    (Timestamp::from_microsecond(micros).unwrap().strftime("%Y-%m-%d %H:%M:%S.%6f").to_string(), wrap(micros))
}

fn time_as_text(random: &mut Rng, zone: &str) -> Sample {
    let nanoseconds = format!("{}00{}", time(random, 1, Value::Long).0, random.u8(1..10));
    (format!("{nanoseconds} {zone}"), format!("{}{zone}", nanoseconds.replace(' ', "T")).into())
}

fn table() -> (Arc<Shape>, TableSettings) {
    let primary_key = Some(Key { columns: vec!["C0".into()], ..Key::default() });
    let (mut table, mut settings) = (Table { primary_key, ..Table::default() }, TableSettings::default());
    for (at, (kind, chosen, _)) in COLUMNS.iter().enumerate() {
        table.append(Column { nullable: at > 0, ..Column::new(format!("C{at}"), kind.parse().unwrap(), Role::Stored) });
        settings.types.extend(chosen.map(|chosen| (format!("C{at}"), chosen.parse().unwrap())));
    }
    (Arc::new(Shape::new(TableRef(0), Arc::new(table), None, Locale::default()).unwrap()), settings)
}

fn optional(value: Option<Value>) -> Value {
    Value::Union(value.is_some().into(), Box::new(value.unwrap_or(Value::Null)))
}

fn random_cell(random: &mut Rng, at: usize, change: &mut Change) -> (Cell, Value) {
    let ((kind, _, generate), start) = (COLUMNS[at], change.bytes.len());
    match random.u8(..40) {
        0 if at > 0 => (Cell::Missing, optional(None)),
        1..8 if at > 0 => (Cell::Null, optional(None)),
        _ => {
            let (text, value) = generate(random);
            from_text(&kind.parse().unwrap(), text.as_bytes(), &mut change.bytes).expect(kind);
            (change.cell_from(start), if at == 0 { value } else { optional(Some(value)) })
        }
    }
}

/// With the two rows that it stands for. As in an update, the new one shares cells with the old.
fn random_change(random: &mut Rng) -> (Change, [Vec<(String, Value)>; 2]) {
    let op = random.choice([Op::Create, Op::Update, Op::Delete]).unwrap();
    let origin = Origin { scn: Scn(random.u64(..)), time_ms: random.i64(0..1 << 42), ..Origin::default() };
    let (mut change, mut rows) = (Change { op, origin, ..Change::default() }, [vec![], vec![]]);
    for at in 0..COLUMNS.len() {
        let old = random_cell(random, at, &mut change);
        let new = if random.bool() { old.clone() } else { random_cell(random, at, &mut change) };
        change.before.push(old.0);
        change.after.push(new.0);
        rows[0].push((format!("C{at}"), old.1));
        rows[1].push((format!("C{at}"), new.1));
    }
    (change, rows)
}

#[test]
fn keys_and_envelopes_are_the_bytes_that_the_library_writes_and_reads() {
    let (shape, settings) = table();
    let layout = Layout::default().evolve(&shape, &settings).unwrap();
    let schemas = [key_schema("t", &layout).unwrap(), value_schema("t", &layout)];
    let schemas = schemas.map(|text| Schema::parse_str(&text).unwrap());
    let writers = schemas.each_ref().map(|schema| GenericDatumWriter::builder(schema).build().unwrap());
    let reader = GenericDatumReader::builder(&schemas[1]).build().unwrap();
    let mut encoder = Encoder::new(shape, &layout, &settings, (Some(7), i32::MAX), ["connector", "database"]);

    for seed in 0..1000 {
        let (change, [old, new]) = random_change(&mut Rng::with_seed(seed));
        let (event, mut context) = (Event::of(&change, change.op), Context::default());
        context.begin(&Commit { origin: change.origin, ..Commit::default() }, 1 << 50);
        let (mut key, mut value) = (vec![], vec![]);
        encoder.key(event.keyed_image().unwrap(), &mut key).unwrap();
        encoder.value(&event, &context, &[], &mut value).unwrap();

        let expected_key = Value::Record(if event.after.is_some() { &new } else { &old }[..1].to_vec());
        assert_eq!(
            split_header(&key),
            Some((7, &*writers[0].write_value_to_vec(expected_key).unwrap())),
            "seed {seed}"
        );

        let images = [("before", event.before), ("after", event.after)];
        let missing = images.into_iter().flat_map(|(name, image)| {
            let cells = image.map_or(&[][..], |image| image.cells).iter().enumerate();
            cells.filter(|(_, cell)| **cell == Cell::Missing).map(move |(at, _)| format!("{name}.C{at}").into())
        });
        let missing: Vec<Value> = missing.collect();
        let Value::Record(mut fields) = reader.read_value(&mut &value[5..]).unwrap() else { panic!("seed {seed}") };
        for (name, field) in &mut fields {
            match name.as_str() {
                "before" => *field = optional(event.before.map(|_| Value::Record(old.clone()))),
                "after" => *field = optional(event.after.map(|_| Value::Record(new.clone()))),
                "op" => *field = change.op.code().into(),
                "unavailable" => *field = optional((!missing.is_empty()).then(|| Value::Array(missing.clone()))),
                _ => {}
            }
        }
        let written = writers[1].write_value_to_vec(Value::Record(fields)).unwrap();
        assert_eq!(split_header(&value), Some((i32::MAX, &*written)), "seed {seed}");
    }
}
