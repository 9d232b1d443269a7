//! Whether the webhook would start a pod's replacement before its eviction.

use super::budgets::Counted;
use super::options::{DrainOptions, DrainTool};
use crate::context::{Cluster, Lookup};
use crate::model::Pod;
use crate::rules::surge::{Obstacle, Surgeable, is_on};
use crate::rules::webhooks::Webhooks;

/// What `podballast.dev/surge` does for one pod.
#[derive(Debug, Clone, Default)]
pub(super) enum Surge {
    #[default]
    NotAsked,
    /// With how many of its workload's pods can be replaced at once.
    Possible(i64),
    Impossible(Obstacle),
}

/// The autoscalers look at PodDisruptionBudgets themselves, and send no eviction that one would refuse.
pub(super) fn is_never_asked(budget: &Counted<'_>, options: &DrainOptions) -> bool {
    options.tool != DrainTool::Kubectl && matches!(budget, Counted::Pdb(_)) && budget.slots() == 0
}

impl Surge {
    /// For a serving pod that its controller would replace. `budgets` are all that cover it.
    pub fn of<'b, 'p: 'b>(
        pod: &Pod<'_>,
        budgets: impl Iterator<Item = &'b Counted<'p>> + Clone,
        (cluster, options): (&Cluster<'_>, &DrainOptions),
        webhooks: Option<&Webhooks<'_>>,
    ) -> Lookup<Self> {
        if !budgets.clone().any(|budget| is_on(budget.object())) {
            return Ok(Self::NotAsked);
        }
        let impossible = |why: &str| Ok(Self::Impossible(Obstacle { why: why.into(), is_unknown: false }));
        if budgets.clone().any(|budget| is_never_asked(budget, options)) {
            return impossible(
                "the autoscaler evicts nothing that a PodDisruptionBudget blocks; use a PodUnavailableBudget",
            );
        } else if webhooks.is_some_and(|webhooks| !webhooks.can_surge(pod.namespace())) {
            return impossible("podballast's webhook does not see its evictions");
        }
        let surgeable = Surgeable::of_pod(pod, budgets.map(Counted::object), cluster)?;
        Ok(surgeable.map_or_else(Self::Impossible, |surgeable| Self::Possible(surgeable.limit)))
    }
}
