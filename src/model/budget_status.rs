//! A budget's status, and the reservations in it.

use super::{Operation, SECOND, Time};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const DISRUPTED_LIFE: i64 = 20 * SECOND;
const UNAVAILABLE_LIFE: i64 = 10 * SECOND;
const FOR_REMOVAL: &str = "reserved for removal";
const FOR_AN_UPDATE: &str = "reserved for an update";
pub(crate) const MAX_RESERVATIONS: usize = 2000;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    /// The generation that these numbers were counted for.
    pub observed_generation: i64,
    /// Pods whose removal was allowed but may not show yet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub disrupted_pods: BTreeMap<String, Time>,
    /// Pods whose update was allowed but may not show yet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unavailable_pods: BTreeMap<String, Time>,
    /// How many more pods may be disrupted now.
    pub unavailable_allowed: i32,
    /// The pods that are ready, and not being updated or removed.
    pub current_available: i32,
    /// How many pods must stay available.
    pub desired_available: i32,
    /// How many pods the workloads should have.
    pub total_replicas: i32,
}

impl BudgetStatus {
    fn reservations_and_lives(&mut self) -> [(&mut BTreeMap<String, Time>, i64); 2] {
        [(&mut self.disrupted_pods, DISRUPTED_LIFE), (&mut self.unavailable_pods, UNAVAILABLE_LIFE)]
    }

    pub fn reservation_count(&self) -> usize {
        self.disrupted_pods.len() + self.unavailable_pods.len()
    }

    /// What the pod is reserved for, in words.
    pub fn reservation(&self, pod: &str) -> Option<&'static str> {
        if self.disrupted_pods.contains_key(pod) {
            Some(FOR_REMOVAL)
        } else {
            self.unavailable_pods.contains_key(pod).then_some(FOR_AN_UPDATE)
        }
    }

    /// Each reserved pod, and what it is reserved for.
    pub fn reservations(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let updating = self.unavailable_pods.keys().filter(|name| !self.disrupted_pods.contains_key(*name));
        let leaving = self.disrupted_pods.keys().map(|name| (name.as_str(), FOR_REMOVAL));
        leaving.chain(updating.map(|name| (name.as_str(), FOR_AN_UPDATE)))
    }

    pub fn reserved_pods(&self) -> impl Iterator<Item = &str> {
        self.reservations().map(|(pod, _)| pod)
    }

    pub fn reserve(&mut self, pod: &str, operation: Operation, now: Time) {
        let reserved = if operation.removes_pod() { &mut self.disrupted_pods } else { &mut self.unavailable_pods };
        reserved.insert(pod.into(), now.floor());
    }

    /// Restarts the pod's reservation if it is past half its life, so that it outlasts the retry. True if it did.
    pub fn renew(&mut self, pod: &str, now: Time) -> bool {
        let mut both = self.reservations_and_lives();
        let is_young = |since: &Time, life: i64| now <= since.plus(life / 2);
        if both.iter().any(|(reserved, life)| reserved.get(pod).is_some_and(|since| is_young(since, *life))) {
            return false;
        }
        both.iter_mut().filter_map(|(reserved, _)| reserved.get_mut(pod)).for_each(|since| *since = now.floor());
        true
    }

    /// Drops the reservations that have expired, and those of pods that are no longer active.
    pub fn prune(&mut self, now: Time, is_active: impl Fn(&str) -> bool) {
        for (reserved, life) in self.reservations_and_lives() {
            reserved.retain(|pod, since| now < since.plus(life) && is_active(pod));
        }
    }

    /// Adds a group's counts and reservations.
    pub(crate) fn add(&mut self, group: &Self) {
        self.current_available = self.current_available.saturating_add(group.current_available);
        self.desired_available = self.desired_available.saturating_add(group.desired_available);
        self.total_replicas = self.total_replicas.saturating_add(group.total_replicas);
        self.disrupted_pods.extend(group.disrupted_pods.clone());
        self.unavailable_pods.extend(group.unavailable_pods.clone());
    }

    /// Takes over what `other` has reserved for the pod. True if that is anything.
    pub(crate) fn copy_reservation(&mut self, pod: &str, other: &Self) -> bool {
        for ((reserved, _), theirs) in
            self.reservations_and_lives().into_iter().zip([&other.disrupted_pods, &other.unavailable_pods])
        {
            reserved.extend(theirs.get(pod).map(|since| (pod.into(), *since)));
        }
        self.reservation(pod).is_some()
    }

    pub(crate) fn keep_reservations(&mut self, mut stored: Self, now: Time) {
        stored.prune(now, |pod| self.reservation(pod).is_none());
        self.disrupted_pods.extend(stored.disrupted_pods);
        self.unavailable_pods.extend(stored.unavailable_pods);
    }

    pub fn next_expiry(&self) -> Option<Time> {
        let first =
            |reserved: &BTreeMap<String, Time>, life| reserved.values().min().map(|since| since.plus(life).ceil());
        Time::earliest(first(&self.disrupted_pods, DISRUPTED_LIFE), first(&self.unavailable_pods, UNAVAILABLE_LIFE))
    }
}
