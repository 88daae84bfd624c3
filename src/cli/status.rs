//! `redotap status`

use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use humantime_serde::re::humantime::format_duration;
use jiff::Timestamp;

use super::remote::Address;
use super::{Settings, print};
use crate::error::{Result, Stage};
use crate::monitor;

const UNKNOWN: &str = "unknown";

#[derive(Args)]
#[command(after_help = "It exits with 1 if the connector is retrying, has stopped or does not answer.")]
pub struct Status {
    /// Print one JSON object instead
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    settings: Settings,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let status: monitor::Status = self.address.open(&self.settings.load()?)?.get("status")?;
        if self.json {
            print(serde_json::json!(status))?;
        } else {
            print([summary(&status), details(&status)].concat().trim_end())?;
        }
        match status.cause {
            Some(_) => Err(Stage::Output.stop("the connector is not streaming")),
            None => Ok(()),
        }
    }
}

fn summary(status: &monitor::Status) -> String {
    let report = &status.report;
    let stages = status.stage_lag_seconds.map_or(String::new(), |stages| {
        format!(" (mining {}, buffer {}, Kafka {})", time(stages.mining), time(stages.buffer), time(stages.kafka))
    });
    let editions = report.default_editions.iter().map(|(container, name)| format!("{container} {name}").trim().into());
    let facts = [
        ("state", Some(report.state.to_string())),
        ("cause", status.cause.clone()),
        ("remedy", status.remedy.clone()),
        ("position", report.position.as_ref().map(|at| format!("{} at SCN {}", at.database.name, at.delivered.scn))),
        ("lag", report.lag_seconds.map(|lag| time(lag) + &stages)),
        ("redo backlog", status.redo_backlog_bytes.map(|bytes| ByteSize(bytes).to_string())),
        ("redo headroom", status.redo_headroom_seconds.map(time)),
        ("undo headroom", status.undo_headroom_seconds.map(time)),
        ("edition", editions.reduce(|all: String, next| all + ", " + &next)),
    ];
    let line = |(name, value): (&str, Option<String>)| {
        let lines = Vec::from_iter(value?.lines().map(printable));
        Some(format!("{name:15}{}\n", lines.join(&format!("\n{:15}", ""))))
    };
    facts.into_iter().filter_map(line).collect()
}

fn details(status: &monitor::Status) -> String {
    let tasks = status.report.tasks.iter().map(|task| {
        let of = task.estimated_rows.map_or(String::new(), |all| format!(" of about {all}"));
        let left = task.seconds_left.map_or(UNKNOWN.into(), time);
        [task.table.clone(), task.kind.to_string(), format!("{}{of}", task.rows), left]
    });
    let tables = status.tables.iter().map(|table| {
        let [loaded, inserts, updates, deletes, truncates] =
            [table.loaded, table.inserts, table.updates, table.deletes, table.truncates].map(|count| count.to_string());
        [table.name.clone(), loaded, inserts, updates, deletes, truncates]
    });
    let open = &status.open_transactions;
    let transactions = open
        .listed
        .iter()
        .map(|open| [open.xid.clone(), open.user.clone(), time(open.age_seconds), ByteSize(open.bytes).to_string()]);
    let ddl = status.recent_ddl.iter().map(|ddl| {
        let at = Timestamp::from_millisecond(ddl.ts_ms).map_or(UNKNOWN.into(), |at| format!("{at:.0}"));
        let statement = ddl.statement.as_ref().unwrap_or(&ddl.kind);
        [at, ddl.object.clone(), ddl.edition.clone().unwrap_or_default(), statement.clone()]
    });
    [
        columns(["LOAD OR REPAIR", "KIND", "ROWS", "TIME LEFT"], tasks),
        columns(["TABLE", "LOADED", "INSERTS", "UPDATES", "DELETES", "TRUNCATES"], tables),
        columns([&format!("OPEN TRANSACTIONS ({})", open.count), "USER", "AGE", "SIZE"], transactions),
        columns(["RECENT DDL", "OBJECT", "EDITION", "STATEMENT"], ddl),
    ]
    .concat()
}

/// Nothing if there are no rows.
fn columns<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut lines = vec![headings.map(String::from)];
    lines.extend(rows.map(|row| row.map(|cell| printable(&cell))));
    let widths: [_; N] = std::array::from_fn(|at| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0));
    let aligned = lines.iter().map(|line| {
        let padded: String = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    });
    if lines.len() > 1 { format!("\n{}", aligned.collect::<String>()) } else { String::new() }
}

/// A quoted name can hold anything, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

fn time(seconds: f64) -> String {
    if seconds < 60.0 {
        format!("{seconds:.1}s")
    } else {
        format_duration(Duration::from_secs(seconds as u64)).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_names_stay_text() {
        let rows = [["É\x1b[2J".into(), "1".into()], ["B".into(), "22".into()]];
        assert_eq!(columns(["TABLE", "N"], rows.into_iter()), "\nTABLE       N\nÉ\\u{1b}[2J  1\nB           22\n");
    }
}
