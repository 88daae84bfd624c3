//! Debezium's stored offset, in and out.
//!
//! Its `scn` is where mining restarts, exclusive. Its `commit_scn` says for each redo thread which commits were
//! delivered. `txId` and `txSeq` name the last record that it wrote.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::config::read_text;
use crate::error::{Error, Result, Stage};
use crate::kafka::{Checkpoint, Inherited};
use crate::model::{Scn, TaskKind, Xid};

/// Where Debezium stopped.
#[derive(Debug, PartialEq)]
pub struct Handover {
    /// Inclusive.
    pub restart_scn: Scn,
    /// Every commit up to it has been dealt with.
    pub start_scn: Scn,
    pub commits: Vec<Inherited>,
    pub last_record: Option<(Xid, u64)>,
}

impl Handover {
    /// The answer of Connect's `GET /connectors/NAME/offsets`, or just the offset as its topic holds it.
    pub fn read(path: &Path, prefix: &str) -> Result<Self> {
        let json = serde_json::from_str(&read_text(path)?).map_err(|error| Stage::Config.stop(error));
        json.and_then(|json| Self::of(&json, prefix)).map_err(|error| error.about(path.display()))
    }

    fn of(json: &Value, prefix: &str) -> Result<Self> {
        let offset = match json["offsets"].as_array() {
            Some(entries) => {
                entries.iter().find(|entry| entry["partition"]["server"] == prefix).map(|entry| &entry["offset"])
            }
            None => Some(json),
        };
        let offset = offset.ok_or_else(|| Stage::Config.stop(format!("it holds no offset of the server {prefix}")))?;
        require_streaming(offset)?;
        let text = |name: &str| match &offset[name] {
            Value::Null => String::new(),
            value => value.as_str().map_or(value.to_string(), String::from),
        };
        let items = |name| Vec::from_iter(text(name).split(',').filter(|item| !item.is_empty()).map(String::from));
        let scn: Scn = text("scn").parse().map_err(|_| unreadable("scn"))?;
        let snapshot_scn =
            items("snapshot_scn").first().map_or(Ok(scn), |it| it.parse()).map_err(|_| unreadable("snapshot_scn"))?;
        let commits: Option<Vec<_>> = items("commit_scn").iter().map(|item| thread_commits(item)).collect();
        let commits = commits.ok_or_else(|| unreadable("commit_scn"))?;
        let pending: Option<Vec<Scn>> =
            items("snapshot_pending_tx").iter().map(|item| item.split_once(':')?.1.parse().ok()).collect();
        let pending = pending.ok_or_else(|| unreadable("snapshot_pending_tx"))?;
        // Those transactions matter only until Debezium's own mining has passed the snapshot.
        let restart_scn = pending.into_iter().filter(|_| scn <= snapshot_scn).fold(scn.next(), Scn::min);
        let passed = commits.iter().map(|thread| thread.scn.previous()).min().unwrap_or(scn);
        let last_record = text("txId").parse().ok().zip(text("txSeq").parse().ok());
        Ok(Self { restart_scn, start_scn: passed.max(scn).max(snapshot_scn), commits, last_record })
    }
}

fn require_streaming(offset: &Value) -> Result<()> {
    let is_set =
        |name: &str| ![json!(null), json!(false), json!("false"), json!(""), json!("[]")].contains(&offset[name]);
    let is_loading = is_set("snapshot") && offset["snapshot"] != "INCREMENTAL" && !is_set("snapshot_completed");
    if is_loading || is_set("incremental_snapshot_collections") {
        let problem = "Debezium has not finished a snapshot, so the topics lack rows";
        Err(Stage::Config.stop(problem).with_remedy("Let it finish, stop it, and read its offset again"))
    } else if is_set("lcr_position") || is_set("scn_idx") {
        Err(Stage::Config
            .stop("it is an offset of XStream or OpenLogReplicator, and only LogMiner's can be taken over"))
    } else {
        Ok(())
    }
}

/// `SCN:THREAD:XID-XID`, or one of the older forms.
fn thread_commits(text: &str) -> Option<Inherited> {
    let (scn, thread, xids) = match Vec::from_iter(text.split(':'))[..] {
        [scn] => (scn, "1", ""),
        [scn, thread, xids] => (scn, thread, xids),
        [scn, _, _, thread] => (scn, thread, ""),
        _ => return None,
    };
    let xids = xids.split('-').filter(|xid| !xid.is_empty()).map(|xid| xid.parse().ok()).collect::<Option<_>>()?;
    Some(Inherited { thread: thread.parse().ok()?, scn: scn.parse().ok()?, xids })
}

fn unreadable(name: &str) -> Error {
    Stage::Config.stop(format!("it has no `{name}` as Debezium's Oracle connector writes it"))
}

