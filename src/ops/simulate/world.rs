//! The model cluster: it plays the API server.

use crate::context::{Cluster, Listing, Lookup, NotFound};
use crate::model::patch::entry;
use crate::model::{Decision, Object, Pod, Settings, Time, hash};
use crate::ops::admit::Admission;
use crate::ops::drain::start_failure;
use crate::{Error, json};
use elsa::FrozenVec;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A write that another controller answers, or that must be admitted first.
pub(super) enum Pending<'a> {
    Eviction(Pod<'a>),
    /// The pod has left its controller for a surge, or has come back to it.
    Recount(Pod<'a>),
}

pub(super) struct World<'a> {
    pub cluster: Cluster<'a>,
    pub now: Time,
    pub settings: &'a Settings,
    /// The JSON of changed objects, which their views borrow.
    pub texts: &'a FrozenVec<String>,
    pub events: Vec<Event>,
    /// The titles of the new pods that the scheduler has not seen, each with the position of its event.
    pub created: BTreeMap<String, usize>,
    /// The pods that a spread has deleted, and that their controllers have not replaced.
    pub rescheduled: Vec<Pod<'a>>,
    pub pending: Vec<Pending<'a>>,
    /// The pods that failed to start and are gone, each with the kubelet's reason, which holds for its replacement too.
    pub failing: Vec<(Pod<'a>, &'static str)>,
    serial: u32,
    pods_hash: u64,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "SimulationEvent"))]
pub struct Event {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The AdmissionRequest that was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Value>,
}

/// A context bundle, ready to be passed to the next call.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    now: Time,
    #[serde(flatten)]
    slots: BTreeMap<&'static str, Vec<Box<RawValue>>>,
    not_found: Vec<NotFound>,
}

/// Changes an object's JSON, and puts the result in its place.
pub(super) fn rewrite<'a, Spec: Deserialize<'a> + Default, Status: Deserialize<'a> + Default>(
    texts: &'a FrozenVec<String>,
    listing: &mut Option<Listing<Object<'a, Spec, Status>>>,
    object: &Object<'a, Spec, Status>,
    change: impl FnOnce(&mut Value),
) -> Result<(), Error> {
    let mut value: Value = object.view()?;
    change(&mut value);
    let mut changed = Object::parse(texts.push_get(value.to_string()), object.origin)?;
    // A workload's pods share these, which spares each later count from reading a copy for every pod.
    if changed.metadata.controller() == object.metadata.controller() {
        changed.metadata.owner_references = object.metadata.owner_references.clone();
    }
    if changed.metadata.labels.iter().eq(object.metadata.labels.iter()) {
        changed.metadata.labels = object.metadata.labels.clone();
    }
    listing.get_or_insert_default().put(changed);
    Ok(())
}

fn hash_of(pod: &Pod<'_>) -> u64 {
    hash::of(&[&pod.metadata.uid, pod.name()])
}

impl<'a> World<'a> {
    pub fn new(cluster: Cluster<'a>, now: Time, settings: &'a Settings, texts: &'a FrozenVec<String>) -> Self {
        let pods_hash = cluster.pods(None).unwrap_or_default().iter().fold(0, |sum, pod| sum ^ hash_of(pod));
        let (events, created, rescheduled, pending, failing) = Default::default();
        Self { cluster, now, settings, texts, events, created, rescheduled, pending, failing, serial: 0, pods_hash }
    }

    pub fn note(&mut self, message: String) {
        self.events.push(Event { message, decision: None, request: None });
    }

    pub fn pod(&self, namespace: &str, name: &str) -> Option<Pod<'a>> {
        self.cluster.pods.as_ref()?.named(namespace, name).first().cloned()
    }

    pub fn change_pod(&mut self, pod: &Pod<'a>, change: impl FnOnce(&mut Value)) -> Result<(), Error> {
        rewrite(self.texts, &mut self.cluster.pods, pod, change)
    }

    pub fn add_pod(&mut self, pod: Pod<'a>) {
        self.pods_hash ^= hash_of(&pod);
        self.cluster.pods.get_or_insert_default().put(pod);
    }

    pub fn drop_pod(&mut self, pod: &Pod<'a>) {
        self.failing.extend(start_failure(pod).ok().flatten().map(|reason| (pod.clone(), reason)));
        self.pods_hash ^= hash_of(pod);
        self.cluster.pods.iter_mut().for_each(|pods| pods.remove(pod.namespace(), pod.name()));
    }

    pub fn set_clock(&mut self, now: Time) {
        (self.now, self.cluster.now) = (now, Some(now));
    }

    /// An id that no other in this cluster has. Share links name pods that are named after these, so they must not change.
    pub fn unique(&mut self) -> String {
        self.serial += 1;
        format!("{:016x}", hash::of(&[&self.pods_hash.to_string(), &self.now.to_string(), &self.serial.to_string()]))
    }

    /// Judges a request about a pod. `request` holds the fields that differ between requests.
    pub fn admit(&mut self, namespace: &str, mut request: Value) -> Lookup<(Decision, Value)> {
        for (field, value) in
            [("uid", self.unique().into()), ("namespace", namespace.into()), ("kind", json!({"kind": "Pod"}))]
        {
            *entry(&mut request, &[field]) = value;
        }
        let text = request.to_string();
        let decision = Admission { request: &json::read(&text)?, cluster: &self.cluster, settings: self.settings }
            .by_api_server()?;
        Ok((decision, request))
    }

    /// Commits the decision's effects and records it. True if it allows.
    pub fn conclude(&mut self, (decision, request): (Decision, Value)) -> Lookup<bool> {
        decision.effects.iter().try_for_each(|effect| self.commit(effect))?;
        let allowed = decision.allowed;
        self.events.push(Event { message: decision.message.clone(), request: Some(request), decision: Some(decision) });
        Ok(allowed)
    }

    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        fn texts<'t, Spec, Status>(listing: &Option<Listing<Object<'t, Spec, Status>>>) -> Option<Vec<&'t str>> {
            Some(listing.as_ref()?.all().iter().map(|object| object.text).collect())
        }
        let cluster = &self.cluster;
        let mut slots = BTreeMap::new();
        for (name, texts) in [
            ("pods", texts(&cluster.pods)),
            ("owners", texts(&cluster.owners)),
            ("budgets", texts(&cluster.budgets)),
            ("spreads", texts(&cluster.spreads)),
            ("nodes", texts(&cluster.nodes)),
            ("claims", texts(&cluster.claims)),
            ("revisions", texts(&cluster.revisions)),
            ("autoscalers", texts(&cluster.autoscalers)),
            ("objects", texts(&cluster.objects)),
            ("volumes", texts(&cluster.volumes)),
            ("namespaces", texts(&cluster.namespaces)),
            ("webhooks", texts(&cluster.webhooks)),
        ] {
            let raw = |text: &str| {
                RawValue::from_string(text.into())
                    .map_err(|error| Error::at(format!("context.{name}"), error.to_string()))
            };
            slots.extend(
                texts.map(|texts| texts.into_iter().map(raw).collect()).transpose()?.map(|objects| (name, objects)),
            );
        }
        Ok(Snapshot { now: self.now, slots, not_found: cluster.not_found().into() })
    }
}
