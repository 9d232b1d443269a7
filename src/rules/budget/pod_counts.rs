//! Which pods a budget has, and how many it should have.

use super::{Scope, WorkloadTree};
use crate::Error;
use crate::context::{End, Lookup, Member, NamespacePods, OwnerChain, all, both, distinct, highest_scale};
use crate::model::{LabelSelector, Owner, Pod, Reference, WorkloadKind};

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
    pub(super) tree: WorkloadTree<'p>,
}

impl<'p> PodCounts<'p> {
    /// Without `scales`, only the pods are found, which needs fewer owners.
    pub fn take<'a: 'p>(scope: &Scope, namespace_pods: &'p NamespacePods<'a>, scales: bool) -> Lookup<Self> {
        let mut pod_counts = match (&scope.target_ref, &scope.selector) {
            (Some(target), _) => Self::of_target(target, namespace_pods)?,
            (_, Some(selector)) if scales => Self::of_selector(selector, namespace_pods)?,
            (_, Some(selector)) => Self::of_members(&namespace_pods.selected(selector)),
            (None, None) => Self::default(),
        };
        pod_counts.finish(None)?;
        Ok(pod_counts)
    }

    /// Keeps each workload once, and gives a custom owner its total: from `tree`, or else from what was counted here.
    pub(super) fn finish(&mut self, tree: Option<&WorkloadTree<'p>>) -> Result<(), Error> {
        distinct(&mut self.workloads);
        for (owner, scale) in &mut self.workloads {
            *scale = tree.unwrap_or(&self.tree).total(owner)?;
        }
        Ok(())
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
        let below = if target.is_custom() { namespace_pods.workloads_below(owner) } else { Ok(Vec::new()) };
        let (members, below) = both(namespace_pods.pods_of(owner), below)?;
        let mut pod_counts = Self::of_members(&members);
        if owner.is_terminating() {
            pod_counts.workloads.push((owner, 0));
            return Ok(pod_counts);
        }
        if !pod_counts.count_highest(&[owner])? {
            pod_counts.count_members(&members, |chain| Ok(chain.up_to(owner).unwrap_or(&chain.owners)))?;
        } else if owner.workload_kind() == WorkloadKind::Custom {
            let counted = members.iter().filter(|member| !member.pod.is_finished());
            counted.filter_map(|member| member.chain.up_to(owner)).for_each(|chain| pod_counts.tree.add(chain));
        }
        for chain in below.into_iter().filter_map(|chain| chain.up_to(owner)) {
            pod_counts.count_highest(chain)?;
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
        let groups = members.chunk_by(|a, b| std::ptr::eq(a.chain, b.chain));
        all(groups.map(|siblings| {
            let counts = |member: &&Member<'_>| !member.pod.is_finished() || member.pod.is_terminating();
            let Some(Member { chain, .. }) = siblings.iter().find(counts) else { return Ok(()) };
            if !self.count_highest(owners_of(chain)?)? {
                let singles = siblings.iter().filter(|member| !member.pod.is_finished()).count() as i64;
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
        self.workloads.push((owner, scale));
        self.tree.add(owners);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cluster, object, owned_by, pods_of, reference, view, workload};
    use serde_json::{Value, json};

    fn total(scope: &Value, owners: &[&Value], pods: &[Value]) -> i64 {
        let cluster = cluster(json!({"owners": owners, "pods": pods}));
        PodCounts::take(&view(scope), &NamespacePods::of(&cluster, "shop").unwrap(), true).unwrap().total()
    }

    #[test]
    fn a_selector_counts_a_workload_that_has_no_pod() {
        let (a, b) = (workload("StatefulSet", "a", 2), workload("StatefulSet", "b", 3));
        let scope = json!({"selector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}});
        assert_eq!(total(&scope, &[&a, &b], &pods_of(&a)), 5);
    }

    #[test]
    fn workloads_below_a_custom_owner_add_up_and_its_replica_sets_do_not() {
        let operator = object("example.com/v1", "Monitor", "metrics", json!({"replicas": 3}));
        for (kind, expected) in [("StatefulSet", 5), ("ReplicaSet", 3)] {
            let [a, b] =
                [("a", 2), ("b", 3)].map(|(name, replicas)| owned_by(workload(kind, name, replicas), &operator));
            let pods = [pods_of(&a), pods_of(&b)].concat();
            assert_eq!(total(&json!({"targetRef": reference(&operator)}), &[&operator, &a, &b], &pods), expected);
        }
    }
}
