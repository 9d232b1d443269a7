//! HorizontalPodAutoscalers and KEDA's ScaledObjects, read into one form.

use super::Report;
use crate::context::Cluster;
use crate::model::{Object, Reference};
use serde::Deserialize;
use std::collections::BTreeMap;

pub(super) struct Autoscaler {
    pub reference: Reference,
    /// The fewest pods that it runs while it runs any. `None` if that is a variable, or invalid.
    pub minimum: Option<i64>,
    pub maximum: Option<i64>,
    pub minimum_field: &'static str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    scale_target_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Minimum {
    min_replicas: i32,
    min_replica_count: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Maximum {
    max_replicas: Option<i32>,
    max_replica_count: Option<i32>,
}

const KEDA_DEFAULT_MAXIMUM: i32 = 100;

fn view<'a, T: Deserialize<'a> + Default>(object: &Object<'a>, report: &mut Report) -> Option<T> {
    object.spec_view().inspect_err(|error| report.invalid(object, error)).ok()
}

/// The namespace's autoscalers, by the kind and name of their targets.
pub(super) fn by_target(
    cluster: &Cluster<'_>,
    namespace: &str,
    report: &mut Report,
) -> BTreeMap<(String, String), Autoscaler> {
    let mut found = BTreeMap::new();
    for object in cluster.autoscalers.iter().flat_map(|listing| listing.within(Some(namespace))) {
        let Some(Target { scale_target_ref: Reference { kind, name, .. } }) = view(object, report) else { continue };
        let is_keda = object.kind == "ScaledObject";
        let target = (if is_keda && kind.is_empty() { "Deployment".into() } else { kind }, name);
        let maximum =
            |spec: Maximum| spec.max_replicas.or(spec.max_replica_count).or(is_keda.then_some(KEDA_DEFAULT_MAXIMUM));
        let autoscaler = Autoscaler {
            reference: Reference {
                kind: if is_keda { "ScaledObject" } else { "HorizontalPodAutoscaler" }.into(),
                ..object.reference()
            },
            minimum: view(object, report)
                .map(|spec: Minimum| spec.min_replicas.max(spec.min_replica_count).max(1).into()),
            maximum: view(object, report).and_then(maximum).map(i64::from),
            minimum_field: if is_keda { "minReplicaCount" } else { "minReplicas" },
        };
        // KEDA makes a HorizontalPodAutoscaler of its own, and would undo a change to that.
        if is_keda || !found.contains_key(&target) {
            found.insert(target, autoscaler);
        }
    }
    found
}
