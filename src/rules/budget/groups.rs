//! A budget that applies separately to each top owner, or to each value of a label.

use super::{Grouping, PodCounts, Scope, WorkloadTree};
use crate::context::{Lookup, Member, NamespacePods, OwnerChain, all, both, highest_scale};
use crate::model::{Owner, Pod, Sort, StringMap};
use rustc_hash::FxHashMap;

/// The group's name as messages give it; `None` for all of a budget's pods.
pub type Group = Option<String>;

impl Grouping {
    /// Whether there can be several groups. All the pods below a target have one top owner, so they form one.
    fn splits(&self, scope: &Scope) -> bool {
        !matches!((self, &scope.target_ref), (Self::Whole, _) | (Self::Owner, Some(_)))
    }

    pub(super) fn group_of(&self, scope: &Scope, labels: &StringMap<'_>, chain: &OwnerChain<'_>) -> Lookup<Group> {
        Ok(match self {
            _ if !self.splits(scope) => None,
            Self::Label(key) => {
                Some(labels.get(key).map_or_else(|| format!("pods without {key}"), |value| format!("{key}={value}")))
            }
            _ => {
                Some(chain.complete()?.last().map_or("pods without an owner".into(), |top| top.reference().to_string()))
            }
        })
    }

    /// The counts of each group, by name.
    pub(super) fn split<'p, 'a: 'p>(
        &self,
        scope: &Scope,
        namespace_pods: &'p NamespacePods<'a>,
        scales: bool,
    ) -> Lookup<Vec<(Group, PodCounts<'p>)>> {
        if !self.splits(scope) {
            return Ok(vec![(None, PodCounts::take(scope, namespace_pods, scales)?)]);
        }
        let cluster = namespace_pods.cluster;
        let target = scope
            .target_ref
            .as_ref()
            .map(|target| cluster.owner(namespace_pods.namespace, target))
            .transpose()?
            .flatten();
        let (members, workloads) = match (target, &scope.selector) {
            (Some(target), _) if scope.needs_workload_list() => {
                let below = namespace_pods.workloads_below(target);
                let workloads =
                    below.map(|chains| chains.iter().filter_map(|chain| chain.owners.first().copied()).collect());
                (namespace_pods.pods_of(target), workloads)
            }
            (Some(target), _) => (namespace_pods.pods_of(target), Ok(Vec::new())),
            (_, Some(selector)) => (Ok(namespace_pods.selected(selector)), namespace_pods.workloads_matching(selector)),
            _ => return Ok(Vec::new()),
        };
        let (members, workloads) = both(members, workloads)?;
        let members =
            members.into_iter().map(|one| Ok((self.group_of(scope, &one.pod.metadata.labels, one.chain)?, Ok(one))));
        // A workload whose pods have all gone still belongs to the group that its template names.
        let workloads = workloads.into_iter().map(|workload| {
            let chain = OwnerChain::from_owner(cluster, workload);
            Ok((self.group_of(scope, &workload.template_labels()?, &chain)?, Err(chain)))
        });
        let mut parts: Vec<(Group, Result<Member<'p>, OwnerChain<'p>>)> = all(members.chain(workloads))?;
        parts.arrange_by(|a, b| a.0.cmp(&b.0));

        let owners_of = |chain: &'p OwnerChain<'p>| match target {
            Some(target) => Ok(chain.up_to(target).unwrap_or_default()),
            None => chain.complete(),
        };
        let (mut owned_pods, mut whole_tree) = (Vec::new(), WorkloadTree::default());
        let mut groups = all(parts.chunk_by(|a, b| a.0 == b.0).enumerate().map(|(index, parts)| {
            let members: Vec<Member<'p>> = parts.iter().filter_map(|(_, part)| part.as_ref().ok().copied()).collect();
            let mut pod_counts = PodCounts::of_members(&members);
            pod_counts.count_members(&members, owners_of)?;
            for chain in parts.iter().filter_map(|(_, part)| part.as_ref().err()) {
                pod_counts.count_highest(
                    target.and_then(|target| chain.up_to(target)).map_or_else(|| chain.complete(), Ok)?,
                )?;
            }
            whole_tree.merge(&pod_counts.tree);
            for member in members.iter().filter(|member| matches!(self, Self::Label(_)) && member.pod.is_active()) {
                owned_pods
                    .extend(highest_scale(owners_of(member.chain)?)?.map(|(owner, _)| (index, owner, member.pod)));
            }
            Ok((parts.first().and_then(|(group, _)| group.clone()), pod_counts))
        }))?;
        groups.iter_mut().try_for_each(|(_, pod_counts)| pod_counts.finish(Some(&whole_tree)))?;
        if let Self::Label(key) = self {
            share_scales(&mut groups, &owned_pods, key);
        }
        groups.retain(|(_, pod_counts)| !pod_counts.pods.is_empty() || pod_counts.total() > 0);
        Ok(groups)
    }
}

/// Where a workload's pods are in several groups, each group expects all but those that the others are known to have.
/// A missing pod, or one that has no label yet, so counts against every group that it could belong to.
fn share_scales(groups: &mut [(Group, PodCounts<'_>)], owned_pods: &[(usize, &Owner<'_>, &Pod<'_>)], key: &str) {
    let address = |owner: &Owner<'_>| std::ptr::from_ref(owner).addr();
    let mut labelled = FxHashMap::<usize, i64>::default();
    let mut held = FxHashMap::<(usize, usize), (i64, i64)>::default();
    for (group, owner, pod) in owned_pods {
        let is_labelled = i64::from(pod.label(key).is_some());
        *labelled.entry(address(owner)).or_default() += is_labelled;
        let (own, own_labelled) = held.entry((*group, address(owner))).or_default();
        (*own, *own_labelled) = (*own + 1, *own_labelled + is_labelled);
    }
    for (group, (_, pod_counts)) in groups.iter_mut().enumerate() {
        for (owner, scale) in &mut pod_counts.workloads {
            let (own, own_labelled) = held.get(&(group, address(owner))).copied().unwrap_or_default();
            if let elsewhere @ 1.. = labelled.get(&address(owner)).copied().unwrap_or(0) - own_labelled {
                let declared = (*scale - elsewhere).max(0);
                *scale = declared.max(own);
                pod_counts.undeclared += *scale - declared;
            }
        }
    }
}
