//! The questions that publishing asks of the database, on sessions apart from the mining one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::definitions::{Definitions, Scope};
use super::{Clock, Connect, Database, Record, RowQuery, Rows, Session, Sql, Topology, classify, is_past_undo};
use crate::error::{Error, Reaction, Result, Stage};
use crate::model::{Change, Origin, Scn, Selection, TableName};
use crate::redo::Shape;
use crate::schema::{Column, Role, Table};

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

    /// One with sessions of its own.
    pub fn another(&self) -> Self {
        Self::new(self.connect.clone(), self.database.clone())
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
            match last_ddl_ms(session, name)? {
                Some(changed) if changed <= time_ms => Ok(today),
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

    /// Runs a query of a table as of a moment. If DDL since then may have spoilt the answer or caused the
    /// error, that is the error.
    pub fn read_table<T>(
        &mut self,
        shape: &Shape,
        moment: &Origin,
        read: impl Fn(&dyn Session) -> Result<T>,
    ) -> Result<T> {
        self.ask(&shape.table.name.container, |session| match read(session) {
            Err(error) if error.is_transient() => Err(error),
            outcome => require_unchanged(session, &shape.table, moment).and(outcome),
        })
    }

    /// By the optimizer's statistics, if there are any.
    pub fn estimated_rows(&mut self, name: &TableName) -> Result<Option<u64>> {
        let sql = Sql::new("SELECT NUM_ROWS FROM DBA_TABLES WHERE OWNER = ").bind(&*name.owner);
        let sql = sql.then(" AND TABLE_NAME = ").bind(&*name.name);
        self.ask(&name.container, |session| Ok(session.all(sql.clone(), |row| Ok(row.optional(0)))?.pop().flatten()))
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
    /// by key, or by ROWID in a table without one.
    pub fn rows_at(&mut self, shape: &Shape, columns: &[usize], changes: &[&Change], scn: Scn) -> Result<Rows> {
        let wanted: Vec<_> = changes.iter().map(|change| (change.old(), change.origin.row_id)).collect();
        self.ask(&shape.table.name.container, |session| RowQuery { shape, columns, scn }.find(session, &wanted))
    }
}

/// A query of the past goes by today's names, which may have come to mean another table or column.
pub fn require_unchanged(session: &dyn Session, table: &Table, moment: &Origin) -> Result<()> {
    let name = &table.name;
    if last_ddl_ms(session, name)?.is_some_and(|changed| changed + 1000 <= moment.time_ms) {
        return Ok(());
    }
    let today = Definitions { session, container: &name.container, scope: Scope::One(name), as_of: None }.read()?;
    let is_same = |today: &Table| {
        // The settings may have hidden some.
        let is_declared = |column: &&Column| {
            matches!(column.role, Role::Stored | Role::Hidden) && !Column::is_system_name(&column.name)
        };
        let names =
            |table: &Table| Vec::from_iter(table.columns.iter().filter(is_declared).map(|column| column.name.clone()));
        today.objects.first() == table.objects.first() && names(today).starts_with(&names(table))
    };
    if today.iter().any(is_same) { Ok(()) } else { Err(classify("ORA-01466: the table's definition has changed")) }
}

/// The second in which DDL last touched a table, or `None` if there is no such table.
fn last_ddl_ms(session: &dyn Session, name: &TableName) -> Result<Option<i64>> {
    let sql = Sql::new("SELECT TO_CHAR(LAST_DDL_TIME) FROM DBA_OBJECTS WHERE OBJECT_TYPE = 'TABLE' AND OWNER = ");
    let sql = sql.bind(&*name.owner).then(" AND OBJECT_NAME = ").bind(&*name.name);
    let offset_ms = Clock::read(session)?.offset_ms;
    Ok(session.all(sql, |row| Ok(row.millis(0) - offset_ms))?.pop())
}

/// The past is gone, or the user may not ask for it.
fn is_unanswerable(error: &Error) -> bool {
    is_past_undo(error) || matches!(error.ora(), Some(942 | 1031 | 41900))
}
