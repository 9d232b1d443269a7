//! From an AdmissionReview to its answer.

use super::App;
use super::desk::{self, Job, LONGEST_WAIT};
use super::facts::{Fetched, Stall};
use super::judge::{audit, judge};
use crate::client::{Failure, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Bytes;
use podballast_core::context::Slot;
use podballast_core::json;
use podballast_core::model::{Decision, Reason, Request, Settings};
use serde::Serialize;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Refusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Refusal {
    code: u16,
    message: String,
}

/// `patience` is how long the API server waits. Fails only for a body that is no review.
pub async fn answer(app: &Arc<App>, review: &Bytes, may_mutate: bool, patience: Option<Duration>) -> Result<String> {
    let started = Instant::now();
    let deadline = started + patience.map_or(LONGEST_WAIT, |patience| LONGEST_WAIT.min(patience * 4 / 5));
    let request: Request<'_> = json::read(json::utf8(review)?)?;
    if request.uid.is_empty() {
        return Err(request.missing("uid").into());
    }
    let mut response = Response { uid: &request.uid, allowed: true, ..Response::default() };
    // A pod is placed once, when it can be changed.
    if may_mutate || !request.is_pod_creation() {
        let duties = app.duties.read().clone();
        if let Some(settings) = &duties.enforced {
            let outcome = within(app, deadline, enforce(app, review, &request, settings)).await;
            record(app, &request, &outcome, "enforce");
            response.enforce(&request, outcome);
        }
        if let Some(settings) = &duties.audited {
            let outcome = within(app, deadline, observe(app, &request, settings)).await;
            record(app, &request, &outcome, "audit");
            response.warnings.extend(finding(&outcome));
        }
    }
    app.metrics.decision_seconds.observe(started.elapsed().as_secs_f64());
    let response = json::write(&response);
    Ok(format!(r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{response}}}"#))
}

async fn within(app: &App, deadline: Instant, work: impl Future<Output = Result<Decision>>) -> Result<Decision> {
    if !app.has_started.load(Ordering::Relaxed) {
        return Err(Failure::new("it is still filling its caches; try again"));
    }
    let late = |_| Err(Failure::new("the API server was slow, or other writes kept winning; try again"));
    timeout_at(deadline, work).await.unwrap_or_else(late)
}

async fn enforce(app: &Arc<App>, review: &Bytes, request: &Request<'_>, settings: &Arc<Settings>) -> Result<Decision> {
    let mut fetched = Fetched::new();
    loop {
        let judged = judge(&app.store.read(), &fetched, request, settings);
        match judged {
            Ok(decision) if decision.effects.is_empty() => return Ok(decision),
            Err(Stall::Failed(failure)) => return Err(failure),
            Err(Stall::Fetch(needs)) if needs.iter().all(|need| need.slot != Slot::Pods) => {
                app.fetch(needs, &mut fetched).await;
            }
            // A write, like a list of pods, serves everyone who waits for it.
            _ => break,
        }
    }
    fetched.retain(|need, _| need.name.is_some());
    let (answer, answered) = oneshot::channel();
    desk::submit(app, &request.namespace, Job { review: review.clone(), settings: settings.clone(), fetched, answer });
    answered.await.map_err(Failure::new)?
}

async fn observe(app: &App, request: &Request<'_>, settings: &Settings) -> Result<Decision> {
    let mut fetched = Fetched::new();
    loop {
        let judged = audit(&app.store.read(), &fetched, request, settings);
        match judged {
            Ok(decision) => return Ok(decision),
            Err(Stall::Failed(failure)) => return Err(failure),
            Err(Stall::Fetch(needs)) => app.fetch(needs, &mut fetched).await,
        }
    }
}

impl Response<'_> {
    fn enforce(&mut self, request: &Request<'_>, outcome: Result<Decision>) {
        match outcome {
            Ok(Decision { allowed, code, message, warnings, patch, .. }) => {
                (self.allowed, self.warnings) = (allowed, warnings);
                self.status = code.map(|code| Refusal { code, message });
                if !patch.is_empty() {
                    (self.patch, self.patch_type) =
                        (Some(BASE64_STANDARD.encode(json::write(&patch))), Some("JSONPatch"));
                }
            }
            Err(failure) if request.is_pod_creation() => {
                self.warnings.push(format!("podballast did not place this pod: {failure}"));
            }
            Err(failure) => {
                // A drain retries a 429 and stops at anything else, so only what may pass by itself gets one.
                let code = if matches!(failure.code, 400 | 403) { failure.code } else { 429 };
                let advice = if failure.is_forbidden() { "; grant that to its service account" } else { "" };
                self.status = Some(Refusal { code, message: format!("podballast cannot decide: {failure}{advice}") });
                self.allowed = false;
            }
        }
    }
}

/// What an audit has to tell the client, if anything.
fn finding(outcome: &Result<Decision>) -> Option<String> {
    match outcome {
        Ok(decision) if !decision.allowed => Some(format!("podballast would deny this: {}", decision.message)),
        Ok(Decision { reason: Reason::Placed | Reason::Unplaced, message, .. }) => {
            Some(format!("podballast would decide: {message}"))
        }
        Ok(_) => None,
        Err(failure) => Some(format!("podballast could not decide: {failure}")),
    }
}

fn record(app: &App, request: &Request<'_>, outcome: &Result<Decision>, mode: &'static str) {
    let (uid, user) = (request.uid.as_str(), request.user_info.username.as_str());
    app.metrics.count_decision(mode, outcome.as_ref().ok().map(|decision| decision.reason));
    match outcome {
        Ok(Decision { allowed, reason, message, effects, patch, .. }) => {
            if *allowed && effects.is_empty() && patch.is_empty() {
                tracing::debug!(mode, uid, user, allowed, ?reason, "{message}");
            } else {
                tracing::info!(mode, uid, user, allowed, ?reason, "{message}");
            }
        }
        Err(failure) => tracing::warn!(mode, uid, user, %failure, "no decision"),
    }
}
