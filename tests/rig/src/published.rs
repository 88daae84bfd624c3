//! What a consumer finds in the topics, decoded by the Avro library and the schema history alone.

use std::collections::BTreeMap;

use apache_avro::Schema;
use redotap::envelope;
use redotap::kafka::{Binding, Checkpoint, HistoryRecord, Received, Stored};
use redotap::model::TableName;
use redotap::schema::SchemaChange;
use redotap_sim::Image;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Raw {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub header: Option<(String, String)>,
}

#[derive(Debug, Clone)]
pub struct Event {
    pub raw: Raw,
    pub table: TableName,
    pub op: String,
    /// By column. One that is listed as unavailable is absent.
    pub before: Option<Image>,
    pub after: Option<Image>,
    /// By field, as the consumer sees them.
    pub key: Value,
    pub envelope: Value,
    pub has_tombstone: bool,
}

#[derive(Default)]
pub struct Published {
    pub events: Vec<Event>,
    /// Changes that could not be completed, from the `.partial` topics.
    pub partial: Vec<Event>,
    pub changes: Vec<SchemaChange>,
    pub bindings: Vec<Binding>,
    pub checkpoints: Vec<Checkpoint>,
}

impl Raw {
    pub fn received(&self) -> Received<'_> {
        let (key, value) = (self.key.as_deref(), self.value.as_deref());
        Received { topic: &self.topic, partition: self.partition, offset: self.offset, key, value }
    }
}

impl From<Received<'_>> for Raw {
    fn from(Received { topic, partition, offset, key, value }: Received) -> Self {
        Self {
            topic: topic.into(),
            partition,
            offset,
            key: key.map(Vec::from),
            value: value.map(Vec::from),
            header: None,
        }
    }
}

impl Published {
    /// Events come out in the order of `source.position`, which must rise within each partition.
    pub fn decode(records: &[Raw]) -> Self {
        let mut published = Self::default();
        // After a rename, one schema may carry other columns than before. So each binding has an SCN.
        let mut bound_since = vec![];
        for record in records.iter().filter(|record| record.topic.ends_with(".schema-history")) {
            let HistoryRecord { change, binding } = HistoryRecord::decode(record.value.as_ref().unwrap()).unwrap();
            published.changes.extend(change);
            if let Some(binding) = binding {
                let last = published.changes.iter().rfind(|change| change.object == binding.table);
                bound_since.push(last.map_or(0, |change| change.scn.0));
                published.bindings.push(binding);
            }
        }
        let offsets = records.iter().filter(|record| record.topic.ends_with(".offsets"));
        published.checkpoints = offsets.filter_map(|record| Checkpoint::decode(record.value.as_ref()?).ok()).collect();
        let schemas = published.bindings.iter().flat_map(Binding::schemas);
        let schemas: BTreeMap<_, _> =
            schemas.map(|(_, schema)| (schema.id, Schema::parse_str(&schema.schema).unwrap())).collect();
        let decode = |message: &[u8]| {
            let (id, avro) = envelope::split_header(message).unwrap();
            (envelope::decode(&schemas[&id], avro).unwrap(), id)
        };

        let mut partitions: BTreeMap<_, Vec<Event>> = BTreeMap::new();
        for record in records
            .iter()
            .filter(|record| !record.topic.ends_with(".schema-history") && !record.topic.ends_with(".offsets"))
        {
            let events = partitions.entry((&record.topic, record.partition)).or_default();
            let Some(value) = &record.value else {
                let delete = events
                    .last_mut()
                    .filter(|last| last.op == "d" && last.raw.key == record.key && !last.has_tombstone);
                delete.expect("a tombstone follows its delete").has_tombstone = true;
                continue;
            };
            let (envelope, id) = decode(value);
            let scn = envelope["source"]["commit_scn"].as_str().map_or(u64::MAX, |scn| scn.parse().unwrap());
            let mut bindings = published.bindings.iter().zip(&bound_since).filter(|(it, _)| it.value_schema.id == id);
            let (binding, _) = bindings.clone().rfind(|(_, since)| **since <= scn).or(bindings.next()).unwrap();
            let event = Event {
                raw: record.clone(),
                table: binding.table.clone(),
                op: envelope["op"].as_str().unwrap().into(),
                before: image(&envelope, "before", binding),
                after: image(&envelope, "after", binding),
                key: record.key.as_ref().map_or(Value::Null, |key| decode(key).0),
                envelope,
                has_tombstone: false,
            };
            assert!(
                events.last().is_none_or(|last| last.position() < event.position()),
                "source.position falls at {event:?}"
            );
            events.push(event);
        }
        let mut events: Vec<_> = partitions.into_values().flatten().collect();
        events.sort_by_key(Event::position);
        (published.partial, published.events) = events.into_iter().partition(Event::is_partial);
        published
    }

    /// With the partial changes in their places.
    pub fn in_order(&self) -> Vec<&Event> {
        let mut events: Vec<_> = self.events.iter().chain(&self.partial).collect();
        events.sort_by_key(|event| event.position());
        events
    }

    /// One line an event, such as `u ORDERS ID=1 NOTE=old -> ID=1 NOTE=new`.
    pub fn lines(&self) -> Vec<String> {
        self.events.iter().map(Event::line).collect()
    }
}

impl Event {
    pub fn source(&self, field: &str) -> &str {
        self.envelope["source"][field].as_str().unwrap_or_default()
    }

    /// A loaded row or a correction.
    pub fn is_snapshot(&self) -> bool {
        self.source("snapshot") == "true"
    }

    pub fn is_partial(&self) -> bool {
        self.raw.topic.ends_with(".partial")
    }

    pub fn position(&self) -> i64 {
        self.envelope["source"]["position"].as_i64().unwrap()
    }

    pub fn line(&self) -> String {
        let row = |image: &Image| {
            image
                .iter()
                .map(|(name, value)| format!(" {name}={}", value.as_deref().unwrap_or("NULL")))
                .collect::<String>()
        };
        let images: Vec<_> = [&self.before, &self.after].into_iter().flatten().map(row).collect();
        format!("{} {}{}", self.op, self.table.name, images.join(" ->"))
    }
}

/// Where several fields carry one column, they must agree.
fn image(envelope: &Value, side: &str, binding: &Binding) -> Option<Image> {
    let row = envelope[side].as_object()?;
    let is_unavailable = |field: &str| {
        envelope["unavailable"].as_array().is_some_and(|list| list.contains(&format!("{side}.{field}").into()))
    };
    let mut image = Image::new();
    for field in &binding.layout.fields {
        if is_unavailable(&field.name) {
            assert!(row[&field.name].is_null());
            continue;
        }
        let value = match &row[&field.name] {
            Value::Null => None,
            value => Some(value.as_str().map_or(value.to_string(), String::from)),
        };
        let other = image.insert(field.column.clone(), value.clone());
        assert!(other.is_none_or(|other| other == value), "the fields of {} disagree in {envelope}", field.column);
    }
    Some(image)
}
