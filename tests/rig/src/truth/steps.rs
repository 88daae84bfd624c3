//! What one transaction did to one table: as committed, and as published.

use std::collections::{BTreeMap, BTreeSet};

use redotap_sim::{Change, Image, Op};

use crate::Event;

#[derive(Default)]
pub struct Steps<'a> {
    expected: Vec<Step>,
    found: Vec<&'a Event>,
    /// A partial event had no image. It stands for updates of LOBs.
    has_blank: bool,
    /// Set where a row changes its key, so that events of different keys may change places.
    reordering_key: Vec<String>,
}

struct Step {
    op: &'static str,
    before: Option<Image>,
    after: Option<Image>,
    row: u64,
    changes_only_lobs: bool,
    /// It does so on the row of the step before. The redo may not tell the two apart.
    may_fold: bool,
}

impl<'a> Steps<'a> {
    pub fn expect(&mut self, change: &Change, is_large: impl Fn(&str) -> bool) {
        let scalars = |image: &Option<Image>| {
            image.clone().map(|row| row.into_iter().filter(|(column, _)| !is_large(column)).collect::<Image>())
        };
        let (before, after) = (scalars(&change.before), change.after.clone());
        let changes_only_lobs = before == scalars(&after) && before != after;
        let may_fold = changes_only_lobs && self.expected.last().is_some_and(|last| last.row == change.row);
        let step = |op, before, after| Step { op, before, after, row: change.row, changes_only_lobs, may_fold };
        match change.op {
            Op::Update if change.moved || values(&before, &change.key) != values(&after, &change.key) => {
                self.reordering_key.clone_from(&change.key);
                self.expected.extend([step("d", before, None), step("c", None, after)]);
            }
            Op::Update => self.expected.push(step("u", before, after)),
            Op::Insert => self.expected.push(step("c", None, after)),
            Op::Delete => self.expected.push(step("d", before, None)),
            Op::Truncate => self.expected.push(step("t", None, None)),
        }
    }

    pub fn find(&mut self, event: &'a Event) {
        match event.is_partial() && event.before.is_none() && event.after.is_none() {
            true => self.has_blank = true,
            false => self.found.push(event),
        }
    }

    /// Whether it is a TRUNCATE without a `t` record. Playing the topic back shows if every key was deleted.
    pub fn is_truncate_by_keys(&self) -> bool {
        matches!(self.expected[..], [Step { op: "t", .. }]) && self.found.iter().all(|event| event.op == "d")
    }

    /// The first difference, if there is one.
    pub fn mismatch(mut self, allows_gaps: bool) -> Option<String> {
        if !self.reordering_key.is_empty() {
            self.sort_by_key();
        }
        // How many steps the events so far may account for.
        let mut reached = BTreeSet::from([0]);
        let pass_gaps = |reached: &mut BTreeSet<usize>| {
            for (at, step) in self.expected.iter().enumerate().skip(*reached.first().unwrap()) {
                if reached.last() < Some(&at) {
                    break;
                } else if reached.contains(&at) && (allows_gaps || self.has_blank && step.changes_only_lobs) {
                    reached.insert(at + 1);
                }
            }
        };
        for (number, event) in self.found.iter().enumerate() {
            pass_gaps(&mut reached);
            let next: BTreeSet<_> = reached.iter().flat_map(|&first| self.accounted(first, event)).collect();
            if next.is_empty() {
                let problem = self.expected.get(*reached.last()?).map_or("one too many".into(), |it| it.against(event));
                return Some(format!("event {number} of {}: {problem}", self.found.len()));
            }
            reached = next;
        }
        pass_gaps(&mut reached);
        let missing = self.expected.get(*reached.last()?)?;
        let row = format!("{:?}", missing.after.as_ref().or(missing.before.as_ref()));
        Some(format!("after {} events, `{}` is missing: {row:.200}", self.found.len(), missing.op))
    }

    /// Where the next event would begin, for each way in which this one fits the steps from `first` on.
    fn accounted(&self, first: usize, event: &Event) -> Vec<usize> {
        let fits = |expected: &Option<Image>, found: &Option<Image>| match (expected, found) {
            (Some(whole), Some(part)) if event.is_partial() => {
                part.iter().all(|(column, value)| whole.get(column) == Some(value))
            }
            _ => expected == found,
        };
        if !self.expected.get(first).is_some_and(|step| step.op == event.op && fits(&step.before, &event.before)) {
            return vec![];
        }
        let folded = (first..self.expected.len()).take_while(|&at| at == first || self.expected[at].may_fold);
        folded.filter(|&last| fits(&self.expected[last].after, &event.after)).map(|last| last + 1).collect()
    }

    /// The holders of one key must follow each other, in the order in which they give it up. Where Oracle
    /// could not be asked, as partial events show, a delete may come after the next holder's create.
    fn sort_by_key(&mut self) {
        let is_loose = self.found.iter().any(|event| event.is_partial());
        let (key, mut next_delete, mut ranked) = (&self.reordering_key, BTreeMap::new(), vec![]);
        for (at, step) in self.expected.drain(..).enumerate().rev() {
            if step.op == "d" {
                next_delete.insert(step.row, at);
            }
            let held = (values(&step.after, key).or(values(&step.before, key)), is_loose && step.op == "d");
            ranked.push(((held, next_delete.get(&step.row).copied().unwrap_or(usize::MAX), at), step));
        }
        self.expected = BTreeMap::from_iter(ranked).into_values().collect();
        self.found.sort_by_cached_key(|event| {
            (values(&event.after, key).or(values(&event.before, key)), is_loose && event.op == "d")
        });
    }
}

impl Step {
    fn against(&self, event: &Event) -> String {
        let side = |name, expected: &Option<Image>, found: &Option<Image>| {
            difference(name, &expected.clone().unwrap_or_default(), &found.clone().unwrap_or_default())
        };
        let (before, after) = (side("before", &self.before, &event.before), side("after", &self.after, &event.after));
        format!("expected `{}`, found `{}` on {}{before}{after}", self.op, event.op, event.raw.topic)
    }
}

fn values(image: &Option<Image>, columns: &[String]) -> Option<Vec<Option<String>>> {
    image.as_ref().map(|row| columns.iter().map(|column| row.get(column).cloned().flatten()).collect())
}

pub fn difference(name: &str, expected: &Image, found: &Image) -> String {
    let columns: BTreeSet<_> = expected.keys().chain(found.keys()).collect();
    let describe = |column: &String| {
        let [expected, found] = [expected, found].map(|row| format!("{:?}", row.get(column)));
        format!("; {name}.{column} should be {expected:.200}, is {found:.200}")
    };
    columns.into_iter().filter(|column| expected.get(*column) != found.get(*column)).map(describe).collect()
}
