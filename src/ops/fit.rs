//! The `fit` operation: the nodes that kube-scheduler would accept for a pod.

use crate::context::{Cluster, Lookup};
use crate::model::{Origin, Pod, counted};
use crate::rules::scheduling::{Arena, Rule, Scheduler, Unknown, UnknownReason};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FitInput<'a> {
    /// It is taken as it is, but for its `nodeName`. If the context has it too, it does not stand in its own way.
    #[serde(borrow)]
    pub pod: Pod<'a>,
    #[serde(default)]
    pub context: Cluster<'a>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fit {
    /// The nodes that accept the pod, by name.
    pub nodes: Vec<String>,
    /// How many nodes each rule refuses. A node counts once, under the first rule that refuses it.
    pub refused: BTreeMap<Rule, u32>,
    pub message: String,
    /// Why the real scheduler may answer otherwise.
    pub unknowns: Vec<Unknown>,
}

pub fn fit(FitInput { pod, context }: FitInput<'_>) -> Lookup<Fit> {
    fit_pod(&Pod { origin: Origin::at("pod"), ..pod }, &context)
}

pub fn fit_pod(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Fit> {
    let arena = Arena::new();
    let mut scheduler = Scheduler::new(cluster, &arena)?;
    scheduler.pod(pod).into_iter().for_each(|own| scheduler.remove(own));
    let template = scheduler.template(pod)?;
    let found = scheduler.fit(template)?;

    let mut unknowns = scheduler.unknowns(template).to_vec();
    for node in &found.nodes {
        let unknown = scheduler.unknown_on(template, *node)?;
        // One node stands for all that have the same gap.
        unknowns.extend(unknown.filter(|new| !unknowns.iter().any(|known| known.reason == new.reason)));
    }
    if found.nodes.is_empty() && !scheduler.preemption(template)?.is_empty() {
        let message = "the scheduler may make room for it by preempting pods of lower priority".into();
        unknowns.push(Unknown { reason: UnknownReason::Preemption, message });
    }
    let (accepting, total) = (found.nodes.len(), scheduler.nodes().count());
    let others = if accepting == total { String::new() } else { format!(": {}", found.refused) };
    Ok(Fit {
        message: format!("{} fits on {accepting} of {}{others}", pod.pod_title(), counted(total, "node")),
        nodes: found.nodes.iter().map(|node| scheduler.node_name(*node).into()).collect(),
        refused: found.refused.into(),
        unknowns,
    })
}
