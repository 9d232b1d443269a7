//! A budget's numbers, and what they say about one disruption. Admission, drains and rollouts all ask here.

use super::{Budget, Disruption, Group, PodCounts, Unavailable, UnreadyPods, Zones, is_unready, unavailability};
use crate::Error;
use crate::model::{BudgetStatus, MAX_RESERVATIONS, Operation, Pod, Time};
use std::rc::Rc;

#[derive(Debug, Clone)]
pub struct BudgetState<'p> {
    /// Shared, since each replay of a drain copies the state.
    pub budget: Rc<Budget<'p>>,
    pub group: Group,
    pub status: BudgetStatus,
    /// The status of all the groups together, if there are groups.
    pub(super) summary: Option<Rc<BudgetStatus>>,
    pub zones: Option<Zones<'p>>,
    /// `None` when the numbers are a stored status.
    pub pod_counts: Option<Rc<PodCounts<'p>>>,
    pub(super) unavailable: Vec<(&'p Pod<'p>, Unavailable)>,
    /// The pods that the count left out for their stored reservations.
    reserved: Vec<&'p Pod<'p>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    OperationNotProtected,
    Ignored,
    /// The pod is not ready, and the budget lets those go.
    Unready,
    UnreadyAndMet,
    NothingRequired,
    AlreadyReserved,
    /// It takes a slot.
    WithinBudget,
    /// There is no slot, but the owners no longer want this pod.
    Surplus,
    Exhausted,
    /// There is a slot, but pods are down in another zone.
    OtherZone,
    TooManyReservations,
}

impl Verdict {
    pub fn refuses(self) -> bool {
        matches!(self, Self::Exhausted | Self::OtherZone | Self::TooManyReservations)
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
        if disruption.removes_unready_pod() && self.options.unready_pods == UnreadyPods::Allow {
            Some(Verdict::Unready)
        } else if self.protects(disruption.operation) {
            self.ignores(disruption.pod).then_some(Verdict::Ignored)
        } else {
            Some(Verdict::OperationNotProtected)
        }
    }
}

impl<'p> BudgetState<'p> {
    /// From the stored status, if that is current.
    pub fn stored(budget: Budget<'p>) -> Result<Option<Self>, Error> {
        let generation = budget.object.metadata.generation;
        let status = budget.stored_status()?.filter(|status| status.observed_generation == generation);
        // An empty status has seen nothing, even on an object with no generation.
        let status = status.filter(|status| *status != BudgetStatus::default());
        Ok(status.map(|status| Self::new(budget, status)))
    }

    fn new(budget: Budget<'p>, status: BudgetStatus) -> Self {
        let (budget, (unavailable, reserved)) = (budget.into(), Default::default());
        Self { budget, group: None, status, summary: None, pod_counts: None, zones: None, unavailable, reserved }
    }

    /// From a group's pods, and the reservations that have not expired.
    pub(super) fn live(
        budget: Budget<'p>,
        group: Group,
        pod_counts: PodCounts<'p>,
        stored: &BudgetStatus,
    ) -> Result<Self, Error> {
        let total = budget.total.unwrap_or_else(|| pod_counts.total());
        let status = BudgetStatus {
            observed_generation: budget.object.metadata.generation,
            total_replicas: clamped(total),
            desired_available: clamped(budget.limit.desired(total)),
            ..BudgetStatus::default()
        };
        let (mut state, mut available) = (Self { group, ..Self::new(budget, status) }, 0);
        for &pod in &pod_counts.pods {
            if stored.reservation_count() > 0 && state.status.copy_reservation(pod.name(), stored) {
                state.reserved.push(pod);
                continue;
            }
            match unavailability(pod)? {
                Some(why) => state.unavailable.push((pod, why)),
                None => available += 1,
            }
        }
        state.pod_counts = Some(Rc::new(pod_counts));
        state.set_available(available);
        Ok(state)
    }

    /// The budget, and the group if it has several.
    pub fn title(&self) -> String {
        let group = self.group.as_ref().map_or(String::new(), |group| format!(", for {group},"));
        format!("{}{group}", self.budget.object.title())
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
        if self.budget.total.is_none() && self.pod_counts.as_ref().is_some_and(|pod_counts| pod_counts.singles > 0) {
            self.status.total_replicas -= 1;
            self.status.desired_available = clamped(self.budget.limit.desired(self.status.total_replicas.into()));
            self.set_available(self.status.current_available);
        }
    }

    pub fn has_stored_reservations(&self) -> bool {
        !self.reserved.is_empty()
    }

    /// For simulations: enough time has passed for every reservation to expire unused.
    pub fn expire_reservations(&mut self) -> Result<(), Error> {
        let mut available = self.status.current_available;
        for pod in std::mem::take(&mut self.reserved) {
            match unavailability(pod)? {
                Some(why) => self.unavailable.push((pod, why)),
                None => available += 1,
            }
        }
        self.zones.iter_mut().for_each(|zones| zones.charged.clear());
        self.status.disrupted_pods.clear();
        self.status.unavailable_pods.clear();
        self.set_available(available);
        Ok(())
    }

