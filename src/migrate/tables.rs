//! Which tables and columns Debezium captures, and what it does to them.

use std::collections::BTreeSet;

use toml::{Table, Value};
use wildmatch::WildMatch;

use super::{Translation, Weight, patterns};
use crate::error::{Error, Result, Stage};

impl Translation {
    pub(super) fn selection(&mut self) -> Result<()> {
        let any = || vec![["*".to_owned(), "*".into()]];
        let tables = self.patterns("table.include.list", "")?.unwrap_or_else(any);
        let schemas = self.patterns("schema.include.list", r"\..*")?.unwrap_or_else(any);
        // A table must be on both lists.
        let both = |[owner, table]: &[String; 2], [schema, _]: &[String; 2]| {
            let narrower =
                [(owner, schema), (schema, owner)].into_iter().find(|(it, other)| WildMatch::new(other).matches(it));
            narrower.map(|(owner, _)| format!("{owner}.{table}"))
        };
        let include = tables.iter().flat_map(|table| schemas.iter().filter_map(move |schema| both(table, schema)));
        self.set(&["capture", "include"], Vec::from_iter(BTreeSet::from_iter(include)));
        let exclude = [self.patterns("table.exclude.list", "")?, self.patterns("schema.exclude.list", r"\..*")?];
        let exclude = Vec::from_iter(exclude.into_iter().flatten().flatten().map(|pattern| pattern.join(".")));
        if !exclude.is_empty() {
            self.set(&["capture", "exclude"], exclude);
        }
        Ok(())
    }

    fn patterns(&mut self, name: &str, suffix: &str) -> Result<Option<Vec<[String; 2]>>> {
        let translate =
            |item: &String| patterns::tables(&format!("(?:{item}){suffix}")).ok_or_else(|| too_rich(name, item));
        self.source
            .take_list(name)
            .map(|items| Ok(items.iter().map(translate).collect::<Result<Vec<_>>>()?.concat()))
            .transpose()
    }

    /// What cannot be carried over here is refused, since the columns would be published in the clear.
    pub(super) fn columns(&mut self) -> Result<()> {
        for (name, setting) in [("column.include.list", "include_columns"), ("column.exclude.list", "exclude_columns")]
        {
            for (table, column) in self.take_columns(name)? {
                self.push(&["tables", &table, setting], column);
            }
        }
        let lists_columns = |table: &str| {
            let tables = self.settings.get("tables").and_then(Value::as_table).into_iter().flatten();
            tables
                .filter(|(_, settings)| settings.get("include_columns").is_some())
                .map(|(name, _)| name == table)
                .reduce(|a, b| a || b)
        };
        let included = self.settings["capture"]["include"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(pattern) = included.into_iter().find(|pattern| lists_columns(pattern) == Some(false)) {
            return Err(Stage::Config
                .stop(format!("`column.include.list` names no column of {pattern}, and redotap would publish them all"))
                .with_remedy("In a copy of the file, list just the tables whose columns are listed"));
        }
        let names = Vec::from_iter(self.source.0.keys().filter(|name| name.starts_with("column.")).cloned());
        for name in names {
            let Some(mask) = self.mask(&name) else { continue };
            for (table, column) in self.take_columns(&name)? {
                self.set(&["tables", &table, "masks", &column], Table::from_iter([mask.clone()]));
            }
        }
        Ok(())
    }

    fn mask(&mut self, name: &str) -> Option<(String, Value)> {
        let count = |prefix| name.strip_prefix(prefix)?.strip_suffix(".chars")?.parse::<i64>().ok();
        if let Some((algorithm, salt)) =
            name.strip_prefix("column.mask.hash.").and_then(|rest| rest.split_once(".with.salt."))
        {
            if !algorithm.eq_ignore_ascii_case("v2.SHA-256") {
                let name = format!("column.mask.hash.{algorithm}.with.salt.*");
                self.remark(Weight::Noticed, name, "redotap hashes as `v2.SHA-256` does, so the hashes change");
            }
            return Some(("hash".into(), salt.into()));
        }
        match (count("column.mask.with."), count("column.truncate.to.")) {
            (Some(stars), _) | (_, Some(stars @ 0)) => Some(("stars".into(), stars.into())),
            (_, length) => Some(("truncate".into(), length?.into())),
        }
    }

    pub(super) fn keys(&mut self) -> Result<()> {
        const NAME: &str = "message.key.columns";
        for entry in self.source.take(NAME).unwrap_or_default().split(';').filter(|entry| !entry.trim().is_empty()) {
            let (table, columns) = entry.trim().rsplit_once(':').ok_or_else(|| too_rich(NAME, entry))?;
            for column in columns.split(',') {
                for (table, column) in literal_columns(NAME, &format!(r"(?:{table})\.(?:{})", column.trim()))? {
                    self.push(&["tables", &table, "key"], column);
                }
            }
        }
        Ok(())
    }

    fn take_columns(&mut self, name: &str) -> Result<Vec<(String, String)>> {
        let items = self.source.take_list(name).unwrap_or_default();
        // The name of a hash holds its salt.
        let shown = name.split(".with.salt.").next().unwrap_or(name);
        Ok(items.iter().map(|item| literal_columns(shown, item)).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Each as `OWNER.TABLE` and the column.
fn literal_columns(name: &str, expression: &str) -> Result<Vec<(String, String)>> {
    let column = |parts: Vec<String>| match &parts[..] {
        [.., owner, table, column]
            if parts.len() <= 4 && parts.iter().all(|it| !it.is_empty() && !it.contains(['*', '?'])) =>
        {
            Some((format!("{owner}.{table}"), column.clone()))
        }
        _ => None,
    };
    patterns::names(expression)
        .and_then(|names| names.into_iter().map(column).collect())
        .ok_or_else(|| too_rich(name, expression))
}

fn too_rich(name: &str, expression: &str) -> Error {
    Stage::Config
        .stop(format!("`{name}` holds `{expression}`, which redotap's settings cannot express"))
        .with_remedy("In a copy of the file, write out the names that it matches")
}
