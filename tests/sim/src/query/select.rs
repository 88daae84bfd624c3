//! Runs a query: sources, joins, filter, aggregates, order and projection.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Rows, Scope, TableScan, Wanted};
use crate::engine::catalog::Table;
use crate::engine::storage::Reader;
use crate::engine::{Context, Engine};
use crate::error::{OraError, Result, fail};
use crate::sql::{Condition, Expr, Item, Name, ObjectName, Query, Relation, Select, Source};
use crate::value::{Nls, Type, Value};
use crate::views::View;
use crate::{Column, Scn};

/// The database as one session sees it.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub engine: &'a Engine,
    pub context: &'a Context,
}

pub(crate) struct Answer {
    pub columns: Vec<Column>,
    pub rows: Rows,
}

type Heading = Vec<(Name, Type)>;

enum Input {
    Table(Arc<Table>, Reader),
    View(View, Option<Scn>),
    Rows(Answer),
}

/// The ordering and the number of rows that the caller will read.
#[derive(Clone, Copy)]
struct Demand<'a> {
    order: &'a [(Expr, bool)],
    enough: usize,
}

impl<'a> Planner<'a> {
    pub fn nls(self) -> &'a Arc<Nls> {
        &self.context.nls
    }

    pub fn constant(self, expression: &Expr) -> Result<Value> {
        Scope::new(self).expression(expression)?.evaluate(&|_| Value::Null, self.nls())
    }

    fn count(self, expression: &Expr) -> Result<u64> {
        self.constant(expression)?.as_u64().ok_or_else(|| OraError::numbered(1722))
    }

    pub fn run(self, query: &Query) -> Result<Answer> {
        let count = |clause: &Option<Expr>, default| {
            clause.as_ref().map_or(Ok(default), |clause| self.count(clause).map(|count| count as usize))
        };
        let (offset, limit) = (count(&query.offset, 0)?, count(&query.limit, usize::MAX)?);
        let mut answer = match &query.selects[..] {
            [select] => self.select(select, Demand { order: &query.order, enough: offset.saturating_add(limit) })?,
            selects => self.union(selects, &query.order)?,
        };
        answer.rows = Box::new(answer.rows.skip(offset).take(limit));
        Ok(answer)
    }

    fn union(self, selects: &[Select], order: &[(Expr, bool)]) -> Result<Answer> {
        let everything = Demand { order: &[], enough: usize::MAX };
        let mut answer = self.select(&selects[0], everything)?;
        for select in &selects[1..] {
            let next = self.select(select, everything)?;
            if next.columns.len() != answer.columns.len() {
                return fail(1789, "query block has incorrect number of result columns");
            }
            for (column, other) in answer.columns.iter_mut().zip(&next.columns) {
                match (column.kind, other.kind) {
                    (Type::Text { length, .. }, Type::Text { length: other, .. }) => {
                        column.kind = Type::varchar(length.max(other))
                    }
                    (Type::Number { .. }, Type::Number { .. }) => column.kind = Type::NUMBER,
                    // A bare NULL is described as text and takes the other side's type.
                    (Type::VARCHAR, kind) => column.kind = kind,
                    _ => {}
                }
            }
            answer.rows = Box::new(answer.rows.chain(next.rows));
        }
        let mut keys = Vec::new();
        for (key, descending) in order {
            let Some(position) = output_position(key, &answer.columns) else {
                return fail(1785, "ORDER BY item must be the number of a SELECT-list expression");
            };
            keys.push((Expr::Slot(position, answer.columns[position].kind), *descending));
        }
        answer.rows = sorted(answer.rows, &keys, self.nls())?;
        Ok(answer)
    }

    /// The rows behind a source, the columns it offers, and those that `*` stands for.
    fn open(self, source: &Source, levels: Option<&Expr>) -> Result<(Input, Heading, Vec<Name>)> {
        let input = match (&source.relation, levels) {
            (_, Some(levels)) => Input::Rows(Answer {
                columns: vec![Column { name: "LEVEL".into(), kind: Type::NUMBER }],
                rows: Box::new((1..=self.count(levels)?).map(|level| Ok(vec![level.into()]))),
            }),
            (Relation::Query(query), _) => Input::Rows(self.run(query)?),
            (Relation::Named { name, as_of }, _) => {
                let as_of = as_of.as_ref().map(|scn| self.count(scn)).transpose()?;
                if let Some(view) = self.view(name, as_of)? {
                    Input::View(view, as_of)
                } else if let Some(view) = self.engine.editioning_view(self.context, name) {
                    Input::Rows(self.run(&view.query)?)
                } else {
                    let (table, reader) = self.readable_table(name, as_of)?;
                    let shown = table
                        .columns
                        .iter()
                        .filter(|column| column.is_visible())
                        .map(|column| column.name.clone())
                        .collect();
                    let columns = table.selectable();
                    return Ok((Input::Table(table, reader), columns, shown));
                }
            }
        };
        let columns: Heading = match &input {
            Input::View(view, _) => view.columns.clone(),
            Input::Rows(answer) => {
                answer.columns.iter().map(|column| (column.name.as_str().into(), column.kind)).collect()
            }
            Input::Table(..) => unreachable!("tables returned above"),
        };
        let shown = columns.iter().map(|(name, _)| name.clone()).collect();
        Ok((input, columns, shown))
    }

    fn select(self, select: &Select, demand: Demand) -> Result<Answer> {
        let mut scope = Scope::new(self);
        let (mut inputs, mut star) = (Vec::new(), Vec::new());
        for source in &select.sources {
            let (input, columns, shown) = self.open(source, select.levels.as_ref())?;
            let name = source.alias.clone().unwrap_or_else(|| match &source.relation {
                Relation::Named { name, .. } => name.name.clone(),
                Relation::Query(_) => inputs.len().to_string().into(),
            });
            star.extend(shown.into_iter().map(|column| ObjectName { owner: Some(name.clone()), name: column }));
            scope.add_source(name, columns);
            inputs.push((input, scope.condition(&source.on)?, source.outer));
        }
        let filter = scope.condition(&select.filter)?;
        if !scope.aggregates.is_empty() {
            return fail(934, "group function is not allowed here");
        }
        let (columns, outputs) = outputs(&mut scope, &select.items, &star)?;
        let mut keys = Vec::new();
        for (key, descending) in demand.order {
            keys.push((
                scope.comparable(output_position(key, &columns).map_or(key, |position| &outputs[position]))?,
                *descending,
            ));
        }
        let is_plain = scope.aggregates.is_empty() && !select.distinct;
        let demand = Demand { order: &keys, enough: if is_plain { demand.enough } else { usize::MAX } };
        let mut rows = self.filtered(inputs, &scope, filter, demand)?;
        let nls = self.nls().clone();
        if !scope.aggregates.is_empty() {
            let is_result = |slot: &usize| scope.aggregates.iter().any(|(result, ..)| result == slot);
            if outputs.iter().any(|output| matches!(output, Expr::Slot(slot, _) if !is_result(slot))) {
                return fail(937, "not a single-group group function");
            }
            rows = Box::new([aggregate(rows, &scope, &nls)].into_iter());
        }
        rows = Box::new(sorted(rows, &keys, &nls)?.map(move |row| {
            let row = row?;
            let mut values = Vec::with_capacity(outputs.len());
            for output in &outputs {
                values.push(output.evaluate(&|slot| row[slot].clone(), &nls)?);
            }
            Ok(values)
        }));
        if select.distinct {
            let mut seen = BTreeSet::new();
            rows = Box::new(rows.filter(move |row| !row.as_ref().is_ok_and(|row| !seen.insert(row.clone()))));
        }
        Ok(Answer { columns, rows })
    }

    fn filtered(
        self,
        inputs: Vec<(Input, Condition, bool)>,
        scope: &Scope,
        filter: Condition,
        demand: Demand,
    ) -> Result<Rows> {
        let (width, is_alone) = (scope.width(), inputs.len() == 1);
        let mut joined: Option<Rows> = None;
        for (source, (input, on, outer)) in inputs.into_iter().enumerate() {
            let wanted = scope.wanted(source);
            let rows: Rows = match input {
                Input::Table(table, reader) => {
                    let scan = TableScan::new(self, &table, wanted.clone(), width)?;
                    let order: Option<Vec<_>> = demand
                        .order
                        .iter()
                        .map(|key| match key {
                            (Expr::Slot(slot, _), false) => Some(*slot),
                            _ => None,
                        })
                        .collect();
                    let found = match order {
                        _ if !is_alone => scan.matching(self, reader, &Condition::TRUE, &[], usize::MAX),
                        Some(order) => scan.matching(self, reader, &filter, &order, demand.enough),
                        None => scan.matching(self, reader, &filter, &[], usize::MAX),
                    };
                    let rows = Box::new(found?.into_iter().map(move |stored| Ok(scan.values(&stored))));
                    if is_alone {
                        return Ok(rows);
                    }
                    rows
                }
                Input::View(view, _) if view.name == "V$LOGMNR_CONTENTS" && is_alone => {
                    return self.mined_rows(&wanted, width, filter);
                }
                Input::View(view, _) if view.name == "V$LOGMNR_CONTENTS" => {
                    self.mined_rows(&wanted, width, Condition::TRUE)?
                }
                Input::View(view, as_of) => self.view_rows(&view, as_of, wanted.clone(), width, &filter),
                Input::Rows(answer) => spread(answer, &wanted, width),
            };
            joined = Some(match joined {
                Some(left) => join(left, rows, &wanted, &on, outer, self.nls())?,
                None => rows,
            });
        }
        let nls = self.nls().clone();
        Ok(Box::new(joined.expect("a query has a source").filter_map(move |row| {
            row.and_then(|row| Ok(filter.holds(&|slot| row[slot].clone(), &nls)?.then_some(row))).transpose()
        })))
    }
}

