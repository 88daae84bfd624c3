//! Reading Oracle's SQL. Queries become trees; other statements are run as they are read.

mod ast;
mod expression;
mod lexer;
mod parser;
mod select;
mod types;

pub(crate) use ast::*;
pub use lexer::{bind_names, verb};
pub(crate) use parser::Parser;
