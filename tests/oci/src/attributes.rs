//! The attributes of handles. Each is written at exactly the width that OCI gives it.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use redotap_sim::OraError;

use crate::environment::{
    ENVIRONMENT, ERROR_HANDLE, Failure, Handle, SERVER, SERVICE, SESSION, STATEMENT, SUCCESS, report, text,
};
use crate::session::{Credentials, Server, Service};
use crate::statement::{Column, Statement};

const DESCRIBE: u32 = 7;
const PARAMETER: u32 = 53;
const AL32UTF8: u16 = 873;

const DATA_SIZE: u32 = 1;
const DATA_TYPE: u32 = 2;
const NAME: u32 = 4;
const PRECISION: u32 = 5;
const SCALE: u32 = 6;
const SERVER_HANDLE: u32 = 6;
const IS_NULL: u32 = 7;
const SQLFNCODE: u32 = 10;
const PARAM_COUNT: u32 = 18;
const USERNAME: u32 = 22;
const PASSWORD: u32 = 23;
const STMT_TYPE: u32 = 24;
const CHARSET_ID: u32 = 31;
const CHARSET_FORM: u32 = 32;
const PARSE_ERROR_OFFSET: u32 = 129;
const SERVER_STATUS: u32 = 143;
const STMTCACHESIZE: u32 = 176;
const BIND_COUNT: u32 = 190;
const ROWS_FETCHED: u32 = 197;
const STMT_IS_RETURNING: u32 = 218;
const NCHARSET_ID: u32 = 262;
const CHAR_SIZE: u32 = 286;
const UB8_ROW_COUNT: u32 = 457;
const ERROR_IS_RECOVERABLE: u32 = 472;
const TRANSACTION_IN_PROGRESS: u32 = 484;
const CALL_TIMEOUT: u32 = 531;
const JSON_COL: u32 = 534;

unsafe fn put<T>(target: Handle, value: T) {
    unsafe { target.cast::<T>().write_unaligned(value) }
}

unsafe fn get<'a, T>(handle: Handle) -> &'a T {
    unsafe { &*handle.cast() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIAttrGet(
    handle: Handle,
    kind: u32,
    target: Handle,
    size: Option<&mut u32>,
    attribute: u32,
    failure: Option<&mut Failure>,
) -> c_int {
    unsafe {
        let statement = || get::<Statement>(handle);
        let column = || get::<Column>(handle);
        match (if kind == PARAMETER { DESCRIBE } else { kind }, attribute) {
            (ENVIRONMENT | SERVER, CHARSET_ID | NCHARSET_ID) => put(target, AL32UTF8),
            (ERROR_HANDLE, ERROR_IS_RECOVERABLE) | (SERVICE, STMTCACHESIZE) => put(target, 0u32),
            (SERVER, SERVER_STATUS) => {
                put(target, u32::from(get::<Server>(handle).as_ref().is_some_and(|link| link.is_alive.load(Relaxed))))
            }
            (SESSION, TRANSACTION_IN_PROGRESS) => put(
                target,
                u32::from(
                    get::<Credentials>(handle).link.as_ref().is_some_and(|link| link.in_transaction.load(Relaxed)),
                ),
            ),
            (SERVICE, CALL_TIMEOUT) => {
                put(target, get::<Service>(handle).link().map_or(0, |link| link.timeout_ms.load(Relaxed)))
            }
            (STATEMENT, SQLFNCODE | PARSE_ERROR_OFFSET) => put(target, 0u16),
            (STATEMENT, STMT_IS_RETURNING) | (DESCRIBE, JSON_COL) => put(target, 0u8),
            (STATEMENT, STMT_TYPE) => put(target, statement().kind),
            (STATEMENT, PARAM_COUNT) => put(target, statement().columns.len() as u32),
            (STATEMENT, BIND_COUNT) => put(target, statement().bind_names.len() as u32),
            (STATEMENT, ROWS_FETCHED) => put(target, statement().last_count),
            (STATEMENT, UB8_ROW_COUNT) => put(target, u64::from(statement().last_count)),
            (DESCRIBE, DATA_SIZE | CHAR_SIZE) => put(target, column().size),
            (DESCRIBE, DATA_TYPE) => put(target, u16::from(column().sql_type)),
            (DESCRIBE, PRECISION) => put(target, i16::from(column().precision)),
            (DESCRIBE, SCALE) => put(target, column().scale),
            (DESCRIBE, IS_NULL) => put(target, 1u8),
            (DESCRIBE, CHARSET_FORM) => put(target, 1 + u8::from(column().is_national)),
            (DESCRIBE, NAME) => {
                put(target, column().name.as_ptr());
                if let Some(size) = size {
                    *size = column().name.len() as u32;
                }
            }
            _ => {
                return report(
                    failure,
                    Err(OraError::new(24315, format!("illegal attribute type {attribute} for handle type {kind}"))),
                );
            }
        }
    }
    SUCCESS
}

/// Accepts every attribute, and keeps those that matter to the simulator.
#[unsafe(no_mangle)]
unsafe extern "C" fn OCIAttrSet(
    handle: Handle,
    kind: u32,
    value: Handle,
    size: u32,
    attribute: u32,
    _failure: Handle,
) -> c_int {
    unsafe {
        match (kind, attribute) {
            (SERVICE, SERVER_HANDLE) => (*handle.cast::<Service>()).link = get::<Server>(value).clone(),
            (SERVICE, CALL_TIMEOUT) => {
                get::<Service>(handle).link.iter().for_each(|link| link.set_timeout(*get(value)))
            }
            (SESSION, USERNAME) => (*handle.cast::<Credentials>()).user = text(value.cast(), size as usize),
            (SESSION, PASSWORD) => (*handle.cast::<Credentials>()).password = text(value.cast(), size as usize),
            _ => {}
        }
    }
    SUCCESS
}
