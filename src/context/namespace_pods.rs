//! A namespace's pods, indexed so that many budgets and spreads cost no more than their own pods.

use super::{Cluster, End, LabelIndex, Lookup, OwnerChain, all, both};
use crate::Error;
use crate::model::{LabelSelector, Owner, OwnerReference, Pod, Sort, StringMap, WorkloadKind, group_of};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;

/// A pod and its controllers.
#[derive(Debug, Clone, Copy)]
pub struct Member<'p> {
    pub pod: &'p Pod<'p>,
    pub chain: &'p OwnerChain<'p>,
}

/// The pods that share a controller.
struct Siblings<'a> {
    chain: OwnerChain<'a>,
    pods: Vec<usize>,
}

/// A workload, and the labels that it gives its pods.
type Template<'a> = (&'a Owner<'a>, StringMap<'a>);

pub struct NamespacePods<'a> {
    pub cluster: &'a Cluster<'a>,
    pub namespace: &'a str,
    pub pods: &'a [Pod<'a>],
    /// The pods, grouped by their controller.
    groups: Vec<Siblings<'a>>,
    group_of_pod: Vec<usize>,
    /// From an owner's address to the groups below it.
    groups_below: FxHashMap<u64, Vec<usize>>,
    unfetched_groups: Vec<usize>,
    pod_labels: LabelIndex,
    templates: OnceCell<Result<Vec<Template<'a>>, Error>>,
    template_labels: LabelIndex,
    /// The chains of the Deployments, StatefulSets and CloneSets that have a controller.
    controlled_workloads: OnceCell<Vec<OwnerChain<'a>>>,
}

fn address(owner: &Owner<'_>) -> u64 {
    std::ptr::from_ref(owner).addr() as u64
}

impl<'a> NamespacePods<'a> {
    pub fn of(cluster: &'a Cluster<'a>, namespace: &'a str) -> Lookup<Self> {
        let pods = cluster.pods(Some(namespace))?;
        let mut groups: Vec<Siblings<'a>> = Vec::new();
        let mut group_of_pod = Vec::with_capacity(pods.len());
        let mut by_controller = FxHashMap::<Option<&OwnerReference<'_>>, usize>::default();
        let mut previous = None;
        for (index, pod) in pods.iter().enumerate() {
            let (controller, address) = (pod.metadata.controller(), pod.metadata.controller().map(std::ptr::from_ref));
            let group = match previous {
                // Neighbours in a list share one reference, which saves hashing it.
                Some((known, group)) if known == address => group,
                _ => *by_controller.entry(controller).or_insert_with(|| {
                    groups.push(Siblings { chain: OwnerChain::of(cluster, &pod.metadata), pods: Vec::new() });
                    groups.len() - 1
                }),
            };
            previous = Some((address, group));
            groups.get_mut(group).into_iter().for_each(|group| group.pods.push(index));
            group_of_pod.push(group);
        }
        let mut groups_below = FxHashMap::<u64, Vec<usize>>::default();
        let mut unfetched_groups = Vec::new();
        for (index, Siblings { chain, .. }) in groups.iter().enumerate() {
            chain.owners.iter().for_each(|owner| groups_below.entry(address(owner)).or_default().push(index));
            if matches!(chain.end, End::Unfetched(_)) {
                unfetched_groups.push(index);
            }
        }
        Ok(Self {
            cluster,
            namespace,
            pods,
            groups,
            group_of_pod,
            groups_below,
            unfetched_groups,
            pod_labels: LabelIndex::default(),
            templates: OnceCell::new(),
            template_labels: LabelIndex::default(),
            controlled_workloads: OnceCell::new(),
        })
    }

    fn members(&self, indices: Vec<usize>) -> Vec<Member<'_>> {
        let member = |index: usize| {
            let group = self.groups.get(*self.group_of_pod.get(index)?)?;
            Some(Member { pod: self.pods.get(index)?, chain: &group.chain })
        };
        indices.into_iter().filter_map(member).collect()
    }

    /// The pods that a selector matches, in any state, by name.
    pub fn selected(&self, selector: &LabelSelector) -> Vec<Member<'_>> {
        self.members(self.pod_labels.select(self.pods, |pod| &pod.metadata.labels, selector))
    }

    /// The pods below a workload, in any state, by name. A custom kind with none has those that it selects.
    pub fn pods_of(&self, owner: &Owner<'_>) -> Lookup<Vec<Member<'_>>> {
        let (target, selector) = (owner.reference(), owner.selector()?);
        let group = |index: &usize| self.groups.get(*index);
        // A pod that the selector rules out cannot be this workload's, so its owners are not asked for.
        let may_be_below = |group: &&Siblings<'_>| {
            let mut pods = group.pods.iter().filter_map(|index| self.pods.get(*index));
            match &selector {
                Some(selector) => pods.any(|pod| selector.matches(&pod.metadata.labels)),
                None if group.chain.ends_at_forbidden_owner(self.cluster, &target) => {
                    pods.any(|pod| target.is_mentioned_by(pod))
                }
                None => true,
            }
        };
        let unsure = self.unfetched_groups.iter().filter_map(group).filter(may_be_below);
        let below = || self.groups_below.get(&address(owner)).into_iter().flatten().filter_map(group);
        both(all(unsure.map(|group| group.chain.find(&target))), all(below().map(|group| group.chain.find(&target))))?;

        let mut indices: Vec<usize> = below().flat_map(|group| group.pods.iter().copied()).collect();
        indices.arrange();
        Ok(match selector {
            Some(selector) if indices.is_empty() && owner.workload_kind() == WorkloadKind::Custom => {
                self.selected(&selector)
            }
            _ => self.members(indices),
        })
    }

    /// The chain of each Deployment, StatefulSet and CloneSet below an owner, whether or not it has a pod.
    pub fn workloads_below(&self, owner: &Owner<'_>) -> Lookup<Vec<&OwnerChain<'a>>> {
        let workloads = self.cluster.workloads(Some(self.namespace))?.iter();
        let chains = self.controlled_workloads.get_or_init(|| {
            let controlled =
                workloads.filter(|one| one.workload_kind().is_listed() && one.metadata.controller().is_some());
            controlled.map(|workload| OwnerChain::from_owner(self.cluster, workload)).collect()
        });
        // An operator may put a further kind of its own between the two.
        let may_lead_there = |chain: &&OwnerChain<'_>| {
            matches!(chain.end, End::Unfetched(next) if group_of(&next.api_version) == owner.group())
                && chain.up_to(owner).is_none()
        };
        all(chains.iter().filter(may_lead_there).map(|chain| self.cluster.optional(chain.complete())))?;
        Ok(chains.iter().filter(|chain| chain.up_to(owner).is_some()).collect())
    }

    /// The Deployments, StatefulSets and CloneSets whose pods a selector would match.
    pub fn workloads_matching(&self, selector: &LabelSelector) -> Lookup<Vec<&'a Owner<'a>>> {
        let workloads = self.cluster.workloads(Some(self.namespace))?;
        let templates = self.templates.get_or_init(|| {
            if let Some(unknown) = workloads.iter().find(|owner| owner.kind.is_empty()) {
                return Err(unknown.locate(Error::at("kind", "this field is required")));
            }
            let listed = workloads.iter().filter(|owner| owner.workload_kind().is_listed());
            listed.map(|owner| Ok((owner, owner.template_labels()?))).collect()
        });
        let templates = templates.as_ref().map_err(Clone::clone)?;
        let found = self.template_labels.select(templates, |(_, labels)| labels, selector);
        Ok(found.into_iter().filter_map(|index| Some(templates.get(index)?.0)).collect())
    }
}
