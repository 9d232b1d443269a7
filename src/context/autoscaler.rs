//! HorizontalPodAutoscalers and KEDA's ScaledObjects, read into one form.
//!
//! Each part is read on its own, since in manifests any of them may be a variable.

use super::Cluster;
use crate::Error;
use crate::model::{Object, Owner, Reference};
use serde::Deserialize;

const KEDA_DEFAULT_MAXIMUM: i32 = 100;

pub struct Autoscaler<'c> {
    pub object: &'c Object<'c>,
    /// The fewest pods that it runs while it runs any.
    pub minimum: i64,
    pub maximum: Option<i64>,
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

impl<'c> Autoscaler<'c> {
    /// The one that sizes the workload. One that cannot be read sizes nothing.
    pub fn of(workload: &Owner<'_>, cluster: &'c Cluster<'c>) -> Option<Self> {
        let read = |object: &'c Object<'c>| {
            Self::target(object)
                .ok()
                .filter(|(kind, name)| workload.kind == kind.as_str() && workload.name() == name)?;
            Some(Self { object, minimum: Self::minimum(object).ok()?, maximum: Self::maximum(object).ok()? })
        };
        let all = cluster.autoscalers.as_ref()?.within(Some(workload.namespace()));
        // Looking for the name is far quicker than reading each of them.
        let candidates = all.iter().filter(|object| object.text.contains(workload.name()));
        candidates.filter_map(read).max_by_key(|autoscaler| Self::is_keda(autoscaler.object))
    }

    /// KEDA makes a HorizontalPodAutoscaler of its own, and would undo a change to that. So its ScaledObject counts.
    pub fn is_keda(object: &Object<'_>) -> bool {
        object.kind == "ScaledObject"
    }

    /// The kind and name of the workload that it sizes.
    pub fn target(object: &Object<'_>) -> Result<(String, String), Error> {
        let Target { scale_target_ref: Reference { kind, name, .. } } = object.spec_view()?;
        Ok((if kind.is_empty() && Self::is_keda(object) { "Deployment".into() } else { kind }, name))
    }

    pub fn minimum(object: &Object<'_>) -> Result<i64, Error> {
        object.spec_view().map(|spec: Minimum| spec.min_replicas.max(spec.min_replica_count).max(1).into())
    }

    pub fn maximum(object: &Object<'_>) -> Result<Option<i64>, Error> {
        let Maximum { max_replicas, max_replica_count } = object.spec_view()?;
        Ok(max_replicas.or(max_replica_count).or(Self::is_keda(object).then_some(KEDA_DEFAULT_MAXIMUM)).map(i64::from))
    }

    /// The names of its minimum and its maximum.
    pub fn fields(object: &Object<'_>) -> [&'static str; 2] {
        if Self::is_keda(object) { ["minReplicaCount", "maxReplicaCount"] } else { ["minReplicas", "maxReplicas"] }
    }
}
