//! A table of ten columns, whose rows follow from their keys: 1, 2, 3 and so on.

use redotap_sim::Number;

use crate::proxy::{Query, Rows, put_bytes, put_null, put_number};

pub const DDL: &str = "CREATE TABLE LOADED (ID NUMBER(10) PRIMARY KEY, ORDER_ID NUMBER(10), DISTRICT NUMBER(2), \
    WAREHOUSE NUMBER(4), LINE NUMBER(2), ITEM NUMBER(6), DELIVERED DATE, QUANTITY NUMBER(2), AMOUNT NUMBER(6,2), INFO CHAR(24))";

/// If the query reads a range of the table's rows, or looks for the key at which one ends.
pub fn rows(query: &Query, count: u64) -> Option<Rows<'static>> {
    query.sql.contains(r#""LOADED" AS OF SCN"#).then_some(())?;
    let after = query.bound_after(r#""ID" > TO_NUMBER("#).unwrap_or(0);
    let through = query.bound_after(r#""ID" <= TO_NUMBER("#).unwrap_or(count);
    let (offset, has_values) = (query.bound_after(" OFFSET "), query.sql.contains(r#""INFO""#));
    let mut keys = (after + 1 + offset.unwrap_or(0)..=through).take(offset.map_or(usize::MAX, |_| 1));
    Some(Box::new(move |out| keys.next().map(|key| put_row(key, has_values, out)).is_some()))
}

fn put_row(key: u64, has_values: bool, out: &mut Vec<u8>) {
    put_bytes(format!("AAAR3sAAM{:06X}{:03}", key / 60, key % 60).as_bytes(), out);
    put_number(i128::from(key).into(), out);
    if !has_values {
        return;
    }
    let mut random = fastrand::Rng::with_seed(key);
    for highest in [9_999_999, 10, 100, 15, 100_000] {
        put_number(random.i128(1..=highest).into(), out);
    }
    let [month, day, hour, minute, second] = [1..13, 1..29, 0..24, 0..60, 0..60].map(|range| random.u8(range));
    match random.bool() {
        true => put_bytes(format!(" 2025-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}").as_bytes(), out),
        false => put_null(out),
    }
    put_number(random.i128(1..=10).into(), out);
    put_number(Number::parse(&format!("{}e-2", random.u32(..1_000_000))).expect("a number"), out);
    put_bytes(&[(); 24].map(|()| random.u8(b'a'..=b'z')), out);
}
