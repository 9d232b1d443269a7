//! A budget counted from its pods: one state for each group, and the status that stands for them all.

use super::{Budget, BudgetState, PodCounts, UnreadyPods, Zones};
use crate::context::{Lookup, NamespacePods, OwnerChain, all, both};
use crate::model::{BudgetStatus, Pod, Time};
use std::rc::Rc;

pub struct BudgetCount<'p> {
    pub status: BudgetStatus,
    pub states: Vec<BudgetState<'p>>,
}

impl<'p> BudgetCount<'p> {
    /// Counts the budget's pods. A pod with a stored reservation that has not expired counts as unavailable.
    pub fn count<'a: 'p>(budget: &Budget<'p>, namespace_pods: &'p NamespacePods<'a>) -> Lookup<Self> {
        let mut stored = budget.stored_status()?.unwrap_or_default();
        let now = if stored.reservation_count() > 0 { namespace_pods.cluster.now() } else { Ok(Time::default()) };
        let options = &budget.options;
        let scales = budget.total.is_none()
            || budget.limit.is_fixed_minimum()
            || options.unready_pods != UnreadyPods::Allow
            || options.topology_key.is_some();
        let grouped_counts =
            all(options.groupings.iter().map(|grouping| grouping.split(&budget.scope, namespace_pods, scales)));
        let (grouped_counts, now) = both(grouped_counts, now)?;
        stored.prune(now, |_| true);

        let mut status =
            BudgetStatus { observed_generation: budget.object.metadata.generation, ..BudgetStatus::default() };
        let mut states = Vec::new();
        for (index, groups) in grouped_counts.into_iter().enumerate() {
            for (group, pod_counts) in groups {
                let state = BudgetState::live(budget.clone(), group, pod_counts, &stored)?;
                // Every grouping splits the same pods, so only the first adds to the whole status.
                if index == 0 {
                    status.add(&state.status);
                }
                states.push(state);
            }
        }
        // A reader that ignores groups, such as Kruise, must see only the slots that every group has.
        status.unavailable_allowed = states.iter().map(|state| state.status.unavailable_allowed).min().unwrap_or(0);
        Ok(Self { status, states })
    }

    /// The state of each group, ready to judge a disruption. A budget with zones needs the nodes for that.
    pub fn states<'a: 'p>(budget: &Budget<'p>, namespace_pods: &'p NamespacePods<'a>) -> Lookup<Vec<BudgetState<'p>>> {
        let zones =
            budget.options.topology_key.as_ref().map(|key| Ok(Zones::new(key, namespace_pods.cluster.nodes()?)));
        let (Self { status, mut states }, zones) = both(Self::count(budget, namespace_pods), zones.transpose())?;
        let summary = budget.options.is_grouped().then(|| Rc::new(status));
        for state in &mut states {
            (state.zones, state.summary) = (zones.clone(), summary.clone());
        }
        Ok(states)
    }

    /// Those of [`Self::states`] that have a say about the pod.
    pub fn states_over<'a: 'p>(
        pod: &Pod<'_>,
        budget: &Budget<'p>,
        namespace_pods: &'p NamespacePods<'a>,
    ) -> Lookup<Vec<BudgetState<'p>>> {
        let (mut states, groups) = both(Self::states(budget, namespace_pods), budget.groups_of(pod, namespace_pods))?;
        states.retain(|state| groups.contains(&state.group));
        for group in groups.into_iter().filter(Option::is_some) {
            if states.iter().all(|state| state.group != group) {
                // The list of pods is older than this pod, and lacks its group. Such a group gets no slot.
                let pod_counts = PodCounts { singles: 1, ..PodCounts::default() };
                let mut unknown = BudgetState::live(budget.clone(), group, pod_counts, &BudgetStatus::default())?;
                unknown.status.desired_available = unknown.status.desired_available.max(1);
                states.push(unknown);
            }
        }
        Ok(states)
    }
}

impl Budget<'_> {
    /// The pod's group under each grouping.
    pub fn groups_of(&self, pod: &Pod<'_>, namespace_pods: &NamespacePods<'_>) -> Lookup<Vec<super::Group>> {
        let chain = OwnerChain::of(namespace_pods.cluster, &pod.metadata);
        all(self.options.groupings.iter().map(|grouping| grouping.group_of(&self.scope, &pod.metadata.labels, &chain)))
    }
}
