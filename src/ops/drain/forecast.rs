//! Replays one drain many times. What happens in every replay is certain, and what happens in some is not.

use super::blockers;
use super::budgets::Obstacle;
use super::model::{Afterwards, Drain, Model, Mover};
use super::no_replacement::unreplaced;
use super::options::DrainTool;
use super::placement::PLACEMENT_WORK;
use super::plan::{BlockReason, Blocker, Downtime, DrainOutcome, DrainedWorkload, Stranded};
use super::replay::Replay;
use super::shortfall::Shortfall;
use super::workloads::workload_of;
use crate::context::Lookup;
use crate::model::counted;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

const MOST_REPLAYS: u64 = 360;
/// Where pods have few nodes to choose from, this many are played whatever they cost: one for each outlook, and one more.
const LEAST_REPLAYS_IF_TIGHT: u64 = 4;

/// Something that goes wrong in a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    /// With whether its budget has lost pods for good.
    Stuck(Obstacle, bool),
    /// The cluster autoscaler keeps the node, since a pod of this workload has nowhere to go.
    Kept(usize),
    /// This workload ends with fewer pods.
    Short(usize),
}

pub(super) struct Finding<T> {
    /// As the first replay with it had it.
    pub first: T,
    pub replays: u64,
    /// Whether a replacement found no node, so that more nodes might help.
    pub lacks_room: bool,
}

pub(super) struct Evicted<'p> {
    pub mover: Mover<'p>,
    /// Its replacement was started first.
    pub surges: bool,
}

#[derive(Default)]
pub(super) struct Forecast<'p> {
    pub replays: u64,
    pub blockers: BTreeMap<Trouble, Finding<Blocker>>,
    /// Each message lacks its beginning, which depends on whether it is certain.
    pub stranded: BTreeMap<Trouble, Finding<Stranded>>,
    /// The workloads whose pods may be preempted, each with the pod that would do it.
    preempted: BTreeMap<DrainedWorkload, &'p str>,
    pub downtime: BTreeMap<usize, Downtime>,
    /// The best outcome of any replay.
    best: Option<DrainOutcome>,
    /// The evictions and the duration of the first replay.
    pub waves: Vec<Vec<Evicted<'p>>>,
    pub seconds: u64,
}

impl<'p> Forecast<'p> {
    /// Plays as many replays as `allowance` pays for, in nodes tried. It stops early once `is_settled`.
    pub fn of(
        model: &mut Model<'p, '_>,
        drain: &Drain<'p>,
        allowance: usize,
        is_settled: &dyn Fn(&Self) -> bool,
    ) -> Lookup<Self> {
        let (mut forecast, mut work, mut is_tight) = (Self::default(), 0, false);
        let start = model.scheduler.checkpoint();
        loop {
            let mut replay = Replay::play(model, drain, forecast.replays, Rc::default())?;
            forecast.record(&mut replay)?;
            let cost = replay.placement.work.max(PLACEMENT_WORK * drain.movers.len());
            let is_always_the_same = replay.placement.work == 0 && drain.movers.len() < 2;
            (work, is_tight) = (work + cost, is_tight || replay.placement.is_tight);
            model.scheduler.rollback(start);
            let is_paid_for = work + cost <= allowance || (is_tight && forecast.replays < LEAST_REPLAYS_IF_TIGHT);
            if !is_paid_for || is_always_the_same || forecast.replays == MOST_REPLAYS || is_settled(&forecast) {
                return Ok(forecast);
            }
        }
    }

    pub fn record(&mut self, replay: &mut Replay<'_, 'p, '_>) -> Lookup<()> {
        let short = replay.shortfalls();
        let outcome = self.record_blockers(replay, &short)?.max(self.record_stranded(replay, &short)?);
        self.best = Some(self.best.map_or(outcome, |best| best.min(outcome)));
        self.record_downtime(replay);
        if self.replays == 0 {
            for (mover, progress) in replay.pods().filter(|(_, progress)| progress.wave > 0) {
                self.waves.resize_with(self.waves.len().max(progress.wave), Vec::new);
                self.waves
                    .get_mut(progress.wave - 1)
                    .into_iter()
                    .for_each(|wave| wave.push(Evicted { mover: *mover, surges: progress.is_surged }));
                self.seconds = self.seconds.max(progress.evicted_at + mover.candidate.treatment.grace_seconds);
            }
        }
        self.replays += 1;
        Ok(())
    }

