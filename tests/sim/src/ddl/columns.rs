//! The list in CREATE TABLE and ALTER TABLE ADD: columns, constraints and log groups.

use crate::Type;
use crate::engine::Engine;
use crate::engine::catalog::{Column, ColumnId, Key, KeyKind, LogGroup, Role, Table};
use crate::error::{Result, fail};
use crate::sql::{Name, Parser};

/// A constraint or log group, kept until all the columns that it may name are known.
pub(super) enum Rule {
    Key(Key, Vec<Name>),
    Group(LogGroup, Vec<Name>),
}

impl Table {
    pub(super) fn add_column(&mut self, name: Name, kind: Type) -> Result<&mut Column> {
        if self.columns.iter().any(|column| column.name == name) {
            return fail(1430, format!("column {name} already exists in table"));
        }
        self.columns.push(Column::new(self.row_width, name, kind));
        self.row_width += 1;
        Ok(self.columns.last_mut().expect("it was just added"))
    }

    pub(super) fn add_rule(&mut self, rule: Rule) -> Result<()> {
        match rule {
            Rule::Group(group, _)
                if group.supplement.is_some()
                    && self.log_groups.iter().any(|known| known.supplement == group.supplement) =>
            {
                return fail(32588, "supplemental logging attribute exists");
            }
            Rule::Group(group, names) => self.log_groups.push(LogGroup { columns: self.ids(&names)?, ..group }),
            Rule::Key(key, _) if key.kind == KeyKind::Primary && self.primary_key().is_some() => {
                return fail(2260, "table can have only one primary key");
            }
            Rule::Key(key, names) => {
                let columns: Vec<ColumnId> = self.ids(&names)?;
                for column in self
                    .columns
                    .iter_mut()
                    .filter(|column| key.kind == KeyKind::Primary && columns.contains(&column.id))
                {
                    column.nullable = false;
                }
                self.keys.push(Key { columns, ..key });
            }
        }
        Ok(())
    }
}

impl Engine {
    /// Reads one item of the list.
    pub(super) fn table_item(&mut self, parser: &mut Parser, table: &mut Table, rules: &mut Vec<Rule>) -> Result<()> {
        if parser.eat("SUPPLEMENTAL LOG") {
            return self.log_group(parser, table, rules);
        }
        if ["CONSTRAINT", "PRIMARY KEY", "UNIQUE", "CHECK", "FOREIGN KEY"].iter().any(|word| parser.at(word)) {
            return self.clauses(parser, table, None, rules);
        }
        let name = parser.name()?;
        let kind = parser.optional_type()?;
        if kind.is_none() && !parser.at("AS") && !parser.at("GENERATED") && !parser.at("INVISIBLE") {
            return parser.unexpected(902, "invalid datatype");
        }
        if matches!(kind, Some(Type::Opaque("BOOLEAN" | "VECTOR"))) && self.options.version < 23 {
            return fail(902, "invalid datatype");
        }
        table.add_column(name, kind.unwrap_or(Type::NUMBER))?;
        self.clauses(parser, table, Some(table.columns.len() - 1), rules)
    }

    fn log_group(&mut self, parser: &mut Parser, table: &Table, rules: &mut Vec<Rule>) -> Result<()> {
        if parser.eat("GROUP") {
            let (name, columns) = (parser.name()?, parser.bracketed(Parser::name)?);
            rules.push(Rule::Group(
                LogGroup { name, supplement: None, columns: Vec::new(), always: parser.eat("ALWAYS") },
                columns,
            ));
            return Ok(());
        }
        parser.expect("DATA")?;
        for supplement in parser.supplements()? {
            let name = format!("SYS_C00{}", self.new_object(table)).into();
            rules.push(Rule::Group(
                LogGroup { name, supplement: Some(supplement), columns: Vec::new(), always: true },
                Vec::new(),
            ));
        }
        Ok(())
    }

    /// Reads what follows the type of the column at `position`, or a constraint that stands alone.
    /// Checks, foreign keys and storage are passed over.
    pub(super) fn clauses(
        &mut self,
        parser: &mut Parser,
        table: &mut Table,
        position: Option<usize>,
        rules: &mut Vec<Rule>,
    ) -> Result<()> {
        let mut constraint = None;
        while !parser.at_item_end() {
            if let Some(position) = position
                && self.column_clause(parser, &mut table.columns[position])?
            {
                continue;
            }
            match (
                parser.eat_any(&[
                    "CONSTRAINT",
                    "PRIMARY KEY",
                    "UNIQUE",
                    "NOT DEFERRABLE",
                    "DEFERRABLE",
                    "INITIALLY DEFERRED",
                ]),
                rules.last_mut(),
            ) {
                (Some("CONSTRAINT"), _) => constraint = Some(parser.name()?),
                (Some(kind @ ("PRIMARY KEY" | "UNIQUE")), _) => {
                    let columns = match position {
                        Some(position) => vec![table.columns[position].name.clone()],
                        None => parser.bracketed(Parser::name)?,
                    };
                    let kind = if kind == "UNIQUE" { KeyKind::Unique } else { KeyKind::Primary };
                    rules.push(Rule::Key(self.new_key(table, constraint.take(), kind), columns));
                }
                (Some("DEFERRABLE"), Some(Rule::Key(key, _))) => key.deferrable = true,
                (Some("INITIALLY DEFERRED"), Some(Rule::Key(key, _))) => (key.deferrable, key.deferred) = (true, true),
                (Some(_), _) => {}
                (None, _) => parser.skip(),
            }
        }
        Ok(())
    }

    pub(super) fn new_key(&mut self, table: &Table, name: Option<Name>, kind: KeyKind) -> Key {
        let index_object = self.new_object(table);
        let name = name.unwrap_or_else(|| format!("SYS_C00{index_object}").into());
        Key { name, kind, columns: Vec::new(), index_object, deferrable: false, deferred: false }
    }

    /// Whether a clause about the column itself came next.
    fn column_clause(&self, parser: &mut Parser, column: &mut Column) -> Result<bool> {
        let Some(clause) = parser.eat_any(&[
            "NOT NULL",
            "NULL",
            "INVISIBLE",
            "VISIBLE",
            "RESERVABLE",
            "GENERATED BY DEFAULT",
            "AS IDENTITY",
            "AS",
            "DEFAULT ON NULL",
            "DEFAULT",
            "ON NULL",
            "ON DELETE SET NULL",
            "FOR STATISTICS",
        ]) else {
            return Ok(false);
        };
        match clause {
            "NOT NULL" | "NULL" => column.nullable = clause == "NULL",
            "INVISIBLE" => column.role = Role::Invisible,
            "VISIBLE" => column.role = Role::Visible,
            "FOR STATISTICS" => column.role = Role::System,
            "RESERVABLE" if self.options.version < 23 => {
                return parser.unexpected(907, "missing right parenthesis");
            }
            "RESERVABLE" => column.is_reservable = true,
            "AS IDENTITY" => (column.is_identity, column.nullable) = (true, false),
            "AS" | "DEFAULT" | "DEFAULT ON NULL" => {
                let start = parser.offset();
                let expression = Some(parser.expression()?);
                column.default_text = Some(parser.sql[start..parser.offset()].into());
                column.nullable &= clause != "DEFAULT ON NULL";
                *if clause == "AS" { &mut column.formula } else { &mut column.default } = expression;
            }
            _ => {}
        }
        Ok(true)
    }
}
