//! From a Debezium connector's settings to ours.

use regex::Regex;
use toml::{Table, Value};
use wildmatch::WildMatch;

use super::Properties;
use crate::error::{Result, Stage};

pub struct Translation {
    pub settings: Table,
    pub remarks: Vec<Remark>,
    pub(super) source: Properties,
}

/// About a setting that is not carried over. It never shows the value, which may be a secret.
pub struct Remark {
    pub weight: Weight,
    pub name: String,
    pub text: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Records would differ.
    Noticed,
    NeedsLook,
    Needless,
}

const LEGACY_DECIMALS: &str = "legacy.decimal.handling.strategy";

/// What is left at the end, by the first pattern that matches. The rest is unknown, and needs a look.
const LEFT_OVER: &[(Weight, &str, &str)] = &[
    (Weight::Noticed, "transforms* predicates*", "redotap runs no transforms; move them to the sinks"),
    (Weight::Noticed, "converters", "set `types` for those columns under [tables]"),
    (Weight::Noticed, "topic.naming.strategy", "set `kafka.topic_template`"),
    (Weight::Noticed, "topic.transaction topic.heartbeat.* heartbeat.topics.prefix", "that topic's name is fixed"),
    (Weight::Noticed, "*.subject.name.strategy", "subjects are TOPIC-key and TOPIC-value"),
    (Weight::Noticed, "*.converter.decimal.format", "decimals in JSON are base64; or set `events.decimals`"),
    (Weight::Noticed, "*.propagate.source.type include.schema.comments", "schemas carry no such parameters"),
    (Weight::Noticed, "sourceinfo.struct.maker transaction.metadata.factory", "the envelope is fixed"),
    (Weight::Noticed, "log.mining.clientid.*", "skip by user instead"),
    (Weight::Noticed, "producer.override.partitioner.*", "keys go where Kafka's default partitioner puts them"),
    (Weight::NeedsLook, "producer.override.s* driver.* database.wallet*", "see docs/security.md"),
    (Weight::NeedsLook, "signal.* incremental.snapshot.* notification.*", "`redotap snapshot` reloads tables"),
    (Weight::NeedsLook, "snapshot.select.statement.overrides*", "a load reads whole tables"),
    (Weight::NeedsLook, "*post.processors* reselect*", "redotap reads back missing columns by itself"),
    (
        Weight::Needless,
        "name tasks.max log.mining.* schema.history.* database.history.* snapshot.* max.* poll.* query.* errors.* \
         heartbeat.action.query rac.nodes database.connection.adapter producer.override.* topic.creation.* \
         *.converter.schemas.enable retriable.* event.processing.* internal.* statistics.* extended.headers.enabled",
        "redotap has no need of it",
    ),
];

impl Translation {
    pub fn of(source: Properties) -> Result<Self> {
        let renamed = |name: String| name.replace(".whitelist", ".include.list").replace(".blacklist", ".exclude.list");
        let source = Properties(source.0.into_iter().map(|(name, value)| (renamed(name), value)).collect());
        let mut this = Self { settings: Table::new(), remarks: vec![], source };
        if this.source.take("connector.class").is_none_or(|class| !class.ends_with("OracleConnector")) {
            return Err(Stage::Config.stop("`connector.class` is not Debezium's OracleConnector"));
        }
        let prefix = this.source.take("topic.prefix").or(this.source.take("database.server.name"));
        let prefix = prefix.ok_or_else(|| Stage::Config.stop("`topic.prefix` is not set"))?;
        this.oracle();
        this.selection()?;
        this.capture();
        this.events();
        this.columns()?;
        this.keys()?;
        this.kafka(&prefix);
        this.converter()?;
        for name in std::mem::take(&mut this.source.0).into_keys() {
            let is_about = |patterns: &str| patterns.split_whitespace().any(|it| WildMatch::new(it).matches(&name));
            let known = LEFT_OVER.iter().find(|(_, patterns, _)| is_about(patterns));
            let &(weight, _, text) = known.unwrap_or(&(Weight::NeedsLook, "", "redotap has no such setting"));
            this.remark(weight, name, text);
        }
        this.remarks.sort_by_key(|remark| remark.weight);
        Ok(this)
    }

