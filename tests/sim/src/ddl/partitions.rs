//! Range, interval, list and hash partitions on one column, and moves of segments.

use std::sync::Arc;

use crate::Value;
use crate::engine::catalog::{Holds, Segment, Table};
use crate::engine::storage::Stored;
use crate::engine::transaction::Manner;
use crate::engine::{Context, Engine};
use crate::error::{OraError, Result, fail};
use crate::sql::{Name, Parser};

fn find_partition(parser: &mut Parser, table: &Table) -> Result<usize> {
    let name = Some(parser.name()?);
    let position = table.segments.iter().position(|segment| segment.partition == name);
    position.ok_or_else(|| OraError::new(2149, "Specified partition does not exist"))
}

impl Engine {
    fn new_segment(&mut self, table: &Table, name: Option<Name>, holds: Holds) -> Segment {
        let object = self.new_object(table);
        Segment {
            partition: Some(name.unwrap_or_else(|| format!("SYS_P{object}").into())),
            object,
            data_object: object,
            holds,
        }
    }

    pub(super) fn partition_by(&mut self, context: &Context, parser: &mut Parser, table: &mut Table) -> Result<()> {
        let method = parser.word()?;
        parser.expect("(")?;
        table.partition_column = Some(table.ids(&[parser.name()?])?[0]);
        parser.expect(")")?;
        if parser.eat("INTERVAL") {
            let Value::Number(interval) = self.planner(context).constant(&parser.expression()?)? else {
                return fail(14752, "interval is not a number");
            };
            table.interval = Some(interval);
        }
        table.segments = if &*method == "HASH" {
            parser.expect("PARTITIONS")?;
            let count = parser.integer()? as usize;
            (0..count).map(|remainder| self.new_segment(table, None, Holds::Hash(remainder, count))).collect()
        } else {
            parser
                .bracketed(|parser| parser.expect("PARTITION").and_then(|()| self.partition(context, parser, table)))?
        };
        Ok(())
    }

    fn bounds(&self, context: &Context, parser: &mut Parser, table: &Table) -> Result<Vec<Value>> {
        let Some(column) = table.partition_column else {
            return fail(14501, "object is not partitioned");
        };
        parser.bracketed(|parser| {
            context.nls.store(self.planner(context).constant(&parser.expression()?)?, table.column(column).kind)
        })
    }

    fn partition(&mut self, context: &Context, parser: &mut Parser, table: &Table) -> Result<Segment> {
        let name = parser.name()?;
        parser.expect("VALUES")?;
        let holds = match parser.eat_any(&["LESS THAN ( MAXVALUE )", "( DEFAULT )", "LESS THAN"]) {
            Some("LESS THAN") => Holds::Below(self.bounds(context, parser, table)?.remove(0)),
            Some(_) => Holds::Rest,
            None => Holds::List(self.bounds(context, parser, table)?),
        };
        while !parser.at_item_end() {
            parser.skip();
        }
        Ok(self.new_segment(table, Some(name), holds))
    }

    fn rows_in(&self, table: &Table, segment: &Segment) -> Vec<Stored> {
        let mut rows = self.committed_rows(table);
        rows.retain(|stored| table.segment_of(&stored.row).is_some_and(|home| home.object == segment.object));
        rows
    }

    /// Whether a clause about segments came next.
    pub(super) fn partition_clause(
        &mut self,
        context: &Context,
        parser: &mut Parser,
        old: &Arc<Table>,
        table: &mut Table,
    ) -> Result<bool> {
        let Some(clause) = parser.eat_any(&[
            "ADD PARTITION",
            "DROP PARTITION",
            "TRUNCATE PARTITION",
            "SPLIT PARTITION",
            "MOVE PARTITION",
            "MOVE",
        ]) else {
            return Ok(false);
        };
        match clause {
            "ADD PARTITION" => {
                let segment = self.partition(context, parser, table)?;
                if table.segments.iter().any(|segment| matches!(segment.holds, Holds::Rest)) {
                    return fail(14074, "partition bound must collate higher than that of the last partition");
                }
                table.segments.push(segment);
            }
            "SPLIT PARTITION" => self.split_partition(context, parser, table)?,
            "MOVE" => table.segments[0].data_object = self.new_object(table),
            _ => {
                let position = find_partition(parser, table)?;
                table.segments[position].data_object = self.new_object(table);
                if clause == "DROP PARTITION" {
                    table.segments.remove(position);
                }
                if table.segments.is_empty() {
                    return fail(14083, "cannot drop the only partition of a partitioned table");
                }
                if clause != "MOVE PARTITION" {
                    self.discard(context, old, self.rows_in(old, &old.segments[position]))?;
                }
            }
        }
        if clause != "ADD PARTITION" {
            self.relay(table);
        }
        while !parser.is_done() {
            parser.skip();
        }
        Ok(true)
    }

    fn split_partition(&mut self, context: &Context, parser: &mut Parser, table: &mut Table) -> Result<()> {
        let position = find_partition(parser, table)?;
        parser.expect("AT")?;
        let border = self.bounds(context, parser, table)?.remove(0);
        parser.expect("INTO")?;
        let names = parser.bracketed(|parser| parser.expect("PARTITION").and_then(|()| parser.name()))?;
        let halves = names.into_iter().zip([Holds::Below(border), table.segments[position].holds.clone()]);
        let halves: Vec<_> = halves.map(|(name, holds)| self.new_segment(table, Some(name), holds)).collect();
        table.segments.splice(position..=position, halves);
        Ok(())
    }

    pub(super) fn exchange_partition(
        &mut self,
        context: &Context,
        parser: &mut Parser,
        old: &Arc<Table>,
    ) -> Result<()> {
        let position = find_partition(parser, old)?;
        parser.expect("WITH TABLE")?;
        let other = self.lock_table(context, &parser.object_name()?)?;
        if !old.data_columns().map(|column| column.kind).eq(other.data_columns().map(|column| column.kind)) {
            return fail(14097, "column type or size mismatch in ALTER TABLE EXCHANGE PARTITION");
        }
        let (leaving, arriving) = (self.rows_in(old, &old.segments[position]), self.committed_rows(&other));
        for (from, to, rows) in [(old, &other, leaving), (&other, old, arriving)] {
            let values = rows
                .iter()
                .map(|stored| from.data_columns().map(|column| column.read(&stored.row).clone()).collect())
                .collect();
            self.discard(context, from, rows)?;
            self.insert_rows(
                context,
                to.clone(),
                &to.data_columns().map(|column| column.id).collect::<Vec<_>>(),
                values,
                Manner::Silent,
            )?;
        }
        let arrivals = self.transactions[&context.id]
            .steps
            .iter()
            .filter(|step| step.table.id == old.id)
            .filter_map(|step| Some(step.table.segment_of(&step.after.as_ref()?.row)?.object));
        if arrivals.into_iter().any(|object| object != old.segments[position].object) {
            return fail(14099, "all rows in table do not qualify for specified partition");
        }
        self.check_keys(context.id, 0, false)?;
        let (mut table, mut plain) = (Table::clone(old), Table::clone(&other));
        std::mem::swap(&mut table.segments[position].data_object, &mut plain.segments[0].data_object);
        table.segments[position].object = self.new_object(old);
        self.relay(&mut table);
        self.relay(&mut plain);
        let scn = self.redefine(context, parser.sql, old, table)?;
        self.publish(plain, scn);
        Ok(())
    }
}
