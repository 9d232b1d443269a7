//! The rules that put one pod before another.

use serde::Serialize;
use std::cmp::Ordering;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum OrderRule {
    PreparingUpdate,
    Scatter,
    Priority,
    Unassigned,
    Phase,
    Readiness,
    DeletionCost,
    Crowding,
    TimeReady,
    Restarts,
    Age,
    Name,
}

impl OrderRule {
    pub fn describe(self) -> &'static str {
        match self {
            Self::PreparingUpdate => "pods that are preparing to update go first",
            Self::Scatter => "scatterStrategy spaces them",
            Self::Priority => "priorityStrategy ranks them",
            Self::Unassigned => "pods without a node go first",
            Self::Phase => "Pending goes before Unknown, and that before Running",
            Self::Readiness => "pods that are not ready go first",
            Self::DeletionCost => "the lower deletion cost goes first",
            Self::Crowding => "the more crowded node or zone goes first",
            Self::TimeReady => "the more recently ready goes first",
            Self::Restarts => "more restarts go first",
            Self::Age => "the younger goes first",
            Self::Name => "nothing else differs, so by name",
        }
    }
}

pub(super) fn first_difference<const N: usize>(rules: [(Ordering, OrderRule); N]) -> (Ordering, OrderRule) {
    rules.into_iter().find(|(ordering, _)| ordering.is_ne()).unwrap_or((Ordering::Equal, OrderRule::Name))
}
