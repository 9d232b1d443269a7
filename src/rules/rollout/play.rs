//! Plays a rollout's passes to the end.

use super::batch::{Batch, How};
use super::controller::Controller;
use super::replica::{Hooked, Replica, State};
use crate::context::Lookup;
use crate::model::{Condition, Conditions, Metadata, Owner, Phase, Pod, PodStatus, Sort, Time, counted, short_hash};
use serde::Serialize;
use std::cmp::Reverse;

/// The limit on a play's work, counted as one for each pod in each pass. Reaching it takes a few seconds.
const MOST_LOOKS: usize = 30_000_000;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Play {
    pub outcome: Outcome,
    pub message: String,
    /// The passes that change something, in order.
    pub batches: Vec<Batch>,
    /// The limits that bind at the end.
    pub holds: Vec<crate::model::Step>,
    pub assumptions: Vec<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "RolloutOutcome"))]
pub enum Outcome {
    /// The CloneSet is as its spec asks, partition included.
    Complete,
    Stuck,
    /// It was still moving when the limit on its length was reached.
    Unfinished,
}

/// What every new or updated pod is taken to be: the template, running and ready.
fn healthy_pod<'a>(clone_set: &Owner<'a>, template: &Metadata<'a>) -> Pod<'a> {
    let namespace = clone_set.metadata.namespace.clone();
    let owner_references = crate::model::Controller(Some(clone_set.as_controller().into())).into();
    let ready = Condition { kind: "Ready".into(), status: "True".into(), ..Condition::default() };
    let status = PodStatus {
        phase: Phase::Running,
        conditions: Conditions::from(std::sync::Arc::<[_]>::from([ready])).into(),
        ..PodStatus::default()
    };
    Pod { metadata: Metadata { namespace, owner_references, ..template.clone() }, status, text: "{}", ..Pod::default() }
}

pub(super) fn play(
    mut controller: Controller<'_, '_>,
    clone_set: &Owner<'_>,
    replicas: Vec<Replica<'_>>,
) -> Lookup<Play> {
    let healthy = healthy_pod(clone_set, &controller.set.template);
    let revisions = controller.revisions;
    let mut replicas: Vec<Replica<'_>> = replicas;
    let mut model = Replica::of(&healthy, controller.set, Time::default())?;
    (model.is_ready_long_enough, model.rank.is_assigned, model.state) = (true, true, State::Normal);
    // Budgets matter only to updates, so a rollout that only scales does not ask for them.
    let needs_budgets =
        controller.set.updates_by_itself() && replicas.iter().any(|r| r.revision != controller.update_hash());

    let (mut batches, mut looks) = (Vec::new(), 0);
    let mut batch = controller.pass(&replicas)?;
    loop {
        let mut changes = Vec::new();
        // Later than any real time, and later with each pass.
        let since = Some(Reverse(Time(i64::MAX / 2 + batches.len() as i64)));
        (model.rank.ready_since, model.rank.created) = (since, since);
        apply(&batch, &mut replicas, &model, [&revisions.current_revision, &revisions.update_revision], &mut changes);
        let has_moved = replicas.iter_mut().fold(batch.changes_pods(), |moved, replica| let_time_pass(replica) | moved);
        if needs_budgets {
            changes.into_iter().try_for_each(|(pod, change)| controller.budgets.count(pod, change))?;
        }
        let was_reserved = controller.budgets.settle()?;
        looks += replicas.len() + 100;
        if batch.changes_pods() || !batch.delete_claims.is_empty() {
            batches.push(batch);
        } else if !has_moved && !was_reserved {
            return Ok(conclude(batches, Some(batch)));
        }
        if looks > MOST_LOOKS {
            return Ok(conclude(batches, None));
        }
        batch = controller.pass(&replicas)?;
    }
}

fn apply<'a>(
    batch: &Batch,
    replicas: &mut Vec<Replica<'a>>,
    model: &Replica<'a>,
    [current, update]: [&'a str; 2],
    changes: &mut Vec<(&'a Pod<'a>, i32)>,
) {
    fn named<'r, 'a>(replicas: &'r mut [Replica<'a>], name: &str) -> Option<&'r mut Replica<'a>> {
        let index = replicas.binary_search_by(|replica| replica.name.as_str().cmp(name)).ok()?;
        replicas.get_mut(index)
    }
    for transition in &batch.lifecycle {
        named(replicas, &transition.name).into_iter().for_each(|replica| replica.state = transition.state);
    }
    for pod in &batch.update {
        let Some(replica) = named(replicas, &pod.name) else { continue };
        if pod.how == How::Recreate {
            replica.is_marked = true;
            continue;
        }
        changes.extend([(replica.pod, -1), (model.pod, 1)]);
        (replica.pod, replica.revision, replica.rank) = (model.pod, short_hash(update), model.rank);
        (replica.state, replica.is_serving, replica.is_ready_long_enough) = (State::Normal, true, true);
        replica.is_in_grace_period = false;
    }
    replicas.retain(|replica| {
        let is_deleted = batch.delete.binary_search_by(|name| name.as_str().cmp(&replica.name)).is_ok();
        changes.extend(is_deleted.then_some((replica.pod, -1)));
        !is_deleted
    });
    for pod in &batch.create {
        let revision = short_hash(if pod.revision == update { update } else { current });
        replicas.push(Replica {
            name: pod.name.clone().into(),
            instance_id: pod.instance_id.clone().into(),
            revision,
            ..model.clone()
        });
        changes.push((model.pod, 1));
    }
    replicas.arrange_by(|a, b| a.name.cmp(&b.name));
}

/// Hooks are answered, and waits run out. True if that changed anything.
fn let_time_pass(replica: &mut Replica<'_>) -> bool {
    const CARRIED: Hooked = Hooked { any: true, all: true };
    let summary = |r: &Replica<'_>| {
        (
            r.pre_delete.any,
            r.in_place_update.any,
            r.in_place_update.all,
            r.pre_normal.all,
            r.is_mid_update,
            r.is_available(),
            r.is_in_grace_period,
        )
    };
    let before = summary(replica);
    match replica.state {
        State::PreparingDelete => replica.pre_delete = Hooked::default(),
        State::PreparingUpdate => replica.in_place_update = Hooked::default(),
        State::Updated => replica.in_place_update = CARRIED,
        State::PreparingNormal => replica.pre_normal = CARRIED,
        State::Updating => (replica.is_mid_update, replica.is_serving) = (false, true),
        State::Normal | State::Unknown => {}
    }
    (replica.is_ready_long_enough, replica.is_in_grace_period) = (true, false);
    before != summary(replica)
}

/// `last` is the pass that changed nothing, if the play got that far.
fn conclude(batches: Vec<Batch>, last: Option<Batch>) -> Play {
    let steps = counted(batches.len(), "step");
    let (outcome, message) = match &last {
        None => (Outcome::Unfinished, format!("the rollout is still moving after {steps}, where the play stops")),
        Some(last) if !last.is_stuck() => (Outcome::Complete, format!("the rollout completes in {steps}")),
        Some(last) => (Outcome::Stuck, format!("the rollout is stuck after {steps}; {}", last.message)),
    };
    let assumptions = vec![
        "new and updated pods turn ready before the next step; other unready pods stay so",
        "lifecycle hooks are answered before the next step",
        "deletions are admitted",
    ];
    Play { outcome, message, batches, holds: last.map(|last| last.holds).unwrap_or_default(), assumptions }
}
