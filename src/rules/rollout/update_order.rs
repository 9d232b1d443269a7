//! Which pods a rollout updates first.

use super::CloneSet;
use super::clone_set::Priorities;
use super::order_rule::{OrderRule, first_difference};
use super::queued::Queued;
use super::replica::{Replica, State};
use super::scatter::scatter;
use crate::model::Sort;
use std::cmp::Ordering;

fn priority(priorities: &Priorities, replica: &Replica<'_>) -> (i64, i64) {
    let labels = &replica.pod.metadata.labels;
    if !priorities.weight_priority.is_empty() {
        let matching = priorities.weight_priority.iter().filter(|term| term.match_selector.matches(labels));
        return (-matching.map(|term| i64::from(term.weight)).sum::<i64>(), 0);
    }
    // As in Kruise, a pod with none of the keys goes before those that have one.
    let mut terms = (1..).zip(&priorities.order_priority);
    terms.find_map(|(level, term)| Some((level, -trailing_number(labels.get(&term.ordered_key)?)))).unwrap_or_default()
}

fn trailing_number(value: &str) -> i64 {
    value.rsplit(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

fn compare(a: &Queued<'_>, b: &Queued<'_>) -> (Ordering, OrderRule) {
    let (left, right) = (&a.replica.rank, &b.replica.rank);
    let difference = first_difference([
        (a.priority.cmp(&b.priority), OrderRule::Priority),
        (left.is_assigned.cmp(&right.is_assigned), OrderRule::Unassigned),
        (left.phase.cmp(&right.phase), OrderRule::Phase),
        (left.is_ready.cmp(&right.is_ready), OrderRule::Readiness),
        (left.ready_since.cmp(&right.ready_since), OrderRule::TimeReady),
        (left.restarts.cmp(&right.restarts), OrderRule::Restarts),
        (left.sidecar_restarts.cmp(&right.sidecar_restarts), OrderRule::Restarts),
        (left.created.cmp(&right.created), OrderRule::Age),
    ]);
    if difference.0.is_ne() { difference } else { (a.replica.name.cmp(&b.replica.name), OrderRule::Name) }
}

/// The rule that puts `queued` before its neighbour, or after it.
pub(super) fn rule_between(queued: &Queued<'_>, neighbour: &Queued<'_>) -> OrderRule {
    let is_preparing = |queued: &Queued<'_>| queued.replica.state == State::PreparingUpdate;
    if is_preparing(queued) != is_preparing(neighbour) {
        OrderRule::PreparingUpdate
    } else if queued.is_scattered || neighbour.is_scattered {
        OrderRule::Scatter
    } else {
        compare(queued, neighbour).1
    }
}

/// The `waiting` pods among `all`, in the order in which they are updated.
pub(super) fn for_update<'r>(
    waiting: impl Iterator<Item = &'r Replica<'r>>,
    all: &[Replica<'_>],
    set: &CloneSet<'_>,
) -> Vec<Queued<'r>> {
    let queued = |replica| Queued { replica, priority: priority(&set.priorities, replica), is_scattered: false };
    let mut queue: Vec<Queued<'r>> = waiting.map(queued).collect();
    queue.arrange_by(|a, b| compare(a, b).0);
    let queue = scatter(queue, all, &set.scatter);
    let (mut preparing, rest): (Vec<_>, Vec<_>) =
        queue.into_iter().partition(|q| q.replica.state == State::PreparingUpdate);
    preparing.extend(rest);
    preparing
}
