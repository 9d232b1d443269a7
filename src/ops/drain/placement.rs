//! Where one replay puts each replacement.

use super::model::Model;
use super::variation::{Outlook, Preference, Variation};
use crate::Error;
use crate::rules::scheduling::{Id, NodeId, PodId, TemplateId, Unknown, UnknownReason};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// How many accepting nodes are compared. kube-scheduler, too, stops looking once it has enough.
const NODES_COMPARED: usize = 12;
/// A search that tries more nodes than this has passed over many that refuse.
const LONG_SEARCH: usize = 20 * NODES_COMPARED;
/// The work of one placement, apart from its search, in nodes tried.
pub(super) const PLACEMENT_WORK: usize = 100;

/// Why the input cannot show whether a pod finds a node.
pub(super) struct Doubt {
    pub unknown: Unknown,
    /// The pods that it might preempt.
    pub victims: Vec<PodId>,
}

#[derive(Clone)]
pub(super) enum Placed {
    On(NodeId),
    /// No known node accepts it, but this replay hopes for the best.
    Somehow,
    /// With the doubt, if the real scheduler might do otherwise.
    Nowhere(Option<Rc<Doubt>>),
}

#[derive(Default)]
pub(super) struct Placement {
    /// Nodes that take no pod, whatever it tolerates, since they are about to be deleted.
    pub closed: FxHashSet<NodeId>,
    /// Where searches start. With none, they start at one of `starts` places that are spread over the nodes. There are
    /// only about as many as pods to place, since a node's pods are read when it is first tried.
    pub preferred: Rc<[NodeId]>,
    pub starts: usize,
    /// For a pod that few nodes accept, each search goes on from where the last one ended.
    resume_at: FxHashMap<TemplateId, NodeId>,
    /// Counts the changes to the cluster, so that a search that failed is not repeated before the next.
    pub changes: usize,
    failed: FxHashMap<TemplateId, (usize, Option<Rc<Doubt>>)>,
    has_placed: bool,
    /// Roughly how many nodes were tried.
    pub work: usize,
    /// Whether some pod had few nodes to choose from, or a doubt, so that another replay may well end otherwise.
    pub is_tight: bool,
}

impl Placement {
    pub fn choose(
        &mut self,
        model: &mut Model<'_, '_>,
        variation: &mut Variation,
        template: TemplateId,
    ) -> Result<Placed, Error> {
        let scheduler = &mut model.scheduler;
        let may_have_changed = |when: usize| {
            when != self.changes && (scheduler.depends_on_pods(template) || scheduler.tolerates_cordon(template))
        };
        if let Some((_, doubt)) = self.failed.get(&template).filter(|(when, _)| !may_have_changed(*when)) {
            return Ok(unplaced(doubt.clone(), variation));
        }
        let total = model.cluster.nodes.as_ref().map_or(0, |nodes| nodes.all().len());
        let start = match self.resume_at.get(&template).or(self.preferred.get(variation.below(self.preferred.len()))) {
            Some(node) => node.index(),
            None => (variation.below(self.starts) as u64 * total as u64 / self.starts.max(1) as u64) as usize,
        };
        let extra = if self.closed.is_empty() || !scheduler.tolerates_cordon(template) { 0 } else { self.closed.len() };
        let mut nodes = scheduler.some_nodes(template, start, NODES_COMPARED + extra)?;
        let last = nodes.get(NODES_COMPARED - 1).copied();
        let tried = last.map_or(total, |last| {
            last.index().checked_sub(start).unwrap_or(total.saturating_sub(start) + last.index())
        });
        if let Some(last) = last.filter(|_| tried > LONG_SEARCH || self.resume_at.contains_key(&template)) {
            self.resume_at.insert(template, last);
        }
        self.work += PLACEMENT_WORK + tried;
        nodes.retain(|node| !self.closed.contains(node));
        // A pod that finds no node before any other has taken room, and that minds no other pod, never finds one.
        let is_hopeless = nodes.is_empty() && !self.has_placed && !scheduler.depends_on_pods(template);
        self.is_tight |= nodes.len() < NODES_COMPARED && !is_hopeless;

        let mut best: Option<(i64, NodeId)> = None;
        for node in nodes {
            let score = match variation.preference {
                Preference::Emptiest => scheduler.free_share(template, node)?,
                Preference::Fullest => -scheduler.free_share(template, node)?,
                Preference::Any => variation.below(1 << 16) as i64,
            };
            best = best.filter(|(most, _)| *most >= score).or(Some((score, node)));
        }
        let Some((_, node)) = best else {
            let doubt = match self.failed.get(&template) {
                Some((_, known)) => known.clone(),
                None => hope(model, template)?.map(Rc::new),
            };
            self.is_tight |= doubt.is_some();
            self.failed.insert(template, (self.changes, doubt.clone()));
            return Ok(unplaced(doubt, variation));
        };
        let unknown = match scheduler.unknowns(template).first() {
            Some(unknown) => Some(unknown.clone()),
            None => scheduler.unknown_on(template, node)?,
        };
        (self.is_tight, self.has_placed) = (self.is_tight || unknown.is_some(), true);
        Ok(match unknown.filter(|_| variation.outlook == Outlook::Worst) {
            Some(unknown) => Placed::Nowhere(Some(Rc::new(Doubt { unknown, victims: Vec::new() }))),
            None => Placed::On(node),
        })
    }

    /// Nodes have come or gone, so every search may now end otherwise.
    pub fn forget_failures(&mut self) {
        self.failed.clear();
    }
}

fn unplaced(doubt: Option<Rc<Doubt>>, variation: &Variation) -> Placed {
    if doubt.is_some() && variation.outlook == Outlook::Best { Placed::Somehow } else { Placed::Nowhere(doubt) }
}

/// What might yet give a node to a pod that none accepts.
fn hope(model: &mut Model<'_, '_>, template: TemplateId) -> Result<Option<Doubt>, Error> {
    let doubt =
        |reason, message: &str, victims| Some(Doubt { unknown: Unknown { reason, message: message.into() }, victims });
    if model.lacks_nodes {
        return Ok(doubt(UnknownReason::InputIncomplete, "the input lacks some of the nodes", Vec::new()));
    }
    let overrules =
        |unknown: &&Unknown| matches!(unknown.reason, UnknownReason::OtherScheduler | UnknownReason::FixedNode);
    if let Some(unknown) = model.scheduler.unknowns(template).iter().find(overrules) {
        return Ok(Some(Doubt { unknown: unknown.clone(), victims: Vec::new() }));
    }
    let victims = model.scheduler.preemption(template)?;
    Ok(if victims.is_empty() {
        None
    } else {
        doubt(UnknownReason::Preemption, "it may preempt pods of lower priority", victims)
    })
}
