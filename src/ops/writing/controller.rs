//! One pass of the leader over a namespace: the writes that each budget and spread calls for, by the caches.

use super::reads::MAX_AGE;
use super::view::{Basis, View, invalid};
use super::{Entry, Error, Pending, Read, Reads, Snapshot, waiting_workloads};
use crate::context::{Cluster, LookupError, NamespacePods, Need, Slot};
use crate::model::{BudgetStatus, Effect, Object, SECOND, Settings, Status, Target, Time};
use crate::ops::reconcile::{Reconciliation, reconcile_apart};
use crate::rules::spread::Placement;
use crate::rules::surge;
use elsa::FrozenVec;

/// The most pods that one pass changes, so that statuses never wait long behind them.
const PODS_PER_PASS: usize = 100;
/// A reservation's time is rounded down to a second, and clocks differ.
const OUTLASTS_RECOUNTS: i64 = MAX_AGE + 2 * SECOND;

/// What one budget or spread calls for.
pub struct Work {
    pub subject: Target,
    /// The status that the effects replace, as JSON.
    pub stored_status: String,
    pub result: Result<Reconciliation, Error>,
    /// The pods to read whole. No effect may be made until a pass finds that the cache agrees with all of them.
    pub to_confirm: Vec<Read>,
}

pub fn plan_pass(snapshot: &Snapshot, reads: &Reads, settings: &Settings) -> Result<Vec<Work>, Pending> {
    let texts = FrozenVec::new();
    let mut view = View::new(snapshot, reads, &texts, Basis::Pods);
    view.list_pods()?;
    let confirmed = confirm(&mut view);
    let planned = view.resolve(|cluster| {
        let results = reconcile_apart(cluster, &snapshot.namespace, settings)?;
        let needs = results.iter().flat_map(|(_, result)| match result {
            Err(LookupError::Needs(needs)) => &needs[..],
            _ => &[],
        });
        // A need that cannot be met stops only the budgets and spreads that have it.
        let open: Vec<Need> = needs.filter(|need| !cluster.is_unmet(need)).cloned().collect();
        if !open.is_empty() {
            return Err(LookupError::Needs(open));
        }
        Ok(Vec::from_iter(results.into_iter().map(|(object, mut result)| {
            let doubtful = result.as_mut().map(|result| limit_and_find_doubtful_pods(result, object, cluster));
            (Target::of(object), object.status.0.to_owned(), doubtful.unwrap_or_default(), result)
        })))
    })?;
    let work = planned.into_iter().map(|(subject, stored_status, doubtful, result)| Work {
        subject,
        stored_status,
        to_confirm: doubtful.into_iter().filter(|read| !confirmed.contains(&read)).collect(),
        result: result.map_err(|error| match error {
            LookupError::Error(error) => invalid(&view.cluster, &error),
            LookupError::Needs(needs) => view.sources.cause(&needs),
        }),
    });
    Ok(work.collect())
}

/// The steps for the namespace's pods that are being replaced. They are made after the statuses that [`plan_pass`] gives.
pub fn plan_surges(snapshot: &Snapshot, reads: &Reads, settings: &Settings) -> Result<surge::Steps, Pending> {
    let texts = FrozenVec::new();
    let mut view = View::new(snapshot, reads, &texts, Basis::Pods);
    view.resolve(|cluster| surge::Steps::of(&NamespacePods::of(cluster, &snapshot.namespace)?, settings))
}

/// Puts the pods that were read whole in the place of their cached copies, and says which those are. A copy of another
/// version shows that the cache is behind.
fn confirm<'a>(view: &mut View<'a>) -> Vec<&'a Read> {
    let (snapshot, reads) = (view.sources.snapshot, view.sources.reads);
    let is_cached = |pod: &&Entry| snapshot.get("v1", "Pod", pod.name()).is_some_and(|own| own.version == pod.version);
    let named = reads.0.iter().filter(|(read, _)| matches!(read, Read::Need(need) if need.slot == Slot::Pod));
    let confirmed = named.filter_map(|(read, answer)| {
        let pod = answer.entries.as_ref().ok()?.first().filter(is_cached)?.pod()?;
        view.cluster.pods.as_mut()?.put(pod.clone());
        Some(read)
    });
    confirmed.collect()
}

fn limit_and_find_doubtful_pods(result: &mut Reconciliation, object: &Object<'_>, cluster: &Cluster<'_>) -> Vec<Read> {
    keep_young_reservations(result, object, cluster);
    // It only saves time, so a failure does not keep the status from being written.
    result.effects.extend(waiting_workloads::wake(&result.effects, object, cluster).unwrap_or_default());
    if result.effects.len() > PODS_PER_PASS {
        result.effects.truncate(PODS_PER_PASS);
        result.recheck_at = Some(Time::default());
    }
    let names = result.effects.iter().flat_map(|effect| doubtful_pods(effect, object, cluster));
    names.map(|name| Read::pod(object.namespace(), &name)).collect()
}

/// A pod that the cache lacks may be gone, or may be newer than a stalled watch. Its reservation stays until every recount
/// that was made before it is too old, since those replicas would otherwise spend its slot again.
fn keep_young_reservations(result: &mut Reconciliation, object: &Object<'_>, cluster: &Cluster<'_>) {
    let is_cached =
        |name: &str| cluster.pods.as_ref().is_some_and(|pods| !pods.named(object.namespace(), name).is_empty());
    result.effects.retain_mut(|effect| {
        let Effect::SetStatus { status: Status::Budget(status), .. } = effect else { return true };
        let stored: BudgetStatus = object.status.read("status").unwrap_or_default();
        let mut has_kept = false;
        for (pod, since) in &stored.disrupted_pods {
            let until = since.plus(OUTLASTS_RECOUNTS);
            if cluster.now.is_some_and(|now| now < until) && !is_cached(pod) {
                status.disrupted_pods.insert(pod.clone(), *since);
                result.recheck_at = Time::earliest(result.recheck_at, Some(until));
                has_kept = true;
            }
        }
        !has_kept || *status != stored
    });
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
            let ended = stored.reserved_pods().filter(|pod| status.reservation(pod).is_none());
            ended.filter(is_active).map(Into::into).collect()
        }
        _ => Vec::new(),
    }
}
