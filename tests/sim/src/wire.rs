//! The protocol between [`crate::Database::serve`] and the stand-in client library.
//!
//! A message is a length and that many bytes, with integers little-endian. A request starts with
//! its kind. A reply starts with an ORA number, and holds the error's text unless that is zero.

use std::io::{self, Read, Write};

pub use crate::sql::{bind_names, verb};

/// The kinds of request, each with its fields and its reply.
pub mod request {
    /// User, password, service. Reply: session, version.
    pub const LOGIN: u8 = 1;
    /// Timeout in milliseconds, SQL, binds. Reply: row count, whether a transaction is open.
    pub const EXECUTE: u8 = 2;
    /// Timeout, SQL, binds, cursor. Reply: count of columns, then each one's name, type and size.
    pub const QUERY: u8 = 3;
    /// Cursor, count. Reply: count of rows, then their cells. A short batch is the last.
    pub const FETCH: u8 = 4;
    /// Cursor. No reply.
    pub const CLOSE: u8 = 5;
    pub const PING: u8 = 6;
    /// Session. Sent on a connection of its own.
    pub const BREAK: u8 = 7;
}

/// OCI's codes for the types of columns and binds.
pub mod sql_type {
    pub const VARCHAR: u8 = 1;
    /// In Oracle's internal form.
    pub const NUMBER: u8 = 2;
    pub const LONG: u8 = 8;
    pub const RAW: u8 = 23;
    pub const LONG_RAW: u8 = 24;
    pub const CLOB: u8 = 112;
    pub const BLOB: u8 = 113;
}

/// The length that stands for NULL.
const NULL: u32 = u32::MAX;

/// A message being written or read. It keeps its memory from one message to the next.
#[derive(Default)]
pub struct Message {
    bytes: Vec<u8>,
    position: usize,
}

impl Message {
    pub fn start(&mut self) -> &mut Self {
        self.bytes.clear();
        self.put_number(0)
    }

    pub fn put_byte(&mut self, byte: u8) -> &mut Self {
        self.bytes.push(byte);
        self
    }

    pub fn put_number(&mut self, number: u32) -> &mut Self {
        self.bytes.extend(number.to_le_bytes());
        self
    }

    pub fn put_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.put_number(bytes.len() as u32).bytes.extend(bytes);
        self
    }

    pub fn put_null(&mut self) -> &mut Self {
        self.put_number(NULL)
    }

    pub fn send(&mut self, stream: &mut impl Write) -> io::Result<()> {
        let length = self.bytes.len() as u32 - 4;
        self.bytes[..4].copy_from_slice(&length.to_le_bytes());
        stream.write_all(&self.bytes)
    }

    pub fn receive(&mut self, stream: &mut impl Read) -> io::Result<()> {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        self.bytes.resize(u32::from_le_bytes(length) as usize, 0);
        self.position = 0;
        stream.read_exact(&mut self.bytes)
    }

    #[inline]
    fn take(&mut self, length: usize) -> &[u8] {
        self.position += length;
        &self.bytes[self.position - length..self.position]
    }

    pub fn byte(&mut self) -> u8 {
        self.take(1)[0]
    }

    #[inline]
    pub fn number(&mut self) -> u32 {
        u32::from_le_bytes(self.take(4).try_into().expect("four bytes were taken"))
    }

    /// `None` is NULL.
    #[inline]
    pub fn bytes(&mut self) -> Option<&[u8]> {
        match self.number() {
            NULL => None,
            length => Some(self.take(length as usize)),
        }
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes().unwrap_or_default()).into()
    }
}
