//! Which pods a budget has, and how many it should have.

use super::Scope;
use crate::context::{End, Lookup, Member, NamespacePods, OwnerChain, all, both, distinct, highest_scale};
use crate::model::{LabelSelector, Owner, Pod, Reference};

#[derive(Debug, Clone, Default)]
pub struct PodCounts<'p> {
    /// The active pods, by name.
    pub pods: Vec<&'p Pod<'p>>,
    /// The pods that are terminating on a node.
    pub leaving: Vec<&'p Pod<'p>>,
    /// The workloads whose scales add up to the total, by name.
    pub workloads: Vec<(&'p Owner<'p>, i64)>,
    /// Pods that count as one each, since no owner has a known scale.
    pub singles: i64,
    /// Those of the singles whose controller is gone.
    pub orphaned: i64,
    /// Those of the singles whose controller was made anew.
    pub superseded: i64,
    /// Pods that count toward a group's total, though their workload has more than it asks for.
    pub undeclared: i64,
}

impl<'p> PodCounts<'p> {
    /// With `scales` off, only the pods are found, which needs fewer owners.
    pub fn take<'a: 'p>(scope: &Scope, namespace_pods: &'p NamespacePods<'a>, scales: bool) -> Lookup<Self> {
        let mut pod_counts = match (&scope.target_ref, &scope.selector) {
            (Some(target), _) => Self::of_target(target, namespace_pods)?,
            (_, Some(selector)) if scales => Self::of_selector(selector, namespace_pods)?,
            (_, Some(selector)) => Self::of_members(&namespace_pods.selected(selector)),
            (None, None) => Self::default(),
        };
        distinct(&mut pod_counts.workloads);
        Ok(pod_counts)
    }

    pub fn total(&self) -> i64 {
        self.workloads.iter().map(|(_, scale)| scale).sum::<i64>() + self.singles
    }

    pub(super) fn of_members(members: &[Member<'p>]) -> Self {
        let pods = || members.iter().map(|member| member.pod);
        Self {
            pods: pods().filter(|pod| pod.is_active()).collect(),
            leaving: pods().filter(|pod| pod.is_terminating() && !pod.spec.node_name.is_empty()).collect(),
            ..Self::default()
        }
    }

    fn of_target<'a: 'p>(target: &Reference, namespace_pods: &'p NamespacePods<'a>) -> Lookup<Self> {
        let Some(owner) = namespace_pods.cluster.owner(namespace_pods.namespace, target)? else {
            return Ok(Self::default());
        };
        let members = namespace_pods.pods_of(owner)?;
        let mut pod_counts = Self::of_members(&members);
        if owner.is_terminating() {
            pod_counts.workloads.push((owner, 0));
        } else if !pod_counts.count_highest(&[owner])? {
            pod_counts.count_members(&members, |chain| {
                Ok(chain.owners.split(|above| std::ptr::eq(*above, owner)).next().unwrap_or_default())
            })?;
        }
        Ok(pod_counts)
    }

    fn of_selector<'a: 'p>(selector: &LabelSelector, namespace_pods: &'p NamespacePods<'a>) -> Lookup<Self> {
        let members = namespace_pods.selected(selector);
        let mut pod_counts = Self::of_members(&members);
        let through_pods = pod_counts.count_members(&members, OwnerChain::complete);
        // A workload whose only pod was just evicted still belongs to the total.
        let through_templates = namespace_pods.workloads_matching(selector).and_then(|workloads| {
            all(workloads.into_iter().map(|workload| {
                pod_counts.count_highest(OwnerChain::from_owner(namespace_pods.cluster, workload).complete()?)
            }))
        });
        both(through_pods, through_templates).map(|_| pod_counts)
    }

    pub(super) fn count_members(
        &mut self,
        members: &[Member<'p>],
        owners_of: impl Fn(&'p OwnerChain<'p>) -> Lookup<&'p [&'p Owner<'p>]>,
    ) -> Lookup<()> {
        let families = members.chunk_by(|a, b| std::ptr::eq(a.chain, b.chain));
        all(families.map(|family| {
            let counts = |member: &&Member<'_>| !member.pod.is_finished() || member.pod.is_terminating();
            let Some(Member { chain, .. }) = family.iter().find(counts) else { return Ok(()) };
            if !self.count_highest(owners_of(chain)?)? {
                let singles = family.iter().filter(|member| !member.pod.is_finished()).count() as i64;
                self.singles += singles;
                match chain.end {
                    _ if chain.owners.iter().any(|owner| owner.is_terminating()) => self.orphaned += singles,
                    End::Gone if chain.owners.is_empty() => self.orphaned += singles,
                    End::Replaced if chain.owners.is_empty() => self.superseded += singles,
                    _ => {}
                }
            }
            Ok(())
        }))
        .map(drop)
    }

    /// Counts the highest of `owners` with a known scale, if there is one.
    pub(super) fn count_highest(&mut self, owners: &[&'p Owner<'p>]) -> Lookup<bool> {
        let Some((owner, scale)) = highest_scale(owners)? else { return Ok(false) };
        self.workloads.push((owner, if owner.is_terminating() { 0 } else { scale }));
        Ok(true)
    }
}
