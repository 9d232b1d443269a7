//! Picks out of a list the few pods that some selectors may match, without reading the others.

use memchr::memmem;
use podballast_core::json::{self, Raw, Text};
use podballast_core::model::LabelSelector;
use serde::Deserialize;
use std::collections::BTreeSet;

/// With more than one match in this many bytes, which is about one pod in five, reading them all is as quick.
const BYTES_PER_MATCH: usize = 4096;

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    kind: Text<'a>,
    items: Vec<Raw<'a>>,
}

/// The pods whose text holds a label's value that one of the selectors requires. A value needs no escapes, so a pod that
/// has it holds it as it is. `None` if the whole list is to be read.
pub fn candidates<'a>(list: &'a str, selectors: &[LabelSelector]) -> Option<Vec<&'a str>> {
    let most = list.len() / BYTES_PER_MATCH;
    let addresses_of = |value: &String| {
        let found = Vec::from_iter(memmem::find_iter(list.as_bytes(), &format!("\"{value}\"")).take(most + 1));
        Vec::from_iter(found.into_iter().map(|offset| list.as_ptr().addr() + offset))
    };
    let mut matches = BTreeSet::new();
    for selector in selectors {
        matches.extend(selector.match_labels.values().map(addresses_of).min_by_key(Vec::len)?);
    }
    if matches.is_empty() || matches.len() > most {
        return None;
    }
    let has_match = |pod: &&str| matches.range(pod.as_ptr().addr()..pod.as_ptr().addr() + pod.len()).next().is_some();
    let List { items, .. } = json::read::<List<'_>>(list).ok().filter(|list| list.kind == "PodList")?;
    Some(items.into_iter().map(|pod| pod.0).filter(has_match).collect())
}
