//! The events of a committed transaction, as records.

use std::sync::Arc;

use super::{Publisher, now_micros};
use crate::config::{Oversize, Truncate};
use crate::error::{Error, Result, Stage};
use crate::kafka::HistoryRecord;
use crate::kafka::routes::Route;
use crate::kafka::staging::{Staged, Target};
use crate::model::{Cell, Commit, Event, Op, Progress};
use crate::output::Output;
use crate::redo::Shape;
use crate::schema::SchemaChange;

impl Output for Publisher {
    fn begin(&mut self, commit: &Commit) -> Progress {
        let progress = match self.resumed.as_ref().map_or(Progress::None, |resumed| resumed.progress(commit)) {
            Progress::None if self.checkpoint.inherited.iter().any(|commits| commits.covers(commit)) => {
                Progress::Skipped
            }
            progress => progress,
        };
        if progress != Progress::Whole {
            self.checkpoint.position.pass(commit.origin.scn.previous());
            self.current.clone_from(commit);
            self.context.begin(commit, now_micros());
            self.is_skipped = self.router.config.events.skips_user(&commit.user);
            self.begin_tallies();
        }
        if let Progress::Part(events) = progress {
            self.context.sequence += events as i64;
        }
        progress
    }

    fn schema_change(&mut self, change: &SchemaChange) -> Result<()> {
        self.router.bindings.follow(change);
        self.monitor.schema_changed(change);
        if self.resumed.is_some() {
            self.plan_after(change);
        }
        self.stage_history(&HistoryRecord { change: Some(change.clone()), binding: None })
    }

    #[inline]
    fn event(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()> {
        let route = self.route(shape, false)?;
        match event {
            _ if self.is_skipped || self.router.config.events.skips(event.op) => {}
            _ if self.checkpoint.inherited_part.as_ref().is_some_and(|part| part.covers(self.current.xid, event)) => {}
            _ if self.awaits_load(route, event) => {}
            Event { op: Op::Truncate, .. } => self.truncate(route, event)?,
            Event { is_partial: true, .. } => {
                let route = self.route(shape, true)?;
                self.monitor.partial_change(&shape.table.name);
                self.plan_refresh(shape, event);
                self.stage_event(route, event, false)?;
            }
            _ => self.stage_event(route, event, false)?,
        }
        self.context.sequence += 1;
        if self.is_full() { self.stream() } else { Ok(()) }
    }

    fn end(&mut self, commit: Option<&Commit>) -> Result<()> {
        commit.inspect(|_| self.stage_end());
        self.send_whole()?;
        if let Some(commit) = commit.filter(|_| self.resumed.is_some()) {
            self.store_tallies();
            self.checkpoint.inherited_part.take_if(|part| part.xid == commit.xid);
            self.checkpoint.position.record(commit, None);
            self.checkpoint.time_ms = self.checkpoint.time_ms.max(commit.origin.time_ms);
        }
        Ok(())
    }
}

impl Publisher {
    /// Whether the load of the table has yet to read the row, and so will show this change.
    #[inline]
    fn awaits_load(&mut self, route: usize, event: &Event) -> bool {
        let Route { loaded_through: Some(through), encoder, .. } = &self.routes[route] else { return false };
        through.is_empty()
            || event.keyed_image().is_some_and(|row| {
                encoder.shape.write_sorted(&encoder.shape.key, row, &mut self.sorted_key);
                self.sorted_key > *through
            })
    }

    /// A `t` record would leave old keys on a compacted topic, and wipe new ones on other partitions.
    fn truncate(&mut self, index: usize, event: &Event) -> Result<()> {
        let Route { encoder, facts, topic, .. } = &self.routes[index];
        let would_mislead = facts.is_compacted() || facts.partitions > 1 && !encoder.shape.key.is_empty();
        match self.router.config.capture.truncate {
            Truncate::Skip => self.monitor.skipped_truncate(&encoder.shape.table.name),
            Truncate::Auto if would_mislead => self.delete_all(index, event)?,
            Truncate::Record if facts.is_compacted() => {
                let problem = format!("the table was truncated, and the compacted topic {topic} takes no `t` record");
                return Err(Stage::Schema.stop(problem).with_remedy("Set `capture.truncate = \"auto\"`"));
            }
            Truncate::Auto | Truncate::Record => self.stage_event(index, event, false)?,
        }
        Ok(())
    }

