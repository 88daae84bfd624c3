//! Brings about the statements that no other test here does, for `.ci/checks/sql` to parse.

use redotap_sim::{Logging, Options, Workload, WorkloadOptions};

use crate::scene::*;

#[test]
fn every_type_and_kind_of_key_is_loaded_and_completed() {
    for seed in 0..3 {
        let mut scene = Scene::new(Options { seed, logging: Logging::PrimaryKey, ..Options::default() }, SNAPSHOT);
        let options = WorkloadOptions {
            table_ddl: false,
            truncates: false,
            column_ddl: false,
            column_defaults: false,
            ..WorkloadOptions::everything()
        };
        let mut workload = Workload::new(&scene.db, seed, options);
        workload.run(100);
        scene.start();
        workload.run(200);
        workload.finish();
        scene.assert_mirrored();
    }
}

#[test]
fn an_index_organized_table_is_found_by_its_index() {
    let mut scene = Scene::with_orders(Options::default(), ONLINE);
    let pause = scene.pause();
    scene.sql("CREATE TABLE other.codes (id NUMBER(9) PRIMARY KEY) ORGANIZATION INDEX");
    scene.sql("INSERT INTO other.codes VALUES (1); DROP TABLE other.codes PURGE");
    scene.order([1]);
    drop(pause);
    assert_eq!(scene.assert_exact(), 1);
}

#[test]
fn without_flashback_on_the_dictionary_todays_definition_serves_if_it_is_unchanged() {
    let mut scene = Scene::plain();
    scene.as_dba("REVOKE FLASHBACK ANY TABLE FROM redotap");
    scene.sql("CREATE TABLE copied AS SELECT 1 AS id FROM DUAL");
    assert_eq!(scene.lines(), ["c COPIED ID=1"]);
}
