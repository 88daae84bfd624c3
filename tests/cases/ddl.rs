//! Plays the statements in `ddl/`, and compares what each leads to with the `=` lines below it.

use std::collections::BTreeMap;

use redotap::model::{Scn, Selection};
use redotap::schema::{Catalog, Column, Ddl, Interpretation, Key, Role, SchemaChange, Table, interpret};

use crate::check_files;

/// Each case begins with this table.
const START: &str = "create table t (id number constraint t_pk primary key, a date)";

#[test]
fn each_statement_leads_to_its_definition() {
    check_files("ddl", ".txt", |path| {
        let text = std::fs::read_to_string(path).unwrap();
        text.split("\n\n").flat_map(play).collect()
    });
}

fn play(case: &str) -> Vec<String> {
    let mut steps: Vec<(String, Vec<&str>)> = vec![(START.into(), vec![])];
    for line in case.lines().filter(|line| !line.starts_with('#')) {
        let (statement, expected) = steps.last_mut().unwrap();
        match line.strip_prefix("= ") {
            Some(result) => expected.push(result),
            None if line.starts_with(' ') => *statement += &format!("\n{line}"),
            None => steps.push((line.into(), vec![])),
        }
    }
    let mut catalog = Catalog::default();
    let check = |(scn, (statement, expected)): (u64, (String, Vec<&str>))| {
        let results = apply(&statement, Scn(scn), &mut catalog);
        let is_right =
            if expected.is_empty() { results != ["unsettled"] && results != ["nothing"] } else { results == expected };
        (!is_right)
            .then(|| format!("{statement}\n  expected {}\n       got {}", expected.join("; "), results.join("; ")))
    };
    (1..).zip(steps).filter_map(check).collect()
}

fn apply(statement: &str, scn: Scn, catalog: &mut Catalog) -> Vec<String> {
    let ddl = Ddl { owner: "APP".into(), text: format!("{statement};"), ..Ddl::default() };
    let selection = Selection { include: vec!["APP.*".parse().unwrap()], exclude: vec![] };
    let interpretations = interpret(&ddl, scn, catalog, &selection);
    let describe_and_apply = |interpretation| match interpretation {
        Interpretation::Unsettled { .. } => "unsettled".into(),
        Interpretation::Understood(change) => {
            let description = describe(&change, catalog);
            change.table.iter().filter(|table| table.segments_known).for_each(assert_is_read_back);
            catalog.apply(&change);
            description
        }
    };
    let results: Vec<String> = interpretations.into_iter().map(describe_and_apply).collect();
    if results.is_empty() { vec!["nothing".into()] } else { results }
}

/// `redotap record` introduces each table by such a statement.
fn assert_is_read_back(table: &Table) {
    let essence = |table: &Table| {
        let columns = table.stored().map(|(_, it)| (it.segment, (it.name.clone(), it.kind.clone(), it.nullable)));
        (columns.collect::<BTreeMap<_, _>>(), table.natural_key().cloned())
    };
    let ddl = Ddl { text: table.create_statement(), ..Ddl::default() };
    match &interpret(&ddl, Scn(1), &Catalog::default(), &Selection::everything())[..] {
        [Interpretation::Understood(SchemaChange { table: Some(read), .. })] => {
            assert_eq!(essence(read), essence(table), "{}", ddl.text)
        }
        _ => panic!("{} is not understood", ddl.text),
    }
}

fn describe(change: &SchemaChange, catalog: &Catalog) -> String {
    let before = catalog.current(&change.object).map(|table| describe_table(table));
    let mut words = match change.table.as_ref().map(describe_table) {
        Some(table) if Some(&table) == before.as_ref() => {
            vec![format!("{:?} {} unchanged", change.kind, change.object.name)]
        }
        Some(table) => vec![format!("{:?} {table}", change.kind)],
        None => vec![format!("{:?} {}", change.kind, change.object.name)],
    };
    words.extend(change.renamed_columns.iter().map(|rename| format!("renamed({}, {})", rename.from, rename.to)));
    words.extend(change.unlogged_rows.then(|| "unlogged-rows".into()));
    words.join(" ")
}

fn describe_table(table: &Table) -> String {
    let mut place = 0;
    let describe_column = |column: &Column| {
        place += u16::from(column.role != Role::Virtual);
        let mut words = vec![column.name.clone(), column.kind.to_string()];
        words.extend((column.role != Role::Stored).then(|| format!("{:?}", column.role).to_lowercase()));
        words.extend(flags([("!", !column.nullable), ("defaulted", column.added_with_default)]));
        words.extend(match column.segment {
            0 if column.role == Role::Virtual => None,
            0 => Some("@?".into()),
            segment => (segment != place).then(|| format!("@{segment}")),
        });
        words.join(" ").replace(" !", "!")
    };
    let describe_key = |kind: &str, key: &Key| {
        let name = key.name.as_ref().map_or(String::new(), |name| format!("{name}: "));
        format!("{kind}({name}{}){}", key.columns.join(", "), if key.deferrable { " deferrable" } else { "" })
    };
    let columns: Vec<_> = table.columns.iter().map(describe_column).collect();
    let mut words = vec![format!("{} ({})", table.name.name, columns.join(", "))];
    words.extend(table.primary_key.iter().map(|key| describe_key("primary", key)));
    words.extend(table.unique_keys.iter().map(|key| describe_key("unique", key)));
    words.extend(flags([("partitioned", table.partitioned), ("index-organized", table.index_organized)]));
    words.join(" ")
}

fn flags(flags: [(&str, bool); 2]) -> impl Iterator<Item = String> {
    flags.into_iter().filter(|(_, is_set)| *is_set).map(|(word, _)| word.into())
}
