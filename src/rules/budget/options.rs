//! What a budget's `podballast.dev/` annotations ask for.

use crate::Error;
use crate::model::options::{bad_value, one_of, unknown_keys};
use crate::model::surge::SURGE;
use crate::model::{LabelSelector, Object, label_key_error};

pub const BUDGET_PER: &str = "podballast.dev/budget-per";
pub const ONE_AT_A_TIME: &str = "podballast.dev/one-at-a-time";
pub const UNREADY_PODS: &str = "podballast.dev/unready-pods";
/// `spec.ignoredPodSelector`, for definitions that lack that field.
pub const IGNORED_PODS: &str = "podballast.dev/ignored-pods";

/// What a budget applies to separately.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Grouping {
    Whole,
    Owner,
    Label(String),
}

/// When a pod that runs and is not ready may be removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnreadyPods {
    Allow,
    IfBudgetMet,
    Charge,
}

#[derive(Debug, Clone)]
pub struct Options {
    /// A disruption needs a slot under each.
    pub groupings: Vec<Grouping>,
    /// Disruptions may go on in only one value of this node label.
    pub topology_key: Option<String>,
    pub unready_pods: UnreadyPods,
}

impl Options {
    /// Each bad value is read in its strictest way, and added to the errors.
    pub fn read(object: &Object<'_>) -> (Self, Vec<Error>) {
        let mut errors = unknown_keys(object, &[BUDGET_PER, ONE_AT_A_TIME, UNREADY_PODS, IGNORED_PODS, SURGE]);
        errors.extend(surge(object).err());
        errors.extend(ignored_pods(object).err());
        let groupings = object.annotation(BUDGET_PER).map_or(vec![Grouping::Whole], |value| {
            let (word, key) = value.split_once(':').map_or((value, None), |(word, key)| (word, Some(key.trim())));
            match (one_of(word, &[("owner", false), ("label", true)]), key) {
                (Some(false), None) => vec![Grouping::Owner],
                (Some(true), Some(key)) if label_key_error(key).is_none() => vec![Grouping::Label(key.into())],
                _ => {
                    errors.push(bad_value(BUDGET_PER, value, "`owner` or `label:KEY`"));
                    // Both apply, since either can be the stricter, depending on the limit and on the pod.
                    vec![Grouping::Whole, Grouping::Owner]
                }
            }
        });
        // An invalid key is kept. No node has it, so every pod is in no zone, and they go one by one.
        let topology_key = object.annotation(ONE_AT_A_TIME).map(|key| key.trim().to_owned());
        let invalid = topology_key.as_ref().filter(|key| label_key_error(key).is_some());
        errors.extend(
            invalid.map(|key| bad_value(ONE_AT_A_TIME, key, "a node label, such as `topology.kubernetes.io/zone`")),
        );

        use UnreadyPods::{Allow, Charge, IfBudgetMet};
        let unready_pods = object.annotation(UNREADY_PODS).map_or(Allow, |value| {
            one_of(value, &[("Allow", Allow), ("IfBudgetMet", IfBudgetMet), ("Charge", Charge)]).unwrap_or_else(|| {
                errors.push(bad_value(UNREADY_PODS, value, "`Allow`, `IfBudgetMet` or `Charge`"));
                Charge
            })
        });
        (Self { groupings, topology_key, unready_pods }, errors)
    }

    pub fn is_grouped(&self) -> bool {
        self.groupings != [Grouping::Whole]
    }
}

pub(super) fn ignored_pods(object: &Object<'_>) -> Result<Option<LabelSelector>, Error> {
    let read = |value| {
        let selector = LabelSelector::parse(value).ok().filter(|selector| !selector.is_empty());
        selector.ok_or_else(|| bad_value(IGNORED_PODS, value, "a label selector, such as `role=canary`"))
    };
    object.annotation(IGNORED_PODS).map(read).transpose()
}

/// Whether a budget of either kind has replacements started first.
pub fn surge(object: &Object<'_>) -> Result<bool, Error> {
    let read = |value| {
        one_of(value, &[("true", true), ("false", false)]).ok_or_else(|| bad_value(SURGE, value, "`true` or `false`"))
    };
    object.annotation(SURGE).map_or(Ok(false), read)
}
