//! Decides one review: alone if it needs no write and no list, and otherwise in its namespace's batch.

use super::Batcher;
use super::probe::{ReplicaState, is_probe};
use super::response::Response;
use crate::clock::now;
use crate::serve::cache::{Store, off_thread};
use crate::serve::controller::{Event, emit};
use crate::serve::setup::Enforcement;
use podballast_core::json;
use podballast_core::model::{Decision, Request, Settings};
use podballast_core::ops::writing::{self, Error, Job, Pending, Progress, Reads};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout_at};

/// Commit, lag and clock skew together must stay under half of the shortest reservation's life.
pub const LONGEST_WAIT: Duration = Duration::from_secs(4);

/// Which of the registered paths a review came by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Mutate,
    Validate,
    /// Evictions that only the API server limits, so a failure lets them pass.
    Surge,
}

pub struct Webhook {
    store: Arc<Store>,
    batcher: Arc<Batcher>,
    enforcement: Arc<Enforcement>,
    /// An audit counts a namespace for each request, so few run at once.
    audits: Semaphore,
}

impl Webhook {
    pub fn new(store: Arc<Store>, batcher: Arc<Batcher>, enforcement: Arc<Enforcement>) -> Self {
        Self { store, batcher, enforcement, audits: Semaphore::new(2) }
    }

    /// `timeout` is how long the API server waits. Fails only for a body that is no review.
    pub async fn answer(
        &self,
        body: &[u8],
        route: Route,
        timeout: Option<Duration>,
    ) -> Result<String, podballast_core::Error> {
        let started = Instant::now();
        let deadline = started + timeout.map_or(LONGEST_WAIT, |timeout| LONGEST_WAIT.min(timeout * 4 / 5));
        let review = json::utf8(body)?;
        let request: Request<'_> = json::read(review)?;
        if request.uid.is_empty() {
            return Err(request.missing("uid"));
        }
        let mut response = Response::allowing(&request);
        // A pod is placed once, when it can be changed. An audit changes nothing, so it needs no mutating webhook.
        if is_probe(&request) {
            response.refuse(400, ReplicaState::of(&self.enforcement, &self.store.cache.read()).to_message());
        } else if route == Route::Mutate || self.enforcement.is_audit || !request.is_pod_creation() {
            let features = self.enforcement.features();
            if let Some(settings) = &features.enforced {
                let decided = async { self.request_surge(self.enforce(review, &request, settings).await?).await };
                let outcome = self.within(deadline, decided).await;
                let outcome = outcome.or_else(|error| self.without_spreads(&request, settings, error));
                self.record(&request, &outcome, "enforce");
                outcome.iter().for_each(|decision| self.report_limit(&request, decision));
                match outcome {
                    Err(error) if route == Route::Surge => {
                        response.warn(format!("podballast started no replacement: {error}"))
                    }
                    outcome => response.enforce(&request, outcome),
                }
            }
            if let Some(settings) = &features.audited {
                let outcome = self.within(deadline, self.audit(review, &request, settings)).await;
                self.record(&request, &outcome, "audit");
                response.report(&outcome);
            }
        }
        self.store.metrics.decision_seconds.observe(started.elapsed().as_secs_f64());
        Ok(response.into_review())
    }

    async fn within(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<Decision, Error>>,
    ) -> Result<Decision, Error> {
        if !self.enforcement.has_started() {
            return Err(Error::Unavailable("it is still filling its caches; try again".into()));
        }
        let late = "the API server was slow, or other writes kept winning; try again";
        timeout_at(deadline, work).await.unwrap_or_else(|_| Err(Error::Unavailable(late.into())))
    }

    async fn enforce(&self, review: &str, request: &Request<'_>, settings: &Arc<Settings>) -> Result<Decision, Error> {
        let (arrived, mut reads, namespace) = (now(), Reads::default(), writing::namespace_of(request));
        loop {
            match writing::decide_alone(&self.store.snapshot(namespace), &reads, request, settings, arrived) {
                Progress::Decided(decision) => return Ok(decision),
                Progress::Failed(error) => return Err(error),
                Progress::Reads(wanted) => self.store.read_into(wanted, &mut reads).await,
                Progress::NeedsBatch => break,
            }
        }
        let (caller, answer) = oneshot::channel();
        self.batcher.submit(namespace, Job::new(caller, review.into(), request, settings.clone(), arrived), reads);
        answer.await.unwrap_or_else(|_| Err(Error::Unavailable("it is stopping; try again".into())))
    }

    /// A batch writes statuses. The one effect of a refusal is on the pod, and is made here.
    async fn request_surge(&self, decision: Decision) -> Result<Decision, Error> {
        for effect in decision.effects.iter().filter(|_| !decision.allowed) {
            self.store.commit(effect).await?;
            self.store.metrics.count_surge("requested");
        }
        Ok(decision)
    }

    /// A removal that has run out of time may have waited only for its spread.
    fn without_spreads(&self, request: &Request<'_>, settings: &Settings, error: Error) -> Result<Decision, Error> {
        writing::decide_without_spreads(&self.store.snapshot(&request.namespace), request, settings, error)
    }

    async fn audit(&self, review: &str, request: &Request<'_>, settings: &Arc<Settings>) -> Result<Decision, Error> {
        let (review, mut reads) = (Arc::<str>::from(review), Reads::default());
        loop {
            let turn = self.audits.acquire().await;
            let snapshot = self.store.snapshot(writing::namespace_of(request));
            let (review, settings, known) = (review.clone(), settings.clone(), reads.clone());
            let audited = off_thread(move || {
                let request = json::read(&review).map_err(|error| Pending::Failed(error.into()))?;
                writing::audit(&snapshot, &known, &request, &settings)
            });
            match audited.await {
                Ok(decision) => return Ok(decision),
                Err(Pending::Failed(error)) => return Err(error),
                Err(Pending::Reads(wanted)) => {
                    drop(turn);
                    self.store.read_into(wanted, &mut reads).await;
                }
            }
        }
    }

    /// Counts a refusal against its budget or spread, and now and then tells of it in an Event.
    fn report_limit(&self, request: &Request<'_>, decision: &Decision) {
        let Some(subject) = decision.limited_by.as_ref().filter(|_| request.is_dry_run() == Ok(false)) else { return };
        if self.store.metrics.objects.count_refusal(subject) {
            let reason = if decision.allowed { "PodUnplaced" } else { "DisruptionRefused" };
            let event =
                Event::warning(reason, format!("{} (asked by {})", decision.message, request.user_info.username));
            let (api, subject) = (self.store.api.clone(), subject.clone());
            tokio::spawn(async move { emit(&api, &subject, &event).await });
        }
    }

    fn record(&self, request: &Request<'_>, outcome: &Result<Decision, Error>, mode: &'static str) {
        let (uid, user) = (request.uid.as_str(), request.user_info.username.as_str());
        self.store.metrics.count_decision(mode, outcome.as_ref().ok().map(|decision| decision.reason));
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
}
