//! Fixes as changes to objects, which a program can make.

use crate::context::{Autoscaler, Cluster};
use crate::model::patch::entry;
use crate::model::surge::SURGE;
use crate::model::{Object, Owner, Reference};
use crate::rules::budget::{Limit, Remedy};
use serde::Serialize;
use serde_json::{Value, json};

/// One way to make a blocker's fix.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Edit {
    pub message: String,
    pub patches: Vec<ObjectPatch>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ObjectPatch {
    pub namespace: String,
    pub object: Reference,
    /// A JSON merge patch, as `kubectl patch --type merge` takes.
    pub patch: Value,
}

impl ObjectPatch {
    fn of<Spec, Status>(object: &Object<'_, Spec, Status>, patch: Value) -> Self {
        Self { namespace: object.namespace().into(), object: object.reference(), patch }
    }
}

impl Edit {
    pub(super) fn surge(budget: &Object<'_>) -> Self {
        let patch = ObjectPatch::of(budget, json!({"metadata": {"annotations": {SURGE: "true"}}}));
        Self { message: format!("annotate {} {SURGE}: \"true\"", budget.reference()), patches: vec![patch] }
    }

    /// `None` if the remedy needs more pods, and there is no workload to scale or something above it would undo that.
    pub(super) fn of(
        remedy: &Remedy,
        budget: &Object<'_>,
        workload: Option<(&Owner<'_>, i64)>,
        cluster: &Cluster<'_>,
    ) -> Option<Self> {
        let mut patches = Vec::new();
        if remedy.more_pods > 0 {
            let (owner, scale) = workload.filter(|(owner, _)| owner.metadata.controller().is_none())?;
            patches.push(scaling(owner, scale + remedy.more_pods, cluster));
        }
        patches.extend(remedy.limit.as_ref().map(|limit| limiting(budget, limit)));
        Some(Self { message: remedy.message.clone(), patches })
    }
}

/// An autoscaler would undo a change to the replicas, so its minimum is raised instead.
fn scaling(owner: &Owner<'_>, replicas: i64, cluster: &Cluster<'_>) -> ObjectPatch {
    let Some(autoscaler) = Autoscaler::of(owner, cluster) else {
        return ObjectPatch::of(owner, json!({"spec": {"replicas": replicas}}));
    };
    let [minimum, maximum] = Autoscaler::fields(autoscaler.object);
    let mut patch = json!({"spec": {minimum: replicas}});
    if autoscaler.maximum.is_some_and(|most| most < replicas) {
        *entry(&mut patch, &["spec", maximum]) = replicas.into();
    }
    ObjectPatch::of(autoscaler.object, patch)
}

fn limiting(budget: &Object<'_>, limit: &Limit) -> ObjectPatch {
    let (mut patch, (field, value)) = (json!({"spec": {"minAvailable": null, "maxUnavailable": null}}), limit.field());
    *entry(&mut patch, &["spec", field]) = json!(value);
    ObjectPatch::of(budget, patch)
}
