//! What the schema history says: one entry for each DDL statement or definition read.

use serde::{Deserialize, Serialize};

use super::Table;
use crate::model::{Origin, Scn, TableName};

/// A DDL row, as mined.
#[derive(Debug, Default, Clone)]
pub struct Ddl {
    pub origin: Origin,
    pub container: String,
    /// The schema that names without one belong to.
    pub owner: String,
    /// The table that LogMiner files it under, if any.
    pub table: String,
    pub user: String,
    pub edition: String,
    pub text: String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// The definition that capture of a table begins with. Earlier commits are not published.
    Baseline,
    Create,
    /// Any other statement on the table, whether or not it changes the definition.
    #[default]
    Alter,
    Drop,
    /// FLASHBACK TABLE ... TO BEFORE DROP.
    Restore,
    Truncate,
    /// The table changed with no statement to read, as under DBMS_REDEFINITION.
    Redefine,
    CreateEdition,
    DropEdition,
    DefaultEdition,
    /// A view or stored code in a captured schema.
    Code,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct SchemaChange {
    pub kind: ChangeKind,
    /// Of the commit. The new definition holds from here on.
    pub scn: Scn,
    pub ts_ms: i64,
    /// The table, edition or other object, by the name it had before.
    pub object: TableName,
    /// Absent when the change was read from the dictionary.
    pub ddl: Option<String>,
    pub user: Option<String>,
    /// The edition in which the statement ran.
    pub edition: Option<String>,
    /// The resulting definition.
    pub table: Option<Table>,
    pub renamed_columns: Vec<Rename>,
    /// The dropped table's name in the recycle bin.
    pub bin_name: Option<String>,
    /// Rows appeared, vanished or changed with no row redo.
    pub unlogged_rows: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rename {
    pub from: String,
    pub to: String,
}

impl SchemaChange {
    /// A definition read from the dictionary.
    pub fn observed(kind: ChangeKind, scn: Scn, ts_ms: i64, table: Table) -> Self {
        Self { kind, scn, ts_ms, object: table.name.clone(), table: Some(table), ..Self::default() }
    }
}
