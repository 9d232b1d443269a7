//! How a host that cannot write keeps a parallel drain within budget.
//!
//! Such a host cannot reserve a slot, so simultaneous requests would all see the same one. But tools that evict
//! in parallel announce it on the node first. That lets every request work out the same queue of pods, and pass
//! only if its own pod is among the first. The announcing nodes lead the queue in rotation, which bounds a node's
//! wait. The rest is reshuffled each turn, so that a leader with no pods to evict passes its turn on.
//!
//! A workload's controller retries ever more slowly, so turns can stall it for hours. It takes none while its own pace
//! keeps it within the budget.

use super::controller_pace::most_at_once;
use super::{BudgetState, Disruption, UnreadyPods, is_unready, pdb, unavailability};
use crate::context::{Lookup, NamespacePods, both};
use crate::model::{Node, Operation, Pod, SECOND, Sort, Step, Taint, Time, counted, hash};

/// Long enough for a client that retries every 5 s to try once, with its requests' own time and clocks that differ.
const OPEN: i64 = 5800 * SECOND / 1000;
/// Long enough for a decision to be committed and to show in every list, on clocks that differ.
const PAUSE: i64 = 2500 * SECOND / 1000;
const TURN: i64 = OPEN + PAUSE;
/// How old an announcement must be. It is longer than `PAUSE`, since its time is in whole seconds.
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

/// The node whose turn it is, and how many turns a round has. All requests must agree on it. So a drain counts only once
/// it is old enough to be in every list of nodes, and a node counts even with no pods left, since those go within a turn.
fn leader<'n>(nodes: &'n [Node<'_>], turn_start: Time) -> Option<(&'n str, i64)> {
    let is_settled =
        |node: &&Node<'_>| matches!(drain_of(node), Drain::Since(stamp) if stamp <= turn_start.plus(-SETTLE));
    let mut draining: Vec<_> = nodes.iter().filter(is_settled).map(|node| node.name()).collect();
    draining.arrange();
    let turns = draining.len() as i64;
    Some((draining.get((turn_start.0 / TURN).checked_rem_euclid(turns)? as usize)?, turns))
}

/// How many of the budget's pods may go at once. Pods in zones that are different or unknown go one at a time.
fn slots(state: &BudgetState<'_>, disruption: &Disruption<'_>, is_one_zone: bool) -> i64 {
    let slots = i64::from(state.status.unavailable_allowed).max(state.surplus(disruption));
    if is_one_zone { slots } else { slots.min(1) }
}

/// Why a pod must wait.
pub struct Wait {
    pub why: String,
    /// For its own controller, the end of a wait in which nothing passes.
    pub retry_at: Option<Time>,
}

