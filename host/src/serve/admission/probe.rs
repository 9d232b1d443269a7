//! How `podballast doctor` asks a replica what it enforces.
//!
//! The question is a dry run that creates a labelled ConfigMap, so it takes the same way as any review: through the API
//! server, the Service and the certificate. The answer is the message of a refusal.

use crate::serve::options::Feature;
use crate::serve::setup::Enforcement;
use podballast_core::json::{self, Raw};
use podballast_core::model::Request;
use podballast_core::ops::writing::Cache;
use serde::{Deserialize, Serialize};

pub const LABEL: &str = "podballast.dev/doctor";
const PREFIX: &str = "podballast answers: ";

pub(super) fn is_probe(request: &Request<'_>) -> bool {
    request.is_about("", "ConfigMap") == Ok(true)
        && request.is_dry_run() == Ok(true)
        && request.object::<Raw<'_>, Raw<'_>>().is_ok_and(|object| object.label(LABEL).is_some())
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplicaState {
    pub version: String,
    pub has_started: bool,
    pub enforced: Vec<Feature>,
    /// It enforces these even while Kruise keeps the PodUnavailableBudgets.
    pub enforces_pdbs: bool,
    pub pdbs_protect_deletions: bool,
    pub broken_watches: Vec<String>,
}

impl ReplicaState {
    pub(super) fn of(enforcement: &Enforcement, cache: &Cache) -> Self {
        let settings = enforcement.features().enforced;
        let enforces = |feature: &Feature| settings.as_ref().is_some_and(|settings| settings.applies(feature.rule()));
        let broken = cache.kinds.iter().filter(|kind| !kind.is_watched());
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            has_started: enforcement.has_started(),
            enforced: Feature::ALL.into_iter().filter(enforces).collect(),
            enforces_pdbs: settings.as_ref().is_some_and(|settings| settings.judges_deletions()),
            pdbs_protect_deletions: enforcement.settings.pdbs_protect_deletions,
            broken_watches: broken.map(|kind| kind.resource.kind.into()).collect(),
        }
    }

    pub(super) fn to_message(&self) -> String {
        format!("{PREFIX}{}", json::write(self))
    }

    /// `None` for any other message from the API server.
    pub fn from_message(message: &str) -> Option<Self> {
        json::read(message.split_once(PREFIX)?.1).ok()
    }
}
