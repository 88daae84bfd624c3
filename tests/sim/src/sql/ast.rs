//! Expressions and queries.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use crate::query::Function;
use crate::value::{Mask, Type, Value};

pub(crate) type Name = Arc<str>;

#[derive(Clone, Debug)]
pub(crate) struct ObjectName {
    pub owner: Option<Name>,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    /// A bind or a computed constant.
    Value(Value),
    /// Written in the statement, so text compares blank-padded with CHAR.
    Literal(Value),
    Column(ObjectName),
    /// A column once resolved: its position in the rows being evaluated.
    Slot(usize, Type),
    Call(Name, Vec<Expr>),
    /// A call once resolved, with the type of its first argument and its format model.
    Function {
        function: &'static Function,
        arguments: Vec<Expr>,
        operand: Type,
        mask: Option<Mask>,
    },
    Cast(Box<Expr>, Type),
    Case(Vec<(Condition, Expr)>, Box<Expr>),
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// True when the left side orders against the right in one of these ways.
    Compare(Expr, &'static [Ordering], Expr),
    In(Vec<Expr>, Vec<Vec<Expr>>),
    /// An IN list of constants, once resolved.
    InSet(Vec<Expr>, BTreeSet<Vec<Value>>),
    InQuery(Vec<Expr>, Box<Query>),
    Like {
        text: Expr,
        pattern: Expr,
        escape: Expr,
    },
    IsNull(Expr),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub const TRUE: Self = Self::All(Vec::new());

    pub fn equal(left: Expr, right: Expr) -> Self {
        Self::Compare(left, &[Ordering::Equal], right)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Query {
    /// Joined by UNION ALL.
    pub selects: Vec<Select>,
    /// Each key, and whether it descends.
    pub order: Vec<(Expr, bool)>,
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct Select {
    pub distinct: bool,
    pub items: Vec<Item>,
    pub sources: Vec<Source>,
    pub filter: Condition,
    /// The bound of `CONNECT BY LEVEL <= n`.
    pub levels: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Star(Option<Name>),
    Expr(Expr, Option<Name>),
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub relation: Relation,
    pub alias: Option<Name>,
    pub on: Condition,
    pub outer: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Relation {
    Named { name: ObjectName, as_of: Option<Expr> },
    Query(Query),
}
