//! One redo record. Its text is made only when it is mined, since that depends on the miner.

use std::fmt;
use std::sync::Arc;

use crate::Value;
use crate::engine::Stamp;
use crate::engine::catalog::{ColumnId, Table};
use crate::engine::storage::Row;
use crate::sql::Name;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Xid {
    pub segment: u16,
    pub slot: u16,
    pub sequence: u32,
}

impl Xid {
    pub fn bytes(self) -> [u8; 8] {
        (u64::from(self.segment) | u64::from(self.slot) << 16 | u64::from(self.sequence) << 32).to_le_bytes()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RowId {
    pub data_object: u32,
    /// `None` leaves file, block and row at zero.
    pub slot: Option<u32>,
}

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

impl RowId {
    pub const PLACEHOLDER: Self = Self { data_object: 0, slot: None };

    /// The ten bytes that a ROWID column stores for this text.
    pub fn stored_bytes(text: &str) -> Vec<u8> {
        let digit = |letter| BASE64.iter().position(|known| *known == letter).unwrap_or(0) as u32;
        let part =
            |from, width| text.bytes().skip(from).take(width).fold(0u32, |number, letter| number << 6 | digit(letter));
        [&part(0, 6).to_be_bytes()[..], &(part(6, 3) << 22 | part(9, 6)).to_be_bytes(), &part(15, 3).to_be_bytes()[2..]]
            .concat()
    }
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, block, row) = self.slot.map_or((0, 0, 0), |slot| (12, 128 + slot / 100, slot % 100));
        let number = u128::from(self.data_object) << 72 | file << 54 | u128::from(block) << 18 | u128::from(row);
        let letters: [u8; 18] = std::array::from_fn(|index| BASE64[(number >> (6 * (17 - index))) as usize & 63]);
        f.write_str(str::from_utf8(&letters).expect("base 64 is ASCII"))
    }
}

/// The transaction that wrote a record.
pub(crate) struct Origin {
    pub container: usize,
    pub xid: Xid,
    pub began: Stamp,
    pub user: Name,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Address {
    pub sequence: u32,
    pub block: u32,
    pub offset: u16,
    /// `SSN`: the row's place in an array insert.
    pub ordinal: u16,
}

impl Address {
    /// As `RS_ID` shows it.
    pub fn text(self) -> Value {
        let mut text = *b" 0x000000.00000000.0000 ";
        for (digits, number) in [(3..9, self.sequence), (10..18, self.block), (19..23, self.offset.into())] {
            for (place, digit) in text[digits].iter_mut().rev().enumerate() {
                *digit = b"0123456789abcdef"[(number >> (4 * place)) as usize & 15];
            }
        }
        str::from_utf8(&text).expect("hex is ASCII").into()
    }
}

pub(crate) struct Record {
    pub stamp: Stamp,
    pub thread: u32,
    pub address: Address,
    pub origin: Arc<Origin>,
    pub partial_xid: bool,
    pub body: Body,
}

pub(crate) enum Body {
    Start {
        is_ddl: bool,
    },
    Commit,
    Rollback,
    /// Shown only while the log is read online, with an address of zero.
    PhantomRollback,
    /// The commit of an empty transaction, shown with thread 0.
    EmptyCommit,
    Internal,
    /// A change to one of SYS's own tables.
    Dictionary {
        is_supported: bool,
    },
    /// Stands for a log that the miner was not given.
    Missing,
    Ddl(DdlRow),
    Change(RowChange),
}

pub(crate) struct DdlRow {
    pub text: String,
    pub owner: Name,
    pub table: Option<Arc<Table>>,
    pub edition: Name,
    pub is_internal: bool,
    pub has_supplemental_data: bool,
}

pub(crate) struct RowChange {
    pub table: Arc<Table>,
    pub object: u32,
    pub row_id: RowId,
    pub is_undo: bool,
    pub has_supplemental_data: bool,
    /// Whether the record has the SCN and the address of the one before it.
    pub shares_address: bool,
    pub piece: Piece,
}

/// Some columns of a row.
#[derive(Clone)]
pub(crate) struct Terms {
    pub row: Row,
    pub columns: Vec<ColumnId>,
}

pub(crate) enum Piece {
    Insert { row: Row, is_direct: bool },
    Update { set: Terms, filter: Terms },
    Delete { filter: Terms },
    Internal,
    Locator { column: ColumnId, filter: Terms },
    Lob { column: ColumnId, filter: Terms, call: LobCall },
    XmlBegin { column: ColumnId, filter: Terms },
    XmlWrite { column: ColumnId, data: Value },
    XmlEnd { column: ColumnId },
    ExtendedBegin { column: ColumnId, filter: Terms },
    ExtendedWrite { column: ColumnId, data: Value },
    ExtendedEnd,
}

/// Offsets start at 1.
pub(crate) enum LobCall {
    Write { offset: usize, data: Value },
    Trim(usize),
    Erase { amount: usize, offset: usize },
}

impl Body {
    pub fn shares_address(&self) -> bool {
        matches!(self, Self::Change(change) if change.shares_address)
    }
}

impl Record {
    pub fn new(stamp: Stamp, origin: Arc<Origin>, body: Body, partial_xid: bool) -> Self {
        Self { stamp, thread: 0, address: Address::default(), origin, partial_xid, body }
    }

    /// Roughly the bytes that it takes in a log.
    pub fn size(&self) -> u64 {
        let of_value = |value: &Value| match value {
            Value::Text(text) => text.len(),
            Value::Raw(bytes) => bytes.len(),
            _ => 8,
        };
        let of_row = |row: &Row| row.iter().flatten().map(|value| of_value(value).min(4000)).sum::<usize>();
        let payload = match &self.body {
            Body::Ddl(ddl) => ddl.text.len(),
            Body::Change(change) => match &change.piece {
                Piece::Insert { row, .. } => of_row(row),
                Piece::Update { filter, .. } | Piece::Delete { filter } => of_row(&filter.row),
                Piece::Lob { call: LobCall::Write { data, .. }, .. }
                | Piece::XmlWrite { data, .. }
                | Piece::ExtendedWrite { data, .. } => of_value(data),
                _ => 0,
            },
            _ => 0,
        };
        (200 + payload).next_multiple_of(4) as u64
    }
}
