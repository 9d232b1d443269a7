//! Which list describes which kind.

use super::field::Field;
use super::{cluster, pods, policies, workloads};
use crate::model::group_of;

/// Any kind that is not named here may own pods, and is read as a workload.
pub(super) fn fields_of(api_version: &str, kind: &str) -> &'static [Field] {
    match (group_of(api_version), kind) {
        ("", "Pod") => pods::POD,
        ("", "Node") => cluster::NODE,
        ("", "Namespace") => cluster::NAMESPACE,
        ("", "PersistentVolumeClaim") => cluster::CLAIM,
        ("", "PersistentVolume") => cluster::VOLUME,
        ("storage.k8s.io", "StorageClass") => cluster::STORAGE_CLASS,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => cluster::DEFINITION,
        ("admissionregistration.k8s.io", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            cluster::WEBHOOKS
        }
        ("apps", "ControllerRevision") => workloads::REVISION,
        ("autoscaling", "HorizontalPodAutoscaler") => workloads::AUTOSCALER,
        ("keda.sh", "ScaledObject") => workloads::SCALED_OBJECT,
        ("policy", "PodDisruptionBudget") => policies::PDB,
        ("policy.kruise.io", "PodUnavailableBudget") => policies::PUB,
        ("apps.kruise.io", "WorkloadSpread") => policies::WORKLOAD_SPREAD,
        _ => workloads::WORKLOAD,
    }
}
