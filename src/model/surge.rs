//! What a pod carries while its replacement is started ahead of its eviction. No other record of that is kept.

use super::{Pod, Time};
use crate::json;
use serde::{Deserialize, Serialize};

/// `"true"` on a budget turns the option on. As a label, it finds the pods that have one of the annotations below.
pub const SURGE: &str = "podballast.dev/surge";
/// When an eviction asked for a replacement. Admission writes only this, so it can never overwrite the controller's record.
pub const REQUESTED: &str = "podballast.dev/surge-requested";
pub const STARTED: &str = "podballast.dev/surge-started";

/// The value of [`STARTED`]. One that cannot be read has run out of time.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Started {
    pub since: Time,
    /// The workload's replicas at that time.
    pub replicas: Option<i64>,
    /// The ReplicaSet that had the pod. It is empty for a CloneSet's pod, which keeps its controller.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub replica_set: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
}

impl Pod<'_> {
    /// Whether its replacement has been asked for or started.
    pub fn is_surging(&self) -> bool {
        self.annotation(REQUESTED).is_some() || self.annotation(STARTED).is_some()
    }

    pub fn surge_started(&self) -> Option<Started> {
        self.annotation(STARTED).map(|text| json::read(text).unwrap_or_default())
    }
}
