//! Seeded runs of the shipped binary under kills, database faults and broker restarts. `SEEDS=100..200`
//! chooses them. A seed fixes the database, the workload and the faults, but not their timing.

use std::sync::Arc;
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;
use redotap_rig::{Process, seeds};
use redotap_sim::{LogSize, Logging, Options, Quirks, Topology, Workload, WorkloadOptions};

use crate::cluster::Broker;
use crate::deployment::Deployment;

/// Seeds that run at once, so that one restart of the broker strikes them all.
const TOGETHER: usize = 5;
/// Before the restart, and again from it on.
const ROUNDS: usize = 6;

struct Run {
    rng: Rng,
    site: Deployment,
    workload: Workload,
    connector: Process,
}

#[test]
fn no_change_is_lost_repeated_reordered_or_wrong() {
    let (seeds, broker) = (Vec::from_iter(seeds(0..5)), Broker::private());
    let (mut passed, mut events) = (vec![], 0);
    for group in seeds.chunks(TOGETHER) {
        let runs = at_once(group.iter().map(|&seed| (seed, seed)), |seed| Run::new(seed, &broker).suffer());
        let runs = at_once(runs, |mut run| {
            run.work(); // in flight when the broker goes
            run
        });
        broker.kill_under(&Vec::from_iter(runs.iter().map(|(_, run)| &run.connector)));
        let runs = thread::scope(|scope| {
            scope.spawn(|| broker.start());
            at_once(runs, Run::suffer)
        });
        for (seed, count) in at_once(runs, Run::finish) {
            passed.push(seed);
            events += count;
        }
    }
    println!("{} of {} seeds passed, with {events} events", passed.len(), seeds.len());
    assert_eq!(passed, seeds);
}

/// Takes each seed's step on a thread named for it, and leaves out those that fail.
fn at_once<A: Send, B: Send>(runs: impl IntoIterator<Item = (u64, A)>, step: impl Fn(A) -> B + Sync) -> Vec<(u64, B)> {
    thread::scope(|scope| {
        let step = &step;
        let spawn = |(seed, run)| {
            (seed, thread::Builder::new().name(format!("seed {seed}")).spawn_scoped(scope, move || step(run)).unwrap())
        };
        let threads = Vec::from_iter(runs.into_iter().map(spawn));
        threads.into_iter().filter_map(|(seed, thread)| Some((seed, thread.join().ok()?))).collect()
    })
}

impl Run {
    fn new(seed: u64, broker: &Arc<Broker>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let topologies = [Topology::NonCdb, Topology::cdb(&["P1", "P2"]), Topology::RdsCdb("P1".into())];
        let options = Options {
            seed,
            topology: rng.choice(topologies).unwrap(),
            version: rng.choice([19, 21, 23]).unwrap(),
            threads: rng.u32(1..=2),
            log_size: LogSize::Records(rng.usize(50..2000)),
            logging: rng.choice([Logging::All, Logging::PrimaryKey]).unwrap(),
            quirks: Quirks { partial_xids: 0.1, phantom_rollbacks: 0.1, stray_rows: 0.05, ..Quirks::default() },
            ..Options::default()
        };
        let mut site = Deployment::on(broker.clone(), options, "");
        site.set("oracle.dictionary", rng.choice(["redo", "online"]).unwrap());
        site.set("kafka.partitions", rng.u8(1..=3)).set("buffer.memory", rng.choice(["4 KiB", "32 MiB"]).unwrap());
        site.set("kafka.transaction_size", rng.choice(["2 KiB", "256 MiB"]).unwrap());
        // After DDL, rows may be repaired instead, and the topics then add up to the tables but not to the history.
        let changes = WorkloadOptions {
            column_ddl: false,
            column_defaults: false,
            table_ddl: false,
            truncates: false,
            tables: 3,
            ..WorkloadOptions::everything()
        };
        let (workload, connector) = (Workload::new(&site.db, seed, changes), site.start());
        site.db.chaos(0.01);
        Self { rng, site, workload, connector }
    }

    fn work(&mut self) {
        for _ in 0..10 {
            self.workload.run(5);
            sleep(Duration::from_millis(self.rng.u64(..100)));
        }
    }

    fn suffer(mut self) -> Self {
        for _ in 0..ROUNDS {
            self.work();
            if self.rng.bool() {
                assert!(self.connector.report()["state"] != "stopped");
                self.connector.kill();
                self.connector = self.site.spawn(&["run"]);
            }
        }
        self
    }

    fn finish(mut self) -> usize {
        self.workload.finish();
        self.site.db.chaos(0.0);
        self.site.assert_exact(&mut self.connector)
    }
}
