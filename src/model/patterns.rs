//! Which tables are captured.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::ids::{TableName, stored_as_text};

/// `OWNER.TABLE`, where `*` stands for any run of characters and `?` for one. Case is ignored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Pattern {
    owner: WildMatch,
    table: WildMatch,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
}

/// Oracle's own schemas, and the work tables that it keeps in users' schemas.
static NEVER_CAPTURED: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let owners = "SYS SYSTEM AUDSYS XDB MDSYS CTXSYS WMSYS ORDSYS ORDDATA OLAPSYS LBACSYS DVSYS DBSNMP OUTLN \
        APPQOSSYS DBSFWUSER GSMADMIN_INTERNAL GGSYS OJVMSYS RDSADMIN VECSYS";
    let tables = "BIN$* MLOG$_* RUPD$_* SYS_IOT_OVER_* SYS_JOURNAL_* SYS_RMTAB$$* SYS_RESERVJRNL_* SYS_FBA_* \
        SYS_EXPORT_* SYS_IMPORT_* SYS_TEMP_* CMP?$* DR$* MDRT_*$ ORA$PTT_*";
    let owners = owners.split_whitespace().map(|owner| Pattern::new(owner, "*"));
    owners.chain(tables.split_whitespace().map(|table| Pattern::new("*", table))).collect()
});

impl Pattern {
    fn new(owner: &str, table: &str) -> Self {
        let part = |text: &str| WildMatch::new(&text.to_uppercase());
        Self { owner: part(owner), table: part(table) }
    }

    /// One that matches this table. Characters that a pattern cannot hold become wildcards.
    pub fn of(table: &TableName) -> Self {
        let [owner, name] = [&table.owner, &table.name].map(|part| part.replace(['.', '%', '\\', ' '], "?"));
        Self::new(&owner, &name)
    }

    pub fn matches(&self, owner: &str, table: &str) -> bool {
        self.owner.matches(&owner.to_uppercase()) && self.table.matches(&table.to_uppercase())
    }

    /// Owner and table, in upper case.
    pub fn parts(&self) -> [String; 2] {
        [self.owner.to_string(), self.table.to_string()]
    }

    /// The tables that the patterns match, or all without any. A pattern that matches none is a mistake.
    pub fn choose<'a>(
        patterns: &[Self],
        tables: impl Iterator<Item = &'a TableName>,
    ) -> Result<Vec<TableName>, String> {
        let matches = |pattern: &Self, table: &TableName| pattern.matches(&table.owner, &table.name);
        let is_chosen =
            |table: &&TableName| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, table));
        let mut chosen: Vec<_> = tables.filter(is_chosen).cloned().collect();
        chosen.sort();
        match patterns.iter().find(|pattern| !chosen.iter().any(|table| matches(pattern, table))) {
            Some(pattern) => Err(format!("no captured table matches {pattern}")),
            None => Ok(chosen),
        }
    }

    pub fn has_wildcard(&self) -> bool {
        self.to_string().contains(['*', '?'])
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unquoted = text.replace('"', "");
        match unquoted.split_once('.').map(|(owner, table)| (owner.trim(), table.trim())) {
            _ if text.contains(['\\', '%']) || text.contains("..") => {
                Err(format!("`{text}`: patterns are not regular expressions or SQL; write SHOP.* or SHOP.ORDER?"))
            }
            Some((owner, table)) if !owner.is_empty() && !table.is_empty() => Ok(Self::new(owner, table)),
            _ => Err(format!("`{text}` is not of the form OWNER.TABLE; write SHOP.ORDERS or SHOP.*")),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.owner, self.table)
    }
}

stored_as_text!(Pattern);

impl Selection {
    pub fn everything() -> Self {
        Self { include: vec![Pattern::new("*", "*")], exclude: vec![] }
    }

    pub fn captures(&self, owner: &str, table: &str) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(owner, table);
        self.include.iter().any(matches) && !self.exclude.iter().chain(&*NEVER_CAPTURED).any(matches)
    }

    /// Whether some table of this owner could be captured.
    pub fn captures_from(&self, owner: &str) -> bool {
        let owned = |pattern: &Pattern| pattern.owner.matches(&owner.to_uppercase());
        let whole_schema = |pattern: &&Pattern| pattern.table.pattern_chars() == ['*'];
        self.include.iter().any(owned) && !self.exclude.iter().chain(&*NEVER_CAPTURED).filter(whole_schema).any(owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_ignore_case_and_leave_out_oracles_own_tables() {
        let patterns = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        let selection = Selection { include: patterns(&["shop.*", "*.Audit_?"]), exclude: patterns(&["SHOP.TMP*"]) };
        assert!(selection.captures("SHOP", "Chef's List"));
        assert!(selection.captures("HR", "AUDIT_1"));
        for (owner, table) in [("HR", "AUDIT_10"), ("SHOP", "TMP_1"), ("SHOP", "MLOG$_ORDERS"), ("SYS", "AUDIT_1")] {
            assert!(!selection.captures(owner, table), "{owner}.{table}");
        }
        assert!(selection.captures_from("HR") && !selection.captures_from("SYS"));
        for wrong in ["ORDERS", "SHOP.", r"SHOP\..*", "SHOP.%"] {
            assert!(wrong.parse::<Pattern>().is_err(), "{wrong}");
        }
    }
}
