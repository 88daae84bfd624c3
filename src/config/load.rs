//! Reads the settings from TOML and the environment, and says where a wrong one stands.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use secrecy::SecretString;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::{Table, Value};

use super::{Config, read_text};
use crate::envelope::{MAX_TOPIC_LENGTH, fill_template, is_topic_character};
use crate::error::{Error, Result, Stage};

const SECTIONS: [&str; 8] = ["oracle", "capture", "events", "tables", "buffer", "kafka", "registry", "http"];

/// Client properties that the guarantee rests on, or that have a setting of their own.
const RESERVED_PROPERTIES: [&str; 12] = [
    "acks",
    "request.required.acks",
    "enable.idempotence",
    "transactional.id",
    "isolation.level",
    "partitioner",
    "bootstrap.servers",
    "metadata.broker.list",
    "auto.offset.reset",
    "enable.partition.eof",
    "allow.auto.create.topics",
    "delivery.report.only.error",
];

/// A file's text as UTF-8, whichever byte-order mark it was saved with.
pub fn open_text(file: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

impl Config {
    pub const DEFAULT_FILE: &str = "redotap.toml";

    /// `redotap.toml`, if there is one here.
    pub fn default_file() -> Option<&'static Path> {
        Some(Path::new(Self::DEFAULT_FILE)).filter(|path| path.exists())
    }

    /// Variables override the file. An empty one counts as not set.
    pub fn load(path: Option<&Path>, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let mut settings = match path {
            Some(path) => parse(&read_text(path)?, path)?,
            None => Table::new(),
        };
        let mut overrides = Table::new();
        for (name, text) in variables.into_iter().filter(|(_, text)| !text.is_empty()) {
            if let Some(setting) = from_variable(&name, &text) {
                merge(&mut overrides, setting.map_err(|error| error.about(&name))?);
            }
        }
        forget_overridden_secrets(&mut settings, &overrides);
        merge(&mut settings, overrides);
        let config: Self = settings.try_into().map_err(|error| invalid(&error))?;
        config.events.check(config.registry.url.is_some())?;
        config.check_topics().map(|()| config)
    }

    fn check_topics(&self) -> Result<()> {
        let mut seen = BTreeMap::new();
        for (table, topic) in self.tables.iter().filter_map(|(table, settings)| Some((table, settings.topic.as_ref()?)))
        {
            if !(1..=MAX_TOPIC_LENGTH).contains(&topic.len()) || !topic.chars().all(is_topic_character) {
                return Err(Stage::Config.stop(format!(
                    "the `topic` of {table} must be 1 to {MAX_TOPIC_LENGTH} letters, digits, `.`, `_` or `-`"
                )));
            }
            if let Some(other) = seen.insert(topic, table) {
                return Err(Stage::Config
                    .stop(format!("{other} and {table} have the same `topic`, and a topic holds one table")));
            }
        }
        Ok(())
    }

    /// Checks for the settings that reading from Oracle cannot do without.
    pub fn require_oracle(&self) -> Result<()> {
        require(&[
            ("oracle.connect", !self.oracle.connect.is_empty()),
            ("capture.include", !self.capture.include.is_empty()),
            (
                "oracle.password",
                self.oracle.user.is_empty() || self.oracle.password.is_some() || self.oracle.password_file.is_some(),
            ),
        ])
    }

    pub fn require_kafka(&self) -> Result<()> {
        require(&[("kafka.bootstrap", !self.kafka.bootstrap.is_empty())])
    }
}

fn require(settings: &[(&str, bool)]) -> Result<()> {
    let Some((name, _)) = settings.iter().find(|(_, is_set)| !is_set) else { return Ok(()) };
    let variable = name.replace('.', "_").to_uppercase();
    Err(Stage::Config.stop(format!("`{name}` is not set")).with_remedy(format!(
        "Set it in the configuration file ({}, or --config FILE) or as REDOTAP_{variable}",
        Config::DEFAULT_FILE
    )))
}

/// The message never quotes the line, which may hold a password.
fn parse(text: &str, path: &Path) -> Result<Table> {
    toml::from_str::<Config>(text).and_then(|_| toml::from_str(text)).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        invalid(&error).about(format!("{}:{line}", path.display()))
    })
}

fn invalid(error: &toml::de::Error) -> Error {
    // A password written without quotes is a number, and would be quoted back.
    let message = match error.message().strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
    {
        Some((_, expected)) => format!("wrong type of value, expected {expected}"),
        None => error.message().replace("unknown field", "unknown setting").replace("unknown variant", "unknown value"),
    };
    Stage::Config.stop(message.trim())
}

