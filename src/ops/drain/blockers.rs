//! Why the pods that a replay leaves cannot go, and the smallest fix.

use super::budgets::{BudgetId, Counted, Obstacle};
use super::candidates::Fate;
use super::edits::Edit;
use super::model::{Model, Mover};
use super::no_replacement::unreplaced;
use super::operators;
use super::plan::{BlockReason, Blocker};
use super::replay::Replay;
use super::shortage::Shortage;
use super::shortfall::Shortfall;
use super::surgeable::Surge;
use super::surges;
use super::treatment::controller_kind;
use super::workloads::{JobSpec, Workload};
use crate::context::{Autoscaler, Cluster, Lookup};
use crate::model::{Object, Owner, Pod, Reference, Settings, WorkloadKind, some_of};
use crate::rules::budget::Remedy;
use crate::rules::budget::pdb::{PdbState, overlap_message};
use crate::rules::budget::pdb_deletion::guards_deletions;
use crate::rules::scheduling::Id;

/// `stuck` are the pods that the obstacle holds, and `short` those that its budget has lost.
pub(super) fn explain<'p>(
    replay: &mut Replay<'_, 'p, '_>,
    obstacle: Obstacle,
    stuck: &[Mover<'p>],
    short: &[&(Mover<'p>, Shortfall<'p>)],
) -> Lookup<Option<Blocker>> {
    let (model, budgets) = (&mut *replay.model, &replay.evictions.budgets);
    // Of the workloads that must give up a pod, the smallest is the first to be left with none. A Job's pods end anyway.
    let rank = |mover: &&Mover<'_>| (running_job(mover.candidate.pod).is_some(), mover.candidate.workload.ready);
    let Some(first) = stuck.iter().min_by_key(rank) else { return Ok(None) };
    let mut blocker = match obstacle {
        Obstacle::Tool(refusal) => refusal.blocker(),
        Obstacle::SeveralBudgets(..) => {
            let titles = first.candidate.coverage.pdbs.iter().filter_map(|id| Some(budgets.get(*id)?.object().title()));
            let fix = "keep only one of them on these pods".into();
            Blocker::new(BlockReason::SeveralBudgets, overlap_message(titles), fix)
        }
        Obstacle::NoSlot(id) | Obstacle::OtherZone(id) => {
            let Some(budget) = budgets.get(id) else { return Ok(None) };
            // Explaining reads all of the budget's pods, and many nodes may be held in the same way.
            let key = (short.is_empty() && obstacle == Obstacle::NoSlot(id))
                .then(|| (id, first.workload(), budget.arithmetic()));
            let mut blocker = match key.as_ref().and_then(|key| model.explained.get(key)) {
                Some(known) => known.clone(),
                None => by_budget(model, (id, budget), obstacle, first, short)?,
            };
            model.explained.extend(key.map(|key| (key, blocker.clone())));
            if blocker.reason == BlockReason::BudgetNeverAllows {
                add_room_to_fix(&mut blocker, first, model)?;
            }
            if blocker.reason != BlockReason::InputIncomplete {
                operators::defer(&mut blocker, budget.object(), first, model)?;
            }
            if guards_deletions(budget.object(), &Settings::default()) {
                blocker.message.push_str("; it also guards deletions, so --disable-eviction is no way around it");
            }
            Blocker { budget: Some(budget.object().title()), ..blocker }
        }
    };
    blocker.pods = stuck.iter().map(Mover::listed).collect();
    Ok(Some(blocker))
}

