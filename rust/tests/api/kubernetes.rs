//! The fields that the rules read exist in Kubernetes' own schemas.

use k8s_openapi::api::{
    admissionregistration::v1 as admission, apps::v1 as apps, autoscaling::v2, batch, core::v1 as core,
};
use k8s_openapi::api::{policy, storage};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use podballast_core::model::fields::paths;
use serde_json::Value;

/// The fields of workloads that only Kruise's kinds and custom ones have, and `k8s-openapi` therefore lacks.
const NOT_BUILT_IN: [&str; 18] = [
    "spec.destination",
    "spec.source",
    "spec.targetNamespace",
    "spec.lifecycle",
    "spec.reserveOrdinals",
    "spec.scaleStrategy",
    "spec.updateStrategy.maxSurge",
    "spec.updateStrategy.maxUnavailable",
    "spec.updateStrategy.partition",
    "spec.updateStrategy.paused",
    "spec.updateStrategy.podUpdatePolicy",
    "spec.updateStrategy.priorityStrategy",
    "spec.updateStrategy.scatterStrategy",
    "spec.updateStrategy.rollingUpdate.paused",
    "spec.updateStrategy.rollingUpdate.podUpdatePolicy",
    "spec.updateStrategy.rollingUpdate.priorityStrategy",
    "spec.updateStrategy.rollingUpdate.scatterStrategy",
    "status.selector",
];

struct Kind {
    api_version: &'static str,
    name: &'static str,
    schema: Value,
}

fn kind<K: k8s_openapi::Resource + schemars::JsonSchema>() -> Kind {
    Kind { api_version: K::API_VERSION, name: K::KIND, schema: schemars::schema_for!(K).into() }
}

impl Kind {
    fn has(&self, path: &[&str]) -> bool {
        self.has_below(&self.schema, path)
    }

    fn has_below(&self, schema: &Value, path: &[&str]) -> bool {
        let Some((key, rest)) = path.split_first() else { return !schema.is_null() };
        if schema.is_null() {
            return false;
        }
        let referred = schema["$ref"].as_str().and_then(|target| self.schema.pointer(target.trim_start_matches('#')));
        match referred.or(schema.get("items")).or(schema["allOf"].get(0)) {
            Some(inner) => self.has_below(inner, path),
            // The keys of a map are the user's own, and an annotation may hold JSON.
            None if schema["additionalProperties"].is_object() => true,
            None => self.has_below(&schema["properties"][key], rest),
        }
    }
}

#[test]
fn every_listed_field_of_a_built_in_kind_exists() {
    for kind in [
        kind::<core::Pod>(),
        kind::<core::Node>(),
        kind::<core::Namespace>(),
        kind::<core::PersistentVolume>(),
        kind::<core::PersistentVolumeClaim>(),
        kind::<storage::v1::StorageClass>(),
        kind::<policy::v1::PodDisruptionBudget>(),
        kind::<v2::HorizontalPodAutoscaler>(),
        kind::<CustomResourceDefinition>(),
        kind::<admission::MutatingWebhookConfiguration>(),
        kind::<admission::ValidatingWebhookConfiguration>(),
    ] {
        let unknown: Vec<_> = paths(kind.api_version, kind.name).into_iter().filter(|path| !kind.has(path)).collect();
        assert_eq!(unknown, Vec::<Vec<&str>>::new(), "{}", kind.name);
        assert!(!kind.has(&["metadata", "nmae"]));
    }
}

#[test]
fn every_listed_field_of_a_workload_exists_in_some_kind_of_workload() {
    let kinds = [
        kind::<apps::Deployment>(),
        kind::<apps::StatefulSet>(),
        kind::<apps::DaemonSet>(),
        kind::<core::ReplicationController>(),
        kind::<batch::v1::Job>(),
        kind::<batch::v1::CronJob>(),
    ];
    // A revision's data is a patch of its workload.
    let in_revisions = paths("apps/v1", "ControllerRevision").into_iter().filter(|path| path[0] == "data");
    let listed = paths("apps/v1", "Deployment").into_iter().chain(in_revisions.map(|path| path[1..].to_vec()));
    let unknown = listed.filter(|path| !kinds.iter().any(|kind| kind.has(path))).map(|path| path.join("."));
    let unknown: Vec<_> = unknown.filter(|path| !NOT_BUILT_IN.iter().any(|start| path.starts_with(start))).collect();
    assert_eq!(unknown, Vec::<String>::new());
}
