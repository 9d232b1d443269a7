//! The watch caches, and what is known about how far each is behind.

use super::reads::{MAX_AGE, is_recent, is_rule};
use super::snapshot::{KindSnapshot, Objects};
use super::{Entry, Read, Recounts, Snapshot};
use crate::context::{Need, RESOURCES, Resource, Slot};
use crate::model::{Object, Rule, SECOND, Settings, Time};
use crate::rules::budget::pdb_deletion::guards_deletions;
use crate::rules::surge;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// By then a watch has been restarted, so no older event can still arrive.
const LONGEST_WATCH: i64 = 600 * SECOND;

/// A moment, and the `resourceVersion` that the API server had reached by then.
#[derive(Clone, Copy)]
struct Seen {
    at: Time,
    version: u64,
}

/// The objects of one watch.
pub struct CachedKind {
    pub resource: &'static Resource,
    /// The one object that is watched, if not all are.
    pub only: Option<&'static str>,
    /// Objects without a namespace are under the empty one.
    namespaces: BTreeMap<String, Arc<Objects>>,
    /// When the watch began its list. `None` until that is done, and while the watch is broken.
    listed_at: Option<Time>,
    /// When that list was done.
    replaced_at: Time,
    /// Whether the watch has failed since.
    is_broken: bool,
    /// The newest version that the watch has brought.
    version: u64,
    /// When a direct read showed a newer version, if the watch has brought nothing since.
    awaited_since: Option<Time>,
    /// The namespaces that were listed directly, ahead of the watch.
    refreshed: BTreeMap<String, Seen>,
}

impl CachedKind {
    pub fn new(resource: &'static Resource, only: Option<&'static str>) -> Self {
        let (namespaces, listed_at, replaced_at, version, awaited_since, refreshed) = Default::default();
        Self { resource, only, namespaces, listed_at, replaced_at, is_broken: false, version, awaited_since, refreshed }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&Entry> {
        self.namespaces.get(namespace)?.get(name)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.namespaces.values().flat_map(|objects| objects.values())
    }

    pub fn count(&self) -> usize {
        self.namespaces.values().map(|objects| objects.len()).sum()
    }

    pub fn is_watched(&self) -> bool {
        self.listed_at.is_some()
    }

    /// Takes the list that a watch begins with, which was asked for at `listed_at`.
    pub fn replace(&mut self, entries: Vec<Entry>, listed_at: Time, now: Time) {
        *self = Self { listed_at: Some(listed_at), replaced_at: now, ..Self::new(self.resource, self.only) };
        for entry in entries {
            self.version = self.version.max(entry.version);
            self.put(entry);
        }
    }

    pub fn mark_broken(&mut self) {
        (self.listed_at, self.awaited_since, self.is_broken) = (None, None, true);
    }

    /// Takes a watch event. `entry` is `None` for a deletion.
    pub fn apply(&mut self, namespace: &str, name: &str, version: u64, entry: Option<Entry>) {
        // A watch that only lags must not be restarted, since a new list would add to the load that delays it.
        (self.version, self.awaited_since) = (self.version.max(version), None);
        match entry {
            _ if self.refreshed.get(namespace).is_some_and(|list| version <= list.version) => {}
            Some(entry) => self.put(entry),
            None => self.edit(namespace, |objects| drop(objects.remove(name))),
        }
    }

    /// An event may arrive after the answer to our own later write, which then stays.
    fn put(&mut self, entry: Entry) {
        if self.get(entry.namespace(), entry.name()).is_none_or(|known| known.version <= entry.version) {
            self.edit(entry.namespace(), |objects| drop(objects.insert(entry.name().into(), entry.clone())));
        }
    }

    fn edit(&mut self, namespace: &str, change: impl FnOnce(&mut Objects)) {
        let objects = Arc::make_mut(self.namespaces.entry(namespace.into()).or_default());
        change(objects);
        if objects.is_empty() {
            self.namespaces.remove(namespace);
        }
    }

    /// Takes a list of one namespace, which was asked for `at` and shows it at `version`.
    pub fn refresh_namespace(&mut self, namespace: &str, entries: Vec<Entry>, version: u64, at: Time) {
        let is_superseded = self.refreshed.get(namespace).is_some_and(|list| list.version > version);
        // A list that the watch finished meanwhile may be older or newer than this one.
        if is_superseded || self.replaced_at > at {
            return;
        }
        if version > self.version {
            let listed: BTreeSet<&str> = entries.iter().map(Entry::name).collect();
            self.edit(namespace, |objects| {
                objects.retain(|name, known| known.version > version || listed.contains(name.as_str()));
            });
            for entry in entries {
                self.expect(entry.version, at);
                self.put(entry);
            }
        }
        self.refreshed.insert(namespace.into(), Seen { at, version });
    }

    /// Takes an object from the answer to a request, ahead of the watch. One that has gone meanwhile stays gone.
    pub fn refresh(&mut self, entry: Entry, now: Time) {
        self.expect(entry.version, now);
        if self.get(entry.namespace(), entry.name()).is_some() {
            self.put(entry);
        }
    }

    /// Notes that a direct read has shown this version, so the watch must bring it soon.
    fn expect(&mut self, version: u64, now: Time) {
        if version > self.version {
            self.awaited_since.get_or_insert(now);
        }
    }

    /// Whether the watch has brought nothing for a while, though a direct read showed that there is news.
    pub fn is_silent(&self, now: Time) -> bool {
        self.awaited_since.is_some_and(|since| now > since.plus(MAX_AGE))
    }
}

pub struct Cache {
    pub kinds: Vec<CachedKind>,
    recounts: BTreeMap<String, Arc<Recounts>>,
}

impl Cache {
    /// Caches every kind that admission and reconciling read, and the host's own `others`.
    pub fn new(others: impl IntoIterator<Item = CachedKind>) -> Self {
        let watched = [Slot::Pods, Slot::Nodes, Slot::Budgets, Slot::Spreads, Slot::Owners];
        let resources = RESOURCES.iter().filter(|resource| watched.contains(&resource.slot));
        let kinds = resources.map(|resource| CachedKind::new(resource, None)).chain(others).collect();
        Self { kinds, recounts: BTreeMap::new() }
    }

