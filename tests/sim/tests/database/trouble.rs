use redotap_sim::{Fault, Logging, Options, Topology};

use super::*;

const ALL_ROWS: &str = "SELECT scn FROM v$logmnr_contents";

fn busy() -> Database {
    let database = Database::new(Options::default());
    run(&database.connector().unwrap(), BUILD);
    run(&database.application("APP", "ORCL"), "CREATE TABLE t AS SELECT LEVEL id FROM DUAL CONNECT BY LEVEL <= 50");
    database
}

#[test]
fn an_overwritten_log_ends_the_fetch_with_or_without_an_error() {
    let database = busy();
    database.inject(Fault::OverwriteOnlineLog { rows: 3, silently: true });
    let session = miner(&database, REDO);
    assert_eq!(lines(&session, ALL_ROWS).len(), 3);
    assert_eq!(error(&session, &start(REDO)), 1368);
    database.inject(Fault::OverwriteOnlineLog { rows: 3, silently: false });
    assert_eq!(error(&miner(&database, REDO), ALL_ROWS), 310);
}

#[test]
fn a_hole_is_a_row_without_tracking_and_an_error_with_it() {
    let database = busy();
    database.switch_logs();
    database.delete_archive(1, database.current_sequence(1) - 1);
    assert_eq!(
        lines(&miner(&database, ONLINE), "SELECT operation FROM v$logmnr_contents WHERE status = 1291"),
        ["MISSING_SCN"]
    );
    assert_eq!(error(&lister(&database), &start(REDO)), 1291);
}

#[test]
fn resetlogs_takes_back_commits() {
    let database = busy();
    let scn = database.current_scn();
    run(&database.application("APP", "ORCL"), "TRUNCATE TABLE t");
    database.reset_logs(scn);
    assert_eq!((database.rows("ORCL", "APP", "T").len(), database.history().len()), (50, 50));
    assert_eq!(
        lines(&database.connector().unwrap(), "SELECT resetlogs_change# FROM v$database"),
        [(scn + 1).to_string()]
    );
}

#[test]
fn a_dba_can_prepare_a_bare_database() {
    let database =
        Database::new(Options { topology: Topology::cdb(&["PDB1"]), logging: Logging::None, ..Options::default() });
    let admin = database.admin("ORCL");
    run(&admin, "CREATE USER c##cdc IDENTIFIED BY Secret1 CONTAINER=ALL");
    let connect = || database.connect("c##cdc", "Secret1", "ORCL");
    assert_eq!(connect().err().map(|error| error.code), Some(1045));
    run(&admin, "GRANT CREATE SESSION, LOGMINING TO c##cdc CONTAINER=ALL");
    let session = connect().unwrap();
    assert_eq!((error(&session, "SELECT 1 FROM v$pdbs"), error(&session, BUILD)), (942, 6550));
    run(
        &admin,
        "GRANT SELECT ON SYS.V_$PDBS TO c##cdc CONTAINER=ALL
        GRANT EXECUTE ON DBMS_LOGMNR_D TO c##cdc
        ALTER USER c##cdc SET CONTAINER_DATA=ALL CONTAINER=CURRENT
        ALTER DATABASE ADD SUPPLEMENTAL LOG DATA (PRIMARY KEY) COLUMNS",
    );
    assert_eq!(lines(&session, "SELECT name FROM v$pdbs"), ["PDB1"]);
    run(&session, BUILD);
}

#[test]
fn rds_is_mined_inside_its_pdb() {
    let database = Database::new(Options {
        topology: Topology::RdsCdb("APPDB".into()),
        logging: Logging::None,
        ..Options::default()
    });
    let admin = database.admin("APPDB");
    assert_eq!(error(&admin, "ALTER DATABASE ADD SUPPLEMENTAL LOG DATA"), 1031);
    run(
        &admin,
        "BEGIN rdsadmin.rdsadmin_util.alter_supplemental_logging(p_action => 'ADD', p_type => 'PRIMARY KEY'); END;
        CREATE TABLE app.t AS SELECT 1 id FROM DUAL",
    );
    let session = database.connector().unwrap();
    assert_eq!(error(&session, &start(REDO)), 1371);
    run(&session, &start(ONLINE));
    assert_eq!(
        lines(&session, "SELECT src_con_name, status FROM v$logmnr_contents WHERE operation_code = 1"),
        ["APPDB|0"]
    );
}
