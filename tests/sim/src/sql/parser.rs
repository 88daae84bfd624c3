//! A cursor over a statement's tokens.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::lexer::{Token, tokenize};
use super::{Name, ObjectName};
use crate::Value;
use crate::error::{Result, fail};

/// Words that name nothing unless quoted.
const RESERVED: &str = "\
    ACCESS ADD ALL ALTER AND ANY AS ASC AUDIT BETWEEN BY CHAR CHECK CLUSTER COLUMN COMMENT \
    COMPRESS CONNECT CREATE CURRENT DATE DECIMAL DEFAULT DELETE DESC DISTINCT DROP ELSE \
    EXCLUSIVE EXISTS FILE FLOAT FOR FROM GRANT GROUP HAVING IDENTIFIED IMMEDIATE IN INCREMENT \
    INDEX INITIAL INSERT INTEGER INTERSECT INTO IS LEVEL LIKE LOCK LONG MINUS MODE MODIFY NOT \
    NOWAIT NULL NUMBER OF OFFLINE ON ONLINE OPTION OR ORDER PRIOR PUBLIC RAW RENAME RESOURCE \
    REVOKE ROW ROWID ROWNUM ROWS SELECT SESSION SET SHARE SIZE SMALLINT START SYNONYM SYSDATE \
    TABLE THEN TO TRIGGER UID UNION UNIQUE UPDATE USER VALIDATE VALUES VARCHAR VARCHAR2 VIEW \
    WHENEVER WHERE WITH";

fn is_reserved(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| RESERVED.split(' ').collect());
    WORDS.contains(word)
}

pub(crate) struct Parser<'a> {
    pub sql: &'a str,
    pub(super) binds: &'a [Value],
    tokens: Vec<(Token, usize)>,
    pub(super) position: usize,
}

impl<'a> Parser<'a> {
    pub fn new(sql: &'a str, binds: &'a [Value]) -> Result<Self> {
        let tokens = tokenize(sql)?;
        let wanted = tokens.iter().filter(|(token, _)| matches!(token, Token::Bind(_))).count();
        // Trigger bodies say `:new`, which is no bind.
        let is_ddl = matches!(tokens.first(), Some((Token::Word(word), _)) if &**word == "CREATE");
        if binds.len() < wanted && !is_ddl {
            return fail(1008, "not all variables bound");
        }
        if binds.len() > wanted {
            return fail(1036, "illegal variable name/number");
        }
        Ok(Self { sql, binds, tokens, position: 0 })
    }

    pub(super) fn peek(&self, ahead: usize) -> Option<&Token> {
        self.tokens.get(self.position + ahead).map(|(token, _)| token)
    }

    pub(super) fn is(&self, ahead: usize, wanted: &str) -> bool {
        match self.peek(ahead) {
            Some(Token::Word(word)) => &**word == wanted,
            Some(Token::Symbol(symbol)) => *symbol == wanted,
            _ => false,
        }
    }

    /// Whether the blank-separated words and symbols of `phrase` come next.
    pub fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| self.is(ahead, wanted))
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.position += phrase.split(' ').count();
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        let code = match phrase {
            "(" => 906,
            ")" => 907,
            "FROM" => 923,
            _ => 905,
        };
        if self.eat(phrase) { Ok(()) } else { self.unexpected(code, &format!("missing {phrase}")) }
    }

    pub fn unexpected<T>(&self, code: u32, problem: &str) -> Result<T> {
        let near: String = self.sql[self.offset()..].chars().take(30).collect();
        fail(code, format!("{problem} near \"{near}\""))
    }

    /// The byte at which the next token starts.
    pub fn offset(&self) -> usize {
        self.tokens.get(self.position).map_or(self.sql.len(), |(_, offset)| *offset)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.tokens.iter().any(|(token, _)| match token {
            Token::Word(word) | Token::Quoted(word) => word.replace("V_$", "V$") == name,
            _ => false,
        })
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.tokens.len()
    }

    pub fn finish(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { self.unexpected(933, "SQL command not properly ended") }
    }

    /// Passes one token, or everything in a pair of brackets.
    pub fn skip(&mut self) {
        let mut depth = 0;
        loop {
            depth += i32::from(self.at("(")) - i32::from(self.at(")"));
            self.position += 1;
            if depth <= 0 || self.is_done() {
                break;
            }
        }
    }

    pub fn at_item_end(&self) -> bool {
        self.is_done() || self.at(",") || self.at(")")
    }

    pub(super) fn at_name(&self) -> bool {
        match self.peek(0) {
            Some(Token::Word(word)) => !is_reserved(word),
            token => matches!(token, Some(Token::Quoted(_))),
        }
    }

    /// Any word, reserved or not.
    pub fn word(&mut self) -> Result<Name> {
        let Some(Token::Word(word) | Token::Quoted(word)) = self.peek(0).cloned() else {
            return self.unexpected(904, "invalid identifier");
        };
        self.position += 1;
        Ok(word)
    }

    pub fn name(&mut self) -> Result<Name> {
        if self.at_name() { self.word() } else { self.unexpected(904, "invalid identifier") }
    }

    pub fn object_name(&mut self) -> Result<ObjectName> {
        let first = self.name()?;
        Ok(match self.eat(".") {
            true => ObjectName { owner: Some(first), name: self.name()? },
            false => ObjectName { owner: None, name: first },
        })
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.list(item)?;
        self.expect(")")?;
        Ok(items)
    }

    pub fn integer(&mut self) -> Result<i32> {
        let sign = if self.eat("-") { -1 } else { 1 };
        if let Some(Token::Number(digits)) = self.peek(0)
            && let Ok(integer) = digits.parse::<i32>()
        {
            self.position += 1;
            return Ok(sign * integer);
        }
        self.unexpected(2017, "integer value required")
    }

    /// A string or a bare word, as settings take.
    pub fn setting(&mut self) -> Result<String> {
        let Some(Token::Text(text) | Token::Number(text)) = self.peek(0).cloned() else {
            return Ok(self.word()?.to_string());
        };
        self.position += 1;
        Ok(text)
    }

    /// The next word in the case in which it was typed.
    pub fn password(&mut self) -> Result<String> {
        let start = self.offset();
        self.word()?;
        Ok(self.sql[start..self.offset()].trim().trim_matches('"').into())
    }

    /// The `name =>` before a PL/SQL argument.
    pub fn argument_name(&mut self) -> Option<Name> {
        let name = self.is(1, "=>").then(|| self.word().ok())??;
        self.position += 1;
        Some(name)
    }
}
