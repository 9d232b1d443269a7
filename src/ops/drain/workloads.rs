//! The workloads that the drained pods belong to: how many ready pods each has, and how it replaces one.

use super::plan::DrainedWorkload;
use crate::Error;
use crate::context::{Cluster, End, Lookup, LookupError, OwnerChain};
use crate::json::Raw;
use crate::model::{Owner, OwnerReference, Pod, SECOND, Sort, WorkloadKind};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::rc::Rc;

/// How many pods' start times stand for a workload's.
const STARTS_SAMPLED: usize = 9;
/// A pod that last turned ready later than this after its creation has been ready before.
const LONGEST_START_SECONDS: i64 = 3600;

pub(super) struct Workload<'p> {
    /// Unique within one plan.
    pub id: usize,
    pub name: DrainedWorkload,
    pub kind: Option<WorkloadKind>,
    /// Absent if the input lacks it.
    pub object: Option<&'p Owner<'p>>,
    pub active: i64,
    pub ready: i64,
    /// How long its pods took from creation until they were ready.
    pub start_seconds: u64,
    /// A StatefulSet that creates a pod only while all of lower ordinals are ready.
    pub is_ordered: bool,
    /// The pods of such a StatefulSet that are not ready, by ordinal.
    pub unready: BTreeMap<u32, &'p str>,
    /// A Job that fails for good if one more pod does. An eviction counts as a failure.
    has_no_retry: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct JobSpec<'a> {
    backoff_limit: Option<i64>,
    backoff_limit_per_index: Option<i64>,
    #[serde(borrow)]
    pod_failure_policy: Raw<'a>,
    pub ttl_seconds_after_finished: Option<i64>,
}

/// The kind and name of the pod's workload, and its object if the input has that.
fn identify<'p>(pod: &'p Pod<'p>, cluster: &'p Cluster<'p>) -> (&'p str, &'p str, Option<&'p Owner<'p>>) {
    let find =
        |owner: &OwnerReference<'_>| cluster.known_owner(pod.namespace(), &owner.api_version, &owner.kind, &owner.name);
    let Some(controller) = pod.metadata.controller() else { return ("Pod", pod.name(), None) };
    let object = find(controller);
    if controller.workload_kind() == WorkloadKind::ReplicaSet {
        if let Some(above) = object.and_then(|set| set.metadata.controller()) {
            return (&above.kind, &above.name, find(above));
        }
        // A Deployment names its ReplicaSets after itself and the hash of their template.
        let hash = pod.label("pod-template-hash").filter(|_| object.is_none());
        if let Some(name) = hash.and_then(|hash| controller.name.strip_suffix(hash)?.strip_suffix('-')) {
            return ("Deployment", name, cluster.known_owner(pod.namespace(), "apps/v1", "Deployment", name));
        }
    }
    (&controller.kind, &controller.name, object)
}

pub(super) fn workload_of(pod: &Pod<'_>, cluster: &Cluster<'_>) -> DrainedWorkload {
    let (kind, name, _) = identify(pod, cluster);
    DrainedWorkload { namespace: pod.namespace().into(), name: name.into(), kind: kind.into() }
}

/// A Job or a custom controller may be gone, or may not retry the pod. One that the host cannot fetch is taken to.
pub(super) fn ask_for_controller(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<()> {
    let matters =
        |owner: &&OwnerReference<'_>| matches!(owner.workload_kind(), WorkloadKind::Job | WorkloadKind::Custom);
    let controller = pod.metadata.controller().filter(matters).filter(|_| pod.is_active());
    match controller.map(|controller| cluster.owner(pod.namespace(), &controller.reference())) {
        Some(Err(LookupError::Needs(needs))) if !needs.iter().all(|need| cluster.is_unmet(need)) => {
            Err(LookupError::Needs(needs))
        }
        _ => Ok(()),
    }
}

/// Why nothing would make another pod in place of this one, if nothing would.
pub fn why_not_replaced(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Result<Option<&'static str>, Error> {
    Ok(Workload::new(0, pod, &[], identify(pod, cluster).2, cluster)?.why_not_replaced(pod, cluster))
}

pub(super) fn ordinal(pod: &Pod<'_>) -> u32 {
    pod.name().rsplit_once('-').and_then(|(_, number)| number.parse().ok()).unwrap_or(0)
}

pub(super) fn is_serving(pod: &Pod<'_>) -> bool {
    pod.is_active() && pod.is_ready()
}

/// Each of one namespace's pods that `is_wanted`, with its workload. `next_id` numbers the workloads.
pub(super) fn with_workloads<'p>(
    pods: &'p [Pod<'p>],
    cluster: &'p Cluster<'p>,
    is_wanted: impl Fn(&Pod<'_>) -> bool,
    next_id: &mut usize,
) -> Result<Vec<(&'p Pod<'p>, Rc<Workload<'p>>)>, Error> {
    let mut members = FxHashMap::<(&str, &str), Vec<&Pod<'_>>>::default();
    let mut wanted = Vec::new();
    let are_siblings = |a: &Pod<'_>, b: &Pod<'_>| {
        a.metadata.controller().is_some() && a.metadata.controller() == b.metadata.controller()
    };
    for siblings in pods.chunk_by(are_siblings) {
        let Some((kind, name, object)) = siblings.first().map(|pod| identify(pod, cluster)) else { continue };
        members.entry((kind, name)).or_default().extend(siblings);
        wanted.extend(siblings.iter().filter(|pod| is_wanted(pod)).map(|pod| (pod, (kind, name), object)));
    }
    let mut workloads = FxHashMap::<(&str, &str), Rc<Workload<'_>>>::default();
    let mut found = Vec::with_capacity(wanted.len());
    for (pod, key, object) in wanted {
        if let Some(members) = members.remove(&key) {
            *next_id += 1;
            workloads.insert(key, Rc::new(Workload::new(*next_id, pod, &members, object, cluster)?));
        }
        found.extend(workloads.get(&key).map(|workload| (pod, workload.clone())));
    }
    Ok(found)
}

