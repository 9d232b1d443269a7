//! Why the pods that are left cannot leave, and the smallest fix.

use super::candidates::DrainCandidate;
use super::waves::{Account, Obstacle, Run};
use super::{BlockReason, Blocker, DrainOutcome, DrainedPod};
use crate::context::{Cluster, OwnerChain, distinct};
use crate::model::{Owner, Pod, Sort, some_of};
use crate::rules::budget::pdb::{PdbState, overlap_message, scaled_by};
use crate::rules::budget::{BudgetState, Limit};
use std::collections::BTreeMap;

/// A budget with no slot, in the terms that both kinds share.
struct Shortage<'s> {
    budget: String,
    /// With the group, if the budget has several.
    title: String,
    limit: &'s Limit,
    numbers: String,
    desired: i64,
    /// How many pods it would have if every one that could be were up.
    at_best: i64,
    workload: Option<(&'s Owner<'s>, i64)>,
    /// The pods that are down now.
    down: Vec<&'s str>,
}

pub(super) fn of(run: &Run<'_, '_>) -> Vec<Blocker> {
    let mut groups = BTreeMap::<(Obstacle, &[usize]), Vec<&DrainCandidate<'_>>>::new();
    for (obstacle, candidate) in &run.stuck {
        let overlapping = if *obstacle == Obstacle::SeveralBudgets { &candidate.natives[..] } else { &[] };
        groups.entry((*obstacle, overlapping)).or_default().push(candidate);
    }
    let blockers = groups.into_iter().filter_map(|((obstacle, overlapping), candidates)| {
        let lost = |account| run.lost.get(&account).map_or(&[][..], Vec::as_slice);
        let blocker = match obstacle {
            Obstacle::Flag(flag, loss) => {
                never(BlockReason::NeedsFlag, None, format!("kubectl refuses to start: {loss}"), format!("pass {flag}"))
            }
            Obstacle::SeveralBudgets => {
                let titles = overlapping.iter().filter_map(|index| Some(run.natives.get(index)?.budget.object.title()));
                never(
                    BlockReason::SeveralBudgets,
                    None,
                    overlap_message(titles),
                    "keep only one of them on these pods".into(),
                )
            }
            Obstacle::Budget(account @ Account::Ours(index)) => explain(ours(run.states.get(&index)?), lost(account)),
            Obstacle::Zone(index) if lost(Account::Ours(index)).is_empty() => {
                let state = run.states.get(&index)?;
                let message = format!("{} {}", state.title(), state.zone_obstacle(candidates.first()?.pod)?);
                let fix = "wait until the pods that are down are ready, or drain their zone first".into();
                let blocker = never(BlockReason::OtherZone, Some(state.budget.object.title()), message, fix);
                Blocker { outcome: DrainOutcome::Waits, ..blocker }
            }
            Obstacle::Zone(index) => unreplaced(ours(run.states.get(&index)?), lost(Account::Ours(index))),
            Obstacle::Budget(account @ Account::Native(index)) => {
                let state = run.natives.get(&index)?;
                pdb(state, run.drain_set.cluster).map_or_else(|| unscaled(state), |found| explain(found, lost(account)))
            }
        };
        Some(Blocker {
            pods: candidates.iter().map(|candidate| DrainedPod::new(candidate.pod, String::new())).collect(),
            ..blocker
        })
    });
    blockers.collect()
}

/// One blocker for each cause, the permanent ones first.
pub(super) fn merged(mut blockers: Vec<Blocker>) -> Vec<Blocker> {
    blockers.arrange_by(|a, b| (b.outcome, &a.budget, &a.message).cmp(&(a.outcome, &b.budget, &b.message)));
    blockers.dedup_by(|next, kept| {
        let is_same = next.message == kept.message;
        kept.pods.extend(next.pods.extract_if(.., |_| is_same));
        is_same
    });
    blockers
}

fn never(reason: BlockReason, budget: Option<String>, message: String, fix: String) -> Blocker {
    Blocker { outcome: DrainOutcome::Never, reason, budget, pods: Vec::new(), message, fix }
}

