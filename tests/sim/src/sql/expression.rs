//! Reads expressions and conditions.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::lexer::Token;
use super::{Condition, Expr, Name, ObjectName, Parser};
use crate::error::{OraError, Result, fail};
use crate::{Number, Type, Value};

const COMPARISONS: [(&str, &[Ordering]); 7] = [
    ("=", &[Equal]),
    ("<>", &[Less, Greater]),
    ("!=", &[Less, Greater]),
    ("<", &[Less]),
    ("<=", &[Less, Equal]),
    (">", &[Greater]),
    (">=", &[Greater, Equal]),
];

fn call(name: &str, arguments: impl Into<Vec<Expr>>) -> Expr {
    Expr::Call(name.into(), arguments.into())
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        let mut left = self.product()?;
        while let Some(operator) = self.eat_any(&["+", "-", "||"]) {
            left = call(operator, [left, self.product()?]);
        }
        Ok(left)
    }

    fn product(&mut self) -> Result<Expr> {
        let mut left = self.operand()?;
        while self.eat("*") {
            left = call("*", [left, self.operand()?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expr> {
        let constant = match self.peek(0) {
            Some(Token::Text(text)) if text.len() > 32_767 => {
                return fail(1704, "string literal too long");
            }
            Some(Token::Text(text)) => Expr::Literal(text.as_str().into()),
            Some(Token::Number(text)) => {
                Expr::Literal(Value::Number(Number::parse(text).ok_or_else(|| OraError::numbered(1722))?))
            }
            Some(Token::Bind(index)) => match self.binds.get(*index) {
                Some(value) => Expr::Value(value.clone()),
                None => {
                    return fail(1027, "bind variables not allowed for data definition operations");
                }
            },
            _ => return self.compound_operand(),
        };
        self.position += 1;
        Ok(constant)
    }

    fn compound_operand(&mut self) -> Result<Expr> {
        if self.eat("-") {
            return Ok(call("*", [Expr::Literal((-1).into()), self.operand()?]));
        }
        if self.eat("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        if self.eat("NULL") {
            return Ok(Expr::Literal(Value::Null));
        }
        if self.eat("CASE") {
            return self.case();
        }
        if self.eat("COUNT ( * )") {
            return Ok(call("COUNT", [Expr::Literal(1.into())]));
        }
        if self.eat("CAST (") {
            return self.cast();
        }
        if self.eat_any(&["XMLSERIALIZE ( CONTENT", "XMLSERIALIZE ( DOCUMENT"]).is_some() {
            let Expr::Cast(document, kind) = self.cast()? else { unreachable!("a cast was read") };
            return Ok(Expr::Cast(call("TO_CLOB", [*document]).into(), kind));
        }
        if matches!(self.peek(1), Some(Token::Text(_)))
            && let Some(kind) = self.eat_any(&["DATE", "TIMESTAMP"])
        {
            let text = self.setting()?;
            let (function, mask) = match kind {
                "DATE" => ("TO_DATE", "SYYYY-MM-DD"),
                _ if text.split(' ').count() > 2 => ("TO_TIMESTAMP_TZ", "SYYYY-MM-DD HH24:MI:SS.FF TZR"),
                _ => ("TO_TIMESTAMP", "SYYYY-MM-DD HH24:MI:SS.FF"),
            };
            return Ok(call(function, [text.as_str(), mask].map(|text| Expr::Literal(text.into()))));
        }
        if let Some(name) = self.eat_any(&["SYSDATE", "SYSTIMESTAMP", "DBTIMEZONE", "SESSIONTIMEZONE", "USER"]) {
            return Ok(call(name, []));
        }
        if !self.at_name() && !self.at("ROWID") && !self.at("LEVEL") {
            return self.unexpected(936, "missing expression");
        }
        let mut path: Vec<Name> = vec![self.word()?];
        while self.eat(".") {
            path.push(self.word()?);
        }
        let name = path.pop().expect("a path has a name");
        Ok(if self.eat("( )") {
            Expr::Call(name, Vec::new())
        } else if self.at("(") {
            Expr::Call(name, self.bracketed(Self::expression)?)
        } else {
            Expr::Column(ObjectName { owner: path.pop(), name })
        })
    }

    fn cast(&mut self) -> Result<Expr> {
        let operand = self.expression()?;
        self.expect("AS")?;
        let kind: Type = self.data_type()?;
        self.eat("NO INDENT");
        self.expect(")")?;
        Ok(Expr::Cast(operand.into(), kind))
    }

    fn case(&mut self) -> Result<Expr> {
        let subject = if self.at("WHEN") { None } else { Some(self.expression()?) };
        let mut branches = Vec::new();
        while self.eat("WHEN") {
            let condition = match &subject {
                Some(subject) => Condition::equal(subject.clone(), self.expression()?),
                None => self.condition()?,
            };
            self.expect("THEN")?;
            branches.push((condition, self.expression()?));
        }
        let otherwise = if self.eat("ELSE") { self.expression()? } else { Expr::Literal(Value::Null) };
        self.expect("END")?;
        Ok(Expr::Case(branches, otherwise.into()))
    }

    pub fn filter(&mut self) -> Result<Condition> {
        if self.eat("WHERE") { self.condition() } else { Ok(Condition::TRUE) }
    }

    pub(super) fn condition(&mut self) -> Result<Condition> {
        self.chain("OR", Condition::Any, |parser| parser.chain("AND", Condition::All, Self::negation))
    }

    fn chain(
        &mut self,
        word: &str,
        join: fn(Vec<Condition>) -> Condition,
        part: fn(&mut Self) -> Result<Condition>,
    ) -> Result<Condition> {
        let mut parts = vec![part(self)?];
        while self.eat(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn negation(&mut self) -> Result<Condition> {
        if self.eat("NOT") {
            return Ok(Condition::Not(self.negation()?.into()));
        }
        if !self.at("(") {
            let left = self.expression()?;
            return self.predicate(vec![left]);
        }
        // A bracket opens a condition, a tuple or a sum; what follows it tells which.
        let start = self.position;
        self.skip();
        let is_operand = matches!(self.peek(0), Some(Token::Symbol(_))) && !self.at_item_end() && !self.at(";");
        let is_subject = ["IN", "NOT", "IS", "LIKE", "BETWEEN"].iter().any(|word| self.at(word));
        self.position = start;
        let left = match (is_operand, is_subject) {
            (true, _) => vec![self.expression()?],
            (_, true) => self.bracketed(Self::expression)?,
            _ => {
                self.position += 1;
                let inner = self.condition()?;
                return self.expect(")").map(|()| inner);
            }
        };
        self.predicate(left)
    }

    fn predicate(&mut self, mut left: Vec<Expr>) -> Result<Condition> {
        if self.eat("NOT") {
            return Ok(Condition::Not(self.predicate(left)?.into()));
        }
        if self.eat("IN") {
            return self.membership(left);
        }
        let (Some(left), true) = (left.pop(), left.is_empty()) else {
            return self.unexpected(920, "invalid relational operator");
        };
        if self.eat("IS NULL") {
            return Ok(Condition::IsNull(left));
        }
        if self.eat("IS NOT NULL") {
            return Ok(Condition::Not(Condition::IsNull(left).into()));
        }
        if self.eat("LIKE") {
            let pattern = self.expression()?;
            let escape = if self.eat("ESCAPE") { self.expression()? } else { Expr::Literal(Value::Null) };
            return Ok(Condition::Like { text: left, pattern, escape });
        }
        if self.eat("BETWEEN") {
            let low = Condition::Compare(left.clone(), &[Greater, Equal], self.expression()?);
            self.expect("AND")?;
            return Ok(Condition::All(vec![low, Condition::Compare(left, &[Less, Equal], self.expression()?)]));
        }
        match COMPARISONS.iter().find(|(symbol, _)| self.eat(symbol)) {
            Some((_, accepted)) => Ok(Condition::Compare(left, accepted, self.expression()?)),
            None => self.unexpected(920, "invalid relational operator"),
        }
    }

    fn membership(&mut self, left: Vec<Expr>) -> Result<Condition> {
        if self.at("( SELECT") {
            return Ok(Condition::InQuery(left, self.subquery()?.into()));
        }
        let (most, list) = match left.len() {
            1 => (1000, self.bracketed(|parser| Ok(vec![parser.expression()?]))?),
            _ => (65_535, self.bracketed(|parser| parser.bracketed(Self::expression))?),
        };
        if list.len() > most {
            return fail(1795, format!("maximum number of expressions in a list is {most}"));
        }
        if list.iter().any(|tuple| tuple.len() != left.len()) {
            return fail(913, "too many values");
        }
        Ok(Condition::In(left, list))
    }
}
