//! What takes the place of a pod that is gone.

use super::controllers::{has_controller_model, is_set_aside, template_of};
use super::world::World;
use crate::context::Lookup;
use crate::model::patch::{append, entry, merge};
use crate::model::{Owner, Pod, Taint, WorkloadKind};
use crate::ops::drain::{controller_kind, why_not_replaced};
use crate::rules::spread::Successors;
use serde_json::{Value, json};

impl<'a> World<'a> {
    pub(super) fn remove_and_replace(&mut self, pod: &Pod<'a>, by_eviction: bool) -> Lookup<()> {
        if self.remove(pod, by_eviction)? { self.replace(pod) } else { Ok(()) }
    }

    pub(super) fn replace(&mut self, pod: &Pod<'a>) -> Lookup<()> {
        let kind = controller_kind(pod);
        // Any other pod got its replacement when it began to terminate.
        let is_replaced = pod.is_terminating() && !kind.is_some_and(WorkloadKind::is_stateful);
        if pod.is_finished() || is_replaced || is_set_aside(pod) {
            return Ok(());
        }
        if let Some(why) = why_not_replaced(pod, &self.cluster)? {
            self.note(format!("nothing replaces {}, since {why}", pod.pod_title()));
            return Ok(());
        }
        match self.controller_of(pod) {
            Some(owner) if has_controller_model(&owner) => self.make_one_more(&owner),
            _ => self.create_like(pod, (kind == Some(WorkloadKind::DaemonSet)).then_some(&pod.spec.node_name)),
        }
    }

    /// A ReplicaSet may have further pods that the input lacks, so it makes only one.
    fn make_one_more(&mut self, owner: &Owner<'a>) -> Lookup<()> {
        if owner.workload_kind().is_stateful() || owner.workload_kind() == WorkloadKind::CloneSet {
            return self.converge(owner);
        }
        let is_short = Some(self.pods_of(owner)?.len() as i64) < owner.scale()?;
        if is_short { self.create_for(owner, &template_of(owner)?, None) } else { Ok(()) }
    }

    /// For a DaemonSet, a Job, an operator, or a controller that the input lacks, the pod itself is the best template.
    /// With `node`, the new pod can run only there, as a DaemonSet's can.
    pub(super) fn create_like(&mut self, pod: &Pod<'a>, node: Option<&str>) -> Lookup<()> {
        let Some(controller) = pod.metadata.controller() else { return Ok(()) };
        let keeps_name = controller.workload_kind().is_stateful();
        if keeps_name && self.pod(pod.namespace(), pod.name()).is_some() {
            return Ok(());
        }
        let old: Value = match Successors::spread_for(pod, &self.cluster)? {
            Some(spread) => Successors::new(spread, &self.cluster)?.0.successor(pod, None, &self.cluster)?,
            None => pod.view()?,
        };
        let mut template = json!({"metadata": {"labels": old.pointer("/metadata/labels")}, "spec": old.get("spec")});
        merge(&mut template, &json!({"spec": {"nodeName": null}}));
        if let Some(node) = node.filter(|node| !node.is_empty()) {
            let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
            let path = ["spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];
            *entry(&mut template, &path) = json!({"nodeSelectorTerms": [term]});
            tolerate_cordon(&mut template);
        }
        self.create(pod.namespace(), controller, &template, keeps_name.then(|| pod.name().into()))
    }
}

/// Every DaemonSet's controller adds this to its pods.
fn tolerate_cordon(template: &mut Value) {
    let toleration = json!({"key": Taint::CORDON, "operator": "Exists", "effect": "NoSchedule"});
    if template.pointer("/spec/tolerations").and_then(Value::as_array).is_none_or(|all| !all.contains(&toleration)) {
        append(template, &["spec", "tolerations"], &[toleration]);
    }
}
