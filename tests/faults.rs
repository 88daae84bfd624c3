//! The fault campaign: random databases, workloads, settings and faults, with no service.
//!
//! `SEEDS=100..200 cargo test --release --test faults` runs other seeds. A seed fixes everything but the
//! timing of the connector's threads.

use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use redotap::config::{Dictionary, Snapshot};
use redotap::model::TaskKind;
use redotap_rig::{FlakyRegistry, KafkaFault, Rig, seeds};
use redotap_sim::{Fault, LogSize, Logging, Options, Quirks, Topology, Workload, WorkloadOptions};

const ROUNDS: usize = 16;

/// What a run must end with.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Every committed change is there once, in order and exact.
    History,
    /// It began with rows in the tables, and the topics add up to them.
    Mirror,
}

#[test]
fn no_change_is_lost_repeated_reordered_or_wrong() {
    let (seeds, outcomes) = (Mutex::new(seeds(0..36)), Mutex::new(vec![]));
    let work = || {
        while let Some(seed) = { seeds.lock().unwrap().next() } {
            let outcome =
                std::thread::Builder::new().name(format!("seed {seed}")).spawn(move || run(seed)).unwrap().join();
            outcomes.lock().unwrap().push(outcome.map_err(|_| seed));
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))));
    let outcomes = outcomes.into_inner().unwrap();
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.err()).collect();
    println!("{} seeds, {} events", outcomes.len(), outcomes.iter().flatten().sum::<usize>());
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}

fn run(seed: u64) -> usize {
    let (mut rng, goal) = (Rng::with_seed(seed), if seed % 3 == 2 { Goal::Mirror } else { Goal::History });
    let mut rig = Rig::new(database(seed, &mut rng), "");
    configure(&mut rig, goal, &mut rng);
    let registry = (rng.u8(..4) == 0).then(FlakyRegistry::start);
    rig.config.registry.url = registry.as_ref().map(|registry| registry.url.parse().unwrap());

    let options = WorkloadOptions { keys: rng.u64(5..60), tables: rng.usize(1..5), ..WorkloadOptions::everything() };
    let mut workload = Workload::new(&rig.db, seed, options);
    workload.run(if goal == Goal::Mirror { 300 } else { 0 });
    rig.start();
    rig.db.chaos(rng.choice([0.0, 0.005, 0.02]).unwrap());
    for _ in 0..ROUNDS {
        strike(&mut rig, &mut workload, goal, registry.as_ref(), &mut rng);
        for _ in 0..5 {
            workload.run(rng.usize(..10));
            std::thread::sleep(Duration::from_micros(rng.u64(..4000)));
        }
        rig.kafka.set_down(false);
        if rng.u8(..3) == 0 {
            rig.catch_up();
        }
    }
    workload.finish();
    rig.db.chaos(0.0);
    match goal {
        Goal::History => drop(rig.assert_exact()),
        Goal::Mirror => {
            rig.kafka.clear_faults();
            rig.assert_verified();
        }
    }
    rig.kill();
    rig.published().events.len()
}

fn database(seed: u64, rng: &mut Rng) -> Options {
    let topologies = [
        Topology::NonCdb,
        Topology::cdb(&["P1"]),
        Topology::cdb(&["P1", "P2"]),
        Topology::RdsNonCdb,
        Topology::RdsCdb("P1".into()),
    ];
    Options {
        seed,
        topology: rng.choice(topologies).unwrap(),
        version: rng.choice([19, 21, 23]).unwrap(),
        threads: rng.choice([1, 1, 2, 3]).unwrap(),
        archive_destinations: rng.u32(1..=2),
        log_size: LogSize::Records(rng.usize(50..2000)),
        logging: rng.choice([Logging::All, Logging::PrimaryKey]).unwrap(),
        quirks: Quirks {
            partial_xids: 0.1,
            phantom_rollbacks: 0.1,
            stray_rows: 0.05,
            silent_overwrite: rng.bool(),
            ..Quirks::default()
        },
        ..Options::default()
    }
}

fn configure(rig: &mut Rig, goal: Goal, rng: &mut Rng) {
    let config = &mut rig.config;
    config.oracle.dictionary = rng.choice([Dictionary::Redo, Dictionary::Online]).unwrap();
    config.oracle.catch_up_sessions = rng.choice([1, 1, 2, 3]).unwrap().try_into().unwrap();
    config.buffer.memory = bytesize::ByteSize::kib(rng.choice([2, 32 << 10]).unwrap());
    config.kafka.transaction_size = bytesize::ByteSize::kib(rng.choice([2, 256 << 10]).unwrap());
    config.kafka.partitions = rng.u16(1..=3).try_into().unwrap();
    config.kafka.commit_interval = Duration::from_millis(rng.u64(1..10));
    config.capture.repair = goal == Goal::Mirror || rng.u8(..4) > 0;
    config.capture.snapshot = if goal == Goal::Mirror { Snapshot::Initial } else { Snapshot::Never };
}

fn strike(rig: &mut Rig, workload: &mut Workload, goal: Goal, registry: Option<&FlakyRegistry>, rng: &mut Rng) {
    match rng.u8(..14) {
        kind @ 0..3 => {
            rig.kill();
            // Enough logs for a parallel catch-up.
            for _ in 0..if kind == 0 { 7 } else { 0 } {
                workload.run(rng.usize(..12));
                rig.db.switch_logs();
            }
            rig.launch();
        }
        3 => rig.kafka.inject(KafkaFault::CommitReplyLost, rng.usize(..3)),
        4 => rig.kafka.inject(KafkaFault::CommitFails, rng.usize(..3)),
        5 => rig.kafka.inject(KafkaFault::SendFails, rng.usize(..40)),
        6 => rig.kafka.set_down(true),
        7 => rig.db.inject(Fault::FetchError {
            statement: "V$LOGMNR_CONTENTS".into(),
            rows: rng.usize(..30),
            code: 3113,
        }),
        8 => rig.db.inject(Fault::OverwriteOnlineLog { rows: rng.usize(..20), silently: rng.bool() }),
        9 => registry.into_iter().for_each(|registry| registry.fail(rng.usize(1..4))),
        10 if goal == Goal::Mirror => {
            rig.catch_up();
            // It may be refused, as when the connector meets a fault at that moment.
            rig.running().request(TaskKind::Reload, vec![]).ok();
        }
        _ => {}
    }
}
