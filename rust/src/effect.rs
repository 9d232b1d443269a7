//! The writes that a host must make, and the statuses that they store. Times are in RFC 3339, as Kubernetes stores them.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A write. It is not `non_exhaustive`, since a host that passed over a new kind of write would be unsafe.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Effect {
    /// Replace the status, on condition of the target's resource version. After a conflict, start a new call.
    SetStatus {
        /// The budget or spread.
        target: Target,
        /// Serialize it as the object's `status`.
        status: Status,
    },
    /// Merge annotations and labels. `None` removes its key.
    Annotate {
        /// The pod.
        target: Target,
        /// Changes to `metadata.annotations`.
        annotations: BTreeMap<String, Option<String>>,
        /// Changes to `metadata.labels`.
        #[serde(default)]
        labels: BTreeMap<String, Option<String>>,
    },
    /// Delete, on condition of the target's uid.
    Delete {
        /// The pod.
        target: Target,
    },
    /// Create an Eviction, on condition of the target's uid. Only a budget with `podballast.dev/surge` calls for it.
    Evict {
        /// The pod.
        target: Target,
    },
    /// Give a pod another controller, and merge annotations and labels, in one write and on condition of the target's
    /// resource version. Only a budget with `podballast.dev/surge` calls for it.
    SetController {
        /// The pod.
        target: Target,
        /// The uid of the owner reference to remove.
        from: String,
        /// The new controller.
        to: Box<Target>,
        /// Changes to `metadata.annotations`.
        annotations: BTreeMap<String, Option<String>>,
        /// Changes to `metadata.labels`.
        labels: BTreeMap<String, Option<String>>,
    },
}

/// The status of a budget or spread.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Status {
    /// A PodUnavailableBudget's.
    Budget(BudgetStatus),
    /// A PodDisruptionBudget's. It is written only to reserve a slot for a deletion.
    Pdb(PdbStatus),
    /// A WorkloadSpread's.
    Spread(SpreadStatus),
}

records! {
    /// The object that an effect changes.
    pub struct Target {
        /// The version in which the object was read.
        pub api_version: String,
        /// Its kind.
        pub kind: String,
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// Its uid, if it had one.
        pub uid: Option<String>,
        /// The resource version that the effect was computed from, if it had one.
        pub resource_version: Option<String>,
    }

    /// A PodUnavailableBudget's status.
    pub struct BudgetStatus {
        /// The generation of the spec that was counted.
        pub observed_generation: i64,
        /// Pods whose removal was allowed but may not show yet, and since when.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub disrupted_pods: BTreeMap<String, String>,
        /// Pods whose update was allowed but may not show yet, and since when.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub unavailable_pods: BTreeMap<String, String>,
        /// How many more pods may be disrupted.
        pub unavailable_allowed: i32,
        /// How many are available.
        pub current_available: i32,
        /// How many must be.
        pub desired_available: i32,
        /// How many there should be.
        pub total_replicas: i32,
    }

    /// A PodDisruptionBudget's status.
    pub struct PdbStatus {
        /// The generation of the spec that was counted.
        pub observed_generation: i64,
        /// Pods whose eviction was allowed but may not show yet, and since when.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub disrupted_pods: BTreeMap<String, String>,
        /// How many more pods may be evicted.
        pub disruptions_allowed: i32,
        /// How many are healthy.
        pub current_healthy: i32,
        /// How many must be.
        pub desired_healthy: i32,
        /// How many there should be.
        pub expected_pods: i32,
        /// In an effect, the other fields of the stored status, such as `conditions`, which the write must keep.
        #[serde(flatten)]
        pub other: serde_json::Map<String, serde_json::Value>,
    }

    /// A WorkloadSpread's status.
    pub struct SpreadStatus {
        /// The generation of the spec that was counted.
        pub observed_generation: i64,
        /// The pods of all revisions together.
        pub subset_statuses: Vec<SubsetStatus>,
        /// Caps and reservations apply here, per revision.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub versioned_subset_statuses: BTreeMap<String, Vec<SubsetStatus>>,
    }

    /// The places that one subset has filled, reserved and freed.
    pub struct SubsetStatus {
        /// The subset's name.
        pub name: String,
        /// How many pods it has.
        pub replicas: i32,
        /// Under an adaptive strategy, whether its pods can be scheduled.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub conditions: Vec<SubsetCondition>,
        /// The free places; -1 without a cap.
        pub missing_replicas: i32,
        /// Pods that were placed here but may not show yet, and since when.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub creating_pods: BTreeMap<String, String>,
        /// Pods whose removal was admitted but may not show yet, and since when.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub deleting_pods: BTreeMap<String, String>,
    }

    /// A condition of a subset.
    pub struct SubsetCondition {
        /// `Schedulable`.
        pub r#type: String,
        /// `True` or `False`.
        pub status: String,
        /// When `status` last changed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub last_transition_time: Option<String>,
        /// Why, in one word.
        pub reason: String,
        /// Why, for people. It may be empty.
        pub message: String,
    }
}
