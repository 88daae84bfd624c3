//! Passes calls on to the simulator, and answers the fetches that it has rows for.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use redotap_sim::Number;
use redotap_sim::wire::{Message, request, sql_type};

use crate::recording::Recording;
use crate::table;

/// Appends a cursor's next row, or says that there is none.
pub type Rows<'a> = Box<dyn FnMut(&mut Vec<u8>) -> bool + 'a>;

pub struct Proxy {
    pub simulator: SocketAddr,
    pub recording: Recording,
    pub table_rows: u64,
    pub calls: AtomicU64,
}

pub struct Query {
    pub sql: String,
    binds: Vec<Option<Number>>,
}

impl Proxy {
    pub fn serve(self: Arc<Self>, listener: TcpListener) {
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let proxy = self.clone();
                thread::spawn(move || proxy.relay(client));
            }
        });
    }

    fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        let mut simulator = TcpStream::connect(self.simulator)?;
        client.set_nodelay(true).and(simulator.set_nodelay(true))?;
        let (mut cursors, mut frame, mut asked) = (HashMap::<u32, Rows>::new(), vec![], Message::default());
        loop {
            read_frame(&mut client, &mut frame)?;
            asked.receive(&mut &frame[..])?;
            let kind = asked.byte();
            self.calls.fetch_add(u64::from(kind != request::CLOSE), Relaxed);
            match kind {
                request::FETCH if let Some(rows) = cursors.get_mut(&asked.number()) => {
                    fetch(rows, asked.number(), &mut frame);
                    client.write_all(&frame)?;
                    continue;
                }
                request::QUERY => {
                    let (rows, cursor) = (self.rows(&Query::read(&mut asked)), asked.number());
                    cursors.extend(rows.map(|rows| (cursor, rows)));
                }
                request::CLOSE => _ = cursors.remove(&asked.number()),
                _ => {}
            }
            simulator.write_all(&frame)?;
            if kind != request::CLOSE {
                read_frame(&mut simulator, &mut frame)?;
                client.write_all(&frame)?;
            }
        }
    }

    fn rows(&self, query: &Query) -> Option<Rows<'_>> {
        self.recording.rows(query).or_else(|| table::rows(query, self.table_rows))
    }
}

impl Query {
    fn read(asked: &mut Message) -> Self {
        let (_timeout, sql) = (asked.number(), asked.text());
        let binds = (0..asked.number()).map(|_| match (asked.byte(), asked.bytes()) {
            (sql_type::NUMBER, bytes) => bytes.map(Number::from_internal),
            (_, bytes) => Number::parse(str::from_utf8(bytes?).ok()?),
        });
        Self { sql, binds: binds.collect() }
    }

    /// The whole number that is bound just after this text.
    pub fn bound_after(&self, text: &str) -> Option<u64> {
        let (_, rest) = self.sql.split_once(&format!("{text}:"))?;
        let position: usize = rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
        self.binds[position - 1]?.integer()?.try_into().ok()
    }
}

/// A whole message, with its length.
fn read_frame(stream: &mut TcpStream, frame: &mut Vec<u8>) -> io::Result<()> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    frame.clear();
    frame.extend(length);
    frame.resize(4 + u32::from_le_bytes(length) as usize, 0);
    stream.read_exact(&mut frame[4..])
}

fn fetch(rows: &mut Rows, wanted: u32, frame: &mut Vec<u8>) {
    frame.clear();
    frame.resize(12, 0);
    let count = (0..wanted).take_while(|_| rows(frame)).count();
    let header = [frame.len() - 4, 0, count].map(|number| (number as u32).to_le_bytes());
    frame[..12].copy_from_slice(header.as_flattened());
}

pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

pub fn put_null(out: &mut Vec<u8>) {
    out.extend(u32::MAX.to_le_bytes());
}

pub fn put_number(number: Number, out: &mut Vec<u8>) {
    let start = out.len();
    put_bytes(b"", out);
    number.write_internal(out);
    out[start] = (out.len() - start - 4) as u8;
}
