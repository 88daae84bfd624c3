//! Reads table definitions from the data dictionary, as they are or as they were.
//!
//! The `DBA_` views are used because the `ALL_` ones would silently leave out tables on which the
//! user has no grant, though LogMiner shows their changes.

use std::collections::BTreeMap;

use super::{Record, Session, Sql};
use crate::error::{Result, Stage};
use crate::model::{Scn, Selection, TableName};
use crate::schema::{Column, ColumnType, Key, Role, Table};

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Selected(&'a Selection),
    One(&'a TableName),
}

pub struct Definitions<'a> {
    pub session: &'a dyn Session,
    pub container: &'a str,
    pub scope: Scope<'a>,
    pub as_of: Option<Scn>,
}

type Tables = BTreeMap<(String, String), Table>;

impl Definitions<'_> {
    pub fn read(&self) -> Result<Vec<Table>> {
        let mut tables = self.tables()?;
        if !tables.is_empty() {
            self.columns(&mut tables)?;
            self.objects(&mut tables)?;
            self.keys(&mut tables)?;
        }
        Ok(tables.into_values().collect())
    }

    fn tables(&self) -> Result<Tables> {
        let sql = format!(
            "SELECT OWNER, TABLE_NAME, PARTITIONED, IOT_TYPE FROM {} WHERE TEMPORARY = 'N' AND SECONDARY = 'N' AND NESTED = 'NO' \
             AND EXTERNAL = 'NO' AND IOT_NAME IS NULL AND ",
            self.view("TABLES")
        );
        let tables = self.session.all(self.scoped(sql, "OWNER", "TABLE_NAME"), |row| {
            let name = TableName::new(self.container, &row.text(0), &row.text(1));
            Ok(Table {
                name,
                partitioned: row.is(2, "YES"),
                index_organized: row.is(3, "IOT"),
                segments_known: true,
                ..Table::default()
            })
        })?;
        let is_wanted = |table: &Table| !matches!(self.scope, Scope::Selected(selection) if !selection.captures(&table.name.owner, &table.name.name));
        Ok(tables
            .into_iter()
            .filter(is_wanted)
            .map(|table| ((table.name.owner.clone(), table.name.name.clone()), table))
            .collect())
    }

    fn columns(&self, tables: &mut Tables) -> Result<()> {
        let sql = format!(
            "SELECT OWNER, TABLE_NAME, COLUMN_NAME, DATA_TYPE, DATA_PRECISION, DATA_SCALE, CHAR_LENGTH, DATA_LENGTH, NULLABLE, \
             HIDDEN_COLUMN, VIRTUAL_COLUMN, USER_GENERATED, SEGMENT_COLUMN_ID, DEFAULT_LENGTH FROM {} WHERE ",
            self.view("TAB_COLS")
        );
        self.for_each(
            self.scoped(sql, "OWNER", "TABLE_NAME").then(" ORDER BY INTERNAL_COLUMN_ID").bulk(),
            tables,
            |table, row| {
                let (name, kind) = (row.text(2), column_type(row)?);
                let role = match () {
                    () if row.is(10, "YES") && kind != ColumnType::Xml => Role::Virtual,
                    () if row.is(9, "YES") && name.starts_with("SYS_C0") => Role::Unused,
                    () if row.is(11, "NO") || row.is(9, "YES") && Column::is_system_name(&name) => Role::Hidden,
                    () => Role::Stored,
                };
                let column =
                    Column { nullable: row.is(8, "Y"), segment: row.number(12)?, ..Column::new(name, kind, role) };
                if let Some(xml) = table
                    .columns
                    .last_mut()
                    .filter(|last| last.kind == ColumnType::Xml && last.segment == 0 && role == Role::Hidden)
                {
                    xml.segment = column.segment; // XMLType is stored in the hidden column that follows it
                    return Ok(());
                }
                // The dictionary does not say whether a default came with ADD. For a nullable column, a guard column gives it away.
                let is_guarded = table
                    .columns
                    .iter()
                    .any(|earlier| earlier.role == Role::Hidden && matches!(earlier.kind, ColumnType::Raw(_)));
                let added_with_default =
                    row.number::<u64>(13)? > 0 && role == Role::Stored && (!column.nullable || is_guarded);
                table.columns.push(Column { added_with_default, ..column });
                Ok(())
            },
        )
    }

    fn objects(&self, tables: &mut Tables) -> Result<()> {
        let own = format!(
            "SELECT OWNER, OBJECT_NAME, OBJECT_ID FROM {} WHERE OBJECT_TYPE LIKE 'TABLE%' AND ",
            self.view("OBJECTS")
        );
        let top_index = format!(
            "SELECT I.TABLE_OWNER, I.TABLE_NAME, O.OBJECT_ID FROM {} I JOIN {} O ON O.OWNER = I.OWNER AND O.OBJECT_NAME = I.INDEX_NAME \
             WHERE I.INDEX_TYPE = 'IOT - TOP' AND O.OBJECT_TYPE LIKE 'INDEX%' AND ",
            self.view("INDEXES"),
            self.view("OBJECTS")
        );
        let own = self.scoped(own, "OWNER", "OBJECT_NAME").then(" ORDER BY OBJECT_TYPE, OBJECT_ID");
        for sql in [own, self.scoped(top_index, "I.TABLE_OWNER", "I.TABLE_NAME").then(" ORDER BY O.OBJECT_ID")] {
            self.for_each(sql, tables, |table, row| row.number(2).map(|object| table.objects.push(object)))?;
        }
        Ok(())
    }

    fn keys(&self, tables: &mut Tables) -> Result<()> {
        let constraints = format!(
            "SELECT K.OWNER, K.TABLE_NAME, K.CONSTRAINT_NAME, C.COLUMN_NAME, K.CONSTRAINT_TYPE, K.DEFERRABLE, K.STATUS FROM {} K \
             JOIN {} C ON C.OWNER = K.OWNER AND C.CONSTRAINT_NAME = K.CONSTRAINT_NAME \
             WHERE (K.CONSTRAINT_TYPE = 'P' OR K.CONSTRAINT_TYPE = 'U' AND K.STATUS = 'ENABLED') AND ",
            self.view("CONSTRAINTS"),
            self.view("CONS_COLUMNS")
        );
        let constraints =
            self.scoped(constraints, "K.OWNER", "K.TABLE_NAME").then(" ORDER BY K.CONSTRAINT_NAME, C.POSITION");
        self.for_each(constraints, tables, |table, row| {
            let key = if row.is(4, "P") {
                table.primary_key.get_or_insert_default()
            } else {
                key_named(&mut table.unique_keys, row.text(2))
            };
            (key.name, key.deferrable) = (Some(row.text(2)), row.is(5, "DEFERRABLE") || row.is(6, "DISABLED"));
            key.columns.push(row.text(3));
            Ok(())
        })?;

        let indexes = format!(
            "SELECT I.TABLE_OWNER, I.TABLE_NAME, I.INDEX_NAME, C.COLUMN_NAME FROM {} I \
             JOIN {} C ON C.INDEX_OWNER = I.OWNER AND C.INDEX_NAME = I.INDEX_NAME WHERE I.UNIQUENESS = 'UNIQUE' AND I.INDEX_TYPE LIKE 'NORMAL%' AND ",
            self.view("INDEXES"),
            self.view("IND_COLUMNS")
        );
        let mut found: BTreeMap<TableName, Vec<Key>> = BTreeMap::new();
        self.for_each(
            self.scoped(indexes, "I.TABLE_OWNER", "I.TABLE_NAME").then(" ORDER BY I.INDEX_NAME, C.COLUMN_POSITION"),
            tables,
            |table, row| {
                key_named(found.entry(table.name.clone()).or_default(), row.text(2)).columns.push(row.text(3));
                Ok(())
            },
        )?;
        for table in tables.values_mut() {
            // An index that serves a constraint goes when the constraint does.
            let mut indexes = found.remove(&table.name).unwrap_or_default();
            indexes.retain(|index| table.keys_mut().all(|key| key.columns != index.columns));
            table.unique_keys.extend(indexes);
        }
        Ok(())
    }

    /// Visits the rows whose first two columns name one of the tables.
    fn for_each(
        &self,
        sql: Sql,
        tables: &mut Tables,
        mut add: impl FnMut(&mut Table, &Record) -> Result<()>,
    ) -> Result<()> {
        self.session
            .query(&sql, &mut |row| tables.get_mut(&(row.text(0), row.text(1))).map_or(Ok(()), |table| add(table, row)))
    }

    fn view(&self, name: &str) -> String {
        self.as_of.map_or(format!("DBA_{name}"), |scn| format!("DBA_{name} AS OF SCN {scn}"))
    }

    fn scoped(&self, sql: String, owner: &str, table: &str) -> Sql {
        match self.scope {
            Scope::Selected(selection) => Sql::new(sql).matching(&selection.include, owner, Some(table)),
            Scope::One(name) => Sql::new(format!("{sql}{owner} = "))
                .bind(&*name.owner)
                .then(&format!(" AND {table} = "))
                .bind(&*name.name),
        }
    }
}

