//! A plan in one sentence, which says the worst of it.

use super::plan::{BlockReason, DrainOutcome, DrainPlan, DrainedWorkload};
use crate::model::{counted, some_of};

pub(super) fn of_drain(nodes: &str, plan: &DrainPlan) -> String {
    let blockers = || plan.blockers.iter().filter(|blocker| blocker.outcome == plan.outcome);
    let mut pods: Vec<String> =
        blockers().flat_map(|b| &b.pods).map(|p| format!("{}/{}", p.namespace, p.name)).collect();
    let mut seen = std::collections::BTreeSet::new();
    pods.retain(|pod| seen.insert(pod.clone()));
    let (pods, first) = (some_of(pods), blockers().next());
    let cause = |clause: &str| match first {
        Some(blocker) if pods.is_empty() => blocker.message.clone(),
        _ => format!("{pods} {clause}"),
    };
    let evicted = counted(plan.waves.iter().map(Vec::len).sum::<usize>(), "pod");
    let surges = plan.waves.iter().flatten().any(|pod| pod.surges);
    let verdict = match (plan.outcome, first.map(|blocker| blocker.reason)) {
        (DrainOutcome::Never, _) => format!("can never finish: {}", cause("can never leave")),
        (DrainOutcome::Depends, reason) => format!("may not finish: {}", cause(depends_on(reason))),
        (DrainOutcome::Waits, reason) => format!("waits: {}", cause(waits_for(reason))),
        (DrainOutcome::Finishes, _) if surges => {
            format!("finishes, evicting {evicted}; where a budget has no slot, the replacement starts first")
        }
        (DrainOutcome::Finishes, _) if plan.waves.len() <= 1 => format!("finishes at once, evicting {evicted}"),
        (DrainOutcome::Finishes, _) => {
            format!("finishes, evicting {evicted} in {} waves; each waits for a replacement", plan.waves.len())
        }
    };
    match harm(plan) {
        Some(harm) if plan.outcome == DrainOutcome::Finishes => format!("the drain of {nodes} finishes, but {harm}"),
        Some(harm) if plan.outcome != DrainOutcome::Never => format!("the drain of {nodes} {verdict}; and {harm}"),
        _ => format!("the drain of {nodes} {verdict}"),
    }
}

pub(super) fn of_loss(nodes: &str, plan: &DrainPlan) -> String {
    let pods = counted(plan.waves.iter().map(Vec::len).sum::<usize>(), "pod");
    match (plan.blockers.first(), harm(plan)) {
        (_, Some(harm)) => format!("the loss of {nodes} takes {pods}: {harm}"),
        (Some(blocker), _) => format!("the loss of {nodes} takes at least {pods}: {}", blocker.message),
        _ => format!("the loss of {nodes} takes {pods}; every workload stays up and regains its pods"),
    }
}

pub(super) fn of_batches(nodes: usize, plan: &DrainPlan) -> String {
    let drained: usize = plan.batches.iter().map(Vec::len).sum();
    let batches = format!("{} batch{}", plan.batches.len(), if plan.batches.len() == 1 { "" } else { "es" });
    let rest = match (nodes - drained, plan.outcome) {
        (0, DrainOutcome::Finishes) => String::new(),
        (0, _) => "; but the input is incomplete".into(),
        (blocked, DrainOutcome::Depends) => format!("; {blocked} may not"),
        (blocked, _) => format!("; {blocked} cannot"),
    };
    let harm = harm(plan).map_or(String::new(), |harm| format!("; {harm}"));
    format!("{drained} of {} can be drained, in {batches}{rest}{harm}", counted(nodes, "node"))
}

fn depends_on(reason: Option<BlockReason>) -> &'static str {
    match reason {
        Some(BlockReason::NeedsNewNode) => "can leave only if a new node comes",
        Some(BlockReason::OperatorDecides) => "can leave only if an operator allows it",
        Some(BlockReason::InputIncomplete) => "may be held by something that the input lacks",
        Some(BlockReason::DoNotDisrupt) => "can leave only if the cluster autoscaler's flags allow it",
        _ => "can leave only if the scheduler finds room",
    }
}

fn waits_for(reason: Option<BlockReason>) -> &'static str {
    match reason {
        Some(BlockReason::Finalizer) => "cannot leave until a finalizer is removed",
        Some(BlockReason::NodeNotReady) => "cannot leave while the node is not ready",
        Some(BlockReason::JobRunning) => "cannot leave until a Job ends",
        Some(BlockReason::DoNotDisrupt) => "cannot leave while protected from Karpenter",
        _ => "cannot leave until other pods recover",
    }
}

/// What the workloads suffer, worst first.
fn harm(plan: &DrainPlan) -> Option<String> {
    let names = |workloads: &mut dyn Iterator<Item = &DrainedWorkload>| some_of(workloads.map(ToString::to_string));
    let stranded =
        |is_certain: bool| names(&mut plan.stranded.iter().filter(|s| s.certain == is_certain).map(|s| &s.workload));
    let clauses = [
        (names(&mut plan.downtime.iter().map(|downtime| &downtime.workload)), "will have no ready pod for a while"),
        (stranded(true), "will be short of pods"),
        (stranded(false), "may be short of pods"),
    ];
    let clauses = clauses.iter().filter(|(names, _)| !names.is_empty()).map(|(names, harm)| format!("{names} {harm}"));
    Some(clauses.collect::<Vec<_>>().join("; ")).filter(|harm| !harm.is_empty())
}
