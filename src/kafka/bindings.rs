//! Which topic holds which table, and with what fields.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Binding;
use crate::config::Config;
use crate::envelope::{Layout, alternatives, topic_name};
use crate::model::{Identity, TableName};
use crate::schema::SchemaChange;

/// Ends the name of the topic that takes a table's incomplete changes.
pub const PARTIAL: &str = ".partial";

#[derive(Default)]
pub struct Bindings {
    by_topic: BTreeMap<String, Binding>,
    /// Every layout that records may have, by the id of its value schema.
    pub layouts: HashMap<i32, Layout>,
}

impl Bindings {
    pub fn get(&self, topic: &str) -> Option<&Binding> {
        self.by_topic.get(topic)
    }

    pub fn insert(&mut self, binding: Binding) {
        self.layouts.insert(binding.value_schema.id, binding.layout.clone());
        self.by_topic.insert(binding.topic.clone(), binding);
    }

    pub fn of<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a Binding> {
        self.by_topic.values().filter(move |binding| binding.table == *table)
    }

    /// Unless one is configured, a table keeps the topic it has. A name that is taken gets a number.
    pub fn topic(&self, name: &TableName, config: &Config, database: &Identity) -> String {
        let prefix = &config.kafka.topic_prefix;
        let short = topic_name(&[prefix, &name.owner, &name.name]);
        let long = topic_name(&[prefix, &name.container, &name.owner, &name.name]);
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
