//! Reads queries.

use super::{Condition, Item, Name, Parser, Query, Relation, Select, Source};
use crate::error::Result;

impl Parser<'_> {
    pub fn query(&mut self) -> Result<Query> {
        let mut query = Query { selects: vec![self.select()?], order: Vec::new(), offset: None, limit: None };
        while self.eat("UNION ALL") {
            query.selects.push(self.select()?);
        }
        if self.eat("ORDER BY") {
            query.order =
                self.list(|parser| Ok((parser.expression()?, parser.eat_any(&["ASC", "DESC"]) == Some("DESC"))))?;
        }
        if self.eat("OFFSET") {
            query.offset = Some(self.expression()?);
            if !self.eat("ROW") {
                self.expect("ROWS")?;
            }
        }
        if self.eat_any(&["FETCH FIRST", "FETCH NEXT"]).is_some() {
            query.limit = Some(self.expression()?);
            if !self.eat("ROW ONLY") {
                self.expect("ROWS ONLY")?;
            }
        }
        Ok(query)
    }

    pub(super) fn subquery(&mut self) -> Result<Query> {
        self.expect("(")?;
        let query = self.query()?;
        self.expect(")").map(|()| query)
    }

    fn select(&mut self) -> Result<Select> {
        if !self.eat("SELECT") {
            return self.unexpected(900, "invalid SQL statement");
        }
        let distinct = self.eat("DISTINCT");
        let items = self.list(Self::item)?;
        self.expect("FROM")?;
        let mut sources = vec![self.source()?];
        while let Some(join) = self.eat_any(&[",", "CROSS JOIN", "JOIN", "INNER JOIN", "LEFT JOIN", "LEFT OUTER JOIN"])
        {
            let mut source = self.source()?;
            if !matches!(join, "," | "CROSS JOIN") {
                self.expect("ON")?;
                source.on = self.condition()?;
                source.outer = join.starts_with("LEFT");
            }
            sources.push(source);
        }
        let filter = self.filter()?;
        let levels = self.eat("CONNECT BY LEVEL <=").then(|| self.expression()).transpose()?;
        Ok(Select { distinct, items, sources, filter, levels })
    }

    fn item(&mut self) -> Result<Item> {
        if self.eat("*") {
            return Ok(Item::Star(None));
        }
        if self.is(1, ".") && self.is(2, "*") {
            let source = self.name()?;
            self.position += 2;
            return Ok(Item::Star(Some(source)));
        }
        let expression = self.expression()?;
        let alias = if self.eat("AS") { Some(self.name()?) } else { self.alias()? };
        Ok(Item::Expr(expression, alias))
    }

    pub fn alias(&mut self) -> Result<Option<Name>> {
        let is_clause = ["JOIN", "INNER", "LEFT", "CROSS", "OFFSET", "FETCH"].iter().any(|word| self.at(word));
        (self.at_name() && !is_clause).then(|| self.name()).transpose()
    }

    fn source(&mut self) -> Result<Source> {
        let relation = if self.at("(") {
            Relation::Query(self.subquery()?)
        } else {
            let name = self.object_name()?;
            Relation::Named { name, as_of: self.eat("AS OF SCN").then(|| self.expression()).transpose()? }
        };
        Ok(Source { relation, alias: self.alias()?, on: Condition::TRUE, outer: false })
    }
}
