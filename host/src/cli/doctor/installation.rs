//! The checks of podballast's own parts, and of the Kruise beside it.

use super::report::{Outcome, Report};
use super::rights;
use crate::cli::hand_over::KINDS;
use crate::client::{Api, Error, Result, collection, definitions};
use crate::clock::now;
use crate::serve::configurations::{Configuration, KRUISE_VALIDATING, VALIDATING, requests};
use crate::serve::kruise::Kruise;
use crate::serve::probe::{self, ReplicaState};
use crate::serve::{Feature, NAME};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{ListParams, ObjectList, PostParams};
use podballast_core::json;
use podballast_core::model::{Object, Origin, SECOND};
use podballast_core::rules::protection;
use serde_json::json;

pub enum Webhook {
    NotRegistered,
    Answers(ReplicaState),
    Fails,
    /// The user may not ask it.
    Unknown,
}

pub async fn check_podballast(api: &Api, namespace: &str, report: &mut Report) -> Result<Webhook> {
    let is_registered = api.get(&requests(&VALIDATING), NAME).await?.is_some();
    let webhook = if is_registered { ask(api, namespace, report).await } else { Webhook::NotRegistered };
    let deployment = match deployment(api).await {
        Ok(Some(deployment)) => deployment,
        Ok(None) => {
            let message = if is_registered { "they do not run under the chart" } else { "podballast is not installed" };
            report.add("replicas", Outcome::Ok, message);
            return Ok(webhook);
        }
        Err(error) => {
            report.add_result("replicas", Err(error));
            return Ok(webhook);
        }
    };
    let pod = deployment.spec.as_ref().and_then(|spec| spec.template.spec.clone()).unwrap_or_default();
    let has_flag = |flag: &str| pod.containers.iter().flat_map(|one| one.args.iter().flatten()).any(|arg| arg == flag);
    let mode = rights::Mode { is_audit: has_flag("--audit"), is_controller_only: has_flag("--controller-only") };
    if !is_registered && !mode.is_controller_only {
        report.add(
            "webhook",
            Outcome::Problem,
            "it is not registered; `helm upgrade --reuse-values` registers it again",
        );
    }
    let (ready, wanted) = (ready_replicas(&deployment), deployment.spec.as_ref().and_then(|spec| spec.replicas));
    let outcome = if ready == 0 { Outcome::Problem } else { Outcome::Ok };
    report.add("replicas", outcome, format!("{ready} of {} are ready", wanted.unwrap_or(1)));
    let own_namespace = deployment.metadata.namespace.as_deref().unwrap_or_default();
    if !mode.is_audit {
        report.add_result("lease", lease(api, own_namespace).await);
    }
    let account = pod.service_account_name.as_deref().unwrap_or("default");
    report.add_result("rights", rights::check(api, own_namespace, account, mode).await);
    Ok(webhook)
}

fn ready_replicas(deployment: &Deployment) -> i32 {
    deployment.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or(0)
}

async fn deployment(api: &Api) -> Result<Option<Deployment>> {
    let params = ListParams::default().labels("app.kubernetes.io/name=podballast").fields("metadata.name=podballast");
    let text = api.send(collection("apps/v1", None, "deployments").list(&params)).await?;
    Ok(serde_json::from_str::<ObjectList<Deployment>>(&text).map_err(Error::transport)?.items.pop())
}

