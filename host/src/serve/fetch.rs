//! Reads from the API server what the caches cannot give.

use super::App;
use super::facts::{Fetched, cached_list, reference};
use super::store::Entry;
use crate::client::{Endpoint, Failure, Result, segment};
use futures::{StreamExt, stream};
use podballast_core::context::{Need, Resource, Slot};
use podballast_core::model::{Object, Reference, WorkloadKind};
use podballast_core::rules::budget::Scope;
use podballast_core::{Error, json};
use serde_json::json;

/// How many requests one decision or pass sends at a time.
pub const PARALLEL_REQUESTS: usize = 16;

impl App {
    /// A failure is kept as the answer to its need, so that it stops only the work which has that need.
    pub async fn fetch(&self, mut needs: Vec<Need>, fetched: &mut Fetched) {
        needs.sort();
        needs.dedup();
        // A status is written on the strength of pods that are newer than it, never older.
        let (pods, rest): (Vec<_>, Vec<_>) = needs.into_iter().partition(|need| need.slot == Slot::Pods);
        for needs in [rest, pods] {
            let answers = stream::iter(needs).map(async |need| (need.clone(), self.read(&need).await));
            fetched.extend(answers.buffer_unordered(PARALLEL_REQUESTS).collect::<Vec<_>>().await);
        }
    }

    async fn read(&self, need: &Need) -> Result<Vec<Entry>> {
        let namespace = need.namespace.as_deref();
        let Some((api_version, kind)) = need.api_version.as_deref().zip(need.kind.as_deref()) else {
            let mut entries = Vec::new();
            for resource in Resource::listed_for(need.slot) {
                entries.extend(self.list(&resource.into(), need, resource.kind).await?);
            }
            return Ok(entries);
        };
        let endpoint = self.api.endpoint(api_version, kind).await?;
        let text = match (endpoint, reference(need)) {
            (None, None) => return Err(Failure::new(format!("{api_version} {kind} is not served"))),
            (Some(endpoint), None) => return self.list(&endpoint, need, kind).await,
            (None, Some(_)) => None,
            (Some(endpoint), Some(owner)) => match self.api.object(&endpoint, namespace, &owner.name).await {
                Err(refusal) if refusal.is_forbidden() && self.may_outline(&owner, namespace.unwrap_or_default()) => {
                    self.outline(&endpoint, &owner, namespace).await?
                }
                text => text?,
            },
        };
        let slot = if need.slot == Slot::Pod { Slot::Pods } else { need.slot };
        Ok(text.map(|text| Entry::new(slot, text)).transpose()?.into_iter().map(|(_, entry)| entry).collect())
    }

    async fn list(&self, endpoint: &Endpoint, need: &Need, kind: &str) -> Result<Vec<Entry>> {
        let (slot, mut entries) = (need.slot, Vec::new());
        let query =
            need.name.as_ref().map_or(String::new(), |selector| format!("&labelSelector={}", segment(selector)));
        let listed = self.api.list(endpoint, need.namespace.as_deref(), &query, |page| {
            let texts = page.items.0.iter().map(|item| super::trim::trimmed(slot, &page.api_version, kind, item.0));
            entries.extend(texts.map(|text| Ok::<_, Error>(Entry::new(slot, text?)?.1)));
        });
        let is_optional = matches!(slot, Slot::Budgets | Slot::Spreads | Slot::Owners);
        if listed.await?.is_none() && !is_optional {
            return Err(Failure::new(format!("the API server does not serve {kind}")));
        }
        Ok(entries.into_iter().collect::<std::result::Result<_, _>>()?)
    }

    /// A custom owner that we may not read hides its own controller. That matters only if a rule could be about that.
    fn may_outline(&self, owner: &Reference, namespace: &str) -> bool {
        let could_be_above = |entry: &Entry| {
            let target =
                json::read::<Object<'_>>(entry.text()).and_then(|object| Scope::read(&object)).ok()?.target_ref?;
            Some(target.workload_kind() == WorkloadKind::Custom && target.kind != owner.kind)
        };
        let store = self.store.read();
        let is_clear = |slot| {
            cached_list(&store, slot, namespace)
                .is_some_and(|all| all.into_iter().all(|one| could_be_above(one) != Some(true)))
        };
        Resource::of(&owner.api_version, &owner.kind).is_none() && is_clear(Slot::Budgets) && is_clear(Slot::Spreads)
    }

    /// The owner as far as its name and its `/scale` show it.
    async fn outline(&self, endpoint: &Endpoint, owner: &Reference, namespace: Option<&str>) -> Result<Option<String>> {
        let Reference { api_version, kind, name } = owner;
        let object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
        match endpoint.paths(namespace).next().filter(|_| endpoint.has_scale) {
            Some(path) => self.api.with_scale(&format!("{path}/{}", segment(name)), object).await,
            None => Ok(Some(object.to_string())),
        }
    }
}
