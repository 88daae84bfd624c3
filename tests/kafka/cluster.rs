//! A one-node Kafka on loopback, and what a stock consumer finds in it.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::Headers;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use redotap::config;
use redotap::kafka::KafkaSink;
use redotap_rig::{Process, Raw, wait_until};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Ends its own process group as soon as it reads a line, or the test process is gone, however that
/// ended. Only a line keeps the data.
const SUPERVISOR: &str = r#""$0" "$@" & read -r _ || rm -rf "$KAFKA_DATA"; kill -KILL 0"#;

pub struct Broker {
    port: u16,
    settings: Vec<String>,
    data: PathBuf,
    supervisor: Mutex<Option<Child>>,
}

/// A file beside this one.
pub fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kafka").join(name)
}

/// Runs a class with Kafka's jars, and returns what it prints.
pub fn java(arguments: &[&str]) -> String {
    Process::spawn(Command::new(file("broker")).arg("--java").args(arguments)).wait().success()
}

/// The first of eight free ports. They lie below those that the system hands out, so they stay free
/// while a broker restarts.
pub fn free_ports() -> u16 {
    let are_free = |&first: &u16| (first..first + 8).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    std::iter::repeat_with(|| 8 * fastrand::u16(1500..4000)).find(are_free).unwrap()
}

/// A topic prefix that no other test has.
pub fn fresh_prefix() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("test-{}-a", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Broker {
    /// For tests that leave the broker itself alone.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Broker>> = LazyLock::new(Broker::private);
        SHARED.clone()
    }

    pub fn private() -> Arc<Self> {
        Self::on(free_ports(), vec![])
    }

    pub fn on(port: u16, settings: Vec<String>) -> Arc<Self> {
        static FETCHED: LazyLock<bool> =
            LazyLock::new(|| Command::new(file("broker")).arg("--fetch").status().unwrap().success());
        assert!(*FETCHED, "Kafka could not be fetched");
        let broker = Self { port, settings, data: tempfile::tempdir().unwrap().keep(), supervisor: Mutex::default() };
        broker.start();
        Arc::new(broker)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn start(&self) {
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR]).arg(file("broker")).arg(self.port.to_string()).args(&self.settings);
        // These two make it start sooner.
        command.arg("broker.heartbeat.interval.ms=300");
        command.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1").env("KAFKA_DATA", &self.data);
        let log = File::create(self.data.join("log")).unwrap();
        command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        *self.supervisor.lock().unwrap() = Some(command.spawn().unwrap());
        wait_until("the broker is up", || {
            let metadata = self.consumer("read_committed").fetch_metadata(None, Duration::from_secs(1));
            metadata.is_ok_and(|metadata| {
                let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
                !metadata.brokers().is_empty() && partitions.all(|partition| partition.leader() >= 0)
            })
        });
    }

    /// With SIGKILL.
    pub fn kill(&self) {
        if let Some(mut supervisor) = self.supervisor.lock().unwrap().take() {
            writeln!(supervisor.stdin.as_ref().unwrap()).unwrap();
            supervisor.wait().unwrap();
        }
    }

    /// Sinks with the same prefix fence each other, and a connector with that prefix.
    /// Holds the writers still for that moment, with whatever transactions they have open. A lone broker that
    /// dies while it completes a commit may never write the marker, and then holds up every reader for good.
    pub fn kill_under(&self, writers: &[&Process]) {
        writers.iter().for_each(|writer| writer.signal("STOP"));
        std::thread::sleep(Duration::from_secs(1));
        self.kill();
        writers.iter().for_each(|writer| writer.signal("CONT"));
    }

    pub fn sink(&self, prefix: &str) -> KafkaSink {
        let settings = config::Kafka { bootstrap: self.address(), topic_prefix: prefix.into(), ..Default::default() };
        KafkaSink::new(&settings, prefix).unwrap()
    }

    /// The committed records under a prefix, but for the position's. Nothing may be writing to them.
    pub fn records(&self, prefix: &str) -> Vec<Raw> {
        let (consumer, unisolated) = (self.consumer("read_committed"), self.consumer("read_uncommitted"));
        let (metadata, mut partitions) = (consumer.fetch_metadata(None, TIMEOUT).unwrap(), TopicPartitionList::new());
        let is_wanted = |name: &str| name.starts_with(&format!("{prefix}.")) && !name.ends_with(".offsets");
        for topic in metadata.topics().iter().filter(|topic| is_wanted(topic.name())) {
            for partition in topic.partitions() {
                let bounds = |consumer: &BaseConsumer| consumer.fetch_watermarks(topic.name(), partition.id(), TIMEOUT);
                wait_until("no transaction is open", || {
                    bounds(&consumer).is_ok_and(|ok| Ok(ok) == bounds(&unisolated))
                });
                partitions.add_partition_offset(topic.name(), partition.id(), Offset::Beginning).unwrap();
            }
        }
        consumer.assign(&partitions).unwrap();
        let (mut records, mut unfinished) = (vec![], partitions.count());
        while unfinished > 0 {
            match consumer.poll(TIMEOUT).expect("the topics can be read") {
                Ok(message) => records.push(raw(&message)),
                Err(KafkaError::PartitionEOF(_)) => unfinished -= 1,
                Err(error) => panic!("{error}"),
            }
        }
        records
    }

    fn consumer(&self, isolation: &str) -> BaseConsumer {
        let mut settings = ClientConfig::new();
        settings.set("bootstrap.servers", self.address()).set("group.id", "tests").set("isolation.level", isolation);
        settings.set("enable.partition.eof", "true").set("enable.auto.commit", "false");
        settings.set("fetch.wait.max.ms", "20").create().unwrap()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.data.join("log")).unwrap_or_default();
            eprintln!("--- the broker's log:\n{}", log.chars().take(5000).collect::<String>());
        }
        fs::remove_dir_all(&self.data).ok();
    }
}

fn raw(message: &impl Message) -> Raw {
    let header = message.headers().and_then(|headers| headers.try_get(0));
    Raw {
        topic: message.topic().into(),
        partition: message.partition(),
        offset: message.offset(),
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        header: header.map(|header| (header.key.into(), String::from_utf8_lossy(header.value.unwrap()).into())),
    }
}
