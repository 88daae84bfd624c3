//! The real pipeline on a simulated Oracle database, with a small shop at work in it.
//!
//! Events are printed as they are read back from Kafka: an in-process mock, or the cluster at `--bootstrap`.

mod mock;
mod shop;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use redotap::cli::{Decoder, shutdown_on_signal};
use redotap::config::Config;
use redotap::connector::Connector;
use redotap::error::Result;
use redotap::kafka::{Consumer, KafkaSink, Seek};
use redotap::shutdown::Shutdown;
use redotap_rig::InProcess;
use redotap_sim::{Database, Options};
use serde_json::Value;

/// Streams a simulated shop into Kafka and prints the events, until interrupted
#[derive(Parser)]
struct Arguments {
    /// A real Kafka cluster [default: a mock inside this process]
    #[arg(long, value_name = "HOST:PORT")]
    bootstrap: Option<String>,
    /// Where to serve the status page, metrics and schemas
    #[arg(long, default_value = "127.0.0.1:9464")]
    listen: SocketAddr,
}

fn main() -> std::process::ExitCode {
    demo(Arguments::parse()).inspect_err(|error| eprintln!("error: {error}")).map_or(1, |()| 0).into()
}

fn demo(Arguments { bootstrap, listen }: Arguments) -> Result<()> {
    let database = Database::new(Options { keep_history: false, ..Options::default() });
    let (shop, shutdown) = (shop::Shop::open(&database), shutdown_on_signal()?);
    let cluster = bootstrap.is_none().then(mock::cluster);

    let mut config = Config::default();
    config.capture.include = vec!["SHOP.*".parse().expect("a valid pattern")];
    config.kafka.bootstrap =
        bootstrap.or(cluster.as_ref().map(|cluster| cluster.bootstrap_servers())).unwrap_or_default();
    // Each run has a new database, which topics of an earlier run would not belong to.
    config.kafka.topic_prefix =
        if cluster.is_some() { "demo".into() } else { format!("demo{}", jiff::Timestamp::now().as_second()) };
    config.http.listen = listen;
    let (kafka, is_mock) = (config.kafka.clone(), cluster.is_some());
    let open = move || Ok(mock::adapt(KafkaSink::new(&kafka, &kafka.topic_prefix)?, is_mock));
    let connector = Arc::new(Connector::new(config, Arc::new(InProcess::new(&database)), Box::new(open)));
    let address = redotap::http::serve(&connector)?;
    eprintln!(
        "Kafka is at {}. The status page is at http://{address}. Ctrl-C ends the demo.",
        connector.config.kafka.bootstrap
    );

    let (stops_shop, closing) = Shutdown::new();
    std::thread::scope(|scope| {
        scope.spawn(|| shop.trade(&closing));
        scope.spawn(|| print_events(&connector, &closing).unwrap_or_else(|error| eprintln!("error: {error}")));
        let _until_the_end = stops_shop;
        connector.run(&shutdown)
    })
}

fn print_events(connector: &Connector, closing: &Shutdown) -> Result<()> {
    let (config, pause) = (&connector.config, Duration::from_millis(100));
    let is_loaded = || {
        let report = connector.monitor.report();
        report.position.is_some() && report.tasks.is_empty()
    };
    while !is_loaded() {
        if closing.interrupts(pause) {
            return Ok(());
        }
    }
    let (mut consumer, mut decoder) =
        (Consumer::new(&config.kafka)?, Decoder::new(config, connector.built_in.clone())?);
    for table in shop::TABLES {
        consumer.follow(&format!("{}.SHOP.{table}", config.kafka.topic_prefix), 0, Seek::FIRST)?;
    }
    while !closing.is_requested() {
        consumer.next(pause, &mut |received| decoder.record(&received).map(|record| print(&record)))?;
    }
    Ok(())
}

fn print(record: &Value) {
    let (topic, key, event) = (record["topic"].as_str().unwrap_or_default(), &record["key"], &record["value"]);
    match event["op"].as_str() {
        None => println!("{topic} {key} tombstone"),
        Some("u") => println!("{topic} {key} u {} -> {}", event["before"], event["after"]),
        Some(op) => println!("{topic} {key} {op} {}", event[if op == "d" { "before" } else { "after" }]),
    }
}
