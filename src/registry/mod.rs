//! Where schemas get their ids: a Confluent-compatible registry, or the one built in.

mod built_in;
mod client;

use std::sync::Arc;

pub use built_in::BuiltIn;
pub use client::Client;
use serde::{Deserialize, Serialize};

use crate::config;
use crate::error::{Result, Stage};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Registered {
    pub id: i32,
    pub schema: String,
}

pub enum Registry {
    BuiltIn(Arc<BuiltIn>),
    Remote(Box<Client>),
}

impl Registry {
    pub fn new(settings: &config::Registry, built_in: Arc<BuiltIn>) -> Result<Self> {
        Ok(match &settings.url {
            Some(url) => Self::Remote(Box::new(Client::new(url, settings)?)),
            None => Self::BuiltIn(built_in),
        })
    }

    /// Stored with the position, to notice a switch.
    pub fn name(&self) -> String {
        match self {
            Self::BuiltIn(_) => "built-in".into(),
            Self::Remote(client) => client.url().to_string(),
        }
    }

    pub fn register(&self, subject: &str, schema: String) -> Result<Registered> {
        let id = match self {
            Self::BuiltIn(built_in) => built_in.register(subject, &schema),
            Self::Remote(client) => client.register(subject, &schema),
        };
        Ok(Registered { id: id.map_err(|error| error.about(format!("subject {subject}")))?, schema })
    }

    /// Takes note of a schema that the history holds.
    pub fn remember(&self, subject: &str, registered: &Registered) -> Result<()> {
        match self {
            Self::BuiltIn(built_in) => built_in.insert(subject, registered),
            Self::Remote(_) => Ok(()),
        }
    }

    pub fn schema(&self, id: i32) -> Result<Option<String>> {
        match self {
            Self::BuiltIn(built_in) => Ok(built_in.schema(id)),
            Self::Remote(client) => client.schema(id),
        }
    }

    /// After a switch from `previous`: checks that an id in the topics still means the same schema.
    pub fn confirm(&self, registered: &Registered, previous: &str) -> Result<()> {
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).ok();
        let parsed = |text: &str| apache_avro::Schema::parse_str(text).ok();
        let is_same = match self {
            Self::BuiltIn(_) => BuiltIn::id_of(&registered.schema) == registered.id,
            Self::Remote(client) => client.schema(registered.id)?.is_some_and(|found| {
                json(&found) == json(&registered.schema) || parsed(&found) == parsed(&registered.schema)
            }),
        };
        if is_same {
            return Ok(());
        }
        Err(Stage::Registry
            .stop(format!(
                "the topics carry schema ids of the registry {previous}, and id {} does not mean the same in {}",
                registered.id,
                self.name()
            ))
            .with_remedy(
                "Go back to that registry, import its schemas with their ids, or use another `kafka.topic_prefix`",
            ))
    }
}
