//! `SQL_REDO` and `SQL_UNDO`.

use super::contents::{Knowledge, Mined};
use super::{NO_ROWID_IN_STMT, NO_SQL_DELIMITER};
use crate::engine::catalog::{Column, ColumnId, Table};
use crate::engine::storage::Row;
use crate::redo::{Body, LobCall, Piece, RowChange, RowId, Terms};
use crate::{Type, Value};

const LOB_VARIABLES: &str = "DECLARE \n loc_c CLOB; \n buf_c VARCHAR2(6168); \n loc_b BLOB; \n \
    buf_b RAW(6168); \n loc_nc NCLOB; \n buf_nc NVARCHAR2(6168); \n";
const EXTENDED_HEAD: &str = "DECLARE\n TempLob CLOB;\n buf_c   VARCHAR2(32767);\n Stmt    CLOB;\n\
    BEGIN\n DBMS_LOB.CreateTemporary(TempLob, FALSE);\n Stmt := ";

pub(super) struct Writer<'a> {
    mined: &'a Mined<'a>,
    out: &'a mut String,
    /// `a.` where the statement gives its table an alias.
    prefix: &'static str,
}

impl<'a> Writer<'a> {
    pub fn new(mined: &'a Mined<'a>, out: &'a mut String) -> Self {
        Self { mined, out, prefix: "" }
    }

    fn put<const N: usize>(&mut self, parts: [&str; N]) {
        for part in parts {
            self.out.push_str(part);
        }
    }

    fn end(&mut self) {
        if !self.mined.pass.has_option(NO_SQL_DELIMITER) {
            self.out.push(';');
        }
    }

