//! `redotap check`

use std::sync::Arc;

use clap::Args;
use serde_json::json;

use super::{Settings, print};
use crate::check::{self, Finding, Severity};
use crate::error::{Result, Stage};
use crate::oracle::{Connect, Driver};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    settings: Settings,
    /// Print one JSON object instead
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let config = self.settings.load()?;
        let mut findings = std::thread::scope(|scope| {
            let kafka = scope
                .spawn(|| config.require_kafka().map_or_else(|error| vec![error.into()], |()| check::kafka(&config)));
            let driver = config.require_oracle().and_then(|()| Driver::new(&config.oracle));
            let oracle = driver.and_then(|driver| check::oracle(&(Arc::new(driver) as Arc<dyn Connect>), &config));
            let mut findings = oracle.unwrap_or_else(|error| vec![error.into()]);
            findings.extend(
                check::registry(&config).into_iter().chain(kafka.join().expect("checking Kafka does not panic")),
            );
            findings
        });
        findings.sort_by_key(|finding| finding.severity);
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        if self.json {
            print(json!({"ready": errors == 0, "findings": findings, "script": check::script(&findings)}))?;
        } else {
            report(&findings, errors)?;
        }
        if errors == 0 { Ok(()) } else { Err(Stage::Oracle.stop(format!("not ready: {errors} to put right"))) }
    }
}

fn report(findings: &[Finding], errors: usize) -> Result<()> {
    for finding in findings {
        print(format!("{} {finding}", if finding.severity == Severity::Error { "error:  " } else { "warning:" }))?;
    }
    let script = check::script(findings);
    if !script.is_empty() {
        print(format!("\n-- For a DBA to run, connected to the same service:\n{script}\n"))?;
    }
    if errors == 0 { print("ready") } else { Ok(()) }
}
