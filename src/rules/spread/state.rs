//! A spread's status, computed from its pods.

use super::adoption::Adoption;
use super::spec::{Placement, Spread, revision_of};
use crate::context::{Cluster, Lookup, Member, NamespacePods, both};
use crate::model::{
    CREATING_LIFE, DELETING_LIFE, Owner, Phase, Pod, SECOND, Settings, Sort, SpreadStatus, SubsetCondition,
    SubsetStatus, Time,
};
use std::collections::BTreeMap;

/// How long a subset stays marked unschedulable before it is tried again.
pub(super) const UNSCHEDULABLE_FOR: i64 = 300 * SECOND;

/// A pod of the spread.
#[derive(Debug, Clone)]
pub struct SpreadPod<'p> {
    pub member: Member<'p>,
    pub revision: &'p str,
    /// `None` for a pod that fits no subset.
    pub subset: Option<usize>,
    pub is_adopted: bool,
    /// It has been unschedulable for too long, so it is deleted to be made again elsewhere.
    pub is_stuck: bool,
    reserved_as: String,
}

#[derive(Debug, Clone)]
pub struct SpreadState<'p> {
    pub target: Option<&'p Owner<'p>>,
    pub caps: Vec<Option<i64>>,
    /// By revision, then subset, then name.
    pub pods: Vec<SpreadPod<'p>>,
    pub status: SpreadStatus,
    pub recheck_at: Option<Time>,
}

impl<'p> SpreadState<'p> {
    pub fn live<'a: 'p>(
        spread: &Spread<'_>,
        namespace_pods: &'p NamespacePods<'a>,
        settings: &Settings,
    ) -> Lookup<Self> {
        let cluster = namespace_pods.cluster;
        let stored = spread.stored_status()?.unwrap_or_default();
        let (target, now) = both(cluster.owner(namespace_pods.namespace, &spread.scope.target_ref), cluster.now())?;
        let members = target.map_or(Ok(Vec::new()), |target| namespace_pods.pods_of(target))?;
        let caps = spread.caps(cluster, settings)?;
        let mut pods = assign_subsets(spread, members, &caps, cluster, settings)?;

        let mut counter = Counter { spread, caps: &caps, now, recheck_at: None };
        pods.iter_mut().for_each(|spread_pod| spread_pod.is_stuck = counter.is_stuck(spread_pod));
        let mut status = SpreadStatus {
            observed_generation: spread.object.metadata.generation,
            subset_statuses: counter.count(&pods, &stored.subset_statuses),
            versioned_subset_statuses: BTreeMap::new(),
        };
        for pods in pods.chunk_by(|a, b| a.revision == b.revision) {
            let revision = pods.first().map_or("", |spread_pod| spread_pod.revision);
            let before = stored.versioned_subset_statuses.get(revision).map_or(&[][..], Vec::as_slice);
            status.versioned_subset_statuses.insert(revision.into(), counter.count(pods, before));
        }
        for (revision, before) in &stored.versioned_subset_statuses {
            if !status.versioned_subset_statuses.contains_key(revision) {
                let statuses = counter.count(&[], before);
                if !statuses.iter().all(SubsetStatus::is_blank) {
                    status.versioned_subset_statuses.insert(revision.clone(), statuses);
                }
            }
        }
        let recheck_at = counter.recheck_at;
        Ok(Self { target, caps, pods, status, recheck_at })
    }
}

/// The status that admission decides on: live if there are pods, else the stored one if it is current.
pub(super) fn status_for_admission(
    spread: &Spread<'_>,
    cluster: &Cluster<'_>,
    settings: &Settings,
) -> Lookup<SpreadStatus> {
    match NamespacePods::of(cluster, spread.object.namespace()) {
        Ok(namespace_pods) => Ok(SpreadState::live(spread, &namespace_pods, settings)?.status),
        Err(lacking) => {
            let stored = spread.stored_status()?.filter(|status| status.is_current(spread) && !settings.read_only);
            stored.ok_or_else(|| cluster.now().err().into_iter().fold(lacking, crate::context::LookupError::and))
        }
    }
}

