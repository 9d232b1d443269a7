//! One pass over a namespace: asks the core what its budgets and spreads call for, and makes those writes.

use super::events::{Event, ReportedFaults, changes, emit};
use super::{Leadership, Surges, WorkQueue};
use crate::client::Error;
use crate::clock::now;
use crate::serve::admission::Batcher;
use crate::serve::cache::{Change, PARALLEL_REQUESTS, Store, off_thread};
use crate::serve::setup::Enforcement;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use podballast_core::model::{Effect, Settings, Time};
use podballast_core::ops::reconcile::Reconciliation;
use podballast_core::ops::writing::{Pending, Reads, Work, has_slot_for_deletion, plan_pass, plan_surges, plan_wakes};
use podballast_core::rules::surge::Steps;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Changes come in bursts, which one pass can take together.
const AFTER_A_CHANGE: Duration = Duration::from_millis(50);
/// A status that admission wrote calls for no haste: the pods that it is about have yet to change.
const AFTER_A_STATUS: Duration = Duration::from_secs(1);
/// How long a pass gives way to admissions, whose writes it would only conflict with.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(1);
const SOON: Duration = Duration::from_millis(100);
/// After a failure, and for custom owners, which no watch reports on.
const IN_A_WHILE: Duration = Duration::from_secs(5);
/// For what no watch of the namespace shows, such as a node's labels.
const EVENTUALLY: Duration = Duration::from_secs(60);

pub struct Reconciler {
    pub store: Arc<Store>,
    pub batcher: Arc<Batcher>,
    pub enforcement: Arc<Enforcement>,
    pub leadership: Arc<Leadership>,
    pub queue: WorkQueue,
    pub reported: ReportedFaults,
    pub surges: Surges,
    /// The namespaces where a PodDisruptionBudget has changed, and has a slot for a deletion.
    pub with_slots: Mutex<BTreeSet<String>>,
}

impl Reconciler {
    pub fn note(&self, change: &Change<'_>) {
        match *change {
            Change::Listed => self.queue_everything(),
            Change::Object { namespace, is_status_alone, before, after, .. } => {
                let is_leader = self.leadership.since().is_some();
                self.surges.note(namespace, before, after, is_leader);
                if is_leader && after.is_some_and(|entry| has_slot_for_deletion(entry, &self.enforcement.settings)) {
                    self.with_slots.lock().insert(namespace.into());
                    // A controller that has not backed off takes the slot meanwhile.
                    self.queue.add(namespace, AFTER_A_STATUS);
                }
                let has_surges = || self.surges.namespaces.lock().contains(namespace);
                if is_leader && (self.store.cache.read().is_guarded(namespace) || has_surges()) {
                    self.queue.add(namespace, if is_status_alone { AFTER_A_STATUS } else { AFTER_A_CHANGE });
                }
            }
        }
    }

    pub fn queue_everything(&self) {
        let (guarded, with_surges) = {
            let cache = self.store.cache.read();
            (cache.guarded_namespaces(), cache.namespaces_with_surges())
        };
        self.surges.namespaces.lock().extend(with_surges.iter().cloned());
        guarded.union(&with_surges).for_each(|namespace| self.queue.add(namespace, Duration::ZERO));
    }

    /// Only the holder of the Lease reconciles, and only from watches that it listed after it won.
    fn may_reconcile(&self) -> bool {
        self.leadership.since().is_some_and(|since| self.store.cache.read().is_listed_since(since))
    }

    /// How long until the next pass is due; `None` if there is nothing left to keep, or another replica keeps it.
    pub async fn pass(&self, namespace: &str) -> Option<Duration> {
        let statuses = self.keep_statuses(namespace).await;
        self.wake_controllers(namespace).await;
        statuses.into_iter().chain(self.follow_surges(namespace).await).min()
    }

    async fn wake_controllers(&self, namespace: &str) {
        let is_due = self.with_slots.lock().remove(namespace) && self.may_reconcile();
        let Some(settings) = self.enforcement.features().enforced.filter(|_| is_due) else { return };
        let snapshot = self.store.snapshot(namespace);
        for effect in off_thread(move || plan_wakes(&snapshot, &settings)).await {
            if let Err(failure) = self.store.commit(&effect).await {
                tracing::warn!(namespace, %failure, "a controller cannot be told of a free slot");
            }
        }
    }

