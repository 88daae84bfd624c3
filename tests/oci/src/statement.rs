//! Preparing, binding, executing and fetching.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use redotap_sim::OraError;
use redotap_sim::wire::{Message, bind_names, request};

use crate::buffers::{Allocate, Buffer};
use crate::environment::{EMPTY, Failure, Handle, NO_DATA, Result, SUCCESS, boxed, report, text};
use crate::link::Link;
use crate::session::Service;

/// In the order of OCI's statement types, which count from 1.
const VERBS: [&str; 10] =
    ["SELECT", "UPDATE", "DELETE", "INSERT", "CREATE", "DROP", "ALTER", "BEGIN", "DECLARE", "CALL"];
const SELECT: u16 = 1;
const COMMIT_ON_SUCCESS: u32 = 0x20;

pub(crate) struct Statement {
    link: Arc<Link>,
    sql: String,
    cursor: u32,
    pub kind: u16,
    pub bind_names: Vec<String>,
    binds: Vec<Option<Buffer>>,
    pub columns: Vec<Column>,
    /// Rows changed, or rows in the last fetch.
    pub last_count: u32,
}

pub(crate) struct Column {
    pub name: String,
    pub sql_type: u8,
    pub size: u16,
    pub precision: u8,
    pub scale: i8,
    pub is_national: bool,
    buffer: Option<Buffer>,
}

impl Statement {
    unsafe fn write(&self, row: usize, message: &mut Message) {
        message.put_number(self.link.timeout_ms.load(Relaxed)).put_bytes(self.sql.as_bytes());
        message.put_number(self.binds.iter().flatten().count() as u32);
        for bind in self.binds.iter().flatten() {
            unsafe { bind.send(row, message) };
        }
    }

    unsafe fn execute(&mut self, rows: u32, mode: u32) -> Result<c_int> {
        self.last_count = 0;
        if self.kind == SELECT {
            return unsafe { self.open() };
        }
        for row in 0..rows as usize {
            self.last_count += self.link.execute(|message| unsafe { self.write(row, message) })?;
        }
        if mode & COMMIT_ON_SUCCESS != 0 {
            self.link.execute_text("COMMIT")?;
        }
        Ok(SUCCESS)
    }

    unsafe fn open(&mut self) -> Result<c_int> {
        let ask = |message: &mut Message| {
            unsafe { self.write(0, message) };
            message.put_number(self.cursor);
        };
        let mut columns: Vec<_> = self.link.call(request::QUERY, ask, |reply| {
            Ok((0..reply.number())
                .map(|_| Column {
                    name: reply.text(),
                    sql_type: reply.byte(),
                    size: reply.number() as u16,
                    precision: reply.byte(),
                    scale: reply.byte() as i8,
                    is_national: reply.byte() != 0,
                    buffer: None,
                })
                .collect())
        })?;
        // Defines outlive an execution, and so must the names that the caller still points to.
        if columns.len() != self.columns.len() {
            std::mem::swap(&mut self.columns, &mut columns);
        }
        Ok(SUCCESS)
    }

    unsafe fn fetch(&mut self, wanted: u32) -> Result<c_int> {
        self.last_count = self.link.call(
            request::FETCH,
            |message| _ = message.put_number(self.cursor).put_number(wanted),
            |reply| {
                let count = reply.number();
                for row in 0..count as usize {
                    for column in &self.columns {
                        let cell = reply.bytes();
                        if let Some(buffer) = &column.buffer {
                            unsafe { buffer.fill(row, cell)? };
                        }
                    }
                }
                Ok(count)
            },
        )?;
        Ok(if self.last_count < wanted { NO_DATA } else { SUCCESS })
    }

    fn bind(&mut self, position: Option<usize>, buffer: Buffer) -> Result<c_int> {
        buffer.check_bind()?;
        let bind = position.and_then(|position| self.binds.get_mut(position));
        *bind.ok_or_else(|| OraError::new(1036, "illegal variable name/number"))? = Some(buffer);
        Ok(SUCCESS)
    }

