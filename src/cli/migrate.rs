//! `redotap migrate`

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::{Settings, print, variables};
use crate::config::Config;
use crate::error::{Result, Stage};
use crate::kafka::KafkaSink;
use crate::migrate::{self, Handover, Properties, Remark, Translation, Weight};
use crate::oracle::{Connect, Driver};

#[derive(Args)]
#[command(
    after_help = "Writes the configuration file unless it exists, and lists the settings that are not carried over. \
With --offset it then checks the topics' keys and stores the position, after which `redotap run` goes on from there."
)]
pub struct Migrate {
    /// The Debezium connector's configuration, as Connect's JSON or as properties
    connector: PathBuf,
    /// The Connect worker's properties, for its converters and brokers
    #[arg(long, value_name = "FILE")]
    worker: Option<PathBuf>,
    /// The stopped connector's offset, as GET /connectors/NAME/offsets gives it
    #[arg(long, value_name = "FILE")]
    offset: Option<PathBuf>,
    /// Store the position even though consumers would notice a setting that is not carried over
    #[arg(long, requires = "offset")]
    accept_differences: bool,
    #[command(flatten)]
    settings: Settings,
}

impl Migrate {
    pub fn run(self) -> Result<()> {
        let mut source = Properties::read(&self.connector)?;
        source.inherit(self.worker.as_deref().map(Properties::read).transpose()?.unwrap_or_default());
        let translation = Translation::of(source).map_err(|error| error.about(self.connector.display()))?;
        let path = self.settings.config.as_deref().unwrap_or(Path::new(Config::DEFAULT_FILE));
        if path.exists() {
            print(format!("{} exists, and is used as it is.", path.display()))?;
        } else {
            write(path, &translation).map_err(|error| Stage::Config.stop(error).about(path.display()))?;
            print(format!("Wrote {}.", path.display()))?;
        }
        list(&translation.remarks)?;
        let config = Config::load(Some(path), variables())?;
        let Some(offset) = &self.offset else {
            return print("\nNext: run `redotap check`, stop Debezium, and run this again with --offset.");
        };

        let handover = Handover::read(offset, &config.kafka.topic_prefix)?;
        if !self.accept_differences && translation.remarks.iter().any(|remark| remark.weight == Weight::Noticed) {
            return Err(Stage::Config
                .stop("consumers would notice settings that are not carried over, so no position is stored")
                .with_remedy("See to those, then pass --accept-differences"));
        }
        config.require_oracle().and(config.require_kafka())?;
        let oracle: Arc<dyn Connect> = Arc::new(Driver::new(&config.oracle)?);
        let sink = Box::new(KafkaSink::new(&config.kafka, &config.kafka.topic_prefix)?);
        let (position, topics) = migrate::take_over(handover, &config, &oracle, sink)?;
        print(format!(
            "\nStored the position after SCN {}, and took over {topics} topics. Mining begins at SCN {}.\nNext: `redotap run`.",
            position.start_scn, position.restart_scn
        ))
    }
}

/// Only its owner can read it, since it may hold passwords.
fn write(path: &Path, translation: &Translation) -> std::io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    write!(
        file,
        "# Written by `redotap migrate`. examples/redotap.toml describes each setting.\n\n{}",
        translation.settings
    )
}

fn list(remarks: &[Remark]) -> Result<()> {
    for group in remarks.chunk_by(|one, other| one.weight == other.weight) {
        print(match group[0].weight {
            Weight::Noticed => "\nNot carried over, and consumers would notice:",
            Weight::NeedsLook => "\nNot carried over, and worth a look:",
            Weight::Needless => "\nNot carried over, and not needed:",
        })?;
        for Remark { weight, name, text } in group {
            print(if *weight == Weight::Needless { format!("  {name}") } else { format!("  {name}: {text}") })?;
        }
    }
    Ok(())
}
