//! The `order` operation.

use crate::context::{Cluster, Lookup};
use crate::model::{Origin, Owner};
use crate::rules::rollout::{Order, Purpose, order_pods};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct OrderInput<'a> {
    pub r#for: Purpose,
    /// Without it, every active pod is ordered with default settings.
    #[serde(borrow)]
    pub clone_set: Option<Owner<'a>>,
    #[serde(default)]
    pub context: Cluster<'a>,
}

pub fn order(input: OrderInput<'_>) -> Lookup<Order> {
    let clone_set = input.clone_set.map(|object| Owner { origin: Origin::at("cloneSet"), ..object });
    order_pods(input.r#for, clone_set.as_ref(), &input.context)
}
