//! The nodes that are drained: which they are, whether they still work, and whether an autoscaler made them.

use super::options::{DrainOptions, DrainTool};
use crate::context::{Cluster, Lookup};
use crate::model::{LabelSelector, Node};
use crate::{Error, quoted};
use rustc_hash::FxHashSet;
use serde::Deserialize;
use std::collections::BTreeMap;

pub(super) struct DrainedNode<'p> {
    pub name: &'p str,
    /// Absent if only pods name it.
    pub object: Option<&'p Node<'p>>,
    /// Its kubelet does not work, so nothing will confirm that an evicted pod has stopped.
    pub is_down: bool,
    /// What may add a node like it.
    pub autoscaler: Option<&'static str>,
}

pub(super) struct DrainedNodes<'p> {
    pub by_name: BTreeMap<&'p str, DrainedNode<'p>>,
    /// Whether pods run on nodes that the input lacks.
    pub are_some_missing: bool,
}

pub(super) fn choose<'p>(
    names: &[String],
    options: &DrainOptions,
    cluster: &'p Cluster<'p>,
) -> Lookup<DrainedNodes<'p>> {
    let (pods, listed) = (cluster.pods(None)?, cluster.nodes()?.all());
    let mut nodes: BTreeMap<&str, Option<&Node<'_>>> = listed.iter().map(|node| (node.name(), Some(node))).collect();
    // A finished or terminating pod may outlive its node.
    let hosts: FxHashSet<(&str, bool)> =
        pods.iter().map(|pod| (pod.spec.node_name.as_str(), pod.is_active())).collect();
    let mut are_some_missing = false;
    for (host, is_active) in hosts.into_iter().filter(|(host, _)| !host.is_empty()) {
        are_some_missing |= nodes.entry(host).or_default().is_none() && is_active;
    }
    if let Some((index, name)) = names.iter().enumerate().find(|(_, name)| !nodes.contains_key(name.as_str())) {
        return Err(Error::at(format!("nodes[{index}]"), format!("there is no node {}", quoted(name))).into());
    }
    if let Some(text) = &options.selector {
        let fault = |message: String| Error::at("options.selector", message);
        if !names.is_empty() {
            return Err(fault("give either node names or a selector".into()).into());
        }
        let selector = LabelSelector::parse(text).map_err(|error| fault(error.message))?;
        nodes.retain(|_, node| node.is_some_and(|node| selector.matches(&node.metadata.labels)));
        if nodes.is_empty() {
            return Err(fault(format!("no node matches {}", quoted(text))).into());
        }
    } else if !names.is_empty() {
        let names: FxHashSet<&str> = names.iter().map(String::as_str).collect();
        nodes.retain(|name, _| names.contains(name));
    }

    let runs_autoscaler = pods.iter().any(|pod| pod.name().contains("cluster-autoscaler") && pod.is_active());
    let mut by_name = BTreeMap::new();
    for (name, object) in nodes {
        let is_down = options.keeps_nodes() && object.map_or(Ok(false), is_down)?;
        let autoscaler = match object.and_then(autoscaler_of) {
            None if options.tool == DrainTool::Karpenter => Some(KARPENTER),
            found => found.or(runs_autoscaler.then_some(CLUSTER_AUTOSCALER)),
        };
        by_name.insert(name, DrainedNode { name, object, is_down, autoscaler });
    }
    Ok(DrainedNodes { by_name, are_some_missing })
}

const KARPENTER: &str = "Karpenter";
const CLUSTER_AUTOSCALER: &str = "the cluster autoscaler";

fn autoscaler_of(node: &Node<'_>) -> Option<&'static str> {
    if ["karpenter.sh/nodepool", "karpenter.sh/provisioner-name"].iter().any(|key| node.label(key).is_some()) {
        return Some(KARPENTER);
    }
    let is_marked = node.metadata.labels.iter().any(|(key, _)| key.contains("cluster-autoscaler"))
        || node.metadata.annotations.iter().any(|(key, _)| key.starts_with("cluster-autoscaler.kubernetes.io/"))
        || node.spec.taints.iter().any(|taint| taint.key.ends_with("ClusterAutoscaler"));
    is_marked.then_some(CLUSTER_AUTOSCALER)
}

pub(super) const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

/// Kubernetes itself deletes the pods of a node that is tainted as out of service.
pub(super) fn is_down(node: &Node<'_>) -> Result<bool, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status<'a> {
        #[serde(borrow)]
        conditions: Vec<crate::model::Condition<'a>>,
    }
    let conditions = node.status_view::<Status<'_>>()?.conditions;
    let is_unready = conditions.iter().any(|condition| condition.kind == "Ready" && !condition.is_true());
    Ok(is_unready && node.spec.taints.iter().all(|taint| taint.key != OUT_OF_SERVICE))
}
