//! A WorkloadSpread's spec, v1alpha1 and v1beta1, read into one form.

use super::fill::Fill;
use super::subset::{Subset, subset_path};
use crate::context::{Cluster, Lookup};
use crate::json;
use crate::model::{
    LabelSelector, Object, Owner, Pod, Reference, Round, SECOND, Settings, SpreadStatus, WorkloadKind, short_hash,
};
use crate::{Error, quoted};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The revision of pods whose places are not counted per revision.
pub(super) const ANY_REVISION: &str = "versionIgnored";

/// Which pods a spread is about. It is read on its own, so that an error elsewhere harms no other pods.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadScope {
    /// The workload whose pods are placed. It cannot be changed later.
    pub target_ref: Reference,
    /// Narrows the spread to some of the target's pods.
    pub target_filter: Filter,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    /// The labels of the pods to place.
    pub selector: LabelSelector,
    /// Dotted paths in the target. The sum of their values is what percentages are taken of.
    pub replicas_path_list: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Plan<'a> {
    /// Where pods go. Each new pod gets the first subset that has room, and a scale-down empties the last first.
    #[serde(borrow)]
    subsets: Vec<Subset<'a>>,
    /// What happens to pods that cannot be scheduled in their subset.
    schedule_strategy: Strategy,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Strategy {
    /// `Fixed`, the default, leaves them pending. `Adaptive` moves them to a later subset.
    pub r#type: String,
    /// The settings of the `Adaptive` strategy.
    pub adaptive: Option<Adaptive>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Adaptive {
    /// How long a pod may be unschedulable before it is deleted, to be made again in a later subset.
    pub reschedule_critical_seconds: Option<i32>,
    /// Accepted for Kruise's sake; no rule reads it.
    pub disable_simulation_schedule: bool,
}

/// The annotation that says where a pod was placed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub name: String,
    pub subset: String,
    /// What the place was reserved under, if not the pod's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
}

impl Placement {
    pub const ANNOTATION: &'static str = "apps.kruise.io/matched-workloadspread";

    pub fn of(pod: &Pod<'_>) -> Option<Self> {
        json::read::<Self>(pod.annotation(Self::ANNOTATION)?).ok().filter(|placement| !placement.subset.is_empty())
    }
}

/// A WorkloadSpread that pods can be placed by.
#[derive(Debug, Clone)]
pub struct Spread<'a> {
    pub object: &'a Object<'a>,
    pub scope: SpreadScope,
    pub subsets: Vec<Subset<'a>>,
    pub strategy: Strategy,
    pub fill: Option<Fill>,
    /// The first subset of each name.
    by_name: rustc_hash::FxHashMap<String, usize>,
}

impl SpreadScope {
    pub fn read(object: &Object<'_>) -> Result<Self, Error> {
        object.spec.read("spec").map_err(|error| object.locate(error))
    }

    /// The scope without its filter.
    pub(super) fn read_target(object: &Object<'_>) -> Result<Self, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            target_ref: Reference,
        }
        Ok(Self { target_ref: object.spec_view::<Spec>()?.target_ref, ..Self::default() })
    }

    pub fn is_supported(&self, settings: &Settings) -> bool {
        use WorkloadKind::{Job, ReplicaSet};
        let (Reference { api_version, kind, .. }, target) = (&self.target_ref, self.target_ref.workload_kind());
        target.is_listed()
            || matches!(target, ReplicaSet | Job)
            || settings.custom_workload(api_version, kind).is_some()
    }
}

impl<'a> Spread<'a> {
    pub fn read(object: &'a Object<'a>) -> Result<Self, Error> {
        let spread = Self::unchecked(object).map_err(|error| object.locate(error))?;
        spread.unusable().into_iter().next().map_or(Ok(spread), |error| Err(object.locate(error)))
    }

    pub(super) fn unchecked(object: &'a Object<'a>) -> Result<Self, Error> {
        let Plan { subsets, schedule_strategy: strategy } = object.spec.read("spec")?;
        let by_name = subsets.iter().enumerate().rev().map(|(index, subset)| (subset.name.clone(), index)).collect();
        let (scope, fill) = (object.spec.read("spec")?, Fill::read(object, &subsets).0);
        Ok(Self { object, scope, fill, subsets, strategy, by_name })
    }

    /// The errors that leave a placement undefined, with paths from the object's root.
    pub(super) fn unusable(&self) -> Vec<Error> {
        let mut errors = Vec::new();
        errors.extend(self.scope.target_ref.error().map(|error| Error::at("spec.targetRef", error)));
        errors.extend(self.scope.target_filter.selector.check("spec.targetFilter.selector").err());
        if self.subsets.is_empty() {
            errors.push(Error::at("spec.subsets", "needs at least one subset"));
        }
        for (index, subset) in self.subsets.iter().enumerate() {
            let is_repeated = self.subset_index(&subset.name) != Some(index);
            let repeated = is_repeated.then(|| Error::at("name", format!("{} is used twice", quoted(&subset.name))));
            let found = subset.check(self.target_kind()).err().into_iter().chain(repeated);
            errors.extend(found.map(|error| error.under(&subset_path(index))));
        }
        errors
    }

