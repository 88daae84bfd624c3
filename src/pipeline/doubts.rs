//! The values that one statement puts in doubt for the later ones of its transaction.

use crate::model::{Cell, Change, Op};
use crate::redo::Shape;
use crate::schema::TableRef;

#[derive(Default)]
pub struct Doubts {
    /// The tables in which some row's LOBs have changed unseen, so that none can be carried forward.
    obscured: Vec<TableRef>,
    /// If the last statement may be half of a move: the columns in which its row may not store a default.
    unstored: Vec<(TableRef, usize)>,
}

impl Doubts {
    #[inline]
    pub fn apply(&mut self, shape: &Shape, change: &mut Change) {
        if change.is_partial && !self.obscured.contains(&shape.id) {
            self.obscured.push(shape.id);
        }
        if change.op == Op::Update && self.obscured.contains(&shape.id) {
            for (at, column) in shape.table.stored() {
                if column.kind.is_large() && change.after[at] == Cell::Missing {
                    change.after[at] = Cell::Lost;
                }
            }
        }

        // A move between partitions is a delete and an insert, and both show such a default as NULL.
        for (table, at) in self.unstored.drain(..) {
            if table == shape.id && change.op == Op::Create && change.after.get(at) == Some(&Cell::Null) {
                change.after[at] = Cell::Missing;
            }
        }
        if may_begin_move(shape, change) {
            let defaulted = shape.table.stored().filter(|(_, column)| column.added_with_default);
            let unstored = defaulted.filter(|&(at, _)| change.before[at] == Cell::Missing);
            self.unstored.extend(unstored.map(|(at, _)| (shape.id, at)));
        }
    }
}

/// Whether it is a delete whose row the next statement may insert again, with defaults that it does not store.
#[inline]
pub fn may_begin_move(shape: &Shape, change: &Change) -> bool {
    change.op == Op::Delete && shape.has_added_defaults && shape.table.partitioned
}
