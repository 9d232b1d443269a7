//! A budget that has no slot, in the terms that both kinds share.

use super::budgets::Counted;
use super::workloads::Workload;
use crate::context::{Cluster, OwnerChain, distinct};
use crate::model::{Owner, Pod};
use crate::rules::budget::pdb::{PdbState, scaled_by};
use crate::rules::budget::{BudgetState, Limit};

pub(super) struct Shortage<'s> {
    /// With the group, if the budget has several.
    pub title: String,
    pub limit: &'s Limit,
    pub numbers: String,
    pub available: i64,
    pub desired: i64,
    /// How many pods it would have if every one that could be were up.
    pub at_best: i64,
    pub workloads: Vec<(&'s Owner<'s>, i64)>,
    /// Its active pods.
    pub pods: Vec<&'s Pod<'s>>,
    /// The pods that hold its slots.
    pub down: Vec<&'s str>,
    /// How many pods of the evicted pod's workload it does not select.
    pub unselected: i64,
}

impl<'s> Shortage<'s> {
    /// `workload` is that of a pod which the budget holds. The error is a budget that Kubernetes cannot count.
    pub fn of(
        budget: &'s Counted<'s>,
        workload: &Workload<'_>,
        cluster: &'s Cluster<'s>,
    ) -> Result<Self, &'s PdbState<'s>> {
        let (mut shortage, is_group) = match budget {
            Counted::Pub(state) => (Self::of_pub(state), state.group.is_some()),
            Counted::Pdb(state) => (Self::of_pdb(state, cluster).ok_or(&**state)?, false),
        };
        if !is_group && shortage.scale_of(workload).is_some() {
            let selected = shortage.pods.iter().filter(|pod| workload.has(pod, cluster)).count() as i64;
            shortage.unselected = workload.active - selected;
        }
        shortage.at_best = (shortage.at_best - shortage.unselected).max(shortage.pods.len() as i64);
        Ok(shortage)
    }

    pub fn scale_of(&self, workload: &Workload<'_>) -> Option<(&'s Owner<'s>, i64)> {
        self.workloads.iter().copied().find(|(owner, _)| workload.object.is_some_and(|own| std::ptr::eq(*owner, own)))
    }

    fn of_pub(state: &'s BudgetState<'s>) -> Self {
        let counts = state.pod_counts.as_deref();
        Self {
            title: state.title(),
            limit: &state.budget.limit,
            numbers: state.arithmetic(),
            available: state.status.current_available.into(),
            desired: state.status.desired_available.into(),
            at_best: counts.map_or(0, |counts| counts.total()),
            workloads: counts.map(|counts| counts.workloads.clone()).unwrap_or_default(),
            pods: counts.map(|counts| counts.pods.clone()).unwrap_or_default(),
            down: state.holders().into_iter().map(|(pod, _)| pod).collect(),
            unselected: 0,
        }
    }

    fn of_pdb(state: &'s PdbState<'s>, cluster: &'s Cluster<'s>) -> Option<Self> {
        let limit = state.budget.limit.as_ref().filter(|_| state.status.expected_pods > 0)?;
        let pods: Vec<_> = state.pods.iter().copied().filter(|pod| pod.is_active()).collect();
        let siblings = state.pods.chunk_by(|a, b| a.metadata.controller() == b.metadata.controller());
        let scale = |pod: &&'s Pod<'s>| scaled_by(pod, &OwnerChain::of(cluster, &pod.metadata)).ok().flatten();
        let mut workloads: Vec<_> = siblings.filter_map(<[_]>::first).filter_map(scale).collect();
        distinct(&mut workloads);
        Some(Self {
            title: state.budget.object.title(),
            limit,
            numbers: state.arithmetic(),
            available: state.status.current_healthy.into(),
            desired: state.status.desired_healthy.into(),
            at_best: workloads.iter().map(|(_, scale)| scale).sum(),
            workloads,
            down: pods.iter().filter(|pod| !state.counts_as_healthy(pod)).map(|pod| pod.name()).collect(),
            pods,
            unselected: 0,
        })
    }
}
