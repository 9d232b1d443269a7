//! Keeps each kind in the cache current: a list, and then a watch from where it ended.

use super::{Change, Store};
use crate::client::{Error, Result, api_resource};
use crate::clock::now;
use futures::StreamExt;
use kube::core::{ApiResource, DynamicObject, DynamicResourceScope, ObjectMeta};
use kube::runtime::watcher::{self, Event};
use podballast_core::context::{Resource, Slot};
use podballast_core::json::{self, Text};
use podballast_core::ops::writing::{CachedKind, Entry};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{interval, sleep};

const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

type OnChange = Arc<dyn Fn(Change<'_>) + Send + Sync>;

pub fn start_watches(store: &Arc<Store>, on_change: impl Fn(Change<'_>) + Send + Sync + 'static) {
    let on_change: OnChange = Arc::new(on_change);
    for (index, CachedKind { resource, only, .. }) in store.cache.read().kinds.iter().enumerate() {
        let config =
            watcher::Config { field_selector: only.map(|name| format!("metadata.name={name}")), ..Default::default() };
        tokio::spawn(Watch { store: store.clone(), index, resource, config, on_change: on_change.clone() }.run());
    }
}

struct Watch {
    store: Arc<Store>,
    index: usize,
    resource: &'static Resource,
    config: watcher::Config,
    on_change: OnChange,
}

impl Watch {
    async fn run(self) {
        let (mut relist, mut backoff) = (self.store.relist.subscribe(), Duration::ZERO);
        loop {
            let started = tokio::time::Instant::now();
            let ended = tokio::select! {
                ended = self.follow_any_version() => ended,
                _ = relist.changed() => Ok(()),
            };
            // Any failure, an expired watch among them, may have lost events.
            if let Err(failure) = ended {
                self.edit(CachedKind::mark_broken);
                tracing::warn!(kind = self.resource.kind, %failure, "a watch broke, and will list again");
                backoff = if started.elapsed() > LONGEST_BACKOFF * 12 { Duration::ZERO } else { backoff * 2 };
                backoff = backoff.clamp(Duration::from_millis(100), LONGEST_BACKOFF);
                sleep(backoff.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            }
        }
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut CachedKind) -> T) -> Option<T> {
        self.store.cache.write().kinds.get_mut(self.index).map(edit)
    }

    /// Returns `Ok` after a pause if the kind's definition is not installed.
    async fn follow_any_version(&self) -> Result<()> {
        let asked_at = now();
        for api_version in self.resource.api_versions {
            self.follow(api_version).await?;
        }
        if !self.resource.is_kruises() {
            return Err(Error::transport("the API server does not serve it"));
        }
        let is_news = self.edit(|kind| {
            let is_news = !kind.is_watched() || kind.count() > 0;
            kind.replace(Vec::new(), asked_at, now());
            is_news
        });
        if is_news == Some(true) {
            (self.on_change)(Change::Listed);
        }
        sleep(Duration::from_secs(if self.resource.slot == Slot::Owners { 10 } else { 2 })).await;
        Ok(())
    }

    /// Returns `Ok` only if this version is not served.
    async fn follow(&self, api_version: &str) -> Result<()> {
        let resource = api_resource(api_version, self.resource.plural);
        let api = kube::Api::<Watched>::all_with(self.store.api.client.clone(), &resource);
        let mut events = std::pin::pin!(watcher::watcher(api, self.config.clone()));
        let (mut listed, mut listed_at, mut each_second) = (Vec::new(), now(), interval(Duration::from_secs(1)));
        loop {
            let event = tokio::select! {
                biased;
                Some(event) = events.next() => event,
                _ = each_second.tick() => match self.edit(|kind| kind.is_silent(now())) {
                    Some(true) => return Err(Error::transport("it has not brought what a direct read showed")),
                    _ => continue,
                },
            };
            match event {
                Ok(Event::Init) => (listed, listed_at) = (Vec::new(), now()),
                Ok(Event::InitApply(object)) => listed.extend(self.entry(api_version, &object)),
                Ok(Event::InitDone) => {
                    self.edit(|kind| kind.replace(std::mem::take(&mut listed), listed_at, now()));
                    (self.on_change)(Change::Listed);
                }
                Ok(Event::Apply(object)) => self.apply(&object.metadata, self.entry(api_version, &object)),
                Ok(Event::Delete(object)) => self.apply(&object.metadata, None),
                Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 404 => return Ok(()),
                Err(error) => return Err(Error::transport(error)),
            }
            // A long list is read without waiting, and requests must not wait for all of it.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// An object that cannot be read is left out. That makes a pod unavailable, and an owner is then asked for.
    fn entry(&self, api_version: &str, object: &Watched) -> Option<Entry> {
        let Resource { slot, kind, .. } = *self.resource;
        let complain = |fault: &_| tracing::warn!(kind, %fault, "an object cannot be read");
        Entry::trimmed(slot, api_version, kind, object.text.get()).inspect_err(complain).ok()
    }

    fn apply(&self, metadata: &ObjectMeta, entry: Option<Entry>) {
        let [namespace, name, version] =
            [&metadata.namespace, &metadata.name, &metadata.resource_version].map(|text| text.as_deref().unwrap_or(""));
        if let Some(budget) = entry.as_ref().filter(|_| self.resource.slot == Slot::Budgets).and_then(Entry::object) {
            self.store.metrics.objects.observe(budget);
        }
        let before = self.edit(|kind| {
            let before = kind.get(namespace, name).cloned();
            kind.apply(namespace, name, version.parse().unwrap_or(0), entry.clone());
            before
        });
        let (before, after) = (before.as_ref().and_then(Option::as_ref), entry.as_ref());
        let is_status_alone = matches!(self.resource.slot, Slot::Budgets | Slot::Spreads)
            && before.zip(after).is_some_and(|(old, new)| old.has_same_spec(new));
        (self.on_change)(Change::Object { resource: self.resource, namespace, is_status_alone, before, after });
    }
}

/// An object of any kind as kube's watcher carries it: its JSON, and the little metadata that the watcher needs.
#[derive(Debug, Clone)]
struct Watched {
    metadata: ObjectMeta,
    text: Box<RawValue>,
}

impl<'de> Deserialize<'de> for Watched {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(borrow)]
            metadata: Names<'a>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Names<'a> {
            #[serde(borrow)]
            namespace: Text<'a>,
            name: Text<'a>,
            resource_version: Text<'a>,
        }
        let text = Box::<RawValue>::deserialize(deserializer)?;
        // Our reader is quicker, but has a limit on nesting. One object past it must not stop the watch.
        let names = json::read::<Head<'_>>(text.get()).map(|head| head.metadata).map(|names| {
            let [namespace, name, resource_version] =
                [names.namespace, names.name, names.resource_version].map(|text| Some(text.to_string()));
            ObjectMeta { namespace, name, resource_version, ..ObjectMeta::default() }
        });
        let slowly =
            |_| serde_json::from_str::<kube::core::PartialObjectMeta>(text.get()).map(|object| object.metadata);
        Ok(Self { metadata: names.or_else(slowly).map_err(serde::de::Error::custom)?, text })
    }
}

impl kube::Resource for Watched {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
