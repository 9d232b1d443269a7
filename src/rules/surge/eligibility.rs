//! Which workloads can run one more pod beside the one that is to go.

use crate::Error;
use crate::context::{Cluster, Lookup};
use crate::json::{Raw, Text};
use crate::model::{IntOrPercent, Object, Owner, Pod, Round, SECOND, WorkloadKind};
use crate::rules::budget::{Scope, options};
use crate::rules::rollout::CloneSet;
use serde::Deserialize;
use std::collections::BTreeMap;

/// The fix for a budget that never has a slot.
pub const OFFER: &str =
    "with podballast's webhook, annotate the budget podballast.dev/surge: \"true\" to start the replacement first";
const DEFAULT_DEADLINE_SECONDS: i64 = 600;
/// The volumes that a second pod on another node cannot share.
const UNSHARED_VOLUMES: [&str; 9] = [
    "hostPath",
    "awsElasticBlockStore",
    "azureDisk",
    "cinder",
    "fc",
    "gcePersistentDisk",
    "iscsi",
    "rbd",
    "vsphereVolume",
];

/// A bad value leaves it off, so the budget only refuses.
pub fn is_on(budget: &Object<'_>) -> bool {
    options::surge(budget) == Ok(true)
}

/// Why no replacement can be started first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    pub why: String,
    /// The input does not show whether one can.
    pub is_unknown: bool,
}

fn obstacle<T>(why: String) -> Lookup<Result<T, Obstacle>> {
    Ok(Err(Obstacle { why, is_unknown: false }))
}

#[derive(Debug, Clone, Copy)]
pub struct Surgeable<'a> {
    pub workload: &'a Owner<'a>,
    /// How many of its pods may be replaced at once.
    pub limit: i64,
    /// How long a replacement may take to turn ready.
    pub deadline: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentSpec {
    strategy: Strategy,
    progress_deadline_seconds: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrPercent>,
}

/// The Deployment above the pod's ReplicaSet, or else the pod's own controller.
pub(super) fn workload_of<'a>(pod: &Pod<'_>, cluster: &'a Cluster<'a>) -> Lookup<Option<&'a Owner<'a>>> {
    let controller_of = |metadata: &crate::model::Metadata<'_>| {
        let Some(reference) = metadata.controller() else { return Ok(None) };
        let is_same = |owner: &&Owner<'_>| {
            [reference.uid.as_str(), ""].contains(&&*owner.metadata.uid) || reference.uid.is_empty()
        };
        cluster.owner(pod.namespace(), &reference.reference()).map(|owner| owner.filter(is_same))
    };
    let is_below_deployment = |owner: &Owner<'_>| {
        owner.workload_kind() == WorkloadKind::ReplicaSet
            && owner.metadata.controller().is_some_and(|above| above.workload_kind() == WorkloadKind::Deployment)
    };
    match controller_of(&pod.metadata)? {
        Some(set) if is_below_deployment(set) => controller_of(&set.metadata),
        other => Ok(other),
    }
}

