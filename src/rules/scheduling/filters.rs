//! The filters themselves: which nodes accept a pod, and which rule refuses each of the others.

use super::answer::{Fit, Requested, Rule, Unknown, UnknownReason};
use super::counts::Counter;
use super::scheduler::Scheduler;
use super::spec::Spec;
use super::table::{Id, NodeId, PodId, TemplateId};
use super::template::Template;
use super::usage::{Load, Resource};
use crate::model::Sort;
use crate::{Error, quoted};

/// Clouds attach from 16 volumes to a node upwards. The limit itself is in a CSINode, which is not in the context.
const VOLUMES_ANY_NODE_TAKES: i64 = 15;

/// What stays the same for one pod on every node.
struct Attempt<'s, 'a> {
    scheduler: &'s Scheduler<'a>,
    template: &'s Template<'a>,
    /// Each spread constraint's counter, and the most pods that a domain may have before this one.
    spread: Vec<(&'s Counter, i32)>,
    /// The counters that must be above zero around the node.
    attracting: Vec<&'s Counter>,
    /// The first pod of a group that attracts itself may go to any node with the terms' labels.
    is_first: bool,
    /// The counters that must be zero around the node.
    repelling: Vec<&'s Counter>,
}

enum Verdict {
    Absent,
    Accepts,
    Refuses(Rule),
    /// The node's pods have not been read yet.
    NeedsLoad,
}

impl<'s, 'a> Attempt<'s, 'a> {
    fn new(scheduler: &'s Scheduler<'a>, template: TemplateId) -> Option<Self> {
        let (template, counts) = (scheduler.templates.get(template)?, &scheduler.counts);
        let spread = template.spread.iter().filter_map(|limit| {
            let counter = counts.counters.get(limit.counter)?;
            let most = counts.minimum(counter, limit.min_domains).saturating_add(limit.max_skew);
            Some((counter, most - i32::from(limit.counts_itself)))
        });
        let attracting: Vec<_> = template.affinity.iter().filter_map(|id| counts.counters.get(*id)).collect();
        let of_others = counts.repelling(scheduler.selections.of_group(template.labels));
        let repelling =
            template.anti_affinity.iter().copied().chain(of_others).filter_map(|id| counts.counters.get(id));
        Some(Self {
            scheduler,
            template,
            spread: spread.collect(),
            is_first: template.attracts_itself && attracting.iter().all(|counter| counter.is_empty()),
            attracting,
            repelling: repelling.filter(|counter| !counter.is_empty()).collect(),
        })
    }

    fn on(&self, id: NodeId) -> Verdict {
        let (nodes, template) = (&self.scheduler.nodes, self.template);
        let Some(node) = nodes.entries.get(id).filter(|node| node.state.is_present) else { return Verdict::Absent };
        if node.state.is_cordoned && !template.tolerations.tolerate_cordon {
            return Verdict::Refuses(Rule::NodeUnschedulable);
        }
        if !template.tolerations.tolerate(node) {
            return Verdict::Refuses(Rule::TaintToleration);
        }
        if template.node_affinity.is_some_and(|set| !nodes.is_in(set, id)) {
            return Verdict::Refuses(Rule::NodeAffinity);
        }
        let Some(load) = &node.load else { return Verdict::NeedsLoad };
        if template.usage.ports.iter().any(|port| load.ports.iter().any(|used| port.conflicts_with(used))) {
            return Verdict::Refuses(Rule::NodePorts);
        }
        if load.allocatable.is_some() && !template.usage.requests.fits_in(&load.free) {
            return Verdict::Refuses(Rule::NodeResourcesFit);
        }
        if let Some((rule, _)) = template.volumes.iter().find(|(_, set)| !nodes.is_in(*set, id)) {
            return Verdict::Refuses(*rule);
        }
        if self.spread.iter().any(|(counter, most)| counter.around(nodes, id).is_none_or(|count| count > *most)) {
            return Verdict::Refuses(Rule::PodTopologySpread);
        }
        let attracts = |counter: &&Counter| counter.around(nodes, id).is_some_and(|count| count > 0 || self.is_first);
        let repels = |counter: &&Counter| counter.around(nodes, id).is_some_and(|count| count > 0);
        if !self.attracting.iter().all(attracts) || self.repelling.iter().any(repels) {
            return Verdict::Refuses(Rule::InterPodAffinity);
        }
        Verdict::Accepts
    }
}

impl<'a> Scheduler<'a> {
    pub fn fit(&mut self, template: TemplateId) -> Result<Fit, Error> {
        self.search(template, 0, self.nodes.entries.len(), usize::MAX)
    }

    /// The first `limit` nodes that accept the pod, looking from the node at `start` onwards and then around.
    pub fn some_nodes(&mut self, template: TemplateId, start: usize, limit: usize) -> Result<Vec<NodeId>, Error> {
        Ok(self.search(template, start, self.nodes.entries.len(), limit)?.nodes)
    }

    /// The first rule by which the node refuses the pod. A node that is gone is unschedulable.
    pub fn refusal(&mut self, template: TemplateId, node: NodeId) -> Result<Option<Rule>, Error> {
        let Fit { nodes, refused } = self.search(template, node.index(), 1, 1)?;
        Ok(nodes.is_empty().then(|| refused.iter().next().map_or(Rule::NodeUnschedulable, |(rule, _)| rule)))
    }

