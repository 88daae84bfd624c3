//! Reads a table's rows as of an SCN, into the same canonical values that the redo gives.

use super::{Record, Session, Sql, quote};
use crate::error::{Result, Stage};
use crate::model::time::Moment;
use crate::model::{Cell, Change, Image, RowId, Scn};
use crate::redo::{MAX_VALUE_BYTES, Shape, from_text, render};
use crate::schema::ColumnType;

/// Each of these may hold megabytes.
const FETCH_LARGE_ROWS: u32 = 8;

/// How many rows to ask `RowQuery::find` for at once.
pub fn keys_per_query(shape: &Shape) -> usize {
    if shape.has_large { FETCH_LARGE_ROWS as usize } else { 256 }
}

#[derive(Clone, Copy)]
pub struct RowQuery<'a> {
    pub shape: &'a Shape,
    /// The other columns come back as missing.
    pub columns: &'a [usize],
    pub scn: Scn,
}

/// The keys after one and up to another. Either end may be open.
#[derive(Clone, Copy)]
pub struct KeyRange<'a> {
    pub after: Option<Image<'a>>,
    pub through: Option<Image<'a>>,
}

#[derive(Default)]
pub struct Rows {
    cells: Vec<Cell>,
    bytes: Vec<u8>,
    row_ids: Vec<RowId>,
}

impl Rows {
    pub const BATCH_BYTES: usize = 128 << 10;

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Image<'_>, RowId)> {
        let images = self.cells.chunks(self.cells.len().checked_div(self.row_ids.len()).unwrap_or(1));
        images.map(|cells| Image { cells, bytes: &self.bytes }).zip(self.row_ids.iter().copied())
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.cells[..]) + size_of_val(&self.row_ids[..])
    }
}