    fn set_available(&mut self, available: i32) {
        // An unready pod was never counted as available, so its slot is taken separately.
        let charges_unready = self.budget.options.unready_pods == UnreadyPods::Charge;
        let charged = self.reserved.iter().filter(|pod| charges_unready && is_unready(pod)).count() as i32;
        self.status.current_available = available;
        self.status.unavailable_allowed = (available - self.status.desired_available).saturating_sub(charged).max(0);
    }

    pub fn judge(&self, disruption: &Disruption<'_>) -> Verdict {
        let (status, is_unready) = (&self.status, disruption.removes_unready_pod());
        let is_met = status.current_available >= status.desired_available;
        if let Some(verdict) = self.budget.overlooks(disruption) {
            verdict
        } else if status.desired_available == 0 && (self.zones.is_none() || is_unready) {
            Verdict::NothingRequired
        } else if status.reservation(disruption.pod.name()).is_some() {
            Verdict::AlreadyReserved
        } else if is_unready && is_met && self.budget.options.unready_pods == UnreadyPods::IfBudgetMet {
            Verdict::UnreadyAndMet
        } else if self.stored_status().reservation_count() > MAX_RESERVATIONS {
            Verdict::TooManyReservations
        } else if status.unavailable_allowed > 0 && (is_unready || self.zone_obstacle(disruption.pod).is_none()) {
            Verdict::WithinBudget
        } else if self.surplus(disruption) > 0 {
            Verdict::Surplus
        } else if status.unavailable_allowed > 0 {
            Verdict::OtherZone
        } else {
            Verdict::Exhausted
        }
    }

    /// Whether it has no slot even with every pod up, and one more pod would give it one.
    pub fn lacks_only_a_spare(&self) -> bool {
        let BudgetStatus { current_available, desired_available, .. } = self.status;
        current_available == desired_available
            && self.pod_counts.as_ref().is_some_and(|counts| counts.total() <= desired_available.into())
    }

    /// The status of the whole budget.
    pub fn stored_status(&self) -> &BudgetStatus {
        self.summary.as_deref().unwrap_or(&self.status)
    }

    /// Why the pod's zone must wait, if it must.
    pub fn zone_obstacle(&self, pod: &Pod<'_>) -> Option<String> {
        let (zones, pod_counts) = self.zones.as_ref().zip(self.pod_counts.as_ref())?;
        let short = i64::from(self.status.total_replicas - self.status.current_available);
        // A pod that is leaving is down only until another has taken its place.
        let leaving = pod_counts.leaving.iter().filter(|_| short > 0);
        let unavailable = self.unavailable.iter().map(|(pod, _)| pod).filter(|pod| !pod.spec.node_name.is_empty());
        let down = unavailable.chain(&self.reserved).chain(leaving).copied();
        zones.obstacle(pod, down.clone(), short - down.count() as i64)
    }

    /// How many available pods the owners have beyond what they declare. Refusing those would stall a scale-down.
    pub(super) fn surplus(&self, disruption: &Disruption<'_>) -> i64 {
        if disruption.operation != Operation::Delete {
            return 0;
        }
        let available = i64::from(self.status.current_available);
        let is_fixed = self.budget.limit.is_fixed_minimum();
        match &self.pod_counts {
            Some(pod_counts) => {
                let is_collected = disruption.is_by_controller("generic-garbage-collector");
                let unwanted = pod_counts.orphaned + if is_collected { pod_counts.superseded } else { 0 };
                let is_deleted = pod_counts.workloads.iter().any(|(owner, _)| owner.is_terminating());
                let applies = is_fixed || (self.budget.total.is_none() && unwanted > 0) || is_deleted;
                let declared = pod_counts.total() - pod_counts.undeclared - unwanted;
                if disruption.removes_unready_pod() {
                    pod_counts.pods.len() as i64 - self.status.reservation_count() as i64 - declared
                } else if applies || (self.zones.is_some() && self.status.unavailable_allowed > 0) {
                    available - declared
                } else {
                    0
                }
            }
            // A reservation does not lower the stored `currentAvailable`, so each is subtracted here.
            None if is_fixed && self.budget.total.is_none() => {
                available - self.status.reservation_count() as i64 - i64::from(self.status.total_replicas)
            }
            None => 0,
        }
    }

    pub fn charge(&mut self, disruption: &Disruption<'_>, now: Time) {
        self.status.unavailable_allowed = (self.status.unavailable_allowed - 1).max(0);
        if let Some(zones) = &mut self.zones {
            zones.charged.push((disruption.pod.name().into(), zones.of(disruption.pod)));
        }
        self.status.reserve(disruption.pod.name(), disruption.operation, now);
    }
}
