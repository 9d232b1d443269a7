//! `podballast.dev/surge`: a pod whose budget never has a slot is replaced first, and evicted then.
//!
//! Admission only marks the pod, in `request`. The one controller does the rest, in `steps`, which is what keeps the
//! number of extra pods exact. All that either knows is on the pod, so either may stop at any point.

mod eligibility;
mod request;
mod steps;
#[cfg(test)]
mod tests;

pub use eligibility::{OFFER, Obstacle, Surgeable, adds_pod_first, is_on};
pub use request::{consider, note_read_only};
pub use steps::{Phase, Step, Steps, give_back};
