//! WorkloadSpreads: which subset each of a workload's pods belongs to.

mod adoption;
mod books;
mod choice;
mod costs;
mod fill;
mod inject;
mod names;
mod place;
mod release;
mod spec;
mod status;
mod validate;

pub use books::Books;
pub use costs::pod_effects;
pub use fill::MIN_REPLICAS;
pub use place::place;
pub use release::release;
pub use spec::{Aim, Placement, Plan, Spread, follows_scale};
pub use status::SpreadStatus;
pub use validate::{faults, judge_write};
