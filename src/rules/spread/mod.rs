//! WorkloadSpreads: which subset each of a workload's pods belongs to.

mod adoption;
mod choice;
mod costs;
mod fill;
mod inject;
mod names;
mod place;
mod release;
mod spec;
mod state;
mod subset;
mod successor;
mod validate;

pub use costs::pod_effects;
pub use fill::MIN_REPLICAS;
pub use place::{place, pod_selector};
pub use release::{not_released, release};
pub use spec::{Placement, Plan, Spread, SpreadScope, follows_scale, reschedules};
pub use state::SpreadState;
pub use successor::Successors;
pub use validate::{errors, judge_write};