/// Whether the pod's CloneSet makes another, and waits for it, before it deletes one that is labelled for that.
pub fn adds_pod_first(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<bool> {
    let controller = pod.metadata.controller().filter(|owner| owner.workload_kind() == WorkloadKind::CloneSet);
    let owner = controller.map(|controller| cluster.owner(pod.namespace(), &controller.reference())).transpose()?;
    Ok(owner.flatten().map(CloneSet::read).transpose()?.is_some_and(|set| waits_for_another(&set)))
}

fn waits_for_another(set: &CloneSet<'_>) -> bool {
    set.max_unavailable == 0 && set.max_surge > 0
}

impl<'a> Surgeable<'a> {
    /// The workload's limits, whether or not it is eligible.
    pub(super) fn limits_of(workload: &'a Owner<'a>) -> Result<Self, Error> {
        let (limit, seconds) = if workload.workload_kind() == WorkloadKind::CloneSet {
            (CloneSet::read(workload)?.max_surge, None)
        } else {
            let DeploymentSpec { strategy, progress_deadline_seconds } = workload.spec_view()?;
            let max_surge = strategy.rolling_update.max_surge.unwrap_or(IntOrPercent::Text("25%".into()));
            let limit = max_surge.of(workload.scale()?.unwrap_or(1), Round::Up);
            let at = |error: Error| workload.locate(error.under("spec.strategy.rollingUpdate.maxSurge"));
            // The largest number stands for no deadline.
            (limit.map_err(at)?, progress_deadline_seconds.filter(|seconds| *seconds < i32::MAX))
        };
        Ok(Self {
            workload,
            limit: limit.max(1),
            deadline: seconds.map_or(DEFAULT_DEADLINE_SECONDS, i64::from) * SECOND,
        })
    }

    /// `budgets` are all that cover the pod.
    pub fn of_pod<'b>(
        pod: &Pod<'_>,
        budgets: impl IntoIterator<Item = &'b Object<'b>>,
        cluster: &'a Cluster<'a>,
    ) -> Lookup<Result<Self, Obstacle>> {
        let is_supported =
            |kind| matches!(kind, WorkloadKind::ReplicaSet | WorkloadKind::Deployment | WorkloadKind::CloneSet);
        match pod.metadata.controller() {
            Some(controller) if !is_supported(controller.workload_kind()) => return unsupported(&controller.kind),
            None => return obstacle("it has no controller".into()),
            Some(_) => {}
        }
        for budget in budgets {
            if Scope::read(budget)?.target_ref.is_some_and(|target| target.workload_kind() == WorkloadKind::ReplicaSet)
            {
                return obstacle(format!("it would leave its ReplicaSet, which is the target of {}", budget.title()));
            }
        }
        match workload_of(pod, cluster)? {
            Some(workload) => Self::with_pod_spec(workload, pod.spec.text, cluster),
            None => obstacle("its controller is gone".into()),
        }
    }

    /// Goes by the workload's template.
    pub fn of_workload(workload: &'a Owner<'a>, cluster: &'a Cluster<'a>) -> Lookup<Result<Self, Obstacle>> {
        let template: Object<'_> =
            workload.spec.template.read("spec.template").map_err(|error| workload.locate(error))?;
        Self::with_pod_spec(workload, template.spec, cluster)
    }

    fn with_pod_spec(
        workload: &'a Owner<'a>,
        spec: Raw<'_>,
        cluster: &'a Cluster<'a>,
    ) -> Lookup<Result<Self, Obstacle>> {
        let name = workload.reference();
        match workload.workload_kind() {
            _ if workload.is_terminating() => return obstacle(format!("{name} is being deleted")),
            WorkloadKind::Deployment if workload.recreates()? => {
                return obstacle(format!("{name} has the strategy Recreate, so two of its pods must not run at once"));
            }
            WorkloadKind::CloneSet if !waits_for_another(&CloneSet::read(workload)?) => {
                return obstacle(format!("{name} adds a pod first only with maxUnavailable: 0 and a maxSurge"));
            }
            WorkloadKind::Deployment | WorkloadKind::CloneSet => {}
            _ => return unsupported(&workload.kind),
        }
        Ok(match unshared_volume(spec, workload, cluster)? {
            Some(obstacle) => Err(obstacle),
            None => Ok(Self::limits_of(workload)?),
        })
    }
}

fn unsupported<T>(kind: &str) -> Lookup<Result<T, Obstacle>> {
    obstacle(format!("it belongs to a {kind}, and only Deployments and CloneSets can run an extra pod"))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Storage<'a> {
    /// Of a pod.
    #[serde(borrow)]
    volumes: Vec<BTreeMap<Text<'a>, Raw<'a>>>,
    /// Of a pod's volume.
    claim_name: String,
    /// Of a claim.
    access_modes: Vec<String>,
    volume_name: String,
    /// Of a PersistentVolume.
    local: Raw<'a>,
    host_path: Raw<'a>,
}

fn unshared_volume(spec: Raw<'_>, workload: &Owner<'_>, cluster: &Cluster<'_>) -> Lookup<Option<Obstacle>> {
    let known = |why| Ok(Some(Obstacle { why, is_unknown: false }));
    let Storage { volumes, .. } = spec.read("spec")?;
    if let Some(kind) =
        UNSHARED_VOLUMES.iter().find(|kind| volumes.iter().flat_map(BTreeMap::keys).any(|key| key == *kind))
    {
        return known(format!("it has a {kind} volume, which a pod on another node cannot share"));
    }
    for (_, source) in volumes.iter().flatten().filter(|(key, _)| **key == "persistentVolumeClaim") {
        let Storage { claim_name: name, .. } = source.read("spec.volumes")?;
        let claims = cluster.optional(cluster.claims(Some(workload.namespace())))?.unwrap_or_default();
        let Some(claim) = claims.iter().find(|claim| claim.name() == name) else {
            let why = format!("nothing shows whether a second pod can mount the claim {name}");
            return Ok(Some(Obstacle { why, is_unknown: true }));
        };
        let Storage { access_modes, volume_name, .. } = claim.spec_view()?;
        if let Some(mode) = access_modes.iter().find(|mode| mode.starts_with("ReadWriteOnce")) {
            return known(format!("its claim {name} is {mode}"));
        }
        let volumes = if volume_name.is_empty() { None } else { cluster.optional(cluster.volumes())? };
        let volume = volumes.into_iter().flatten().find(|one| one.name() == volume_name && one.kind != "StorageClass");
        let Storage { local, host_path, .. } = volume.map(Object::spec_view).transpose()?.unwrap_or_default();
        if !local.is_absent() || !host_path.is_absent() {
            return known(format!("its claim {name} is bound to a local volume"));
        }
    }
    Ok(None)
}
