//! An open query.

use std::time::{Duration, Instant};

use crate::engine::SessionId;
use crate::error::{OraError, raise};
use crate::query::Rows;
use crate::redo::LogId;
use crate::{Database, Fault, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Type,
}

pub struct Cursor {
    pub(crate) database: Database,
    pub(crate) session: SessionId,
    pub(crate) columns: Vec<Column>,
    /// `None` once it has ended or failed.
    pub(crate) rows: Option<Rows>,
    /// The online logs that a mining query reads.
    pub(crate) online_logs: Vec<LogId>,
    /// Strikes when its count of rows runs out.
    pub(crate) fault: Option<Fault>,
    /// When the rows so far were due, and how long each takes.
    pub(crate) pace: Option<(Instant, Duration)>,
}

impl Cursor {
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Up to `count` rows; none means the end. A short batch need not be the last.
    pub fn fetch(&mut self, count: usize) -> Result<Vec<Vec<Value>>, OraError> {
        let Some(mut rows) = self.rows.take() else {
            return Ok(Vec::new());
        };
        let allowed = match &mut self.fault {
            Some(Fault::FetchError { rows, .. } | Fault::OverwriteOnlineLog { rows, .. }) => {
                let allowed = count.min(*rows);
                *rows -= allowed;
                allowed
            }
            _ => count,
        };
        let batch = rows.by_ref().take(allowed).collect::<Result<Vec<_>, _>>()?;
        if let Some((due, each)) = &mut self.pace {
            *due = (*due + *each * batch.len() as u32).max(Instant::now());
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        let mut engine = self.database.engine();
        if !engine.links.contains_key(&self.session) {
            return raise(3113);
        }
        let mut is_silent = engine.options.quirks.silent_overwrite;
        match self.fault.take_if(|_| batch.is_empty()) {
            Some(Fault::FetchError { code, .. }) => return Err(engine.suffer(self.session, code)),
            Some(Fault::OverwriteOnlineLog { silently, .. }) => {
                self.online_logs.iter().for_each(|log| engine.overwrite(*log));
                is_silent = silently;
            }
            _ => {}
        }
        if self.online_logs.iter().any(|log| !engine.redo.is_online(*log)) {
            return if is_silent { Ok(Vec::new()) } else { raise(310) };
        }
        self.rows = (!batch.is_empty()).then_some(rows);
        Ok(batch)
    }

    /// All the rows that are left.
    pub fn fetch_all(&mut self) -> Result<Vec<Vec<Value>>, OraError> {
        let mut all = Vec::new();
        loop {
            match self.fetch(1000)? {
                batch if batch.is_empty() => return Ok(all),
                batch => all.extend(batch),
            }
        }
    }
}
