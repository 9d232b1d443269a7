//! Elects the one replica that reconciles.

use super::App;
use crate::client::{Failure, Result, collection};
use http::Method;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

const DURATION: Duration = Duration::from_secs(15);
/// The holder stops this long after it last renewed, well before another may start.
const SAFE_FOR: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

/// A time of holding the Lease.
#[derive(Clone, Copy)]
pub struct Term {
    /// The round of lists that was started when it was won.
    pub round: u64,
    pub until: Instant,
}

pub struct Candidate {
    app: Arc<App>,
    leases: String,
    /// The Lease as it was last read, and since when it has been so. Only our own clock is compared.
    seen: Option<(Lease, Instant)>,
}

impl Candidate {
    pub fn new(app: &Arc<App>) -> Self {
        let leases = collection("coordination.k8s.io/v1", Some(&app.namespace), "leases");
        Self { app: app.clone(), leases, seen: None }
    }

    /// Never returns.
    pub async fn campaign(&mut self) {
        loop {
            let started = Instant::now();
            match timeout(SAFE_FOR / 2, self.try_to_hold()).await {
                Ok(Ok(true)) => {
                    let round = self.app.term().unwrap_or_else(|| {
                        tracing::info!("this replica holds the Lease, and lists everything again");
                        self.app.round.send_modify(|round| *round += 1);
                        *self.app.round.borrow()
                    });
                    *self.app.term.lock() = Some(Term { round, until: started + SAFE_FOR });
                }
                Ok(Ok(false)) => *self.app.term.lock() = None,
                Ok(Err(failure)) if failure.is_conflict() => {}
                Ok(Err(failure)) => tracing::warn!(%failure, "the Lease cannot be held"),
                Err(_) => tracing::warn!("the API server did not answer about the Lease"),
            }
            sleep(RETRY).await;
        }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.leases, super::NAME)
    }

    async fn read(&self) -> Result<Option<Lease>> {
        self.app.api.get(&self.path()).await?.map(|text| serde_json::from_str(&text).map_err(Failure::new)).transpose()
    }

    fn is_ours(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.app.identity)
    }

    async fn try_to_hold(&mut self) -> Result<bool> {
        let stored = self.read().await?;
        let (method, path) =
            if stored.is_some() { (Method::PUT, self.path()) } else { (Method::POST, self.leases.clone()) };
        // A Lease that was deleted may still have a holder, who is waited for like any other.
        let last_holder = self.seen.as_ref().and_then(|(lease, _)| lease.spec.clone());
        let mut lease = stored.unwrap_or_else(|| Lease { spec: last_holder, ..Lease::default() });
        let since =
            self.seen.take().filter(|(seen, _)| seen.spec == lease.spec).map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((lease.clone(), since));

        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        if !self.is_ours(spec) {
            if spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty()) && since.elapsed() < DURATION {
                return Ok(false);
            }
            *self.app.term.lock() = None;
            (spec.holder_identity, spec.acquire_time) = (Some(self.app.identity.clone()), now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(DURATION.as_secs() as i32));
        lease.metadata.name = Some(super::NAME.into());
        self.app.api.write(method, &path, &json!(lease)).await.map(|_| true)
    }

    /// Lets another replica take over at once.
    pub async fn resign(&self) -> Result<()> {
        *self.app.term.lock() = None;
        let ours = self.read().await?.filter(|lease| lease.spec.as_ref().is_some_and(|spec| self.is_ours(spec)));
        let Some(lease) = ours else { return Ok(()) };
        let patch =
            json!({"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": {"holderIdentity": null}});
        self.app.api.patch(&self.path(), "merge", patch.to_string()).await.map(drop)
    }
}
