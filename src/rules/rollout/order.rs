//! A CloneSet's pods, in the order in which it deletes or updates them.

use super::replica::Replica;
use super::{CloneSet, OrderRule, deletion_order, update_order};
use crate::context::{Cluster, Lookup, both};
use crate::model::Owner;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    Delete,
    Update,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Order {
    /// First to go first.
    pub pods: Vec<String>,
    /// For each of `pods`, the rule that puts it before the next one; for the last, after the one before.
    pub rules: Vec<OrderRule>,
}

pub fn order_pods(purpose: Purpose, clone_set: Option<&Owner<'_>>, cluster: &Cluster<'_>) -> Lookup<Order> {
    let set = clone_set.map(CloneSet::read).transpose()?.unwrap_or_default();
    if purpose == Purpose::Update {
        // Availability plays no part here, so the clock is not asked for.
        let set = CloneSet { min_ready: 0, ..set };
        let replicas = Replica::all(&set, cluster)?;
        let queue = update_order::for_update(replicas.iter(), &replicas, &set);
        return Ok(listed(&queue, |queued| queued.replica, update_order::rule_between));
    }
    let nodes = if set.topology_keys.is_empty() { Ok(()) } else { cluster.nodes().map(drop) };
    let (replicas, ()) = both(Replica::all(&set, cluster), nodes)?;
    let ranked = deletion_order::for_deletion(&replicas.iter().collect::<Vec<_>>(), &set, cluster)?;
    Ok(listed(&ranked, |ranked| ranked.replica, |a, b| deletion_order::compare(a, b, true).1))
}

fn listed<'r, T>(items: &[T], replica: impl Fn(&T) -> &'r Replica<'r>, rule: impl Fn(&T, &T) -> OrderRule) -> Order {
    let mut rules: Vec<OrderRule> = items.iter().zip(items.iter().skip(1)).map(|(a, b)| rule(a, b)).collect();
    rules.resize(items.len(), rules.last().copied().unwrap_or(OrderRule::Name));
    Order { pods: items.iter().map(|item| replica(item).name.to_string()).collect(), rules }
}
