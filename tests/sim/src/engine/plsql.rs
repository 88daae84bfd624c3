//! Anonymous blocks that call the supplied packages.

use super::lob_edit::Locator;
use super::storage::Reader;
use super::{Context, Engine};
use crate::Value;
use crate::error::{Result, fail};
use crate::miner::{self, Range};
use crate::sql::{Expr, Name, ObjectName, Parser};

/// Each procedure with its parameters, in order.
const PROCEDURES: [(&str, &str, &[&str]); 15] = [
    ("DBMS_LOGMNR", "ADD_LOGFILE", &["LOGFILENAME", "OPTIONS"]),
    ("DBMS_LOGMNR", "REMOVE_LOGFILE", &["LOGFILENAME"]),
    ("DBMS_LOGMNR", "START_LOGMNR", &["STARTSCN", "ENDSCN", "STARTTIME", "ENDTIME", "DICTFILENAME", "OPTIONS"]),
    ("DBMS_LOGMNR", "END_LOGMNR", &[]),
    ("DBMS_LOGMNR_D", "BUILD", &["DICTIONARY_FILENAME", "DICTIONARY_LOCATION", "OPTIONS"]),
    ("DBMS_LOB", "WRITE", &["LOB_LOC", "AMOUNT", "OFFSET", "BUFFER"]),
    ("DBMS_LOB", "WRITEAPPEND", &["LOB_LOC", "AMOUNT", "BUFFER"]),
    ("DBMS_LOB", "TRIM", &["LOB_LOC", "NEWLEN"]),
    ("DBMS_LOB", "ERASE", &["LOB_LOC", "AMOUNT", "OFFSET"]),
    ("DBMS_STATS", "GATHER_TABLE_STATS", &["OWNNAME", "TABNAME"]),
    ("RDSADMIN_UTIL", "ALTER_SUPPLEMENTAL_LOGGING", &["P_ACTION", "P_TYPE"]),
    ("RDSADMIN_UTIL", "GRANT_SYS_OBJECT", &["P_OBJ_NAME", "P_GRANTEE", "P_PRIVILEGE", "P_GRANT_OPTION"]),
    ("RDSADMIN_UTIL", "FORCE_LOGGING", &["P_ENABLE"]),
    ("RDSADMIN_UTIL", "SWITCH_LOGFILE", &[]),
    ("RDSADMIN_UTIL", "SET_CONFIGURATION", &["NAME", "VALUE"]),
];

#[derive(Default)]
struct Block {
    variables: Vec<(Name, Value)>,
    locator: Option<Locator>,
}

fn undeclared<T>(name: &str) -> Result<T> {
    fail(6550, format!("PLS-00201: identifier '{name}' must be declared"))
}

impl Block {
    /// Replaces variables and package constants with their values.
    fn substitute(&self, expression: Expr) -> Result<Expr> {
        Ok(match expression {
            Expr::Column(ObjectName { owner: Some(package), name }) => match miner::constant(&package, &name) {
                Some(value) => Expr::Value(value.into()),
                None => return undeclared(&name),
            },
            Expr::Column(ObjectName { name, .. }) => match self.variables.iter().find(|(known, _)| *known == name) {
                Some((_, value)) => Expr::Value(value.clone()),
                None if ["TRUE", "FALSE"].contains(&&*name) => Expr::Value((&name).into()),
                None => return undeclared(&name),
            },
            Expr::Call(name, arguments) => Expr::Call(
                name,
                arguments.into_iter().map(|argument| self.substitute(argument)).collect::<Result<_>>()?,
            ),
            other => other,
        })
    }
}

impl Engine {
    pub(super) fn run_block(&mut self, context: &mut Context, parser: &mut Parser) -> Result<()> {
        let mut block = Block::default();
        if parser.eat("CALL") {
            self.call(context, parser, &block)?;
            return parser.finish();
        }
        parser.eat("DECLARE");
        while !parser.eat("BEGIN") {
            let name = parser.name()?;
            parser.data_type()?;
            let value =
                if parser.eat(":=") { self.evaluate(context, &block, parser.expression()?)? } else { Value::Null };
            block.variables.push((name, value));
            parser.expect(";")?;
        }
        if !parser.sql.trim_end().ends_with(';') {
            return fail(6550, "PLS-00103: Encountered the symbol \"end-of-file\" when expecting ;");
        }
        while !parser.eat("END ;") {
            match parser.eat_any(&["SELECT", "COMMIT", "NULL"]) {
                Some("SELECT") => block.locator = Some(self.select_locator(context, parser)?),
                Some("COMMIT") => _ = self.commit(context)?,
                Some(_) => {}
                None => self.call(context, parser, &block)?,
            }
            parser.expect(";")?;
        }
        parser.finish()
    }

