//! The model cluster: it plays the API server, and the host that commits effects.

use crate::context::{Cluster, Listing, Lookup, NotFound};
use crate::model::patch::{append, entry};
use crate::model::{Decision, Effect, Object, Pod, Settings, Status, Taint, Target, Time};
use crate::ops::admit::Admission;
use crate::ops::reconcile::{Reconciliation, reconcile_cluster};
use crate::{Error, json};
use elsa::FrozenVec;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub(super) struct World<'a> {
    pub cluster: Cluster<'a>,
    pub now: Time,
    pub settings: &'a Settings,
    /// The JSON of changed objects, which their views borrow.
    pub texts: &'a FrozenVec<String>,
    pub events: Vec<Event>,
    pub serial: u32,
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
    listing.get_or_insert_default().put(Object::parse(texts.push_get(value.to_string()), object.origin)?);
    Ok(())
}

impl<'a> World<'a> {
    pub fn note(&mut self, message: String) {
        self.events.push(Event { message, decision: None, request: None });
    }

    pub fn pod(&self, namespace: &str, name: &str) -> Option<Pod<'a>> {
        self.cluster.pods.as_ref()?.named(namespace, name).first().cloned()
    }

    pub fn change_pod(&mut self, pod: &Pod<'a>, change: impl FnOnce(&mut Value)) -> Result<(), Error> {
        rewrite(self.texts, &mut self.cluster.pods, pod, change)
    }

    pub fn drop_pod(&mut self, namespace: &str, name: &str) {
        self.cluster.pods.iter_mut().for_each(|pods| pods.remove(namespace, name));
    }

    /// An id that no other in this cluster has.
    pub fn unique(&mut self) -> String {
        self.serial += 1;
        let pods = self.cluster.pods(None).unwrap_or_default();
        let state =
            pods.iter().fold(0_u64, |state, pod| state ^ crate::model::hash::of(&[&pod.metadata.uid, pod.name()]));
        format!(
            "{:016x}",
            crate::model::hash::of(&[&state.to_string(), &self.now.to_string(), &self.serial.to_string()])
        )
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

    fn set_status(&mut self, kind: &str, namespace: &str, name: &str, status: &Status) -> Result<(), Error> {
        let listing =
            if matches!(status, Status::Spread(_)) { &mut self.cluster.spreads } else { &mut self.cluster.budgets };
        let found = listing
            .as_ref()
            .and_then(|listing| listing.named(namespace, name).iter().find(|object| object.kind == kind));
        let status = json::write(status);
        match found.filter(|object| object.status.0 != status).cloned() {
            Some(object) => {
                let status = json::read(&status)?;
                rewrite(self.texts, listing, &object, |value| *entry(value, &["status"]) = status)
            }
            None => Ok(()),
        }
    }

    fn commit(&mut self, effect: &Effect) -> Result<(), Error> {
        match effect {
            Effect::SetStatus { target, status } => {
                self.set_status(&target.kind, &target.namespace, &target.name, status)
            }
            Effect::SetController { .. } => Ok(()),
            Effect::Delete { target: Target { namespace, name, .. } }
            | Effect::Evict { target: Target { namespace, name, .. } } => {
                self.drop_pod(namespace, name);
                self.note(format!("pod {namespace}/{name} was unschedulable for too long, so its spread deletes it"));
                Ok(())
            }
            Effect::Annotate { target, annotations, labels } => {
                let Some(pod) = self.pod(&target.namespace, &target.name) else { return Ok(()) };
                self.change_pod(&pod, |pod| {
                    for (map, key, value) in [("annotations", annotations), ("labels", labels)]
                        .into_iter()
                        .flat_map(|(map, changes)| changes.iter().map(move |(key, value)| (map, key, value)))
                    {
                        match value {
                            Some(value) => *entry(pod, &["metadata", map, key]) = value.as_str().into(),
                            None => {
                                drop(entry(pod, &["metadata", map]).as_object_mut().map(|entries| entries.remove(key)))
                            }
                        }
                    }
                })
            }
        }
    }

    /// One pass of our controller, and of Kubernetes' own for PodDisruptionBudgets.
    pub fn reconcile(&mut self) -> Lookup<Reconciliation> {
        let result = reconcile_cluster(&self.cluster, self.settings)?;
        result.effects.iter().try_for_each(|effect| self.commit(effect))?;
        for pdb in result.budgets.iter().filter(|budget| matches!(budget.status, Status::Disruption(_))) {
            self.set_status(&pdb.kind, &pdb.namespace, &pdb.name, &pdb.status)?;
        }
        Ok(result)
    }

    /// False if there is no such node.
    pub fn cordon(&mut self, name: &str, is_cordoned: bool) -> Lookup<bool> {
        let Some(node) = self.cluster.nodes()?.named("", name).first().cloned() else { return Ok(false) };
        if node.spec.unschedulable != is_cordoned {
            let taint = json!({"key": Taint::CORDON, "effect": "NoSchedule", "timeAdded": self.now.to_string()});
            rewrite(self.texts, &mut self.cluster.nodes, &node, |node| {
                *entry(node, &["spec", "unschedulable"]) = is_cordoned.into();
                let taints = node.pointer_mut("/spec/taints").and_then(Value::as_array_mut);
                taints
                    .into_iter()
                    .for_each(|taints| taints.retain(|taint| taint.get("key").is_none_or(|key| key != Taint::CORDON)));
                append(node, &["spec", "taints"], Some(taint).filter(|_| is_cordoned).as_slice());
            })?;
            self.note(format!("node {name} is {}", if is_cordoned { "cordoned" } else { "uncordoned" }));
        }
        Ok(true)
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
