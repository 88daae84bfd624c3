//! A tolerant reader of DDL: it reads what changes a table's columns, keys or name, and skips the
//! rest by bracket depth. Where a statement may have changed those and is not understood, the
//! functions here return `None`; they never carry on with the old definition.

mod alter;
mod create;
mod element;

pub use alter::alter;
pub use create::create;

use super::lexer::Tokens;

/// `[owner.]name`
pub type Name = (Option<String>, String);

/// What a statement is, with the tokens that follow its object's name.
pub enum Statement<'a> {
    CreateTable {
        table: Name,
        tokens: Tokens<'a>,
        if_not_exists: bool,
    },
    AlterTable(Name, Tokens<'a>),
    RenameTable(Name, String),
    DropTable {
        table: Name,
        bin_name: Option<String>,
    },
    RestoreTable {
        table: Name,
        new_name: Option<String>,
    },
    Truncate(Name),
    /// `unique_columns` is set for a unique index on plain columns.
    CreateIndex {
        index: Name,
        table: Name,
        unique_columns: Option<Vec<String>>,
    },
    /// Dropped when there is no new name.
    RenameIndex(Name, Option<String>),
    CreateEdition(String),
    DropEdition(String),
    DefaultEdition(String),
    /// A view, synonym, type or stored program: what editions hold.
    Code(Name),
    Other,
}

pub fn classify(mut tokens: Tokens) -> Option<Statement> {
    if tokens.eat("CREATE") {
        classify_create(tokens)
    } else if tokens.eat("ALTER TABLE") {
        Some(Statement::AlterTable(object_name(&mut tokens)?, tokens))
    } else if tokens.eat_any(&["DROP TABLE", "DROP MATERIALIZED VIEW"]) {
        if tokens.at_any(&["LOG ON"]) || tokens.contains("PRESERVE TABLE") {
            return Some(Statement::Other);
        }
        let table = object_name(&mut tokens)?;
        Some(Statement::DropTable { table, bin_name: name_after(tokens, "AS") })
    } else if tokens.eat("TRUNCATE TABLE") {
        object_name(&mut tokens).map(Statement::Truncate)
    } else if tokens.eat("RENAME") {
        Some(Statement::RenameTable(object_name(&mut tokens)?, name_after(tokens, "TO")?))
    } else if tokens.eat("FLASHBACK TABLE") && tokens.contains("TO BEFORE DROP") {
        Some(Statement::RestoreTable { table: object_name(&mut tokens)?, new_name: name_after(tokens, "RENAME TO") })
    } else if tokens.eat("DROP INDEX") {
        Some(Statement::RenameIndex(object_name(&mut tokens)?, None))
    } else if tokens.eat("ALTER INDEX") && tokens.contains("RENAME TO") {
        Some(Statement::RenameIndex(object_name(&mut tokens)?, name_after(tokens, "RENAME TO")))
    } else if tokens.eat("DROP EDITION") {
        Some(Statement::DropEdition(object_name(&mut tokens)?.1))
    } else if tokens.eat_any(&["ALTER DATABASE", "ALTER PLUGGABLE DATABASE"]) && tokens.skip_past("DEFAULT EDITION") {
        tokens.symbol('=');
        tokens.name().map(Statement::DefaultEdition)
    } else if tokens.eat_any(&["DROP", "ALTER"]) {
        classify_code(tokens)
    } else {
        Some(Statement::Other)
    }
}

fn classify_create(mut tokens: Tokens) -> Option<Statement> {
    let is_unique = tokens.eat("UNIQUE");
    let qualifiers = [
        "OR REPLACE",
        "NO FORCE",
        "NOFORCE",
        "FORCE",
        "EDITIONABLE",
        "NONEDITIONABLE",
        "EDITIONING",
        "BITMAP",
        "SHARDED",
        "DUPLICATED",
        "IMMUTABLE",
        "BLOCKCHAIN",
    ];
    while tokens.eat_any(&qualifiers) {}
    if tokens.eat("TABLE") {
        let if_not_exists = tokens.eat("IF NOT EXISTS");
        Some(Statement::CreateTable { table: tokens.qualified_name()?, tokens, if_not_exists })
    } else if tokens.eat("INDEX") {
        let index = object_name(&mut tokens)?;
        tokens.skip_past("ON");
        let table = tokens.qualified_name()?;
        tokens.name(); // an alias
        Some(Statement::CreateIndex { index, table, unique_columns: tokens.names().filter(|_| is_unique) })
    } else if tokens.eat("EDITION") {
        Some(Statement::CreateEdition(object_name(&mut tokens)?.1))
    } else {
        classify_code(tokens)
    }
}

fn classify_code(mut tokens: Tokens) -> Option<Statement> {
    let kinds = [
        "VIEW",
        "PROCEDURE",
        "FUNCTION",
        "PACKAGE BODY",
        "PACKAGE",
        "TRIGGER",
        "TYPE BODY",
        "TYPE",
        "SYNONYM",
        "LIBRARY",
    ];
    Some(if tokens.eat_any(&kinds) { Statement::Code(object_name(&mut tokens)?) } else { Statement::Other })
}

fn object_name(tokens: &mut Tokens) -> Option<Name> {
    tokens.eat_any(&["IF NOT EXISTS", "IF EXISTS"]);
    tokens.qualified_name()
}

fn name_after(mut tokens: Tokens, words: &str) -> Option<String> {
    tokens.skip_past(words);
    Some(tokens.qualified_name()?.1)
}
