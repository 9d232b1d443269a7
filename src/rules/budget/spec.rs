//! A PodUnavailableBudget's spec and annotations, v1alpha1 and v1beta1, read into one form.

use super::options::ignored_pods;
use super::{Options, Scope};
use crate::context::{Cluster, Lookup, OwnerChain};
use crate::model::options::path as annotation_path;
use crate::model::{BudgetStatus, IntOrPercent, LabelSelector, Object, Operation, Pod, Round};
use crate::{Error, quoted};
use serde::Deserialize;

pub const OPERATIONS_ANNOTATION: &str = "kruise.io/pub-protect-operations";
pub const TOTAL_ANNOTATION: &str = "pub.kruise.io/protect-total-replicas";

/// Whether an object in `budgets` is a PodDisruptionBudget.
pub fn is_pdb(object: &Object<'_>) -> bool {
    object.kind == "PodDisruptionBudget"
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    /// How many pods may be down at once: a number, or a percentage, which rounds up. Set this or `minAvailable`.
    pub max_unavailable: Option<IntOrPercent>,
    /// How many pods must stay available: a number, or a percentage, which rounds up. Set this or `maxUnavailable`.
    pub min_available: Option<IntOrPercent>,
    /// Which of `DELETE`, `EVICT`, `UPDATE` and `RESIZE` need a slot; the first three by default. From v1beta1.
    pub protect_operations: Vec<String>,
    /// The number of pods to count with, in place of the workloads' replicas. From v1beta1.
    pub protect_total_replicas: Option<i32>,
    /// Pods that may be disrupted without a slot. From v1beta1.
    pub ignored_pod_selector: Option<LabelSelector>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Limit {
    MaxUnavailable(IntOrPercent),
    MinAvailable(IntOrPercent),
}

impl Limit {
    /// Reads the two fields, of which a budget has one.
    pub(super) fn of(
        max_unavailable: Option<IntOrPercent>,
        min_available: Option<IntOrPercent>,
    ) -> Result<Self, Error> {
        match (max_unavailable, min_available) {
            (Some(most), None) => most.check_share("spec.maxUnavailable").map(|()| Self::MaxUnavailable(most)),
            (None, Some(least)) => least.check_share("spec.minAvailable").map(|()| Self::MinAvailable(least)),
            _ => Err(Error::at("spec.maxUnavailable", "set exactly one of maxUnavailable and minAvailable")),
        }
    }

    /// How many of `total` pods must stay available. Percentages round up.
    pub fn desired(&self, total: i64) -> i64 {
        match self {
            Self::MaxUnavailable(most) => (total - most.of(total, Round::Up).unwrap_or(0)).max(0),
            Self::MinAvailable(least) => least.of(total, Round::Up).unwrap_or(total),
        }
    }

    pub fn is_fixed_minimum(&self) -> bool {
        matches!(self, Self::MinAvailable(IntOrPercent::Count(_)))
    }

    /// The field's name and value.
    pub fn field(&self) -> (&'static str, &IntOrPercent) {
        match self {
            Self::MaxUnavailable(most) => ("maxUnavailable", most),
            Self::MinAvailable(least) => ("minAvailable", least),
        }
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (field, value) = self.field();
        write!(f, "{field} {value}")
    }
}

/// A valid PodUnavailableBudget, or a PodDisruptionBudget as it guards deletions.
#[derive(Debug, Clone)]
pub struct Budget<'a> {
    pub object: &'a Object<'a>,
    pub scope: Scope,
    pub limit: Limit,
    pub operations: Vec<Operation>,
    /// Stands in for the owners' scale.
    pub total: Option<i64>,
    pub ignored: Option<LabelSelector>,
    pub options: Options,
}

impl<'a> Budget<'a> {
    pub fn read(object: &'a Object<'a>) -> Result<Self, Error> {
        Self::with_scope(object, Scope::read(object)?)
    }

