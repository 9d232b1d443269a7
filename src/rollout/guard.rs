//! The PodUnavailableBudgets that hold a rollout's updates. They are computed once, charged pod by pod, and not written.

use crate::budget::{Budget, Disruption, Ledger, Operation, unavailability, waived};
use crate::cluster::Lookup;
use crate::decision::Step;
use crate::objects::{Pod, Time};
use crate::owners::Population;

pub(super) struct Guard<'p, 'a> {
    population: &'p Population<'a>,
    ledgers: Vec<Ledger<'p>>,
}

impl<'p, 'a: 'p> Guard<'p, 'a> {
    pub fn new(population: &'p Population<'a>) -> Self {
        Self { population, ledgers: Vec::new() }
    }

    /// The positions in `ledgers` of the budgets that cover the pod and protect against updates.
    pub fn covering(&mut self, pod: &Pod<'_>) -> Lookup<Vec<usize>> {
        let budgets = Budget::covering(pod, self.population.cluster)?.into_iter().map(|(budget, _)| budget);
        crate::cluster::all(budgets.filter(|budget| budget.protects(Operation::Update)).map(|budget| {
            let known = self.ledgers.iter().position(|ledger| ledger.budget.object.name() == budget.object.name());
            if known.is_none() {
                self.ledgers.push(Ledger::live(budget, self.population)?);
            }
            Ok(known.unwrap_or(self.ledgers.len() - 1))
        }))
    }

    /// Charges every budget for updating the pod, or none, and then says which one refuses.
    pub fn charge(&mut self, pod: &Pod<'_>) -> Lookup<Option<Step>> {
        let update = Disruption { pod, operation: Operation::Update, user: "" };
        if waived(&update)?.is_some() {
            return Ok(None);
        }
        let covering = self.covering(pod)?;
        let mut ledgers = covering.iter().filter_map(|index| self.ledgers.get(*index));
        if let Some(ledger) = ledgers.find(|ledger| ledger.judge(&update).refuses()) {
            let message = format!("{} has no slot left: {}", ledger.budget.object.title(), ledger.shortage());
            return Ok(Some(Step { step: "budget", message, ..ledger.explain() }));
        }
        for index in covering {
            if let Some(ledger) = self.ledgers.get_mut(index).filter(|ledger| ledger.judge(&update).charges()) {
                ledger.charge(&update, Time::default());
            }
        }
        Ok(None)
    }

    /// For a played rollout: the pod has come (1) or gone (-1).
    pub fn count(&mut self, pod: &Pod<'_>, change: i32) -> Lookup<()> {
        for index in self.covering(pod)? {
            if let Some(ledger) = self.ledgers.get_mut(index) {
                ledger.expire_reservations()?;
                ledger.recount(pod, if unavailability(pod)?.is_none() { change } else { 0 });
            }
        }
        Ok(())
    }

    /// For a played rollout: time has passed, and every reservation is over. True if a stored one was.
    pub fn settle(&mut self) -> Lookup<bool> {
        let had_stored = self.ledgers.iter().any(Ledger::has_stored_reservations);
        self.ledgers.iter_mut().try_for_each(Ledger::expire_reservations)?;
        Ok(had_stored)
    }
}
