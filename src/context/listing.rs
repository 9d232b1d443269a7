//! A list slot, kept in an order that does not depend on how it arrived.

use crate::json::{Alike, Inherit, compare};
use crate::model::{Object, Origin, Sort};
use serde::{Deserialize, Deserializer};
use std::cmp::{Ordering, Reverse};

/// Objects sorted by namespace, name, kind and group, with one copy of each.
#[derive(Debug, Clone)]
pub struct Listing<T>(Vec<T>);

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de: 'a, 'a, Spec, Status> Deserialize<'de> for Listing<Object<'a, Spec, Status>>
where
    Object<'a, Spec, Status>: Deserialize<'de> + Inherit,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Alike(objects) = Alike::<Object<'a, Spec, Status>>::deserialize(deserializer)?;
        match objects.iter().position(|object| object.name().is_empty()) {
            Some(index) => Err(crate::json::missing(&format!("[{index}].metadata.name"))),
            None => Ok(Self(objects)),
        }
    }
}

fn by_name<Spec, Status>(a: &Object<'_, Spec, Status>, b: &Object<'_, Spec, Status>) -> Ordering {
    compare(a.namespace(), b.namespace()).then_with(|| compare(a.name(), b.name()))
}

fn by_identity<Spec, Status>(a: &Object<'_, Spec, Status>, b: &Object<'_, Spec, Status>) -> Ordering {
    fn kind<'o, Spec, Status>(object: &'o Object<'_, Spec, Status>) -> (&'o str, &'o str) {
        // The pods of a typed list carry no kind, and are the same pods.
        (if object.kind == "Pod" { "" } else { &object.kind }, object.group())
    }
    by_name(a, b).then_with(|| kind(a).cmp(&kind(b)))
}

/// Newest first. The text settles a tie, so that the order of the input never does.
fn age<'o, Spec, Status>(object: &'o Object<'_, Spec, Status>) -> (Reverse<(usize, &'o str)>, &'o str) {
    let version = object.metadata.resource_version.as_str();
    (Reverse((version.len(), version)), object.text)
}

impl<'a, Spec, Status> Listing<Object<'a, Spec, Status>> {
    /// Records where each object stood in the input, and sorts them.
    pub(super) fn settle(&mut self, field: &'static str) {
        for (index, object) in (0..).zip(&mut self.0) {
            object.origin = Origin { field, index: Some(index) };
        }
        self.sort();
    }

    pub(super) fn extend(&mut self, mut objects: Vec<Object<'a, Spec, Status>>) {
        objects.append(&mut self.0);
        self.0 = objects;
        self.sort();
    }

    fn sort(&mut self) {
        // The API server lists in this order already.
        if self.0.is_sorted_by(|a, b| by_name(a, b).is_lt()) {
            return;
        }
        // In one namespace, the sixteen bytes after the start that all names share settle most comparisons.
        let Some(first) = self.0.first() else { return };
        let shared = self.0.iter().try_fold(first.name().len(), |shared, object| {
            let same = first.name().bytes().zip(object.name().bytes()).take(shared).take_while(|(a, b)| a == b);
            compare(object.namespace(), first.namespace()).is_eq().then(|| same.count())
        });
        let rank = |object: &Object<'_, Spec, Status>| {
            let rest = shared.and_then(|shared| object.name().as_bytes().get(shared..)).unwrap_or_default();
            u128::from_be_bytes(std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)))
        };
        let ranks: Vec<u128> = self.0.iter().map(rank).collect();
        self.0.arrange_by_position(|objects, a, b| {
            let in_full = |(a, b)| by_identity(a, b).then_with(|| age(a).cmp(&age(b)));
            ranks
                .get(a)
                .cmp(&ranks.get(b))
                .then_with(|| objects.get(a).zip(objects.get(b)).map_or(Ordering::Equal, in_full))
        });
        // Of two copies of an object the newer stays, so that no pod counts twice.
        self.0.dedup_by(|a, b| by_identity(a, b).is_eq());
    }

    /// The object takes the place of the one with its name and kind.
    pub fn put(&mut self, object: Object<'a, Spec, Status>) {
        match self.0.binary_search_by(|other| by_identity(other, &object)) {
            Ok(index) => self.0.splice(index..=index, [object]).for_each(drop),
            Err(index) => self.0.insert(index, object),
        }
    }

    /// Takes an object out, as a simulated deletion does.
    pub(crate) fn remove(&mut self, namespace: &str, name: &str) {
        let start = self.0.partition_point(|object| (object.namespace(), object.name()) < (namespace, name));
        self.0.drain(start..start + self.named(namespace, name).len());
    }

    pub fn all(&self) -> &[Object<'a, Spec, Status>] {
        &self.0
    }

    /// The objects of one namespace, or with `None` of every one.
    pub fn within(&self, namespace: Option<&str>) -> &[Object<'a, Spec, Status>] {
        let Some(namespace) = namespace else { return &self.0 };
        let start = self.0.partition_point(|object| object.namespace() < namespace);
        let end = self.0.partition_point(|object| object.namespace() <= namespace);
        self.0.get(start..end).unwrap_or_default()
    }

    /// The objects, of any kind, that have this name.
    pub fn named(&self, namespace: &str, name: &str) -> &[Object<'a, Spec, Status>] {
        let start = self.0.partition_point(|object| (object.namespace(), object.name()) < (namespace, name));
        let rest = self.0.get(start..).unwrap_or_default();
        let count = rest.iter().take_while(|object| object.name() == name && object.namespace() == namespace).count();
        rest.get(..count).unwrap_or_default()
    }
}
