//! A budget's numbers, and what they say about one disruption. Admission, drains and rollouts all ask here.

use super::status::MAX_RESERVATIONS;
use super::{Budget, BudgetStatus, Census, Disruption, Operation, Unavailable, unavailability};
use crate::Error;
use crate::cluster::Lookup;
use crate::decision::{Step, counted, some_of};
use crate::objects::{Pod, Time};
use crate::owners::Population;
use std::rc::Rc;

#[derive(Debug, Clone)]
pub struct Ledger<'p> {
    pub budget: Budget<'p>,
    pub status: BudgetStatus,
    /// `None` when the numbers are a stored status.
    pub census: Option<Rc<Census<'p>>>,
    unavailable: Vec<(&'p Pod<'p>, Unavailable)>,
    /// The pods that the count left out for their stored reservations.
    set_aside: Vec<&'p Pod<'p>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    OperationNotProtected,
    Ignored,
    NothingRequired,
    AlreadyReserved,
    /// It takes a slot.
    WithinBudget,
    /// There is no slot, but the owners no longer want this pod.
    Surplus,
    Exhausted,
    TooManyReservations,
}

impl Verdict {
    pub fn refuses(self) -> bool {
        matches!(self, Self::Exhausted | Self::TooManyReservations)
    }

    pub fn charges(self) -> bool {
        matches!(self, Self::WithinBudget | Self::Surplus)
    }
}

fn clamped(count: i64) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

impl Budget<'_> {
    /// The verdict, where the spec alone settles it.
    pub fn overlooks(&self, disruption: &Disruption<'_>) -> Option<Verdict> {
        if self.protects(disruption.operation) {
            self.ignores(disruption.pod).then_some(Verdict::Ignored)
        } else {
            Some(Verdict::OperationNotProtected)
        }
    }
}

impl<'p> Ledger<'p> {
    /// From the stored status, if that is current.
    pub fn stored(budget: Budget<'p>) -> Result<Option<Self>, Error> {
        let generation = budget.object.metadata.generation;
        let status = budget.stored_status()?.filter(|status| status.observed_generation == generation);
        // An empty status has seen nothing, even on an object with no generation.
        let status = status.filter(|status| *status != BudgetStatus::default());
        Ok(status.map(|status| Self { budget, status, census: None, unavailable: Vec::new(), set_aside: Vec::new() }))
    }

    /// From the pods, honouring the stored reservations.
    pub fn live<'a: 'p>(budget: Budget<'p>, population: &'p Population<'a>) -> Lookup<Self> {
        let mut status = budget.stored_status()?.unwrap_or_default();
        let now = if status.reservation_count() > 0 { population.cluster.now() } else { Ok(Time::default()) };
        let scales = budget.total.is_none() || budget.limit.is_fixed_minimum();
        let (census, now) = crate::cluster::both(Census::take(&budget.scope, population, scales), now)?;
        status.prune(now, |pod| census.has(pod));

        let (mut available, mut unavailable, mut set_aside) = (0, Vec::new(), Vec::new());
        for &pod in &census.pods {
            if status.reservation(pod.name()).is_some() {
                set_aside.push(pod);
                continue;
            }
            match unavailability(pod)? {
                Some(why) => unavailable.push((pod, why)),
                None => available += 1,
            }
        }
        let total = budget.total.unwrap_or_else(|| census.total());
        status.observed_generation = budget.object.metadata.generation;
        status.total_replicas = clamped(total);
        status.desired_available = clamped(budget.limit.desired(total));
        let mut ledger = Self { budget, status, census: Some(Rc::new(census)), unavailable, set_aside };
        ledger.set_available(available);
        Ok(ledger)
    }

    /// For simulations: the pod has come or gone, which changes the available count by `change`.
    pub fn recount(&mut self, pod: &Pod<'_>, change: i32) {
        if change == 0 {
            self.unavailable.retain(|(holder, _)| !std::ptr::eq(*holder, pod));
        }
        self.set_available(self.status.current_available + change);
    }

    /// For simulations: a pod that counted as one toward the total is gone for good.
    pub fn shrink(&mut self) {
        if self.budget.total.is_none() && self.census.as_ref().is_some_and(|census| census.singles > 0) {
            self.status.total_replicas -= 1;
            self.status.desired_available = clamped(self.budget.limit.desired(self.status.total_replicas.into()));
            self.set_available(self.status.current_available);
        }
    }

    pub fn has_stored_reservations(&self) -> bool {
        !self.set_aside.is_empty()
    }

    /// For simulations: enough time has passed for every reservation to expire unused.
    pub fn expire_reservations(&mut self) -> Result<(), Error> {
        let mut available = self.status.current_available;
        for pod in std::mem::take(&mut self.set_aside) {
            match unavailability(pod)? {
                Some(why) => self.unavailable.push((pod, why)),
                None => available += 1,
            }
        }
        self.status.disrupted_pods.clear();
        self.status.unavailable_pods.clear();
        self.set_available(available);
        Ok(())
    }

