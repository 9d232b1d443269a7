//! The part of a round that counts pods, for the requests that no stored status can decide.

use super::admission::{decide, from_pods, is_judged_deletion};
use super::pods_to_read::{ReadPlanner, recount};
use super::view::View;
use super::{Error, Pending, Read, Recounts};
use crate::context::Slot;
use crate::model::{Decision, Effect, Request, Settings, Time};

/// A request as it was parsed, and the settings that it is decided by.
pub(super) type Parsed<'a> = (Result<Request<'a>, crate::Error>, &'a Settings);

/// Where a request stands in a round.
pub(super) enum Outcome {
    Decided(Decision),
    Failed(Error),
    Reads(Vec<Read>),
    /// It is to be decided from the pods.
    NeedsPods,
    /// It waits for the next round.
    Postponed,
}

impl Outcome {
    /// The requests that follow see the statuses that a decision writes.
    pub fn of(decided: Result<Decision, Pending>, view: &mut View<'_>) -> Self {
        for effect in decided.iter().flat_map(|decision| &decision.effects) {
            if let Effect::SetStatus { target, status } = effect {
                view.set_status(target, status);
            }
        }
        decided.map_or_else(Self::from, Self::Decided)
    }
}

impl From<Pending> for Outcome {
    fn from(pending: Pending) -> Self {
        match pending {
            Pending::Reads(reads) => Self::Reads(reads),
            Pending::Failed(error) => Self::Failed(error),
        }
    }
}

pub(super) struct Counting<'a> {
    view: View<'a>,
    planner: ReadPlanner,
    /// When the pods were asked for, if they were.
    listed_at: Option<Time>,
    /// Whether some request has been found to need a list. The others then wait for it too.
    will_list: bool,
    pub recounts: Recounts,
}

impl<'a> Counting<'a> {
    pub fn new(view: View<'a>, listed_at: Option<Time>) -> Self {
        Self { view, planner: ReadPlanner::default(), listed_at, will_list: false, recounts: Recounts::default() }
    }

    /// Counts the budgets whose pods have been read. A request stays [`Outcome::NeedsPods`] only if all of its own have.
    pub fn prepare(&mut self, requests: &[Parsed<'_>], outcomes: &mut [Outcome]) {
        for ((request, settings), outcome) in requests.iter().zip(outcomes) {
            if let (Ok(request), Outcome::NeedsPods) = (request, &outcome) {
                *outcome = self.prepare_one(request, settings).unwrap_or_else(Outcome::from);
            }
        }
    }

    fn prepare_one(&mut self, request: &Request<'_>, settings: &Settings) -> Result<Outcome, Pending> {
        self.view.list_pods()?;
        let plan = self.planner.plan(&mut self.view, request, settings)?;
        let reads = self.view.sources.reads;
        let answer = |read: &Read| reads.get(read).filter(|answer| self.listed_at.is_some_and(|at| answer.at >= at));
        if let Some(Err(error)) = plan.reads.iter().filter_map(answer).map(|one| &one.entries).find(|one| one.is_err())
        {
            return Err(Pending::Failed(error.clone()));
        }
        let missing: Vec<Read> = plan.reads.iter().filter(|read| answer(read).is_none()).cloned().collect();
        // The pods may have been listed for other requests, before the PodDisruptionBudgets were.
        let lacks_budgets =
            self.view.sources.snapshot.budgets_to_list().next().is_some() && is_judged_deletion(request, settings);
        let Some(listed_at) = self.listed_at.filter(|_| !lacks_budgets && !missing.iter().any(Read::lists_pods)) else {
            let refusal = self.refusal_from_cache(request, settings, &plan.budgets);
            self.will_list |= refusal.is_none();
            return Ok(refusal.map_or(Outcome::Reads(plan.reads), Outcome::Decided));
        };
        if !missing.is_empty() {
            return Ok(Outcome::Reads(missing));
        }
        plan.budgets.iter().try_for_each(|name| recount(&mut self.view, name, listed_at, &mut self.recounts))?;
        Ok(Outcome::NeedsPods)
    }

    /// A budget with options is counted for every verdict. Between its recounts the cached pods may refuse, so that a
    /// client which keeps trying does not cause a list each time.
    fn refusal_from_cache(
        &mut self,
        request: &Request<'_>,
        settings: &Settings,
        budgets: &[String],
    ) -> Option<Decision> {
        let snapshot = self.view.sources.snapshot;
        let cached = snapshot.rules(Slot::Budgets).filter(|_| !self.will_list && !budgets.is_empty())?;
        let is_recounted = |name: &String| cached.get(name).is_some_and(|one| snapshot.recounts.has(one, snapshot.now));
        let decision = budgets.iter().all(is_recounted).then(|| decide(&mut self.view, request, settings))?;
        decision.ok().filter(|decision| !decision.allowed)
    }

    /// Decides the requests that still need the pods. If there are any, the decisions from statuses wait.
    pub fn decide(&mut self, requests: &[Parsed<'_>], outcomes: &mut [Outcome]) {
        if !outcomes.iter().any(|outcome| matches!(outcome, Outcome::NeedsPods)) {
            return;
        }
        for ((request, settings), outcome) in requests.iter().zip(outcomes) {
            match (request, &outcome) {
                (Ok(request), Outcome::NeedsPods) => {
                    *outcome = Outcome::of(from_pods(&mut self.view, request, settings), &mut self.view);
                }
                (_, Outcome::Decided(_)) => *outcome = Outcome::Postponed,
                _ => {}
            }
        }
    }
}
