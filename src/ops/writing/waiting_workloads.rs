//! Tells Kruise's controllers that a budget has a slot again.
//!
//! They take a refusal for a failure, and wait twice as long after each, up to 17 minutes. A change to one of a
//! workload's pods makes its controller try at once.

use crate::context::{Cluster, Lookup, NamespacePods};
use crate::model::{BudgetStatus, Effect, Object, Pod, Status, Target, short_hash};
use crate::rules::budget::{Budget, BudgetCount, SPECIFIED_DELETE, is_controlled_by_kruise};
use serde::Deserialize;
use std::collections::BTreeSet;

const SLOT_FREED_AT: &str = "podballast.dev/slot-freed-at";

/// Annotates one pod of each workload that may be waiting, if `effects` give an exhausted budget more room.
pub(super) fn wake(effects: &[Effect], object: &Object<'_>, cluster: &Cluster<'_>) -> Lookup<Vec<Effect>> {
    let Some(Effect::SetStatus { status: Status::Budget(status), .. }) = effects.first() else { return Ok(Vec::new()) };
    let stored: BudgetStatus = object.status.read("status")?;
    // The slots of a budget with groups are those of its fullest group, so a gain in another shows only in the pods.
    let has_gained = status.unavailable_allowed > 0 || status.current_available > stored.current_available;
    if stored.unavailable_allowed > 0
        || !has_gained
        || !cluster.pods(Some(object.namespace()))?.iter().any(is_controlled_by_kruise)
    {
        return Ok(Vec::new());
    }
    let pods = NamespacePods::of(cluster, object.namespace())?;
    let BudgetCount { states, .. } = BudgetCount::count(&Budget::read(object)?, &pods)?;
    let (mut woken, mut annotations, now) = (BTreeSet::new(), Vec::new(), cluster.now()?);
    for pod in states.iter().filter_map(|state| state.pod_counts.as_deref()).flat_map(|counts| &counts.pods) {
        let Some(controller) = pod.metadata.controller().filter(|_| is_controlled_by_kruise(pod)) else { continue };
        let key = (controller.kind.as_str(), controller.name.as_str());
        if !woken.contains(&key) && may_be_waiting(pod, cluster)? {
            woken.insert(key);
            annotations.push(Effect::Annotate {
                target: Target::pod(pod),
                annotations: [(SLOT_FREED_AT.into(), Some(now.to_string()))].into(),
                labels: Default::default(),
            });
        }
    }
    Ok(annotations)
}

/// An Advanced DaemonSet does not name the revision that it rolls towards, so its pods always may be.
fn may_be_waiting(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<bool> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Revisions {
        update_revision: String,
    }
    let owner = pod.metadata.controller().map(|controller| cluster.owner(pod.namespace(), &controller.reference()));
    let Some(owner) = owner.transpose()?.flatten() else { return Ok(false) };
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
    fn one_outdated_pod_is_annotated_when_an_exhausted_budget_gains_a_slot() {
        assert_eq!(woken(0, "web-old"), ["web-0"]);
        assert!(woken(1, "web-old").is_empty() && woken(0, "web-new").is_empty());
    }
}
