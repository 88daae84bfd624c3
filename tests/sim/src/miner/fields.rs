//! The columns of `V$LOGMNR_CONTENTS`.

use super::NO_SQL_DELIMITER;
use super::contents::{Knowledge, Mined};
use crate::engine::catalog::Table;
use crate::redo::{Address, Body, LobCall, Piece, RowChange, RowId, Xid};
use crate::{Type, Value};

pub(super) type Field = fn(&Mined) -> Value;

pub(super) fn find(column: &str) -> Field {
    match column {
        "SCN" => |row| row.record.stamp.scn.into(),
        "COMMIT_SCN" | "CSCN" => |row| matches!(row.record.body, Body::Commit).then_some(row.record.stamp.scn).into(),
        "TIMESTAMP" => |row| row.record.stamp.time.into(),
        "XID" | "PXID" => |row| row.xid().bytes()[..].into(),
        "XIDUSN" | "PXIDUSN" => |row| row.xid().segment.into(),
        "XIDSLT" | "PXIDSLT" => |row| row.xid().slot.into(),
        "XIDSQN" | "PXIDSQN" => |row| row.xid().sequence.into(),
        "OPERATION_CODE" => |row| row.operation().0.into(),
        "OPERATION" => |row| row.operation().1.into(),
        "ROLLBACK" => |row| u8::from(row.change().is_some_and(|change| change.is_undo)).into(),
        "SEG_OWNER" => |row| row.owner(),
        "TABLE_NAME" => |row| row.table_name(),
        "SEG_NAME" => |row| row.segment_name(),
        "SEG_TYPE" => |row| if row.table().is_some() { 2 } else { 0 }.into(),
        "SEG_TYPE_NAME" => |row| row.table().map(|_| "TABLE").into(),
        "TABLE_SPACE" => |row| row.change().map(|_| "USERS").into(),
        "ROW_ID" => |row| row.row_id().into(),
        "USERNAME" => |row| {
            if row.has_seen_start() { (&row.record.origin.user).into() } else { "UNKNOWN".into() }
        },
        "THREAD#" => |row| if matches!(row.record.body, Body::EmptyCommit) { 0 } else { row.record.thread }.into(),
        "SEQUENCE#" => |_| 1.into(),
        "RS_ID" => |row| row.address().text(),
        "RBASQN" => |row| row.address().sequence.into(),
        "RBABLK" => |row| row.address().block.into(),
        "RBABYTE" => |row| row.address().offset.into(),
        "SSN" => |row| row.address().ordinal.into(),
        "DATA_OBJ#" => |row| row.object().into(),
        "DATA_OBJV#" => |row| row.table().map_or(0, |table| table.version).into(),
        "DATA_OBJD#" => |row| row.change().map_or(0, |change| change.row_id.data_object).into(),
        "SQL_REDO" => |row| row.redo.clone(),
        "SQL_UNDO" => |row| row.undo.clone(),
        "CSF" => |row| u8::from(row.is_continued).into(),
        "STATUS" => |row| row.status().0.into(),
        "INFO" => |row| row.status().1.into(),
        "EDITION_NAME" => |row| match &row.record.body {
            Body::Ddl(ddl) => (&ddl.edition).into(),
            _ => Value::Null,
        },
        "SRC_CON_ID" => |row| row.container().filter(|_| row.pass.has_dictionary()).map(|(id, ..)| *id).into(),
        "SRC_CON_NAME" => |row| {
            row.container().filter(|(id, ..)| *id > 0 && row.pass.has_dictionary()).map(|(_, name, _)| name).into()
        },
        "SRC_CON_UID" | "SRC_CON_DBID" => |row| row.container().map(|(.., uid)| *uid).into(),
        "CON_ID" => |row| row.pass.own_container.into(),
        _ => |_| Value::Null,
    }
}