fn outputs(scope: &mut Scope, items: &[Item], star: &[ObjectName]) -> Result<(Vec<Column>, Vec<Expr>)> {
    let (mut columns, mut outputs) = (Vec::new(), Vec::new());
    let mut add = |expression: &Expr, alias: Option<&Name>| {
        let name = match (alias, expression) {
            (Some(name), _) | (_, Expr::Column(ObjectName { name, .. }) | Expr::Call(name, _)) => name.to_string(),
            _ => format!("EXPR{}", columns.len() + 1),
        };
        let output = scope.expression(expression)?;
        columns.push(Column { name, kind: output.kind() });
        outputs.push(output);
        Ok(())
    };
    for item in items {
        match item {
            Item::Expr(expression, alias) => add(expression, alias.as_ref())?,
            Item::Star(source) => star
                .iter()
                .filter(|column| source.is_none() || column.owner == *source)
                .try_for_each(|column| add(&Expr::Column(column.clone()), None))?,
        }
    }
    if outputs.len() > 1000 {
        return fail(1792, "maximum number of columns in a table or view is 1000");
    }
    Ok((columns, outputs))
}

/// The result column that an ORDER BY key names or numbers.
fn output_position(key: &Expr, columns: &[Column]) -> Option<usize> {
    match key {
        Expr::Literal(number) => {
            (number.as_u64()? as usize).checked_sub(1).filter(|position| *position < columns.len())
        }
        Expr::Column(ObjectName { owner: None, name }) => columns.iter().position(|column| column.name == **name),
        _ => None,
    }
}

