//! Log switches, archiving, threads that come and go, and the redo that no user writes.

use std::sync::Arc;

use super::{Archive, Body, Build, LogId, Origin, Record, Xid};
use crate::engine::{Context, Engine, Stamp};
use crate::error::{Result, fail};
use crate::{LogSize, Scn};

impl Engine {
    pub fn switch_if_full(&mut self, thread: u32) {
        let log = self.redo.current(thread);
        let is_full = match self.options.log_size {
            LogSize::Bytes(bytes) => log.bytes >= bytes,
            LogSize::Records(records) => log.records >= records,
        };
        if is_full {
            self.switch_log(thread);
        }
    }

    pub fn switch_all_logs(&mut self) {
        for thread in self.redo.open_threads() {
            self.switch_log(thread);
        }
    }

    pub fn switch_log(&mut self, thread: u32) {
        if self.redo.thread(thread).is_open {
            let stamp = self.end_log(thread);
            self.begin_log(thread, stamp);
        }
    }

    /// Writes all that the thread holds back, and ends its current log.
    fn end_log(&mut self, thread: u32) -> Stamp {
        let is_lagging = self.redo.thread(thread).unwritten.is_some();
        self.redo.set_lagging(thread, false);
        let writers = self.transactions.iter().filter(|(_, transaction)| transaction.thread == thread);
        for session in writers.map(|(session, _)| *session).collect::<Vec<_>>() {
            self.flush_strand(session);
        }
        self.redo.set_lagging(thread, is_lagging);
        let stamp = self.clock.tick();
        let log = self.redo.current(thread);
        log.next = Some(stamp);
        let id = log.id;
        if !self.redo.is_archiver_held {
            self.archive(id);
        }
        stamp
    }

    fn begin_log(&mut self, thread: u32, stamp: Stamp) {
        // However slow the archiver is, a group is not reused before it is archived.
        if let Some(reused) = *self.redo.next_group(thread) {
            self.archive(reused);
        }
        self.redo.begin_log(thread, &stamp);
        if !self.options.keep_history {
            let oldest = self
                .redo
                .thread(thread)
                .sequence
                .saturating_sub(self.options.kept_logs.max(self.options.online_groups));
            self.redo.logs.retain(|id, _| id.thread != thread || id.sequence >= oldest);
        }
    }

    fn archive(&mut self, id: LogId) {
        let log = self.redo.logs.get_mut(&id).expect("an online log exists");
        if log.copies.is_empty() && log.next.is_some() && self.options.archive_log_mode {
            log.copies = vec![Archive::Available; self.options.archive_destinations as usize];
        }
    }

    pub fn hold_archiver(&mut self, is_held: bool) {
        self.redo.is_archiver_held = is_held;
        if !is_held {
            for (_, id) in self.redo.online().collect::<Vec<_>>() {
                self.archive(id);
            }
        }
    }

    pub fn purge_archives(&mut self, before: Scn) {
        for log in self.redo.logs.values_mut().filter(|log| log.next_scn() <= before) {
            log.copies.fill(Archive::Deleted);
        }
    }

    pub fn overwrite(&mut self, id: LogId) {
        while self.redo.is_online(id) && self.redo.thread(id.thread).is_open {
            self.switch_log(id.thread);
        }
    }

    pub fn close_thread(&mut self, number: u32) {
        if self.redo.thread(number).is_open {
            self.kill_sessions(|link| link.thread == number);
            self.end_log(number);
            self.redo.thread_mut(number).is_open = false;
        }
    }

    /// The thread's next log starts now, which leaves a gap in its SCNs.
    pub fn open_thread(&mut self, number: u32) {
        if !self.redo.thread(number).is_open {
            let stamp = self.clock.tick();
            self.begin_log(number, stamp);
            let thread = self.redo.thread_mut(number);
            (thread.is_open, thread.last_redo) = (true, stamp);
            if thread.enabled == "DISABLED" {
                (thread.enabled, thread.opened) = ("PUBLIC", stamp);
            }
        }
    }

    fn write_unowned(&mut self, thread: u32, container: usize, xid: Xid, body: Body) {
        let began = self.clock.tick();
        let origin = Arc::new(Origin { container, xid, began, user: "UNKNOWN".into() });
        self.redo.append(thread, Record::new(began, origin, body, false));
    }

    pub fn write_stray_rows(&mut self, thread: u32, container: usize) {
        self.write_unowned(thread, container, Xid::default(), Body::Start { is_ddl: false });
        let xid = self.containers[container].begin_transaction();
        self.write_unowned(thread, container, xid, Body::EmptyCommit);
        self.containers[container].end_transaction(xid);
    }

    /// Moves every thread's last redo on. Most background redo gives no LogMiner row.
    pub fn write_background_redo(&mut self) {
        let mut writing = self.redo.open_threads();
        writing.retain(|thread| self.redo.thread(*thread).unwritten.is_none());
        for &thread in &writing {
            if self.redo.thread(thread).is_busy {
                self.write_unowned(thread, 0, Xid::default(), Body::Internal);
            }
        }
        let stamp = self.clock.tick();
        for number in writing {
            let thread = self.redo.thread_mut(number);
            (thread.is_busy, thread.last_redo) = (false, stamp);
        }
    }

    pub fn build_dictionary(&mut self, context: &Context) -> Result<()> {
        if !self.options.archive_log_mode {
            return fail(1325, "archive log mode must be enabled to build into the logstream");
        }
        if self.supplements(0).next().is_none() {
            return fail(1354, "Supplemental log data must be added to run this command");
        }
        self.counters.dictionary_builds += 1;
        self.containers[context.container].builds.push(self.clock.scn);
        // Inside a PDB the call succeeds and flags no log.
        if context.container > 0 {
            return Ok(());
        }
        let thread = context.thread;
        self.switch_log(thread);
        let scn = self.clock.tick().scn;
        let first = self.redo.current(thread);
        first.dictionary_begin = true;
        let begin = first.id;
        for _ in 1..self.options.dictionary_logs {
            self.switch_log(thread);
        }
        let last = self.redo.current(thread);
        last.dictionary_end = true;
        let end = last.id;
        self.switch_log(thread);
        self.redo.builds.push(Build { scn, begin, end });
        Ok(())
    }
}
