//! Kubernetes' own PodDisruptionBudgets (`policy/v1`), by the rules of its controller and its eviction API.
//!
//! The API server enforces these. We only predict what it will do.

use super::{BudgetState, Limit, is_pdb};
use crate::context::{Cluster, Lookup, Member, NamespacePods, OwnerChain, all};
use crate::model::{
    IntOrPercent, LabelSelector, Object, Owner, PdbStatus, Phase, Pod, Reason, SECOND, Time, WorkloadKind,
};
use crate::{Error, quoted};
use serde::Deserialize;
use std::rc::Rc;

/// How long Kubernetes keeps a pod in `disruptedPods`.
pub(super) const DISRUPTED_LIFE: i64 = 120 * SECOND;

#[derive(Debug, Clone)]
pub struct Pdb<'a> {
    pub object: &'a Object<'a>,
    /// None matches no pod; an empty one matches all.
    pub selector: Option<LabelSelector>,
    pub limit: Option<Limit>,
    /// `None` if the spec names no policy.
    pub always_evicts_unhealthy: Option<bool>,
}

impl<'a> Pdb<'a> {
    pub fn read(object: &'a Object<'a>) -> Result<Self, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            selector: Option<LabelSelector>,
            max_unavailable: Option<IntOrPercent>,
            min_available: Option<IntOrPercent>,
            unhealthy_pod_eviction_policy: Option<String>,
        }
        let read = || {
            let spec: Spec = object.spec.read("spec")?;
            spec.selector.iter().try_for_each(|selector| selector.check("spec.selector"))?;
            let always_evicts_unhealthy = match spec.unhealthy_pod_eviction_policy.as_deref() {
                None => None,
                Some("IfHealthyBudget") => Some(false),
                Some("AlwaysAllow") => Some(true),
                Some(other) => {
                    let message = format!("{} is not IfHealthyBudget or AlwaysAllow", quoted(other));
                    return Err(Error::at("spec.unhealthyPodEvictionPolicy", message));
                }
            };
            let has_limit = spec.max_unavailable.is_some() || spec.min_available.is_some();
            let limit = has_limit.then(|| Limit::of(spec.max_unavailable, spec.min_available)).transpose()?;
            Ok(Self { object, selector: spec.selector, limit, always_evicts_unhealthy })
        };
        read().map_err(|error| object.locate(error))
    }

    /// The ones that select the pod.
    pub fn selecting(pod: &Pod<'_>, cluster: &'a Cluster<'a>) -> Lookup<Vec<Self>> {
        let mut found = Vec::new();
        for object in cluster.budgets(Some(pod.namespace()))?.iter().filter(|object| is_pdb(object)) {
            if super::Scope::read(object)?.selector.is_some_and(|selector| selector.matches(&pod.metadata.labels)) {
                found.push(Self::read(object)?);
            }
        }
        Ok(found)
    }

    /// Whether the stored status says that Kubernetes' controller could not count this budget.
    fn has_failed_to_sync(&self) -> Result<bool, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status<'s> {
            #[serde(borrow)]
            conditions: Vec<crate::model::Condition<'s>>,
        }
        let Status { conditions } = self.object.status.read("status").map_err(|error| self.object.locate(error))?;
        Ok(conditions.iter().any(|condition| condition.kind == "DisruptionAllowed" && condition.reason == "SyncFailed"))
    }

    pub(super) fn stored_status(&self) -> Result<Option<PdbStatus>, Error> {
        self.object.status.read("status").map_err(|error| self.object.locate(error))
    }
}

#[derive(Debug, Clone)]
pub struct PdbState<'p> {
    pub budget: Rc<Pdb<'p>>,
    pub status: PdbStatus,
    /// Every pod that it selects, in any state; empty when the numbers are a stored status.
    pub pods: Rc<[&'p Pod<'p>]>,
    /// A pod whose controller has no scale. Kubernetes then gives up, and allows no disruption.
    pub unscalable: Option<&'p Pod<'p>>,
}