    fn oracle(&mut self) {
        let [url, host, port, name] =
            ["url", "hostname", "port", "dbname"].map(|it| self.plain(&format!("database.{it}")));
        let from_url = url.and_then(|url| Some(connect_string(url.split_once('@')?.1)));
        let from_parts = || Some(format!("{}:{}/{}", host?, port.unwrap_or("1521".into()), name?));
        self.set_some(&["oracle", "connect"], from_url.or_else(from_parts));
        self.copy("database.user", &["oracle", "user"]);
        self.copy("database.password", &["oracle", "password"]);
        let pdb = self.plain("database.pdb.name");
        self.set_some(&["oracle", "pdbs"], pdb.map(|pdb| vec![pdb.to_uppercase()]));
        let strategies = [("redo_log_catalog", "redo"), ("online_catalog", "online"), ("hybrid", "online")];
        self.choose("log.mining.strategy", &["oracle", "dictionary"], &strategies);
        self.copy_flag("log.mining.archive.log.only.mode", &["oracle", "archived_only"]);
    }

    fn capture(&mut self) {
        let mode = self.source.take("snapshot.mode").unwrap_or_default().to_lowercase();
        if mode == "no_data" || mode.starts_with("schema_only") || mode == "recovery" {
            self.set(&["capture", "snapshot"], "never");
        } else if mode == "initial_only" {
            self.set(&["capture", "snapshot"], "only");
        } else if !["", "initial"].contains(&&*mode) {
            self.remark(Weight::NeedsLook, "snapshot.mode", "tables are loaded once, and later by `redotap snapshot`");
        }
        let skipped = self.source.take_list("skipped.operations").unwrap_or(vec!["t".into()]);
        let is_skipped = |code: &str| skipped.iter().any(|it| it == code);
        self.set(&["capture", "truncate"], if is_skipped("t") { "skip" } else { "record" });
        for (_, operation) in
            [("c", "insert"), ("u", "update"), ("d", "delete")].into_iter().filter(|it| is_skipped(it.0))
        {
            self.push(&["events", "skip_operations"], operation);
        }
        if self.source.take_flag("lob.enabled") != Some(true) {
            // Debezium never stopped at a large LOB, since it never read one.
            self.set(&["capture", "oversize"], "omit");
            self.remark(
                Weight::NeedsLook,
                "lob.enabled",
                "LOBs get their values in place of NULL; or exclude those columns",
            );
        }
    }

    fn events(&mut self) {
        self.set(&["events", "types"], "debezium");
        let is_legacy = self.source.take_flag(LEGACY_DECIMALS);
        if is_legacy.is_none() && self.source.0.get("decimal.handling.mode").is_some_and(|mode| mode != "precise") {
            let text =
                "if Debezium is too old to have this setting, put `legacy_` before the mode in `events.decimals`";
            self.remark(Weight::NeedsLook, LEGACY_DECIMALS, text);
        }
        let decimals = match is_legacy {
            Some(true) => [("precise", "precise"), ("double", "legacy_double"), ("string", "legacy_string")],
            _ => ["precise", "double", "string"].map(|mode| (mode, mode)),
        };
        self.choose("decimal.handling.mode", &["events", "decimals"], &decimals);
        let times = ["adaptive", "connect", "isostring", "microseconds", "nanoseconds"].map(|mode| (mode, mode));
        let times = [&times[..], &[("adaptive_time_microseconds", "adaptive")]].concat();
        self.choose("time.precision.mode", &["events", "times"], &times);
        self.choose(
            "interval.handling.mode",
            &["events", "intervals"],
            &["numeric", "string"].map(|mode| (mode, mode)),
        );
        let binary = [("bytes", "bytes"), ("base64", "base64"), ("base64-url-safe", "base64_url_safe"), ("hex", "hex")];
        self.choose("binary.handling.mode", &["events", "binary"], &binary);
        self.copy("unavailable.value.placeholder", &["events", "placeholder"]);
        self.copy_flag("provide.transaction.metadata", &["events", "transactions"]);
        let heartbeat = self.source.take("heartbeat.interval.ms");
        self.set_some(&["events", "heartbeat"], heartbeat.map(|ms| format!("{ms}ms")));
        for (list, setting) in [("exclude", "skip_users"), ("include", "only_users")] {
            let users = self.source.take_list(&format!("log.mining.username.{list}.list"));
            self.set_some(&["events", setting], users);
        }
        if self.source.take_flag("include.schema.changes") != Some(false) {
            self.remark(
                Weight::NeedsLook,
                "include.schema.changes",
                "DDL goes to PREFIX.schema-history, in another form",
            );
        }
    }

