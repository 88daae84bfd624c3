//! Reads a committed transaction's statements and gives the output their events.
//!
//! Most transactions need one plain pass. One that turns out to need its rows completed, or its keys
//! put in order, is read again from the start with that care, skipping the events already given. A
//! restart inside a large transaction skips in the same way, which works because the events and their
//! order depend on the statements alone.

use std::sync::Arc;

use super::completion::{self, Completion, Past};
use super::doubts::Doubts;
use super::identities::{Identities, Survey};
use super::key_order::{self, KeyOrder, Plan};
use super::tables::Tables;
use super::visitors::Visitors;
use crate::buffer::{Spill, Stack};
use crate::error::{Error, Reaction, Result, Stage};
use crate::model::{Change, Commit, Event, Op, Origin};
use crate::monitor::Monitor;
use crate::output::Output;
use crate::redo::{Assembler, Piece, Shape};
use crate::schema::TableRef;

/// Buffers that outlive a transaction.
#[derive(Default)]
pub struct Workspace(Assembler);

pub struct Emitter<'a, O> {
    pub commit: &'a Commit,
    pub statements: &'a Stack,
    pub tables: &'a mut Tables,
    pub spill: &'a mut Spill,
    pub workspace: &'a mut Workspace,
    pub output: &'a mut O,
    pub monitor: &'a Monitor,
    pub completes_rows: bool,
}

enum Need {
    Completion,
    Order,
}

/// The last stage of a pass: counts events, and drops those given before.
struct Gate<'a, O> {
    output: &'a mut O,
    order: Option<KeyOrder<'a>>,
    /// Statements and events so far in this pass.
    statements: u64,
    events: u64,
    delivered: &'a mut u64,
    last: Option<(TableRef, Op)>,
}

impl<'a, O: Output> Emitter<'a, O> {
    /// Gives the events after the first `skip`, and returns how many that were.
    pub fn emit(mut self, skip: u64) -> Result<u64> {
        let (mut delivered, mut completes, mut plan) = (skip, false, None);
        loop {
            match self.pass(completes, plan.as_ref(), &mut delivered)? {
                None => return Ok(delivered - skip),
                Some(Need::Completion) => completes = true,
                Some(Need::Order) => plan = Some(self.plan()?),
            }
        }
    }

    fn past(&self) -> Past<'a> {
        Past { commit_scn: self.commit.origin.scn, monitor: self.monitor, allows_partial: self.tables.can_repair() }
    }

    fn plan(&mut self) -> Result<(Survey<'a>, Plan)> {
        let mut survey = Survey::new(self.past(), self.spill.dir());
        if self.tables.has_index_organized {
            read(self.commit, self.statements, self.tables, self.spill, self.workspace, |tables, shape, change| {
                survey.note(shape, change, tables).map(|()| true)
            })?;
            survey.settle(self.tables)?;
        }
        let (mut identities, mut plan) = (Identities::new(&survey, self.spill.dir()), Plan::new(self.spill.dir()));
        let mut visitors = Visitors::new(self.past(), self.spill.dir());
        read(self.commit, self.statements, self.tables, self.spill, self.workspace, |tables, shape, change| {
            identities.assign(shape, change)?;
            plan.note(shape, change)?
                .map_or(Ok(()), |statement| visitors.note(statement, shape, change, tables))
                .map(|()| true)
        })?;
        plan.occupied = visitors.finish(self.tables)?;
        Ok((survey, plan))
    }

    fn pass(&mut self, completes: bool, plan: Option<&(Survey, Plan)>, delivered: &mut u64) -> Result<Option<Need>> {
        let mut identities = plan.map(|(survey, _)| Identities::new(survey, self.spill.dir()));
        let order = plan.map(|(_, plan)| KeyOrder::new(plan, self.spill.dir()));
        let mut completion = completes.then(|| Completion::new(self.past(), self.spill.dir()));
        let mut gate = Gate { output: self.output, order, statements: 0, events: 0, delivered, last: None };
        let mut need = None;
        read(self.commit, self.statements, self.tables, self.spill, self.workspace, |tables, shape, change| {
            identities.iter_mut().try_for_each(|identities| identities.assign(shape, change))?;
            need = match &mut completion {
                _ if gate.needs_order(shape, change) => Some(Need::Order),
                Some(completion) => {
                    completion.push(shape, change, tables, |shape, change| gate.pass(shape, change)).map(|()| None)?
                }
                None if self.completes_rows && completion::is_incomplete(shape, change) => Some(Need::Completion),
                None => gate.pass(shape, change).map(|()| None)?,
            };
            Ok(need.is_none())
        })?;
        if let Some(completion) = completion.as_mut().filter(|_| need.is_none()) {
            completion.finish(self.tables, |shape, change| gate.pass(shape, change))?;
        }
        Ok(need)
    }
}

