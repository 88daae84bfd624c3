//! The stand-in library under the real `oracle` crate.

use std::net::TcpListener;
use std::sync::LazyLock;
use std::time::Duration;

use oracle::{Connection, InitParams};
use redotap_sim::{Database, Fault, Options, PASSWORD};

static CLIENT: LazyLock<()> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    redotap_oci::install(folder.path()).unwrap();
    InitParams::new().oracle_client_lib_dir(folder.path()).unwrap().init().unwrap();
});

fn served() -> (Database, String) {
    LazyLock::force(&CLIENT);
    let (database, listener) = (Database::new(Options::default()), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("{}/ORCL", listener.local_addr().unwrap());
    database.serve(listener);
    (database, address)
}

fn connector() -> (Database, Connection) {
    let (database, address) = served();
    let connection = Connection::connect(database.connector_user(), PASSWORD, address).unwrap();
    (database, connection)
}

fn failure(connection: &Connection) -> String {
    connection.query_row_as::<u64>("SELECT 1 FROM DUAL", &[]).unwrap_err().to_string()
}

#[test]
fn values_of_every_fetched_type_arrive_intact() {
    let (database, address) = served();
    let connection = Connection::connect("APP", PASSWORD, address).unwrap();
    assert_eq!(connection.server_version().unwrap().0.major(), 19);
    connection
        .execute(
            "CREATE TABLE t (id NUMBER(9), big NUMBER, name NVARCHAR2(9), bin RAW(4), c CLOB, n NCLOB, b BLOB, l LONG)",
            &[],
        )
        .unwrap();
    let long = "é".repeat(100_000);
    let insert = "INSERT INTO t VALUES (:1, :2, :3, :4, RPAD('é', 100000, 'é'), 'ø', HEXTORAW('00ff'), NULL)";
    assert_eq!(connection.execute(insert, &[&-7, &u64::MAX, &"漢", &vec![1u8, 2]]).unwrap().row_count().unwrap(), 1);
    type Row = (i32, u64, String, Vec<u8>, String, String, Vec<u8>, Option<String>);
    let row: Row = connection.query_row_as("SELECT * FROM t", &[]).unwrap();
    assert_eq!(row, (-7, u64::MAX, "漢".into(), vec![1, 2], long, "ø".into(), vec![0, 255], None));
    connection.commit().unwrap();
    connection.execute("DELETE FROM t", &[]).unwrap();
    connection.rollback().unwrap();
    assert_eq!(database.rows("ORCL", "APP", "T").len(), 1);
}

#[test]
fn a_statement_fetches_in_batches_and_runs_again() {
    let (_database, connection) = connector();
    let mut statement =
        connection.statement("SELECT LEVEL FROM DUAL CONNECT BY LEVEL <= :1").fetch_array_size(10).build().unwrap();
    for count in [25u64, 10, 1] {
        let levels: Vec<u64> = statement.query_as(&[&count]).unwrap().map(Result::unwrap).collect();
        assert_eq!(levels, Vec::from_iter(1..=count));
    }
}

#[test]
fn a_statement_takes_many_binds() {
    let (_database, connection) = connector();
    let places: Vec<_> = (1..=30).map(|place| format!(":{place}")).collect();
    let binds = [&1 as &dyn oracle::sql_type::ToSql; 30];
    assert_eq!(
        connection.query_row_as::<u64>(&format!("SELECT {} FROM DUAL", places.join(" + ")), &binds).unwrap(),
        30
    );
}

#[test]
fn errors_keep_their_numbers() {
    let (database, address) = served();
    assert_eq!(Connection::connect(database.connector_user(), "wrong", &address).unwrap_err().oci_code(), Some(1017));
    let connection = Connection::connect(database.connector_user(), PASSWORD, address).unwrap();
    assert_eq!(connection.query("SELECT nothing FROM v$log", &[]).unwrap_err().oci_code(), Some(904));
    connection.ping().unwrap();
    database.inject(Fault::Disconnect);
    assert!(failure(&connection).contains("DPI-1080"));
    assert!(failure(&connection).contains("DPI-1010"));
}

#[test]
fn a_hanging_call_times_out_or_is_cancelled() {
    let (database, connection) = connector();
    let hang = Fault::Hang { statement: "DUAL".into(), duration: Duration::from_secs(60) };
    database.inject(hang.clone());
    connection.set_call_timeout(Some(Duration::from_millis(20))).unwrap();
    assert!(failure(&connection).contains("DPI-1067"));
    connection.set_call_timeout(None).unwrap();
    database.inject(hang);
    std::thread::scope(|scope| {
        let call = scope.spawn(|| failure(&connection));
        while database.counters().faults < 2 {
            std::thread::yield_now();
        }
        connection.break_execution().unwrap();
        assert!(call.join().unwrap().contains("ORA-01013"));
    });
    connection.ping().unwrap();
}
