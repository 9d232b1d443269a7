//! Why the pods that are left cannot leave, and the smallest fix.

use super::passengers::Passenger;
use super::waves::{Account, Obstacle, Run};
use super::{BlockReason, Blocker, DrainOutcome, DrainedPod};
use crate::budget::native::{DisruptionLedger, overlap_message, scaled_by};
use crate::budget::{Ledger, Limit};
use crate::cluster::Cluster;
use crate::decision::some_of;
use crate::objects::{Owner, Pod};
use crate::owners::{Lineage, distinct};
use crate::sort::Sort;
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
    let mut groups = BTreeMap::<(Obstacle, &[usize]), Vec<&Passenger<'_>>>::new();
    for (obstacle, passenger) in &run.stuck {
        let overlapping = if *obstacle == Obstacle::SeveralBudgets { &passenger.natives[..] } else { &[] };
        groups.entry((*obstacle, overlapping)).or_default().push(passenger);
    }
    let blockers = groups.into_iter().filter_map(|((obstacle, overlapping), passengers)| {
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
            Obstacle::Budget(account @ Account::Ours(index)) => explain(ours(run.ledgers.get(&index)?), lost(account)),
            Obstacle::Zone(index) if lost(Account::Ours(index)).is_empty() => {
                let ledger = run.ledgers.get(&index)?;
                let message = format!("{} {}", ledger.title(), ledger.zone_obstacle(passengers.first()?.pod)?);
                let fix = "wait until the pods that are down are ready, or drain their zone first".into();
                let blocker = never(BlockReason::OtherZone, Some(ledger.budget.object.title()), message, fix);
                Blocker { outcome: DrainOutcome::Waits, ..blocker }
            }
            Obstacle::Zone(index) => unreplaced(ours(run.ledgers.get(&index)?), lost(Account::Ours(index))),
            Obstacle::Budget(account @ Account::Native(index)) => {
                let ledger = run.natives.get(&index)?;
                native(ledger, run.roster.cluster)
                    .map_or_else(|| unscaled(ledger), |found| explain(found, lost(account)))
            }
        };
        Some(Blocker {
            pods: passengers.iter().map(|passenger| DrainedPod::new(passenger.pod, String::new())).collect(),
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

fn ours<'s>(ledger: &'s Ledger<'s>) -> Shortage<'s> {
    let census = ledger.census.as_deref();
    let wanted = census.map_or(0, |census| census.total().max(census.pods.len() as i64));
    Shortage {
        budget: ledger.budget.object.title(),
        title: ledger.title(),
        limit: &ledger.budget.limit,
        numbers: ledger.arithmetic(),
        desired: ledger.status.desired_available.into(),
        at_best: wanted,
        workload: census.and_then(|census| census.workloads.first().copied()),
        down: ledger.holders().into_iter().map(|(pod, _)| pod).collect(),
    }
}

/// `None` if Kubernetes cannot count the budget at all.
fn native<'s>(ledger: &'s DisruptionLedger<'s>, cluster: &'s Cluster<'s>) -> Option<Shortage<'s>> {
    let limit = ledger.budget.limit.as_ref().filter(|_| ledger.status.expected_pods > 0)?;
    let active = || ledger.pods.iter().copied().filter(|pod| pod.is_active());
    let families =
        ledger.pods.chunk_by(|a, b| a.metadata.controller() == b.metadata.controller()).filter_map(<[_]>::first);
    let scale = |pod: &&'s Pod<'s>| scaled_by(pod, &Lineage::of(cluster, &pod.metadata)).ok().flatten();
    let mut scales: Vec<_> = families.filter_map(scale).collect();
    distinct(&mut scales);
    Some(Shortage {
        budget: ledger.budget.object.title(),
        title: ledger.budget.object.title(),
        limit,
        numbers: ledger.arithmetic(),
        desired: ledger.status.desired_healthy.into(),
        at_best: scales.iter().map(|(_, scale)| scale).sum::<i64>().max(active().count() as i64),
        workload: scales.first().copied(),
        down: active().filter(|pod| !ledger.counts_as_healthy(pod)).map(|pod| pod.name()).collect(),
    })
}

fn unscaled(ledger: &DisruptionLedger<'_>) -> Blocker {
    let title = ledger.budget.object.title();
    let message = format!("{title} allows no eviction: {}", ledger.arithmetic());
    never(
        BlockReason::ScaleUnknown,
        Some(title),
        message,
        "give it a whole number as minAvailable, which needs no scale".into(),
    )
}

fn explain(shortage: Shortage<'_>, lost: &[&Passenger<'_>]) -> Blocker {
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

fn unreplaced(Shortage { budget, title, numbers, .. }: Shortage<'_>, lost: &[&Passenger<'_>]) -> Blocker {
    let (cause, fix) = if lost.iter().any(|passenger| passenger.is_managed) {
        (
            "no other node can take the replacement of",
            "add or uncordon a node that these pods can run on, or drain fewer nodes at once",
        )
    } else {
        ("nothing replaces", "make those pods again on another node, or put them under a controller")
    };
    let lost = some_of(lost.iter().map(|passenger| passenger.pod.name()));
    never(
        BlockReason::NoReplacement,
        Some(budget),
        format!("{title} runs out of slots: {cause} {lost}, so {numbers}"),
        fix.into(),
    )
}
