//! The objects that a call starts with.

use crate::error::Error;
use crate::need::{Need, Slot};
use crate::object::Object;
use podballast_core::model::Time;
use podballast_manifests::{Bundle, File, ManifestError, Scope};
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

const NOT_FOUND: &str = "notFound";
const OWNERS_LISTED_IN: &str = "ownersListedIn";
const UNMET: &str = "unmet";
const GAPS: &str = "gaps";
const EVERY_NAMESPACE: &str = "*";

/// The time, and the objects that you have. A slot that was never set is asked for when an answer depends on it.
///
/// With serde, it is read and written as the `context` of the JSON contract.
#[derive(Debug, Clone, PartialEq)]
pub struct Context {
    now: Option<String>,
    slots: BTreeMap<Slot, Vec<Object>>,
    /// The lists that say what became of lookups, by their names in the contract.
    lookups: BTreeMap<&'static str, Vec<Value>>,
}

impl Context {
    /// A context with no objects.
    pub fn new(now: SystemTime) -> Self {
        let mut context = Self::empty();
        context.set_time(now);
        context
    }

    fn empty() -> Self {
        Self { now: None, slots: BTreeMap::new(), lookups: [(OWNERS_LISTED_IN, Vec::new())].into() }
    }

    /// Reads the `context` of the JSON contract.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        serde_json::from_str(text).map_err(|error| Error::at("context", error))
    }

    /// Reads YAML or JSON, as the command line reads its files. The objects are taken to be all there are, and those
    /// that name no namespace are in `default`.
    pub fn from_manifests(text: &str, now: SystemTime) -> Result<Self, Error> {
        let located = |ManifestError { location, message, .. }| Error::Manifest { line: location.line, message };
        let mut bundle = Bundle::default();
        let file = File::read(String::new(), text.into()).map_err(located)?;
        if bundle.add(file, Scope::default()).map_err(located)? == 0 {
            return Err(Error::Manifest { line: 1, message: "there are no Kubernetes objects here".into() });
        }
        let mut context = Self::from_json(&bundle.to_json().map_err(located)?)?;
        context.mark_owners_listed(None);
        context.set_time(now);
        Ok(context)
    }

    /// Sorts objects of any kinds into their slots. They are taken to be all there are.
    pub fn from_objects(objects: impl IntoIterator<Item = Object>, now: SystemTime) -> Result<Self, Error> {
        let items: Vec<_> = objects.into_iter().map(|object| object.as_json().replace('\n', " ")).collect();
        let list = format!(r#"{{"apiVersion":"v1","kind":"List","items":[{}]}}"#, items.join(",\n"));
        // Each object has one line, so an error's line says which it is about.
        Self::from_manifests(&list, now).map_err(|error| match error {
            Error::Manifest { line, message } => Error::at(&format!("objects[{}]", line.saturating_sub(1)), message),
            other => other,
        })
    }

    /// Sets the time at which calls are answered.
    pub fn set_time(&mut self, now: SystemTime) {
        let millis = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let seconds = Time(millis.try_into().unwrap_or(i64::MAX)).to_string();
        self.now = Some(seconds.replace('Z', &format!(".{:03}Z", millis % 1000)));
    }

    /// Replaces a slot. The list must be complete for every namespace that a call concerns, so an empty one says that
    /// there are no such objects. Only [`Slot::Owners`] may be partial: the rest are asked for if they matter.
    pub fn set(&mut self, slot: Slot, objects: impl IntoIterator<Item = Object>) {
        self.slots.insert(slot, objects.into_iter().collect());
        if slot == Slot::Owners {
            self.lookups.insert(OWNERS_LISTED_IN, Vec::new());
        }
    }

    /// A slot's objects, or `None` if it has not been set.
    pub fn get(&self, slot: Slot) -> Option<&[Object]> {
        self.slots.get(&slot).map(Vec::as_slice)
    }

    pub(crate) fn mark_owners_listed(&mut self, namespace: Option<&str>) {
        self.note(OWNERS_LISTED_IN, namespace.unwrap_or(EVERY_NAMESPACE).into());
    }

    fn note(&mut self, list: &'static str, entry: Value) {
        self.lookups.entry(list).or_default().push(entry);
    }

    pub(crate) fn meet(&mut self, need: &Need, objects: Vec<Object>) {
        let Need { slot, namespace, api_version, kind, name, .. } = need;
        if name.is_some() && objects.is_empty() {
            let gone = json!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name});
            return self.note(NOT_FOUND, gone);
        }
        self.slots.entry(*slot).or_default().extend(objects);
        if *slot == Slot::Owners && name.is_none() {
            self.mark_owners_listed(namespace.as_deref());
        }
    }

    pub(crate) fn mark_unmet(&mut self, need: &Need) {
        self.note(UNMET, json!(need));
    }
}

fn holds_one(slot: Slot) -> bool {
    matches!(slot, Slot::Pod | Slot::Node)
}

impl Serialize for Context {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.now.iter().try_for_each(|now| map.serialize_entry("now", now))?;
        for (slot, objects) in &self.slots {
            if holds_one(*slot) {
                map.serialize_entry(slot, &objects.last())?;
            } else {
                map.serialize_entry(slot, objects)?;
            }
        }
        self.lookups.iter().try_for_each(|(name, entries)| map.serialize_entry(name, entries))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Context {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Parts)
    }
}

struct Parts;

impl<'de> Visitor<'de> for Parts {
    type Value = Context;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a context")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut parts: A) -> Result<Context, A::Error> {
        let mut context = Context::empty();
        while let Some(name) = parts.next_key::<String>()? {
            let lookups = [NOT_FOUND, OWNERS_LISTED_IN, UNMET, GAPS].into_iter().find(|known| *known == name);
            match (serde_json::from_value(name.as_str().into()), lookups) {
                (Ok(slot), _) if holds_one(slot) => {
                    context.slots.extend(parts.next_value::<Option<_>>()?.map(|object| (slot, vec![object])));
                }
                (Ok(slot), _) => context.slots.extend(parts.next_value::<Option<_>>()?.map(|list| (slot, list))),
                (_, Some(name)) => context.lookups.extend(parts.next_value::<Option<_>>()?.map(|list| (name, list))),
                _ if name == "now" => context.now = parts.next_value()?,
                _ => drop(parts.next_value::<de::IgnoredAny>()?),
            }
        }
        Ok(context)
    }
}
