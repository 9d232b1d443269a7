//! HorizontalPodAutoscalers and KEDA's ScaledObjects, read into one form.

use super::Cluster;
use crate::model::{Object, Owner, Reference};
use serde::Deserialize;

pub struct Autoscaler<'c> {
    pub object: &'c Object<'c>,
    /// The fewest pods that it runs while it runs any.
    pub minimum: i64,
    pub maximum: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Reference,
    min_replicas: Option<i32>,
    max_replicas: Option<i32>,
    min_replica_count: Option<i32>,
    max_replica_count: Option<i32>,
}

fn is_keda(object: &Object<'_>) -> bool {
    object.kind == "ScaledObject"
}

impl<'c> Autoscaler<'c> {
    /// The one that sizes the workload. One that cannot be read sizes nothing.
    pub fn of(workload: &Owner<'_>, cluster: &'c Cluster<'c>) -> Option<Self> {
        let read = |object: &'c Object<'c>| {
            let spec: Spec = object.spec_view().ok()?;
            let target = spec.scale_target_ref;
            let kind = if target.kind.is_empty() && is_keda(object) { "Deployment" } else { &target.kind };
            let minimum = spec.min_replicas.or(spec.min_replica_count).unwrap_or(1).max(1).into();
            let maximum = spec.max_replicas.or(spec.max_replica_count).map(i64::from);
            (workload.kind == kind && workload.name() == target.name).then_some(Self { object, minimum, maximum })
        };
        let all = cluster.autoscalers.as_ref()?.within(Some(workload.namespace()));
        // Looking for the name is far quicker than reading each of them.
        let candidates = all.iter().filter(|object| object.text.contains(workload.name()));
        // KEDA makes a HorizontalPodAutoscaler of its own, and would undo a change to that.
        candidates.filter_map(read).max_by_key(|autoscaler| is_keda(autoscaler.object))
    }

    /// The names of its minimum and its maximum.
    pub fn fields(&self) -> [&'static str; 2] {
        if is_keda(self.object) { ["minReplicaCount", "maxReplicaCount"] } else { ["minReplicas", "maxReplicas"] }
    }
}
