//! The `scale` operation.

use crate::Error;
use crate::context::{Cluster, Lookup, NamespacePods, OwnerChain, both};
use crate::model::{LabelSelector, Reference};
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
    if let Some(error) = of.error() {
        return Err(Error::at("of", error).into());
    }
    let narrowing = input.selector.clone().unwrap_or_default();
    narrowing.check("selector")?;

    let chain = if of.same_as(&Reference::new("v1", "Pod", &of.name)) {
        cluster.pod_named(namespace, &of.name, false).map(|pod| pod.map(|pod| OwnerChain::of(cluster, &pod.metadata)))
    } else {
        cluster.owner(namespace, of).map(|owner| owner.map(|owner| OwnerChain::from_owner(cluster, owner)))
    };
    let top = chain.and_then(|chain| chain.map_or(Ok(None), |found| Ok(found.complete()?.last().copied())));
    if matches!(top, Ok(None)) {
        return Ok(Scale::default());
    }
    let (Some(top), namespace_pods) = both(top, NamespacePods::of(cluster, namespace))? else {
        return Ok(Scale::default());
    };

    let members = namespace_pods.pods_of(top)?;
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