/// Gives each pod its subset: the one that it names, or else the one that adopts it.
fn assign_subsets<'p>(
    spread: &Spread<'_>,
    members: Vec<Member<'p>>,
    caps: &[Option<i64>],
    cluster: &Cluster<'_>,
    settings: &Settings,
) -> Lookup<Vec<SpreadPod<'p>>> {
    let selector = &spread.scope.target_filter.selector;
    let mut pods = Vec::with_capacity(members.len());
    let mut unplaced = Vec::new();
    let mut taken = rustc_hash::FxHashMap::<(&str, Option<usize>), i64>::default();
    let (mut previous, mut placement) = (None, None);
    // A pod that is being replaced leaves its place to its replacement.
    let has_place = |pod: &Pod<'_>| selector.matches(&pod.metadata.labels) && !pod.is_surging();
    for member in members.into_iter().filter(|member| has_place(member.pod)) {
        // Pods that were read together share this text, which saves reading it again.
        let text = member.pod.annotation(Placement::ANNOTATION).map(std::ptr::from_ref);
        if text != previous {
            (previous, placement) =
                (text, Placement::of(member.pod).filter(|placed| placed.name == spread.object.name()));
        }
        if placement.is_none() && !member.pod.spec.node_name.is_empty() {
            unplaced.push(pods.len());
        }
        let subset = placement.as_ref().and_then(|placement| spread.subset_index(&placement.subset));
        let revision = revision_of(member.pod, settings);
        *taken.entry((revision, subset)).or_default() += 1;
        let reserved_as = placement.as_ref().map(|placement| placement.uid.clone()).unwrap_or_default();
        pods.push(SpreadPod { member, revision, subset, is_adopted: false, is_stuck: false, reserved_as });
    }
    if !unplaced.is_empty() {
        let (nodes, adoption) = (cluster.nodes()?, Adoption::new(spread)?);
        for index in unplaced {
            let Some(spread_pod) = pods.get_mut(index) else { continue };
            let Some(node) = nodes.named("", &spread_pod.member.pod.spec.node_name).first() else { continue };
            let has_room = |subset: usize| {
                let taken = taken.get(&(spread_pod.revision, Some(subset))).copied().unwrap_or(0);
                caps.get(subset).copied().flatten().is_none_or(|cap| taken < cap)
            };
            spread_pod.subset = adoption.subset_for(spread_pod.member.pod, node, has_room)?;
            spread_pod.is_adopted = spread_pod.subset.is_some();
            *taken.entry((spread_pod.revision, spread_pod.subset)).or_default() += 1;
        }
    }
    pods.arrange_by(|a, b| (a.revision, a.subset).cmp(&(b.revision, b.subset)));
    Ok(pods)
}

struct Counter<'c> {
    spread: &'c Spread<'c>,
    caps: &'c [Option<i64>],
    now: Time,
    recheck_at: Option<Time>,
}

