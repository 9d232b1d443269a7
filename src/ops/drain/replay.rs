//! One possible drain, step by step: evictions, deletions, replacements and their scheduling.

use super::candidates::Fate;
use super::evictions::Evictions;
use super::model::{Afterwards, Drain, Model, Mover};
use super::placement::{Doubt, Placed, Placement};
use super::surges::Surges;
use super::variation::{Step, Variation};
use super::workloads::ordinal;
use crate::context::Lookup;
use crate::model::Sort;
use crate::rules::scheduling::{NodeId, PodId, Replacement};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

/// kubectl's pause before it tries a refused eviction again.
const RETRY_SECONDS: u64 = 5;

/// How far one pod has come.
#[derive(Default)]
pub(super) struct Progress {
    /// Counted from 1. It is 0 while the pod is not evicted.
    pub wave: usize,
    pub is_deleted: bool,
    /// Its replacement was started ahead of its eviction.
    pub is_surged: bool,
    /// Its replacement, once that is created, and what it is to the scheduler.
    pub replacement: Option<(PodId, Replacement)>,
    pub doubt: Option<Rc<Doubt>>,
    pub is_placed: bool,
    pub is_ready: bool,
    /// When it is evicted, and when its replacement is ready, in seconds from the start.
    pub evicted_at: u64,
    ready_at: u64,
}

/// A StatefulSet that creates its pods in order.
#[derive(Default)]
pub(super) struct Ordinals {
    /// The pods that are not ready, each with its position in the drain if it is there.
    pub down: BTreeMap<u32, Option<usize>>,
    /// When the last of them turned ready.
    ready_at: u64,
}

pub(super) struct Replay<'r, 'p, 'a> {
    pub model: &'r mut Model<'p, 'a>,
    pub drain: &'r Drain<'p>,
    pub variation: Variation,
    pub evictions: Evictions<'r, 'p>,
    pub placement: Placement,
    /// Beside `drain.movers`.
    pub progress: Vec<Progress>,
    pub ordinals: FxHashMap<usize, Ordinals>,
    /// For each workload, how many ready pods it lacks now, and the most that it has lacked.
    pub lacking: FxHashMap<usize, (i64, i64)>,
    /// By time, and then by the order in which they were planned.
    steps: BinaryHeap<Reverse<(u64, usize, Step, usize)>>,
    now: u64,
    planned: usize,
    waves: usize,
    pending: Vec<usize>,
    surges: Surges,
    /// When each budget last regained a slot, in seconds.
    regained_at: FxHashMap<usize, u64>,
    is_retry_planned: bool,
    is_reschedule_planned: bool,
}

impl<'r, 'p, 'a> Replay<'r, 'p, 'a> {
    /// Plays the drain until nothing more can happen. The scheduler is left as the drain leaves it.
    pub fn play(
        model: &'r mut Model<'p, 'a>,
        drain: &'r Drain<'p>,
        seed: u64,
        preferred: Rc<[NodeId]>,
    ) -> Lookup<Self> {
        let nodes = model.node_ids(drain);
        let mut replay = Self {
            evictions: Evictions::new(model, &drain.movers),
            model,
            drain,
            variation: Variation::new(seed),
            placement: Placement::default(),
            progress: drain.movers.iter().map(|_| Progress::default()).collect(),
            ordinals: FxHashMap::default(),
            lacking: FxHashMap::default(),
            steps: BinaryHeap::new(),
            now: 0,
            planned: 0,
            waves: 0,
            pending: Vec::new(),
            surges: Surges::default(),
            regained_at: FxHashMap::default(),
            is_retry_planned: false,
            is_reschedule_planned: false,
        };
        (replay.placement.preferred, replay.placement.starts) = (preferred, drain.movers.len() + 8);
        let (options, scheduler) = (replay.model.options, &mut replay.model.scheduler);
        nodes.iter().for_each(|node| if options.lost { scheduler.lose(*node) } else { scheduler.cordon(*node) });
        if !options.keeps_nodes() {
            replay.placement.closed.extend(&nodes);
        }
        for pods in replay.turns() {
            let evicted = replay.evictions.start(replay.model, &pods)?;
            replay.begin_wave(&evicted);
            for (index, mover) in pods.iter().filter_map(|index| Some((*index, drain.movers.get(*index)?))) {
                replay.surges.add(index, mover);
            }
            replay.start_surges()?;
            replay.settle()?;
        }
        if drain.afterwards == Afterwards::Deleted && replay.not_evicted().next().is_none() {
            nodes.iter().for_each(|node| replay.model.scheduler.lose(*node));
            replay.reschedule_all()?;
        }
        Ok(replay)
    }

    /// The nodes come back, as they do between batches, and take the pods that were waiting for them.
    pub fn uncordon(&mut self, nodes: &[NodeId]) -> Lookup<()> {
        nodes.iter().for_each(|node| self.model.scheduler.uncordon(*node));
        self.placement.closed.clear();
        self.reschedule_all()
    }

