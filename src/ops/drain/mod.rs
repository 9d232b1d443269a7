//! The `drain` operation: whether `kubectl drain` will finish, in which waves, and what stops it.

mod batches;
mod blockers;
mod candidates;
mod waves;

pub use candidates::{Treatment, treatment};

use crate::context::{Cluster, Lookup, both};
use crate::model::{Pod, counted, some_of};
use crate::{Error, quoted};
use candidates::DrainSet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DrainInput<'a> {
    /// The nodes to drain together. With none, every node is planned alone and they are grouped into batches.
    #[serde(default)]
    pub nodes: Vec<String>,
    #[serde(default)]
    pub options: DrainOptions,
    #[serde(borrow, default)]
    pub context: Cluster<'a>,
}

/// The flags of `kubectl drain`. The two that nearly every drain needs are on by default.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DrainOptions {
    pub force: bool,
    pub ignore_daemonsets: bool,
    pub delete_emptydir_data: bool,
    /// The most nodes in one batch; half of them by default, so that replacements have somewhere to go.
    pub batch_size: Option<u32>,
}

impl Default for DrainOptions {
    fn default() -> Self {
        Self { force: false, ignore_daemonsets: true, delete_emptydir_data: true, batch_size: None }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum DrainOutcome {
    /// Each wave after the first waits for the replacements of the one before.
    #[default]
    Finishes,
    /// It goes on only once pods that are down now recover.
    Waits,
    /// It cannot finish until something is changed.
    Never,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DrainPlan {
    pub outcome: DrainOutcome,
    pub message: String,
    /// The evictions that pass together. Empty for a whole cluster.
    pub waves: Vec<Vec<DrainedPod>>,
    pub blockers: Vec<Blocker>,
    /// The pods that a drain leaves where they are. Empty for a whole cluster.
    pub skipped: Vec<DrainedPod>,
    /// The flags that `kubectl drain` needs here.
    pub flags: Vec<&'static str>,
    /// For a whole cluster: the nodes that can be drained together. Blocked nodes are in none.
    pub batches: Vec<Vec<String>>,
    pub assumptions: Vec<&'static str>,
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
}

impl DrainedPod {
    fn new(pod: &Pod<'_>, note: String) -> Self {
        Self { namespace: pod.namespace().into(), name: pod.name().into(), node: pod.spec.node_name.to_string(), note }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Blocker {
    pub outcome: DrainOutcome,
    pub reason: BlockReason,
    /// As `Kind namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<String>,
    /// The pods that cannot leave.
    pub pods: Vec<DrainedPod>,
    pub message: String,
    /// The smallest change that clears it.
    pub fix: String,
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
}

pub fn drain(input: DrainInput<'_>) -> Lookup<DrainPlan> {
    plan(&input.nodes, input.options, &input.context)
}

pub fn plan(nodes: &[String], options: DrainOptions, cluster: &Cluster<'_>) -> Lookup<DrainPlan> {
    let ((pods, _), known) = both(both(cluster.pods(None), cluster.budgets(None)), cluster.nodes())?;
    let hosts = pods.iter().map(|pod| pod.spec.node_name.as_str()).filter(|node| !node.is_empty());
    let every_node: std::collections::BTreeSet<&str> =
        hosts.chain(known.all().iter().map(|node| node.name())).collect();
    if let Some((index, node)) = nodes.iter().enumerate().find(|(_, node)| !every_node.contains(node.as_str())) {
        return Err(Error::at(format!("nodes[{index}]"), format!("there is no node {}", quoted(node))).into());
    }
    // Where pods run on nodes that the list lacks, it cannot show that a replacement has nowhere to go.
    let spare_nodes = (every_node.len() == known.all().len()).then_some(known.all());
    let drained = if nodes.is_empty() { every_node } else { nodes.iter().map(String::as_str).collect() };

    let pods_by_namespace = candidates::pods_by_namespace(cluster, &drained)?;
    let drain_set = DrainSet::of(&pods_by_namespace, &drained, options)?;
    let mut plan = if nodes.is_empty() {
        batches::plan(&drain_set, &drained, spare_nodes, options)?
    } else {
        let spare =
            spare_nodes.map(|nodes| nodes.iter().filter(|node| !drained.contains(node.name())).collect::<Vec<_>>());
        let mut run = waves::Run::new(&drain_set, drain_set.candidates.iter().collect());
        let waves =
            run.until_stuck(|own| spare.as_ref().is_none_or(|spare| spare.iter().any(|node| own.accepts(node))))?;
        let waves =
            waves.iter().map(|wave| wave.iter().map(|candidate| drain_set.describe(candidate)).collect()).collect();
        let mut plan = DrainPlan { waves, blockers: blockers::merged(blockers::of(&run)), ..DrainPlan::default() };
        plan.skipped = drain_set.skipped.iter().map(|(pod, why)| DrainedPod::new(pod, (*why).into())).collect();
        plan.message = summary(&some_of(drained.iter().copied()), &plan);
        plan
    };
    plan.outcome = plan.blockers.iter().map(|blocker| blocker.outcome).max().unwrap_or_default();
    plan.flags = drain_set.flags.iter().copied().collect();
    plan.assumptions.extend([
        "an evicted pod that has a controller is replaced, and the replacement turns ready",
        "a replacement fits on any other node that its selectors and tolerations allow; capacity and volumes are not checked",
        "where pods race for a slot, those that nothing replaces win",
        "pods that are unavailable elsewhere stay so, and nothing else is disrupted meanwhile",
    ]);
    Ok(plan)
}

fn summary(nodes: &str, plan: &DrainPlan) -> String {
    let names = |outcome: DrainOutcome| {
        let stuck = plan.blockers.iter().filter(|blocker| blocker.outcome == outcome).flat_map(|blocker| &blocker.pods);
        some_of(stuck.map(|pod| format!("{}/{}", pod.namespace, pod.name)))
    };
    let pods = counted(plan.waves.iter().map(Vec::len).sum::<usize>(), "pod");
    match (names(DrainOutcome::Never), names(DrainOutcome::Waits), plan.waves.len()) {
        (never, ..) if !never.is_empty() => format!("the drain of {nodes} can never finish: {never} can never leave"),
        (_, waiting, _) if !waiting.is_empty() => {
            format!("the drain of {nodes} waits: {waiting} cannot leave until other pods recover")
        }
        (.., 0 | 1) => format!("the drain of {nodes} finishes at once, evicting {pods}"),
        (.., waves) => {
            format!("the drain of {nodes} finishes, evicting {pods} in {waves} waves; each waits for a replacement")
        }
    }
}