    fn change(&self) -> &'a RowChange {
        self.mined.change().expect("only changes name a table")
    }

    /// The definition that gives the names; the columns are those of the change either way.
    fn table(&self) -> &'a Table {
        match self.mined.knowledge {
            Knowledge::Exact(table) => table,
            _ => &self.change().table,
        }
    }

    pub fn redo(mut self) {
        let text = match &self.mined.record.body {
            _ if self.mined.operation().0 == 255 => return self.put(["Unsupported"]),
            Body::Start { .. } => "set transaction read write",
            Body::Commit | Body::EmptyCommit => "commit",
            Body::Rollback | Body::PhantomRollback => "rollback",
            Body::Dictionary { .. } => {
                r#"update "SYS"."OBJ$" set "STATUS" = '1' where "OBJ#" = '18' and "STATUS" = '1'"#
            }
            Body::Ddl(ddl) => &ddl.text,
            Body::Change(change) => return self.piece(&change.piece),
            Body::Internal | Body::Missing => return,
        };
        self.put([text]);
        self.end();
    }

    pub fn undo(mut self) {
        let Some(change) = self.mined.change().filter(|change| !change.is_undo && change.table.is_minable()) else {
            return;
        };
        let scalars = |ids: &mut dyn Iterator<Item = ColumnId>| {
            ids.filter(|id| !change.table.column(*id).kind.is_large()).collect()
        };
        match &change.piece {
            Piece::Insert { row, .. } => {
                let columns = scalars(&mut change.table.data_columns().map(|column| column.id));
                self.delete(&Terms { row: row.clone(), columns });
            }
            Piece::Delete { filter } => self.insert(&filter.row),
            Piece::Update { set, filter } => {
                let old = Terms { row: filter.row.clone(), columns: scalars(&mut set.columns.iter().copied()) };
                self.update(&old, &Terms { row: set.row.clone(), columns: filter.columns.clone() });
            }
            _ => {}
        }
    }

    fn piece(&mut self, piece: &Piece) {
        let is_self_contained = self.mined.pass.has_option(NO_SQL_DELIMITER);
        match piece {
            Piece::Insert { row, .. } => self.insert(row),
            Piece::Update { set, filter } => self.update(set, filter),
            Piece::Delete { filter } => self.delete(filter),
            _ if !self.mined.is_decoded() => {}
            Piece::Locator { column, filter } if !is_self_contained => self.locator(*column, filter, ""),
            Piece::Lob { column, filter, call } if is_self_contained => {
                self.locator(*column, filter, " e_len NUMBER; \n");
                self.put(["\n\n"]);
                self.lob_call(*column, call);
                self.put(["\nEND;\n\n"]);
            }
            Piece::Lob { column, call, .. } => self.lob_call(*column, call),
            Piece::XmlBegin { column, filter } => self.xml_begin(self.table().column(*column), filter),
            Piece::XmlWrite { column, data } => self.xml_write(self.table().column(*column), data),
            Piece::ExtendedBegin { column, filter } => self.extended_begin(self.table().column(*column), filter),
            Piece::ExtendedWrite { column, data } => {
                let (buffer, quote) =
                    if self.table().column(*column).kind.is_national() { ("buf_nc", "''") } else { ("buf_c", "'") };
                self.put(["\n ", buffer, " := ", quote, data.as_str().unwrap_or_default(), quote]);
                self.put(["; \n DBMS_LOB.WriteAppend(TempLob, LENGTH(", buffer, "), ", buffer, "); \n "]);
            }
            Piece::ExtendedEnd => {
                self.put([" execute immediate Stmt using TempLob;\n DBMS_LOB.FreeTemporary(TempLob);\nEND;"])
            }
            Piece::Internal | Piece::Locator { .. } | Piece::XmlEnd { .. } => {}
        }
    }

    fn table_name(&mut self) {
        match self.mined.knowledge {
            Knowledge::Exact(table) | Knowledge::OtherVersion(table) => {
                self.put(["\"", &table.owner, "\".\"", &table.name, "\""])
            }
            Knowledge::Unknown => self.put(["\"UNKNOWN\".\"OBJ# ", &self.change().object.to_string(), "\""]),
        }
    }

    fn aliased_table_name(&mut self) {
        self.table_name();
        let needs_alias = |column: &Column| matches!(column.kind, Type::Xml { .. } | Type::Urowid);
        if self.mined.is_decoded() && self.table().data_columns().any(needs_alias) {
            self.put([" a"]);
            self.prefix = "a.";
        }
    }

    fn column_name(&mut self, column: &Column) {
        if self.mined.is_decoded() {
            return self.put([self.prefix, "\"", &column.name, "\""]);
        }
        let before =
            self.table().columns.iter().filter(|other| other.is_stored()).take_while(|other| other.id != column.id);
        self.put(["\"COL ", &(before.count() + 1).to_string(), "\""]);
    }

    fn insert(&mut self, row: &Row) {
        let is_decoded = self.mined.is_decoded();
        let is_listed = |column: &&Column| {
            column.is_stored() && (!is_decoded || column.is_declared() && !matches!(column.kind, Type::Xml { .. }))
        };
        let mut columns: Vec<_> = self.table().columns.iter().filter(is_listed).collect();
        // A stored row ends at its last value.
        while !is_decoded
            && columns.len() > 1
            && columns.pop_if(|last| last.logged(row).is_null() && !last.kind.is_large()).is_some()
        {}
        self.put(["insert into "]);
        self.table_name();
        for (index, column) in columns.iter().enumerate() {
            self.put([if index == 0 { "(" } else { "," }]);
            self.column_name(column);
        }
        for (index, column) in columns.iter().enumerate() {
            self.put([if index == 0 { ") values (" } else { "," }]);
            match column.kind {
                kind if kind.is_extended() && is_decoded => self.put(["LM_EMPTY_STRING"]),
                kind if kind.is_large() => self.value(column, &Value::Raw([].into())),
                _ => self.value(column, column.logged(row)),
            }
        }
        self.put([")"]);
        self.end();
    }

    fn columns_of<'t>(&self, terms: &'t Terms) -> impl Iterator<Item = &'a Column> + use<'a, 't> {
        self.table().columns.iter().filter(|column| terms.columns.contains(&column.id))
    }

    fn update(&mut self, set: &Terms, filter: &Terms) {
        if set.columns.is_empty() {
            return;
        }
        self.put(["update "]);
        self.aliased_table_name();
        for (index, column) in self.columns_of(set).enumerate() {
            self.put([if index == 0 { " set " } else { ", " }]);
            self.column_name(column);
            self.put([" = "]);
            self.value(column, column.logged(&set.row));
        }
        self.filter(filter, !self.mined.pass.has_option(NO_ROWID_IN_STMT));
        self.end();
    }

    fn delete(&mut self, filter: &Terms) {
        self.put(["delete from "]);
        self.aliased_table_name();
        self.filter(filter, self.change().is_undo || !self.mined.pass.has_option(NO_ROWID_IN_STMT));
        self.end();
    }

    fn filter(&mut self, terms: &Terms, wants_row_id: bool) {
        let mut joint = " where ";
        for column in self.columns_of(terms) {
            self.put([std::mem::replace(&mut joint, " and ")]);
            self.column_name(column);
            match column.logged(&terms.row) {
                Value::Null => self.put([" IS NULL"]),
                value => {
                    self.put([" = "]);
                    self.value(column, value);
                }
            }
        }
        if wants_row_id && let row_id @ RowId { slot: Some(_), .. } = self.change().row_id {
            self.put([joint, self.prefix, "ROWID = '", &row_id.to_string(), "'"]);
        }
    }

    fn quoted(&mut self, text: &str) {
        self.out.push('\'');
        for (index, part) in text.split('\'').enumerate() {
            self.put([if index == 0 { "" } else { "''" }, part]);
        }
        self.out.push('\'');
    }

    fn hex(&mut self, bytes: &[u8]) {
        self.put(["HEXTORAW('", &const_hex::encode(bytes), "')"]);
    }

    fn unistr(&mut self, text: &str) {
        let letters: Vec<_> = text.chars().collect();
        for (index, run) in letters.chunks(500).enumerate() {
            let escaped = String::from_iter(run)
                .encode_utf16()
                .map(|unit| match u8::try_from(unit) {
                    Ok(b'\\') => "\\\\".into(),
                    Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
                    _ => format!("\\{unit:04X}"),
                })
                .collect::<String>();
            self.put([if index == 0 { "UNISTR(" } else { " || UNISTR(" }]);
            self.quoted(&escaped);
            self.put([")"]);
        }
    }

    fn value(&mut self, column: &Column, value: &Value) {
        let (pass, kind) = (self.mined.pass, column.kind);
        let function = match value {
            Value::Null => return self.put(["NULL"]),
            _ if !self.mined.is_decoded() => {
                return self.hex(&value.stored_bytes(kind, pass.nls.charset));
            }
            _ if kind == Type::Urowid => return self.put(["Unsupported Type"]),
            _ if kind.is_lob() && value.length() == 0 => {
                return self.put([if kind == Type::Blob { "EMPTY_BLOB()" } else { "EMPTY_CLOB()" }]);
            }
            Value::Text(text) if matches!(kind, Type::Xml { .. }) => {
                return self.put(["XMLType('", &text.replace('\'', "''"), "')"]);
            }
            Value::Text(text) if kind.is_national() => return self.unistr(text),
            Value::Text(text) if kind.is_extended() && pass.unescaped_quotes => {
                return self.put(["'", text, "'"]);
            }
            Value::Text(text) => return self.quoted(text),
            Value::Raw(bytes) | Value::Fragment(bytes) => return self.hex(bytes),
            Value::Number(_) | Value::Float(_) | Value::Double(_) => "",
            Value::Date(_) => "TO_DATE(",
            Value::Timestamp(_) => "TO_TIMESTAMP(",
            Value::Zoned(..) | Value::Local(_) => "TO_TIMESTAMP_TZ(",
            Value::Months(_) => "TO_YMINTERVAL(",
            Value::Span(_) => "TO_DSINTERVAL(",
        };
        self.put([function, "'"]);
        pass.nls.write(self.out, value, kind, None);
        if kind == Type::Date {
            self.put(["', '", &pass.nls.date.text]);
        }
        self.put([if function.is_empty() { "'" } else { "')" }]);
    }

    fn lob_suffix(&self, column: ColumnId) -> &'static str {
        match self.table().column(column).kind {
            Type::Blob => "b",
            Type::Nclob => "nc",
            _ => "c",
        }
    }

    fn locator(&mut self, column: ColumnId, filter: &Terms, more_variables: &str) {
        self.put([
            LOB_VARIABLES,
            more_variables,
            "BEGIN\n select \"",
            &self.table().column(column).name,
            "\" into loc_",
            self.lob_suffix(column),
            " from ",
        ]);
        self.table_name();
        self.filter(filter, false);
        self.put([" for update;"]);
    }

    fn lob_call(&mut self, column: ColumnId, call: &LobCall) {
        let suffix = self.lob_suffix(column);
        let text = match call {
            LobCall::Write { offset, data } => {
                self.put([" buf_", suffix, " := "]);
                match data {
                    Value::Text(text) => self.quoted(text),
                    _ => self.hex(&data.bytes().unwrap_or_default()),
                }
                format!("; \n  dbms_lob.write(loc_{suffix}, {}, {offset}, buf_{suffix});", data.length())
            }
            LobCall::Trim(length) => format!("  dbms_lob.trim(loc_{suffix}, {length});"),
            LobCall::Erase { amount, offset } => {
                format!("  e_len :=  {amount};\n  dbms_lob.erase(loc_{suffix}, e_len, {offset});")
            }
        };
        self.put([&text]);
    }

    fn xml_begin(&mut self, column: &Column, filter: &Terms) {
        if column.kind == (Type::Xml { as_clob: true }) {
            self.put(["update "]);
            self.aliased_table_name();
            self.put([" set a.\"", &column.name, "\" = XMLType(:1) "]);
            self.filter(filter, false);
            self.end();
        } else {
            self.put(["XML DOC BEGIN:  select \"", &column.name, "\" from "]);
            self.table_name();
            self.filter(filter, false);
        }
    }

    fn xml_write(&mut self, column: &Column, data: &Value) {
        match data {
            Value::Text(text) if column.kind == (Type::Xml { as_clob: true }) => self.put([text]),
            Value::Text(text) => self.put(["XML_REDO := '", text, "'\n amount: ", &text.len().to_string()]),
            // The closing quote is missing on a real database too.
            _ => self.put([
                "XML_REDO := HEXTORAW('",
                &data.text().unwrap_or_default(),
                ")\n amount: ",
                &data.length().to_string(),
            ]),
        }
    }

    fn extended_begin(&mut self, column: &Column, filter: &Terms) {
        self.put(["update "]);
        self.table_name();
        self.put([" set \"", &column.name, "\" = :", &column.name]);
        self.filter(filter, false);
        let statement = std::mem::take(self.out) + ";";
        self.put([EXTENDED_HEAD]);
        self.quoted(&statement);
        self.put([";"]);
    }
}
