//! A namespace's workloads as lint sees them: by their templates, since manifests have no pods.

use super::autoscalers::{self, Autoscaler};
use super::unseen::{Unseen, has_pod_template};
use super::{Report, spelling};
use crate::Error;
use crate::context::{Cluster, End, LabelIndex, Member, NamespacePods, OwnerChain, highest_scale};
use crate::json::Raw;
use crate::model::variables::UNSET_REPLICAS;
use crate::model::{LabelSelector, Object, Owner, Reference, StringMap, WorkloadKind};
use crate::rules::budget::{Scope, WorkloadTree};
use crate::rules::rollout::CloneSet;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Workload<'a> {
    pub owner: &'a Owner<'a>,
    /// The workload whose scale counts for this one's pods; often itself.
    pub top: usize,
    pub labels: StringMap<'a>,
    pub has_template: bool,
    /// An autoscaler's minimum stands in for replicas that are absent or fewer.
    pub replicas: Option<i64>,
    /// Whether it has a scale that the input does not show.
    pub is_size_unknown: bool,
    /// Whether `replicas` is written down, and not a default that something outside the input may change.
    pub is_declared: bool,
    pub autoscaler: Option<Autoscaler>,
}

impl Workload<'_> {
    pub fn is_job(&self) -> bool {
        matches!(self.owner.workload_kind(), WorkloadKind::Job | WorkloadKind::CronJob)
    }

    /// The fewest pods that it may be scaled to.
    pub fn fewest(&self) -> Option<i64> {
        self.autoscaler.as_ref().map_or(self.replicas, |scaler| scaler.minimum)
    }
}

pub(super) struct Workloads<'a> {
    pub cluster: &'a Cluster<'a>,
    pub unseen: &'a Unseen,
    /// In the order of the `owners` slot.
    pub all: Vec<Workload<'a>>,
    /// From a custom owner to the workloads below it, as positions in `all`.
    below_custom: BTreeMap<usize, Vec<usize>>,
    index: LabelIndex,
    pub namespace_pods: Option<NamespacePods<'a>>,
}

/// What a budget covers.
#[derive(Clone, Default)]
pub(super) struct Coverage {
    /// Positions in [`Workloads::all`].
    pub workloads: BTreeSet<usize>,
    /// Active pods with no workload in the input, by name.
    pub loose_pods: BTreeSet<String>,
    /// Whether the controller of one of those may only be missing from the input.
    pub is_partial: bool,
    /// The workloads whose own templates a selector matches, as positions in [`Workloads::all`].
    pub templates: BTreeSet<usize>,
    /// The active pods that a selector matches, by address.
    pub pods: BTreeSet<usize>,
}

fn template_of<'a>(owner: &Owner<'a>) -> Result<Raw<'a>, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct CronJob<'a> {
        #[serde(borrow)]
        job_template: Owner<'a>,
    }
    Ok(match owner.workload_kind() {
        WorkloadKind::CronJob => owner.spec_view::<CronJob<'a>>()?.job_template.spec.template,
        _ => owner.spec.template,
    })
}

/// `None` if it has no template.
fn labels_of<'a>(owner: &Owner<'a>) -> Result<Option<StringMap<'a>>, Error> {
    let template: Option<Object<'a>> =
        template_of(owner)?.read("spec.template").map_err(|error| owner.locate(error))?;
    let is_of_pods = owner.workload_kind() != WorkloadKind::Custom || has_pod_template(owner);
    Ok(template.filter(|_| is_of_pods).map(|template| StringMap::clone(&template.metadata.labels)))
}

/// Its pods' labels and its scale, as far as they can be read.
fn read<'a>(owner: &'a Owner<'a>, report: &mut Report) -> (Option<StringMap<'a>>, Option<i64>) {
    let (kind, labels, scale) = (owner.workload_kind(), labels_of(owner), owner.scale());
    let validate = || {
        owner.reserved_ordinals()?;
        (kind == WorkloadKind::CloneSet).then(|| CloneSet::read(owner)).transpose()?;
        labels.clone().map(drop)
    };
    // A custom kind's selector and template may have any shape.
    let error = match kind {
        WorkloadKind::Custom => None,
        _ if spelling::check_selector(owner, report) => validate().err(),
        _ => owner.selector().and_then(|_| validate()).err(),
    };
    error.as_ref().or(scale.as_ref().err()).into_iter().for_each(|error| report.invalid(owner, error));
    (labels.unwrap_or_default(), scale.unwrap_or_default())
}

