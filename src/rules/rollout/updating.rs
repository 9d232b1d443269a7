//! The rest of a pass: lifecycle transitions, and updates.

use super::batch::{Batch, How, PodUpdate};
use super::clone_set::Policy;
use super::controller::Controller;
use super::quota::Quota;
use super::replica::{Replica, State};
use super::scaling::hook_hold;
use super::update_order::for_update;
use crate::context::{Lookup, LookupError};
use crate::model::{Step, counted, some_of};

impl Controller<'_, '_> {
    pub(super) fn advance_lifecycles(&self, replicas: &[Replica<'_>], batch: &mut Batch) {
        let hooks = self.set.hooks.as_ref();
        let (mut before_normal, mut after_update) = (Vec::new(), Vec::new());
        for replica in replicas {
            let is_released = replica.in_place_update.all;
            let once_updated = if hooks.is_some() && !is_released { State::Updated } else { State::Normal };
            let next = match replica.state {
                State::PreparingNormal if hooks.is_some_and(|hooks| hooks.pre_normal.is_some()) => {
                    before_normal.extend((!replica.pre_normal.all).then_some(replica.name.as_str()));
                    replica.pre_normal.all.then_some(State::Normal)
                }
                State::PreparingNormal => replica.rank.is_assigned.then_some(State::Normal),
                State::PreparingUpdate if replica.revision == self.update_hash() => Some(once_updated),
                State::Updating if !replica.is_mid_update => Some(once_updated),
                State::Updated if is_released || hooks.is_none_or(|hooks| hooks.in_place_update.is_none()) => {
                    Some(State::Normal)
                }
                State::Updated => {
                    after_update.push(replica.name.as_str());
                    None
                }
                _ => None,
            };
            next.into_iter().for_each(|state| batch.transition(replica, state));
        }
        batch.holds.extend(
            hook_hold("preNormal", &before_normal).into_iter().chain(hook_hold("inPlaceUpdate", &after_update)),
        );
    }

    /// What keeps the old pods as they are, whatever their state.
    fn standstill(&self, old: usize, quota: &Quota) -> Option<Step> {
        let (partition, pods) = (self.set.partition, counted(old, "pod"));
        let (limit, message) = if self.set.policy == Policy::OnDelete {
            ("onDelete", format!("the OnDelete strategy leaves {pods} at an old revision until they are deleted"))
        } else if self.set.is_paused && quota.updates > 0 {
            ("paused", format!("the update is paused with {pods} at an old revision"))
        } else if quota.updates == 0 && old as i64 <= partition {
            ("partition", format!("the partition is {partition}, which keeps {pods} at an old revision"))
        } else {
            return None;
        };
        Some(Step::new(limit, message).with_numbers(&[("old", old as i64), ("partition", partition)]))
    }

    pub(super) fn update(&mut self, replicas: &[Replica<'_>], quota: &Quota, batch: &mut Batch) -> Lookup<()> {
        let hash = self.update_hash().to_owned();
        let old = || replicas.iter().filter(|replica| replica.revision != hash && !replica.is_preparing_delete());
        if let Some(hold) = self.standstill(old().count(), quota) {
            batch.holds.extend(old().next().map(|_| hold));
            return Ok(());
        }
        let waiting = old().filter(|replica| !replica.is_in_grace_period || replica.state == State::Updated);
        let out_of_service = || replicas.iter().filter(|replica| !replica.is_available());
        let mut unavailable = out_of_service().count() as i64;
        // Unavailable pods of the new revision stop everything, since it may be broken.
        let mut unproven = out_of_service().filter(|replica| replica.revision == hash).count() as i64;
        let (mut left, mut is_limited, mut refusal) = (quota.updates, false, None);
        let (mut hooked, mut immovable) = (Vec::new(), Vec::new());

        for replica in for_update(waiting, replicas, self.set).into_iter().map(|queued| queued.replica) {
            if left == 0 {
                break;
            }
            // A ready pod that must wait does not hold up an unready one behind it.
            if unproven >= quota.allowance || (replica.is_available() && unavailable >= quota.allowance) {
                is_limited = true;
                continue;
            }
            if replica.is_available() && refusal.is_some() && !self.budgets.tells_pods_apart() {
                continue;
            }
            let obstacle = self.obstacle(replica).map_err(|error| self.with_budgets(error))?;
            if let Some(obstacle) = obstacle.as_ref().filter(|_| self.set.policy == Policy::InPlaceOnly) {
                immovable.push(format!("{} ({obstacle})", replica.name));
                continue;
            }
            if let Some(hold) = self.budgets.charge(replica.pod)? {
                refusal.get_or_insert(hold);
                continue;
            }
            (left, unproven, unavailable) = (left - 1, unproven + 1, unavailable + i64::from(replica.is_available()));
            let how =
                if self.set.policy == Policy::Recreate || obstacle.is_some() { How::Recreate } else { How::InPlace };
            match (how, replica.state, replica.in_place_update.any) {
                (How::Recreate, ..) if replica.is_marked => {}
                (How::InPlace, State::Normal | State::PreparingNormal, true) | (How::InPlace, State::Updated, _) => {
                    batch.transition(replica, State::PreparingUpdate);
                }
                (How::InPlace, State::PreparingUpdate, true) => hooked.push(replica.name.as_str()),
                (How::InPlace, State::Unknown, _) => {
                    immovable.push(format!("{} (its lifecycle state is unknown)", replica.name))
                }
                _ => {
                    let (name, revision) = (replica.name.to_string(), self.revisions.update_revision.clone());
                    batch.update.push(PodUpdate { name, how, revision, why: obstacle });
                }
            }
        }

        batch.holds.extend(refusal.into_iter().chain(hook_hold("inPlaceUpdate", &hooked)));
        if !immovable.is_empty() {
            batch
                .holds
                .push(Step::new("inPlaceOnly", format!("these cannot be updated in place: {}", some_of(immovable))));
        }
        if is_limited {
            let (limit, down) = (self.set.max_unavailable, out_of_service().map(|replica| replica.name.as_str()));
            let names = Some(some_of(down)).filter(|names| !names.is_empty()).map(|names| format!(" ({names})"));
            let message = format!(
                "maxUnavailable is {limit}, with {} beyond replicas, and {unavailable} are unavailable{}, which holds {}",
                quota.allowance - limit,
                names.unwrap_or_default(),
                counted(left, "update"),
            );
            let numbers =
                [("limit", limit), ("surge", quota.allowance - limit), ("unavailable", unavailable), ("waiting", left)];
            batch.holds.push(Step::new("maxUnavailable", message).with_numbers(&numbers));
        }
        let in_grace: Vec<_> = old().filter(|replica| replica.is_in_grace_period).map(|r| r.name.as_str()).collect();
        if left > 0 && !in_grace.is_empty() {
            batch.holds.push(Step::new(
                "gracePeriod",
                format!("an earlier update of {} is in its grace period", some_of(in_grace)),
            ));
        }
        Ok(())
    }

    /// Why the pod cannot be updated in place, where the policy asks for that.
    fn obstacle(&mut self, replica: &Replica<'_>) -> Lookup<Option<String>> {
        if self.set.policy == Policy::Recreate {
            return Ok(None);
        }
        self.in_place.obstacle(
            replica.revision,
            &self.revisions.update_revision,
            &self.set.metadata.namespace,
            self.cluster,
        )
    }

    /// The budgets are needed next, so they are asked for in the same answer.
    fn with_budgets(&self, error: LookupError) -> LookupError {
        self.cluster.budgets(Some(&self.set.metadata.namespace)).err().into_iter().fold(error, LookupError::and)
    }
}
