//! Who enforces one object: a host whose webhook sees the requests about it, and acts on them.

use super::installation::Webhook;
use super::report::{Outcome, Subject};
use crate::client::{Api, Result, collection, found};
use crate::serve::Feature;
use crate::serve::kruise::Kruise;
use podballast_core::json;
use podballast_core::model::Object;
use podballast_core::rules::surge;
use podballast_core::rules::webhooks::{Call, Webhooks};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyFields {
    module: String,
    mode: String,
    policy_status: String,
}

/// One of our policies, as a ClusterAdmissionPolicy.
pub struct KubewardenPolicy {
    webhook: String,
    feature: Feature,
    is_protecting: bool,
}

pub async fn kubewarden_policies(api: &Api) -> Result<Vec<KubewardenPolicy>> {
    let all = collection("policies.kubewarden.io/v1", None, "clusteradmissionpolicies").list(&Default::default());
    let Some(text) = found(api.send(all).await)? else { return Ok(Vec::new()) };
    let mut policies = Vec::new();
    for item in crate::client::Page::read(&text)?.items.0 {
        let policy: Object<'_> = json::read(item.0)?;
        let (spec, status): (PolicyFields, PolicyFields) = (policy.spec_view()?, policy.status_view()?);
        // Users push the modules wherever they like, so either name may be the one that shows what a policy is.
        let is_for = |feature: &Feature| {
            [&spec.module, policy.name()]
                .iter()
                .any(|name| name.contains("podballast") && name.contains(&feature.name()))
        };
        policies.extend(Feature::ALL.into_iter().find(is_for).map(|feature| KubewardenPolicy {
            webhook: format!("clusterwide-{}.kubewarden.admission", policy.name()),
            feature,
            is_protecting: spec.mode != "monitor" && status.policy_status == "active",
        }));
    }
    Ok(policies)
}

pub struct Enforcers<'a> {
    pub webhooks: Webhooks<'a>,
    pub podballast: &'a Webhook,
    pub kruise: &'a Kruise,
    pub kubewarden: &'a [KubewardenPolicy],
}

impl Enforcers<'_> {
    /// `call` is a request that the object is there to limit.
    pub fn of(&self, kind: &str, object: &Object<'_>, feature: Feature, call: Call<'_>) -> Subject {
        let is_pdb = kind == "PodDisruptionBudget" && feature == Feature::Budget;
        let seeing: Vec<&str> = self.webhooks.seeing(call).map(|webhook| webhook.name.as_str()).collect();
        let is_seen_by = |suffix: &str| seeing.iter().any(|name| name.ends_with(suffix));
        let (mut enforced_by, mut notes, mut outcome) = (Vec::new(), Vec::new(), Outcome::Ok);
        let mut note = |text: &str| notes.push(text.to_owned());
        match self.podballast {
            Webhook::NotRegistered => {}
            _ if !is_seen_by(".podballast.dev") => note("podballast's webhook does not reach this namespace"),
            Webhook::Answers(state) if state.enforced.contains(&feature) || is_pdb && state.enforces_pdbs => {
                enforced_by.push("podballast");
            }
            Webhook::Answers(_) => note("podballast does not enforce this feature"),
            Webhook::Fails => {
                note("podballast does not answer");
                outcome = Outcome::Problem;
            }
            Webhook::Unknown => {
                note("podballast could not be asked");
                outcome = Outcome::Unknown;
            }
        }
        if !is_pdb && self.kruise.handles(feature) && is_seen_by(".kb.io") {
            enforced_by.push("Kruise");
        }
        for policy in self.kubewarden.iter().filter(|one| one.feature == feature && seeing.contains(&&*one.webhook)) {
            match policy.is_protecting {
                true => enforced_by.push("Kubewarden"),
                false => note("the Kubewarden policy only monitors, or is not active"),
            }
        }
        if surge::is_on(object) && !enforced_by.is_empty() && !enforced_by.contains(&"podballast") {
            note("only podballast's webhook starts replacements, so podballast.dev/surge has no effect");
            outcome = Outcome::Problem;
        } else if feature == Feature::Spread && enforced_by.len() > 1 {
            note("a pod that both place can get two zones");
            outcome = Outcome::Problem;
        } else if enforced_by.is_empty() && outcome == Outcome::Ok {
            note("nothing enforces it");
            outcome = Outcome::Problem;
        }
        let (namespace, name) = (object.namespace().into(), object.name().into());
        Subject { kind: kind.into(), namespace, name, outcome, enforced_by, notes }
    }
}
