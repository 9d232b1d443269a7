//! A pod to place, in the form in which the filters read it.

use super::answer::{Rule, Unknown};
use super::nodes::Tolerations;
use super::table::{CounterId, LabelsId, NodeSetId, PodId, SubsetId};
use super::usage::Usage;
use crate::json::Text;
use std::rc::Rc;

pub(super) struct Template<'a> {
    /// The pod of the context that it replaces, if any.
    pub origin: Option<PodId>,
    pub labels: LabelsId,
    pub usage: Rc<Usage<'a>>,
    pub tolerations: Rc<Tolerations>,
    /// The nodes that its node selector and node affinity allow.
    pub node_affinity: Option<NodeSetId>,
    /// The nodes that each of its volumes allows, in the order of the rules.
    pub volumes: Vec<(Rule, NodeSetId)>,
    pub spread: Vec<SpreadLimit>,
    /// For each affinity term, the pods that match all of the terms.
    pub affinity: Vec<CounterId>,
    /// Whether the pod matches its own affinity terms, so that it may be the first of its group.
    pub attracts_itself: bool,
    /// For each anti-affinity term, the pods that it matches.
    pub anti_affinity: Vec<CounterId>,
    /// The counters that the pod joins once it is placed, by which its anti-affinity keeps others away.
    pub repels: Rc<[CounterId]>,
    pub subset: Option<SubsetId>,
    pub may_preempt: bool,
    pub unknowns: Vec<Unknown>,
}

/// A topology spread constraint with `DoNotSchedule`.
pub(super) struct SpreadLimit {
    pub counter: CounterId,
    pub max_skew: i32,
    pub min_domains: i32,
    pub counts_itself: bool,
}

/// Everything that a template follows from.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct TemplateKey<'a> {
    pub labels: LabelsId,
    pub usage: *const Usage<'a>,
    pub subset: Option<SubsetId>,
    pub texts: Vec<Text<'a>>,
    pub flags: [bool; 3],
}
