//! Changes to what workloads and budgets ask for, and how the controllers catch up with them.

use super::controllers::{has_controller_model, is_controlled_by};
use super::world::{World, rewrite};
use crate::Error;
use crate::context::{Autoscaler, Lookup};
use crate::model::patch::{entry, merge};
use crate::model::{Object, Owner, Reference, WorkloadKind};
use crate::ops::drain::reported_replicas;
use crate::rules::rollout::CloneSet;
use serde_json::Value;

/// More levels of workloads than any real chain has, so that a cycle ends.
const MOST_LEVELS: usize = 8;

fn cannot_scale(owner: &Owner<'_>, why: &str) -> Error {
    Error::at("action.workload", format!("{} {why}", owner.reference()))
}

/// Whether a CloneSet's pods beyond its replicas are those of a rollout that is under way.
fn has_rollout_extras(owner: &Owner<'_>, pods: i64) -> Result<bool, Error> {
    if owner.workload_kind() != WorkloadKind::CloneSet || owner.metadata.uid.is_empty() {
        return Ok(false);
    }
    Ok((1..=CloneSet::read(owner)?.max_surge).contains(&(pods - owner.scale()?.unwrap_or(0))))
}

impl<'a> World<'a> {
    fn current(&self, owner: &Owner<'a>) -> Owner<'a> {
        self.cluster
            .known_owner(owner.namespace(), &owner.api_version, &owner.kind, owner.name())
            .unwrap_or(owner)
            .clone()
    }

    fn set_replicas(&mut self, owner: &Owner<'a>, replicas: i64) -> Lookup<Owner<'a>> {
        rewrite(self.texts, &mut self.cluster.owners, owner, |o| *entry(o, &["spec", "replicas"]) = replicas.into())?;
        Ok(self.current(owner))
    }

    /// Passes a change of the workload's replicas on to those below it, and returns the one that has the pods, with
    /// its own change. The largest takes the whole change, as a Deployment's newest ReplicaSet does at rest.
    fn pass_down(&mut self, mut level: Owner<'a>, mut change: i64) -> Lookup<(Owner<'a>, i64)> {
        for _ in 0..MOST_LEVELS {
            let owners = self.cluster.workloads(Some(level.namespace()))?.iter();
            let below = owners.filter(|below| is_controlled_by(&below.metadata, &level));
            let is_at_rest = below.clone().filter(|below| below.spec.replicas != Some(0)).count() <= 1;
            let largest = below.max_by_key(|below| (below.spec.replicas, below.metadata.creation_timestamp)).cloned();
            let Some(largest) = largest else { break };
            let before = largest.scale()?.unwrap_or(0);
            if is_at_rest && level.workload_kind() == WorkloadKind::Deployment {
                change = level.scale()?.unwrap_or(0) - before;
            }
            change = change.max(-before);
            level = if change == 0 { largest } else { self.set_replicas(&largest, before + change)? };
        }
        Ok((level, change))
    }

    pub(super) fn scale(&mut self, owner: &Owner<'a>, replicas: i64) -> Lookup<()> {
        let before = owner.scale()?.filter(|_| owner.workload_kind() != WorkloadKind::DaemonSet);
        let before = before.ok_or_else(|| cannot_scale(owner, "has no replicas to set"))?;
        self.note(format!("{} is scaled from {before} to {replicas}", owner.reference()));
        let scaled = self.set_replicas(owner, replicas)?;
        self.follow(&scaled, replicas - before)
    }

    /// The pods follow a change of the workload's replicas.
    fn follow(&mut self, owner: &Owner<'a>, change: i64) -> Lookup<()> {
        let (lowest, _) = self.pass_down(owner.clone(), change)?;
        let mut pods = self.cluster.pods(Some(owner.namespace()))?.iter();
        if !has_controller_model(&lowest) {
            return Err(cannot_scale(owner, "has no template to make pods from, or is being deleted").into());
        } else if owner.workload_kind() == WorkloadKind::Deployment
            && pods.any(|pod| self.deployment_above_absent_set(pod) == Some(owner.name()))
        {
            return Err(cannot_scale(owner, "has pods whose ReplicaSet is not in the input; add that first").into());
        }
        self.reconcile(Some(owner.namespace()))?;
        self.converge(&lowest)
    }

    /// The replicas that the workload's autoscaler would set at once, if those are not what it has.
    fn autoscaled(&self, owner: &Owner<'_>) -> Option<(i64, String)> {
        let Autoscaler { object, minimum, maximum } = Autoscaler::of(owner, &self.cluster)?;
        // An autoscaler leaves alone a workload that was scaled to zero.
        let replicas = owner.scale().ok()?.filter(|replicas| *replicas > 0)?;
        let wanted = replicas.min(maximum.unwrap_or(i64::MAX)).max(minimum);
        let message = format!("{} scales {} to {wanted}", object.reference(), owner.reference());
        (wanted != replicas).then_some((wanted, message))
    }

    /// The controllers catch up with the specs, as they do after `kubectl apply`.
    pub(super) fn apply(&mut self) -> Lookup<()> {
        let mut scaled = Vec::new();
        for owner in self.cluster.workloads(None)?.to_vec() {
            let (mut owner, mut change) = (self.current(&owner), 0);
            if let Some((replicas, message)) = self.autoscaled(&owner) {
                self.note(message);
                change = replicas - owner.scale()?.unwrap_or(0);
                owner = self.set_replicas(&owner, replicas)?;
            }
            if owner.workload_kind() == WorkloadKind::CloneSet && has_controller_model(&owner) {
                self.revise(&owner)?;
                self.date_ready_pods(&owner)?;
            } else if owner.workload_kind() == WorkloadKind::Deployment || change != 0 {
                let (lowest, change) = self.pass_down(owner, change)?;
                scaled.extend((change != 0).then(|| lowest.title()));
            }
        }
        self.reconcile(None)?;
        for (owner, count) in self.unsettled_workloads()? {
            let is_manifest = owner.metadata.uid.is_empty();
            // In a dump, a ReplicaSet that still lacks pods is unable to make them, as under a quota.
            let is_held = !is_manifest && owner.metadata.controller().is_some() && !scaled.contains(&owner.title());
            // Pods that the workload reports and the input lacks are not made up.
            if is_held || reported_replicas(&owner)? > count || has_rollout_extras(&owner, count)? {
                continue;
            }
            self.converge(&owner)?;
            while is_manifest && self.start_created()? > 0 && owner.workload_kind().is_stateful() {
                self.converge(&owner)?;
            }
        }
        Ok(())
    }

    /// Changes a workload, a budget or an autoscaler by a JSON merge patch.
    pub(super) fn patch(&mut self, namespace: &str, target: &Reference, patch: &Value) -> Lookup<()> {
        let change = |object: &mut Value| merge(object, patch);
        let find = |all: &[Object<'a>]| all.iter().find(|object| target.names(object)).cloned();
        let autoscalers = self.cluster.autoscalers.as_ref().map_or(&[][..], |all| all.within(Some(namespace)));
        let (budget, autoscaler) = (find(self.cluster.budgets(Some(namespace))?), find(autoscalers));
        self.note(format!("{target} is patched with {patch}"));
        if let Some(budget) = budget {
            return Ok(rewrite(self.texts, &mut self.cluster.budgets, &budget, change)?);
        } else if let Some(autoscaler) = autoscaler {
            rewrite(self.texts, &mut self.cluster.autoscalers, &autoscaler, change)?;
            let is_its =
                |owner: &&Owner<'_>| Autoscaler::of(owner, &self.cluster).is_some_and(|a| target.names(a.object));
            let owner = self.cluster.workloads(Some(namespace))?.iter().find(is_its);
            let wanted = owner.and_then(|owner| Some((owner.clone(), self.autoscaled(owner)?.0)));
            return wanted.map_or(Ok(()), |(owner, replicas)| self.scale(&owner, replicas));
        }
        let owner = self.cluster.known_owner(namespace, &target.api_version, &target.kind, &target.name).cloned();
        let owner = owner.ok_or_else(|| Error::at("action.object", format!("there is no {target} to patch")))?;
        rewrite(self.texts, &mut self.cluster.owners, &owner, change)?;
        if owner.workload_kind() == WorkloadKind::CloneSet {
            self.revise(&self.current(&owner))?;
        }
        let patched = self.current(&owner);
        match owner.scale()?.zip(patched.scale()?).filter(|(before, after)| before != after) {
            Some((before, after)) => self.follow(&patched, after - before),
            None => Ok(()),
        }
    }
}
