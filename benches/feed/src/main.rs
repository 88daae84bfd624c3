//! Stands between the stand-in client library and a simulated database. The simulator answers every call,
//! but for the fetches of mined rows and of one table's rows, which come ready-made.

mod proxy;
mod recording;
mod table;

use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use clap::Parser;
use redotap_sim::{Database, Options, PASSWORD, Scn, Topology};
use serde_json::json;

use crate::proxy::Proxy;
use crate::recording::Recording;

const PDB: &str = "FREEPDB1";
/// Leaves room for the tables' creation below the first SCN of `benches/workload`.
const FIRST_SCN: Scn = 4_900_000;

/// Serves a recording, or the table BENCH.LOADED, on loopback
#[derive(Parser)]
#[command(after_help = "\
Prints where to connect, then answers each line of its input with a line of JSON, until the input ends:
  release [SECONDS]  lets the recording happen, at once or over so long, and gives the time at which it began
  calls              gives the number of round trips so far")]
struct Arguments {
    /// From benches/workload. Its tables exist from the start
    recording: Option<PathBuf>,
    /// Serve each insert this many times
    #[arg(long, default_value_t = 1)]
    repeat: usize,
    /// Create BENCH.LOADED, with so many rows
    #[arg(long)]
    rows: Option<u64>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    let topology = Topology::cdb(&[PDB]);
    let database = Database::new(Options { topology, first_scn: FIRST_SCN, ..Options::default() });
    let owner = database.application("BENCH", PDB);
    let recording = arguments.recording.map(|path| Recording::read(&path, arguments.repeat, &owner)).transpose()?;
    let recording = recording.unwrap_or_default();
    if arguments.rows.is_some() {
        owner.execute(table::DDL, &[])?;
    }

    let (front, back) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
    let (first, last) = recording.scns();
    let connect = format!("{}/{}", front.local_addr()?, database.connector_service());
    let user = database.connector_user();
    let table_rows = arguments.rows.unwrap_or(0);
    let proxy = Arc::new(Proxy { simulator: back.local_addr()?, recording, table_rows, calls: 0.into() });
    database.serve(back);
    proxy.clone().serve(front);
    let oracle = json!({"connect": connect, "user": user, "password": PASSWORD, "pdbs": [PDB]});
    println!("{}", json!({"oracle": oracle, "first_scn": first, "last_scn": last}));

    for line in io::stdin().lines() {
        match line?.split_whitespace().collect::<Vec<_>>()[..] {
            ["release", ref seconds @ ..] => {
                let span = Duration::try_from_secs_f64(seconds.first().map_or(Ok(0.0), |text| text.parse())?)?;
                advance(&database, first - 1);
                println!("{}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64());
                release(&database, first, last, span);
            }
            ["calls"] => println!("{}", proxy.calls.load(Relaxed)),
            _ => return Err("unknown command".into()),
        }
    }
    Ok(())
}

/// A row of the recording can be mined once the database has reached its SCN.
fn release(database: &Database, first: Scn, last: Scn, span: Duration) {
    let started = Instant::now();
    while started.elapsed() < span {
        advance(database, first + (started.elapsed().div_duration_f64(span) * (last - first) as f64) as u64);
        std::thread::sleep(Duration::from_millis(1));
    }
    advance(database, last);
}

fn advance(database: &Database, to: Scn) {
    while database.current_scn() < to {
        database.advance_clock(Duration::ZERO);
    }
}