    /// Tries `count` nodes, until `limit` of them have accepted.
    fn search(&mut self, template: TemplateId, start: usize, count: usize, limit: usize) -> Result<Fit, Error> {
        let total = self.nodes.entries.len();
        let start = start.checked_rem(total).unwrap_or(0);
        let mut rest = (start..total).chain(0..start).take(count).map(NodeId::at).peekable();
        let mut fit = Fit::default();
        while let Some(attempt) = Attempt::new(self, template) {
            let unread = loop {
                let Some(&node) = rest.peek().filter(|_| fit.nodes.len() < limit) else { return Ok(fit) };
                match attempt.on(node) {
                    Verdict::NeedsLoad => break node,
                    Verdict::Accepts => fit.nodes.push(node),
                    Verdict::Refuses(rule) => fit.refused.add(rule),
                    Verdict::Absent => {}
                }
                rest.next();
            };
            self.load(unread)?;
        }
        Ok(fit)
    }

    /// Reads the node's capacity and its pods' requests, if that has not been done.
    fn load(&mut self, id: NodeId) -> Result<Option<&Load<'a>>, Error> {
        if let Some(node) = self.nodes.entries.get(id).filter(|node| node.load.is_none()) {
            let mut load = Load::empty(self.known.usages.allocatable(&node.object)?);
            for pod in node.pods.iter().copied() {
                let Some((object, entry)) = Some(self.object(pod)).zip(self.pods.get_mut(pod)) else { continue };
                if let (None, Some(object)) = (&entry.usage, object) {
                    entry.usage = Some(self.known.usages.of_placed(object, &Spec::of(object)?)?);
                }
                entry.usage.iter().for_each(|usage| load.add(usage, 1));
            }
            self.nodes.entries.get_mut(id).map(|node| node.load.insert(load));
        }
        Ok(self.nodes.entries.get(id).and_then(|node| node.load.as_ref()))
    }

    /// The percentage of the node's CPU and memory that the pod would leave free, which the scheduler likes high.
    pub fn free_share(&mut self, template: TemplateId, node: NodeId) -> Result<i64, Error> {
        let usage = self.templates.get(template).map(|template| template.usage.clone()).unwrap_or_default();
        let Some(Load { allocatable: Some(allocatable), free, .. }) = self.load(node)? else { return Ok(100) };
        let share = |resource| {
            let left = free.get(resource).saturating_sub(usage.requests.get(resource)).max(0);
            (left as f64 * 100.0 / allocatable.get(resource).max(1) as f64) as i64
        };
        Ok((share(Resource::CPU) + share(Resource::MEMORY)) / 2)
    }

    /// `None` if the node does not say what it has room for.
    pub fn requested(&mut self, node: NodeId) -> Result<Option<Requested>, Error> {
        let Some(Load { allocatable: Some(allocatable), free, .. }) = self.load(node)? else { return Ok(None) };
        let percent = |resource| {
            let used = allocatable.get(resource).saturating_sub(free.get(resource));
            (used as f64 * 100.0 / allocatable.get(resource).max(1) as f64) as i64
        };
        let [cpu, memory, pods] = [Resource::CPU, Resource::MEMORY, Resource::PODS].map(percent);
        Ok(Some(Requested { cpu, memory, pods }))
    }

    /// The pods of lower priority on the nodes that would accept the pod without them. Call it after a search that
    /// found no node, since that has read the pods of every node that could be cleared.
    pub fn preemption(&mut self, template: TemplateId) -> Result<Vec<PodId>, Error> {
        let Some(priority) = self.templates.get(template).filter(|t| t.may_preempt).map(|t| t.usage.priority) else {
            return Ok(Vec::new());
        };
        let mut victims = Vec::new();
        if !self.known.usages.has_priority_below(priority) {
            return Ok(victims);
        }
        for node in self.nodes().collect::<Vec<_>>() {
            let mut lower = self.pods_on(node);
            lower.retain(|pod| {
                self.pods.get(*pod).and_then(|pod| pod.usage.as_ref()).is_some_and(|u| u.priority < priority)
            });
            let before = self.checkpoint();
            lower.iter().for_each(|pod| self.remove(*pod));
            let refusal = self.refusal(template, node);
            self.rollback(before);
            if refusal?.is_none() {
                victims.extend(lower);
            }
        }
        victims.arrange();
        Ok(victims)
    }

    /// Why the real scheduler may answer otherwise for this pod, on any node.
    pub fn unknowns(&self, template: TemplateId) -> &[Unknown] {
        self.templates.get(template).map_or(&[], |template| &template.unknowns)
    }

    /// Why the real scheduler may refuse the pod on a node that accepts it here.
    pub fn unknown_on(&mut self, template: TemplateId, node: NodeId) -> Result<Option<Unknown>, Error> {
        let usage = self.templates.get(template).map(|template| template.usage.clone()).unwrap_or_default();
        let Some(load) = self.load(node)? else { return Ok(None) };
        let (reason, what) = if load.allocatable.is_none() && usage.requests.is_more_than_a_pod() {
            (UnknownReason::InputIncomplete, "has no status.allocatable, so its room is not known".to_owned())
        } else if usage.volumes > 0 && load.volumes + usage.volumes > VOLUMES_ANY_NODE_TAKES {
            (UnknownReason::VolumeLimits, format!("has {} persistent volumes, and may take no more", load.volumes))
        } else {
            return Ok(None);
        };
        Ok(Some(reason.because(format!("node {} {what}", quoted(self.node_name(node))))))
    }

    pub fn tolerates_cordon(&self, template: TemplateId) -> bool {
        self.templates.get(template).is_some_and(|template| template.tolerations.tolerate_cordon)
    }

    /// Whether other pods bear on where this one can go, other than by the resources that they take.
    pub fn depends_on_pods(&self, template: TemplateId) -> bool {
        self.templates.get(template).is_some_and(|template| {
            template.usage.ports.len() + template.spread.len() + template.affinity.len() + template.anti_affinity.len()
                > 0
                || self.counts.repelling(self.selections.of_group(template.labels)).next().is_some()
        })
    }
}