async fn ask(api: &Api, namespace: &str, report: &mut Report) -> Webhook {
    let question = json!({"metadata": {"generateName": "podballast-doctor-", "labels": {probe::LABEL: "true"}}});
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    let request = collection("v1", Some(namespace), "configmaps").create(&dry_run, question.to_string().into());
    let message = match api.send(request).await {
        Ok(_) => "the API server did not pass the question on; upgrade the chart, or name another namespace".into(),
        Err(error) => error.to_string(),
    };
    if let Some(state) = ReplicaState::from_message(&message).filter(|state| state.has_started) {
        let enforced = names(state.enforced.iter().copied());
        report.add(
            "webhook",
            Outcome::Ok,
            format!("podballast {} answers the API server, and enforces {enforced}", state.version),
        );
        report.add("certificate", Outcome::Ok, "the API server trusts it");
        if !state.broken_watches.is_empty() {
            report.add("watches", Outcome::Problem, format!("broken: {}", state.broken_watches.join(", ")));
        }
        return Webhook::Answers(state);
    }
    if !message.contains("doctor.podballast.dev") {
        report.add("webhook", Outcome::Unknown, message);
        return Webhook::Unknown;
    }
    // The URL ends in the secret, which must not end up in a bug report.
    let cause = message.rsplit("\": ").next().unwrap_or_default();
    let check = if cause.contains("x509") || cause.contains("tls:") { "certificate" } else { "webhook" };
    report.add(check, Outcome::Problem, format!("the API server gets no decision: {cause}"));
    Webhook::Fails
}

fn names(features: impl Iterator<Item = Feature>) -> String {
    Some(Vec::from_iter(features.map(Feature::name)).join(", "))
        .filter(|all| !all.is_empty())
        .unwrap_or("nothing".into())
}

async fn lease(api: &Api, namespace: &str) -> Result<(Outcome, String)> {
    let text = api.get(&collection("coordination.k8s.io/v1", Some(namespace), "leases"), NAME).await?;
    let lease: Option<Lease> = text.map(|text| serde_json::from_str(&text)).transpose().map_err(Error::transport)?;
    let spec = lease.and_then(|lease| lease.spec).unwrap_or_default();
    let age = spec.renew_time.map(|renewed| (now().0 - renewed.0.as_millisecond()) / SECOND);
    // Twice its duration allows for this machine's clock.
    let is_fresh = age.is_some_and(|age| age <= 2 * i64::from(spec.lease_duration_seconds.unwrap_or(0)));
    Ok(match spec.holder_identity.filter(|holder| is_fresh && !holder.is_empty()) {
        Some(holder) => (Outcome::Ok, format!("held by {holder}")),
        None => (Outcome::Problem, "no replica holds it, so statuses and deletion costs are not kept".into()),
    })
}

pub async fn check_kruise(api: &Api, report: &mut Report) -> Result<Kruise> {
    let kruise = Kruise::read(api).await?;
    if kruise.is_installed() {
        let handled = names(Feature::ALL.into_iter().filter(|feature| kruise.handles(*feature)));
        let (outcome, message) = match kruise.manager.as_ref().map(ready_replicas) {
            Some(0) => (Outcome::Problem, format!("none of its replicas is ready, and its gates are on for {handled}")),
            Some(_) => (Outcome::Ok, format!("its gates are on for {handled}")),
            None => (Outcome::Unknown, "its webhooks are registered, but its Deployment was not found".into()),
        };
        report.add("kruise", outcome, message);
    }
    let configuration = api.get(&requests(&VALIDATING), KRUISE_VALIDATING).await?;
    let Configuration { webhooks } = configuration.as_deref().map(json::read).transpose()?.unwrap_or_default();
    for (feature, name, prefix) in KINDS.into_iter().filter(|(feature, ..)| !kruise.handles(*feature)) {
        if webhooks.iter().any(|webhook| webhook.name.starts_with(prefix)) {
            let message = format!("it refuses every write of a {}; run `podballast hand-over`", feature.name());
            report.add("kruise", Outcome::Problem, message);
        }
        report.add_result("definition", definition(api, name).await);
    }
    Ok(kruise)
}

async fn definition(api: &Api, name: &str) -> Result<(Outcome, String)> {
    let Some(text) = api.get(&definitions(), name).await? else {
        return Ok((Outcome::Ok, format!("{name} is not installed")));
    };
    let definition: Object<'_> = Object::parse(&text, Origin::default())?;
    Ok(match definition.annotation("meta.helm.sh/release-name") {
        Some(release) if definition.label(protection::LABEL).is_none() => {
            let risk = format!("uninstalling the Helm release {release} would delete {name} and all its objects");
            (Outcome::Problem, format!("{risk}; label it {}=Cascading", protection::LABEL))
        }
        _ => (Outcome::Ok, format!("{name} is installed")),
    })
}