    pub fn pods(&self) -> impl Iterator<Item = (&'r Mover<'p>, &Progress)> {
        self.drain.movers.iter().zip(&self.progress)
    }

    pub fn not_evicted(&self) -> impl Iterator<Item = &'r Mover<'p>> {
        self.pods().filter(|(mover, progress)| progress.wave == 0 && !mover.node.is_empty()).map(|(mover, _)| mover)
    }

    /// The pods in the order in which their evictions arrive, in one list or in one for each node.
    fn turns(&mut self) -> Vec<Vec<usize>> {
        let mut order: Vec<(usize, &Mover<'_>)> = self.drain.movers.iter().enumerate().collect();
        self.variation.shuffle(&mut order);
        // It is worst if the pods that nothing replaces win the race for the slots.
        let (lost, others): (Vec<_>, Vec<_>) =
            order.iter().partition(|(_, m)| matches!(m.candidate.fate, Fate::Lost(_)));
        let is_node_by_node = self.variation.is_node_by_node && lost.is_empty() && self.model.options.keeps_nodes();
        let mut turns = BTreeMap::<&str, Vec<usize>>::new();
        for (index, mover) in lost.into_iter().chain(others) {
            let Mover { candidate, id, node, .. } = mover;
            if candidate.workload.is_ordered {
                let unready = || candidate.workload.unready.keys().map(|ordinal| (*ordinal, None)).collect();
                self.ordinals.entry(mover.workload()).or_insert_with(|| Ordinals { down: unready(), ready_at: 0 });
            }
            if !node.is_empty() {
                turns.entry(if is_node_by_node { node } else { "" }).or_default().push(index);
            } else if let Some(progress) = self.progress.get_mut(index) {
                progress.replacement = self.model.pending_as.get(id).map(|pending| (*id, pending.clone()));
                self.mark_down(index, mover);
                self.pending.push(index);
                self.plan_reschedule();
            }
        }
        turns.into_values().collect()
    }

    fn begin_wave(&mut self, evicted: &[usize]) {
        self.waves += usize::from(!evicted.is_empty());
        for (index, mover) in evicted.iter().filter_map(|index| Some((*index, self.drain.movers.get(*index)?))) {
            let regained = mover.candidate.coverage.all().filter_map(|id| self.regained_at.get(&id)).max();
            if let Some(progress) = self.progress.get_mut(index) {
                (progress.wave, progress.evicted_at) = (self.waves, regained.map_or(0, |at| at + RETRY_SECONDS));
                if progress.is_surged {
                    self.surges.finish(mover.workload());
                }
            }
            let (now, most) = self.lacking.entry(mover.workload()).or_default();
            *now += i64::from(mover.is_serving());
            *most = (*most).max(*now);
            self.plan(Step::Terminate, index);
        }
    }

    fn start_surges(&mut self) -> Lookup<()> {
        let is_evicted = |index: usize| self.progress.get(index).is_none_or(|progress| progress.wave > 0);
        let mut started = self.surges.start(&self.drain.movers, is_evicted, &self.evictions.budgets, self.model)?;
        started.arrange();
        for (index, mover) in started.into_iter().filter_map(|index| Some((index, self.drain.movers.get(index)?))) {
            let regained = mover.candidate.coverage.all().filter_map(|id| self.regained_at.get(&id)).max();
            if let Some(progress) = self.progress.get_mut(index) {
                (progress.is_surged, progress.evicted_at) = (true, regained.map_or(0, |at| at + RETRY_SECONDS));
            }
            self.model.scheduler.leave_subset(mover.id);
            self.plan(Step::Create, index);
        }
        Ok(())
    }

    fn plan(&mut self, step: Step, index: usize) {
        let delay = self.variation.delay(step, self.drain.movers.get(index).map_or(0, Mover::workload));
        self.planned += 1;
        self.steps.push(Reverse((self.now.saturating_add(delay), self.planned, step, index)));
    }

    fn plan_reschedule(&mut self) {
        if !self.pending.is_empty() && !std::mem::replace(&mut self.is_reschedule_planned, true) {
            self.plan(Step::Reschedule, usize::MAX);
        }
    }

    fn reschedule_all(&mut self) -> Lookup<()> {
        self.placement.forget_failures();
        self.plan_reschedule();
        self.settle()
    }

    fn settle(&mut self) -> Lookup<()> {
        loop {
            if self.evictions.may_retry() && !std::mem::replace(&mut self.is_retry_planned, true) {
                self.plan(Step::Retry, usize::MAX);
            }
            let Some(Reverse((now, _, step, index))) = self.steps.pop() else { return Ok(()) };
            self.now = now;
            match (step, self.drain.movers.get(index)) {
                (Step::Terminate, Some(mover)) => self.terminate(index, mover),
                (Step::Delete, Some(mover)) => self.delete(index, mover),
                (Step::Create, Some(mover)) => self.create(index, mover)?,
                (Step::Ready, Some(mover)) => self.turn_ready(index, mover),
                (Step::Reschedule, _) => {
                    self.is_reschedule_planned = false;
                    std::mem::take(&mut self.pending).into_iter().try_for_each(|index| self.schedule(index))?;
                }
                _ => {
                    self.is_retry_planned = false;
                    let evicted = self.evictions.retry(self.model)?;
                    self.begin_wave(&evicted);
                    self.start_surges()?;
                }
            }
        }
    }

    fn note_change(&mut self) {
        self.placement.changes += 1;
        self.plan_reschedule();
    }

    fn mark_down(&mut self, index: usize, mover: &Mover<'p>) {
        if let Some(ordinals) = self.ordinals.get_mut(&mover.workload()) {
            ordinals.down.insert(ordinal(mover.candidate.pod), Some(index));
        }
    }

    fn terminate(&mut self, index: usize, mover: &Mover<'p>) {
        self.model.scheduler.terminate(mover.id);
        self.note_change();
        if !mover.candidate.lingers {
            self.plan(Step::Delete, index);
        }
        if mover.candidate.fate == Fate::Replaced && mover.candidate.workload.is_stateful() {
            self.mark_down(index, mover);
        } else if mover.candidate.fate == Fate::Replaced {
            self.plan(Step::Create, index);
        }
    }

    fn delete(&mut self, index: usize, mover: &Mover<'p>) {
        self.model.scheduler.remove(mover.id);
        self.progress.get_mut(index).into_iter().for_each(|progress| progress.is_deleted = true);
        self.note_change();
        if mover.candidate.fate == Fate::Replaced && mover.candidate.workload.is_stateful() {
            self.plan(Step::Create, index);
        }
    }

    /// The first pod that is down in an ordered StatefulSet. None of higher ordinals is created before it is ready.
    pub fn first_down(&self, mover: &Mover<'p>) -> Option<(u32, Option<usize>)> {
        self.ordinals.get(&mover.workload())?.down.first_key_value().map(|(ordinal, index)| (*ordinal, *index))
    }

    fn create(&mut self, index: usize, mover: &Mover<'p>) -> Lookup<()> {
        let is_its_turn = self.first_down(mover).is_none_or(|(_, first)| first == Some(index));
        let Some(progress) = self.progress.get_mut(index).filter(|progress| progress.replacement.is_none()) else {
            return Ok(());
        };
        if !is_its_turn {
            return Ok(());
        }
        let replacement = self.model.scheduler.replacement(mover.id)?;
        progress.replacement = Some((self.model.scheduler.add(replacement.template, None), replacement));
        self.schedule(index)
    }

    fn schedule(&mut self, index: usize) -> Lookup<()> {
        let Some(progress) = self.progress.get_mut(index) else { return Ok(()) };
        let Some((id, Replacement { template, fallbacks })) = &mut progress.replacement else { return Ok(()) };
        let mut placed = self.placement.choose(self.model, &mut self.variation, *template)?;
        for fallback in fallbacks.iter().copied() {
            if !matches!(placed, Placed::Nowhere(_)) {
                break;
            }
            if let Placed::On(node) = self.placement.choose(self.model, &mut self.variation, fallback)? {
                self.model.scheduler.remove(*id);
                (*id, placed) = (self.model.scheduler.add(fallback, None), Placed::On(node));
            }
        }
        match placed {
            Placed::Nowhere(doubt) => {
                progress.doubt = doubt;
                self.pending.push(index);
                return Ok(());
            }
            Placed::On(node) => self.model.scheduler.bind(*id, node),
            Placed::Somehow => {}
        }
        progress.is_placed = true;
        self.note_change();
        if self.drain.movers.get(index).is_some_and(|mover| mover.candidate.failure.is_none()) {
            self.plan(Step::Ready, index);
        }
        Ok(())
    }

    fn turn_ready(&mut self, index: usize, mover: &Mover<'p>) {
        let Some(progress) = self.progress.get_mut(index) else { return };
        let (workload, ordinals) = (&mover.candidate.workload, self.ordinals.get_mut(&mover.workload()));
        let deletion = if workload.is_stateful() { mover.candidate.treatment.grace_seconds } else { 0 };
        let created_at = (progress.evicted_at + deletion).max(ordinals.as_ref().map_or(0, |set| set.ready_at));
        (progress.is_ready, progress.ready_at) = (true, created_at + workload.start_seconds);
        for id in mover.candidate.coverage.all() {
            let regained = self.regained_at.entry(id).or_default();
            *regained = progress.ready_at.max(*regained);
        }
        self.lacking.entry(workload.id).or_default().0 -= 1;
        self.evictions.count_in(self.model, mover);
        if let Some(ordinals) = ordinals {
            ordinals.down.remove(&ordinal(mover.candidate.pod));
            ordinals.ready_at = progress.ready_at;
            let next = self.first_down(mover).and_then(|(_, index)| index);
            if let Some(next) = next.filter(|next| self.progress.get(*next).is_some_and(|next| next.is_deleted)) {
                self.plan(Step::Create, next);
            }
        }
    }
}
