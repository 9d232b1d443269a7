//! Which admission webhooks see a request, and whether one of them enforces PodUnavailableBudgets.

use super::scheduling::namespace_matches;
use crate::Error;
use crate::context::Cluster;
use crate::model::{LabelSelector, Object, Pod, StringMap};
use serde::Deserialize;

/// A webhook that has one of these in its name, or in its configuration's, is taken to enforce the budgets.
const ENFORCERS: [&str; 3] = ["podballast", "kruise", "kubewarden"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    /// The kind and name of its configuration.
    #[serde(skip)]
    pub configuration: String,
    pub name: String,
    rules: Vec<WebhookRule>,
    namespace_selector: LabelSelector,
    object_selector: LabelSelector,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WebhookRule {
    api_groups: Vec<String>,
    operations: Vec<String>,
    resources: Vec<String>,
    scope: String,
}

/// As much of a request as decides which webhooks see it.
#[derive(Clone, Copy, Default)]
pub struct Call<'a> {
    pub operation: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    /// Empty for an object that has none.
    pub namespace: &'a str,
    pub labels: Option<&'a StringMap<'a>>,
}

impl<'a> Call<'a> {
    pub fn on_pod(operation: &'a str, namespace: &'a str) -> Self {
        Self { operation, resource: "pods", namespace, ..Self::default() }
    }

    /// An object selector is matched against the Eviction, which has no labels, and never against the pod.
    pub fn eviction(namespace: &'a str) -> Self {
        Self { subresource: "eviction", ..Self::on_pod("CREATE", namespace) }
    }
}

impl WebhookRule {
    fn covers(&self, call: &Call<'_>) -> bool {
        let is = |pattern: &str, value: &str| pattern == "*" || pattern == value;
        let names_resource = |pattern: &String| {
            let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            is(resource, call.resource) && is(subresource, call.subresource)
        };
        self.scope != if call.namespace.is_empty() { "Namespaced" } else { "Cluster" }
            && self.api_groups.iter().any(|group| is(group, call.group))
            && self.operations.iter().any(|own| is(own, call.operation))
            && self.resources.iter().any(names_resource)
    }
}

impl Webhook {
    /// Whether it is podballast's, Kruise's or a Kubewarden policy's.
    pub fn enforces_budgets(&self) -> bool {
        ENFORCERS.iter().any(|name| self.is_named(name))
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.contains(name) || self.configuration.contains(name)
    }
}

/// Every webhook of the context. Match conditions, and selectors on namespaces that are not at hand, are taken to hold.
pub struct Webhooks<'a> {
    cluster: &'a Cluster<'a>,
    all: Vec<Webhook>,
}

