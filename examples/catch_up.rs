//! Times the catch-up over a backlog of archived logs, with one LogMiner session and with four.
//!
//!     cargo run --release --example catch_up
//!
//! The database is the simulator, whose sessions do not slow each other, and Kafka is in memory. So this shows
//! what redotap makes of several sessions, and not how Oracle scales.

use std::time::{Duration, Instant};

use clap::Parser;
use redotap_rig::Rig;
use redotap_sim::{Options, Pace};

#[derive(Parser)]
struct Arguments {
    /// The most that one session delivers
    #[arg(long, default_value_t = 50_000)]
    rows_per_second: u32,
    /// Each takes one session a second
    #[arg(long, default_value_t = 32)]
    logs: u32,
}

fn catch_up(sessions: u8, Arguments { rows_per_second, logs }: &Arguments) -> f64 {
    let mut rig = Rig::new(Options::default(), &format!("oracle.catch_up_sessions = {sessions}"))
        .with("CREATE TABLE orders (id NUMBER(9), note VARCHAR2(40))");
    rig.stop();
    for _ in 0..*logs {
        for _ in 0..rows_per_second / 100 {
            rig.sql("INSERT INTO orders SELECT LEVEL, 'new' FROM DUAL CONNECT BY LEVEL <= 98; COMMIT");
        }
        rig.db.switch_logs();
    }
    // Scanning a log takes a tenth of the time that its rows do.
    let second = Duration::from_secs(1);
    let pace = Pace {
        rows_per_second: *rows_per_second,
        scanned_bytes_per_second: 10 * u64::from(*rows_per_second) * 200,
        dictionary_load: second,
        dictionary_build: second,
    };
    rig.db.set_quirks(|quirks| quirks.pace = Some(pace));

    let started = Instant::now();
    rig.start();
    rig.catch_up();
    // The time runs until a change at the tail has arrived as well, with the dictionary from the redo.
    rig.sql("INSERT INTO orders VALUES (0, 'tail'); COMMIT");
    rig.catch_up();
    let (seconds, changes) = (started.elapsed().as_secs_f64(), rig.metric("redotap_changes_total"));
    assert_eq!(changes, rig.db.history_len() as f64);
    println!("{sessions} sessions: {changes} changes in {seconds:.1} s, {:.0} a second", changes / seconds);
    rig.stop();
    seconds
}

fn main() {
    let arguments = Arguments::parse();
    println!("{:.2} times as fast", catch_up(1, &arguments) / catch_up(4, &arguments));
}
