//! What happens to single pods: admission, the scheduler and the kubelet.

use super::world::World;
use crate::context::Lookup;
use crate::model::patch::{apply, entry};
use crate::model::{Origin, Owner, Phase, Pod, Sort};
use crate::rules::scheduling::{Arena, Scheduler};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

/// The reason on the Ready condition of a pod that we restarted, which tells it from one that is failing.
const STARTING: &str = "Starting";

pub(super) fn is_starting(pod: &Pod<'_>) -> bool {
    pod.is_active()
        && (pod.status.phase != Phase::Running || pod.condition("Ready").is_some_and(|c| c.reason == STARTING))
}

impl<'a> World<'a> {
    fn condition(&self, kind: &str, is_true: bool) -> Value {
        json!({"type": kind, "status": if is_true { "True" } else { "False" }, "lastTransitionTime": self.now.to_string()})
    }

    /// Evicts or deletes the pod if that is admitted. True if it is gone.
    pub(super) fn remove(&mut self, pod: &Pod<'a>, by_eviction: bool) -> Lookup<bool> {
        let request = match by_eviction {
            true => json!({"operation": "CREATE", "subResource": "eviction", "name": pod.name()}),
            false => json!({"operation": "DELETE", "name": pod.name(), "oldObject": pod.view::<Value>()?}),
        };
        let decided = self.admit(pod.namespace(), request)?;
        let is_gone = self.conclude(decided)?;
        if is_gone {
            self.drop_pod(pod.namespace(), pod.name());
            self.reconcile()?;
        }
        Ok(is_gone)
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

    /// Makes a pod from a template, through admission. Without a name it gets one as from `generateName`.
    pub(super) fn create(&mut self, owner: &Owner<'a>, template: &Value, name: Option<String>) -> Lookup<()> {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template.get("metadata"), "spec": template.get("spec")});
        let controller = json!({"apiVersion": *owner.api_version, "kind": *owner.kind, "name": owner.name(), "uid": *owner.metadata.uid, "controller": true});
        let prefix = format!("{}-", owner.name());
        for (field, value) in [
            ("namespace", owner.namespace().into()),
            ("ownerReferences", json!([controller])),
            ("name", name.into()),
            ("generateName", prefix.as_str().into()),
        ] {
            *entry(&mut pod, &["metadata", field]) = value;
        }
        let decided = self.admit(owner.namespace(), json!({"operation": "CREATE", "object": pod}))?;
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
            *name = names.into_iter().find(|name| self.pod(owner.namespace(), name).is_none()).into();
        }
        *entry(&mut pod, &["metadata", "uid"]) = uid.into();
        *entry(&mut pod, &["metadata", "creationTimestamp"]) = self.now.to_string().into();
        *entry(&mut pod, &["status", "phase"]) = "Pending".into();
        let pod = Pod::parse(self.texts.push_get(pod.to_string()), Origin::at("context.pods")).map_err(|fault| {
            owner.locate(crate::Error::at("spec.template", format!("it gives an unreadable pod: {}", fault.message)))
        })?;
        let outcome = self.schedule(&pod)?.map_or("but no node can take it".into(), |node| format!("on node {node}"));
        self.note(format!("{} creates {}, {outcome}", owner.reference(), pod.pod_title()));
        Ok(())
    }

    /// Of the nodes that accept the pod, the one with the fewest of its siblings, and then the fewest pods.
    fn best_node(&self, pod: &Pod<'a>) -> Lookup<Option<String>> {
        let mut load = FxHashMap::<&str, (usize, usize)>::default();
        for other in self.cluster.pods(None)? {
            let (siblings, all) = load.entry(&other.spec.node_name).or_default();
            (*siblings, *all) =
                (*siblings + usize::from(other.metadata.controller() == pod.metadata.controller()), *all + 1);
        }
        let arena = Arena::new();
        let mut scheduler = Scheduler::new(&self.cluster, &arena)?;
        // No controller here provisions volumes, so a pod whose claim is missing would never run.
        scheduler.assume_claims_exist();
        let template = scheduler.template(pod)?;
        let mut nodes: Vec<_> = scheduler.nodes().map(|node| (load.get(scheduler.node_name(node)), node)).collect();
        nodes.arrange();
        for (_, node) in nodes {
            if scheduler.refusal(template, node)?.is_none() {
                return Ok(Some(scheduler.node_name(node).into()));
            }
        }
        Ok(None)
    }

    fn schedule(&mut self, pod: &Pod<'a>) -> Lookup<Option<String>> {
        // Manifests come without nodes, and their pods must still be able to run.
        let node = if self.cluster.nodes()?.all().is_empty() { Some("unknown".into()) } else { self.best_node(pod)? };
        let mut scheduled = self.condition("PodScheduled", node.is_some());
        if node.is_none() {
            *entry(&mut scheduled, &["reason"]) = "Unschedulable".into();
        }
        self.change_pod(pod, |pod| {
            *entry(pod, &["status", "conditions"]) = json!([scheduled]);
            node.iter().for_each(|node| *entry(pod, &["spec", "nodeName"]) = node.as_str().into());
        })?;
        Ok(node)
    }

    /// Schedules what can be, and lets pods turn ready. Returns how many did.
    pub(super) fn turn_ready(&mut self, also_failing: bool) -> Lookup<usize> {
        let waiting = self.cluster.pods(None)?.iter().filter(|pod| pod.is_active() && !pod.is_ready());
        let mut count = 0;
        for pod in waiting.filter(|pod| also_failing || is_starting(pod)).cloned().collect::<Vec<_>>() {
            if pod.spec.node_name.is_empty() && self.schedule(&pod)?.is_none() {
                continue;
            }
            let Some(pod) = self.pod(pod.namespace(), pod.name()) else { continue };
            let containers = pod.containers()?;
            let statuses = containers
                .iter()
                .map(|c| json!({"name": *c.name, "image": *c.image, "imageID": *c.image, "ready": true}));
            let conditions = [self.condition("PodScheduled", true), self.condition("Ready", true)];
            let status = json!({"phase": "Running", "conditions": conditions, "containerStatuses": statuses.collect::<Vec<_>>()});
            self.change_pod(&pod, |pod| *entry(pod, &["status"]) = status)?;
            count += 1;
        }
        Ok(count)
    }
}
