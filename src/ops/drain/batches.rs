//! A whole cluster: plans each node alone, and then drains the others batch by batch. The pods stay where each batch
//! has put them, and its nodes come back empty before the next.

use super::forecast::{Forecast, Trouble};
use super::model::{Afterwards, Drain, Model, Mover};
use super::nodes::{DrainedNode, DrainedNodes};
use super::packing::{Group, Packing, demands};
use super::placement::PLACEMENT_WORK;
use super::plan::{BlockReason, DrainOutcome, DrainPlan};
use super::replay::Replay;
use super::together::{ALLOWANCE, assess};
use crate::context::Lookup;
use crate::rules::scheduling::{NodeId, PodId};
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

struct Batches<'b, 'p, 'a> {
    model: &'b mut Model<'p, 'a>,
    nodes: &'p DrainedNodes<'p>,
    plan: DrainPlan,
    /// What goes wrong when each node is drained alone. A batch must add nothing to that.
    alone: FxHashMap<&'p str, BTreeSet<Trouble>>,
    /// The nodes that have come back. They are the emptiest, so the scheduler prefers them.
    drained: Vec<NodeId>,
    preferred: Rc<[NodeId]>,
    allowance: usize,
    seconds: u64,
}

pub(super) fn plan<'p>(model: &mut Model<'p, '_>, nodes: &'p DrainedNodes<'p>) -> Lookup<DrainPlan> {
    let count = nodes.by_name.len();
    let largest = model.options.batch_size.map_or(count / 2, |size| size as usize).max(1);
    let (plan, alone, drained, preferred) = Default::default();
    let allowance = ALLOWANCE / count.max(1);
    let mut batches = Batches { model, nodes, plan, alone, drained, preferred, allowance, seconds: 0 };
    let mut packing = Packing::new(largest);
    for node in nodes.by_name.values() {
        let drain = batches.model.drain_of(vec![node], Afterwards::Back);
        let found = assess(batches.model, &drain, allowance)?;
        if found.blockers.is_empty() {
            batches.alone.insert(node.name, found.troubles);
            packing.add(node, &demands(batches.model, node));
        }
        batches.plan.blockers.extend(found.blockers);
        batches.plan.stranded.extend(found.stranded);
        batches.plan.downtime.extend(found.downtime);
    }
    // The slots may allow more nodes than the others have room for, so the size follows what has worked.
    let mut size = largest;
    while let Some(group) = packing.take_next() {
        let mut waiting = VecDeque::from(group);
        while !waiting.is_empty() {
            let mut batch = batches.compose(&mut waiting, size, &mut packing);
            while !batch.is_empty() && !batches.drain(&batch)? {
                size = batch.len() / 2;
                batch.drain(size..).rev().for_each(|node| waiting.push_front(node));
            }
            size = largest.min(size + size / 8 + 1);
        }
    }
    Ok(DrainPlan { duration_seconds: Some(batches.seconds), ..batches.plan })
}

impl<'p> Batches<'_, 'p, '_> {
    /// The next nodes that can still go together. One that has since taken in competing pods is put off.
    fn compose(
        &self,
        waiting: &mut VecDeque<&'p DrainedNode<'p>>,
        size: usize,
        packing: &mut Packing<'p>,
    ) -> Vec<&'p DrainedNode<'p>> {
        let mut batch = Group::default();
        while let Some(node) = waiting.pop_front_if(|_| batch.nodes.len() < size) {
            let demands = demands(self.model, node);
            if demands.iter().all(|demand| batch.allows(demand)) {
                batch.add(node, &demands);
            } else {
                packing.add(node, &demands);
            }
        }
        batch.nodes
    }

