//! The evictions of one replay. A refused pod waits at the budget that refused it, so that a retry costs no more than
//! the pods that it lets go.

use super::budgets::{BudgetId, Budgets, Counted, Obstacle};
use super::candidates::Fate;
use super::model::{Model, Mover};
use crate::Error;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Pods that one budget judges alike: whether they are ready, and their zone.
type Kind<'p> = (bool, Option<&'p str>);

/// Pods are named by their positions in `movers`.
pub(super) struct Evictions<'r, 'p> {
    movers: &'r [Mover<'p>],
    pub budgets: Budgets<'p>,
    waiting: FxHashMap<BudgetId, BTreeMap<Kind<'p>, VecDeque<usize>>>,
    /// The budgets whose numbers have changed since their waiting pods were last tried.
    changed: BTreeSet<BudgetId>,
}

impl<'r, 'p> Evictions<'r, 'p> {
    pub fn new(model: &Model<'p, '_>, movers: &'r [Mover<'p>]) -> Self {
        let mut budgets = Budgets::default();
        movers.iter().for_each(|mover| budgets.copy_from(&model.budgets, &mover.candidate.coverage));
        Self { movers, budgets, waiting: FxHashMap::default(), changed: BTreeSet::new() }
    }

    pub fn evict(&mut self, model: &Model<'p, '_>, mover: &Mover<'p>) -> Result<(), Obstacle> {
        let treatment = &mover.candidate.treatment;
        if let Some(refusal) = treatment.refusal {
            return Err(Obstacle::Tool(refusal));
        } else if treatment.goes_with_node {
            return Ok(());
        }
        let (pod, coverage) = model.counted_as(mover);
        self.budgets.evict(&pod, &coverage)
    }

    /// Evicts the pod, or has it wait.
    fn attempt(&mut self, model: &Model<'p, '_>, index: usize) -> bool {
        let Some(mover) = self.movers.get(index) else { return false };
        let Err(obstacle) = self.evict(model, mover) else { return true };
        if let Some(id) = obstacle.budget() {
            let kind = (mover.is_serving(), self.budgets.get(id).and_then(|budget| budget.zone(mover.node)));
            self.waiting.entry(id).or_default().entry(kind).or_default().push_back(index);
        }
        false
    }

    /// Tries each of the pods for the first time, and returns those that are evicted.
    pub fn start(&mut self, model: &Model<'p, '_>, pods: &[usize]) -> Result<Vec<usize>, Error> {
        let evicted: Vec<usize> = pods.iter().copied().filter(|index| self.attempt(model, *index)).collect();
        // Stored reservations expire in time even where they let nothing go now.
        self.drop_reservations(pods)?;
        self.count_out(model, &evicted);
        Ok(evicted)
    }

    pub fn may_retry(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Tries the waiting pods whose budgets have changed, and returns those that are evicted.
    pub fn retry(&mut self, model: &Model<'p, '_>) -> Result<Vec<usize>, Error> {
        let mut evicted = Vec::new();
        for id in std::mem::take(&mut self.changed) {
            let mut queues = self.waiting.remove(&id).unwrap_or_default();
            let mut emptied = Vec::new();
            for (kind, queue) in &mut queues {
                let before = evicted.len();
                let refusal = self.retry_queue(model, id, queue, &mut evicted);
                emptied.extend(queue.is_empty().then_some(*kind));
                // Once a zone has the turn, the slots are gone or a pod is missing, no other zone's ready pods can pass.
                let holds_all =
                    refusal == Some(Obstacle::NoSlot(id)) || self.budgets.get(id).is_some_and(Counted::lacks_pods);
                if kind.0 && (evicted.len() > before || (refusal.is_some() && holds_all)) {
                    break;
                }
            }
            emptied.iter().for_each(|kind| drop(queues.remove(kind)));
            self.waiting.extend((!queues.is_empty()).then_some((id, queues)));
        }
        self.drop_reservations(&evicted)?;
        self.count_out(model, &evicted);
        Ok(evicted)
    }

    /// Stops at the first pod that this budget refuses.
    fn retry_queue(
        &mut self,
        model: &Model<'p, '_>,
        id: BudgetId,
        queue: &mut VecDeque<usize>,
        evicted: &mut Vec<usize>,
    ) -> Option<Obstacle> {
        while let Some(&index) = queue.front() {
            let (pod, _) = model.counted_as(self.movers.get(index)?);
            if let Err(obstacle) = self.budgets.get(id)?.judge(id, &pod) {
                return Some(obstacle);
            }
            queue.pop_front();
            evicted.extend(self.attempt(model, index).then_some(index));
        }
        None
    }

    fn drop_reservations(&mut self, pods: &[usize]) -> Result<(), Error> {
        for mover in pods.iter().filter_map(|index| self.movers.get(*index)) {
            mover.candidate.coverage.all().try_for_each(|id| self.budgets.drop_reservations(id))?;
            self.note_change(mover);
        }
        Ok(())
    }

    fn count_out(&mut self, model: &Model<'p, '_>, evicted: &[usize]) {
        for mover in evicted.iter().filter_map(|index| self.movers.get(*index)) {
            let (pod, coverage) = model.counted_as(mover);
            self.budgets.count_out(&pod, &coverage, matches!(mover.candidate.fate, Fate::Lost(_)));
        }
    }

    /// The pod's replacement, or the pod itself if it was pending, has turned ready.
    pub fn count_in(&mut self, model: &Model<'p, '_>, mover: &Mover<'p>) {
        let (pod, coverage) = (mover.candidate.pod, &mover.candidate.coverage);
        if mover.node.is_empty() {
            self.budgets.count_out(pod, &model.counted_as(mover).1, false);
        }
        self.budgets.count_in(pod, coverage);
        self.note_change(mover);
    }

    fn note_change(&mut self, mover: &Mover<'p>) {
        self.changed.extend(mover.candidate.coverage.all().filter(|id| self.waiting.contains_key(id)));
    }
}
