//! CREATE TABLE.

use super::Name;
use super::element::{ColumnClause, add_constraints, is_constraint};
use crate::schema::lexer::{Token, Tokens};
use crate::schema::{Column, ColumnType, Role, Table};

/// Fills in `table` from what follows its name. `known` finds the source of an AS SELECT.
pub fn create<'a>(mut table: Table, mut tokens: Tokens, known: impl Fn(Name) -> Option<&'a Table>) -> Option<Table> {
    if tokens.eat("SHARING") {
        tokens.take_until(|rest| rest.clone().group().is_some() || rest.at_any(&["AS"]));
    }
    let list = tokens.group().unwrap_or(Tokens(&[]));
    let properties = tokens.take_until(is_query);
    let mut exchange = properties;
    let (constraints, columns): (Vec<_>, Vec<_>) = list.items().partition(is_constraint);
    let columns: Vec<_> = columns.into_iter().map(ColumnClause::parse).collect::<Option<_>>()?;

    table.segments_known = true;
    if exchange.skip_past("FOR EXCHANGE WITH TABLE") {
        let source = known(exchange.qualified_name()?)?;
        (table.columns, table.segments_known) = (source.columns.clone(), source.segments_known);
    } else if tokens.eat("AS") {
        let (selected, is_exact) = selected_columns(tokens, known)?;
        (columns.is_empty() || columns.len() == selected.len()).then_some(())?;
        table.segments_known = is_exact;
        let mut columns = columns.into_iter();
        for (name, kind) in selected {
            columns.next().unwrap_or(ColumnClause::named(name)).with_type_if_none(kind).add_to(&mut table, false)?;
        }
    } else {
        columns.into_iter().try_for_each(|clause| clause.add_to(&mut table, false))?;
    }
    constraints.into_iter().try_for_each(|item| add_constraints(&mut table, item))?;

    table.partitioned = properties.contains("PARTITION BY");
    table.index_organized = properties.contains("ORGANIZATION INDEX");
    if !table.segments_known || properties.contains("ROW ARCHIVAL") || properties.contains("CLUSTER") {
        table.forget_segments();
    }
    // An index-organized table stores its key first, and any table stores its LONG last.
    let leading = table.primary_key.clone().filter(|_| table.index_organized).unwrap_or_default().columns;
    table.renumber(|column| {
        let key_place = leading.iter().position(|name| *name == column.name).unwrap_or(usize::MAX);
        (key_place, column.kind.is_long(), column.segment)
    });
    (!table.columns.is_empty()).then_some(table)
}

fn is_query(tokens: &Tokens) -> bool {
    let mut rest = *tokens;
    rest.eat("AS") && {
        while rest.symbol('(') {}
        rest.at_any(&["SELECT", "WITH"])
    }
}

/// The columns of `SELECT * | names FROM one table`. The types of anything richer are not ours to guess.
///
/// The flag is false for `*`, which leaves out invisible columns: the dictionary should confirm those.
fn selected_columns<'a>(
    mut query: Tokens,
    known: impl Fn(Name) -> Option<&'a Table>,
) -> Option<(Vec<(String, ColumnType)>, bool)> {
    let mut inside = query;
    if let Some(group) = inside.group().filter(|_| inside.is_empty()) {
        query = group;
    }
    query.eat("SELECT").then_some(())?;
    let list = query.take_until(|rest| rest.at_any(&["FROM"]));
    query.eat("FROM");
    let source = known(query.qualified_name()?)?;
    let ends_tables = |rest: &Tokens| rest.is_empty() || rest.at_any(&["WHERE", "ORDER BY"]);
    if !ends_tables(&query) {
        query.name(); // an alias
    }
    let is_compound = ["UNION", "INTERSECT", "MINUS", "EXCEPT"].iter().any(|word| query.contains(word));
    (ends_tables(&query) && !is_compound).then_some(())?;

    if let [Token::Symbol('*')] | [_, Token::Symbol('.'), Token::Symbol('*')] = list.0 {
        let is_computed = |column: &Column| column.role == Role::Virtual && !Column::is_system_name(&column.name);
        let columns = source.stored().map(|(_, column)| (column.name.clone(), column.kind.clone()));
        return (!source.columns.iter().any(is_computed)).then(|| (columns.collect(), false));
    }
    let column = |mut item: Tokens| {
        let column = &source.columns[source.position(&item.qualified_name()?.1)?];
        item.eat("AS");
        let name = item.name().unwrap_or(column.name.clone());
        (item.is_empty() && !matches!(column.kind, ColumnType::Other(_))).then(|| (name, column.kind.clone()))
    };
    Some((list.items().map(column).collect::<Option<_>>()?, true))
}
