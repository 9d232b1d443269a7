//! The `rollout` operation.

use crate::context::{Cluster, Lookup};
use crate::model::{Origin, Owner};
use crate::rules::budget::{listing_owners_with_pods, needs_workload_list};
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
    // A budget finds its target among the owners. While they may yet have to be listed, the slot stays as it came.
    let namespace = Some(clone_set.namespace());
    let may_list = context.budgets(namespace).map_or(true, |budgets| budgets.iter().any(needs_workload_list));
    if context.owners.is_some() || context.tracks_listed_owners() || !may_list {
        context.supply_owners(vec![clone_set.clone()]);
    }
    let revisions = Revisions { current_revision, update_revision };
    listing_owners_with_pods(&context, namespace, || next_step(&clone_set, &revisions, play, &context))
}