    fn record_blockers(
        &mut self,
        replay: &mut Replay<'_, 'p, '_>,
        short: &[(Mover<'p>, Shortfall<'p>)],
    ) -> Lookup<DrainOutcome> {
        let mut stuck = BTreeMap::<Obstacle, Vec<Mover<'p>>>::new();
        for mover in replay.not_evicted().collect::<Vec<_>>() {
            if let Err(obstacle) = replay.evictions.evict(replay.model, mover) {
                stuck.entry(obstacle).or_default().push(*mover);
            }
        }
        let mut short_by_budget = BTreeMap::<_, Vec<_>>::new();
        for entry in short.iter().filter(|_| !stuck.is_empty()) {
            entry.0.candidate.coverage.all().for_each(|id| short_by_budget.entry(id).or_default().push(entry));
        }
        let mut worst = DrainOutcome::Finishes;
        for (obstacle, movers) in stuck {
            let short = obstacle.budget().and_then(|id| short_by_budget.get(&id)).map_or(&[][..], Vec::as_slice);
            let trouble = Trouble::Stuck(obstacle, short.iter().any(|(_, shortfall)| shortfall.is_lasting()));
            if !self.blockers.contains_key(&trouble)
                && let Some(first) = blockers::explain(replay, obstacle, &movers, short)?
            {
                let lacks_room = short.iter().any(|(_, why)| why.pending().is_some());
                self.blockers.insert(trouble, Finding { first, replays: 0, lacks_room });
            }
            worst = worst.max(self.count_blocker(trouble));
        }
        Ok(worst)
    }

    fn count_blocker(&mut self, trouble: Trouble) -> DrainOutcome {
        self.blockers.get_mut(&trouble).map_or(DrainOutcome::Finishes, |finding| {
            finding.replays += 1;
            finding.first.outcome
        })
    }

    fn record_stranded(
        &mut self,
        replay: &mut Replay<'_, 'p, '_>,
        short: &[(Mover<'p>, Shortfall<'p>)],
    ) -> Lookup<DrainOutcome> {
        let mut by_workload = BTreeMap::<usize, Vec<_>>::new();
        // A pod that was pending or failing already is no loss, nor is one that stays.
        let is_loss = |why: &Shortfall<'_>| !matches!(why, Shortfall::Failing(_) | Shortfall::NoNodeBeside(..));
        for entry in short.iter().filter(|(mover, why)| !mover.node.is_empty() && is_loss(why)) {
            by_workload.entry(entry.0.workload()).or_default().push(entry);
        }
        let (model, mut worst) = (&mut *replay.model, DrainOutcome::Finishes);
        for (id, entries) in by_workload {
            let Some((mover, shortfall)) = entries.first() else { continue };
            let lacks_room = matches!(shortfall, Shortfall::NoNode(..));
            if let Entry::Vacant(entry) = self.stranded.entry(Trouble::Short(id)) {
                let (cause, _) = shortfall.explain(mover, &mut model.scheduler)?;
                let (workload, certain) = (mover.candidate.workload.name.clone(), shortfall.is_lasting());
                let until = if lacks_room && replay.drain.afterwards == Afterwards::Back {
                    " until the node is back"
                } else {
                    ""
                };
                let message = format!("{} short{until}: {cause}", counted(entries.len(), "pod"));
                let first = Stranded { workload, certain, message };
                entry.insert(Finding { first, replays: 0, lacks_room });
                if let Shortfall::NoNode(_, Some(doubt)) = shortfall {
                    for victim in doubt.victims.iter().filter_map(|victim| model.scheduler.object(*victim)) {
                        self.preempted.entry(workload_of(victim, model.cluster)).or_insert(mover.candidate.pod.name());
                    }
                }
            }
            self.stranded.entry(Trouble::Short(id)).and_modify(|finding| finding.replays += 1);
            if lacks_room && model.options.tool == DrainTool::ClusterAutoscaler && !model.options.lost {
                if let Entry::Vacant(entry) = self.blockers.entry(Trouble::Kept(id)) {
                    let context = |cause| {
                        format!("the cluster autoscaler removes a node only if its pods fit elsewhere: {cause}")
                    };
                    let mut first = unreplaced(model, mover, shortfall, context)?;
                    first.pods = entries.iter().map(|(mover, _)| mover.listed()).collect();
                    entry.insert(Finding { first, replays: 0, lacks_room });
                }
                worst = worst.max(self.count_blocker(Trouble::Kept(id)));
            }
        }
        Ok(worst)
    }

