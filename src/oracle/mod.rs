//! Everything that is said to Oracle, but for mining itself: the driver, the catalog and its errors.

mod database;
mod definitions;
mod driver;
mod errors;
mod lookup;
mod session;
mod sql;

pub use database::{Clock, Database, Topology};
pub use driver::Driver;
pub use errors::{classify, is_past_undo};
pub use lookup::Lookup;
pub use session::{Bind, Connect, Record, Session};
pub use sql::{Sql, quote};
