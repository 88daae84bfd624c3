//! Committed changes as a SQL script that makes them again, or undoes them.

mod literal;
mod statement;

use std::io::Write;
use std::str::FromStr;

use tracing::warn;

use self::statement::Statements;
use crate::buffer::Queue;
use crate::config::Config;
use crate::error::{Result, Stage};
use crate::model::{Event, Op, Scn, TableName};
use crate::oracle::SESSION_SETTINGS;
use crate::redo::Shape;

/// Nothing is printed until every statement is known, so that no half of a script gets run.
pub struct Script {
    is_undo: bool,
    into: Option<Target>,
    /// The table whose changes are aimed at `into`.
    source: Option<TableName>,
    statements: Queue,
    reads_left_out: u64,
}

/// `OWNER.TABLE` as SQL would read it: in upper case, unless quoted.
#[derive(Debug, Clone)]
pub struct Target(TableName);

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let part = |part: &str| {
            match part.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(exact) => Some(exact.to_owned()),
                None => Some(part.trim().to_uppercase()).filter(|name| !name.contains('.')),
            }
            .filter(|name| !name.is_empty() && !name.contains('"'))
        };
        let mut readings = text.match_indices('.').filter_map(|(at, _)| part(&text[..at]).zip(part(&text[at + 1..])));
        readings.next().map(|(owner, name)| Self(TableName::new("", &owner, &name))).ok_or("expected OWNER.TABLE")
    }
}

impl Script {
    pub fn new(is_undo: bool, into: Option<Target>, config: &Config) -> Self {
        let statements = Queue::new(&config.buffer.spill_dir, config.sort_bytes());
        Self { is_undo, into, source: None, statements, reads_left_out: 0 }
    }

    /// Events may come in any order. `position` gives theirs, and a commit follows each run with one SCN.
    pub fn add(&mut self, position: u64, commit_scn: Scn, shape: &Shape, event: &Event) -> Result<()> {
        let name = &shape.table.name;
        if self.is_undo && event.op == Op::Read {
            self.reads_left_out += 1;
            return Ok(());
        }
        let source = self.source.get_or_insert_with(|| name.clone());
        if self.into.is_some() && source != name {
            return Err(
                Stage::Config.stop(format!("--into takes one table, and there are changes of {source} and {name}"))
            );
        } else if source.container != name.container {
            return Err(Stage::Config.stop("a script runs in one PDB, and there are changes of several"));
        }
        let statements = Statements::new(shape, self.into.as_ref().map_or(name, |Target(into)| into))?;
        let text = if self.is_undo { statements.undoing(event) } else { statements.making(event) };
        let order = if self.is_undo { !position } else { position };
        self.statements.push(&order.to_be_bytes(), &(commit_scn.0, text?))
    }

    pub fn print(mut self, out: &mut impl Write, failed: impl Fn(std::io::Error) -> crate::error::Error) -> Result<()> {
        if self.reads_left_out > 0 {
            warn!("{} rows that a load or repair read are no changes, and are not undone", self.reads_left_out);
        }
        writeln!(out, "{SESSION_SETTINGS};").map_err(&failed)?;
        let mut open = None;
        while let Some((_, (scn, text))) = self.statements.pop_if::<(u64, String)>(|_| true)? {
            let commit = if open.replace(scn).is_some_and(|last| last != scn) { "COMMIT;\n" } else { "" };
            write!(out, "{commit}{text}").map_err(&failed)?;
        }
        open.map_or(Ok(()), |_| writeln!(out, "COMMIT;")).and_then(|()| out.flush()).map_err(failed)
    }
}
