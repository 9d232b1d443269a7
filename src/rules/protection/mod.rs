//! Deletion protection: the label `policy.kruise.io/delete-protection`.

mod dependents;
mod judge;
mod label;

pub use dependents::Dependents;
pub use judge::{is_guarded, judge_deletion, namespace_caveat};
pub use label::{LABEL, Protection, resembles_label};
