//! Events and Avro messages as JSON, with every value in the same exact text.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{Name, ResolvedSchema};
use apache_avro::types::Value as Avro;
use serde_json::{Map, Value, json};

use super::avro;
use super::number::write_scaled;
use crate::error::{Result, Stage};
use crate::model::time::Moment;
use crate::model::{Commit, Event, Image};
use crate::redo::{Shape, render};
use crate::schema::ColumnType;

/// Columns that the redo does not hold are left out of the images.
pub fn event_json(commit: &Commit, shape: &Shape, event: &Event) -> Value {
    let row = |image: Image| columns_json(shape, image, shape.table.stored().map(|(at, _)| at));
    json!({
        "op": event.op.code(),
        "table": shape.table.name.to_string(),
        "key": event.keyed_image().filter(|_| !shape.key.is_empty()).map(|image| key_json(shape, image)),
        "before": event.before.map(row),
        "after": event.after.map(row),
        "scn": event.origin.scn,
        "commit_scn": commit.origin.scn,
        "xid": commit.xid,
    })
}

pub fn key_json(shape: &Shape, image: Image) -> Value {
    columns_json(shape, image, shape.key.iter().copied())
}

fn columns_json(shape: &Shape, image: Image, columns: impl Iterator<Item = usize>) -> Value {
    let member = |at: usize| {
        let column = shape.column(at);
        let value = image.value(at).map(|value| match column.kind {
            ColumnType::Boolean => json!(value == [1]),
            _ => json!(render(&column.kind, value)),
        });
        (column.name.clone(), value.unwrap_or_default())
    };
    columns.filter(|&at| image.cells[at].is_known()).map(member).collect()
}

/// Decodes one Avro datum. The numbers in `before`, `after` and keys come out as strings, which
/// readers of JSON cannot round.
pub fn decode(schema: &Schema, mut avro: &[u8]) -> Result<Value> {
    let mut read = || {
        let value = GenericDatumReader::builder(schema).build()?.read_value(&mut avro)?;
        let is_key = schema.name().is_some_and(|name| name.name() == "Key");
        Ok::<_, apache_avro::Error>(to_json(value, schema, ResolvedSchema::try_from(schema)?.get_names(), is_key))
    };
    read().map_err(|_| Stage::Kafka.stop("a message does not match its schema"))
}

fn to_json(value: Avro, schema: &Schema, names: &std::collections::HashMap<Name, &Schema>, is_column: bool) -> Value {
    let time = |micros: Option<i64>, zone| {
        micros.and_then(Moment::from_epoch_micros).map(|moment| format!("{moment}{zone}")).into()
    };
    match (value, schema) {
        (value, Schema::Ref { name }) if names.contains_key(name) => to_json(value, names[name], names, is_column),
        (Avro::Union(branch, value), Schema::Union(union)) => {
            to_json(*value, &union.variants()[branch as usize], names, is_column)
        }
        (Avro::Array(items), Schema::Array(array)) => {
            items.into_iter().map(|item| to_json(item, &array.items, names, false)).collect()
        }
        (Avro::Record(values), Schema::Record(record)) => {
            let is_row = is_column || record.name.name() == "Value";
            let members = values
                .into_iter()
                .zip(&record.fields)
                .map(|((name, value), field)| (name, to_json(value, &field.schema, names, is_row)));
            members.collect::<Map<_, _>>().into()
        }
        (Avro::Decimal(decimal), Schema::Decimal(declared)) => {
            let bytes = Vec::<u8>::try_from(decimal).unwrap_or_default();
            let mut text = vec![];
            write_scaled(avro::unscaled(&bytes), declared.scale, &mut text);
            String::from_utf8_lossy(&text).into()
        }
        (Avro::Int(number), _) if is_column => number.to_string().into(),
        (Avro::Long(number), _) if is_column => number.to_string().into(),
        (Avro::Float(number), _) => render(&ColumnType::BinaryFloat, &number.to_be_bytes()).into(),
        (Avro::Double(number), _) => render(&ColumnType::BinaryDouble, &number.to_be_bytes()).into(),
        (Avro::Bytes(bytes), _) => const_hex::encode(bytes).into(),
        (Avro::TimestampMillis(millis), _) => time(millis.checked_mul(1000), "Z"),
        (Avro::TimestampMicros(micros), _) => time(Some(micros), "Z"),
        (Avro::LocalTimestampMillis(millis), _) => time(millis.checked_mul(1000), ""),
        (Avro::LocalTimestampMicros(micros), _) => time(Some(micros), ""),
        (other, _) => other.try_into().unwrap_or_default(),
    }
}