/// Moves the columns of an inner query into the slots of the outer one.
fn spread(answer: Answer, wanted: &[Wanted], width: usize) -> Rows {
    let mut origins = vec![None; width];
    for Wanted { slot, column } in wanted {
        origins[*slot] = answer.columns.iter().position(|known| known.name == **column);
    }
    Box::new(answer.rows.map(move |row| {
        let row = row?;
        Ok(origins.iter().map(|origin| origin.map(|position| row[position].clone()).into()).collect())
    }))
}

/// Pairs of slots, the joined source's last, that `on` requires to be equal.
fn equalities(on: &Condition, wanted: &[Wanted]) -> Vec<(usize, usize)> {
    let is_joined = |slot: usize| wanted.iter().any(|wanted| wanted.slot == slot);
    match *on {
        Condition::All(ref parts) => parts.iter().flat_map(|part| equalities(part, wanted)).collect(),
        Condition::Compare(Expr::Slot(left, _), [Ordering::Equal], Expr::Slot(right, _))
            if is_joined(left) != is_joined(right) =>
        {
            vec![if is_joined(right) { (left, right) } else { (right, left) }]
        }
        _ => Vec::new(),
    }
}

fn join(left: Rows, right: Rows, wanted: &[Wanted], on: &Condition, outer: bool, nls: &Nls) -> Result<Rows> {
    let (left_slots, right_slots): (Vec<_>, Vec<_>) = equalities(on, wanted).into_iter().unzip();
    let key = |row: &[Value], slots: &[usize]| slots.iter().map(|slot| row[*slot].clone()).collect::<Vec<_>>();
    let mut partners: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in right {
        let row = row?;
        partners.entry(key(&row, &right_slots)).or_default().push(row);
    }
    let mut joined = Vec::new();
    for row in left {
        let (row, before) = (row?, joined.len());
        for partner in partners.get(&key(&row, &left_slots)).into_iter().flatten() {
            let mut both = row.clone();
            for Wanted { slot, .. } in wanted {
                both[*slot] = partner[*slot].clone();
            }
            if on.holds(&|slot| both[slot].clone(), nls)? {
                joined.push(both);
            }
        }
        if outer && joined.len() == before {
            joined.push(row);
        }
    }
    Ok(Box::new(joined.into_iter().map(Ok)))
}

