//! The settings under `[events]`: what records look like, and which are published.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Result, Stage};
use crate::model::Op;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Events {
    pub types: Types,
    pub format: Format,
    pub decimals: Decimals,
    pub times: Times,
    pub intervals: Intervals,
    pub binary: Binary,
    pub placeholder: String,
    pub transactions: bool,
    #[serde(with = "humantime_serde")]
    pub heartbeat: Duration,
    pub skip_operations: Vec<Operation>,
    pub skip_users: Vec<String>,
    pub only_users: Vec<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Types {
    #[default]
    Standard,
    Debezium,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Avro,
    Json,
    JsonWithSchema,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimals {
    #[default]
    Precise,
    Double,
    String,
    /// These two leave whole numbers of up to 18 digits as integers.
    LegacyDouble,
    LegacyString,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Times {
    #[default]
    Adaptive,
    Connect,
    Isostring,
    Microseconds,
    Nanoseconds,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intervals {
    #[default]
    Numeric,
    String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binary {
    #[default]
    Bytes,
    Base64,
    Base64UrlSafe,
    Hex,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

impl Default for Events {
    fn default() -> Self {
        let (types, format, decimals, times, intervals, binary) = Default::default();
        Self {
            types,
            format,
            decimals,
            times,
            intervals,
            binary,
            placeholder: "__debezium_unavailable_value".into(),
            transactions: false,
            heartbeat: Duration::ZERO,
            skip_operations: vec![],
            skip_users: vec![],
            only_users: vec![],
        }
    }
}

impl Events {
    #[inline]
    pub fn skips(&self, op: Op) -> bool {
        self.skip_operations.iter().any(|skipped| {
            matches!(
                (skipped, op),
                (Operation::Insert, Op::Create) | (Operation::Update, Op::Update) | (Operation::Delete, Op::Delete)
            )
        })
    }

    /// A user that LogMiner does not name may be anyone, and is never skipped.
    pub fn skips_user(&self, user: &str) -> bool {
        let is_among = |users: &[String]| users.iter().any(|other| other.eq_ignore_ascii_case(user));
        !user.is_empty() && (is_among(&self.skip_users) || !self.only_users.is_empty() && !is_among(&self.only_users))
    }

    pub fn skips_some_user(&self) -> bool {
        !self.skip_users.is_empty() || !self.only_users.is_empty()
    }

    pub(super) fn check(&self, has_registry: bool) -> Result<()> {
        let has_modes = (self.decimals, self.times, self.intervals, self.binary) != Default::default();
        let problem = if has_modes && self.types != Types::Debezium {
            "`decimals`, `times`, `intervals` and `binary` under [events] need `types = \"debezium\"`"
        } else if self.placeholder.is_empty() {
            "`events.placeholder` is empty, so it could not be told from an empty LOB"
        } else if has_registry && self.format != Format::Avro {
            "JSON uses no schema registry; remove `registry.url` or `events.format`"
        } else {
            return Ok(());
        };
        Err(Stage::Config.stop(problem))
    }
}
