use std::collections::BTreeMap;

use redotap_sim::{Charset, LogSize, Op, Options, Topology, Workload, WorkloadOptions};

use super::*;

/// Each statement with its continuation rows joined, and the other columns of its last row.
fn statements(session: &Session, columns: &str) -> Vec<(String, Vec<Value>)> {
    let (mut all, mut text) = (Vec::new(), Vec::new());
    for mut row in session.rows(&format!("SELECT sql_redo, csf, {columns} FROM v$logmnr_contents"), &[]).unwrap() {
        text.extend(row[0].bytes().unwrap_or_default().iter());
        if row[1].as_u64() == Some(0) {
            all.push((String::from_utf8(std::mem::take(&mut text)).unwrap(), row.split_off(2)));
        }
    }
    all
}

#[test]
fn the_redo_of_a_workload_rebuilds_its_tables() {
    for seed in 0..3 {
        let source = Database::new(Options { seed, threads: 2, log_size: LogSize::Records(90), ..Options::default() });
        run(&source.connector().unwrap(), BUILD);
        let options = WorkloadOptions {
            varied_keys: true,
            key_changes: true,
            long_statements: true,
            column_ddl: true,
            truncates: true,
            ..WorkloadOptions::default()
        };
        let mut workload = Workload::new(&source, seed, options);
        workload.run(1500);
        workload.finish();

        let copy = Database::new(Options::default());
        let writer = copy.application("APP", "ORCL");
        run(&writer, FORMATS);
        let mut open = BTreeMap::<Value, Vec<String>>::new();
        for (sql, row) in statements(
            &miner(&source, &format!("{REDO} + DBMS_LOGMNR.NO_SQL_DELIMITER")),
            "xid, operation_code, rollback, seg_owner",
        ) {
            let pending = open.entry(row[0].clone()).or_default();
            match (row[1].as_u64().unwrap(), row[2].as_u64().unwrap()) {
                _ if row[3].as_str() == Some("SYS") => {}
                (1..=5, 0) => pending.push(sql),
                (_, 1) => _ = pending.pop().unwrap(),
                (7, _) => pending
                    .drain(..)
                    .for_each(|sql| _ = writer.execute(&sql, &[]).unwrap_or_else(|error| panic!("{error}\n{sql}"))),
                _ => {}
            }
        }
        run(&writer, "COMMIT");
        for (container, owner, table) in source.tables() {
            let [mut expected, mut found] = [&source, &copy].map(|database| database.rows(&container, &owner, &table));
            expected.sort();
            found.sort();
            assert_eq!(expected, found, "seed {seed}, {table}");
        }
    }
}

#[test]
fn the_history_adds_up_to_the_tables() {
    let database = Database::new(Options::default());
    let options = WorkloadOptions {
        column_ddl: false,
        column_defaults: false,
        table_ddl: false,
        truncates: false,
        ..WorkloadOptions::everything()
    };
    let mut workload = Workload::new(&database, 1, options);
    workload.run(3000);
    workload.finish();
    let mut tables = BTreeMap::<_, BTreeMap<_, _>>::new();
    for change in database.history() {
        let rows = tables.entry((change.owner, change.table)).or_default();
        assert_eq!(rows.remove(&change.row), change.before);
        assert_eq!(change.op == Op::Delete, change.after.is_none());
        rows.extend(change.after.map(|after| (change.row, after)));
    }
    for ((owner, table), rows) in tables {
        assert_eq!(Vec::from_iter(rows.into_values()), database.rows("ORCL", &owner, &table));
    }
}

#[test]
fn every_feature_runs_under_chaos_and_can_be_mined() {
    for seed in 0..6 {
        let database = Database::new(Options {
            seed,
            topology: Topology::cdb(&["A", "B"]),
            threads: 2,
            charset: [Charset::Al32Utf8, Charset::We8MsWin1252, Charset::We8Iso8859P1][seed as usize % 3],
            log_size: LogSize::Records(200),
            keep_history: seed % 2 == 0,
            kept_logs: 1000,
            ..Options::default()
        });
        run(&database.connector().unwrap(), BUILD);
        let mut workload = Workload::new(&database, seed, WorkloadOptions::everything());
        database.chaos(0.3);
        for _ in 0..150 {
            workload.run(10);
            _ = database.connector().and_then(|session| session.rows("SELECT 1 FROM v$log", &[]));
            database.advance_clock(std::time::Duration::from_secs(60));
        }
        database.chaos(0.0);
        workload.finish();
        let counts = [REDO, ONLINE]
            .map(|options| statements(&miner(&database, options), "status, info, seg_name, sql_undo").len());
        assert_eq!(counts[0], counts[1]);
    }
}
