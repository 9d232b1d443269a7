//! Keeps our own webhook configurations: which namespaces the pod rules reach, which certificate is trusted, and which
//! path is called.
//!
//! The chart leaves out the fields that are set here, so that neither Helm nor Argo CD ever sets them back. It gives the
//! pod rules in an annotation, and until they are copied from there those webhooks reach nothing.

use super::configurations::{API_VERSION, Configuration, MUTATING, VALIDATING, Webhook, requests};
use super::path_secrets::new_secret;
use crate::serve::cache::Store;
use crate::serve::options::NAME;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::Patch;
use podballast_core::context::Resource;
use podballast_core::json;
use podballast_core::model::patch::entry;
use podballast_core::model::{LabelSelector, Requirement, Settings};
use podballast_core::ops::writing::Read;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// From a webhook's name to its rules.
const POD_RULES: &str = "podballast.dev/pod-rules";
/// The same, for the namespaces in which only a PodDisruptionBudget needs us, and only for deletions.
const DELETION_RULES: &str = "podballast.dev/deletion-rules";
/// The same, for those in which only a PodDisruptionBudget needs us, to start replacements.
const SURGE_RULES: &str = "podballast.dev/surge-rules";
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// How long the rules still reach a namespace whose last budget or spread has gone.
const GRACE: Duration = Duration::from_secs(10);

pub struct Registration {
    store: Arc<Store>,
    own_namespace: String,
    has_secret_path: bool,
    settings: Settings,
    /// The namespaces that hold a PodUnavailableBudget or a spread.
    guarded: Reach,
    /// Only their new pods are placed. Elsewhere a drain's replacements need not wait for us.
    with_spreads: Reach,
    /// The namespaces that hold a PodDisruptionBudget which guards deletions.
    with_guarding_pdbs: Reach,
    with_surging_pdbs: Reach,
}

/// The namespaces that a webhook is to reach.
#[derive(Default)]
struct Reach {
    wanted: BTreeSet<String>,
    /// Since when each namespace that it still reaches has not been wanted.
    idle: BTreeMap<String, Instant>,
    /// Those that a list has just shown to hold none.
    empty: BTreeSet<String>,
}

impl Reach {
    /// A namespace is let go only on the API server's own word, since our watch may have missed its budget.
    async fn confirm_empty(&mut self, store: &Store) {
        self.empty.clear();
        for (namespace, since) in self.idle.iter_mut().filter(|(_, since)| since.elapsed() >= GRACE) {
            *since = Instant::now();
            if store.read_all(Read::all_rules(namespace)).await.iter().all(|(.., entries)| entries.is_ok()) {
                self.empty.insert(namespace.clone());
            }
        }
    }

    fn want(&mut self, wanted: BTreeSet<String>) {
        self.idle.retain(|namespace, _| !wanted.contains(namespace) && !self.empty.contains(namespace));
        self.wanted = wanted;
    }

    /// The wanted namespaces, and those of the `current` selector that have not been shown to be empty.
    fn namespaces(&mut self, current: &LabelSelector) -> BTreeSet<String> {
        let reached = current.match_expressions.iter().filter(|rule| is_ours(rule));
        let is_idle = |namespace: &&String| !self.wanted.contains(*namespace) && !self.empty.contains(*namespace);
        let lingering: Vec<&String> = reached.flat_map(|rule| &rule.values).filter(is_idle).collect();
        for namespace in &lingering {
            self.idle.entry((*namespace).clone()).or_insert_with(Instant::now);
        }
        self.wanted.iter().chain(lingering).cloned().collect()
    }
}

impl Registration {
    pub fn new(store: Arc<Store>, own_namespace: String, has_secret_path: bool, settings: Settings) -> Self {
        let (guarded, with_spreads, with_guarding_pdbs, with_surging_pdbs) = Default::default();
        Self {
            store,
            own_namespace,
            has_secret_path,
            settings,
            guarded,
            with_spreads,
            with_guarding_pdbs,
            with_surging_pdbs,
        }
    }

    /// Any replica may do this, since each write is conditional and all want the same.
    pub async fn update(&mut self, certificate: Option<&str>) -> Result<()> {
        for reach in
            [&mut self.guarded, &mut self.with_spreads, &mut self.with_guarding_pdbs, &mut self.with_surging_pdbs]
        {
            reach.confirm_empty(&self.store).await;
        }
        self.guarded.want(self.store.cache.read().guarded_namespaces());
        self.with_spreads.want(self.store.cache.read().namespaces_with_spreads());
        self.with_guarding_pdbs.want(self.store.cache.read().namespaces_with_guarding_pdbs(&self.settings));
        self.with_surging_pdbs.want(self.store.cache.read().namespaces_with_surging_pdbs(&self.settings));
        let validating = self.update_one(&VALIDATING, "validate", certificate).await;
        self.update_one(&MUTATING, "mutate", certificate).await.and(validating)
    }