impl RowQuery<'_> {
    /// The rows that have these keys, or these ROWIDs in a table without a key. At most 512.
    pub fn find(&self, session: &dyn Session, wanted: &[(Image, RowId)]) -> Result<Rows> {
        // Lists of a few fixed lengths keep Oracle from parsing a statement for each length.
        let padded = wanted.iter().cycle().take(wanted.len().next_power_of_two());
        let (sql, key) = (self.select().then(" WHERE "), &self.shape.key);
        let sql = if key.is_empty() {
            sql.then("ROWID IN (").each(padded, ", ", |sql, (_, row_id)| sql.bind(row_id.to_string()))
        } else if wanted.iter().all(|(row, _)| key.iter().all(|&at| row.value(at).is_some())) {
            self.key_names(sql.then("(")).then(") IN (").each(padded, ", ", |sql, (row, _)| {
                sql.then("(").each(key, ", ", |sql, &at| bind_value(sql, self.shape, *row, at)).then(")")
            })
        } else {
            sql.then("(").each(padded, " OR ", |sql, (row, _)| {
                sql.each(key, " AND ", |sql, &at| self.compare(sql, at, "=", *row))
            })
        };
        let mut rows = Rows::default();
        session.query(&sql.then(")"), &mut |record| self.read(record, &mut rows)).map(|()| self.masked(rows))
    }

    /// Gives the rows of a range in the order of their keys, or without one the whole table in any order.
    /// The last batch may be empty.
    pub fn scan(
        &self,
        session: &dyn Session,
        range: Option<KeyRange>,
        mut give: impl FnMut(Rows) -> Result<()>,
    ) -> Result<()> {
        let sql = range.into_iter().fold(self.select(), |sql, range| self.within(sql, range));
        let mut rows = Rows::default();
        session.query(&if sql.fetch_rows.is_some() { sql } else { sql.bulk() }, &mut |record| {
            self.read(record, &mut rows)?;
            if rows.bytes() < Rows::BATCH_BYTES { Ok(()) } else { give(self.masked(std::mem::take(&mut rows))) }
        })?;
        give(self.masked(rows))
    }

    /// The key that lies so many rows after another, if the table has that many.
    pub fn key_after(&self, session: &dyn Session, after: Option<Image>, rows: u64) -> Result<Option<Change>> {
        let query = Self { columns: &self.shape.key, ..*self };
        let sql = query.within(query.select(), KeyRange { after, through: None });
        let (sql, mut found) =
            (sql.then(" OFFSET ").bind(rows - 1).then(" ROWS FETCH NEXT 1 ROWS ONLY"), Rows::default());
        session.query(&sql, &mut |record| query.read(record, &mut found))?;
        Ok(found.iter().next().map(|(row, _)| Change::holding(row, self.shape.key.iter().copied())))
    }

    fn masked(&self, rows: Rows) -> Rows {
        if self.shape.masks.is_empty() {
            return rows;
        }
        let (mut cells, mut bytes) = (vec![], vec![]);
        rows.iter().for_each(|(row, _)| self.shape.conceal(row, &mut cells, &mut bytes));
        Rows { cells, bytes, ..rows }
    }

    fn select(&self) -> Sql {
        let (table, kinds) = (&self.shape.table, self.columns.iter().map(|&at| &self.shape.column(at).kind));
        let items = self.columns.iter().zip(kinds.clone()).map(|(&at, kind)| select_item(&self.name(at), kind));
        let row_id = if table.index_organized { "NULL" } else { "ROWIDTOCHAR(ROWID)" };
        let sql = Sql::new(format!("SELECT {row_id}, ")).each(items, ", ", |sql, item| sql.then(&item));
        let sql = sql.then(&format!(" FROM {}.{} AS OF SCN ", quote(&table.name.owner), quote(&table.name.name)));
        let fetch_rows = kinds.into_iter().any(|kind| kind.is_large() || kind.is_long()).then_some(FETCH_LARGE_ROWS);
        Sql { fetch_rows, ..sql.bind(self.scn) }
    }

    fn within(&self, sql: Sql, range: KeyRange) -> Sql {
        let ends = [(range.after, [">=", ">", ">"]), (range.through, ["<=", "<", "<="])];
        let (key, mut sql) = (&self.shape.key, sql.then(" WHERE 1 = 1"));
        for (end, [leading, inner, last]) in ends.into_iter().filter_map(|(end, operators)| Some((end?, operators))) {
            // The first comparison follows from the others, but only it bounds the scan of the index.
            sql = self.compare(sql.then(" AND "), key[0], leading, end).then(" AND (");
            sql = sql.each(0..key.len(), " OR ", |sql, depth| {
                let operator = |part| {
                    if part < depth {
                        "="
                    } else if part + 1 < key.len() {
                        inner
                    } else {
                        last
                    }
                };
                sql.each(0..=depth, " AND ", |sql, part| self.compare(sql, key[part], operator(part), end))
            });
            sql = sql.then(")");
        }
        self.key_names(sql.then(" ORDER BY "))
    }

    fn compare(&self, sql: Sql, at: usize, operator: &str, row: Image) -> Sql {
        match row.value(at) {
            Some(_) => bind_value(sql.then(&format!("{} {operator} ", self.name(at))), self.shape, row, at),
            None => sql.then(&self.name(at)).then(" IS NULL"),
        }
    }

    fn key_names(&self, sql: Sql) -> Sql {
        sql.each(&self.shape.key, ", ", |sql, &at| sql.then(&self.name(at)))
    }

    fn name(&self, at: usize) -> String {
        quote(&self.shape.column(at).name)
    }

    #[inline]
    fn read(&self, record: &Record, rows: &mut Rows) -> Result<()> {
        let (first, mut item) = (rows.cells.len(), 1);
        rows.row_ids.push(RowId::parse(record.bytes(0)));
        rows.cells.resize(first + self.shape.table.columns.len(), Cell::Missing);
        for &at in self.columns {
            let (column, value, start) = (self.shape.column(at), record.bytes(item), rows.bytes.len() as u32);
            let is_large = column.kind.is_large();
            item += 1 + usize::from(is_large);
            let is_null = if is_large { record.is(item - 1, "1") } else { value.is_empty() };
            rows.cells[first + at] = if is_null {
                Cell::Null
            } else if value.len() > MAX_VALUE_BYTES {
                Cell::Oversize
            } else {
                let kind = if column.kind.is_binary() { &ColumnType::Long } else { &column.kind }; // not in hex here
                from_text(kind, value, &mut rows.bytes).ok_or_else(|| {
                    Stage::Oracle.stop(format!("the value of column {} cannot be read as {}", column.name, column.kind))
                })?;
                Cell::Value { start, end: rows.bytes.len() as u32 }
            };
        }
        Ok(())
    }
}

