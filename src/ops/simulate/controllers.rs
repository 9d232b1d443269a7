//! The workloads' controllers, as far as a picture needs them: they keep the number of pods.

use super::world::{World, rewrite};
use crate::Error;
use crate::context::{Cluster, Lookup, Slot, Supply};
use crate::model::patch::{append, entry};
use crate::model::{Object, Owner, Pod, Sort, WorkloadKind, counted};
use crate::rules::budget::SPECIFIED_DELETE;
use crate::rules::rollout::{self, How, INSTANCE_ID, LIFECYCLE_STATE, Purpose, REVISION_HASH, Revisions};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};

/// Each creation and deletion is admitted against all the pods, so one action makes only so many.
const MOST_CHANGES: i64 = 1000;

fn is_controlled_by(metadata: &crate::model::Metadata<'_>, owner: &Owner<'_>) -> bool {
    metadata.namespace == owner.metadata.namespace
        && metadata
            .controller()
            .is_some_and(|controller| controller.name == owner.metadata.name && controller.kind == owner.kind)
}

/// The template with the volumes that a StatefulSet gives the pod of this name.
fn with_claims(set: &Owner<'_>, template: &Value, pod: &str) -> Result<Value, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec<'a> {
        #[serde(borrow)]
        volume_claim_templates: Vec<Object<'a>>,
    }
    let volume = |claim: &Object<'_>| json!({"name": claim.name(), "persistentVolumeClaim": {"claimName": format!("{}-{pod}", claim.name())}});
    let volumes: Vec<Value> = set.spec_view::<Spec<'_>>()?.volume_claim_templates.iter().map(volume).collect();
    let mut template = template.clone();
    append(&mut template, &["spec", "volumes"], &volumes);
    Ok(template)
}

impl<'a> World<'a> {
    fn pods_of(&self, owner: &Owner<'_>) -> Lookup<Vec<Pod<'a>>> {
        let pods = self.cluster.pods(Some(owner.namespace()))?.iter();
        Ok(pods.filter(|pod| pod.is_active() && is_controlled_by(&pod.metadata, owner)).cloned().collect())
    }

    pub(super) fn remove_and_replace(&mut self, pod: &Pod<'a>, by_eviction: bool) -> Lookup<()> {
        let is_gone = self.remove(pod, by_eviction)?;
        let controller = pod.metadata.controller().filter(|_| is_gone);
        match controller
            .and_then(|c| self.cluster.known_owner(pod.namespace(), &c.api_version, &c.kind, &c.name))
            .cloned()
        {
            Some(owner) => self.converge(&owner),
            None => Ok(()),
        }
    }

    pub(super) fn scale(&mut self, owner: &Owner<'a>, replicas: u32) -> Lookup<()> {
        let Some(before) = owner.scale()?.filter(|_| owner.workload_kind() != WorkloadKind::DaemonSet) else {
            return Err(Error::at("action.workload", format!("{} has no replicas to set", owner.reference())).into());
        };
        self.note(format!("{} is scaled from {before} to {replicas}", owner.reference()));
        let mut change = i64::from(replicas) - before;
        let mut next = Some(owner.clone());
        // The largest workload below takes the whole change, as a Deployment's newest ReplicaSet does at rest.
        for _ in 0..8 {
            let Some(level) = next.take() else { break };
            let scale = level.scale()?.unwrap_or(0);
            change = change.max(-scale);
            rewrite(self.texts, &mut self.cluster.owners, &level, |owner| {
                *entry(owner, &["spec", "replicas"]) = (scale + change).into()
            })?;
            let below = self
                .cluster
                .workloads(Some(level.namespace()))?
                .iter()
                .filter(|below| is_controlled_by(&below.metadata, &level));
            next = below.max_by_key(|below| (below.spec.replicas, below.metadata.creation_timestamp)).cloned();
            if let Some(lowest) =
                self.cluster.owner(level.namespace(), &level.reference())?.filter(|_| next.is_none()).cloned()
            {
                self.reconcile()?;
                self.converge(&lowest)?;
            }
        }
        Ok(())
    }

    pub(super) fn settle(&mut self, also_failing: bool) -> Lookup<()> {
        // Counted once, since most workloads lack nothing.
        let mut below = FxHashMap::<[&str; 3], (i64, bool)>::default();
        let owners = self.cluster.workloads(None)?;
        let pods = self.cluster.pods(None)?.iter().filter(|pod| pod.is_active()).map(|pod| (&pod.metadata, true));
        for (metadata, is_pod) in pods.chain(owners.iter().map(|owner| (&owner.metadata, false))) {
            let Some(controller) = &metadata.controller() else { continue };
            let (pods, has_workloads) =
                below.entry([&metadata.namespace, &controller.kind, &controller.name]).or_default();
            (*pods, *has_workloads) = (*pods + i64::from(is_pod), *has_workloads || !is_pod);
        }
        let is_off = |owner: &&Owner<'_>| {
            let (pods, has_workloads) =
                below.get(&[owner.namespace(), &owner.kind, owner.name()]).copied().unwrap_or_default();
            !has_workloads && owner.scale().is_ok_and(|scale| scale.is_some_and(|scale| scale != pods))
        };
        for owner in owners.iter().filter(is_off).cloned().collect::<Vec<_>>() {
            self.converge(&owner)?;
        }
        let count = self.turn_ready(also_failing)?;
        self.note(format!("{} turned ready", counted(count, "pod")));
        Ok(())
    }

