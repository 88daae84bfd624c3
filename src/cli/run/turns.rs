//! Taking turns with other instances: writing when the group says so, and serving schemas otherwise.

use std::sync::Arc;
use std::time::Duration;

use tracing::{debug, info, warn};

use crate::connector::Connector;
use crate::error::{Error, Reaction, Result};
use crate::kafka::standby::{Membership, Role};
use crate::kafka::{Consumer, InternalTopics};
use crate::shutdown::{self, Shutdown, Trigger};

/// How often an instance that does not write looks at the group and the schema history.
const GLANCE: Duration = Duration::from_millis(250);

/// How a turn as the writer has ended.
enum Turn {
    /// For good.
    Finished,
    Lost,
    /// The membership is of no more use.
    Failed(Error),
}

/// Returns as `Connector::run` does, having left the group.
pub fn take(connector: &Arc<Connector>, shutdown: &Shutdown) -> Result<()> {
    // Otherwise an instance with wrong settings would be ready, and a rollout would end the working ones.
    if let Err(error) = connector.check()
        && !error.is_transient()
    {
        connector.monitor.failed(&error);
        return Err(error);
    }
    let (mut failures, mut pauses, mut membership) = (0, shutdown::pauses(GLANCE), None);
    loop {
        let turn = match stand_by(connector, &mut membership, shutdown) {
            Ok(Some(membership)) => {
                (failures, pauses) = (0, shutdown::pauses(GLANCE));
                write(connector, membership, shutdown)?
            }
            Ok(None) => Turn::Finished,
            Err(error) => Turn::Failed(error),
        };
        connector.monitor.standby(false);
        match turn {
            Turn::Finished => return Ok(()),
            Turn::Lost => warn!("no longer the writer"),
            Turn::Failed(error) => {
                (membership, failures) = (None, failures + u32::from(error.is_limited()));
                let error = error.after(failures);
                connector.monitor.failed(&error);
                if !error.is_transient() {
                    return Err(error);
                } else if shutdown.interrupts(pauses.next().unwrap_or_default()) {
                    return Ok(());
                }
            }
        }
    }
}

/// Waits until this instance is chosen. Gives `None` if it is told to stop first.
fn stand_by<'a>(
    connector: &Arc<Connector>,
    membership: &'a mut Option<Membership>,
    shutdown: &Shutdown,
) -> Result<Option<&'a mut Membership>> {
    let joined = membership.take().map_or_else(|| Membership::join(&connector.config.kafka), Ok)?;
    let (membership, mut following) = (membership.insert(joined), None);
    while !shutdown.is_requested() {
        match membership.poll(GLANCE)? {
            Role::Writer => return Ok(Some(membership)),
            Role::Standby if following.is_none() => {
                info!("standing by; another instance writes");
                connector.monitor.standby(true);
                following = Some(follow_schemas(connector));
            }
            Role::Standby | Role::Joining => {}
        }
    }
    Ok(None)
}

/// Runs the connector for as long as this instance is the writer.
fn write(connector: &Connector, membership: &mut Membership, shutdown: &Shutdown) -> Result<Turn> {
    info!("chosen as the writer");
    connector.monitor.standby(false);
    let (trigger, stop) = Shutdown::new();
    let (mut trigger, mut turn) = (Some(trigger), Turn::Finished);
    let outcome = std::thread::scope(|scope| {
        let running = scope.spawn(|| connector.run(&stop));
        while !running.is_finished() {
            match (membership.poll(GLANCE), &turn) {
                (Err(error), _) => turn = Turn::Failed(error),
                (Ok(Role::Joining | Role::Standby), Turn::Finished) => turn = Turn::Lost,
                _ => {}
            }
            trigger.take_if(|_| shutdown.is_requested() || !matches!(turn, Turn::Finished));
        }
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match outcome {
        Err(error) if matches!(turn, Turn::Finished) || error.reaction() == Reaction::Stop => Err(error),
        // Being fenced is only what follows from losing the place.
        _ => Ok(turn),
    }
}

/// Keeps the built-in registry up with what another instance writes, until the trigger is dropped.
pub fn follow_schemas(connector: &Arc<Connector>) -> Trigger {
    let (connector, (trigger, stop)) = (connector.clone(), Shutdown::new());
    if connector.config.registry.url.is_none() {
        std::thread::spawn(move || {
            let mut pauses = shutdown::pauses(GLANCE);
            while let Err(error) = load_at_each_change(&connector, &stop)
                && !stop.interrupts(pauses.next().unwrap_or_default())
            {
                debug!("the schemas could not be read: {error}");
            }
        });
    }
    trigger
}

fn load_at_each_change(connector: &Connector, stop: &Shutdown) -> Result<()> {
    let kafka = &connector.config.kafka;
    let (consumer, history, mut loaded) = (Consumer::new(kafka)?, InternalTopics::of(kafka).history, None);
    loop {
        let bounds = consumer.bounds(&history, 0)?;
        if loaded.replace(bounds) != Some(bounds) {
            connector.load_schemas()?;
        }
        if stop.interrupts(GLANCE) {
            return Ok(());
        }
    }
}
