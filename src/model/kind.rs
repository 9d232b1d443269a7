//! References between objects, which match by group, kind and name, never by version.

use serde::{Deserialize, Serialize};

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Names an object in a known namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    /// Such as `apps/v1`. Only the group has to match.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// The object's name, in the same namespace.
    pub name: String,
}

impl Reference {
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), name: name.into() }
    }

    pub(super) fn is(&self, api_version: &str, kind: &str, name: &str) -> bool {
        self.name == name && self.kind == kind && group_of(&self.api_version) == group_of(api_version)
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.is(&other.api_version, &other.kind, &other.name)
    }

    pub fn workload_kind(&self) -> WorkloadKind {
        WorkloadKind::of(&self.api_version, &self.kind)
    }

    /// Whether this can be an instance of a CustomResourceDefinition, whose group always has a dot. A kind in
    /// Kubernetes' own groups that is no workload, such as a misspelt `Deploymnet`, selects no pod.
    pub fn is_custom(&self) -> bool {
        self.workload_kind() == WorkloadKind::Custom && group_of(&self.api_version).contains('.')
    }

    /// What keeps this from being a reference, if anything.
    pub fn error(&self) -> Option<&'static str> {
        if self.api_version.is_empty() || self.kind.is_empty() || self.name.is_empty() {
            Some("needs an apiVersion, a kind and a name")
        } else if self.api_version.matches('/').count() > 1 {
            Some("its apiVersion must be `group/version` or `version`")
        } else {
            None
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&super::title(&self.kind, "", &self.name))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkloadKind {
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    AdvancedStatefulSet,
    CloneSet,
    DaemonSet,
    Job,
    CronJob,
    Custom,
}

impl WorkloadKind {
    pub fn of(api_version: &str, kind: &str) -> Self {
        match (group_of(api_version), kind) {
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "ReplicaSet") => Self::ReplicaSet,
            ("", "ReplicationController") => Self::ReplicationController,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps.kruise.io", "StatefulSet") => Self::AdvancedStatefulSet,
            ("apps.kruise.io", "CloneSet") => Self::CloneSet,
            ("apps" | "apps.kruise.io", "DaemonSet") => Self::DaemonSet,
            ("batch", "Job") => Self::Job,
            ("batch", "CronJob") => Self::CronJob,
            _ => Self::Custom,
        }
    }

    /// Whether a workload of this kind can stand above one of the kind `below`.
    pub fn may_control(self, below: Self) -> bool {
        matches!((self, below), (Self::Custom, _) | (Self::Deployment, Self::ReplicaSet) | (Self::CronJob, Self::Job))
    }

    pub fn is_stateful(self) -> bool {
        matches!(self, Self::StatefulSet | Self::AdvancedStatefulSet)
    }

    /// The kinds that a need for `owners` without a name stands for.
    pub fn is_listed(self) -> bool {
        matches!(self, Self::Deployment | Self::CloneSet) || self.is_stateful()
    }

    /// Whether the API server fills in `spec.replicas: 1`.
    pub fn has_replicas(self) -> bool {
        self.is_listed() || matches!(self, Self::ReplicaSet | Self::ReplicationController)
    }
}
