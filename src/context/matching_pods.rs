//! Picks out of a list the few pods that some selectors may match, without reading the others.

use super::supply::Page;
use super::{Cluster, Slot, Supply};
use crate::Error;
use crate::json::Raw;
use crate::model::LabelSelector;
use memchr::memmem;
use std::collections::BTreeSet;

/// With more than one match in this many bytes, which is about one pod in five, reading them all is as quick.
const BYTES_PER_MATCH: usize = 4096;

impl<'a> Cluster<'a> {
    /// Supplies a list of pods as the API server writes it. If there are `selectors`, pods that match none may be left out.
    pub fn supply_matching_pods(&mut self, list: &'a str, selectors: &[LabelSelector]) -> Result<(), Error> {
        let Some(matches) = few_matches(list, selectors) else {
            return self.supply(Slot::Pods, Supply::Pages(&[list]));
        };
        let has_match =
            |pod: &&str| matches.range(pod.as_ptr().addr()..pod.as_ptr().addr() + pod.len()).next().is_some();
        let pods = Page::<Vec<Raw<'a>>>::read(list, Slot::Pods)?.items.into_iter().flatten();
        self.supply(Slot::Pods, Supply::Each(&Vec::from_iter(pods.map(|pod| pod.0).filter(has_match))))
    }
}

/// The addresses in the text of each selector's rarest value. A label's value needs no escapes, so a pod that has it
/// holds it as it is. `None` if the whole list is to be read.
fn few_matches(list: &str, selectors: &[LabelSelector]) -> Option<BTreeSet<usize>> {
    let most = list.len() / BYTES_PER_MATCH;
    let mut matches = BTreeSet::new();
    for selector in selectors {
        let mut rarest: Option<Vec<usize>> = None;
        for value in selector.match_labels.values() {
            // The search for a common value ends early.
            let limit = rarest.as_ref().map_or(most + 1, Vec::len);
            let found = Vec::from_iter(memmem::find_iter(list.as_bytes(), &format!("\"{value}\"")).take(limit));
            if found.len() < limit {
                rarest = Some(found);
            }
        }
        matches.extend(rarest?.into_iter().map(|offset| list.as_ptr().addr() + offset));
    }
    Some(matches).filter(|matches| (1..=most).contains(&matches.len()))
}
