//! The model's state, the changes that can be made to it, and their undoing.

use super::counts::{Counted, Counts, PodChange};
use super::nodes::{NodeState, Nodes, Tolerations};
use super::selections::{PodSelector, Selections};
use super::spec::{Affinity, AffinityTerm};
use super::table::{CounterId, Id, LabelsId, NodeId, NodeSetId, PodId, SubsetId, Table, TemplateId};
use super::template::{Template, TemplateKey};
use super::usage::{Usage, UsageReader};
use crate::Error;
use crate::context::{Cluster, Lookup, both};
use crate::model::Pod;
use crate::rules::spread::Successors;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Holds the JSON of the objects that the model makes, which their views borrow.
pub type Arena = elsa::FrozenVec<String>;

/// The part of a pod that can change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct PodState {
    pub exists: bool,
    pub is_terminating: bool,
    /// Its replacement has been started ahead of its eviction.
    is_surging: bool,
    pub node: Option<NodeId>,
}

#[derive(Clone)]
pub(super) struct PodEntry<'a> {
    pub state: PodState,
    /// The pod of the context that it is, or that it replaces.
    pub origin: Option<PodId>,
    pub labels: LabelsId,
    pub repels: Rc<[CounterId]>,
    /// For a pod of the context these are read when they are first needed.
    pub usage: Option<Rc<Usage<'a>>>,
    pub template: Option<TemplateId>,
    pub subset: Option<SubsetId>,
}

/// A WorkloadSpread's subset, for the pods of one revision.
pub(super) struct SubsetEntry {
    pub title: String,
    pub active_pods: i64,
}

/// The WorkloadSpread that places some pods, and its subsets for their revision.
pub(super) type Spread<'a> = (Rc<Successors<'a>>, Rc<[SubsetId]>);

enum Change {
    Node(NodeId, NodeState),
    Pod(PodId, PodState),
    NewPod,
}

/// A state to come back to.
#[derive(Debug, Clone, Copy)]
pub struct Checkpoint(usize);

/// What has been read so far, by what it was read from.
#[derive(Default)]
pub(super) struct Known<'a> {
    pub usages: UsageReader<'a>,
    pub tolerations: FxHashMap<&'a str, Rc<Tolerations>>,
    pub node_affinities: FxHashMap<[&'a str; 2], Option<NodeSetId>>,
    pub templates: FxHashMap<TemplateKey<'a>, TemplateId>,
    pub spread_of: FxHashMap<TemplateId, Option<Spread<'a>>>,
    pub spreads: FxHashMap<String, Rc<Successors<'a>>>,
    pub subsets: FxHashMap<(String, String), Rc<[SubsetId]>>,
    pub in_subset: FxHashMap<(TemplateId, Option<SubsetId>), TemplateId>,
    pub spares: FxHashMap<NodeId, Vec<NodeId>>,
}

/// Where a cluster's pods are, and where another could go. What is read from the context is read once, on demand.
pub struct Scheduler<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    pub(super) arena: &'a Arena,
    pub(super) nodes: Nodes<'a>,
    /// The context's pods, which are the first of `pods`.
    objects: &'a [Pod<'a>],
    pub(super) pods: Table<PodId, PodEntry<'a>>,
    pub(super) selections: Selections<'a>,
    pub(super) counts: Counts,
    pub(super) templates: Table<TemplateId, Template<'a>>,
    pub(super) subsets: Table<SubsetId, SubsetEntry>,
    pub(super) known: Known<'a>,
    pub(super) assumes_claims: bool,
    changes: Vec<Change>,
}

impl<'a> Scheduler<'a> {
    pub fn new(cluster: &'a Cluster<'a>, arena: &'a Arena) -> Lookup<Self> {
        let (nodes, objects) = both(cluster.nodes(), cluster.pods(None))?;
        let mut scheduler = Self {
            cluster,
            arena,
            nodes: Nodes::default(),
            objects,
            pods: Table::default(),
            selections: Selections::new(cluster.namespaces.as_ref()),
            counts: Counts::default(),
            templates: Table::default(),
            subsets: Table::default(),
            known: Known::default(),
            assumes_claims: false,
            changes: Vec::new(),
        };
        for node in nodes.all() {
            scheduler.nodes.push(node.clone(), true);
        }
        let (mut repelling, nothing) = (FxHashMap::default(), Rc::<[CounterId]>::default());
        for (index, pod) in objects.iter().enumerate() {
            let labels = scheduler.selections.group_of(pod);
            let mut repels = nothing.clone();
            if !pod.spec.affinity.is_absent() {
                let key = (labels, pod.spec.affinity.0);
                repels = match repelling.get(&key) {
                    Some(known) => Rc::clone(known),
                    None => {
                        let read = scheduler.repelled_by(pod, &Affinity::of(pod)?.pod_anti_affinity.required)?;
                        repelling.entry(key).or_insert(read).clone()
                    }
                };
            }
            let (origin, node) = (Some(PodId::at(index)), scheduler.node(&pod.spec.node_name));
            let state =
                PodState { exists: !pod.is_finished(), is_terminating: pod.is_terminating(), is_surging: false, node };
            scheduler.push_pod(PodEntry { state, origin, labels, repels, usage: None, template: None, subset: None });
        }
        Ok(scheduler)
    }

