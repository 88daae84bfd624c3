//! Kafka and the schema registry. Nothing is created, and a running connector is not disturbed.

use super::Finding;
use crate::config::Config;
use crate::error::Result;
use crate::kafka::{InternalTopics, KafkaSink, Sink, State};
use crate::registry::Client;

pub fn kafka(config: &Config) -> Vec<Finding> {
    let mut findings = vec![];
    if let Err(error) = examine(config, &mut findings) {
        findings.push(error.about(&config.kafka.bootstrap).into());
    }
    findings
}

fn examine(config: &Config, findings: &mut Vec<Finding>) -> Result<()> {
    let topics = InternalTopics::of(&config.kafka);
    let mut sink = KafkaSink::new(&config.kafka, &format!("{}-check", config.kafka.topic_prefix))?;
    let mut replicas = config.kafka.replicas.map_or(sink.brokers()?.min(3), |replicas| replicas.get().into());
    for spec in topics.specs() {
        let outcome = sink.describe(&spec.name).and_then(|facts| match facts {
            None => sink.create_topic(&spec, true),
            Some(facts) => {
                replicas = replicas.min(facts.replicas);
                let is_unclean =
                    facts.config.get("unclean.leader.election.enable").is_some_and(|value| value == "true");
                if is_unclean || facts.replicas >= 3 && facts.number("min.insync.replicas") < Some(2) {
                    let finding =
                        Finding::warning(format!("topic {} can lose committed records when a broker fails", spec.name));
                    findings
                        .push(finding.remedy("Set its min.insync.replicas=2 and unclean.leader.election.enable=false"));
                }
                topics.check(&spec.name, &facts)
            }
        });
        findings.extend(outcome.err().map(Finding::from));
    }
    if replicas < 3 {
        findings.push(Finding::warning(format!(
            "topics have {replicas} of the 3 replicas that surviving the loss of a broker takes"
        )));
    }
    findings.extend(sink.fence().err().map(Finding::from));
    // A running writer adds to the history between the two reads, so only a loss is looked for.
    let state = State::peek(&mut sink, &topics)?;
    if state.checkpoint.as_ref().is_none_or(|checkpoint| checkpoint.history_records > state.history_records) {
        state.check_complete(&topics)?;
    }
    Ok(())
}

pub fn registry(config: &Config) -> Option<Finding> {
    let url = config.registry.url.as_ref()?;
    Client::new(url, &config.registry).and_then(|client| client.probe()).err().map(Finding::from)
}
