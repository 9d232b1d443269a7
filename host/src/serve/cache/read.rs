//! Makes the reads that the core asks for, straight from the API server.

use super::{Store, off_thread};
use crate::client::{self, Endpoint, Page};
use crate::clock::now;
use futures::{StreamExt, stream};
use kube::api::ListParams;
use parking_lot::Mutex;
use podballast_core::context::{Need, Resource, Slot};
use podballast_core::model::Time;
use podballast_core::ops::writing::{Entry, Error, Read, Reads};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

/// How many requests one decision or pass sends at a time.
pub const PARALLEL_REQUESTS: usize = 16;
/// An older answer would be of no use to a decision.
const SLOWEST_READ: Duration = Duration::from_secs(4);
/// Most lists fit in one page, which the API server takes from its memory.
const PAGE_SIZE: u32 = 3000;

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        if error.is_forbidden() { Self::Forbidden(error.to_string()) } else { Self::Unavailable(error.to_string()) }
    }
}

impl Store {
    /// Each read, when it was sent, and its answer.
    pub async fn read_all(&self, reads: Vec<Read>) -> Vec<(Read, Time, Result<Vec<Entry>, Error>)> {
        let deadline = tokio::time::Instant::now() + SLOWEST_READ;
        let answers = stream::iter(reads).map(async |read| {
            let at = now();
            let late = |_| Err(Error::Unavailable("the API server was slow; try again".into()));
            let entries = tokio::time::timeout_at(deadline, self.read(&read, at)).await.unwrap_or_else(late);
            (read, at, entries)
        });
        answers.buffer_unordered(PARALLEL_REQUESTS).collect().await
    }

    pub async fn read_into(&self, wanted: Vec<Read>, reads: &mut Reads) {
        self.read_all(wanted).await.into_iter().for_each(|(read, at, entries)| reads.insert(read, at, entries));
    }

    async fn read(&self, read: &Read, at: Time) -> Result<Vec<Entry>, Error> {
        let entries = match read {
            Read::Refresh { resource, namespace } => {
                let (entries, version) = self.list_resource(resource, Some(namespace), "").await?;
                if let Some(kind) = self.cache.write().kind_mut(resource, "") {
                    kind.refresh_namespace(namespace, entries, version, at);
                }
                return Ok(Vec::new());
            }
            Read::Pods { namespace, selector } => self.list_slot(Slot::Pods, Some(namespace), selector).await?,
            Read::Need(need) => match (need.api_version.as_deref().zip(need.kind.as_deref()), &need.name) {
                (Some((api_version, kind)), Some(name)) => self.get(need, api_version, kind, name).await?,
                (Some((api_version, kind)), None) => self.list_custom(need.slot, api_version, kind).await?,
                (None, _) => self.list_slot(need.slot, need.namespace.as_deref(), "").await?,
            },
        };
        self.cache.write().expect_to_see(read, &entries, now());
        Ok(entries)
    }

    /// A custom owner that we may not read is described by its name and its `/scale`.
    async fn get(&self, need: &Need, api_version: &str, kind: &str, name: &str) -> Result<Vec<Entry>, Error> {
        let namespace = need.namespace.as_deref();
        let Some(endpoint) = self.api.endpoint(api_version, kind).await? else { return Ok(Vec::new()) };
        let (text, is_scale_only) = match self.api.object(&endpoint, namespace, name).await {
            Err(refusal) if refusal.is_forbidden() && Resource::of(api_version, kind).is_none() => {
                let metadata = json!({"namespace": namespace, "name": name});
                let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
                match endpoint.collections(namespace).next().filter(|_| endpoint.has_scale) {
                    Some(collection) => (self.api.with_scale(&collection, name, object).await?, true),
                    None => (Some(object.to_string()), true),
                }
            }
            text => (text?, false),
        };
        let mut entries = Vec::from_iter(text.map(|text| Entry::whole(need.slot, text)).transpose()?);
        entries.iter_mut().for_each(|entry| entry.is_scale_only = is_scale_only);
        Ok(entries)
    }

    async fn list_custom(&self, slot: Slot, api_version: &str, kind: &str) -> Result<Vec<Entry>, Error> {
        let not_served = || Error::Unavailable(format!("{api_version} {kind} is not served"));
        let endpoint = self.api.endpoint(api_version, kind).await?.ok_or_else(not_served)?;
        Ok(self.list(&endpoint, slot, kind, None, "").await?.ok_or_else(not_served)?.0)
    }

    async fn list_slot(&self, slot: Slot, namespace: Option<&str>, selector: &str) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        for resource in Resource::listed_for(slot) {
            entries.extend(self.list_resource(resource, namespace, selector).await?.0);
        }
        Ok(entries)
    }

    /// A kind of Kruise's that is not served has no objects.
    async fn list_resource(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<(Vec<Entry>, u64), Error> {
        let listed = self.list(&resource.into(), resource.slot, resource.kind, namespace, selector).await?;
        let listed = listed.or_else(|| resource.is_kruises().then(Default::default));
        listed.ok_or_else(|| Error::Unavailable(format!("the API server does not serve {}", resource.kind)))
    }

    /// The objects and the list's `resourceVersion`; `None` if the kind is not served.
    async fn list(
        &self,
        endpoint: &Endpoint,
        slot: Slot,
        kind: &str,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Option<(Vec<Entry>, u64)>, Error> {
        let (entries, params) =
            (Arc::new(Mutex::new(Vec::new())), ListParams::default().labels(selector).limit(PAGE_SIZE));
        let listed = self.api.list_texts(endpoint, namespace, params, |text| {
            let (entries, kind) = (entries.clone(), kind.to_owned());
            off_thread(move || {
                let page = Page::read(&text)?;
                for item in &page.items.0 {
                    match Entry::trimmed(slot, &page.api_version, &kind, item.0) {
                        // A pod that cannot be read counts as missing.
                        Err(_) if slot == Slot::Pods => {}
                        entry => entries.lock().push(entry?),
                    }
                }
                Ok(page.metadata)
            })
        });
        let version = listed.await?.map(|paging| paging.resource_version.parse().unwrap_or(0));
        Ok(version.map(|version| (std::mem::take(&mut *entries.lock()), version)))
    }
}
