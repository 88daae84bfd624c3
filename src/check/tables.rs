//! Whether LogMiner can deliver each selected table, with its key and its whole rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::logging::{self, Level, LogGroups};
use super::{Finding, Severity, Site, is_allowed};
use crate::config::{Config, RowImages};
use crate::envelope::Layout;
use crate::error::Result;
use crate::oracle::{Clock, quote, undo_retention_seconds};
use crate::redo::{Locale, Shape};
use crate::schema::{Catalog, ColumnType, Role, Table};

const MAX_NAME_BYTES: usize = 30;
const ADVISED_UNDO_SECONDS: u64 = 3600;

/// Settings that name nothing are most often misspelt.
pub fn check_settings(config: &Config, tables: &[Table], findings: &mut Vec<Finding>) {
    for pattern in &config.capture.include {
        if !tables.iter().any(|table| pattern.matches(&table.name.owner, &table.name.name)) {
            findings.push(Finding::warning(format!(
                "no table matches {pattern}; one that is created later will be captured"
            )));
        }
    }
    let mut topics = BTreeMap::new();
    for table in tables {
        if let Some(topic) = config.table(&table.name).and_then(|settings| settings.topic.as_ref())
            && let Some(other) = topics.insert(topic, &table.name)
        {
            let [first, second] = [other, &table.name].map(|name| format!("{}.{name}", name.container));
            let [first, second] = [&first, &second].map(|name| name.trim_start_matches('.'));
            findings.push(
                Finding::error(format!("{first} and {second} would share topic {topic}"))
                    .remedy(format!("Under [tables.\"{second}\"], set `topic` to one of its own")),
            );
        }
    }
    for (name, settings) in &config.tables {
        let own: Vec<_> = tables
            .iter()
            .filter(|table| config.table(&table.name).is_some_and(|found| std::ptr::eq(found, settings)))
            .collect();
        if own.is_empty() {
            findings.push(Finding::warning(format!("[tables.\"{name}\"] is for no captured table")));
        }
        let listed = settings.include_columns.iter().flatten().chain(&settings.exclude_columns);
        for column in settings.types.keys().chain(settings.masks.keys()).chain(listed) {
            for table in
                own.iter().filter(|table| !table.stored().any(|(_, known)| known.name.eq_ignore_ascii_case(column)))
            {
                findings.push(Finding::warning(format!(
                    "[tables.\"{name}\"] names {column}, which is no column of {}",
                    table.name
                )));
            }
        }
    }
}

/// Checks the tables of the container that the site's session is in.
pub fn check(site: &Site, database_level: Level, tables: &[&Table], findings: &mut Vec<Finding>) -> Result<()> {
    let mut level = database_level.max(logging::container_level(site)?);
    if level < Level::Key && site.has_wildcard() {
        let problem = "a pattern has a wildcard, and tables created later would not log their keys";
        findings.push(Finding::error(problem).sql(logging::add_key_logging(site)));
        level = Level::Key;
    }
    let groups = LogGroups::read(site)?;
    let mut read_back = vec![];
    for table in tables {
        check_support(table, findings);
        let settings = site.config.publishing(&table.name);
        let mut catalog = Catalog::default();
        let shape = Shape::configured(
            catalog.expect(&table.name),
            &Arc::new(Table::clone(table)),
            &catalog,
            site.config,
            Locale::default(),
        );
        let shape = match shape.and_then(|shape| Layout::default().evolve(&shape, &settings).map(|_| shape)) {
            Ok(shape) => shape,
            Err(error) => {
                findings.push(error.about(&table.name).into());
                continue;
            }
        };
        let is_whole = check_key(&shape, level, &groups, findings);
        let has_gaps = table
            .stored()
            .any(|(_, column)| column.kind.is_large() || column.kind.is_long() || column.added_with_default);
        if site.config.capture.row_images == RowImages::Full && (!is_whole || has_gaps) {
            read_back.push(*table);
        }
    }
    check_access(site, tables, &read_back, findings)?;
    check_undo(site, &read_back, findings)
}

/// Mining needs no right on a table. Reading its rows does, and always as of an SCN.
fn check_access(site: &Site, tables: &[&Table], read_back: &[&Table], findings: &mut Vec<Finding>) -> Result<()> {
    let sql = "SELECT PRIVILEGE FROM SESSION_PRIVS WHERE PRIVILEGE IN ('SELECT ANY TABLE', 'FLASHBACK ANY TABLE')";
    if site.session.texts(sql)?.len() == 2 {
        return Ok(());
    }
    if site.has_wildcard() {
        findings.push(
            Finding::warning(format!("{} may be unable to read tables that are created later", site.user))
                .remedy("Grant it SELECT and FLASHBACK on each new table, or SELECT ANY TABLE and FLASHBACK ANY TABLE"),
        );
    }
    let (loads_rows, scn) = (site.config.loads_rows(), Clock::read(site.session)?.scn);
    let (mut needed, mut advised) = (vec![], vec![]);
    for &table in tables {
        if !is_allowed(site.session.texts(format!("SELECT 1 FROM {} AS OF SCN {scn} WHERE 1 = 0", qualified(table))))? {
            let is_needed = loads_rows || read_back.iter().any(|other| other.name == table.name);
            if is_needed { &mut needed } else { &mut advised }.push(table);
        }
    }
    let purpose = if loads_rows { "to load existing rows" } else { "to fetch the columns that the redo leaves out" };
    for (severity, tables, purpose) in
        [(Severity::Error, needed, purpose), (Severity::Warning, advised, "for repair and verify")]
    {
        if let Some(names) = summary(&tables) {
            let finding = Finding::error(format!("{} needs SELECT and FLASHBACK on {names} {purpose}", site.user));
            let grant =
                |table: &&Table| format!("GRANT SELECT, FLASHBACK ON {} TO {}", qualified(table), quote(&site.user));
            findings.push(Finding { severity, sql: tables.iter().map(grant).collect(), ..finding });
        }
    }
    Ok(())
}

