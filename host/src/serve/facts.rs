//! Meets the core's needs: from what has been fetched, and from the caches where they may be trusted.

use super::store::{Entry, Shelf, Store};
use crate::client::{Failure, Result};
use crate::clock::now;
use podballast_core::context::{Cluster, Lookup, LookupError, Need, Resource, Slot, Supply};
use podballast_core::model::{LabelSelector, Owner, Reference};
use podballast_core::rules::budget::counts_by_selector;
use podballast_core::{Error, json};
use std::collections::BTreeMap;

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
    /// If set, only the pods that it selects are listed afresh, and the rest come from the cache.
    pub narrowing: Option<LabelSelector>,
    pub cluster: Cluster<'a>,
}

impl<'a> View<'a> {
    pub fn new(store: &'a Store, fetched: &'a Fetched, trusted: CachedPods) -> Self {
        let mut cluster = Cluster::default();
        cluster.now = Some(now());
        Self { store, fetched, trusted, used: CachedPods::default(), narrowing: None, cluster }
    }

    pub fn resolve<T>(&mut self, operation: impl Fn(&Cluster<'a>) -> Lookup<T>) -> std::result::Result<T, Stall> {
        let mut previous = Vec::new();
        loop {
            match operation(&self.cluster).map_err(LookupError::tidy) {
                Ok(result) => return Ok(result),
                Err(LookupError::Error(error)) => return Err(Stall::Failed(self.explain(&error))),
                Err(LookupError::Needs(needs)) if needs == previous => {
                    let lacking = podballast_core::model::some_of(needs.iter().map(ToString::to_string));
                    return Err(Stall::Failed(Failure::new(format!("the API server did not give {lacking}"))));
                }
                Err(LookupError::Needs(needs)) => {
                    self.meet(&needs)?;
                    previous = needs;
                }
            }
        }
    }

    pub fn explain(&self, error: &Error) -> Failure {
        let failure = Failure::from(error.clone());
        Failure {
            message: podballast_core::context::describe_error(&self.cluster, error).unwrap_or(failure.message),
            ..failure
        }
    }

    /// Supplies what is at hand. It stalls only if that is nothing, since the rest often turns out not to matter.
    pub fn meet(&mut self, needs: &[Need]) -> std::result::Result<(), Stall> {
        let (mut remote, mut failed, mut has_supplied) = (Vec::new(), None, false);
        // Owners are supplied together, since each supply sorts them all.
        let mut owners: Option<Vec<&str>> = None;
        for need in needs {
            let supplied = self.entries(need).and_then(|entries| {
                match (need.slot, &need.name, &entries[..]) {
                    (_, Some(_), []) => self.cluster.supply_not_found(need),
                    (Slot::Owners, name, _) => {
                        name.is_none().then(|| self.cluster.mark_listed(need));
                        owners.get_or_insert_default().extend(entries.into_iter().map(Entry::text));
                    }
                    (Slot::Pods, ..) => self.supply_pods(need, &entries)?,
                    (slot, ..) => self.supply(slot, entries)?,
                }
                Ok(())
            });
            match supplied {
                Ok(()) => has_supplied = true,
                Err(Stall::Fetch(needs)) => remote.extend(needs),
                Err(Stall::Failed(failure)) => failed = Some(failure),
            }
        }
        owners.iter().for_each(|texts| self.supply_owners(texts));
        match failed {
            _ if has_supplied => Ok(()),
            Some(failure) if remote.is_empty() => Err(Stall::Failed(failure)),
            _ => Err(Stall::Fetch(remote)),
        }
    }

    fn entries(&mut self, need: &Need) -> std::result::Result<Vec<&'a Entry>, Stall> {
        let (asked, others) = self.narrow(need).unwrap_or_else(|| (need.clone(), Vec::new()));
        match self.fetched.get(&asked) {
            Some(Ok(entries)) => Ok(entries.iter().chain(others).collect()),
            Some(Err(failure)) => Err(Stall::Failed(failure.clone())),
            None => self.cached(need).ok_or(Stall::Fetch(vec![asked])),
        }
    }

    /// For a need of pods: the list to ask for, whose `name` is a selector, and the cached pods outside it.
    fn narrow(&mut self, need: &Need) -> Option<(Need, Vec<&'a Entry>)> {
        let selector = self.narrowing.as_ref().filter(|_| need.slot == Slot::Pods)?;
        let mut others = cached_list(self.store, Slot::Pods, need.namespace.as_deref()?)?;
        others.retain(|entry| entry.pod().is_some_and(|pod| !selector.matches(&pod.metadata.labels)));
        self.used.listed = true;
        Some((Need { name: Some(selector.to_string()), ..need.clone() }, others))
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
        let namespace = need.namespace.as_deref().unwrap_or_default();
        if self.cluster.budgets(None).map_or(self.store.is_guarded(namespace), |all| all.iter().any(counts_by_selector))
        {
            self.meet(&[Need::list(Slot::Owners, Some(namespace))])?;
        }
        let mut pods = Vec::with_capacity(entries.len());
        pods.extend(entries.iter().filter_map(|entry| entry.pod().cloned()));
        self.cluster.supply_pods(pods);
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

pub fn reference(need: &Need) -> Option<Reference> {
    Some(Reference::new(need.api_version.as_deref()?, need.kind.as_deref()?, need.name.as_deref()?))
}

pub fn pod_need(namespace: &str, name: &str) -> Need {
    Need::object(Slot::Pod, namespace, Reference::new("v1", "Pod", name))
}
