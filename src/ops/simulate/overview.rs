//! What a picture of the cluster shows, so that the page which draws it holds no rule.

use crate::context::{Cluster, End, Lookup, OwnerChain};
use crate::model::{BudgetStatus, Reference, Settings, Status, WorkloadKind, short_hash};
use crate::ops::reconcile::Reconciliation;
use crate::rules::budget::{Unavailable, unavailability};
use crate::rules::rollout::{REVISION_HASH, Revisions};
use crate::rules::scheduling::{Arena, Requested, Scheduler};
use crate::rules::spread::{Placement, Spread};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Overview {
    pub now: String,
    pub nodes: Vec<NodeView>,
    pub workloads: Vec<WorkloadView>,
    pub pods: Vec<PodView>,
    pub budgets: Vec<BudgetGauge>,
    pub subsets: Vec<SubsetGauge>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NodeView {
    pub name: String,
    /// Empty if it has none.
    pub zone: String,
    pub cordoned: bool,
    /// Null if the node does not say what it has room for.
    pub requested: Option<Requested>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct WorkloadView {
    pub namespace: String,
    pub reference: Reference,
    /// Null if it cannot be scaled.
    pub replicas: Option<i64>,
    pub available: i64,
    /// A CloneSet's, for `rollout`.
    pub revisions: Option<Revisions>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PodView {
    pub namespace: String,
    pub name: String,
    /// Empty until it is scheduled.
    pub node: String,
    /// A position in `workloads`.
    pub workload: Option<usize>,
    /// Why it is unavailable; null if it is available.
    pub unavailable: Option<&'static str>,
    /// It is on its way up, and not failing.
    pub starting: bool,
    /// It is not at its CloneSet's update revision.
    pub outdated: bool,
    /// Its replacement is being started ahead of its eviction.
    pub surging: bool,
    pub subset: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BudgetGauge {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Null unless the budget applies to each group separately.
    pub group: Option<String>,
    pub total: i32,
    pub available: i32,
    pub desired: i32,
    pub allowed: i32,
    pub reserved: usize,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SubsetGauge {
    pub namespace: String,
    pub spread: String,
    pub name: String,
    pub replicas: i32,
    pub cap: Option<i64>,
    pub minimum: i64,
    /// In percent; null unless the spread fills evenly.
    pub share: Option<i64>,
    pub unschedulable: bool,
}

impl Overview {
    pub fn of(cluster: &Cluster<'_>, statuses: &Reconciliation, settings: &Settings) -> Lookup<Self> {
        let mut overview = Self::gauges(cluster, statuses, settings)?;
        let mut positions = BTreeMap::new();
        for owner in cluster.workloads(None)? {
            let chain = OwnerChain::of(cluster, &owner.metadata);
            if chain.owners.is_empty() || matches!(chain.end, End::Cycle) {
                positions.insert(std::ptr::from_ref(owner).addr(), overview.workloads.len());
                overview.workloads.push(WorkloadView {
                    namespace: owner.namespace().into(),
                    reference: owner.reference(),
                    replicas: owner.scale()?.filter(|_| owner.workload_kind() != WorkloadKind::DaemonSet),
                    available: 0,
                    revisions: (owner.workload_kind() == WorkloadKind::CloneSet)
                        .then(|| Revisions::of(owner))
                        .transpose()?,
                });
            }
        }
        let mut nodes = BTreeMap::new();
        for pod in cluster.pods(None)? {
            let top = OwnerChain::of(cluster, &pod.metadata).owners.last().map(|top| std::ptr::from_ref(*top).addr());
            let position = top.and_then(|top| positions.get(&top).copied());
            let (unavailable, mut outdated) = (unavailability(pod)?, false);
            if let Some(workload) = position.and_then(|position| overview.workloads.get_mut(position)) {
                workload.available += i64::from(unavailable.is_none());
                let latest = workload.revisions.as_ref().map(|revisions| short_hash(&revisions.update_revision));
                outdated = latest.zip(pod.label(REVISION_HASH)).is_some_and(|(latest, own)| latest != short_hash(own));
            }
            nodes.extend(
                Some(pod.spec.node_name.as_str()).filter(|node| !node.is_empty()).map(|node| (node, ("", false))),
            );
            overview.pods.push(PodView {
                namespace: pod.namespace().into(),
                name: pod.name().into(),
                node: pod.spec.node_name.to_string(),
                workload: position,
                unavailable: unavailable.map(Unavailable::describe),
                starting: super::pods::is_starting(pod),
                outdated,
                surging: pod.is_surging(),
                subset: Placement::of(pod).map(|placement| placement.subset),
            });
        }
        for node in cluster.nodes()?.all() {
            nodes.insert(
                node.name(),
                (node.label("topology.kubernetes.io/zone").unwrap_or_default(), node.spec.unschedulable),
            );
        }
        // What the scheduler cannot read is an error only once a pod must be placed.
        let arena = Arena::new();
        let mut scheduler = Scheduler::new(cluster, &arena).ok();
        for (name, (zone, cordoned)) in nodes {
            let requested = scheduler.as_mut().and_then(|scheduler| scheduler.requested(scheduler.node(name)?).ok()?);
            overview.nodes.push(NodeView { name: name.into(), zone: zone.into(), cordoned, requested });
        }
        overview.now = cluster.now()?.to_string();
        Ok(overview)
    }

    /// The budgets and subsets alone.
    pub fn gauges(cluster: &Cluster<'_>, statuses: &Reconciliation, settings: &Settings) -> Lookup<Self> {
        let mut overview = Self::default();
        for report in statuses.budgets.iter().chain(&statuses.spreads) {
            let gauge = |group: Option<&String>, [total, available, desired, allowed]: [i32; 4], reserved| {
                let (kind, namespace, name) = (report.kind.clone(), report.namespace.clone(), report.name.clone());
                BudgetGauge {
                    kind,
                    namespace,
                    name,
                    group: group.cloned(),
                    total,
                    available,
                    desired,
                    allowed,
                    reserved,
                }
            };
            let ours = |group, s: &BudgetStatus| {
                let numbers = [s.total_replicas, s.current_available, s.desired_available, s.unavailable_allowed];
                gauge(group, numbers, s.reservation_count())
            };
            match &report.status {
                Status::Budget(status) if report.groups.is_empty() => overview.budgets.push(ours(None, status)),
                Status::Budget(_) => {
                    overview.budgets.extend(report.groups.iter().map(|one| ours(Some(&one.group), &one.status)))
                }
                Status::Disruption(s) => {
                    let numbers = [s.expected_pods, s.current_healthy, s.desired_healthy, s.disruptions_allowed];
                    overview.budgets.push(gauge(None, numbers, s.disrupted_pods.len()));
                }
                // Only admission makes these.
                Status::WholePdb(_) => {}
                Status::Spread(status) => {
                    let object =
                        cluster.spreads.as_ref().and_then(|all| all.named(&report.namespace, &report.name).first());
                    let Some(spread) = object.map(Spread::read).transpose()? else { continue };
                    let subsets = status.subset_statuses.iter().zip(spread.caps(cluster, settings)?).enumerate();
                    overview.subsets.extend(subsets.map(|(index, (subset, cap))| SubsetGauge {
                        namespace: report.namespace.clone(),
                        spread: report.name.clone(),
                        unschedulable: subset.is_unschedulable(),
                        replicas: subset.replicas,
                        name: subset.name.clone(),
                        cap,
                        minimum: spread.minimum(index),
                        share: spread.fill.as_ref().and_then(|fill| fill.percent(index)),
                    }));
                }
            }
        }
        Ok(overview)
    }
}
