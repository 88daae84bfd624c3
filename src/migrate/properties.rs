//! The settings of a Connect worker or connector.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::config::read_text;
use crate::error::{Result, Stage};

/// Each is taken out as it is dealt with, so that what is left can be listed.
#[derive(Default)]
pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    /// A properties file, or JSON as Connect's REST API takes or gives it. No error quotes it, for its passwords.
    pub fn read(path: &Path) -> Result<Self> {
        let (text, mut properties) = (read_text(path)?, BTreeMap::new());
        let unreadable = |line: usize| {
            Stage::Config.stop("it is neither JSON nor properties").about(format!("{}:{line}", path.display()))
        };
        if text.trim_start().starts_with('{') {
            let json: Value = serde_json::from_str(&text).map_err(|error| unreadable(error.line()))?;
            let members = json["config"].as_object().or(json.as_object()).into_iter().flatten();
            let plain = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
            properties.extend(
                members.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), plain(value))),
            );
        } else {
            java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
                .read_into(|name, value| drop(properties.insert(name, value)))
                .map_err(|error| unreadable(error.line_number().unwrap_or(1)))?;
        }
        Ok(Self(properties))
    }

    /// Adds what a connector takes from its worker: a converter as a whole, and the way to Kafka.
    pub fn inherit(&mut self, mut worker: Self) {
        for converter in ["key.converter", "value.converter"] {
            if self.0.contains_key(converter) {
                worker.take_under(converter);
            }
        }
        for (name, value) in worker.0 {
            let client = name.strip_prefix("producer.").unwrap_or(&name);
            if name.starts_with("key.converter") || name.starts_with("value.converter") {
                self.0.insert(name, value);
            } else if ["bootstrap.", "security.", "sasl.", "ssl.", "partitioner."]
                .iter()
                .any(|it| client.starts_with(it))
            {
                self.0.entry(format!("producer.override.{client}")).or_insert(value);
            }
        }
    }

    /// An empty one counts as not set.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn take_flag(&mut self, name: &str) -> Option<bool> {
        self.take(name).map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn take_list(&mut self, name: &str) -> Option<Vec<String>> {
        Some(self.take(name)?.split(',').map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect())
    }

    /// Those whose names begin so, by the rest of their names.
    pub fn take_under(&mut self, prefix: &str) -> BTreeMap<String, String> {
        let taken = self.0.extract_if(.., |name, _| name.starts_with(prefix));
        taken.map(|(name, value)| (name[prefix.len()..].into(), value)).collect()
    }
}
