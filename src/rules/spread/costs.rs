//! What `reconcile` does to a spread's pods: adopts them, deletes the stuck, and steers scale-down by deletion cost.

use super::spec::{Placement, Spread};
use super::state::{SpreadPod, SpreadState};
use super::subset::subset_path;
use crate::Error;
use crate::json::{self, equivalent};
use crate::model::{DELETION_COST, DeletionRank, Effect, Owner, Pod, Settings, Sort, Target, WorkloadKind, short_hash};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

const STEP: i64 = 100;
/// In an even spread, each further pod costs one less.
const FIRST_EVEN_COST: i64 = 1_000_000_000;
const KEEP_METADATA: &str = "workloadspread.kruise.io/ignore-patch-existing-pods-metadata";

/// The cost of a pod within its subset's cap. Earlier subsets cost more, so they empty last.
fn cost_within_cap(rank: usize, subsets: usize) -> i64 {
    STEP * subsets.saturating_sub(rank) as i64
}

fn cost_over_cap(rank: usize) -> i64 {
    -STEP * (rank as i64 + 1)
}

/// The deletion costs of a spread's places. They do not depend on the workload's size, so scaling rewrites none.
pub(super) struct PlaceCosts<'s> {
    spread: &'s Spread<'s>,
    caps: &'s [Option<i64>],
    /// The rest of an even fill, with the position of each place in it.
    sequence: Option<Box<dyn Iterator<Item = (i64, usize)> + 's>>,
    /// For each subset, the positions of its places, as far as the fill has been followed.
    positions: Vec<Vec<i64>>,
    followed: i64,
}

impl<'s> PlaceCosts<'s> {
    pub fn new(spread: &'s Spread<'s>, caps: &'s [Option<i64>]) -> Self {
        let even = spread.fill.as_ref().filter(|fill| fill.weights.is_some());
        let sequence = even.map(|fill| Box::new((0_i64..).zip(fill.sequence(caps, &|_| true))) as _);
        Self { spread, caps, sequence, positions: vec![Vec::new(); caps.len()], followed: 0 }
    }

    /// Where in the even fill the subset's place comes, if that is before `end`.
    fn position(&mut self, subset: usize, place: usize, end: i64) -> Option<i64> {
        while self.positions.get(subset)?.len() <= place && self.followed < end {
            let (position, owner) = self.sequence.as_mut()?.next()?;
            self.positions.get_mut(owner)?.push(position);
            self.followed += 1;
        }
        self.positions.get(subset)?.get(place).copied().filter(|position| *position < end)
    }

    /// The costs of a subset's first `count` places.
    pub fn first(&mut self, subset: usize, rank: usize, count: usize) -> Vec<i64> {
        let (subsets, cap) = (self.spread.subsets.len(), self.caps.get(subset).copied().flatten().unwrap_or(i64::MAX));
        // A share of 1%, or an equal share among more subsets than 100, has all of its places within this many.
        let end = subsets.max(100) as i64 * (count as i64 + 10);
        let cost = |place: usize| match place as i64 {
            number if number >= cap => cost_over_cap(rank),
            _ if self.sequence.is_some() => self.position(subset, place, end).map_or(1, |at| FIRST_EVEN_COST - at),
            number if number < self.spread.minimum(subset) => cost_within_cap(subset, 2 * subsets),
            _ => cost_within_cap(rank, subsets),
        };
        (0..count).map(cost).collect()
    }
}

