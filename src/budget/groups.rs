//! A budget that applies separately to each top owner, or to each value of a label.

use super::{Census, Grouping, Scope};
use crate::cluster::{Lookup, all, both};
use crate::objects::{Owner, Pod, StringMap};
use crate::owners::{Lineage, Member, Population, distinct, highest_scale};
use crate::sort::Sort;
use rustc_hash::FxHashMap;

/// The group's name as messages give it; `None` for all of a budget's pods.
pub type Group = Option<String>;

impl Grouping {
    /// All the pods below a target have one top owner.
    fn splits(&self, scope: &Scope) -> bool {
        !matches!((self, &scope.target_ref), (Self::Whole, _) | (Self::Owner, Some(_)))
    }

    pub(super) fn group_of(&self, scope: &Scope, labels: &StringMap<'_>, lineage: &Lineage<'_>) -> Lookup<Group> {
        Ok(match self {
            _ if !self.splits(scope) => None,
            Self::Label(key) => {
                Some(labels.get(key).map_or_else(|| format!("pods without {key}"), |value| format!("{key}={value}")))
            }
            _ => Some(
                lineage.complete()?.last().map_or("pods without an owner".into(), |top| top.reference().to_string()),
            ),
        })
    }

    /// The census of each group, by name.
    pub(super) fn split<'p, 'a: 'p>(
        &self,
        scope: &Scope,
        population: &'p Population<'a>,
        scales: bool,
    ) -> Lookup<Vec<(Group, Census<'p>)>> {
        if !self.splits(scope) {
            return Ok(vec![(None, Census::take(scope, population, scales)?)]);
        }
        let cluster = population.cluster;
        let target =
            scope.target_ref.as_ref().map(|target| cluster.owner(population.namespace, target)).transpose()?.flatten();
        let (members, workloads) = match (target, &scope.selector) {
            (Some(target), _) => (population.pods_of(target), Ok(Vec::new())),
            (_, Some(selector)) => (Ok(population.selected(selector)), population.workloads_matching(selector)),
            _ => return Ok(Vec::new()),
        };
        let (members, workloads) = both(members, workloads)?;
        let members =
            members.into_iter().map(|one| Ok((self.group_of(scope, &one.pod.metadata.labels, one.lineage)?, Ok(one))));
        // A workload whose pods have all gone still belongs to the group that its template names.
        let workloads = workloads.into_iter().map(|workload| {
            let lineage = Lineage::from_owner(cluster, workload);
            Ok((self.group_of(scope, &workload.template_labels()?, &lineage)?, Err(lineage)))
        });
        let mut parts: Vec<(Group, Result<Member<'p>, Lineage<'p>>)> = all(members.chain(workloads))?;
        parts.arrange_by(|a, b| a.0.cmp(&b.0));

        let owners_of = |lineage: &'p Lineage<'p>| match target {
            Some(target) => {
                let end = lineage.owners.iter().position(|owner| std::ptr::eq(*owner, target));
                Ok(lineage.owners.get(..end.map_or(0, |end| end + 1)).unwrap_or_default())
            }
            None => lineage.complete(),
        };
        let mut holdings = Vec::new();
        let mut groups = all(parts.chunk_by(|a, b| a.0 == b.0).enumerate().map(|(index, parts)| {
            let members: Vec<Member<'p>> = parts.iter().filter_map(|(_, part)| part.as_ref().ok().copied()).collect();
            let mut census = Census::of_members(&members);
            census.count_members(&members, owners_of)?;
            for lineage in parts.iter().filter_map(|(_, part)| part.as_ref().err()) {
                census.count_highest(lineage.complete()?)?;
            }
            distinct(&mut census.workloads);
            for member in members.iter().filter(|member| matches!(self, Self::Label(_)) && member.pod.is_active()) {
                holdings
                    .extend(highest_scale(owners_of(member.lineage)?)?.map(|(owner, _)| (index, owner, member.pod)));
            }
            Ok((parts.first().and_then(|(group, _)| group.clone()), census))
        }))?;
        if let Self::Label(key) = self {
            share_scales(&mut groups, &holdings, key);
        }
        groups.retain(|(_, census)| !census.pods.is_empty() || census.total() > 0);
        Ok(groups)
    }
}

/// Where a workload's pods are in several groups, each group expects all but those that the others are known to have.
/// A missing pod, or one that has no label yet, so counts against every group that it could belong to.
fn share_scales(groups: &mut [(Group, Census<'_>)], holdings: &[(usize, &Owner<'_>, &Pod<'_>)], key: &str) {
    let address = |owner: &Owner<'_>| std::ptr::from_ref(owner).addr();
    let mut labelled = FxHashMap::<usize, i64>::default();
    let mut held = FxHashMap::<(usize, usize), (i64, i64)>::default();
    for (group, owner, pod) in holdings {
        let is_labelled = i64::from(pod.label(key).is_some());
        *labelled.entry(address(owner)).or_default() += is_labelled;
        let (own, own_labelled) = held.entry((*group, address(owner))).or_default();
        (*own, *own_labelled) = (*own + 1, *own_labelled + is_labelled);
    }
    for (group, (_, census)) in groups.iter_mut().enumerate() {
        for (owner, scale) in &mut census.workloads {
            let (own, own_labelled) = held.get(&(group, address(owner))).copied().unwrap_or_default();
            if let elsewhere @ 1.. = labelled.get(&address(owner)).copied().unwrap_or(0) - own_labelled {
                let declared = (*scale - elsewhere).max(0);
                *scale = declared.max(own);
                census.undeclared += *scale - declared;
            }
        }
    }
}
