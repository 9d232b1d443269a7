//! The host that writes: it commits the effects of decisions and of our controller's passes.

use super::world::{Pending, World, rewrite};
use crate::context::Lookup;
use crate::model::patch::{entry, merge};
use crate::model::{Effect, Pod, Status, Target};
use crate::ops::reconcile::{Reconciliation, reconcile_within};
use crate::{Error, json};
use serde_json::{Value, json};

/// Each round ends one surge of a workload, or starts one. More are seen to by the next action.
const MOST_ROUNDS: usize = 100;

impl<'a> World<'a> {
    fn set_status(&mut self, kind: &str, namespace: &str, name: &str, status: &Status) -> Result<(), Error> {
        let listing =
            if matches!(status, Status::Spread(_)) { &mut self.cluster.spreads } else { &mut self.cluster.budgets };
        let found = listing
            .as_ref()
            .and_then(|listing| listing.named(namespace, name).iter().find(|object| object.kind == kind));
        let status = json::write(status);
        match found.filter(|object| object.status.0 != status).cloned() {
            Some(object) => {
                let status = json::read(&status)?;
                rewrite(self.texts, listing, &object, |value| *entry(value, &["status"]) = status)
            }
            None => Ok(()),
        }
    }

    pub(super) fn commit(&mut self, effect: &Effect) -> Result<(), Error> {
        let Target { kind, namespace, name, .. } = effect.target();
        match (effect, self.pod(namespace, name)) {
            (Effect::SetStatus { status, .. }, _) => self.set_status(kind, namespace, name, status)?,
            (_, None) => {}
            (Effect::Evict { .. }, Some(pod)) => self.pending.push(Pending::Eviction(pod)),
            (Effect::Delete { .. }, Some(pod)) => {
                let why = if pod.is_surging() {
                    "it has been replaced"
                } else {
                    "its spread found it unschedulable for too long"
                };
                self.note(format!("{} is deleted, since {why}", pod.pod_title()));
                self.drop_pod(&pod);
                self.rescheduled.push(pod);
            }
            (Effect::Annotate { annotations, labels, .. }, Some(pod)) => {
                self.change_metadata(pod, json!({"annotations": annotations, "labels": labels}))?;
            }
            (Effect::SetController { to, annotations, labels, .. }, Some(pod)) => {
                let controller = json!({"apiVersion": to.api_version, "kind": to.kind, "name": to.name, "uid": to.uid, "controller": true});
                self.change_metadata(
                    pod,
                    json!({"annotations": annotations, "labels": labels, "ownerReferences": [controller]}),
                )?;
            }
        }
        Ok(())
    }

    fn change_metadata(&mut self, before: Pod<'a>, patch: Value) -> Result<(), Error> {
        self.change_pod(&before, |pod| merge(entry(pod, &["metadata"]), &patch))?;
        let Some(after) = self.pod(before.namespace(), before.name()) else { return Ok(()) };
        let (news, pod) = match (before.surge_started().is_some(), after.surge_started().is_some()) {
            (false, true) => ("runs on while its replacement starts", before),
            (true, false) => ("is left to its controller again, and its surge is given up", after),
            _ => return Ok(()),
        };
        self.note(format!("{} {news}", pod.pod_title()));
        self.pending.push(Pending::Recount(pod));
        Ok(())
    }

    /// One pass of our controller, and of Kubernetes' own for PodDisruptionBudgets, over one namespace or all.
    pub(super) fn reconcile(&mut self, namespace: Option<&str>) -> Lookup<Reconciliation> {
        let result = reconcile_within(&self.cluster, namespace, self.settings)?;
        result.effects.iter().try_for_each(|effect| self.commit(effect))?;
        for pdb in result.budgets.iter().filter(|budget| matches!(budget.status, Status::Disruption(_))) {
            self.set_status(&pdb.kind, &pdb.namespace, &pdb.name, &pdb.status)?;
        }
        Ok(result)
    }

    /// Places new pods and reconciles, until our controller asks for nothing that others must act on.
    pub(super) fn come_to_rest(&mut self) -> Lookup<Reconciliation> {
        let mut rounds = 0;
        loop {
            self.schedule(false)?;
            let statuses = self.reconcile(None)?;
            rounds += 1;
            if self.pending.is_empty() || rounds > MOST_ROUNDS {
                return Ok(statuses);
            }
            for pending in std::mem::take(&mut self.pending) {
                match pending {
                    // Every pass until then has asked for the same eviction.
                    Pending::Eviction(pod) => match self.pod(pod.namespace(), pod.name()).filter(Pod::is_active) {
                        Some(pod) => self.remove_and_replace(&pod, true)?,
                        None => continue,
                    },
                    Pending::Recount(pod) => self.controller_of(&pod).map_or(Ok(()), |owner| self.converge(&owner))?,
                }
            }
        }
    }
}
