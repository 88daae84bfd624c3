//! Random tables, DML, savepoints and DDL, with restarts. Every image must equal the simulator's truth.

use fastrand::Rng;
use redotap::schema::Table;
use redotap_rig::{Rig, seeds};
use redotap_sim::{Charset, Logging, Options, Quirks, Workload, WorkloadOptions};

const STEPS: usize = 400;

fn run(dictionary: &str, logging: Logging, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let charset = if seed % 4 == 3 { Charset::We8MsWin1252 } else { Charset::Al32Utf8 };
    let quirks = Quirks { partial_xids: 0.2, phantom_rollbacks: 0.2, ..Quirks::default() };
    let options = Options { seed, logging, charset, quirks, ..Options::default() };
    // With repair on, the load of a renamed table stands in for its first changes.
    let repairs = seed.is_multiple_of(3);
    let mut rig = Rig::new(options, &format!("oracle.dictionary = '{dictionary}'\ncapture.repair = {repairs}"));
    // Few keys make statements meet the same rows.
    let keys = random.u64(4..40);
    let mut workload = Workload::new(&rig.db, seed, WorkloadOptions { keys, ..WorkloadOptions::everything() });
    rig.start();

    // A connector that keeps up can read back whatever the redo lacks.
    let keeps_up = seed.is_multiple_of(2);
    for _ in 0..STEPS {
        let commits = rig.db.history_len();
        workload.step();
        if keeps_up && rig.db.history_len() > commits {
            rig.catch_up();
        }
        if random.u8(..100) == 0 {
            rig.kill();
            workload.run(if keeps_up { 0 } else { random.usize(..80) });
            rig.start();
        }
    }
    workload.finish();
    assert!(rig.assert_exact() > 0);
    if repairs {
        rig.assert_mirrored();
    }
    assert_partial_only_with_cause(&rig);
    rig.stop();
}

/// No undo expires here. So only later DDL, or the move of a row that is older than a default, hides a value.
fn assert_partial_only_with_cause(rig: &Rig) {
    let (statements, published) = (rig.db.ddl_history(), rig.published());
    let tables = published.changes.iter().filter_map(|change| change.table.as_ref());
    let hides_defaults = |table: &&Table| table.partitioned && table.columns.iter().any(|it| it.added_with_default);
    let excused: Vec<_> = tables.filter(hides_defaults).map(|table| &table.name).collect();
    for event in published.partial.iter().filter(|event| !excused.contains(&&event.table)) {
        let mut later = statements.iter().filter(|ddl| ddl.commit_scn > event.source("commit_scn").parse().unwrap());
        assert!(later.any(|ddl| ddl.table.as_ref() == Some(&event.table.name)), "partial: {:.300}", event.line());
    }
}

fn check(dictionary: &str, logging: Logging) {
    let fails = |&seed: &u64| {
        std::panic::catch_unwind(|| run(dictionary, logging, seed)).inspect_err(|_| eprintln!("^ seed {seed}")).is_err()
    };
    let failed: Vec<_> = seeds(0..4).filter(fails).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}

#[test]
fn redo_dictionary_with_all_columns_logged() {
    check("redo", Logging::All);
}

#[test]
fn redo_dictionary_with_keys_logged() {
    check("redo", Logging::PrimaryKey);
}

#[test]
fn online_dictionary_with_all_columns_logged() {
    check("online", Logging::All);
}

#[test]
fn online_dictionary_with_keys_logged() {
    check("online", Logging::PrimaryKey);
}
