//! Whether a pod counts as available: running, ready, and not in the middle of an update.

use crate::Error;
use crate::json::{self, Raw, Text};
use crate::model::fields::readers::{BUDGET, DIGESTS, IMAGES, Readers, SIDECARS};
use crate::model::{Container, ContainerStatus, Phase, Pod};
use serde::Deserialize;
use std::collections::BTreeMap;

const UNAVAILABLE_LABEL_PREFIX: &str = "unavailable-pod.kruise.io/";
// Early releases of Kruise wrote these two annotations without their prefix.
const GRACE: [&str; 2] = ["apps.kruise.io/inplace-update-grace", "inplace-update-grace"];
const STATE: [&str; 2] = ["apps.kruise.io/inplace-update-state", "inplace-update-state"];
const RUNTIME_META: &str = "apps.kruise.io/runtime-containers-meta";
const SIDECAR_STATE: &str = "kruise.io/sidecarset-inplace-update-state";
const SIDECAR_SETS: &str = "kruise.io/sidecarset-injected-list";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unavailable {
    Terminating,
    Finished,
    NotRunning,
    NotReady,
    Labelled,
    UpdatingInPlace,
    UpdatingSidecar,
    OtherDigest,
}

impl Unavailable {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Terminating => "terminating",
            Self::Finished => "finished",
            Self::NotRunning => "not running",
            Self::NotReady => "not ready",
            Self::Labelled => "labelled unavailable",
            Self::UpdatingInPlace => "being updated in place",
            Self::UpdatingSidecar => "having a sidecar updated",
            Self::OtherDigest => "running another digest than its spec pins",
        }
    }
}

/// Why the pod is unavailable, or `None` if it is available.
pub fn unavailability(pod: &Pod<'_>) -> Result<Option<Unavailable>, Error> {
    if let Some(why) = without_containers(pod) {
        return Ok(Some(why));
    }
    let has_update = has_update_annotation(pod);
    Ok(if has_update && is_updating_in_place(pod)? {
        Some(Unavailable::UpdatingInPlace)
    } else if has_update && is_updating_sidecar(pod)? {
        Some(Unavailable::UpdatingSidecar)
    } else {
        runs_other_digest(pod)?.then_some(Unavailable::OtherDigest)
    })
}

/// Why the pod is unavailable, whatever its containers run.
fn without_containers(pod: &Pod<'_>) -> Option<Unavailable> {
    Some(if pod.is_terminating() {
        Unavailable::Terminating
    } else if pod.is_finished() {
        Unavailable::Finished
    } else if pod.status.phase != Phase::Running {
        Unavailable::NotRunning
    } else if !pod.is_ready() {
        Unavailable::NotReady
    } else if pod.metadata.labels.keys().any(|key| key.starts_with(UNAVAILABLE_LABEL_PREFIX)) {
        Unavailable::Labelled
    } else {
        return None;
    })
}

/// Few pods have one, and one look at their keys spares the rest a search for each.
fn has_update_annotation(pod: &Pod<'_>) -> bool {
    pod.metadata.annotations.keys().any(|key| GRACE.contains(&key) || STATE.contains(&key) || key == SIDECAR_STATE)
}

/// Which fields [`unavailability`] reads of this pod, as far as the fields at hand show.
pub(super) fn readers_of(pod: &Pod<'_>) -> Readers {
    let has_update = has_update_annotation(pod);
    if (!has_update && has_original_spec(pod)) || without_containers(pod).is_some() {
        BUDGET
    } else if !has_update && !may_pin_digest(pod) {
        BUDGET | DIGESTS
    } else if outdated_sidecars(pod).is_ok_and(|names| names.is_empty()) {
        BUDGET | DIGESTS | IMAGES
    } else {
        BUDGET | DIGESTS | IMAGES | SIDECARS
    }
}

/// Whether the pod has started and is not ready. It may be well all the same, on a node that is cut off.
pub fn is_unready(pod: &Pod<'_>) -> bool {
    pod.is_active() && (pod.status.phase == Phase::Unknown || (pod.status.phase == Phase::Running && !pod.is_ready()))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateState<'a> {
    #[serde(borrow)]
    last_container_statuses: BTreeMap<Text<'a>, ContainerStatus<'a>>,
    update_env_from_metadata: bool,
    next_container_images: BTreeMap<Text<'a>, Raw<'a>>,
    next_container_ref_metadata: BTreeMap<Text<'a>, Raw<'a>>,
    next_container_resources: BTreeMap<Text<'a>, Raw<'a>>,
}

/// What a pod should run, and what it does.
struct Containers<'a> {
    wanted: Vec<Container<'a>>,
    statuses: Vec<ContainerStatus<'a>>,
}

impl<'a> Containers<'a> {
    fn of(pod: &Pod<'a>) -> Result<Self, Error> {
        Ok(Self { wanted: pod.containers()?, statuses: pod.container_statuses()? })
    }

    fn status(&self, name: &str) -> Option<&ContainerStatus<'a>> {
        self.statuses.iter().find(|status| status.name == name)
    }

    fn still_runs_old_image(&self, status: &ContainerStatus<'_>, before: &ContainerStatus<'_>) -> bool {
        fn untagged(image: &str) -> &str {
            image.strip_suffix(":latest").unwrap_or(image)
        }
        let wanted = self.wanted.iter().find(|container| container.name == status.name);
        status.image_id == before.image_id && untagged(&status.image) != untagged(wanted.map_or("", |c| &c.image))
    }
}