fn by_budget<'p>(
    model: &mut Model<'p, '_>,
    (id, budget): (BudgetId, &Counted<'p>),
    obstacle: Obstacle,
    stuck: &Mover<'p>,
    short: &[&(Mover<'p>, Shortfall<'p>)],
) -> Lookup<Blocker> {
    let cluster = model.cluster;
    let shortage = match Shortage::of(budget, &stuck.candidate.workload, cluster) {
        Ok(shortage) => shortage,
        Err(state) => return unscaled(state, stuck, cluster),
    };
    if let Some((mover, shortfall)) = short.iter().find(|(_, why)| matches!(why, Shortfall::NoNodeBeside(..))) {
        let context = |cause| format!("{} has no slot until a replacement is ready: {cause}", shortage.title);
        return unreplaced(model, mover, shortfall, context);
    } else if stuck.candidate.pod.surge_started().is_some() {
        let message = format!("{} has no slot until the replacement that was started is ready", shortage.title);
        return Ok(Blocker::new(BlockReason::PodsUnavailable, message, "wait for that".into()));
    }
    let lost: Vec<_> = short.iter().filter(|(_, shortfall)| shortfall.is_lasting()).collect();
    let can_recover = shortage.at_best - lost.len() as i64 > shortage.desired;
    let is_other_zone = obstacle == Obstacle::OtherZone(id);
    let doubted = lost.iter().find(|(_, shortfall)| matches!(shortfall, Shortfall::NoNode(_, Some(_))));
    if let Some((mover, shortfall)) = doubted.or(lost.first())
        && (is_other_zone || (!can_recover && shortage.at_best > shortage.desired))
    {
        let context = |cause| format!("{} runs out of slots: {cause}, so {}", shortage.title, shortage.numbers);
        return unreplaced(model, mover, shortfall, context);
    }
    if let (Counted::Pub(state), true) = (budget, is_other_zone) {
        let message =
            format!("{} {}", shortage.title, state.zone_obstacle(&model.counted_as(stuck).0).unwrap_or_default());
        let fix = "wait until the pods that are down are ready, or drain their zone first".into();
        return Ok(Blocker::new(BlockReason::OtherZone, message, fix));
    }
    // With every pod up, a surge would give it one more than that.
    let can_surge = matches!(stuck.candidate.surge, Surge::Possible(_)) && shortage.at_best == shortage.desired;
    if let Some((mover, shortfall)) = lost.first().filter(|_| can_surge) {
        let context = |cause| format!("{} runs out of slots: {cause}, so {}", shortage.title, shortage.numbers);
        return unreplaced(model, mover, shortfall, context);
    } else if !(can_recover || (can_surge && shortage.available < shortage.desired)) {
        if let Some(job) = running_job(stuck.candidate.pod) {
            return Ok(job_running(&shortage.title, &shortage.numbers, &job));
        }
        let mut blocker = never_allows(&shortage, budget.object(), &stuck.candidate.workload, cluster);
        if let Some(offer) = surges::offer(budget, stuck, model)? {
            blocker.fix = format!("{offer}; or {}", blocker.fix);
            blocker.edits.insert(0, Edit::surge(budget.object()));
        } else if let Surge::Impossible(obstacle) = &stuck.candidate.surge {
            blocker.message += &format!("; no replacement can be started first: {}", obstacle.why);
            if obstacle.is_unknown {
                blocker.set_reason(BlockReason::InputIncomplete);
            }
        }
        return Ok(blocker);
    }
    let Some((mover, shortfall)) = short.iter().find(|(_, shortfall)| !shortfall.is_lasting()) else {
        return Ok(unavailable(&shortage));
    };
    let (cause, _) = shortfall.explain(mover, &mut model.scheduler)?;
    let fix = match shortfall {
        Shortfall::BehindPod(first) => format!("make {first} ready, or wait for that"),
        Shortfall::Failing(_) => format!("repair {} first", mover.candidate.workload.name),
        _ => "let the old pods go first".into(),
    };
    let message = format!("{} runs out of slots: {cause}, so {}", shortage.title, shortage.numbers);
    Ok(Blocker::new(BlockReason::PodsUnavailable, message, fix))
}

/// The Job that runs the pod, if one does and the pod has not ended.
fn running_job(pod: &Pod<'_>) -> Option<Reference> {
    let is_running = controller_kind(pod) == Some(WorkloadKind::Job) && !pod.is_finished();
    pod.metadata.controller().filter(|_| is_running).map(|job| job.reference())
}

fn job_running(title: &str, numbers: &str, job: &Reference) -> Blocker {
    let message = format!("{title} allows no eviction while {job} runs: {numbers}");
    Blocker::new(
        BlockReason::JobRunning,
        message,
        format!("wait for {job} to end, or leave its pods out of the budget"),
    )
}

