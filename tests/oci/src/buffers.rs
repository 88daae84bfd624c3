//! The caller's memory for binds and for fetched columns.

use std::ffi::c_int;
use std::{ptr, slice};

use redotap_sim::wire::{Message, sql_type};
use redotap_sim::{Number, OraError};

use crate::environment::{Handle, Result};

const CHARACTERS: u16 = 1;
const INTEGER: u16 = 3;
/// A length byte, then Oracle's internal form.
const VARNUM: u16 = 6;
const BYTES: u16 = 23;
const UNSIGNED: u16 = 68;
const PADDED_CHARACTERS: u16 = 96;

const IS_NULL: i16 = -1;

/// Asks the caller for the next piece of memory for a long value.
pub(crate) type Allocate = unsafe extern "C" fn(
    Handle,
    Handle,
    u32,
    &mut *mut u8,
    &mut *mut u32,
    &mut u8,
    &mut *mut i16,
    &mut *mut u16,
) -> c_int;

/// Parallel arrays with an element for each row.
pub(crate) struct Buffer {
    pub values: *mut u8,
    pub size: usize,
    pub kind: u16,
    pub indicators: *mut i16,
    pub lengths: *mut u32,
    pub codes: *mut u16,
    /// Replaces the arrays for long values.
    pub dynamic: Option<(Allocate, Handle)>,
}

fn unsupported<T>(kind: u16) -> Result<T> {
    Err(OraError::new(3115, format!("unsupported network datatype or representation {kind}")))
}

impl Buffer {
    pub fn check_bind(&self) -> Result<()> {
        let is_known = [CHARACTERS, PADDED_CHARACTERS, BYTES, VARNUM, INTEGER, UNSIGNED].contains(&self.kind);
        if is_known && !self.values.is_null() { Ok(()) } else { unsupported(self.kind) }
    }

    /// Appends the bound value of `row` to a request.
    pub unsafe fn send(&self, row: usize, message: &mut Message) {
        unsafe {
            let value = self.values.add(row * self.size);
            let mut integer = |integer: i128| {
                let mut internal = Vec::new();
                Number::from(integer).write_internal(&mut internal);
                message.put_byte(sql_type::NUMBER).put_bytes(&internal);
            };
            match self.kind {
                _ if *self.indicators.add(row) == IS_NULL => _ = message.put_byte(sql_type::VARCHAR).put_null(),
                INTEGER => integer(value.cast::<i64>().read_unaligned().into()),
                UNSIGNED => integer(value.cast::<u64>().read_unaligned().into()),
                VARNUM => {
                    _ = message
                        .put_byte(sql_type::NUMBER)
                        .put_bytes(slice::from_raw_parts(value.add(1), usize::from(*value)))
                }
                kind => {
                    let bytes = slice::from_raw_parts(value, *self.lengths.add(row) as usize);
                    message.put_byte(if kind == BYTES { sql_type::RAW } else { sql_type::VARCHAR }).put_bytes(bytes);
                }
            }
        }
    }

    /// Stores a fetched cell as the type that the caller defined.
    pub unsafe fn fill(&self, row: usize, cell: Option<&[u8]>) -> Result<()> {
        unsafe {
            if let Some((allocate, context)) = self.dynamic {
                return fill_pieces(allocate, context, row, cell.unwrap_or_default());
            }
            self.indicators.add(row).write(if cell.is_some() { 0 } else { IS_NULL });
            let (cell, value) = (cell.unwrap_or_default(), self.values.add(row * self.size));
            // Types of a fixed size come without these two arrays.
            if !self.codes.is_null() {
                self.codes.add(row).write(0);
            }
            if !self.lengths.is_null() {
                self.lengths.add(row).write(cell.len() as u32);
            }
            match self.kind {
                CHARACTERS | PADDED_CHARACTERS | BYTES if cell.len() > self.size => {
                    return Err(OraError::new(1406, "fetched column value was truncated"));
                }
                CHARACTERS | PADDED_CHARACTERS | BYTES => value.copy_from_nonoverlapping(cell.as_ptr(), cell.len()),
                VARNUM => {
                    value.write(cell.len() as u8);
                    value.add(1).copy_from_nonoverlapping(cell.as_ptr(), cell.len());
                }
                INTEGER | UNSIGNED => match Number::from_internal(cell).integer() {
                    Some(integer) => value.cast::<i64>().write_unaligned(integer as i64),
                    None => {
                        return Err(OraError::new(1455, "converting column overflows integer datatype"));
                    }
                },
                kind => return unsupported(kind),
            }
        }
        Ok(())
    }
}

/// An empty LOB that is fetched as a long value reads as NULL.
unsafe fn fill_pieces(allocate: Allocate, context: Handle, row: usize, mut rest: &[u8]) -> Result<()> {
    let indication = if rest.is_empty() { IS_NULL } else { 0 };
    loop {
        let (mut piece, mut length, mut indicator, mut code) =
            (ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        unsafe {
            allocate(context, ptr::null_mut(), row as u32, &mut piece, &mut length, &mut 0, &mut indicator, &mut code);
            if piece.is_null() {
                return Err(OraError::new(24343, "user defined callback error"));
            }
            let (taken, after) = rest.split_at(rest.len().min(*length as usize));
            piece.copy_from_nonoverlapping(taken.as_ptr(), taken.len());
            (*length, *indicator, rest) = (taken.len() as u32, indication, after);
        }
        if rest.is_empty() {
            return Ok(());
        }
    }
}
