//! The known ways to lose a change with LogMiner, and the databases and faults that redotap must cope with.
//! `docs/guarantees.md` names the test of each way.

mod catch_up;
mod check;
mod dictionary;
mod errors;
mod incarnations;
mod offsets;
mod restarts;
mod scene;
mod statements;
mod tables;
mod topologies;
mod transactions;
mod windows;

#[test]
fn the_table_of_failures_names_a_test_for_each() {
    let read = |path: &str| std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let page = read("docs/guarantees.md");
    for number in 1..=26 {
        let row = page.lines().find(|line| line.starts_with(&format!("| L{number} |"))).expect("a row for each");
        let tests: Vec<_> =
            row.rsplit('|').nth(1).unwrap().split('`').filter_map(|name| name.split_once("::")).collect();
        assert!(!tests.is_empty(), "{row}");
        for (module, name) in tests {
            let source = read(&format!("tests/losses/{module}.rs"));
            assert!(source.contains(&format!("#[test]\nfn {name}()")), "L{number}: there is no {module}::{name}");
        }
    }
}
