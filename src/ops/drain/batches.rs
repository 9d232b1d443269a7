//! A whole cluster: plans each node alone, and groups those that do not compete for a budget's slots.

use super::candidates::{DrainCandidate, DrainSet};
use super::waves::{Account, Run};
use super::{DrainOptions, DrainPlan, blockers};
use crate::Error;
use crate::model::{Node, counted};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
struct Batch {
    nodes: Vec<String>,
    /// The slots that are taken in each budget, and a node that takes some.
    spent: FxHashMap<Account, (i32, String)>,
}

pub(super) fn plan(
    drain_set: &DrainSet<'_>,
    nodes: &BTreeSet<&str>,
    spare: Option<&[Node<'_>]>,
    options: DrainOptions,
) -> Result<DrainPlan, Error> {
    let mut aboard: BTreeMap<&str, Vec<&DrainCandidate<'_>>> = nodes.iter().map(|node| (*node, Vec::new())).collect();
    for candidate in &drain_set.candidates {
        aboard.entry(&candidate.pod.spec.node_name).or_default().push(candidate);
    }
    let slots = |account: Account| match account {
        Account::Ours(index) => drain_set.states.get(index).map_or(0, |state| state.status.unavailable_allowed),
        Account::Native(index) => drain_set.natives.get(index).map_or(0, |state| state.status.disruptions_allowed),
    };
    let may_overlap = |account: Account, nodes: [&str; 2]| {
        let zones = if let Account::Ours(index) = account {
            drain_set.states.get(index).and_then(|l| l.zones.as_ref())
        } else {
            None
        };
        zones.is_none_or(|zones| matches!(nodes.map(|node| zones.of_node(node)), [Some(a), Some(b)] if a == b))
    };
    let largest = options.batch_size.map_or(nodes.len() / 2, |size| size as usize).max(1);
    let (mut batches, mut found, mut blocked) = (Vec::<Batch>::new(), Vec::new(), 0);
    for (node, candidates) in aboard {
        let mut run = Run::new(drain_set, candidates);
        run.until_stuck(|own| {
            spare.is_none_or(|spare| spare.iter().any(|other| other.name() != node && own.accepts(other)))
        })?;
        if !run.stuck.is_empty() {
            found.extend(blockers::of(&run));
            blocked += 1;
            continue;
        }
        // A node that needs several waves takes all of that budget's slots in the first, so it has them to itself.
        let fits = |batch: &Batch| {
            let has_slots = |(account, demand): (&Account, &i32)| {
                batch.spent.get(account).is_none_or(|(spent, other)| {
                    spent + demand <= slots(*account) && may_overlap(*account, [node, other])
                })
            };
            batch.nodes.len() < largest && run.demand.iter().all(has_slots)
        };
        let position = batches.iter().position(fits).unwrap_or(batches.len());
        batches.resize_with(batches.len().max(position + 1), Batch::default);
        if let Some(batch) = batches.get_mut(position) {
            batch.nodes.push(node.into());
            run.demand.iter().for_each(|(account, demand)| {
                batch.spent.entry(*account).or_insert_with(|| (0, node.into())).0 += demand
            });
        }
    }
    let rounds = format!("{} batch{}", batches.len(), if batches.len() == 1 { "" } else { "es" });
    let rest = if blocked == 0 { String::new() } else { format!("; {blocked} cannot") };
    Ok(DrainPlan {
        message: format!(
            "{} of {} can be drained, in {rounds}{rest}",
            nodes.len() - blocked,
            counted(nodes.len(), "node")
        ),
        blockers: blockers::merged(found),
        batches: batches.into_iter().map(|batch| batch.nodes).collect(),
        assumptions: vec![
            "replacements land on nodes that are new or already drained; otherwise plan again after each batch",
        ],
        ..DrainPlan::default()
    })
}
