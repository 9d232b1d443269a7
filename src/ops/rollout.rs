//! The `rollout` operation.

use crate::context::{Cluster, Lookup};
use crate::model::{Origin, Owner};
use crate::rules::budget::counts_by_selector;
use crate::rules::rollout::{Revisions, Rollout, next_step};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RolloutInput<'a> {
    #[serde(borrow)]
    pub clone_set: Owner<'a>,
    /// The name of a ControllerRevision.
    pub current_revision: String,
    /// The name of a ControllerRevision.
    pub update_revision: String,
    /// Also play the steps to the end.
    #[serde(default)]
    pub play: bool,
    #[serde(default)]
    pub context: Cluster<'a>,
}

pub fn rollout(input: RolloutInput<'_>) -> Lookup<Rollout> {
    let RolloutInput { clone_set, current_revision, update_revision, play, mut context } = input;
    let clone_set = Owner { origin: Origin::at("cloneSet"), ..clone_set };
    // A budget finds its target among the owners. One with a selector must first be given their whole list.
    let budgets = context.budgets(Some(clone_set.namespace())).unwrap_or_default();
    if context.owners.is_some() || !budgets.iter().any(counts_by_selector) {
        context.supply_owner(clone_set.clone());
    }
    next_step(&clone_set, &Revisions { current_revision, update_revision }, play, &context)
}