impl Mined<'_> {
    pub fn change(&self) -> Option<&RowChange> {
        match &self.record.body {
            Body::Change(change) => Some(change),
            _ => None,
        }
    }

    fn table(&self) -> Option<&Table> {
        match &self.record.body {
            Body::Change(change) => Some(&change.table),
            Body::Ddl(ddl) => ddl.table.as_deref(),
            _ => None,
        }
    }

    fn container(&self) -> Option<&(u32, crate::sql::Name, u32)> {
        (!matches!(self.record.body, Body::Missing)).then(|| &self.pass.containers[self.record.origin.container])
    }

    fn has_seen_start(&self) -> bool {
        self.record.origin.began.scn >= self.pass.window.range.start
    }

    /// Undo does not name its transaction's sequence, so LogMiner needs to have read the start.
    fn xid(&self) -> Xid {
        let xid = self.record.origin.xid;
        let is_undo = matches!(self.record.body, Body::Rollback) || self.change().is_some_and(|change| change.is_undo);
        if self.record.partial_xid || is_undo && !self.has_seen_start() {
            Xid { sequence: u32::MAX, ..xid }
        } else {
            xid
        }
    }

    fn address(&self) -> Address {
        if matches!(self.record.body, Body::PhantomRollback) { Address::default() } else { self.record.address }
    }

    fn row_id(&self) -> String {
        match &self.record.body {
            Body::Change(change) => change.row_id.to_string(),
            Body::Ddl(_) => "AAAAAAAAAAAAAAAAAB".into(),
            _ => RowId::PLACEHOLDER.to_string(),
        }
    }

    fn object(&self) -> u32 {
        match &self.record.body {
            Body::Change(change) => change.object,
            Body::Dictionary { .. } => 18,
            _ => self.table().map_or(0, |table| table.object),
        }
    }

    /// A dropped partition of a table that still exists has no name at all.
    fn is_nameless(&self) -> bool {
        self.pass.has_dictionary() && self.table().is_some_and(|table| table.partition_column.is_some())
    }

    fn owner(&self) -> Value {
        match (&self.record.body, self.knowledge) {
            (_, Knowledge::Exact(table) | Knowledge::OtherVersion(table)) => (&table.owner).into(),
            (Body::Change(_), _) if !self.is_nameless() => "UNKNOWN".into(),
            (Body::Ddl(ddl), _) => (&*ddl.owner).into(),
            (Body::Dictionary { .. }, _) => "SYS".into(),
            _ => Value::Null,
        }
    }

    fn table_name(&self) -> Value {
        match (&self.record.body, self.knowledge) {
            (_, Knowledge::Exact(table) | Knowledge::OtherVersion(table)) => (&table.name).into(),
            (Body::Change(change), _) if !self.is_nameless() => format!("OBJ# {}", change.object).into(),
            (Body::Ddl(ddl), _) => ddl.table.as_ref().map(|table| &table.name).into(),
            (Body::Dictionary { .. }, _) => "OBJ$".into(),
            _ => Value::Null,
        }
    }

    fn segment_name(&self) -> Value {
        let partition = self.change().and_then(|change| {
            change.table.segments.iter().find(|segment| segment.object == change.object)?.partition.as_ref()
        });
        match (self.table_name(), partition) {
            (Value::Text(table), Some(partition)) => format!("{table},{partition}").into(),
            (name, _) => name,
        }
    }

    pub fn is_decoded(&self) -> bool {
        matches!(self.knowledge, Knowledge::Exact(_))
    }

    pub fn operation(&self) -> (u8, &'static str) {
        let change = match &self.record.body {
            Body::Start { .. } => return (6, "START"),
            Body::Commit | Body::EmptyCommit => return (7, "COMMIT"),
            Body::Rollback | Body::PhantomRollback => return (36, "ROLLBACK"),
            Body::Internal => return (0, "INTERNAL"),
            Body::Dictionary { is_supported: true } => return (3, "UPDATE"),
            Body::Dictionary { .. } => return (255, "UNSUPPORTED"),
            Body::Missing => return (34, "MISSING_SCN"),
            Body::Ddl(_) => return (5, "DDL"),
            Body::Change(change) => change,
        };
        match &change.piece {
            Piece::Internal => (0, "INTERNAL"),
            _ if !change.table.is_minable() => (255, "UNSUPPORTED"),
            Piece::Insert { is_direct: true, .. } => (1, "DIRECT INSERT"),
            Piece::Insert { .. } => (1, "INSERT"),
            Piece::Delete { .. } => (2, "DELETE"),
            Piece::Update { .. } => (3, "UPDATE"),
            Piece::Locator { .. } if self.pass.has_option(NO_SQL_DELIMITER) || !self.is_decoded() => (9, "INTERNAL"),
            Piece::Locator { .. } => (9, "SEL_LOB_LOCATOR"),
            Piece::Lob { call: LobCall::Write { .. }, .. } => (10, "LOB_WRITE"),
            Piece::Lob { call: LobCall::Trim(_), .. } => (11, "LOB_TRIM"),
            Piece::Lob { .. } => (29, "LOB_ERASE"),
            Piece::XmlBegin { .. } => (68, "XML DOC BEGIN"),
            Piece::XmlWrite { .. } => (70, "XML DOC WRITE"),
            Piece::XmlEnd { .. } => (71, "XML DOC END"),
            Piece::ExtendedBegin { .. } => (91, "32K_BEGIN"),
            Piece::ExtendedWrite { .. } => (92, "32K_WRITE"),
            Piece::ExtendedEnd => (93, "32K_END"),
        }
    }

    /// `STATUS` and `INFO`.
    fn status(&self) -> (u16, &'static str) {
        let change = match &self.record.body {
            Body::Start { is_ddl: true } => return (0, " DDL"),
            Body::Dictionary { is_supported: false } => return (2, ""),
            Body::Missing => return (1291, "Missing log file(s)"),
            Body::Ddl(ddl) if ddl.is_internal => return (0, "INTERNAL DDL (PlSql=0 RecDep=1)"),
            Body::Ddl(_) => return (0, "USER DDL (PlSql=0 RecDep=0)"),
            Body::Change(change) => change,
            _ => return (0, ""),
        };
        let is_clob = |column: &usize| change.table.column(*column).kind == Type::Xml { as_clob: true };
        match (&change.piece, self.knowledge) {
            (Piece::Internal, _) => (0, ""),
            _ if !change.table.is_minable() => (2, ""),
            (_, Knowledge::Unknown) => (2, "Dictionary Mismatch"),
            (_, Knowledge::OtherVersion(_)) => (2, "Dictionary Version Mismatch"),
            _ if !change.has_supplemental_data => (3, "no supplemental log data found"),
            (Piece::Update { set, .. }, _) if set.columns.iter().any(|id| change.table.column(*id).kind.is_long()) => {
                (2, "")
            }
            (Piece::Locator { .. }, _) if self.pass.has_option(NO_SQL_DELIMITER) => (0, ""),
            (Piece::Locator { .. } | Piece::Lob { .. }, _) => (2, "LOB sql_redo not re-executable"),
            (Piece::XmlEnd { column }, _) if is_clob(column) => (5, ""),
            (Piece::XmlBegin { column, .. } | Piece::XmlWrite { column, .. }, _) if is_clob(column) => {
                (5, "XML sql_redo needs assembly")
            }
            (Piece::XmlBegin { .. } | Piece::XmlWrite { .. }, _) => (2, "XML sql_redo not re-executable"),
            _ => (0, ""),
        }
    }
}
