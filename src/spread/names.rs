//! How a host that cannot write keeps a subset within its cap.
//!
//! Each place in a capped subset has a pod name. When two requests pick the same place, the API server refuses the
//! second as a duplicate and the controller tries again, so the names do the reserving.

use crate::hash;
use crate::json::compare;
use crate::objects::{Pod, WorkloadKind};

/// The API server cuts `generateName` to this length too.
const LONGEST_PREFIX: usize = 58;
/// Twice what a controller creates at once, so that a huge cap costs no more than a large one.
const MOST_CANDIDATES: usize = 1000;

/// Whether we may choose the pod's name. A Job's finished pods would hold theirs, and so their places, for good.
pub(super) fn is_nameable(pod: &Pod<'_>) -> bool {
    let is_job = pod.metadata.controller().is_some_and(|owner| owner.workload_kind() == WorkloadKind::Job);
    pod.name().is_empty() && !pod.metadata.generate_name.is_empty() && !is_job
}

/// The name of a free place, or `None` if terminating or failed pods still hold them all.
pub(super) fn claim(
    pod: &Pod<'_>,
    subset: &str,
    cap: i64,
    room: i32,
    pods: &[Pod<'_>],
    request: &str,
) -> Option<String> {
    let prefix: String = pod.metadata.generate_name.chars().take(LONGEST_PREFIX).collect();
    let owner = pod.metadata.controller().map_or("", |controller| &controller.uid);
    let places = (0..cap).map(|place| {
        let name = [&prefix, hash::suffix(&[owner, subset, &place.to_string()]).as_str()].concat();
        let holder = pods.binary_search_by(|pod| compare(pod.name(), &name)).ok().and_then(|index| pods.get(index));
        (name, holder)
    });
    // Held names are dropped only after the cut. Skipping past them would let two requests disagree on the places.
    let vacant = places.filter(|(_, holder)| !holder.is_some_and(Pod::is_active));
    let lowest = vacant.take(usize::try_from(room).ok()?.min(MOST_CANDIDATES));
    let mut free: Vec<String> = lowest.filter(|(_, holder)| holder.is_none()).map(|(name, _)| name).collect();
    let pick = hash::of(&[request]).checked_rem(free.len() as u64)?;
    Some(free.swap_remove(pick as usize))
}
