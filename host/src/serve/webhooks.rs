//! Keeps our own webhook configurations: which namespaces the pod rules reach, and which certificate is trusted.
//!
//! The chart leaves out the fields that are set here, so that neither Helm nor Argo CD ever sets them back. It gives the
//! pod rules in an annotation, and until they are copied from there those webhooks reach nothing.

use super::store::Shelf;
use super::{App, NAME, kruise};
use crate::client::{Api, Result, collection, found};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use podballast_core::context::{Resource, Slot};
use podballast_core::json;
use podballast_core::model::{LabelSelector, Object, Requirement};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::time::Instant;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const fn configurations(kind: &'static str, plural: &'static str) -> Resource {
    Resource { slot: Slot::Objects, kind, plural, api_versions: &[API_VERSION] }
}
pub static MUTATING: Resource = configurations("MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
pub static VALIDATING: Resource = configurations("ValidatingWebhookConfiguration", "validatingwebhookconfigurations");

/// From a webhook's name to its rules.
const POD_RULES: &str = "podballast.dev/pod-rules";
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// Another replica may have seen a budget that our watch has yet to bring.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Webhooks {
    pub webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    client_config: Value,
    namespace_selector: LabelSelector,
    rules: Vec<Value>,
}

impl Webhooks {
    pub fn service_namespace(&self) -> Option<String> {
        self.webhooks
            .iter()
            .find_map(|webhook| Some(webhook.client_config.pointer("/service/namespace")?.as_str()?.into()))
    }
}

pub fn shelves() -> impl Iterator<Item = Shelf> {
    let names = [
        (&MUTATING, NAME),
        (&VALIDATING, NAME),
        (&MUTATING, kruise::MUTATING_NAME),
        (&VALIDATING, kruise::VALIDATING_NAME),
    ];
    names.into_iter().map(|(resource, name)| Shelf::new(resource, Some(name)))
}

fn path(resource: &Resource) -> String {
    format!("{}/{NAME}", collection(API_VERSION, None, resource.plural))
}

pub async fn remove(api: &Api) -> Result<()> {
    for resource in [&VALIDATING, &MUTATING] {
        found(api.write(Method::DELETE, &path(resource), &json!({})).await)?;
    }
    Ok(())
}

#[derive(Default)]
pub struct Keeper {
    /// Since when each namespace that the rules reach has held no budget or spread.
    idle: BTreeMap<String, Instant>,
}

impl Keeper {
    /// Any replica may do this, since each write is conditional and all want the same.
    pub async fn keep(&mut self, app: &App, certificate: Option<&str>) -> Result<()> {
        let guarded = app.store.read().guarded();
        self.idle.retain(|namespace, since| !guarded.contains(namespace) && since.elapsed() < GRACE * 2);
        for resource in [&VALIDATING, &MUTATING] {
            let Some(entry) = app.store.read().single(resource, NAME).cloned() else { continue };
            let object: Object<'_> = json::read(entry.text())?;
            let pod_rules: BTreeMap<String, Vec<Value>> = json::read(object.annotation(POD_RULES).unwrap_or("{}"))?;
            let mut changes = Vec::new();
            for webhook in json::read::<Webhooks>(entry.text())?.webhooks {
                let mut change = serde_json::Map::new();
                if let Some(rules) = pod_rules.get(&webhook.name) {
                    let selector = self.selector(app, &guarded, &webhook.namespace_selector);
                    let rules = if selector.is_empty() { &[][..] } else { rules };
                    if selector != webhook.namespace_selector || rules != webhook.rules {
                        let selector = json!({"matchExpressions": selector.match_expressions, "matchLabels": null});
                        change.extend([("namespaceSelector".into(), selector), ("rules".into(), json!(rules))]);
                    }
                }
                let bundle = certificate.and_then(|certificate| trusting(&webhook, certificate));
                change.extend(bundle.map(|bundle| ("clientConfig".into(), json!({"caBundle": bundle}))));
                if !change.is_empty() {
                    change.insert("name".into(), webhook.name.into());
                    changes.push(change);
                }
            }
            if !changes.is_empty() {
                let patch = json!({"metadata": {"resourceVersion": entry.version.to_string()}, "webhooks": changes});
                app.api.patch(&path(resource), "strategic-merge", patch.to_string()).await?;
                tracing::info!(
                    kind = resource.kind,
                    namespaces = guarded.len(),
                    "the webhooks were brought up to date"
                );
            }
        }
        Ok(())
    }

    /// Empty if no namespace is to be reached.
    fn selector(&mut self, app: &App, guarded: &BTreeSet<String>, current: &LabelSelector) -> LabelSelector {
        let reached =
            current.match_expressions.iter().filter(|rule| rule.key == NAMESPACE_NAME && rule.operator == "In");
        let lingering = reached.flat_map(|rule| &rule.values).filter(|namespace| {
            !guarded.contains(*namespace)
                && self.idle.entry((*namespace).clone()).or_insert_with(Instant::now).elapsed() < GRACE
        });
        let is_reachable = |namespace: &&String| **namespace != app.namespace && *namespace != "kube-system";
        let names: BTreeSet<&String> = guarded.iter().chain(lingering).filter(is_reachable).collect();
        let values: Vec<String> = names.into_iter().cloned().collect();
        let rule =
            (!values.is_empty()).then(|| Requirement { key: NAMESPACE_NAME.into(), operator: "In".into(), values });
        LabelSelector { match_expressions: rule.into_iter().collect(), ..LabelSelector::default() }
    }
}

/// The bundle with the certificate added, unless it is there. The last one stays, for replicas that still serve it.
fn trusting(webhook: &Webhook, certificate: &str) -> Option<String> {
    let bundle = webhook.client_config.get("caBundle").and_then(Value::as_str).unwrap_or_default();
    let bundle =
        BASE64_STANDARD.decode(bundle).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    let last = bundle.rfind("-----BEGIN").and_then(|start| bundle.get(start..)).unwrap_or_default();
    (!bundle.contains(certificate)).then(|| BASE64_STANDARD.encode([last, certificate].concat()))
}