impl<'a> Workloads<'a> {
    pub fn of(cluster: &'a Cluster<'a>, unseen: &'a Unseen, namespace: &'a str, report: &mut Report) -> Self {
        let mut autoscalers = autoscalers::by_target(cluster, namespace, report);
        let owners = cluster.workloads(Some(namespace)).unwrap_or_default();
        let all = owners.iter().enumerate().map(|(index, owner)| {
            let (labels, scale) = read(owner, report);
            let autoscaler = autoscalers.remove(&(owner.kind.to_string(), owner.name().into()));
            let replicas = match (&autoscaler, owner.spec.replicas) {
                // No autoscaler but KEDA wakes a workload that is scaled to zero.
                (Some(scaler), Some(0)) if scaler.reference.kind != "ScaledObject" => scale,
                (Some(scaler), _) => scaler.minimum.map(|minimum| minimum.max(scale.unwrap_or(0))),
                (None, _) => scale.filter(|_| owner.annotation(UNSET_REPLICAS).is_none()),
            };
            let above = OwnerChain::from_owner(cluster, owner).owners;
            let top = highest_scale(&above).ok().flatten().map(|(top, _)| top).or(above.last().copied());
            Workload {
                owner,
                top: top.and_then(|top| owners.element_offset(top)).unwrap_or(index),
                has_template: labels.is_some(),
                labels: labels.unwrap_or_default(),
                replicas,
                is_size_unknown: replicas.is_none() && (scale.is_some() || autoscaler.is_some()),
                is_declared: owner.spec.replicas.is_some() || autoscaler.is_some(),
                autoscaler,
            }
        });
        let all: Vec<Workload<'a>> = all.collect();
        let mut below_custom = BTreeMap::<usize, Vec<usize>>::new();
        for (index, workload) in all.iter().enumerate().filter(|(index, workload)| workload.top != *index) {
            if all.get(workload.top).is_some_and(|top| top.owner.workload_kind() == WorkloadKind::Custom) {
                below_custom.entry(workload.top).or_default().push(index);
            }
        }
        Self {
            cluster,
            unseen,
            all,
            below_custom,
            index: LabelIndex::default(),
            namespace_pods: NamespacePods::of(cluster, namespace).ok(),
        }
    }

    /// Whether the object came from a cluster together with its pods, so that what is absent does not exist.
    pub fn is_live(&self, object: &Object<'_>) -> bool {
        !object.metadata.uid.is_empty()
            && self.namespace_pods.as_ref().is_some_and(|namespace_pods| !namespace_pods.pods.is_empty())
    }

    fn position(&self, owner: &Owner<'_>) -> Option<usize> {
        self.all
            .binary_search_by_key(&std::ptr::from_ref(owner), |workload| std::ptr::from_ref(workload.owner).cast())
            .ok()
    }

    /// The total that a PodUnavailableBudget gives a custom owner, from the workloads below it that are in its scope.
    pub fn custom_total(&self, owner: &Owner<'_>, scope: &Scope) -> Option<i64> {
        let is_in_scope =
            |workload: &&Workload<'_>| scope.selector.as_ref().is_none_or(|s| s.matches(&workload.labels));
        let below = self.below_custom.get(&self.position(owner)?)?.iter().filter_map(|index| self.all.get(*index));
        let mut tree = WorkloadTree::default();
        below.filter(is_in_scope).for_each(|one| tree.add(&OwnerChain::from_owner(self.cluster, one.owner).owners));
        tree.total(owner).ok()
    }

    pub fn named(&self, namespace: &str, Reference { api_version, kind, name }: &Reference) -> Option<usize> {
        self.position(self.cluster.known_owner(namespace, api_version, kind, name)?)
    }

    pub fn coverage(&self, namespace: &str, scope: &Scope) -> Coverage {
        match (&scope.target_ref, &scope.selector) {
            (Some(target), _) => {
                let mut workloads = BTreeSet::new();
                workloads.extend(self.named(namespace, target));
                let is_named = |namespace_pods: &NamespacePods<'_>| {
                    let chains = namespace_pods.selected(&LabelSelector::default());
                    chains.iter().any(|member| member.chain.find(target).is_err())
                };
                let is_partial = workloads.is_empty() && self.namespace_pods.as_ref().is_some_and(is_named);
                Coverage { workloads, is_partial, ..Coverage::default() }
            }
            (_, Some(selector)) => self.selected(selector),
            (None, None) => Coverage::default(),
        }
    }

    /// A dump often leaves ReplicaSets out. Each is named after its Deployment, with a hash at the end.
    fn deployment_above_absent_replica_set(&self, Member { pod, chain }: Member<'_>) -> Option<usize> {
        let End::Unfetched(absent) = chain.end else { return None };
        let (name, _) = absent.name.rsplit_once('-').filter(|_| absent.workload_kind() == WorkloadKind::ReplicaSet)?;
        let deployment = self.cluster.known_owner(pod.namespace(), "apps/v1", "Deployment", name)?;
        deployment.selector().ok()??.matches(&pod.metadata.labels).then(|| self.position(deployment))?
    }

    fn selected(&self, selector: &LabelSelector) -> Coverage {
        let top = |index: usize| self.all.get(index).map(|workload| workload.top);
        let has_template = |index: &usize| self.all.get(*index).is_some_and(|w| w.has_template);
        let by_template = self.index.select(&self.all, |workload| &workload.labels, selector).into_iter();
        let mut coverage = Coverage::default();
        coverage.templates.extend(by_template.filter(has_template));
        coverage.workloads.extend(coverage.templates.iter().copied().filter_map(top));
        let members = self.namespace_pods.iter().flat_map(|namespace_pods| namespace_pods.selected(selector));
        for member in members.filter(|member| member.pod.is_active()) {
            coverage.pods.insert(std::ptr::from_ref(member.pod).addr());
            if let Some(deployment) = self.deployment_above_absent_replica_set(member) {
                coverage.workloads.extend(top(deployment));
                continue;
            }
            match member.chain.owners.first().and_then(|owner| top(self.position(owner)?)) {
                Some(workload) => drop(coverage.workloads.insert(workload)),
                None => drop(coverage.loose_pods.insert(member.pod.name().into())),
            }
            coverage.is_partial |= member.chain.complete().is_err();
        }
        coverage
    }
}
