//! `redotap record`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use crossbeam_channel::select_biased;
use tracing::info;

use super::{Settings, output_failed, shutdown_on_signal};
use crate::capture::{Baseline, Miner, Start, ensure_build, recording};
use crate::error::{Result, Stage};
use crate::model::{Origin, Scn, Selection, Xid};
use crate::monitor::Monitor;
use crate::oracle::{Clock, Connect, Database, Driver, Lookup};
use crate::redo::{RedoRow, code};
use crate::shutdown::Shutdown;

#[derive(Args)]
pub struct Record {
    /// The file to create. It will hold row values, so only its owner can read it
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// Record what commits after this SCN and stop at the present [default: from now until interrupted]
    #[arg(long, value_name = "SCN")]
    from: Option<Scn>,
    /// Stop at this SCN
    #[arg(long, value_name = "SCN")]
    to: Option<Scn>,
}

impl Record {
    pub fn run(self) -> Result<()> {
        let config = self.settings.load()?;
        config.require_oracle()?;
        let (connect, monitor): (Arc<dyn Connect>, _) =
            (Arc::new(Driver::new(&config.oracle)?), Arc::new(Monitor::default()));
        let (session, selection, interrupted) = (&*connect.open(None)?, config.selection(), shutdown_on_signal()?);
        let database = Database::read(session, &config.oracle.pdbs)?;
        let mut lookup = Lookup::new(connect.clone(), database.clone());
        let (baseline, end) = match self.from {
            Some(scn) => (
                Baseline::at(scn, session, &mut lookup, &selection)?,
                self.to.unwrap_or(Scn::MAX).min(Clock::read(session)?.scn),
            ),
            None => {
                ensure_build(session, &database, &config.oracle, &monitor)?;
                (Baseline::now(session, &mut lookup, &selection)?, self.to.unwrap_or(Scn::MAX))
            }
        };
        let file = File::options().write(true).create_new(true).mode(0o600).open(&self.file);
        let mut out = BufWriter::new(file.map_err(|error| Stage::Config.stop(error).about(self.file.display()))?);
        write_definitions(&baseline, &mut out).map_err(output_failed)?;
        info!(tables = baseline.tables.len(), from_scn = %baseline.scn, "recording");

        let start =
            Start { identity: database.identity, restart_scn: baseline.restart_scn, delivered_scn: baseline.scn };
        let (_stops_miner, stop) = Shutdown::new();
        let deliveries = Miner::spawn(connect, &config, start, monitor, stop);
        loop {
            let delivery = select_biased! {
                recv(interrupted.channel()) -> _ => return Ok(()),
                recv(deliveries) -> delivery => delivery.map_err(|_| Stage::Oracle.stop("the mining thread has died"))??,
            };
            for mut row in delivery.rows.rows().filter(|row| row.origin.scn <= end) {
                // What committed before the start was mined only on the way, and a replay must leave it out.
                if row.code == code::COMMIT && row.origin.scn <= baseline.scn {
                    (row.code, row.sql) = (code::ROLLBACK, b"rollback;");
                }
                if is_recorded(&row, &selection) {
                    recording::write(&row, &mut out).map_err(output_failed)?;
                }
            }
            out.flush().map_err(output_failed)?;
            if delivery.end.is_some_and(|window| window.scn >= end) {
                return Ok(());
            }
        }
    }
}

/// DDL that names no owner may be about an edition. It may also set a password, whose hash must not be passed on.
fn is_recorded(row: &RedoRow<&[u8]>, selection: &Selection) -> bool {
    let sets_password =
        || row.table.is_empty() && String::from_utf8_lossy(row.sql).to_uppercase().contains("IDENTIFIED");
    let is_ours =
        || matches!(row.owner, b"" | b"UNKNOWN") || selection.captures_from(&String::from_utf8_lossy(row.owner));
    row.code != code::DDL || is_ours() && !sets_password()
}

/// A recording introduces each table with a CREATE TABLE in a transaction of its own.
fn write_definitions(baseline: &Baseline, out: &mut impl Write) -> std::io::Result<()> {
    for table in &baseline.tables {
        let (name, statement) = (&table.name, table.create_statement());
        let object = table.objects.first().copied().unwrap_or(0);
        let origin =
            Origin { scn: baseline.restart_scn.previous(), time_ms: baseline.time_ms, object, ..Origin::default() };
        let commit = RedoRow {
            origin,
            xid: Xid([0, 0, 0, 0, 1, 0, 0, 0]),
            code: code::COMMIT,
            container: name.container.as_bytes(),
            ..RedoRow::default()
        };
        let ddl = RedoRow {
            code: code::DDL,
            owner: name.owner.as_bytes(),
            table: name.name.as_bytes(),
            sql: statement.as_bytes(),
            ..commit
        };
        [ddl, commit].iter().try_for_each(|row| recording::write(row, out))?;
    }
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ddl_of_other_schemas_and_passwords_stay_out_of_a_recording() {
        let selection = Selection { include: vec!["APP.*".parse().unwrap()], exclude: vec![] };
        let recorded = [
            ("APP", "T", "ALTER TABLE t ADD (identified DATE)"),
            ("", "", "CREATE EDITION v2"),
            ("HR", "T", "DROP TABLE t"),
            ("", "", "alter user app identified by values 'S:00'"),
        ]
        .map(|(owner, table, sql)| {
            let [owner, table, sql] = [owner, table, sql].map(str::as_bytes);
            is_recorded(&RedoRow { code: code::DDL, owner, table, sql, ..RedoRow::default() }, &selection)
        });
        assert_eq!(recorded, [true, true, false, false]);
    }
}
