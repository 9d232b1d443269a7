//! How a host that cannot write keeps a subset within its cap.
//!
//! Each place in a capped subset has a pod name. When two requests pick the same place, the API server refuses the
//! second as a duplicate and the controller tries again, so the names do the reserving.

use crate::json::compare;
use crate::model::{Pod, WorkloadKind, hash};

/// The API server cuts `generateName` to this length too.
const LONGEST_PREFIX: usize = 58;
/// The most places that are considered. It is twice what a controller creates at once, and bounds the work for a huge cap.
pub(super) const MOST_CANDIDATES: i64 = 1000;

/// Whether we may choose the pod's name. Not for a Job, whose finished pods would keep their names and places for good.
pub(super) fn is_nameable(pod: &Pod<'_>) -> bool {
    let is_job = pod.metadata.controller().is_some_and(|owner| owner.workload_kind() == WorkloadKind::Job);
    pod.name().is_empty() && !pod.metadata.generate_name.is_empty() && !is_job
}

/// The places of a subset that a pod may be named for.
pub(super) struct Claim<'c> {
    pub subset: &'c str,
    pub places: i64,
    pub room: i64,
    /// Whether a place whose name is taken gets a second name. Two requests could then fill one place, so a subset with
    /// a cap has none.
    pub has_spares: bool,
}

/// A free place and its name, or `None` if terminating or failed pods still hold them all.
pub(super) fn claim(pod: &Pod<'_>, claim: &Claim<'_>, pods: &[Pod<'_>], request: &str) -> Option<(i64, String)> {
    let prefix: String = pod.metadata.generate_name.chars().take(LONGEST_PREFIX).collect();
    let owner = pod.metadata.controller().map_or("", |controller| &controller.uid);
    let named = |place: i64, parts: &[&str]| {
        let name = [&prefix, hash::suffix(parts).as_str()].concat();
        let holder = pods.binary_search_by(|pod| compare(pod.name(), &name)).ok().and_then(|index| pods.get(index));
        (place, name, holder)
    };
    let places = (0..claim.places).map(|place| {
        let number = place.to_string();
        let first = named(place, &[owner, claim.subset, &number]);
        if !claim.has_spares || first.2.is_some_and(Pod::is_active) {
            return first;
        }
        let spare = named(place, &[owner, claim.subset, &number, "spare"]);
        if first.2.is_some() || spare.2.is_some_and(Pod::is_active) { spare } else { first }
    });
    // The candidates are fixed before the taken names are dropped. Otherwise two requests with different lists of pods
    // could choose among different places, and together exceed the cap.
    let vacant = places.filter(|(.., holder)| !holder.is_some_and(Pod::is_active));
    let lowest = vacant.take(usize::try_from(claim.room.min(MOST_CANDIDATES)).ok()?);
    let mut free: Vec<_> =
        lowest.filter(|(.., holder)| holder.is_none()).map(|(place, name, _)| (place, name)).collect();
    let pick = hash::of(&[request]).checked_rem(free.len() as u64)?;
    Some(free.swap_remove(pick as usize))
}
