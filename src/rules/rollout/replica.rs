//! What the CloneSet controller makes of one pod.

use super::CloneSet;
use super::clone_set::Hook;
use crate::Error;
use crate::context::{Cluster, Lookup, both};
use crate::json::Text;
use crate::model::{Condition, DELETION_COST, DeletionRank, Phase, Pod, Time, short_hash};
use crate::rules::budget::{SPECIFIED_DELETE, is_updating_in_place};
use serde::{Deserialize, Serialize};

pub const INSTANCE_ID: &str = "apps.kruise.io/cloneset-instance-id";
pub const LIFECYCLE_STATE: &str = "lifecycle.apps.kruise.io/state";
pub const REVISION_HASH: &str = "controller-revision-hash";

/// The label `lifecycle.apps.kruise.io/state`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "LifecycleState"))]
pub enum State {
    PreparingNormal,
    Normal,
    PreparingUpdate,
    Updating,
    Updated,
    PreparingDelete,
    /// A value that Kruise does not write.
    Unknown,
}

impl State {
    pub fn of(pod: &Pod<'_>) -> Self {
        match pod.label(LIFECYCLE_STATE).unwrap_or_default() {
            "" | "Normal" => Self::Normal,
            "PreparingNormal" => Self::PreparingNormal,
            "PreparingUpdate" => Self::PreparingUpdate,
            "Updating" => Self::Updating,
            "Updated" => Self::Updated,
            "PreparingDelete" => Self::PreparingDelete,
            _ => Self::Unknown,
        }
    }
}

/// Which of a hook's labels and finalizers a pod carries.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Hooked {
    pub any: bool,
    pub all: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Replica<'a> {
    pub pod: &'a Pod<'a>,
    pub name: Text<'a>,
    pub instance_id: Text<'a>,
    /// The hash of its revision.
    pub revision: &'a str,
    pub state: State,
    pub rank: DeletionRank,
    pub cost: i32,
    /// Running, ready, and not taken out of service for an update.
    pub is_serving: bool,
    pub is_ready_long_enough: bool,
    /// It carries the specified-delete label.
    pub is_marked: bool,
    pub is_in_pods_to_delete: bool,
    pub is_in_grace_period: bool,
    pub is_mid_update: bool,
    pub pre_delete: Hooked,
    pub in_place_update: Hooked,
    pub pre_normal: Hooked,
}

impl<'a> Replica<'a> {
    /// The CloneSet's active pods by name, or with `set` unnamed, every active pod.
    pub fn all(set: &CloneSet<'_>, cluster: &'a Cluster<'a>) -> Lookup<Vec<Self>> {
        let is_named = !set.metadata.name.is_empty();
        let pods = cluster.pods(is_named.then_some(&set.metadata.namespace));
        let (pods, now) = both(pods, if set.min_ready > 0 { cluster.now() } else { Ok(Time::default()) })?;
        let is_its = |pod: &Pod<'_>| set.controls(&pod.metadata) && set.selector.matches(&pod.metadata.labels);
        let mut replicas = Vec::with_capacity(pods.len());
        for pod in pods.iter().filter(|pod| pod.is_active() && (!is_named || is_its(pod))) {
            replicas.push(Self::of(pod, set, now)?);
        }
        Ok(replicas)
    }

    pub fn of(pod: &'a Pod<'a>, set: &CloneSet<'_>, now: Time) -> Result<Self, Error> {
        let state = State::of(pod);
        let rank = DeletionRank::of(pod)?;
        let hooks = set.hooks.as_ref();
        let all_hooks =
            hooks.map_or([&None; 3], |hooks| [&hooks.pre_delete, &hooks.in_place_update, &hooks.pre_normal]);
        let reads_finalizers = all_hooks.iter().copied().flatten().any(|hook| !hook.finalizers_handler.is_empty());
        let finalizers = if reads_finalizers { pod.view::<WithFinalizers>()?.metadata.finalizers } else { Vec::new() };
        let [pre_delete, in_place_update, pre_normal] =
            all_hooks.map(|hook| hook.as_ref().map(|hook| hooked(hook, pod, &finalizers)).unwrap_or_default());
        let grace = pod.annotation("apps.kruise.io/inplace-update-grace").or(pod.annotation("inplace-update-grace"));
        Ok(Self {
            pod,
            name: pod.name().into(),
            instance_id: pod.label(INSTANCE_ID).unwrap_or_default().into(),
            revision: short_hash(pod.label(REVISION_HASH).unwrap_or_default()),
            state,
            rank,
            cost: deletion_cost(pod),
            is_serving: pod.status.phase == Phase::Running
                && rank.is_ready
                && pod.condition("InPlaceUpdateReady").is_none_or(Condition::is_true),
            is_ready_long_enough: set.min_ready <= 0
                || rank.ready_since.is_some_and(|since| since.0.plus(set.min_ready) < now),
            is_marked: pod.label(SPECIFIED_DELETE).is_some(),
            is_in_pods_to_delete: set.pods_to_delete.binary_search_by(|name| name.as_str().cmp(pod.name())).is_ok(),
            is_in_grace_period: grace.is_some_and(|grace| !grace.is_empty()),
            is_mid_update: state == State::Updating && is_updating_in_place(pod)?,
            pre_delete,
            in_place_update,
            pre_normal,
        })
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Normal && self.is_serving
    }

    pub fn is_available(&self) -> bool {
        self.is_ready() && self.is_ready_long_enough
    }

    pub fn is_specified(&self) -> bool {
        self.is_marked || self.is_in_pods_to_delete
    }

    pub fn is_preparing_delete(&self) -> bool {
        self.state == State::PreparingDelete
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WithFinalizers {
    metadata: Finalizers,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finalizers {
    finalizers: Vec<String>,
}

fn hooked(hook: &Hook, pod: &Pod<'_>, finalizers: &[String]) -> Hooked {
    let labels = hook.labels_handler.iter().map(|(key, value)| pod.label(key).unwrap_or_default() == value);
    let mut carried = labels.chain(hook.finalizers_handler.iter().map(|finalizer| finalizers.contains(finalizer)));
    Hooked { any: carried.clone().any(|has| has), all: carried.all(|has| has) }
}

/// A cost that Kubernetes would not accept, such as `+5` or `05`, counts as 0.
fn deletion_cost(pod: &Pod<'_>) -> i32 {
    let text = pod.annotation(DELETION_COST).filter(|text| !text.starts_with(['+', '0']));
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}
