//! What a workload does.

/// The default is plain DML on numerically keyed tables of every scalar type.
#[derive(Clone, Debug)]
pub struct WorkloadOptions {
    /// Sessions in each container.
    pub sessions: usize,
    /// Tables of schema APP in each container, at the start.
    pub tables: usize,
    /// Keys are drawn from this many.
    pub keys: u64,
    /// Every scalar type with extreme values, rather than a number, a string and a date.
    pub all_types: bool,
    pub rollbacks: bool,
    pub savepoints: bool,
    pub failed_statements: bool,
    pub log_switches: bool,
    /// Composite keys, text keys, and unique indexes in place of a primary key.
    pub varied_keys: bool,
    pub keyless_tables: bool,
    pub key_changes: bool,
    /// Shifts and swaps, in which a row takes a key before another gives it up.
    pub key_shifts: bool,
    /// CLOB, NCLOB and BLOB columns.
    pub lobs: bool,
    /// DBMS_LOB calls on those columns.
    pub lob_edits: bool,
    pub xml: bool,
    /// Strings declared over 4000 bytes.
    pub extended_strings: bool,
    /// Values that make SQL_REDO span several rows.
    pub long_statements: bool,
    /// Hash-partitioned tables with row movement, and index-organized ones.
    pub varied_storage: bool,
    /// Add, drop, rename, widen, set unused, and add a virtual column.
    pub column_ddl: bool,
    /// Add a column with a default, which changes rows with no row redo.
    pub column_defaults: bool,
    /// Create, drop, rename, and CREATE TABLE AS SELECT.
    pub table_ddl: bool,
    pub truncates: bool,
}

impl WorkloadOptions {
    pub fn everything() -> Self {
        Self {
            varied_keys: true,
            keyless_tables: true,
            key_changes: true,
            key_shifts: true,
            lobs: true,
            lob_edits: true,
            xml: true,
            extended_strings: true,
            long_statements: true,
            varied_storage: true,
            column_ddl: true,
            column_defaults: true,
            table_ddl: true,
            truncates: true,
            tables: 6,
            ..Self::default()
        }
    }
}

impl Default for WorkloadOptions {
    fn default() -> Self {
        Self {
            sessions: 4,
            tables: 3,
            keys: 40,
            all_types: true,
            rollbacks: true,
            savepoints: true,
            failed_statements: true,
            log_switches: true,
            varied_keys: false,
            keyless_tables: false,
            key_changes: false,
            key_shifts: false,
            lobs: false,
            lob_edits: false,
            xml: false,
            extended_strings: false,
            long_statements: false,
            varied_storage: false,
            column_ddl: false,
            column_defaults: false,
            table_ddl: false,
            truncates: false,
        }
    }
}
