//! Sessions through Oracle's client library.

use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use oracle::sql_type::{InnerValue, ToSql};
use oracle::{Connection, Connector, InitParams, Row, RowValue};
use secrecy::ExposeSecret;

use super::errors::once_reached;
use super::{Bind, Connect, Record, Session, Sql, classify};
use crate::config;
use crate::error::{Error, Result, Stage};

/// Most queries return a few rows, and buffers are allocated for each.
const FETCH_FEW_ROWS: u32 = 64;

pub struct Driver {
    settings: config::Oracle,
    has_connected: AtomicBool,
}

impl Driver {
    /// Loads the client library, which a process can do only once.
    pub fn new(settings: &config::Oracle) -> Result<Self> {
        static LOADING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = LOADING.lock();
        let mut parameters = InitParams::new();
        if let Some(dir) = &settings.client_dir {
            parameters.oracle_client_lib_dir(dir).map_err(translate)?;
        }
        parameters.init().map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(". See ").next().unwrap_or_default().lines().next().unwrap_or_default();
            Stage::Config.stop(format!("Oracle's client library cannot be loaded ({cause})")).with_remedy(
                "Download Oracle Instant Client Basic, 19 or later, from https://www.oracle.com/database/technologies/instant-client.html, \
                 unpack it, and name its folder in LD_LIBRARY_PATH or `oracle.client_dir`",
            )
        })?;
        Ok(Self { settings: settings.clone(), has_connected: AtomicBool::new(false) })
    }
}

impl Connect for Driver {
    fn connect(&self) -> Result<Box<dyn Session>> {
        let config::Oracle { user, password, password_file, connect, call_timeout, .. } = &self.settings;
        let password = config::secret(password, password_file)?.unwrap_or_default();
        let outcome = Connector::new(user, password.expose_secret(), connect).external_auth(user.is_empty()).connect();
        let was_reached = self.has_connected.fetch_or(outcome.is_ok(), Ordering::Relaxed);
        let connection =
            outcome.map_err(translate).map_err(|error| if was_reached { once_reached(error) } else { error })?;
        connection.set_call_timeout(Some(*call_timeout)).map_err(translate)?;
        Ok(Box::new(connection))
    }
}

impl Session for Connection {
    fn execute(&self, sql: &Sql) -> Result<()> {
        Connection::execute(self, &sql.text, &binds(sql)).map(drop).map_err(translate)
    }

    fn query(&self, sql: &Sql, each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
        let array_size = sql.fetch_rows.unwrap_or(FETCH_FEW_ROWS);
        let mut statement = self.statement(&sql.text).fetch_array_size(array_size).build().map_err(translate)?;
        let mut record = Record::default();
        for row in statement.query_as::<Fetched>(&binds(sql)).map_err(translate)? {
            row.map_err(translate)?;
            FETCHED.with_borrow_mut(|fetched| std::mem::swap(fetched, &mut record));
            each(&record)?;
        }
        Ok(())
    }
}

thread_local! {
    static FETCHED: RefCell<Record> = RefCell::default();
}

/// The crate lends a row's bytes only inside `RowValue::get`, which takes no argument of ours. Every
/// other way allocates for each value and replaces invalid UTF-8, so the row leaves through `FETCHED`.
struct Fetched;

impl RowValue for Fetched {
    fn get(row: &Row) -> oracle::Result<Self> {
        FETCHED.with_borrow_mut(|record| {
            record.clear();
            for value in row.sql_values() {
                if value.is_null()? {
                    record.push(b"");
                    continue;
                }
                match value.as_inner_value()? {
                    InnerValue::Char(bytes) | InnerValue::Raw(bytes) => record.push(bytes),
                    InnerValue::Number(text) => record.push(text.as_bytes()),
                    InnerValue::Int64(number) => record.push(itoa::Buffer::new().format(number).as_bytes()),
                    _ => record.push(value.get::<String>()?.as_bytes()),
                }
            }
            Ok(Self)
        })
    }
}

fn binds(sql: &Sql) -> Vec<&dyn ToSql> {
    fn to_sql(bind: &Bind) -> &dyn ToSql {
        match bind {
            Bind::Text(text) => text,
            Bind::Number(number) => number,
        }
    }
    sql.binds.iter().map(to_sql).collect()
}

fn translate(error: oracle::Error) -> Error {
    let message = error.db_error().map_or_else(|| error.to_string(), |details| details.message().to_owned());
    match error.dpi_code() {
        // Not connected, call timed out, connection closed: the ORA number is lost or only in the text.
        Some(1010 | 1067 | 1080) => {
            classify(&format!("ORA-03113: the session is lost ({})", message.lines().next().unwrap_or_default()))
        }
        _ => classify(&message),
    }
}
