//! How many of a budget's pods their own controllers may take down at once, in a rollout or a scale-down.

use super::{BudgetState, Disruption, Scope, UnreadyPods};
use crate::Error;
use crate::context::{Lookup, NamespacePods, all};
use crate::model::{Owner, OwnerReference, Pod, WorkloadKind};
use crate::rules::rollout::pace;
use rustc_hash::FxHashMap;

/// The sum over the controllers of all the budget's pods. `None` if the request is not from the pod's own controller,
/// or the lists do not show why that would take a pod down.
pub(super) fn most_at_once(
    disruption: &Disruption<'_>,
    state: &BudgetState<'_>,
    namespace_pods: &NamespacePods<'_>,
) -> Lookup<Option<i64>> {
    let own = disruption.pod.metadata.controller().filter(|controller| controller.is_run_by(disruption.user));
    let Some((own, pod_counts)) = own.zip(state.pod_counts.as_ref()) else { return Ok(None) };
    // Controllers remove unready pods first, and those take no slot unless the budget charges for them.
    let counts_unready = state.budget.options.unready_pods == UnreadyPods::Charge;
    let takes_slot = |pod: &&Pod<'_>| pod.is_active() && (counts_unready || pod.is_ready());
    let in_namespace = count_by_controller(namespace_pods.pods.iter().filter(takes_slot));
    let in_budget = count_by_controller(pod_counts.pods.iter().copied().filter(takes_slot));
    let each = all(in_budget.into_iter().map(|(controller, covered)| {
        let scaled = controller.filter(|one| !matches!(one.workload_kind(), WorkloadKind::Job | WorkloadKind::Custom));
        let owner = scaled.map(|one| namespace_pods.cluster.owner(namespace_pods.namespace, &one.reference()));
        let Some(owner) = owner.transpose()?.flatten() else { return Ok((false, 0)) };
        let pods = in_namespace.get(&controller).copied().unwrap_or(covered);
        Ok((controller == Some(own), at_once(owner, pods as i64, &state.budget.scope)?.min(covered as i64)))
    }))?;
    let is_explained = each.iter().any(|&(is_own, most)| is_own && most > 0);
    Ok(is_explained.then(|| each.iter().map(|(_, most)| most).sum()))
}

fn count_by_controller<'p>(
    pods: impl Iterator<Item = &'p Pod<'p>>,
) -> FxHashMap<Option<&'p OwnerReference<'p>>, usize> {
    let mut counts = FxHashMap::default();
    pods.for_each(|pod| *counts.entry(pod.metadata.controller()).or_default() += 1);
    counts
}

/// A ReplicaSet removes the pods that it has too many of. A workload that updates its own pods goes below its scale too.
fn at_once(owner: &Owner<'_>, pods: i64, scope: &Scope) -> Result<i64, Error> {
    // A host need not read the pods that the selector leaves out, and without them there is no telling.
    let labels = owner.template_labels()?;
    let has_all_pods = scope.selector.as_ref().is_none_or(|selector| selector.matches(&labels));
    let Some(scale) = owner.scale()?.filter(|_| has_all_pods) else { return Ok(i64::MAX) };
    Ok(pace(owner, scale).map_or((pods - scale).max(0), |(down, _)| (pods - scale + down).max(1)))
}
