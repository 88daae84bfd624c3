//! Reads the rows of `V$LOGMNR_CONTENTS`: from text to typed changes. No I/O.

mod assemble;
mod conceal;
mod dml;
mod edit;
mod grouping;
mod literal;
mod lob;
mod order;
mod raw;
mod row;
mod scanner;
mod shape;

pub use assemble::{Assembler, Piece};
pub use edit::apply_edits;
pub use grouping::{Grouping, Link, Placement};
pub use literal::{from_text, render, write_decimal};
pub use raw::Locale;
pub use row::{Batch, RedoRow, code, status};
pub use shape::Shape;

/// The most that one statement or one value may take. A longer LOB is treated as oversize.
pub const MAX_VALUE_BYTES: usize = 32 << 20;
