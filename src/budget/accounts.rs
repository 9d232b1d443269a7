//! A budget counted from its pods: one ledger for each group, and the status that stands for them all.

use super::{Budget, BudgetStatus, Census, Ledger, UnreadyPods, Zones};
use crate::cluster::{Cluster, Lookup, all, both};
use crate::objects::{LabelSelector, Pod, Time};
use crate::owners::{Lineage, Population};
use std::rc::Rc;

pub struct Accounts<'p> {
    pub status: BudgetStatus,
    pub ledgers: Vec<Ledger<'p>>,
}

impl<'p> Accounts<'p> {
    /// Honours the stored reservations.
    pub fn count<'a: 'p>(budget: &Budget<'p>, population: &'p Population<'a>) -> Lookup<Self> {
        let mut stored = budget.stored_status()?.unwrap_or_default();
        let now = if stored.reservation_count() > 0 { population.cluster.now() } else { Ok(Time::default()) };
        let options = &budget.options;
        let scales = budget.total.is_none()
            || budget.limit.is_fixed_minimum()
            || options.unready_pods != UnreadyPods::Allow
            || options.topology_key.is_some();
        let censuses = all(options.groupings.iter().map(|grouping| grouping.split(&budget.scope, population, scales)));
        let (censuses, now) = both(censuses, now)?;
        stored.prune(now, |_| true);

        let mut status =
            BudgetStatus { observed_generation: budget.object.metadata.generation, ..BudgetStatus::default() };
        let mut ledgers = Vec::new();
        for (index, groups) in censuses.into_iter().enumerate() {
            for (group, census) in groups {
                let ledger = Ledger::live(budget.clone(), group, census, &stored)?;
                // A second grouping has the same pods.
                if index == 0 {
                    status.add(&ledger.status);
                }
                ledgers.push(ledger);
            }
        }
        // Whoever knows nothing of the groups may spend only what any pod could.
        status.unavailable_allowed = ledgers.iter().map(|ledger| ledger.status.unavailable_allowed).min().unwrap_or(0);
        Ok(Self { status, ledgers })
    }

    /// Ledgers that can judge a disruption, which may take the nodes.
    pub fn ledgers<'a: 'p>(budget: &Budget<'p>, population: &'p Population<'a>) -> Lookup<Vec<Ledger<'p>>> {
        let zones = budget.options.topology_key.as_ref().map(|key| Ok(Zones::new(key, population.cluster.nodes()?)));
        let (Self { status, mut ledgers }, zones) = both(Self::count(budget, population), zones.transpose())?;
        let summary = budget.options.is_grouped().then(|| Rc::new(status));
        for ledger in &mut ledgers {
            (ledger.zones, ledger.summary) = (zones.clone(), summary.clone());
        }
        Ok(ledgers)
    }

    /// Those of [`Self::ledgers`] that have a say about the pod.
    pub fn ledgers_over<'a: 'p>(
        pod: &Pod<'_>,
        budget: &Budget<'p>,
        population: &'p Population<'a>,
    ) -> Lookup<Vec<Ledger<'p>>> {
        let (mut ledgers, groups) = both(Self::ledgers(budget, population), budget.groups_of(pod, population))?;
        ledgers.retain(|ledger| groups.contains(&ledger.group));
        for group in groups.into_iter().filter(Option::is_some) {
            if ledgers.iter().all(|ledger| ledger.group != group) {
                // The list is behind the pod, and a group of which nothing is known has no slot.
                let census = Census { singles: 1, ..Census::default() };
                let mut unknown = Ledger::live(budget.clone(), group, census, &BudgetStatus::default())?;
                unknown.status.desired_available = unknown.status.desired_available.max(1);
                ledgers.push(unknown);
            }
        }
        Ok(ledgers)
    }
}

/// A selector for all the pods that are counted with this one, and few others: the labels that they share. A host can
/// list those afresh, in place of a whole namespace.
pub fn counted_with(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<LabelSelector> {
    let population = Population::of(cluster, pod.namespace())?;
    let mut shared: Vec<_> = pod.metadata.labels.iter().collect();
    for (budget, _) in Budget::covering(pod, cluster)? {
        for census in Accounts::ledgers_over(pod, &budget, &population)?.into_iter().filter_map(|ledger| ledger.census)
        {
            shared.retain(|(key, value)| census.pods.iter().all(|other| other.label(key) == Some(value)));
        }
    }
    let match_labels = shared.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    Ok(LabelSelector { match_labels, ..LabelSelector::default() })
}

impl Budget<'_> {
    /// The pod's group under each grouping.
    pub fn groups_of(&self, pod: &Pod<'_>, population: &Population<'_>) -> Lookup<Vec<super::Group>> {
        let lineage = Lineage::of(population.cluster, &pod.metadata);
        all(self
            .options
            .groupings
            .iter()
            .map(|grouping| grouping.group_of(&self.scope, &pod.metadata.labels, &lineage)))
    }
}
