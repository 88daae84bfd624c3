//! Serves sessions over TCP, a thread for each.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use crate::error::{Result, fail, raise};
use crate::wire::{Message, request, sql_type};
use crate::{Column, Cursor, Database, Number, Session, Type, Value};

impl Database {
    /// Accepts connections in the background for as long as the process lives.
    pub fn serve(&self, listener: TcpListener) {
        let database = self.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let connection = Connection { database: database.clone(), session: None, cursors: HashMap::new() };
                thread::spawn(move || connection.run(stream));
            }
        });
    }
}

struct Connection {
    database: Database,
    session: Option<Session>,
    cursors: HashMap<u32, Cursor>,
}

impl Connection {
    fn run(mut self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(&stream);
        let (mut asked, mut reply) = (Message::default(), Message::default());
        loop {
            asked.receive(&mut reader)?;
            let kind = asked.byte();
            if let Err(error) = self.answer(kind, &mut asked, reply.start().put_number(0)) {
                reply.start().put_number(error.code).put_bytes(error.message.as_bytes());
            }
            if kind != request::CLOSE {
                reply.send(&mut &stream)?;
            }
        }
    }

    fn answer(&mut self, kind: u8, asked: &mut Message, reply: &mut Message) -> Result<()> {
        match (kind, &self.session) {
            (request::LOGIN, _) => {
                let session = self.database.connect(&asked.text(), &asked.text(), &asked.text())?;
                reply.put_number(session.id as u32).put_number(self.database.options().version);
                self.session = Some(session);
            }
            (request::BREAK, _) => {
                if let Some(link) = self.database.engine().links.get(&asked.number().into()) {
                    link.interrupter.interrupt();
                }
            }
            (_, None) => return raise(3114),
            (request::EXECUTE, Some(session)) => {
                let (sql, binds) = statement(session, asked)?;
                reply.put_number(session.execute(&sql, &binds)? as u32).put_byte(session.in_transaction().into());
            }
            (request::QUERY, Some(session)) => {
                let (sql, binds) = statement(session, asked)?;
                let cursor = session.query(&sql, &binds)?;
                reply.put_number(cursor.columns().len() as u32);
                cursor.columns().iter().try_for_each(|column| describe(column, reply))?;
                self.cursors.insert(asked.number(), cursor);
            }
            (request::FETCH, _) => match self.cursors.get_mut(&asked.number()) {
                Some(cursor) => fetch(cursor, asked.number() as usize, reply)?,
                None => return fail(1001, "invalid cursor"),
            },
            (request::CLOSE, _) => _ = self.cursors.remove(&asked.number()),
            (_, Some(session)) => session.ping()?,
        }
        Ok(())
    }
}

fn statement(session: &Session, asked: &mut Message) -> Result<(String, Vec<Value>)> {
    let timeout = Duration::from_millis(asked.number().into());
    session.set_call_timeout((!timeout.is_zero()).then_some(timeout));
    let sql = asked.text();
    let binds = (0..asked.number()).map(|_| match (asked.byte(), asked.bytes()) {
        (_, None) => Ok(Value::Null),
        (sql_type::NUMBER, Some(bytes)) => Ok(Value::Number(Number::from_internal(bytes))),
        (sql_type::RAW, Some(bytes)) => Ok(bytes.into()),
        (_, Some(bytes)) => {
            str::from_utf8(bytes).map(Value::from).or_else(|_| fail(29275, "partial multibyte character"))
        }
    });
    Ok((sql, binds.collect::<Result<_>>()?))
}

/// Name, type, size, precision, scale, and whether the character set is the national one.
fn describe(column: &Column, reply: &mut Message) -> Result<()> {
    let (code, size, precision, scale) = match column.kind {
        Type::Number { precision, scale: Some(scale) } => (sql_type::NUMBER, 22, precision.unwrap_or(38), scale),
        Type::Number { .. } => (sql_type::NUMBER, 22, 0, -127),
        Type::Float(bits) => (sql_type::NUMBER, 22, bits, -127),
        Type::Text { length, in_chars, .. } => {
            (sql_type::VARCHAR, if in_chars { length * 4 } else { length }.min(32_767), 0, 0)
        }
        Type::Raw(length) => (sql_type::RAW, length, 0, 0),
        Type::Long => (sql_type::LONG, 0, 0, 0),
        Type::LongRaw => (sql_type::LONG_RAW, 0, 0, 0),
        Type::Clob | Type::Nclob => (sql_type::CLOB, 4000, 0, 0),
        Type::Blob => (sql_type::BLOB, 4000, 0, 0),
        kind => {
            return fail(
                3115,
                format!("unsupported network datatype: select {} of type {kind:?} as text", column.name),
            );
        }
    };
    reply.put_bytes(column.name.as_bytes()).put_byte(code).put_number(size as u32);
    reply.put_byte(precision as u8).put_byte(scale as u8).put_byte(column.kind.is_national().into());
    Ok(())
}

fn fetch(cursor: &mut Cursor, count: usize, reply: &mut Message) -> Result<()> {
    let mut rows = Vec::new();
    while rows.len() < count {
        match cursor.fetch(count - rows.len())? {
            batch if batch.is_empty() => break,
            batch => rows.extend(batch),
        }
    }
    reply.put_number(rows.len() as u32);
    let mut internal = Vec::new();
    for value in rows.iter().flatten() {
        if let Value::Number(number) = value {
            internal.clear();
            number.write_internal(&mut internal);
            reply.put_bytes(&internal);
        } else if let Some(bytes) = value.bytes() {
            reply.put_bytes(&bytes);
        } else {
            reply.put_null();
        }
    }
    Ok(())
}
