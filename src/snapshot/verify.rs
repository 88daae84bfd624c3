//! Compares topics with their tables from outside the connector, while both go on changing.
//!
//! A stored position names an SCN and the events that lead up to it. So each step reads the latest
//! position, the topic just that far, and the next ranges of the table as of that SCN.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use super::scan::Scanner;
use super::walk::{Found, RECORDS_PER_STEP, Walk};
use crate::config::Config;
use crate::envelope::{Stamp, key_json};
use crate::error::{Result, Stage};
use crate::kafka::{Checkpoint, InternalTopics, Mirror, Outcome, Sink, State};
use crate::model::{Change, Origin, Pattern, Scn, TableName, TaskKind};
use crate::oracle::{Lookup, is_past_undo};
use crate::redo::Shape;

/// How long a running connector may take to store a newer position.
const PATIENCE: Duration = Duration::from_secs(6);
const PAUSE: Duration = Duration::from_millis(20);
const MAX_LISTED_KEYS: usize = 1000;

pub struct Verifier {
    config: Config,
    sink: Box<dyn Sink>,
    scanner: Scanner,
    state: State,
    checkpoint: Checkpoint,
}

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub table: String,
    pub topic: String,
    /// Of the last range that was compared.
    pub scn: Scn,
    pub rows: u64,
    pub missing: Keys,
    pub extra: Keys,
    pub different: Keys,
    /// Keys on which the topic is not expected to match, and why not.
    pub unchecked: u64,
    pub unchecked_because: Option<&'static str>,
    /// Records that redotap cannot have written, and that no repair can remove.
    pub foreign_records: u64,
    /// The connector has yet to finish this, so nothing was compared.
    pub pending: Option<TaskKind>,
}

#[derive(Debug, Default, Serialize)]
pub struct Keys {
    pub count: u64,
    /// The first of them. A table without a key has none to list.
    pub keys: Vec<Value>,
}

impl Verdict {
    pub fn differs(&self) -> bool {
        self.missing.count + self.extra.count + self.different.count > 0
    }

    pub fn is_clean(&self) -> bool {
        !self.differs() && self.pending.is_none() && self.foreign_records == 0
    }
}

impl Verifier {
    /// Gives the connector a moment to reach the present, so that what was just done is compared too.
    pub fn new(config: &Config, mut sink: Box<dyn Sink>, connect: impl FnOnce() -> Result<Lookup>) -> Result<Self> {
        let state = State::peek(&mut *sink, &InternalTopics::of(&config.kafka))?;
        let checkpoint = state.checkpoint.clone().ok_or_else(|| {
            Stage::Config.stop(format!("no connector has written under the prefix {}", config.kafka.topic_prefix))
        })?;
        // Only now, or the position could lie beyond what the database had shown.
        let lookup = connect()?;
        lookup.database().continues(&checkpoint.position.database, checkpoint.position.delivered.scn)?;
        let (now, started) = (lookup.database().scn, Instant::now());
        let mut verifier =
            Self { config: config.clone(), sink, scanner: Scanner::new(&lookup, config), state, checkpoint };
        while verifier.checkpoint.position.delivered.scn < now && started.elapsed() < PATIENCE {
            std::thread::sleep(PAUSE);
            verifier.follow()?;
        }
        Ok(verifier)
    }

    /// The captured tables that match, or all of them.
    pub fn tables(&self, patterns: &[Pattern]) -> Result<Vec<TableName>> {
        let captured = self.state.catalog.captured(&self.checkpoint.position.selection);
        Pattern::choose(patterns, captured).map_err(|problem| Stage::Config.stop(problem))
    }

    pub fn estimated_rows(&mut self, table: &TableName) -> Result<Option<u64>> {
        self.scanner.lookups[0].estimated_rows(table)
    }

    /// `progress` is told how many rows have been compared.
    pub fn verify(&mut self, table: &TableName, mut progress: impl FnMut(u64)) -> Result<Verdict> {
        let (mut verdict, mut walk, mut stuck_since) = (Verdict::default(), None, None);
        loop {
            match self.follow().and_then(|()| self.step(table, &mut walk, &mut verdict, &mut progress)) {
                Ok(true) => return Ok(verdict),
                Ok(false) => stuck_since = None,
                Err(error) if !is_past_undo(&error) => return Err(error.about(table)),
                Err(error) if stuck_since.get_or_insert_with(Instant::now).elapsed() > 2 * PATIENCE => {
                    let problem =
                        format!("{table} cannot be read as of the connector's position ({})", error.message());
                    return Err(Stage::Oracle.stop(problem).with_remedy("Let the connector catch up, and try again"));
                }
                Err(_) => {
                    walk.take_if(|walk| !walk.shape.has_key_ranges());
                    std::thread::sleep(PAUSE * 5);
                }
            }
        }
    }

