//! CloneSets: which pods go first, and the controller's next step. We compute the step; we do not take it.

mod claims;
mod clone_set;
mod deletion_order;
mod guard;
mod in_place;
mod order;
mod play;
mod quota;
mod replica;
mod scaling;
mod scatter;
mod step;
mod update_order;
mod updating;

pub use clone_set::CloneSet;
pub use order::{Order, OrderInput, OrderRule, Purpose, order, order_pods};
pub use play::{Outcome, Play};
pub use replica::{INSTANCE_ID, LIFECYCLE_STATE, REVISION_HASH, SPECIFIED_DELETE, State};
pub use step::{Batch, How, Revisions, Rollout, RolloutInput, next_step, rollout};