/// The body for Connect's `PATCH /connectors/NAME/offsets`. A transaction that is delivered in part comes again.
pub fn export(checkpoint: &Checkpoint, prefix: &str) -> Result<Value> {
    let Checkpoint { position, tasks, inherited, .. } = checkpoint;
    if let Some(task) = tasks.iter().find(|task| task.kind != TaskKind::Correct) {
        return Err(Stage::Kafka
            .stop(format!("the {} of {} is not finished, and Debezium would not finish it", task.kind, task.table))
            .with_remedy("Let redotap run until `redotap status` shows no task"));
    }
    let scn = position.delivered.scn.next();
    let threads = position.delivered.threads.iter().map(|entry| entry.thread);
    let threads = threads.chain(position.beyond.iter().map(|it| it.thread)).chain(inherited.iter().map(|it| it.thread));
    let commits = |thread: u16| {
        let ours = position.beyond.iter().filter(|it| (it.thread, it.scn, it.events) == (thread, scn, None));
        let theirs = inherited.iter().find(|it| it.thread == thread && it.scn >= scn);
        let scn_at = theirs.map_or(scn, |it| it.scn);
        let xids = ours.filter(|_| scn_at == scn).map(|it| &it.xid).chain(theirs.iter().flat_map(|it| &it.xids));
        format!("{scn_at}:{thread}:{}", Vec::from_iter(BTreeSet::from_iter(xids.map(ToString::to_string))).join("-"))
    };
    let commits = Vec::from_iter(BTreeSet::from_iter(threads.chain([1])).into_iter().map(commits));
    let offset = json!({"scn": position.restart_scn.previous(), "commit_scn": commits.join(",")});
    Ok(json!({"offsets": [{"partition": {"server": prefix}, "offset": offset}]}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cursor, Position};

    fn read(offset: Value) -> (u64, u64, String) {
        let handover = Handover::of(&offset, "server").unwrap();
        let threads = handover.commits.iter().map(|it| format!("{}@{}+{}", it.thread, it.scn, it.xids.len()));
        (handover.restart_scn.0, handover.start_scn.0, Vec::from_iter(threads).join(" "))
    }

    #[test]
    fn each_form_of_offset_is_read() {
        let two_threads = "120:1:0a00000084030000-0b00000084030000,110:2:";
        assert_eq!(read(json!({"scn": "100", "commit_scn": two_threads})), (101, 109, "1@120+2 2@110+0".into()));
        assert_eq!(read(json!({"scn": 100, "commit_scn": 90})), (101, 100, "1@90+0".into()));
        assert_eq!(read(json!({"scn": "100", "commit_scn": "120:0x1.2.3:0:2"})), (101, 119, "2@120+0".into()));
        let after_snapshot = json!({
            "scn": "100", "snapshot": "INITIAL", "snapshot_completed": true, "snapshot_scn": "100",
            "snapshot_pending_tx": "0a00000084030000:80",
        });
        assert_eq!(read(after_snapshot), (80, 100, String::new()));
    }

    #[test]
    fn what_cannot_be_taken_over_is_refused() {
        for (offset, cause) in [
            (json!({"scn": "1", "snapshot": true, "snapshot_completed": false}), "not finished a snapshot"),
            (json!({"scn": "1", "snapshot": "INITIAL"}), "not finished a snapshot"),
            (json!({"scn": "1", "incremental_snapshot_collections": "[{}]"}), "not finished a snapshot"),
            (json!({"lcr_position": "00a1"}), "XStream"),
            (json!({"scn": "1", "scn_idx": 0}), "OpenLogReplicator"),
            (json!({"scn": "1", "commit_scn": "1:x:"}), "`commit_scn`"),
            (json!({"lsn": 1}), "`scn`"),
            (json!({"offsets": [{"partition": {"server": "other"}, "offset": {"scn": "1"}}]}), "no offset of"),
        ] {
            let error = Handover::of(&offset, "server").unwrap_err();
            assert!(error.message().contains(cause), "{offset}: {error}");
        }
    }

    #[test]
    fn an_offset_that_was_just_taken_over_is_exported_as_it_was() {
        let offset = json!({"scn": "100", "commit_scn": "120:1:0a00000084030000,110:2:"});
        let Handover { restart_scn, start_scn, commits, .. } = Handover::of(&offset, "server").unwrap();
        let position = Position { restart_scn, delivered: Cursor::at(start_scn), ..Position::default() };
        let exported = export(&Checkpoint { position, inherited: commits, ..Checkpoint::default() }, "server").unwrap();
        assert_eq!(exported["offsets"][0]["offset"], offset);
    }
}
