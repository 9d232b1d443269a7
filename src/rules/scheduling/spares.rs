//! New nodes that are copies of existing ones.

use super::nodes::NodeState;
use super::scheduler::Scheduler;
use super::table::NodeId;
use crate::model::Node;
use serde_json::json;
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
        let name =
            (1..).map(|number| format!("{}-spare-{number}", original.name())).find(|name| self.node(name).is_none())?;
        // Storage drivers, among others, repeat a node's name in labels of their own.
        let is_own_name = |value: &str| value == original.name() || Some(value) == original.label(HOSTNAME);
        let labels = original
            .metadata
            .labels
            .iter()
            .map(|(key, value)| (key.into(), json!(if is_own_name(value) { &name } else { value })));
        let text = json!({"metadata": {"name": name, "labels": labels.collect::<serde_json::Map<_, _>>()}}).to_string();
        let metadata = Node::parse(self.arena.push_get(text), original.origin).ok()?.metadata;
        let mut copy = Node { metadata, ..Node::clone(&original) };
        copy.spec.taints.retain(|taint| !PASSING_TAINTS.iter().any(|start| taint.key.starts_with(start)));
        let id = self.nodes.push(copy, false);
        self.known.spares.entry(like).or_default().push(id);
        Some(id)
    }
}
