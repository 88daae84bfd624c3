//! `redotap run`

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use super::Settings;
use crate::error::{Result, Stage};
use crate::shutdown::Shutdown;
use crate::{check, http};

/// Inside Kubernetes's default grace period.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    settings: Settings,
}

pub fn run(Run { settings }: &Run) -> Result<()> {
    let connector = std::sync::Arc::new(super::connector(settings.load()?)?);
    let (config, shutdown) = (&connector.config, shutdown_on_signal()?);
    tempfile::tempfile_in(&config.buffer.spill_dir)
        .map_err(|error| Stage::Config.stop(error).about("`buffer.spill_dir` cannot be written to"))?;
    http::serve(&connector)?;
    // The connector finds what is wrong with Kafka by itself, and waits out what passes. This adds the warnings.
    let config = config.clone();
    std::thread::spawn(move || {
        check::kafka(&config).into_iter().chain(check::registry(&config)).for_each(|finding| warn!("{finding}"))
    });
    connector.run(&shutdown)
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
