//! `redotap replay --sql`: a copy that is fed the script equals the source, and the undo returns it to the start.

use redotap_rig::{Outcome, Rig, Site, seeds};
use redotap_sim::{Database, Image, Logging, Options, Workload, WorkloadOptions};

const NOTES: &str = "CREATE TABLE notes (id NUMBER(9) PRIMARY KEY, \"it's; --\" VARCHAR2(4000), body CLOB)";

/// Records what `change` commits, for the replays that follow.
fn recorded(db: &Database, change: impl FnOnce()) -> Site {
    let (site, from) = (Site::new(db, "oracle.dictionary = 'online'"), db.current_scn().to_string());
    change();
    site.run(&["record", "changes.jsonl", "--from", &from]).success();
    site
}

fn replay(site: &Site, options: &[&str]) -> Outcome {
    site.run(&[&["replay", "changes.jsonl", "--sql"], options].concat())
}

fn feed(db: &Database, script: &str) {
    let is_safe =
        |line: &str| line.len() < 2499 && line.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'&');
    assert!(script.lines().all(|line| is_safe(line) && !line.is_empty()), "{script}");
    let session = db.application("APP", &db.containers()[0]);
    for statement in script.split_terminator(";\n") {
        session.execute(statement, &[]).unwrap_or_else(|error| panic!("{statement}: {error}"));
    }
}

fn contents(db: &Database) -> Vec<Vec<Image>> {
    let tables = db.tables().into_iter().filter(|(_, owner, _)| owner == "APP");
    let mut contents = Vec::from_iter(tables.map(|(container, owner, name)| db.rows(&container, &owner, &name)));
    contents.iter_mut().for_each(|rows| rows.sort());
    contents
}

#[test]
fn a_seeded_copy_follows_the_source_and_comes_back() {
    for seed in seeds(0..4) {
        let seeded = || {
            let db = Database::new(Options { seed, ..Options::default() });
            let options = WorkloadOptions {
                varied_keys: true,
                key_changes: true,
                key_shifts: true,
                ..WorkloadOptions::default()
            };
            let mut workload = Workload::new(&db, seed, options);
            workload.run(200);
            workload.finish();
            (db, workload)
        };
        let ((source, mut workload), (copy, _)) = (seeded(), seeded());
        let start = contents(&copy);
        let site = recorded(&source, || {
            workload.run(300);
            workload.finish();
        });
        assert_ne!(contents(&source), start);
        feed(&copy, &replay(&site, &[]).success());
        assert_eq!(contents(&copy), contents(&source), "seed {seed}");
        feed(&copy, &replay(&site, &["--undo"]).success());
        assert_eq!(contents(&copy), start, "seed {seed}");
    }
}

#[test]
fn text_stays_text_in_another_table() {
    let rig = Rig::new(Options { logging: Logging::PrimaryKey, ..Options::default() }, "");
    rig.app.execute(NOTES, &[]).unwrap();
    let hostile = "'); DROP TABLE notes;\n/\n\n&x \\ é 😀";
    let site = recorded(&rig.db, || {
        rig.app.execute("INSERT INTO notes VALUES (1, :1, :2)", &[hostile.into(), hostile.repeat(300).into()]).unwrap();
        rig.sql(
            "INSERT INTO notes VALUES (2, NULL, EMPTY_CLOB()); COMMIT; UPDATE notes SET id = 3 WHERE id = 1; COMMIT",
        );
    });
    rig.app.execute(&NOTES.replace("notes", "\"Copy.1\""), &[]).unwrap();
    feed(&rig.db, &replay(&site, &["--into", "app.\"Copy.1\""]).success());
    let [one, other] = &contents(&rig.db)[..] else { panic!("there are two tables") };
    assert!(one == other && one.len() == 2);
}

#[test]
fn what_cannot_be_exact_prints_nothing() {
    let rig = Rig::new(Options::default(), "");
    rig.sql("CREATE TABLE a (id NUMBER(9) PRIMARY KEY, body CLOB); CREATE TABLE b (n NUMBER, m NUMBER)");
    let site = recorded(&rig.db, || {
        rig.sql("INSERT INTO a VALUES (1, 'x'); INSERT INTO b VALUES (1, NULL); COMMIT; DELETE FROM a; DELETE FROM b; COMMIT");
    });
    let script = replay(&site, &[]).success();
    assert!(
        script.ends_with("DELETE FROM \"APP\".\"B\" WHERE \"N\" = 1 AND \"M\" IS NULL AND ROWNUM = 1;\nCOMMIT;\n"),
        "{script}"
    );
    for (options, code, message) in [
        (&["--undo"][..], 1, "a value of column BODY cannot be written: the change does not hold it"),
        (&["--into", "APP.C"], 2, "--into takes one table"),
        (&["--into", "C"], 2, "expected OWNER.TABLE"),
        (&["--bootstrap", "127.0.0.1:1"], 2, "cannot be used with"),
    ] {
        let outcome = replay(&site, options);
        outcome.assert_fails(code, message);
        assert_eq!(outcome.stdout, "");
    }
}