/// Why the pod must wait, if it must. `states` are the budgets in which it takes a slot.
pub fn wait(
    disruption: &Disruption<'_>,
    states: &[&BudgetState<'_>],
    namespace_pods: &NamespacePods<'_>,
    steps: &mut Vec<Step>,
) -> Lookup<Option<Wait>> {
    let (pod, cluster) = (disruption.pod, namespace_pods.cluster);
    let mut unguarded = Vec::new();
    for state in states {
        // A PodDisruptionBudget knows no zones, and charges for no unready pod.
        let pdb_may_guard = disruption.operation == Operation::Evict && state.zones.is_none() && !is_unready(pod);
        let pdb = if pdb_may_guard { cluster.optional(pdb::stricter_pdb(state, namespace_pods))? } else { None };
        let at_once = cluster.optional(most_at_once(disruption, state, namespace_pods))?.flatten();
        let guard = match (pdb.flatten(), at_once) {
            (Some(title), _) => format!("the API server enforces {title}"),
            (_, Some(most)) if most <= slots(state, disruption, state.zones.is_none()) => {
                format!("the controllers of its pods take down at most {} at once", counted(most, "pod"))
            }
            _ => {
                unguarded.push((*state, at_once));
                continue;
            }
        };
        steps.push(Step::new("turn", format!("{guard}, so no turn is due")));
    }
    let node_name = pod.spec.node_name.as_str();
    let Some(&(first, at_once)) = unguarded.first().filter(|_| !node_name.is_empty()) else { return Ok(None) };
    let drain = cluster.uncached_node(node_name)?.map_or(Drain::NotAnnounced, drain_of);
    if drain == Drain::NotAnnounced {
        steps.push(Step::new("turn", format!("node {node_name} announces no drain, so no turn is due")));
        return Ok(None);
    }
    let waiting_until = |state: &BudgetState<'_>, why: String, until: Option<Time>| {
        let advice = match at_once {
            Some(_) => "; a rollout takes no turn if its own maxUnavailable keeps it within the budget",
            None if disruption.operation == Operation::Evict && state.zones.is_none() => {
                "; a PodDisruptionBudget beside the budget removes this wait"
            }
            None => "",
        };
        let title = state.title();
        let title = title.trim_end_matches(',');
        let why = format!("it waits for its turn at {title}: {why}{advice}");
        Ok(Some(Wait { why, retry_at: until.filter(|_| at_once.is_some()) }))
    };
    let waiting = |state: &BudgetState<'_>, why: String| waiting_until(state, why, None);

    let (now, nodes) = both(cluster.now(), cluster.nodes())?;
    let announced = || format!("the drain of node {node_name} has only just been announced");
    let Drain::Since(stamp) = drain else { return waiting(first, announced()) };
    if now < stamp.plus(SETTLE) {
        return waiting_until(first, announced(), Some(stamp.plus(SETTLE)));
    }
    let turn_start = Time(now.0 - now.0.rem_euclid(TURN));
    if now >= turn_start.plus(OPEN) {
        let next = turn_start.plus(TURN);
        return waiting_until(first, format!("the next turn starts by {}", next.ceil()), Some(next));
    }

    let turn = turn_start.0.to_string();
    let leader = leader(nodes.all(), turn_start);
    let place = |pod: &Pod<'_>, stamp: Time| {
        let shuffled = |part: &str| hash::of(&[&turn, part]);
        let follows = leader.is_none_or(|(leader, _)| leader != pod.spec.node_name.as_str());
        (follows, stamp.max(turn_start.plus(-SETTLE)), shuffled(&pod.spec.node_name), shuffled(pod.name()))
    };
    let own_place = place(pod, stamp);
    for (state, _) in unguarded {
        let zone_of = |pod: &Pod<'_>| state.zones.as_ref().map(|zones| zones.of(pod));
        if let Some(zones) = &state.zones {
            match leader.map(|(leader, _)| zones.of_node(leader)) {
                Some(zone) if zone == zones.of(pod) => {}
                Some(zone) => return waiting(state, format!("this turn is for {}", zones.describe(zone))),
                None => return waiting(state, "a zone takes part from the turn after its drain is announced".into()),
            }
        }
        let charges_unready = state.budget.options.unready_pods == UnreadyPods::Charge;
        let mut ahead = 0;
        for &other in state
            .pod_counts
            .iter()
            .flat_map(|pod_counts| &pod_counts.pods)
            .filter(|other| zone_of(other) == zone_of(pod))
        {
            let drain = match nodes.named("", &other.spec.node_name).first() {
                _ if other.spec.node_name == node_name => drain,
                listed => listed.map_or(Drain::NotAnnounced, drain_of),
            };
            let is_ahead = matches!(drain, Drain::Since(stamp) if place(other, stamp) < own_place);
            if is_ahead
                && state.status.reservation(other.name()).is_none()
                && (unavailability(other)?.is_none() || (charges_unready && is_unready(other)))
            {
                ahead += 1;
            }
        }
        let slots = slots(state, disruption, zone_of(pod) != Some(None));
        let queue = format!("it has {} and {} ahead in this turn", counted(slots, "slot"), counted(ahead, "pod"));
        let step = Step::new("turn", queue.clone()).with_numbers(&[("slots", slots), ("ahead", ahead)]);
        steps.push(step.about(&state.budget.object.title()));
        if ahead >= slots {
            let round = leader.map_or(String::new(), |(_, turns)| {
                format!(", and each draining node goes first once in {} s", (turns * TURN + SECOND - 1) / SECOND)
            });
            return waiting(state, queue + &round);
        }
    }
    Ok(None)
}
