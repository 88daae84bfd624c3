//! Everything that is said to Oracle, but for mining itself: the driver, the catalog and its errors.

mod database;
mod definitions;
mod driver;
mod errors;
mod lookup;
mod rows;
mod session;
mod sql;

pub use database::{Clock, Database, Topology, undo_retention_seconds};
pub use driver::Driver;
pub use errors::{classify, is_past_undo, is_unreadable_log};
pub use lookup::{Lookup, require_unchanged};
pub use rows::{KeyRange, RowQuery, Rows, as_text, keys_per_query};
pub use session::{Bind, Connect, Record, SESSION_SETTINGS, Session};
pub use sql::{Sql, quote};
