//! `check`, the SQL that it prints, and the scripts in `deploy/oracle`.

use redotap::check::{self, Finding, Severity};
use redotap_rig::{InProcess, Rig, Site};
use redotap_sim::{Logging, Options, Topology};

use crate::scene::*;

const TABLES: &str = "CREATE TABLE orders (id NUMBER(9) PRIMARY KEY, note VARCHAR2(200));
    CREATE TABLE notes (text VARCHAR2(9));
    CREATE TABLE parts (id NUMBER(9) PRIMARY KEY, code VARCHAR2(9) NOT NULL, stock NUMBER(9));
    INSERT INTO parts VALUES (1, 'bolt', 0); INSERT INTO notes VALUES ('old'); COMMIT";

fn findings(scene: &Scene) -> Vec<Finding> {
    check::oracle(&scene.oracle, &scene.config).unwrap()
}

#[track_caller]
fn assert_finds(findings: &[Finding], expected: &[(Severity, &str)]) {
    for (severity, part) in expected {
        let is_it = |finding: &Finding| finding.severity == *severity && finding.to_string().contains(part);
        assert!(findings.iter().any(is_it), "no {severity:?} with `{part}` in {findings:#?}");
    }
}

/// A database as it is installed, with tables and without a user for redotap.
fn unprepared(topology: Topology, settings: &str) -> Scene {
    let options = Options { topology, logging: Logging::None, force_logging: false, ..Options::default() };
    let scene = Scene::new(options, &format!("{SNAPSHOT}\n{settings}\n[tables.'APP.PARTS']\nkey = ['CODE']"));
    scene.db.containers().iter().for_each(|container| Rig::run_in(&scene.db.application("APP", container), TABLES));
    scene.as_dba(&format!("DROP USER {}", scene.db.connector_user()));
    scene
}

#[track_caller]
fn run_as_dba(scene: &Scene, script: &str) {
    scene.db.admin(&scene.db.connector_service()).run_script(script).unwrap_or_else(|error| panic!("{error}"));
}

/// Runs what `check` prints, and returns that.
#[track_caller]
fn apply_fixes(scene: &Scene) -> String {
    let script = check::script(&findings(scene));
    run_as_dba(scene, &script);
    script
}

#[track_caller]
fn assert_ready(mut scene: Scene) {
    let left = findings(&scene);
    assert!(left.iter().all(|finding| finding.severity == Severity::Warning && finding.sql.is_empty()), "{left:#?}");
    scene.start();
    scene.catch_up();
    scene.order([1]);
    scene.sql("UPDATE parts SET stock = 5; UPDATE notes SET text = 'new'; COMMIT");
    scene.assert_mirrored();
}

