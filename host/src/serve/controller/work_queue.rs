//! When each namespace is next reconciled.

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::stream::{FuturesUnordered, StreamExt};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use std::collections::HashSet;
use std::time::Duration;
use tokio::time::Instant;

const PARALLEL_PASSES: usize = 8;

#[derive(Clone)]
pub struct WorkQueue(UnboundedSender<ScheduleRequest<String>>);

/// The other end of a [`WorkQueue`].
pub struct Worker {
    queue: WorkQueue,
    requests: UnboundedReceiver<ScheduleRequest<String>>,
}

impl WorkQueue {
    pub fn new() -> (Self, Worker) {
        let (sender, requests) = unbounded();
        (Self(sender.clone()), Worker { queue: Self(sender), requests })
    }

    /// An earlier time that is set already stays.
    pub fn add(&self, namespace: &str, delay: Duration) {
        // The worker is gone only while the replica stops.
        self.0.unbounded_send(ScheduleRequest { message: namespace.into(), run_at: Instant::now() + delay }).ok();
    }
}

impl Worker {
    /// Never returns. `pass` says how long until the namespace is due again, if it is.
    pub async fn run(self, pass: impl AsyncFn(&str) -> Option<Duration>) {
        let mut due = std::pin::pin!(scheduler(self.requests));
        let (mut passes, mut running) = (FuturesUnordered::new(), HashSet::<String>::new());
        loop {
            let can_start = |namespace: &String| running.len() < PARALLEL_PASSES && !running.contains(namespace);
            let mut startable = due.as_mut().hold_unless(can_start);
            tokio::select! {
                Some(namespace) = startable.next() => {
                    running.insert(namespace.clone());
                    let pass = &pass;
                    passes.push(async move { (pass(&namespace).await, namespace) });
                }
                Some((again, namespace)) = passes.next() => {
                    again.into_iter().for_each(|delay| self.queue.add(&namespace, delay));
                    running.remove(&namespace);
                }
            }
        }
    }
}
