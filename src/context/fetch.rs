//! Meets needs that name an object: with one list where there are many of a kind, and a GET for each of the rest.

use super::{Cluster, Need, Slot};

/// Past this many owners of one kind, one list is cheaper than a GET for each.
pub const MOST_GETS: usize = 8;

/// How a host reads the API server. Each method supplies what it finds to the cluster.
pub trait Fetch<'a> {
    type Error;

    /// Lists the owners of the kind that `need` names. A host may do nothing, and then gets them one by one.
    fn list_owners(
        &mut self,
        cluster: &mut Cluster<'a>,
        need: &Need,
        namespace: Option<&str>,
    ) -> Result<(), Self::Error>;

    /// Supplies the object, or marks it as not found or forbidden.
    fn get(&mut self, cluster: &mut Cluster<'a>, need: &Need) -> Result<(), Self::Error>;

    /// Whether the list is cheaper even for a few owners of this kind.
    fn prefers_list(&mut self, _cluster: &mut Cluster<'a>, _need: &Need) -> Result<bool, Self::Error> {
        Ok(false)
    }
}

/// Meets needs that each have a `name`. An owner that a list lacks is still looked up, since a list may lag.
pub fn fetch_named<'a, F: Fetch<'a>>(cluster: &mut Cluster<'a>, needs: &[&Need], host: &mut F) -> Result<(), F::Error> {
    let mut rest = needs.to_vec();
    while let Some(&first) = rest.first() {
        let is_alike =
            |need: &&Need| (need.slot, &need.api_version, &need.kind) == (first.slot, &first.api_version, &first.kind);
        let alike: Vec<&Need>;
        (alike, rest) = rest.into_iter().partition(is_alike);
        let is_owner = first.slot == Slot::Owners;
        if is_owner && (alike.len() > MOST_GETS || host.prefers_list(cluster, first)?) {
            let is_one_namespace = alike.iter().all(|need| need.namespace == first.namespace);
            host.list_owners(cluster, first, first.namespace.as_deref().filter(|_| is_one_namespace))?;
        }
        for need in alike {
            if !(is_owner && cluster.has_owner_for(need)) {
                host.get(cluster, need)?;
            }
        }
    }
    Ok(())
}