    #[inline]
    pub(super) fn stage_event(&mut self, index: usize, event: &Event, is_snapshot: bool) -> Result<()> {
        self.context.order = None;
        if self.markers.transactions.is_some() && !is_snapshot && !event.is_partial {
            self.tally(index);
        }
        let (route, out, capture) = (&mut self.routes[index], &mut self.staging.bytes, &self.router.config.capture);
        let start = out.len();
        event.keyed_image().map_or(Ok(()), |image| route.write_key(image, out))?;
        let key = start..out.len();

        let (mut omitted, mut is_oversize) = (
            vec![],
            event.after.is_some_and(|image| route.encoder.shape.has_large && image.cells.contains(&Cell::Oversize)),
        );
        let context = if is_snapshot { &mut self.reading } else { &mut self.context };
        context.position = self.checkpoint.next_event;
        loop {
            route.encoder.value(event, context, &omitted, out)?;
            route.value_wire.finish(key.end, out);
            let fits = out.len() - start <= route.max_record_bytes;
            is_oversize |= !fits;
            let may_omit = capture.oversize == Oversize::Omit;
            if fits && (may_omit || !is_oversize) {
                break;
            }
            let largest = largest_column(event, &route.encoder.shape, &omitted).filter(|_| may_omit);
            omitted.push(largest.ok_or_else(|| too_large(route, out.len() - start))?);
            out.truncate(key.end);
        }
        if is_oversize {
            self.monitor.omitted_oversize(&route.encoder.shape.table.name);
        }

        let name = if event.op == Op::Delete { "__debezium.newkey" } else { "__debezium.oldkey" };
        let header = event.counterpart.map(|other| route.key_header(other)).transpose()?.map(|other| (name, other));
        let (target, value, is_debezium) = (Target::Table(index), key.end..out.len(), route.encoder.is_debezium());
        // Debezium's tombstone repeats the header, and comes even where there is no key.
        let has_tombstone = event.op == Op::Delete && self.router.config.kafka.tombstones && !event.is_partial;
        let tombstone = (has_tombstone && (is_debezium || !key.is_empty())).then(|| Staged {
            target,
            op: None,
            key: key.clone(),
            value: 0..0,
            header: header.clone().filter(|_| is_debezium),
        });
        self.staging.records.push(Staged { target, op: Some(event.op), key, value, header });
        self.staging.records.extend(tombstone);
        self.checkpoint.next_event += 1;
        Ok(())
    }
}

/// The column whose values take most room, of those that may still be left out.
fn largest_column(event: &Event, shape: &Shape, omitted: &[usize]) -> Option<usize> {
    let size = |at: usize| {
        [event.before, event.after].iter().flatten().filter_map(|image| image.value(at)).map(<[u8]>::len).sum::<usize>()
    };
    let candidates =
        shape.table.stored().map(|(at, _)| at).filter(|at| !shape.key.contains(at) && !omitted.contains(at));
    candidates.max_by_key(|&at| size(at))
}

#[cold]
fn too_large(route: &Route, bytes: usize) -> Error {
    let problem = match bytes > route.max_record_bytes {
        true => format!(
            "a record of {bytes} bytes is more than topic {} takes ({})",
            route.topic,
            route.facts.max_message_bytes()
        ),
        false => "a value is longer than 32 MiB, which is the most that is published".into(),
    };
    Stage::Kafka.stop(problem).with_remedy(
        "Raise the topic's max.message.bytes, or set `capture.oversize = \"omit\"` to list the column as unavailable",
    )
}
