//! A PodDisruptionBudget that also guards deletions. Its evictions stay with the API server.
//!
//! A deletion is judged by the rules of a PodUnavailableBudget, on the total that Kubernetes counts. It takes its slot
//! in the PodDisruptionBudget's own status, as an eviction does, so the two cannot spend the same one.

use super::pdb::{DISRUPTED_LIFE, Pdb};
use super::{Budget, BudgetState, Grouping, Limit, Options, PodCounts, Scope, UnreadyPods, is_pdb, options};
use crate::context::{Cluster, Lookup, NamespacePods, OwnerChain, both};
use crate::model::options::{bad_value, one_of, unknown_keys};
use crate::model::surge::SURGE;
use crate::model::{
    BudgetStatus, Effect, IntOrPercent, Object, Operation, Owner, Pod, Settings, Status, Target, Time, WorkloadKind,
};
use crate::{Error, json};
use serde_json::{Map, Value};

pub const PROTECT: &str = "podballast.dev/protect";

/// Whether the annotation names `DELETE`, if there is one. `EVICT` alone keeps a budget out of the setting for all.
fn annotation(object: &Object<'_>) -> Option<Result<bool, Error>> {
    let value = object.annotation(PROTECT)?;
    let mut words = value.split(',').map(|word| one_of(word, &[("DELETE", true), ("EVICT", false)]));
    let names_delete = words.try_fold(false, |found, word| Some(found | word?));
    Some(names_delete.ok_or_else(|| bad_value(PROTECT, value, "`DELETE` or `EVICT`")))
}

/// Whether this is a PodDisruptionBudget that guards deletions. A bad value was meant to protect something, so it does.
pub fn guards_deletions(object: &Object<'_>, settings: &Settings) -> bool {
    is_pdb(object) && annotation(object).map_or(settings.pdbs_protect_deletions, |read| read.unwrap_or(true))
}

/// What is wrong with the `podballast.dev/` annotations of a PodDisruptionBudget.
pub fn errors(object: &Object<'_>) -> Vec<Error> {
    annotation(object)
        .and_then(Result::err)
        .into_iter()
        .chain(options::surge(object).err())
        .chain(unknown_keys(object, &[PROTECT, SURGE]))
        .collect()
}

/// A PodDisruptionBudget as a budget for deletions alone.
pub fn as_budget<'a>(object: &'a Object<'a>) -> Result<Budget<'a>, Error> {
    let Pdb { selector, limit, always_evicts_unhealthy, .. } = Pdb::read(object)?;
    // A rollout mends a broken workload by deleting its unready pods, so those are held only if the spec says so.
    let unready_pods =
        if always_evicts_unhealthy == Some(false) { UnreadyPods::IfBudgetMet } else { UnreadyPods::Allow };
    Ok(Budget {
        object,
        scope: Scope { target_ref: None, selector },
        // With neither field, Kubernetes allows no eviction.
        limit: limit.unwrap_or(Limit::MaxUnavailable(IntOrPercent::Count(0))),
        operations: vec![Operation::Delete],
        total: None,
        ignored: None,
        options: Options { groupings: vec![Grouping::Whole], topology_key: None, unready_pods },
    })
}

/// The PodDisruptionBudgets that guard the pod's deletion, each with the reason.
pub fn covering<'a>(pod: &Pod<'_>, cluster: &'a Cluster<'a>, settings: &Settings) -> Lookup<Vec<(Budget<'a>, String)>> {
    let mut found = Vec::new();
    for object in cluster.budgets(Some(pod.namespace()))?.iter().filter(|object| guards_deletions(object, settings)) {
        if let Some(selector) = Scope::read(object)?.selector.filter(|selector| selector.matches(&pod.metadata.labels))
        {
            let why = format!("it guards deletions, and its selector `{selector}` matches the pod's labels");
            found.push((as_budget(object)?, why));
        }
    }
    Ok(found)
}

/// The owners up to the one whose scale Kubernetes counts: the controller, or the Deployment above a ReplicaSet.
fn scaling_owners<'p>(chain: &'p OwnerChain<'p>) -> Lookup<&'p [&'p Owner<'p>]> {
    let replica_set = chain.owners.first().filter(|owner| owner.workload_kind() == WorkloadKind::ReplicaSet);
    let above = replica_set.and_then(|owner| owner.metadata.controller());
    let depth = if above.is_some_and(|above| above.workload_kind() == WorkloadKind::Deployment) { 2 } else { 1 };
    chain.owners.get(..depth).map_or_else(|| chain.complete(), Ok)
}

/// Counts the budget from its pods. Of its status only `disruptedPods` is used, so a stale one changes nothing.
///
/// Where Kubernetes finds no scale it gives up, which would stop every rollout. Here a DaemonSet has its own, and any
/// other such pod counts as one.
pub fn count<'p, 'a: 'p>(budget: Budget<'p>, namespace_pods: &'p NamespacePods<'a>) -> Lookup<BudgetState<'p>> {
    let cluster = namespace_pods.cluster;
    let members = budget.scope.selector.as_ref().map_or_else(Vec::new, |selector| namespace_pods.selected(selector));
    let mut pod_counts = PodCounts::of_members(&members);
    let counted = pod_counts.count_members(&members, |chain| match scaling_owners(chain) {
        // A whole-number minimum needs a scale only to let a scale-down pass.
        Err(lacking) if budget.limit.is_fixed_minimum() && cluster.is_final(&lacking) => Ok(&[]),
        owners => owners,
    });
    let mut disrupted_pods = Pdb::read(budget.object)?.stored_status()?.unwrap_or_default().disrupted_pods;
    let now = if disrupted_pods.is_empty() { Ok(Time::default()) } else { cluster.now() };
    let ((), now) = both(counted, now)?;
    pod_counts.finish(None)?;
    disrupted_pods.retain(|_, since| now < since.plus(DISRUPTED_LIFE));
    Ok(BudgetState::live(budget, None, pod_counts, &BudgetStatus { disrupted_pods, ..BudgetStatus::default() })?)
}

/// The write that records a deletion as the API server records an eviction. The rest of the status is Kubernetes' own.
///
/// Reservations whose pods have gone stay in it, since Kubernetes' controller may not have seen that yet.
pub(super) fn reservation(
    state: &BudgetState<'_>,
    pod: &Pod<'_>,
    is_charged: bool,
    now: Time,
) -> Result<Effect, Error> {
    let object = state.budget.object;
    let mut status = Pdb::read(object)?.stored_status()?.unwrap_or_default();
    let slots = status.disruptions_allowed.min(state.status.unavailable_allowed);
    status.disruptions_allowed = slots.saturating_sub(is_charged.into()).max(0);
    status.disrupted_pods.retain(|_, since| now < since.plus(DISRUPTED_LIFE));
    status.disrupted_pods.insert(pod.name().into(), now.floor());
    let stored: Option<Map<String, Value>> = object.status.read("status").map_err(|error| object.locate(error))?;
    let mut whole = stored.unwrap_or_default();
    whole.extend(json::read::<Map<String, Value>>(&json::write(&status))?);
    Ok(Effect::SetStatus { target: Target::of(object), status: Status::WholePdb(whole) })
}