    /// Creates or deletes pods until the workload has its replicas, as far as admission allows.
    fn converge(&mut self, owner: &Owner<'a>) -> Lookup<()> {
        let is_modelled = owner.workload_kind() != WorkloadKind::DaemonSet
            && !owner.spec.template.is_absent()
            && !owner.is_terminating();
        let Some(scale) = owner.scale()?.filter(|_| is_modelled) else { return Ok(()) };
        let pods = self.pods_of(owner)?;
        let lacking = scale - pods.len() as i64;
        if lacking.abs() > MOST_CHANGES {
            return Err(Error::at(
                "action",
                format!("one action creates or deletes at most {MOST_CHANGES} pods of a workload"),
            )
            .into());
        }
        if owner.workload_kind() == WorkloadKind::CloneSet {
            return self.roll(owner, false);
        }
        let template: Value = owner.spec.template.read("spec.template").map_err(|fault| owner.locate(fault))?;
        if owner.workload_kind().is_stateful() {
            let reserved = owner.reserved_ordinals()?;
            let ordinals = (0..).filter(|ordinal| reserved.binary_search(ordinal).is_err()).take(scale as usize);
            let names: Vec<String> = ordinals.map(|ordinal| format!("{}-{ordinal}", owner.name())).collect();
            let mut unwanted: Vec<_> =
                pods.iter().filter(|pod| lacking < 0 && !names.iter().any(|name| name == pod.name())).collect();
            unwanted.arrange_by(|a, b| (b.name().len(), b.name()).cmp(&(a.name().len(), a.name())));
            unwanted.into_iter().try_for_each(|pod| self.remove(pod, false).map(drop))?;
            let missing: Vec<_> =
                names.into_iter().filter(|name| self.pod(owner.namespace(), name).is_none()).collect();
            return missing
                .into_iter()
                .take(lacking.max(0) as usize)
                .try_for_each(|name| self.create(owner, &with_claims(owner, &template, &name)?, Some(name)));
        }
        (0..lacking).try_for_each(|_| self.create(owner, &template, None))?;
        let mut own = Cluster::default();
        own.supply(
            Slot::Pods,
            Supply::Each(&pods.iter().filter(|_| lacking < 0).map(|pod| pod.text).collect::<Vec<_>>()),
        )?;
        for name in rollout::order_pods(Purpose::Delete, None, &own)?.pods.iter().take((-lacking).max(0) as usize) {
            self.pod(owner.namespace(), name).map(|pod| self.remove(&pod, false)).transpose()?;
        }
        Ok(())
    }

    /// One pass of a CloneSet's controller; without `updates`, only what it creates and deletes.
    pub(super) fn roll(&mut self, owner: &Owner<'a>, updates: bool) -> Lookup<()> {
        let revisions = Revisions::of(owner)?;
        let step = rollout::next_step(owner, &revisions, false, &self.cluster)?.next;
        if updates {
            self.note(format!("{}: {}", owner.reference(), step.message));
        }
        let label = |pod: &mut Value, key: &str, value: &str| *entry(pod, &["metadata", "labels", key]) = value.into();
        for new in step.create.iter().take(MOST_CHANGES as usize) {
            let mut template = self.template_of(owner, &new.revision)?;
            label(&mut template, REVISION_HASH, &new.revision);
            label(&mut template, INSTANCE_ID, &new.instance_id);
            self.create(owner, &template, Some(new.name.clone()))?;
        }
        for name in &step.delete {
            self.pod(owner.namespace(), name).map(|pod| self.remove(&pod, false)).transpose()?;
        }
        for change in step.lifecycle.iter().filter(|_| updates) {
            let Some(pod) = self.pod(owner.namespace(), &change.name) else { continue };
            self.change_pod(&pod, |pod| label(pod, LIFECYCLE_STATE, &format!("{:?}", change.state)))?;
        }
        for update in step.update.iter().filter(|_| updates) {
            let Some(pod) = self.pod(owner.namespace(), &update.name) else { continue };
            if update.how == How::Recreate {
                self.change_pod(&pod, |pod| label(pod, SPECIFIED_DELETE, "true"))?;
                continue;
            }
            let template = self.template_of(owner, &update.revision)?;
            self.restart(&pod, |pod| {
                label(pod, REVISION_HASH, &update.revision);
                label(pod, LIFECYCLE_STATE, "Normal");
                let wanted = template.pointer("/spec/containers").and_then(Value::as_array);
                for container in pod.pointer_mut("/spec/containers").and_then(Value::as_array_mut).into_iter().flatten()
                {
                    let image = wanted
                        .into_iter()
                        .flatten()
                        .find(|c| c.get("name") == container.get("name"))
                        .and_then(|c| c.get("image"));
                    image.into_iter().for_each(|image| *entry(container, &["image"]) = image.clone());
                }
            })?;
        }
        Ok(())
    }

    fn template_of(&self, owner: &Owner<'_>, revision: &str) -> Lookup<Value> {
        let stored = self.cluster.revisions.as_ref().and_then(|all| all.named(owner.namespace(), revision).first());
        let stored = stored.map(|revision| revision.view::<Value>()).transpose()?;
        match stored.as_ref().and_then(|revision| revision.pointer("/data/spec/template")) {
            Some(template) => Ok(template.clone()),
            None => Ok(owner.spec.template.read("spec.template").map_err(|fault| owner.locate(fault))?),
        }
    }
}
