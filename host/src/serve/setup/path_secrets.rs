//! Tells the API server from any other caller, by a secret at the end of the path that is registered for us.
//!
//! Managed clusters send no client certificate. The API server shows the whole URL to a client whose call fails, so
//! the secret is replaced every few minutes. The configurations are where the replicas agree on it.

use super::configurations::{API_VERSION, ClientConfig, Configuration, MUTATING, VALIDATING, requests};
use crate::clock::now;
use crate::serve::cache::Store;
use crate::serve::options::NAME;
use parking_lot::Mutex;
use podballast_core::json;
use podballast_core::model::SECOND;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use subtle::ConstantTimeEq;
use tokio::time::{Instant, sleep_until, timeout};

const LIFE_SECONDS: u64 = 120;
/// How long a secret works after it was replaced, while each API server learns of the new one.
const OVERLAP: Duration = Duration::from_secs(20);
/// However many callers guess, the configurations are read no more often than this.
const READ_EVERY: Duration = Duration::from_secs(1);

pub struct PathSecrets {
    store: Arc<Store>,
    /// When each secret was last seen in a configuration.
    last_seen: Mutex<HashMap<String, Instant>>,
    /// When the configurations were last read for a secret that was not known.
    last_read: tokio::sync::Mutex<Option<Instant>>,
}

/// A secret is the Unix time at which it was made, a hyphen, and 128 random bits.
pub fn new_secret() -> anyhow::Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random)?;
    Ok(format!("{}-{:032x}", now().0 / SECOND, u128::from_le_bytes(random)))
}

impl ClientConfig {
    /// The secret at the end of the path, and its age in seconds.
    fn secret(&self) -> Option<(&str, u64)> {
        let secret = self.service.as_ref().map_or(&self.url, |service| &service.path).rsplit('/').next()?;
        let (made, _) = secret.split_once('-').filter(|(_, random)| random.len() == 32)?;
        Some((secret, (now().0 / SECOND).abs_diff(made.parse().ok()?)))
    }

    pub fn needs_new_secret(&self) -> bool {
        self.secret().is_none_or(|(_, age)| age >= LIFE_SECONDS)
    }

    /// The part of a patch that makes the API server call this path.
    pub fn with_path(&self, path: &str) -> Value {
        let origin = self.url.split('/').take(3).collect::<Vec<_>>().join("/");
        if self.service.is_some() {
            json!({"service": {"path": path}})
        } else {
            json!({"url": format!("{origin}{path}")})
        }
    }
}

impl PathSecrets {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, last_seen: Mutex::default(), last_read: Default::default() }
    }

    /// Takes the secrets that the cached configurations have now.
    pub fn update(&self) {
        let (cache, mut last_seen) = (self.store.cache.read(), self.last_seen.lock());
        last_seen.retain(|_, seen| seen.elapsed() < OVERLAP);
        for entry in [&VALIDATING, &MUTATING].into_iter().filter_map(|resource| cache.get(resource, "", NAME)) {
            let Configuration { webhooks } = json::read(entry.text()).unwrap_or_default();
            let secrets = webhooks.iter().filter_map(|webhook| webhook.client_config.secret());
            last_seen.extend(secrets.map(|(secret, _)| (secret.to_owned(), Instant::now())));
        }
    }

    fn knows(&self, offered: &str) -> bool {
        let matches = |secret: &String| bool::from(secret.as_bytes().ct_eq(offered.as_bytes()));
        self.last_seen.lock().iter().any(|(secret, seen)| matches(secret) && seen.elapsed() < OVERLAP)
    }

    /// The API server may learn of a new secret before our watch does, so one that is not known is looked up.
    pub async fn accepts(&self, offered: &str) -> bool {
        if offered.is_empty() || self.knows(offered) {
            return !offered.is_empty();
        }
        let arrived = Instant::now();
        let mut last_read = self.last_read.lock().await;
        if last_read.is_none_or(|read| read < arrived) {
            self.update();
            if !self.knows(offered) {
                sleep_until(last_read.map_or(arrived, |read| read + READ_EVERY)).await;
                *last_read = Some(Instant::now());
                timeout(READ_EVERY * 2, self.read_configurations()).await.ok();
                self.update();
            }
        }
        self.knows(offered)
    }

    pub async fn read_configurations(&self) {
        for resource in [&VALIDATING, &MUTATING] {
            if let Ok(Some(text)) = self.store.api.get(&requests(resource), NAME).await {
                self.store.refresh(resource, API_VERSION, &text);
            }
        }
    }
}
