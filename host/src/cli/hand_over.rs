//! `podballast hand-over`: what is left to do once Kruise's gates are off, and how to undo it.

use super::print::{NOTABLE, PLAIN, Page};
use crate::client::{Api, definitions};
use crate::serve::Feature;
use crate::serve::configurations::{KRUISE_VALIDATING, VALIDATING, requests};
use crate::serve::kruise::{Kruise, advice};
use anyhow::{Context, Result};
use kube::api::Patch;
use podballast_core::model::patch::entry;
use podballast_core::rules::protection;
use serde_json::{Value, json};

/// On Kruise's webhook configuration: the webhooks that were taken out of it.
const REMOVED: &str = "podballast.dev/removed-webhooks";
/// Kruise puts its webhooks back from this annotation. With external certificates it is empty, and Kruise leaves them be.
const TEMPLATE: &str = "template";
/// On a definition: the keys that were added to protect it.
const ADDED: &str = "podballast.dev/added-keys";

/// Deleting a definition deletes all its objects. The label refuses that, and the annotation lets a Helm upgrade drop the
/// definition from its release.
const PROTECTION: [(&str, &str, &str); 2] =
    [("labels", protection::LABEL, "Cascading"), ("annotations", "helm.sh/resource-policy", "keep")];

/// Each feature that has objects of its own, their definition, and how the names of Kruise's webhooks for them begin.
pub const KINDS: [(Feature, &str, &str); 2] = [
    (Feature::Budget, "podunavailablebudgets.policy.kruise.io", "vpodunavailablebudget"),
    (Feature::Spread, "workloadspreads.apps.kruise.io", "vworkloadspread"),
];

/// False if Kruise still handles both features.
pub async fn run(api: &Api, is_undo: bool) -> Result<bool> {
    let stored = api.get(&requests(&VALIDATING), KRUISE_VALIDATING).await?;
    let stored: Value = serde_json::from_str(&stored.with_context(|| format!("there is no {KRUISE_VALIDATING}"))?)?;
    let (kruise, mut page, mut prefixes) = (Kruise::read(api).await?, Page::default(), Vec::new());
    for (feature, definition, prefix) in KINDS {
        if is_undo {
            unprotect(api, definition).await?;
        } else if kruise.manager.is_some() && kruise.handles(feature) {
            let gates = advice(feature);
            page.line(&[(NOTABLE, "left with Kruise: "), (PLAIN, &format!("{definition}; set {gates} on it first"))]);
        } else {
            protect(api, definition).await?;
            prefixes.push(prefix);
            page.text(&format!("Kruise no longer checks writes of {definition}, and the definition is protected."));
        }
    }
    let changed = rewritten(stored.clone(), is_undo, &prefixes).context(KRUISE_VALIDATING)?;
    if changed != stored {
        api.replace(&requests(&VALIDATING), KRUISE_VALIDATING, &changed).await?;
    }
    if is_undo {
        page.text("Kruise's webhooks and the two definitions are as they were. Now turn its gates on again.");
    }
    page.print().map(|()| is_undo || !prefixes.is_empty())
}

fn name_of(webhook: &Value) -> &str {
    webhook.get("name").and_then(Value::as_str).unwrap_or_default()
}

/// The list in an annotation, unless that is empty.
fn list_in(configuration: &Value, key: &str) -> Result<Option<Vec<Value>>> {
    let text = configuration.pointer("/metadata/annotations").and_then(|all| all.get(key)?.as_str());
    let list = text.filter(|text| !text.is_empty()).map(serde_json::from_str).transpose();
    list.with_context(|| format!("its annotation {key} is not a list of webhooks"))
}

/// The configuration without the webhooks whose names begin with `prefixes`, or with them back.
fn rewritten(mut configuration: Value, is_undo: bool, prefixes: &[&str]) -> Result<Value> {
    let (mut removed, mut template) =
        (list_in(&configuration, REMOVED)?.unwrap_or_default(), list_in(&configuration, TEMPLATE)?);
    let mut webhooks = entry(&mut configuration, &["webhooks"]).as_array().cloned().unwrap_or_default();
    if is_undo {
        // The certificate may have been renewed meanwhile.
        let bundle = webhooks.iter().find_map(|webhook| webhook.pointer("/clientConfig/caBundle")).cloned();
        for mut webhook in std::mem::take(&mut removed) {
            *entry(&mut webhook, &["clientConfig", "caBundle"]) = bundle.clone().unwrap_or_default();
            for list in template.iter_mut().chain([&mut webhooks]) {
                if list.iter().all(|other| name_of(other) != name_of(&webhook)) {
                    list.push(webhook.clone());
                }
            }
        }
    } else {
        let is_unwanted = |webhook: &mut Value| prefixes.iter().any(|prefix| name_of(webhook).starts_with(prefix));
        // Kruise registers only some of its template, so a webhook may be in either list alone.
        for list in template.iter_mut().chain([&mut webhooks]) {
            for webhook in list.extract_if(.., is_unwanted) {
                removed.retain(|earlier| name_of(earlier) != name_of(&webhook));
                removed.push(webhook);
            }
        }
    }
    *entry(&mut configuration, &["webhooks"]) = webhooks.into();
    let removed = Some(removed).filter(|removed| !removed.is_empty());
    if let Some(annotations) = configuration.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.remove(REMOVED);
    }
    for (key, list) in [(TEMPLATE, template), (REMOVED, removed)] {
        if let Some(list) = list {
            *entry(&mut configuration, &["metadata", "annotations", key]) = Value::from(list).to_string().into();
        }
    }
    Ok(configuration)
}

/// A definition's metadata, and the keys in it that we added. `None` if there is no such definition.
async fn metadata_of(api: &Api, definition: &str) -> Result<Option<(Value, Vec<String>)>> {
    let Some(text) = api.get(&definitions(), definition).await? else { return Ok(None) };
    let mut metadata = entry(&mut serde_json::from_str(&text)?, &["metadata"]).take();
    let added = entry(&mut metadata, &["annotations", ADDED]).as_str().unwrap_or_default();
    let added = added.split_terminator(',').map(String::from).collect();
    Ok(Some((metadata, added)))
}

pub async fn protect(api: &Api, definition: &str) -> Result<()> {
    let Some((mut metadata, mut added)) = metadata_of(api, definition).await? else { return Ok(()) };
    let mut patch = json!({});
    for (map, key, value) in PROTECTION {
        if entry(&mut metadata, &[map, key]).is_null() {
            *entry(&mut patch, &["metadata", map, key]) = value.into();
            added.push(key.into());
            *entry(&mut patch, &["metadata", "annotations", ADDED]) = added.join(",").into();
        }
    }
    Ok(api.patch(&definitions(), definition, &Patch::Merge(patch)).await.map(drop)?)
}

async fn unprotect(api: &Api, definition: &str) -> Result<()> {
    let Some((_, added)) = metadata_of(api, definition).await? else { return Ok(()) };
    let mut patch = json!({"metadata": {"annotations": {ADDED: null}}});
    for (map, key, _) in PROTECTION.into_iter().filter(|(_, key, _)| added.iter().any(|own| own == key)) {
        *entry(&mut patch, &["metadata", map, key]) = Value::Null;
    }
    Ok(api.patch(&definitions(), definition, &Patch::Merge(patch)).await.map(drop)?)
}
