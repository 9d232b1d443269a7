//! A state's numbers and verdicts, in words.

use super::{BudgetState, Disruption, UnreadyPods, Verdict, is_pdb};
use crate::model::{BudgetStatus, MAX_RESERVATIONS, Reason, Step, counted, some_of};

impl BudgetState<'_> {
    pub fn describe(&self, verdict: Verdict, disruption: &Disruption<'_>) -> (Reason, String) {
        let status = &self.status;
        let (reason, why) = match verdict {
            Verdict::Exhausted if disruption.removes_unready_pod() => {
                let when = if self.budget.options.unready_pods == UnreadyPods::Charge {
                    "for a slot"
                } else {
                    "while it is met"
                };
                (Reason::BudgetExhausted, format!("lets unready pods go only {when}: {}", self.shortage()))
            }
            Verdict::OtherZone => (Reason::WaitingForZone, self.zone_obstacle(disruption.pod).unwrap_or_default()),
            Verdict::Unready | Verdict::UnreadyAndMet => {
                (Reason::PodUnavailable, format!("lets unready pods go: {}", self.arithmetic()))
            }
            Verdict::Exhausted => (Reason::BudgetExhausted, format!("has no slot left: {}", self.shortage())),
            Verdict::TooManyReservations => {
                let count = self.stored_status().reservation_count();
                (Reason::TooManyReservations, format!("holds {count} reservations, more than {MAX_RESERVATIONS}"))
            }
            Verdict::WithinBudget => {
                let slots = counted(status.unavailable_allowed, "slot");
                (Reason::WithinBudget, format!("has {slots}: {}", self.arithmetic()))
            }
            Verdict::Surplus => (Reason::OwnerScalingDown, "keeps all the pods that their owners still declare".into()),
            Verdict::AlreadyReserved => (Reason::AlreadyReserved, "holds a slot for it already".into()),
            Verdict::NothingRequired | Verdict::Ignored | Verdict::OperationNotProtected => {
                (Reason::NothingRequired, format!("requires no available pod ({})", self.budget.limit))
            }
        };
        let is_by_pdb = reason == Reason::BudgetExhausted && is_pdb(self.budget.object);
        (if is_by_pdb { Reason::DisruptionBudgetExhausted } else { reason }, format!("{} {why}", self.title()))
    }

    /// The pods that hold slots, and why.
    pub fn holders(&self) -> Vec<(&str, &str)> {
        let mut holders: Vec<(&str, &str)> = self.status.reservations().collect();
        holders.extend(self.unavailable.iter().map(|(pod, why)| (pod.name(), why.describe())));
        holders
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
        let active = self.pod_counts.as_ref().map_or(i64::MAX, |pod_counts| pod_counts.pods.len() as i64);
        let missing = i64::from(self.status.total_replicas) - active;
        if missing > 0 {
            held.insert(0, counted(missing, "missing or terminating pod"));
        }
        let holders = if held.is_empty() { String::new() } else { format!("; slots are held by {}", some_of(held)) };
        format!("{}{holders}", self.arithmetic())
    }

    fn basis(&self) -> String {
        let Some(pod_counts) = &self.pod_counts else { return "as its stored status says".into() };
        if self.budget.total.is_some() {
            return "the total is fixed by the budget".into();
        }
        let scales = pod_counts.workloads.iter().map(|(owner, scale)| format!("{scale} from {}", owner.reference()));
        let singles =
            (pod_counts.singles > 0).then(|| format!("{} with no known scale", counted(pod_counts.singles, "pod")));
        match some_of(scales.chain(singles)) {
            none if none.is_empty() => "it has no workload".into(),
            parts => format!("the total is {parts}"),
        }
    }

    pub fn explain(&self) -> Step {
        let status = &self.status;
        let slots = counted(status.unavailable_allowed, "slot");
        let group = self.group.as_ref().map_or(String::new(), |group| format!("for {group}, "));
        Step::new("count", format!("{group}{}, which leaves {slots}; {}", self.arithmetic(), self.basis()))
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
