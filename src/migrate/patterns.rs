//! From Debezium's regular expressions to names with wildcards.

use regex_syntax::hir::{Class, Dot, Hir, HirKind};

const MAX_ALTERNATIVES: usize = 10_000;

/// The names that an expression matches, each split at its dots. A `.` that is not escaped counts as a dot too,
/// since that is what people mean by it. `None` if wildcards cannot say the same.
pub fn names(expression: &str) -> Option<Vec<Vec<String>>> {
    let texts = alternatives(&regex_syntax::parse(expression).ok()?)?;
    Some(texts.iter().map(|text| text.to_uppercase().split('.').map(String::from).collect()).collect())
}

/// As `OWNER.TABLE`.
pub fn tables(expression: &str) -> Option<Vec<[String; 2]>> {
    let table = |parts: Vec<String>| match &parts[..] {
        [owner, table] if !owner.is_empty() && !table.is_empty() => Some([owner.clone(), table.clone()]),
        // A wildcard at one end takes in the dot as well.
        [both] if both == "*" || both.ends_with('*') && !both.starts_with('*') => Some([both.clone(), "*".into()]),
        [both] if both.starts_with('*') && !both.ends_with('*') => Some(["*".into(), both.clone()]),
        _ => None,
    };
    names(expression)?.into_iter().map(table).collect()
}

fn alternatives(hir: &Hir) -> Option<Vec<String>> {
    let is_any = |hir: &Hir| *hir == Hir::dot(Dot::AnyCharExceptLF);
    let texts = match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![String::new()],
        HirKind::Literal(literal) => {
            vec![String::from_utf8(literal.0.to_vec()).ok().filter(|it| !it.contains(['*', '?']))?]
        }
        HirKind::Class(_) if is_any(hir) => vec![".".into()],
        HirKind::Class(Class::Unicode(class)) => {
            let characters = class.iter().flat_map(|range| range.start()..=range.end());
            characters
                .map(|it| (it.is_ascii_alphanumeric() || "_$#.".contains(it)).then(|| it.into()))
                .collect::<Option<_>>()?
        }
        HirKind::Repetition(repetition) => match (repetition.min, repetition.max) {
            (0, None) if is_any(&repetition.sub) => vec!["*".into()],
            (1, None) if is_any(&repetition.sub) => vec!["?*".into()],
            (0, Some(1)) => [vec![String::new()], alternatives(&repetition.sub)?].concat(),
            _ => return None,
        },
        HirKind::Capture(group) => alternatives(&group.sub)?,
        HirKind::Alternation(branches) => branches.iter().map(alternatives).collect::<Option<Vec<_>>>()?.concat(),
        HirKind::Concat(parts) => parts.iter().try_fold(vec![String::new()], |heads, part| {
            let tails = alternatives(part).filter(|tails| heads.len() * tails.len() <= MAX_ALTERNATIVES)?;
            Some(heads.iter().flat_map(|head| tails.iter().map(move |tail| format!("{head}{tail}"))).collect())
        })?,
        HirKind::Class(Class::Bytes(_)) => return None,
    };
    Some(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_become_wildcards_or_are_refused() {
        let translate = |expression| Some(Vec::from_iter(tables(expression)?.iter().map(|it| it.join("."))).join(" "));
        for (expression, expected) in [
            (r"shop\.orders", "SHOP.ORDERS"),
            ("^SHOP.ORDERS$", "SHOP.ORDERS"),
            (r"SHOP\..*", "SHOP.*"),
            ("SHOP.*", "SHOP*.*"),
            (".*_LOG", "*.*_LOG"),
            (r"(HR|SHOP)\.T[12]\$", "HR.T1$ HR.T2$ SHOP.T1$ SHOP.T2$"),
            (r"A\.ITEMS?", "A.ITEM A.ITEMS"),
        ] {
            assert_eq!(translate(expression).as_deref(), Some(expected), "{expression}");
        }
        for expression in [r"A\.T\d+", r"A\.(?!TMP).*", ".*TMP.*", "PDB.A.T", "A", r"A\.[^X]", "("] {
            assert_eq!(translate(expression), None, "{expression}");
        }
    }
}
