//! The connection to the simulator.

use std::io::{self, BufReader, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redotap_sim::OraError;
use redotap_sim::wire::{Message, request};

use crate::environment::Result;

/// How long past the call timeout a silent server may take before the session counts as lost.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    address: SocketAddr,
    pub service: String,
    /// Gone once detached, though ODPI-C never releases the statements of a lost session.
    channel: Mutex<Option<(BufReader<TcpStream>, Message)>>,
    pub session: AtomicU32,
    pub version: AtomicU32,
    pub last_cursor: AtomicU32,
    pub timeout_ms: AtomicU32,
    pub is_alive: AtomicBool,
    pub in_transaction: AtomicBool,
}

fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

impl Link {
    /// Takes `[tcp:][//]HOST:PORT/SERVICE[?options]`, where the host is `localhost` or a loopback address.
    pub fn open(connect_string: &str) -> Result<Self> {
        let plain = connect_string.trim_start_matches("tcp:").trim_start_matches("//");
        let plain = plain.split_once('?').map_or(plain, |(plain, _)| plain);
        let (host, service) = plain.split_once('/').unwrap_or((plain, ""));
        let address = host
            .replace("localhost", "127.0.0.1")
            .parse::<SocketAddr>()
            .ok()
            .filter(|address| address.ip().is_loopback());
        let address =
            address.ok_or_else(|| OraError::new(12154, "TNS:could not resolve the connect identifier specified"))?;
        let stream = dial(address).map_err(|_| OraError::numbered(12541))?;
        Ok(Self {
            address,
            service: service.into(),
            channel: Mutex::new(Some((BufReader::new(stream), Message::default()))),
            session: 0.into(),
            version: 0.into(),
            last_cursor: 0.into(),
            timeout_ms: 0.into(),
            is_alive: true.into(),
            in_transaction: false.into(),
        })
    }

    fn channel(&self) -> MutexGuard<'_, Option<(BufReader<TcpStream>, Message)>> {
        self.channel.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_timeout(&self, milliseconds: u32) {
        self.timeout_ms.store(milliseconds, Relaxed);
        let limit = (milliseconds > 0).then(|| Duration::from_millis(milliseconds.into()) + GRACE);
        // A broken socket shows at the next call.
        _ = self.channel().as_ref().map(|(stream, _)| stream.get_ref().set_read_timeout(limit));
    }

    /// One round trip: `ask` writes the request's fields and `read` reads those of the reply.
    pub fn call<T>(
        &self,
        kind: u8,
        ask: impl FnOnce(&mut Message),
        read: impl FnOnce(&mut Message) -> Result<T>,
    ) -> Result<T> {
        let mut channel = self.channel();
        let Some((stream, message)) = channel.as_mut().filter(|_| self.is_alive.load(Relaxed)) else {
            return Err(OraError::numbered(3114));
        };
        ask(message.start().put_byte(kind));
        let error = match message.send(stream.get_mut()).and_then(|()| message.receive(stream)) {
            Ok(()) => match message.number() {
                0 => return read(message),
                code => OraError { code, message: message.text() },
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => OraError::numbered(3114),
            Err(_) => OraError::numbered(3113),
        };
        if error.ends_session() {
            self.is_alive.store(false, Relaxed);
        }
        Err(error)
    }

    pub fn execute(&self, write_statement: impl FnOnce(&mut Message)) -> Result<u32> {
        // A statement that fails can leave a transaction open.
        self.in_transaction.store(true, Relaxed);
        self.call(request::EXECUTE, write_statement, |reply| {
            let count = reply.number();
            self.in_transaction.store(reply.byte() != 0, Relaxed);
            Ok(count)
        })
    }

    pub fn execute_text(&self, sql: &str) -> Result<u32> {
        self.execute(|message| {
            _ = message.put_number(self.timeout_ms.load(Relaxed)).put_bytes(sql.as_bytes()).put_number(0)
        })
    }

    pub fn close_cursor(&self, cursor: u32) {
        if let Some((stream, message)) = &mut *self.channel() {
            _ = message.start().put_byte(request::CLOSE).put_number(cursor).send(stream.get_mut());
        }
    }

    /// Uses a connection of its own, since the session's is busy with the call to cancel.
    pub fn interrupt(&self) -> io::Result<()> {
        let mut stream = dial(self.address)?;
        let mut message = Message::default();
        message.start().put_byte(request::BREAK).put_number(self.session.load(Relaxed)).send(&mut stream)?;
        message.receive(&mut stream)
    }

    pub fn close(&self) {
        self.is_alive.store(false, Relaxed);
        *self.channel() = None;
    }
}
