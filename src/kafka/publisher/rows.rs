//! Publishing what is read from a table or from its own topic, rather than from the redo.

use std::sync::Arc;

use super::{Publisher, now_micros};
use crate::envelope::{Context, Decoder};
use crate::error::{Result, Stage};
use crate::kafka::{Mirror, Seek};
use crate::model::{Change, Event, Image, Op, Origin, RowId, Task};
use crate::redo::Shape;

/// The next keys of a table's partial changes.
#[derive(Default)]
pub struct PartialKeys {
    pub keys: Vec<Change>,
    /// The offset and `source.position` of the change after them, if there is one.
    pub next: Option<(i64, i64)>,
    /// Retention has removed some before their turn.
    pub is_cut: bool,
}

impl Publisher {
    /// Prepares for a table's rows as of this moment, and returns the route for them.
    pub fn begin_rows(&mut self, shape: &Arc<Shape>, moment: &Origin) -> Result<usize> {
        self.reading = Context::snapshot(*moment, now_micros());
        let route = self.route(shape, false)?;
        self.send_whole().map(|()| route)
    }

    /// It is sent with the next `advance`, or by `flush_if_full`. Where deletes are skipped, no repair makes up for them.
    #[inline]
    pub fn row(&mut self, route: usize, event: &Event) -> Result<()> {
        if self.router.config.events.skips(event.op) { Ok(()) } else { self.stage_event(route, event, true) }
    }

    /// The same, for a row that was read or a key that is gone. An error names the row.
    #[inline]
    pub fn keyed_row(&mut self, route: usize, op: Op, moment: &Origin, row: Image, row_id: RowId) -> Result<()> {
        let origin = Origin { row_id, ..*moment };
        self.row(route, &Event::about(op, &origin, Some(row))).map_err(|error| error.at(&origin))
    }

    /// For rows that may be published again, and so need not wait for their task's progress.
    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.is_full() { self.flush() } else { Ok(()) }
    }

    /// Sends the staged rows along with how far their task has come.
    pub fn advance(&mut self, task: &Task) -> Result<()> {
        self.send_whole()?;
        self.store_task(task.clone());
        self.flush()
    }

    /// Sends the staged rows, which are the last of their task.
    pub fn finish(&mut self, task: &Task) -> Result<()> {
        self.send_whole()?;
        self.remove_tasks(|other| other.is(task));
        tracing::info!(table = %task.table, rows = task.rows, "{} finished", task.kind);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.send_whole()?;
        if self.due() <= std::time::Instant::now() {
            self.commit()?;
        }
        if self.shutdown.is_requested() { Err(Stage::Output.retry("stopping inside a table")) } else { Ok(()) }
    }

    pub fn mirror(&mut self, route: usize, after: Option<Image>) -> Result<Mirror> {
        let (route, router) = (&self.routes[route], &self.router);
        Mirror::new(&route.encoder.shape, route.topic.clone(), after, &router.bindings, &mut *self.sink, &router.config)
            .map(Mirror::for_repair)
    }

    /// Says whether the mirror has caught up with all that was sent, within so many records.
    pub fn reflect(&mut self, mirror: &mut Mirror, most: u64) -> Result<bool> {
        self.commit_open()?;
        mirror.read(&mut *self.sink, &self.router.bindings, |_| false, most)
    }

    pub fn partial_keys(&mut self, shape: &Arc<Shape>, since: i64, offset: i64, most: usize) -> Result<PartialKeys> {
        let route = self.route(shape, true)?;
        self.send_whole().and_then(|()| self.commit_open())?;
        let (topic, bindings) = (&self.routes[route].topic, &self.router.bindings);
        let layout = bindings.get(topic).map(|binding| binding.layout.clone()).unwrap_or_default();
        let (mut decoder, mut found, mut has_first) =
            (Decoder::new(shape.clone(), layout), PartialKeys::default(), false);
        bindings.teach(topic, &mut decoder);
        let first = self.sink.read(topic, 0, Seek::Offset(offset), &mut |received| {
            let stamp = received.value.and_then(|value| decoder.value(value));
            let Some(stamp) = stamp.filter(|stamp| stamp.position >= since) else { return Ok(true) };
            has_first |= stamp.position == since;
            if found.keys.len() == most {
                found.next = Some((received.offset, stamp.position));
            } else if received.key.and_then(|key| decoder.key(key)).is_some() {
                found.keys.push(decoder.change.clone());
            }
            Ok(found.next.is_none())
        })?;
        Ok(PartialKeys { is_cut: first > 0 && !has_first, ..found })
    }

    /// Publishes a truncation as a delete for each key that the topic holds. After a restart in the
    /// middle, the topic shows which are left.
    pub(super) fn delete_all(&mut self, route: usize, truncation: &Event) -> Result<()> {
        let mut mirror = self.mirror(route, None)?;
        self.reflect(&mut mirror, u64::MAX)?;
        if mirror.has_lost_keys {
            let topic = &self.routes[route].topic;
            return Err(Stage::Kafka
                .stop(format!("the table was truncated, and topic {topic} no longer holds all the keys to delete"))
                .with_remedy(
                    "Set `capture.truncate` to \"record\" or \"skip\", and clear the consumers' copies yourself",
                ));
        }
        self.reading = Context::snapshot(self.current.origin, now_micros());
        mirror.finish(|key| {
            self.stage_event(route, &Event::about(Op::Delete, truncation.origin, Some(key)), true)?;
            if self.is_full() { self.stream() } else { Ok(()) }
        })
    }

    /// Only committed records can be read back.
    fn commit_open(&mut self) -> Result<()> {
        if self.open.is_some() { self.commit() } else { Ok(()) }
    }
}
