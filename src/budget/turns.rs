//! How a host that cannot write keeps a parallel drain within budget.
//!
//! Such a host cannot reserve a slot, so simultaneous requests would all see the same one. But tools that evict
//! in parallel announce it on the node first. That lets every request work out the same queue of pods, and pass
//! only if its own pod is among the first. The queue is reshuffled each turn, so that a pod which nobody evicts
//! does not block the others.

use super::{Disruption, Ledger, Operation, native, unavailability};
use crate::cluster::{Lookup, both};
use crate::decision::{Reason, Step, counted};
use crate::hash;
use crate::objects::{Node, Pod, SECOND, Taint, Time};
use crate::owners::Population;

const TURN: i64 = 9 * SECOND;
/// Long enough for a decision to be committed and to show in every list, on clocks that differ.
const SETTLE: i64 = 3 * SECOND;

const AUTOSCALER_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
const KARPENTER_TAINTS: [&str; 2] = ["karpenter.sh/disrupted", "karpenter.sh/disruption"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Drain {
    NotAnnounced,
    Unstamped,
    Since(Time),
}

fn drain_of(node: &Node<'_>) -> Drain {
    let mut is_announced = node.spec.unschedulable;
    let mut stamp = node.metadata.deletion_timestamp;
    for taint in &node.spec.taints {
        let since = match taint.key.as_str() {
            Taint::CORDON => taint.time_added,
            AUTOSCALER_TAINT => taint.value.parse::<i64>().ok().map(|seconds| Time(seconds.saturating_mul(SECOND))),
            key if KARPENTER_TAINTS.contains(&key) => taint.time_added,
            _ => continue,
        };
        is_announced = true;
        stamp = Time::earliest(stamp, since);
    }
    if is_announced { stamp.map_or(Drain::Unstamped, Drain::Since) } else { Drain::NotAnnounced }
}

/// Why the pod must wait, if it must. `ledgers` are the budgets in which it takes a slot.
pub fn wait(
    disruption: &Disruption<'_>,
    ledgers: &[&Ledger<'_>],
    population: &Population<'_>,
    steps: &mut Vec<Step>,
) -> Lookup<Option<(Reason, String)>> {
    let (pod, cluster) = (disruption.pod, population.cluster);
    let mut unguarded = Vec::new();
    for ledger in ledgers {
        let is_eviction = disruption.operation == Operation::Evict;
        match is_eviction.then(|| native::stand_in(ledger, population)).transpose()?.flatten() {
            Some(title) => steps.push(Step::new("turn", format!("the API server enforces {title}, so no turn is due"))),
            None => unguarded.push(*ledger),
        }
    }
    let node_name = pod.spec.node_name.as_str();
    let Some(first) = unguarded.first().filter(|_| !node_name.is_empty()) else { return Ok(None) };
    let drain = cluster.uncached_node(node_name)?.map_or(Drain::NotAnnounced, drain_of);
    if drain == Drain::NotAnnounced {
        steps.push(Step::new("turn", format!("node {node_name} announces no drain, so no turn is due")));
        return Ok(None);
    }
    let waiting = |ledger: &Ledger<'_>, why: String| {
        let advice = "a PodDisruptionBudget beside the budget removes this wait";
        let title = ledger.budget.object.title();
        Ok(Some((Reason::WaitingForTurn, format!("it waits for its turn at {title}: {why}; {advice}"))))
    };

    let (now, nodes) = both(cluster.now(), cluster.nodes())?;
    let stamp = match drain {
        Drain::Since(stamp) if now >= stamp.plus(SETTLE) => stamp,
        _ => return waiting(first, format!("the drain of node {node_name} has only just been announced")),
    };
    let turn_start = Time(now.0 - now.0.rem_euclid(TURN));
    if now >= turn_start.plus(TURN - SETTLE) {
        return waiting(first, format!("the next turn starts at {}", turn_start.plus(TURN)));
    }

    let turn = turn_start.0.to_string();
    let place = |pod: &Pod<'_>, stamp: Time| {
        let shuffled = |part: &str| hash::of(&[&turn, part]);
        (stamp.max(turn_start.plus(-SETTLE)), shuffled(&pod.spec.node_name), shuffled(pod.name()))
    };
    let own_place = place(pod, stamp);
    for ledger in unguarded {
        let mut ahead = 0;
        for &other in ledger.census.iter().flat_map(|census| &census.pods) {
            let drain = match nodes.named("", &other.spec.node_name).first() {
                _ if other.spec.node_name == node_name => drain,
                listed => listed.map_or(Drain::NotAnnounced, drain_of),
            };
            let is_ahead = matches!(drain, Drain::Since(stamp) if place(other, stamp) < own_place);
            if is_ahead && ledger.status.reservation(other.name()).is_none() && unavailability(other)?.is_none() {
                ahead += 1;
            }
        }
        let slots = i64::from(ledger.status.unavailable_allowed).max(ledger.surplus(disruption));
        let queue = format!("it has {} and {} ahead in this turn", counted(slots, "slot"), counted(ahead, "pod"));
        let step = Step::new("turn", queue.clone()).with_numbers(&[("slots", slots), ("ahead", ahead)]);
        steps.push(step.about(&ledger.budget.object.title()));
        if ahead >= slots {
            return waiting(ledger, queue);
        }
    }
    Ok(None)
}
