//! Where committed transactions go: to Kafka, or to the screen.

use std::sync::Arc;

use crate::error::Result;
use crate::model::{Commit, Event, Image, Progress};
use crate::redo::Shape;
use crate::schema::SchemaChange;

pub trait Output {
    /// Says how much of the transaction an earlier run delivered. If that is all, nothing else is called.
    fn begin(&mut self, commit: &Commit) -> Progress;

    fn schema_change(&mut self, change: &SchemaChange) -> Result<()>;

    fn event(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()>;

    /// Ends the transaction, or a run of schema changes that came from no transaction.
    fn end(&mut self, commit: Option<&Commit>) -> Result<()>;

    /// Calls `event` with just what may be seen of it.
    #[inline]
    fn publish(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()> {
        let Some(shape) = &shape.published else { return self.event(shape, event) };
        let rows = [event.before, event.after, event.counterpart].map(|row| {
            let (mut cells, mut bytes) = (vec![], vec![]);
            row.inspect(|&row| shape.conceal(row, &mut cells, &mut bytes)).map(|_| (cells, bytes))
        });
        let [before, after, counterpart] =
            rows.each_ref().map(|row| row.as_ref().map(|(cells, bytes)| Image { cells, bytes }));
        self.event(shape, &Event { before, after, counterpart, ..*event })
    }
}
