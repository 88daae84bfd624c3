//! Which topic holds which table, and with what fields.

use std::collections::BTreeMap;

use super::Binding;
use crate::config::Config;
use crate::envelope::{Decoder, alternatives, fill_template, topic_name};
use crate::model::{Identity, TableName};
use crate::schema::SchemaChange;

/// Ends the name of the topic that takes a table's incomplete changes.
pub const PARTIAL: &str = ".partial";

/// The table's PDB, where there is one.
pub fn database_of<'a>(table: &'a TableName, database: &'a Identity) -> &'a str {
    if table.container.is_empty() { &database.name } else { &table.container }
}

#[derive(Default)]
pub struct Bindings {
    by_topic: BTreeMap<String, Binding>,
    /// By topic: each that its records may have been written under, oldest first.
    history: BTreeMap<String, Vec<Binding>>,
}

impl Bindings {
    pub fn get(&self, topic: &str) -> Option<&Binding> {
        self.by_topic.get(topic)
    }

    pub fn insert(&mut self, binding: Binding) {
        self.history.entry(binding.topic.clone()).or_default().push(binding.clone());
        self.by_topic.insert(binding.topic.clone(), binding);
    }

    /// Lets the decoder read all of the topic's records.
    pub fn teach(&self, topic: &str, decoder: &mut Decoder) {
        for binding in self.history.get(topic).into_iter().flatten() {
            decoder.learn(binding.value_schema.id, binding.since, &binding.layout);
        }
    }

    pub fn of<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a Binding> {
        self.by_topic.values().filter(move |binding| binding.table == *table)
    }

    /// Unless one is configured, a table keeps the topic it has. A name that is taken gets a number.
    pub fn topic(&self, name: &TableName, config: &Config, database: &Identity) -> String {
        let prefix = &config.kafka.topic_prefix;
        let names = [prefix, database_of(name, database), &name.owner, &name.name];
        let [short, long] = ["{prefix}.{schema}.{table}", "{prefix}.{database}.{schema}.{table}"]
            .map(|usual| topic_name(&[&fill_template(config.kafka.topic_template.as_deref().unwrap_or(usual), names)]));
        let own = || {
            let mut topics = self.of(name).map(|binding| &binding.topic);
            topics.find(|topic| topic.starts_with(&short) || topic.starts_with(&long)).cloned()
        };
        // Kafka itself cannot tell `.` from `_` in the names of two topics.
        let is_free = |topic: &String| {
            let mut taken = self.by_topic.keys();
            !taken.any(|taken| taken.len() == topic.len() && taken.replace('.', "_") == topic.replace('.', "_"))
        };
        let fresh =
            || alternatives(if database.containers.len() > 1 { long.clone() } else { short.clone() }).find(is_free);
        let configured = config.table(name).and_then(|settings| settings.topic.clone());
        configured.or_else(own).or_else(fresh).expect("there are endless alternatives")
    }

    /// Lets fields follow their columns through a rename.
    pub fn follow(&mut self, change: &SchemaChange) {
        for rename in &change.renamed_columns {
            let bound = self.by_topic.values_mut().filter(|binding| binding.table == change.object);
            bound.for_each(|binding| binding.layout.rename_column(&rename.from, &rename.to));
        }
    }
}
