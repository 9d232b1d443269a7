//! CloneSets: which pods go first, and the controller's next step. We compute the step; we do not take it.

mod batch;
mod budgets;
mod claims;
mod clone_set;
mod controller;
mod deletion_order;
mod hooks;
mod in_place;
mod order;
mod order_rule;
mod pace;
mod play;
mod queued;
mod quota;
mod replica;
mod scaling;
mod scatter;
mod step;
mod update_order;
mod updating;

pub use batch::{Batch, How};
pub use clone_set::CloneSet;
pub use controller::Revisions;
pub use order::{Order, Purpose, order_pods};
pub use order_rule::OrderRule;
pub use pace::pace;
pub use play::{Outcome, Play};
pub use replica::{INSTANCE_ID, LIFECYCLE_STATE, REVISION_HASH, State};
pub use step::{Rollout, next_step};