fn topologies() -> [(Topology, &'static str); 4] {
    [
        (Topology::NonCdb, include_str!("../../deploy/oracle/non-cdb.sql")),
        (Topology::cdb(&["EAST", "WEST"]), include_str!("../../deploy/oracle/cdb.sql")),
        (Topology::RdsNonCdb, include_str!("../../deploy/oracle/rds.sql")),
        (Topology::RdsCdb("EAST".into()), include_str!("../../deploy/oracle/rds.sql")),
    ]
}

#[test]
fn every_unmet_precondition_is_reported_at_once() {
    let options =
        Options { logging: Logging::None, archive_log_mode: false, force_logging: false, ..Options::default() };
    let settings = "capture.include = ['APP.ORDERS', 'APP.NOTES', 'APP.PARTS', 'APP.ODD', 'APP.MISSPELT']
        tables.'APP.PARTS'.key = ['CODE']";
    let mut scene = Scene::new(options, settings);
    scene.sql(TABLES);
    scene.sql("CREATE TABLE odd (id NUMBER PRIMARY KEY, picture BFILE, a_name_of_more_than_thirty_characters DATE)");
    scene.as_dba("REVOKE LOGMINING, EXECUTE_CATALOG_ROLE, SELECT ANY TABLE FROM redotap");
    use Severity::{Error, Warning};
    let expected = [
        (Error, "does not archive its redo"),
        (Error, "supplemental logging is off"),
        (Error, "lacks the privilege LOGMINING"),
        (Error, "may not run DBMS_LOGMNR_D"),
        (Error, "updates of APP.ORDERS do not log its key"),
        (Error, "updates of APP.PARTS do not log its key"),
        (Error, "APP.NOTES has no key and does not log all columns"),
        (Error, "BFILE"),
        (Error, "longer than 30 bytes"),
        (Error, "needs SELECT and FLASHBACK"),
        (Warning, "NOLOGGING"),
        (Warning, "APP.NOTES has no key"),
        (Warning, "no table matches APP.MISSPELT"),
        (Warning, "undo, which is kept for only 900 seconds"),
    ];
    assert_finds(&findings(&scene), &expected);

    let errors: Vec<_> = expected.iter().filter(|(severity, _)| *severity == Error).map(|(_, part)| *part).collect();
    assert_says(&scene.stopped(), &errors);
    assert!(scene.kafka.records().is_empty());
}

#[test]
fn the_printed_sql_makes_a_database_ready_with_least_privilege() {
    for (topology, _) in topologies() {
        for include in ["'APP.*'", "'APP.ORDERS', 'APP.NOTES', 'APP.PARTS'"] {
            let scene = unprepared(topology.clone(), &format!("capture.include = [{include}]"));
            let user = scene.db.connector_user();
            let everywhere = if user.starts_with("C##") { "CONTAINER = ALL" } else { "" };
            scene.as_dba(&format!(
                "CREATE USER {user} IDENTIFIED BY simulated; GRANT CREATE SESSION TO {user} {everywhere}"
            ));
            // The first round lets it see the views in which it finds the rest.
            let script = apply_fixes(&scene) + &apply_fixes(&scene);
            assert!(
                !["ANY", "_ROLE", " DBA ", "(ALL) COLUMNS;\nALTER DATABASE"].iter().any(|wide| script.contains(wide))
            );
            assert_eq!(script.contains("rdsadmin_util"), matches!(topology, Topology::RdsNonCdb | Topology::RdsCdb(_)));
            assert!(script.contains("(\"CODE\") ALWAYS"), "{script}");
            assert_ready(scene);
        }
    }
}

#[test]
fn after_a_set_up_script_only_the_tables_are_left_to_prepare() {
    for (topology, script) in topologies() {
        let scene = unprepared(topology, "capture.include = ['APP.ORDERS', 'APP.NOTES', 'APP.PARTS']");
        run_as_dba(&scene, &script.replace("&password", "simulated"));
        let fixes = apply_fixes(&scene);
        let is_for_tables =
            |line: &str| ["\"APP\".", "SET CONTAINER =", "UNDO_RETENTION"].iter().any(|part| line.contains(part));
        assert!(fixes.lines().all(is_for_tables), "{fixes}");
        assert_ready(scene);
    }
}

#[test]
fn a_wildcard_needs_key_logging_for_tables_to_come() {
    let mut scene = Scene::new(Options { logging: Logging::Minimal, ..two_pdbs() }, "oracle.pdbs = ['EAST']");
    let found = findings(&scene);
    assert_finds(&found, &[(Severity::Error, "tables created later would not log their keys")]);
    assert!(apply_fixes(&scene).starts_with("ALTER SESSION SET CONTAINER = \"EAST\";\nALTER PLUGGABLE DATABASE ADD"));
    scene.start();
    scene.sql(&format!("{ORDERS}; INSERT INTO orders VALUES (1, 'new'); UPDATE orders SET note = 'paid'; COMMIT"));
    assert_eq!(scene.assert_exact(), 2);
}

#[test]
fn reading_the_tables_is_required_only_where_rows_are_loaded_or_completed() {
    for (logging, settings, severity, purpose) in [
        (Logging::All, SNAPSHOT, Severity::Error, "to load existing rows"),
        (Logging::All, "", Severity::Warning, "for repair and verify"),
        (Logging::All, "capture = { snapshot = 'initial', start_scn = 5 }", Severity::Warning, "for repair and verify"),
        (Logging::PrimaryKey, "", Severity::Error, "to fetch the columns"),
        (Logging::PrimaryKey, "capture.row_images = 'logged'", Severity::Warning, "for repair and verify"),
    ] {
        for privilege in ["SELECT ANY TABLE", "FLASHBACK ANY TABLE"] {
            let scene = Scene::new(Options { logging, ..Options::default() }, settings);
            scene.sql(ORDERS);
            scene.as_dba(&format!("REVOKE {privilege} FROM redotap"));
            let expected = [(severity, &*format!("on APP.ORDERS {purpose}")), (Severity::Warning, "created later")];
            assert_finds(&findings(&scene), &expected);
        }
    }
}

#[test]
fn two_tables_may_not_share_a_topic() {
    let mut scene = Scene::new(two_pdbs(), "tables.'APP.ORDERS'.topic = 'orders'");
    ["EAST", "WEST"].iter().for_each(|pdb| Rig::run_in(&scene.db.application("APP", pdb), ORDERS));
    assert_says(&scene.stopped(), &["EAST.APP.ORDERS and WEST.APP.ORDERS would share topic orders"]);
}

#[test]
fn a_wrong_choice_of_pdb_is_explained() {
    let mut scene = Scene::new(two_pdbs(), "oracle.pdbs = ['NORTH']");
    assert_finds(&findings(&scene), &[(Severity::Error, "there is no PDB NORTH. Set `oracle.pdbs` to one or more of")]);
    scene.config.oracle.pdbs.clear();
    assert_finds(&findings(&scene), &[(Severity::Error, "no PDB is chosen")]);
    scene.connect_as(InProcess { service: "EAST".into(), ..InProcess::new(&scene.db) });
    assert_finds(&findings(&scene), &[(Severity::Warning, "the online catalog is used")]);
    scene.config.oracle.pdbs.push("WEST".into());
    assert_finds(&findings(&scene), &[(Severity::Error, "cannot be reached from EAST")]);
}

#[test]
fn the_command_prints_findings_and_script_as_text_or_json() {
    let scene = Scene::new(Options { logging: Logging::Minimal, ..Options::default() }, "");
    scene.sql(ORDERS);
    let (mut site, fix) =
        (Site::new(&scene.db, ""), "ALTER TABLE \"APP\".\"ORDERS\" ADD SUPPLEMENTAL LOG DATA (PRIMARY KEY) COLUMNS;");
    site.set("capture.include", "APP.ORDERS");
    let text = site.run(&["check"]);
    text.assert_fails(1, "not ready: 2 to put right");
    assert!(text.stdout.contains("`kafka.bootstrap` is not set") && text.stdout.contains(fix), "{text:?}");

    let json: serde_json::Value = serde_json::from_str(&site.run(&["check", "--json"]).stdout).unwrap();
    assert_eq!((&json["ready"], &json["findings"][0]["severity"]), (&false.into(), &"error".into()));
    assert!(json["script"].as_str().unwrap().starts_with(fix));
}

#[test]
fn a_ready_database_has_no_findings_and_checking_changes_nothing() {
    let scene = Scene::new(Options::default(), SNAPSHOT);
    scene.sql(ORDERS);
    assert_eq!(findings(&scene), []);
    assert_eq!((scene.db.counters().dictionary_builds, scene.db.current_sequence(1)), (0, 1));
}
