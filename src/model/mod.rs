//! The plain types that every stage shares.

mod change;
mod ids;
mod patterns;
mod position;
mod task;
pub mod time;

pub use change::{Cell, Change, Commit, Edit, Event, Image, Op, Origin};
pub(crate) use ids::stored_as_text;
pub use ids::{Address, RowId, Scn, TableName, Xid, whole_number};
pub use patterns::{Pattern, Selection};
pub use position::{ContainerIdentity, Cursor, Identity, Position, Progress};

pub use task::{Task, TaskKind};