    fn may_execute(&self, context: &Context, package: &str) -> bool {
        match package {
            "RDSADMIN_UTIL" => self.options.topology.is_rds(),
            "DBMS_LOB" | "DBMS_STATS" => true,
            _ => self.holds_any(context, &["EXECUTE_CATALOG_ROLE", &format!("EXECUTE ON SYS.{package}")]),
        }
    }

    fn evaluate(&self, context: &Context, block: &Block, expression: Expr) -> Result<Value> {
        match &expression {
            Expr::Column(ObjectName { owner: Some(package), .. }) if !self.may_execute(context, package) => {
                undeclared(package)
            }
            _ => self.planner(context).constant(&block.substitute(expression)?),
        }
    }

    fn call(&mut self, context: &mut Context, parser: &mut Parser, block: &Block) -> Result<()> {
        parser.eat_any(&["SYS .", "RDSADMIN ."]);
        let ObjectName { owner: package, name } = parser.object_name()?;
        let package = package.unwrap_or_default();
        let is_visible = self.may_execute(context, &package);
        let Some((.., parameters)) =
            PROCEDURES.iter().find(|known| is_visible && (known.0, known.1) == (&package, &name))
        else {
            return undeclared(&format!("{package}.{name}"));
        };
        let mut arguments = vec![Value::Null; parameters.len()];
        if !parser.eat("( )") && parser.at("(") {
            let given = parser.bracketed(|parser| Ok((parser.argument_name(), parser.expression()?)))?;
            for (index, (parameter, expression)) in given.into_iter().enumerate() {
                let index = parameter
                    .map_or(Some(index), |parameter| parameters.iter().position(|known| **known == *parameter));
                let Some(argument) = index.and_then(|index| arguments.get_mut(index)) else {
                    return fail(6550, format!("PLS-00306: wrong number or types of arguments in call to '{name}'"));
                };
                *argument = self.evaluate(context, block, expression)?;
            }
        }
        match (&*package, &block.locator) {
            ("RDSADMIN_UTIL", _) => self.rds_call(context, &name, &arguments),
            ("DBMS_STATS", _) => self.gather_statistics(context, &arguments),
            ("DBMS_LOB", Some(locator)) => self.edit_lob(context, locator, &name, &arguments[1..]),
            ("DBMS_LOB", None) => fail(22275, "invalid LOB locator specified"),
            _ => self.logminer_call(context, &name, &arguments),
        }
    }

    fn gather_statistics(&mut self, context: &Context, arguments: &[Value]) -> Result<()> {
        let name = |index: usize| arguments[index].as_str().unwrap_or_default().to_uppercase().into();
        let table = self.table(context, &ObjectName { owner: Some(name(0)), name: name(1) })?;
        let rows = self.data_mut(&table).visible(Reader::COMMITTED).count();
        self.row_counts.insert(table.id, rows);
        Ok(())
    }

    fn logminer_call(&mut self, context: &mut Context, procedure: &str, arguments: &[Value]) -> Result<()> {
        self.require_any(context, &["LOGMINING"])?;
        let number = |index: usize| match &arguments[index] {
            Value::Null => Ok(0),
            value => value.as_u64().map_or_else(|| fail(6502, "PL/SQL: numeric or value error"), Ok),
        };
        let file = || arguments[0].as_str().unwrap_or_default();
        match procedure {
            "ADD_LOGFILE" => self.add_logfile(context, file(), number(1)?),
            "REMOVE_LOGFILE" => context.miner.remove(file()),
            "START_LOGMNR" if arguments[2..5].iter().all(Value::is_null) => {
                self.start_mining(context, Range { start: number(0)?, end: number(1)? }, number(5)?)
            }
            "START_LOGMNR" => fail(1283, "options specified is invalid: only SCN bounds are simulated"),
            "END_LOGMNR" => context.miner.end(),
            _ if number(2)? == miner::STORE_IN_REDO_LOGS => {
                context.miner.delay += self.options.quirks.pace.map(|pace| pace.dictionary_build).unwrap_or_default();
                self.build_dictionary(context)
            }
            _ => fail(1308, "initialization parameter utl_file_dir is not set"),
        }
    }
}