/// An empty LOB is fetched as NULL, so a second item tells the two apart.
fn select_item(name: &str, kind: &ColumnType) -> String {
    let is_null = format!("CASE WHEN {name} IS NULL THEN 1 END");
    match kind {
        ColumnType::Xml => format!("XMLSERIALIZE(CONTENT {name} AS CLOB), {is_null}"),
        kind if kind.is_large() => format!("{name}, {is_null}"),
        ColumnType::Decimal { .. }
        | ColumnType::Text { .. }
        | ColumnType::Raw(_)
        | ColumnType::Long
        | ColumnType::LongRaw => name.into(),
        // The driver fetches a FLOAT of low precision as a binary number; arithmetic makes it a NUMBER.
        ColumnType::Number => format!("{name} + 0"),
        ColumnType::RowId => format!("ROWIDTOCHAR({name})"),
        _ => format!("TO_CHAR({name})"),
    }
}

fn bind_value(sql: Sql, shape: &Shape, image: Image, at: usize) -> Sql {
    match as_text(&shape.column(at).kind, image.value(at).unwrap_or_default()) {
        (Some(function), text) => sql.then(function).then("(").bind(text).then(")"),
        (None, text) => sql.bind(text),
    }
}

/// A canonical value as text, and the function that gives it its type under our session settings.
pub fn as_text(kind: &ColumnType, value: &[u8]) -> (Option<&'static str>, String) {
    let mut text = render(kind, value).into_owned();
    let function = match kind {
        ColumnType::Number | ColumnType::Decimal { .. } => "TO_NUMBER",
        ColumnType::BinaryFloat => "TO_BINARY_FLOAT",
        ColumnType::BinaryDouble => "TO_BINARY_DOUBLE",
        ColumnType::Date => "TO_DATE",
        ColumnType::Timestamp(_) => "TO_TIMESTAMP",
        ColumnType::TimestampTz(_) | ColumnType::TimestampLtz(_) => "TO_TIMESTAMP_TZ",
        ColumnType::IntervalYm => "TO_YMINTERVAL",
        ColumnType::IntervalDs => "TO_DSINTERVAL",
        ColumnType::Raw(_) => "HEXTORAW",
        ColumnType::Text { national: true, .. } => "TO_NCHAR",
        _ => return (None, text),
    };
    if *kind == ColumnType::IntervalYm {
        text = text.replace(['P', 'M'], "").replace('Y', "-");
    } else if *kind == ColumnType::IntervalDs {
        text = text.replace(['P', 'T', 'S'], "").replace('D', " ").replace(['H', 'M'], ":");
    } else if let Some((moment, zone)) = Moment::parse(text.as_bytes()).filter(|_| function != "TO_NCHAR") {
        let seconds = Moment { nanosecond: 0, ..moment }.to_string().replace('T', " ");
        let zone = String::from_utf8_lossy(zone).replace('Z', "+00:00");
        text = if *kind == ColumnType::Date {
            seconds
        } else {
            format!("{seconds}.{:09} {zone}", moment.nanosecond).trim_end().into()
        };
    }
    (Some(function), text)
}