    fn record_downtime(&mut self, replay: &Replay<'_, 'p, '_>) {
        for workload in replay.drain.movers.iter().map(|mover| &mover.candidate.workload) {
            let Some(&(at_end, most)) = replay.lacking.get(&workload.id) else { continue };
            if most == 0 || most < workload.ready || !workload.is_service() || self.downtime.contains_key(&workload.id)
            {
                continue;
            }
            let pods = if workload.ready == 1 {
                "its only ready pod".into()
            } else {
                format!("all of its {} ready pods", workload.ready)
            };
            let verb = if self.replays == 0 { "loses" } else { "may lose" };
            let until = match (at_end >= workload.ready, workload.start_seconds) {
                (true, _) => ", and gets none back".into(),
                (false, 0) => " until a replacement is ready".into(),
                (false, seconds) => format!(" until a replacement is ready; its pods took {seconds} s to start"),
            };
            let message = format!("{} {verb} {pods}{until}", workload.name);
            self.downtime.insert(workload.id, Downtime { workload: workload.name.clone(), message });
        }
    }

    pub fn troubles(&self) -> BTreeSet<Trouble> {
        self.blockers.keys().chain(self.stranded.keys()).copied().collect()
    }

    /// A blocker that only some replays meet turns on the scheduler. If every replay ends as badly, for one cause or
    /// another, the outcome is certain all the same.
    pub fn weigh_blockers(&mut self) {
        let is_always = |finding: &Finding<Blocker>| finding.replays == self.replays;
        let certain =
            self.blockers.values().filter(|f| is_always(f)).map(|f| f.first.outcome).max().unwrap_or_default();
        let best = self.best.unwrap_or_default();
        for Finding { first: blocker, .. } in self.blockers.values_mut().filter(|finding| !is_always(finding)) {
            if blocker.outcome == DrainOutcome::Depends {
                continue;
            }
            blocker.message = format!("for some orders of events and choices of nodes, {}", blocker.message);
            if blocker.outcome != best || best == certain {
                blocker.set_reason(BlockReason::SchedulerDecides);
            }
        }
    }

    /// A pod that is preempted takes a slot which a later wave needs.
    pub fn preemption_blocker(&self) -> Option<Blocker> {
        let later = self.waves.iter().skip(1).flatten().map(|evicted| &evicted.mover);
        let held: Vec<_> = later.filter(|mover| self.preempted.contains_key(&mover.candidate.workload.name)).collect();
        let (workload, pod) = self.preempted.get_key_value(&held.first()?.candidate.workload.name)?;
        let message = format!("the replacement of {pod} may preempt pods of {workload}, whose budget then has no slot");
        let blocker = Blocker::new(BlockReason::SchedulerDecides, message, format!("add a node that accepts {pod}"));
        Some(Blocker { pods: held.into_iter().map(Mover::listed).collect(), ..blocker })
    }

    pub fn into_lists(self) -> (Vec<Blocker>, Vec<Stranded>, Vec<Downtime>) {
        // A tool that objects to one pod evicts none.
        let may_not_start =
            self.blockers.keys().any(|t| matches!(t, Trouble::Stuck(Obstacle::Tool(_), _) | Trouble::Kept(_)));
        let mut stranded = BTreeMap::new();
        for (workload, pod) in self.preempted {
            let message = format!("{workload} may lose pods: the replacement of {pod} may preempt them");
            stranded.insert(workload.clone(), Stranded { workload, certain: false, message });
        }
        for Finding { first, replays, .. } in self.stranded.into_values() {
            let certain = first.certain && replays == self.replays && !may_not_start;
            let message =
                format!("{} {} {}", first.workload, if certain { "is left" } else { "may be left" }, first.message);
            stranded.insert(first.workload.clone(), Stranded { certain, message, ..first });
        }
        let blockers = self.blockers.into_values().map(|finding| finding.first).collect();
        (blockers, stranded.into_values().collect(), self.downtime.into_values().collect())
    }
}
