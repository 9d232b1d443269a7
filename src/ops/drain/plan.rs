//! The answer of `drain`.

use super::edits::Edit;
use crate::model::{Pod, Sort};
use crate::rules::scheduling::Rule;
use serde::Serialize;
use std::collections::BTreeMap;

/// From best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum DrainOutcome {
    /// Each wave after the first waits for the replacements of the one before.
    #[default]
    Finishes,
    /// It goes on only once something that is down or stuck now recovers.
    Waits,
    /// It turns on something that the input cannot show.
    Depends,
    /// It cannot finish until something is changed.
    Never,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DrainPlan {
    pub outcome: DrainOutcome,
    /// Whether it finishes, with nothing that `failOn` names in any namespace.
    pub passes: bool,
    pub message: String,
    /// The evictions that pass together. Empty for batches.
    pub waves: Vec<Vec<DrainedPod>>,
    pub blockers: Vec<Blocker>,
    /// The workloads that end, or may end, with fewer pods than they had.
    pub stranded: Vec<Stranded>,
    /// The workloads that have no ready pod for a while.
    pub downtime: Vec<Downtime>,
    pub notes: Vec<DrainNote>,
    /// How long it takes if every pod uses its whole grace period. Absent unless it finishes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_seconds: Option<u64>,
    /// Where room is lacking and more nodes help: a value of the option `spareNodes` that would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spare_nodes: Option<u32>,
    /// The pods that a drain leaves where they are. Empty for batches.
    pub skipped: Vec<DrainedPod>,
    /// The flags that `kubectl drain` needs here.
    pub flags: Vec<&'static str>,
    /// For a whole cluster: the nodes that can be drained together, in order. Blocked nodes are in none.
    pub batches: Vec<Vec<String>>,
    pub read: ObjectsRead,
    pub assumptions: Vec<&'static str>,
}

/// How much the input held, so that a partial dump stands out.
#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ObjectsRead {
    pub nodes: usize,
    pub pods: usize,
    pub budgets: usize,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DrainedPod {
    pub namespace: String,
    pub name: String,
    pub node: String,
    /// What it is charged to or loses, or why it stays.
    #[serde(skip_serializing_if = "String::is_empty", default)]
    pub note: String,
    /// In a wave: its replacement is started first.
    #[serde(skip_serializing_if = "std::ops::Not::not", default)]
    pub surges: bool,
}

impl DrainedPod {
    pub(super) fn new(pod: &Pod<'_>, note: String) -> Self {
        Self {
            namespace: pod.namespace().into(),
            name: pod.name().into(),
            node: pod.spec.node_name.to_string(),
            note,
            surges: false,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Blocker {
    pub outcome: DrainOutcome,
    pub reason: BlockReason,
    /// As `Kind namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<String>,
    /// The pods that cannot leave.
    pub pods: Vec<DrainedPod>,
    /// Where a replacement finds no node: how many nodes each of the scheduler's rules refuses.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", default)]
    pub refused: BTreeMap<Rule, u32>,
    pub message: String,
    /// The smallest change that clears it.
    pub fix: String,
    /// The ways to make that fix by changing objects. Any one of them does it.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub edits: Vec<Edit>,
}

impl Blocker {
    pub(super) fn new(reason: BlockReason, message: String, fix: String) -> Self {
        let (budget, pods, refused, edits) = Default::default();
        Self { outcome: reason.usual_outcome(), reason, budget, pods, refused, message, fix, edits }
    }

    pub(super) fn set_reason(&mut self, reason: BlockReason) {
        (self.reason, self.outcome) = (reason, reason.usual_outcome());
    }

    /// One blocker for each cause, the worst first.
    pub(super) fn merged(mut blockers: Vec<Self>) -> Vec<Self> {
        blockers.arrange_by(|a, b| (b.outcome, &a.budget, &a.message).cmp(&(a.outcome, &b.budget, &b.message)));
        blockers.dedup_by(|next, kept| {
            let is_same = (next.outcome, &next.message, &next.fix) == (kept.outcome, &kept.message, &kept.fix);
            kept.pods.extend(next.pods.extract_if(.., |_| is_same));
            is_same
        });
        blockers
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum BlockReason {
    BudgetNeverAllows,
    PodsUnavailable,
    NoReplacement,
    OtherZone,
    ScaleUnknown,
    SeveralBudgets,
    NeedsFlag,
    DoNotDisrupt,
    Finalizer,
    NodeNotReady,
    JobRunning,
    SchedulerDecides,
    NeedsNewNode,
    OperatorDecides,
    InputIncomplete,
}

impl BlockReason {
    fn usual_outcome(self) -> DrainOutcome {
        use BlockReason::*;
        match self {
            PodsUnavailable | OtherZone | Finalizer | NodeNotReady | JobRunning => DrainOutcome::Waits,
            SchedulerDecides | NeedsNewNode | OperatorDecides | InputIncomplete => DrainOutcome::Depends,
            BudgetNeverAllows | NoReplacement | ScaleUnknown | SeveralBudgets | NeedsFlag | DoNotDisrupt => {
                DrainOutcome::Never
            }
        }
    }
}

/// A pod's controller, the Deployment above that, or a pod that has no controller.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DrainedWorkload {
    pub namespace: String,
    pub name: String,
    pub kind: String,
}

impl std::fmt::Display for DrainedWorkload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::model::title(&self.kind, &self.namespace, &self.name))
    }
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Stranded {
    pub workload: DrainedWorkload,
    /// False if it turns on the scheduler's choices, or on something that the input cannot show.
    pub certain: bool,
    pub message: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Downtime {
    pub workload: DrainedWorkload,
    pub message: String,
}

/// Something that does not stop this drain, but may surprise.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DrainNote {
    pub reason: NoteReason,
    pub message: String,
    pub pods: Vec<DrainedPod>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum NoteReason {
    BudgetNotEnforced,
    ToleratesCordon,
    DoNotDisrupt,
    EvictionWebhook,
}

impl DrainPlan {
    /// Leaves out what is in other namespaces. A wave may end up empty, so that the others keep their numbers.
    pub(super) fn narrow_to(&mut self, namespace: &str) {
        let narrow = |pods: &mut Vec<DrainedPod>| {
            let is_about_no_pod = pods.is_empty();
            pods.retain(|pod| pod.namespace == namespace);
            is_about_no_pod || !pods.is_empty()
        };
        for pods in self.waves.iter_mut().chain([&mut self.skipped]) {
            narrow(pods);
        }
        self.blockers.retain_mut(|blocker| narrow(&mut blocker.pods));
        self.notes.retain_mut(|note| narrow(&mut note.pods));
        self.stranded.retain(|stranded| stranded.workload.namespace == namespace);
        self.downtime.retain(|downtime| downtime.workload.namespace == namespace);
    }
}
