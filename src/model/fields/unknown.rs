//! The keys of a budget, a spread or a selector that its kind does not have.

use super::common::LABEL_SELECTOR;
use super::field::{Entries, Field, Shape, object, plain};
use super::kinds::fields_of;
use crate::json::{self, Raw};

/// All of Kubernetes' own list, which is more than the rules read.
const METADATA: &[Field] = &[
    plain("name"),
    plain("generateName"),
    plain("namespace"),
    plain("selfLink"),
    plain("uid"),
    plain("resourceVersion"),
    plain("generation"),
    plain("creationTimestamp"),
    plain("deletionTimestamp"),
    plain("deletionGracePeriodSeconds"),
    plain("labels"),
    plain("annotations"),
    plain("ownerReferences"),
    plain("finalizers"),
    plain("managedFields"),
];

const ROOT: &[Field] =
    &[plain("apiVersion"), plain("kind"), object("metadata", METADATA), plain("spec"), plain("status")];

pub struct UnknownField {
    /// The path of the object that holds the key; empty for the root.
    pub parent: String,
    pub key: String,
    /// The keys that may stand there.
    pub known: Vec<&'static str>,
}

/// For a budget or a spread, whose specs are listed in full.
pub fn unknown_in_policy(api_version: &str, kind: &str, text: &str, spec: Raw<'_>) -> Vec<UnknownField> {
    let mut found = Vec::new();
    walk(text, "", ROOT, &mut found);
    if let Some(Shape::Object(fields)) = Field::find(fields_of(api_version, kind), "spec").map(|spec| spec.shape) {
        walk(spec.0, "spec", fields, &mut found);
    }
    found
}

pub fn unknown_in_selector(selector: Raw<'_>) -> Vec<UnknownField> {
    let mut found = Vec::new();
    walk(selector.0, "spec.selector", LABEL_SELECTOR, &mut found);
    found
}

/// A value of the wrong type is passed over, since reading it gives an error of its own.
fn walk(text: &str, path: &str, fields: &'static [Field], found: &mut Vec<UnknownField>) {
    if text.starts_with('[') {
        for (index, Raw(item)) in json::read::<Vec<Raw<'_>>>(text).unwrap_or_default().into_iter().enumerate() {
            walk(item, &format!("{path}[{index}]"), fields, found);
        }
        return;
    }
    for (key, Raw(value)) in json::read::<Entries<'_>>(text).map_or(Vec::new(), |entries| entries.0) {
        match Field::find(fields, &key) {
            // A subset's patch may set any field of a pod.
            Some(Field { shape: Shape::Object(inner), name, .. }) if *name != "patch" => {
                walk(value, format!("{path}.{key}").trim_start_matches('.'), inner, found);
            }
            Some(_) => {}
            None => found.push(UnknownField {
                parent: path.into(),
                key: key.to_string(),
                known: fields.iter().map(|field| field.name).collect(),
            }),
        }
    }
}
