//! Plays a script of SQL, and compares the events with the script's `=` lines.
//!
//! A line that begins `name:` runs in a session of that name.

use std::collections::BTreeMap;
use std::time::Duration;

use redotap::schema::SchemaChange;
use redotap_rig::{Event, Rig};
use redotap_sim::{Logging, Options};

pub const DICTIONARIES: [&str; 2] = ["oracle.dictionary = 'redo'\n", "oracle.dictionary = 'online'\n"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pace {
    /// Catches up after each line, and is then killed and started again.
    Restarting,
    /// Starts when the script is over.
    Behind,
    /// Starts when Oracle can no longer show any of the past.
    HoursBehind,
}

pub struct Story<'a> {
    pub options: Options,
    pub settings: &'a str,
    pub paces: &'a [Pace],
    /// Runs before capture begins.
    pub setup: &'a str,
}

impl<'a> Story<'a> {
    pub fn after(setup: &'a str) -> Self {
        Self { options: Options::default(), settings: "", paces: &[Pace::Restarting, Pace::Behind], setup }
    }

    pub fn with_keys_logged(self) -> Self {
        Self { options: Options { logging: Logging::PrimaryKey, ..self.options }, ..self }
    }

    pub fn at_any_pace(self) -> Self {
        Self { paces: &[Pace::Restarting, Pace::Behind, Pace::HoursBehind], ..self }
    }

    /// The events are compared with repair off, and the topics with the tables with repair on.
    #[track_caller]
    pub fn tell_and_repair(self, script: &str, check: impl Fn(&mut Rig)) {
        for &pace in self.paces {
            let mut rig = Rig::new(self.options.clone(), self.settings).with(self.setup);
            play(&mut rig, script, pace);
            rig.assert_exact();
            rig.assert_mirrored();
        }
        Self { settings: "capture.repair = false", ..self }.tell_and(script, check);
    }

    #[track_caller]
    pub fn tell(&self, script: &str) {
        self.tell_and(script, |_| {});
    }

    /// Runs under both dictionaries at each pace, and then calls `check`.
    #[track_caller]
    pub fn tell_and(&self, script: &str, check: impl Fn(&mut Rig)) {
        let expected: Vec<_> = script.lines().filter_map(|line| line.trim().strip_prefix("= ")).collect();
        for (dictionary, &pace) in DICTIONARIES.iter().flat_map(|it| self.paces.iter().map(move |pace| (it, pace))) {
            eprintln!("{pace:?} with {dictionary}");
            let mut rig = Rig::new(self.options.clone(), &format!("{dictionary}{}", self.settings)).with(self.setup);
            play(&mut rig, script, pace);
            assert_eq!(changes(&mut rig), expected);
            check(&mut rig);
        }
    }
}

pub fn play(rig: &mut Rig, script: &str, pace: Pace) {
    let mut sessions = BTreeMap::new();
    if pace != Pace::Restarting {
        rig.stop();
    }
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('=')) {
        let (name, sql) = line.split_once(": ").filter(|(name, _)| !name.contains(' ')).unwrap_or(("", line));
        Rig::run_in(sessions.entry(name).or_insert_with(|| rig.session()), sql);
        if pace == Pace::Restarting {
            rig.catch_up();
            rig.restart();
        }
    }
    if pace == Pace::HoursBehind {
        rig.db.advance_clock(Duration::from_hours(5));
        rig.db.switch_logs();
    }
    if pace != Pace::Restarting {
        rig.start();
    }
}

/// The events that came from the redo, without the rows that repairs read.
pub fn changes(rig: &mut Rig) -> Vec<String> {
    rig.catch_up();
    let line = |event: &Event| format!("{}{}", if event.is_partial() { "partial " } else { "" }, event.line());
    rig.published().in_order().into_iter().filter(|event| !event.is_snapshot()).map(line).collect()
}

/// The history records that pass `is_wanted`, such as `Alter T`.
pub fn history(rig: &Rig, is_wanted: impl Fn(&SchemaChange) -> bool) -> Vec<String> {
    let changes = rig.published().changes.into_iter().filter(is_wanted);
    changes.map(|change| format!("{:?} {}", change.kind, change.object.name)).collect()
}

/// Runs the statements, which must stop the connector with a message that holds each of `words`.
#[track_caller]
pub fn assert_stops(rig: &mut Rig, statements: &str, words: &[&str]) {
    rig.sql(statements);
    let message = rig.stopped().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
