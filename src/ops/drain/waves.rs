//! Evicts what the budgets allow, lets the replacements come up, and repeats.

use super::candidates::{DrainCandidate, DrainSet};
use crate::Error;
use crate::model::{Operation, Pod, Scheduling, Time};
use crate::rules::budget::pdb::{Eviction, PdbState, is_checked};
use crate::rules::budget::{BudgetState, Disruption, Verdict, unavailability, waived};
use std::collections::BTreeMap;

/// A budget that a candidate is under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Account {
    Ours(usize),
    Native(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    Budget(Account),
    /// A position in the states.
    Zone(usize),
    SeveralBudgets,
    Flag(&'static str, &'static str),
}

/// One drain, on its own copies of the states that it touches.
pub(super) struct Run<'r, 'p> {
    pub drain_set: &'r DrainSet<'p>,
    pub states: BTreeMap<usize, BudgetState<'p>>,
    pub natives: BTreeMap<usize, PdbState<'p>>,
    waiting: Vec<&'r DrainCandidate<'p>>,
    /// Once the run is over: who is left, and why.
    pub stuck: Vec<(Obstacle, &'r DrainCandidate<'p>)>,
    /// The evicted pods that nothing replaces.
    pub lost: BTreeMap<Account, Vec<&'r DrainCandidate<'p>>>,
    /// How many slots each budget gave out in the first wave.
    pub demand: BTreeMap<Account, i32>,
}

impl<'r, 'p> Run<'r, 'p> {
    pub fn new(drain_set: &'r DrainSet<'p>, waiting: Vec<&'r DrainCandidate<'p>>) -> Self {
        fn copies<'i, T: Clone>(all: &[T], indices: impl Iterator<Item = &'i usize>) -> BTreeMap<usize, T> {
            let mut copies = BTreeMap::new();
            for (index, state) in indices.filter_map(|index| Some((*index, all.get(*index)?))) {
                copies.entry(index).or_insert_with(|| state.clone());
            }
            copies
        }
        let states = copies(&drain_set.states, waiting.iter().flat_map(|candidate| &candidate.states));
        let natives = copies(&drain_set.natives, waiting.iter().flat_map(|candidate| &candidate.natives));
        Self { drain_set, states, natives, waiting, stuck: Vec::new(), lost: BTreeMap::new(), demand: BTreeMap::new() }
    }

    /// The waves. `has_room` says whether a pod with those constraints has a node to go to.
    pub fn until_stuck(
        &mut self,
        has_room: impl Fn(&Scheduling<'_>) -> bool,
    ) -> Result<Vec<Vec<&'r DrainCandidate<'p>>>, Error> {
        // kubectl's evictions race for the slots, and it is worst if pods that nothing replaces win.
        let (unmanaged, managed): (Vec<_>, Vec<_>) = self.waiting.iter().partition(|candidate| !candidate.is_managed);
        self.waiting = [unmanaged, managed].concat();
        let mut waves: Vec<Vec<&DrainCandidate<'_>>> = Vec::new();
        loop {
            let mut wave = Vec::new();
            self.stuck.clear();
            for candidate in std::mem::take(&mut self.waiting) {
                match self.evict(candidate, waves.is_empty())? {
                    None => wave.push(candidate),
                    Some(obstacle) => self.stuck.push((obstacle, candidate)),
                }
            }
            let had_reservations = self.states.values().any(BudgetState::has_stored_reservations);
            if self.stuck.is_empty() || (wave.is_empty() && !had_reservations) {
                waves.extend(Some(wave).filter(|wave| !wave.is_empty()));
                return Ok(waves);
            }
            self.waiting = self.stuck.iter().map(|(_, candidate)| *candidate).collect();
            self.states.values_mut().try_for_each(BudgetState::expire_reservations)?;
            for candidate in &wave {
                let is_counted = !candidate.states.is_empty() || !candidate.natives.is_empty();
                if is_counted && candidate.pod.is_active() {
                    self.replace(candidate, candidate.is_managed && has_room(&Scheduling::of(candidate.pod)?))?;
                }
            }
            waves.extend(Some(wave).filter(|wave| !wave.is_empty()));
        }
    }

    /// Judges one eviction as `admit` and the API server do, and charges for it.
    fn evict(&mut self, candidate: &DrainCandidate<'p>, is_first_wave: bool) -> Result<Option<Obstacle>, Error> {
        let pod: &Pod<'_> = candidate.pod;
        if let Some((flag, loss)) = candidate.flags.iter().find(|(flag, _)| !self.drain_set.options.has(flag)) {
            return Ok(Some(Obstacle::Flag(flag, loss)));
        }
        if candidate.natives.len() > 1 && is_checked(pod) {
            return Ok(Some(Obstacle::SeveralBudgets));
        }
        let eviction = Disruption { pod, operation: Operation::Evict, user: "" };
        let binding =
            if candidate.states.is_empty() || waived(&eviction)?.is_some() { &[][..] } else { &candidate.states };
        let mut charged = Vec::new();
        for index in binding {
            match self.states.get(index).map(|state| state.judge(&eviction)) {
                Some(Verdict::OtherZone) => return Ok(Some(Obstacle::Zone(*index))),
                Some(verdict) if verdict.refuses() => return Ok(Some(Obstacle::Budget(Account::Ours(*index)))),
                Some(verdict) if verdict.charges() => charged.push(Account::Ours(*index)),
                _ => {}
            }
        }
        for index in &candidate.natives {
            match self.natives.get(index).map(|state| state.judge(pod)) {
                Some(Eviction::Refused) => return Ok(Some(Obstacle::Budget(Account::Native(*index)))),
                Some(Eviction::Charged) => charged.push(Account::Native(*index)),
                _ => {}
            }
        }
        for account in charged {
            match account {
                Account::Ours(index) => {
                    self.states.get_mut(&index).into_iter().for_each(|l| l.charge(&eviction, Time::default()))
                }
                Account::Native(index) => {
                    self.natives.get_mut(&index).into_iter().for_each(|l| l.status.disruptions_allowed -= 1)
                }
            }
            *self.demand.entry(account).or_default() += i32::from(is_first_wave);
        }
        Ok(None)
    }

    fn replace(&mut self, candidate: &'r DrainCandidate<'p>, is_replaced: bool) -> Result<(), Error> {
        let (pod, gained) = (candidate.pod, i32::from(is_replaced));
        let was_available = i32::from(unavailability(pod)?.is_none());
        for index in &candidate.states {
            let Some(state) = self.states.get_mut(index) else { continue };
            state.recount(pod, -was_available);
            state.recount(pod, gained);
            if !candidate.is_managed {
                state.shrink();
            }
        }
        for index in &candidate.natives {
            let Some(state) = self.natives.get_mut(index) else { continue };
            state.set_healthy(state.status.current_healthy - i32::from(state.counts_as_healthy(pod)) + gained);
        }
        let accounts = candidate
            .states
            .iter()
            .map(|i| Account::Ours(*i))
            .chain(candidate.natives.iter().map(|i| Account::Native(*i)));
        accounts.filter(|_| !is_replaced).for_each(|account| self.lost.entry(account).or_default().push(candidate));
        Ok(())
    }
}
