//! A CloneSet's controller, and what it waits for between two passes.

use super::controllers::MOST_CHANGES;
use super::world::World;
use crate::context::Lookup;
use crate::model::patch::{entry, merge};
use crate::model::{Owner, Pod, SECOND, WorkloadKind};
use crate::rules::budget::{SPECIFIED_DELETE, is_updating_in_place};
use crate::rules::rollout::{
    self, Batch, CloneSet, How, INSTANCE_ID, LIFECYCLE_STATE, REVISION_HASH, Revisions, State,
};
use serde_json::{Value, json};

fn label(pod: &mut Value, key: &str, value: &str) {
    *entry(pod, &["metadata", "labels", key]) = value.into();
}

/// Gives each container the image of the one with its name in `source`. Both are pods or templates.
pub(super) fn copy_images(source: &Value, target: &mut Value) {
    let wanted = source.pointer("/spec/containers").and_then(Value::as_array);
    for container in target.pointer_mut("/spec/containers").and_then(Value::as_array_mut).into_iter().flatten() {
        let namesake = wanted.into_iter().flatten().find(|other| other.get("name") == container.get("name"));
        if let Some(image) = namesake.and_then(|other| other.get("image")) {
            *entry(container, &["image"]) = image.clone();
        }
    }
}

impl<'a> World<'a> {
    /// One pass of the controller; without `updates`, only what serves to create and delete.
    pub(super) fn roll(&mut self, owner: &Owner<'a>, updates: bool) -> Lookup<Batch> {
        let (namespace, set) = (owner.namespace(), CloneSet::read(owner)?);
        let batch = rollout::next_step(owner, &Revisions::of(owner)?, false, &self.cluster)?.next;
        if updates {
            self.note(format!("{}: {}", owner.reference(), batch.message));
        }
        for new in batch.create.iter().take(MOST_CHANGES as usize) {
            let mut template = self.template_at(owner, &new.revision)?;
            label(&mut template, REVISION_HASH, &new.revision);
            label(&mut template, INSTANCE_ID, &new.instance_id);
            self.create_for(owner, &template, Some(new.name.clone()))?;
        }
        for name in &batch.delete {
            self.pod(namespace, name).map(|pod| self.remove(&pod, false)).transpose()?;
        }
        for name in &batch.delete_claims {
            self.cluster.claims.iter_mut().for_each(|claims| claims.remove(namespace, name));
        }
        for change in batch.lifecycle.iter().filter(|change| updates || change.state != State::PreparingUpdate) {
            let Some(pod) = self.pod(namespace, &change.name) else { continue };
            self.change_pod(&pod, |pod| label(pod, LIFECYCLE_STATE, &format!("{:?}", change.state)))?;
        }
        for update in batch.update.iter().filter(|_| updates) {
            let Some(pod) = self.pod(namespace, &update.name) else { continue };
            if update.how == How::Recreate {
                self.change_pod(&pod, |pod| label(pod, SPECIFIED_DELETE, "true"))?;
                continue;
            }
            let template = self.template_at(owner, &update.revision)?;
            self.restart(&pod, |pod| {
                label(pod, REVISION_HASH, &update.revision);
                label(pod, LIFECYCLE_STATE, "Normal");
                set.answer_hook(State::Updated, pod);
                copy_images(&template, pod);
            })?;
        }
        Ok(batch)
    }

    /// Answers the hooks that pods wait at, and ends the updates in place that are under way.
    pub(super) fn answer_hooks(&mut self) -> Lookup<()> {
        let is_waiting = |pod: &&Pod<'_>| pod.is_active() && State::of(pod) != State::Normal;
        for pod in self.cluster.pods(None)?.iter().filter(is_waiting).cloned().collect::<Vec<_>>() {
            let owner = self.controller_of(&pod).filter(|owner| owner.workload_kind() == WorkloadKind::CloneSet);
            let Some(owner) = owner else { continue };
            if is_updating_in_place(&pod)? {
                let marks =
                    json!({"apps.kruise.io/inplace-update-grace": null, "apps.kruise.io/inplace-update-state": null});
                self.restart(&pod, |pod| merge(pod, &json!({"metadata": {"annotations": marks}})))?;
                continue;
            }
            let before: Value = pod.view()?;
            let mut after = before.clone();
            CloneSet::read(&owner)?.answer_hook(State::of(&pod), &mut after);
            if after != before {
                self.change_pod(&pod, |pod| *pod = after)?;
                self.note(format!("the hook that holds {} is answered", pod.pod_title()));
            }
        }
        Ok(())
    }

    /// A pod that does not say since when it is ready would never count as available, so it gets a time that is past.
    pub(super) fn date_ready_pods(&mut self, owner: &Owner<'a>) -> Lookup<()> {
        let min_ready = CloneSet::read(owner)?.min_ready;
        let is_undated = |pod: &&Pod<'_>| pod.condition("Ready").is_some_and(|c| c.is_true() && c.since().is_none());
        for pod in self.pods_of(owner)?.iter().filter(|_| min_ready > 0).filter(is_undated) {
            let since = self.now.plus(-min_ready - SECOND).to_string();
            self.change_pod(pod, |pod| {
                let conditions = pod.pointer_mut("/status/conditions").and_then(Value::as_array_mut);
                for condition in conditions.into_iter().flatten() {
                    *entry(condition, &["lastTransitionTime"]) = since.as_str().into();
                }
            })?;
        }
        Ok(())
    }

    /// Moves the clock on until the CloneSet's ready pods have been so for its `minReadySeconds`.
    pub(super) fn outlast_min_ready(&mut self, owner: &Owner<'a>) -> Lookup<()> {
        self.date_ready_pods(owner)?;
        let (min_ready, pods) = (CloneSet::read(owner)?.min_ready, self.pods_of(owner)?);
        let latest = pods.iter().filter_map(|pod| pod.condition("Ready").filter(|c| c.is_true())?.since()).max();
        if let Some(latest) = latest.filter(|_| min_ready > 0) {
            self.set_clock(self.now.max(latest.plus(min_ready + SECOND)));
        }
        Ok(())
    }
}
