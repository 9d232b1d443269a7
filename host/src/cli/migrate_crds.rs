//! `podballast migrate-crds`: moves the stored budgets and spreads between our definitions and Kruise's, in place.

use super::hand_over::protect;
use super::print::Page;
use crate::client::{Api, Error, collection, definitions};
use anyhow::{Context, Result, bail};
use kube::api::Patch;
use kube::core::Request;
use podballast_core::model::counted;
use podballast_core::model::patch::entry;
use podballast_core::ops::schema;
use serde_json::{Value, json};
use std::time::Duration;

const ALPHA: &str = "v1alpha1";
/// How long the API servers get to learn of a new storage version. They give no sign of it.
const SETTLE: Duration = Duration::from_secs(5);
/// Admission writes statuses meanwhile.
const TRIES: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Owner {
    /// Replace the definitions with this release's, which hold all that Kruise's can
    Podballast,
    /// Store every object as v1alpha1, so that Kruise's definitions can replace ours
    Kruise,
}

fn text<'v>(value: &'v Value, pointer: &str) -> &'v str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub async fn run(api: &Api, to: Owner) -> Result<bool> {
    for ours in schema::definitions() {
        let name = text(&ours, "/metadata/name");
        let stored = api.get(&definitions(), name).await?.map(|text| serde_json::from_str(&text)).transpose()?;
        let outcome = match (to, stored) {
            (Owner::Podballast, stored) => to_podballast(api, &ours, stored).await,
            (Owner::Kruise, Some(stored)) => to_kruise(api, stored).await,
            (Owner::Kruise, None) => Ok("is not installed".into()),
        };
        let mut page = Page::default();
        page.text(&format!("{name} {}.", outcome.with_context(|| format!("{name} was not migrated"))?));
        page.print()?;
    }
    Ok(true)
}

/// Our definitions hold the fields of both versions, so no object has to be read. Kruise may be gone already.
async fn to_podballast(api: &Api, ours: &Value, stored: Option<Value>) -> Result<String> {
    let Some(mut stored) = stored else {
        api.send(definitions().create(&Default::default(), ours.to_string().into())).await?;
        return Ok("was created".into());
    };
    let name = text(ours, "/metadata/name");
    *entry(&mut stored, &["spec"]) = ours.get("spec").cloned().unwrap_or_default();
    api.replace(&definitions(), name, &stored).await?;
    let release = text(&stored, "/metadata/annotations/meta.helm.sh~1release-name");
    if release.is_empty() {
        return Ok("is now podballast's".into());
    }
    protect(api, name).await?;
    Ok(format!("is now podballast's, and is protected from the uninstall of the Helm release {release}"))
}

async fn to_kruise(api: &Api, mut definition: Value) -> Result<String> {
    let [name, group, plural] =
        ["/metadata/name", "/spec/group", "/spec/names/plural"].map(|pointer| text(&definition, pointer).to_owned());
    let is_converted = text(&definition, "/spec/conversion/strategy") == "Webhook";
    let versions = entry(&mut definition, &["spec", "versions"]).as_array_mut();
    let Some(versions) = versions.filter(|versions| versions.len() > 1 && !is_converted) else {
        return Ok("is Kruise's already".into());
    };
    // With v1beta1 no longer served, nothing can be written in it behind our back.
    for version in versions {
        let is_alpha = text(version, "/name") == ALPHA;
        ["served", "storage"].into_iter().for_each(|field| *entry(version, &[field]) = is_alpha.into());
    }
    api.replace(&definitions(), &name, &definition).await?;
    tokio::time::sleep(SETTLE).await;

    let api_version = format!("{group}/{ALPHA}");
    let mut list: Value =
        serde_json::from_str(&api.send(collection(&api_version, None, &plural).list(&Default::default())).await?)?;
    let objects = entry(&mut list, &["items"]).as_array().cloned().unwrap_or_default();
    for object in &objects {
        let [namespace, name] = ["/metadata/namespace", "/metadata/name"].map(|pointer| text(object, pointer));
        let rewritten = rewrite(api, &collection(&api_version, Some(namespace), &plural), name).await;
        rewritten.with_context(|| format!("mend {namespace}/{name} and run this again"))?;
    }
    let status = Patch::Merge(json!({"status": {"storedVersions": [ALPHA]}}));
    api.send(definitions().patch_subresource("status", &name, &Default::default(), &status)).await?;
    Ok(format!("has {} in {ALPHA}, and is ready for Kruise's chart", counted(objects.len(), "object")))
}

/// Any write stores the object in the current storage version, even one that changes nothing.
async fn rewrite(api: &Api, objects: &Request, name: &str) -> Result<()> {
    for _ in 0..TRIES {
        let Some(stored) = api.get(objects, name).await? else { return Ok(()) };
        let mut object: Value = serde_json::from_str(&stored)?;
        schema::to_v1alpha1(&mut object)?;
        // Server-side apply fails on an object whose field managers name a version that no longer exists.
        let api_version = Value::from(text(&object, "/apiVersion"));
        let managers = object.pointer_mut("/metadata/managedFields").and_then(Value::as_array_mut);
        managers.into_iter().flatten().for_each(|manager| *entry(manager, &["apiVersion"]) = api_version.clone());
        match api.replace(objects, name, &object).await {
            Err(Error::Status { code: 404 | 409, .. }) => {}
            written => return Ok(written.map(drop)?),
        }
    }
    bail!("other writes kept winning")
}
