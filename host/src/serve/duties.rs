//! Which features are enforced, and which only audited.

use super::options::{Feature, Serve};
use super::{App, kruise};
use clap::ValueEnum;
use podballast_core::model::{Rule, Settings};
use std::sync::Arc;

/// Settings whose `rules` are those features; `None` where there are none.
#[derive(Clone)]
pub struct Duties {
    pub enforced: Option<Arc<Settings>>,
    pub audited: Option<Arc<Settings>>,
}

impl Duties {
    /// Nothing is decided until the caches are full. This says whether a request is refused or let through meanwhile.
    pub fn at_start(options: &Serve, settings: &Settings) -> Self {
        let all = Some(Arc::new(Settings { rules: None, ..settings.clone() }));
        if options.audit { Self { enforced: None, audited: all } } else { Self { enforced: all, audited: None } }
    }
}

impl App {
    /// True if the duties changed.
    pub fn review_duties(&self) -> bool {
        let (mut enforced, mut audited, mut left_to_kruise) = (Vec::new(), Vec::new(), Vec::new());
        for &feature in Feature::value_variants() {
            let rule = match feature {
                Feature::Budget => Rule::Budget,
                Feature::Spread => Rule::Spread,
                Feature::Protection => Rule::Protection,
            };
            let applies = self.settings.applies(rule);
            let yields =
                applies && !self.options.take_over.contains(&feature) && kruise::handles(&self.store.read(), feature);
            let enforces = applies && !yields && !self.options.audit;
            let name = format!("{feature:?}").to_lowercase();
            self.metrics.enforcing.get_or_create(&[("feature", name.clone())]).set(enforces.into());
            left_to_kruise.extend(yields.then(|| (name, kruise::advice(feature))));
            if enforces { &mut enforced } else { &mut audited }.extend(applies.then_some(rule));
        }
        let rules =
            |settings: &Option<Arc<Settings>>| settings.as_ref().and_then(|s| s.rules.clone()).unwrap_or_default();
        let mut duties = self.duties.write();
        if rules(&duties.enforced) == enforced && rules(&duties.audited) == audited {
            return false;
        }
        tracing::info!(?enforced, ?audited, "features");
        for (feature, gates) in left_to_kruise {
            tracing::warn!(
                feature,
                "Kruise handles this feature, so it is only audited; to hand it over, set {gates} on Kruise"
            );
        }
        let with = |rules: Vec<Rule>| {
            (!rules.is_empty()).then(|| Settings { rules: Some(rules), ..self.settings.clone() }.into())
        };
        *duties = Duties { enforced: with(enforced), audited: with(audited) };
        true
    }
}
