//! The shipped binary as a process, which reaches the simulator through the stand-in client library.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use redotap_sim::{Database, PASSWORD, Topology};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::wait_until;

/// A folder from which the binary is run, set up to capture schema APP.
pub struct Site {
    pub db: Database,
    dir: TempDir,
    variables: BTreeMap<String, String>,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Dropping it sends SIGKILL.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// Cargo builds it one folder above the running test.
pub fn binary() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("redotap")
}

impl Site {
    /// Serves the database. `settings` becomes `redotap.toml`, and what `set` sets overrides it.
    pub fn new(db: &Database, settings: &str) -> Self {
        let mut site = Self { db: db.clone(), dir: TempDir::new().unwrap(), variables: BTreeMap::new() };
        fs::write(site.path("redotap.toml"), settings).unwrap();
        redotap_oci::install(&site.path("client")).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        site.set("oracle.connect", format!("{}/{}", listener.local_addr().unwrap(), db.connector_service()));
        db.serve(listener);
        site.set("oracle.client_dir", site.path("client").display());
        site.set("oracle.user", db.connector_user()).set("oracle.password", PASSWORD);
        site.set("capture.include", "APP.*").set("http.listen", "127.0.0.1:0");
        if let Topology::Cdb(pdbs) = db.options().topology {
            site.set("oracle.pdbs", pdbs.join(","));
        }
        site
    }

    /// Gives later commands a setting, such as `kafka.bootstrap`, by its variable.
    pub fn set(&mut self, setting: &str, value: impl ToString) -> &mut Self {
        self.variables.insert(format!("REDOTAP_{}", setting.replace('.', "_").to_uppercase()), value.to_string());
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("REDOTAP_")) {
            command.env_remove(name);
        }
        command.args(arguments).envs(&self.variables).current_dir(&self.dir).stdin(Stdio::null());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.spawn(arguments).wait()
    }

    /// `redotap run`, once it is streaming.
    #[track_caller]
    pub fn start(&self) -> Process {
        let mut process = self.spawn(&["run"]);
        process.wait_for_state("streaming");
        process
    }
}

impl Outcome {
    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        self.success().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_fails(&self, code: i32, message: &str) {
        assert!(self.code == Some(code) && self.stderr.contains(message), "expected {code} and `{message}`: {self:#?}");
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let [out, err]: [File; 2] = [&stdout, &stderr].map(|file| file.reopen().unwrap());
        let child = command.stdout(out).stderr(err).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into()
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// By name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        wait_until("the process ends", || !self.is_running());
        Outcome { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.log() }
    }

    #[track_caller]
    pub fn terminate(self) -> Outcome {
        self.signal("TERM");
        self.wait()
    }

    /// Sends SIGKILL to a process that must not have ended by itself.
    #[track_caller]
    pub fn kill(mut self) {
        assert!(self.is_running(), "the process had ended");
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        wait_until(what, || !self.is_running() || condition(self));
        assert!(self.is_running(), "the process ended while waiting until {what}");
    }

    /// Where it serves HTTP, such as `http://127.0.0.1:4000`.
    #[track_caller]
    pub fn url(&self) -> String {
        let find = || {
            let log = self.log();
            let (_, rest) = log.split_once("serving HTTP on ")?;
            Some(rest.split_once(['\n', '"', ' '])?.0.to_owned())
        };
        wait_until("HTTP is served", || find().is_some() || self.log().contains("error: "));
        find().expect("HTTP is served")
    }

    /// The status and the body. The status is 0 if there is no answer.
    pub fn get(&self, path: &str) -> (u16, String) {
        let address = self.url().replace("http://", "");
        let ask = || -> std::io::Result<String> {
            let mut stream = std::net::TcpStream::connect(&address)?;
            std::io::Write::write_all(
                &mut stream,
                format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes(),
            )?;
            std::io::read_to_string(stream)
        };
        let answer = ask().unwrap_or_default();
        let status = answer.split(' ').nth(1).map_or(0, |status| status.parse().unwrap());
        (status, answer.split_once("\r\n\r\n").unwrap_or_default().1.into())
    }

    /// The body of `/offsets`.
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.get("/offsets").1).unwrap_or_default()
    }

    /// The sum of the samples whose name and labels begin so.
    pub fn metric(&self, prefix: &str) -> f64 {
        let (_, text) = self.get("/metrics");
        let samples: Vec<_> = text.lines().filter(|line| line.starts_with(prefix)).collect();
        assert!(!samples.is_empty(), "there is no metric {prefix}");
        samples.iter().map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn wait_for_state(&mut self, state: &str) {
        self.wait_for_report(&format!("the state is {state}"), |report| report["state"] == state);
    }

    /// Waits until everything committed so far is in Kafka.
    #[track_caller]
    pub fn catch_up(&mut self, db: &Database) {
        let target = db.current_scn();
        self.wait_for_report("the connector has caught up", |report| {
            let scn = report["database_scn"].as_str().map(|scn| scn.parse::<u64>().unwrap());
            let known = scn.zip(report["lag_scn"].as_u64());
            report["state"] == "streaming"
                && report["tasks"] == serde_json::json!([])
                && known.is_some_and(|(now, lag)| now - lag >= target)
        });
    }

    /// Fails at once if the connector has stopped instead.
    #[track_caller]
    pub fn wait_for_report(&mut self, what: &str, condition: impl Fn(&Value) -> bool) {
        self.wait_until(what, |process| {
            let report = process.report();
            let is_met = condition(&report);
            assert!(is_met || report["state"] != "stopped", "the connector has stopped: {}", report["problem"]);
            is_met
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
        if std::thread::panicking() {
            eprintln!("--- the log of process {}:\n{}", self.id(), self.log());
        }
    }
}
