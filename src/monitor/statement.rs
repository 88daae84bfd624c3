//! DDL as it may be shown to anyone who can reach the HTTP port.
//!
//! A default, a partition bound or a query can hold row values, and a comment or stored code anything
//! at all. So the text is written anew from those tokens that are known to be harmless.

use crate::schema::{ChangeKind, Token, tokenize};

const MAX_BYTES: usize = 500;
const HIDDEN: &str = "?";

/// The numbers in brackets after these are sizes.
const SIZED_TYPES: &str = "CHAR CHARACTER DAY DEC DECIMAL FLOAT NCHAR NUMBER NUMERIC NVARCHAR2 RAW SECOND TIMESTAMP UROWID VARCHAR VARCHAR2 YEAR";

/// What follows these is a password or a query.
const LAST_WORDS: &str = "IDENTIFIED SELECT";

pub fn without_literals(kind: ChangeKind, ddl: &str) -> String {
    let is_among =
        |words: &str, token: &Token| matches!(token, Token::Word(word) if words.split(' ').any(|w| w == word));
    let (mut shown, mut is_size, mut previous) = (String::new(), false, Token::Symbol('('));
    for token in tokenize(ddl) {
        let is_body = kind == ChangeKind::Code
            && (is_among("AS IS WRAPPED BEGIN DECLARE", &previous) || token == Token::Symbol('('));
        if is_body || is_among(LAST_WORDS, &previous) || shown.len() > MAX_BYTES {
            return shown + " …";
        }
        let opens_size = token == Token::Symbol('(') && is_among(SIZED_TYPES, &previous);
        is_size = opens_size || is_size && matches!(token, Token::Number(_) | Token::Symbol(',' | '*' | '-'));
        let text = match &token {
            Token::Word(word) => word.clone(),
            Token::Quoted(name) => format!("\"{name}\""),
            Token::Number(number) if is_size => number.to_string(),
            Token::Symbol(symbol) => symbol.to_string(),
            _ => HIDDEN.into(),
        };
        let is_joined = opens_size
            || matches!(previous, Token::Symbol('(' | '.'))
            || matches!(token, Token::Symbol(')' | ',' | '.' | ';'));
        shown.extend([if is_joined { "" } else { " " }, &text]);
        previous = token;
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_comments_and_passwords_are_left_out() {
        for (ddl, shown) in [
            (
                "alter table app.t add (n number(10,2) default 12.5, \"b\" char(3 char) default 'it''s')",
                "ALTER TABLE APP.T ADD (N NUMBER(10, 2) DEFAULT ?.?, \"b\" CHAR(3 CHAR) DEFAULT ? ?)",
            ),
            (
                "alter table t /* Jane */ add partition p values (4111, q'[it's]') -- Doe",
                "ALTER TABLE T ADD PARTITION P VALUES (?, ?)",
            ),
            (
                "alter table t add (c date encrypt identified by \"pw\")",
                "ALTER TABLE T ADD (C DATE ENCRYPT IDENTIFIED …",
            ),
            ("create table t as select 1 from u where name = jane", "CREATE TABLE T AS SELECT …"),
            ("alter table t modify c default 'cut short", "ALTER TABLE T MODIFY C DEFAULT ?"),
        ] {
            assert_eq!(without_literals(ChangeKind::Alter, ddl), shown);
        }
    }

    #[test]
    fn stored_code_shows_no_body() {
        let java = "create java source named x as class X { String password = \"pw\"; }";
        assert_eq!(without_literals(ChangeKind::Code, java), "CREATE JAVA SOURCE NAMED X AS …");
    }

    #[test]
    fn a_long_statement_is_cut() {
        assert!(without_literals(ChangeKind::Create, &"word ".repeat(10_000)).len() < MAX_BYTES + 20);
    }
}
