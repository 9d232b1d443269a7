//! How many of a budget's pods their own controllers may take down at once, in a rollout or a scale-down.

use super::{BudgetState, Disruption, UnreadyPods};
use crate::context::{Cluster, Lookup, all};
use crate::model::{OwnerReference, WorkloadKind};
use crate::rules::rollout::pace;
use rustc_hash::FxHashMap;

/// The sum over the controllers of all the budget's pods. `None` if the request is not from the pod's own controller,
/// or the lists do not show why that would take a pod down.
pub(super) fn most_at_once(
    disruption: &Disruption<'_>,
    state: &BudgetState<'_>,
    cluster: &Cluster<'_>,
) -> Lookup<Option<i64>> {
    let own = disruption.pod.metadata.controller().filter(|controller| controller.is_run_by(disruption.user));
    let Some((own, pod_counts)) = own.zip(state.pod_counts.as_ref()) else { return Ok(None) };
    // Controllers remove unready pods first, and those take no slot unless the budget charges for them.
    let counts_unready = state.budget.options.unready_pods == UnreadyPods::Charge;
    let mut counts = FxHashMap::<Option<&OwnerReference<'_>>, usize>::default();
    for pod in pod_counts.pods.iter().filter(|pod| counts_unready || pod.is_ready()) {
        *counts.entry(pod.metadata.controller()).or_default() += 1;
    }
    let namespace = disruption.pod.namespace();
    let each = all(counts.into_iter().filter_map(|(controller, count)| {
        let controller = controller?;
        Some(at_once(controller, count as i64, namespace, cluster).map(|most| (controller == own, most)))
    }))?;
    let is_explained = each.iter().any(|&(is_own, most)| is_own && most > 0);
    Ok(is_explained.then(|| each.iter().map(|(_, most)| most).sum()))
}

/// A ReplicaSet removes the pods that it has too many of. A workload that updates its own pods goes below its scale too.
fn at_once(controller: &OwnerReference<'_>, pods: i64, namespace: &str, cluster: &Cluster<'_>) -> Lookup<i64> {
    if matches!(controller.workload_kind(), WorkloadKind::Job | WorkloadKind::Custom) {
        return Ok(0);
    }
    let Some(owner) = cluster.owner(namespace, &controller.reference())? else { return Ok(0) };
    let Some(scale) = owner.scale()? else { return Ok(0) };
    Ok(pace(owner, scale).map_or((pods - scale).max(0), |(down, _)| (pods - scale + down).max(1)))
}
