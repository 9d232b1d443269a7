//! How far a budget's stored status may be spent.
//!
//! The status is only as new as the leader's view of the pods, and a leader can be dead or have a silent watch. So each
//! replica counts a budget from a fresh list before it gives a verdict, and for the next few seconds spends the status
//! only as far as that count allows.

use super::Entry;
use super::reads::is_recent;
use crate::context::{Lookup, NamespacePods};
use crate::json;
use crate::model::{BudgetStatus, Pod, Time};
use crate::rules::budget::{Budget, BudgetCount};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A budget, counted from pods that were listed after it was read.
pub(super) struct Recount {
    /// When the pods were asked for.
    at: Time,
    budget: Entry,
    status: BudgetStatus,
    status_json: String,
    /// The `resourceVersion` of each pod that was counted.
    pod_versions: BTreeMap<String, u64>,
}

fn version_of(pod: &Pod<'_>) -> u64 {
    pod.metadata.resource_version.parse().unwrap_or(0)
}

impl Recount {
    pub fn new(entry: &Entry, budget: &Budget<'_>, pods: &NamespacePods<'_>, at: Time) -> Lookup<Self> {
        let BudgetCount { mut status, states } = BudgetCount::count(budget, pods)?;
        status.keep_reservations(budget.stored_status()?.unwrap_or_default(), pods.cluster.now()?);
        let counted = states.iter().filter_map(|state| state.pod_counts.as_deref()).flat_map(|counts| &counts.pods);
        let pod_versions = counted.map(|pod| (pod.name().into(), version_of(pod))).collect();
        Ok(Self { at, budget: entry.clone(), status_json: json::write(&status), status, pod_versions })
    }

    /// `stored`, with no number more generous than this count, less what has been reserved since.
    fn limit(&self, stored: &BudgetStatus) -> BudgetStatus {
        let counted = &self.status;
        let reserved_since = stored.reserved_pods().filter(|pod| counted.reservation(pod).is_none()).count() as i32;
        BudgetStatus {
            unavailable_allowed: stored.unavailable_allowed.min(counted.unavailable_allowed - reserved_since).max(0),
            current_available: stored.current_available.min(counted.current_available),
            desired_available: stored.desired_available.max(counted.desired_available),
            total_replicas: stored.total_replicas.max(counted.total_replicas),
            ..stored.clone()
        }
    }
}

/// The recent counts of one namespace, by the budget's name.
#[derive(Clone, Default)]
pub struct Recounts(BTreeMap<String, Arc<Recount>>);

impl Recounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn insert(&mut self, recount: Recount) {
        self.0.insert(recount.budget.name().into(), recount.into());
    }

    pub(super) fn extend(&mut self, newer: &Self) {
        self.0.extend(newer.0.clone());
    }

    pub(super) fn expire(&mut self, now: Time) {
        self.0.retain(|_, recount| is_recent(recount.at, now));
    }

    fn of(&self, budget: &Entry, now: Time) -> Option<&Recount> {
        let recount = self.0.get(budget.name())?;
        (is_recent(recount.at, now) && recount.budget.has_same_spec(budget)).then_some(recount)
    }

    pub(super) fn has(&self, budget: &Entry, now: Time) -> bool {
        self.of(budget, now).is_some()
    }

    /// The status that may be spent, as JSON. `None` if the budget must be counted again.
    ///
    /// A stored status that is more generous than the count may be stale, or may be newer. Only another count can tell,
    /// unless the requests that have waited since `waiting_since` have had one.
    pub(super) fn spendable<'a>(&'a self, budget: &'a Entry, waiting_since: Time, now: Time) -> Option<Cow<'a, str>> {
        let (recount, object) = (self.of(budget, now)?, budget.object()?);
        if budget.version <= recount.budget.version {
            return (budget.version == recount.budget.version).then_some(Cow::Borrowed(&recount.status_json));
        }
        let stored: BudgetStatus = object.status.read("status").ok()?;
        match recount.limit(&stored) {
            _ if stored.observed_generation != object.metadata.generation => None,
            limited if limited == stored => Some(Cow::Borrowed(object.status.0)),
            limited => (recount.at >= waiting_since).then(|| Cow::Owned(json::write(&limited))),
        }
    }

    /// Whether a recent list shows that this cached copy of a pod is not out of date.
    pub(super) fn confirms(&self, pod: &Pod<'_>, now: Time) -> bool {
        let recent = self.0.values().filter(|recount| is_recent(recount.at, now));
        recent.filter_map(|recount| recount.pod_versions.get(pod.name())).max().is_some_and(|v| *v <= version_of(pod))
    }
}
