//! The scheduler: it gives pending pods their nodes, or says why it cannot.

use super::nodes::stand_in_for_all;
use super::world::World;
use crate::context::Lookup;
use crate::model::patch::entry;
use crate::model::{Pod, Sort};
use crate::rules::scheduling::{Arena, Rule, Scheduler, TemplateId, Unknown};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;

/// What each node says to one pod.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NodeVerdicts {
    /// The first rule that the pod fails, by the name of the node. The other nodes accept it.
    pub refused: BTreeMap<String, Rule>,
    /// Why the real scheduler may answer otherwise.
    pub unknowns: Vec<Unknown>,
}

/// Nothing here provisions volumes, so the claims of a pod that no real cluster has stored are taken to exist.
fn template<'s>(scheduler: &mut Scheduler<'s>, pod: &Pod<'s>) -> Lookup<TemplateId> {
    scheduler.assume_claims_exist(pod.metadata.resource_version.is_empty());
    scheduler.template(pod)
}

impl<'a> World<'a> {
    pub(super) fn explain(&self, pod: &Pod<'a>) -> Lookup<NodeVerdicts> {
        let arena = Arena::new();
        let mut scheduler = Scheduler::new(&self.cluster, &arena)?;
        scheduler.pod(pod).into_iter().for_each(|own| scheduler.remove(own));
        let (template, mut refused) = (template(&mut scheduler, pod)?, BTreeMap::new());
        for node in scheduler.nodes().collect::<Vec<_>>() {
            refused.extend(scheduler.refusal(template, node)?.map(|rule| (scheduler.node_name(node).into(), rule)));
        }
        Ok(NodeVerdicts { refused, unknowns: scheduler.unknowns(template).to_vec() })
    }

    /// For each pod in turn, of the nodes that accept it: the one with the fewest of its siblings, then the fewest pods.
    fn choose_nodes(&self, pods: &[Pod<'a>]) -> Lookup<Vec<Option<String>>> {
        if let Some(node) = stand_in_for_all(&self.cluster)? {
            return Ok(vec![Some(node); pods.len()]);
        }
        let arena = Arena::new();
        let mut scheduler = Scheduler::new(&self.cluster, &arena)?;
        let mut on_node = FxHashMap::<_, Vec<_>>::default();
        for pod in self.cluster.pods(None)? {
            on_node.entry(scheduler.node(&pod.spec.node_name)).or_default().push(pod.metadata.controller());
        }
        let mut chosen = Vec::new();
        for pod in pods {
            let (template, controller) = (template(&mut scheduler, pod)?, pod.metadata.controller());
            let load = |node| {
                let others = on_node.get(&Some(node)).map_or(&[][..], Vec::as_slice);
                (others.iter().filter(|other| **other == controller).count(), others.len(), node)
            };
            let node = scheduler.fit(template)?.nodes.into_iter().map(load).min().map(|(.., node)| node);
            if let Some((pod, node)) = scheduler.pod(pod).zip(node) {
                scheduler.bind(pod, node);
                on_node.entry(Some(node)).or_default().push(controller);
            }
            chosen.push(node.map(|node| scheduler.node_name(node).into()));
        }
        Ok(chosen)
    }

    /// Places the pods that this action has created, and with `also_older` every other that is pending.
    /// They are placed together, since the scheduler must first read the whole cluster.
    pub(super) fn schedule(&mut self, also_older: bool) -> Lookup<()> {
        let created = std::mem::take(&mut self.created);
        let event_of = |pod: &Pod<'_>| created.get(&pod.pod_title()).copied();
        let pending = self.cluster.pods(None)?.iter().filter(|pod| pod.spec.node_name.is_empty() && pod.is_active());
        let mut pods: Vec<_> = pending.filter(|pod| also_older || event_of(pod).is_some()).cloned().collect();
        if pods.is_empty() {
            return Ok(());
        }
        pods.arrange_by(|a, b| event_of(a).cmp(&event_of(b)));
        for (pod, node) in pods.iter().zip(self.choose_nodes(&pods)?) {
            if let Some(event) = event_of(pod).and_then(|index| self.events.get_mut(index)) {
                event.message +=
                    &node.as_ref().map_or(", but no node can take it".into(), |n| format!(", on node {n}"));
            } else if let Some(node) = &node {
                self.note(format!("{} is placed on node {node}", pod.pod_title()));
            } else if pod.condition("PodScheduled").is_some() {
                // Its condition says since when it has waited, which an adaptive spread goes by.
                continue;
            }
            let mut scheduled = self.condition("PodScheduled", node.is_some());
            if node.is_none() {
                *entry(&mut scheduled, &["reason"]) = "Unschedulable".into();
            }
            self.change_pod(pod, |pod| {
                *entry(pod, &["status", "conditions"]) = json!([scheduled]);
                node.iter().for_each(|node| *entry(pod, &["spec", "nodeName"]) = node.as_str().into());
            })?;
        }
        Ok(())
    }
}
