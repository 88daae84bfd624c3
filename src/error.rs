//! The one error type: what went wrong, what happens next, and what a person can do about it.

use std::fmt::{self, Display};

use crate::model::{Origin, Scn};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const FEW_RETRIES: u32 = 5;

/// Where an error arose. Also the `stage` label of `redotap_errors_total`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Config,
    Oracle,
    Redo,
    Schema,
    Buffer,
    Kafka,
    Registry,
    Output,
}

/// What the connector does next. No reaction skips a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reaction {
    /// Try again after a pause, for as long as it takes.
    Retry,
    /// The same, on a new Oracle session.
    Reconnect,
    /// A person must act. The stored position stays valid.
    Stop,
    /// Another instance owns the topics now.
    Fenced,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, thiserror::Error)]
struct Details {
    stage: Stage,
    reaction: Reaction,
    /// It is worth a few retries, and then means what it says.
    is_limited: bool,
    ora: Option<u32>,
    origin: Option<Origin>,
    message: String,
    remedy: Option<String>,
}

impl Stage {
    pub fn stop(self, message: impl Display) -> Error {
        self.error(Reaction::Stop, message)
    }

    pub fn retry(self, message: impl Display) -> Error {
        self.error(Reaction::Retry, message)
    }

    #[cold]
    pub fn error(self, reaction: Reaction, message: impl Display) -> Error {
        let message = message.to_string();
        Error(Box::new(Details {
            stage: self,
            reaction,
            is_limited: false,
            ora: None,
            origin: None,
            message,
            remedy: None,
        }))
    }

    pub fn label(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Error {
    pub fn with_remedy(mut self, remedy: impl Display) -> Self {
        self.0.remedy = Some(remedy.to_string());
        self
    }

    pub fn with_ora(mut self, number: u32) -> Self {
        self.0.ora = Some(number);
        self
    }

    /// Puts the place or the subject in front of the message.
    pub fn about(mut self, subject: impl Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Names the redo row at fault, unless one is named already.
    pub fn at(mut self, origin: &Origin) -> Self {
        if self.0.origin.is_none() {
            self.0.origin = Some(*origin);
            let row = if origin.row_id.is_real() { format!(", ROWID {}", origin.row_id) } else { String::new() };
            self.0.message = format!("{} (SCN {}{row})", self.0.message, origin.scn);
        }
        self
    }

    /// Adds the SCN that `redotap offsets skip` would need.
    pub fn in_commit(mut self, scn: Scn) -> Self {
        if self.0.origin.is_some() {
            self.0.message = format!("{}, in the transaction committed at SCN {scn}", self.0.message);
        }
        self
    }

    pub fn with_few_retries(mut self) -> Self {
        self.0.is_limited = true;
        self
    }

    /// Only such failures count towards `after`.
    pub fn is_limited(&self) -> bool {
        self.0.is_limited
    }

    /// The error as it stands after so many failures in a row.
    pub fn after(mut self, failures: u32) -> Self {
        if self.0.is_limited && failures > FEW_RETRIES {
            self.0.reaction = Reaction::Stop;
        }
        self
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.0.origin.as_ref()
    }

    pub fn stage(&self) -> Stage {
        self.0.stage
    }

    pub fn reaction(&self) -> Reaction {
        self.0.reaction
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.0.reaction, Reaction::Retry | Reaction::Reconnect)
    }

    pub fn ora(&self) -> Option<u32> {
        self.0.ora
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_deref()
    }
}

impl Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.remedy {
            Some(remedy) => write!(f, "{}. {remedy}", self.message.trim_end_matches('.')),
            None => f.write_str(&self.message),
        }
    }
}
