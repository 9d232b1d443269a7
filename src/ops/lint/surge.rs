//! What `podballast.dev/surge` does for a budget that has no slot.

use super::Severity;
use super::entry::Entry;
use super::finding::Issue;
use crate::model::WorkloadKind;
use crate::rules::surge::{OFFER, Obstacle, Surgeable, is_on};

/// Why the budget's pods cannot be replaced first, if anything keeps them from it.
fn obstacle(entry: &Entry<'_>) -> Option<Obstacle> {
    let known = |why: &str| Some(Obstacle { why: why.into(), is_unknown: false });
    let wants_more = |total: i64| total > 0 && entry.limit.desired(total) > total;
    if [entry.total(), entry.total_by(|workload| workload.fewest())].into_iter().flatten().any(wants_more) {
        return known("one more pod would not give it a slot");
    } else if entry.scope.target_ref.as_ref().is_some_and(|to| to.workload_kind() == WorkloadKind::ReplicaSet) {
        return known("a pod would leave the ReplicaSet that is its target");
    } else if entry.covered.is_empty() || !entry.coverage.loose_pods.is_empty() {
        let why = "some of its pods have no workload in the input".into();
        return Some(Obstacle { why, is_unknown: entry.coverage.is_partial });
    }
    // Lint asks for no claims, so without them the answer is open.
    let unknown = |_| Err(Obstacle { why: "the input does not show its pods' volumes".into(), is_unknown: true });
    let of = |owner| Surgeable::of_workload(owner, entry.workloads.cluster).unwrap_or_else(unknown).err();
    entry.covered.iter().filter_map(|workload| of(workload.owner)).min_by_key(|obstacle| obstacle.is_unknown)
}

/// Whether the annotation would let the budget's pods go.
pub(super) fn would_work(entry: &Entry<'_>) -> bool {
    obstacle(entry).is_none()
}

/// Takes the finding that a budget blocks drains, which no longer holds if its pods are replaced first.
pub(super) fn reconsider<'f>(entry: &Entry<'_>, mut issue: Issue<'f>) -> Option<Issue<'f>> {
    match (is_on(entry.object), obstacle(entry)) {
        (true, None) => return None,
        (true, Some(Obstacle { why, is_unknown: true })) => {
            issue.message += &format!(", unless a replacement can be started first: {why}");
            issue.severity = Severity::Note;
        }
        (true, Some(Obstacle { why, .. })) => issue.message += &format!("; no replacement can be started first: {why}"),
        (false, None) => issue.fix = format!("{OFFER}; or {}", issue.fix),
        (false, Some(_)) => {}
    }
    Some(issue)
}