    /// A surge that has begun is seen to its end, even if the budget has gone or been handed to Kruise.
    async fn follow_surges(&self, namespace: &str) -> Option<Duration> {
        if !self.surges.namespaces.lock().contains(namespace) {
            return None;
        } else if self.store.snapshot(namespace).has_surges() == Some(false) {
            self.surges.namespaces.lock().remove(namespace);
            return None;
        }
        let mut reads = Reads::default();
        let Steps { steps, recheck_at } = loop {
            if !self.may_reconcile() {
                return self.leadership.since().map(|_| SOON);
            }
            let (snapshot, known, settings) =
                (self.store.snapshot(namespace), reads.clone(), self.enforcement.settings.clone());
            match off_thread(move || plan_surges(&snapshot, &known, &settings)).await {
                Ok(steps) => break steps,
                Err(Pending::Reads(wanted)) => self.store.read_into(wanted, &mut reads).await,
                Err(Pending::Failed(failure)) => {
                    tracing::warn!(namespace, %failure, "the pods that are being replaced cannot be counted");
                    return Some(IN_A_WHILE);
                }
            }
        };
        let mut again = until(recheck_at).min(IN_A_WHILE);
        for step in steps {
            match self.surges.carry_out(step).await {
                Ok(()) => {}
                Err(failure) if failure.is_conflict() => again = SOON,
                // Kubernetes' own count of a PodDisruptionBudget may be a moment behind ours.
                Err(Error::Status { code: 429, .. }) => again = again.min(AFTER_A_STATUS),
                Err(failure) => tracing::warn!(namespace, %failure, "a pod that is being replaced cannot be changed"),
            }
        }
        Some(again)
    }

    async fn keep_statuses(&self, namespace: &str) -> Option<Duration> {
        let settings = self.enforcement.features().enforced;
        let Some(settings) = settings.filter(|_| self.store.cache.read().is_guarded(namespace)) else {
            self.reported.keep_only(namespace, &[]);
            return None;
        };
        let deferred_until = Instant::now() + LONGEST_DEFERRAL;
        while self.may_reconcile() && self.batcher.is_busy(namespace) && Instant::now() < deferred_until {
            sleep(AFTER_A_CHANGE).await;
        }
        let (mut reads, mut has_confirmed) = (Reads::default(), false);
        let work = loop {
            if !self.may_reconcile() {
                return self.leadership.since().map(|_| SOON);
            }
            let wanted = match self.plan(namespace, &reads, &settings).await {
                Ok(work) if has_confirmed || work.iter().all(|work| work.to_confirm.is_empty()) => break work,
                Ok(work) => {
                    has_confirmed = true;
                    work.into_iter().flat_map(|work| work.to_confirm).collect()
                }
                Err(Pending::Reads(wanted)) => wanted,
                Err(Pending::Failed(failure)) => {
                    tracing::warn!(namespace, %failure, "a namespace cannot be reconciled");
                    return Some(IN_A_WHILE);
                }
            };
            self.store.read_into(wanted, &mut reads).await;
        };
        let faulty = work.iter().filter(|work| work.result.is_err()).map(|work| &work.subject);
        self.reported.keep_only(namespace, &Vec::from_iter(faulty));
        let finished = stream::iter(work).map(|work| self.carry_out(work)).buffer_unordered(PARALLEL_REQUESTS);
        Some(finished.fold(if reads.has_owners() { IN_A_WHILE } else { EVENTUALLY }, async |a, b| a.min(b)).await)
    }

    async fn plan(&self, namespace: &str, reads: &Reads, settings: &Arc<Settings>) -> Result<Vec<Work>, Pending> {
        let (snapshot, reads, settings) = (self.store.snapshot(namespace), reads.clone(), settings.clone());
        let seconds = self.store.metrics.reconcile_seconds.clone();
        off_thread(move || {
            let started = Instant::now();
            plan_pass(&snapshot, &reads, &settings).inspect(|_| seconds.observe(started.elapsed().as_secs_f64()))
        })
        .await
    }

    /// Returns how long until the object should be looked at again.
    async fn carry_out(&self, Work { subject, stored_status, result, to_confirm }: Work) -> Duration {
        let Reconciliation { effects, recheck_at, .. } = match result {
            Ok(_) if !to_confirm.is_empty() => return SOON,
            Ok(result) => result,
            Err(error) => {
                if self.reported.is_new(&subject, &error.to_string()) {
                    emit(&self.store.api, &subject, &Event::warning("CannotReconcile", error.to_string())).await;
                }
                return IN_A_WHILE;
            }
        };
        let events = changes(&stored_status, &effects);
        // A stuck pod goes only once its subset is marked, or its replacement would go back there.
        let (statuses, pods): (Vec<_>, Vec<_>) =
            effects.into_iter().partition(|effect| matches!(effect, Effect::SetStatus { .. }));
        for effects in [statuses, pods] {
            if !self.may_reconcile() {
                return SOON;
            }
            let results = stream::iter(effects).map(async |effect| self.store.commit(&effect).await);
            let results: Vec<_> = results.buffer_unordered(PARALLEL_REQUESTS).collect().await;
            match results.into_iter().filter_map(Result::err).min_by_key(Error::is_conflict) {
                Some(failure) if failure.is_conflict() => return SOON,
                Some(failure) => {
                    tracing::warn!(namespace = subject.namespace, name = subject.name, %failure, "a write failed");
                    return IN_A_WHILE;
                }
                None => {}
            }
        }
        for event in &events {
            emit(&self.store.api, &subject, event).await;
        }
        until(recheck_at)
    }
}

fn until(time: Option<Time>) -> Duration {
    time.map_or(EVENTUALLY, |at| Duration::from_millis((at.0 - now().0).try_into().unwrap_or(0)))
}
