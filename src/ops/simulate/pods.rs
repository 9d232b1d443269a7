//! What happens to single pods: admission and the kubelet.

use super::world::World;
use crate::context::Lookup;
use crate::model::patch::{apply, entry};
use crate::model::{Origin, Owner, OwnerReference, Phase, Pod};
use crate::ops::drain::{lingers, start_failure};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The reason on the Ready condition of a pod that we restarted, which tells it from one that is failing.
const STARTING: &str = "Starting";

pub(super) fn is_starting(pod: &Pod<'_>) -> bool {
    let is_new = matches!(pod.status.phase, Phase::Pending | Phase::Unset) && matches!(start_failure(pod), Ok(None));
    pod.is_active() && (is_new || pod.condition("Ready").is_some_and(|c| !c.is_true() && c.reason == STARTING))
}

impl<'a> World<'a> {
    pub(super) fn condition(&self, kind: &str, is_true: bool) -> Value {
        json!({"type": kind, "status": if is_true { "True" } else { "False" }, "lastTransitionTime": self.now.to_string()})
    }

    /// Evicts or deletes the pod. True if that is admitted.
    pub(super) fn remove(&mut self, pod: &Pod<'a>, by_eviction: bool) -> Lookup<bool> {
        let is_admitted = self.terminate(pod, by_eviction)?;
        if is_admitted {
            self.finish_terminating(std::slice::from_ref(pod))?;
        }
        Ok(is_admitted)
    }

    /// Like [`Self::remove`], but the pod stays, terminating.
    pub(super) fn terminate(&mut self, pod: &Pod<'a>, by_eviction: bool) -> Lookup<bool> {
        let request = match by_eviction {
            true => json!({"operation": "CREATE", "subResource": "eviction", "name": pod.name()}),
            false => json!({"operation": "DELETE", "name": pod.name(), "oldObject": pod.view::<Value>()?}),
        };
        let decided = self.admit(pod.namespace(), request)?;
        if !self.conclude(decided)? {
            return Ok(false);
        }
        let since = pod.metadata.deletion_timestamp.unwrap_or(self.now).to_string();
        self.change_pod(pod, |pod| *entry(pod, &["metadata", "deletionTimestamp"]) = since.into())?;
        Ok(true)
    }

    /// Takes the pods away, but for those that something keeps.
    pub(super) fn finish_terminating(&mut self, pods: &[Pod<'a>]) -> Lookup<()> {
        for pod in pods {
            if lingers(pod, &self.cluster)? {
                self.note(format!("{} stays terminating: a finalizer keeps it, or its node is down", pod.pod_title()));
            } else {
                self.drop_pod(pod);
            }
        }
        let namespaces: BTreeSet<&str> = pods.iter().map(Pod::namespace).collect();
        namespaces.into_iter().try_for_each(|namespace| self.reconcile(Some(namespace)).map(drop))
    }

    pub(super) fn update(&mut self, pod: &Pod<'a>) -> Lookup<()> {
        let old: Value = pod.view()?;
        let mut new = old.clone();
        if let Some(Value::String(image)) = new.pointer_mut("/spec/containers/0/image") {
            let unpinned = image.split('@').next().unwrap_or_default();
            let is_tagged = unpinned.rsplit('/').next().is_some_and(|name| name.contains(':'));
            *image = format!("{unpinned}{}next", if is_tagged { "-" } else { ":" });
        }
        let request = json!({"operation": "UPDATE", "name": pod.name(), "object": new, "oldObject": old});
        let decided = self.admit(pod.namespace(), request)?;
        if self.conclude(decided)? {
            self.restart(pod, |pod| *pod = new)?;
        }
        Ok(())
    }

    /// Changes the pod, whose containers then start again.
    pub(super) fn restart(&mut self, pod: &Pod<'a>, change: impl FnOnce(&mut Value)) -> Lookup<()> {
        let mut starting = self.condition("Ready", false);
        *entry(&mut starting, &["reason"]) = STARTING.into();
        Ok(self.change_pod(pod, |pod| {
            change(pod);
            *entry(pod, &["status", "conditions"]) = json!([starting]);
        })?)
    }

    pub(super) fn fail(&mut self, pod: &Pod<'a>) -> Lookup<()> {
        let conditions = json!([self.condition("Ready", false)]);
        self.change_pod(pod, |pod| *entry(pod, &["status", "conditions"]) = conditions)?;
        self.note(format!("{} is no longer ready", pod.pod_title()));
        Ok(())
    }

    pub(super) fn create_for(&mut self, owner: &Owner<'a>, template: &Value, name: Option<String>) -> Lookup<()> {
        let pod = json!({"metadata": template.get("metadata"), "spec": template.get("spec")}).to_string();
        Pod::parse(&pod, Origin::at("spec.template")).map_err(|fault| owner.locate(fault))?;
        self.create(owner.namespace(), &owner.as_controller(), template, name)
    }

    /// Makes a pending pod from a template, through admission. Without a name it gets one as from `generateName`.
    pub(super) fn create(
        &mut self,
        namespace: &str,
        controller: &OwnerReference<'_>,
        template: &Value,
        name: Option<String>,
    ) -> Lookup<()> {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template.get("metadata"), "spec": template.get("spec")});
        let reference = json!({"apiVersion": *controller.api_version, "kind": *controller.kind, "name": *controller.name, "uid": *controller.uid, "controller": true});
        let prefix = format!("{}-", controller.name);
        for (field, value) in [
            ("namespace", namespace.into()),
            ("ownerReferences", json!([reference])),
            ("name", name.into()),
            ("generateName", prefix.as_str().into()),
        ] {
            *entry(&mut pod, &["metadata", field]) = value;
        }
        let decided = self.admit(namespace, json!({"operation": "CREATE", "object": pod}))?;
        let (decision, _) = &decided;
        apply(&mut pod, &decision.patch);
        let is_placed = !decision.patch.is_empty() || !decision.warnings.is_empty();
        if is_placed {
            self.conclude(decided)?;
        }

