//! The decision on deleting an object.

use super::dependents::remaining;
use super::{Dependents, LABEL, Protection};
use crate::context::{Cluster, Lookup};
use crate::model::{Decision, GroupKind, Object, Reason, Step, title};
use crate::quoted;

/// Whether deleting the object is judged at all.
pub fn is_guarded(group: &str, kind: &str, object: &Object<'_>) -> bool {
    // Controllers copy labels onto what they make, and must stay free to delete it.
    let inherits = object.metadata.controller().is_some() || matches!((group, kind), ("", "Pod" | "Endpoints"));
    object.label(LABEL).is_some_and(|value| !value.is_empty())
        && !object.is_terminating()
        && !(inherits && Dependents::of(group, kind) == Dependents::Unknown)
}

pub fn judge_deletion(kind: &GroupKind<'_>, object: &Object<'_>, cluster: &Cluster<'_>) -> Lookup<Decision> {
    let dependents = Dependents::of(&kind.group, &kind.kind);
    let is_global = matches!(dependents, Dependents::NamespaceContents | Dependents::Instances);
    let title = title(&kind.kind, if is_global { "" } else { object.namespace() }, object.name());
    let value = object.label(LABEL).unwrap_or_default();
    if !is_guarded(&kind.group, &kind.kind, object) {
        let why = match value {
            "" => "has no delete-protection label",
            _ if object.is_terminating() => "is already terminating",
            _ => "only inherited its delete-protection label",
        };
        return Ok(Decision::new(Reason::NotProtected, format!("{title} {why}")));
    }
    let steps = vec![Step::new("match", format!("it is labelled {LABEL}: {}", quoted(value))).about(&title)];
    let (reason, outcome) = match Protection::parse(value) {
        None => {
            let advice = "the values are Always and Cascading; remove the label to delete it";
            (Reason::InvalidProtectionLabel, format!("has {LABEL}: {}, but {advice}", quoted(value)))
        }
        Some(Protection::Always) => {
            (Reason::DeletionProtected, format!("is protected by {LABEL}=Always; remove the label to delete it"))
        }
        Some(Protection::Cascading) => match remaining(dependents, object, cluster)? {
            None => {
                let advice = "use Always, or remove the label to delete it";
                (Reason::InvalidProtectionLabel, format!("has no dependents for {LABEL}=Cascading to count; {advice}"))
            }
            Some(left) if left.is_empty() => (Reason::NoDependents, "has nothing left that depends on it".into()),
            Some(left) => {
                (Reason::HasDependents, format!("is protected by {LABEL}=Cascading and has {}", left.join(" and ")))
            }
        },
    };
    if reason.allows() {
        return Ok(Decision::after(steps, reason, format!("{title} {outcome}")));
    }
    let namespace = Some(object.namespace()).filter(|namespace| !is_global && !namespace.is_empty());
    let caveat = namespace.map_or(String::new(), |namespace| format!(". {}", namespace_caveat(namespace)));
    // Scripts that were written for Kruise look for its words.
    Ok(Decision::after(steps, reason, format!("{title} {outcome} (forbidden by ResourcesProtectionDeletion){caveat}")))
}

/// What the label on an object does not do.
pub fn namespace_caveat(namespace: &str) -> String {
    format!(
        "Unless namespace {namespace} has the label too, deleting it removes its pods and every unprotected object, \
         and then stalls on this one"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cluster, object, owned_by, pods_of, view, workload};
    use serde_json::{Value, json};

    fn delete(mut object: Value, value: &str, slots: Value) -> Reason {
        object["metadata"]["labels"] = json!({LABEL: value});
        let object: Object<'_> = view(&object);
        let kind = view(&json!({"group": object.group(), "kind": object.kind.as_str()}));
        judge_deletion(&kind, &object, &cluster(slots)).unwrap().reason
    }

    #[test]
    fn cascading_protects_a_workload_while_it_has_replicas() {
        let reason = |replicas, value| delete(workload("Deployment", "web", replicas), value, json!({}));
        assert_eq!(reason(1, "cascading"), Reason::HasDependents);
        assert_eq!(reason(0, "Cascading"), Reason::NoDependents);
        assert_eq!(reason(0, "Always"), Reason::DeletionProtected);
        assert_eq!(reason(0, "true"), Reason::InvalidProtectionLabel);
    }

    #[test]
    fn cascading_protects_a_namespace_while_it_has_a_pod() {
        let reason = |pods: &[Value]| {
            delete(object("v1", "Namespace", "shop", json!({})), "Cascading", json!({"pods": pods, "claims": []}))
        };
        assert_eq!(reason(&pods_of(&workload("StatefulSet", "db", 1))), Reason::HasDependents);
        assert_eq!(reason(&[]), Reason::NoDependents);
    }

    #[test]
    fn a_label_that_a_controller_copied_protects_nothing() {
        let copy = owned_by(object("v1", "ConfigMap", "web", json!({})), &workload("Deployment", "web", 1));
        assert_eq!(delete(copy, "Always", json!({})), Reason::NotProtected);
    }
}
