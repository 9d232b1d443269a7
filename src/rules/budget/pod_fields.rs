//! Which fields of the listed pods a verdict rests on, for a host whose time grows with the fields that it lists.

use super::availability::readers_of;
use super::{PodCounts, Scope};
use crate::context::{Cluster, Lookup, NamespacePods, OwnerChain};
use crate::model::Pod;
use crate::model::fields::readers::Readers;

/// Before the pods are listed, this is what pods like `disrupted` need. If it then grows, they must be listed again.
pub fn pod_readers(disrupted: &Pod<'_>, cluster: &Cluster<'_>) -> Readers {
    let own = readers_of(disrupted);
    let listed = cluster.pods(Some(disrupted.namespace())).unwrap_or_default();
    let of_all = listed.iter().fold(own, |readers, pod| readers | readers_of(pod));
    if of_all == own { own } else { under_same_budgets(disrupted, cluster).map_or(of_all, |readers| own | readers) }
}

fn under_same_budgets(disrupted: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Readers> {
    let (namespace, chain) = (disrupted.namespace(), OwnerChain::of(cluster, &disrupted.metadata));
    let (namespace_pods, mut readers) = (NamespacePods::of(cluster, namespace)?, 0);
    for budget in cluster.budgets(Some(namespace))? {
        let scope = Scope::read(budget)?;
        if scope.covers(disrupted, &chain, cluster)?.is_some() {
            let pods = PodCounts::take(&scope, &namespace_pods, false)?.pods;
            readers = pods.into_iter().fold(readers, |readers, pod| readers | readers_of(pod));
        }
    }
    Ok(readers)
}
