//! The webhook configurations that are watched: ours, and Kruise's.

use crate::client::{Api, Result, collection, found};
use crate::serve::options::NAME;
use kube::core::Request;
use podballast_core::context::{Resource, Slot};
use podballast_core::model::LabelSelector;
use podballast_core::ops::writing::CachedKind;
use serde::Deserialize;
use serde_json::Value;

pub const API_VERSION: &str = "admissionregistration.k8s.io/v1";
pub const KRUISE_MUTATING: &str = "kruise-mutating-webhook-configuration";
pub const KRUISE_VALIDATING: &str = "kruise-validating-webhook-configuration";

const fn resource(kind: &'static str, plural: &'static str) -> Resource {
    Resource { slot: Slot::Webhooks, kind, plural, api_versions: &[API_VERSION] }
}
pub static MUTATING: Resource = resource("MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
pub static VALIDATING: Resource = resource("ValidatingWebhookConfiguration", "validatingwebhookconfigurations");

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Configuration {
    pub webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub client_config: ClientConfig,
    pub namespace_selector: LabelSelector,
    pub rules: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    pub ca_bundle: String,
    pub service: Option<Service>,
    pub url: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Service {
    pub namespace: String,
    pub path: String,
}

pub fn watched_configurations() -> impl Iterator<Item = CachedKind> {
    let names =
        [(&MUTATING, NAME), (&VALIDATING, NAME), (&MUTATING, KRUISE_MUTATING), (&VALIDATING, KRUISE_VALIDATING)];
    names.into_iter().map(|(resource, name)| CachedKind::new(resource, Some(name)))
}

pub fn requests(resource: &Resource) -> Request {
    collection(API_VERSION, None, resource.plural)
}

pub async fn remove(api: &Api) -> Result<()> {
    for resource in [&VALIDATING, &MUTATING] {
        found(api.send(requests(resource).delete(NAME, &Default::default())).await)?;
    }
    Ok(())
}
