//! The workload's DML.

use super::table::{KeyShape, Table};
use super::{Workload, values};
use crate::{Type, Value};

impl Workload {
    pub(super) fn change_rows(&mut self, worker: usize) {
        let index = self.pick_table(worker);
        let table = self.tables[index].clone();
        let key = self.pick_key(worker);
        let (name, filter) = (&table.name, table.filter(key));
        if self.first_value(worker, &format!("SELECT 1 FROM {name} WHERE {filter}")).is_null() {
            return self.insert(worker, &table, key);
        }
        let options = &self.options;
        let has_id = table.key != KeyShape::Text;
        let nearby = format!("ID BETWEEN {key} AND {}", key + 4);
        let sql = match self.rng.u8(..24) {
            0..5 => format!("DELETE FROM {name} WHERE {filter}"),
            5 if options.failed_statements || table.key == KeyShape::Absent => {
                return self.insert(worker, &table, key);
            }
            // The rows before the last are changed, and then undone.
            6 if options.failed_statements && has_id => format!(
                "UPDATE {name} SET ID = CASE WHEN ID = {key} THEN 1E10 ELSE ID END \
                 WHERE ID BETWEEN {} AND {key}",
                key.saturating_sub(4)
            ),
            7 if options.failed_statements && has_id => {
                return self.update(worker, &table, &nearby);
            }
            8 | 9 if options.key_changes => {
                let other = self.pick_key(worker);
                format!("UPDATE {name} SET {} WHERE {filter}", table.key_terms(other, ", "))
            }
            10 if options.key_shifts && has_id => {
                format!("UPDATE {name} SET ID = ID + 1 WHERE ID BETWEEN {key} AND {}", options.keys)
            }
            11 if options.key_shifts && has_id => {
                let other = self.pick_key(worker);
                format!("UPDATE {name} SET ID = {} - ID WHERE ID IN ({key}, {other})", key + other)
            }
            12 if options.key_shifts && has_id => {
                format!("DELETE FROM {name} WHERE ID > {}", options.keys)
            }
            13..17 if options.lob_edits => return self.edit_lob(worker, &table, &filter),
            _ => return self.update(worker, &table, &filter),
        };
        self.execute(worker, &sql, &[]);
    }

    /// Without failed statements each session keeps to keys of its own, so that none meets a lock.
    fn pick_key(&mut self, worker: usize) -> u64 {
        let (key, sessions) = (self.rng.u64(1..=self.options.keys), self.options.sessions as u64);
        if self.options.failed_statements { key } else { key - key % sessions + worker as u64 % sessions }
    }

    fn first_value(&mut self, worker: usize, sql: &str) -> Value {
        self.session(worker).rows(sql, &[]).into_iter().flatten().flatten().next().into()
    }

    fn insert(&mut self, worker: usize, table: &Table, key: u64) {
        let mut binds = table.key_values(key);
        binds.extend(table.columns.iter().map(|(_, kind)| values::value(&mut self.rng, *kind)));
        let places: Vec<_> = (1..=binds.len()).map(|place| format!(":{place}")).collect();
        let sql =
            format!("INSERT INTO {} ({}) VALUES ({})", table.name, table.column_names().join(", "), places.join(", "));
        // A table with no key gets rows that nothing tells apart.
        let copies = if table.key == KeyShape::Absent && self.rng.u8(..4) == 0 { 2 } else { 1 };
        for _ in 0..copies {
            self.execute(worker, &sql, &binds);
        }
    }

    fn update(&mut self, worker: usize, table: &Table, filter: &str) {
        let mut columns: Vec<_> = table.columns.iter().collect();
        self.rng.shuffle(&mut columns);
        columns.truncate(self.rng.usize(1..=3));
        let binds: Vec<_> = columns.iter().map(|(_, kind)| values::value(&mut self.rng, *kind)).collect();
        let assignments: Vec<_> =
            columns.iter().zip(1..).map(|((name, _), place)| format!("{name} = :{place}")).collect();
        self.execute(worker, &format!("UPDATE {} SET {} WHERE {filter}", table.name, assignments.join(", ")), &binds);
    }

    fn edit_lob(&mut self, worker: usize, table: &Table, filter: &str) {
        let lobs: Vec<_> = table.columns.iter().filter(|(_, kind)| kind.is_lob()).collect();
        let Some((column, kind)) = self.rng.choice(lobs) else {
            return self.update(worker, table, filter);
        };
        let name = &table.name;
        let Some(length) = self
            .first_value(worker, &format!("SELECT DBMS_LOB.GETLENGTH({column}) FROM {name} WHERE {filter}"))
            .as_u64()
        else {
            return;
        };
        let data =
            if *kind == Type::Blob { values::raw(&mut self.rng, 30) } else { values::text(&mut self.rng, 30).into() };
        let (amount, offset) = (data.length(), self.rng.u64(1..=length.max(1)));
        let (call, binds) = match self.rng.u8(..4) {
            0 if length > 0 => (format!("TRIM(loc, {offset})"), Vec::new()),
            1 if length > 0 => (format!("ERASE(loc, amount, {offset})"), Vec::new()),
            2 => (format!("WRITE(loc, amount, {offset}, :1)"), vec![data]),
            _ => ("WRITEAPPEND(loc, amount, :1)".into(), vec![data]),
        };
        let block = format!(
            "DECLARE loc {kind:?}; amount INTEGER := {amount}; BEGIN \
             SELECT {column} INTO loc FROM {name} WHERE {filter} FOR UPDATE; DBMS_LOB.{call}; END;"
        );
        self.execute(worker, &block, &binds);
    }
}
