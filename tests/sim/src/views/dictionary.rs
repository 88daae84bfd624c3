//! The `ALL_` and `DBA_` views of the session's container.

use super::{View, ViewRow, yes_no};
use crate::engine::catalog::{Column, ColumnId, Key, KeyKind, Role, Table};
use crate::engine::container::Supplement;
use crate::query::{Planner, Region};
use crate::{Charset, Scn, Type, Value};

fn y_n(is_so: bool) -> &'static str {
    if is_so { "Y" } else { "N" }
}

impl Planner<'_> {
    /// `names` bounds the table names that the query can return.
    pub(super) fn dictionary_view(self, view: &View, scn: Scn, names: &[Region]) -> Vec<ViewRow> {
        let Self { engine, context } = self;
        let container = &engine.containers[context.container];
        let editions = container.editions.iter().filter(|(_, created)| *created <= scn).map(|(name, _)| name);
        let describe: &dyn Fn(&Table) -> Vec<ViewRow> = match view.name {
            "ALL_USERS" => {
                let users = engine.users.iter().filter(|(_, user)| user.lives_in(context.container));
                return users
                    .zip(100..)
                    .map(|((name, _), id)| {
                        row! {
                            "USERNAME": name, "USER_ID": id, "COMMON": yes_no(name.starts_with("C##")),
                            "ORACLE_MAINTAINED": y_n(&**name == "SYSTEM"),
                        }
                    })
                    .collect();
            }
            "ALL_EDITIONS" => {
                let parents = [None].into_iter().chain(editions.clone().map(Some));
                return editions
                    .zip(parents)
                    .map(|(name, parent)| {
                        row! {
                            "EDITION_NAME": name, "PARENT_EDITION_NAME": parent, "USABLE": "YES",
                        }
                    })
                    .collect();
            }
            "ALL_EDITIONING_VIEWS" => {
                let current = container.views.iter().filter(|view| {
                    let name = crate::sql::ObjectName { owner: Some(view.owner.clone()), name: view.name.clone() };
                    engine.editioning_view(context, &name).is_some_and(|seen| std::ptr::eq(seen, *view))
                });
                return current
                    .map(|view| {
                        row! {
                            "OWNER": &view.owner, "VIEW_NAME": &view.name, "TABLE_NAME": &view.table,
                        }
                    })
                    .collect();
            }
            "ALL_TABLES" => &|table| tables(table, engine.row_counts.get(&table.id).copied()),
            "ALL_TAB_COLS" => &|table| columns(table, engine.options.charset, true),
            "ALL_TAB_COLUMNS" => &|table| columns(table, engine.options.charset, false),
            "ALL_OBJECTS" => &objects,
            "ALL_CONSTRAINTS" => &constraints,
            "ALL_CONS_COLUMNS" => &constraint_columns,
            "ALL_INDEXES" => &indexes,
            "ALL_IND_COLUMNS" => &index_columns,
            "ALL_LOG_GROUPS" => &log_groups,
            "ALL_LOG_GROUP_COLUMNS" => &log_group_columns,
            _ => &partitions,
        };
        let shown = engine.catalog.all_at(scn).filter(|table| {
            let name = Value::from(&table.name);
            let extremes = [(name.clone(), name)];
            table.container == context.container
                && names.iter().any(|region| region.overlaps(&extremes))
                && (view.is_dba || engine.may_read(context, table))
        });
        shown
            .flat_map(|table| {
                describe(table).into_iter().map(|mut row| {
                    row.extend(row! {
                        "OWNER": &table.owner, "TABLE_OWNER": &table.owner,
                        "TABLE_NAME": &table.name,
                    });
                    row
                })
            })
            .collect()
    }
}

/// The recycle bin is left out here, though not from the views of columns and constraints.
fn tables(table: &Table, row_count: Option<usize>) -> Vec<ViewRow> {
    Vec::from_iter(table.original_name.is_none().then(|| {
        row! {
            "TABLESPACE_NAME": "USERS", "STATUS": "VALID", "LOGGING": yes_no(!table.nologging),
            "PARTITIONED": yes_no(table.partition_column.is_some()),
            "IOT_TYPE": table.is_index_organized.then_some("IOT"), "TEMPORARY": "N", "SECONDARY": "N",
            "NESTED": "NO", "DROPPED": "NO", "NUM_ROWS": row_count,
            "ROW_MOVEMENT": if table.row_movement { "ENABLED" } else { "DISABLED" }, "READ_ONLY": "NO",
            "EXTERNAL": "NO", "SEGMENT_CREATED": "YES",
            "HAS_IDENTITY": yes_no(table.columns.iter().any(|column| column.is_identity)),
            "LOGICAL_REPLICATION": "ENABLED",
            "HAS_RESERVABLE_COLUMN": yes_no(table.columns.iter().any(|column| column.is_reservable)),
        }
    }))
}

