//! What no public source says about LogMiner. Each test makes an experiment and prints what it found.
//! It fails only if the experiment could not be made.

use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use redotap::error::Result;

use crate::lab::{Client, Lab, Mode, SCHEMA};

const REDO: &str = "SYS.DBMS_LOGMNR.DICT_FROM_REDO_LOGS";
const TRACKING: &str = "SYS.DBMS_LOGMNR.DDL_DICT_TRACKING";
const CATALOG: &str = "SYS.DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG";
const BUILD: &str = "BEGIN SYS.DBMS_LOGMNR_D.BUILD(OPTIONS => SYS.DBMS_LOGMNR_D.STORE_IN_REDO_LOGS); END;";
const ORDERS: &str = "CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, note VARCHAR2(200))";

/// Writes past the test harness, which hides what a passing test prints.
fn answer(lab: &Lab, question: &str, answer: impl AsRef<str>) {
    let source = if lab.is_simulated { "The simulator's guess" } else { "Oracle" };
    let text = format!("\nQ: {question}\n{source}: {}\n", answer.as_ref());
    std::io::stdout().write_all(text.as_bytes()).unwrap();
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}

fn load(part: usize, rows: usize) -> String {
    format!("INSERT INTO orders SELECT {part} * {rows} + LEVEL, 'new' FROM DUAL CONNECT BY LEVEL <= {rows}; COMMIT")
}

/// LogMiner by hand, so that no guard of redotap's hides what it does.
impl Client {
    fn build(&self) {
        self.attempt(BUILD).unwrap();
    }

    /// One copy of each archive that has redo in the range.
    fn add_archives(&self, from: u64, to: u64) {
        let sql = format!(
            "SELECT THREAD#, SEQUENCE#, NAME FROM V$ARCHIVED_LOG WHERE STATUS = 'A' AND STANDBY_DEST = 'NO' \
             AND NEXT_CHANGE# > {from} AND FIRST_CHANGE# <= {to} ORDER BY THREAD#, SEQUENCE#"
        );
        let mut copies = self.0.all(sql, |row| Ok(((row.text(0), row.text(1)), row.text(2)))).unwrap();
        copies.dedup_by_key(|(log, _)| log.clone());
        copies.iter().for_each(|(_, file)| self.add_file(file));
    }

    fn add_file(&self, file: &str) {
        match self.attempt(&format!("BEGIN SYS.DBMS_LOGMNR.ADD_LOGFILE(LOGFILENAME => '{file}'); END;")) {
            Err(error) if error.ora() != Some(1289) => panic!("{error}"),
            _ => {}
        }
    }

    fn start(&self, from: u64, to: u64, options: &str) -> Result<()> {
        self.attempt(&format!(
            "BEGIN SYS.DBMS_LOGMNR.START_LOGMNR(STARTSCN => {from}, ENDSCN => {to}, OPTIONS => {options}); END;"
        ))
    }

    /// An expression, for each row of the test schema in the range.
    fn mine(&self, from: u64, to: u64, options: &str, expression: &str) -> Vec<String> {
        self.start(from, to, options).unwrap();
        self.column(&format!("SELECT {expression} FROM V$LOGMNR_CONTENTS WHERE SEG_OWNER = '{SCHEMA}'"))
    }
}

/// Does the work in logs of its own. Gives a miner that has them listed, and the range of SCNs.
fn archived(lab: &Lab, work: impl FnOnce()) -> (Client, u64, u64) {
    let miner = lab.miner(Mode::RedoDictionary);
    lab.switch_logs();
    let from = miner.scn();
    work();
    let to = miner.scn();
    lab.switch_logs();
    miner.add_archives(from, to);
    (miner, from, to)
}

#[test]
fn is_a_loaded_dictionary_reused() {
    let lab = Lab::enter();
    let app = lab.app();
    let (miner, from, to) = archived(&lab, || {
        lab.miner(Mode::RedoDictionary).build();
        app.run(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'new'); COMMIT"));
    });
    let pass = |to, options: &str| {
        let (rows, took) = timed(|| miner.mine(from, to, options, "OPERATION"));
        assert!(rows.contains(&"INSERT".into()), "{rows:?}");
        let required = miner.column("SELECT REQUIRED_START_SCN FROM V$LOGMNR_PARAMETERS");
        format!("{took:.1?}, reading from SCN {}", required.join(" "))
    };
    let both = format!("{REDO} + {TRACKING}");
    let mut found = vec![format!("the first pass, with the load, took {}", pass(to, &both))];
    found.push(format!("naming the dictionary again, {}", pass(to, &both)));
    found.push(format!("naming none, as redotap does, {}", pass(to, TRACKING)));
    let later = miner.scn();
    lab.switch_logs();
    miner.add_archives(from, later);
    found.push(format!("naming none after adding a log, {}", pass(later, TRACKING)));
    found.push(format!("naming it after that, {}", pass(later, &both)));
    answer(&lab, "How long does a dictionary take to load, and does a later start reuse it?", found.join("; "));
}

