//! Freeing the place of a pod that is deleted or evicted, so that its replacement can take it.

use super::spec::{Placement, Spread, revision_of};
use super::state::status_for_admission;
use crate::context::{Cluster, Lookup, LookupError, both};
use crate::model::{Effect, Pod, Settings, Status, Step, Target, counted, some_of, title};

/// The write that frees the place, if one is due, with the step that explains it.
pub fn release(pod: &Pod<'_>, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Option<(Effect, Step)>> {
    let placement =
        Placement::of(pod).filter(|_| pod.is_active() && !pod.is_surging() && pod.metadata.controller().is_some());
    let Some(placement) = placement else { return Ok(None) };
    let mut spreads = cluster.spreads(Some(pod.namespace()))?.iter();
    let Some(object) = spreads.find(|spread| spread.name() == placement.name) else { return Ok(None) };
    let spread = Spread::read(object)?;
    let is_capped = |index: &usize| spread.subsets.get(*index).is_some_and(|subset| subset.max_replicas.is_some());
    let index = spread.subset_index(&placement.subset).filter(|index| is_capped(index) || spread.fill.is_some());
    let Some(index) = index.filter(|_| !spread.target_kind().is_stateful()) else { return Ok(None) };

    let (status, caps) = (status_for_admission(&spread, cluster, settings), spread.caps(cluster, settings));
    let ((mut status, caps), now) = both(both(status, caps), cluster.now())?;
    let statuses = status.versioned_subset_statuses.get_mut(revision_of(pod, settings));
    let Some(subset_status) = statuses.and_then(|statuses| statuses.get_mut(index)) else { return Ok(None) };
    if subset_status.deleting_pods.contains_key(pod.name()) {
        return Ok(None);
    }
    // The reservation moves to the pod's name, so that it and the deletion cancel out until a list shows the pod.
    if let Some(since) = subset_status.creating_pods.remove(&placement.uid) {
        subset_status.creating_pods.insert(pod.name().into(), since);
    }
    subset_status.deleting_pods.insert(pod.name().into(), now.floor());
    subset_status.missing_replicas =
        subset_status.room(caps.get(index).copied().flatten()).min(subset_status.missing_replicas.saturating_add(1));

    let left = if is_capped(&index) && subset_status.missing_replicas >= 0 {
        counted(subset_status.missing_replicas, "free place")
    } else {
        counted(subset_status.taken(), "pod")
    };
    let message = format!("subset {} is left with {left}", subset_status.name);
    let step =
        Step::new("release", message).with_numbers(&[("missingReplicas", subset_status.missing_replicas.into())]);
    Ok(Some((
        Effect::SetStatus { target: Target::of(object), status: Status::Spread(status) },
        step.about(&object.title()),
    )))
}

/// The warning for a disruption that goes on although [`release`] failed.
pub fn not_released(pod: &Pod<'_>, error: &LookupError) -> String {
    let spread = title("WorkloadSpread", pod.namespace(), &Placement::of(pod).unwrap_or_default().name);
    let cause = match error {
        LookupError::Error(error) => error.to_string(),
        LookupError::Needs(needs) => format!("{} could not be read", some_of(needs.iter().map(ToString::to_string))),
    };
    format!("{spread} did not free the place of {}: {cause}", pod.pod_title())
}
