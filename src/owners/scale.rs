//! The `scale` operation.

use super::{Lineage, Population};
use crate::Error;
use crate::cluster::{Cluster, Lookup, both};
use crate::objects::{LabelSelector, Reference};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ScaleInput<'a> {
    pub namespace: String,
    /// A workload or a Pod.
    pub of: Reference,
    /// Narrows `pods`.
    pub selector: Option<LabelSelector>,
    /// True by default.
    pub active_only: Option<bool>,
    #[serde(borrow, default)]
    pub context: Cluster<'a>,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Scale {
    /// The top owner; null for a bare pod and for a workload that does not exist.
    pub owner: Option<TopOwner>,
    /// Null when it is unknown.
    pub replicas: Option<i64>,
    pub selector: Option<LabelSelector>,
    pub reserve_ordinals: Vec<i32>,
    pub pods: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TopOwner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

pub fn scale(input: ScaleInput<'_>) -> Lookup<Scale> {
    let ScaleInput { namespace, of, context: cluster, .. } = &input;
    if let Some(fault) = of.fault() {
        return Err(Error::at("of", fault).into());
    }
    let narrowing = input.selector.clone().unwrap_or_default();
    narrowing.check("selector")?;

    let lineage = if of.same_as(&Reference::new("v1", "Pod", &of.name)) {
        cluster.pod_named(namespace, &of.name, false).map(|pod| pod.map(|pod| Lineage::of(cluster, &pod.metadata)))
    } else {
        cluster.owner(namespace, of).map(|owner| owner.map(|owner| Lineage::from_owner(cluster, owner)))
    };
    let top = lineage.and_then(|lineage| lineage.map_or(Ok(None), |found| Ok(found.complete()?.last().copied())));
    if matches!(top, Ok(None)) {
        return Ok(Scale::default());
    }
    let (Some(top), population) = both(top, Population::of(cluster, namespace))? else { return Ok(Scale::default()) };

    let members = population.pods_of(top)?;
    let pods = members.iter().map(|member| member.pod);
    let pods = pods.filter(|pod| input.active_only == Some(false) || pod.is_active());
    let Reference { api_version, kind, name } = top.reference();
    Ok(Scale {
        owner: Some(TopOwner { api_version, kind, name, uid: top.metadata.uid.to_string() }),
        replicas: top.scale()?,
        selector: top.selector()?,
        reserve_ordinals: top.reserved_ordinals()?,
        pods: pods.filter(|pod| narrowing.matches(&pod.metadata.labels)).map(|pod| pod.name().into()).collect(),
    })
}
