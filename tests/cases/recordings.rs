//! Every recording, through `redotap replay`.

use std::path::Path;

use serde_json::Value;

use crate::binary::{json_lines, redotap};
use crate::check_files;

const EXPECTED: &str = ".expected.jsonl";

/// These give one table name another key. That prints, but a topic refuses it.
const KEY_CHANGES: &[&str] = &["ddl-export-style-and-late-key", "ddl-rename-and-recreate"];

struct Case {
    recording: String,
    changes: Vec<Value>,
    /// A word of the message that it must stop with.
    error: Option<String>,
}

impl Case {
    fn read(expected: &Path) -> Self {
        let mut changes = json_lines(&std::fs::read_to_string(expected).unwrap());
        let error = changes.pop_if(|last| last.get("error").is_some());
        Self {
            recording: expected.to_string_lossy().replace(EXPECTED, ".jsonl"),
            changes,
            error: error.map(|line| line["error"].as_str().unwrap().to_lowercase()),
        }
    }
}

/// Plays each recording as `rewrite` gives each of its rows.
fn check_recordings(rewrite: impl Fn(Value) -> Vec<Value>) {
    check_files("recordings", EXPECTED, |path| {
        let case = Case::read(path);
        let rows = json_lines(&std::fs::read_to_string(&case.recording).unwrap());
        let lines: String = rows.into_iter().flat_map(&rewrite).map(|row| format!("{row}\n")).collect();
        let outcome = redotap(&["replay", "rows.jsonl"]).file("rows.jsonl", lines).run();
        let (printed, mut failures) = (outcome.changes(), vec![]);
        let message = outcome.stderr.to_lowercase();
        let ends_well = match &case.error {
            Some(word) => outcome.status == Some(1) && message.contains(word),
            None => outcome.status == Some(0),
        };
        if !ends_well {
            failures.push(format!("expected the error {:?}, got status {:?}: {message}", case.error, outcome.status));
        }
        let differs = |(expected, got): &(&Value, &Value)| {
            expected.as_object().unwrap().iter().any(|(field, value)| got[field] != *value)
        };
        if let Some((expected, got)) = case.changes.iter().zip(&printed).find(differs) {
            failures.push(format!("expected {expected}, got {got}"));
        } else if printed.len() != case.changes.len() {
            failures.push(format!("expected {} changes, got {}", case.changes.len(), printed.len()));
        }
        failures
    });
}

#[test]
fn each_recording_prints_its_expected_changes() {
    check_recordings(|row| vec![row]);
}

#[test]
fn it_does_not_matter_where_a_statement_is_cut() {
    check_recordings(|row| {
        let text: Vec<char> = row["SQL_REDO"].as_str().unwrap_or_default().chars().collect();
        let piece = |text: String, is_continued: Value| {
            let mut piece = row.clone();
            (piece["SQL_REDO"], piece["CSF"]) = (text.into(), is_continued);
            piece
        };
        let pieces = text.chunks(61).map(|chunk| piece(chunk.iter().collect(), 1.into()));
        pieces.chain([piece(String::new(), row["CSF"].clone())]).collect()
    });
}

#[test]
fn it_does_not_matter_whether_undo_rows_have_a_text_or_a_whole_xid() {
    check_recordings(|mut row| {
        if row["ROLLBACK"] == 1 {
            row["XID"] = format!("{}FFFFFFFF", &row["XID"].as_str().unwrap()[..8]).into();
            row["SQL_REDO"] = Value::Null;
        }
        vec![row]
    });
}

#[test]
fn each_recording_has_its_expected_file() {
    check_files("recordings", ".jsonl", |path| {
        let is_paired = path.to_string_lossy().ends_with(EXPECTED) || path.with_extension(&EXPECTED[1..]).exists();
        if is_paired { vec![] } else { vec!["it has none".into()] }
    });
}

#[test]
fn each_recording_encodes_to_as_many_events() {
    check_files("recordings", EXPECTED, |path| {
        let case = Case::read(path);
        let outcome = redotap(&["replay", "--dry-run", &case.recording]).run();
        let events = outcome.changes().last().and_then(|summary| summary["events"].as_u64());
        let expected = case.error.is_none().then_some(case.changes.len() as u64);
        let changes_key = KEY_CHANGES.iter().any(|name| case.recording.ends_with(&format!("/{name}.jsonl")));
        let is_right = if changes_key { outcome.stderr.contains("its topic is keyed by") } else { events == expected };
        if is_right { vec![] } else { vec![format!("{events:?} events: {}", outcome.stderr)] }
    });
}
