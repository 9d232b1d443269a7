//! An index over labels, for matching many selectors against the same objects.

use crate::model::{LabelSelector, Sort, StringMap};
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell};

/// Finds the items that carry a selector's rarest label.
#[derive(Default)]
pub struct LabelIndex {
    queries: Cell<u32>,
    postings: OnceCell<FxHashMap<u64, Vec<usize>>>,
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
        let postings = self.postings.get_or_init(|| {
            let mut postings = FxHashMap::<u64, Vec<usize>>::default();
            for (index, item) in items.iter().enumerate() {
                for (key, value) in labels(item).iter() {
                    postings.entry(crate::model::hash::of(&[key, value])).or_default().push(index);
                }
            }
            postings
        });
        let carriers =
            |key: &str, value: &str| postings.get(&crate::model::hash::of(&[key, value])).map_or(&[][..], |p| p);
        let fixed = selector.match_labels.iter().map(|(key, value)| vec![carriers(key, value)]);
        let listed = selector.match_expressions.iter().filter(|rule| rule.operator == "In" && !rule.values.is_empty());
        let listed = listed.map(|rule| rule.values.iter().map(|value| carriers(&rule.key, value)).collect());
        match fixed.chain(listed).min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>()) {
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
