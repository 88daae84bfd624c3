//! An edition-based upgrade needs no restart and no snapshot.

use redotap::schema::ChangeKind;
use redotap_rig::Rig;
use redotap_sim::{Options, Quirks};

use crate::story::{DICTIONARIES, Story, changes, history};

#[test]
fn a_whole_cut_over_while_both_editions_write() {
    for (dictionary, is_in_redo) in DICTIONARIES.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let quirks = Quirks { edition_ddl_in_redo: is_in_redo, ..Quirks::default() };
        let mut rig = Rig::new(Options { quirks, ..Options::default() }, dictionary).with(
            "CREATE TABLE people_ (id NUMBER(9) PRIMARY KEY, name VARCHAR2(40));
             CREATE EDITIONING VIEW people AS SELECT id, name FROM people_",
        );
        let (dba, old, new) = (rig.db.admin("ORCL"), rig.session(), rig.session());
        let default_is = |rig: &Rig, edition: &str| {
            rig.running().monitor.report().default_editions.values().any(|default| default == edition)
        };
        rig.wait_until("the default edition shows", |rig| default_is(rig, "ORA$BASE"));

        Rig::run_in(&old, "INSERT INTO people VALUES (1, 'Ada King'); COMMIT");
        Rig::run_in(&dba, "CREATE EDITION v2 AS CHILD OF ora$base");
        Rig::run_in(
            &new,
            "ALTER SESSION SET EDITION = v2; ALTER TABLE people_ ADD (given VARCHAR2(20), family VARCHAR2(20));
             CREATE OR REPLACE EDITIONING VIEW people AS SELECT id, given, family AS name FROM people_",
        );
        new.execute("CREATE OR REPLACE PROCEDURE hire AS BEGIN EXECUTE IMMEDIATE 'DROP TABLE people_'; END;", &[])
            .unwrap();
        Rig::run_in(&old, "INSERT INTO people VALUES (2, 'Bo Lind')");
        Rig::run_in(&new, "UPDATE people SET given = 'Ada', name = 'King' WHERE id = 1; COMMIT");
        Rig::run_in(&dba, "ALTER DATABASE DEFAULT EDITION = v2");
        rig.db.advance_clock(std::time::Duration::from_mins(1));
        Rig::run_in(&old, "COMMIT");
        Rig::run_in(&rig.session(), "INSERT INTO people VALUES (3, 'Cy', 'Moor'); COMMIT");
        Rig::run_in(&new, "ALTER TABLE people_ SET UNUSED (name); DELETE FROM people WHERE id = 1; COMMIT");

        let expected = [
            "c PEOPLE_ ID=1 NAME=Ada King",
            "u PEOPLE_ FAMILY=NULL GIVEN=NULL ID=1 NAME=Ada King -> FAMILY=King GIVEN=Ada ID=1 NAME=Ada King",
            "c PEOPLE_ FAMILY=NULL GIVEN=NULL ID=2 NAME=Bo Lind",
            "c PEOPLE_ FAMILY=Moor GIVEN=Cy ID=3 NAME=NULL",
            "d PEOPLE_ FAMILY=King GIVEN=Ada ID=1",
        ];
        assert_eq!(rig.lines(), expected);
        rig.wait_until("the new default shows", |rig| default_is(rig, "V2"));
        rig.catch_up();
        assert_eq!(rig.metric("redotap_default_edition_info{container=\"\",edition=\"V2\"}"), 1.0);

        let is_of_edition = |kind| matches!(kind, ChangeKind::CreateEdition | ChangeKind::DefaultEdition);
        let editions = history(&rig, |change| is_of_edition(change.kind) && change.object.name == "V2");
        assert_eq!(editions, ["CreateEdition V2", "DefaultEdition V2"]);
        let in_v2 = history(&rig, |change| !is_of_edition(change.kind) && change.edition.as_deref() == Some("V2"));
        assert_eq!(in_v2, ["Alter PEOPLE_", "Code PEOPLE", "Code HIRE", "Alter PEOPLE_"]);

        rig.restart();
        assert_eq!(changes(&mut rig), expected);
        assert!(default_is(&rig, "V2"));
    }
}

#[test]
fn an_edition_that_both_the_redo_and_a_poll_show_is_recorded_once() {
    let mut rig = Rig::new(Options::default(), "");
    // At this rate nearly every pass polls.
    rig.config.oracle.poll_interval = std::time::Duration::from_micros(1);
    rig.start();
    rig.wait_until("the first poll", |rig| !rig.running().monitor.report().default_editions.is_empty());
    let dba = rig.db.admin("ORCL");
    for number in 0..100 {
        Rig::run_in(&dba, &format!("CREATE EDITION e{number}"));
        std::thread::sleep(std::time::Duration::from_micros(number * 30));
    }
    rig.catch_up();
    let created = history(&rig, |change| change.object.name.starts_with('E'));
    assert_eq!(created, Vec::from_iter((0..100).map(|number| format!("CreateEdition E{number}"))));
}

#[test]
fn reservable_columns_change_the_base_table_and_their_journal_is_never_published() {
    let setup = "CREATE TABLE stock (id NUMBER(9) PRIMARY KEY, amount NUMBER RESERVABLE, note VARCHAR2(9));
        INSERT INTO stock VALUES (1, 100, 'n'); COMMIT";
    let script = "a: UPDATE stock SET amount = amount - 10 WHERE id = 1
         b: UPDATE stock SET amount = amount - 5 WHERE id = 1
         c: UPDATE stock SET amount = amount - 1 WHERE id = 1
         b: COMMIT
         = u STOCK AMOUNT=100 ID=1 NOTE=n -> AMOUNT=95 ID=1 NOTE=n
         c: ROLLBACK
         a: COMMIT
         = u STOCK AMOUNT=95 ID=1 NOTE=n -> AMOUNT=85 ID=1 NOTE=n
         CREATE TABLE seats (id NUMBER(9) PRIMARY KEY, free NUMBER RESERVABLE)
         INSERT INTO seats VALUES (1, 3); COMMIT; UPDATE seats SET free = free - 1 WHERE id = 1; COMMIT
         = c SEATS FREE=3 ID=1
         = u SEATS FREE=3 ID=1 -> FREE=2 ID=1";
    let story = || Story { options: Options { version: 23, ..Options::default() }, ..Story::after(setup) };
    for story in [story(), story().with_keys_logged()] {
        story.tell_and(script, |rig| {
            assert_eq!(history(rig, |change| change.table.is_some()), ["Baseline STOCK", "Create SEATS"]);
        });
    }
}
