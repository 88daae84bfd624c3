//! `redotap run`

mod turns;

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info, warn};

use super::Settings;
use crate::error::{Error, Reaction, Result, Stage};
use crate::shutdown::Shutdown;
use crate::{check, http};

/// Inside Kubernetes's default grace period.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    settings: Settings,
    /// What the process does when the connector stops for a cause that a restart cannot cure
    #[arg(long, env = "REDOTAP_ON_STOP", default_value = "auto", value_name = "ACTION")]
    on_stop: OnStop,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OnStop {
    /// Stay, but exit for wrong settings, unmet preconditions or being fenced
    Auto,
    /// Keep showing the cause over HTTP until SIGTERM. Only a fenced instance with `kafka.standby` exits
    Stay,
    /// Exit at once
    Exit,
}

pub fn run(Run { settings, on_stop }: &Run) -> Result<()> {
    let connector = Arc::new(super::connector(settings.load()?)?);
    let (config, shutdown) = (&connector.config, shutdown_on_signal()?);
    tempfile::tempfile_in(&config.buffer.spill_dir)
        .map_err(|error| Stage::Config.stop(error).about("`buffer.spill_dir` cannot be written to"))?;
    http::serve(&connector)?;
    super::progress::follow(connector.monitor.clone());
    // The connector finds what is wrong with Kafka by itself, and waits out what passes. This adds the warnings.
    let own = config.clone();
    std::thread::spawn(move || {
        check::kafka(&own).into_iter().chain(check::registry(&own)).for_each(|finding| warn!("{finding}"))
    });

    let outcome = if config.kafka.standby { turns::take(&connector, &shutdown) } else { connector.run(&shutdown) };
    match outcome {
        // It has left the group for good, so a standby that meets the same fault cannot hand back.
        Err(error) if on_stop.stays(&error, config.kafka.standby) && !shutdown.is_requested() => {
            error!(stage = error.stage().label(), "stopped, and staying up to show why: {error}");
            let _following = turns::follow_schemas(&connector);
            shutdown.channel().recv().ok();
            Err(Stage::Output.stop("the connector had stopped"))
        }
        outcome => outcome,
    }
}

impl OnStop {
    fn stays(self, error: &Error, has_standby: bool) -> bool {
        let is_fenced = error.reaction() == Reaction::Fenced;
        match self {
            Self::Auto => !is_fenced && error.stage() != Stage::Config,
            // Restarted, it would fence the writer in turn, unless it comes back as a standby.
            Self::Stay => !(is_fenced && has_standby),
            Self::Exit => false,
        }
    }
}

/// SIGTERM and SIGINT ask for a clean stop. A second signal or the deadline ends the process, which
/// loses nothing either.
pub fn shutdown_on_signal() -> Result<Shutdown> {
    let (trigger, shutdown) = Shutdown::new();
    let listen = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _inside = runtime.enter();
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut next = async move || tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () };
        std::thread::spawn(move || {
            runtime.block_on(async {
                next().await;
                info!("stopping");
                drop(trigger);
                tokio::select! { () = next() => (), () = tokio::time::sleep(SHUTDOWN_DEADLINE) => () }
            });
            warn!("leaving without a last commit; the next start resumes from the one before");
            std::process::exit(1);
        });
        Ok(shutdown)
    };
    listen().map_err(|error: std::io::Error| Stage::Config.stop(format!("signals cannot be handled: {error}")))
}
