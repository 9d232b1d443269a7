//! The pods that a replay ends without, and why.

use super::candidates::Fate;
use super::model::Mover;
use super::placement::Doubt;
use super::replay::{Progress, Replay};
use crate::Error;
use crate::rules::scheduling::{Refused, Scheduler, TemplateId};
use std::rc::Rc;

#[derive(Clone)]
pub(super) enum Shortfall<'p> {
    /// With the reason why nothing makes another pod.
    NotReplaced(&'static str),
    /// The replacement is pending. With the doubt, if the real scheduler might place it.
    NoNode(TemplateId, Option<Rc<Doubt>>),
    /// Its StatefulSet waits for this pod of a lower ordinal, which may recover.
    BehindPod(&'p str),
    /// Its StatefulSet waits for the old pod to go.
    OldPodLingers,
    /// The pod stays, since the replacement that was started first is pending.
    NoNodeBeside(TemplateId, Option<Rc<Doubt>>),
    /// The replacement has a node, and fails to start for this reason, as the old pod did.
    Failing(&'static str),
}

impl<'p> Replay<'_, 'p, '_> {
    /// The evicted and pending pods whose replacements are not ready. One that waits for a pod which finds no node
    /// comes after that pod, with the same cause.
    pub fn shortfalls(&self) -> Vec<(Mover<'p>, Shortfall<'p>)> {
        let is_short = |(mover, progress): &(&Mover<'_>, &Progress)| {
            (progress.wave > 0 || progress.is_surged || mover.node.is_empty())
                && !progress.is_ready
                && mover.candidate.fate != Fate::NotMissed
        };
        let (created, others): (Vec<_>, Vec<_>) =
            self.pods().filter(is_short).partition(|(_, p)| p.replacement.is_some());
        created.into_iter().chain(others).map(|(mover, progress)| (*mover, self.shortfall(mover, progress))).collect()
    }

    fn shortfall(&self, mover: &Mover<'p>, progress: &Progress) -> Shortfall<'p> {
        let pending = |progress: &Progress| {
            let (_, replacement) = progress.replacement.as_ref().filter(|_| !progress.is_placed)?;
            let shortfall =
                if progress.is_surged && progress.wave == 0 { Shortfall::NoNodeBeside } else { Shortfall::NoNode };
            Some(shortfall(replacement.template, progress.doubt.clone()))
        };
        let behind = || {
            let (ordinal, first) = self.first_down(mover).filter(|_| progress.is_deleted)?;
            let unready = mover.candidate.workload.unready.get(&ordinal).map(|name| Shortfall::BehindPod(name));
            first.and_then(|index| self.progress.get(index)).and_then(pending).or(unready)
        };
        match (mover.candidate.fate, mover.candidate.failure) {
            (Fate::Lost(why), _) if progress.replacement.is_none() => Shortfall::NotReplaced(why),
            (_, Some(reason)) if progress.is_placed => Shortfall::Failing(reason),
            _ => pending(progress).or_else(behind).unwrap_or(Shortfall::OldPodLingers),
        }
    }
}

impl Shortfall<'_> {
    /// The replacement, if it is pending, and the doubt about that.
    pub fn pending(&self) -> Option<(TemplateId, Option<&Doubt>)> {
        let (Self::NoNode(template, doubt) | Self::NoNodeBeside(template, doubt)) = self else { return None };
        Some((*template, doubt.as_deref()))
    }

    /// Whether only a change to the cluster can end it.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::NotReplaced(_) | Self::NoNode(..))
    }

    /// A clause that gives the cause, and the rules that refuse the replacement if that is it.
    pub fn explain(&self, mover: &Mover<'_>, scheduler: &mut Scheduler<'_>) -> Result<(String, Refused), Error> {
        let name = mover.candidate.pod.name();
        let subject = if mover.node.is_empty() {
            format!("the pending pod {name}")
        } else {
            format!("the replacement of {name}")
        };
        let cause = match self {
            Self::NotReplaced(why) => format!("nothing replaces {name}, since {why}"),
            Self::Failing(reason) => format!("{name} is in {reason}, and its replacement will be too"),
            Self::BehindPod(first) => format!("{name} is made again only once {first} is ready"),
            Self::OldPodLingers => format!("{name} is made again only once its StatefulSet's old pods are gone"),
            Self::NoNode(template, doubt) | Self::NoNodeBeside(template, doubt) => {
                let fit = scheduler.fit(*template)?;
                let subset = scheduler.subset(*template).map_or(String::new(), |subset| format!(" in {subset}"));
                let doubt = doubt.as_ref().map(|doubt| &doubt.unknown.message);
                let cause = match (doubt, fit.nodes.is_empty()) {
                    (Some(doubt), false) => {
                        return Ok((format!("{subject} may find no node: {doubt}"), Refused::default()));
                    }
                    (Some(doubt), true) => format!("no node accepts {subject}{subset} ({}), but {doubt}", fit.refused),
                    (None, true) => format!("no node accepts {subject}{subset} ({})", fit.refused),
                    (None, false) => format!("only the drained nodes accept {subject}{subset} ({})", fit.refused),
                };
                return Ok((cause, fit.refused));
            }
        };
        Ok((cause, Refused::default()))
    }
}
