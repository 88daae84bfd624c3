//! Which values of a few columns a filter can accept. Indexes and logs use this to skip the rest;
//! the answer may be too wide, since the filter still runs.

use std::cmp::Ordering;

use super::Wanted;
use crate::sql::{Condition, Expr};
use crate::{Type, Value};

/// Inclusive lower and upper bounds for each column.
#[derive(Clone, Debug)]
pub(crate) struct Region(Vec<(Option<Value>, Option<Value>)>);

const MOST_REGIONS: usize = 100_000;

impl Region {
    /// Regions over `columns` outside of which `filter` is never true.
    pub fn accepted_by(filter: &Condition, wanted: &[Wanted], columns: &[&str]) -> Vec<Self> {
        let slot = |name: &&str| wanted.iter().find(|wanted| *wanted.column == **name).map(|wanted| wanted.slot);
        Self::of(filter, &columns.iter().map(slot).collect::<Vec<_>>())
    }

    fn of(condition: &Condition, slots: &[Option<usize>]) -> Vec<Self> {
        let whole = Self(vec![(None, None); slots.len()]);
        let column = |operand: &Expr, value: &Value| match operand {
            Expr::Slot(_, Type::Text { .. }) if value.as_str().is_none() => None,
            Expr::Slot(slot, _) => slots.iter().position(|known| *known == Some(*slot)),
            _ => None,
        };
        match condition {
            Condition::Compare(left, accepted, right) => {
                let mut region = whole;
                if let Some(value) = right.constant()
                    && let Some(column) = column(left, value)
                {
                    let bound = |beyond: Ordering| (!accepted.contains(&beyond)).then(|| value.clone());
                    region.0[column] = (bound(Ordering::Less), bound(Ordering::Greater));
                }
                vec![region]
            }
            Condition::InSet(left, set) => {
                let mut regions = Vec::new();
                for tuple in set {
                    let mut region = whole.clone();
                    for (operand, value) in left.iter().zip(tuple) {
                        if let Some(column) = column(operand, value) {
                            region.0[column] = (Some(value.clone()), Some(value.clone()));
                        }
                    }
                    if region.is_whole() {
                        return vec![whole];
                    }
                    regions.push(region);
                }
                regions
            }
            Condition::Any(parts) => {
                let regions: Vec<_> = parts.iter().flat_map(|part| Self::of(part, slots)).collect();
                if regions.iter().any(Self::is_whole) { vec![whole] } else { regions }
            }
            Condition::All(parts) => parts.iter().fold(vec![whole], |regions, part| {
                let others = Self::of(part, slots);
                if regions.len() * others.len() > MOST_REGIONS {
                    return regions;
                }
                regions.iter().flat_map(|region| others.iter().filter_map(|other| region.intersect(other))).collect()
            }),
            _ => vec![whole],
        }
    }

    fn is_whole(&self) -> bool {
        self.0.iter().all(|bounds| *bounds == (None, None))
    }

    fn intersect(&self, other: &Self) -> Option<Self> {
        let bounds = self.0.iter().zip(&other.0).map(|((low, high), (other_low, other_high))| {
            let low = low.iter().chain(other_low).max();
            let high = high.iter().chain(other_high).min();
            low.zip(high).is_none_or(|(low, high)| low <= high).then(|| (low.cloned(), high.cloned()))
        });
        bounds.collect::<Option<_>>().map(Self)
    }

    /// Whether a set of rows with these least and greatest values may reach into the region.
    pub fn overlaps(&self, extremes: &[(Value, Value)]) -> bool {
        self.0.iter().zip(extremes).all(|((low, high), (least, greatest))| {
            low.as_ref().is_none_or(|low| low <= greatest) && high.as_ref().is_none_or(|high| least <= high)
        })
    }

    /// The first and last key of an index on these columns that can lie in the region.
    pub(super) fn key_range(&self) -> (Vec<Value>, Vec<Value>) {
        let first = self.0.iter().map_while(|(low, _)| low.clone()).collect();
        let last = self.0.iter().map(|(_, high)| high.clone().unwrap_or(Value::Null)).collect();
        (first, last)
    }
}
