//! `redotap replay`

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Stdout, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use serde_json::json;

use super::sql::{self, FromRedo, Sql};
use super::{Destination, output_failed, print};
use crate::capture::recording;
use crate::config::{Config, Events};
use crate::envelope::event_json;
use crate::error::{Error, Result, Stage};
use crate::kafka::{Discard, InternalTopics, KafkaSink, Publisher, Sink, State};
use crate::model::{Commit, Event, Progress, Scn, Selection};
use crate::output::Output;
use crate::pipeline::Pipeline;
use crate::redo::Shape;
use crate::registry::{BuiltIn, Registry};
use crate::schema::{Catalog, SchemaChange};
use crate::shutdown::Shutdown;

/// A transaction's lines are held back up to this much, so that one that fails prints none.
const HELD_BYTES: usize = 1 << 20;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("output").args(["sql", "bootstrap"]),
    after_help = "Prints one JSON line for each change and each DDL statement. With --bootstrap it publishes them instead."
)]
pub struct Replay {
    /// The recording, or - for standard input
    file: PathBuf,
    /// Encode everything and send nothing
    #[arg(long, conflicts_with_all = ["bootstrap", "registry", "sql"])]
    dry_run: bool,
    /// Which types records get [default: standard]
    #[arg(long, value_name = "PROFILE", value_parser = ["standard", "debezium"])]
    types: Option<String>,
    /// Write each subject's last schema here, as SUBJECT.avsc, and earlier ones as SUBJECT.v1.avsc and so on
    #[arg(long, requires = "dry_run", value_name = "DIR")]
    schemas: Option<PathBuf>,
    #[command(flatten)]
    sql: Sql,
    #[command(flatten)]
    destination: Destination,
    /// Settings for tables, keys and Kafka. None is read unless it is named
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let mut config = self.destination.load_with(self.config.as_deref(), &self.types)?;
        let (input, started, built_in) = (self.open()?, Instant::now(), Arc::<BuiltIn>::default());
        if let Some(script) = self.sql.script(&config) {
            let mut pipeline = pipeline(FromRedo::new(script), &config);
            return self.play(input, &mut pipeline, |_| Ok(())).and_then(|()| sql::print(pipeline.output.script));
        }
        let sink: Box<dyn Sink> = if self.dry_run {
            config.registry.url = None;
            Box::new(Discard::default())
        } else if self.destination.bootstrap.is_some() {
            Box::new(KafkaSink::new(&config.kafka, &format!("{}-replay", config.kafka.topic_prefix))?)
        } else {
            let mut pipeline = pipeline(
                Printer {
                    out: BufWriter::new(io::stdout()),
                    held: vec![],
                    commit: Commit::default(),
                    events: config.events.clone(),
                },
                &config,
            );
            let outcome = self.play(input, &mut pipeline, |_| Ok(()));
            return pipeline.output.out.flush().map_err(output_failed).and(outcome);
        };

        let mut pipeline = pipeline(publisher(sink, &config, built_in.clone())?, &config);
        let commit_if_due =
            |publisher: &mut Publisher| if publisher.due() <= Instant::now() { publisher.commit() } else { Ok(()) };
        match self.play(input, &mut pipeline, commit_if_due) {
            Ok(()) => pipeline.output.commit()?,
            Err(error) => return pipeline.output.salvage(&error).and(Err(error)),
        }
        self.schemas.iter().try_for_each(|folder| write_schemas(&built_in, &config, folder))?;
        let (open, seconds) = (pipeline.buffer.pending().count(), started.elapsed().as_millis() as f64 / 1000.0);
        print(json!({"events": pipeline.events, "open_transactions": open, "seconds": seconds}))
    }

    fn open(&self) -> Result<Box<dyn Read + Send>> {
        if self.file.as_os_str() == "-" {
            return Ok(Box::new(io::stdin()));
        }
        Ok(Box::new(File::open(&self.file).map_err(|error| Stage::Config.stop(error).about(self.file.display()))?))
    }

    /// Reads on a thread of its own, as mining does.
    fn play<O: Output>(
        &self,
        input: Box<dyn Read + Send>,
        pipeline: &mut Pipeline<O>,
        after_batch: impl Fn(&mut O) -> Result<()>,
    ) -> Result<()> {
        let (sender, batches) = crossbeam_channel::bounded(8);
        let mut reader = recording::read(input, self.file.display().to_string());
        std::thread::spawn(
            move || while reader.next_batch().transpose().is_some_and(|batch| sender.send(batch).is_ok()) {},
        );
        for batch in batches {
            pipeline.process(&batch?, Scn(0)).map_err(|error| self.locate(error))?;
            after_batch(&mut pipeline.output)?;
        }
        Ok(())
    }

    /// A statement is read only at its commit, so its line is looked up afterwards.
    fn locate(&self, error: Error) -> Error {
        let Some(origin) = error.origin() else { return error };
        let file = self.file.is_file().then(|| File::open(&self.file).ok()).flatten();
        let line = file.and_then(|file| recording::read(file, String::new()).find(origin));
        error.about(format!("{}{}", self.file.display(), line.map_or(String::new(), |line| format!(":{line}"))))
    }
}