impl<'a> Webhooks<'a> {
    /// `None` if the context has no `webhooks`.
    pub fn of(cluster: &'a Cluster<'a>) -> Result<Option<Self>, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Configuration {
            webhooks: Vec<Webhook>,
        }
        let Some(configurations) = &cluster.webhooks else { return Ok(None) };
        let mut all = Vec::new();
        for object in configurations.all() {
            let own = Object::view::<Configuration>(object)?.webhooks.into_iter();
            all.extend(own.map(|webhook| Webhook { configuration: object.title(), ..webhook }));
        }
        Ok(Some(Self { cluster, all }))
    }

    pub fn seeing(&self, call: Call<'_>) -> impl Iterator<Item = &Webhook> {
        self.all.iter().filter(move |webhook| {
            let namespaces = self.cluster.namespaces.as_ref();
            webhook.rules.iter().any(|rule| rule.covers(&call))
                && webhook.object_selector.matches(call.labels.unwrap_or(&StringMap::default()))
                && (call.namespace.is_empty()
                    || namespace_matches(&webhook.namespace_selector, call.namespace, namespaces) != Some(false))
        })
    }

    pub fn seeing_evictions(&self, namespace: &str) -> impl Iterator<Item = &Webhook> {
        self.seeing(Call::eviction(namespace))
    }

    /// Whether podballast's own webhook, the one host that can start a replacement, sees the namespace's evictions.
    pub fn can_surge(&self, namespace: &str) -> bool {
        self.seeing_evictions(namespace)
            .any(|webhook| webhook.is_named("podballast") && !webhook.is_named("kubewarden"))
    }

    /// Says so if no PodUnavailableBudget of the namespace has any effect on evictions.
    pub fn unenforced(&self, namespace: &str) -> Option<String> {
        (!self.seeing_evictions(namespace).any(Webhook::enforces_budgets)).then(|| gap("evictions", namespace))
    }

    /// Says so if no PodUnavailableBudget has any effect on the pod's deletion.
    pub fn unenforced_on_deletion(&self, pod: &Pod<'_>) -> Option<String> {
        (!self.seeing_deletion(pod).any(Webhook::enforces_budgets)).then(|| gap("deletions", pod.namespace()))
    }

    /// Says so if no PodDisruptionBudget has any effect on the pod's deletion. Kruise does not apply them.
    pub fn pdbs_unenforced_on_deletion(&self, pod: &Pod<'_>) -> Option<String> {
        let is_ours = |webhook: &Webhook| webhook.is_named("podballast") || webhook.is_named("kubewarden");
        let namespace = pod.namespace();
        (!self.seeing_deletion(pod).any(is_ours)).then(|| {
            format!(
                "nothing applies the PodDisruptionBudgets of namespace {namespace} to deletions: \
                 no webhook of podballast or Kubewarden sees them"
            )
        })
    }

    fn seeing_deletion(&self, pod: &Pod<'_>) -> impl Iterator<Item = &Webhook> {
        self.seeing(Call { labels: Some(&pod.metadata.labels), ..Call::on_pod("DELETE", pod.namespace()) })
    }
}

fn gap(requests: &str, namespace: &str) -> String {
    format!(
        "nothing enforces the PodUnavailableBudgets of namespace {namespace}: \
         no webhook of podballast, Kruise or Kubewarden sees its pods' {requests}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn is_enforced(name: &str, mut webhook: Value) -> bool {
        let rule = json!({"apiGroups": [""], "operations": ["CREATE"], "resources": [webhook["resource"]]});
        (webhook["name"], webhook["rules"]) = (name.into(), json!([rule]));
        let context = json!({
            "webhooks": [{"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "checks"}, "webhooks": [webhook]}],
            "namespaces": [{"metadata": {"name": "shop", "labels": {"team": "red"}}}],
        });
        let text = context.to_string();
        let cluster: Cluster<'_> = crate::json::read(&text).unwrap();
        Webhooks::of(&cluster).unwrap().unwrap().unenforced("shop").is_none()
    }

    #[test]
    fn only_the_three_hosts_enforce() {
        let webhook = json!({"resource": "pods/eviction"});
        assert!(is_enforced("disruption.podballast.dev", webhook.clone()));
        assert!(is_enforced("clusterwide-budget.kubewarden.admission", webhook.clone()));
        assert!(!is_enforced("validation.gatekeeper.sh", webhook));
    }

    #[test]
    fn a_rule_must_name_the_subresource() {
        for (resource, sees) in [("pods", false), ("*", false), ("pods/*", true), ("*/*", true), ("*/eviction", true)] {
            assert_eq!(is_enforced("podballast", json!({"resource": resource})), sees, "{resource}");
        }
    }

    #[test]
    fn selectors_keep_a_webhook_away() {
        let with = |field: &str, labels: Value| json!({"resource": "pods/eviction", field: {"matchLabels": labels}});
        assert!(is_enforced("podballast", with("namespaceSelector", json!({"team": "red"}))));
        assert!(!is_enforced("podballast", with("namespaceSelector", json!({"team": "blue"}))));
        assert!(!is_enforced("podballast", with("objectSelector", json!({"app": "web"}))));
    }
}
