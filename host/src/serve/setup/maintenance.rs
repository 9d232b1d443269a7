//! The loop that keeps the features, the certificate and the webhook configurations current.

use super::tls::{self, Pair};
use super::webhooks::Registration;
use super::{Enforcement, PathSecrets, ServedCertificate};
use crate::client;
use crate::clock::now;
use crate::serve::cache::Store;
use crate::serve::options::Serve;
use anyhow::Result;
use podballast_core::model::{Settings, Time};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};

const PERIOD: Duration = Duration::from_secs(2);

pub struct Maintenance {
    store: Arc<Store>,
    options: Serve,
    namespace: String,
    pub certificate: Arc<ServedCertificate>,
    pub secrets: Arc<PathSecrets>,
    registration: Registration,
    latest: Option<Pair>,
    served: Option<Pair>,
    lacks_definitions: bool,
}

impl Maintenance {
    /// Files that cannot be served are refused at the start. Later, the last good ones stay.
    pub fn new(store: Arc<Store>, options: &Serve, namespace: &str, settings: Settings) -> Result<Self> {
        let (latest, certificate) = (tls::from_files(options)?, Arc::new(ServedCertificate::default()));
        latest.iter().try_for_each(|pair| certificate.set(pair))?;
        Ok(Self {
            options: options.clone(),
            namespace: namespace.into(),
            certificate,
            secrets: PathSecrets::new(store.clone()).into(),
            registration: Registration::new(store.clone(), namespace.into(), options.secret_path, settings),
            served: latest.clone(),
            latest,
            lacks_definitions: options.install_crds,
            store,
        })
    }

    /// Never returns. It runs every two seconds, and at once after `wake`.
    pub async fn run(mut self, enforcement: Arc<Enforcement>, wake: Arc<Notify>, on_new_features: impl Fn()) {
        let mut next_poll = Instant::now();
        loop {
            self.secrets.update();
            if Instant::now() >= next_poll {
                self.store.cache.write().expire(now());
                self.store.metrics.objects.forget_deleted(&self.store.cache.read());
                complain(timeout(PERIOD * 5, self.poll()).await);
                next_poll = Instant::now() + PERIOD;
            }
            let is_known = {
                let cache = self.store.cache.read();
                cache.is_full() || (enforcement.has_started() && cache.is_listed_since(Time::default()))
            };
            if is_known && enforcement.update(&self.store) {
                on_new_features();
            }
            // A broken watch on some other kind must not leave a new budget unguarded, or a secret in use.
            if is_known || enforcement.has_started() {
                complain(timeout(PERIOD * 5, self.register()).await);
                self.secrets.update();
                if (self.served.is_some() || self.options.controller_only) && !self.lacks_definitions {
                    enforcement.start();
                }
            }
            timeout_at(next_poll, wake.notified()).await.ok();
        }
    }

    async fn poll(&mut self) -> Result<()> {
        if self.lacks_definitions {
            let definitions = client::definitions();
            // Creating never replaces a definition, and no release tool tracks one that it did not make.
            for definition in podballast_core::ops::schema::definitions() {
                match self.store.api.send(definitions.create(&Default::default(), definition.to_string().into())).await
                {
                    Err(failure) if !failure.is_conflict() => return Err(failure.into()),
                    _ => {}
                }
            }
            self.lacks_definitions = false;
        }
        self.latest = match self.options.tls_secret.as_ref().zip(self.options.tls_host.as_ref()) {
            Some((name, host)) => Some(tls::from_secret(&self.store.api, &self.namespace, name, host).await?),
            None => tls::from_files(&self.options)?,
        };
        Ok(())
    }

    /// A certificate of our own making is trusted before it is served.
    async fn register(&mut self) -> Result<()> {
        let own = self.latest.as_ref().filter(|_| self.options.tls_secret.is_some());
        let registered = match self.options.controller_only {
            true => Ok(()),
            false => self.registration.update(own.map(|pair| pair.certificate.as_str())).await,
        };
        if registered.is_err() {
            // The cached configurations may be behind.
            self.secrets.read_configurations().await;
        }
        if let Some(pair) =
            self.latest.as_ref().filter(|_| self.latest != self.served && (own.is_none() || registered.is_ok()))
        {
            self.certificate.set(pair)?;
            self.served = self.latest.clone();
            tracing::info!("a new certificate is served");
        }
        registered
    }
}

/// A conflict means that another replica was first.
fn complain(result: Result<Result<()>, tokio::time::error::Elapsed>) {
    match result.unwrap_or_else(|late| Err(late.into())) {
        Err(error) if !error.downcast_ref().is_some_and(client::Error::is_conflict) => {
            tracing::warn!(failure = format!("{error:#}"), "maintenance failed, and will be tried again");
        }
        _ => {}
    }
}
