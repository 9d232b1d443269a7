//! Meets the core's needs: from the caches where they may be trusted, and otherwise from the API server.

use super::App;
use super::store::{Entry, Shelf, Store};
use crate::api::{Endpoint, Failure, Result, segment};
use crate::session::now;
use futures::{StreamExt, stream};
use podballast::budget::Scope;
use podballast::cluster::{Cluster, Halt, Lookup, Need, Resource, Slot, Supply};
use podballast::objects::{Object, Owner, Reference, WorkloadKind};
use podballast::{Error, json};
use serde_json::json;
use std::collections::BTreeMap;

/// How many requests one decision or pass sends at a time.
pub const PARALLEL_REQUESTS: usize = 16;

/// What has been read for the work in hand, which goes before the caches. A named object with no entry is not found.
pub type Fetched = BTreeMap<Need, Result<Vec<Entry>>>;

/// Which pods may come, or have come, from the cache.
#[derive(Clone, Copy, Default)]
pub struct CachedPods {
    pub named: bool,
    pub listed: bool,
}

impl CachedPods {
    pub const ALL: Self = Self { named: true, listed: true };
}

/// Why there is no result.
pub enum Stall {
    Fetch(Vec<Need>),
    Failed(Failure),
}

/// A cluster that is filled as the core asks.
pub struct View<'a> {
    store: &'a Store,
    fetched: &'a Fetched,
    trusted: CachedPods,
    pub used: CachedPods,
    pub cluster: Cluster<'a>,
}

impl<'a> View<'a> {
    pub fn new(store: &'a Store, fetched: &'a Fetched, trusted: CachedPods) -> Self {
        let mut cluster = Cluster::default();
        cluster.now = Some(now());
        Self { store, fetched, trusted, used: CachedPods::default(), cluster }
    }