    fn follow(&mut self) -> Result<()> {
        let topics = InternalTopics::of(&self.config.kafka);
        if let Some(checkpoint) = topics.last_checkpoint(&mut *self.sink)? {
            self.checkpoint = checkpoint;
        }
        if self.checkpoint.history_records > self.state.history_records {
            self.state = State::peek(&mut *self.sink, &topics)?;
        }
        Ok(())
    }

    /// Says whether the verdict is complete.
    fn step(
        &mut self,
        table: &TableName,
        walk: &mut Option<Walk>,
        verdict: &mut Verdict,
        progress: &mut impl FnMut(u64),
    ) -> Result<bool> {
        let Checkpoint { position, next_event, time_ms, tasks, .. } = &self.checkpoint;
        let (State { catalog, bindings, .. }, scn) = (&self.state, position.delivered.scn);
        let (topic, pending) =
            (bindings.topic(table, &self.config, &position.database), tasks.iter().find(|task| task.table == *table));
        if walk.is_none() || pending.is_some() {
            let pending = pending.map(|task| task.kind);
            *verdict = Verdict { table: table.label(), topic: topic.clone(), scn, pending, ..Verdict::default() };
        }
        if pending.is_some() {
            return Ok(true);
        }
        let found = catalog.find(table).and_then(|id| Some((id, catalog.version(id, scn)?)));
        let (id, version) = found.ok_or_else(|| Stage::Schema.stop("it has been dropped or renamed"))?;
        let shape =
            Arc::new(Shape::configured(id, version, catalog, &self.config, self.scanner.lookups[0].database().locale)?);
        let shape = shape.as_published().clone();
        let walk = match walk {
            Some(walk)
                if walk.shape.table == shape.table
                    && (walk.mirror.iter().all(Mirror::exists) || bindings.get(&topic).is_none()) =>
            {
                walk
            }
            stale => {
                let last = stale.take().and_then(|old| old.last_key_in(&shape));
                let mirror = Mirror::new(
                    &shape,
                    topic,
                    last.as_ref().map(Change::new_row),
                    bindings,
                    &mut *self.sink,
                    &self.config,
                )?;
                stale.insert(Walk::new(shape, Some(mirror), last))
            }
        };

        // The position may lie a few commits beyond its SCN.
        let beyond = position.beyond.iter().map(|commit| commit.scn).fold(scn, Scn::max);
        let is_later = |event: Stamp| {
            event.position >= *next_event && event.commit_scn >= scn
                || scn < event.commit_scn && event.commit_scn <= beyond
        };
        let mirror = walk.mirror.as_mut().expect("it was made with one");
        if !mirror.read(&mut *self.sink, bindings, is_later, RECORDS_PER_STEP)? {
            return Ok(false);
        }
        let excuses = mirror.excuses();
        (verdict.scn, verdict.foreign_records) = (scn, mirror.foreign_records);
        let (shape, moment) = (walk.shape.clone(), Origin { scn, time_ms: *time_ms, ..Origin::default() });
        walk.step(&mut self.scanner, &moment, &self.config, |found| {
            let (keys, row) = match found {
                Found::Progress(rows, _) => {
                    verdict.rows += rows as u64;
                    progress(verdict.rows);
                    return Ok(());
                }
                Found::Key(Outcome::Equal, ..) => return Ok(()),
                Found::Key(outcome, ..) if let Some(&(_, excuse)) = excuses.iter().find(|it| it.0 == outcome) => {
                    (verdict.unchecked, verdict.unchecked_because) = (verdict.unchecked + 1, Some(excuse));
                    return Ok(());
                }
                Found::Key(Outcome::Missing, row, _) => (&mut verdict.missing, row),
                Found::Key(Outcome::Extra, row, _) => (&mut verdict.extra, row),
                Found::Key(Outcome::Different, row, _) => (&mut verdict.different, row),
            };
            keys.count += 1;
            keys.keys
                .extend((keys.keys.len() < MAX_LISTED_KEYS && !shape.key.is_empty()).then(|| key_json(&shape, row)));
            Ok(())
        })
    }
}