/// `DATA_TYPE`, `DATA_LENGTH`, `DATA_PRECISION` and `DATA_SCALE`.
fn type_columns(kind: Type, charset: Charset) -> ViewRow {
    let digits = |digits: usize| Some(digits as i32);
    let (name, length, precision, scale): (String, usize, _, _) = match kind {
        Type::Number { precision, scale } => ("NUMBER".into(), 22, precision, scale),
        Type::Float(bits) => ("FLOAT".into(), 22, Some(bits), None),
        Type::BinaryFloat => ("BINARY_FLOAT".into(), 4, None, None),
        Type::BinaryDouble => ("BINARY_DOUBLE".into(), 8, None, None),
        Type::Text { length, in_chars, padded, national } => {
            let name = format!("{}{}", if national { "N" } else { "" }, if padded { "CHAR" } else { "VARCHAR2" });
            let unit = if national {
                2
            } else if in_chars && charset == Charset::Al32Utf8 {
                4
            } else {
                1
            };
            (name, (length * unit).min(if kind.is_extended() { 32_767 } else { 4000 }), None, None)
        }
        Type::Raw(length) => ("RAW".into(), length, None, None),
        Type::Date => ("DATE".into(), 7, None, None),
        Type::Timestamp(scale) => (format!("TIMESTAMP({scale})"), if scale == 0 { 7 } else { 11 }, None, digits(scale)),
        Type::TimestampTz(scale) => (format!("TIMESTAMP({scale}) WITH TIME ZONE"), 13, None, digits(scale)),
        Type::TimestampLtz(scale) => (format!("TIMESTAMP({scale}) WITH LOCAL TIME ZONE"), 11, None, digits(scale)),
        Type::YearToMonth(years) => (format!("INTERVAL YEAR({years}) TO MONTH"), 5, digits(years), Some(0)),
        Type::DayToSecond(days, scale) => {
            (format!("INTERVAL DAY({days}) TO SECOND({scale})"), 11, digits(days), digits(scale))
        }
        Type::Rowid => ("ROWID".into(), 10, None, None),
        Type::Urowid => ("UROWID".into(), 4000, None, None),
        Type::Long => ("LONG".into(), 0, None, None),
        Type::LongRaw => ("LONG RAW".into(), 0, None, None),
        Type::Clob => ("CLOB".into(), 4000, None, None),
        Type::Nclob => ("NCLOB".into(), 4000, None, None),
        Type::Blob => ("BLOB".into(), 4000, None, None),
        Type::Xml { .. } => ("XMLTYPE".into(), 2000, None, None),
        Type::Opaque(name) => (name.into(), 1, None, None),
    };
    let (letters, unit) = match kind {
        Type::Text { length, in_chars, .. } => (length, Some(if in_chars { "C" } else { "B" })),
        _ => (0, None),
    };
    let is_text = matches!(kind, Type::Text { .. } | Type::Clob | Type::Nclob | Type::Long);
    row! {
        "DATA_TYPE": name, "DATA_LENGTH": length, "DATA_PRECISION": precision, "DATA_SCALE": scale,
        "CHAR_LENGTH": letters, "CHAR_USED": unit,
        "CHARACTER_SET_NAME":
        is_text.then_some(if kind.is_national() { "NCHAR_CS" } else { "CHAR_CS" }),
        "DATA_TYPE_OWNER": matches!(kind, Type::Xml { .. }).then_some("SYS"),
    }
}