impl Counter<'_> {
    /// Whether `deadline` is still ahead. If it is, the answer changes then.
    fn awaits(&mut self, deadline: Time) -> bool {
        let is_ahead = self.now < deadline;
        self.recheck_at = Time::earliest(self.recheck_at, is_ahead.then(|| deadline.ceil()));
        is_ahead
    }

    /// The last subset takes whatever the others cannot, so nothing there is ever stuck.
    fn is_stuck(&mut self, spread_pod: &SpreadPod<'_>) -> bool {
        let pod: &Pod<'_> = spread_pod.member.pod;
        let Some(wait) = self.spread.reschedule_after() else { return false };
        spread_pod.subset.is_some_and(|subset| subset + 1 < self.spread.subsets.len())
            && pod.status.phase == Phase::Pending
            && !pod.is_terminating()
            && pod.spec.node_name.is_empty()
            && pod.condition("PodScheduled").is_some_and(|c| c.status == "False" && c.reason == "Unschedulable")
            && !self.awaits(pod.metadata.creation_timestamp.unwrap_or_default().plus(wait))
    }

    fn count(&mut self, pods: &[SpreadPod<'_>], before: &[SubsetStatus]) -> Vec<SubsetStatus> {
        let mut statuses = empty_subset_statuses(self.spread, self.caps);
        let nothing = SubsetStatus::default();
        let mut by_subset = vec![(&nothing, Vec::new()); statuses.len()];
        for stored in before.iter().rev() {
            let own = self.spread.subset_index(&stored.name).and_then(|index| by_subset.get_mut(index));
            own.into_iter().for_each(|(before, _)| *before = stored);
        }
        for spread_pod in pods {
            let own = spread_pod.subset.and_then(|index| by_subset.get_mut(index));
            own.into_iter().for_each(|(_, pods)| pods.push(spread_pod));
        }
        for (index, ((status, cap), (before, pods))) in statuses.iter_mut().zip(self.caps).zip(by_subset).enumerate() {
            let mut unseen = before.creating_pods.clone();
            let mut has_stuck_pods = false;
            for spread_pod in pods {
                let pod = spread_pod.member.pod;
                unseen.remove(pod.name());
                unseen.remove(&spread_pod.reserved_as);
                has_stuck_pods |= spread_pod.is_stuck;
                status.replicas += i32::from(pod.is_active());
                if let Some(since) = before.deleting_pods.get(pod.name()).filter(|_| pod.is_active())
                    && self.awaits(since.plus(DELETING_LIFE))
                {
                    status.deleting_pods.insert(pod.name().into(), *since);
                }
            }
            for (pod, since) in unseen {
                // A pod that was deleted before any list showed it: the two entries cancel, and go together.
                let deleted = before.deleting_pods.get(&pod).filter(|deleted| **deleted >= since);
                if self.awaits(deleted.map_or(since.plus(CREATING_LIFE), |deleted| deleted.plus(DELETING_LIFE))) {
                    status.deleting_pods.extend(deleted.map(|deleted| (pod.clone(), *deleted)));
                    status.creating_pods.insert(pod, since);
                }
            }
            status.missing_replicas = status.room(*cap);
            if self.spread.reschedule_after().is_some() {
                status.conditions.push(self.condition(index, has_stuck_pods, before));
            }
        }
        statuses
    }

    fn condition(&mut self, index: usize, has_stuck_pods: bool, before: &SubsetStatus) -> SubsetCondition {
        let marked_at = before.schedulable().and_then(|condition| condition.last_transition_time).unwrap_or_default();
        let stays_marked = has_stuck_pods
            || (before.is_unschedulable()
                && index + 1 < self.spread.subsets.len()
                && self.awaits(marked_at.plus(UNSCHEDULABLE_FOR)));
        let fresh = SubsetCondition::schedulable(!stays_marked, self.now);
        before.schedulable().filter(|condition| condition.status == fresh.status).cloned().unwrap_or(fresh)
    }
}

impl SpreadStatus {
    /// Whether it was computed from the spread as it is now.
    pub(super) fn is_current(&self, spread: &Spread<'_>) -> bool {
        let fits =
            |statuses: &Vec<SubsetStatus>| statuses.iter().map(|s| &s.name).eq(spread.subsets.iter().map(|s| &s.name));
        self.observed_generation == spread.object.metadata.generation
            && *self != Self::default()
            && self.versioned_subset_statuses.values().all(|statuses| statuses.is_empty() || fits(statuses))
    }
}

/// The subset statuses of a revision that has no pod yet.
pub(super) fn empty_subset_statuses(spread: &Spread<'_>, caps: &[Option<i64>]) -> Vec<SubsetStatus> {
    let blank = |(subset, cap): (&super::subset::Subset<'_>, &Option<i64>)| SubsetStatus {
        name: subset.name.clone(),
        missing_replicas: SubsetStatus::default().room(*cap),
        ..SubsetStatus::default()
    };
    spread.subsets.iter().zip(caps).map(blank).collect()
}
