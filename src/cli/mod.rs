//! The command line.

mod check;
mod migrate;
mod offsets;
mod progress;
mod record;
mod remote;
mod replay;
mod run;
mod snapshot;
mod sql;
mod status;
mod tail;
mod verify;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use run::shutdown_on_signal;
pub use tail::Decoder;

use crate::config::Config;
use crate::connector::Connector;
use crate::error::{Error, Reaction, Result, Stage};
use crate::kafka::KafkaSink;
use crate::oracle::Driver;

const AFTER_HELP: &str = "\
Any setting can also come from a variable: REDOTAP_KAFKA_BOOTSTRAP is `bootstrap` under [kafka].

Exit status: 0 done, 1 stopped by a fault or found a difference, 2 wrong usage or settings, 3 fenced by another instance.";

/// Streams an Oracle database's committed changes into Kafka, exactly once.
#[derive(Parser)]
#[command(name = "redotap", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How log lines are written to standard error
    #[arg(long, global = true, env = "REDOTAP_LOG_FORMAT", default_value = "text", display_order = 100)]
    log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(
        long,
        global = true,
        env = "REDOTAP_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL",
        display_order = 101
    )]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Run the connector until it is sent SIGTERM or SIGINT
    Run(run::Run),
    /// Report every unmet precondition, and the SQL that a DBA must run
    Check(check::Check),
    /// Put a recording of LogMiner rows through the pipeline, with no database
    Replay(replay::Replay),
    /// Write a recording from a live database
    Record(record::Record),
    /// Read topics back and print them decoded, one JSON line a record
    Tail(tail::Tail),
    /// Show the running connector's state, lag, tables, open transactions and recent DDL
    Status(status::Status),
    /// Have the running connector publish tables again, and delete the keys that no longer exist
    Snapshot(snapshot::Snapshot),
    /// Compare what the topics add up to with the tables, while both go on changing
    Verify(verify::Verify),
    /// Show the stored position, or move it
    Offsets(offsets::Offsets),
    /// Take over the settings, topics and position of a Debezium connector
    Migrate(migrate::Migrate),
}

#[derive(Args)]
struct Settings {
    /// The configuration file [default: redotap.toml]
    #[arg(long, short, global = true, env = "REDOTAP_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

/// Options that stand for settings, for commands that are often run without a file.
#[derive(Args)]
struct Destination {
    /// Kafka's address
    #[arg(long, value_name = "HOST:PORT")]
    bootstrap: Option<String>,
    /// What topic names begin with [default: redotap]
    #[arg(long, value_name = "PREFIX")]
    topic_prefix: Option<String>,
    /// A Confluent-compatible schema registry [default: the schemas in the history topic]
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
}

impl Settings {
    fn load(&self) -> Result<Config> {
        Config::load(self.config.as_deref().or(Config::default_file()), variables())
    }
}

impl Destination {
    fn load(&self, file: Option<&std::path::Path>) -> Result<Config> {
        self.load_with(file, &None)
    }

    fn load_with(&self, file: Option<&std::path::Path>, types: &Option<String>) -> Result<Config> {
        let options = [
            ("EVENTS_TYPES", types),
            ("KAFKA_BOOTSTRAP", &self.bootstrap),
            ("KAFKA_TOPIC_PREFIX", &self.topic_prefix),
            ("REGISTRY_URL", &self.registry),
        ];
        let given = options.into_iter().filter_map(|(name, value)| Some((format!("REDOTAP_{name}"), value.clone()?)));
        Config::load(file, variables().chain(given))
    }
}

fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let lines = tracing_subscriber::fmt::layer().with_writer(|| progress::AboveBars).with_target(false);
    let lines = match cli.log_format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("redotap", cli.log_level)).init();

    let outcome = match cli.command {
        Command::Run(command) => run::run(&command),
        Command::Check(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Record(command) => command.run(),
        Command::Tail(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Snapshot(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Offsets(command) => command.run(),
        Command::Migrate(command) => command.run(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    match cli.log_format {
        LogFormat::Text => eprintln!("error: {error}"),
        LogFormat::Json => {
            tracing::error!(stage = error.stage().label(), remedy = error.remedy(), "{}", error.message())
        }
    }
    ExitCode::from(match (error.stage(), error.reaction()) {
        (_, Reaction::Fenced) => 3,
        (Stage::Config, _) => 2,
        _ => 1,
    })
}

fn connector(config: Config) -> Result<Connector> {
    config.require_oracle()?;
    config.require_kafka()?;
    let (driver, kafka) = (Driver::new(&config.oracle)?, config.kafka.clone());
    Ok(Connector::new(
        config,
        Arc::new(driver),
        Box::new(move || Ok(Box::new(KafkaSink::new(&kafka, &kafka.topic_prefix)?))),
    ))
}

/// A reader that has seen enough, such as `head`, is no fault.
fn output_failed(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
    Stage::Output.stop(format!("the output cannot be written: {error}"))
}

fn print(line: impl std::fmt::Display) -> Result<()> {
    use io::Write;
    writeln!(io::stdout(), "{line}").map_err(output_failed)
}
