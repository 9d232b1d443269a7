//! How far a decision may rest on the caches.
//!
//! They may refuse, since a client tries again, and they may charge, since the write is conditional. Any other allow
//! that rests on cached pods is decided again on what the API server says.

use super::facts::{CachedPods, Fetched, Stall, View};
use super::store::Store;
use podballast_core::context::Cluster;
use podballast_core::model::{Decision, Effect, LabelSelector, Request, Settings, Status};
use podballast_core::ops::admit::Admission;
use podballast_core::rules::budget::counted_with;

pub fn judge(store: &Store, fetched: &Fetched, request: &Request<'_>, settings: &Settings) -> Result<Decision, Stall> {
    let decide = |cluster: &Cluster<'_>| Admission { request, cluster, settings }.by_all_rules();
    let mut view = View::new(store, fetched, CachedPods::ALL);
    let mut decision = view.resolve(decide)?;
    let charges = |effect: &Effect| matches!(effect, Effect::SetStatus { status: Status::Budget(_), .. });
    if decision.allowed && (view.used.listed || (view.used.named && !decision.effects.iter().any(charges))) {
        // A budget can be misled only by pods that the cache still has. A spread also by those that it lacks.
        let narrowing = decision.effects.iter().all(charges).then(|| narrowing(request, &view.cluster)).flatten();
        view = View::new(store, fetched, CachedPods::default());
        view.narrowing = narrowing;
        decision = view.resolve(decide)?;
        if view.used.listed && !decision.effects.iter().all(charges) {
            view = View::new(store, fetched, CachedPods::default());
            decision = view.resolve(decide)?;
        }
    }
    if view.cluster.pods.is_some() {
        keep_reservations(&mut decision, &view.cluster).map_err(|error| Stall::Failed(error.into()))?;
    }
    Ok(decision)
}

/// The pods that a disruption's verdict rests on; `None` for any other request.
fn narrowing(request: &Request<'_>, cluster: &Cluster<'_>) -> Option<LabelSelector> {
    let old = request.old_object().ok().filter(|_| request.is_about("", "Pod") == Ok(true));
    counted_with(old.as_ref().or(cluster.pod.as_ref())?, cluster).ok()
}

fn keep_reservations(decision: &mut Decision, cluster: &Cluster<'_>) -> Result<(), podballast_core::Error> {
    for effect in &mut decision.effects {
        let Effect::SetStatus { target, status } = effect else { continue };
        let mut stored = cluster.budgets(None).into_iter().chain(cluster.spreads(None)).flatten();
        if let Some(stored) = stored.find(|object| object.name() == target.name && object.kind == target.kind.as_str())
        {
            status.keep_reservations(stored, cluster.now.unwrap_or_default())?;
        }
    }
    Ok(())
}

/// What would have been decided. Nobody may be keeping the statuses, so the cached pods are counted.
pub fn audit(store: &Store, fetched: &Fetched, request: &Request<'_>, settings: &Settings) -> Result<Decision, Stall> {
    View::new(store, fetched, CachedPods::ALL).resolve(|cluster| {
        if store.is_guarded(&request.namespace) {
            cluster.pods(Some(&request.namespace))?;
        }
        Admission { request, cluster, settings }.by_all_rules()
    })
}
