//! The first part of a pass: creating and deleting pods.

use super::batch::{Batch, NewPod};
use super::claims::require_claims;
use super::controller::Controller;
use super::deletion_order::for_deletion;
use super::quota::Quota;
use super::replica::{Replica, State};
use crate::Error;
use crate::context::{Lookup, both};
use crate::model::{Step, counted, some_of};

/// As many pods as the largest cluster that Kubernetes supports.
const MOST_CREATIONS: i64 = 150_000;

impl Controller<'_, '_> {
    pub(super) fn scale(&mut self, replicas: &[Replica<'_>], quota: &Quota, batch: &mut Batch) -> Lookup<()> {
        let doomed = replicas.iter().filter(|r| r.is_specified() || r.is_preparing_delete()).count();
        self.reprieve(replicas, doomed, batch);
        if batch.changes_pods() {
            return Ok(());
        }
        if quota.shortfall > 0 {
            return self.create(quota, batch);
        }
        let preparing: Vec<_> = replicas.iter().filter(|replica| replica.is_preparing_delete()).collect();
        self.delete(&preparing, batch)?;
        if batch.changes_pods() {
            return Ok(());
        }
        let specified = replicas.iter().filter(|replica| replica.is_specified() && !replica.is_preparing_delete());
        let mut chosen: Vec<_> = specified.collect();
        if !Self::affords(&chosen, quota) {
            let ranked = for_deletion(&replicas.iter().collect::<Vec<_>>(), self.set, self.cluster);
            let (ranked, ()) = both(ranked, require_claims(self.set, self.cluster))?;
            chosen =
                ranked.iter().map(|r| r.replica).filter(|r| r.is_specified() && !r.is_preparing_delete()).collect();
        } else if doomed == 0 && quota.excess > 0 {
            chosen = both(self.surplus(replicas, quota), require_claims(self.set, self.cluster))?.0;
        }
        self.delete_within_limit(chosen, quota, batch)
    }

    /// Whether the order of these deletions makes no difference to the limit.
    fn affords(chosen: &[&Replica<'_>], quota: &Quota) -> bool {
        quota.ready_deletions == 0 || chosen.iter().filter(|r| r.is_ready()).count() as i64 <= quota.ready_deletions
    }

    /// Takes back deletions that a scale-up has made pointless, unless the pods were already taken out of service.
    fn reprieve(&self, replicas: &[Replica<'_>], doomed: usize, batch: &mut Batch) {
        let mut hooks = self.set.hooks.iter().flat_map(|hooks| [&hooks.pre_delete, &hooks.in_place_update]).flatten();
        if hooks.any(|hook| hook.mark_pod_not_ready) {
            return;
        }
        let lacking = usize::try_from(self.set.replicas - (replicas.len() - doomed) as i64).unwrap_or(0);
        let spared = replicas.iter().filter(|replica| replica.is_preparing_delete() && !replica.is_specified());
        spared.take(lacking).for_each(|replica| batch.transition(replica, State::PreparingNormal));
    }

    fn create(&mut self, quota: &Quota, batch: &mut Batch) -> Lookup<()> {
        let mut count = quota.shortfall;
        if let Some(limit) = self.set.scale_max_unavailable.filter(|limit| limit - quota.unavailable < count) {
            count = (limit - quota.unavailable).max(0);
            let (waiting, unavailable) = (counted(quota.shortfall - count, "more pod"), quota.unavailable + count);
            let message = format!(
                "scaleStrategy.maxUnavailable is {limit} and {unavailable} are unavailable, which holds {waiting}"
            );
            let numbers = [("limit", limit), ("unavailable", unavailable), ("waiting", quota.shortfall - count)];
            batch.holds.push(Step::new("scaleMaxUnavailable", message).with_numbers(&numbers));
        }
        if count > MOST_CREATIONS {
            return Err(
                Error::at("cloneSet.spec.replicas", format!("a step creates at most {MOST_CREATIONS} pods")).into()
            );
        }
        if count > 0 {
            require_claims(self.set, self.cluster)?;
        }
        for (id, position) in self.instances.draw(count as usize, self.set).into_iter().zip(0..) {
            let is_old = position < quota.shortfall_of_old;
            let revision = if is_old { &self.revisions.current_revision } else { &self.revisions.update_revision };
            batch.create_claims.extend(self.instances.provide(&id, self.set));
            let name = format!("{}-{id}", self.set.metadata.name);
            batch.create.push(NewPod { name, instance_id: id, revision: revision.clone() });
        }
        Ok(())
    }

    /// The pods beyond `replicas`: those of old revisions beyond the partition, and then updated ones.
    fn surplus<'r>(&self, replicas: &'r [Replica<'r>], quota: &Quota) -> Lookup<Vec<&'r Replica<'r>>>
    where
        Self: 'r,
    {
        let (new, old): (Vec<_>, Vec<_>) = replicas.iter().partition(|replica| replica.revision == self.update_hash());
        let of_old = quota.excess_of_old.min(quota.excess);
        let mut chosen = Vec::new();
        for (group, count) in [(old, of_old), (new, quota.excess - of_old)].into_iter().filter(|(_, count)| *count > 0)
        {
            let ranked = for_deletion(&group, self.set, self.cluster)?;
            chosen.extend(ranked.iter().take(count as usize).map(|ranked| ranked.replica));
        }
        Ok(chosen)
    }

    fn delete_within_limit(&mut self, mut chosen: Vec<&Replica<'_>>, quota: &Quota, batch: &mut Batch) -> Lookup<()> {
        let (mut left, mut waiting) = (quota.ready_deletions, Vec::new());
        chosen.retain(|replica| {
            left -= i64::from(replica.is_ready());
            let waits = replica.is_ready() && left < 0;
            waiting.extend(waits.then(|| replica.name.to_string()));
            !waits
        });
        if !waiting.is_empty() {
            let (limit, unavailable) = (self.set.max_unavailable, quota.allowance - quota.ready_deletions);
            let numbers = [("limit", limit), ("unavailable", unavailable), ("waiting", waiting.len() as i64)];
            let message = format!(
                "maxUnavailable is {limit} and {unavailable} are unavailable, which holds the deletion of {}",
                some_of(waiting)
            );
            batch.holds.push(Step::new("maxUnavailable", message).with_numbers(&numbers));
        }
        self.delete(&chosen, batch)
    }

    fn delete(&mut self, chosen: &[&Replica<'_>], batch: &mut Batch) -> Lookup<()> {
        let mut held = Vec::new();
        for replica in chosen {
            if !replica.pre_delete.any {
                require_claims(self.set, self.cluster)?;
                batch.delete.push(replica.name.to_string());
                batch.delete_claims.extend(self.instances.retire(&replica.instance_id));
            } else if replica.is_preparing_delete() {
                held.push(replica.name.as_str());
            } else {
                batch.transition(replica, State::PreparingDelete);
            }
        }
        batch.holds.extend(hook_hold("preDelete", &held));
        Ok(())
    }
}

pub(super) fn hook_hold(hook: &str, pods: &[&str]) -> Option<Step> {
    let step = || Step::new("hook", format!("the {hook} hook holds {}", some_of(pods.iter().copied())));
    (!pods.is_empty()).then(|| step().with_numbers(&[("waiting", pods.len() as i64)]))
}