    /// The counters by which a pod's anti-affinity terms keep others away.
    pub(super) fn repelled_by(&mut self, pod: &Pod<'_>, terms: &[AffinityTerm]) -> Result<Rc<[CounterId]>, Error> {
        AffinityTerm::check_all(terms, pod, "podAntiAffinity")?;
        let counter = |term: &AffinityTerm| {
            let selection = self.selections.select(vec![PodSelector::of_term(term, pod)]);
            self.counts.counter(selection, self.nodes.topology(&term.topology_key), Counted::Repelling).0
        };
        Ok(terms.iter().map(counter).collect())
    }

    pub fn node(&self, name: &str) -> Option<NodeId> {
        self.nodes.by_name.get(name).copied()
    }

    /// The nodes that are present: those of the context by name, and then the spares.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.entries.iter().filter(|(_, node)| node.state.is_present).map(|(id, _)| id)
    }

    pub fn node_name(&self, node: NodeId) -> &str {
        self.nodes.entries.get(node).map_or("", |node| node.object.name())
    }

    /// The pod of the context that has this namespace and name.
    pub fn pod(&self, pod: &Pod<'_>) -> Option<PodId> {
        let found = self
            .objects
            .binary_search_by(|other| (other.namespace(), other.name()).cmp(&(pod.namespace(), pod.name())));
        found.ok().map(PodId::at)
    }

    /// The pod of the context that this one is, or that it replaces.
    pub fn object(&self, pod: PodId) -> Option<&'a Pod<'a>> {
        self.objects.get(self.pods.get(pod)?.origin?.index())
    }

    pub fn node_of(&self, pod: PodId) -> Option<NodeId> {
        self.pods.get(pod).filter(|pod| pod.state.exists)?.state.node
    }

    /// Marks the node unschedulable, and taints it as the node controller then does.
    pub fn cordon(&mut self, node: NodeId) {
        self.change_node(node, &|state| NodeState { is_cordoned: true, has_cordon_taint: true, ..state });
    }

    pub fn uncordon(&mut self, node: NodeId) {
        self.change_node(node, &|state| NodeState { is_cordoned: false, has_cordon_taint: false, ..state });
    }

    /// The node and its pods vanish.
    pub fn lose(&mut self, node: NodeId) {
        self.pods_on(node).into_iter().for_each(|pod| self.remove(pod));
        self.change_node(node, &|state| NodeState { is_present: false, ..state });
    }

    /// The pod starts to terminate. It keeps its room, but no longer counts towards a topology spread or a subset.
    pub fn terminate(&mut self, pod: PodId) {
        self.change_pod(pod, &|state| PodState { is_terminating: true, ..state });
    }

    pub fn remove(&mut self, pod: PodId) {
        self.change_pod(pod, &|state| PodState { exists: false, ..state });
    }

    /// Gives a pending pod a node, whether or not it fits there.
    pub fn bind(&mut self, pod: PodId, node: NodeId) {
        self.change_pod(pod, &|state| PodState { node: Some(node), ..state });
    }

    /// Adds a pod, whether or not it fits. Without a node it is pending.
    pub fn add(&mut self, template: TemplateId, node: Option<NodeId>) -> PodId {
        let Some(Template { origin, labels, repels, usage, subset, .. }) = self.templates.get(template) else {
            return PodId::at(self.pods.len());
        };
        let (repels, usage, state) = (repels.clone(), Some(usage.clone()), PodState::default());
        self.add_entry(
            PodEntry { state, origin: *origin, labels: *labels, repels, usage, template: None, subset: *subset },
            node,
        )
    }

    pub(super) fn add_entry(&mut self, entry: PodEntry<'a>, node: Option<NodeId>) -> PodId {
        self.changes.push(Change::NewPod);
        self.push_pod(PodEntry {
            state: PodState { exists: true, is_terminating: false, is_surging: false, node },
            ..entry
        })
    }

    fn push_pod(&mut self, entry: PodEntry<'a>) -> PodId {
        let labels = entry.labels;
        let id = self.pods.push(entry);
        self.selections.groups.get_mut(labels).into_iter().for_each(|group| group.pods.push(id));
        self.count_pod(id, 1);
        id
    }

    /// The pod stays on its node, and leaves its place in a spread to its replacement.
    pub fn leave_subset(&mut self, pod: PodId) {
        self.change_pod(pod, &|state| PodState { is_surging: true, ..state });
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.changes.len())
    }

    /// Undoes every change since the checkpoint. Templates stay valid; the pods that were added since do not.
    pub fn rollback(&mut self, Checkpoint(length): Checkpoint) {
        while self.changes.len() > length {
            match self.changes.pop() {
                Some(Change::Node(node, state)) => self.set_node(node, state),
                Some(Change::Pod(pod, state)) => self.set_pod(pod, state),
                Some(Change::NewPod) => {
                    self.count_pod(PodId::at(self.pods.len().saturating_sub(1)), -1);
                    let group = self.pods.pop().and_then(|pod| self.selections.groups.get_mut(pod.labels));
                    group.and_then(|group| group.pods.pop());
                }
                None => {}
            }
        }
    }

    pub(super) fn pods_on(&self, node: NodeId) -> Vec<PodId> {
        self.nodes.entries.get(node).map(|node| node.pods.clone()).unwrap_or_default()
    }

    pub(super) fn change_node(&mut self, id: NodeId, change: &dyn Fn(NodeState) -> NodeState) {
        if let Some(before) = self.nodes.entries.get(id).map(|node| node.state).filter(|state| change(*state) != *state)
        {
            self.changes.push(Change::Node(id, before));
            self.set_node(id, change(before));
        }
    }

    /// Whether a pod counts towards a spread depends on its node, so the node's pods are counted again.
    fn set_node(&mut self, id: NodeId, state: NodeState) {
        let pods = self.pods_on(id);
        pods.iter().for_each(|pod| self.count_in_domains(*pod, -1));
        self.counts.count_node(&self.nodes, id, -1);
        self.nodes.entries.get_mut(id).into_iter().for_each(|node| node.state = state);
        self.counts.count_node(&self.nodes, id, 1);
        pods.iter().for_each(|pod| self.count_in_domains(*pod, 1));
    }

    fn change_pod(&mut self, id: PodId, change: &dyn Fn(PodState) -> PodState) {
        if let Some(before) = self.pods.get(id).map(|pod| pod.state).filter(|state| change(*state) != *state) {
            self.changes.push(Change::Pod(id, before));
            self.set_pod(id, change(before));
        }
    }

    fn set_pod(&mut self, id: PodId, state: PodState) {
        self.count_pod(id, -1);
        self.pods.get_mut(id).into_iter().for_each(|pod| pod.state = state);
        self.count_pod(id, 1);
    }

    /// Counts the pod in everywhere, or with a `change` of -1 out.
    fn count_pod(&mut self, id: PodId, change: i32) {
        self.count_in_domains(id, change);
        let Some(pod) = self.pods.get(id).filter(|pod| pod.state.exists) else { return };
        if let Some(subset) = pod.subset.filter(|_| pod.state.has_place()).and_then(|id| self.subsets.get_mut(id)) {
            subset.active_pods += i64::from(change);
        }
        let Some(node) = pod.state.node.and_then(|node| self.nodes.entries.get_mut(node)) else { return };
        if change > 0 {
            node.pods.push(id);
        } else if let Some(position) = node.pods.iter().rposition(|other| *other == id) {
            node.pods.swap_remove(position);
        }
        match node.load.as_mut().zip(pod.usage.as_ref()) {
            Some((load, usage)) => load.add(usage, change.into()),
            None => node.load = None,
        }
    }

    fn count_in_domains(&mut self, id: PodId, change: i32) {
        let Some((pod, change)) = self.pods.get(id).and_then(|pod| Some((pod, pod.state.on_node(change)?))) else {
            return;
        };
        self.counts.count_selected(self.selections.of_group(pod.labels), &self.nodes, change);
        pod.repels.iter().for_each(|counter| self.counts.count_in(*counter, &self.nodes, change));
    }
}

impl PodState {
    /// Whether it counts in its subset of a spread.
    pub fn has_place(self) -> bool {
        self.exists && !self.is_terminating && !self.is_surging
    }

    /// `None` for a pod that is on no node.
    pub fn on_node(self, change: i32) -> Option<PodChange> {
        Some(PodChange { node: self.node.filter(|_| self.exists)?, is_terminating: self.is_terminating, change })
    }
}