    /// Drains the nodes for good. False if they are too many to go together.
    fn drain(&mut self, nodes: &[&'p DrainedNode<'p>]) -> Lookup<bool> {
        let drain = self.model.drain_of(nodes.to_vec(), Afterwards::Back);
        let known: BTreeSet<Trouble> =
            nodes.iter().filter_map(|node| self.alone.get(node.name)).flatten().copied().collect();
        let is_worse = |forecast: &Forecast<'_>| !forecast.troubles().is_subset(&known);
        let allowance = self.allowance * nodes.len();
        let has_time_to_vary = nodes.len() > 1 && 4 * PLACEMENT_WORK * drain.movers.len() <= allowance;
        if has_time_to_vary && is_worse(&Forecast::of(self.model, &drain, allowance, &is_worse)?) {
            return Ok(false);
        }
        let (before, mut forecast) = (self.model.scheduler.checkpoint(), Forecast::default());
        let ids = self.model.node_ids(&drain);
        let mut replay = Replay::play(self.model, &drain, 0, self.preferred.clone())?;
        forecast.record(&mut replay)?;
        if !forecast.blockers.is_empty() || (nodes.len() > 1 && is_worse(&forecast)) {
            self.model.scheduler.rollback(before);
            if nodes.len() == 1 {
                self.report(forecast, &known);
            }
            return Ok(nodes.len() == 1);
        }
        // A node that was cordoned before is out of use for some other reason, and stays so.
        let is_cordoned = |node: &DrainedNode<'_>| node.object.is_some_and(|node| node.spec.unschedulable);
        let scheduler = &replay.model.scheduler;
        let returning: Vec<_> =
            nodes.iter().filter(|n| !is_cordoned(n)).filter_map(|n| scheduler.node(n.name)).collect();
        replay.uncordon(&returning)?;
        let moved = replay.pods().filter(|(_, progress)| progress.is_ready);
        let moved: Vec<_> =
            moved.filter_map(|(mover, progress)| Some((*mover, progress.replacement.as_ref()?.0))).collect();
        let budgets = std::mem::take(&mut replay.evictions.budgets.0);
        for (id, budget) in budgets {
            if let Some(counted) = self.model.budgets.get_mut(id) {
                *counted = budget;
            }
        }
        self.carry(&drain, moved);
        self.drained.extend(ids);
        // Copying the list only when it has grown by a part keeps many small batches linear.
        if self.drained.len() > self.preferred.len() + self.preferred.len() / 16 {
            self.preferred = self.drained.as_slice().into();
        }
        self.seconds += forecast.seconds;
        self.plan.batches.push(nodes.iter().map(|node| node.name.into()).collect());
        self.report(forecast, &known);
        Ok(true)
    }

    /// Notes each replacement on the node that it went to, whose own turn may be yet to come.
    fn carry(&mut self, drain: &Drain<'p>, moved: Vec<(Mover<'p>, PodId)>) {
        drain.nodes.iter().for_each(|node| drop(self.model.movers.remove(node.name)));
        for (mover, id) in moved {
            self.model.pending_as.remove(&mover.id);
            let scheduler = &self.model.scheduler;
            if let Some(node) = scheduler.node_of(id).and_then(|node| self.nodes.by_name.get(scheduler.node_name(node)))
            {
                let replacement = Mover { id, node: node.name, is_replacement: true, ..mover };
                self.model.movers.entry(node.name).or_default().push(replacement);
            }
        }
    }

    /// Adds what goes wrong only because of where the earlier batches have put their pods.
    fn report(&mut self, mut forecast: Forecast<'p>, known: &BTreeSet<Trouble>) {
        forecast.stranded.retain(|trouble, _| !known.contains(trouble));
        forecast.stranded.values_mut().for_each(|finding| finding.first.certain = false);
        let (blockers, stranded, downtime) = forecast.into_lists();
        for mut blocker in blockers {
            blocker.message = format!("once the earlier batches have moved their pods, {}", blocker.message);
            if blocker.outcome == DrainOutcome::Never {
                blocker.set_reason(BlockReason::SchedulerDecides);
            }
            self.plan.blockers.push(blocker);
        }
        self.plan.stranded.extend(stranded);
        self.plan.downtime.extend(downtime);
    }
}
