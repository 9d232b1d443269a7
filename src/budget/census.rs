//! Which pods a budget has, and how many it should have.

use super::Scope;
use crate::cluster::{Lookup, all, both};
use crate::objects::{LabelSelector, Owner, Pod, Reference};
use crate::owners::{End, Lineage, Member, Population, distinct, highest_scale};

#[derive(Debug, Clone, Default)]
pub struct Census<'p> {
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

impl<'p> Census<'p> {
    /// With `scales` off, only the pods are found, which needs fewer owners.
    pub fn take<'a: 'p>(scope: &Scope, population: &'p Population<'a>, scales: bool) -> Lookup<Self> {
        let mut census = match (&scope.target_ref, &scope.selector) {
            (Some(target), _) => Self::of_target(target, population)?,
            (_, Some(selector)) if scales => Self::of_selector(selector, population)?,
            (_, Some(selector)) => Self::of_members(&population.selected(selector)),
            (None, None) => Self::default(),
        };
        distinct(&mut census.workloads);
        Ok(census)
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

    fn of_target<'a: 'p>(target: &Reference, population: &'p Population<'a>) -> Lookup<Self> {
        let Some(owner) = population.cluster.owner(population.namespace, target)? else { return Ok(Self::default()) };
        let members = population.pods_of(owner)?;
        let mut census = Self::of_members(&members);
        if owner.is_terminating() {
            census.workloads.push((owner, 0));
        } else if !census.count_highest(&[owner])? {
            census.count_members(&members, |lineage| {
                Ok(lineage.owners.split(|above| std::ptr::eq(*above, owner)).next().unwrap_or_default())
            })?;
        }
        Ok(census)
    }

    fn of_selector<'a: 'p>(selector: &LabelSelector, population: &'p Population<'a>) -> Lookup<Self> {
        let members = population.selected(selector);
        let mut census = Self::of_members(&members);
        let through_pods = census.count_members(&members, Lineage::complete);
        // A workload whose only pod was just evicted still belongs to the total.
        let through_templates = population.workloads_matching(selector).and_then(|workloads| {
            all(workloads
                .into_iter()
                .map(|workload| census.count_highest(Lineage::from_owner(population.cluster, workload).complete()?)))
        });
        both(through_pods, through_templates).map(|_| census)
    }

    pub(super) fn count_members(
        &mut self,
        members: &[Member<'p>],
        owners_of: impl Fn(&'p Lineage<'p>) -> Lookup<&'p [&'p Owner<'p>]>,
    ) -> Lookup<()> {
        let families = members.chunk_by(|a, b| std::ptr::eq(a.lineage, b.lineage));
        all(families.map(|family| {
            let counts = |member: &&Member<'_>| !member.pod.is_finished() || member.pod.is_terminating();
            let Some(Member { lineage, .. }) = family.iter().find(counts) else { return Ok(()) };
            if !self.count_highest(owners_of(lineage)?)? {
                let singles = family.iter().filter(|member| !member.pod.is_finished()).count() as i64;
                self.singles += singles;
                match lineage.end {
                    _ if lineage.owners.iter().any(|owner| owner.is_terminating()) => self.orphaned += singles,
                    End::Gone if lineage.owners.is_empty() => self.orphaned += singles,
                    End::Replaced if lineage.owners.is_empty() => self.superseded += singles,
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
