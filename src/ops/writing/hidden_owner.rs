//! A custom owner that the host may not read hides its own controller, which some budget might target.

use super::view::View;
use super::{Entry, Error, Pending, Snapshot};
use crate::context::{Cluster, Lookup, OwnerChain, Slot, all};
use crate::model::{Object, Owner, Pod, Reference, WorkloadKind};
use crate::rules::budget::{Scope, is_pdb};

/// Fails if a budget's target could stand above the pod's top owner unseen. Other pods are not affected.
pub(super) fn check(pod: &Pod<'_>, view: &mut View<'_>) -> Result<(), Pending> {
    let (snapshot, reads) = (view.sources.snapshot, view.sources.reads);
    let top = OwnerChain::of(&view.cluster, &pod.metadata).owners.last().map(|top| top.reference());
    let read = reads.0.values().flat_map(|answer| answer.entries.iter().flatten());
    let mut unreadable = read.filter(|entry| entry.is_scale_only).filter_map(Entry::owner);
    let Some(top) = top.filter(|top| unreadable.any(|owner| top.names(owner))) else { return Ok(()) };
    let doubtful = view.resolve(|cluster| {
        let budgets = cluster.budgets(Some(pod.namespace()))?.iter().filter(|budget| !is_pdb(budget));
        all(budgets.map(|budget| Ok(could_cover(budget, pod, &top, cluster, snapshot)?.then(|| budget.title()))))
    })?;
    doubtful.into_iter().flatten().next().map_or(Ok(()), |budget| {
        let message = format!("it may not get {top}, whose controller could be the target of {budget}");
        Err(Pending::Failed(Error::Forbidden(message)))
    })
}

/// Whether the budget does not seem to cover the pod, and yet might.
fn could_cover(
    budget: &Object<'_>,
    pod: &Pod<'_>,
    top: &Reference,
    cluster: &Cluster<'_>,
    snapshot: &Snapshot,
) -> Lookup<bool> {
    let Ok(scope) = Scope::read(budget) else { return Ok(false) };
    let is_other_custom_kind = |target: &&Reference| {
        target.error().is_none() && target.workload_kind() == WorkloadKind::Custom && target.kind != top.kind
    };
    let Some(target) = scope.target_ref.as_ref().filter(is_other_custom_kind) else { return Ok(false) };
    let Some(target) = cluster.owner(pod.namespace(), target)? else { return Ok(false) };
    let chain = OwnerChain::of(cluster, &pod.metadata);
    Ok(!has_other_pods(target, pod, snapshot) && scope.covers(pod, &chain, cluster)?.is_none())
}

/// Whether the target's pods are known to be others: its selector leaves this one out, or it has a scale and runs its
/// pods itself.
fn has_other_pods(target: &Owner<'_>, pod: &Pod<'_>, snapshot: &Snapshot) -> bool {
    if let Ok(Some(selector)) = target.selector() {
        return !selector.matches(&pod.metadata.labels);
    }
    let (pods, reference) = (snapshot.list(Slot::Pods).unwrap_or_default(), target.reference());
    matches!(target.scale(), Ok(Some(_))) && pods.iter().any(|pod| runs(&reference, pod, snapshot))
}

fn runs(target: &Reference, pod: &Entry, snapshot: &Snapshot) -> bool {
    pod.metadata().controller().is_some_and(|controller| {
        let replica_set = snapshot.get("apps/v1", "ReplicaSet", &controller.name);
        let above = replica_set.filter(|_| controller.workload_kind() == WorkloadKind::ReplicaSet);
        target.matches(above.and_then(|set| set.metadata().controller()).unwrap_or(controller))
    })
}
