//! Faults that strike the connector's sessions, on demand or at random.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Engine;
use crate::error::{OraError, Result, raise};

/// A fault that strikes once. `statement` is matched as a part of the SQL text, in any case.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The next matching statement fails. Codes such as 3113 also end the session.
    Error { statement: String, code: u32 },
    /// The next matching query fails after `rows` rows, or at its end if it has fewer.
    FetchError { statement: String, rows: usize, code: u32 },
    /// The next matching statement takes this long, unless it times out or is cancelled.
    Hang { statement: String, duration: Duration },
    /// The next mining query that reads an online log has it overwritten after `rows` rows.
    OverwriteOnlineLog { rows: usize, silently: bool },
    /// Every log switches just before the next matching statement.
    SwitchBefore { statement: String },
    /// The next `V$LOG` query shows no current log.
    NoCurrentLog,
    /// Every log switches, and the next `V$ARCHIVED_LOG` query lacks the logs just archived.
    LateArchiveRow,
    /// The next `V$TRANSACTION` or `GV$TRANSACTION` query shows every `START_SCN` as 0.
    UnknownStartScn,
    /// Every connector session is lost now.
    Disconnect,
    /// Every connector session is lost now, and this many logins are refused.
    Outage { logins: u32 },
}

impl Fault {
    pub fn error(statement: &str, code: u32) -> Self {
        Self::Error { statement: statement.into(), code }
    }

    fn statement(&self) -> &str {
        match self {
            Self::Error { statement, .. }
            | Self::FetchError { statement, .. }
            | Self::Hang { statement, .. }
            | Self::SwitchBefore { statement } => statement,
            Self::NoCurrentLog => "V$LOG ",
            Self::UnknownStartScn => "V$TRANSACTION",
            Self::LateArchiveRow => "V$ARCHIVED_LOG",
            Self::OverwriteOnlineLog { .. } | Self::Disconnect | Self::Outage { .. } => "V$LOGMNR_CONTENTS",
        }
    }
}

/// What the connector's sessions have done.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// Attempts, whether or not they succeeded.
    pub logins: u64,
    pub wrong_passwords: u64,
    /// Statements; fetches do not count.
    pub calls: u64,
    pub dictionary_builds: u64,
    pub dictionary_loads: u64,
    pub mining_queries: u64,
    /// How often the log of each thread and sequence was read.
    pub log_scans: BTreeMap<(u32, u32), u64>,
    /// Faults that have struck, from `inject` and from `chaos`.
    pub faults: u64,
}

/// The end of a passing condition that chaos began.
enum Relief {
    Archiver,
    Lag(u32),
    Closed(u32),
    Quirks(crate::Quirks),
}

pub(crate) struct Faults {
    /// Apart from the engine's, so that the connector's calls do not change the workload.
    rng: fastrand::Rng,
    pending: Vec<Fault>,
    /// The fault that shapes the views of the running query.
    pub active: Option<Fault>,
    chaos_rate: f64,
    /// The one passing condition, and the connector calls that it has left.
    condition: Option<(u32, Relief)>,
    refused_logins: u32,
    pub is_down: bool,
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(!seed),
            pending: Vec::new(),
            active: None,
            chaos_rate: 0.0,
            condition: None,
            refused_logins: 0,
            is_down: false,
        }
    }

    pub fn admit(&mut self) -> Result<()> {
        let is_refused = self.is_down || self.refused_logins > 0;
        self.refused_logins = self.refused_logins.saturating_sub(1);
        if is_refused { raise(12541) } else { Ok(()) }
    }
}

impl Engine {
    pub fn inject(&mut self, fault: Fault) {
        match fault {
            Fault::Outage { logins } => self.faults.refused_logins = logins,
            Fault::Disconnect => {}
            _ => return self.faults.pending.push(fault),
        }
        self.counters.faults += 1;
        self.kill_sessions(|link| link.is_connector);
    }

