//! Spare nodes: how many would give a drain the room that it lacks, and whether an autoscaler may add them.

use super::forecast::{Forecast, Trouble};
use super::model::{Afterwards, Drain, Model};
use super::nodes::DrainedNode;
use super::plan::{BlockReason, DrainOutcome};
use crate::context::Lookup;
use crate::model::{counted, some_of};
use std::collections::BTreeSet;

/// A spread constraint may let each new node take only one pod, so this many are tried beyond one for each drained node.
const MOST_EXTRA: usize = 32;

/// Adds copies of the nodes, in turn. `turns` says which of the endless round they are.
pub(super) fn add(model: &mut Model<'_, '_>, nodes: &[&DrainedNode<'_>], turns: std::ops::Range<usize>) {
    let ids: Vec<_> = nodes.iter().filter_map(|node| model.scheduler.node(node.name)).collect();
    for like in ids.iter().cycle().take(turns.end).skip(turns.start) {
        model.scheduler.add_spare(*like);
    }
}

/// Finds how many more nodes would do, and puts that into the findings that they would clear.
pub(super) fn advise<'p>(
    model: &mut Model<'p, '_>,
    drain: &Drain<'p>,
    allowance: usize,
    forecast: &mut Forecast<'p>,
) -> Lookup<Option<usize>> {
    let autoscaler = drain.nodes.iter().find_map(|node| node.autoscaler);
    // Between batches the node soon comes back, so only a blocker is worth a new one.
    if drain.afterwards == Afterwards::Back && forecast.blockers.is_empty() && autoscaler.is_none() {
        return Ok(None);
    }
    let Some((count, left)) = search(model, drain, allowance, forecast)? else { return Ok(None) };
    let is_cleared = |trouble: &Trouble| !left.contains(trouble);
    let nodes =
        format!("{} like {}", counted(count, "node"), some_of(drain.nodes.iter().take(count).map(|node| node.name)));
    let blockers = forecast.blockers.iter_mut().filter(|(trouble, finding)| finding.lacks_room && is_cleared(trouble));
    for blocker in blockers.map(|(_, finding)| &mut finding.first) {
        let is_about_room = matches!(blocker.reason, BlockReason::NoReplacement | BlockReason::SchedulerDecides);
        if is_about_room || blocker.reason == BlockReason::OperatorDecides {
            blocker.fix = format!("add {nodes} first");
        }
        if let Some(autoscaler) = autoscaler.filter(|_| is_about_room && blocker.outcome != DrainOutcome::Waits) {
            blocker.set_reason(BlockReason::NeedsNewNode);
            blocker.message = format!("{}; but {autoscaler} may add a node", blocker.message);
            blocker.fix = format!("see that {autoscaler} may add {nodes}, or add that many first");
        }
    }
    for (_, finding) in forecast.stranded.iter_mut().filter(|(trouble, _)| is_cleared(trouble)) {
        if let Some(autoscaler) = autoscaler {
            finding.first.certain = false;
            finding.first.message = format!("{}; but {autoscaler} may add a node", finding.first.message);
        }
    }
    Ok(Some(count))
}

/// A small number of spare nodes that clears as much as any number does, and the troubles that it leaves.
fn search<'p>(
    model: &mut Model<'p, '_>,
    drain: &Drain<'p>,
    allowance: usize,
    forecast: &Forecast<'p>,
) -> Lookup<Option<(usize, BTreeSet<Trouble>)>> {
    let blockers = forecast.blockers.iter().map(|(trouble, finding)| (trouble, finding.lacks_room));
    let findings = blockers.chain(forecast.stranded.iter().map(|(trouble, finding)| (trouble, finding.lacks_room)));
    let for_room: BTreeSet<Trouble> =
        findings.filter(|(_, lacks_room)| *lacks_room).map(|(trouble, _)| *trouble).collect();
    if for_room.is_empty() || model.lacks_nodes {
        return Ok(None);
    }
    let given = model.options.spare_nodes as usize;
    let mut with_spares = |count: usize, is_settled: &dyn Fn(&Forecast<'p>) -> bool| -> Lookup<BTreeSet<Trouble>> {
        let before = model.scheduler.checkpoint();
        add(model, &drain.nodes, given..given + count);
        let troubles = Forecast::of(model, drain, allowance, is_settled)?.troubles();
        model.scheduler.rollback(before);
        Ok(troubles)
    };
    // A copy of each drained node nearly always clears everything.
    let (mut too_few, mut enough) = (0, drain.nodes.len());
    let mut left = with_spares(enough, &|forecast| !for_room.is_disjoint(&forecast.troubles()))?;
    if !for_room.is_disjoint(&left) {
        enough += drain.movers.len().min(MOST_EXTRA);
        left = with_spares(enough, &|forecast| for_room.is_subset(&forecast.troubles()))?;
    }
    if for_room.is_subset(&left) {
        return Ok(None);
    }
    // Most drains need only a few, so the count doubles before it is halved. A large one is found to within a tenth.
    while enough - too_few > 1 + enough / 10 {
        let count = (2 * too_few).clamp(1, too_few.midpoint(enough));
        let troubles = with_spares(count, &|forecast| !forecast.troubles().is_subset(&left))?;
        if troubles.is_subset(&left) {
            (enough, left) = (count, troubles);
        } else {
            too_few = count;
        }
    }
    Ok(Some((enough, left)))
}
