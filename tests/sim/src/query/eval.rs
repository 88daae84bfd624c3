//! Evaluates resolved expressions against a row, which is a function from slot to value.

use crate::error::{Result, fail};
use crate::sql::{Condition, Expr};
use crate::value::{Nls, Type, Value};

type Row<'a> = &'a dyn Fn(usize) -> Value;

impl Expr {
    pub fn evaluate(&self, row: Row, nls: &Nls) -> Result<Value> {
        match self {
            Self::Value(value) | Self::Literal(value) => Ok(value.clone()),
            Self::Slot(slot, _) => Ok(row(*slot)),
            Self::Function { function, arguments, operand, mask } => {
                let mut values = [const { Value::Null }; 3];
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = argument.evaluate(row, nls)?;
                }
                function.apply(values, *operand, mask.as_ref(), nls)
            }
            Self::Cast(operand, kind) => match (operand.evaluate(row, nls)?, kind) {
                (Value::Text(text), Type::Text { length, national: false, .. }) => {
                    nls.store(text[..text.floor_char_boundary(*length)].into(), *kind)
                }
                (value, Type::Text { .. }) => nls.store(nls.text(&value, operand.kind()).into(), *kind),
                (value, _) => nls.store(value, *kind),
            },
            Self::Case(branches, otherwise) => {
                for (condition, result) in branches {
                    if condition.holds(row, nls)? {
                        return result.evaluate(row, nls);
                    }
                }
                otherwise.evaluate(row, nls)
            }
            Self::Column(_) | Self::Call(..) => unreachable!("the expression is resolved"),
        }
    }
}

impl Condition {
    pub fn holds(&self, row: Row, nls: &Nls) -> Result<bool> {
        Ok(self.truth(row, nls)? == Some(true))
    }

    /// `None` is SQL's unknown.
    fn truth(&self, row: Row, nls: &Nls) -> Result<Option<bool>> {
        Ok(match self {
            Self::Compare(left, accepted, right) => {
                let (left, right) = nls.comparable(left.evaluate(row, nls)?, right.evaluate(row, nls)?)?;
                (!left.is_null() && !right.is_null()).then(|| accepted.contains(&left.cmp(&right)))
            }
            Self::InSet(left, set) if left.len() == 1 => {
                let value = [left[0].evaluate(row, nls)?];
                (!value[0].is_null()).then(|| set.contains(&value[..]))
            }
            Self::InSet(left, set) => {
                let tuple = left.iter().map(|operand| operand.evaluate(row, nls)).collect::<Result<Vec<_>>>()?;
                (!tuple.iter().any(Value::is_null)).then(|| set.contains(&tuple))
            }
            Self::Like { text, pattern, escape } => {
                let as_text = |operand: &Expr| {
                    Ok(match operand.evaluate(row, nls)? {
                        value @ (Value::Text(_) | Value::Null) => value,
                        value => nls.text(&value, operand.kind()).into(),
                    })
                };
                let escape = as_text(escape)?.as_str().and_then(|escape| escape.chars().next());
                match (as_text(text)?, as_text(pattern)?) {
                    (Value::Text(text), Value::Text(pattern)) => Some(like(&text, &pattern, escape)?),
                    _ => None,
                }
            }
            Self::IsNull(operand) => Some(operand.evaluate(row, nls)?.is_null()),
            Self::Not(inner) => inner.truth(row, nls)?.map(|truth| !truth),
            Self::All(parts) | Self::Any(parts) => {
                let decisive = matches!(self, Self::Any(_));
                let mut result = Some(!decisive);
                for part in parts {
                    match part.truth(row, nls)? {
                        Some(truth) if truth == decisive => return Ok(Some(decisive)),
                        Some(_) => {}
                        None => result = None,
                    }
                }
                result
            }
            Self::In(..) | Self::InQuery(..) => unreachable!("the condition is resolved"),
        })
    }
}

fn like(text: &str, pattern: &str, escape: Option<char>) -> Result<bool> {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    while let Some(first) = pattern.next() {
        let wanted = match first {
            _ if Some(first) == escape => match pattern.next() {
                Some(next) if ['%', '_', first].contains(&next) => Some(next),
                _ => {
                    return fail(1424, "missing or illegal character after the escape character");
                }
            },
            '%' => loop {
                if like(text.as_str(), pattern.as_str(), escape)? {
                    return Ok(true);
                }
                if text.next().is_none() {
                    return Ok(false);
                }
            },
            '_' => None,
            letter => Some(letter),
        };
        let next = text.next();
        if next.is_none() || wanted.is_some() && wanted != next {
            return Ok(false);
        }
    }
    Ok(text.next().is_none())
}