fn columns(table: &Table, charset: Charset, with_hidden: bool) -> Vec<ViewRow> {
    let (mut visible, mut stored, mut internal) = (0, 0, 0);
    let mut rows = Vec::new();
    for column in &table.columns {
        visible += i32::from(column.is_visible());
        let mut add = |column: &Column, is_stored: bool, has_id: bool| {
            stored += i32::from(is_stored);
            internal += 1;
            if with_hidden || column.is_declared() {
                rows.push(
                    [
                        type_columns(column.kind, charset),
                        row! {
                            "COLUMN_NAME": &column.name, "QUALIFIED_COL_NAME": &column.name,
                            "NULLABLE": y_n(column.nullable), "COLUMN_ID": has_id.then_some(visible),
                            "SEGMENT_COLUMN_ID": is_stored.then_some(stored),
                            "INTERNAL_COLUMN_ID": internal, "DATA_DEFAULT": column.default_text.clone(),
                            "DEFAULT_LENGTH": column.default_text.as_ref().map(String::len),
                            "HIDDEN_COLUMN": yes_no(!column.is_visible()),
                            "VIRTUAL_COLUMN": yes_no(!is_stored),
                            "USER_GENERATED": yes_no(column.is_declared()), "DEFAULT_ON_NULL": "NO",
                            "IDENTITY_COLUMN": yes_no(column.is_identity),
                            "RESERVABLE_COLUMN": yes_no(column.is_reservable),
                        },
                    ]
                    .concat(),
                );
            }
            internal
        };
        // An XMLType column is virtual; a hidden LOB with the same COLUMN_ID stores it.
        if let Type::Xml { as_clob } = column.kind {
            let name = format!("SYS_NC{:05}$", add(column, false, column.is_visible()) + 1).into();
            let storage = Column {
                role: Role::System,
                ..Column::new(column.id, name, if as_clob { Type::Clob } else { Type::Blob })
            };
            add(&storage, true, column.is_visible());
        } else {
            add(column, column.is_stored(), column.is_visible());
        }
    }
    rows
}

fn objects(table: &Table) -> Vec<ViewRow> {
    let is_partitioned = table.partition_column.is_some();
    let data_object = (!is_partitioned).then(|| table.segments[0].data_object);
    let object = |name, kind: &str, id: u32, data: Option<u32>, part: Option<&crate::sql::Name>| {
        row! {
            "OBJECT_NAME": name, "SUBOBJECT_NAME": part, "OBJECT_TYPE": kind, "OBJECT_ID": id,
            "DATA_OBJECT_ID": data, "CREATED": table.created, "LAST_DDL_TIME": table.last_ddl,
            "STATUS": "VALID", "TEMPORARY": "N", "GENERATED": y_n(table.is_journal),
            "SECONDARY": "N", "ORACLE_MAINTAINED": "N",
        }
    };
    let mut rows =
        vec![object(&table.name, "TABLE", table.object, data_object.filter(|_| !table.is_index_organized), None)];
    for key in &table.keys {
        let data = if holds_rows(table, key) { data_object } else { Some(key.index_object) };
        rows.push(object(&key.name, "INDEX", key.index_object, data, None));
    }
    let (name, kind) = match table.primary_key() {
        Some(key) if table.is_index_organized => (&key.name, "INDEX PARTITION"),
        _ => (&table.name, "TABLE PARTITION"),
    };
    for segment in table.segments.iter().filter(|_| is_partitioned) {
        rows.push(object(name, kind, segment.object, Some(segment.data_object), segment.partition.as_ref()));
    }
    if table.original_name.is_some() { Vec::new() } else { rows }
}

fn holds_rows(table: &Table, key: &Key) -> bool {
    table.is_index_organized && key.kind == KeyKind::Primary
}

fn partitions(table: &Table) -> Vec<ViewRow> {
    let named = table.segments.iter().filter_map(|segment| segment.partition.as_ref());
    named
        .zip(1..)
        .map(|(name, position)| {
            row! {
                "PARTITION_NAME": name, "PARTITION_POSITION": position, "COMPOSITE": "NO",
            }
        })
        .collect()
}

/// Each NOT NULL column outside the primary key has a check constraint of this name.
fn not_null_checks(table: &Table) -> impl Iterator<Item = (String, &Column)> {
    let is_checked =
        |column: &&Column| !column.nullable && table.primary_key().is_none_or(|key| !key.columns.contains(&column.id));
    table.columns.iter().filter(is_checked).map(|column| (format!("SYS_C{}{:03}", table.object, column.id), column))
}

