//! Keeps one shelf of the store current: a list, and then a watch from where it ended.

use super::App;
use super::store::{Entry, Key, Objects, Shelf};
use crate::client::{Failure, Listed, Result, segment};
use futures::{AsyncBufReadExt, StreamExt};
use podballast_core::context::{Resource, Slot};
use podballast_core::json::{self, Raw, Text};
use podballast_core::model::{Object, Origin};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;

/// The API server ends a watch after this long, which shows that it was alive.
const WATCH_SECONDS: u32 = 300;
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

struct Watch {
    app: Arc<App>,
    index: usize,
    resource: &'static Resource,
    query: String,
}

pub fn start_all(app: &Arc<App>) {
    for (index, Shelf { resource, only, .. }) in app.store.read().shelves.iter().enumerate() {
        let query = only.map_or(String::new(), |name| format!("&fieldSelector=metadata.name%3D{name}"));
        tokio::spawn(Watch { app: app.clone(), index, resource, query }.run());
    }
}

impl Watch {
    async fn run(self) {
        let (mut rounds, mut backoff) = (self.app.round.subscribe(), Duration::ZERO);
        loop {
            let round = *rounds.borrow_and_update();
            let ended = tokio::select! {
                ended = self.follow(round, &mut backoff) => ended,
                _ = rounds.changed() => Ok(()),
            };
            // Any failure, an expired watch among them, may have lost events.
            if let Err(failure) = ended {
                self.change(|shelf| shelf.listed_in = None);
                tracing::warn!(kind = self.resource.kind, %failure, "a watch broke, and will list again");
                backoff = (backoff * 2).clamp(Duration::from_millis(100), LONGEST_BACKOFF);
                sleep(backoff.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            }
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Shelf) -> T) -> Option<T> {
        self.app.store.write().shelves.get_mut(self.index).map(change)
    }

    async fn follow(&self, round: u64, backoff: &mut Duration) -> Result<()> {
        let mut objects = Objects::new();
        let endpoint = self.resource.into();
        let listed = self.app.api.list(&endpoint, None, &self.query, |page| {
            for ((namespace, name), entry) in
                page.items.0.iter().filter_map(|item| self.read(&page.api_version, item.0))
            {
                objects.entry(namespace).or_default().insert(name, entry);
            }
        });
        let listed = listed.await?;
        let is_built_in = !self.resource.group().contains('.');
        if listed.is_none() && is_built_in {
            return Err(Failure::new("the API server does not serve it"));
        }
        let is_news = self.change(|shelf| {
            let is_news = listed.is_some() || shelf.listed_in != Some(round) || !shelf.objects.is_empty();
            (shelf.objects, shelf.listed_in) = (objects, Some(round));
            is_news
        });
        if is_news == Some(true) {
            self.app.note_everything();
        }
        let Some(mut listed) = listed else {
            // Its definition may be installed later.
            sleep(Duration::from_secs(if self.resource.slot == Slot::Owners { 10 } else { 2 })).await;
            return Ok(());
        };
        loop {
            self.watch(&mut listed).await?;
            *backoff = Duration::ZERO;
        }
    }

    /// An object that cannot be read is left out. That makes a pod unavailable, and an owner is then asked for.
    fn read(&self, api_version: &str, text: &str) -> Option<(Key, Entry)> {
        let complain = |fault: &_| tracing::warn!(kind = self.resource.kind, %fault, "an object cannot be read");
        Entry::trimmed(self.resource, api_version, text).inspect_err(complain).ok()
    }

    async fn watch(&self, Listed { path, resource_version }: &mut Listed) -> Result<()> {
        #[derive(Deserialize)]
        struct Event<'a> {
            #[serde(borrow)]
            r#type: Text<'a>,
            object: Raw<'a>,
        }
        let (since, query) = (segment(resource_version), &self.query);
        let options = format!("allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={since}{query}");
        let mut lines = std::pin::pin!(self.app.api.stream(&format!("{path}?watch=true&{options}")).await?.lines());
        while let Some(line) = lines.next().await {
            let line = line.map_err(Failure::new)?;
            let Event { r#type, object: Raw(text) } = json::read(&line)?;
            if r#type == "ERROR" {
                return Err(Failure::new(text));
            }
            let object: Object<'_> = Object::parse(text, Origin::default())?;
            *resource_version = object.metadata.resource_version.to_string();
            let entry = match r#type.as_str() {
                "BOOKMARK" => continue,
                "DELETED" => None,
                _ => self.read(&object.api_version, text),
            };
            let key: Key = (object.namespace().into(), object.name().into());
            let is_status_alone = self.change(|shelf| {
                let known = shelf.get(&key.0, &key.1).map(Entry::text);
                let is_status_alone = matches!(self.resource.slot, Slot::Budgets | Slot::Spreads)
                    && known.zip(entry.as_ref()).is_some_and(|(old, (_, new))| has_same_terms(old, new.text()));
                match entry {
                    Some((key, entry)) => shelf.put(key, entry),
                    None => shelf.remove(&key),
                }
                is_status_alone
            });
            self.app.note_change(self.resource, object.namespace(), is_status_alone == Some(true));
        }
        Ok(())
    }
}

fn has_same_terms(old: &str, new: &str) -> bool {
    let [Ok(old), Ok(new)] = [old, new].map(json::read::<Object<'_>>) else { return false };
    old.spec == new.spec && old.metadata.annotations.iter().eq(new.metadata.annotations.iter())
}
