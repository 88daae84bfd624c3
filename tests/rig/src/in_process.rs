//! Connects redotap to the simulator with no client library in between.

use redotap::error::{Error, Result};
use redotap::oracle::{Bind, Connect, Record, Session, Sql, classify};
use redotap_sim::{Database, OraError, PASSWORD, Value};

pub struct InProcess {
    pub database: Database,
    pub user: String,
    pub password: String,
    pub service: String,
}

struct Link(redotap_sim::Session);

impl InProcess {
    /// As the simulator's fully granted user.
    pub fn new(database: &Database) -> Self {
        let (user, service) = (database.connector_user().into(), database.connector_service());
        Self { database: database.clone(), user, password: PASSWORD.into(), service }
    }
}

impl Connect for InProcess {
    fn connect(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(Link(self.database.connect(&self.user, &self.password, &self.service).map_err(translate)?)))
    }
}

impl Session for Link {
    fn execute(&self, sql: &Sql) -> Result<()> {
        self.0.execute(&sql.text, &binds(sql)).map(drop).map_err(translate)
    }

    fn query(&self, sql: &Sql, each: &mut dyn FnMut(&Record) -> Result<()>) -> Result<()> {
        let (mut cursor, mut record) = (self.0.query(&sql.text, &binds(sql)).map_err(translate)?, Record::default());
        loop {
            let rows = cursor.fetch(100).map_err(translate)?;
            if rows.is_empty() {
                return Ok(());
            }
            for row in rows {
                record.clear();
                row.iter().for_each(|value| record.push(&value.bytes().unwrap_or_default()));
                each(&record)?;
            }
        }
    }
}

fn binds(sql: &Sql) -> Vec<Value> {
    let value = |bind: &Bind| match bind {
        Bind::Text(text) => text.as_str().into(),
        Bind::Number(number) => (*number).into(),
    };
    sql.binds.iter().map(value).collect()
}

fn translate(error: OraError) -> Error {
    classify(&error.to_string())
}
