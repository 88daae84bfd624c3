//! Values as SQL, in printable ASCII with no `&`, so that no client reads anything into them.

use crate::oracle::as_text;
use crate::schema::ColumnType;

/// With five bytes for an escape, a piece stays within a literal and within a line of SQL*Plus.
const PIECE_CHARACTERS: usize = 100;
const MAX_RAW_BYTES: usize = 2000;

/// The pieces of an expression, between which a line may end. The error says why there is none.
pub fn literal(kind: &ColumnType, value: &[u8]) -> Result<Vec<String>, &'static str> {
    Ok(vec![match kind {
        ColumnType::Number | ColumnType::Decimal { .. } | ColumnType::Boolean => as_text(kind, value).1,
        ColumnType::Blob if value.is_empty() => "EMPTY_BLOB()".into(),
        _ if kind.is_binary() && value.len() > MAX_RAW_BYTES => {
            return Err("SQL has no literal for more than 2000 bytes");
        }
        _ if kind.is_binary() => format!("HEXTORAW('{}')", const_hex::encode(value)),
        _ if kind.is_text() => return Ok(text(kind, str::from_utf8(value).map_err(|_| "it is not valid text")?)),
        _ => match as_text(kind, value) {
            (function, text) if text.chars().all(is_plain) => {
                format!("{}({})", function.unwrap_or_default(), quoted(&text))
            }
            _ => return Err("it is not valid for its type"),
        },
    }])
}

fn text(kind: &ColumnType, text: &str) -> Vec<String> {
    let is_national = matches!(kind, ColumnType::Text { national: true, .. } | ColumnType::NClob);
    let characters = Vec::from_iter(text.chars());
    let piece = |piece: &[char]| match String::from_iter(piece) {
        plain if plain.chars().all(is_plain) => quoted(&plain),
        other if is_national => unistr(&other),
        other => format!("TO_CHAR({})", unistr(&other)),
    };
    let mut pieces = Vec::from_iter(characters.chunks(PIECE_CHARACTERS).map(piece));
    let Some((first, rest)) = pieces.split_first_mut() else { return vec!["EMPTY_CLOB()".into()] };
    rest.iter_mut().for_each(|piece| piece.insert_str(0, " || "));
    // Joined to a LOB, the rest is not bound by the length of a string.
    if !rest.is_empty() && !matches!(kind, ColumnType::Text { .. }) {
        *first = format!("TO_{}CLOB({first})", if is_national { "N" } else { "" });
    }
    if *kind == ColumnType::Xml {
        first.insert_str(0, "XMLTYPE(");
        pieces.push(")".into());
    }
    pieces
}

fn is_plain(character: char) -> bool {
    matches!(character, ' '..='~') && character != '&'
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn unistr(text: &str) -> String {
    let escape = |unit: u16| match char::from_u32(unit.into()).filter(|&it| is_plain(it) && it != '\\') {
        Some(plain) => plain.to_string(),
        None => format!("\\{unit:04X}"),
    };
    format!("UNISTR({})", quoted(&String::from_iter(text.encode_utf16().map(escape))))
}
