//! Runs one batch for each namespace in which requests wait for a write or a list.

use crate::serve::cache::{Store, off_thread};
use futures::future::join_all;
use parking_lot::Mutex;
use podballast_core::model::{Decision, Target};
use podballast_core::ops::writing::{Batch, Error, Job, Reads, StatusWrite, WriteError};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

/// By then every request that waits for the write has been refused.
const SLOWEST_WRITE: Duration = Duration::from_secs(4);

pub type Caller = oneshot::Sender<Result<Decision, Error>>;
type Waiting = Vec<(Job<Caller>, Reads)>;

pub struct Batcher {
    store: Arc<Store>,
    /// The requests that have yet to join, in each namespace whose batch is running.
    waiting: Mutex<HashMap<String, Waiting>>,
}

impl Batcher {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, waiting: Mutex::default() }
    }

    pub fn is_busy(&self, namespace: &str) -> bool {
        self.waiting.lock().contains_key(namespace)
    }

    pub fn submit(self: &Arc<Self>, namespace: &str, job: Job<Caller>, reads: Reads) {
        let start = || {
            tokio::spawn(self.clone().run(namespace.to_owned()));
            Vec::new()
        };
        self.waiting.lock().entry(namespace.into()).or_insert_with(start).push((job, reads));
    }

    /// Adds the waiting requests to the batch. If that leaves it empty, the namespace is no longer busy.
    fn fill(&self, namespace: &str, batch: &mut Batch<Caller>) {
        let mut waiting = self.waiting.lock();
        for (job, reads) in waiting.get_mut(namespace).map(std::mem::take).unwrap_or_default() {
            batch.push(job, reads);
        }
        batch.retain(|caller| !caller.is_closed());
        if batch.is_empty() {
            waiting.remove(namespace);
        }
    }

    async fn run(self: Arc<Self>, namespace: String) {
        let mut batch = Batch::default();
        loop {
            self.fill(&namespace, &mut batch);
            if batch.is_empty() {
                return;
            }
            let snapshot = self.store.snapshot(&namespace);
            let round;
            (round, batch) = off_thread(move || (batch.decide(&snapshot), batch)).await;
            if !round.recounts.is_empty() {
                self.store.cache.write().remember(&namespace, &round.recounts);
            }

            let failures = self.write(round.budget_writes, round.spread_writes).await;
            let answers = batch.settle(&failures);
            if !answers.is_empty() {
                self.store.metrics.batch_size.observe(answers.len() as f64);
            }
            // A caller that has given up needs no answer.
            answers.into_iter().for_each(|(caller, answer)| drop(caller.send(answer)));

            for (read, at, entries) in self.store.read_all(round.reads).await {
                batch.supply(read, at, entries);
            }
            if !failures.is_empty() {
                // Two replicas that conflict must not try again in step.
                sleep(Duration::from_micros(fastrand::u64(..5000))).await;
            }
        }
    }

    /// Returns the writes that were not stored.
    async fn write(&self, budgets: Vec<StatusWrite>, spreads: Vec<StatusWrite>) -> Vec<(Target, WriteError)> {
        let mut failures = self.write_each(budgets).await;
        if failures.is_empty() {
            return self.write_each(spreads).await;
        }
        failures.extend(spreads.into_iter().map(|write| (write.target, WriteError::Skipped)));
        failures
    }

    async fn write_each(&self, writes: Vec<StatusWrite>) -> Vec<(Target, WriteError)> {
        let failures = writes.into_iter().map(async |StatusWrite { target, status }| {
            let error = match timeout(SLOWEST_WRITE, self.store.set_status(&target, &status)).await {
                Ok(Ok(())) => return None,
                Ok(Err(error)) if error.is_conflict() => WriteError::Conflict,
                Ok(Err(error)) => WriteError::Failed(error.into()),
                Err(_) => WriteError::Failed(Error::Unavailable("the API server was slow; try again".into())),
            };
            Some((target, error))
        });
        join_all(failures).await.into_iter().flatten().collect()
    }
}
