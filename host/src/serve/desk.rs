//! Decides together the requests that wait in one namespace, and writes each status once for all of them.

use super::App;
use super::facts::{Fetched, Stall, cached_list};
use super::judge::judge;
use super::store::Entry;
use crate::client::{Failure, Result};
use futures::future::join_all;
use hyper::body::Bytes;
use parking_lot::Mutex;
use podballast_core::context::{Need, Slot};
use podballast_core::json::{self, Raw};
use podballast_core::model::{Decision, Effect, Settings, Status, Target};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

/// Commit, lag and clock skew together must stay under half of the shortest reservation's life.
pub const LONGEST_WAIT: Duration = Duration::from_secs(4);

pub struct Job {
    pub review: Bytes,
    pub settings: Arc<Settings>,
    /// The named objects that were read for it already.
    pub fetched: Fetched,
    pub answer: oneshot::Sender<Result<Decision>>,
}

/// The jobs that wait, in each namespace that has a batch under way.
#[derive(Default)]
pub struct Desks(Mutex<HashMap<String, Vec<Job>>>);

impl Desks {
    pub fn is_busy(&self, namespace: &str) -> bool {
        self.0.lock().contains_key(namespace)
    }

    /// Adds the waiting jobs to `batch`, and closes the desk if that leaves it empty.
    fn take(&self, namespace: &str, batch: &mut Vec<Job>) {
        let mut desks = self.0.lock();
        batch.extend(desks.get_mut(namespace).map(std::mem::take).unwrap_or_default());
        batch.retain(|job| !job.answer.is_closed());
        if batch.is_empty() {
            desks.remove(namespace);
        }
    }
}

pub fn submit(app: &Arc<App>, namespace: &str, job: Job) {
    let mut desks = app.desks.0.lock();
    if let Some(waiting) = desks.get_mut(namespace) {
        return waiting.push(job);
    }
    desks.insert(namespace.into(), vec![job]);
    tokio::spawn(serve(app.clone(), namespace.to_owned()));
}

async fn serve(app: Arc<App>, namespace: String) {
    let mut batch = Vec::new();
    loop {
        app.desks.take(&namespace, &mut batch);
        if batch.is_empty() {
            return;
        }
        // Jobs that are left in the batch are tried again, until their requests give up.
        timeout(LONGEST_WAIT, round(&app, &namespace, &mut batch)).await.ok();
    }
}

/// A kind and a name.
type Written = (String, String);
/// The last status that the batch gives each object.
type Drafts = BTreeMap<Written, (Target, Status)>;

fn written(target: &Target) -> Written {
    (target.kind.clone(), target.name.clone())
}

async fn round(app: &App, namespace: &str, batch: &mut Vec<Job>) {
    let mut fetched: Fetched = batch.iter().flat_map(|job| job.fetched.clone()).collect();
    let rules = [Slot::Budgets, Slot::Spreads].map(|slot| Need::list(slot, Some(namespace)));
    for need in &rules {
        if let Some(entries) = cached_list(&app.store.read(), need.slot, namespace) {
            fetched.insert(need.clone(), Ok(entries.into_iter().cloned().collect()));
        }
    }
    app.fetch(rules.into_iter().filter(|need| !fetched.contains_key(need)).collect(), &mut fetched).await;
    let (outcomes, drafts) = loop {
        match decide_all(app, namespace, batch, fetched.clone()) {
            Ok(decided) => break decided,
            Err(needs) => app.fetch(needs, &mut fetched).await,
        }
    };
    let failures = commit(app, drafts).await;
    app.metrics.batch_size.observe(batch.len() as f64);
    for (job, outcome) in std::mem::take(batch).into_iter().zip(outcomes) {
        let effects = outcome.iter().flat_map(|decision| &decision.effects);
        let mut own_failures = effects.filter_map(|effect| failures.get(&written(effect.target())));
        match own_failures.find(|failure| !failure.is_conflict()) {
            // What was reserved elsewhere for this request is left to expire, since a retry may rely on it.
            Some(failure) => drop(job.answer.send(Err(Failure::new(failure)))),
            None if failures.is_empty() => drop(job.answer.send(outcome)),
            // Even a refusal may rest on a draft that was not stored.
            None => batch.push(job),
        }
    }
    if !batch.is_empty() {
        sleep(Duration::from_micros(fastrand::u64(..5000))).await;
    }
}

/// Each decision sees the statuses that those before it drafted.
fn decide_all(
    app: &App,
    namespace: &str,
    batch: &[Job],
    mut fetched: Fetched,
) -> std::result::Result<(Vec<Result<Decision>>, Drafts), Vec<Need>> {
    let store = app.store.read();
    let (mut outcomes, mut drafts, mut needs) = (Vec::new(), Drafts::new(), Vec::new());
    for job in batch {
        let request = json::utf8(&job.review).and_then(json::read).map_err(|error| Stall::Failed(error.into()));
        match request.and_then(|request| judge(&store, &fetched, &request, &job.settings)) {
            Ok(decision) => {
                let drafted = decision.effects.iter().try_for_each(|effect| {
                    let Effect::SetStatus { target, status } = effect else { return Ok(()) };
                    drafts.insert(written(target), (target.clone(), status.clone()));
                    draft(&mut fetched, namespace, target, status)
                });
                outcomes.push(drafted.map(|()| decision));
            }
            Err(Stall::Failed(failure)) => outcomes.push(Err(failure)),
            Err(Stall::Fetch(lacking)) => needs.extend(lacking),
        }
    }
    if needs.is_empty() { Ok((outcomes, drafts)) } else { Err(needs) }
}

fn draft(fetched: &mut Fetched, namespace: &str, target: &Target, status: &Status) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Parts<'a> {
        #[serde(borrow)]
        metadata: Raw<'a>,
        spec: Raw<'a>,
    }
    let slot = if matches!(status, Status::Spread(_)) { Slot::Spreads } else { Slot::Budgets };
    let mut entries = fetched.get_mut(&Need::list(slot, Some(namespace))).into_iter().flatten().flatten();
    let entry = entries.find(|entry| Ok(entry.version) == target.resource_version.parse());
    let entry = entry.ok_or_else(|| Failure::new(format!("{} {} has no resourceVersion", target.kind, target.name)))?;
    let Parts { metadata: Raw(metadata), spec: Raw(spec) } = json::read(entry.text())?;
    let [api_version, kind, status] =
        [json::write(&target.api_version), json::write(&target.kind), json::write(status)];
    let text = format!(
        r#"{{"apiVersion":{api_version},"kind":{kind},"metadata":{metadata},"spec":{spec},"status":{status}}}"#
    );
    *entry = Entry::new(slot, text)?.1;
    Ok(())
}

/// Budgets go first, so that no place in a spread is freed for a pod that then has to stay.
async fn commit(app: &App, drafts: Drafts) -> BTreeMap<Written, Failure> {
    let (budgets, spreads): (Drafts, Drafts) =
        drafts.into_iter().partition(|(_, (_, s))| matches!(s, Status::Budget(_)));
    let mut failures = BTreeMap::new();
    for drafts in [budgets, spreads] {
        if failures.is_empty() {
            let results = join_all(drafts.values().map(|(target, status)| app.set_status(target, status))).await;
            failures.extend(drafts.into_keys().zip(results).filter_map(|(key, result)| Some((key, result.err()?))));
        }
    }
    failures
}