    pub fn target_kind(&self) -> WorkloadKind {
        self.scope.target_ref.workload_kind()
    }

    /// Whether the target's controller looks at deletion costs.
    pub fn steers_deletion(&self) -> bool {
        matches!(self.target_kind(), WorkloadKind::Deployment | WorkloadKind::ReplicaSet | WorkloadKind::CloneSet)
    }

    pub fn subset_index(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// How long a pod may stay unschedulable under the Adaptive strategy, in milliseconds.
    pub fn reschedule_after(&self) -> Option<i64> {
        let adaptive = self.strategy.adaptive.as_ref().filter(|_| self.strategy.r#type == "Adaptive")?;
        adaptive.reschedule_critical_seconds.filter(|seconds| *seconds > 0).map(|seconds| i64::from(seconds) * SECOND)
    }

    pub fn stored_status(&self) -> Result<Option<SpreadStatus>, Error> {
        self.object.status.read("status").map_err(|error| self.object.locate(error))
    }

    pub fn has_percentages(&self) -> bool {
        self.subsets.iter().filter_map(|subset| subset.max_replicas.as_ref()).any(|cap| cap.percent().is_some())
    }

    pub fn minimum(&self, subset: usize) -> i64 {
        self.fill.as_ref().and_then(|fill| fill.minimums.get(subset)).copied().unwrap_or(0)
    }

    /// Each subset's cap in pods. A percentage never falls below the subset's minimum, and in an even spread it is a
    /// share and no cap. The target is asked for only if a cap depends on it.
    pub fn caps(&self, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Vec<Option<i64>>> {
        let is_even = self.fill.as_ref().is_some_and(|fill| fill.weights.is_some());
        let mut replicas = 0;
        if self.has_percentages()
            && !is_even
            && let Some(target) = cluster.owner(self.object.namespace(), &self.scope.target_ref)?
        {
            replicas = self.replicas_of(target, settings)?;
        }
        let cap = |(index, subset): (usize, &Subset<'_>)| {
            let cap = subset.max_replicas.as_ref().filter(|cap| !is_even || cap.percent().unwrap_or(0) == 0)?;
            Some(cap.of(replicas, Round::Up).ok()?.max(self.minimum(index)))
        };
        Ok(self.subsets.iter().enumerate().map(cap).collect())
    }

    /// How many of the target's pods the spread should expect.
    pub fn replicas_of(&self, target: &Owner<'_>, settings: &Settings) -> Result<i64, Error> {
        let custom = settings.custom_workload(&target.api_version, &target.kind);
        let paths =
            match (&self.scope.target_filter.replicas_path_list[..], custom.and_then(|c| c.replicas_path.as_ref())) {
                ([], Some(path)) if !path.is_empty() => std::slice::from_ref(path),
                ([], _) if target.workload_kind() == WorkloadKind::Job => {
                    return Ok(number_at(target, "spec.parallelism")?.unwrap_or(1));
                }
                ([], _) => &["spec.replicas".to_owned()][..],
                (paths, _) => paths,
            };
        let number = |path: &String| {
            let found = if path == "spec.replicas" { target.scale()? } else { number_at(target, path)? };
            let message = format!("{} reads its replicas here, and there are none", self.object.title());
            found.ok_or_else(|| target.locate(Error::at(path, message)))
        };
        paths.iter().map(number).sum()
    }
}

/// Whether where the spread puts a pod depends on its target's scale.
pub fn follows_scale(object: &Object<'_>) -> bool {
    Spread::unchecked(object).is_ok_and(|spread| spread.has_percentages() || spread.fill.is_some())
}

/// Whether the spread looks for pods that the scheduler cannot place.
pub fn reschedules(object: &Object<'_>) -> bool {
    Spread::unchecked(object).is_ok_and(|spread| spread.reschedule_after().is_some())
}

fn number_at(target: &Owner<'_>, path: &str) -> Result<Option<i64>, Error> {
    let whole: Value = target.view()?;
    let found =
        path.split('.').try_fold(&whole, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)));
    let count = |value: &Value| value.as_i64().filter(|count| (0..=i32::MAX.into()).contains(count));
    found
        .map(|value| count(value).ok_or_else(|| target.locate(Error::at(path, "expected a number of pods"))))
        .transpose()
}

/// The revision whose places the pod counts against.
pub(super) fn revision_of<'p>(pod: &'p Pod<'_>, settings: &Settings) -> &'p str {
    let is_versioned = match pod.metadata.controller().map(|controller| controller.workload_kind()) {
        Some(WorkloadKind::ReplicaSet | WorkloadKind::Deployment) => true,
        Some(WorkloadKind::CloneSet) => settings.clone_set_revisions,
        _ => false,
    };
    let hash = || pod.label("pod-template-hash").or_else(|| pod.label("controller-revision-hash").map(short_hash));
    is_versioned.then(hash).flatten().unwrap_or(ANY_REVISION)
}