impl<O: Output> Gate<'_, O> {
    #[inline]
    fn needs_order(&mut self, shape: &Shape, change: &Change) -> bool {
        let follows_delete = self.last.replace((shape.id, change.op)) == Some((shape.id, Op::Delete));
        self.order.is_none() && key_order::may_share_key(shape, change, follows_delete)
    }

    #[inline]
    fn pass(&mut self, shape: &Arc<Shape>, change: &Change) -> Result<()> {
        let mut give = |change: &Change, op: Op| {
            self.events += 1;
            if self.events > *self.delivered {
                let event = match change.is_partial && names_no_row(change) {
                    true => Event { is_partial: true, ..Event::about(op, &change.origin, None) },
                    false => Event::of(change, op),
                };
                self.output.publish(shape, &event).map_err(|error| locate(error, shape, &change.origin))?;
                *self.delivered = self.events;
            }
            Ok(())
        };
        self.statements += 1;
        match &mut self.order {
            Some(order) => order.pass(self.statements, shape, change, give),
            None => give(change, change.op),
        }
    }
}

/// Visits each statement as one change, until `visit` returns false.
fn read(
    commit: &Commit,
    statements: &Stack,
    tables: &mut Tables,
    spill: &mut Spill,
    Workspace(assembler): &mut Workspace,
    mut visit: impl FnMut(&mut Tables, &Arc<Shape>, &mut Change) -> Result<bool>,
) -> Result<()> {
    let mut in_hand: Option<(Arc<Shape>, Origin)> = None;
    let mut doubts = Doubts::default();
    let mut finish = |assembler: &mut Assembler, tables: &mut Tables, (shape, origin): (Arc<Shape>, Origin)| {
        let locate = |error| locate(error, &shape, &origin);
        let change = assembler.finish(&shape).map_err(locate)?;
        if change.is_partial { require_repair(tables) } else { require_key(&shape, change) }.map_err(locate)?;
        doubts.apply(&shape, change);
        visit(tables, &shape, change)
    };
    let is_whole = statements.scan(spill, |header, sql, _| {
        let (table, piece) = (TableRef(header.table), Piece { code: header.code, origin: header.origin, sql });
        let is_over = |(shape, _): &mut (Arc<Shape>, Origin)| {
            !(header.continues() || shape.has_large && shape.id == table && assembler.absorbs(&piece, shape))
        };
        if let Some(statement) = in_hand.take_if(is_over)
            && !finish(assembler, tables, statement)?
        {
            return Ok(false);
        }
        if in_hand.is_none() && !tables.catalog.predates_capture(table, commit.origin.scn) {
            in_hand = tables.shape(table, piece.origin.scn)?.map(|shape| (shape.clone(), piece.origin));
        }
        in_hand.iter().try_for_each(|(shape, _)| {
            assembler.add(&piece, shape).map_err(|error| locate(error, shape, &piece.origin))
        })?;
        Ok(true)
    })?;
    match in_hand {
        Some(statement) if is_whole => finish(assembler, tables, statement).map(drop),
        _ => Ok(()),
    }
}

fn names_no_row(change: &Change) -> bool {
    !change.before.iter().chain(&change.after).any(|cell| cell.is_known())
}

fn require_repair(tables: &Tables) -> Result<()> {
    tables.can_repair().then_some(()).ok_or_else(|| {
        Stage::Redo
            .stop("a LOB was changed before later DDL, and the online catalog shows neither the row nor the value")
            .with_remedy("Mine with `dictionary = \"redo\"`, or set `capture.incomplete = \"repair\"`")
    })
}

#[inline]
fn require_key(shape: &Shape, change: &Change) -> Result<()> {
    let image = if change.op == Op::Create { &change.after } else { &change.before };
    match shape.key.iter().find(|&&at| !image[at].is_known()) {
        None => Ok(()),
        Some(&at) => Err(Stage::Redo
            .stop(format!("a change lacks its key column {}, for want of supplemental logging", shape.column(at).name))
            .with_remedy("Run `redotap check` for the SQL that turns it on, then move past this change with `redotap offsets skip`")),
    }
}

/// Names the table and row, unless the fault lies outside them.
pub fn locate(error: Error, shape: &Shape, origin: &Origin) -> Error {
    if error.reaction() == Reaction::Stop && error.origin().is_none() {
        error.about(&shape.table.name).at(origin)
    } else {
        error
    }
}