    /// The watch that would bring this object.
    pub fn kind_mut(&mut self, resource: &Resource, name: &str) -> Option<&mut CachedKind> {
        self.kinds.iter_mut().find(|kind| kind.resource == resource && kind.only.is_none_or(|only| only == name))
    }

    /// Notes what a direct read has shown, which a watch that works must bring soon.
    pub fn expect_to_see(&mut self, read: &Read, entries: &[Entry], now: Time) {
        for (resource, entry) in entries.iter().filter_map(|entry| Some((entry.resource()?, entry))) {
            self.kind_mut(resource, entry.name()).into_iter().for_each(|kind| kind.expect(entry.version, now));
        }
        if let Read::Need(Need {
            namespace, api_version: Some(api_version), kind: Some(kind), name: Some(name), ..
        }) = read
            && entries.is_empty()
            && let Some(kind) = Resource::of(api_version, kind).and_then(|resource| self.kind_mut(resource, name))
            && kind.get(namespace.as_deref().unwrap_or_default(), name).is_some()
        {
            kind.expect(kind.version + 1, now);
        }
    }

    /// The last known state of an object, even if its watch is broken.
    pub fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Option<&Entry> {
        self.kinds.iter().filter(|kind| kind.resource == resource).find_map(|kind| kind.get(namespace, name))
    }

    /// Whether a replica may start. Kruise's kinds cannot be listed while its conversion webhook is down, and that must
    /// not stop the namespaces that have none of them. Whatever needs such a kind reads it for its own namespace.
    pub fn is_full(&self) -> bool {
        self.kinds.iter().all(|kind| kind.is_watched() || kind.is_broken && kind.resource.is_kruises())
    }

