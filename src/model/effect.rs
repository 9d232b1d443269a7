//! The writes that a host must make.

use super::{BudgetStatus, Object, Pod, Time};
use crate::Error;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Effect {
    /// Replace the status, on condition of `target.resourceVersion`.
    SetStatus { target: Target, status: Status },
    /// Merge these annotations and labels; a null removes its key.
    Annotate {
        target: Target,
        annotations: BTreeMap<String, Option<String>>,
        #[serde(skip_serializing_if = "BTreeMap::is_empty", default)]
        labels: BTreeMap<String, Option<String>>,
    },
    /// Delete, on condition of `target.uid`.
    Delete { target: Target },
    /// Create an Eviction, on condition of `target.uid`.
    Evict { target: Target },
    /// In one write, on condition of `target.resourceVersion`: replace the owner reference whose uid is `from` with a
    /// controller reference to `to`, and merge these annotations and labels.
    SetController {
        target: Target,
        from: String,
        to: Box<Target>,
        annotations: BTreeMap<String, Option<String>>,
        labels: BTreeMap<String, Option<String>>,
    },
}

impl Effect {
    pub fn target(&self) -> &Target {
        let (Self::SetStatus { target, .. }
        | Self::Annotate { target, .. }
        | Self::Delete { target }
        | Self::Evict { target }
        | Self::SetController { target, .. }) = self;
        target
    }
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Status {
    Budget(BudgetStatus),
    Disruption(crate::model::PdbStatus),
    Spread(crate::model::SpreadStatus),
    /// A PodDisruptionBudget's, to be written. It keeps every field that Kubernetes stored, such as `conditions`.
    #[cfg_attr(feature = "schema", schemars(skip))]
    WholePdb(serde_json::Map<String, serde_json::Value>),
}

impl Status {
    /// Puts back the unexpired reservations of `stored` that a fresh list of pods has ended. A replica whose cache
    /// lags behind that list would otherwise see neither the reservation nor its outcome, and free it again.
    pub fn keep_reservations(&mut self, stored: &Object<'_>, now: Time) -> Result<(), Error> {
        match self {
            Self::Budget(status) => status.keep_reservations(stored.status.read("status")?, now),
            Self::Spread(status) => status.keep_reservations(stored.status.read("status")?, now),
            Self::Disruption(_) | Self::WholePdb(_) => {}
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty", default)]
    pub uid: String,
    #[serde(skip_serializing_if = "String::is_empty", default)]
    pub resource_version: String,
}

impl Target {
    pub fn of<Spec, Status>(object: &Object<'_, Spec, Status>) -> Self {
        Self {
            api_version: object.api_version.to_string(),
            kind: object.kind.to_string(),
            namespace: object.namespace().into(),
            name: object.name().into(),
            uid: object.metadata.uid.to_string(),
            resource_version: object.metadata.resource_version.to_string(),
        }
    }

    /// Pods in a typed list carry no kind.
    pub fn pod(pod: &Pod<'_>) -> Self {
        Self { api_version: "v1".into(), kind: "Pod".into(), ..Self::of(pod) }
    }
}
