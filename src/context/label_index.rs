//! An index over labels, for matching many selectors against the same objects.

use crate::model::{LabelSelector, Sort, StringMap, hash};
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell};

/// Finds the items that carry a selector's rarest label.
#[derive(Default)]
pub struct LabelIndex {
    queries: Cell<u32>,
    /// From the hash of a key and a value to the items that have that label.
    by_label: OnceCell<Postings>,
    /// From the hash of a key to the items that have it. Only `Exists` needs this.
    by_key: OnceCell<Postings>,
}

type Postings = FxHashMap<u64, Vec<usize>>;

fn carriers(postings: &Postings, hash: u64) -> &[usize] {
    postings.get(&hash).map_or(&[], Vec::as_slice)
}

impl LabelIndex {
    /// A few scans are cheaper than building the index.
    const SCANS_BEFORE_INDEXING: u32 = 8;

    /// The positions of the `items` that `selector` matches. `items` must be the same on every call.
    pub fn select<'i, T>(
        &self,
        items: &'i [T],
        labels: impl Fn(&'i T) -> &'i StringMap<'i>,
        selector: &LabelSelector,
    ) -> Vec<usize> {
        let matches = |index: &usize| items.get(*index).is_some_and(|item| selector.matches(labels(item)));
        self.queries.set(self.queries.get().saturating_add(1));
        if self.queries.get() <= Self::SCANS_BEFORE_INDEXING {
            return (0..items.len()).filter(matches).collect();
        }
        let index_by = |hash: fn(&str, &str) -> u64| {
            let mut postings = Postings::default();
            for (index, item) in items.iter().enumerate() {
                labels(item).iter().for_each(|(key, value)| postings.entry(hash(key, value)).or_default().push(index));
            }
            postings
        };
        let with_label = |key: &str, value: &str| {
            carriers(
                self.by_label.get_or_init(|| index_by(|key, value| hash::of(&[key, value]))),
                hash::of(&[key, value]),
            )
        };
        let with_key =
            |key: &str| carriers(self.by_key.get_or_init(|| index_by(|key, _| hash::of(&[key]))), hash::of(&[key]));
        let by_labels = selector.match_labels.iter().map(|(key, value)| vec![with_label(key, value)]);
        let by_expressions = selector.match_expressions.iter().filter_map(|rule| match rule.operator.as_str() {
            "In" if !rule.values.is_empty() => {
                Some(rule.values.iter().map(|value| with_label(&rule.key, value)).collect())
            }
            "Exists" if rule.values.is_empty() => Some(vec![with_key(&rule.key)]),
            _ => None,
        });
        match by_labels.chain(by_expressions).min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>()) {
            Some(lists) => {
                let mut found: Vec<usize> = lists.concat().into_iter().filter(matches).collect();
                found.arrange();
                found.dedup();
                found
            }
            None => (0..items.len()).filter(matches).collect(),
        }
    }
}
