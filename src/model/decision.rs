//! The answer to an admission request, and how it explains itself.

use super::patch::PatchOperation;
use super::wording::joined;
use super::{Effect, Target, Time};
use crate::Error;
use serde::Serialize;
use std::collections::BTreeMap;

/// How many pods one step names, so that an explanation stays small for any workload.
const PODS_PER_STEP: usize = 20;

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Decision {
    pub allowed: bool,
    /// 429 from a budget, 403 from deletion protection, 422 for an invalid budget or spread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<u16>,
    pub reason: Reason,
    pub message: String,
    pub warnings: Vec<String>,
    /// RFC 6902, against `request.object`.
    pub patch: Vec<PatchOperation>,
    /// To be committed before the host answers. A denial has one only to ask for a replacement.
    pub effects: Vec<Effect>,
    pub explanation: Vec<Step>,
    /// The budget that refused, or the spread that had no room, for a host's metrics and Events.
    #[serde(skip)]
    pub limited_by: Option<Box<Target>>,
    /// When the cause of a controller's refusal may have passed. Controllers back off for up to 17 minutes, so a host that
    /// can keep the request until then should decide again instead of refusing.
    #[serde(skip)]
    pub retry_at: Option<Time>,
}

/// Why a request was allowed or denied. These words are stable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Reason {
    NotConcerned,
    Exempt,
    PodNotFound,
    NotDisruptive,
    PodUnavailable,
    PodNotProtected,
    CannotWait,
    NoBudget,
    OperationNotProtected,
    NothingRequired,
    AlreadyReserved,
    OwnerScalingDown,
    WithinBudget,
    BudgetExhausted,
    TooManyReservations,
    WaitingForTurn,
    WaitingForZone,
    WaitingForReplacement,
    DisruptionBudgetExhausted,
    NotProtected,
    NoDependents,
    DeletionProtected,
    HasDependents,
    InvalidProtectionLabel,
    Valid,
    Invalid,
    NoSpread,
    Placed,
    AlreadyPlaced,
    Unplaced,
}

impl Reason {
    /// The HTTP status of a denial. Every reason is listed, so that a new one cannot allow by default.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn code(self) -> Option<u16> {
        match self {
            Self::BudgetExhausted
            | Self::TooManyReservations
            | Self::WaitingForTurn
            | Self::WaitingForZone
            | Self::WaitingForReplacement
            | Self::DisruptionBudgetExhausted => Some(429),
            Self::DeletionProtected | Self::HasDependents | Self::InvalidProtectionLabel => Some(403),
            Self::Invalid => Some(422),
            Self::NotConcerned
            | Self::Exempt
            | Self::PodNotFound
            | Self::NotDisruptive
            | Self::PodUnavailable
            | Self::PodNotProtected
            | Self::CannotWait
            | Self::NoBudget
            | Self::OperationNotProtected
            | Self::NothingRequired
            | Self::AlreadyReserved
            | Self::OwnerScalingDown
            | Self::WithinBudget
            | Self::NotProtected
            | Self::NoDependents
            | Self::Valid
            | Self::NoSpread
            | Self::Placed
            | Self::AlreadyPlaced
            | Self::Unplaced => None,
        }
    }

    pub fn allows(self) -> bool {
        self.code().is_none()
    }
}

impl Decision {
    /// A decision whose explanation is its message.
    pub fn new(reason: Reason, message: String) -> Self {
        Self::after(Vec::new(), reason, message)
    }

    /// A decision that `steps` led to.
    pub fn after(mut steps: Vec<Step>, reason: Reason, message: String) -> Self {
        let message = message.replace(['\n', '\r'], " ");
        steps.push(Step::new("verdict", message.clone()));
        Self {
            allowed: reason.allows(),
            code: reason.code(),
            reason,
            message,
            warnings: Vec::new(),
            patch: Vec::new(),
            effects: Vec::new(),
            explanation: steps,
            limited_by: None,
            retry_at: None,
        }
    }

    /// The verdict on writing the object called `title`.
    pub fn on_write(title: &str, errors: &[Error]) -> Self {
        if errors.is_empty() {
            return Self::new(Reason::Valid, format!("{title} is valid"));
        }
        let steps = errors.iter().take(PODS_PER_STEP).map(|error| Step::new("fault", error.to_string())).collect();
        let listed = joined(errors.iter().map(ToString::to_string), "; ", PODS_PER_STEP);
        Self::after(steps, Reason::Invalid, format!("{title} is invalid: {listed}"))
    }
}

/// One step on the way to a decision.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// What kind of step this is, such as `match`, `count`, `subset` or `verdict`.
    pub step: &'static str,
    /// The budget or spread that it is about, as `Kind namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub message: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty", default)]
    pub numbers: BTreeMap<&'static str, i64>,
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub pods: Vec<PodNote>,
    /// How many more pods there are than `pods` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_pods: Option<usize>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PodNote {
    pub name: String,
    pub why: String,
}

impl Step {
    pub fn new(step: &'static str, message: String) -> Self {
        Self { step, object: None, message, numbers: BTreeMap::new(), pods: Vec::new(), more_pods: None }
    }

    #[must_use]
    pub fn about(self, object: &str) -> Self {
        Self { object: Some(object.into()), ..self }
    }

    #[must_use]
    pub fn with_numbers(mut self, numbers: &[(&'static str, i64)]) -> Self {
        self.numbers.extend(numbers.iter().copied());
        self
    }

    #[must_use]
    pub fn with_pods(mut self, pods: &[(&str, &str)]) -> Self {
        let note = |(name, why): &(&str, &str)| PodNote { name: (*name).into(), why: (*why).into() };
        self.pods = pods.iter().take(PODS_PER_STEP).map(note).collect();
        self.more_pods = pods.len().checked_sub(PODS_PER_STEP).filter(|&more| more > 0);
        self
    }
}
