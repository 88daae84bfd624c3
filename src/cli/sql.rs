//! `--sql`, for `redotap replay` and `redotap tail`.

use std::collections::HashMap;
use std::io::{self, BufWriter};
use std::sync::Arc;

use clap::Args;
use tracing::warn;

use super::output_failed;
use crate::config::Config;
use crate::envelope::{Decoder, Layout};
use crate::error::{Result, Stage};
use crate::kafka::{HistoryRecord, InternalTopics, KafkaSink, Received, Seek, Sink, Stored};
use crate::model::{Commit, Event, Progress, Scn};
use crate::output::Output;
use crate::redo::{Locale, Shape};
use crate::schema::{Catalog, ChangeKind, Role, SchemaChange, Table, TableRef};
use crate::script::{Script, Target};

#[derive(Args)]
pub struct Sql {
    /// Print a script of statements that find their rows by key, in commit order
    #[arg(long)]
    sql: bool,
    /// Print the script that undoes the changes, last first
    #[arg(long, requires = "sql")]
    undo: bool,
    /// Aim the statements at this table
    #[arg(long, requires = "sql", value_name = "OWNER.TABLE")]
    into: Option<Target>,
}

impl Sql {
    pub fn script(&self, config: &Config) -> Option<Script> {
        self.sql.then(|| Script::new(self.undo, self.into.clone(), config))
    }
}

pub fn print(script: Script) -> Result<()> {
    script.print(&mut BufWriter::new(io::stdout()), output_failed)
}

/// Takes the changes of a recording.
pub struct FromRedo {
    pub script: Script,
    commit_scn: Scn,
    events: u64,
}

impl FromRedo {
    pub fn new(script: Script) -> Self {
        Self { script, commit_scn: Scn(0), events: 0 }
    }
}

impl Output for FromRedo {
    fn begin(&mut self, commit: &Commit) -> Progress {
        self.commit_scn = commit.origin.scn;
        Progress::None
    }

    fn schema_change(&mut self, change: &SchemaChange) -> Result<()> {
        if matches!(change.kind, ChangeKind::Alter | ChangeKind::Drop | ChangeKind::Restore) {
            warn!(table = %change.object, scn = %change.scn, "DDL is left out of the script");
        }
        Ok(())
    }

    fn event(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()> {
        self.events += 1;
        self.script.add(self.events, self.commit_scn, shape, event)
    }

    fn end(&mut self, _: Option<&Commit>) -> Result<()> {
        Ok(())
    }
}

/// Takes the records of topics, each under the definition that its table had then.
pub struct FromTopics {
    pub script: Script,
    /// By topic, oldest first, each with the first position that it was used for.
    decoders: HashMap<String, Vec<(i64, Arc<Shape>, Decoder)>>,
}

impl FromTopics {
    pub fn new(script: Script, config: &Config) -> Result<Self> {
        let (mut this, mut catalog) = (Self { script, decoders: HashMap::new() }, Catalog::default());
        let history = InternalTopics::of(&config.kafka).history;
        KafkaSink::new(&config.kafka, &config.kafka.topic_prefix)?.read(&history, 0, Seek::FIRST, &mut |received| {
            let HistoryRecord { change, binding } = HistoryRecord::decode(received.value.unwrap_or_default())?;
            change.inspect(|change| catalog.apply(change));
            if let Some(binding) = binding
                && let Some(table) = catalog.current(&binding.table)
            {
                let shape = Arc::new(published_shape(table, &binding.layout)?);
                let mut decoder = Decoder::new(shape.clone(), binding.layout.clone());
                decoder.learn(binding.value_schema.id, 0, &binding.layout);
                this.decoders.entry(binding.topic).or_default().push((binding.since, shape, decoder));
            }
            Ok(true)
        })?;
        Ok(this)
    }

    pub fn add(&mut self, received: &Received) -> Result<()> {
        let Some(value) = received.value else { return Ok(()) };
        // Debezium's records have no position, and so no place in a script.
        let decoded =
            self.decoders.get_mut(received.topic).into_iter().flatten().rev().find_map(|(since, shape, decoder)| {
                Some((decoder.value(value).filter(|stamp| stamp.position >= *since)?, shape, &decoder.change))
            });
        let outcome = match decoded {
            Some((stamp, shape, change)) => {
                self.script.add(stamp.position as u64, stamp.commit_scn, shape, &Event::of(change, change.op))
            }
            None => Err(Stage::Output.stop("it is no event of a table that this connector publishes")),
        };
        outcome.map_err(|error| error.about(format!("{}, offset {}", received.topic, received.offset)))
    }
}

/// The table with just the columns and the key that its topic has.
fn published_shape(table: &Table, layout: &Layout) -> Result<Shape> {
    let mut table = table.clone();
    for column in
        table.columns.iter_mut().filter(|column| layout.fields.iter().all(|field| field.column != column.name))
    {
        column.role = Role::Hidden;
    }
    let key = Vec::from_iter(layout.key.iter().map(|field| field.column.clone()));
    Shape::new(TableRef(0), Arc::new(table), Some(&key), Locale::default())
}
