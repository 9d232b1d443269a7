//! `podballast can-i`.

use super::decision;
use super::session::Session;
use anyhow::{Result, anyhow};
use clap::ValueEnum;
use podballast_core::context::Slot;
use podballast_core::json;
use podballast_core::model::{Decision, Pod};
use podballast_core::ops::admit::Admission;
use podballast_core::rules::webhooks::Webhooks;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Removal {
    Evict,
    Delete,
}

/// The namespace and name that `NAME` or `NAMESPACE/NAME` stands for.
pub fn qualify_pod(session: &Session<'_>, pod: &str) -> Result<(String, String)> {
    session.qualify("pod", pod, |cluster, name| {
        let named = cluster.pods(None).unwrap_or_default().iter().filter(|pod| pod.name() == name);
        named.map(|pod| pod.namespace().into()).collect()
    })
}

pub fn run(session: &mut Session<'_>, verb: Removal, pod: &str) -> Result<bool> {
    let (namespace, name) = qualify_pod(session, pod)?;
    // With the pods at hand, no stored status is trusted.
    session.resolve(|cluster| cluster.pods(Some(&namespace)).map(drop))?;
    let found = session.cluster.pods.as_ref().and_then(|pods| pods.named(&namespace, &name).first());
    let pod = found.cloned().ok_or_else(|| anyhow!("there is no pod {namespace}/{name}"))?;
    let (operation, sub_resource) = if verb == Removal::Evict { ("CREATE", "eviction") } else { ("DELETE", "") };
    let request = json!({
        "kind": {"kind": "Pod"}, "operation": operation, "subResource": sub_resource,
        "namespace": namespace, "name": name, "oldObject": pod.view::<Value>()?, "dryRun": true,
    });
    let (request, settings) = (request.to_string(), &session.settings.clone());
    let request = json::read(&request)?;
    let decide = |session: &mut Session<'_>| {
        session.resolve(|cluster| Admission { request: &request, cluster, settings }.by_api_server())
    };
    let mut decision = decide(session)?;
    let mut warnings = Vec::new();
    for kind in ["PodUnavailableBudget", "PodDisruptionBudget"] {
        let Some(warning) = unenforced(session, &decision, kind, verb, &pod)? else { continue };
        let budgets = session.cluster.budgets.take().unwrap_or_default();
        session
            .cluster
            .supply_objects(Slot::Budgets, budgets.all().iter().filter(|b| b.kind != kind).cloned().collect());
        decision = decide(session)?;
        warnings.push(warning);
    }
    decision.warnings.extend(warnings);
    decision::show(session, &decision)
}

/// Says so if a budget of this kind had a part in the decision, and the cluster would not enforce it.
fn unenforced(
    session: &mut Session<'_>,
    decision: &Decision,
    kind: &str,
    verb: Removal,
    pod: &Pod<'_>,
) -> Result<Option<String>> {
    let mut subjects = decision.explanation.iter().filter_map(|step| step.object.as_ref());
    if !subjects.any(|subject| subject.starts_with(kind)) {
        return Ok(None);
    }
    Ok(all_webhooks(session)?.and_then(|webhooks| match (verb, kind == "PodDisruptionBudget") {
        (Removal::Evict, true) => None,
        (Removal::Evict, false) => webhooks.unenforced(pod.namespace()),
        (Removal::Delete, true) => webhooks.pdbs_unenforced_on_deletion(pod),
        (Removal::Delete, false) => webhooks.unenforced_on_deletion(pod),
    }))
}

/// `None` unless all of them are known. Files may hold only some of a cluster's webhook configurations.
pub fn all_webhooks<'s>(session: &'s mut Session<'_>) -> Result<Option<Webhooks<'s>>> {
    session.load_webhooks()?;
    Ok(Webhooks::of(&session.cluster)?.filter(|_| session.has_all_webhooks()))
}
