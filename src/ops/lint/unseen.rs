//! Objects that make pods which manifests do not show: a HelmRelease, an Application, an operator's resource.

use crate::context::{Cluster, misspelt_kind};
use crate::json::Raw;
use crate::model::variables::is_variable;
use crate::model::{LabelSelector, Object, Owner, Reference, WorkloadKind};
use serde::Deserialize;

/// The API groups, with those below them, whose objects often stand beside an app and make no pods of it.
const GROUPS_WITHOUT_PODS: &str = "k8s.io cert-manager.io external-secrets.io bitnami.com networking.istio.io \
    security.istio.io telemetry.istio.io traefik.io traefik.containo.us cilium.io projectcalico.org kyverno.io \
    gatekeeper.sh keda.sh source.toolkit.fluxcd.io notification.toolkit.fluxcd.io image.toolkit.fluxcd.io \
    route.openshift.io networking.gke.io cloud.google.com secrets-store.csi.x-k8s.io kind.x-k8s.io backstage.io";

/// Such kinds in groups that also have kinds with pods.
const KINDS_WITHOUT_PODS: &str =
    "ServiceMonitor PodMonitor PrometheusRule Probe AlertmanagerConfig GrafanaDashboard AppProject";

struct PodSource {
    reference: Reference,
    /// `None` if the manifests leave it open.
    namespace: Option<String>,
    /// Whether it deploys a folder of manifests, which may well be the ones at hand.
    deploys_manifests: bool,
}

pub(super) struct Unseen {
    sources: Vec<PodSource>,
    /// Whether a workload may end up in any namespace.
    pub has_variable_namespace: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    target_namespace: Option<String>,
    destination: Destination,
    #[serde(borrow)]
    source: Source<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Destination {
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source<'a> {
    #[serde(borrow)]
    chart: Raw<'a>,
}

/// Manifests that name no namespace are read as in `default`, and may be applied to any.
fn is_open(namespace: &str) -> bool {
    matches!(namespace, "" | "default") || is_variable(namespace)
}

fn source<S, T>(object: &Object<'_, S, T>) -> Option<PodSource> {
    let (group, kind) = (object.group(), object.kind.as_str());
    let is_within = |known: &str| group.strip_suffix(known).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let has_no_pods = GROUPS_WITHOUT_PODS.split(' ').any(is_within) || KINDS_WITHOUT_PODS.split(' ').any(|k| k == kind);
    let is_exception = matches!((group, kind), ("gateway.networking.k8s.io", "Gateway") | ("keda.sh", "ScaledJob"));
    if !group.contains('.') || (has_no_pods && !is_exception) || misspelt_kind(&object.api_version, kind).is_some() {
        return None;
    }
    let Spec { target_namespace, destination, source } = object.spec_view().unwrap_or_default();
    let deploys = matches!(kind, "Application" | "ApplicationSet" | "Kustomization");
    let namespace = target_namespace.or(destination.namespace).or((!deploys).then(|| object.namespace().into()));
    Some(PodSource {
        reference: object.reference(),
        namespace: namespace.filter(|namespace| !is_open(namespace)),
        deploys_manifests: deploys && source.chart.is_absent(),
    })
}

/// A custom kind's template may be of anything, as a SealedSecret's is.
pub(super) fn has_pod_template(owner: &Owner<'_>) -> bool {
    owner.spec.template.0.contains("\"containers\"")
}

impl Unseen {
    pub fn of(cluster: &Cluster<'_>) -> Self {
        // A Rollout, for one, shows its pods' labels.
        let is_seen = |owner: &&Owner<'_>| has_pod_template(owner) && !owner.spec.selector.is_absent();
        let custom = cluster.known_owners(None).iter().filter(|owner| owner.workload_kind() == WorkloadKind::Custom);
        let custom = custom.filter(|owner| !is_seen(owner));
        let others = cluster.objects.iter().flat_map(|objects| objects.all());
        Self {
            sources: custom.filter_map(source).chain(others.filter_map(source)).collect(),
            has_variable_namespace: cluster.known_owners(None).iter().any(|owner| is_variable(owner.namespace())),
        }
    }

    fn within(&self, namespace: &str) -> impl Iterator<Item = &PodSource> {
        self.sources
            .iter()
            .filter(move |source| is_open(namespace) || source.namespace.as_ref().is_none_or(|n| n == namespace))
    }

    /// An object that may make pods in the namespace.
    pub fn any(&self, namespace: &str) -> Option<&Reference> {
        self.within(namespace).next().map(|source| &source.reference)
    }

    /// One that the selector names, and so may add pods to those of the workloads that it matches.
    pub fn named_by(&self, namespace: &str, selector: &LabelSelector) -> Option<&Reference> {
        let sources = self.within(namespace).filter(|source| !source.deploys_manifests);
        sources.map(|source| &source.reference).find(|source| selector.match_labels.values().any(|v| *v == source.name))
    }
}
