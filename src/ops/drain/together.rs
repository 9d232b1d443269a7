//! All that can be said about nodes that are drained together.

use super::forecast::{Evicted, Forecast, Trouble};
use super::model::{Drain, Model, Mover};
use super::plan::{Blocker, Downtime, Stranded};
use super::{spares, stuck};
use crate::context::Lookup;
use std::collections::BTreeSet;

/// The work that one plan may spend on further replays, in nodes tried.
pub(super) const ALLOWANCE: usize = 4_000_000;

pub(super) struct Assessment<'p> {
    pub blockers: Vec<Blocker>,
    pub stranded: Vec<Stranded>,
    pub downtime: Vec<Downtime>,
    pub troubles: BTreeSet<Trouble>,
    pub waves: Vec<Vec<Evicted<'p>>>,
    pub seconds: u64,
    /// How many more nodes would give it the room that it lacks.
    pub spare_nodes: Option<usize>,
}

pub(super) fn assess<'p>(model: &mut Model<'p, '_>, drain: &Drain<'p>, allowance: usize) -> Lookup<Assessment<'p>> {
    let mut forecast = Forecast::of(model, drain, allowance, &|_| false)?;
    forecast.weigh_blockers();
    let spare_nodes = spares::advise(model, drain, allowance, &mut forecast)?;
    let by_preemption = forecast.preemption_blocker();
    let (troubles, waves, seconds) = (forecast.troubles(), std::mem::take(&mut forecast.waves), forecast.seconds);
    let (mut blockers, stranded, downtime) = forecast.into_lists();
    blockers.extend(by_preemption);
    for node in &drain.nodes {
        let movers = model.movers_on(node.name);
        let on_node = |blocker| Blocker { pods: movers.iter().map(Mover::listed).collect(), ..blocker };
        blockers.extend(stuck::by_node_annotation(node, model.options).map(on_node));
        for mover in movers.iter().filter(|mover| mover.candidate.lingers) {
            let by_node = (node.is_down && !mover.candidate.pod.is_finished()).then(|| stuck::by_dead_node(node.name));
            let finalizers = Some(&mover.candidate.finalizers).filter(|finalizers| !finalizers.is_empty());
            let causes = by_node.into_iter().chain(finalizers.map(|finalizers| stuck::by_finalizers(finalizers)));
            blockers.extend(causes.map(|blocker| Blocker { pods: vec![mover.listed()], ..blocker }));
        }
    }
    Ok(Assessment { blockers, stranded, downtime, troubles, waves, seconds, spare_nodes })
}