    fn kafka(&mut self, prefix: &str) {
        self.copy("producer.override.bootstrap.servers", &["kafka", "bootstrap"]);
        self.set(&["kafka", "topic_prefix"], prefix);
        let delimiter = self.source.take("topic.delimiter").unwrap_or(".".into());
        let usual = ["{prefix}", "{schema}", "{table}"].join(&delimiter);
        let template = self.routed(&usual.replace("{prefix}", prefix)).unwrap_or(usual);
        if template != "{prefix}.{schema}.{table}" {
            self.set(&["kafka", "topic_template"], template);
        }
        self.copy_flag("tombstones.on.delete", &["kafka", "tombstones"]);
        for (name, value) in self.source.take_under("topic.creation.default.") {
            match (&*name, value.parse::<i64>()) {
                ("partitions" | "replication.factor", Ok(..=0)) => {}
                ("partitions", Ok(count)) => self.set(&["kafka", "partitions"], count),
                ("replication.factor", Ok(count)) => self.set(&["kafka", "replicas"], count),
                _ => self.set(&["kafka", "topic_config", &name], value),
            }
        }
        for name in ["security.protocol", "sasl.mechanism"] {
            self.copy(&format!("producer.override.{name}"), &["kafka", "properties", name]);
        }
    }

    /// If the one transform is a RegexRouter that treats all tables alike: the template that it makes of this one.
    fn routed(&mut self, template: &str) -> Option<String> {
        let transform = format!("transforms.{}.", self.source.0.get("transforms")?.trim());
        let setting = |name: &str| self.source.0.get(&format!("{transform}{name}"));
        (setting("type")?.ends_with(".RegexRouter") && setting("predicate").is_none()).then_some(())?;
        let router = Regex::new(&format!("^(?:{})$", setting("regex")?)).ok()?;
        let replacement = Regex::new(r"\$(\d)").ok()?.replace_all(setting("replacement")?, "$${$1}");
        let routed = router.replace(template, replacement).into_owned();
        (router.is_match(template) && routed.contains("{table}")).then_some(())?;
        self.source.take_under(&transform);
        self.source.take("transforms").map(|_| routed)
    }

    fn converter(&mut self) -> Result<()> {
        let [key, value] = ["key", "value"].map(|part| {
            let class = self.source.take(&format!("{part}.converter"))?;
            let has_schema = self.source.take_flag(&format!("{part}.converter.schemas.enable")) != Some(false);
            Some(match &*class {
                "io.confluent.connect.avro.AvroConverter" => "avro",
                "org.apache.kafka.connect.json.JsonConverter" if has_schema => "json_with_schema",
                "org.apache.kafka.connect.json.JsonConverter" => "json",
                _ => "",
            })
        });
        let (Some(key), Some(format)) = (key, value) else {
            return Err(Stage::Config
                .stop("the connector takes its key or value converter from the worker")
                .with_remedy("Pass the worker's properties with --worker"));
        };
        if format.is_empty() {
            self.remark(Weight::Noticed, "value.converter", "redotap writes Confluent's Avro format or Connect's JSON");
        } else {
            self.set(&["events", "format"], format);
        }
        if key != format {
            self.remark(Weight::Noticed, "key.converter", "keys get the same format as values");
        }
        for name in ["schema.name.adjustment.mode", "field.name.adjustment.mode"] {
            match self.source.take(name).as_deref() {
                None | Some("none") => {}
                Some("avro") if format == "avro" => {}
                _ => self.remark(
                    Weight::Noticed,
                    name,
                    "a character that Avro forbids becomes `_` in Avro, and stays in JSON",
                ),
            }
        }
        if format == "avro" {
            self.registry();
        }
        Ok(())
    }