    fn set_available(&mut self, available: i32) {
        self.status.current_available = available;
        self.status.unavailable_allowed = (available - self.status.desired_available).max(0);
    }

    pub fn judge(&self, disruption: &Disruption<'_>) -> Verdict {
        let status = &self.status;
        if let Some(verdict) = self.budget.overlooks(disruption) {
            verdict
        } else if status.desired_available == 0 {
            Verdict::NothingRequired
        } else if status.reservation(disruption.pod.name()).is_some() {
            Verdict::AlreadyReserved
        } else if status.reservation_count() > MAX_RESERVATIONS {
            Verdict::TooManyReservations
        } else if status.unavailable_allowed > 0 {
            Verdict::WithinBudget
        } else if self.surplus(disruption) > 0 {
            Verdict::Surplus
        } else {
            Verdict::Exhausted
        }
    }

    /// How many available pods the owners have beyond what they declare. Refusing those would stall a scale-down.
    pub(super) fn surplus(&self, disruption: &Disruption<'_>) -> i64 {
        if disruption.operation != Operation::Delete {
            return 0;
        }
        let available = i64::from(self.status.current_available);
        let is_fixed = self.budget.limit.is_fixed_minimum();
        match &self.census {
            Some(census) => {
                let is_collected = disruption.is_by_controller("generic-garbage-collector");
                let unwanted = census.orphaned + if is_collected { census.superseded } else { 0 };
                let is_deleted = census.workloads.iter().any(|(owner, _)| owner.is_terminating());
                let applies = is_fixed || (self.budget.total.is_none() && unwanted > 0) || is_deleted;
                if applies { available - (census.total() - unwanted) } else { 0 }
            }
            // A charge leaves the stored count as it was, so every reservation may still be in it.
            None if is_fixed && self.budget.total.is_none() => {
                available - self.status.reservation_count() as i64 - i64::from(self.status.total_replicas)
            }
            None => 0,
        }
    }

    pub fn charge(&mut self, disruption: &Disruption<'_>, now: Time) {
        self.status.unavailable_allowed = (self.status.unavailable_allowed - 1).max(0);
        self.status.reserve(disruption.pod.name(), disruption.operation, now);
    }

    /// The pods that hold slots, and why.
    pub fn holders(&self) -> Vec<(&str, &str)> {
        let reserved = self.status.reserved_pods().map(|pod| (pod, self.status.reservation(pod).unwrap_or_default()));
        reserved.chain(self.unavailable.iter().map(|(pod, why)| (pod.name(), why.describe()))).collect()
    }

    /// `4 of 5 pods are available and 4 must be (maxUnavailable 20%)`.
    pub fn arithmetic(&self) -> String {
        let BudgetStatus { current_available, total_replicas, desired_available, .. } = self.status;
        let limit = &self.budget.limit;
        format!("{current_available} of {total_replicas} pods are available and {desired_available} must be ({limit})")
    }

    /// Why there is no slot, naming the pods that hold them.
    pub fn shortage(&self) -> String {
        let mut held: Vec<String> = self.holders().iter().map(|(pod, why)| format!("{pod} ({why})")).collect();
        let active = self.census.as_ref().map_or(i64::MAX, |census| census.pods.len() as i64);
        let missing = i64::from(self.status.total_replicas) - active;
        if missing > 0 {
            held.insert(0, counted(missing, "missing or terminating pod"));
        }
        let holders = if held.is_empty() { String::new() } else { format!("; slots are held by {}", some_of(held)) };
        format!("{}{holders}", self.arithmetic())
    }

    fn basis(&self) -> String {
        let Some(census) = &self.census else { return "as its stored status says".into() };
        if self.budget.total.is_some() {
            return "the total is fixed by the budget".into();
        }
        let scales = census.workloads.iter().map(|(owner, scale)| format!("{scale} from {}", owner.reference()));
        let singles = (census.singles > 0).then(|| format!("{} with no known scale", counted(census.singles, "pod")));
        match some_of(scales.chain(singles)) {
            none if none.is_empty() => "it has no workload".into(),
            parts => format!("the total is {parts}"),
        }
    }

    pub fn explain(&self) -> Step {
        let status = &self.status;
        let slots = counted(status.unavailable_allowed, "slot");
        Step::new("count", format!("{}, which leaves {slots}; {}", self.arithmetic(), self.basis()))
            .about(&self.budget.object.title())
            .with_numbers(&[
                ("totalReplicas", status.total_replicas.into()),
                ("desiredAvailable", status.desired_available.into()),
                ("currentAvailable", status.current_available.into()),
                ("unavailableAllowed", status.unavailable_allowed.into()),
            ])
            .with_pods(&self.holders())
    }
}
