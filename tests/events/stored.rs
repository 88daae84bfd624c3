//! Records as each released format stores them. A sample is never changed: a new format gets new ones.

use redotap::kafka::{Checkpoint, HistoryRecord, Stored};
use serde_json::Value;

/// Each line of the file holds a record's bytes in hex, and all that they say.
fn assert_opens_whole<R: Stored>(samples: &str) {
    assert!(!samples.is_empty());
    for line in samples.lines() {
        let sample: Value = line.parse().unwrap();
        let bytes = const_hex::decode(sample["bytes"].as_str().unwrap()).unwrap();
        let written = serde_json::from_value::<R>(sample["record"].clone()).unwrap().encode(1).unwrap();
        assert_eq!(const_hex::encode(written), sample["bytes"], "a change of the format needs a new number");
        assert_eq!(serde_json::to_value(R::decode(&bytes).unwrap()).unwrap(), sample["record"]);
        assert!(R::decode(&bytes[..bytes.len() / 2]).is_err());
    }
}

#[test]
fn positions_of_format_1() {
    assert_opens_whole::<Checkpoint>(include_str!("stored/position-1.jsonl"));
}

#[test]
fn schema_history_of_format_1() {
    assert_opens_whole::<HistoryRecord>(include_str!("stored/schema-history-1.jsonl"));
}
