//! New nodes that are copies of existing ones.

use super::nodes::NodeState;
use super::scheduler::Scheduler;
use super::table::NodeId;
use crate::Error;
use crate::model::Node;
use serde_json::{Map, Value, json};
use std::rc::Rc;

const HOSTNAME: &str = "kubernetes.io/hostname";
/// The starts of the keys of taints that say what is happening to a node, which a new node would not have.
const PASSING_TAINTS: [&str; 6] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/disrupt",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "aws-node-termination-handler/",
];

pub fn spare_name(like: &str, is_taken: impl Fn(&str) -> bool) -> String {
    (1..).map(|number| format!("{like}-spare-{number}")).find(|name| !is_taken(name)).unwrap_or_default()
}

/// A new node with the labels, the lasting taints and the room of another.
pub fn spare_node(like: &Node<'_>, name: &str) -> Result<Value, Error> {
    // Storage drivers, among others, repeat a node's name in labels of their own.
    let is_own_name = |value: &str| value == like.name() || Some(value) == like.label(HOSTNAME);
    let labels = like.metadata.labels.iter();
    let labels: Map<_, _> =
        labels.map(|(key, value)| (key.into(), json!(if is_own_name(value) { name } else { value }))).collect();
    let taints =
        like.spec.taints.iter().filter(|taint| !PASSING_TAINTS.iter().any(|start| taint.key.starts_with(start)));
    let taints: Vec<_> = taints.map(|t| json!({"key": *t.key, "value": *t.value, "effect": *t.effect})).collect();
    let status = json!({"allocatable": like.status_view::<Value>()?.get("allocatable")});
    let metadata = json!({"name": name, "labels": labels});
    Ok(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints}, "status": status}))
}

impl Scheduler<'_> {
    /// Adds a new node that is like another, with a name of its own and only its DaemonSets' pods.
    pub fn add_spare(&mut self, like: NodeId) -> NodeId {
        let copies = self.known.spares.get(&like).map_or(&[][..], Vec::as_slice);
        let unused = copies.iter().find(|id| self.nodes.entries.get(**id).is_some_and(|node| !node.state.is_present));
        let Some(spare) = unused.copied().or_else(|| self.copy_node(like)) else { return like };
        self.change_node(spare, &|_| NodeState { is_present: true, ..NodeState::default() });
        for pod in self.pods_on(like) {
            let controller = self.object(pod).and_then(|pod| pod.metadata.controller());
            if let Some(entry) = self.pods.get(pod).filter(|_| controller.is_some_and(|c| c.kind == "DaemonSet")) {
                self.add_entry(entry.clone(), Some(spare));
            }
        }
        spare
    }

    fn copy_node(&mut self, like: NodeId) -> Option<NodeId> {
        let original = Rc::clone(&self.nodes.entries.get(like)?.object);
        let name = spare_name(original.name(), |name| self.node(name).is_some());
        let text = self.arena.push_get(spare_node(&original, &name).ok()?.to_string());
        let copy = Node::parse(text, original.origin).ok()?;
        let id = self.nodes.push(copy, false);
        self.known.spares.entry(like).or_default().push(id);
        Some(id)
    }
}