fn first_annotation<'p>(pod: &'p Pod<'_>, keys: [&str; 2]) -> Option<&'p str> {
    keys.iter().find_map(|key| pod.annotation(key))
}

/// An annotation that cannot be read is no evidence of an update, so the pod stays protected.
pub fn is_updating_in_place(pod: &Pod<'_>) -> Result<bool, Error> {
    if first_annotation(pod, GRACE).is_some() {
        return Ok(true);
    }
    let Some(Ok(state)) = first_annotation(pod, STATE).map(json::read::<UpdateState<'_>>) else {
        return Ok(false);
    };
    let containers = Containers::of(pod)?;
    let has_next_batch = !(state.next_container_images.is_empty()
        && state.next_container_ref_metadata.is_empty()
        && state.next_container_resources.is_empty());
    Ok(has_next_batch
        || (state.update_env_from_metadata && awaits_runtime_report(pod, &containers))
        || state.last_container_statuses.iter().any(|(name, before)| {
            containers.status(name).is_none_or(|status| containers.still_runs_old_image(status, before))
        }))
}

/// Whether kruise-daemon has yet to report the containers that are running now.
fn awaits_runtime_report(pod: &Pod<'_>, containers: &Containers<'_>) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Report<'a> {
        #[serde(borrow)]
        containers: Vec<ContainerStatus<'a>>,
    }
    let Some(report) = pod.annotation(RUNTIME_META) else { return true };
    json::read::<Report<'_>>(report).is_ok_and(|report| {
        containers.wanted.iter().any(|container| {
            let reported = report.containers.iter().find(|reported| reported.name == container.name);
            reported.zip(containers.status(&container.name)).is_none_or(|(a, b)| a.container_id != b.container_id)
        })
    })
}

/// The containers that a SidecarSet has begun to update and that still run their old image. Only if there are
/// any does availability depend on the containers' variables, which say whether each is an injected sidecar.
fn outdated_sidecars(pod: &Pod<'_>) -> Result<Vec<String>, Error> {
    let states = pod.annotation(SIDECAR_STATE).map(json::read::<BTreeMap<Text<'_>, UpdateState<'_>>>);
    let Some(Ok(states)) = states else { return Ok(Vec::new()) };
    let containers = Containers::of(pod)?;
    let is_injected = |set: &str| pod.annotation(SIDECAR_SETS).is_some_and(|sets| sets.split(',').any(|s| s == set));
    let before = states.iter().filter(|(set, _)| is_injected(set)).flat_map(|(_, s)| &s.last_container_statuses);
    let outdated = before.filter(|(name, before)| {
        containers.status(name).is_some_and(|status| containers.still_runs_old_image(status, before))
    });
    Ok(outdated.map(|(name, _)| name.to_string()).collect())
}

fn is_updating_sidecar(pod: &Pod<'_>) -> Result<bool, Error> {
    outdated_sidecars(pod)?.iter().try_fold(false, |found, name| Ok(found || is_sidecar(pod, name)?))
}

fn is_sidecar(pod: &Pod<'_>, name: &str) -> Result<bool, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        containers: Vec<Named>,
    }
    /// A container, or one of its variables.
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Named {
        name: String,
        value: String,
        env: Vec<Named>,
    }
    let Spec { containers } = pod.spec_view()?;
    let mut variables = containers.iter().filter(|container| container.name == name).flat_map(|found| &found.env);
    Ok(variables.any(|variable| variable.name == "IS_INJECTED" && variable.value == "true"))
}

/// The repository and digest of `repository[:tag]@digest`.
fn pinned(image: &str) -> Option<(&str, &str)> {
    let (name, digest) = image.split_once('@')?;
    let repository = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name);
    Some((repository, digest))
}

pub(super) fn may_pin_digest(pod: &Pod<'_>) -> bool {
    // An escape could spell the `@` of a digest.
    let text = pod.spec.containers.0.as_bytes();
    memchr::memchr2_iter(b'@', b'\\', text).any(|at| matches!(text.get(at..), Some([b'@', ..] | [_, b'u', ..])))
}

/// Kubernetes counts the changes to a pod's spec from 1.33 on.
fn has_original_spec(pod: &Pod<'_>) -> bool {
    pod.metadata.generation == 1
}

/// Whether a pinned image was changed, and the container has yet to follow. An image can have several digests, such as
/// its index's and its platform's, and `imageID` may hold any of them. So a mismatch alone does not show a change.
fn runs_other_digest(pod: &Pod<'_>) -> Result<bool, Error> {
    if has_original_spec(pod) || !may_pin_digest(pod) {
        return Ok(false);
    }
    let containers = Containers::of(pod)?;
    Ok(containers.wanted.iter().any(|container| {
        let Some((wanted, status)) = pinned(&container.image).zip(containers.status(&container.name)) else {
            return false;
        };
        let running = pinned(status.image_id.split_once("://").map_or(&status.image_id, |(_, rest)| rest));
        running.is_some_and(|running| running.0 == wanted.0 && running.1 != wanted.1)
            && pinned(&status.image).is_none_or(|named| named.1 != wanted.1)
    }))
}
