//! Where committed transactions go: to Kafka, or to the screen.

use std::sync::Arc;

use crate::error::Result;
use crate::model::{Commit, Event, Progress};
use crate::redo::Shape;
use crate::schema::SchemaChange;

pub trait Output {
    /// Says how much of the transaction an earlier run delivered. If that is all, nothing else is called.
    fn begin(&mut self, commit: &Commit) -> Progress;

    fn schema_change(&mut self, change: &SchemaChange) -> Result<()>;

    fn event(&mut self, shape: &Arc<Shape>, event: &Event) -> Result<()>;

    /// Ends the transaction, or a run of schema changes that came from no transaction.
    fn end(&mut self, commit: Option<&Commit>) -> Result<()>;
}
