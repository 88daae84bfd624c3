//! Oracle's own views. `columns.txt` has their real columns; those that no generator fills are NULL.

/// A view's row from pairs of column name and value.
macro_rules! row {
    ($($column:literal: $value:expr),* $(,)?) => {
        vec![$(($column, $crate::Value::from($value))),*]
    };
}

mod dictionary;
mod instance;
mod logs;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::error::{Result, fail, raise};
use crate::query::{Planner, Region, Rows, Wanted};
use crate::sql::{Condition, Name, ObjectName, Parser};
use crate::{Scn, Type, Value};

type ViewRow = Vec<(&'static str, Value)>;

pub(crate) struct View {
    /// The `ALL_` name for a `DBA_` view that has such a twin.
    pub name: &'static str,
    pub columns: Vec<(Name, Type)>,
    /// Whether it shows the objects of every user.
    is_dba: bool,
}

static COLUMNS: LazyLock<BTreeMap<&str, Vec<(Name, Type)>>> = LazyLock::new(|| {
    let mut views = Vec::<(_, Vec<_>)>::new();
    for line in include_str!("columns.txt").lines() {
        match line.trim_start().split_once(' ') {
            None => views.push((line, Vec::new())),
            Some((name, kind)) => {
                let kind =
                    Parser::new(kind, &[]).and_then(|mut parser| parser.data_type()).expect("the types are valid");
                views.last_mut().expect("a view comes first").1.push((name.into(), kind));
            }
        }
    }
    views.into_iter().collect()
});

fn find(name: &str) -> Option<(&'static str, &'static [(Name, Type)])> {
    let name = name.replacen("V_$", "V$", 1);
    let twin = name.strip_prefix("DBA_").map(|rest| format!("ALL_{rest}"));
    let (name, columns) = COLUMNS.get_key_value(name.as_str()).or_else(|| COLUMNS.get_key_value(twin?.as_str()))?;
    Some((name, columns))
}

pub(crate) fn exists(name: &str) -> bool {
    find(name).is_some()
}

fn yes_no(is_so: bool) -> &'static str {
    if is_so { "YES" } else { "NO" }
}

impl Planner<'_> {
    /// The view of this name, if it is one.
    pub fn view(self, name: &ObjectName, as_of: Option<Scn>) -> Result<Option<View>> {
        let Self { engine, context } = self;
        let is_system = name.owner.as_deref().is_none_or(|owner| ["SYS", "PUBLIC"].contains(&owner));
        let Some((known, columns)) = find(&name.name).filter(|_| is_system) else {
            return Ok(None);
        };
        let (is_dynamic, is_dba) = (known.contains("V$"), name.name.starts_with("DBA_"));
        // V$ names are public synonyms; SYS owns only the V_$ forms.
        if is_dynamic && name.owner.as_deref() == Some("SYS") && !name.name.contains("V_$") {
            return raise(942);
        }
        let grant = format!("SELECT ON SYS.{}", name.name.replacen("V$", "V_$", 1));
        let is_public = known == "V$VERSION" || !is_dynamic && !is_dba;
        if !is_public && !engine.holds_any(context, &["SELECT_CATALOG_ROLE", "SELECT ANY DICTIONARY", &grant]) {
            return raise(942);
        }
        match as_of {
            Some(_) if is_dynamic => return fail(8187, "snapshot expression not allowed here"),
            Some(scn) => {
                engine.require_any(context, &["FLASHBACK ANY TABLE", &format!("FLASHBACK ON SYS.{}", name.name)])?;
                engine.check_flashback(scn)?
            }
            None => {}
        }
        let mut columns = columns.to_vec();
        columns.retain(|(column, _)| engine.options.version >= 23 || !column.ends_with("RESERVABLE_COLUMN"));
        Ok(Some(View { name: known, columns, is_dba }))
    }

    pub fn view_rows(
        self,
        view: &View,
        as_of: Option<Scn>,
        wanted: Vec<Wanted>,
        width: usize,
        filter: &Condition,
    ) -> Rows {
        let tables = Region::accepted_by(filter, &wanted, &["TABLE_NAME"]);
        let rows = self.log_view(view.name).or_else(|| self.instance_view(view.name));
        let rows = rows.unwrap_or_else(|| self.dictionary_view(view, as_of.unwrap_or(Scn::MAX), &tables));
        Box::new(rows.into_iter().map(move |row| {
            let mut values = vec![Value::Null; width];
            for (column, value) in row {
                if let Some(Wanted { slot, .. }) = wanted.iter().find(|wanted| *wanted.column == *column) {
                    values[*slot] = value;
                }
            }
            Ok(values)
        }))
    }
}