        let uid = self.unique();
        let name = entry(&mut pod, &["metadata", "name"]);
        if name.is_null() {
            let names = (0_u32..)
                .map(|attempt| format!("{prefix}{}", crate::model::hash::suffix(&[&uid, &attempt.to_string()])));
            *name = names.into_iter().find(|name| self.pod(namespace, name).is_none()).into();
        }
        *entry(&mut pod, &["metadata", "uid"]) = uid.into();
        *entry(&mut pod, &["metadata", "creationTimestamp"]) = self.now.to_string().into();
        *entry(&mut pod, &["status", "phase"]) = "Pending".into();
        let is_its_successor = |(old, _): &(Pod<'_>, &str)| {
            let is_namesake = pod.pointer("/metadata/name").is_some_and(|name| name == old.name());
            old.namespace() == namespace
                && old.metadata.controller().is_some_and(|own| own.name == controller.name)
                && (is_namesake || !controller.workload_kind().is_stateful())
        };
        if let Some((_, reason)) = self.failing.iter().position(is_its_successor).map(|at| self.failing.remove(at)) {
            *entry(&mut pod, &["status", "containerStatuses"]) = json!([{"state": {"waiting": {"reason": reason}}}]);
        }
        let pod = Pod::parse(self.texts.push_get(pod.to_string()), Origin::at("context.pods"))?;
        self.created.insert(pod.pod_title(), self.events.len());
        self.note(format!("{} creates {}", controller.reference(), pod.pod_title()));
        self.add_pod(pod);
        Ok(())
    }

    /// Lets the unready pods that have a node, and that are chosen, turn ready. Returns how many did.
    pub(super) fn turn_ready(&mut self, is_chosen: &dyn Fn(&Pod<'_>) -> bool) -> Lookup<usize> {
        let is_up = |pod: &Pod<'_>| pod.is_ready() && pod.status.phase == Phase::Running;
        let placed = self.cluster.pods(None)?.iter().filter(|pod| pod.is_active() && !pod.spec.node_name.is_empty());
        let pods: Vec<_> = placed.filter(|pod| !is_up(pod) && is_chosen(pod)).cloned().collect();
        for pod in &pods {
            let containers = pod.containers()?;
            let statuses = containers
                .iter()
                .map(|c| json!({"name": *c.name, "image": *c.image, "imageID": *c.image, "ready": true}));
            let conditions = [self.condition("PodScheduled", true), self.condition("Ready", true)];
            let status = json!({"phase": "Running", "conditions": conditions, "containerStatuses": statuses.collect::<Vec<_>>()});
            self.change_pod(pod, |pod| *entry(pod, &["status"]) = status)?;
        }
        Ok(pods.len())
    }
}