    fn column(&mut self, position: u32) -> Result<&mut Column> {
        self.columns
            .get_mut((position as usize).wrapping_sub(1))
            .ok_or_else(|| OraError::new(1007, "variable not in select list"))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIStmtPrepare2(
    service: &Service,
    handle: &mut Handle,
    failure: Option<&mut Failure>,
    sql: *const u8,
    length: u32,
    _key: Handle,
    _key_length: u32,
    _language: u32,
    _mode: u32,
) -> c_int {
    let sql = unsafe { text(sql, length as usize) };
    let verb = redotap_sim::wire::verb(&sql);
    let kind = VERBS.iter().position(|known| *known == verb).map_or(0, |index| index as u16 + 1);
    let bind_names = if verb == "CREATE" { Vec::new() } else { bind_names(&sql) };
    report(
        failure,
        service.link().map(|link| {
            let (cursor, binds) = (link.last_cursor.fetch_add(1, Relaxed), bind_names.iter().map(|_| None).collect());
            *handle = boxed(Statement {
                link: link.clone(),
                sql,
                cursor,
                kind,
                bind_names,
                binds,
                columns: Vec::new(),
                last_count: 0,
            });
            SUCCESS
        }),
    )
}

#[unsafe(no_mangle)]
extern "C" fn OCIStmtRelease(
    statement: Box<Statement>,
    _failure: Handle,
    _key: Handle,
    _key_length: u32,
    _mode: u32,
) -> c_int {
    if statement.kind == SELECT {
        statement.link.close_cursor(statement.cursor);
    }
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIStmtGetBindInfo(
    statement: &Statement,
    _failure: Handle,
    size: u32,
    first: u32,
    found: &mut i32,
    names: *mut *const u8,
    lengths: *mut u8,
    _indicator_names: Handle,
    _indicator_lengths: Handle,
    duplicates: *mut u8,
    _handles: Handle,
) -> c_int {
    let all = &statement.bind_names;
    let rest = &all[all.len().min(first as usize - 1)..];
    for (index, name) in rest.iter().take(size as usize).enumerate() {
        unsafe {
            names.add(index).write(name.as_ptr());
            lengths.add(index).write(name.len() as u8);
            duplicates.add(index).write(all[..first as usize - 1 + index].contains(name).into());
        }
    }
    // A negative total says that there are more.
    *found = if rest.len() > size as usize { -(all.len() as i32) } else { all.len() as i32 };
    if all.is_empty() { NO_DATA } else { SUCCESS }
}

#[unsafe(no_mangle)]
extern "C" fn OCIBindByPos2(
    statement: &mut Statement,
    handle: &mut Handle,
    failure: Option<&mut Failure>,
    position: u32,
    values: *mut u8,
    size: i64,
    kind: u16,
    indicators: *mut i16,
    lengths: *mut u32,
    codes: *mut u16,
    _most: u32,
    _current: Handle,
    _mode: u32,
) -> c_int {
    *handle = EMPTY;
    let buffer = Buffer { values, size: size as usize, kind, indicators, lengths, codes, dynamic: None };
    report(failure, statement.bind((position as usize).checked_sub(1), buffer))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIBindByName2(
    statement: &mut Statement,
    handle: &mut Handle,
    failure: Option<&mut Failure>,
    name: *const u8,
    name_length: i32,
    values: *mut u8,
    size: i64,
    kind: u16,
    indicators: *mut i16,
    lengths: *mut u32,
    codes: *mut u16,
    _most: u32,
    _current: Handle,
    _mode: u32,
) -> c_int {
    *handle = EMPTY;
    let name = unsafe { text(name, name_length as usize) };
    let position =
        statement.bind_names.iter().position(|known| known.eq_ignore_ascii_case(name.trim_start_matches(':')));
    report(
        failure,
        statement
            .bind(position, Buffer { values, size: size as usize, kind, indicators, lengths, codes, dynamic: None }),
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIStmtExecute(
    _service: Handle,
    statement: &mut Statement,
    failure: Option<&mut Failure>,
    rows: u32,
    _first_row: u32,
    _snapshot_in: Handle,
    _snapshot_out: Handle,
    mode: u32,
) -> c_int {
    report(failure, unsafe { statement.execute(rows, mode) })
}

#[unsafe(no_mangle)]
extern "C" fn OCIParamGet(
    statement: &mut Statement,
    _kind: u32,
    failure: Option<&mut Failure>,
    descriptor: &mut *mut Column,
    position: u32,
) -> c_int {
    report(
        failure,
        statement.column(position).map(|column| {
            *descriptor = column;
            SUCCESS
        }),
    )
}

#[unsafe(no_mangle)]
extern "C" fn OCIDefineByPos2(
    statement: &mut Statement,
    handle: &mut *mut Buffer,
    failure: Option<&mut Failure>,
    position: u32,
    values: *mut u8,
    size: u64,
    kind: u16,
    indicators: *mut i16,
    lengths: *mut u32,
    codes: *mut u16,
    _mode: u32,
) -> c_int {
    report(
        failure,
        statement.column(position).map(|column| {
            *handle = column.buffer.insert(Buffer {
                values,
                size: size as usize,
                kind,
                indicators,
                lengths,
                codes,
                dynamic: None,
            });
            SUCCESS
        }),
    )
}

#[unsafe(no_mangle)]
extern "C" fn OCIDefineDynamic(buffer: &mut Buffer, _failure: Handle, context: Handle, allocate: Allocate) -> c_int {
    buffer.dynamic = Some((allocate, context));
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OCIStmtFetch2(
    statement: &mut Statement,
    failure: Option<&mut Failure>,
    rows: u32,
    _orientation: u16,
    _offset: i32,
    _mode: u32,
) -> c_int {
    report(failure, unsafe { statement.fetch(rows) })
}
