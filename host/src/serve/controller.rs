//! One pass over a namespace: counts its budgets and spreads from the caches, and makes the writes that follow.

use super::App;
use super::events::{Event, Reported, changes};
use super::facts::{CachedPods, Fetched, Stall, View, cached_list, pod_need};
use super::fetch::PARALLEL_REQUESTS;
use super::store::Store;
use crate::client::Failure;
use crate::clock::now;
use futures::{StreamExt, stream};
use podballast_core::context::{Cluster, LookupError, Need, Slot};
use podballast_core::model::{BudgetStatus, Effect, Object, Settings, Status, Target, Time};
use podballast_core::ops::reconcile::{Reconciliation, reconcile_apart};
use podballast_core::rules::spread::Placement;
use std::time::{Duration, Instant};

/// The most pods that one pass changes, so that statuses never wait long behind them.
const PODS_PER_PASS: usize = 100;
const SOON: Duration = Duration::from_millis(100);
/// After a failure, and for custom owners, which no watch reports on.
const IN_A_WHILE: Duration = Duration::from_secs(5);
/// For what no watch of the namespace shows, such as a node's labels.
const EVENTUALLY: Duration = Duration::from_secs(60);

pub struct Pass<'p> {
    pub app: &'p App,
    pub namespace: &'p str,
    pub reported: &'p Reported,
}

/// What one budget or spread calls for.
struct Work {
    subject: Target,
    result: Result<Reconciliation, Failure>,
    events: Vec<Event>,
    /// The pods that must be read from the API server before its effects are made.
    to_confirm: Vec<Need>,
}

