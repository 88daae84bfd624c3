//! Redo: what is written, and the logs and threads that hold it.

mod logs;
mod record;
mod shapes;
mod switch;

pub(crate) use logs::{Archive, Build, Log, LogId, Redo};
pub(crate) use record::{Address, Body, DdlRow, LobCall, Origin, Piece, Record, RowChange, RowId, Terms, Xid};
pub(crate) use shapes::slice;
