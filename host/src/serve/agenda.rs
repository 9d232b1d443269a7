//! When each namespace is next reconciled.

use super::App;
use super::controller::Pass;
use super::events::Reported;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

const PARALLEL_PASSES: usize = 8;
/// How long a pass gives way to admissions, whose writes it would only conflict with.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(1);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Agenda {
    due: Mutex<HashMap<String, Instant>>,
    changed: Notify,
}

impl Agenda {
    /// An earlier time that is set already stays.
    pub fn add(&self, namespace: &str, delay: Duration) {
        let (mut due, at) = (self.due.lock(), Instant::now() + delay);
        if due.get(namespace).is_none_or(|earlier| at < *earlier) {
            due.insert(namespace.into(), at);
            self.changed.notify_one();
        }
    }
}

/// Never returns. Works only while this replica holds the Lease, from watches that were listed after it won.
pub async fn work(app: Arc<App>) {
    let reported = Reported::default();
    let (mut passes, mut running) = (FuturesUnordered::new(), HashSet::new());
    loop {
        let now = Instant::now();
        let mut wake = now + LONGEST_DEFERRAL;
        if app.may_reconcile() {
            let mut due = app.agenda.due.lock();
            let mut waiting: Vec<_> = due.iter().filter(|(name, _)| !running.contains(*name)).collect();
            waiting.sort_by_key(|(_, at)| **at);
            let mut starting = Vec::new();
            for (namespace, &at) in waiting {
                if at > now {
                    wake = wake.min(at);
                    break;
                } else if app.desks.is_busy(namespace) && now < at + LONGEST_DEFERRAL {
                    wake = wake.min(now + LOOK_AGAIN);
                } else if running.len() + starting.len() < PARALLEL_PASSES {
                    starting.push(namespace.clone());
                }
            }
            for namespace in starting {
                due.remove(&namespace);
                running.insert(namespace.clone());
                let (app, reported) = (&app, &reported);
                passes.push(async move {
                    let again = Pass { app, namespace: &namespace, reported }.run().await;
                    again.into_iter().for_each(|delay| app.agenda.add(&namespace, delay));
                    namespace
                });
            }
        }
        tokio::select! {
            Some(namespace) = passes.next() => drop(running.remove(&namespace)),
            () = app.agenda.changed.notified() => {}
            () = sleep_until(wake) => {}
        }
    }
}
