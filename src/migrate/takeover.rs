//! Stores the position at which Debezium stopped.
//!
//! Table definitions, the bindings of the topics that exist and the position share one Kafka transaction, so a
//! refusal leaves nothing behind.

use std::sync::Arc;

use super::Handover;
use super::last_transaction::LastTransaction;
use crate::capture::{Baseline, ensure_build};
use crate::check;
use crate::config::Config;
use crate::error::{Result, Stage};
use crate::kafka::{InternalTopics, Publisher, Sink, State};
use crate::model::{Cursor, Position, Scn};
use crate::oracle::{Connect, Database, Lookup};
use crate::output::Output;
use crate::redo::Shape;
use crate::registry::Registry;
use crate::shutdown::Shutdown;

/// Returns the position, and how many topics are gone on with.
pub fn take_over(
    handover: Handover,
    config: &Config,
    oracle: &Arc<dyn Connect>,
    mut sink: Box<dyn Sink>,
) -> Result<(Position, usize)> {
    let topics = InternalTopics::of(&config.kafka);
    let stored = State::peek(&mut *sink, &topics)?.checkpoint.map(|checkpoint| checkpoint.position);
    let stored = stored.map(|it| it.beyond.iter().map(|commit| commit.scn).fold(it.delivered.scn, Scn::max));
    if let Some(scn) = stored.filter(|&scn| scn > handover.start_scn) {
        return Err(Stage::Config
            .stop(format!("redotap has already delivered up to SCN {scn}, which is past this offset"))
            .with_remedy("Go on with `redotap run`"));
    }
    check::require(check::oracle(oracle, config)?)?;
    let session = oracle.open(None)?;
    let (database, selection) = (Database::read(&*session, &config.oracle.pdbs)?, config.selection());
    ensure_build(&*session, &database, &config.oracle, &Default::default())?;
    let mut lookup = Lookup::new(oracle.clone(), database.clone());
    let baseline = Baseline::at(handover.start_scn, &*session, &mut lookup, &selection)?;
    let position = Position {
        database: database.identity,
        restart_scn: handover.restart_scn,
        start_scn: baseline.scn,
        delivered: Cursor::at(baseline.scn),
        selection,
        ..Position::default()
    };

    let mut state = State::take_over(&mut *sink, &topics)?;
    let registry = Registry::new(&config.registry, Arc::default())?;
    let mut last =
        handover.last_record.map(|(xid, most)| LastTransaction::new(xid, most, config.kafka.tombstones, &registry));
    for table in &baseline.tables {
        let topic = state.bindings.topic(&table.name, config, &position.database);
        last.iter_mut().try_for_each(|last| last.search(&mut *sink, &topic))?;
    }
    let part = last.and_then(LastTransaction::delivered);
    let mut publisher = Publisher::new(sink, registry, &mut state, config, Arc::default(), Shutdown::never())?;
    publisher.resume(position.clone());
    publisher.inherit(handover.commits, part);
    let mut adopted = 0;
    for change in baseline.changes() {
        state.catalog.apply(&change);
        publisher.schema_change(&change).and_then(|()| publisher.end(None))?;
        let (id, catalog) = (state.catalog.expect(&change.object), &state.catalog);
        let table = catalog.current(&change.object).expect("it was just added");
        let shape = Arc::new(Shape::configured(id, table, catalog, config, database.locale)?);
        adopted += usize::from(publisher.adopt(shape.as_published()).map_err(|error| error.about(&change.object))?);
    }
    if adopted == 0 && !baseline.tables.is_empty() {
        return Err(Stage::Config
            .stop("none of the tables has a topic under the name that redotap would give it")
            .with_remedy("Check `kafka.bootstrap`, `kafka.topic_prefix` and `kafka.topic_template`"));
    }
    publisher.commit().map(|()| (position, adopted))
}
