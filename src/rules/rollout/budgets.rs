//! The PodUnavailableBudgets that hold a rollout's updates. They are computed once, charged pod by pod, and not written.

use crate::context::{Lookup, NamespacePods};
use crate::model::{Operation, Pod, Step, Time};
use crate::rules::budget::{Budget, BudgetCount, BudgetState, Disruption, Refusal, judge_all, unavailability, waived};

pub(super) struct UpdateBudgets<'p, 'a> {
    namespace_pods: &'p NamespacePods<'a>,
    states: Vec<BudgetState<'p>>,
}

impl<'p, 'a: 'p> UpdateBudgets<'p, 'a> {
    pub fn new(namespace_pods: &'p NamespacePods<'a>) -> Self {
        Self { namespace_pods, states: Vec::new() }
    }

    /// The positions in `states` of the budgets that cover the pod and protect against updates.
    pub fn covering(&mut self, pod: &Pod<'_>) -> Lookup<Vec<usize>> {
        let budgets = Budget::covering(pod, self.namespace_pods.cluster)?.into_iter().map(|(budget, _)| budget);
        let mut found = Vec::new();
        crate::context::all(budgets.filter(|budget| budget.protects(Operation::Update)).map(|budget| {
            let is_its = |state: &BudgetState<'_>| std::ptr::eq(state.budget.object, budget.object);
            if !self.states.iter().any(is_its) {
                self.states.extend(BudgetCount::states(&budget, self.namespace_pods)?);
            }
            let groups = budget.groups_of(pod, self.namespace_pods)?;
            let over =
                self.states.iter().enumerate().filter(|(_, state)| is_its(state) && groups.contains(&state.group));
            found.extend(over.map(|(index, _)| index));
            Ok(())
        }))?;
        Ok(found)
    }

    /// Whether a pod may pass though another was refused, since it is in another group or zone.
    pub fn tells_pods_apart(&self) -> bool {
        self.states.iter().any(|state| state.group.is_some() || state.zones.is_some())
    }

    /// Charges every budget for updating the pod, or none, and then says which one refuses.
    pub fn charge(&mut self, pod: &Pod<'_>) -> Lookup<Option<Step>> {
        let update = Disruption { pod, operation: Operation::Update, user: "" };
        if waived(&update)?.is_some() {
            return Ok(None);
        }
        let covering = self.covering(pod)?;
        match judge_all(&self.states, covering, &update) {
            Ok(approval) => {
                approval.charge_all(&mut self.states, &update, Time::default());
                Ok(None)
            }
            Err(Refusal { index, verdict }) => Ok(self.states.get(index).map(|state| {
                let (_, message) = state.describe(verdict, &update);
                Step { step: "budget", message, ..state.explain() }
            })),
        }
    }

    /// For a played rollout: the pod has come (1) or gone (-1).
    pub fn count(&mut self, pod: &Pod<'_>, change: i32) -> Lookup<()> {
        let mut covering = self.covering(pod)?;
        // The template may lack the label that groups go by. A new pod then takes the place of one that is missing.
        if change > 0 && covering.iter().filter_map(|index| self.states.get(*index)).all(|state| state.group.is_none())
        {
            let is_short = |state: &BudgetState<'_>| state.status.current_available < state.status.total_replicas;
            covering.extend(self.states.iter().position(|state| state.group.is_some() && is_short(state)));
        }
        for index in covering {
            if let Some(state) = self.states.get_mut(index) {
                state.expire_reservations()?;
                state.recount(pod, if unavailability(pod)?.is_none() { change } else { 0 });
            }
        }
        Ok(())
    }

    /// For a played rollout: time has passed, and every reservation is over. True if a stored one was.
    pub fn settle(&mut self) -> Lookup<bool> {
        let had_stored = self.states.iter().any(BudgetState::has_stored_reservations);
        self.states.iter_mut().try_for_each(BudgetState::expire_reservations)?;
        Ok(had_stored)
    }
}
