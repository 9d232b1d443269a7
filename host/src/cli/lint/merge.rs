//! Reports a fault once, however many overlays inherit it.

use super::outcome::Located;
use podballast_core::ops::lint::Code;
use std::collections::BTreeMap;

/// Each list is one unit's. Overlays change names, namespaces and sizes, so a fault is known by its place in the files.
pub fn merge(lists: impl IntoIterator<Item = Vec<Located>>) -> Vec<Located> {
    let mut merged = BTreeMap::<_, (usize, Located)>::new();
    for list in lists {
        // One line of a template, or of JSON, may hold several objects.
        let mut turns = BTreeMap::<_, BTreeMap<_, usize>>::new();
        for found in list {
            let finding = &found.finding;
            let place = match finding.code {
                Code::RenderFailed => (None, finding.message.clone()),
                _ => (found.location.clone(), finding.field.clone()),
            };
            let fault = (finding.severity, finding.code, place);
            let earlier = turns.entry(fault.clone()).or_default();
            let next = earlier.len();
            let turn = *earlier.entry((finding.object.clone(), finding.message.clone())).or_insert(next);
            let (mut sources, position) = (found.sources.clone(), merged.len());
            let (_, first) = merged.entry((fault, turn)).or_insert((position, found));
            sources.retain(|source| !first.sources.contains(source));
            first.sources.append(&mut sources);
        }
    }
    let mut findings: Vec<_> = merged.into_values().collect();
    findings.sort_by_cached_key(|(position, Located { finding, .. })| {
        (finding.severity, finding.object.clone(), finding.code, *position)
    });
    findings.into_iter().map(|(_, found)| found).collect()
}
