//! Finds the features that a running Kruise handles. Two webhooks that both place a pod can give it two zones.

use super::configurations::{Configuration, KRUISE_MUTATING, KRUISE_VALIDATING, MUTATING, VALIDATING};
use crate::serve::options::Feature;
use k8s_openapi::api::apps::v1::Deployment;
use podballast_core::context::Resource;
use podballast_core::json;
use podballast_core::ops::writing::Cache;

const MANAGER: &str = "kruise-controller-manager";

/// Kruise's gates for a feature, each with its default and the stage that can switch it with others.
fn gates(feature: Feature) -> &'static [(&'static str, bool, &'static str)] {
    match feature {
        Feature::Budget => &[
            ("PodUnavailableBudgetDeleteGate", true, "AllBeta"),
            ("PodUnavailableBudgetUpdateGate", false, "AllAlpha"),
        ],
        Feature::Spread => &[("WorkloadSpread", true, "AllBeta")],
        Feature::Protection => &[("ResourcesDeletionProtection", false, "AllBeta")],
    }
}

/// What to set on Kruise to hand a feature over.
pub fn advice(feature: Feature) -> String {
    gates(feature).iter().map(|(gate, ..)| format!("{gate}=false")).collect::<Vec<_>>().join(",")
}

pub fn handles(cache: &Cache, feature: Feature) -> bool {
    let manager = manager(cache);
    let (resource, name, webhooks) = match feature {
        Feature::Budget => (&VALIDATING, KRUISE_VALIDATING, &["vpod.kb.io", "vpodeviction.kb.io"][..]),
        Feature::Spread => (&MUTATING, KRUISE_MUTATING, &["mpod.kb.io"][..]),
        Feature::Protection if manager.is_some() => {
            (&VALIDATING, KRUISE_VALIDATING, &["vservice.kb.io", "vnamespace.kb.io"][..])
        }
        // Kruise registers this one only while the gate is on. It leaves the others in place whatever their gates say.
        Feature::Protection => (&VALIDATING, KRUISE_VALIDATING, &["vservice.kb.io"][..]),
    };
    let Some(entry) = cache.get(resource, "", name) else { return false };
    let is_registered =
        |all: Configuration| all.webhooks.iter().any(|webhook| webhooks.contains(&webhook.name.as_str()));
    if !json::read(entry.text()).map_or(true, is_registered) {
        return false;
    }
    let Some(manager) = manager else { return true };
    // While Kruise rolls, its pods differ. Both guarding a pod is safe then, and so is neither placing it.
    match (is_switched_on(&manager, feature), has_rolled_out(&manager)) {
        (is_on, true) => is_on,
        (_, false) => feature == Feature::Spread,
    }
}

fn manager(cache: &Cache) -> Option<Deployment> {
    // Anyone could give a Deployment that name, so it counts only in Kruise's own namespace.
    let Configuration { webhooks } = json::read(cache.get(&VALIDATING, "", KRUISE_VALIDATING)?.text()).ok()?;
    let service = webhooks.iter().find_map(|webhook| webhook.client_config.service.as_ref());
    let namespace = service.map_or("kruise-system", |service| &service.namespace);
    serde_json::from_str(cache.get(Resource::of("apps/v1", "Deployment")?, namespace, MANAGER)?.text()).ok()
}

fn is_switched_on(manager: &Deployment, feature: Feature) -> bool {
    let pods = manager.spec.iter().filter_map(|spec| spec.template.spec.as_ref());
    let words = pods.flat_map(|pod| &pod.containers).flat_map(|one| one.command.iter().chain(&one.args).flatten());
    let pairs = words.flat_map(|word| word.trim_start_matches("--feature-gates=").split(','));
    let pairs: Vec<_> = pairs.filter_map(|pair| pair.split_once('=')).collect();
    let setting = |gate: &str| {
        let (_, value) = pairs.iter().rfind(|(name, _)| name.trim() == gate)?;
        Some(value.trim().starts_with(['t', 'T', '1']))
    };
    gates(feature).iter().any(|(gate, default, stage)| setting(gate).or_else(|| setting(stage)).unwrap_or(*default))
}

fn has_rolled_out(manager: &Deployment) -> bool {
    manager.status.as_ref().is_some_and(|status| {
        status.observed_generation == manager.metadata.generation && status.updated_replicas == status.replicas
    })
}
