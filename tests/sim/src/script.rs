//! Runs a script as SQL*Plus would.

use crate::{OraError, Session};

/// What SQL*Plus keeps to itself, or needs an instance for.
const COMMANDS: [&str; 6] = ["WHENEVER", "SET", "ACCEPT", "SHUTDOWN", "STARTUP", "EXIT"];

impl Session {
    /// A statement ends with `;` at the end of a line, and a block with a line that holds `/`.
    /// Any error ends the script, whatever `WHENEVER` says.
    pub fn run_script(&self, script: &str) -> Result<(), OraError> {
        let mut statement = String::new();
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("--")) {
            if statement.is_empty() && COMMANDS.contains(&line.split(' ').next().unwrap_or_default()) {
                continue;
            }
            statement += line;
            match statement.strip_suffix(if statement.starts_with("BEGIN") { '/' } else { ';' }) {
                Some(whole) => {
                    self.execute(whole, &[]).map_err(|error| error.within(whole))?;
                    statement.clear();
                }
                None => statement.push('\n'),
            }
        }
        if statement.is_empty() { Ok(()) } else { Err(OraError::new(900, "no end").within(&statement)) }
    }
}

impl OraError {
    fn within(self, statement: &str) -> Self {
        Self { message: format!("{}\n{statement}", self.message), ..self }
    }
}
