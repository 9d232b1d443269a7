//! Which of a namespace's pods a verdict rests on, and which of their fields, for a host that lists them for each request.

use super::availability::{may_pin_digest, readers_of};
use super::{PodCounts, Scope};
use crate::context::{Cluster, Lookup, NamespacePods, OwnerChain, all};
use crate::model::fields::readers::{DIGESTS, IMAGES, Readers};
use crate::model::{LabelSelector, Pod, Reference};

/// Before the pods are listed, this is what pods like `disrupted` need. If it then grows, they must be listed again.
pub fn pod_readers(disrupted: &Pod<'_>, cluster: &Cluster<'_>) -> Readers {
    let own = readers_of(disrupted);
    let listed = cluster.pods(Some(disrupted.namespace())).unwrap_or_default();
    let of_all = listed.iter().fold(own, |readers, pod| readers | readers_of(pod));
    let readers = if of_all == own { own } else { own | under_same_budgets(disrupted, cluster).unwrap_or(of_all) };
    // Replicas pin digests alike, which spares a list that would only show that.
    if readers & DIGESTS != 0 && may_pin_digest(disrupted) { readers | IMAGES } else { readers }
}

fn under_same_budgets(disrupted: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Readers> {
    let (namespace_pods, mut readers) = (NamespacePods::of(cluster, disrupted.namespace())?, 0);
    for scope in covering(scopes(disrupted, cluster)?, disrupted, cluster)? {
        let pods = PodCounts::take(&scope, &namespace_pods, false)?.pods;
        readers = pods.into_iter().fold(readers, |readers, pod| readers | readers_of(pod));
    }
    Ok(readers)
}

/// Selectors that together match every pod which is counted with `disrupted`. `None` if any pod may matter.
pub fn pod_selectors(disrupted: &Pod<'_>, cluster: &Cluster<'_>) -> Option<Vec<LabelSelector>> {
    let scopes = scopes(disrupted, cluster).ok()?;
    // Whether a custom target covers a pod depends on whether it owns any other.
    if scopes.iter().any(|scope| scope.target_ref.as_ref().is_some_and(Reference::is_custom)) {
        return None;
    }
    covering(scopes, disrupted, cluster).ok()?.iter().map(|one| one.selector_beside(disrupted, cluster).ok()?).collect()
}

fn scopes(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Vec<Scope>> {
    Ok(cluster.budgets(Some(pod.namespace()))?.iter().map(Scope::read).collect::<Result<_, _>>()?)
}

fn covering(scopes: Vec<Scope>, pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Vec<Scope>> {
    let chain = OwnerChain::of(cluster, &pod.metadata);
    let found = all(scopes.into_iter().map(|scope| Ok(scope.covers(pod, &chain, cluster)?.map(|_| scope))))?;
    Ok(found.into_iter().flatten().collect())
}
