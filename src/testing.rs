//! Small Kubernetes objects in the namespace `shop`, for unit tests.

use crate::context::Cluster;
use serde_json::{Value, json};

pub const NOW: &str = "2026-06-01T12:00:00Z";

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let uid = format!("uid-{kind}-{name}");
    let metadata = json!({"namespace": "shop", "name": name, "uid": uid, "resourceVersion": "1", "generation": 1});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// A workload whose pods are labelled `app: NAME`.
pub fn workload(kind: &str, name: &str, replicas: i64) -> Value {
    let api_version = if kind == "CloneSet" { "apps.kruise.io/v1beta1" } else { "apps/v1" };
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    object(
        api_version,
        kind,
        name,
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}),
    )
}

pub fn reference(object: &Value) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"]})
}

pub fn owned_by(mut object: Value, owner: &Value) -> Value {
    let mut controller = reference(owner);
    (controller["uid"], controller["controller"]) = (owner["metadata"]["uid"].clone(), true.into());
    object["metadata"]["ownerReferences"] = json!([controller]);
    object
}

/// A ready pod on `node-0`, made from the owner's template.
pub fn pod(name: &str, owner: &Value) -> Value {
    let template = &owner["spec"]["template"];
    let mut pod = owned_by(object("v1", "Pod", name, template["spec"].clone()), owner);
    pod["metadata"]["labels"] = template["metadata"]["labels"].clone();
    pod["spec"]["nodeName"] = "node-0".into();
    with_ready(pod, true)
}

/// As many pods as the owner asks for, named `NAME-0` and so on.
pub fn pods_of(owner: &Value) -> Vec<Value> {
    let name = owner["metadata"]["name"].as_str().unwrap();
    (0..owner["spec"]["replicas"].as_i64().unwrap()).map(|index| pod(&format!("{name}-{index}"), owner)).collect()
}

pub fn with_ready(mut pod: Value, is_ready: bool) -> Value {
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    pod["status"] = json!({"phase": "Running", "conditions": [ready]});
    pod
}

pub fn budget(name: &str, spec: Value) -> Value {
    object("policy.kruise.io/v1beta1", "PodUnavailableBudget", name, spec)
}

pub fn spread(name: &str, spec: Value) -> Value {
    object("apps.kruise.io/v1beta1", "WorkloadSpread", name, spec)
}

pub fn eviction(name: &str) -> Value {
    json!({
        "uid": format!("evict-{name}"), "kind": {"group": "policy", "kind": "Eviction"}, "operation": "CREATE",
        "subResource": "eviction", "namespace": "shop", "name": name,
    })
}

pub fn deletion(object: &Value) -> Value {
    let (name, api_version) = (&object["metadata"]["name"], object["apiVersion"].as_str().unwrap());
    json!({
        "uid": format!("delete-{name}"), "kind": {"group": crate::model::group_of(api_version), "kind": object["kind"]},
        "operation": "DELETE", "namespace": "shop", "name": name, "oldObject": object,
    })
}

/// The answer of one operation of the JSON contract.
pub fn call(operation: &str, input: &Value) -> Value {
    serde_json::from_str(&crate::call(operation.as_bytes(), input.to_string().as_bytes())).unwrap()
}

/// A context with these slots, in which the other common lists are empty.
pub fn cluster(slots: Value) -> Cluster<'static> {
    let mut context = json!({"now": NOW, "pods": [], "owners": [], "budgets": [], "spreads": [], "nodes": []});
    context.as_object_mut().unwrap().extend(slots.as_object().unwrap().clone());
    view(&context)
}

/// Reads a value through one of the rules' views. Its text lives until the tests end.
pub fn view<T: serde::Deserialize<'static>>(value: &Value) -> T {
    crate::json::read(value.to_string().leak()).unwrap()
}
