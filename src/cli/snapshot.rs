//! `redotap snapshot`

use clap::Args;

use super::remote::Address;
use super::{Settings, print};
use crate::error::Result;
use crate::model::Pattern;

#[derive(Args)]
#[command(after_help = "It needs the connector's `http.token`. Streaming goes on, and a restart continues the work.")]
pub struct Snapshot {
    /// OWNER.TABLE, with * and ? as wildcards
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<Pattern>,
    /// Return as soon as the connector has stored the request
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    settings: Settings,
}

impl Snapshot {
    pub fn run(self) -> Result<()> {
        let connector = self.address.open(&self.settings.load()?)?;
        let tables = connector.request("snapshot", &self.tables)?;
        if !self.no_wait {
            connector.wait_for(&tables)?;
        }
        tables
            .iter()
            .try_for_each(|table| print(format!("{table}: {}", if self.no_wait { "planned" } else { "reloaded" })))
    }
}
