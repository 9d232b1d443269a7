//! What happens to nodes: they are cordoned, drained, lost and added.

use super::world::{World, rewrite};
use crate::context::{Cluster, Lookup, Need, Slot};
use crate::model::patch::{append, entry};
use crate::model::{Node, Origin, Pod, Reference, Taint, WorkloadKind, counted};
use crate::ops::drain::{DrainOptions, controller_kind, treatment};
use crate::rules::scheduling::{spare_name, spare_node};
use crate::{Error, quoted};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Marks the Node that records a cordon, where the input has only pods that name the node.
const STAND_IN: &str = "podballast.dev/stand-in";

fn is_stand_in(node: &Node<'_>) -> bool {
    node.annotation(STAND_IN).is_some()
}

/// Manifests come without nodes, and their pods must still be able to run. This is the name of the node that they get.
pub(super) fn stand_in_for_all(cluster: &Cluster<'_>) -> Lookup<Option<String>> {
    let nodes = cluster.nodes()?;
    let mut names = std::iter::once("unknown".to_owned()).chain((2..).map(|number| format!("unknown-{number}")));
    let has_had_none =
        nodes.all().iter().all(is_stand_in) && cluster.not_found().iter().all(|gone| gone.kind != "Node");
    Ok(names.find(|name| nodes.named("", name).is_empty()).filter(|_| has_had_none))
}

impl<'a> World<'a> {
    fn node(&self, name: &str) -> Option<Node<'a>> {
        self.cluster.nodes.as_ref()?.named("", name).first().cloned()
    }

    fn put_node(&mut self, node: &Value) -> Result<(), Error> {
        let node = Node::parse(self.texts.push_get(node.to_string()), Origin::at("context.nodes"))?;
        self.cluster.nodes.get_or_insert_default().put(node);
        Ok(())
    }

    fn drop_node(&mut self, name: &str) {
        self.cluster.nodes.iter_mut().for_each(|nodes| nodes.remove("", name));
    }

    /// The pods on the nodes. It is an error if neither a Node nor a pod has one of the names.
    pub(super) fn pods_on(&self, names: &[String], path: &str) -> Lookup<Vec<Pod<'a>>> {
        let wanted: BTreeSet<&str> = names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
        let pods = self.cluster.pods(None)?.iter().filter(|pod| wanted.contains(pod.spec.node_name.as_str()));
        let pods: Vec<_> = pods.cloned().collect();
        let has_pods = |name: &str| pods.iter().any(|pod| pod.spec.node_name == name);
        match names.iter().find(|name| self.node(name).is_none() && !has_pods(name)) {
            Some(name) => Err(Error::at(path, format!("there is no node {}", quoted(name))).into()),
            None => Ok(pods),
        }
    }

    pub(super) fn cordon(&mut self, name: &str, is_cordoned: bool) -> Lookup<()> {
        if is_cordoned && self.node(name).is_none() {
            let metadata = json!({"name": name, "annotations": {STAND_IN: "true"}});
            self.put_node(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}))?;
        }
        let Some(node) = self.node(name).filter(|node| node.spec.unschedulable != is_cordoned) else { return Ok(()) };
        let taint = json!({"key": Taint::CORDON, "effect": "NoSchedule", "timeAdded": self.now.to_string()});
        rewrite(self.texts, &mut self.cluster.nodes, &node, |node| {
            *entry(node, &["spec", "unschedulable"]) = is_cordoned.into();
            if let Some(Value::Array(taints)) = node.pointer_mut("/spec/taints") {
                taints.retain(|taint| taint.get("key").is_none_or(|key| key != Taint::CORDON));
            }
            append(node, &["spec", "taints"], Some(taint).filter(|_| is_cordoned).as_slice());
        })?;
        if !is_cordoned && is_stand_in(&node) {
            self.drop_node(name);
        }
        self.note(format!("node {name} is {}", if is_cordoned { "cordoned" } else { "uncordoned" }));
        Ok(())
    }

    /// Tries each of the pods once, as `kubectl drain` would. Those that may go terminate until all have been tried.
    pub(super) fn evict_together(&mut self, pods: &[Pod<'a>]) -> Lookup<()> {
        let mut evicted = Vec::new();
        for pod in pods {
            // A controller may have deleted it since the drain began.
            let Some(pod) = self.pod(pod.namespace(), pod.name()) else { continue };
            let treatment = treatment(&pod, &self.cluster)?;
            match (treatment.stays, treatment.flags.iter().find(|(flag, _)| !DrainOptions::default().has(flag))) {
                (Some(why), _) => self.note(format!("{} stays: {why}", pod.pod_title())),
                (_, Some((flag, why))) => self.note(format!("{} stays without {flag}: {why}", pod.pod_title())),
                _ => evicted.extend(self.terminate(&pod, true)?.then_some(pod)),
            }
        }
        self.finish_terminating(&evicted)?;
        evicted.iter().try_for_each(|pod| self.replace(pod))
    }

    /// The nodes and their pods vanish at once, and no budget is asked.
    pub(super) fn lose(&mut self, nodes: &[String], pods: &[Pod<'a>]) -> Lookup<()> {
        for name in nodes {
            if let Some(node) = self.node(name).filter(|node| !is_stand_in(node)) {
                self.cluster.supply_not_found(&Need::object(Slot::Node, "", Reference::new("v1", "Node", node.name())));
            }
            self.drop_node(name);
            let count = pods.iter().filter(|pod| pod.spec.node_name == name.as_str()).count();
            self.note(format!("node {name} is lost, with {}", counted(count, "pod")));
        }
        pods.iter().for_each(|pod| self.drop_pod(pod));
        self.reconcile(None)?;
        let mut replaced = pods.iter().filter(|pod| controller_kind(pod) != Some(WorkloadKind::DaemonSet));
        replaced.try_for_each(|pod| self.replace(pod))
    }

    /// Adds a node like each of these, with only its DaemonSets' pods.
    pub(super) fn add_spares(&mut self, nodes: &[String], pods: &[Pod<'a>]) -> Lookup<()> {
        for like in nodes {
            let lacking = || Error::at("action.nodes", format!("the input lacks the Node {} to copy", quoted(like)));
            let original = self.node(like).filter(|node| !is_stand_in(node)).ok_or_else(lacking)?;
            let name = spare_name(like, |name| self.node(name).is_some());
            self.put_node(&spare_node(&original, &name)?)?;
            self.note(format!("node {name} is added, as a copy of {like}"));
            let daemons = pods.iter().filter(|pod| controller_kind(pod) == Some(WorkloadKind::DaemonSet));
            for pod in daemons.filter(|pod| pod.is_active() && pod.spec.node_name == like.as_str()) {
                self.create_like(pod, Some(&name))?;
            }
        }
        Ok(())
    }
}
