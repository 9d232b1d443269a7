//! A spread's status: the places that each subset has filled, reserved and freed.

use super::{SECOND, Time};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(crate) const CREATING_LIFE: i64 = 30 * SECOND;
pub(crate) const DELETING_LIFE: i64 = 15 * SECOND;
/// `missingReplicas` of a subset without a cap.
pub(crate) const UNLIMITED: i32 = -1;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadStatus {
    /// The generation that these numbers were counted for.
    pub observed_generation: i64,
    /// The pods of all revisions together.
    pub subset_statuses: Vec<SubsetStatus>,
    /// Caps and reservations apply here, per revision.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub versioned_subset_statuses: BTreeMap<String, Vec<SubsetStatus>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct SubsetStatus {
    /// The subset's name.
    pub name: String,
    /// Its pods that are neither terminating nor finished.
    pub replicas: i32,
    /// Whether it is `Schedulable`, under the `Adaptive` strategy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<SubsetCondition>,
    /// The free places; -1 without a cap.
    pub missing_replicas: i32,
    /// Pods that were given a place but may not exist yet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub creating_pods: BTreeMap<String, Time>,
    /// Pods whose removal was allowed but may not show yet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub deleting_pods: BTreeMap<String, Time>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct SubsetCondition {
    /// Always `Schedulable`.
    pub r#type: String,
    /// `False` while new pods pass over the subset.
    pub status: String,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// `Sufficient` or `PodUnschedulable`.
    pub reason: String,
    /// Further detail, if there is any.
    pub message: String,
}

impl SubsetCondition {
    pub(crate) fn schedulable(is_schedulable: bool, now: Time) -> Self {
        let (status, reason) = if is_schedulable { ("True", "Sufficient") } else { ("False", "PodUnschedulable") };
        Self {
            r#type: "Schedulable".into(),
            status: status.into(),
            last_transition_time: Some(now.floor()),
            reason: reason.into(),
            message: String::new(),
        }
    }
}

impl SubsetStatus {
    pub(crate) fn schedulable(&self) -> Option<&SubsetCondition> {
        self.conditions.iter().find(|condition| condition.r#type == "Schedulable")
    }

    pub fn is_unschedulable(&self) -> bool {
        self.schedulable().is_some_and(|condition| condition.status == "False")
    }

    /// The free places under `cap`, by this status's own counts.
    pub(crate) fn room(&self, cap: Option<i64>) -> i32 {
        cap.map_or(UNLIMITED, |cap| (cap - self.taken()).max(0).try_into().unwrap_or(i32::MAX))
    }

    pub(crate) fn taken(&self) -> i64 {
        (i64::from(self.replicas) + self.creating_pods.len() as i64 - self.deleting_pods.len() as i64).max(0)
    }

    /// Whether it is the same as the status of a subset that never had a pod.
    pub(crate) fn is_blank(&self) -> bool {
        self.replicas == 0 && self.creating_pods.is_empty() && self.deleting_pods.is_empty() && !self.is_unschedulable()
    }
}

impl SpreadStatus {
    pub(crate) fn keep_reservations(&mut self, stored: Self, now: Time) {
        for (revision, before) in stored.versioned_subset_statuses {
            for subset_status in self.versioned_subset_statuses.get_mut(&revision).into_iter().flatten() {
                let reserved =
                    before.iter().filter(|before| before.name == subset_status.name).flat_map(|b| &b.creating_pods);
                for (pod, since) in reserved.filter(|(_, since)| now < since.plus(CREATING_LIFE)) {
                    subset_status.creating_pods.entry(pod.clone()).or_insert(*since);
                }
            }
        }
    }
}
