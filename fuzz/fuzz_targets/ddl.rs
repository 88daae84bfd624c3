//! One DDL statement a line, each applied to the tables that those before it left.
#![no_main]

use redotap::model::{Scn, Selection};
use redotap::schema::{Catalog, Ddl, Interpretation, Table, interpret};

libfuzzer_sys::fuzz_target!(init: redotap_fuzz::seed(), |input: &str| {
    let (mut catalog, selection) = (Catalog::default(), Selection::everything());
    for (scn, text) in (1..).zip(input.lines()) {
        let ddl = Ddl { owner: "APP".into(), table: "T".into(), text: text.into(), ..Ddl::default() };
        for interpretation in interpret(&ddl, Scn(scn), &catalog, &selection) {
            if let Interpretation::Understood(change) = interpretation {
                change.table.iter().for_each(check);
                catalog.apply(&change);
            }
        }
    }
});

/// What the rest of the connector takes for granted.
fn check(table: &Table) {
    let mut keyed = table.primary_key.iter().chain(&table.unique_keys).flat_map(|key| &key.columns);
    assert!(keyed.all(|name| table.position(name).is_some()), "a key names a missing column");
    assert!(table.stored().all(|(at, column)| table.position(&column.name) == Some(at)), "two columns share a name");
    let mut segments: Vec<_> = table.columns.iter().map(|column| column.segment).filter(|&it| it != 0).collect();
    segments.sort_unstable();
    assert!(segments.iter().copied().eq(1..=segments.len() as u16), "the stored columns are not numbered in a row");
}