fn key_named(keys: &mut Vec<Key>, name: String) -> &mut Key {
    let name = Some(name);
    if keys.last().is_none_or(|last| last.name != name) {
        keys.push(Key { name, ..Key::default() });
    }
    keys.last_mut().expect("one was just added")
}

/// Puts the dictionary's columns together into the SQL that declared the type.
fn column_type(row: &Record) -> Result<ColumnType> {
    let (name, precision, scale) = (row.text(3), row.optional::<u8>(4), row.optional::<i16>(5));
    let sql = match (&*name, scale) {
        ("NUMBER", Some(scale)) => format!("NUMBER({},{scale})", precision.unwrap_or(38)),
        ("CHAR" | "NCHAR" | "VARCHAR2" | "NVARCHAR2", _) => format!("{name}({})", row.text(6)),
        ("RAW", _) => format!("RAW({})", row.text(7)),
        _ => name,
    };
    match sql.parse::<ColumnType>().map_err(|error| Stage::Schema.stop(error))? {
        // Its bytes make a string extended, also where it was declared in characters.
        kind @ ColumnType::Text { fixed, national, .. } if kind.may_be_extended() && row.number::<u32>(7)? > 4000 => {
            Ok(ColumnType::Text { length: row.number(7)?, fixed, national })
        }
        kind => Ok(kind),
    }
}
