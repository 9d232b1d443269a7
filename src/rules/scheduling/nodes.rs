//! The nodes, with indexes by their labels.

use super::table::{DomainId, Id, NodeId, NodeSetId, PodId, Table, TopologyId};
use super::usage::Load;
use crate::model::{Node, NodeTerm, Taint, Toleration};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The part of a node that can change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct NodeState {
    pub is_present: bool,
    pub is_cordoned: bool,
    pub has_cordon_taint: bool,
}

pub(super) struct NodeEntry<'a> {
    pub object: Rc<Node<'a>>,
    pub state: NodeState,
    /// Those that keep pods away, apart from the cordon's.
    pub taints: Vec<Taint<'a>>,
    pub pods: Vec<PodId>,
    /// Worked out when a pod is first tried here.
    pub load: Option<Load<'a>>,
}

pub(super) struct Tolerations {
    list: Vec<Toleration>,
    pub tolerate_cordon: bool,
}

impl Tolerations {
    pub fn new(list: Vec<Toleration>) -> Self {
        let cordon = Taint { key: Taint::CORDON.into(), effect: "NoSchedule".into(), ..Taint::default() };
        Self { tolerate_cordon: list.iter().any(|toleration| toleration.tolerates(&cordon)), list }
    }

    pub fn tolerate(&self, node: &NodeEntry<'_>) -> bool {
        (self.tolerate_cordon || !node.state.has_cordon_taint)
            && node.taints.iter().all(|taint| self.list.iter().any(|toleration| toleration.tolerates(taint)))
    }
}

/// The nodes, grouped into domains by the value of one label.
#[derive(Default)]
struct Topology {
    key: String,
    domain_of: Vec<Option<DomainId>>,
    by_value: FxHashMap<String, DomainId>,
    nodes_in: Table<DomainId, Vec<NodeId>>,
}

impl Topology {
    fn push(&mut self, id: NodeId, node: &Node<'_>) {
        let domain = node
            .label(&self.key)
            .map(|value| *self.by_value.entry(value.into()).or_insert_with(|| self.nodes_in.push(Vec::new())));
        domain.and_then(|domain| self.nodes_in.get_mut(domain)).into_iter().for_each(|nodes| nodes.push(id));
        self.domain_of.push(domain);
    }
}

/// The nodes that match one of the terms, as a bit each.
struct NodeSet {
    terms: Vec<NodeTerm>,
    bits: Vec<u64>,
}

fn set_bit(bits: &mut Vec<u64>, node: NodeId) {
    let (word, bit) = (node.index() / 64, node.index() % 64);
    bits.resize(bits.len().max(word + 1), 0);
    bits.get_mut(word).into_iter().for_each(|word| *word |= 1 << bit);
}

#[derive(Default)]
pub(super) struct Nodes<'a> {
    pub entries: Table<NodeId, NodeEntry<'a>>,
    pub by_name: FxHashMap<String, NodeId>,
    topologies: Table<TopologyId, Topology>,
    topology_ids: FxHashMap<String, TopologyId>,
    sets: Table<NodeSetId, NodeSet>,
    set_ids: FxHashMap<Vec<NodeTerm>, NodeSetId>,
}

impl<'a> Nodes<'a> {
    pub fn push(&mut self, node: Node<'a>, is_present: bool) -> NodeId {
        let id = NodeId::at(self.entries.len());
        self.by_name.insert(node.name().into(), id);
        self.topologies.values_mut().for_each(|topology| topology.push(id, &node));
        for set in self.sets.values_mut().filter(|set| set.terms.iter().any(|term| term.admits(&node))) {
            set_bit(&mut set.bits, id);
        }
        let is_cordon = |taint: &Taint<'_>| taint.key == Taint::CORDON && taint.effect == "NoSchedule";
        let has_cordon_taint = node.spec.taints.iter().any(is_cordon);
        let state = NodeState { is_present, is_cordoned: node.spec.unschedulable, has_cordon_taint };
        let taints = node.spec.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule" && !is_cordon(taint));
        let taints = taints.cloned().collect();
        self.entries.push(NodeEntry { object: Rc::new(node), state, taints, pods: Vec::new(), load: None })
    }

    pub fn topology(&mut self, key: &str) -> TopologyId {
        if let Some(id) = self.topology_ids.get(key) {
            return *id;
        }
        let mut topology = Topology { key: key.into(), ..Topology::default() };
        self.entries.iter().for_each(|(id, node)| topology.push(id, &node.object));
        *self.topology_ids.entry(key.into()).or_insert(self.topologies.push(topology))
    }

    /// `None` if the node lacks the label.
    pub fn domain(&self, topology: TopologyId, node: NodeId) -> Option<DomainId> {
        *self.topologies.get(topology)?.domain_of.get(node.index())?
    }

    /// The nodes that match at least one of the terms. Here an empty term matches every node.
    pub fn set(&mut self, terms: Vec<NodeTerm>) -> NodeSetId {
        if let Some(id) = self.set_ids.get(&terms) {
            return *id;
        }
        let mut bits = Vec::new();
        for term in &terms {
            for id in self.candidates(term) {
                if self.entries.get(id).is_some_and(|node| term.admits(&node.object)) {
                    set_bit(&mut bits, id);
                }
            }
        }
        *self.set_ids.entry(terms.clone()).or_insert(self.sets.push(NodeSet { terms, bits }))
    }

    /// The nodes that could match. Each local volume has a term of its own, so trying every node would be quadratic.
    fn candidates(&mut self, term: &NodeTerm) -> Vec<NodeId> {
        let Some(listed) = term.match_expressions.iter().find(|requirement| requirement.operator == "In") else {
            return self.entries.iter().map(|(id, _)| id).collect();
        };
        let topology = self.topology(&listed.key);
        let Some(topology) = self.topologies.get(topology) else { return Vec::new() };
        let domains = listed.values.iter().filter_map(|value| topology.nodes_in.get(*topology.by_value.get(value)?));
        domains.flatten().copied().collect()
    }

    pub fn is_in(&self, set: NodeSetId, node: NodeId) -> bool {
        let word = self.sets.get(set).and_then(|set| set.bits.get(node.index() / 64));
        word.is_some_and(|word| word >> (node.index() % 64) & 1 == 1)
    }
}
