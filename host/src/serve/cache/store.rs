//! What admission, the controller and the setup share: the API server, and the caches of it.

use crate::client::Api;
use crate::clock::now;
use crate::serve::metrics::Metrics;
use parking_lot::RwLock;
use podballast_core::context::Resource;
use podballast_core::ops::writing::{Cache, Entry, Snapshot};
use std::sync::Arc;

pub struct Store {
    pub api: Api,
    pub cache: RwLock<Cache>,
    pub metrics: Arc<Metrics>,
    /// A message makes every watch list again.
    pub relist: tokio::sync::watch::Sender<()>,
}

/// What a watch has changed in the cache.
pub enum Change<'c> {
    /// A new list may have changed any object.
    Listed,
    Object {
        resource: &'static Resource,
        namespace: &'c str,
        is_status_alone: bool,
        /// The object as it was cached, and as it is now. Either is `None` if there is none.
        before: Option<&'c Entry>,
        after: Option<&'c Entry>,
    },
}

impl Store {
    pub fn snapshot(&self, namespace: &str) -> Snapshot {
        self.cache.read().snapshot(namespace, now())
    }
}

/// Runs work that grows with a namespace on another thread, so that other namespaces and the probes do not wait for it.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        // A panic aborts the process, so the runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}
