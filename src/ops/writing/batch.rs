//! The requests that wait in one namespace. They are decided together, and each status is written once for all of them.
//!
//! A host repeats these steps until the batch is empty: [`Batch::decide`], make the round's writes, [`Batch::settle`],
//! answer, and make the round's reads.

use super::admission::{from_statuses, place_not_freed, without_spreads};
use super::counting::{Counting, Outcome};
use super::reads::is_recent;
use super::view::{Basis, View};
use super::{Entry, Error, Pending, Read, Reads, Recounts, Snapshot};
use crate::json;
use crate::model::{Decision, Effect, Request, Settings, Status, Target, Time, title};
use elsa::FrozenVec;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Each decision makes a copy of the status, so this bounds a round's memory.
const JOBS_PER_ROUND: usize = 1000;
/// Past this many selectors, one list of the namespace is cheaper.
const MOST_SELECTORS: usize = 8;
/// After this many conflicts on a spread, a removal goes on without freeing its place.
const SPREAD_CONFLICTS: u8 = 5;

/// A request that waits. `caller` is whatever the host needs to answer it.
pub struct Job<T> {
    pub caller: T,
    review: Arc<str>,
    /// The read of the pod that it names.
    pod: Read,
    settings: Arc<Settings>,
    arrived: Time,
    /// The outcome that waits for the round's writes.
    outcome: Option<Result<Decision, Error>>,
    spread_conflicts: u8,
    warning: Option<String>,
}

impl<T> Job<T> {
    pub fn new(caller: T, review: Arc<str>, request: &Request<'_>, settings: Arc<Settings>, arrived: Time) -> Self {
        let pod = Read::pod(&request.namespace, &request.name);
        Self { caller, review, pod, settings, arrived, outcome: None, spread_conflicts: 0, warning: None }
    }

    /// A removal is decided again without the spreads. False for any other request, and the second time.
    fn skip_spreads(&mut self, cause: &dyn std::fmt::Display) -> bool {
        let settings = json::read(&self.review).ok().and_then(|request| without_spreads(&request, &self.settings));
        let Some(settings) = settings else { return false };
        self.settings = settings.into();
        self.warning = Some(place_not_freed(cause));
        true
    }
}

/// A status to store, on condition of `target.resource_version`.
pub struct StatusWrite {
    pub target: Target,
    pub status: Status,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum WriteError {
    #[error("other writes kept winning")]
    Conflict,
    /// It was not tried, since a budget was not stored.
    #[error("a budget could not be written")]
    Skipped,
    #[error(transparent)]
    Failed(Error),
}

/// What a host must do next.
#[derive(Default)]
pub struct Round {
    /// For [`Cache::remember`](super::Cache::remember).
    pub recounts: Recounts,
    pub budget_writes: Vec<StatusWrite>,
    /// To be made only if all of `budget_writes` were stored, so that no place is freed for a pod that has to stay.
    pub spread_writes: Vec<StatusWrite>,
    pub reads: Vec<Read>,
}

pub struct Batch<T> {
    jobs: Vec<Job<T>>,
    reads: Reads,
    /// The caches as they were before the pods in `reads` were listed. A status may be written on the strength of pods
    /// that are newer than it, never older.
    before_pods: Option<Snapshot>,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { jobs: Vec::new(), reads: Reads::default(), before_pods: None }
    }
}

fn title_of(target: &Target) -> String {
    title(&target.kind, &target.namespace, &target.name)
}

impl<T> Batch<T> {
    /// `reads` are those that were made for the request while it was alone.
    pub fn push(&mut self, job: Job<T>, reads: Reads) {
        // What was read of its pod before it arrived may be about an earlier pod of that name.
        self.reads.0.remove(&job.pod);
        self.reads.0.extend(reads.0);
        self.jobs.push(job);
    }

