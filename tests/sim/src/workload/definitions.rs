//! The workload's DDL. It leaves keys alone and never uses a name twice.

use super::table::{KeyShape, Table, parse_type};
use super::{Workload, values};
use crate::Type;

const DEFAULTS: [(&str, &str); 4] = [
    ("NUMBER(9)", "DEFAULT 7"),
    ("VARCHAR2(40)", "DEFAULT 'it''s new'"),
    ("NUMBER(9)", "DEFAULT -1"),
    ("DATE", "DEFAULT DATE '2020-02-29'"),
];

impl Workload {
    fn new_name(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    /// Runs DDL, after ending the transactions that stand in its way.
    fn define(&mut self, container: usize, sql: &str) {
        let worker = container * self.options.sessions + self.rng.usize(..self.options.sessions);
        self.workers[worker].savepoints = 0;
        for _ in 0..10 {
            if self.execute(worker, sql, &[]) {
                return;
            }
            self.finish();
        }
        panic!("a session outside the workload keeps out {sql}");
    }

    pub(super) fn create_table(&mut self, container: usize, schema: &str) {
        let name = self.new_name(&format!("{schema}.T"));
        let (table, statements) = Table::design(&mut self.rng, &self.options, container, name);
        for sql in statements {
            self.define(container, &sql);
        }
        self.tables.push(table);
    }

    pub(super) fn alter_column(&mut self, worker: usize) {
        let index = self.pick_table(worker);
        let mut table = self.tables[index].clone();
        let new = self.new_name("N");
        let position = self.rng.usize(..table.columns.len());
        let (old, kind) = table.columns[position].clone();
        let can_shrink = table.columns.len() > 1;
        let clause = match (self.rng.u8(..8), kind) {
            (choice, _) if self.options.column_defaults && (choice == 0 || !self.options.column_ddl) => {
                let (declaration, default) = DEFAULTS[self.rng.usize(..DEFAULTS.len())];
                table.columns.push((new.clone(), parse_type(declaration)));
                format!("ADD ({new} {declaration} {default})")
            }
            (choice @ (1 | 2), _) if can_shrink => {
                table.columns.remove(position);
                if choice == 1 { format!("DROP COLUMN {old}") } else { format!("SET UNUSED ({old})") }
            }
            (3, _) => {
                table.columns[position].0 = new.clone();
                format!("RENAME COLUMN {old} TO {new}")
            }
            (4 | 5, Type::Number { precision: Some(precision @ ..30), scale: Some(scale) }) => {
                table.columns[position].1 = Type::Number { precision: Some(precision + 6), scale: Some(scale + 2) };
                format!("MODIFY ({old} NUMBER({},{}))", precision + 6, scale + 2)
            }
            (4 | 5, Type::Text { length: length @ ..500, in_chars: false, padded: false, .. }) => {
                table.columns[position].1 = Type::varchar(length * 2);
                format!("MODIFY {old} VARCHAR2({})", length * 2)
            }
            (6, _) if table.key != KeyShape::Text => format!("ADD ({new} AS (ID * 2))"),
            _ => {
                let declaration = values::declaration(&mut self.rng, &self.options);
                table.columns.push((new.clone(), parse_type(declaration)));
                format!("ADD {new} {declaration}")
            }
        };
        self.define(table.container, &format!("ALTER TABLE {} {clause}", table.name));
        self.tables[index] = table;
    }

    pub(super) fn alter_table(&mut self, worker: usize) {
        let index = self.pick_table(worker);
        let table = self.tables[index].clone();
        let (container, name) = (table.container, &table.name);
        let (schema, _) = name.split_once('.').expect("the name has a schema");
        let siblings =
            self.tables.iter().filter(|other| other.container == container && other.name.starts_with(schema)).count();
        let has_room = siblings < 2 * self.options.tables;
        let new = self.new_name("T");
        let copy = Table { name: format!("{schema}.{new}"), ..table.clone() };
        let sql = match self.rng.u8(..5) {
            choice if self.options.truncates && (choice == 0 || !self.options.table_ddl) => {
                format!("TRUNCATE TABLE {name}")
            }
            1 if siblings > 1 => {
                self.tables.remove(index);
                format!("DROP TABLE {name}{}", if self.rng.bool() { " PURGE" } else { "" })
            }
            2 if has_room => return self.create_table(container, schema),
            3 if has_room && table.key != KeyShape::UniqueIndex => {
                let columns = table.column_names().join(", ");
                let key = table.primary_key().map_or(String::new(), |key| format!(", {key}"));
                self.tables.push(copy);
                format!("CREATE TABLE {schema}.{new} ({columns}{key}) AS SELECT {columns} FROM {name}")
            }
            _ => {
                self.tables[index] = copy;
                format!("ALTER TABLE {name} RENAME TO {new}")
            }
        };
        self.define(container, &sql);
    }
}
