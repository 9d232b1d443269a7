//! The PodUnavailableBudgets that hold a rollout's updates. They are computed once, charged pod by pod, and not written.

use crate::budget::{Accounts, Budget, Disruption, Ledger, Operation, unavailability, waived};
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
        let mut found = Vec::new();
        crate::cluster::all(budgets.filter(|budget| budget.protects(Operation::Update)).map(|budget| {
            let is_its = |ledger: &Ledger<'_>| std::ptr::eq(ledger.budget.object, budget.object);
            if !self.ledgers.iter().any(is_its) {
                self.ledgers.extend(Accounts::ledgers(&budget, self.population)?);
            }
            let groups = budget.groups_of(pod, self.population)?;
            let over =
                self.ledgers.iter().enumerate().filter(|(_, ledger)| is_its(ledger) && groups.contains(&ledger.group));
            found.extend(over.map(|(index, _)| index));
            Ok(())
        }))?;
        Ok(found)
    }

    /// Whether a pod may pass though another was refused, since it is in another group or zone.
    pub fn tells_pods_apart(&self) -> bool {
        self.ledgers.iter().any(|ledger| ledger.group.is_some() || ledger.zones.is_some())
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
            let (_, message) = ledger.describe(ledger.judge(&update), &update);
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
        let mut covering = self.covering(pod)?;
        // The template may lack the label that groups go by. A new pod then takes the place of one that is missing.
        if change > 0
            && covering.iter().filter_map(|index| self.ledgers.get(*index)).all(|ledger| ledger.group.is_none())
        {
            let is_short = |ledger: &Ledger<'_>| ledger.status.current_available < ledger.status.total_replicas;
            covering.extend(self.ledgers.iter().position(|ledger| ledger.group.is_some() && is_short(ledger)));
        }
        for index in covering {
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