#[test]
fn which_of_two_builds_is_loaded() {
    let lab = Lab::enter();
    let (app, builder) = (lab.app(), lab.miner(Mode::RedoDictionary));
    let (miner, from, to) = archived(&lab, || {
        builder.build();
        app.run(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'new'); COMMIT"));
        builder.build();
    });
    // Without tracking, only the second knows the table.
    let is_named = miner.mine(from, to, REDO, "OPERATION").contains(&"INSERT".into());
    answer(&lab, "Which build is loaded when the list holds two?", if is_named { "the newer" } else { "the older" });
}

#[test]
fn how_long_does_a_build_take() {
    let lab = Lab::enter();
    let (app, builder) = (lab.app(), lab.miner(Mode::RedoDictionary));
    let ((), took) = timed(|| builder.build());
    app.run(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'open')"));
    let (done, outcome) = crossbeam_channel::bounded(1);
    let building = thread::spawn(move || done.send(builder.attempt(BUILD)).unwrap());
    let patience = took * 3 + Duration::from_secs(10);
    let found = match outcome.recv_timeout(patience) {
        Ok(Ok(())) => "it did not wait for an open transaction".into(),
        Ok(Err(error)) => format!("with an open transaction it failed: {error}"),
        Err(_) => format!("with an open transaction it had not ended after {patience:.0?}"),
    };
    app.run("COMMIT");
    building.join().unwrap();
    answer(&lab, "How long does a build take, and does it wait for open transactions?", format!("{took:.1?}; {found}"));
}

#[test]
fn does_a_redo_dictionary_work_inside_a_pdb() {
    let (lab, question) = (Lab::enter(), "Does a redo dictionary work inside a PDB, from the build's own START_SCN?");
    if lab.pdb.is_none() {
        return answer(&lab, question, "this database has no PDB");
    }
    let miner = lab.miner(Mode::InsidePdb);
    let outcome = miner.attempt(BUILD).and_then(|()| {
        lab.app().run(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'new'); COMMIT"));
        let to = miner.scn();
        lab.switch_logs();
        let from = miner.0.one("SELECT MAX(START_SCN) FROM DBA_LOGMNR_DICTIONARY_BUILDLOG", |row| row.number(0))?;
        miner.start(from, to, &format!("{REDO} + {TRACKING}"))?;
        miner.0.texts(format!("SELECT SQL_REDO FROM V$LOGMNR_CONTENTS WHERE SEG_OWNER = '{SCHEMA}'"))
    });
    answer(
        &lab,
        question,
        outcome.map_or_else(|error| format!("no: {}", error.message()), |rows| format!("yes: {rows:?}")),
    );
}

#[test]
fn do_rows_come_late_below_the_last_redo() {
    const TRIES: usize = 20;
    let lab = Lab::enter();
    let (slow, busy, miner) = (lab.app(), lab.app(), lab.miner(Mode::OnlineCatalog));
    slow.run(ORDERS);
    lab.switch_logs();
    let current = "SELECT F.MEMBER FROM V$LOG L JOIN V$LOGFILE F ON F.GROUP# = L.GROUP# WHERE L.STATUS = 'CURRENT'";
    miner.column(current).iter().for_each(|file| miner.add_file(file));
    let is_late = |id: &usize| {
        let from = miner.scn();
        slow.run(&format!("INSERT INTO orders VALUES ({id}, 'slow')"));
        busy.run(&format!("INSERT INTO orders VALUES ({id} + {TRIES}, 'busy'); COMMIT"));
        let bound = "SELECT MIN(LAST_REDO_CHANGE#) - 1 FROM V$THREAD WHERE STATUS = 'OPEN'";
        let read_bound = || miner.0.one(bound, |row| row.number::<u64>(0)).unwrap();
        let committed = miner.scn();
        redotap_rig::wait_until("the bound has passed both inserts", || read_bound() >= committed);
        let to = read_bound();
        let before = miner.mine(from, to, CATALOG, "SCN").len();
        slow.run("COMMIT");
        let after = miner.mine(from, to, CATALOG, "SCN").len();
        assert!(after > 0);
        after > before
    };
    let late = (0..TRIES).filter(is_late).count();
    answer(&lab, "Do rows appear late, below LAST_REDO_CHANGE#?", format!("in {late} of {TRIES} tries"));
}

