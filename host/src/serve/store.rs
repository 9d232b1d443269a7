//! The watch caches.

use super::trim::trimmed;
use podballast_core::Error;
use podballast_core::context::{RESOURCES, Resource, Slot};
use podballast_core::model::{Object, Origin, Pod};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

type PodView<'a> = Option<Pod<'a>>;

self_cell::self_cell!(
    struct Held {
        owner: Box<str>,
        #[covariant]
        dependent: PodView,
    }
);

/// An object's JSON. Pods are counted by the thousand, so they are also kept read.
#[derive(Clone)]
pub struct Entry {
    held: Arc<Held>,
    pub version: u64,
}

/// A namespace and a name.
pub type Key = (String, String);

impl Entry {
    pub fn new(slot: Slot, text: String) -> Result<(Key, Self), Error> {
        let object: Object<'_> = Object::parse(&text, Origin::default())?;
        let key = (object.namespace().into(), object.name().into());
        let version = object.metadata.resource_version.parse().unwrap_or(0);
        let held = Held::try_new(text.into(), |text| {
            (slot == Slot::Pods).then(|| Pod::parse(text, Origin::at("pod"))).transpose()
        })?;
        Ok((key, Self { held: held.into(), version }))
    }

    pub fn trimmed(resource: &Resource, api_version: &str, text: &str) -> Result<(Key, Self), Error> {
        Self::new(resource.slot, trimmed(resource.slot, api_version, resource.kind, text)?)
    }

    pub fn text(&self) -> &str {
        self.held.borrow_owner()
    }

    pub fn pod(&self) -> Option<&Pod<'_>> {
        self.held.borrow_dependent().as_ref()
    }
}

/// By namespace and name. Objects without a namespace are under the empty one.
pub type Objects = BTreeMap<String, BTreeMap<String, Entry>>;

/// The objects of one watch.
pub struct Shelf {
    pub resource: &'static Resource,
    /// The one object that is watched, if not all are.
    pub only: Option<&'static str>,
    pub objects: Objects,
    /// The round in which the watch listed. `None` until it has, and while it is broken.
    pub listed_in: Option<u64>,
}

impl Shelf {
    pub fn new(resource: &'static Resource, only: Option<&'static str>) -> Self {
        Self { resource, only, objects: Objects::new(), listed_in: None }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&Entry> {
        self.objects.get(namespace)?.get(name)
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        self.objects.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    /// An event may arrive after the answer to our own later write, which then stays.
    pub fn put(&mut self, (namespace, name): Key, entry: Entry) {
        if self.get(&namespace, &name).is_none_or(|known| known.version <= entry.version) {
            self.objects.entry(namespace).or_default().insert(name, entry);
        }
    }

    pub fn remove(&mut self, (namespace, name): &Key) {
        self.objects.get_mut(namespace).map(|objects| objects.remove(name));
        if self.objects.get(namespace).is_some_and(BTreeMap::is_empty) {
            self.objects.remove(namespace);
        }
    }

    fn holds_rules(&self) -> bool {
        matches!(self.resource.kind, "PodUnavailableBudget" | "WorkloadSpread")
    }
}

pub struct Store {
    pub shelves: Vec<Shelf>,
}

impl Store {
    pub fn new(singles: impl Iterator<Item = Shelf>) -> Self {
        let watched = [Slot::Pods, Slot::Nodes, Slot::Budgets, Slot::Spreads, Slot::Owners];
        let resources = RESOURCES.iter().filter(|resource| watched.contains(&resource.slot));
        Self { shelves: resources.map(|resource| Shelf::new(resource, None)).chain(singles).collect() }
    }

    /// `None` if the kind is not watched, or its watch is broken.
    pub fn shelf(&self, resource: &Resource) -> Option<&Shelf> {
        self.shelves.iter().find(|shelf| shelf.resource == resource && shelf.listed_in.is_some())
    }

    /// The last known state of an object that has a watch of its own.
    pub fn single(&self, resource: &Resource, name: &str) -> Option<&Entry> {
        self.shelves.iter().filter(|shelf| shelf.resource == resource).find_map(|shelf| shelf.get("", name))
    }

    pub fn is_full(&self) -> bool {
        self.shelves.iter().all(|shelf| shelf.listed_in.is_some())
    }

    /// Whether every watch is from a list of this round or a later one. One for owners may be broken instead, as when
    /// Kruise cannot convert its CloneSets, since those are then asked for by whatever needs them.
    pub fn is_listed_since(&self, round: u64) -> bool {
        self.shelves.iter().all(|shelf| shelf.listed_in.map_or(shelf.resource.slot == Slot::Owners, |own| own >= round))
    }

    /// Takes an object from the answer to a request, ahead of its watch. One that has gone meanwhile stays gone.
    pub fn refresh(&mut self, resource: &Resource, api_version: &str, text: &str) {
        let shelf = self.shelves.iter_mut().find(|shelf| shelf.resource == resource);
        if let (Some(shelf), Ok((key, entry))) = (shelf, Entry::trimmed(resource, api_version, text))
            && shelf.get(&key.0, &key.1).is_some()
        {
            shelf.put(key, entry);
        }
    }

    pub fn is_guarded(&self, namespace: &str) -> bool {
        self.shelves.iter().any(|shelf| shelf.holds_rules() && shelf.objects.contains_key(namespace))
    }

    /// The namespaces that hold a budget or a spread.
    pub fn guarded(&self) -> BTreeSet<String> {
        let shelves = self.shelves.iter().filter(|shelf| shelf.holds_rules());
        shelves.flat_map(|shelf| shelf.objects.keys().cloned()).collect()
    }
}
