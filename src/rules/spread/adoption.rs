//! Which subset a pod that was there before the spread belongs to.

use super::inject::{patchable, patched};
use super::spec::Spread;
use super::subset::subset_path;
use crate::Error;
use crate::json::equivalent;
use crate::model::{Node, NodeTerm, Pod, PreferredTerm, Scheduling, Sort, Taint, Toleration, hash};
use rustc_hash::FxHashMap;

type Terms = (Option<NodeTerm>, Vec<PreferredTerm>, Vec<Toleration>);

pub(super) struct Adoption<'s> {
    spread: &'s Spread<'s>,
    terms: Vec<Terms>,
    /// The subsets that require one of some node labels, by the hash of each such key and value.
    by_label: FxHashMap<u64, Vec<usize>>,
    /// The subsets that name no label's value.
    others: Vec<usize>,
}

impl<'s> Adoption<'s> {
    pub fn new(spread: &'s Spread<'s>) -> Result<Self, Error> {
        let terms = spread.subsets.iter().enumerate().map(|(index, subset)| {
            subset.terms().map_err(|error| spread.object.locate(error.under(&subset_path(index))))
        });
        let terms: Vec<Terms> = terms.collect::<Result<_, _>>()?;
        let (mut by_label, mut others) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for (index, (required, ..)) in terms.iter().enumerate() {
            match required.iter().flat_map(|term| &term.match_expressions).find(|rule| rule.operator == "In") {
                Some(rule) => {
                    let labels = rule.values.iter().map(|value| hash::of(&[&rule.key, value]));
                    labels.for_each(|label| by_label.entry(label).or_default().push(index));
                }
                None => others.push(index),
            }
        }
        Ok(Self { spread, terms, by_label, others })
    }

    /// The subsets that the node's labels do not rule out at a glance, in their order.
    fn candidates(&self, node: &Node<'_>) -> impl Iterator<Item = (usize, &Terms)> {
        let labels = node.metadata.labels.iter().filter_map(|(key, value)| self.by_label.get(&hash::of(&[key, value])));
        let mut subsets: Vec<usize> = labels.flatten().chain(&self.others).copied().collect();
        subsets.arrange();
        subsets.dedup();
        subsets.into_iter().filter_map(|index| Some((index, self.terms.get(index)?)))
    }

    /// Of the subsets that could have put the pod on this node: the one that prefers the node most, then one whose
    /// patch the pod already has, then one with room, then the first.
    pub fn subset_for(
        &self,
        pod: &Pod<'_>,
        node: &Node<'_>,
        has_room: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>, Error> {
        let own = Scheduling::of(pod)?;
        let fitting: Vec<_> = self.candidates(node).filter(|(_, terms)| fits(&own, terms, node)).collect();
        if fitting.len() < 2 {
            return Ok(fitting.first().map(|(index, _)| *index));
        }
        let mut best = None;
        for (index, (_, preferred, _)) in fitting {
            let matching = preferred.iter().filter(|term| !term.preference.is_empty() && term.preference.admits(node));
            let preference: i64 = matching.map(|term| i64::from(term.weight)).sum();
            let score = (preference, self.has_patch(pod, index)?, has_room(index));
            if best.is_none_or(|(best, _)| score > best) {
                best = Some((score, index));
            }
        }
        Ok(best.map(|(_, index)| index))
    }

    /// Annotations do not count, since adoption adds them anyway.
    fn has_patch(&self, pod: &Pod<'_>, index: usize) -> Result<bool, Error> {
        let Some(subset) = self.spread.subsets.get(index).filter(|subset| !subset.patch.is_absent()) else {
            return Ok(false);
        };
        let mut before = patchable(pod)?;
        let Ok(mut after) = patched(before.clone(), subset) else { return Ok(false) };
        for version in [&mut before, &mut after] {
            version.pointer_mut("/metadata/annotations").map(serde_json::Value::take);
        }
        Ok(equivalent(&before, &after))
    }
}

fn fits(own: &Scheduling, (required, _, tolerations): &Terms, node: &Node<'_>) -> bool {
    // A cordon and a soft taint are ignored, since the scheduler may have put the pod there despite them.
    let mut taints = node.spec.taints.iter().filter(|t| t.key != Taint::CORDON && t.effect != "PreferNoSchedule");
    let own_terms = own.required_terms();
    taints.all(|taint| own.tolerations.iter().chain(tolerations).any(|toleration| toleration.tolerates(taint)))
        && required.as_ref().is_none_or(|required| {
            let joined = |own: &NodeTerm| own.admits(node) && !(own.is_empty() && required.is_empty());
            required.admits(node)
                && if own_terms.is_empty() { !required.is_empty() } else { own_terms.iter().any(joined) }
        })
}
