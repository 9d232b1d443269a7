//! Budgets of both kinds as one type, and a drain's own copies of them.

use super::treatment::Refusal;
use crate::Error;
use crate::model::{Object, Operation, Pod, Time};
use crate::rules::budget::pdb::{Eviction, PdbState, is_checked};
use crate::rules::budget::{BudgetState, BudgetStates, Disruption, Verdict, judge_all};
use rustc_hash::FxHashMap;

/// A position in the list of counted budgets.
pub(super) type BudgetId = usize;

/// A PodDisruptionBudget, or one group of a PodUnavailableBudget.
#[derive(Debug, Clone)]
pub(super) enum Counted<'p> {
    Pub(Box<BudgetState<'p>>),
    Pdb(Box<PdbState<'p>>),
}

/// Why an eviction is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    NoSlot(BudgetId),
    OtherZone(BudgetId),
    /// With the first two of the PodDisruptionBudgets.
    SeveralBudgets(BudgetId, BudgetId),
    Tool(Refusal),
}

impl Obstacle {
    /// The budget whose recovery could lift it.
    pub fn budget(self) -> Option<BudgetId> {
        match self {
            Self::NoSlot(id) | Self::OtherZone(id) => Some(id),
            Self::SeveralBudgets(..) | Self::Tool(_) => None,
        }
    }
}

/// The budgets that count a pod.
#[derive(Debug, Clone, Default)]
pub(super) struct Coverage {
    pub pubs: Vec<BudgetId>,
    pub pdbs: Vec<BudgetId>,
    /// Whether PodUnavailableBudgets count it as available.
    pub is_available: bool,
    /// Whether they let it go without asking.
    pub is_waived: bool,
}

impl Coverage {
    pub fn all(&self) -> impl Iterator<Item = BudgetId> + Clone {
        self.pubs.iter().chain(&self.pdbs).copied()
    }
}

pub(super) fn eviction<'d>(pod: &'d Pod<'d>) -> Disruption<'d> {
    Disruption { pod, operation: Operation::Evict, user: "" }
}

fn obstacle(id: BudgetId, refusal: Verdict) -> Obstacle {
    if refusal == Verdict::OtherZone { Obstacle::OtherZone(id) } else { Obstacle::NoSlot(id) }
}

impl<'p> Counted<'p> {
    pub fn object(&self) -> &'p Object<'p> {
        match self {
            Self::Pub(state) => state.budget.object,
            Self::Pdb(state) => state.budget.object,
        }
    }

    pub fn arithmetic(&self) -> String {
        match self {
            Self::Pub(state) => state.arithmetic(),
            Self::Pdb(state) => state.arithmetic(),
        }
    }

    pub fn slots(&self) -> i64 {
        match self {
            Self::Pub(state) => state.status.unavailable_allowed.into(),
            Self::Pdb(state) => state.status.disruptions_allowed.into(),
        }
    }

    /// The node's zone, if this budget allows one zone at a time. A node in no zone is a zone to itself.
    pub fn zone(&self, node: &'p str) -> Option<&'p str> {
        let Self::Pub(state) = self else { return None };
        state.zones.as_ref().map(|zones| zones.of_node(node).unwrap_or(node))
    }

    /// Whether a budget that allows one zone at a time misses a pod, which could be in any.
    pub fn lacks_pods(&self) -> bool {
        let Self::Pub(state) = self else { return false };
        let Some(counts) = state.pod_counts.as_ref().filter(|_| state.zones.is_some()) else { return false };
        let short = i64::from(state.status.total_replicas - state.status.current_available);
        short > (state.holders().len() + counts.leaving.len()) as i64
    }

    /// Whether the pod's eviction would take a slot, or why it would be refused.
    pub fn judge(&self, id: BudgetId, pod: &Pod<'_>) -> Result<bool, Obstacle> {
        match self {
            Self::Pub(state) => match state.judge(&eviction(pod)) {
                verdict if verdict.refuses() => Err(obstacle(id, verdict)),
                verdict => Ok(verdict.charges()),
            },
            Self::Pdb(state) => match state.judge(pod) {
                Eviction::Refused => Err(Obstacle::NoSlot(id)),
                eviction => Ok(eviction == Eviction::Charged),
            },
        }
    }
}

/// The budgets that one replay has touched.
#[derive(Default)]
pub(super) struct Budgets<'p>(pub FxHashMap<BudgetId, Counted<'p>>);

impl<'p> BudgetStates<'p> for Budgets<'p> {
    fn state(&self, id: BudgetId) -> Option<&BudgetState<'p>> {
        if let Counted::Pub(state) = self.0.get(&id)? { Some(state) } else { None }
    }

    fn state_mut(&mut self, id: BudgetId) -> Option<&mut BudgetState<'p>> {
        if let Counted::Pub(state) = self.0.get_mut(&id)? { Some(state) } else { None }
    }
}

impl<'p> Budgets<'p> {
    pub fn copy_from(&mut self, all: &[Counted<'p>], coverage: &Coverage) {
        for (id, budget) in coverage.all().filter_map(|id| Some((id, all.get(id)?))) {
            self.0.entry(id).or_insert_with(|| budget.clone());
        }
    }

    pub fn get(&self, id: BudgetId) -> Option<&Counted<'p>> {
        self.0.get(&id)
    }

    /// Judges an eviction as `admit` and then the API server do, and takes its slots if it is allowed.
    pub fn evict(&mut self, pod: &Pod<'_>, coverage: &Coverage) -> Result<(), Obstacle> {
        if let ([first, second, ..], true) = (&coverage.pdbs[..], is_checked(pod)) {
            return Err(Obstacle::SeveralBudgets(*first, *second));
        }
        let pubs = if coverage.is_waived { &[][..] } else { &coverage.pubs };
        let approval =
            judge_all(self, pubs.iter().copied(), &eviction(pod)).map_err(|r| obstacle(r.index, r.verdict))?;
        if let Some((id, budget)) = coverage.pdbs.first().and_then(|id| Some((*id, self.0.get_mut(id)?)))
            && budget.judge(id, pod)?
            && let Counted::Pdb(state) = budget
        {
            state.status.disruptions_allowed -= 1;
        }
        approval.charge_all(self, &eviction(pod), Time::default());
        Ok(())
    }

    /// The budget's controller has seen the evictions so far, so it needs their reservations no more.
    pub fn drop_reservations(&mut self, id: BudgetId) -> Result<(), Error> {
        self.state_mut(id).map_or(Ok(()), BudgetState::expire_reservations)
    }

    /// Counts the pod as gone. With `is_for_good`, it also leaves the total.
    pub fn count_out(&mut self, pod: &Pod<'_>, coverage: &Coverage, is_for_good: bool) {
        for id in coverage.all() {
            match self.0.get_mut(&id) {
                Some(Counted::Pub(state)) => {
                    state.recount(pod, -i32::from(coverage.is_available));
                    if is_for_good {
                        state.shrink();
                    }
                }
                Some(Counted::Pdb(state)) => {
                    state.set_healthy(state.status.current_healthy - i32::from(state.counts_as_healthy(pod)));
                }
                None => {}
            }
        }
    }

    /// Counts the pod's replacement as ready.
    pub fn count_in(&mut self, pod: &Pod<'_>, coverage: &Coverage) {
        for id in coverage.all() {
            match self.0.get_mut(&id) {
                Some(Counted::Pub(state)) => state.recount(pod, 1),
                Some(Counted::Pdb(state)) => state.set_healthy(state.status.current_healthy + 1),
                None => {}
            }
        }
    }
}
