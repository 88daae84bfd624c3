//! Cuts a statement into tokens.

use super::Name;
use crate::error::{Result, fail};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// In upper case.
    Word(Name),
    Quoted(Name),
    Text(String),
    Number(String),
    /// The position among the statement's binds.
    Bind(usize),
    Symbol(&'static str),
}

const SYMBOLS: [&str; 19] =
    ["<=", ">=", "<>", "!=", "||", "=>", ":=", "(", ")", ",", ".", ";", "=", "<", ">", "+", "-", "*", "/"];

fn word_length(text: &str) -> usize {
    text.find(|letter: char| !letter.is_alphanumeric() && !"_$#".contains(letter)).unwrap_or(text.len())
}

fn number_length(text: &str) -> usize {
    let digits =
        |from: usize| from + text[from..].bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
    let plain = digits(0);
    match text.as_bytes()[plain..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(plain + 2),
        [b'e' | b'E', b'0'..=b'9', ..] => digits(plain + 1),
        _ => plain,
    }
}

/// The value and the length of the string literal that `text` starts with.
fn string(text: &str) -> Option<(String, usize)> {
    let open = text.find('\'')? + 1;
    if text[..open].contains(['q', 'Q']) {
        let opener = text[open..].chars().next()?;
        let closer = "[{(<".find(opener).map_or(opener, |index| char::from(b"]})>"[index]));
        let start = open + opener.len_utf8();
        let end = start + text[start..].find(&format!("{closer}'"))?;
        return Some((text[start..end].into(), end + closer.len_utf8() + 1));
    }
    let mut end = open;
    loop {
        end += text[end..].find('\'')? + 1;
        if !text[end..].starts_with('\'') {
            return Some((text[open..end - 1].replace("''", "'"), end));
        }
        end += 1;
    }
}

/// Each token with the byte at which it starts.
pub(super) fn tokenize(sql: &str) -> Result<Vec<(Token, usize)>> {
    let mut tokens = Vec::new();
    let mut binds = 0;
    let mut rest = sql.trim_start();
    while let Some(first) = rest.chars().next() {
        if let Some(end) =
            [("--", "\n"), ("/*", "*/")].iter().find_map(|(open, end)| rest.starts_with(open).then_some(end))
        {
            rest = rest.split_once(end).map_or("", |(_, after)| after).trim_start();
            continue;
        }
        let word = &rest[..word_length(rest)];
        let is_prefix = ["", "N", "Q", "NQ"].iter().any(|prefix| word.eq_ignore_ascii_case(prefix));
        let (token, length) = if is_prefix && rest[word.len()..].starts_with('\'') {
            let Some((text, length)) = string(rest) else {
                return fail(1756, "quoted string not properly terminated");
            };
            (Token::Text(text), length)
        } else if first == '"' {
            let Some(length) = rest[1..].find('"') else {
                return fail(1740, "missing double quote in identifier");
            };
            (Token::Quoted(rest[1..=length].into()), length + 2)
        } else if rest.strip_prefix('.').unwrap_or(rest).starts_with(|next: char| next.is_ascii_digit()) {
            let length = number_length(rest);
            (Token::Number(rest[..length].into()), length)
        } else if first.is_alphabetic() {
            (Token::Word(word.to_uppercase().into()), word.len())
        } else if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            (Token::Symbol(symbol), symbol.len())
        } else if first == ':' {
            binds += 1;
            (Token::Bind(binds - 1), 1 + word_length(&rest[1..]))
        } else {
            return fail(911, "invalid character");
        };
        tokens.push((token, sql.len() - rest.len()));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The statement's first word, in upper case.
pub fn verb(sql: &str) -> String {
    match tokenize(sql).unwrap_or_default().first() {
        Some((Token::Word(word), _)) => word.to_string(),
        _ => String::new(),
    }
}

/// The name of each bind, without its colon.
pub fn bind_names(sql: &str) -> Vec<String> {
    let binds = tokenize(sql).unwrap_or_default().into_iter().filter(|(token, _)| matches!(token, Token::Bind(_)));
    binds.map(|(_, offset)| &sql[offset + 1..]).map(|rest| rest[..word_length(rest)].to_uppercase()).collect()
}
