//! Runs redotap against the simulator, and compares what it publishes with the truth.

mod contract;
mod in_process;
mod memory_kafka;
mod process;
mod published;
mod registry;
mod rig;
mod truth;

use std::time::{Duration, Instant};

pub use contract::Subject;
pub use in_process::InProcess;
pub use memory_kafka::{KafkaFault, MemoryKafka};
pub use process::{Outcome, Process, Site, binary};
pub use published::{Event, Published, Raw};
pub use registry::FlakyRegistry;
pub use rig::{Rig, config};
pub use truth::{assert_history, assert_tables};

/// Long enough for a busy machine. No test is timed by it.
const DEADLINE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < DEADLINE, "timed out waiting until {what}");
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_micros(200), Duration::from_millis(50)));
    }
}

/// The range in `SEEDS`, such as `100..200`, or else the given one.
pub fn seeds(default: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return default };
    let bounds = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.filter(|range| !range.is_empty()).expect("SEEDS is a range such as 100..200")
}
