//! Evaluates queries, over views and user tables alike.

mod bind;
mod bounds;
mod eval;
mod functions;
mod scan;
mod select;

use crate::Value;
use crate::error::Result;

pub(crate) use bind::Scope;
pub(crate) use bounds::Region;
pub(crate) use functions::Function;
pub(crate) use scan::TableScan;
pub(crate) use select::Planner;

pub(crate) type Rows = Box<dyn Iterator<Item = Result<Vec<Value>>> + Send>;

/// A column that a statement reads, and the slot of the evaluated row that takes it.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub slot: usize,
    pub column: crate::sql::Name,
}
