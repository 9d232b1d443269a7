//! One request's decision, and when a cached pod is enough for it.

use super::view::{Basis, View};
use super::{Error, Pending, Read, Reads, Snapshot, hidden_owner};
use crate::model::{Decision, Effect, Operation, Pod, Reason, Request, Rule, Settings, Status, Time, Verb};
use crate::ops::admit::{Admission, disrupted_pod};
use crate::rules::budget::{Disruption, classify_status_write, waived};
use elsa::FrozenVec;

/// How far a request gets on its own.
pub enum Progress {
    Decided(Decision),
    Failed(Error),
    /// Make these reads, and ask again.
    Reads(Vec<Read>),
    /// It takes a write or a list, and one of those serves every request that waits in a [`Batch`](super::Batch).
    NeedsBatch,
}

/// `arrived` is when the request came in.
pub fn decide_alone(
    snapshot: &Snapshot,
    reads: &Reads,
    request: &Request<'_>,
    settings: &Settings,
    arrived: Time,
) -> Progress {
    let texts = FrozenVec::new();
    let mut view = View::new(snapshot, reads, &texts, Basis::Statuses { waiting_since: arrived });
    view.narrow_budgets(request);
    let is_one_object = |read: &Read| matches!(read, Read::Need(need) if need.name.is_some());
    match from_statuses(&mut view, request, settings) {
        Ok(decision) if decision.effects.is_empty() => Progress::Decided(decision),
        Err(Pending::Reads(reads)) if reads.iter().all(is_one_object) => Progress::Reads(reads),
        // A batch tries again without the spreads, if the failure could be theirs.
        Err(Pending::Failed(error)) if without_spreads(request, settings).is_none() => Progress::Failed(error),
        _ => Progress::NeedsBatch,
    }
}

/// What would have been decided. Nobody may be keeping the statuses, so the cached pods are counted.
pub fn audit(
    snapshot: &Snapshot,
    reads: &Reads,
    request: &Request<'_>,
    settings: &Settings,
) -> Result<Decision, Pending> {
    let texts = FrozenVec::new();
    let mut view = View::new(snapshot, reads, &texts, Basis::Pods);
    if snapshot.is_guarded() {
        view.list_pods()?;
    }
    decide(&mut view, request, settings)
}

/// The settings for a removal whose place in a spread cannot be freed, since a spread never refuses a disruption.
/// `None` for any other request.
pub(super) fn without_spreads(request: &Request<'_>, settings: &Settings) -> Option<Settings> {
    let is_removal = request.is_eviction() || (request.verb() == Ok(Verb::Delete) && request.is_about_a_pod());
    let rules = [Rule::Budget, Rule::Protection].into_iter().filter(|rule| settings.applies(*rule)).collect();
    (is_removal && settings.applies(Rule::Spread)).then(|| Settings { rules: Some(rules), ..settings.clone() })
}

pub(super) fn place_not_freed(cause: &dyn std::fmt::Display) -> String {
    format!("podballast did not free the pod's place in a WorkloadSpread: {cause}")
}

/// The last resort for a request that has failed: a removal passes if that takes no read and no write.
pub fn decide_without_spreads(
    snapshot: &Snapshot,
    request: &Request<'_>,
    settings: &Settings,
    error: Error,
) -> Result<Decision, Error> {
    let decide = |settings| decide_alone(snapshot, &Reads::default(), request, &settings, snapshot.now);
    match without_spreads(request, settings).map(decide) {
        Some(Progress::Decided(mut decision)) if decision.allowed => {
            decision.warnings.push(place_not_freed(&error));
            Ok(decision)
        }
        _ => Err(error),
    }
}

/// The namespace whose objects decide the request.
pub fn namespace_of<'r>(request: &'r Request<'_>) -> &'r str {
    if request.is_about("", "Namespace") == Ok(true) && request.namespace.is_empty() {
        &request.name
    } else {
        &request.namespace
    }
}

/// Whether the request deletes a pod, or begins to, in a way that a PodDisruptionBudget could refuse.
pub(super) fn is_judged_deletion(request: &Request<'_>, settings: &Settings) -> bool {
    let is_waived = |pod: Pod<'_>| {
        let disruption = Disruption { pod: &pod, operation: Operation::Delete, user: &request.user_info.username };
        matches!(waived(&disruption), Ok(Some(_)))
    };
    let begins_deletion = || {
        let operation = request.old_object().and_then(|old| classify_status_write(&old, &request.object()?));
        operation == Ok(Some(Operation::Delete))
    };
    (request.verb() == Ok(Verb::Delete) || request.sub_resource == "status" && begins_deletion())
        && request.is_about_a_pod()
        && settings.judges_deletions()
        && !request.is_exempt(&settings.exempt)
        && request.old_object().is_ok_and(|pod| !is_waived(pod))
}

pub(super) fn decide(view: &mut View<'_>, request: &Request<'_>, settings: &Settings) -> Result<Decision, Pending> {
    // The view may hold the pod of an earlier request.
    view.cluster.pod = None;
    let decision = view.resolve(|cluster| Admission { request, cluster, settings }.by_all_rules())?;
    use Reason::{CannotWait, Exempt, NotConcerned, NotDisruptive, PodNotProtected, PodUnavailable};
    let needs_no_budget = matches!(
        decision.reason,
        CannotWait | Exempt | NotConcerned | NotDisruptive | PodNotProtected | PodUnavailable
    );
    if decision.allowed
        && !needs_no_budget
        && view.sources.reads.has_owners()
        && let Ok(Some(pod)) = disrupted_pod(request, &view.cluster)
    {
        hidden_owner::check(&pod, view)?;
    }
    Ok(decision)
}

/// A cached pod may be refused, since a client tries again. It may be charged for if a recent list confirms its labels.
/// Any other allow is decided on what the API server says of the pod.
pub(super) fn from_statuses(
    view: &mut View<'_>,
    request: &Request<'_>,
    settings: &Settings,
) -> Result<Decision, Pending> {
    if is_judged_deletion(request, settings) {
        view.sources.require_recent_budgets()?;
    }
    let decision = decide(view, request, settings)?;
    let Some(pod) = view.cluster.pod.as_ref().filter(|_| decision.allowed) else { return Ok(decision) };
    let (read, snapshot) = (Read::pod(pod.namespace(), pod.name()), view.sources.snapshot);
    let charges = |effect: &Effect| matches!(effect, Effect::SetStatus { status: Status::Budget(_), .. });
    let is_confirmed = view.sources.reads.get(&read).is_some()
        || (decision.effects.iter().any(charges) && snapshot.recounts.confirms(pod, snapshot.now));
    if is_confirmed { Ok(decision) } else { Err(Pending::Reads(vec![read])) }
}

/// Decides from a fresh list, which may have seen the end of a reservation that other replicas' caches have not. Those
/// would then see neither the reservation nor its outcome, so every unexpired one stays in the status.
pub(super) fn from_pods(view: &mut View<'_>, request: &Request<'_>, settings: &Settings) -> Result<Decision, Pending> {
    let mut decision = decide(view, request, settings)?;
    let cluster = &view.cluster;
    for effect in &mut decision.effects {
        let Effect::SetStatus { target, status } = effect else { continue };
        let mut all = cluster.budgets(None).into_iter().chain(cluster.spreads(None)).flatten();
        if let Some(stored) = all.find(|object| object.name() == target.name && object.kind == target.kind.as_str()) {
            status.keep_reservations(stored, view.sources.snapshot.now).map_err(|e| Pending::Failed(e.into()))?;
        }
    }
    Ok(decision)
}