fn constraints(table: &Table) -> Vec<ViewRow> {
    let keys = table.keys.iter().filter(|key| key.kind.is_constraint()).map(|key| {
        row! {
            "CONSTRAINT_NAME": &key.name,
            "CONSTRAINT_TYPE": if key.kind == KeyKind::Primary { "P" } else { "U" },
            "DEFERRABLE": if key.deferrable { "DEFERRABLE" } else { "NOT DEFERRABLE" },
            "DEFERRED": if key.deferred { "DEFERRED" } else { "IMMEDIATE" },
            "INDEX_OWNER": &table.owner, "INDEX_NAME": &key.name, "GENERATED": generated(&key.name),
        }
    });
    let checks = not_null_checks(table).map(|(name, column)| {
        let condition = format!("\"{}\" IS NOT NULL", column.name);
        row! {
            "GENERATED": generated(&name), "CONSTRAINT_NAME": name, "CONSTRAINT_TYPE": "C",
            "DEFERRABLE": "NOT DEFERRABLE", "DEFERRED": "IMMEDIATE",
            "SEARCH_CONDITION": condition.as_str(), "SEARCH_CONDITION_VC": condition,
        }
    });
    keys.chain(checks).map(|row| [row, row! { "STATUS": "ENABLED", "VALIDATED": "VALIDATED" }].concat()).collect()
}

fn generated(name: &str) -> &'static str {
    if name.starts_with("SYS_C") { "GENERATED NAME" } else { "USER NAME" }
}

/// Each column's name with its position from 1.
fn positioned(table: &Table, columns: &[ColumnId]) -> impl Iterator<Item = (Value, usize)> + use<> {
    table.names(columns).into_iter().map(Value::Text).zip(1..)
}

fn constraint_columns(table: &Table) -> Vec<ViewRow> {
    let keys = table.keys.iter().filter(|key| key.kind.is_constraint()).flat_map(|key| {
        positioned(table, &key.columns).map(|(column, position)| {
            row! {
                "CONSTRAINT_NAME": &key.name, "COLUMN_NAME": column, "POSITION": position,
            }
        })
    });
    keys.chain(
        not_null_checks(table).map(|(name, column)| row! { "CONSTRAINT_NAME": name, "COLUMN_NAME": &column.name }),
    )
    .collect()
}

fn indexes(table: &Table) -> Vec<ViewRow> {
    table
        .keys
        .iter()
        .map(|key| {
            row! {
                "INDEX_NAME": &key.name,
                "INDEX_TYPE": if holds_rows(table, key) { "IOT - TOP" } else { "NORMAL" },
                "TABLE_TYPE": "TABLE",
                // A deferrable constraint is enforced through an index that is not unique.
                "UNIQUENESS": if key.kind == KeyKind::Index || key.deferrable { "NONUNIQUE" } else { "UNIQUE" },
                "STATUS": "VALID", "PARTITIONED": "NO", "TEMPORARY": "N",
                "GENERATED": y_n(key.name.starts_with("SYS_C")), "SECONDARY": "N",
                "DROPPED": yes_no(table.original_name.is_some()), "VISIBILITY": "VISIBLE",
                "CONSTRAINT_INDEX": yes_no(key.kind.is_constraint()),
            }
        })
        .collect()
}

fn index_columns(table: &Table) -> Vec<ViewRow> {
    table
        .keys
        .iter()
        .flat_map(|key| {
            positioned(table, &key.columns).map(|(column, position)| {
                row! {
                    "INDEX_OWNER": &table.owner, "INDEX_NAME": &key.name, "COLUMN_NAME": column,
                    "COLUMN_POSITION": position, "DESCEND": "ASC",
                }
            })
        })
        .collect()
}

fn log_groups(table: &Table) -> Vec<ViewRow> {
    table
        .log_groups
        .iter()
        .map(|group| {
            let (kind, always) = match group.supplement {
                Some(Supplement::All) => ("ALL COLUMN LOGGING", true),
                Some(Supplement::PrimaryKey) => ("PRIMARY KEY LOGGING", true),
                Some(Supplement::Unique) => ("UNIQUE KEY LOGGING", false),
                Some(Supplement::ForeignKey) => ("FOREIGN KEY LOGGING", false),
                Some(Supplement::Minimal) | None => ("USER LOG GROUP", group.always),
            };
            row! {
                "LOG_GROUP_NAME": &group.name, "LOG_GROUP_TYPE": kind,
                "ALWAYS": if always { "ALWAYS" } else { "CONDITIONAL" },
                "GENERATED": generated(&group.name),
            }
        })
        .collect()
}

fn log_group_columns(table: &Table) -> Vec<ViewRow> {
    table
        .log_groups
        .iter()
        .flat_map(|group| {
            positioned(table, &group.columns).map(|(column, position)| {
                row! {
                    "LOG_GROUP_NAME": &group.name, "COLUMN_NAME": column, "POSITION": position,
                    "LOGGING_PROPERTY": "LOG",
                }
            })
        })
        .collect()
}