#[test]
fn how_is_a_change_shown_that_a_window_cuts() {
    let lab = Lab::enter();
    let app = lab.app();
    // A row of more than 255 columns is stored in pieces, and this one is larger than a block.
    let columns: Vec<_> = (1..=300).map(|number| format!("c{number} VARCHAR2(100)")).collect();
    app.run(&format!("CREATE TABLE wide ({})", columns.join(", ")));
    let insert = format!("INSERT INTO wide VALUES ({}); COMMIT", ["RPAD('x', 100, 'x')"; 300].join(", "));
    let (miner, from, to) = archived(&lab, || app.run(&insert));
    let inserts = |from, to| {
        let mut rows = miner.mine(from, to, CATALOG, "OPERATION || RS_ID");
        rows.dedup();
        rows.retain(|row| !row.starts_with("INTERNAL"));
        rows
    };
    assert!(!inserts(from, to).is_empty());
    let scns: Vec<u64> = miner.mine(from, to, CATALOG, "SCN").iter().map(|scn| scn.parse().unwrap()).collect();
    let cuts = (scns[0] - 1..=scns[scns.len() - 1]).filter(|cut| (from..to).contains(cut));
    let mut found: Vec<_> =
        cuts.map(|cut| format!("{:?} then {:?}", inserts(from, cut), inserts(cut + 1, to))).collect();
    found.dedup();
    answer(
        &lab,
        "Is a change of several records that a window cuts shown once, and under which address?",
        found.join("; "),
    );
}

#[test]
fn how_far_does_parallel_mining_scale() {
    let lab = Lab::enter();
    let (app, rows) = (lab.app(), if lab.is_simulated { 500 } else { 50_000 });
    app.run(ORDERS);
    let mut parts: Vec<_> = (0..4).map(|part| archived(&lab, || app.run(&load(part, rows)))).collect();
    let mut rate = |sessions: usize| {
        let ((), took) = timed(|| {
            thread::scope(|scope| {
                for share in parts.chunks_mut(4 / sessions) {
                    scope.spawn(|| {
                        share.iter_mut().for_each(|(miner, from, to)| {
                            assert!(miner.mine(*from, *to, CATALOG, "SQL_REDO").len() >= rows)
                        })
                    });
                }
            })
        });
        format!("{:.0} rows/s with {sessions}", 4.0 * rows as f64 / took.as_secs_f64())
    };
    rate(4); // warms the caches
    answer(&lab, "How far does mining scale with sessions?", [1, 2, 4].map(rate).join(", "));
}

#[test]
fn how_much_faster_does_redotap_catch_up_with_four_sessions() {
    const LOGS: usize = 16;
    let lab = Lab::enter();
    let rows = if lab.is_simulated { 20 } else { 20_000 };
    let mut runs =
        [1, 4].map(|sessions| lab.run(Mode::RedoDictionary, &format!("oracle.catch_up_sessions = {sessions}")));
    let app = lab.app();
    app.run(ORDERS);
    for run in &mut runs {
        run.rig.start();
        run.rig.stop();
    }
    for part in 0..LOGS {
        app.run(&load(part, rows));
        lab.switch_logs();
    }
    let [(alone, slow), (helped, fast)] = runs.map(|mut run| {
        let ((), took) = timed(|| {
            run.rig.start();
            run.catch_up();
        });
        run.rig.stop();
        (run.rig.published().lines(), took)
    });
    assert!(alone.len() == LOGS * rows && alone == helped);
    let found =
        format!("{} changes took {slow:.1?} with one and {fast:.1?} with four, builds and loads included", alone.len());
    answer(&lab, "How much faster does redotap catch up with four sessions?", found);
}

#[test]
fn what_do_newer_features_look_like() {
    let lab = Lab::enter();
    let edition = format!("REDOTAP_{}", lab.app().scn());
    let features = [
        (
            "an update of a RESERVABLE column",
            "CREATE TABLE stock (id NUMBER(9) PRIMARY KEY, amount NUMBER RESERVABLE); INSERT INTO stock VALUES (1, 9); COMMIT",
            "UPDATE stock SET amount = amount - 2 WHERE id = 1; COMMIT".into(),
        ),
        (
            "an insert into a table with an identity column",
            "CREATE TABLE tickets (id NUMBER GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note VARCHAR2(9))",
            "INSERT INTO tickets (note) VALUES ('new'); COMMIT".into(),
        ),
        (
            "edition DDL",
            "COMMIT",
            format!(
                "CREATE EDITION {edition}; ALTER DATABASE DEFAULT EDITION = {edition}; ALTER DATABASE DEFAULT EDITION = ORA$BASE"
            ),
        ),
    ];
    for (feature, setup, change) in features {
        let (app, question) = (lab.app(), format!("What does LogMiner show for {feature}?"));
        if let Err(error) = setup.split(';').try_for_each(|statement| app.attempt(statement)) {
            assert!(!lab.is_simulated, "{error}");
            answer(&lab, &question, format!("this release does not have it: {}", error.message()));
            continue;
        }
        let (miner, from, to) = archived(&lab, || app.run(&change));
        miner.start(from, to, CATALOG).unwrap();
        let rows = miner.column(&format!(
            "SELECT OPERATION || ', status ' || STATUS || ', table ' || TABLE_NAME || ', edition ' || EDITION_NAME || ': ' || SUBSTR(SQL_REDO, 1, 300) \
             FROM V$LOGMNR_CONTENTS WHERE SEG_OWNER = '{SCHEMA}' OR OPERATION_CODE = 5"
        ));
        answer(&lab, &question, format!("{} rows\n  {}", rows.len(), rows.join("\n  ")));
    }
}
