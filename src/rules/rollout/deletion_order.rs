//! Which pods a scale-down takes first.

use super::CloneSet;
use super::order_rule::{OrderRule, first_difference};
use super::replica::Replica;
use crate::context::{Cluster, Lookup};
use crate::model::Sort;
use rustc_hash::FxHashMap;
use std::cmp::Ordering;

/// A pod, and how crowded its node or zone is while it is there.
#[derive(Clone, Copy)]
pub(super) struct Ranked<'r> {
    pub replica: &'r Replica<'r>,
    crowding: f64,
    index: usize,
}

/// The first rule on which two pods differ, and which of them it takes first.
pub(super) fn compare(a: &Ranked<'_>, b: &Ranked<'_>, by_availability: bool) -> (Ordering, OrderRule) {
    let (left, right) = (&a.replica.rank, &b.replica.rank);
    let is_available = |ranked: &Ranked<'_>| by_availability && ranked.replica.is_available();
    first_difference([
        (left.is_assigned.cmp(&right.is_assigned), OrderRule::Unassigned),
        (left.phase.cmp(&right.phase), OrderRule::Phase),
        (is_available(a).cmp(&is_available(b)), OrderRule::Readiness),
        (left.is_ready.cmp(&right.is_ready), OrderRule::Readiness),
        (a.replica.cost.cmp(&b.replica.cost), OrderRule::DeletionCost),
        (b.crowding.total_cmp(&a.crowding), OrderRule::Crowding),
        (left.ready_since.cmp(&right.ready_since), OrderRule::TimeReady),
        (left.restarts.cmp(&right.restarts), OrderRule::Restarts),
        (left.created.cmp(&right.created), OrderRule::Age),
        (a.index.cmp(&b.index), OrderRule::Name),
    ])
}

fn sort(ranked: &mut [Ranked<'_>], by_availability: bool) {
    ranked.arrange_by(|a, b| compare(a, b, by_availability).0);
}

/// For each pod, how many of its group would go after it; and how many groups there are. `ranked` is in order.
fn followers<'r>(
    ranked: &[Ranked<'r>],
    group_of: impl Fn(&'r Replica<'r>) -> Option<&'r str>,
) -> (Vec<(usize, usize)>, usize) {
    let mut seen = FxHashMap::<&str, usize>::default();
    let counted = ranked.iter().rev().filter_map(|ranked| {
        let count = seen.entry(group_of(ranked.replica)?).or_default();
        *count += 1;
        Some((ranked.index, *count - 1))
    });
    (counted.collect(), seen.len())
}

/// `replicas`, which are sorted by name, in the order in which they go.
pub(super) fn for_deletion<'r>(
    replicas: &[&'r Replica<'r>],
    set: &CloneSet<'_>,
    cluster: &'r Cluster<'r>,
) -> Lookup<Vec<Ranked<'r>>> {
    let uncrowded = || -> Vec<Ranked<'r>> {
        replicas.iter().enumerate().map(|(index, replica)| Ranked { replica, crowding: 0.0, index }).collect()
    };
    let add = |ranked: &mut [Ranked<'_>], index: usize, crowding: f64| {
        ranked.get_mut(index).into_iter().for_each(|ranked| ranked.crowding += crowding);
    };
    let node_of = |replica: &'r Replica<'r>| Some(replica.pod.spec.node_name.as_str()).filter(|node| !node.is_empty());
    let mut plain = uncrowded();
    sort(&mut plain, false);
    let mut by_node = uncrowded();
    followers(&plain, node_of).0.into_iter().for_each(|(index, behind)| add(&mut by_node, index, behind as f64));
    if set.topology_keys.is_empty() {
        sort(&mut by_node, true);
        return Ok(by_node);
    }

    let nodes = cluster.nodes()?;
    sort(&mut by_node, false);
    let mut by_topology = uncrowded();
    for key in &set.topology_keys {
        let domain_of = |replica| nodes.named("", node_of(replica)?).first()?.label(key);
        let (counts, domains) = followers(if key == "kubernetes.io/hostname" { &plain } else { &by_node }, domain_of);
        // The scheduler's weight: a key with more domains counts for more. libm gives the same bits on every host.
        let weight = libm::log((domains + 2) as f64);
        counts.into_iter().for_each(|(index, behind)| add(&mut by_topology, index, (behind + 1) as f64 * weight));
    }
    sort(&mut by_topology, true);
    Ok(by_topology)
}
