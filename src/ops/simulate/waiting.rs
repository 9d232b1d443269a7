//! What happens by itself as time passes: pods stop and start, controllers catch up, and reservations expire.

use super::pods::is_starting;
use super::world::World;
use crate::context::Lookup;
use crate::model::{Owner, Pod, SECOND, Status, WorkloadKind, counted};
use crate::ops::drain::{lingers, reported_replicas};
use crate::ops::reconcile::{ObjectStatus, Reconciliation};

/// How long a pod takes to turn ready.
const START: i64 = 5 * SECOND;
/// A spread tries a subset again and again for a pod that fits nowhere, so only this many deadlines are waited for.
const MOST_DEADLINES: usize = 8;

fn has_reservations(statuses: &Reconciliation) -> bool {
    statuses.budgets.iter().any(|ObjectStatus { status, .. }| match status {
        Status::Budget(status) => status.reservation_count() > 0,
        Status::Disruption(status) => !status.disrupted_pods.is_empty(),
        _ => false,
    })
}

fn is_about_to_start(pod: &Pod<'_>) -> bool {
    is_starting(pod) && !pod.spec.node_name.is_empty()
}

impl<'a> World<'a> {
    /// Controllers make the pods that they lack, and pods turn ready. The clock stands still.
    pub(super) fn settle(&mut self, also_failing: bool) -> Lookup<()> {
        self.answer_hooks()?;
        let mut count = 0;
        loop {
            // Only a StatefulSet waits for one pod before it makes the next.
            let is_due = |(owner, _): &(Owner<'_>, i64)| count == 0 || owner.workload_kind().is_stateful();
            let due: Vec<_> = self.unsettled_workloads()?.into_iter().filter(is_due).collect();
            due.iter().try_for_each(|(owner, _)| self.converge(owner))?;
            self.schedule(true)?;
            match self.turn_ready(&|pod| also_failing || is_starting(pod))? {
                0 => break,
                more => count += more,
            }
        }
        self.note(format!("{} turned ready", counted(count, "pod")));
        Ok(())
    }

    /// Lets time pass until nothing more happens. The controller of `rolling` is left for a `rollout` action to move.
    pub(super) fn wait(&mut self, rolling: Option<&Owner<'a>>) -> Lookup<()> {
        let (began, mut count) = (self.now, 0);
        for _ in 0..MOST_DEADLINES {
            count += self.catch_up(rolling)?;
            let statuses = self.come_to_rest()?;
            let pods = self.cluster.pods(None)?;
            let is_waiting = |pod: &Pod<'_>| pod.is_active() && (pod.spec.node_name.is_empty() || pod.is_surging());
            match statuses.recheck_at.filter(|_| pods.iter().any(is_waiting) || has_reservations(&statuses)) {
                _ if !self.rescheduled.is_empty() || pods.iter().any(is_about_to_start) => {}
                Some(deadline) => self.set_clock(deadline.max(self.now.plus(SECOND))),
                None => break,
            }
            self.come_to_rest()?;
        }
        count += self.catch_up(rolling)?;
        if let Some(clone_set) = rolling.filter(|owner| owner.workload_kind() == WorkloadKind::CloneSet) {
            self.outlast_min_ready(clone_set)?;
        }
        if self.now > began {
            self.note(format!(
                "{} s pass, and {} turned ready",
                (self.now.0 - began.0) / SECOND,
                counted(count, "pod")
            ));
        }
        Ok(())
    }

    /// Does all that waits for no deadline, and returns how many pods turned ready.
    fn catch_up(&mut self, rolling: Option<&Owner<'a>>) -> Lookup<usize> {
        let is_rolling = |owner: &Owner<'_>| rolling.is_some_and(|rolling| rolling.title() == owner.title());
        let terminating: Vec<_> = self.cluster.pods(None)?.iter().filter(|pod| pod.is_terminating()).cloned().collect();
        for pod in terminating {
            if !lingers(&pod, &self.cluster)? {
                self.drop_pod(&pod);
            }
        }
        for pod in std::mem::take(&mut self.rescheduled) {
            self.replace(&pod)?;
        }
        let mut count = 0;
        loop {
            self.answer_hooks()?;
            for (owner, pods) in self.unsettled_workloads()? {
                // Pods that a workload reports and the input lacks are not made up, but these make theirs one by one.
                let is_gradual = owner.workload_kind().is_stateful() || owner.workload_kind() == WorkloadKind::CloneSet;
                if !is_rolling(&owner) && (reported_replicas(&owner)? <= pods || (is_gradual && pods > 0)) {
                    self.converge(&owner)?;
                }
            }
            self.schedule(true)?;
            if !self.cluster.pods(None)?.iter().any(is_about_to_start) {
                return Ok(count);
            }
            self.set_clock(self.now.plus(START));
            count += self.turn_ready(&is_starting)?;
        }
    }

    /// Places the pods that this action has created, and lets only those turn ready. Returns how many did.
    pub(super) fn start_created(&mut self) -> Lookup<usize> {
        let created = self.created.clone();
        self.schedule(false)?;
        self.turn_ready(&|pod| created.contains_key(&pod.pod_title()))
    }
}