/// What the eviction API does with a pod under one budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Eviction {
    Free,
    Charged,
    Refused,
}

/// Whether the eviction API looks at budgets for this pod at all.
pub fn is_checked(pod: &Pod<'_>) -> bool {
    pod.is_active() && pod.status.phase != Phase::Pending
}

/// The workload whose scale Kubernetes counts: the controller, or the Deployment above a ReplicaSet.
pub fn scaled_by<'p>(pod: &Pod<'_>, chain: &OwnerChain<'p>) -> Lookup<Option<(&'p Owner<'p>, i64)>> {
    let Some(controller) = pod.metadata.controller() else { return Ok(None) };
    let mut owner = chain.find(&controller.reference())?;
    let replica_set = owner.filter(|owner| owner.workload_kind() == WorkloadKind::ReplicaSet);
    if let Some(above) = replica_set.and_then(|owner| owner.metadata.controller())
        && above.workload_kind() == WorkloadKind::Deployment
    {
        owner = chain.find(&above.reference())?;
    }
    let Some(owner) = owner.filter(|owner| owner.workload_kind() != WorkloadKind::DaemonSet) else { return Ok(None) };
    Ok(owner.scale()?.map(|scale| (owner, scale)))
}

impl<'p> PdbState<'p> {
    pub fn live<'a: 'p>(budget: Pdb<'p>, namespace_pods: &'p NamespacePods<'a>) -> Lookup<Self> {
        let members = budget.selector.as_ref().map_or_else(Vec::new, |selector| namespace_pods.selected(selector));
        let pods: Rc<[&Pod<'_>]> = members.iter().map(|member| member.pod).collect();
        let mut status = budget.stored_status()?.unwrap_or_default();
        if !status.disrupted_pods.is_empty() {
            let now = namespace_pods.cluster.now()?;
            let find = |name: &str| pods.get(pods.binary_search_by(|pod| pod.name().cmp(name)).ok()?);
            status.disrupted_pods.retain(|name, since| {
                now < since.plus(DISRUPTED_LIFE) && find(name).is_some_and(|pod| !pod.is_terminating())
            });
        }
        let mut state = Self { budget: budget.into(), status, pods, unscalable: None };
        let expected = match &state.budget.limit {
            None => 0,
            Some(limit) if limit.is_fixed_minimum() => members.len() as i64,
            Some(_) => state.expected_scale(&members)?,
        };
        let desired = state.budget.limit.as_ref().map_or(0, |limit| limit.desired(expected));
        state.status.observed_generation = state.budget.object.metadata.generation;
        state.status.expected_pods = expected.try_into().unwrap_or(i32::MAX);
        state.status.desired_healthy = desired.try_into().unwrap_or(i32::MAX);
        state.set_healthy(state.pods.iter().filter(|pod| state.counts_as_healthy(pod)).count() as i32);
        Ok(state)
    }

    /// Pods without a controller add nothing to it.
    fn expected_scale(&mut self, members: &[Member<'p>]) -> Lookup<i64> {
        let siblings = members.chunk_by(|a, b| std::ptr::eq(a.chain, b.chain)).filter_map(<[_]>::first);
        let managed = siblings.filter(|member| member.pod.metadata.controller().is_some());
        let found = all(managed.map(|member| Ok((member.pod, scaled_by(member.pod, member.chain)?))))?;
        // A custom kind may have `spec.replicas` and no `/scale`, which only Kubernetes' own failure to count shows.
        let has_failed = self.budget.has_failed_to_sync()?;
        let is_scalable = |(owner, _): (&Owner<'_>, i64)| !has_failed || owner.workload_kind() != WorkloadKind::Custom;
        self.unscalable = found.iter().find(|(_, scale)| !scale.is_some_and(is_scalable)).map(|(pod, _)| *pod);
        let mut scales: Vec<_> = found.into_iter().filter_map(|(_, scale)| scale).collect();
        crate::context::distinct(&mut scales);
        Ok(if self.unscalable.is_some() { 0 } else { scales.iter().map(|(_, scale)| scale).sum() })
    }

    /// How many pods it would have with every one up. Under a whole-number minimum, Kubernetes counts those that exist.
    pub fn declared(&self, cluster: &Cluster<'_>) -> Lookup<i64> {
        if !self.budget.limit.as_ref().is_some_and(Limit::is_fixed_minimum) {
            return Ok(self.status.expected_pods.into());
        }
        let (mut scales, mut singles) = (Vec::new(), 0);
        for siblings in self.pods.chunk_by(|a, b| a.metadata.controller() == b.metadata.controller()) {
            let Some(pod) = siblings.first() else { continue };
            match scaled_by(pod, &OwnerChain::of(cluster, &pod.metadata))? {
                Some(scale) => scales.push(scale),
                None => singles += siblings.iter().filter(|pod| pod.is_active()).count() as i64,
            }
        }
        crate::context::distinct(&mut scales);
        Ok(singles + scales.iter().map(|(_, scale)| scale).sum::<i64>())
    }

    /// Whether it has no slot even with all of its `declared` pods up, and one more pod would give it one.
    pub fn lacks_only_a_spare(&self, declared: i64) -> bool {
        let PdbStatus { current_healthy, desired_healthy, expected_pods, .. } = self.status;
        expected_pods > 0 && current_healthy == desired_healthy && declared <= desired_healthy.into()
    }

    pub fn counts_as_healthy(&self, pod: &Pod<'_>) -> bool {
        !pod.is_terminating() && pod.is_ready() && !self.status.disrupted_pods.contains_key(pod.name())
    }

    pub fn set_healthy(&mut self, healthy: i32) {
        let status = &mut self.status;
        status.current_healthy = healthy;
        status.disruptions_allowed =
            if status.expected_pods > 0 { (healthy - status.desired_healthy).max(0) } else { 0 };
    }

    pub fn judge(&self, pod: &Pod<'_>) -> Eviction {
        let PdbStatus { current_healthy, desired_healthy, disruptions_allowed, .. } = self.status;
        let is_met = current_healthy >= desired_healthy && desired_healthy > 0;
        if !is_checked(pod) || (!pod.is_ready() && (self.budget.always_evicts_unhealthy == Some(true) || is_met)) {
            Eviction::Free
        } else if disruptions_allowed > 0 {
            Eviction::Charged
        } else {
            Eviction::Refused
        }
    }

    pub fn next_expiry(&self) -> Option<Time> {
        self.status.disrupted_pods.values().min().map(|since| since.plus(DISRUPTED_LIFE).ceil())
    }

    pub fn arithmetic(&self) -> String {
        let PdbStatus { current_healthy, desired_healthy, expected_pods, .. } = self.status;
        match (&self.budget.limit, self.unscalable) {
            (None, _) => "it sets neither minAvailable nor maxUnavailable".into(),
            (Some(limit), Some(pod)) => format!("{limit} needs a scale, and the controller of {} has none", pod.name()),
            (Some(limit), _) if expected_pods == 0 => format!("{limit} needs a scale, and no workload gives it one"),
            (Some(limit), _) => {
                format!("{current_healthy} of {expected_pods} pods are healthy and {desired_healthy} must be ({limit})")
            }
        }
    }
}

pub fn overlap_message(titles: impl Iterator<Item = String>) -> String {
    format!("the API server evicts no pod that several PodDisruptionBudgets select: {}", crate::model::some_of(titles))
}

/// What the API server is about to say to the pod's eviction, and why. `None` if no budget has a say.
pub fn foresee(
    pod: &Pod<'_>,
    cluster: &Cluster<'_>,
    namespace_pods: &Lookup<NamespacePods<'_>>,
) -> Lookup<Option<(Reason, String)>> {
    let mut budgets = if is_checked(pod) { Pdb::selecting(pod, cluster)? } else { Vec::new() };
    if budgets.len() > 1 {
        let message = overlap_message(budgets.iter().map(|budget| budget.object.title()));
        return Ok(Some((Reason::DisruptionBudgetExhausted, message)));
    }
    let Some(budget) = budgets.pop() else { return Ok(None) };
    let state = match namespace_pods {
        Ok(namespace_pods) => PdbState::live(budget, namespace_pods)?,
        Err(lacking) => {
            let generation = budget.object.metadata.generation.max(1);
            let status = budget.stored_status()?.filter(|status| status.observed_generation >= generation);
            PdbState {
                status: status.ok_or_else(|| lacking.clone())?,
                budget: budget.into(),
                pods: Rc::new([]),
                unscalable: None,
            }
        }
    };
    let (reason, verdict) = match state.judge(pod) {
        Eviction::Free => (Reason::PodUnavailable, "lets an unhealthy pod go"),
        Eviction::Charged => (Reason::WithinBudget, "has a slot"),
        Eviction::Refused => (Reason::DisruptionBudgetExhausted, "has no slot left"),
    };
    Ok(Some((reason, format!("{} {verdict}: {}", state.budget.object.title(), state.arithmetic()))))
}

/// A PodDisruptionBudget that guards every pod of `state` and has no more slots than it. The API server spends
/// those slots atomically, so simultaneous evictions cannot exceed the other either.
pub(super) fn stricter_pdb(state: &BudgetState<'_>, namespace_pods: &NamespacePods<'_>) -> Lookup<Option<String>> {
    let pods = state.pod_counts.as_ref().map_or(&[][..], |pod_counts| &pod_counts.pods);
    let Some(pod) = pods.first() else { return Ok(None) };
    for budget in Pdb::selecting(pod, namespace_pods.cluster)? {
        let pdb = PdbState::live(budget, namespace_pods)?;
        let active = pdb.pods.iter().filter(|pod| pod.is_active());
        let has_same_pods = active.map(|pod| pod.name()).eq(pods.iter().map(|pod| pod.name()));
        let is_as_strict = pdb.status.desired_healthy >= state.status.desired_available
            && pdb.status.disruptions_allowed <= state.status.unavailable_allowed;
        if has_same_pods && is_as_strict {
            return Ok(Some(pdb.budget.object.title()));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cluster, object, pods_of, view, workload};
    use serde_json::{Value, json};

    fn pdb(name: &str, min_available: Value) -> Value {
        let spec = json!({"selector": {"matchLabels": {"app": "db"}}, "minAvailable": min_available});
        object("policy/v1", "PodDisruptionBudget", name, spec)
    }

    fn first_eviction(owner: &Value, budgets: &[Value]) -> Reason {
        let pods = pods_of(owner);
        let cluster = cluster(json!({"pods": pods, "owners": [owner], "budgets": budgets}));
        foresee(&view(&pods[0]), &cluster, &NamespacePods::of(&cluster, "shop")).unwrap().unwrap().0
    }

    #[test]
    fn a_percentage_rounds_up_and_two_budgets_refuse() {
        let db = workload("StatefulSet", "db", 3);
        assert_eq!(first_eviction(&db, &[pdb("a", json!("66%"))]), Reason::WithinBudget);
        assert_eq!(first_eviction(&db, &[pdb("a", json!("67%"))]), Reason::DisruptionBudgetExhausted);
        assert_eq!(first_eviction(&db, &[pdb("a", json!(1)), pdb("b", json!(1))]), Reason::DisruptionBudgetExhausted);
    }

    #[test]
    fn a_custom_kind_has_no_scale_once_kubernetes_has_failed_to_count_it() {
        let (mut db, mut budget) = (workload("Database", "db", 3), pdb("a", json!("50%")));
        db["apiVersion"] = "example.com/v1".into();
        assert_eq!(first_eviction(&db, std::slice::from_ref(&budget)), Reason::WithinBudget);
        budget["status"] = json!({"conditions": [{"type": "DisruptionAllowed", "reason": "SyncFailed"}]});
        assert_eq!(first_eviction(&db, &[budget]), Reason::DisruptionBudgetExhausted);
    }
}
