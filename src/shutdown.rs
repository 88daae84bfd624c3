//! A request to stop that any thread can check or wait for.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};

/// Dropping it makes the request.
pub struct Trigger {
    _keeps_open: Sender<()>,
}

#[derive(Clone)]
pub struct Shutdown(Receiver<()>);

impl Shutdown {
    pub fn new() -> (Trigger, Self) {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        (Trigger { _keeps_open: sender }, Self(receiver))
    }

    pub fn never() -> Self {
        Self(crossbeam_channel::never())
    }

    pub fn is_requested(&self) -> bool {
        self.0.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Sleeps, and says whether a request cut the sleep short.
    pub fn interrupts(&self, pause: Duration) -> bool {
        self.0.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected)
    }

    /// Becomes ready at the request, for use in `select!`.
    pub fn channel(&self) -> &Receiver<()> {
        &self.0
    }
}

/// Growing pauses between attempts, without end.
pub fn pauses(first: Duration) -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(Duration::from_secs(15))
        .with_jitter()
        .without_max_times()
        .build()
}
