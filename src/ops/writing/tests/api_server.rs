//! The API server of a simulation: objects with versions, conditional writes, and the history that watches replay.

use crate::context::Resource;
use crate::model::{LabelSelector, Status, Target};
use crate::ops::writing::{Entry, Read};
use serde_json::Value;
use std::collections::BTreeMap;

pub struct Event {
    pub resource: &'static Resource,
    pub entry: Entry,
    pub is_deletion: bool,
}

#[derive(Default)]
pub struct ApiServer {
    objects: BTreeMap<(&'static Resource, String), (Value, Entry)>,
    /// An event's version is its position plus one.
    pub history: Vec<Event>,
}

fn resource_of(object: &Value) -> &'static Resource {
    Resource::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap()
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn entry_of(object: &Value) -> Entry {
    Entry::whole(resource_of(object).slot, object.to_string()).unwrap()
}

impl ApiServer {
    pub fn version(&self) -> u64 {
        self.history.len() as u64
    }

    fn record(&mut self, object: &mut Value, is_deletion: bool) -> Entry {
        object["metadata"]["resourceVersion"] = (self.version() + 1).to_string().into();
        let entry = entry_of(object);
        self.history.push(Event { resource: resource_of(object), entry: entry.clone(), is_deletion });
        entry
    }

    pub fn put(&mut self, mut object: Value) -> Entry {
        let entry = self.record(&mut object, false);
        self.objects.insert((resource_of(&object), name_of(&object).into()), (object, entry.clone()));
        entry
    }

    pub fn delete(&mut self, object: &Value) {
        if let Some((mut object, _)) = self.objects.remove(&(resource_of(object), name_of(object).into())) {
            self.record(&mut object, true);
        }
    }

    pub fn objects(&self, kind: &str) -> Vec<Value> {
        self.objects
            .iter()
            .filter(|((resource, _), _)| resource.kind == kind)
            .map(|(_, (one, _))| one.clone())
            .collect()
    }

    pub fn get(&self, kind: &str, name: &str) -> Option<&Value> {
        self.objects.iter().find(|((resource, own), _)| resource.kind == kind && own == name).map(|(_, (one, _))| one)
    }

    pub fn list(&self, resource: &Resource) -> Vec<Entry> {
        self.objects.iter().filter(|((own, _), _)| *own == resource).map(|(_, (_, entry))| entry.clone()).collect()
    }

    pub fn read(&self, read: &Read) -> Vec<Entry> {
        match read {
            Read::Refresh { resource, .. } => self.list(resource),
            Read::Pods { selector, .. } => {
                let (mut pods, selector) =
                    (self.list(Resource::of("v1", "Pod").unwrap()), LabelSelector::parse(selector).unwrap());
                pods.retain(|pod| selector.matches(&pod.metadata().labels));
                pods
            }
            Read::Need(need) => {
                let kinds = need.kinds().into_iter().map(|(versions, kind)| Resource::of(versions[0], kind).unwrap());
                let all = kinds.flat_map(|resource| self.list(resource));
                all.filter(|entry| need.name.as_ref().is_none_or(|name| name == entry.name())).collect()
            }
        }
    }

    /// The object as it is afterwards, and whether the write was stored.
    pub fn set_status(&mut self, target: &Target, status: &Status) -> (Entry, bool) {
        let mut object = self.get(&target.kind, &target.name).unwrap().clone();
        if object["metadata"]["resourceVersion"] != target.resource_version.as_str() {
            return (entry_of(&object), false);
        }
        object["status"] = serde_json::to_value(status).unwrap();
        (self.put(object), true)
    }
}
