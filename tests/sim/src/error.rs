//! Oracle's errors.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, OraError>;

/// An error as the database reports it. `message` starts with `ORA-nnnnn:`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OraError {
    pub code: u32,
    pub message: String,
}

impl OraError {
    pub fn new(code: u32, text: impl fmt::Display) -> Self {
        Self { code, message: format!("ORA-{code:05}: {text}") }
    }

    /// The error with its usual text.
    pub fn numbered(code: u32) -> Self {
        let text = match code {
            28 => "your session has been killed",
            54 => "resource busy and acquire with NOWAIT specified or timeout expired",
            310 => "archived log contains another sequence than the one required",
            942 => "table or view does not exist",
            955 => "name is already used by an existing object",
            1013 => "user requested cancel of current operation",
            1017 => "invalid username/password; logon denied",
            1031 => "insufficient privileges",
            1291 => "missing log file",
            1327 => "failed to exclusively lock system dictionary as required by build",
            1371 => "Complete LogMiner dictionary not found",
            1426 => "numeric overflow",
            1466 => "unable to read data - table definition has changed",
            1555 => "snapshot too old",
            1722 => "invalid number",
            3113 => "end-of-file on communication channel",
            3114 => "not connected to ORACLE",
            3156 => "OCI call timed out",
            4036 => "PGA memory used by the instance exceeds PGA_AGGREGATE_LIMIT",
            8181 => "specified number is not a valid system change number",
            12541 => "TNS:no listener",
            65040 => "operation not allowed from within a pluggable database",
            _ => "simulated failure",
        };
        Self::new(code, text)
    }

    /// Whether the session is gone after this error.
    pub fn ends_session(&self) -> bool {
        matches!(self.code, 28 | 1012 | 1089 | 1092 | 2396 | 3113 | 3114 | 3135)
    }
}

impl fmt::Display for OraError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for OraError {}

pub(crate) fn fail<T>(code: u32, text: impl fmt::Display) -> Result<T> {
    Err(OraError::new(code, text))
}

pub(crate) fn raise<T>(code: u32) -> Result<T> {
    Err(OraError::numbered(code))
}
