//! The pods whose replacements the webhook would start first, because their budgets ask for that and never have a slot.

use super::budgets::{BudgetId, Budgets, Counted};
use super::candidates::Fate;
use super::model::{Model, Mover};
use super::surgeable::{Surge, is_never_asked};
use crate::context::Lookup;
use crate::rules::surge::{OFFER, Surgeable, is_on};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

impl Counted<'_> {
    fn lacks_only_a_spare(&self, declared: impl FnOnce() -> i64) -> bool {
        match self {
            Self::Pub(state) => state.lacks_only_a_spare(),
            Self::Pdb(state) => state.lacks_only_a_spare(declared()),
        }
    }
}

/// The first fix for a budget that never has a slot, if the option would get the pod out.
pub(super) fn offer(budget: &Counted<'_>, mover: &Mover<'_>, model: &Model<'_, '_>) -> Lookup<Option<String>> {
    let (candidate, cluster) = (mover.candidate, model.cluster);
    let declared = if let Counted::Pdb(state) = budget { state.declared(cluster)? } else { 0 };
    let would_help = candidate.fate == Fate::Replaced
        && matches!(candidate.surge, Surge::NotAsked)
        && budget.lacks_only_a_spare(|| declared)
        && !is_never_asked(budget, model.options);
    if !would_help {
        return Ok(None);
    }
    let budgets = candidate.coverage.all().filter_map(|id| model.budgets.get(id)).map(Counted::object);
    let is_eligible =
        cluster.optional(Surgeable::of_pod(candidate.pod, budgets, cluster))?.is_some_and(|found| found.is_ok());
    Ok(is_eligible.then(|| OFFER.into()))
}

/// The surges of one replay. Pods are named by their positions in `movers`.
#[derive(Default)]
pub(super) struct Surges {
    /// For each workload, the refused pods in the order of their evictions, and how many are being replaced.
    waiting: FxHashMap<usize, (VecDeque<usize>, i64)>,
    declared: FxHashMap<BudgetId, i64>,
}

impl Surges {
    pub fn add(&mut self, index: usize, mover: &Mover<'_>) {
        if matches!(mover.candidate.surge, Surge::Possible(_)) {
            self.waiting.entry(mover.workload()).or_default().0.push_back(index);
        }
    }

    /// One of the workload's pods that were being replaced has been evicted.
    pub fn finish(&mut self, workload: usize) {
        self.waiting.entry(workload).and_modify(|(_, running)| *running -= 1);
    }

    /// The pods whose replacements start now.
    pub fn start(
        &mut self,
        movers: &[Mover<'_>],
        is_evicted: impl Fn(usize) -> bool,
        budgets: &Budgets<'_>,
        model: &Model<'_, '_>,
    ) -> Lookup<Vec<usize>> {
        let mut started = Vec::new();
        for (queue, running) in self.waiting.values_mut() {
            while let Some((index, mover)) = queue.front().and_then(|index| Some((*index, movers.get(*index)?))) {
                if !is_evicted(index) {
                    let has_room = matches!(mover.candidate.surge, Surge::Possible(limit) if *running < limit);
                    if !has_room || !lacks_only_a_spare(mover, budgets, model, &mut self.declared)? {
                        break;
                    }
                    *running += 1;
                    started.push(index);
                }
                queue.pop_front();
            }
        }
        self.waiting.retain(|_, (queue, _)| !queue.is_empty());
        Ok(started)
    }
}

fn lacks_only_a_spare(
    mover: &Mover<'_>,
    budgets: &Budgets<'_>,
    model: &Model<'_, '_>,
    declared: &mut FxHashMap<BudgetId, i64>,
) -> Lookup<bool> {
    let (coverage, mut is_asked) = (&mover.candidate.coverage, false);
    let refusing = coverage.all().filter_map(|id| Some((id, budgets.get(id)?)));
    for (id, budget) in refusing.filter(|(id, budget)| budget.judge(*id, mover.candidate.pod).is_err()) {
        if let (Counted::Pdb(state), false) = (budget, declared.contains_key(&id)) {
            declared.insert(id, state.declared(model.cluster)?);
        }
        if !budget.lacks_only_a_spare(|| declared.get(&id).copied().unwrap_or_default()) {
            return Ok(false);
        }
        is_asked |= is_on(budget.object());
    }
    Ok(is_asked && coverage.pdbs.len() < 2 && mover.candidate.treatment.refusal.is_none())
}
