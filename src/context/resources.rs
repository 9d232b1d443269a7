//! Which kinds fill each slot, and where the API server keeps them. Hosts share this table.

use super::Slot;
use crate::model::group_of;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub slot: Slot,
    pub kind: &'static str,
    pub plural: &'static str,
    /// Newest first. A cluster serves one or more, or none if the definition is not installed.
    pub api_versions: &'static [&'static str],
}

const CORE: &[&str] = &["v1"];
const APPS: &[&str] = &["apps/v1"];
const ADMISSION: &[&str] = &["admissionregistration.k8s.io/v1"];
const BATCH: &[&str] = &["batch/v1"];
const KRUISE_APPS: &[&str] = &["apps.kruise.io/v1beta1", "apps.kruise.io/v1alpha1"];
const KRUISE_POLICY: &[&str] = &["policy.kruise.io/v1beta1", "policy.kruise.io/v1alpha1"];

const fn row(slot: Slot, api_versions: &'static [&'static str], kind: &'static str, plural: &'static str) -> Resource {
    Resource { slot, kind, plural, api_versions }
}

pub const RESOURCES: &[Resource] = &[
    row(Slot::Pods, CORE, "Pod", "pods"),
    row(Slot::Nodes, CORE, "Node", "nodes"),
    row(Slot::Claims, CORE, "PersistentVolumeClaim", "persistentvolumeclaims"),
    row(Slot::Volumes, CORE, "PersistentVolume", "persistentvolumes"),
    row(Slot::Volumes, &["storage.k8s.io/v1"], "StorageClass", "storageclasses"),
    row(Slot::Namespaces, CORE, "Namespace", "namespaces"),
    row(Slot::Webhooks, ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    row(Slot::Webhooks, ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
    row(Slot::Revisions, APPS, "ControllerRevision", "controllerrevisions"),
    row(Slot::Autoscalers, &["autoscaling/v2"], "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    row(Slot::Autoscalers, &["keda.sh/v1alpha1"], "ScaledObject", "scaledobjects"),
    row(Slot::Budgets, KRUISE_POLICY, "PodUnavailableBudget", "podunavailablebudgets"),
    row(Slot::Budgets, &["policy/v1"], "PodDisruptionBudget", "poddisruptionbudgets"),
    row(Slot::Spreads, KRUISE_APPS, "WorkloadSpread", "workloadspreads"),
    row(Slot::Owners, APPS, "Deployment", "deployments"),
    row(Slot::Owners, APPS, "ReplicaSet", "replicasets"),
    row(Slot::Owners, APPS, "StatefulSet", "statefulsets"),
    row(Slot::Owners, APPS, "DaemonSet", "daemonsets"),
    row(Slot::Owners, CORE, "ReplicationController", "replicationcontrollers"),
    row(Slot::Owners, BATCH, "Job", "jobs"),
    row(Slot::Owners, BATCH, "CronJob", "cronjobs"),
    row(Slot::Owners, KRUISE_APPS, "CloneSet", "clonesets"),
    row(Slot::Owners, KRUISE_APPS, "StatefulSet", "statefulsets"),
    row(Slot::Owners, KRUISE_APPS, "DaemonSet", "daemonsets"),
    row(Slot::Owners, KRUISE_APPS, "UnitedDeployment", "uniteddeployments"),
];

impl Resource {
    pub fn of(api_version: &str, kind: &str) -> Option<&'static Self> {
        RESOURCES.iter().find(|resource| resource.kind == kind && resource.group() == group_of(api_version))
    }

    pub fn group(&self) -> &'static str {
        self.api_versions.first().map_or("", |api_version| group_of(api_version))
    }

    /// Of the kinds that the webhook watches, only these can be absent from a cluster.
    pub fn is_kruises(&self) -> bool {
        self.group().ends_with("kruise.io")
    }

    /// The kinds that a need for the whole slot stands for.
    pub fn listed_for(slot: Slot) -> impl Iterator<Item = &'static Self> {
        RESOURCES.iter().filter(move |resource| {
            let kind = |version: &&str| crate::model::WorkloadKind::of(version, resource.kind);
            resource.slot == slot && (slot != Slot::Owners || resource.api_versions.iter().all(|v| kind(v).is_listed()))
        })
    }
}