    /// The fault, if any, that this connector statement meets.
    pub fn draw_fault(&mut self, sql: &str, reads_online_log: bool) -> Option<Fault> {
        self.stir_chaos();
        if self.faults.pending.is_empty() {
            return None;
        }
        let sql = sql.to_uppercase().replace('\n', " ") + " ";
        let position = self.faults.pending.iter().position(|fault| {
            sql.contains(&fault.statement().to_uppercase())
                && (reads_online_log || !matches!(fault, Fault::OverwriteOnlineLog { .. }))
        })?;
        self.counters.faults += 1;
        Some(self.faults.pending.remove(position))
    }

    /// Lets an error take its course: some end the session.
    pub fn suffer(&mut self, session: super::SessionId, code: u32) -> OraError {
        let error = OraError::numbered(code);
        if error.ends_session() {
            self.disconnect(session);
        }
        error
    }

    pub fn set_chaos(&mut self, rate: f64) {
        self.faults.chaos_rate = rate;
        if rate == 0.0 {
            self.faults.pending.clear();
            self.faults.refused_logins = 0;
            self.relieve();
        }
    }

    fn relieve(&mut self) {
        match self.faults.condition.take() {
            Some((_, Relief::Archiver)) => self.hold_archiver(false),
            Some((_, Relief::Lag(thread))) => self.redo.set_lagging(thread, false),
            Some((_, Relief::Closed(thread))) => self.open_thread(thread),
            Some((_, Relief::Quirks(quirks))) => self.options.quirks = quirks,
            None => {}
        }
    }

    fn stir_chaos(&mut self) {
        match &mut self.faults.condition {
            Some((0, _)) => self.relieve(),
            Some((calls, _)) => *calls -= 1,
            None => {}
        }
        let rng = &mut self.faults.rng;
        if rng.f64() >= self.faults.chaos_rate {
            return;
        }
        let (rows, mining) = (rng.usize(..20), "V$LOGMNR_CONTENTS".to_string());
        let fault = match rng.u32(..16) {
            0 => Fault::FetchError { statement: mining, rows, code: 3113 },
            1 => Fault::OverwriteOnlineLog { rows, silently: true },
            2 => Fault::OverwriteOnlineLog { rows, silently: false },
            3 | 4 => Fault::SwitchBefore {
                statement: ["V$LOG ", "V$ARCHIVED_LOG", "ADD_LOGFILE", "START_LOGMNR", &mining][rng.usize(..5)].into(),
            },
            5 => Fault::NoCurrentLog,
            6 => Fault::LateArchiveRow,
            7 => Fault::error("DBMS_LOGMNR_D.BUILD", 1327),
            8 => Fault::FetchError { statement: mining, rows, code: 4036 },
            9 => Fault::Outage { logins: rng.u32(..3) },
            10 => return self.lose_spare_archive(),
            _ => return self.begin_condition(),
        };
        // One of a kind, so that faults that wait for a rare statement do not pile up.
        if self.faults.pending.iter().all(|waiting| waiting.statement() != fault.statement()) {
            self.inject(fault);
        }
    }

    fn lose_spare_archive(&mut self) {
        let newest = self.redo.logs.values_mut().filter(|log| log.copies.len() > 1).max_by_key(|log| log.first.scn);
        if let Some(log) = newest.filter(|log| log.copies.iter().all(|copy| *copy == crate::redo::Archive::Available)) {
            log.copies[0] = crate::redo::Archive::Vanished;
            self.counters.faults += 1;
        }
    }

    fn begin_condition(&mut self) {
        if self.faults.condition.is_some() {
            return;
        }
        let rng = &mut self.faults.rng;
        let (calls, thread) = (rng.u32(5..40), rng.u32(1..=self.options.threads));
        let relief = match rng.u32(..4) {
            0 => {
                self.hold_archiver(true);
                Relief::Archiver
            }
            1 => {
                self.redo.set_lagging(thread, true);
                Relief::Lag(thread)
            }
            2 if thread > 1 && self.redo.thread(thread).is_open => {
                self.close_thread(thread);
                Relief::Closed(thread)
            }
            _ => {
                let calm = self.options.quirks.clone();
                self.options.quirks =
                    crate::Quirks { partial_xids: 0.5, phantom_rollbacks: 0.5, stray_rows: 0.2, ..calm };
                Relief::Quirks(calm)
            }
        };
        self.counters.faults += 1;
        self.faults.condition = Some((calls, relief));
    }
}