    fn with_scope(object: &'a Object<'a>, scope: Scope) -> Result<Self, Error> {
        let read = || {
            if object.kind != "PodUnavailableBudget" {
                return Err(Error::at("kind", "must be PodUnavailableBudget or PodDisruptionBudget"));
            }
            let terms: Terms = object.spec.read("spec")?;
            scope.check()?;
            terms.ignored_pod_selector.iter().try_for_each(|ignored| ignored.check("spec.ignoredPodSelector"))?;
            let total = terms.protect_total_replicas.filter(|total| *total > 0);
            let in_spec = terms.ignored_pod_selector.clone().filter(|ignored| !ignored.is_empty());
            Ok(Self {
                // An unknown operation was meant to protect something, so the budget then protects against all.
                operations: protected_operations(object, &terms).unwrap_or_else(|_| Operation::ALL.into()),
                total: total.or(annotated_total(object)?).filter(|total| *total > 0).map(i64::from),
                limit: Limit::of(terms.max_unavailable, terms.min_available)?,
                ignored: in_spec.or_else(|| ignored_pods(object).ok().flatten()),
                options: Options::read(object).0,
                object,
                scope,
            })
        };
        read().map_err(|error| object.locate(error))
    }

    /// The budgets that cover a pod, each with the reason.
    pub fn covering(pod: &Pod<'_>, cluster: &'a Cluster<'a>) -> Lookup<Vec<(Self, String)>> {
        Self::covering_among(pod, cluster, &|_| true)
    }

    /// Like [`Self::covering`], among the budgets that pass `is_candidate`. The others cause no need and no error.
    pub(super) fn covering_among(
        pod: &Pod<'_>,
        cluster: &'a Cluster<'a>,
        is_candidate: &dyn Fn(&Object<'_>) -> bool,
    ) -> Lookup<Vec<(Self, String)>> {
        let chain = OwnerChain::of(cluster, &pod.metadata);
        let objects =
            cluster.budgets(Some(pod.namespace()))?.iter().filter(|object| !is_pdb(object) && is_candidate(object));
        let found = crate::context::all(objects.map(|object| {
            let scope = Scope::read(object)?;
            let Some(why) = scope.covers(pod, &chain, cluster)? else { return Ok(None) };
            Ok(Some((Self::with_scope(object, scope)?, why)))
        }))?;
        Ok(found.into_iter().flatten().collect())
    }

    pub fn protects(&self, operation: Operation) -> bool {
        self.operations.contains(&operation)
    }

    pub fn ignores(&self, pod: &Pod<'_>) -> bool {
        self.ignored.as_ref().is_some_and(|ignored| ignored.matches(&pod.metadata.labels))
    }

    pub fn stored_status(&self) -> Result<Option<BudgetStatus>, Error> {
        self.object.status.read("status").map_err(|error| self.object.locate(error))
    }
}

/// The operations that `words` name. Spaces and case do not matter.
pub(super) fn operations<'w>(words: impl Iterator<Item = &'w str>, path: &str) -> Result<Vec<Operation>, Error> {
    let operation = |word: &str| {
        let known = Operation::ALL.into_iter().find(|operation| word.eq_ignore_ascii_case(operation.word()));
        known.ok_or_else(|| Error::at(path, format!("{} is not DELETE, EVICT, UPDATE or RESIZE", quoted(word))))
    };
    words.map(str::trim).filter(|word| !word.is_empty()).map(operation).collect()
}

pub(super) fn annotated_operations(object: &Object<'_>) -> Result<Vec<Operation>, Error> {
    let Some(words) = object.annotation(OPERATIONS_ANNOTATION) else { return Ok(Vec::new()) };
    operations(words.split(','), &annotation_path(OPERATIONS_ANNOTATION))
}

fn protected_operations(object: &Object<'_>, terms: &Terms) -> Result<Vec<Operation>, Error> {
    let mut named = operations(terms.protect_operations.iter().map(String::as_str), "spec.protectOperations")?;
    if named.is_empty() {
        named = annotated_operations(object)?;
    }
    Ok(if named.is_empty() { vec![Operation::Delete, Operation::Evict, Operation::Update] } else { named })
}

pub(super) fn annotated_total(object: &Object<'_>) -> Result<Option<i32>, Error> {
    let parse = |text: &str| {
        let error = |_| Error::at(annotation_path(TOTAL_ANNOTATION), format!("{} is not a whole number", quoted(text)));
        text.parse().map_err(error)
    };
    object.annotation(TOTAL_ANNOTATION).map(parse).transpose()
}
