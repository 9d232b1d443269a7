//! The cluster as a plan has it: where the pods are, what the budgets allow, and which pods must move.

use super::budgets::{BudgetId, Counted, Coverage};
use super::candidates::{DrainCandidate, DrainSet, Fate};
use super::nodes::{DrainedNode, DrainedNodes};
use super::options::DrainOptions;
use super::plan::{Blocker, DrainedPod};
use super::treatment::controller_kind;

use crate::context::{Cluster, Lookup, all};
use crate::model::{Origin, Pod, PodStatus, Sort, WorkloadKind};
use crate::rules::scheduling::{Arena, NodeId, PodId, Replacement, Scheduler};
use crate::rules::webhooks::Webhooks;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeMap;

const READY_POD: &str = r#"{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}"#;

/// A pod that must move, or in a later batch the pod that has replaced it.
#[derive(Clone, Copy)]
pub(super) struct Mover<'p> {
    pub candidate: &'p DrainCandidate<'p>,
    pub id: PodId,
    /// Empty for a pod that is pending.
    pub node: &'p str,
    pub is_replacement: bool,
}

impl<'p> Mover<'p> {
    pub fn workload(&self) -> usize {
        self.candidate.workload.id
    }

    pub fn is_serving(&self) -> bool {
        self.is_replacement || self.candidate.is_serving
    }

    pub fn listed(&self) -> DrainedPod {
        DrainedPod { node: self.node.into(), ..DrainedPod::new(self.candidate.pod, String::new()) }
    }
}

/// Nodes that are drained together, and their pods.
pub(super) struct Drain<'p> {
    pub nodes: Vec<&'p DrainedNode<'p>>,
    pub movers: Vec<Mover<'p>>,
    pub afterwards: Afterwards,
}

/// What becomes of the nodes once they are empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Afterwards {
    Cordoned,
    Deleted,
    /// As between batches.
    Back,
}

pub(super) struct Model<'p, 'a> {
    pub cluster: &'a Cluster<'a>,
    pub options: &'p DrainOptions,
    pub webhooks: Option<&'p Webhooks<'p>>,
    pub scheduler: Scheduler<'a>,
    pub budgets: Vec<Counted<'p>>,
    /// Pods run on nodes that the input lacks, so it cannot show that a replacement has nowhere to go.
    pub lacks_nodes: bool,
    /// The pods that must leave each node.
    pub movers: FxHashMap<&'p str, Vec<Mover<'p>>>,
    /// The pods that no node accepts even now, by their budgets. They hold slots until one does.
    pub unschedulable: BTreeMap<BudgetId, Vec<Mover<'p>>>,
    /// What each of those would be scheduled as.
    pub pending_as: FxHashMap<PodId, Replacement>,
    /// The blockers so far, by budget, workload and the budget's numbers.
    pub explained: FxHashMap<(BudgetId, usize, String), Blocker>,
    ready_status: PodStatus<'static>,
}