impl Pass<'_> {
    /// How long until the next pass is due; `None` if there is nothing left to keep.
    pub async fn run(&self) -> Option<Duration> {
        let settings = self.app.duties.read().enforced.clone();
        let Some(settings) = settings.filter(|_| self.app.store.read().is_guarded(self.namespace)) else {
            self.reported.keep_only(self.namespace, &[]);
            return None;
        };
        let (mut fetched, mut has_confirmed) = (Fetched::new(), false);
        let work = loop {
            if !self.app.may_reconcile() {
                return Some(SOON);
            }
            let counted = self.count(&self.app.store.read(), &fetched, &settings);
            let needs = match counted {
                Ok(work) if has_confirmed || work.iter().all(|work| work.to_confirm.is_empty()) => break work,
                Ok(work) => {
                    has_confirmed = true;
                    work.into_iter().flat_map(|work| work.to_confirm).collect()
                }
                Err(Stall::Fetch(needs)) => needs,
                Err(Stall::Failed(failure)) => {
                    tracing::warn!(namespace = self.namespace, %failure, "a namespace cannot be reconciled");
                    return Some(IN_A_WHILE);
                }
            };
            self.app.fetch(needs, &mut fetched).await;
        };
        self.reported
            .keep_only(self.namespace, &Vec::from_iter(work.iter().filter(|w| w.result.is_err()).map(|w| &w.subject)));
        let polls = fetched.keys().any(|need| need.slot == Slot::Owners);
        let finished = stream::iter(work).map(|work| self.finish(work)).buffer_unordered(PARALLEL_REQUESTS);
        Some(finished.fold(if polls { IN_A_WHILE } else { EVENTUALLY }, async |a, b| a.min(b)).await)
    }

    fn count(&self, store: &Store, fetched: &Fetched, settings: &Settings) -> Result<Vec<Work>, Stall> {
        let (started, namespace) = (Instant::now(), self.namespace);
        let mut view = View::new(store, fetched, CachedPods::ALL);
        let lists = [Slot::Budgets, Slot::Spreads, Slot::Pods].map(|slot| Need::list(slot, Some(namespace)));
        view.meet(&lists)?;
        let is_confirmed = self.confirm(&mut view.cluster, store, fetched);
        let mut previous = Vec::new();
        loop {
            let results = reconcile_apart(&view.cluster, namespace, settings);
            let results = results.map_err(|_| Stall::Failed(Failure::new("its caches are not full")))?;
            let errors = results.iter().filter_map(|(_, result)| result.as_ref().err());
            let lacking =
                errors.filter(|error| matches!(error, LookupError::Needs(_))).cloned().reduce(LookupError::and);
            match lacking.map(LookupError::tidy) {
                Some(LookupError::Needs(needs)) if needs != previous => {
                    if let Err(stall @ Stall::Fetch(_)) = view.meet(&needs) {
                        return Err(stall);
                    }
                    previous = needs;
                }
                _ => {
                    let work = results.into_iter().map(|(object, result)| {
                        let result = result.map_err(|error| failure_of(&error, &view, fetched));
                        self.plan(object, result, &view.cluster, &is_confirmed)
                    });
                    let work = work.collect();
                    self.app.metrics.reconcile_seconds.observe(started.elapsed().as_secs_f64());
                    return Ok(work);
                }
            }
        }
    }

    /// Puts the pods that were read whole in the place of their cached copies, and says which those are. A copy of
    /// another version shows that the cache is behind.
    fn confirm<'a>(&self, cluster: &mut Cluster<'a>, store: &Store, fetched: &'a Fetched) -> Vec<Need> {
        let whole = fetched.iter().filter(|(need, _)| need.slot == Slot::Pod);
        let whole: Vec<_> = whole.filter_map(|(need, read)| Some((need, read.as_ref().ok()?.first()?))).collect();
        let cached = cached_list(store, Slot::Pods, self.namespace).filter(|_| !whole.is_empty()).unwrap_or_default();
        let versions: std::collections::HashSet<u64> = cached.into_iter().map(|entry| entry.version).collect();
        let current = whole.into_iter().filter(|(_, entry)| versions.contains(&entry.version));
        let confirmed = current.filter_map(|(need, entry)| {
            cluster.pods.as_mut()?.put(entry.pod()?.clone());
            Some(need.clone())
        });
        confirmed.collect()
    }

    fn plan(
        &self,
        object: &Object<'_>,
        mut result: Result<Reconciliation, Failure>,
        cluster: &Cluster<'_>,
        confirmed: &[Need],
    ) -> Work {
        let (mut to_confirm, mut events) = (Vec::new(), Vec::new());
        if let Ok(Reconciliation { effects, recheck_at, .. }) = &mut result {
            if effects.len() > PODS_PER_PASS {
                effects.truncate(PODS_PER_PASS);
                *recheck_at = Some(Time::default());
            }
            let doubtful = effects.iter().flat_map(|effect| doubtful_pods(effect, object, cluster));
            to_confirm
                .extend(doubtful.map(|pod| pod_need(self.namespace, &pod)).filter(|need| !confirmed.contains(need)));
            events = changes(object, effects);
        }
        Work { subject: Target::of(object), result, events, to_confirm }
    }

    async fn finish(&self, Work { subject, result, events, to_confirm }: Work) -> Duration {
        let Reconciliation { effects, recheck_at, .. } = match result {
            Ok(_) if !to_confirm.is_empty() => return SOON,
            Ok(result) => result,
            Err(failure) => {
                if self.reported.is_new(&subject, &failure.message) {
                    self.app.emit(&subject, &Event::warning("CannotReconcile", failure.message)).await;
                }
                return IN_A_WHILE;
            }
        };
        // A stuck pod goes only once its subset is marked, or its replacement would go back there.
        let (statuses, pods): (Vec<_>, Vec<_>) =
            effects.into_iter().partition(|e| matches!(e, Effect::SetStatus { .. }));
        for effects in [statuses, pods] {
            if !self.app.may_reconcile() {
                return SOON;
            }
            let results = stream::iter(effects).map(async |effect| self.app.commit(&effect).await);
            let results: Vec<_> = results.buffer_unordered(PARALLEL_REQUESTS).collect().await;
            match results.into_iter().filter_map(Result::err).min_by_key(Failure::is_conflict) {
                Some(failure) if failure.is_conflict() => return SOON,
                Some(failure) => {
                    tracing::warn!(namespace = self.namespace, name = subject.name, %failure, "a write failed");
                    return IN_A_WHILE;
                }
                None => {}
            }
        }
        for event in &events {
            self.app.emit(&subject, event).await;
        }
        recheck_at.map_or(EVENTUALLY, |at| Duration::from_millis((at.0 - now().0).try_into().unwrap_or(0)))
    }
}

fn failure_of(error: &LookupError, view: &View<'_>, fetched: &Fetched) -> Failure {
    match error {
        LookupError::Error(error) => view.explain(error),
        LookupError::Needs(needs) => {
            needs.iter().find_map(|need| fetched.get(need)?.clone().err()).unwrap_or_else(|| {
                Failure::new(format!(
                    "{} cannot be read",
                    podballast_core::model::some_of(needs.iter().map(ToString::to_string))
                ))
            })
        }
    }
}

/// The pods whose cached copies are too little to go on. Adoption compares a pod's whole spec with the subsets. And a
/// reservation that ends while its pod looks untouched may only show that the watch has stalled.
fn doubtful_pods(effect: &Effect, object: &Object<'_>, cluster: &Cluster<'_>) -> Vec<String> {
    match effect {
        Effect::Annotate { target, annotations, .. } if annotations.contains_key(Placement::ANNOTATION) => {
            vec![target.name.clone()]
        }
        Effect::SetStatus { status: Status::Budget(status), .. } => {
            let stored: BudgetStatus = object.status.read("status").unwrap_or_default();
            let is_active = |name: &&str| matches!(cluster.pod_named(object.namespace(), name, false), Ok(Some(pod)) if pod.is_active());
            stored
                .reserved_pods()
                .filter(|pod| status.reservation(pod).is_none())
                .filter(is_active)
                .map(Into::into)
                .collect()
        }
        _ => Vec::new(),
    }
}
