//! Which targets of budgets and spreads do not exist, as far as files can show that.

use podballast_core::context::{Cluster, End, Need, OwnerChain, Slot};
use podballast_core::model::OwnerReference;
use podballast_core::rules::budget::Scope;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// The targets that the files lack and that no object in them can descend from. Those count as not found. Any other
/// absent target is a gap in the input, and stays a need.
pub fn absent_targets(cluster: &Cluster<'_>) -> Vec<Need> {
    let rules = cluster.budgets(None).into_iter().chain(cluster.spreads(None)).flatten();
    let targets = rules.filter_map(|object| Some((object.namespace(), Scope::read(object).ok()?.target_ref?)));
    let mut absent_controllers = BTreeMap::new();
    let mut absent = Vec::new();
    for (namespace, target) in targets.filter(|(namespace, target)| cluster.owner(namespace, target).is_err()) {
        let controllers = absent_controllers.entry(namespace).or_insert_with(|| {
            let pods = cluster.pods(Some(namespace)).into_iter().flatten().map(|pod| &pod.metadata);
            let objects = pods.chain(cluster.known_owners(Some(namespace)).iter().map(|owner| &owner.metadata));
            let ends = objects.map(|metadata| OwnerChain::of(cluster, metadata).end);
            ends.filter_map(|end| if let End::Unfetched(next) = end { Some(next) } else { None })
                .collect::<FxHashSet<_>>()
        });
        let may_lead_there = |next: &&OwnerReference<'_>| {
            target.matches(next)
                || (target.workload_kind().may_control(next.workload_kind()) && next.name.contains(&target.name))
        };
        if !controllers.iter().any(may_lead_there) {
            absent.push(Need::object(Slot::Owners, namespace, target));
        }
    }
    absent
}