fn ours<'s>(state: &'s BudgetState<'s>) -> Shortage<'s> {
    let pod_counts = state.pod_counts.as_deref();
    let wanted = pod_counts.map_or(0, |pod_counts| pod_counts.total().max(pod_counts.pods.len() as i64));
    Shortage {
        budget: state.budget.object.title(),
        title: state.title(),
        limit: &state.budget.limit,
        numbers: state.arithmetic(),
        desired: state.status.desired_available.into(),
        at_best: wanted,
        workload: pod_counts.and_then(|pod_counts| pod_counts.workloads.first().copied()),
        down: state.holders().into_iter().map(|(pod, _)| pod).collect(),
    }
}

/// `None` if Kubernetes cannot count the budget at all.
fn pdb<'s>(state: &'s PdbState<'s>, cluster: &'s Cluster<'s>) -> Option<Shortage<'s>> {
    let limit = state.budget.limit.as_ref().filter(|_| state.status.expected_pods > 0)?;
    let active = || state.pods.iter().copied().filter(|pod| pod.is_active());
    let families =
        state.pods.chunk_by(|a, b| a.metadata.controller() == b.metadata.controller()).filter_map(<[_]>::first);
    let scale = |pod: &&'s Pod<'s>| scaled_by(pod, &OwnerChain::of(cluster, &pod.metadata)).ok().flatten();
    let mut scales: Vec<_> = families.filter_map(scale).collect();
    distinct(&mut scales);
    Some(Shortage {
        budget: state.budget.object.title(),
        title: state.budget.object.title(),
        limit,
        numbers: state.arithmetic(),
        desired: state.status.desired_healthy.into(),
        at_best: scales.iter().map(|(_, scale)| scale).sum::<i64>().max(active().count() as i64),
        workload: scales.first().copied(),
        down: active().filter(|pod| !state.counts_as_healthy(pod)).map(|pod| pod.name()).collect(),
    })
}

fn unscaled(state: &PdbState<'_>) -> Blocker {
    let title = state.budget.object.title();
    let message = format!("{title} allows no eviction: {}", state.arithmetic());
    never(
        BlockReason::ScaleUnknown,
        Some(title),
        message,
        "give it a whole number as minAvailable, which needs no scale".into(),
    )
}

fn explain(shortage: Shortage<'_>, lost: &[&DrainCandidate<'_>]) -> Blocker {
    let can_recover = shortage.at_best - lost.len() as i64 > shortage.desired;
    if !can_recover && !lost.is_empty() {
        return unreplaced(shortage, lost);
    }
    let Shortage { budget, title, limit, numbers, at_best, workload, down, .. } = shortage;
    let budget = Some(budget);
    if can_recover {
        let (cause, fix) = match some_of(down) {
            none if none.is_empty() => {
                ("pods are missing".into(), "wait for the missing pods to be created and turn ready".into())
            }
            down => (format!("down now: {down}"), format!("make {down} ready, or wait for that")),
        };
        let message = format!("{title} has no slot: {numbers}; {cause}");
        return Blocker { outcome: DrainOutcome::Waits, ..never(BlockReason::PodsUnavailable, budget, message, fix) };
    }
    let fix = limit.remedy(at_best, workload.map(|(owner, scale)| (owner.reference().to_string(), scale)));
    never(BlockReason::BudgetNeverAllows, budget, format!("{title} never has a slot: {numbers}"), fix)
}

fn unreplaced(Shortage { budget, title, numbers, .. }: Shortage<'_>, lost: &[&DrainCandidate<'_>]) -> Blocker {
    let (cause, fix) = if lost.iter().any(|candidate| candidate.is_managed) {
        (
            "no other node can take the replacement of",
            "add or uncordon a node that these pods can run on, or drain fewer nodes at once",
        )
    } else {
        ("nothing replaces", "make those pods again on another node, or put them under a controller")
    };
    let lost = some_of(lost.iter().map(|candidate| candidate.pod.name()));
    never(
        BlockReason::NoReplacement,
        Some(budget),
        format!("{title} runs out of slots: {cause} {lost}, so {numbers}"),
        fix.into(),
    )
}
