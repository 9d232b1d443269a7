//! Tells a workload's controller that a budget has a slot again.
//!
//! Controllers take a refusal for a failure, and wait twice as long after each, up to 17 minutes. A slot may be freed by
//! another ReplicaSet's pod, which they do not watch. A change to one of their own pods makes them try at once.

use super::view::{Basis, View};
use super::{Entry, Reads, Snapshot};
use crate::context::{Cluster, Lookup, NamespacePods, all};
use crate::model::{
    BudgetStatus, Effect, Object, PdbStatus, Pod, Settings, Sort, Status, Target, WorkloadKind, short_hash,
};
use crate::rules::budget::pdb_deletion::guards_deletions;
use crate::rules::budget::{Budget, BudgetCount, SPECIFIED_DELETE, Scope, is_controlled_by_kruise};
use elsa::FrozenVec;
use serde::Deserialize;

const SLOT_FREED_AT: &str = "podballast.dev/slot-freed-at";

/// Annotates one pod of each workload that may be waiting, if `effects` give an exhausted budget more room.
pub(super) fn wake(effects: &[Effect], object: &Object<'_>, cluster: &Cluster<'_>) -> Lookup<Vec<Effect>> {
    let Some(Effect::SetStatus { status: Status::Budget(status), .. }) = effects.first() else { return Ok(Vec::new()) };
    let stored: BudgetStatus = object.status.read("status")?;
    // The slots of a budget with groups are those of its fullest group, so a gain in another shows only in the pods.
    let has_gained = status.unavailable_allowed > 0 || status.current_available > stored.current_available;
    if stored.unavailable_allowed > 0 || !has_gained {
        return Ok(Vec::new());
    }
    let pods = NamespacePods::of(cluster, object.namespace())?;
    let BudgetCount { states, .. } = BudgetCount::count(&Budget::read(object)?, &pods)?;
    let counts = states.iter().filter_map(|state| state.pod_counts.as_deref());
    annotations(counts.flat_map(|counts| &counts.pods).copied().collect(), cluster)
}

/// Whether this is a PodDisruptionBudget that guards deletions and has a slot. Its changes call for [`plan_wakes`].
pub fn has_slot_for_deletion(entry: &Entry, settings: &Settings) -> bool {
    entry.object().is_some_and(|object| has_slot(object, settings))
}

fn has_slot(object: &Object<'_>, settings: &Settings) -> bool {
    settings.judges_deletions()
        && guards_deletions(object, settings)
        && object.status.read("status").is_ok_and(|status: PdbStatus| status.disruptions_allowed > 0)
}

/// Like [`wake`], for the PodDisruptionBudgets, whose statuses Kubernetes writes. It only saves time, so it gives
/// nothing where the caches do not suffice.
pub fn plan_wakes(snapshot: &Snapshot, settings: &Settings) -> Vec<Effect> {
    let (reads, texts) = (Reads::default(), FrozenVec::new());
    let planned = View::new(snapshot, &reads, &texts, Basis::Pods).resolve(|cluster| {
        let (namespace_pods, mut pods) = (NamespacePods::of(cluster, &snapshot.namespace)?, Vec::new());
        for pdb in cluster.budgets(Some(&snapshot.namespace))?.iter().filter(|pdb| has_slot(pdb, settings)) {
            let members = Scope::read(pdb)?.selector.map(|selector| namespace_pods.selected(&selector));
            pods.extend(members.into_iter().flatten().map(|member| member.pod).filter(|pod| pod.is_active()));
        }
        annotations(pods, cluster)
    });
    planned.unwrap_or_default()
}

