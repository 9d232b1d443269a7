//! The writes with which Kruise's controllers begin to take a pod down, before they change or delete it.
//!
//! Once a readiness gate is off the pod is unready, and free to any later request. And a CloneSet deletes its labelled
//! pods in a fixed order and stops at the first refusal, so too many labels would keep it from mending its broken pods.

use crate::Error;
use crate::model::{Condition, Operation, Pod, group_of};
use serde::Deserialize;

pub const SPECIFIED_DELETE: &str = "apps.kruise.io/specified-delete";
const IN_PLACE_GATE: &str = "InPlaceUpdateReady";
/// Lifecycle hooks and container restarts share this one, and list themselves in its message.
const SHARED_GATE: &str = "KruisePodReady";

pub fn is_controlled_by_kruise(pod: &Pod<'_>) -> bool {
    pod.metadata.controller().is_some_and(|controller| group_of(&controller.api_version) == "apps.kruise.io")
}

pub fn is_newly_specified_for_deletion(old: &Pod<'_>, new: &Pod<'_>) -> bool {
    old.label(SPECIFIED_DELETE).is_none() && new.label(SPECIFIED_DELETE).is_some() && is_controlled_by_kruise(old)
}

/// The operation that a write to `pods/status` begins. `None` for the kubelet's, which only report what has happened.
pub fn classify_status_write(old: &Pod<'_>, new: &Pod<'_>) -> Result<Option<Operation>, Error> {
    let is_on = |pod: &Pod<'_>, gate| pod.condition(gate).is_some_and(Condition::is_true);
    let turns_off = |gate| is_on(old, gate) && !is_on(new, gate);
    if turns_off(SHARED_GATE) && precedes_deletion(new)? {
        return Ok(Some(Operation::Delete));
    }
    Ok((turns_off(SHARED_GATE) || turns_off(IN_PLACE_GATE)).then_some(Operation::Update))
}

fn precedes_deletion(pod: &Pod<'_>) -> Result<bool, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        conditions: Vec<Explained>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Explained {
        r#type: String,
        message: String,
    }
    let Status { conditions } = pod.status_view()?;
    Ok(conditions.iter().any(|one| one.r#type == SHARED_GATE && one.message.contains("preDeleteHook")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{pods_of, view, workload};
    use serde_json::{Value, json};

    fn with_condition(kind: &str, status: &str, message: &str) -> Value {
        let mut pod = pods_of(&workload("CloneSet", "web", 1)).remove(0);
        pod["status"]["conditions"] = json!([{"type": kind, "status": status, "message": message}]);
        pod
    }

    #[test]
    fn only_turning_off_one_of_kruises_gates_is_judged() {
        let classify = |kind, before, after, message| {
            let (old, new) = (with_condition(kind, before, ""), with_condition(kind, after, message));
            classify_status_write(&view(&old), &view(&new)).unwrap()
        };
        assert_eq!(classify(IN_PLACE_GATE, "True", "False", ""), Some(Operation::Update));
        assert_eq!(classify(SHARED_GATE, "True", "False", r#"[{"key":"preUpdateHook"}]"#), Some(Operation::Update));
        assert_eq!(classify(SHARED_GATE, "True", "False", r#"[{"key":"preDeleteHook"}]"#), Some(Operation::Delete));
        assert_eq!(classify(IN_PLACE_GATE, "False", "True", ""), None);
        assert_eq!(classify("Ready", "True", "False", ""), None);
    }

    #[test]
    fn the_label_counts_only_where_kruise_acts_on_it() {
        let classify = |kind| {
            let old = pods_of(&workload(kind, "web", 1)).remove(0);
            let mut new = old.clone();
            new["metadata"]["labels"][SPECIFIED_DELETE] = "true".into();
            is_newly_specified_for_deletion(&view(&old), &view(&new))
        };
        assert_eq!((classify("CloneSet"), classify("StatefulSet")), (true, false));
    }
}
