//! Resolves names to slots, checks types and folds constants.

use std::cmp::Ordering;

use super::{Function, Planner, Wanted};
use crate::error::{Result, fail};
use crate::sql::{Condition, Expr, Name, ObjectName};
use crate::value::{Mask, Type, Value};

/// The columns that a statement can name, and those that it does.
pub(crate) struct Scope<'a> {
    planner: Planner<'a>,
    sources: Vec<(Name, Vec<(Name, Type)>)>,
    /// Source and column of each slot.
    slots: Vec<(usize, Name)>,
    /// Each aggregate's function and argument; its result takes a slot of no source.
    pub(super) aggregates: Vec<(usize, Name, Expr)>,
}

const NO_SOURCE: usize = usize::MAX;

impl Expr {
    pub fn constant(&self) -> Option<&Value> {
        match self {
            Self::Value(value) | Self::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// The type of a resolved expression.
    pub fn kind(&self) -> Type {
        match self {
            Self::Value(value) | Self::Literal(value) => value.natural_type(),
            Self::Slot(_, kind) | Self::Cast(_, kind) => *kind,
            Self::Function { function, operand, .. } => function.result_type(*operand),
            Self::Case(branches, otherwise) => {
                let mut results = branches.iter().map(|(_, result)| result);
                results.find(|result| result.constant() != Some(&Value::Null)).unwrap_or(otherwise).kind()
            }
            Self::Column(_) | Self::Call(..) => unreachable!("the expression is resolved"),
        }
    }
}

impl<'a> Scope<'a> {
    pub fn new(planner: Planner<'a>) -> Self {
        Self { planner, sources: Vec::new(), slots: Vec::new(), aggregates: Vec::new() }
    }

    pub fn add_source(&mut self, name: Name, columns: Vec<(Name, Type)>) {
        self.sources.push((name, columns));
    }

    pub fn width(&self) -> usize {
        self.slots.len()
    }

    pub fn wanted(&self, source: usize) -> Vec<Wanted> {
        let slots = self.slots.iter().enumerate().filter(|(_, (of, _))| *of == source);
        slots.map(|(slot, (_, column))| Wanted { slot, column: column.clone() }).collect()
    }

    fn column(&mut self, wanted: &ObjectName) -> Result<Expr> {
        let mut found = self
            .sources
            .iter()
            .enumerate()
            .filter(|(_, (name, _))| wanted.owner.as_ref().is_none_or(|owner| owner == name))
            .filter_map(|(source, (_, columns))| {
                Some((source, columns.iter().find(|(name, _)| *name == wanted.name)?.1))
            });
        let Some((source, kind)) = found.next() else {
            return fail(904, format!("\"{}\": invalid identifier", wanted.name));
        };
        if found.next().is_some() {
            return fail(918, format!("column {} ambiguously defined", wanted.name));
        }
        let place = (source, wanted.name.clone());
        let slot = self.slots.iter().position(|known| *known == place).unwrap_or_else(|| {
            self.slots.push(place);
            self.slots.len() - 1
        });
        Ok(Expr::Slot(slot, kind))
    }

    pub fn expression(&mut self, expression: &Expr) -> Result<Expr> {
        Ok(match expression {
            Expr::Column(name) => self.column(name)?,
            Expr::Call(name, arguments) => self.call(name, arguments)?,
            Expr::Cast(operand, kind) => {
                let cast = Expr::Cast(self.expression(operand)?.into(), *kind);
                match &cast {
                    Expr::Cast(operand, _) if operand.kind().is_long() => {
                        return fail(997, "illegal use of LONG datatype");
                    }
                    _ => cast,
                }
            }
            Expr::Case(branches, otherwise) => {
                let branches = branches.iter().map(|(when, then)| Ok((self.condition(when)?, self.expression(then)?)));
                Expr::Case(branches.collect::<Result<_>>()?, self.expression(otherwise)?.into())
            }
            resolved => resolved.clone(),
        })
    }

    fn expressions(&mut self, expressions: &[Expr]) -> Result<Vec<Expr>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    fn call(&mut self, name: &Name, arguments: &[Expr]) -> Result<Expr> {
        let mut arguments = self.expressions(arguments)?;
        let operand = arguments.first().map_or(Type::VARCHAR, Expr::kind);
        if operand.is_long() {
            return fail(932, "inconsistent datatypes: expected CHAR got LONG");
        }
        if ["COUNT", "MIN", "MAX", "SUM"].contains(&&**name) && arguments.len() == 1 {
            self.aggregates.push((self.slots.len(), name.clone(), arguments.remove(0)));
            self.slots.push((NO_SOURCE, name.clone()));
            return Ok(Expr::Slot(self.slots.len() - 1, if name.starts_with('M') { operand } else { Type::NUMBER }));
        }
        if let Some(value) = self.planner.environment(name, &arguments)? {
            return Ok(Expr::Value(value));
        }
        let function = Function::find(name, arguments.len())?;
        let mask = match arguments.get(1).and_then(Expr::constant).and_then(Value::as_str) {
            Some(mask) if function.takes_mask(operand) => Some(Mask::new(mask)?),
            _ => None,
        };
        let is_constant = arguments.iter().all(|argument| argument.constant().is_some());
        let call = Expr::Function { function, arguments, operand, mask };
        Ok(if is_constant { Expr::Value(call.evaluate(&|_| Value::Null, self.planner.nls())?) } else { call })
    }

    pub(super) fn comparable(&mut self, expression: &Expr) -> Result<Expr> {
        let resolved = self.expression(expression)?;
        match resolved.kind() {
            kind if kind.is_long() => fail(997, "illegal use of LONG datatype"),
            kind if !kind.is_comparable() => fail(932, format!("inconsistent datatypes: expected - got {kind:?}")),
            _ => Ok(resolved),
        }
    }

    /// Gives a constant the type of what it is compared with, so that indexes can use it.
    fn adapt(&self, constant: Expr, other: &Expr) -> Result<Expr> {
        let nls = self.planner.nls();
        Ok(match (constant, other.kind()) {
            (Expr::Literal(Value::Text(text)), kind @ Type::Text { padded: true, .. }) => {
                let trimmed = text.trim_end_matches(' ');
                let padded = nls.store(if trimmed.is_empty() { " " } else { trimmed }.into(), kind);
                Expr::Value(padded.unwrap_or(Value::Text(text)))
            }
            (Expr::Literal(Value::Text(text)) | Expr::Value(Value::Text(text)), kind) => {
                Expr::Value(nls.read(&text, kind, None)?)
            }
            (cast @ Expr::Cast(..), _) if matches!(&cast, Expr::Cast(inner, _) if inner.constant().is_some()) => {
                Expr::Value(cast.evaluate(&|_| Value::Null, nls)?)
            }
            (unchanged, _) => unchanged,
        })
    }

    pub fn condition(&mut self, condition: &Condition) -> Result<Condition> {
        Ok(match condition {
            Condition::Compare(left, accepted, right) => {
                let (left, right) = (self.comparable(left)?, self.comparable(right)?);
                let right = self.adapt(right, &left)?;
                Condition::Compare(self.adapt(left, &right)?, accepted, right)
            }
            Condition::In(left, list) => self.membership(left, list)?,
            Condition::InQuery(left, query) => {
                let rows = self.planner.run(query)?.rows.map(|row| Ok(row?.into_iter().map(Expr::Value).collect()));
                self.membership(left, &rows.collect::<Result<Vec<_>>>()?)?
            }
            Condition::Like { text, pattern, escape } => Condition::Like {
                text: self.expression(text)?,
                pattern: self.expression(pattern)?,
                escape: self.expression(escape)?,
            },
            Condition::IsNull(operand) => Condition::IsNull(self.expression(operand)?),
            Condition::Not(inner) => Condition::Not(self.condition(inner)?.into()),
            Condition::All(parts) => Condition::All(self.conditions(parts)?),
            Condition::Any(parts) => Condition::Any(self.conditions(parts)?),
            Condition::InSet(..) => condition.clone(),
        })
    }

    fn conditions(&mut self, conditions: &[Condition]) -> Result<Vec<Condition>> {
        conditions.iter().map(|condition| self.condition(condition)).collect()
    }

    fn membership(&mut self, left: &[Expr], list: &[Vec<Expr>]) -> Result<Condition> {
        let left = left.iter().map(|operand| self.comparable(operand)).collect::<Result<Vec<_>>>()?;
        let mut tuples = Vec::new();
        for tuple in list {
            let tuple = self.expressions(tuple)?.into_iter().zip(&left);
            tuples.push(tuple.map(|(item, subject)| self.adapt(item, subject)).collect::<Result<Vec<_>>>()?);
        }
        let plain = |(item, subject): (&Expr, &Expr)| {
            let needs_conversion =
                |value: &Value| matches!(subject.kind(), Type::Text { .. }) && value.as_str().is_none();
            item.constant().filter(|value| !value.is_null() && !needs_conversion(value)).cloned()
        };
        if let Some(set) = tuples.iter().map(|tuple| tuple.iter().zip(&left).map(plain).collect()).collect() {
            return Ok(Condition::InSet(left, set));
        }
        let equalities = |tuple: Vec<Expr>| {
            let pairs = left.iter().cloned().zip(tuple);
            Condition::All(pairs.map(|(left, right)| Condition::Compare(left, &[Ordering::Equal], right)).collect())
        };
        Ok(Condition::Any(tuples.into_iter().map(equalities).collect()))
    }
}
