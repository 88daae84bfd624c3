//! Attaching, logging in, and the calls on a whole session.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use redotap_sim::OraError;
use redotap_sim::wire::request;

use crate::environment::{Failure, Handle, Result, SUCCESS, report, text, write_text};
use crate::link::Link;

/// What a server handle points to.
pub(crate) type Server = Option<Arc<Link>>;

/// What a service context points to.
#[derive(Default)]
pub(crate) struct Service {
    pub link: Server,
}

/// What a session handle points to.
#[derive(Default)]
pub(crate) struct Credentials {
    pub user: String,
    pub password: String,
    /// Set by the login.
    pub link: Server,
}

impl Service {
    pub fn link(&self) -> Result<&Arc<Link>> {
        self.link.as_ref().ok_or_else(|| OraError::numbered(3114))
    }

    fn run<T>(&self, failure: Option<&mut Failure>, call: impl FnOnce(&Link) -> Result<T>) -> c_int {
        report(failure, self.link().and_then(|link| call(link)).map(|_| SUCCESS))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIServerAttach(
    server: &mut Server,
    failure: Option<&mut Failure>,
    name: *const u8,
    length: i32,
    _mode: u32,
) -> c_int {
    report(
        failure,
        Link::open(&unsafe { text(name, length as usize) }).map(|link| {
            *server = Some(Arc::new(link));
            SUCCESS
        }),
    )
}

#[unsafe(no_mangle)]
extern "C" fn OCIServerDetach(server: &mut Server, _failure: Handle, _mode: u32) -> c_int {
    if let Some(link) = server.take() {
        link.close();
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn OCISessionBegin(
    service: &Service,
    failure: Option<&mut Failure>,
    credentials: &mut Credentials,
    _kind: u32,
    _mode: u32,
) -> c_int {
    credentials.link = service.link.clone();
    service.run(failure, |link| {
        link.call(
            request::LOGIN,
            |message| {
                _ = message
                    .put_bytes(credentials.user.as_bytes())
                    .put_bytes(credentials.password.as_bytes())
                    .put_bytes(link.service.as_bytes())
            },
            |reply| {
                link.session.store(reply.number(), Relaxed);
                link.version.store(reply.number(), Relaxed);
                Ok(())
            },
        )
    })
}

/// The session ends when its connection is detached.
#[unsafe(no_mangle)]
extern "C" fn OCISessionEnd(_service: Handle, _failure: Handle, _credentials: Handle, _mode: u32) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIServerRelease2(
    service: &Service,
    failure: Option<&mut Failure>,
    buffer: *mut u8,
    size: u32,
    _kind: u8,
    version: &mut u32,
    _mode: u32,
) -> c_int {
    service.run(failure, |link| {
        let major = link.version.load(Relaxed);
        *version = major << 24 | 20 << 16;
        unsafe { write_text(&format!("Oracle Database {major}c, simulated"), buffer, size) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn OCIPing(service: &Service, failure: Option<&mut Failure>, _mode: u32) -> c_int {
    service.run(failure, |link| link.call(request::PING, |_| {}, |_| Ok(())))
}

#[unsafe(no_mangle)]
extern "C" fn OCIBreak(service: &Service, failure: Option<&mut Failure>) -> c_int {
    service.run(failure, |link| link.interrupt().map_err(|_| OraError::numbered(3113)))
}

#[unsafe(no_mangle)]
extern "C" fn OCITransCommit(service: &Service, failure: Option<&mut Failure>, _flags: u32) -> c_int {
    service.run(failure, |link| link.execute_text("COMMIT"))
}

#[unsafe(no_mangle)]
extern "C" fn OCITransRollback(service: &Service, failure: Option<&mut Failure>, _flags: u32) -> c_int {
    service.run(failure, |link| link.execute_text("ROLLBACK"))
}
