//! Finds the features that a running Kruise handles. Two webhooks that both place a pod can give it two zones.

use super::configurations::{
    Configuration, KRUISE_MUTATING, KRUISE_VALIDATING, MUTATING, VALIDATING, Webhook, requests,
};
use crate::client::{Api, Result, collection};
use crate::serve::options::Feature;
use k8s_openapi::api::apps::v1::Deployment;
use podballast_core::context::Resource;
use podballast_core::json;
use podballast_core::ops::writing::{Cache, Entry};

const MANAGER: &str = "kruise-controller-manager";
/// The last release in which every gate was alpha, and deletion protection was on by default.
const LAST_WITH_ALPHA_GATES: [u32; 3] = [1, 7, 4];

/// Kruise's gates for a feature, each with its default and the stage that can switch it with others.
fn gates(feature: Feature, has_alpha_gates: bool) -> Vec<(&'static str, bool, &'static str)> {
    let stage = if has_alpha_gates { "AllAlpha" } else { "AllBeta" };
    match feature {
        Feature::Budget => {
            vec![("PodUnavailableBudgetDeleteGate", true, stage), ("PodUnavailableBudgetUpdateGate", false, "AllAlpha")]
        }
        Feature::Spread => vec![("WorkloadSpread", true, stage)],
        Feature::Protection => vec![("ResourcesDeletionProtection", has_alpha_gates, stage)],
    }
}

/// What to set on Kruise to hand a feature over.
pub fn advice(feature: Feature) -> String {
    gates(feature, false).iter().map(|(gate, ..)| format!("{gate}=false")).collect::<Vec<_>>().join(",")
}

/// What a cluster shows of Kruise.
pub struct Kruise {
    /// The names of its validating and mutating webhooks.
    webhooks: Vec<String>,
    pub manager: Option<Deployment>,
}

impl Kruise {
    pub(super) fn from_cache(cache: &Cache) -> Self {
        let configurations = [cache.get(&VALIDATING, "", KRUISE_VALIDATING), cache.get(&MUTATING, "", KRUISE_MUTATING)];
        let webhooks = webhooks_of(configurations.into_iter().flatten().map(Entry::text));
        let deployments = Resource::of("apps/v1", "Deployment");
        let manager =
            deployments.zip(namespace(&webhooks)).and_then(|(kind, namespace)| cache.get(kind, namespace, MANAGER));
        Self::new(&webhooks, manager.map(Entry::text))
    }

    pub async fn read(api: &Api) -> Result<Self> {
        let validating = api.get(&requests(&VALIDATING), KRUISE_VALIDATING).await?;
        let mutating = api.get(&requests(&MUTATING), KRUISE_MUTATING).await?;
        let webhooks = webhooks_of(validating.iter().chain(&mutating).map(String::as_str));
        let manager = match namespace(&webhooks) {
            Some(namespace) => api.get(&collection("apps/v1", Some(namespace), "deployments"), MANAGER).await?,
            None => None,
        };
        Ok(Self::new(&webhooks, manager.as_deref()))
    }

    fn new(webhooks: &[Webhook], manager: Option<&str>) -> Self {
        let webhooks = webhooks.iter().map(|webhook| webhook.name.clone()).collect();
        Self { webhooks, manager: manager.and_then(|text| serde_json::from_str(text).ok()) }
    }

    pub fn is_installed(&self) -> bool {
        !self.webhooks.is_empty()
    }

    pub fn handles(&self, feature: Feature) -> bool {
        let webhooks = match feature {
            Feature::Budget => &["vpod.kb.io", "vpodeviction.kb.io"][..],
            Feature::Spread => &["mpod.kb.io"],
            Feature::Protection if self.manager.is_some() => &["vservice.kb.io", "vnamespace.kb.io"],
            // Kruise registers this one only while the gate is on. It leaves the others in place whatever their gates say.
            Feature::Protection => &["vservice.kb.io"],
        };
        if !self.webhooks.iter().any(|name| webhooks.contains(&name.as_str())) {
            return false;
        }
        let Some(manager) = &self.manager else { return true };
        // While Kruise rolls, its pods differ. Both guarding a pod is safe then, and so is neither placing it.
        if has_rolled_out(manager) { is_switched_on(manager, feature) } else { feature == Feature::Spread }
    }
}

fn webhooks_of<'t>(configurations: impl Iterator<Item = &'t str>) -> Vec<Webhook> {
    configurations.flat_map(|text| json::read::<Configuration>(text).unwrap_or_default().webhooks).collect()
}

/// Anyone could give a Deployment the manager's name, so it counts only in the namespace that the webhooks call.
fn namespace(webhooks: &[Webhook]) -> Option<&str> {
    let service = webhooks.iter().find_map(|webhook| webhook.client_config.service.as_ref());
    service.map(|service| service.namespace.as_str()).or((!webhooks.is_empty()).then_some("kruise-system"))
}

/// The release in an image's tag. An image without one is taken to be recent, so at worst both protect an object.
fn release(image: &str) -> Option<[u32; 3]> {
    let (_, tag) = image.split('@').next()?.rsplit_once(':')?;
    let mut numbers = tag.trim_start_matches('v').split(['.', '-']).map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

fn is_switched_on(manager: &Deployment, feature: Feature) -> bool {
    let pods = manager.spec.iter().filter_map(|spec| spec.template.spec.as_ref());
    let containers = pods.flat_map(|pod| &pod.containers);
    let mut images = containers.clone().filter(|one| one.name == "manager").filter_map(|one| one.image.as_deref());
    let has_alpha_gates = images.next().and_then(release).is_some_and(|release| release <= LAST_WITH_ALPHA_GATES);
    let words = containers.flat_map(|one| one.command.iter().chain(&one.args).flatten());
    let pairs = words.flat_map(|word| word.trim_start_matches("--feature-gates=").split(','));
    let pairs: Vec<_> = pairs.filter_map(|pair| pair.split_once('=')).collect();
    let setting = |gate: &str| {
        let (_, value) = pairs.iter().rfind(|(name, _)| name.trim() == gate)?;
        Some(value.trim().starts_with(['t', 'T', '1']))
    };
    gates(feature, has_alpha_gates)
        .iter()
        .any(|(gate, default, stage)| setting(gate).or_else(|| setting(stage)).unwrap_or(*default))
}

fn has_rolled_out(manager: &Deployment) -> bool {
    manager.status.as_ref().is_some_and(|status| {
        status.observed_generation == manager.metadata.generation && status.updated_replicas == status.replicas
    })
}
