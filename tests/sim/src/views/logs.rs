//! The views of threads, logs and the LogMiner session.

use super::{ViewRow, yes_no};
use crate::query::Planner;
use crate::redo::{Archive, Log, Redo};
use crate::{Fault, LogSize};

impl Planner<'_> {
    pub(super) fn log_view(self, name: &str) -> Option<Vec<ViewRow>> {
        let groups = self.engine.redo.threads.iter().flat_map(|thread| &thread.groups);
        Some(match name {
            "V$THREAD" => self.threads(),
            "V$LOG" => self.online_logs(),
            "V$LOGFILE" => groups
                .map(|(group, _)| {
                    row! {
                        "GROUP#": *group, "TYPE": "ONLINE", "MEMBER": Redo::member_name(*group),
                        "IS_RECOVERY_DEST_FILE": "NO", "CON_ID": 0,
                    }
                })
                .collect(),
            "V$ARCHIVED_LOG" => self.archived_logs(),
            "V$ARCHIVE_DEST_STATUS" => (1..=31)
                .map(|id| {
                    let is_used = id <= self.engine.options.archive_destinations;
                    row! {
                        "DEST_ID": id, "DEST_NAME": format!("LOG_ARCHIVE_DEST_{id}"),
                        "STATUS": if is_used { "VALID" } else { "INACTIVE" }, "TYPE": "LOCAL",
                        "DESTINATION": is_used.then(|| format!("/u0{id}/archive")), "CON_ID": 0,
                    }
                })
                .collect(),
            "V$LOGMNR_LOGS" => self.miner_logs(),
            "V$LOGMNR_PARAMETERS" => self
                .context
                .miner
                .window
                .iter()
                .map(|window| {
                    row! {
                        "START_SCN": window.range.start, "REQUIRED_START_SCN": window.required_start,
                        "END_SCN": window.range.end, "OPTIONS": window.options, "STATUS": 0, "CON_ID": 0,
                    }
                })
                .collect(),
            _ => return None,
        })
    }

    fn threads(self) -> Vec<ViewRow> {
        let redo = &self.engine.redo;
        redo.threads
            .iter()
            .map(|thread| {
                let held = thread.groups.iter().filter_map(|(group, id)| id.zip(Some(*group)));
                let (id, group) = held.max().expect("a thread has a log");
                let log = &redo.logs[&id];
                let checkpoint = log.next.unwrap_or(log.first);
                row! {
                    "THREAD#": thread.number, "STATUS": if thread.is_open { "OPEN" } else { "CLOSED" },
                    "ENABLED": thread.enabled, "GROUPS": thread.groups.len(),
                    "INSTANCE": format!("ORCL{}", thread.number), "OPEN_TIME": thread.opened.time,
                    "CURRENT_GROUP#": group, "SEQUENCE#": thread.sequence,
                    "CHECKPOINT_CHANGE#": checkpoint.scn, "CHECKPOINT_TIME": checkpoint.time,
                    "ENABLE_CHANGE#": thread.opened.scn, "ENABLE_TIME": thread.opened.time,
                    "DISABLE_CHANGE#": if thread.enabled == "DISABLED" { checkpoint.scn } else { 0 },
                    "LAST_REDO_SEQUENCE#": thread.sequence, "LAST_REDO_BLOCK": log.blocks(),
                    "LAST_REDO_CHANGE#": thread.last_redo.scn, "LAST_REDO_TIME": thread.last_redo.time,
                    "CON_ID": 0,
                }
            })
            .collect()
    }

    fn online_logs(self) -> Vec<ViewRow> {
        let redo = &self.engine.redo;
        let bytes = match self.engine.options.log_size {
            LogSize::Bytes(bytes) => bytes,
            LogSize::Records(records) => 512 * records as u64,
        };
        let hides_current = matches!(self.engine.faults.active, Some(Fault::NoCurrentLog));
        let groups =
            redo.threads.iter().flat_map(|thread| thread.groups.iter().map(|(group, id)| (thread.number, *group, *id)));
        groups
            .filter_map(|(thread, group, id)| {
                let mut row = row! {
                    "GROUP#": group, "THREAD#": thread, "BYTES": bytes, "BLOCKSIZE": 512, "MEMBERS": 1,
                    "CON_ID": 0,
                };
                row.extend(match id.map(|id| &redo.logs[&id]) {
                    Some(log) if log.next.is_none() && hides_current => return None,
                    Some(log) => row! {
                        "SEQUENCE#": log.id.sequence, "ARCHIVED": yes_no(!log.copies.is_empty()),
                        "STATUS": match log.next {
                            None => "CURRENT",
                            Some(_) if log.copies.is_empty() => "ACTIVE",
                            Some(_) => "INACTIVE",
                        },
                        "FIRST_CHANGE#": log.first.scn, "FIRST_TIME": log.first.time,
                        "NEXT_CHANGE#": log.next_scn(), "NEXT_TIME": log.next.map(|next| next.time),
                    },
                    None => row! {
                        "SEQUENCE#": 0, "ARCHIVED": "YES", "STATUS": "UNUSED", "FIRST_CHANGE#": 0,
                        "NEXT_CHANGE#": 0,
                    },
                });
                Some(row)
            })
            .collect()
    }

    fn archived_logs(self) -> Vec<ViewRow> {
        let redo = &self.engine.redo;
        let is_late = |log: &Log| {
            matches!(self.engine.faults.active, Some(Fault::LateArchiveRow))
                && log.id.sequence + 1 == redo.thread(log.id.thread).sequence
        };
        let copies = redo
            .logs
            .values()
            .filter(|log| !is_late(log))
            .flat_map(|log| (1..).zip(&log.copies).map(move |copy| (log, copy)));
        copies
            .zip(1..)
            .map(|((log, (destination, copy)), record)| {
                let (is_deleted, ended) = (*copy == Archive::Deleted, log.next.map(|next| next.time));
                row! {
                    "RECID": record, "NAME": (!is_deleted).then(|| log.id.archive_name(destination)),
                    "DEST_ID": destination, "THREAD#": log.id.thread, "SEQUENCE#": log.id.sequence,
                    "RESETLOGS_CHANGE#": log.id.incarnation, "RESETLOGS_ID": log.id.incarnation as u32,
                    "FIRST_CHANGE#": log.first.scn, "FIRST_TIME": log.first.time,
                    "NEXT_CHANGE#": log.next_scn(), "NEXT_TIME": ended, "COMPLETION_TIME": ended,
                    "BLOCKS": log.blocks(), "BLOCK_SIZE": 512, "STANDBY_DEST": "NO", "ARCHIVED": "YES",
                    "APPLIED": "NO", "DELETED": yes_no(is_deleted),
                    "STATUS": if is_deleted { "D" } else { "A" },
                    "DICTIONARY_BEGIN": yes_no(log.dictionary_begin),
                    "DICTIONARY_END": yes_no(log.dictionary_end), "CON_ID": 0,
                }
            })
            .collect()
    }

    fn miner_logs(self) -> Vec<ViewRow> {
        let (redo, miner) = (&self.engine.redo, &self.context.miner);
        let describe = |log: &Log| {
            row! {
                "DB_ID": self.engine.dbid, "DB_NAME": "ORCL", "RESET_SCN": log.id.incarnation,
                "THREAD_ID": log.id.thread, "THREAD_SQN": log.id.sequence, "LOW_SCN": log.first.scn,
                "LOW_TIME": log.first.time, "NEXT_SCN": log.next_scn(),
                "HIGH_TIME": log.next.map(|next| next.time),
                "DICTIONARY_BEGIN": yes_no(log.dictionary_begin),
                "DICTIONARY_END": yes_no(log.dictionary_end), "BLOCKSIZE": 512,
                "FILESIZE": 512 * log.blocks(), "CON_ID": 0,
            }
        };
        let listed = miner.files.iter().filter_map(|file| {
            let log = redo.logs.get(&file.log)?;
            let status = match miner.window {
                Some(window) if !log.overlaps(window.required_start, window.range.end) => 2,
                Some(window) if log.first.scn <= window.required_start => 1,
                _ => 0,
            };
            let kind = if file.destination.is_some() { "ARCHIVED" } else { "ONLINE" };
            Some([describe(log), row! { "FILENAME": file.name.as_str(), "TYPE": kind, "STATUS": status }].concat())
        });
        let missing = miner.holes(redo).into_iter().map(|log| {
            let name =
                format!("Missing log file for thread number {}, sequence number {}", log.id.thread, log.id.sequence);
            [describe(log), row! { "FILENAME": name, "INFO": "MISSING_LOGFILE", "STATUS": 4 }].concat()
        });
        listed.chain(missing).collect()
    }
}
