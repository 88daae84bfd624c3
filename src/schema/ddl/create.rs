//! CREATE TABLE.

use super::Name;
use super::element::{ColumnClause, add_constraint, is_constraint};
use crate::schema::lexer::Tokens;
use crate::schema::{Column, ColumnType, Role, Table};

/// Fills in `table` from what follows its name. `known` finds the source of an AS SELECT.
pub fn create<'a>(mut table: Table, mut tokens: Tokens, known: impl Fn(Name) -> Option<&'a Table>) -> Option<Table> {
    if tokens.eat("SHARING") {
        tokens.take_until(|rest| rest.clone().group().is_some() || rest.at_any(&["AS"]));
    }
    let list = tokens.group().unwrap_or(Tokens(&[]));
    let properties = tokens.take_until(is_query);
    let (constraints, columns): (Vec<_>, Vec<_>) = list.items().partition(is_constraint);
    let columns: Vec<_> = columns.into_iter().map(ColumnClause::parse).collect::<Option<_>>()?;

    table.segments_known = true;
    if tokens.eat("AS") {
        let selected = selected_columns(tokens, known)?;
        (columns.is_empty() || columns.len() == selected.len()).then_some(())?;
        let mut columns = columns.into_iter();
        for source in selected {
            match columns.next() {
                Some(clause) => clause.with_type_if_none(&source.kind).add_to(&mut table, false)?,
                None => table.append(Column::new(source.name, source.kind, Role::Stored)),
            }
        }
    } else {
        columns.into_iter().try_for_each(|clause| clause.add_to(&mut table, false))?;
    }
    constraints.into_iter().try_for_each(|constraint| add_constraint(&mut table, constraint))?;

    table.partitioned = properties.contains("PARTITION BY");
    table.index_organized = properties.contains("ORGANIZATION INDEX");
    table.segments_known &= !properties.contains("ROW ARCHIVAL") && !properties.contains("CLUSTER");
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
fn selected_columns<'a>(mut query: Tokens, known: impl Fn(Name) -> Option<&'a Table>) -> Option<Vec<Column>> {
    query.eat("SELECT").then_some(())?;
    let mut list = query.take_until(|rest| rest.at_any(&["FROM"]));
    query.eat("FROM");
    let source = known(query.qualified_name()?)?;
    let is_plain = (query.is_empty() || query.at_any(&["WHERE"])) && !query.contains("UNION");
    is_plain.then_some(())?;
    if list.symbol('*') {
        // `*` takes virtual columns and leaves out invisible ones.
        let is_sure =
            source.columns.iter().all(|column| column.role != Role::Virtual || Column::is_system_name(&column.name));
        return is_sure.then(|| source.stored().map(|(_, column)| column.clone()).collect());
    }
    let column = |mut item: Tokens| {
        let mut column = source.columns[source.position(&item.name()?)?].clone();
        item.eat("AS");
        column.name = item.name().unwrap_or(column.name);
        (item.is_empty() && !matches!(column.kind, ColumnType::Other(_))).then_some(column)
    };
    list.items().map(column).collect()
}