fn aggregate(rows: Rows, scope: &Scope, nls: &Nls) -> Result<Vec<Value>> {
    let mut totals = vec![Value::Null; scope.width()];
    for (slot, ..) in scope.aggregates.iter().filter(|(_, name, _)| &**name == "COUNT") {
        totals[*slot] = 0.into();
    }
    for row in rows {
        let row = row?;
        for (slot, name, argument) in &scope.aggregates {
            let value = argument.evaluate(&|slot| row[slot].clone(), nls)?;
            totals[*slot] = match (&**name, std::mem::take(&mut totals[*slot]), value) {
                (_, total, Value::Null) | (_, Value::Null, total) => total,
                ("COUNT", Value::Number(count), _) => Value::Number(count + 1.into()),
                ("SUM", Value::Number(sum), Value::Number(term)) => Value::Number(sum + term),
                ("MIN", least, value) => least.min(value),
                ("MAX", greatest, value) => greatest.max(value),
                _ => return Err(OraError::numbered(1722)),
            };
        }
    }
    Ok(totals)
}

fn sorted(rows: Rows, keys: &[(Expr, bool)], nls: &Nls) -> Result<Rows> {
    if keys.is_empty() {
        return Ok(rows);
    }
    let mut keyed = Vec::new();
    for row in rows {
        let row = row?;
        let key =
            keys.iter().map(|(key, _)| key.evaluate(&|slot| row[slot].clone(), nls)).collect::<Result<Vec<_>>>()?;
        keyed.push((key, row));
    }
    keyed.sort_by(|(left, _), (right, _)| {
        let mut orders = left
            .iter()
            .zip(right)
            .zip(keys)
            .map(|((left, right), (_, descending))| if *descending { right.cmp(left) } else { left.cmp(right) });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    Ok(Box::new(keyed.into_iter().map(|(_, row)| Ok(row))))
}