impl<'p> Workload<'p> {
    fn new(
        id: usize,
        pod: &Pod<'_>,
        members: &[&'p Pod<'p>],
        object: Option<&'p Owner<'p>>,
        cluster: &Cluster<'_>,
    ) -> Result<Self, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct StatefulSetSpec {
            pod_management_policy: String,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct JobStatus {
            failed: i64,
        }
        let kind = pod.metadata.controller().map(OwnerReference::workload_kind);
        let (mut is_ordered, mut has_no_retry) = (false, false);
        if let Some(set) = object.filter(|owner| owner.workload_kind().is_stateful()) {
            is_ordered = set.spec_view::<StatefulSetSpec>()?.pod_management_policy != "Parallel";
        } else if let Some(job) = object.filter(|owner| owner.workload_kind() == WorkloadKind::Job) {
            let (spec, status) = (job.spec_view::<JobSpec<'_>>()?, job.status_view::<JobStatus>()?);
            let counts_evictions = spec.pod_failure_policy.is_absent() && spec.backoff_limit_per_index.is_none();
            has_no_retry = counts_evictions && spec.backoff_limit.unwrap_or(6) <= status.failed;
        }
        let serving = || members.iter().copied().filter(|pod| is_serving(pod));
        let mut starts: Vec<i64> = serving().take(STARTS_SAMPLED).filter_map(start_seconds).collect();
        starts.arrange();
        let unready = members.iter().filter(|pod| is_ordered && !pod.is_finished() && !is_serving(pod));
        Ok(Self {
            id,
            name: workload_of(pod, cluster),
            kind,
            object,
            active: members.iter().filter(|pod| pod.is_active()).count() as i64,
            ready: serving().count() as i64,
            start_seconds: starts.get(starts.len() / 2).map_or(0, |seconds| *seconds as u64),
            is_ordered,
            unready: unready.map(|pod| (ordinal(pod), pod.name())).collect(),
            has_no_retry,
        })
    }

    /// Whether a pod of its namespace is its own.
    pub fn has(&self, pod: &Pod<'_>, cluster: &Cluster<'_>) -> bool {
        let (kind, name, _) = identify(pod, cluster);
        kind == self.name.kind && name == self.name.name
    }

    /// A StatefulSet's pod keeps its name, so its replacement can be made only once it is gone.
    pub fn is_stateful(&self) -> bool {
        self.kind.is_some_and(WorkloadKind::is_stateful)
    }

    /// Whether having no ready pod is an outage. It is not for a Job, nor for an agent of the node itself.
    pub fn is_service(&self) -> bool {
        !matches!(self.kind, Some(WorkloadKind::Job | WorkloadKind::DaemonSet))
    }

    /// Why nothing would make another pod in place of this one, if nothing would.
    pub fn why_not_replaced(&self, pod: &Pod<'_>, cluster: &Cluster<'_>) -> Option<&'static str> {
        let chain = OwnerChain::of(cluster, &pod.metadata);
        match (chain.owners.first(), chain.end) {
            (Some(controller), _) if controller.is_terminating() => Some("its controller is being deleted"),
            (Some(_), _) => self.has_no_retry.then_some("its Job has no retry left, and fails"),
            (None, End::Unfetched(_)) => None,
            (None, End::Top) => Some("it has no controller"),
            (None, _) => Some("its controller is gone"),
        }
    }
}

fn start_seconds(pod: &Pod<'_>) -> Option<i64> {
    let seconds = (pod.condition("Ready")?.since()?.0 - pod.metadata.creation_timestamp?.0) / SECOND;
    (0..=LONGEST_START_SECONDS).contains(&seconds).then_some(seconds)
}