/// `pods` are active, and one may stand twice.
fn annotations(mut pods: Vec<&Pod<'_>>, cluster: &Cluster<'_>) -> Lookup<Vec<Effect>> {
    fn controller<'p>(pod: &'p Pod<'_>) -> Option<(&'p str, &'p str)> {
        pod.metadata.controller().map(|controller| (controller.kind.as_str(), controller.name.as_str()))
    }
    pods.arrange_by(|a, b| (controller(a), a.name()).cmp(&(controller(b), b.name())));
    pods.dedup_by(|a, b| a.name() == b.name());
    let now = cluster.now()?.to_string();
    let waiting = all(pods.chunk_by(|a, b| controller(a) == controller(b)).map(|siblings| {
        // Writing the same time again would change nothing.
        for pod in siblings.iter().filter(|pod| pod.annotation(SLOT_FREED_AT) != Some(&now)) {
            if may_be_waiting(pod, siblings.len(), cluster)? {
                return Ok(Some(pod));
            }
        }
        Ok(None)
    }))?;
    let annotate = |pod: &&Pod<'_>| Effect::Annotate {
        target: Target::pod(pod),
        annotations: [(SLOT_FREED_AT.into(), Some(now.clone()))].into(),
        labels: Default::default(),
    };
    Ok(waiting.into_iter().flatten().map(annotate).collect())
}

/// A ReplicaSet waits while it has too many pods. An Advanced DaemonSet does not name the revision that it rolls
/// towards, so its pods always may be waiting.
fn may_be_waiting(pod: &Pod<'_>, siblings: usize, cluster: &Cluster<'_>) -> Lookup<bool> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Revisions {
        update_revision: String,
    }
    let Some(controller) = pod.metadata.controller() else { return Ok(false) };
    let is_replica_set = controller.workload_kind() == WorkloadKind::ReplicaSet;
    if !is_replica_set && !is_controlled_by_kruise(pod) {
        return Ok(false);
    }
    let Some(owner) = cluster.owner(pod.namespace(), &controller.reference())? else { return Ok(false) };
    if is_replica_set {
        return Ok(owner.scale()?.is_some_and(|replicas| siblings as i64 > replicas));
    }
    let Revisions { update_revision } = owner.status_view()?;
    let is_updated = pod.label("controller-revision-hash").map(short_hash) == Some(short_hash(&update_revision));
    Ok(!is_updated || pod.label(SPECIFIED_DELETE).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{budget, cluster, pods_of, reference, view, workload};
    use serde_json::json;

    fn woken(stored_slots: i32, revision_of_pods: &str) -> Vec<String> {
        let mut web = workload("CloneSet", "web", 3);
        web["status"] = json!({"updateRevision": "web-new"});
        let mut pods = pods_of(&web);
        pods.iter_mut().for_each(|pod| pod["metadata"]["labels"]["controller-revision-hash"] = revision_of_pods.into());
        let mut guard = budget("web", json!({"targetRef": reference(&web), "maxUnavailable": 2}));
        guard["status"] = json!({"unavailableAllowed": stored_slots});
        let object: Object<'_> = view(&guard);
        let status = Status::Budget(BudgetStatus { unavailable_allowed: 2, ..BudgetStatus::default() });
        let effects = [Effect::SetStatus { target: Target::of(&object), status }];
        let context = cluster(json!({"pods": pods, "owners": [web], "budgets": [guard]}));
        wake(&effects, &object, &context).unwrap().iter().map(|effect| effect.target().name.clone()).collect()
    }

    #[test]
    fn a_replica_set_is_told_while_it_has_too_many_pods_and_by_a_real_change() {
        let mut pods = pods_of(&workload("ReplicaSet", "web", 3));
        pods[0]["metadata"]["annotations"] = json!({SLOT_FREED_AT: crate::testing::NOW});
        let told = |replicas| {
            let context = cluster(json!({"pods": pods, "owners": [workload("ReplicaSet", "web", replicas)]}));
            let listed = context.pods(None).unwrap();
            let effects = annotations(listed.iter().chain(listed).collect(), &context).unwrap();
            Vec::from_iter(effects.iter().map(|effect| effect.target().name.clone()))
        };
        assert_eq!(told(2), ["web-1"]);
        assert!(told(3).is_empty());
    }

    #[test]
    fn one_outdated_pod_is_annotated_when_an_exhausted_budget_gains_a_slot() {
        assert_eq!(woken(0, "web-old"), ["web-0"]);
        assert!(woken(1, "web-old").is_empty() && woken(0, "web-new").is_empty());
    }
}
