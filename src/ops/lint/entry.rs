//! A budget of either kind as lint sees it: its limit, and the workloads that it covers.

use super::Report;
use super::workloads::{Coverage, Workload, Workloads};
use crate::Error;
use crate::model::{IntOrPercent, Object, Reference, Settings, Sort};
use crate::rules::budget::pdb::Pdb;
use crate::rules::budget::{self, Budget, Grouping, Limit, Scope, is_pdb, pdb_deletion};

/// A valid budget of either kind, and what it covers.
pub(super) struct Entry<'a> {
    pub object: &'a Object<'a>,
    /// `None` for a PodDisruptionBudget.
    pub unavailable_budget: Option<Budget<'a>>,
    /// Whether it is a PodDisruptionBudget that also guards deletions.
    pub is_guarding_pdb: bool,
    pub limit: Limit,
    pub scope: Scope,
    pub coverage: Coverage,
    pub covered: Vec<&'a Workload<'a>>,
    pub group: Option<String>,
    pub workloads: &'a Workloads<'a>,
}

impl<'a> Entry<'a> {
    /// An entry for each group whose size the templates show, or else the budget as it is.
    pub fn groups(&self) -> Vec<Self> {
        let part = |covered: &[&'a Workload<'a>], coverage| Self {
            object: self.object,
            unavailable_budget: self.unavailable_budget.clone(),
            is_guarding_pdb: self.is_guarding_pdb,
            limit: self.limit.clone(),
            scope: self.scope.clone(),
            covered: covered.to_vec(),
            coverage,
            workloads: self.workloads,
            group: covered.first().filter(|_| self.is_grouped()).map(|first| self.group_of(first)),
        };
        if !self.is_grouped() {
            return vec![part(&self.covered, self.coverage.clone())];
        }
        let mut covered = self.covered.clone();
        covered.retain(|workload| !self.group_of(workload).is_empty());
        covered.arrange_by(|a, b| self.group_of(a).cmp(&self.group_of(b)));
        covered
            .chunk_by(|a, b| self.group_of(a) == self.group_of(b))
            .map(|group| part(group, Coverage::default()))
            .collect()
    }

    /// Whether some pod falls under both, given that they cover the same workload. Its pods may differ in their labels.
    pub fn shares_pods_with(&self, other: &Self) -> bool {
        let (own, others) = (&self.coverage, &other.coverage);
        if self.scope.target_ref.is_some() || other.scope.target_ref.is_some() {
            true
        } else if own.pods.is_empty() || others.pods.is_empty() {
            own.templates.iter().any(|template| others.templates.contains(template))
        } else {
            own.pods.iter().any(|pod| others.pods.contains(pod))
        }
    }

    pub fn is_grouped(&self) -> bool {
        self.unavailable_budget.as_ref().is_some_and(|budget| budget.options.is_grouped())
    }

    /// Empty for a label that pods get only after they are made.
    fn group_of(&self, workload: &Workload<'_>) -> String {
        match self.unavailable_budget.as_ref().and_then(|budget| budget.options.groupings.last()) {
            Some(Grouping::Label(key)) => {
                workload.labels.get(key).map_or(String::new(), |value| format!("{key}={value}"))
            }
            _ => workload
                .owner
                .metadata
                .controller()
                .map_or(workload.owner.reference(), |above| above.reference())
                .to_string(),
        }
    }

    /// The total, with each workload at the size that `size` gives it; `None` if one is unknown.
    pub fn total_by(&self, size: impl Fn(&Workload<'_>) -> Option<i64>) -> Option<i64> {
        let from_below = |workload: &Workload<'_>| {
            self.unavailable_budget.as_ref().and_then(|_| self.workloads.custom_total(workload.owner, &self.scope))
        };
        let scales = self.covered.iter().map(|workload| Some(size(workload)?.max(from_below(workload).unwrap_or(0))));
        let scales = scales.sum::<Option<i64>>();
        let counted =
            scales.filter(|_| !self.coverage.is_partial).map(|sum| sum + self.coverage.loose_pods.len() as i64);
        self.unavailable_budget.as_ref().and_then(|budget| budget.total).or(counted)
    }

    pub fn total(&self) -> Option<i64> {
        self.total_by(|workload| workload.replicas)
    }

    pub fn limit_field(&self) -> String {
        format!("spec.{}", self.limit.field().0)
    }

    /// Whether a verdict on its size holds whatever the input leaves out. An operator may lift its own budget.
    pub fn is_certain(&self) -> bool {
        self.object.metadata.controller().is_none()
            && (self.covered.iter().all(|workload| workload.is_declared) || self.blocks_at_any_size())
    }

    /// An object that may add pods to those in the input, if more pods would change a verdict on its size.
    pub fn source_of_more_pods(&self) -> Option<&Reference> {
        let selector = self.scope.selector.as_ref();
        let selector = selector.filter(|_| self.coverage.pods.is_empty() && !self.blocks_at_any_size())?;
        self.workloads.unseen.named_by(self.object.namespace(), selector)
    }

    pub fn blocks_at_any_size(&self) -> bool {
        const ANY_LARGE_SIZE: i64 = 1 << 40;
        self.limit.desired(ANY_LARGE_SIZE) == ANY_LARGE_SIZE
    }

    pub fn remedy(&self, total: i64) -> String {
        let first = self.covered.first().and_then(|first| Some((first.owner.reference().to_string(), first.replicas?)));
        self.limit.remedy(total, first)
    }
}

/// Reports what is invalid, and fails if that leaves the budget unreadable.
pub(super) fn read<'a>(
    object: &'a Object<'a>,
    workloads: &'a Workloads<'a>,
    settings: &Settings,
    report: &mut Report,
) -> Result<Entry<'a>, Error> {
    let is_guarding_pdb = pdb_deletion::guards_deletions(object, settings);
    let (unavailable_budget, limit) = if is_pdb(object) {
        pdb_deletion::errors(object).iter().for_each(|error| report.invalid(object, error));
        let budget = Pdb::read(object).inspect_err(|error| report.invalid(object, error))?;
        // With neither field, Kubernetes allows no eviction.
        (None, budget.limit.unwrap_or(Limit::MaxUnavailable(IntOrPercent::Count(0))))
    } else {
        let (errors, budget) = (budget::errors(object), Budget::read(object));
        let unreadable = budget.as_ref().err().filter(|_| errors.is_empty());
        errors.iter().chain(unreadable).for_each(|error| report.invalid(object, error));
        let budget = budget?;
        let limit = budget.limit.clone();
        (Some(budget), limit)
    };
    let scope = Scope::read(object)?;
    let coverage = workloads.coverage(object.namespace(), &scope);
    let covered = coverage.workloads.iter().filter_map(|index| workloads.all.get(*index)).collect();
    Ok(Entry { object, unavailable_budget, is_guarding_pdb, limit, scope, coverage, covered, group: None, workloads })
}