/// Gives each pod one of the costs in `places`. A pod keeps the cost that it has, if that is among them. The other pods
/// get the remaining costs, the highest going to the pod that would be deleted last.
fn assign(pods: &[&Pod<'_>], mut places: Vec<i64>) -> Result<Vec<i64>, Error> {
    let ranked = pods.iter().enumerate().map(|(index, pod)| Ok((DeletionRank::of(pod)?, index)));
    let mut ranked = ranked.collect::<Result<Vec<_>, Error>>()?;
    ranked.arrange();
    let mut vacant = rustc_hash::FxHashMap::<u64, usize>::default();
    places.iter().for_each(|cost| *vacant.entry(*cost as u64).or_default() += 1);
    let mut take =
        |cost: &i64| vacant.get_mut(&(*cost as u64)).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    let (mut costs, mut unassigned) = (vec![0; pods.len()], Vec::new());
    for (_, index) in ranked.into_iter().rev() {
        let held = pods.get(index).and_then(|pod| pod.annotation(DELETION_COST)?.parse().ok()).filter(&mut take);
        match held.zip(costs.get_mut(index)) {
            Some((held, cost)) => *cost = held,
            None => unassigned.push(index),
        }
    }
    places.retain(take);
    for (index, place) in unassigned.into_iter().zip(places) {
        costs.get_mut(index).into_iter().for_each(|cost| *cost = place);
    }
    Ok(costs)
}

pub fn pod_effects(spread: &Spread<'_>, state: &SpreadState<'_>, settings: &Settings) -> Result<Vec<Effect>, Error> {
    let mut effects = Vec::new();
    let latest = latest_revisions(state, settings)?;
    let mut places = PlaceCosts::new(spread, &state.caps);
    for group in state.pods.chunk_by(|a, b| (a.revision, a.subset) == (b.revision, b.subset)) {
        let Some(first) = group.first() else { continue };
        let is_latest = latest.as_ref().is_none_or(|latest| latest.iter().any(|revision| revision == first.revision));
        let adoption = first.subset.filter(|_| group.iter().any(|spread_pod| spread_pod.is_adopted));
        let adoption = adoption.map(|subset| adoption_changes(spread, subset)).transpose()?.unwrap_or_default();
        for (spread_pod, cost) in group.iter().zip(costs(&mut places, group, is_latest)?) {
            let pod = spread_pod.member.pod;
            if spread_pod.is_stuck {
                effects.push(Effect::Delete { target: Target::pod(pod) });
                continue;
            }
            let cost = cost.map(|cost| cost.to_string());
            if !spread_pod.is_adopted && (cost.is_none() || pod.annotation(DELETION_COST) == cost.as_deref()) {
                continue;
            }
            let Changes { mut annotations, mut labels } =
                if spread_pod.is_adopted { adoption.clone() } else { Changes::default() };
            annotations.extend(cost.map(|cost| (DELETION_COST.to_owned(), Some(cost))));
            annotations.retain(|key, value| pod.annotation(key) != value.as_deref());
            labels.retain(|key, value| pod.label(key) != value.as_deref());
            effects.push(Effect::Annotate { target: Target::pod(pod), annotations, labels });
        }
    }
    Ok(effects)
}

/// The cost of each pod of one revision in one subset.
fn costs(places: &mut PlaceCosts<'_>, group: &[SpreadPod<'_>], is_latest: bool) -> Result<Vec<Option<i64>>, Error> {
    let (spread, count) = (places.spread, places.spread.subsets.len());
    let subset = group.first().and_then(|spread_pod| spread_pod.subset);
    // An old revision empties from the first subset, which makes room there for the new one.
    let rank = subset.map_or(count, |subset| if is_latest { subset } else { count - 1 - subset });
    let cap = subset.map_or(Some(0), |subset| places.caps.get(subset).copied().flatten());
    let has_cost = |spread_pod: &SpreadPod<'_>| spread.steers_deletion() && spread_pod.member.pod.is_active();
    if let Some(subset) = subset.filter(|_| spread.fill.is_some()) {
        let pods: Vec<_> =
            group.iter().filter(|spread_pod| has_cost(spread_pod)).map(|spread_pod| spread_pod.member.pod).collect();
        let mut costs = assign(&pods, places.first(subset, rank, pods.len()))?.into_iter();
        return Ok(group.iter().map(|spread_pod| has_cost(spread_pod).then(|| costs.next()).flatten()).collect());
    }
    let mut costs: Vec<_> =
        group.iter().map(|spread_pod| has_cost(spread_pod).then(|| cost_within_cap(rank, count))).collect();

    let surplus = cap.and_then(|cap| costs.iter().flatten().count().checked_sub(cap.try_into().ok()?));
    if let Some(surplus @ 1..) = surplus {
        let active = group.iter().enumerate().filter(|(_, spread_pod)| has_cost(spread_pod));
        let ranked = active.map(|(index, spread_pod)| Ok((DeletionRank::of(spread_pod.member.pod)?, index)));
        let mut ranked = ranked.collect::<Result<Vec<_>, Error>>()?;
        ranked.arrange();
        for (_, index) in ranked.into_iter().take(surplus) {
            costs.get_mut(index).into_iter().for_each(|cost| *cost = Some(cost_over_cap(rank)));
        }
    }
    Ok(costs)
}

/// The revisions that the target is rolling towards; `None` if it has only one.
fn latest_revisions(state: &SpreadState<'_>, settings: &Settings) -> Result<Option<Vec<String>>, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct CloneSetStatus {
        update_revision: String,
    }
    let Some(target) = state.target else { return Ok(None) };
    match target.workload_kind() {
        WorkloadKind::CloneSet if settings.clone_set_revisions => {
            let CloneSetStatus { update_revision } = target.status_view()?;
            Ok((!update_revision.is_empty()).then(|| vec![short_hash(&update_revision).to_owned()]))
        }
        WorkloadKind::Deployment => {
            let revisions = state.pods.chunk_by(|a, b| a.revision == b.revision).filter_map(<[_]>::first);
            let sets = revisions
                .filter_map(|spread_pod| Some((spread_pod.revision, *spread_pod.member.chain.owners.first()?)));
            let wanted = template(target)?;
            let (mut by_template, mut by_number) = (Vec::new(), Vec::new());
            for (revision, replica_set) in sets {
                let number =
                    |owner: &Owner<'_>| owner.annotation("deployment.kubernetes.io/revision").map(str::to_owned);
                by_template.extend(equivalent(&template(replica_set)?, &wanted).then(|| revision.to_owned()));
                by_number.extend((number(replica_set) == number(target)).then(|| revision.to_owned()));
            }
            // A paused Deployment that was edited has no ReplicaSet with its template.
            Ok(Some(if by_template.is_empty() { by_number } else { by_template }))
        }
        _ => Ok(None),
    }
}

fn template(owner: &Owner<'_>) -> Result<Value, Error> {
    let mut template: Value = owner.spec.template.read("spec.template").map_err(|error| owner.locate(error))?;
    template.pointer_mut("/metadata/labels/pod-template-hash").map(Value::take);
    Ok(template)
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Changes {
    annotations: BTreeMap<String, Option<String>>,
    labels: BTreeMap<String, Option<String>>,
}

/// A running pod's spec cannot change, so an adopted one takes only the patch's metadata.
fn adoption_changes(spread: &Spread<'_>, index: usize) -> Result<Changes, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Patch {
        metadata: Changes,
    }
    let Some(subset) = spread.subsets.get(index) else { return Ok(Changes::default()) };
    let mut changes = Changes::default();
    if !spread.object.annotation(KEEP_METADATA).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        let patch = subset.patch.read::<Patch>("patch");
        changes = patch.map_err(|error| spread.object.locate(error.under(&subset_path(index))))?.metadata;
        changes.annotations.remove("$patch");
        changes.labels.remove("$patch");
    }
    let placement = Placement { name: spread.object.name().into(), subset: subset.name.clone(), uid: String::new() };
    changes.annotations.insert(Placement::ANNOTATION.into(), Some(json::write(&placement)));
    Ok(changes)
}
