//! Which features are enforced, and which only audited.

use super::kruise::{self, Kruise};
use crate::serve::cache::Store;
use crate::serve::options::{Feature, Serve};
use parking_lot::RwLock;
use podballast_core::model::{Rule, Settings};
use podballast_core::ops::writing::Cache;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Settings whose `rules` are those features; `None` where there are none.
#[derive(Clone)]
pub struct Features {
    pub enforced: Option<Arc<Settings>>,
    pub audited: Option<Arc<Settings>>,
}

pub struct Enforcement {
    pub settings: Settings,
    pub is_audit: bool,
    take_over: Vec<Feature>,
    features: RwLock<Features>,
    has_started: AtomicBool,
}

impl Enforcement {
    /// Nothing is decided until the caches are full. Meanwhile an audit lets requests through, and otherwise they fail.
    pub fn new(options: &Serve, settings: Settings) -> Self {
        let settings = Settings { cost_on_create: true, current_caps: true, ..settings };
        let all = Some(Arc::new(Settings { rules: None, ..settings.clone() }));
        let (enforced, audited) = if options.audit { (None, all) } else { (all, None) };
        let (features, take_over) = (Features { enforced, audited }.into(), options.take_over.clone());
        Self { settings, is_audit: options.audit, take_over, features, has_started: false.into() }
    }

    pub fn features(&self) -> Features {
        self.features.read().clone()
    }

    /// A broken watch does not undo it: that kind is then read from the API server.
    pub fn has_started(&self) -> bool {
        self.has_started.load(Ordering::Relaxed)
    }

    pub fn start(&self) {
        if !self.has_started.swap(true, Ordering::Relaxed) {
            tracing::info!("ready");
        }
    }

    /// Looks again at what Kruise handles. True if that changed the features.
    pub fn update(&self, store: &Store) -> bool {
        let (mut enforced, mut audited, mut left_to_kruise) = (Vec::new(), Vec::new(), Vec::new());
        let kruise = Kruise::from_cache(&store.cache.read());
        for feature in Feature::ALL {
            let rule = feature.rule();
            let applies = self.settings.applies(rule);
            let yields = applies && !self.take_over.contains(&feature) && kruise.handles(feature);
            let enforces = applies && !yields && !self.is_audit;
            let name = feature.name();
            store.metrics.enforcing.get_or_create(&[("feature", name.clone())]).set(enforces.into());
            left_to_kruise.extend(yields.then(|| (name, kruise::advice(feature))));
            if enforces { &mut enforced } else { &mut audited }.extend(applies.then_some(rule));
        }
        // Kruise applies no PodDisruptionBudget, so those are never left to it.
        let applies_pdbs_alone = !self.is_audit
            && audited.contains(&Rule::Budget)
            && [Cache::namespaces_with_guarding_pdbs, Cache::namespaces_with_surging_pdbs]
                .iter()
                .any(|namespaces| !namespaces(&store.cache.read(), &self.settings).is_empty());
        let rules =
            |settings: &Option<Arc<Settings>>| settings.as_ref().and_then(|s| s.rules.clone()).unwrap_or_default();
        let mut features = self.features.write();
        if rules(&features.enforced) == enforced
            && rules(&features.audited) == audited
            && features.enforced.as_ref().is_some_and(|settings| settings.applies_pdbs_alone) == applies_pdbs_alone
        {
            return false;
        }
        tracing::info!(?enforced, ?audited, "features");
        for (feature, gates) in left_to_kruise {
            tracing::warn!(
                feature,
                "Kruise handles this feature, so it is only audited; to hand it over, set {gates} on Kruise"
            );
        }
        let with = |rules: Vec<Rule>, applies_pdbs_alone: bool| {
            (!rules.is_empty() || applies_pdbs_alone)
                .then(|| Settings { rules: Some(rules), applies_pdbs_alone, ..self.settings.clone() }.into())
        };
        *features = Features { enforced: with(enforced, applies_pdbs_alone), audited: with(audited, false) };
        true
    }
}
