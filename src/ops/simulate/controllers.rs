//! The workloads' controllers, as far as a picture needs them: they keep the number of pods.

use super::world::World;
use crate::Error;
use crate::context::{Cluster, Lookup, Slot, Supply};
use crate::model::patch::{append, entry};
use crate::model::{Metadata, Object, Owner, Pod, Sort, WorkloadKind};
use crate::ops::drain::controller_kind;
use crate::rules::rollout::{self, Purpose};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::{Value, json};

/// Each creation and deletion is admitted against all the pods, so one action makes only so many.
pub(super) const MOST_CHANGES: i64 = 1000;

pub(super) fn is_controlled_by(metadata: &Metadata<'_>, owner: &Owner<'_>) -> bool {
    metadata.namespace == owner.metadata.namespace
        && metadata
            .controller()
            .is_some_and(|controller| controller.name == owner.metadata.name && controller.kind == owner.kind)
}

/// Whether the pod has been handed to its Deployment for a surge, so that another is made in its place.
pub(super) fn is_set_aside(pod: &Pod<'_>) -> bool {
    controller_kind(pod) == Some(WorkloadKind::Deployment) && pod.surge_started().is_some()
}

fn is_counted(pod: &Pod<'_>) -> bool {
    pod.is_active() && !is_set_aside(pod)
}

/// Whether it keeps a number of pods that are made from its template.
pub(super) fn has_controller_model(owner: &Owner<'_>) -> bool {
    let kind = owner.workload_kind();
    let has_replicas = kind.has_replicas() || (kind == WorkloadKind::Custom && owner.spec.replicas.is_some());
    // A custom kind's template may have any shape.
    let has_template = match kind {
        WorkloadKind::Custom => template_of(owner).is_ok_and(|template| template.pointer("/spec/containers").is_some()),
        _ => !owner.spec.template.is_absent(),
    };
    has_replicas && has_template && !owner.is_terminating()
}

pub(super) fn template_of(owner: &Owner<'_>) -> Result<Value, Error> {
    owner.spec.template.read("spec.template").map_err(|fault| owner.locate(fault))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatefulSetSpec<'a> {
    #[serde(borrow)]
    volume_claim_templates: Vec<Object<'a>>,
    pod_management_policy: String,
    ordinals: Ordinals,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: i32,
}

impl StatefulSetSpec<'_> {
    /// The template with the label and the volumes of the pod that has this name.
    fn template_for(&self, mut template: Value, pod: &str) -> Value {
        let volume = |claim: &Object<'_>| json!({"name": claim.name(), "persistentVolumeClaim": {"claimName": format!("{}-{pod}", claim.name())}});
        append(
            &mut template,
            &["spec", "volumes"],
            &self.volume_claim_templates.iter().map(volume).collect::<Vec<_>>(),
        );
        *entry(&mut template, &["metadata", "labels", "statefulset.kubernetes.io/pod-name"]) = pod.into();
        template
    }
}

