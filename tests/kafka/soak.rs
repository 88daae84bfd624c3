//! Nothing grows in a long run. `SOAK_SECONDS` sets its length.

use std::fs;
use std::time::Duration;

use redotap_rig::{Process, assert_tables};
use redotap_sim::{LogSize, Options, Workload, WorkloadOptions};

use crate::cluster::Broker;
use crate::deployment::{Deployment, under_load};

const SAMPLES: u32 = 120;
const MIB: f64 = (1 << 20) as f64;

struct Gauge {
    name: &'static str,
    read: fn(&Process) -> f64,
    /// How much higher it may be at the end.
    slack: f64,
}

const GAUGES: [Gauge; 4] = [
    Gauge { name: "memory, MiB", read: |process| process.metric("process_resident_memory_bytes") / MIB, slack: 8.0 },
    Gauge { name: "file handles", read: |process| entries(process, "fd"), slack: 2.0 },
    Gauge { name: "threads", read: |process| entries(process, "task"), slack: 2.0 },
    Gauge { name: "spill, MiB", read: |process| process.metric("redotap_spill_bytes") / MIB, slack: 1.0 },
];

fn entries(process: &Process, folder: &str) -> f64 {
    fs::read_dir(format!("/proc/{}/{folder}", process.id())).unwrap().count() as f64
}

fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

#[test]
fn memory_handles_and_spill_space_stay_flat() {
    let length = Duration::from_secs(std::env::var("SOAK_SECONDS").map_or(20, |seconds| seconds.parse().unwrap()));
    let options = Options { keep_history: false, log_size: LogSize::Bytes(1 << 20), ..Options::default() };
    let mut site = Deployment::on(Broker::shared(), options, "buffer.memory = '2 KiB'");
    site.set("oracle.poll_interval", "50ms");
    let mut workload = Workload::new(&site.db, 5, WorkloadOptions { varied_keys: true, ..WorkloadOptions::default() });
    let mut connector = site.start();
    let samples = under_load(&mut workload, || {
        let sample = |number| {
            // Reconnecting must leave nothing behind either.
            if number % 10 == 3 {
                site.db.inject(redotap_sim::Fault::Disconnect);
            }
            std::thread::sleep(length / SAMPLES);
            GAUGES.map(|gauge| (gauge.read)(&connector))
        };
        (0..SAMPLES).map(sample).collect::<Vec<_>>()
    });
    connector.catch_up(&site.db);

    for (at, Gauge { name, slack, .. }) in GAUGES.into_iter().enumerate() {
        let quarters = samples.chunks(samples.len() / 4).map(|quarter| median(quarter.iter().map(|sample| sample[at])));
        let (quarters, peak) = (Vec::from_iter(quarters), samples.iter().map(|sample| sample[at]).fold(0.0, f64::max));
        println!("{name}: medians by quarter {quarters:.2?}, peak {peak:.2}");
        assert!(peak > 0.0, "{name} was never in use");
        assert!(quarters[3] <= quarters[1] + slack, "{name} grows");
    }
    let published = site.published();
    println!("{} events in {length:?}", published.events.len());
    assert_tables(&site.db, &published, "APP");
}