fn check_support(table: &Table, findings: &mut Vec<Finding>) {
    let named = table
        .columns
        .iter()
        .filter(|column| matches!(column.role, Role::Stored | Role::Virtual))
        .map(|column| &column.name);
    for name in [&table.name.name].into_iter().chain(named).filter(|name| name.len() > MAX_NAME_BYTES) {
        let problem =
            format!("LogMiner does not deliver {}: the name {name} is longer than {MAX_NAME_BYTES} bytes", table.name);
        findings.push(Finding::error(problem).remedy("Rename it, or exclude the table"));
    }
    for (_, column) in table.stored() {
        let subject = format!("column {} is {}", column.name, column.kind.to_string().replace('"', ""));
        match &column.kind {
            ColumnType::Other(name) if name == "UROWID" => {
                findings.push(Finding::warning(format!(
                    "{}: {subject}, whose values LogMiner may not show; they are then listed as unavailable",
                    table.name
                )));
            }
            ColumnType::Other(_) | ColumnType::Boolean => {
                findings.push(
                    Finding::error(format!("LogMiner does not deliver {}: {subject}", table.name))
                        .remedy("Exclude the table"),
                );
            }
            _ => {}
        }
    }
}

/// Says whether updates log the whole row.
fn check_key(shape: &Shape, container_level: Level, groups: &LogGroups, findings: &mut Vec<Finding>) -> bool {
    let (table, (own_level, always_logged)) = (&shape.table, groups.of(&shape.table));
    let (level, natural) = (container_level.max(own_level), table.natural_key().map_or(&[][..], |key| &key.columns));
    // Key logging takes every column of a table that has no key.
    let is_whole = level == Level::All || level == Level::Key && natural.is_empty();
    let add = |what: &str| format!("ALTER TABLE {} ADD SUPPLEMENTAL LOG {what}", qualified(table));
    let key: Vec<_> = shape.key.iter().map(|&at| &shape.column(at).name).collect();
    let is_logged =
        |name: &&String| is_whole || always_logged.contains(name) || level == Level::Key && natural.contains(name);
    if key.is_empty() {
        let problem = format!("{} has no key, so its events have none and go to one partition", table.name);
        findings.push(
            Finding::warning(problem)
                .remedy(format!("If some columns are unique, set `key` under [tables.\"{}\"]", table.name)),
        );
        if !is_whole {
            findings.push(
                Finding::error(format!("{} has no key and does not log all columns", table.name))
                    .sql(add("DATA (ALL) COLUMNS")),
            );
        }
    } else if !key.iter().all(is_logged) {
        let columns: Vec<_> = key.iter().map(|name| quote(name)).collect();
        let fix = match key.iter().all(|name| natural.contains(name)) {
            true => add("DATA (PRIMARY KEY) COLUMNS"),
            false => {
                add(&format!("GROUP REDOTAP_{} ({}) ALWAYS", table.objects.first().unwrap_or(&0), columns.join(", ")))
            }
        };
        findings.push(Finding::error(format!("updates of {} do not log its key", table.name)).sql(fix));
    }
    is_whole || key.is_empty()
}

fn check_undo(site: &Site, read_back: &[&Table], findings: &mut Vec<Finding>) -> Result<()> {
    let Some(names) = summary(read_back) else { return Ok(()) };
    let seconds = undo_retention_seconds(site.session)?;
    if seconds < ADVISED_UNDO_SECONDS {
        let finding = Finding::warning(format!(
            "rows of {names} are completed from undo, which is kept for only {seconds} seconds of lag"
        ));
        findings.push(match site.is_rds {
            true => finding.remedy("Raise undo_retention in the instance's parameter group"),
            false => finding.sql(format!("ALTER SYSTEM SET UNDO_RETENTION = {ADVISED_UNDO_SECONDS}")),
        });
    }
    Ok(())
}

fn summary(tables: &[&Table]) -> Option<String> {
    let (first, others) = tables.split_first()?;
    Some(if others.is_empty() { first.name.to_string() } else { format!("{} and {} more", first.name, others.len()) })
}

fn qualified(table: &Table) -> String {
    format!("{}.{}", quote(&table.name.owner), quote(&table.name.name))
}