impl<'a> World<'a> {
    pub(super) fn pods_of(&self, owner: &Owner<'_>) -> Lookup<Vec<Pod<'a>>> {
        let pods = self.cluster.pods(Some(owner.namespace()))?.iter();
        Ok(pods.filter(|pod| is_counted(pod) && is_controlled_by(&pod.metadata, owner)).cloned().collect())
    }

    pub(super) fn controller_of(&self, pod: &Pod<'_>) -> Option<Owner<'a>> {
        let controller = pod.metadata.controller()?;
        self.cluster.known_owner(pod.namespace(), &controller.api_version, &controller.kind, &controller.name).cloned()
    }

    /// A dump often leaves ReplicaSets out. Each is named after its Deployment, with a hash at the end.
    pub(super) fn deployment_above_absent_set<'p>(&self, pod: &'p Pod<'_>) -> Option<&'p str> {
        let set = pod.metadata.controller().filter(|set| set.workload_kind() == WorkloadKind::ReplicaSet)?;
        let is_absent = self.cluster.known_owner(pod.namespace(), &set.api_version, &set.kind, &set.name).is_none();
        Some(set.name.rsplit_once('-').filter(|_| is_absent)?.0)
    }

    /// The workloads that have more or fewer pods than they ask for, each with how many it has.
    pub(super) fn unsettled_workloads(&self) -> Lookup<Vec<(Owner<'a>, i64)>> {
        let owners = self.cluster.workloads(None)?;
        let (mut counts, mut have_workloads) = (FxHashMap::<[&str; 3], i64>::default(), FxHashSet::default());
        for pod in self.cluster.pods(None)?.iter().filter(|pod| is_counted(pod)) {
            let Some(controller) = pod.metadata.controller() else { continue };
            *counts.entry([pod.namespace(), &controller.kind, &controller.name]).or_default() += 1;
            have_workloads
                .extend(self.deployment_above_absent_set(pod).map(|name| [pod.namespace(), "Deployment", name]));
        }
        for owner in owners {
            have_workloads
                .extend(owner.metadata.controller().map(|above| [owner.namespace(), &above.kind, &above.name]));
        }
        let unsettled = owners.iter().filter_map(|owner| {
            let key = [owner.namespace(), &owner.kind, owner.name()];
            let count = counts.get(&key).copied().unwrap_or_default();
            let is_off = owner.scale().is_ok_and(|scale| scale.is_some_and(|scale| scale != count));
            (is_off && !have_workloads.contains(&key) && has_controller_model(owner)).then(|| (owner.clone(), count))
        });
        Ok(unsettled.collect())
    }

    /// Creates or deletes pods until the workload has its replicas, as far as admission allows.
    pub(super) fn converge(&mut self, owner: &Owner<'a>) -> Lookup<()> {
        let Some(scale) = owner.scale()?.filter(|_| has_controller_model(owner)) else { return Ok(()) };
        let pods = self.pods_of(owner)?;
        let lacking = scale - pods.len() as i64;
        if lacking.abs() > MOST_CHANGES {
            let message = format!(
                "{} would go from {} to {scale} pods, and a simulation changes at most {MOST_CHANGES} at once",
                owner.reference(),
                pods.len()
            );
            return Err(Error::at("action", message).into());
        }
        if owner.workload_kind() == WorkloadKind::CloneSet {
            return self.roll(owner, false).map(drop);
        } else if owner.workload_kind().is_stateful() {
            return self.converge_ordinals(owner, scale, &pods);
        }
        let template = template_of(owner)?;
        (0..lacking).try_for_each(|_| self.create_for(owner, &template, None))?;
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

    fn converge_ordinals(&mut self, set: &Owner<'a>, scale: i64, pods: &[Pod<'a>]) -> Lookup<()> {
        let (spec, reserved) = (set.spec_view::<StatefulSetSpec<'_>>()?, set.reserved_ordinals()?);
        let ordinals = (spec.ordinals.start..i32::MAX).filter(|ordinal| reserved.binary_search(ordinal).is_err());
        let names: Vec<String> = ordinals.take(scale as usize).map(|n| format!("{}-{n}", set.name())).collect();
        let mut lacking = scale - pods.len() as i64;
        let mut unwanted: Vec<_> =
            pods.iter().filter(|pod| lacking < 0 && !names.iter().any(|name| name == pod.name())).collect();
        unwanted.arrange_by(|a, b| (b.name().len(), b.name()).cmp(&(a.name().len(), a.name())));
        unwanted.into_iter().try_for_each(|pod| self.remove(pod, false).map(drop))?;
        for name in names {
            let pod = self.pod(set.namespace(), &name);
            if pod.is_none() && lacking > 0 {
                lacking -= 1;
                self.create_for(set, &spec.template_for(template_of(set)?, &name), Some(name))?;
            }
            // By default, a StatefulSet creates no pod until all of lower ordinals are ready.
            if spec.pod_management_policy != "Parallel" && !pod.is_some_and(|pod| pod.is_active() && pod.is_ready()) {
                break;
            }
        }
        Ok(())
    }
}
