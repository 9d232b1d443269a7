//! What holds a drain up whatever the budgets and the scheduler do.

use super::nodes::{DrainedNode, OUT_OF_SERVICE, is_down};
use super::options::{DrainOptions, DrainTool};
use super::plan::{BlockReason, Blocker};
use super::treatment::DO_NOT_DISRUPT;
use crate::Error;
use crate::context::{Cluster, Lookup};
use crate::model::{Owner, Pod, SECOND, some_of};
use serde::Deserialize;

/// How long past its grace period a pod may take to go before it counts as stuck.
const DELETION_PATIENCE: i64 = 60 * SECOND;

/// The finalizers of a pod that should have been gone by now.
pub(super) fn finalizers_holding(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Vec<String>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Whole {
        metadata: Metadata,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Metadata {
        finalizers: Vec<String>,
    }
    let Some(deadline) = pod.metadata.deletion_timestamp else { return Ok(Vec::new()) };
    let finalizers = pod.view::<Whole>()?.metadata.finalizers;
    let is_held = !finalizers.is_empty() && cluster.now()? > deadline.plus(DELETION_PATIENCE);
    Ok(if is_held { finalizers } else { Vec::new() })
}

/// Whether the pod stays on its node even once it is deleted.
pub fn lingers(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<bool> {
    let node = cluster.nodes()?.named("", &pod.spec.node_name).first().filter(|_| !pod.is_finished());
    Ok(node.map_or(Ok(false), is_down)? || !finalizers_holding(pod, cluster)?.is_empty())
}

/// The kubelet's reason, if a container of an unready pod keeps failing to start.
pub fn start_failure(pod: &Pod<'_>) -> Result<Option<&'static str>, Error> {
    const REASONS: [&str; 5] =
        ["CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "InvalidImageName", "CreateContainerConfigError"];
    if pod.is_ready() || !pod.is_active() {
        return Ok(None);
    }
    let status: serde_json::Value = pod.status_view()?;
    let lists =
        ["initContainerStatuses", "containerStatuses"].into_iter().filter_map(|key| status.get(key)?.as_array());
    let mut reasons = lists.flatten().filter_map(|container| container.pointer("/state/waiting/reason")?.as_str());
    Ok(reasons.find_map(|reason| REASONS.into_iter().find(|known| *known == reason)))
}

pub(super) fn by_finalizers(finalizers: &[String]) -> Blocker {
    let names = some_of(finalizers);
    Blocker::new(
        BlockReason::Finalizer,
        format!("the pod is past its grace period, and is kept by the finalizer {names}"),
        format!("repair the controller behind {names}, or remove the finalizer once its work is done"),
    )
}

pub(super) fn by_dead_node(node: &str) -> Blocker {
    Blocker::new(
        BlockReason::NodeNotReady,
        format!("{node} is not ready, so no kubelet confirms that an evicted pod has stopped"),
        format!("bring {node} back; or, once it is surely off, delete it or taint it {OUT_OF_SERVICE}:NoExecute"),
    )
}

/// An annotation on the node that tells the tool to leave it alone.
pub(super) fn by_node_annotation(node: &DrainedNode<'_>, options: &DrainOptions) -> Option<Blocker> {
    let key = match options.tool {
        DrainTool::Karpenter if !options.lost => DO_NOT_DISRUPT,
        DrainTool::ClusterAutoscaler if !options.lost => "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        _ => return None,
    };
    (node.object?.annotation(key)? == "true").then(|| {
        let message = format!("{} is annotated {key}", node.name);
        Blocker::new(BlockReason::DoNotDisrupt, message, "remove the annotation from the node".into())
    })
}

/// How many pods the workload's status says that it has.
pub fn reported_replicas(owner: &Owner<'_>) -> Result<i64, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        replicas: i64,
    }
    Ok(owner.status_view::<Status>()?.replicas)
}

/// Pods that the input leaves out cannot block a plan, which must not pass for a drain that finishes.
pub(super) fn by_missing_pods(cluster: &Cluster<'_>) -> Lookup<Option<Blocker>> {
    let has_no_pods = cluster.pods(None)?.is_empty();
    let mut namespaces: Vec<&str> = Vec::new();
    let is_listed = |owner: &&Owner<'_>| owner.workload_kind().has_replicas() && !owner.is_terminating();
    for owner in cluster.workloads(None)?.iter().filter(is_listed) {
        if has_no_pods && owner.scale()? > Some(0) {
            let message = format!("the input has {} but no pod at all; add the pods to it", owner.title());
            return Err(Error::at("context.pods", message).into());
        }
        let is_new = namespaces.last() != Some(&owner.namespace());
        if is_new && cluster.pods(Some(owner.namespace()))?.is_empty() && reported_replicas(owner)? > 0 {
            namespaces.push(owner.namespace());
        }
    }
    Ok((!namespaces.is_empty()).then(|| {
        let message = format!("workloads in {} report pods, and the input has none of them", some_of(namespaces));
        Blocker::new(BlockReason::InputIncomplete, message, "add the pods of every namespace to the input".into())
    }))
}
