//! What every replica keeps current beside its caches: its duties, its certificate and the webhook configurations.

use super::App;
use super::tls::{self, Pair, Serving};
use super::webhooks::Keeper;
use crate::client::{Failure, collection};
use anyhow::Result;
use http::Method;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::time::{Instant, timeout, timeout_at};

const PERIOD: Duration = Duration::from_secs(2);

pub struct Upkeep {
    app: Arc<App>,
    serving: Arc<Serving>,
    keeper: Keeper,
    latest: Option<Pair>,
    served: Option<Pair>,
    lacks_definitions: bool,
}

impl Upkeep {
    /// Files that cannot be served are refused at the start. Later, the last good ones stay.
    pub async fn new(app: &Arc<App>, serving: &Arc<Serving>) -> Result<Self> {
        let latest = if app.options.tls_cert.is_some() { tls::current(app).await? } else { None };
        latest.iter().try_for_each(|pair| serving.set(pair))?;
        let (app, serving, lacks_definitions) = (app.clone(), serving.clone(), app.options.install_crds);
        Ok(Self { app, serving, keeper: Keeper::default(), served: latest.clone(), latest, lacks_definitions })
    }

    /// Never returns.
    pub async fn run(mut self) {
        let mut next_poll = Instant::now();
        loop {
            if Instant::now() >= next_poll {
                complain(timeout(PERIOD * 5, self.poll()).await);
                next_poll = Instant::now() + PERIOD;
            }
            let has_started = self.app.has_started.load(Ordering::Relaxed);
            if self.app.store.read().is_full() || (has_started && self.app.store.read().is_listed_since(0)) {
                if self.app.review_duties() {
                    self.app.reconcile_everything();
                }
                complain(timeout(PERIOD * 5, self.apply()).await);
                let can_serve = self.served.is_some() || self.app.options.controller_only;
                if can_serve && !self.lacks_definitions && !self.app.has_started.swap(true, Ordering::Relaxed) {
                    tracing::info!("ready");
                }
            }
            timeout_at(next_poll, self.app.upkeep.notified()).await.ok();
        }
    }

    async fn poll(&mut self) -> Result<()> {
        if self.lacks_definitions {
            let path = collection("apiextensions.k8s.io/v1", None, "customresourcedefinitions");
            // Creating never replaces a definition, and no release tool tracks one that it did not make.
            for definition in podballast_core::ops::schema::definitions() {
                match self.app.api.write(Method::POST, &path, &definition).await {
                    Err(failure) if !failure.is_conflict() => return Err(failure.into()),
                    _ => {}
                }
            }
            self.lacks_definitions = false;
        }
        self.latest = tls::current(&self.app).await?;
        Ok(())
    }

    /// A certificate of our own making is trusted before it is served.
    async fn apply(&mut self) -> Result<()> {
        let own = self.latest.as_ref().filter(|_| self.app.options.tls_secret.is_some());
        let kept = match self.app.options.controller_only {
            true => Ok(()),
            false => self.keeper.keep(&self.app, own.map(|pair| pair.certificate.as_str())).await,
        };
        if let Some(pair) =
            self.latest.as_ref().filter(|_| self.latest != self.served && (own.is_none() || kept.is_ok()))
        {
            self.serving.set(pair)?;
            self.served = self.latest.clone();
            tracing::info!("a new certificate is served");
        }
        Ok(kept?)
    }
}

/// A conflict means that another replica was first.
fn complain(result: Result<Result<()>, tokio::time::error::Elapsed>) {
    match result.unwrap_or_else(|late| Err(late.into())) {
        Err(error) if !error.downcast_ref().is_some_and(Failure::is_conflict) => {
            tracing::warn!(failure = format!("{error:#}"), "upkeep failed, and will be tried again");
        }
        _ => {}
    }
}
