//! What `Cascading` counts before it lets an object go.

use crate::Error;
use crate::context::{Cluster, Lookup, Need, Slot, both};
use crate::model::{Object, WorkloadKind, counted, some_of};
use serde::Deserialize;

/// What `Cascading` counts for a kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dependents {
    Replicas,
    NamespaceContents,
    Instances,
    /// Replicas, if this object has any to count.
    Unknown,
    Nothing,
}

impl Dependents {
    pub fn of(group: &str, kind: &str) -> Self {
        match (group, kind) {
            ("apps", "Deployment" | "ReplicaSet" | "StatefulSet")
            | ("apps.kruise.io", "CloneSet" | "StatefulSet" | "UnitedDeployment") => Self::Replicas,
            ("", "Namespace") => Self::NamespaceContents,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Instances,
            ("", "Service") | ("networking.k8s.io" | "extensions", "Ingress") => Self::Nothing,
            _ => Self::Unknown,
        }
    }
}

/// The object's replicas, if it has such a thing.
fn replicas(dependents: Dependents, object: &Object<'_>) -> Result<Option<i32>, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Replicas {
        replicas: Option<i32>,
    }
    let declared = object.spec_view::<Replicas>()?.replicas;
    if declared.is_some() || dependents != Dependents::Replicas {
        return Ok(declared);
    }
    let defaults_to_one = WorkloadKind::of(&object.api_version, &object.kind).has_replicas();
    Ok(Some(if defaults_to_one { 1 } else { object.status_view::<Replicas>()?.replicas.unwrap_or(0) }))
}

/// What still depends on the object, in words; `None` if it has nothing to count.
pub(super) fn remaining(
    dependents: Dependents,
    object: &Object<'_>,
    cluster: &Cluster<'_>,
) -> Lookup<Option<Vec<String>>> {
    let named = |noun: &str, names: Vec<&str>| {
        (!names.is_empty()).then(|| format!("{} ({})", counted(names.len(), noun), some_of(names)))
    };
    Ok(match dependents {
        Dependents::Nothing => None,
        Dependents::Replicas | Dependents::Unknown => replicas(dependents, object)?
            .map(|replicas| (replicas > 0).then(|| counted(replicas, "replica")).into_iter().collect()),
        Dependents::NamespaceContents => {
            let namespace = Some(object.name());
            let active = cluster
                .pods(namespace)
                .map(|pods| named("active pod", pods.iter().filter(|pod| pod.is_active()).map(Object::name).collect()));
            let bound = cluster.claims(namespace).and_then(|claims| Ok(named("bound claim", bound_claims(claims)?)));
            match (active, bound) {
                // Either settles it, so the other need not be fetched.
                (Ok(Some(found)), _) | (_, Ok(Some(found))) => Some(vec![found]),
                (active, bound) => both(active, bound).map(|_| Some(Vec::new()))?,
            }
        }
        Dependents::Instances => Some(named("instance", instances(object, cluster)?).into_iter().collect()),
    })
}

fn bound_claims<'c>(claims: &'c [Object<'c>]) -> Result<Vec<&'c str>, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct ClaimStatus {
        phase: String,
    }
    let mut bound = Vec::new();
    for claim in claims.iter().filter(|claim| !claim.is_terminating()) {
        if claim.status_view::<ClaimStatus>()?.phase == "Bound" {
            bound.push(claim.name());
        }
    }
    Ok(bound)
}

fn instances<'c>(definition: &Object<'_>, cluster: &'c Cluster<'c>) -> Lookup<Vec<&'c str>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        group: String,
        names: Names,
        versions: Vec<Version>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Names {
        kind: String,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Version {
        name: String,
        storage: bool,
    }
    let Spec { group, names: Names { kind }, versions } = definition.spec_view()?;
    let Some(objects) = &cluster.custom_objects else {
        let stored = versions.iter().find(|version| version.storage);
        let stored = stored.ok_or_else(|| definition.locate(Error::at("spec.versions", "no version is stored")))?;
        let api_version = Some(format!("{group}/{}", stored.name));
        return Err(Need { api_version, kind: Some(kind), ..Need::list(Slot::CustomObjects, None) }.into());
    };
    Ok(objects.all().iter().filter(|object| !object.is_terminating()).map(Object::name).collect())
}
