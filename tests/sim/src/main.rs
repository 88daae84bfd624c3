//! Serves a simulated database under a paced workload, for trying things by hand.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use clap::Parser;
use redotap_sim::{Database, Options, PASSWORD, Topology, Workload, WorkloadOptions};

/// Serves a simulated Oracle database on loopback, with a seeded workload in schema APP
#[derive(Parser)]
struct Arguments {
    /// 0 picks a free port
    #[arg(long, default_value_t = 1521)]
    port: u16,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Statements a second
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Make a container database with this PDB; may be repeated
    #[arg(long)]
    pdb: Vec<String>,
    /// Redo threads; more than one makes a RAC
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    threads: u32,
    /// Add DDL, LOBs, key changes and every other feature to the workload
    #[arg(long)]
    everything: bool,
    /// Start a survivable fault at this share of the connector's statements
    #[arg(long, default_value_t = 0.0)]
    chaos: f64,
}

fn main() -> std::io::Result<()> {
    let arguments = Arguments::parse();
    let pdbs: Vec<_> = arguments.pdb.iter().map(String::as_str).collect();
    let database = Database::new(Options {
        seed: arguments.seed,
        topology: if pdbs.is_empty() { Topology::NonCdb } else { Topology::cdb(&pdbs) },
        threads: arguments.threads,
        keep_history: false,
        kept_logs: 2000,
        ..Options::default()
    });
    // Like any database that has run for a while, it has purged a log.
    database.switch_logs();
    let purged = database.current_scn();
    (0..database.options().online_groups).for_each(|_| database.switch_logs());
    database.purge_archives(purged);
    database.advance_clock(Duration::from_hours(48));
    database.chaos(arguments.chaos);
    let options = if arguments.everything { WorkloadOptions::everything() } else { WorkloadOptions::default() };
    let mut workload = Workload::new(&database, arguments.seed, options);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, arguments.port))?;
    println!(
        "connect string {}/{}, user {}, password {PASSWORD}",
        listener.local_addr()?,
        database.connector_service(),
        database.connector_user()
    );
    database.serve(listener);
    loop {
        workload.step();
        std::thread::sleep(Duration::from_secs(1) / arguments.rate);
    }
}