    fn registry(&mut self) {
        // One registry serves keys and values.
        let all = self.source.0.clone();
        let is_repeated =
            |name: &str, value: &String| Some(all.get(&format!("value.{}", name.strip_prefix("key.")?))? == value);
        self.source.0.retain(|name, value| is_repeated(name, value) != Some(true));
        let urls = self.plain("value.converter.schema.registry.url");
        self.set_some(&["registry", "url"], urls.as_ref().and_then(|urls| urls.split(',').next()));
        self.source.take("value.converter.basic.auth.credentials.source");
        let login = self.plain("value.converter.basic.auth.user.info");
        if let Some((user, password)) = login.as_ref().and_then(|login| login.split_once(':')) {
            self.set(&["registry", "user"], user);
            self.set(&["registry", "password"], password);
        }
        self.copy_flag("value.converter.auto.register.schemas", &["registry", "auto_register"]);
    }

    /// Its value, unless one of Connect's providers fills that in.
    fn plain(&mut self, name: &str) -> Option<String> {
        let value = self.source.take(name)?;
        if value.contains("${") {
            self.remark(Weight::NeedsLook, name, "a config provider fills it in; give it in the file or a variable");
            return None;
        }
        Some(value)
    }

    fn copy(&mut self, name: &str, path: &[&str]) {
        let value = self.plain(name);
        self.set_some(path, value);
    }

    fn copy_flag(&mut self, name: &str, path: &[&str]) {
        let flag = self.source.take_flag(name);
        self.set_some(path, flag);
    }

    fn set_some(&mut self, path: &[&str], value: Option<impl Into<Value>>) {
        value.into_iter().for_each(|value| self.set(path, value));
    }

    /// `modes` pairs Debezium's with ours.
    fn choose(&mut self, name: &str, path: &[&str], modes: &[(&str, &str)]) {
        let Some(mode) = self.source.take(name) else { return };
        match modes.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(&mode)) {
            Some((_, ours)) => self.set(path, *ours),
            None => self.remark(Weight::Noticed, name, "redotap has no such mode"),
        }
    }

    pub(super) fn remark(&mut self, weight: Weight, name: impl Into<String>, text: &'static str) {
        self.remarks.push(Remark { weight, name: name.into(), text });
    }

    pub(super) fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        *self.entry(path) = value.into();
    }

    pub(super) fn push(&mut self, path: &[&str], item: impl Into<Value>) {
        match self.entry(path) {
            Value::Array(items) => items.push(item.into()),
            fresh => *fresh = vec![item.into()].into(),
        }
    }

    fn entry(&mut self, path: &[&str]) -> &mut Value {
        let section = self.settings.entry(path[0]).or_insert(Table::new().into());
        path[1..].iter().fold(section, |table, name| {
            table.as_table_mut().expect("no path goes through a value").entry(*name).or_insert(Table::new().into())
        })
    }
}

/// From what follows the `@` of a JDBC URL. Only JDBC knows `HOST:PORT:SID`.
fn connect_string(address: &str) -> String {
    match Vec::from_iter(address.split(':'))[..] {
        [host, port, sid] if !address.contains(['/', '(']) => {
            format!("(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST={host})(PORT={port}))(CONNECT_DATA=(SID={sid})))")
        }
        _ => address.trim_start_matches("//").into(),
    }
}
