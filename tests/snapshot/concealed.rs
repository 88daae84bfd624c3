//! Columns that the settings leave out or mask.

use redotap::model::TaskKind;
use redotap_rig::Rig;
use redotap_sim::{Logging, Options};

use crate::{lines_after, request, rig, rig_on};

const PEOPLE: &str = "CREATE TABLE people (id NUMBER(9) PRIMARY KEY, card VARCHAR2(20), mail VARCHAR2(8), note CLOB, photo BLOB, n NUMBER); \
    INSERT INTO people VALUES (1, 'secret', 'secret', 'né secret', 'AB', 0); COMMIT";
const SETTINGS: &str = "[tables.'APP.PEOPLE']\nexclude_columns = ['photo']\n\
    masks = { card = { stars = 3 }, MAIL = { hash = 'salt' }, NOTE = { truncate = 2 } }";

#[track_caller]
fn assert_no_secret(rig: &Rig) {
    let holds_it = |value: &Vec<u8>| value.windows(6).any(|part| part == b"secret");
    assert!(!rig.kafka.records().iter().any(|record| record.value.as_ref().is_some_and(holds_it)));
}

#[test]
fn loads_events_and_verify_all_see_the_same_masks() {
    let mut rig = rig_on(Options { logging: Logging::PrimaryKey, ..Options::default() }, SETTINGS).with(PEOPLE);
    rig.catch_up();
    rig.sql("UPDATE people SET n = 1; INSERT INTO people (id) VALUES (2); COMMIT");
    // printf saltsecret | sha256sum
    let masked = "CARD=*** ID=1 MAIL=bede9038";
    assert_eq!(
        rig.lines(),
        [
            format!("r PEOPLE {masked} N=0 NOTE=né"),
            format!("u PEOPLE {masked} N=0 -> {masked} N=1 NOTE=né"),
            "c PEOPLE CARD=*** ID=2 MAIL=NULL N=NULL NOTE=NULL".into(),
        ]
    );
    assert!(rig.verify()[0].is_clean());
    assert!(lines_after(&mut rig, |rig| request(rig, TaskKind::Repair, "APP.PEOPLE")).is_empty());
    assert!(!rig.db.statements().iter().any(|statement| statement.contains("\"PHOTO\"")), "it is not even read");
    assert_no_secret(&rig);
}

#[test]
fn a_rename_uncovers_nothing() {
    let mut rig = rig(SETTINGS).with(PEOPLE);
    rig.sql("ALTER TABLE people RENAME COLUMN card TO pan; ALTER TABLE people RENAME COLUMN photo TO picture; ALTER TABLE people RENAME TO staff");
    rig.catch_up();
    rig.restart();
    let lines =
        lines_after(&mut rig, |rig| rig.sql("INSERT INTO staff (id, pan, picture) VALUES (2, 'secret', 'AB'); COMMIT"));
    assert_eq!(lines, ["c STAFF ID=2 MAIL=NULL N=NULL NOTE=NULL PAN=***"]);
    assert_no_secret(&rig);
}

#[test]
fn included_columns_are_all_that_is_published_besides_the_key() {
    let mut rig = rig("tables.'APP.PEOPLE'.include_columns = ['n']").with(PEOPLE);
    rig.catch_up();
    rig.sql("ALTER TABLE people ADD (later VARCHAR2(9)); UPDATE people SET later = 'secret', id = 2; COMMIT");
    assert_eq!(rig.lines(), ["r PEOPLE ID=1 N=0", "d PEOPLE ID=1 N=0", "c PEOPLE ID=2 N=0"]);
    assert_no_secret(&rig);
}

#[test]
fn keys_and_numbers_cannot_be_masked() {
    for (setting, problem) in [("exclude_columns = ['ID']", "is in its key"), ("masks.N.stars = 1", "is not text")] {
        let mut rig = rig(&format!("[tables.'APP.PEOPLE']\n{setting}"));
        rig.sql(PEOPLE);
        assert!(rig.stopped().to_string().contains(problem));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn what_is_spilled_cannot_be_read() {
    let mut rig = rig("");
    let dir = tempfile::tempdir().unwrap();
    rig.config.buffer.spill_dir = dir.path().into();
    rig = rig.with(PEOPLE);
    rig.sql("INSERT INTO people (id, card) SELECT LEVEL + 1, 'secret' FROM DUAL CONNECT BY LEVEL <= 200");
    rig.db.switch_logs();
    rig.catch_up();
    let handles = std::fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
    let own = handles.filter(|handle| handle.read_link().is_ok_and(|file| file.starts_with(dir.path())));
    let spilled: Vec<u8> = own.flat_map(|handle| std::fs::read(handle).unwrap()).collect();
    assert!(spilled.len() > 10_000 && !spilled.windows(6).any(|part| part == b"secret"));
}
