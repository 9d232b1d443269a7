//! The blocker of a drain that stops for want of a replacement.

use super::model::{Model, Mover};
use super::plan::{BlockReason, Blocker};
use super::shortfall::Shortfall;
use crate::context::Lookup;
use crate::model::counted;
use crate::rules::scheduling::{Refused, Rule, UnknownReason};

/// `context` puts the cause into a sentence.
pub(super) fn unreplaced(
    model: &mut Model<'_, '_>,
    mover: &Mover<'_>,
    shortfall: &Shortfall<'_>,
    context: impl Fn(String) -> String,
) -> Lookup<Blocker> {
    let (cause, refused) = shortfall.explain(mover, &mut model.scheduler)?;
    let (reason, fix) = match shortfall.pending() {
        Some((_, Some(doubt))) if doubt.unknown.reason == UnknownReason::InputIncomplete => (
            BlockReason::InputIncomplete,
            "add what is lacking to the input; `podballast snapshot` saves all of it".into(),
        ),
        Some((_, Some(_))) => {
            (BlockReason::SchedulerDecides, "evict one pod first, and see whether its replacement finds a node".into())
        }
        Some((template, None)) => (BlockReason::NoReplacement, advice(&refused, model.scheduler.subset(template))),
        None => {
            (BlockReason::NoReplacement, "make those pods again on another node, or put them under a controller".into())
        }
    };
    Ok(Blocker { refused: refused.into(), ..Blocker::new(reason, context(cause), fix) })
}

/// What to do where no number of spare nodes is known to help.
fn advice(refused: &Refused, subset: Option<&str>) -> String {
    let volumes = refused.count(Rule::VolumeBinding) + refused.count(Rule::VolumeZone);
    match subset {
        _ if volumes > 0 => format!(
            "the pod's volume rules out {}: drain fewer nodes at once and bring each back, or move the data",
            counted(volumes, "node")
        ),
        Some(subset) => format!("add a node to {subset}, or let pods leave it with scheduleStrategy.type: Adaptive"),
        None => "add or uncordon a node that these pods can run on, or drain fewer nodes at once".into(),
    }
}
