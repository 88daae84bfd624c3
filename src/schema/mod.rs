//! Table definitions, and how DDL turns one version into the next. No I/O.

mod catalog;
mod column_type;
mod ddl;
mod history;
mod interpret;
mod lexer;
mod table;

pub use catalog::{Catalog, TableRef};
pub use column_type::ColumnType;
pub use history::{ChangeKind, Ddl, SchemaChange};
pub use interpret::{Interpretation, interpret};
pub use lexer::{Token, tokenize};
pub use table::{Column, Key, Role, Table};