impl<'p, 'a> Model<'p, 'a> {
    /// Asks for all that the scheduler will need, so that no replay is played in vain.
    pub fn new(
        set: &'p DrainSet<'p>,
        nodes: &DrainedNodes<'_>,
        options: &'p DrainOptions,
        (cluster, arena): (&'a Cluster<'a>, &'a Arena),
        webhooks: Option<&'p Webhooks<'p>>,
    ) -> Lookup<Self> {
        let mut model = Self {
            cluster,
            options,
            webhooks,
            scheduler: Scheduler::new(cluster, arena)?,
            budgets: set.budgets.clone(),
            lacks_nodes: nodes.are_some_missing,
            movers: FxHashMap::default(),
            unschedulable: BTreeMap::new(),
            pending_as: FxHashMap::default(),
            explained: FxHashMap::default(),
            ready_status: Pod::parse(READY_POD, Origin::default())?.status,
        };
        model.finish_deletions(nodes)?;
        let mut has_node = FxHashMap::default();
        all(set.candidates.iter().map(|candidate| {
            let Some(id) = model.scheduler.pod(candidate.pod) else { return Ok(()) };
            let mover = Mover { candidate, id, node: &candidate.pod.spec.node_name, is_replacement: false };
            if !mover.node.is_empty() {
                model.movers.entry(mover.node).or_default().push(mover);
                return if candidate.fate == Fate::Replaced {
                    model.scheduler.replacement(id).map(drop)
                } else {
                    Ok(())
                };
            }
            let is_counted = candidate.coverage.all().next().is_some();
            let Some(pod) = model.scheduler.object(id).filter(|_| is_counted && !model.lacks_nodes) else {
                return Ok(());
            };
            let template = model.scheduler.template(pod)?;
            let fits = match has_node.get(&template) {
                Some(known) => *known,
                None => !model.scheduler.some_nodes(template, 0, 1)?.is_empty(),
            };
            has_node.insert(template, fits);
            if !fits {
                let Replacement { template: first, mut fallbacks } = model.scheduler.replacement(id)?;
                fallbacks.extend((!fallbacks.is_empty()).then_some(first));
                model.pending_as.insert(id, Replacement { template, fallbacks });
                candidate.coverage.all().for_each(|budget| model.unschedulable.entry(budget).or_default().push(mover));
            }
            Ok(())
        }))?;
        Ok(model)
    }

    /// Pods that are terminating on other nodes will soon free their room, unless a StatefulSet takes it again.
    fn finish_deletions(&mut self, nodes: &DrainedNodes<'_>) -> Lookup<()> {
        for pod in self.cluster.pods(None)?.iter().filter(|pod| pod.is_terminating()) {
            let is_drained = nodes.by_name.contains_key(pod.spec.node_name.as_str());
            let stays = is_drained || controller_kind(pod).is_some_and(WorkloadKind::is_stateful);
            self.scheduler.pod(pod).filter(|_| !stays).into_iter().for_each(|id| self.scheduler.remove(id));
        }
        Ok(())
    }

    pub fn movers_on(&self, node: &str) -> &[Mover<'p>] {
        self.movers.get(node).map_or(&[], Vec::as_slice)
    }

    /// The nodes' pods, and the pending ones that share a budget with them, by namespace and name.
    pub fn drain_of(&self, nodes: Vec<&'p DrainedNode<'p>>, afterwards: Afterwards) -> Drain<'p> {
        let mut movers: Vec<Mover<'p>> = nodes.iter().flat_map(|node| self.movers_on(node.name)).copied().collect();
        if !self.unschedulable.is_empty() {
            let mut budgets: Vec<BudgetId> = movers.iter().flat_map(|mover| mover.candidate.coverage.all()).collect();
            budgets.arrange();
            budgets.dedup();
            let pending = budgets.iter().filter_map(|budget| self.unschedulable.get(budget)).flatten();
            movers.extend(pending.filter(|mover| self.pending_as.contains_key(&mover.id)));
        }
        movers.arrange_by(|a, b| std::ptr::from_ref(a.candidate).cmp(&std::ptr::from_ref(b.candidate)));
        movers.dedup_by_key(|mover| mover.id);
        Drain { nodes, movers, afterwards }
    }

    pub fn node_ids(&self, drain: &Drain<'_>) -> Vec<NodeId> {
        drain.nodes.iter().filter_map(|node| self.scheduler.node(node.name)).collect()
    }

    /// The pod as its budgets see it. A replacement is ready, and on its new node.
    pub fn counted_as(&self, mover: &Mover<'p>) -> (Cow<'p, Pod<'p>>, Cow<'p, Coverage>) {
        let DrainCandidate { pod, coverage, .. } = mover.candidate;
        let has_zones = || coverage.pubs.iter().any(|id| self.budgets.get(*id).and_then(|b| b.zone("")).is_some());
        let was_ready = mover.candidate.is_serving && (coverage.is_available || coverage.pubs.is_empty());
        if !mover.is_replacement || (was_ready && !has_zones()) {
            return (Cow::Borrowed(*pod), Cow::Borrowed(coverage));
        }
        let mut replacement = Pod { status: self.ready_status.clone(), ..Pod::clone(pod) };
        (replacement.spec.node_name, replacement.metadata.deletion_timestamp) = (mover.node.into(), None);
        let is_waived = coverage.is_waived && was_ready;
        (Cow::Owned(replacement), Cow::Owned(Coverage { is_available: true, is_waived, ..coverage.clone() }))
    }
}
