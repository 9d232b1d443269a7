//! The `drain` operation: whether a drain will finish, what stops it, and what it does to the workloads.
//!
//! `candidates` finds the pods and their budgets. `replay` plays one possible drain against the scheduler's rules, and
//! `forecast` compares many of them: what happens in all is certain, and what happens in some is not.

mod batches;
mod blockers;
mod budgets;
mod candidates;
mod edits;
mod evictions;
mod forecast;
mod headline;
mod model;
mod no_replacement;
mod nodes;
mod notes;
mod operation;
mod operators;
mod options;
mod packing;
mod placement;
mod plan;
mod replay;
mod shortage;
mod shortfall;
mod spares;
mod stuck;
mod surgeable;
mod surges;
mod together;
mod treatment;
mod variation;
mod workloads;

pub use operation::{drain, plan};
pub use options::{DrainInput, DrainOptions, DrainTool, FailOn};
pub use plan::{BlockReason, Blocker, DrainOutcome, DrainPlan, DrainedPod};
pub(crate) use stuck::{lingers, reported_replicas, start_failure};
pub(crate) use treatment::controller_kind;
pub use treatment::{Treatment, treatment};
pub(crate) use workloads::why_not_replaced;
