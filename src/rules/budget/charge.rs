//! One disruption before several budgets: all must allow it, and then all are charged.

use super::{BudgetState, Disruption, Verdict};
use crate::model::Time;
use std::collections::BTreeMap;

/// Budget states, each found by a number.
pub trait BudgetStates<'p> {
    fn state(&self, index: usize) -> Option<&BudgetState<'p>>;
    fn state_mut(&mut self, index: usize) -> Option<&mut BudgetState<'p>>;
}

impl<'p> BudgetStates<'p> for Vec<BudgetState<'p>> {
    fn state(&self, index: usize) -> Option<&BudgetState<'p>> {
        self.get(index)
    }

    fn state_mut(&mut self, index: usize) -> Option<&mut BudgetState<'p>> {
        self.get_mut(index)
    }
}

impl<'p> BudgetStates<'p> for BTreeMap<usize, BudgetState<'p>> {
    fn state(&self, index: usize) -> Option<&BudgetState<'p>> {
        self.get(&index)
    }

    fn state_mut(&mut self, index: usize) -> Option<&mut BudgetState<'p>> {
        self.get_mut(&index)
    }
}

/// The first budget that refuses a disruption.
#[derive(Debug, Clone, Copy)]
pub struct Refusal {
    pub index: usize,
    pub verdict: Verdict,
}

/// Proof that every budget allows a disruption. Dropping it charges nothing.
#[derive(Debug)]
pub struct Approval {
    pub verdicts: Vec<(usize, Verdict)>,
}

/// Asks each of the `covering` budgets.
pub fn judge_all<'p>(
    states: &impl BudgetStates<'p>,
    covering: impl IntoIterator<Item = usize>,
    disruption: &Disruption<'_>,
) -> Result<Approval, Refusal> {
    let verdicts = covering.into_iter().filter_map(|index| Some((index, states.state(index)?.judge(disruption))));
    let checked = verdicts
        .map(|(index, verdict)| if verdict.refuses() { Err(Refusal { index, verdict }) } else { Ok((index, verdict)) });
    Ok(Approval { verdicts: checked.collect::<Result<_, _>>()? })
}

impl Approval {
    /// The budgets in which the disruption takes a slot.
    pub fn charged(&self) -> impl Iterator<Item = usize> {
        self.verdicts.iter().filter(|(_, verdict)| verdict.charges()).map(|(index, _)| *index)
    }

    /// Takes a slot in each of [`Self::charged`].
    pub fn charge_all<'p>(&self, states: &mut impl BudgetStates<'p>, disruption: &Disruption<'_>, now: Time) {
        for index in self.charged() {
            states.state_mut(index).into_iter().for_each(|state| state.charge(disruption, now));
        }
    }
}