/// `REDOTAP_KAFKA_TOPIC_PREFIX` is `kafka.topic_prefix`. Its text is tried as a string, as TOML and as a list.
fn from_variable(name: &str, text: &str) -> Option<Result<Table>> {
    let path = name.strip_prefix("REDOTAP_")?.to_lowercase();
    let (section, key) = path.split_once('_').unwrap_or((&path, ""));
    // Kubernetes makes up variables such as REDOTAP_PORT and REDOTAP_HTTP_SERVICE_HOST for its services.
    let is_service_link = key.starts_with("service_") || key.starts_with("port");
    (SECTIONS.contains(&section) && !is_service_link).then_some(())?;

    let nested_map = ["properties", "topic_config"]
        .into_iter()
        .find_map(|map| Some((map, key.strip_prefix(map)?.strip_prefix('_')?)));
    let keys = match nested_map {
        Some((map, property)) => vec![map.to_owned(), property.replace('_', ".")],
        None => [key.to_owned()].into_iter().filter(|key| !key.is_empty()).collect(),
    };
    let items = || text.split(',').map(str::trim).filter(|item| !item.is_empty());
    let readings = [
        Some(Value::from(text)),
        text.parse().ok(),
        Some(Value::Array(items().map(Value::from).collect())),
        items().map(|item| item.parse::<Value>().ok()).collect::<Option<_>>().map(Value::Array),
    ];
    let mut errors = vec![];
    for value in readings.into_iter().flatten() {
        let nested = keys.iter().rev().fold(value, |value, key| Table::from_iter([(key.clone(), value)]).into());
        let setting = Table::from_iter([(section.to_owned(), nested)]);
        match setting.clone().try_into::<Config>() {
            Ok(_) => return Some(Ok(setting)),
            Err(error) => errors.push(invalid(&error)),
        }
    }
    errors.into_iter().min_by_key(|error| error.message().starts_with("wrong type")).map(Err)
}

/// `password_file` comes before `password`, so it must go when a variable gives the password.
fn forget_overridden_secrets(settings: &mut Table, overrides: &Table) {
    for (name, section) in settings.iter_mut() {
        if let (Value::Table(section), Some(Value::Table(overrides))) = (section, overrides.get(name)) {
            section.retain(|key, _| key.strip_suffix("_file").is_none_or(|secret| !overrides.contains_key(secret)));
        }
    }
}

fn merge(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(overrides)) => merge(base, overrides),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

pub fn topic_prefix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let prefix = String::deserialize(deserializer)?;
    let is_legal = (1..=100).contains(&prefix.len()) && prefix.chars().all(is_topic_character);
    if is_legal {
        Ok(prefix)
    } else {
        Err(D::Error::custom("a topic prefix is 1 to 100 letters, digits, `.`, `_` or `-`"))
    }
}

pub fn topic_template<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let template = String::deserialize(deserializer)?;
    let [one, other] = ["A", "B"].map(|table| fill_template(&template, ["p", "d", "s", table]));
    if one != other && one.chars().all(is_topic_character) {
        return Ok(Some(template));
    }
    Err(D::Error::custom(
        "a topic template holds {table}, and besides only {prefix}, {database}, {schema}, \
         the same with `:lower`, letters, digits, `.`, `_` and `-`",
    ))
}

pub fn registry_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<reqwest::Url>, D::Error> {
    match String::deserialize(deserializer)?.parse::<reqwest::Url>() {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err(D::Error::custom("give credentials as `user` and `password`, not in the URL"))
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        _ => Err(D::Error::custom("expected a URL such as https://registry.example.com:8081")),
    }
}

/// Kafka's names hold dots, which TOML reads as nested tables unless they are quoted. Both work.
/// A whole name, as a variable gives it, comes before a nested one.
pub fn properties<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let mut pending: VecDeque<_> = Table::deserialize(deserializer)?.into_iter().collect();
    let mut properties = BTreeMap::new();
    while let Some((name, value)) = pending.pop_front() {
        match value {
            Value::Table(table) => {
                pending.extend(table.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)))
            }
            Value::String(text) => drop(properties.entry(name).or_insert(text)),
            other => drop(properties.entry(name).or_insert(other.to_string())),
        }
    }
    Ok(properties)
}

pub fn client_properties<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, SecretString>, D::Error> {
    let properties = properties(deserializer)?;
    match RESERVED_PROPERTIES.iter().find(|name| properties.contains_key(**name)) {
        Some(name) => Err(D::Error::custom(format!("redotap sets the Kafka property `{name}` itself"))),
        None => Ok(properties.into_iter().map(|(name, value)| (name, value.into())).collect()),
    }
}