/// The API server lets a Job's pods go once they have ended. They go on spoiling the count until they are deleted.
fn unscaled(state: &PdbState<'_>, stuck: &Mover<'_>, cluster: &Cluster<'_>) -> Lookup<Blocker> {
    let (title, numbers) = (state.budget.object.title(), state.arithmetic());
    let culprit = state.unscalable.filter(|pod| controller_kind(pod) == Some(WorkloadKind::Job));
    let culprit = culprit.and_then(|pod| pod.metadata.controller()).map(|job| job.reference());
    let Some(job) = culprit else {
        let fix = match (&state.budget.limit, state.pods.iter().filter(|pod| pod.is_active()).count()) {
            (None, ..=1) => "run 2 pods and set minAvailable to 1".into(),
            (None, pods) => format!("set minAvailable to {}", pods - 1),
            (_, ..=1) => "run 2 pods and replace its limit with minAvailable: 1, which needs no scale".into(),
            (_, pods) => format!("replace its limit with minAvailable: {}, which needs no scale", pods - 1),
        };
        return Ok(Blocker::new(BlockReason::ScaleUnknown, format!("{title} allows no eviction: {numbers}"), fix));
    };
    let object = cluster.owner(state.budget.object.namespace(), &job)?;
    let spec = object.map(Owner::spec_view::<JobSpec<'_>>).transpose()?.unwrap_or_default();
    if spec.ttl_seconds_after_finished.is_some() || running_job(stuck.candidate.pod).is_some() {
        return Ok(job_running(&title, &numbers, &job));
    }
    let message = format!("{title} allows no eviction while it selects pods of {job}, even finished ones: {numbers}");
    Ok(Blocker::new(BlockReason::ScaleUnknown, message, format!("leave the pods of {job} out of its selector")))
}

fn unavailable(Shortage { title, numbers, down, pods, .. }: &Shortage<'_>) -> Blocker {
    let (cause, fix) = match some_of(down.iter().copied()) {
        none if none.is_empty() => {
            ("pods are missing".into(), "wait for the missing pods to be created and turn ready".into())
        }
        names => (format!("down now: {names}"), format!("make {names} ready, or wait for that")),
    };
    // A Job's pods often share a service's labels by mistake.
    let job = pods
        .iter()
        .filter(|pod| !pod.is_ready())
        .find_map(|pod| Some(format!("; {} runs {}", running_job(pod)?, pod.name())))
        .unwrap_or_default();
    Blocker::new(BlockReason::PodsUnavailable, format!("{title} has no slot: {numbers}; {cause}{job}"), fix)
}

fn never_allows(
    shortage: &Shortage<'_>,
    budget: &Object<'_>,
    workload: &Workload<'_>,
    cluster: &Cluster<'_>,
) -> Blocker {
    let Shortage { title, limit, numbers, at_best, .. } = shortage;
    let scaled = shortage.scale_of(workload).or(shortage.workloads.first().copied());
    let mut remedies = limit.remedies(*at_best, scaled.map(|(owner, scale)| (owner.reference().to_string(), scale)));
    let mut fix = Remedy::any_of(&remedies);
    if shortage.unselected > 0 {
        fix = format!("have it select all {} pods of {}, and leave one of them a slot", workload.active, workload.name);
        remedies.clear();
    } else if let Some(autoscaler) = scaled.and_then(|(owner, _)| Autoscaler::of(owner, cluster)) {
        let (name, [minimum, _]) = (autoscaler.object.reference(), Autoscaler::fields(autoscaler.object));
        fix = format!("{fix}; {name} sets the replicas, so scale by raising its {minimum}");
    }
    let edits = remedies.iter().filter_map(|remedy| Edit::of(remedy, budget, scaled, cluster)).collect();
    Blocker {
        edits,
        ..Blocker::new(BlockReason::BudgetNeverAllows, format!("{title} never has a slot: {numbers}"), fix)
    }
}

/// A slot is of no use unless the pod that it makes way for has a node.
fn add_room_to_fix(blocker: &mut Blocker, mover: &Mover<'_>, model: &mut Model<'_, '_>) -> Lookup<()> {
    if mover.candidate.fate == Fate::Replaced && !model.lacks_nodes {
        let template = model.scheduler.replacement(mover.id)?.template;
        if model.scheduler.some_nodes(template, mover.id.index(), 1)?.is_empty() {
            let refused = model.scheduler.fit(template)?.refused;
            blocker.fix = format!("add a node, since none accepts another such pod ({refused}); then {}", blocker.fix);
        }
    }
    Ok(())
}