    /// Whether every watch runs, from a list that began no earlier than `since`. A watch on owners may be broken instead,
    /// as when Kruise cannot convert its CloneSets, since whatever needs those then reads them.
    pub fn is_listed_since(&self, since: Time) -> bool {
        self.kinds.iter().all(|kind| kind.listed_at.map_or(kind.resource.slot == Slot::Owners, |at| at >= since))
    }

    /// Whether the namespace holds a budget or a spread.
    pub fn is_guarded(&self, namespace: &str) -> bool {
        self.kinds.iter().any(|kind| is_rule(kind.resource) && kind.namespaces.contains_key(namespace))
    }

    pub fn guarded_namespaces(&self) -> BTreeSet<String> {
        self.namespaces_holding(is_rule)
    }

    pub fn namespaces_with_spreads(&self) -> BTreeSet<String> {
        self.namespaces_holding(|resource| resource.slot == Slot::Spreads)
    }

    fn namespaces_holding(&self, is_wanted: fn(&Resource) -> bool) -> BTreeSet<String> {
        let kinds = self.kinds.iter().filter(|kind| is_wanted(kind.resource));
        kinds.flat_map(|kind| kind.namespaces.keys().cloned()).collect()
    }

    /// The namespaces that hold a PodDisruptionBudget which guards deletions.
    pub fn namespaces_with_guarding_pdbs(&self, settings: &Settings) -> BTreeSet<String> {
        self.namespaces_with_pdbs(settings, |pdb| guards_deletions(pdb, settings))
    }

    /// The namespaces that hold a PodDisruptionBudget which has replacements started first.
    pub fn namespaces_with_surging_pdbs(&self, settings: &Settings) -> BTreeSet<String> {
        self.namespaces_with_pdbs(settings, surge::is_on)
    }

    fn namespaces_with_pdbs(&self, settings: &Settings, is_wanted: impl Fn(&Object<'_>) -> bool) -> BTreeSet<String> {
        let kinds = self.kinds.iter().filter(|kind| kind.resource.slot == Slot::Budgets && !is_rule(kind.resource));
        let pdbs =
            kinds.filter(|_| settings.applies(Rule::Budget)).flat_map(CachedKind::entries).filter_map(Entry::object);
        pdbs.filter(|pdb| is_wanted(pdb)).map(|pdb| pdb.namespace().into()).collect()
    }

    /// The namespaces that hold a pod which is being replaced. It looks at every pod.
    pub fn namespaces_with_surges(&self) -> BTreeSet<String> {
        let pods = self.kinds.iter().filter(|kind| kind.resource.slot == Slot::Pods).flat_map(CachedKind::entries);
        pods.filter(|entry| entry.is_surging()).map(|entry| entry.namespace().into()).collect()
    }

    pub fn snapshot(&self, namespace: &str, now: Time) -> Snapshot {
        let kinds = self.kinds.iter().filter(|kind| kind.only.is_none()).filter_map(|kind| {
            let is_recent = kind.refreshed.get(namespace).is_some_and(|list| is_recent(list.at, now));
            let objects = kind.namespaces.get(if kind.resource.slot == Slot::Nodes { "" } else { namespace }).cloned();
            (is_recent || kind.is_watched()).then_some(KindSnapshot { resource: kind.resource, objects, is_recent })
        });
        let recounts = self.recounts.get(namespace).cloned().unwrap_or_default();
        Snapshot { namespace: namespace.into(), now, kinds: kinds.collect(), recounts }
    }

    pub fn remember(&mut self, namespace: &str, recounts: &Recounts) {
        Arc::make_mut(self.recounts.entry(namespace.into()).or_default()).extend(recounts);
    }

    /// Frees what is too old to be of use.
    pub fn expire(&mut self, now: Time) {
        self.recounts.values_mut().for_each(|recounts| Arc::make_mut(recounts).expire(now));
        self.recounts.retain(|_, recounts| !recounts.is_empty());
        for kind in &mut self.kinds {
            kind.refreshed.retain(|_, list| now < list.at.plus(LONGEST_WATCH));
        }
    }
}