    /// Drops the requests whose callers have given up.
    pub fn retain(&mut self, is_waiting: impl Fn(&T) -> bool) {
        self.jobs.retain(|job| is_waiting(&job.caller));
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Takes the answer to one of a round's reads, which was sent `at`.
    pub fn supply(&mut self, read: Read, at: Time, entries: Result<Vec<Entry>, Error>) {
        self.reads.insert(read, at, entries);
    }

    pub fn decide(&mut self, snapshot: &Snapshot) -> Round {
        let (now, waiting_since) = (snapshot.now, self.jobs.iter().map(|job| job.arrived).min().unwrap_or_default());
        let is_usable = |before: &Snapshot| is_recent(before.now, now) && before.has_same_budgets(snapshot);
        if !self.before_pods.as_ref().is_some_and(is_usable) {
            self.forget_pods();
        }
        self.reads.0.retain(|_, answer| answer.at >= waiting_since && is_recent(answer.at, now));
        let (outcomes, mut round) = self.decide_jobs(snapshot, waiting_since);

        // Each decision builds on the status of the one before, so the last stands for them all.
        let mut writes = BTreeMap::new();
        for outcome in outcomes.iter().rev() {
            let Outcome::Decided(decision) = outcome else { continue };
            for effect in decision.effects.iter().rev() {
                if let Effect::SetStatus { target, status } = effect {
                    let write = || StatusWrite { target: target.clone(), status: status.clone() };
                    writes.entry(title_of(target)).or_insert_with(write);
                }
            }
        }
        let mut reads = BTreeSet::new();
        for (job, outcome) in self.jobs.iter_mut().zip(outcomes) {
            match outcome {
                Outcome::Decided(decision) => job.outcome = Some(Ok(decision)),
                Outcome::Failed(error) if !job.skip_spreads(&error) => job.outcome = Some(Err(error)),
                Outcome::Reads(more) => reads.extend(more),
                Outcome::Failed(_) | Outcome::NeedsPods | Outcome::Postponed => {}
            }
        }
        (round.budget_writes, round.spread_writes) =
            writes.into_values().partition(|write| !matches!(write.status, Status::Spread(_)));
        let lists = reads.iter().filter(|read| read.lists_pods()).count();
        if lists > MOST_SELECTORS || reads.contains(&Read::all_pods(&snapshot.namespace)) {
            reads.retain(|read| !read.lists_pods());
            reads.insert(Read::all_pods(&snapshot.namespace));
        }
        if lists > 0 || !round.budget_writes.is_empty() || !round.spread_writes.is_empty() {
            self.forget_pods();
            self.before_pods = (lists > 0).then(|| snapshot.clone());
        }
        Round { reads: reads.into_iter().collect(), ..round }
    }

    fn forget_pods(&mut self) {
        self.reads.0.retain(|read, _| !read.lists_pods());
        self.before_pods = None;
    }

    /// A round's decisions all come from statuses or all from pods, so that two of them never write the same object
    /// from different versions of it.
    fn decide_jobs(&self, snapshot: &Snapshot, waiting_since: Time) -> (Vec<Outcome>, Round) {
        let jobs = self.jobs.iter().take(JOBS_PER_ROUND);
        let requests: Vec<_> = jobs.map(|job| (json::read::<Request<'_>>(&job.review), &*job.settings)).collect();
        let from_statuses = |snapshot: &Snapshot| {
            let texts = FrozenVec::new();
            let mut view = View::new(snapshot, &self.reads, &texts, Basis::Statuses { waiting_since });
            Vec::from_iter(requests.iter().map(|(request, settings)| {
                let decided = request.as_ref().map_err(|error| Pending::Failed(error.clone().into()));
                match decided.and_then(|request| from_statuses(&mut view, request, settings)) {
                    Err(Pending::Reads(reads)) if reads.iter().any(Read::lists_pods) => Outcome::NeedsPods,
                    decided => Outcome::of(decided, &mut view),
                }
            }))
        };
        let mut outcomes = from_statuses(snapshot);
        if !outcomes.iter().any(|outcome| matches!(outcome, Outcome::NeedsPods)) {
            return (outcomes, Round::default());
        }

        let before_pods = self.before_pods.as_ref().map(|before| Snapshot { now: snapshot.now, ..before.clone() });
        let texts = FrozenVec::new();
        let view = View::new(before_pods.as_ref().unwrap_or(snapshot), &self.reads, &texts, Basis::Pods);
        let mut counting = Counting::new(view, self.before_pods.as_ref().map(|before| before.now));
        counting.prepare(&requests, &mut outcomes);
        if !counting.recounts.is_empty() {
            let mut recounted = snapshot.clone();
            Arc::make_mut(&mut recounted.recounts).extend(&counting.recounts);
            for (outcome, again) in outcomes.iter_mut().zip(from_statuses(&recounted)) {
                match (&outcome, again) {
                    (Outcome::Decided(_), Outcome::NeedsPods) => *outcome = Outcome::Postponed,
                    (_, Outcome::NeedsPods) => {}
                    (_, again) => *outcome = again,
                }
            }
        }
        counting.decide(&requests, &mut outcomes);
        (outcomes, Round { recounts: counting.recounts, ..Round::default() })
    }

    /// Takes the writes that were not stored, and gives the answers that stand. The other requests are decided again.
    /// What they reserved elsewhere is left to expire, since the next try may rely on it.
    pub fn settle(&mut self, failures: &[(Target, WriteError)]) -> Vec<(T, Result<Decision, Error>)> {
        let mut answers = Vec::new();
        for mut job in std::mem::take(&mut self.jobs) {
            match job.outcome.take().and_then(|outcome| job.settle(outcome, failures)) {
                Some(answer) => answers.push((job.caller, answer)),
                None => self.jobs.push(job),
            }
        }
        answers
    }
}

impl<T> Job<T> {
    fn settle(
        &mut self,
        outcome: Result<Decision, Error>,
        failures: &[(Target, WriteError)],
    ) -> Option<Result<Decision, Error>> {
        let Ok(mut decision) = outcome else { return Some(outcome) };
        let writes = |target: &Target| decision.effects.iter().any(|own| title_of(own.target()) == title_of(target));
        // Even a refusal may rest on a status that was not stored.
        let rests_on = |target: &Target| decision.explanation.iter().any(|step| step.object == Some(title_of(target)));
        let Some((target, error)) = failures.iter().find(|(target, _)| writes(target)) else {
            let stands = !failures.iter().any(|(target, _)| rests_on(target));
            decision.warnings.extend(self.warning.clone().filter(|_| decision.allowed));
            return stands.then_some(Ok(decision));
        };
        if target.kind == "WorkloadSpread" && !matches!(error, WriteError::Skipped) {
            self.spread_conflicts = self.spread_conflicts.saturating_add(1);
            let gives_up = matches!(error, WriteError::Failed(_)) || self.spread_conflicts >= SPREAD_CONFLICTS;
            if gives_up && self.skip_spreads(error) {
                return None;
            }
        }
        if let WriteError::Failed(error) = error { Some(Err(error.clone())) } else { None }
    }
}
