//! A namespace's pods, indexed so that many budgets and spreads cost no more than their own pods.

use super::{Cluster, End, LabelIndex, Lookup, OwnerChain, all, both};
use crate::Error;
use crate::model::{LabelSelector, Owner, OwnerReference, Pod, Sort, StringMap, WorkloadKind};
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
    families: Vec<Siblings<'a>>,
    family_of_pod: Vec<usize>,
    /// From an owner's address to the families below it.
    families_below: FxHashMap<u64, Vec<usize>>,
    unfetched_families: Vec<usize>,
    pod_labels: LabelIndex,
    templates: OnceCell<Result<Vec<Template<'a>>, Error>>,
    template_labels: LabelIndex,
}

fn address(owner: &Owner<'_>) -> u64 {
    std::ptr::from_ref(owner).addr() as u64
}

impl<'a> NamespacePods<'a> {
    pub fn of(cluster: &'a Cluster<'a>, namespace: &'a str) -> Lookup<Self> {
        let pods = cluster.pods(Some(namespace))?;
        let mut families: Vec<Siblings<'a>> = Vec::new();
        let mut family_of_pod = Vec::with_capacity(pods.len());
        let mut by_controller = FxHashMap::<Option<&OwnerReference<'_>>, usize>::default();
        let mut previous = None;
        for (index, pod) in pods.iter().enumerate() {
            let (controller, address) = (pod.metadata.controller(), pod.metadata.controller().map(std::ptr::from_ref));
            let family = match previous {
                // Neighbours in a list share one reference, which saves hashing it.
                Some((known, family)) if known == address => family,
                _ => *by_controller.entry(controller).or_insert_with(|| {
                    families.push(Siblings { chain: OwnerChain::of(cluster, &pod.metadata), pods: Vec::new() });
                    families.len() - 1
                }),
            };
            previous = Some((address, family));
            families.get_mut(family).into_iter().for_each(|family| family.pods.push(index));
            family_of_pod.push(family);
        }
        let mut families_below = FxHashMap::<u64, Vec<usize>>::default();
        let mut unfetched_families = Vec::new();
        for (index, Siblings { chain, .. }) in families.iter().enumerate() {
            chain.owners.iter().for_each(|owner| families_below.entry(address(owner)).or_default().push(index));
            if matches!(chain.end, End::Unfetched(_)) {
                unfetched_families.push(index);
            }
        }
        Ok(Self {
            cluster,
            namespace,
            pods,
            families,
            family_of_pod,
            families_below,
            unfetched_families,
            pod_labels: LabelIndex::default(),
            templates: OnceCell::new(),
            template_labels: LabelIndex::default(),
        })
    }

    fn members(&self, indices: Vec<usize>) -> Vec<Member<'_>> {
        let member = |index: usize| {
            let family = self.families.get(*self.family_of_pod.get(index)?)?;
            Some(Member { pod: self.pods.get(index)?, chain: &family.chain })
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
        let family = |index: &usize| self.families.get(*index);
        // A pod that the selector rules out cannot be this workload's, so its owners are not asked for.
        let is_selected = |index: &usize| {
            let labels = self.pods.get(*index).map(|pod| &pod.metadata.labels);
            selector.as_ref().zip(labels).is_none_or(|(selector, labels)| selector.matches(labels))
        };
        let unsure = self.unfetched_families.iter().filter_map(family).filter(|f| f.pods.iter().any(is_selected));
        let below = || self.families_below.get(&address(owner)).into_iter().flatten().filter_map(family);
        both(all(unsure.map(|f| f.chain.find(&target))), all(below().map(|f| f.chain.find(&target))))?;

        let mut indices: Vec<usize> = below().flat_map(|family| family.pods.iter().copied()).collect();
        indices.arrange();
        Ok(match selector {
            Some(selector) if indices.is_empty() && owner.workload_kind() == WorkloadKind::Custom => {
                self.selected(&selector)
            }
            _ => self.members(indices),
        })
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
