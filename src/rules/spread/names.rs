//! How a host that cannot write keeps a subset within its cap.
//!
//! Each place in a capped subset has a pod name. When two requests pick the same place, the API server refuses the
//! second as a duplicate and the controller tries again, so the names do the reserving.
//!
//! A terminating pod keeps its name, so the names change with each period of the clock. None is given out at the end of
//! a period, which lets the pods of one period show in every list before the next one counts them.

use crate::model::{Pod, SECOND, Time, WorkloadKind, hash};
use rustc_hash::{FxHashMap, FxHashSet};

/// The subset and the place of a pod, as in `zone-a/3`. Only a spread with a fill needs it, for its deletion costs.
pub(super) const PLACE: &str = "podballast.dev/place";
/// The most places that are considered. It is twice what a controller creates at once, and bounds the work for a huge cap.
pub(super) const MOST_CANDIDATES: i64 = 1000;

const PERIOD: i64 = 15 * SECOND;
/// Long enough for a pod to be stored and to show in every list, on clocks that differ.
const PAUSE: i64 = 5 * SECOND / 2;
/// The API server cuts `generateName` to this length too.
const LONGEST_PREFIX: usize = 58;

/// Whether we may choose the pod's name. Not for a Job, whose finished pods would keep their names and places for good.
pub(super) fn is_nameable(pod: &Pod<'_>) -> bool {
    let is_job = pod.metadata.controller().is_some_and(|owner| owner.workload_kind() == WorkloadKind::Job);
    pod.name().is_empty() && !pod.metadata.generate_name.is_empty() && !is_job
}

/// The places of a subset that a pod may be named for.
pub(super) struct Claim<'c> {
    pub subset: &'c str,
    /// The subset's index, and how many subsets the spread has.
    pub position: (usize, usize),
    pub places: i64,
    pub room: i64,
    /// Whether it matters which places the pods of earlier periods have. Otherwise they are only counted, in `room`.
    pub is_numbered: bool,
}

pub(super) enum Claimed {
    Place(i64, String),
    /// A place is vacant, but has no name to give before this time.
    Later(Time),
    Nothing,
}

pub(super) fn claim(pod: &Pod<'_>, claim: &Claim<'_>, pods: &[Pod<'_>], request: &str, now: Time) -> Claimed {
    let prefix: String = pod.metadata.generate_name.chars().take(LONGEST_PREFIX).collect();
    let owner = owner_of(pod);
    let period = now.0.div_euclid(PERIOD);
    let by_suffix: FxHashMap<&str, &Pod<'_>> =
        pods.iter().filter_map(|pod| Some((pod.name().strip_prefix(&prefix)?, pod))).collect();
    let holder = |suffix: &str| by_suffix.get(suffix).copied();

    let recorded: FxHashSet<i64> = pods
        .iter()
        .filter(|other| claim.is_numbered && other.is_active() && owner_of(other) == owner)
        .filter_map(|other| other.annotation(PLACE)?.strip_prefix(claim.subset)?.strip_prefix('/')?.parse().ok())
        .collect();
    // Version 0.2.0 recorded a place in the name alone, and had a second name for it.
    let is_held_by_name = |place: i64| {
        let parts = [owner, claim.subset, &place.to_string(), "spare"];
        let [first @ .., _] = &parts;
        [&first[..], &parts].iter().any(|parts| holder(&hash::suffix(parts)).is_some_and(Pod::is_active))
    };
    let places = (0..claim.places)
        .filter(|&place| !(claim.is_numbered && (recorded.contains(&place) || is_held_by_name(place))));

    let first_name = hash::of(&[owner, &period.to_string()]);
    let named = places.map(|place| (place, suffix(first_name, claim.position, place)));
    // The candidates are fixed before the taken names are dropped. Otherwise two requests with different lists of pods
    // could choose among different places, and together exceed the cap.
    let vacant = named.filter(|(_, suffix)| !holder(suffix).is_some_and(Pod::is_active));
    let mut candidates: Vec<_> = vacant.take(usize::try_from(claim.room.min(MOST_CANDIDATES)).unwrap_or(0)).collect();
    if candidates.is_empty() {
        return Claimed::Nothing;
    }
    candidates.retain(|(_, suffix)| holder(suffix).is_none());
    let next_period = Time((period + 1) * PERIOD);
    match hash::of(&[request]).checked_rem(candidates.len() as u64).filter(|_| now < next_period.plus(-PAUSE)) {
        Some(pick) => {
            let (place, suffix) = candidates.swap_remove(pick as usize);
            Claimed::Place(place, prefix + &suffix)
        }
        None => Claimed::Later(next_period),
    }
}

pub(super) fn owner_of<'p>(pod: &'p Pod<'_>) -> &'p str {
    pod.metadata.controller().map_or("", |controller| &controller.uid)
}

/// The places of all subsets step through the names from `first`, so no two get the same one.
fn suffix(first: u64, (subset, subsets): (usize, usize), place: i64) -> String {
    // The number of names is a power of 3, so a step that 3 does not divide reaches them all.
    const STEP: u64 = 8_868_113;
    let index = place as u64 * subsets as u64 + subset as u64;
    hash::spelled(first % hash::SUFFIXES + index % hash::SUFFIXES * STEP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_places_of_a_spread_have_one_name() {
        let names = (0..4).flat_map(|subset| (0..25_000).map(move |place| suffix(u64::MAX, (subset, 4), place)));
        assert_eq!(names.collect::<FxHashSet<_>>().len(), 100_000);
    }
}
