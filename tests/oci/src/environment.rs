//! The environment, handles, errors and thread keys.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use redotap_sim::OraError;

use crate::session::{Credentials, Server, Service};

pub(crate) type Handle = *mut c_void;
pub(crate) type Result<T> = std::result::Result<T, OraError>;

pub(crate) const SUCCESS: c_int = 0;
pub(crate) const NO_DATA: c_int = 100;
const ERROR: c_int = -1;

pub(crate) const ENVIRONMENT: u32 = 1;
pub(crate) const ERROR_HANDLE: u32 = 2;
pub(crate) const SERVICE: u32 = 3;
pub(crate) const STATEMENT: u32 = 4;
pub(crate) const SERVER: u32 = 8;
pub(crate) const SESSION: u32 = 9;

/// What an error handle points to.
pub(crate) type Failure = Option<OraError>;

/// A handle with nothing behind it.
pub(crate) const EMPTY: Handle = ptr::dangling_mut();

pub(crate) fn boxed<T>(value: T) -> Handle {
    Box::into_raw(Box::new(value)).cast()
}

pub(crate) unsafe fn text(start: *const u8, length: usize) -> String {
    if length == 0 {
        String::new()
    } else {
        String::from_utf8_lossy(unsafe { slice::from_raw_parts(start, length) }).into()
    }
}

/// Copies as much as fits, and ends it with a NUL.
pub(crate) unsafe fn write_text(text: &str, buffer: *mut u8, size: u32) {
    if !buffer.is_null() && size > 0 {
        let length = text.len().min(size as usize - 1);
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr(), length);
            buffer.add(length).write(0);
        }
    }
}

/// Turns a result into a return code, leaving any error in the handle.
pub(crate) fn report(failure: Option<&mut Failure>, result: Result<c_int>) -> c_int {
    result.unwrap_or_else(|error| {
        if let Some(failure) = failure {
            *failure = Some(error);
        }
        ERROR
    })
}

#[unsafe(no_mangle)]
extern "C" fn OCIClientVersion(
    major: &mut c_int,
    minor: &mut c_int,
    update: &mut c_int,
    patch: &mut c_int,
    port: &mut c_int,
) {
    (*major, *minor, *update, *patch, *port) = (19, 20, 0, 0, 0);
}

#[unsafe(no_mangle)]
extern "C" fn OCIEnvNlsCreate(
    environment: &mut Handle,
    _mode: u32,
    _context: Handle,
    _malloc: Handle,
    _realloc: Handle,
    _free: Handle,
    _extra: usize,
    _memory: Handle,
    _charset: u16,
    _ncharset: u16,
) -> c_int {
    *environment = EMPTY;
    SUCCESS
}

/// ODPI-C asks only for the most bytes in a character.
#[unsafe(no_mangle)]
extern "C" fn OCINlsNumericInfoGet(_environment: Handle, _failure: Handle, value: &mut i32, _item: u16) -> c_int {
    *value = 4;
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn OCIHandleAlloc(_parent: Handle, handle: &mut Handle, kind: u32, _extra: usize, _memory: Handle) -> c_int {
    *handle = match kind {
        ERROR_HANDLE => boxed(Failure::None),
        SERVICE => boxed(Service::default()),
        SERVER => boxed(Server::None),
        SESSION => boxed(Credentials::default()),
        _ => return ERROR,
    };
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIHandleFree(handle: Handle, kind: u32) -> c_int {
    unsafe {
        match kind {
            ERROR_HANDLE => drop(Box::<Failure>::from_raw(handle.cast())),
            SERVICE => drop(Box::<Service>::from_raw(handle.cast())),
            SERVER => drop(Box::<Server>::from_raw(handle.cast())),
            SESSION => drop(Box::<Credentials>::from_raw(handle.cast())),
            _ => {}
        }
    }
    SUCCESS
}

/// The only descriptors are columns, which their statement owns.
#[unsafe(no_mangle)]
extern "C" fn OCIDescriptorFree(_descriptor: Handle, _kind: u32) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIErrorGet(
    failure: &Failure,
    record: u32,
    _state: Handle,
    code: &mut i32,
    buffer: *mut u8,
    size: u32,
    _kind: u32,
) -> c_int {
    let Some(error) = failure.as_ref().filter(|_| record == 1) else {
        return NO_DATA;
    };
    *code = error.code as i32;
    unsafe { write_text(&format!("{error}\n"), buffer, size) };
    SUCCESS
}

#[cfg(target_os = "macos")]
type ThreadKey = std::ffi::c_ulong;
#[cfg(not(target_os = "macos"))]
type ThreadKey = std::ffi::c_uint;

unsafe extern "C" {
    fn pthread_key_create(key: &mut ThreadKey, destructor: Handle) -> c_int;
    fn pthread_key_delete(key: ThreadKey) -> c_int;
    fn pthread_getspecific(key: ThreadKey) -> Handle;
    fn pthread_setspecific(key: ThreadKey, value: Handle) -> c_int;
}

#[unsafe(no_mangle)]
extern "C" fn OCIThreadProcessInit() {}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIThreadKeyInit(
    _environment: Handle,
    _failure: Handle,
    handle: &mut Handle,
    destructor: Handle,
) -> c_int {
    let mut key = 0;
    let status = unsafe { pthread_key_create(&mut key, destructor) };
    *handle = boxed(key);
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIThreadKeyDestroy(_environment: Handle, _failure: Handle, handle: &mut *mut ThreadKey) -> c_int {
    unsafe { pthread_key_delete(*Box::from_raw(std::mem::take(handle))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIThreadKeyGet(
    _environment: Handle,
    _failure: Handle,
    key: &ThreadKey,
    value: *mut Handle,
) -> c_int {
    unsafe { value.write(pthread_getspecific(*key)) };
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIThreadKeySet(_environment: Handle, _failure: Handle, key: &ThreadKey, value: Handle) -> c_int {
    unsafe { pthread_setspecific(*key, value) }
}