    pub fn resolve<T>(&mut self, operation: impl Fn(&Cluster<'a>) -> Lookup<T>) -> std::result::Result<T, Stall> {
        let mut previous = Vec::new();
        loop {
            match operation(&self.cluster).map_err(Halt::tidy) {
                Ok(result) => return Ok(result),
                Err(Halt::Error(error)) => return Err(Stall::Failed(self.explain(&error))),
                Err(Halt::Needs(needs)) if needs == previous => {
                    let lacking = podballast::decision::some_of(needs.iter().map(ToString::to_string));
                    return Err(Stall::Failed(Failure::new(format!("the API server did not give {lacking}"))));
                }
                Err(Halt::Needs(needs)) => {
                    self.meet(&needs)?;
                    previous = needs;
                }
            }
        }
    }

    pub fn explain(&self, error: &Error) -> Failure {
        let failure = Failure::from(error.clone());
        Failure { message: crate::session::name_culprit(&self.cluster, error).unwrap_or(failure.message), ..failure }
    }

    /// Supplies what is at hand. It stalls only if that is nothing, since the rest often turns out not to matter.
    pub fn meet(&mut self, needs: &[Need]) -> std::result::Result<(), Stall> {
        let (mut remote, mut failed, mut has_supplied) = (Vec::new(), None, false);
        let mut owners = Vec::new();
        for need in needs {
            let entries = match self.fetched.get(need) {
                Some(Ok(entries)) => entries.iter().collect(),
                Some(Err(failure)) => {
                    failed = Some(failure.clone());
                    continue;
                }
                None => match self.cached(need) {
                    Some(entries) => entries,
                    None => {
                        remote.push(need.clone());
                        continue;
                    }
                },
            };
            let supplied = match (need.slot, &need.name, &entries[..]) {
                (_, Some(_), []) => Ok(self.cluster.supply_not_found(need)),
                (Slot::Owners, ..) => Ok(owners.extend(entries.into_iter().map(Entry::text))),
                (Slot::Pods, ..) => self.supply_pods(need, &entries),
                (slot, ..) => self.supply(slot, entries),
            };
            match supplied {
                Ok(()) => has_supplied = true,
                Err(Stall::Fetch(needs)) => remote.extend(needs),
                Err(Stall::Failed(failure)) => failed = Some(failure),
            }
        }
        if needs.iter().any(|need| need.slot == Slot::Owners && !remote.contains(need)) && has_supplied {
            self.supply_owners(&owners);
        }
        match failed {
            _ if has_supplied => Ok(()),
            Some(failure) if remote.is_empty() => Err(Stall::Failed(failure)),
            _ => Err(Stall::Fetch(remote)),
        }
    }

    fn supply(&mut self, slot: Slot, entries: Vec<&'a Entry>) -> std::result::Result<(), Stall> {
        let texts: Vec<&str> = entries.into_iter().map(Entry::text).collect();
        self.cluster.supply(slot, Supply::Each(&texts)).map_err(|error| Stall::Failed(error.into()))
    }

    /// An owner that cannot be read is left out, so that it stops only the decisions which name it.
    fn supply_owners(&mut self, texts: &[&'a str]) {
        if self.cluster.supply(Slot::Owners, Supply::Each(texts)).is_err() {
            let readable: Vec<_> = texts.iter().copied().filter(|text| json::read::<Owner<'_>>(text).is_ok()).collect();
            self.cluster.supply(Slot::Owners, Supply::Each(&readable)).ok();
        }
    }

    /// The workloads come with the pods: once one owner is there by name, the core cannot tell that they are lacking.
    fn supply_pods(&mut self, need: &Need, entries: &[&'a Entry]) -> std::result::Result<(), Stall> {
        self.meet(&[Need::list(Slot::Owners, need.namespace.as_deref())])?;
        self.cluster.supply_pods(entries.iter().filter_map(|entry| entry.pod().cloned()).collect());
        Ok(())
    }

    fn cached(&mut self, need: &Need) -> Option<Vec<&'a Entry>> {
        let namespace = need.namespace.as_deref().unwrap_or_default();
        let entries = match (need.slot, reference(need)) {
            (Slot::Pod, _) if !self.trusted.named => return None,
            (Slot::Pods, _) if !self.trusted.listed => return None,
            // Absence from a cache proves nothing.
            (_, Some(Reference { api_version, kind, name })) => {
                vec![self.store.shelf(Resource::of(&api_version, &kind)?)?.get(namespace, &name)?]
            }
            (Slot::Nodes, _) if self.cluster.pods.is_some() => {
                let nodes = self.store.shelf(Resource::of("v1", "Node")?)?;
                let pods = self.cluster.pods(None).ok()?.iter().chain(&self.cluster.pod);
                let names: std::collections::BTreeSet<&str> = pods.map(|pod| pod.spec.node_name.as_str()).collect();
                names.into_iter().filter_map(|name| nodes.get("", name)).collect()
            }
            (slot, None) => cached_list(self.store, slot, namespace)?,
        };
        self.used.named |= need.slot == Slot::Pod;
        self.used.listed |= need.slot == Slot::Pods;
        Some(entries)
    }
}

pub fn cached_list<'s>(store: &'s Store, slot: Slot, namespace: &str) -> Option<Vec<&'s Entry>> {
    let shelves: Vec<&Shelf> =
        Resource::listed_for(slot).map(|resource| store.shelf(resource)).collect::<Option<_>>()?;
    (!shelves.is_empty()).then(|| shelves.into_iter().flat_map(|shelf| shelf.within(namespace)).collect())
}

fn reference(need: &Need) -> Option<Reference> {
    Some(Reference::new(need.api_version.as_deref()?, need.kind.as_deref()?, need.name.as_deref()?))
}

pub fn pod_need(namespace: &str, name: &str) -> Need {
    Need::object(Slot::Pod, namespace, Reference::new("v1", "Pod", name))
}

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
                entries.extend(self.list(&resource.into(), need.slot, resource.kind, namespace).await?);
            }
            return Ok(entries);
        };
        let endpoint = self.api.endpoint(api_version, kind).await?;
        let text = match (endpoint, reference(need)) {
            (None, None) => return Err(Failure::new(format!("{api_version} {kind} is not served"))),
            (Some(endpoint), None) => return self.list(&endpoint, need.slot, kind, None).await,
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

    async fn list(&self, endpoint: &Endpoint, slot: Slot, kind: &str, namespace: Option<&str>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let listed = self.api.list(endpoint, namespace, "", |page| {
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
