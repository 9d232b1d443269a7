//! Evicts what the budgets allow, lets the replacements come up, and repeats.

use super::passengers::{Passenger, Roster};
use crate::Error;
use crate::budget::native::{DisruptionLedger, Eviction, is_checked};
use crate::budget::{Disruption, Ledger, Operation, Verdict, unavailability, waived};
use crate::objects::{Pod, Scheduling, Time};
use std::collections::BTreeMap;

/// A budget that a passenger is under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Account {
    Ours(usize),
    Native(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    Budget(Account),
    /// A position in the ledgers.
    Zone(usize),
    SeveralBudgets,
    Flag(&'static str, &'static str),
}

/// One drain, on its own copies of the ledgers that it touches.
pub(super) struct Run<'r, 'p> {
    pub roster: &'r Roster<'p>,
    pub ledgers: BTreeMap<usize, Ledger<'p>>,
    pub natives: BTreeMap<usize, DisruptionLedger<'p>>,
    waiting: Vec<&'r Passenger<'p>>,
    /// Once the run is over: who is left, and why.
    pub stuck: Vec<(Obstacle, &'r Passenger<'p>)>,
    /// The evicted pods that nothing replaces.
    pub lost: BTreeMap<Account, Vec<&'r Passenger<'p>>>,
    /// How many slots each budget gave out in the first wave.
    pub demand: BTreeMap<Account, i32>,
}

impl<'r, 'p> Run<'r, 'p> {
    pub fn new(roster: &'r Roster<'p>, waiting: Vec<&'r Passenger<'p>>) -> Self {
        fn copies<'i, T: Clone>(all: &[T], indices: impl Iterator<Item = &'i usize>) -> BTreeMap<usize, T> {
            let mut copies = BTreeMap::new();
            for (index, ledger) in indices.filter_map(|index| Some((*index, all.get(*index)?))) {
                copies.entry(index).or_insert_with(|| ledger.clone());
            }
            copies
        }
        let ledgers = copies(&roster.ledgers, waiting.iter().flat_map(|passenger| &passenger.ledgers));
        let natives = copies(&roster.natives, waiting.iter().flat_map(|passenger| &passenger.natives));
        Self { roster, ledgers, natives, waiting, stuck: Vec::new(), lost: BTreeMap::new(), demand: BTreeMap::new() }
    }

    /// The waves. `has_room` says whether a pod with those constraints has a node to go to.
    pub fn until_stuck(
        &mut self,
        has_room: impl Fn(&Scheduling<'_>) -> bool,
    ) -> Result<Vec<Vec<&'r Passenger<'p>>>, Error> {
        // kubectl's evictions race for the slots, and it is worst if pods that nothing replaces win.
        let (unmanaged, managed): (Vec<_>, Vec<_>) = self.waiting.iter().partition(|passenger| !passenger.is_managed);
        self.waiting = [unmanaged, managed].concat();
        let mut waves: Vec<Vec<&Passenger<'_>>> = Vec::new();
        loop {
            let mut wave = Vec::new();
            self.stuck.clear();
            for passenger in std::mem::take(&mut self.waiting) {
                match self.evict(passenger, waves.is_empty())? {
                    None => wave.push(passenger),
                    Some(obstacle) => self.stuck.push((obstacle, passenger)),
                }
            }
            let had_reservations = self.ledgers.values().any(Ledger::has_stored_reservations);
            if self.stuck.is_empty() || (wave.is_empty() && !had_reservations) {
                waves.extend(Some(wave).filter(|wave| !wave.is_empty()));
                return Ok(waves);
            }
            self.waiting = self.stuck.iter().map(|(_, passenger)| *passenger).collect();
            self.ledgers.values_mut().try_for_each(Ledger::expire_reservations)?;
            for passenger in &wave {
                let is_counted = !passenger.ledgers.is_empty() || !passenger.natives.is_empty();
                if is_counted && passenger.pod.is_active() {
                    self.replace(passenger, passenger.is_managed && has_room(&Scheduling::of(passenger.pod)?))?;
                }
            }
            waves.extend(Some(wave).filter(|wave| !wave.is_empty()));
        }
    }

    /// Judges one eviction as `admit` and the API server do, and charges for it.
    fn evict(&mut self, passenger: &Passenger<'p>, is_first_wave: bool) -> Result<Option<Obstacle>, Error> {
        let pod: &Pod<'_> = passenger.pod;
        if let Some((flag, loss)) = passenger.flags.iter().find(|(flag, _)| !self.roster.options.has(flag)) {
            return Ok(Some(Obstacle::Flag(flag, loss)));
        }
        if passenger.natives.len() > 1 && is_checked(pod) {
            return Ok(Some(Obstacle::SeveralBudgets));
        }
        let eviction = Disruption { pod, operation: Operation::Evict, user: "" };
        let binding =
            if passenger.ledgers.is_empty() || waived(&eviction)?.is_some() { &[][..] } else { &passenger.ledgers };
        let mut charged = Vec::new();
        for index in binding {
            match self.ledgers.get(index).map(|ledger| ledger.judge(&eviction)) {
                Some(Verdict::OtherZone) => return Ok(Some(Obstacle::Zone(*index))),
                Some(verdict) if verdict.refuses() => return Ok(Some(Obstacle::Budget(Account::Ours(*index)))),
                Some(verdict) if verdict.charges() => charged.push(Account::Ours(*index)),
                _ => {}
            }
        }
        for index in &passenger.natives {
            match self.natives.get(index).map(|ledger| ledger.judge(pod)) {
                Some(Eviction::Refused) => return Ok(Some(Obstacle::Budget(Account::Native(*index)))),
                Some(Eviction::Charged) => charged.push(Account::Native(*index)),
                _ => {}
            }
        }
        for account in charged {
            match account {
                Account::Ours(index) => {
                    self.ledgers.get_mut(&index).into_iter().for_each(|l| l.charge(&eviction, Time::default()))
                }
                Account::Native(index) => {
                    self.natives.get_mut(&index).into_iter().for_each(|l| l.status.disruptions_allowed -= 1)
                }
            }
            *self.demand.entry(account).or_default() += i32::from(is_first_wave);
        }
        Ok(None)
    }

    fn replace(&mut self, passenger: &'r Passenger<'p>, is_replaced: bool) -> Result<(), Error> {
        let (pod, gained) = (passenger.pod, i32::from(is_replaced));
        let was_available = i32::from(unavailability(pod)?.is_none());
        for index in &passenger.ledgers {
            let Some(ledger) = self.ledgers.get_mut(index) else { continue };
            ledger.recount(pod, -was_available);
            ledger.recount(pod, gained);
            if !passenger.is_managed {
                ledger.shrink();
            }
        }
        for index in &passenger.natives {
            let Some(ledger) = self.natives.get_mut(index) else { continue };
            ledger.set_healthy(ledger.status.current_healthy - i32::from(ledger.counts_as_healthy(pod)) + gained);
        }
        let accounts = passenger
            .ledgers
            .iter()
            .map(|i| Account::Ours(*i))
            .chain(passenger.natives.iter().map(|i| Account::Native(*i)));
        accounts.filter(|_| !is_replaced).for_each(|account| self.lost.entry(account).or_default().push(passenger));
        Ok(())
    }
}
