//! Kafka Connect, Apicurio Registry and PostgreSQL on loopback. The tests share them.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use redotap_rig::wait_until;
use reqwest::Method;
use serde_json::{Value, json};

use crate::cluster::{Broker, free_ports};

/// Ends its own process group as soon as the test process is gone.
const SUPERVISOR: &str = r#""$0" "$@" & read -r _; rm -rf "$3"; kill -KILL 0"#;

pub static REGISTRY: LazyLock<Service> =
    LazyLock::new(|| Service::http("registry", "/apis/ccompat/v6", "/subjects", &[]));
pub static CONNECT: LazyLock<Service> =
    LazyLock::new(|| Service::http("connect", "", "/connectors", &[&Broker::shared().address()]));
pub static POSTGRES: LazyLock<Service> = LazyLock::new(|| {
    let service = Service::start("postgres", &[]);
    wait_until("PostgreSQL is up", || service.query("SELECT 1") == "1\n");
    service
});

pub struct Service {
    pub port: u16,
    pub url: String,
    pub folder: PathBuf,
    _supervisor: Child,
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Adds the members of one JSON object to another.
pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn avro_converter(registry: &str) -> Value {
    json!({
        "key.converter": "io.confluent.connect.avro.AvroConverter", "key.converter.schema.registry.url": registry,
        "value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": registry,
    })
}

impl Service {
    fn start(name: &str, more: &[&str]) -> Self {
        static FETCHED: LazyLock<bool> = LazyLock::new(|| {
            Command::new(in_project("tests/debezium/serve")).arg("--fetch").status().unwrap().success()
        });
        assert!(*FETCHED, "the services could not be fetched");
        let (port, folder) = (free_ports(), tempfile::tempdir().unwrap().keep());
        let (log, mut command) = (File::create(folder.join("log")).unwrap(), Command::new("sh"));
        command.args(["-c", SUPERVISOR]).arg(in_project("tests/debezium/serve"));
        command.args([name, &port.to_string()]).arg(&folder).args(more);
        command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        Self { port, url: String::new(), folder, _supervisor: command.spawn().unwrap() }
    }

    fn http(name: &str, root: &str, probe: &str, more: &[&str]) -> Self {
        let mut service = Self::start(name, more);
        service.url = format!("http://127.0.0.1:{}{root}", service.port);
        wait_until(&format!("{name} is up"), || {
            assert!(!service.log().contains("Exception in thread \"main\""), "{}", service.log());
            reqwest::blocking::get(format!("{}{probe}", service.url)).is_ok_and(|answer| answer.status().is_success())
        });
        service
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }

    #[track_caller]
    pub fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Value {
        let client = reqwest::blocking::Client::builder().timeout(None).build().unwrap();
        let request = client.request(method, format!("{}{path}", self.url));
        let answer = body.into_iter().fold(request, |request, body| request.json(body)).send().unwrap();
        let (status, text) = (answer.status(), answer.text().unwrap());
        assert!(status.is_success(), "{path}: {status} {text}\n{}", self.log());
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn configure(&self, connector: &str, config: &Value) {
        self.call(Method::PUT, &format!("/connectors/{connector}/config"), Some(config));
    }

    /// Fails at once if the connector has.
    #[track_caller]
    pub fn wait_until(&self, connector: &str, what: &str, mut condition: impl FnMut(&Value) -> bool) {
        wait_until(what, || {
            let status = self.call(Method::GET, &format!("/connectors/{connector}/status"), None);
            assert!(!status.to_string().contains("\"FAILED\""), "{}", format!("{status:#}").replace("\\n\\t", "\n"));
            condition(&status) || {
                std::thread::sleep(std::time::Duration::from_millis(200));
                false
            }
        });
    }

    /// What psql prints, which is nothing after an error.
    pub fn query(&self, sql: &str) -> String {
        let url = format!("postgresql://postgres@127.0.0.1:{}", self.port);
        String::from_utf8(Command::new("psql").args(["-XAt", "-c", sql, &url]).output().unwrap().stdout).unwrap()
    }
}
