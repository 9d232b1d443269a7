//! What a subset does to a pod.

use super::subset::Subset;
use crate::Error;
use crate::json::{self, Raw, Text};
use crate::model::patch::{append, entry, merge_into_pod};
use crate::model::{Pod, StringMap, Toleration};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

const NODE_AFFINITY: [&str; 3] = ["spec", "affinity", "nodeAffinity"];

/// The parts of a pod that a subset may change. Managed fields are half of its bytes, and stay as they are.
pub(super) fn patchable(pod: &Pod<'_>) -> Result<Value, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Parts<'a> {
        #[serde(borrow)]
        metadata: BTreeMap<Text<'a>, Raw<'a>>,
        spec: Option<Map<String, Value>>,
    }
    let Parts { metadata, spec } = pod.view()?;
    let mut parts = Value::Null;
    spec.into_iter().for_each(|spec| *entry(&mut parts, &["spec"]) = spec.into());
    for (key, raw) in metadata.iter().filter(|(key, _)| **key != "managedFields") {
        *entry(&mut parts, &["metadata", key]) = raw.read(key).map_err(|error| pod.locate(error.under("metadata")))?;
    }
    Ok(parts)
}

/// The pod with the subset's terms, tolerations and patch. An error's path is within the subset.
pub(super) fn injected(mut pod: Value, subset: &Subset<'_>) -> Result<Value, Error> {
    let (required, preferred, tolerations) = subset.terms::<Value, Value, Value>()?;
    let in_node_affinity = |rest: &[&'static str]| [&NODE_AFFINITY, rest].concat();
    append(&mut pod, &["spec", "tolerations"], &tolerations);
    append(&mut pod, &in_node_affinity(&["preferredDuringSchedulingIgnoredDuringExecution"]), &preferred);
    // An empty term would match no node.
    if let Some(required) = required.filter(|required| !json::is_blank(required)) {
        let path = in_node_affinity(&["requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"]);
        match entry(&mut pod, &path) {
            // Terms are alternatives, so the subset must narrow each of them.
            Value::Array(terms) if !terms.is_empty() => {
                for term in terms {
                    for field in ["matchExpressions", "matchFields"] {
                        append(
                            term,
                            &[field],
                            required.get(field).and_then(Value::as_array).map_or(&[], Vec::as_slice),
                        );
                    }
                }
            }
            none => *none = vec![required].into(),
        }
    }
    patched(pod, subset)
}

/// The pod with the subset's patch alone.
pub(super) fn patched(mut pod: Value, subset: &Subset<'_>) -> Result<Value, Error> {
    if subset.patch.is_absent() {
        return Ok(pod);
    }
    let class = |pod: &Value| pod.pointer("/spec/priorityClassName").and_then(Value::as_str).unwrap_or("").to_owned();
    let class_before = class(&pod);
    let mut patch: Value = subset.patch.read("patch")?;
    if let Some(parts) = patch.as_object_mut() {
        parts.retain(|part, _| !matches!(part.as_str(), "apiVersion" | "kind" | "status"));
    }
    merge_into_pod(&mut pod, &patch).map_err(|error| error.under("patch"))?;
    Shape::check(&pod, |_| Ok(()))?;
    // The API server refuses a pod whose priority or preemption policy is not that of its class.
    if class(&pod) != class_before
        && let Some(spec) = pod.get_mut("spec").and_then(Value::as_object_mut)
    {
        spec.remove("priority");
        if patch.pointer("/spec/preemptionPolicy").is_none() {
            spec.remove("preemptionPolicy");
        }
    }
    Ok(pod)
}

/// The fields that patches commonly set. Reading a patched pod as this finds values of the wrong type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Shape<'a> {
    #[serde(borrow, rename = "metadata")]
    _metadata: crate::model::Metadata<'a>,
    pub spec: SpecShape<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SpecShape<'a> {
    #[serde(borrow)]
    pub containers: Vec<Item<'a>>,
    pub init_containers: Vec<Item<'a>>,
    pub volumes: Vec<Item<'a>>,
    pub tolerations: Vec<Toleration>,
    #[serde(rename = "nodeSelector")]
    _node_selector: StringMap<'a>,
    #[serde(rename = "priorityClassName")]
    _priority_class_name: Text<'a>,
}

/// A container, or one of the named things in a pod.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Item<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub image: Text<'a>,
    pub volume_mounts: Vec<Item<'a>>,
    pub volume_devices: Vec<Item<'a>>,
    #[serde(rename = "env")]
    _env: Vec<Item<'a>>,
    #[serde(rename = "value")]
    _value: Text<'a>,
    #[serde(rename = "command")]
    _command: Vec<Text<'a>>,
    #[serde(rename = "args")]
    _args: Vec<Text<'a>>,
}

impl Shape<'_> {
    /// An error in the patched pod is reported at the patch.
    pub fn check(pod: &Value, further: impl Fn(&Shape<'_>) -> Result<(), Error>) -> Result<(), Error> {
        let text = pod.to_string();
        let checked = json::read(&text).and_then(|shape| further(&shape));
        checked.map_err(|error| Error::at("patch", format!("it would leave the pod invalid: {error}")))
    }
}
