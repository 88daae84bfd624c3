//! `redotap offsets`

use std::io::{self, IsTerminal};

use clap::{Args, Subcommand};

use super::{Settings, output_failed, print};
use crate::config::Config;
use crate::connector::Move;
use crate::error::{Result, Stage};
use crate::kafka::{Checkpoint, InternalTopics, KafkaSink, State};
use crate::migrate;
use crate::model::{Position, Scn};

#[derive(Args)]
pub struct Offsets {
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    action: Option<Action>,
    /// Do not ask for confirmation
    #[arg(long, global = true)]
    yes: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Pass over the changes committed up to an SCN. Their DDL is still followed
    Skip {
        /// The commit SCN that the error message gave
        scn: Scn,
    },
    /// Start anew, with the table definitions of that moment. For redo that is gone, or a database that was reset
    Set {
        /// Publish what commits after this SCN, or after `now`
        #[arg(value_name = "SCN|now", value_parser = moment)]
        from: Move,
    },
    /// Print the position of a stopped connector as Debezium's offset, for PATCH /connectors/NAME/offsets
    Export,
}

fn moment(text: &str) -> Result<Move, &'static str> {
    let scn = (!text.eq_ignore_ascii_case("now")).then(|| text.parse()).transpose();
    scn.map(Move::Restart).map_err(|_| "expected an SCN or `now`")
}

impl Offsets {
    pub fn run(self) -> Result<()> {
        let config = self.settings.load()?;
        let (checkpoint, prefix) = (stored_checkpoint(&config)?, &config.kafka.topic_prefix);
        let stored = checkpoint.as_ref().map(|checkpoint| checkpoint.position.clone());
        let none = || Stage::Kafka.stop(format!("no position is stored under the prefix {prefix}"));
        let position = match self.action {
            None => stored.ok_or_else(none)?,
            Some(action) => {
                let to = match action {
                    Action::Skip { scn } => Move::SkipThrough(scn),
                    Action::Set { from } => from,
                    Action::Export => return print(migrate::export(&checkpoint.ok_or_else(none)?, prefix)?),
                };
                if !self.yes {
                    confirm(to, stored.as_ref(), config.loads_rows())?;
                }
                super::connector(config)?.move_position(to)?
            }
        };
        print(format!("{:#}", serde_json::json!(position)))
    }
}

fn stored_checkpoint(config: &Config) -> Result<Option<Checkpoint>> {
    config.require_kafka()?;
    let mut sink = KafkaSink::new(&config.kafka, &config.kafka.topic_prefix)?;
    Ok(State::peek(&mut sink, &InternalTopics::of(&config.kafka))?.checkpoint)
}

fn confirm(to: Move, stored: Option<&Position>, loads_rows: bool) -> Result<()> {
    let delivered = stored.map_or(Scn(0), |position| position.delivered.scn);
    let mut effect = match to {
        Move::Restart(Some(scn)) if scn < delivered => {
            format!("changes committed after SCN {scn}, up to {delivered}, will be published a second time")
        }
        Move::Restart(Some(scn)) | Move::SkipThrough(scn) => {
            format!("changes committed after SCN {delivered}, up to {scn}, will never be published")
        }
        Move::Restart(None) => format!("changes committed after SCN {delivered}, up to now, will never be published"),
    };
    if loads_rows && matches!(to, Move::Restart(_)) {
        effect += "; each topic is then repaired from its table";
    }
    if !io::stdin().is_terminal() {
        return Err(Stage::Config.stop(effect).with_remedy("Pass --yes to accept that"));
    }
    eprint!("A running connector will stop, and {effect}. Type yes to go on: ");
    match io::stdin().lines().next().transpose().map_err(output_failed)? {
        Some(answer) if answer.trim().eq_ignore_ascii_case("yes") => Ok(()),
        _ => Err(Stage::Config.stop("the position was left as it is")),
    }
}