    async fn update_one(&mut self, resource: &Resource, route: &str, certificate: Option<&str>) -> Result<()> {
        let Some(stored) = self.store.cache.read().get(resource, "", NAME).cloned() else { return Ok(()) };
        let rules_in =
            |key| json::read::<BTreeMap<String, Vec<Value>>>(stored.metadata().annotations.get(key).unwrap_or("{}"));
        let (pod_rules, deletion_rules, surge_rules) =
            (rules_in(POD_RULES)?, rules_in(DELETION_RULES)?, rules_in(SURGE_RULES)?);
        let Configuration { webhooks } = json::read(stored.text())?;
        let is_due = self.has_secret_path && webhooks.iter().any(|webhook| webhook.client_config.needs_new_secret());
        let secret = is_due.then(new_secret).transpose()?;

        let for_pods = webhooks.iter().find(|webhook| pod_rules.contains_key(&webhook.name));
        let reach = if *resource == MUTATING { &mut self.with_spreads } else { &mut self.guarded };
        let guarded = for_pods.map(|webhook| reach.namespaces(&webhook.namespace_selector)).unwrap_or_default();

        let mut changes = Vec::new();
        for webhook in webhooks {
            let mut change = Value::Null;
            let is_for_surges = surge_rules.contains_key(&webhook.name);
            if let Some(rules) =
                [&pod_rules, &deletion_rules, &surge_rules].iter().find_map(|all| all.get(&webhook.name))
            {
                let wanted = if pod_rules.contains_key(&webhook.name) {
                    self.requirement(guarded.iter())
                } else {
                    // These never reach a guarded namespace, so that no request is judged twice.
                    let reach = if is_for_surges { &mut self.with_surging_pdbs } else { &mut self.with_guarding_pdbs };
                    let with_pdbs = reach.namespaces(&webhook.namespace_selector);
                    self.requirement(with_pdbs.difference(&guarded))
                };
                let rules = if wanted.is_some() { &rules[..] } else { &[] };
                // AKS adds requirements of its own, and would add them again each time that we dropped them.
                let (ours, mut others): (Vec<_>, Vec<_>) =
                    webhook.namespace_selector.match_expressions.iter().partition(|rule| is_ours(rule));
                if ours != Vec::from_iter(&wanted) || rules != webhook.rules {
                    others.splice(..0, &wanted);
                    change = json!({"namespaceSelector": {"matchExpressions": others}, "rules": rules});
                }
            }
            if let Some(secret) = &secret {
                let path = format!("/{}/{secret}", if is_for_surges { "surge" } else { route });
                *entry(&mut change, &["clientConfig"]) = webhook.client_config.with_path(&path);
            }
            if let Some(bundle) = certificate.and_then(|certificate| trusting(&webhook, certificate)) {
                *entry(&mut change, &["clientConfig", "caBundle"]) = bundle.into();
            }
            if !change.is_null() {
                *entry(&mut change, &["name"]) = webhook.name.into();
                changes.push(change);
            }
        }
        if !changes.is_empty() {
            let patch = json!({"metadata": {"resourceVersion": stored.version.to_string()}, "webhooks": changes});
            let written = self.store.api.patch(&requests(resource), NAME, &Patch::Strategic(patch)).await?;
            self.store.refresh(resource, API_VERSION, &written);
            tracing::info!(kind = resource.kind, namespaces = guarded.len(), "the webhooks were brought up to date");
        }
        Ok(())
    }

    /// `None` if no namespace is to be reached.
    fn requirement<'n>(&self, namespaces: impl Iterator<Item = &'n String>) -> Option<Requirement> {
        let is_reachable = |namespace: &&String| **namespace != self.own_namespace && *namespace != "kube-system";
        let values: Vec<String> = namespaces.filter(is_reachable).cloned().collect();
        (!values.is_empty()).then(|| Requirement { key: NAMESPACE_NAME.into(), operator: "In".into(), values })
    }
}

fn is_ours(requirement: &Requirement) -> bool {
    requirement.key == NAMESPACE_NAME && requirement.operator == "In"
}

/// The bundle with the certificate added, unless it is there. The last one stays, for replicas that still serve it.
fn trusting(webhook: &Webhook, certificate: &str) -> Option<String> {
    let bundle = BASE64_STANDARD.decode(&webhook.client_config.ca_bundle).unwrap_or_default();
    let bundle = String::from_utf8(bundle).unwrap_or_default();
    let last = bundle.rfind("-----BEGIN").and_then(|start| bundle.get(start..)).unwrap_or_default();
    (!bundle.contains(certificate)).then(|| BASE64_STANDARD.encode([last, certificate].concat()))
}