fn pipeline<O: Output>(output: O, config: &Config) -> Pipeline<O> {
    let mut selection = config.selection();
    if selection.include.is_empty() {
        selection.include = Selection::everything().include;
    }
    Pipeline::new(output, Catalog::default(), selection, None, config, Arc::default())
}

fn publisher(mut sink: Box<dyn Sink>, config: &Config, built_in: Arc<BuiltIn>) -> Result<Publisher> {
    let mut state = State::take_over(&mut *sink, &InternalTopics::of(&config.kafka))?;
    if state.checkpoint.is_some() {
        let problem = format!("the topics under the prefix {} belong to a connector", config.kafka.topic_prefix);
        return Err(Stage::Config.stop(problem).with_remedy("Choose another with --topic-prefix"));
    }
    let registry = Registry::new(&config.registry, built_in)?;
    Publisher::new(sink, registry, &mut state, config, Arc::default(), Shutdown::never())
}

/// The subjects of redotap's own topics are left out; `schemas/` in its source has those.
fn write_schemas(registry: &BuiltIn, config: &Config, folder: &Path) -> Result<()> {
    let InternalTopics { offsets, history } = InternalTopics::of(&config.kafka);
    let own = [offsets, history].map(|topic| format!("{topic}-value"));
    let write = |name: String, id| {
        let schema: serde_json::Value = serde_json::from_str(&registry.schema(id).unwrap_or_default())?;
        fs::write(folder.join(name), format!("{schema:#}\n"))
    };
    let written = fs::create_dir_all(folder).and_then(|()| {
        for subject in registry.subjects().into_iter().filter(|subject| !own.contains(subject)) {
            let mut ids = registry.versions(&subject).unwrap_or_default();
            ids.pop().map_or(Ok(()), |last| write(format!("{subject}.avsc"), last))?;
            (1..).zip(ids).try_for_each(|(version, id)| write(format!("{subject}.v{version}.avsc"), id))?;
        }
        Ok(())
    });
    written.map_err(|error| Stage::Config.stop(error).about(folder.display()))
}

struct Printer {
    out: BufWriter<Stdout>,
    held: Vec<u8>,
    commit: Commit,
    events: Events,
}

impl Printer {
    fn hold(&mut self, line: &impl serde::Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.held, line).map_err(|error| output_failed(error.into()))?;
        self.held.push(b'\n');
        if self.held.len() > HELD_BYTES { self.end(None) } else { Ok(()) }
    }
}

impl Output for Printer {
    fn begin(&mut self, commit: &Commit) -> Progress {
        self.commit.clone_from(commit);
        Progress::None
    }

    fn schema_change(&mut self, change: &SchemaChange) -> Result<()> {
        let object = change.object.to_string();
        self.hold(&json!({"op": "ddl", "object": object.trim_start_matches('.'), "kind": change.kind, "ddl": change.ddl, "edition": change.edition, "unlogged_rows": change.unlogged_rows, "commit_scn": change.scn}))
    }

    fn event(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()> {
        let is_skipped = self.events.skips(event.op) || self.events.skips_user(&self.commit.user);
        if is_skipped { Ok(()) } else { self.hold(&event_json(&self.commit, shape, event)) }
    }

    fn end(&mut self, _: Option<&Commit>) -> Result<()> {
        self.out.write_all(&self.held).map_err(output_failed)?;
        self.held.clear();
        Ok(())
    }
}
