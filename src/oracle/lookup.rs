//! The questions that publishing asks of the database, on sessions apart from the mining one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::definitions::{Definitions, Scope};
use super::{Clock, Connect, Database, Record, Session, Sql, Topology, is_past_undo, quote};
use crate::error::{Error, Reaction, Result, Stage};
use crate::model::time::Moment;
use crate::model::{Cell, Change, Image, Op, Origin, RowId, Scn, Selection, TableName};
use crate::redo::{MAX_VALUE_BYTES, Shape, from_text, render};
use crate::schema::{ColumnType, Table};

pub struct Lookup {
    connect: Arc<dyn Connect>,
    database: Database,
    sessions: BTreeMap<String, Box<dyn Session>>,
}

/// A container's editions, and the default among them.
pub struct Editions {
    pub names: Vec<String>,
    pub default: Option<String>,
}

impl Lookup {
    pub fn new(connect: Arc<dyn Connect>, database: Database) -> Self {
        Self { connect, database, sessions: BTreeMap::new() }
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Runs `ask` in a container. A session that went stale while idle is replaced once.
    pub fn ask<T>(&mut self, container: &str, mut ask: impl FnMut(&dyn Session) -> Result<T>) -> Result<T> {
        if let Some(session) = self.sessions.get(container) {
            match ask(&**session) {
                Err(error) if error.reaction() == Reaction::Reconnect => self.sessions.remove(container),
                outcome => return outcome,
            };
        }
        let session = self.connect.open(Some(container).filter(|_| self.database.topology == Topology::Root))?;
        ask(&**self.sessions.entry(container.into()).or_insert(session))
    }

    /// The definitions of all selected tables, today or at an SCN.
    pub fn definitions(&mut self, selection: &Selection, as_of: Option<Scn>) -> Result<Vec<Table>> {
        let mut tables = vec![];
        for container in &self.database.containers() {
            let scope = Scope::Selected(selection);
            tables.extend(self.ask(container, |session| Definitions { session, container, scope, as_of }.read())?);
        }
        Ok(tables)
    }

    /// The definition that a table had at an SCN and time, or `None` if there was no such table.
    ///
    /// A flashback query proves it. Failing that, today's definition is that one only if no DDL has
    /// touched the table since.
    pub fn definition_at(&mut self, name: &TableName, scn: Scn, time_ms: i64) -> Result<Option<Table>> {
        self.ask(&name.container, |session| {
            let read =
                |as_of| Definitions { session, container: &name.container, scope: Scope::One(name), as_of }.read();
            let unanswered = match read(Some(scn)) {
                Err(error) if is_unanswerable(&error) => error,
                outcome => return Ok(outcome?.pop()),
            };
            let today = read(None)?.pop();
            let sql =
                Sql::new("SELECT TO_CHAR(LAST_DDL_TIME) FROM DBA_OBJECTS WHERE OBJECT_TYPE = 'TABLE' AND OWNER = ");
            let changed = session
                .all(sql.bind(&*name.owner).then(" AND OBJECT_NAME = ").bind(&*name.name), |row| Ok(row.millis(0)))?;
            match changed[..] {
                [changed] if changed - Clock::read(session)?.offset_ms <= time_ms => Ok(today),
                _ => Err(Stage::Schema
                    .stop(format!("it has changed since, and its past cannot be read ({})", unanswered.message()))),
            }
        })
    }

    /// The table that an object belonged to at an SCN. The outer `None`: Oracle can no longer say.
    pub fn object_name_at(&mut self, container: &str, object: u32, scn: Scn) -> Result<Option<Option<TableName>>> {
        let outcome = self.ask(container, |session| {
            let sql = Sql::new(format!(
                "SELECT OWNER, OBJECT_NAME, OBJECT_TYPE FROM DBA_OBJECTS AS OF SCN {scn} WHERE OBJECT_ID = "
            ));
            let name = |row: &Record| TableName::new(container, &row.text(0), &row.text(1));
            let found = session
                .all(sql.bind(u64::from(object)), |row| Ok((name(row), row.bytes(2).starts_with(b"INDEX"))))?
                .pop();
            let Some((index, true)) = found else { return Ok(found.map(|(table, _)| table)) };
            let sql =
                Sql::new(format!("SELECT TABLE_OWNER, TABLE_NAME FROM DBA_INDEXES AS OF SCN {scn} WHERE OWNER = "));
            Ok(session
                .all(sql.bind(index.owner).then(" AND INDEX_NAME = ").bind(index.name), |row| Ok(name(row)))?
                .pop())
        });
        match outcome {
            Err(error) if is_unanswerable(&error) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub fn editions(&mut self, container: &str) -> Result<Editions> {
        self.ask(container, |session| {
            let default = session
                .texts("SELECT PROPERTY_VALUE FROM DATABASE_PROPERTIES WHERE PROPERTY_NAME = 'DEFAULT_EDITION'")?
                .pop();
            Ok(Editions { names: session.texts("SELECT EDITION_NAME FROM DBA_EDITIONS")?, default })
        })
    }

    /// Reads `columns` of the rows that these changes began from, as committed at an SCN. Rows are found
    /// by key, or by ROWID in a table without one, and come back as the new image of a change.
    pub fn rows_at(&mut self, shape: &Shape, columns: &[usize], changes: &[&Change], scn: Scn) -> Result<Vec<Change>> {
        let name = &shape.table.name;
        let selected = columns.iter().map(|&at| select_item(&quote(&shape.column(at).name), &shape.column(at).kind));
        let row_id = if shape.table.index_organized { "NULL" } else { "ROWIDTOCHAR(ROWID)" };
        let sql = Sql::new(format!("SELECT {row_id}, "))
            .each(selected, ", ", |sql, item| sql.then(&item))
            .then(&format!(" FROM {}.{} AS OF SCN ", quote(&name.owner), quote(&name.name)))
            .bind(scn);
        // Lists of a few fixed lengths keep Oracle from parsing a statement for each length.
        let padded = changes.iter().cycle().take(changes.len().next_power_of_two());
        let sql = match &shape.key[..] {
            [] => sql
                .then(" WHERE ROWID IN (")
                .each(padded, ", ", |sql, change| sql.bind(change.origin.row_id.to_string())),
            key => sql
                .then(" WHERE (")
                .each(key, ", ", |sql, &at| sql.then(&quote(&shape.column(at).name)))
                .then(") IN (")
                .each(padded, ", ", |sql, change| {
                    sql.then("(").each(key, ", ", |sql, &at| bind_value(sql, shape, change.old(), at)).then(")")
                }),
        };
        let sql = sql.then(")");
        self.ask(&name.container, |session| session.all(sql.clone(), |record| read_row(record, shape, columns)))
    }
}

/// The past is gone, or the user may not ask for it.
fn is_unanswerable(error: &Error) -> bool {
    is_past_undo(error) || matches!(error.ora(), Some(942 | 1031 | 41900))
}

/// An empty LOB is fetched as NULL, so a second item tells the two apart.
fn select_item(name: &str, kind: &ColumnType) -> String {
    let is_null = format!("CASE WHEN {name} IS NULL THEN 1 END");
    match kind {
        ColumnType::Xml => format!("XMLSERIALIZE(CONTENT {name} AS CLOB), {is_null}"),
        kind if kind.is_large() => format!("{name}, {is_null}"),
        ColumnType::Decimal { .. }
        | ColumnType::Text { .. }
        | ColumnType::Raw(_)
        | ColumnType::Long
        | ColumnType::LongRaw => name.into(),
        // The driver fetches a FLOAT of low precision as a binary number; arithmetic makes it a NUMBER.
        ColumnType::Number => format!("{name} + 0"),
        ColumnType::RowId => format!("ROWIDTOCHAR({name})"),
        _ => format!("TO_CHAR({name})"),
    }
}

fn read_row(record: &Record, shape: &Shape, columns: &[usize]) -> Result<Change> {
    let mut row = Change::default();
    row.reset(
        Op::Create,
        Origin { row_id: RowId::parse(record.bytes(0)), ..Origin::default() },
        shape.table.columns.len(),
    );
    let mut item = 1;
    for &at in columns {
        let (column, value, start) = (shape.column(at), record.bytes(item), row.bytes.len());
        item += 1 + usize::from(column.kind.is_large());
        let is_null = if column.kind.is_large() { record.is(item - 1, "1") } else { value.is_empty() };
        row.after[at] = match () {
            () if is_null => Cell::Null,
            () if value.len() > MAX_VALUE_BYTES => Cell::Oversize,
            () if column.kind.is_binary() => row.store(value),
            () => from_text(&column.kind, value, &mut row.bytes).map(|()| row.cell_from(start)).ok_or_else(|| {
                Stage::Oracle.stop(format!("the value of column {} cannot be read as {}", column.name, column.kind))
            })?,
        };
    }
    Ok(row)
}

/// Binds a value as text, inside the call that gives it the column's type.
fn bind_value(sql: Sql, shape: &Shape, image: Image, at: usize) -> Sql {
    let kind = &shape.column(at).kind;
    let mut text = image.value(at).map(|value| render(kind, value).into_owned()).unwrap_or_default();
    let function = match kind {
        ColumnType::Number | ColumnType::Decimal { .. } => "TO_NUMBER",
        ColumnType::BinaryFloat => "TO_BINARY_FLOAT",
        ColumnType::BinaryDouble => "TO_BINARY_DOUBLE",
        ColumnType::Date => "TO_DATE",
        ColumnType::Timestamp(_) => "TO_TIMESTAMP",
        ColumnType::TimestampTz(_) | ColumnType::TimestampLtz(_) => "TO_TIMESTAMP_TZ",
        ColumnType::IntervalYm => "TO_YMINTERVAL",
        ColumnType::IntervalDs => "TO_DSINTERVAL",
        ColumnType::Raw(_) => "HEXTORAW",
        ColumnType::Text { national: true, .. } => "TO_NCHAR",
        _ => return sql.bind(text),
    };
    if let Some((moment, zone)) = Moment::parse(text.as_bytes()).filter(|_| function != "TO_NCHAR") {
        let seconds = Moment { nanosecond: 0, ..moment }.to_string().replace('T', " ");
        let zone = String::from_utf8_lossy(zone).replace('Z', "+00:00");
        text = if *kind == ColumnType::Date {
            seconds
        } else {
            format!("{seconds}.{:09} {zone}", moment.nanosecond).trim_end().into()
        };
    }
    sql.then(function).then("(").bind(text).then(")")
}
