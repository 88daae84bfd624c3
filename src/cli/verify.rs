//! `redotap verify`

use clap::Args;
use serde_json::json;

use super::remote::Address;
use super::{Settings, print, progress};
use crate::error::{Result, Stage};
use crate::model::{Pattern, TableName};
use crate::snapshot::{Verdict, Verifier};

/// The text shows this many keys of each kind.
const SHOWN_KEYS: usize = 10;

#[derive(Args)]
pub struct Verify {
    /// OWNER.TABLE, with * and ? as wildcards [default: every captured table]
    #[arg(value_name = "TABLE")]
    tables: Vec<Pattern>,
    /// Have the running connector correct the keys that differ, then compare again. Needs its `http.token`
    #[arg(long)]
    repair: bool,
    /// Print one JSON object instead
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    settings: Settings,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let connector = super::connector(self.settings.load()?)?;
        let mut verifier = connector.verifier()?;
        let (mut verdicts, mut repaired) = (vec![], vec![]);
        for table in verifier.tables(&self.tables)? {
            let mut verdict = self.verify(&mut verifier, &table)?;
            if self.repair && verdict.differs() {
                let remote = self.address.open(&connector.config)?;
                remote.wait_for(&remote.request("repair", &[Pattern::of(&table)])?)?;
                if !self.json {
                    print(format!("{}: repaired", verdict.table))?;
                }
                repaired.push(std::mem::replace(&mut verdict, self.verify(&mut verifier, &table)?));
            }
            verdicts.push(verdict);
        }
        let unclean = verdicts.iter().filter(|verdict| !verdict.is_clean()).count();
        if self.json {
            print(json!({"clean": unclean == 0, "tables": verdicts, "repaired": repaired}))?;
        }
        let error = Stage::Output.stop(format!("{unclean} of {} tables are not shown to match", verdicts.len()));
        match unclean {
            0 => Ok(()),
            _ if !self.repair && verdicts.iter().any(Verdict::differs) => {
                Err(error.with_remedy("--repair corrects their topics"))
            }
            _ => Err(error),
        }
    }

    fn verify(&self, verifier: &mut Verifier, table: &TableName) -> Result<Verdict> {
        let bar = progress::bar(format!("verify {}", table.label()), 0, verifier.estimated_rows(table)?);
        let verdict = verifier.verify(table, move |rows| bar.set_position(rows))?;
        if self.json { Ok(verdict) } else { report(&verdict).map(|()| verdict) }
    }
}

fn report(verdict: &Verdict) -> Result<()> {
    let Verdict { table, rows, scn, unchecked, foreign_records, .. } = verdict;
    if let Some(task) = verdict.pending {
        return print(format!("{table}: not compared, since its {task} is not finished"));
    }
    print(format!("{table}: {} ({rows} rows, SCN {scn})", if verdict.is_clean() { "equal" } else { "differs" }))?;
    let kinds = [
        ("missing from the topic", &verdict.missing),
        ("only in the topic", &verdict.extra),
        ("with other values", &verdict.different),
    ];
    for (kind, keys) in kinds.into_iter().filter(|(_, keys)| keys.count > 0) {
        print(format!("  {} {kind}", keys.count))?;
        keys.keys.iter().take(SHOWN_KEYS).try_for_each(|key| print(format!("    {key}")))?;
    }
    if *foreign_records > 0 {
        print(format!("  {foreign_records} records that redotap did not write"))?;
    }
    verdict.unchecked_because.map_or(Ok(()), |cause| print(format!("  {unchecked} not compared: {cause}")))
}
