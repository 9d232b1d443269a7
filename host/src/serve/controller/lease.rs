//! Elects the one replica that reconciles.

use crate::client::{Error, Result, collection};
use crate::clock::now;
use crate::serve::cache::Store;
use crate::serve::options::NAME;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PostParams};
use kube::core::Request;
use parking_lot::Mutex;
use podballast_core::json;
use podballast_core::model::Time;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

const DURATION: Duration = Duration::from_secs(15);
/// The holder stops this long after it last renewed, well before another may start.
const SAFE_FOR: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// How long the holder may be unable to reconcile before it lets another replica try.
const LONGEST_BROKEN: Duration = Duration::from_secs(5);

/// Whether this replica holds the Lease: when it won, and until when it may act.
#[derive(Default)]
pub struct Leadership(Mutex<Option<(Time, Instant)>>);

impl Leadership {
    /// When this replica won the Lease, while it holds it.
    pub fn since(&self) -> Option<Time> {
        self.0.lock().filter(|(_, until)| Instant::now() < *until).map(|(since, _)| since)
    }

    fn end(&self) {
        *self.0.lock() = None;
    }
}

pub struct Candidate {
    store: Arc<Store>,
    leadership: Arc<Leadership>,
    identity: String,
    leases: Request,
    /// The Lease as it was last read, and since when it has been so. Only our own clock is compared.
    seen: Option<(Lease, Instant)>,
}

impl Candidate {
    pub fn new(store: Arc<Store>, leadership: Arc<Leadership>, namespace: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let leases = collection("coordination.k8s.io/v1", Some(namespace), "leases");
        Self { store, leadership, identity, leases, seen: None }
    }

    /// Never returns. A replica whose watches are broken cannot reconcile, so it neither takes the Lease nor keeps it.
    pub async fn campaign(&mut self) {
        let mut last_healthy = Instant::now();
        loop {
            let is_healthy = self.store.cache.read().is_listed_since(Time::default());
            if is_healthy {
                last_healthy = Instant::now();
            }
            let is_leader = self.leadership.since().is_some();
            let result = if is_healthy || (is_leader && last_healthy.elapsed() < LONGEST_BROKEN) {
                timeout(SAFE_FOR / 2, self.hold()).await
            } else if is_leader {
                tracing::warn!("this replica cannot reconcile, and gives up the Lease");
                timeout(SAFE_FOR / 2, self.resign()).await
            } else {
                sleep(RETRY / 20).await;
                continue;
            };
            match result {
                Ok(Err(failure)) if !failure.is_conflict() => tracing::warn!(%failure, "the Lease cannot be held"),
                Err(_) => tracing::warn!("the API server did not answer about the Lease"),
                Ok(_) => {}
            }
            sleep(RETRY).await;
        }
    }

    async fn read(&self) -> Result<Option<Lease>> {
        let text = self.store.api.get(&self.leases, NAME).await?;
        text.map(|text| serde_json::from_str(&text).map_err(Error::transport)).transpose()
    }

    fn is_ours(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
    }

    /// Takes the Lease if it is free, or renews it.
    async fn hold(&mut self) -> Result<()> {
        let (started, stored) = (Instant::now(), self.read().await?);
        let exists = stored.is_some();
        // A Lease that was deleted may still have a holder, who is waited for like any other.
        let last_holder = self.seen.as_ref().and_then(|(lease, _)| lease.spec.clone());
        let mut lease = stored.unwrap_or_else(|| Lease { spec: last_holder, ..Lease::default() });
        let since =
            self.seen.take().filter(|(seen, _)| seen.spec == lease.spec).map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((lease.clone(), since));

        let (spec, time) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        if !self.is_ours(spec) {
            self.leadership.end();
            if spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty()) && since.elapsed() < DURATION {
                return Ok(());
            }
            (spec.holder_identity, spec.acquire_time) = (Some(self.identity.clone()), time.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (time, Some(DURATION.as_secs() as i32));
        lease.metadata.name = Some(NAME.into());
        let (params, body) = (PostParams::default(), json::write(&lease).into_bytes());
        let request = if exists { self.leases.replace(NAME, &params, body) } else { self.leases.create(&params, body) };
        self.store.api.send(request).await?;

        let won = self.leadership.since().unwrap_or_else(|| {
            tracing::info!("this replica holds the Lease, and lists everything again");
            let won = now();
            self.store.relist.send_replace(());
            won
        });
        *self.leadership.0.lock() = Some((won, started + SAFE_FOR));
        Ok(())
    }

    /// Lets another replica take over at once.
    pub async fn resign(&self) -> Result<()> {
        self.leadership.end();
        let ours = self.read().await?.filter(|lease| lease.spec.as_ref().is_some_and(|spec| self.is_ours(spec)));
        let Some(lease) = ours else { return Ok(()) };
        let patch =
            json!({"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": {"holderIdentity": null}});
        self.store.api.patch(&self.leases, NAME, &Patch::Merge(patch)).await.map(drop)
    }
}
