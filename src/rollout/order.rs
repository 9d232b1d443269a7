//! The `order` operation.

use super::replica::Replica;
use super::{CloneSet, deletion_order, update_order};
use crate::cluster::{Cluster, Lookup, both};
use crate::objects::{Origin, Owner};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct OrderInput<'a> {
    pub r#for: Purpose,
    /// Without it, every active pod is ordered with default settings.
    #[serde(borrow)]
    pub clone_set: Option<Owner<'a>>,
    #[serde(default)]
    pub context: Cluster<'a>,
}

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum OrderRule {
    PreparingUpdate,
    Scatter,
    Priority,
    Unassigned,
    Phase,
    Readiness,
    DeletionCost,
    Crowding,
    TimeReady,
    Restarts,
    Age,
    Name,
}

impl OrderRule {
    pub fn describe(self) -> &'static str {
        match self {
            Self::PreparingUpdate => "pods that are preparing to update go first",
            Self::Scatter => "scatterStrategy spaces them",
            Self::Priority => "priorityStrategy ranks them",
            Self::Unassigned => "pods without a node go first",
            Self::Phase => "Pending goes before Unknown, and that before Running",
            Self::Readiness => "pods that are not ready go first",
            Self::DeletionCost => "the lower deletion cost goes first",
            Self::Crowding => "the more crowded node or zone goes first",
            Self::TimeReady => "the more recently ready goes first",
            Self::Restarts => "more restarts go first",
            Self::Age => "the younger goes first",
            Self::Name => "nothing else differs, so by name",
        }
    }
}

pub(super) fn first_difference<const N: usize>(rules: [(Ordering, OrderRule); N]) -> (Ordering, OrderRule) {
    rules.into_iter().find(|(ordering, _)| ordering.is_ne()).unwrap_or((Ordering::Equal, OrderRule::Name))
}

pub fn order(input: OrderInput<'_>) -> Lookup<Order> {
    let clone_set = input.clone_set.map(|object| Owner { origin: Origin::at("cloneSet"), ..object });
    order_pods(input.r#for, clone_set.as_ref(), &input.context)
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
