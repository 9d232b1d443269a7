//! PodUnavailableBudgets: how many of a workload's pods may be down at once.

mod admit;
mod availability;
mod charge;
mod controller_pace;
mod count;
mod custom_scale;
mod disruption;
mod groups;
mod kruise_updates;
pub mod options;
pub mod pdb;
pub mod pdb_deletion;
#[cfg(test)]
mod pdb_deletion_tests;
mod pod_counts;
mod pods_read;
mod remedy;
mod scope;
mod spec;
mod state;
mod turns;
mod validate;
mod wording;
mod workload_list;
mod zones;

pub use admit::{admit, waived};
pub use availability::{Unavailable, is_unready, is_updating_in_place, unavailability};
pub use charge::{Approval, BudgetStates, Refusal, judge_all};
pub use count::BudgetCount;
pub use custom_scale::WorkloadTree;
pub use disruption::{Disruption, classify_update};
pub use groups::Group;
pub use kruise_updates::{
    SPECIFIED_DELETE, classify_status_write, is_controlled_by_kruise, is_newly_specified_for_deletion,
};
pub use options::{Grouping, Options, UnreadyPods};
pub use pod_counts::PodCounts;
pub use pods_read::{pod_readers, pod_selectors};
pub use remedy::Remedy;
pub use scope::Scope;
pub use spec::{Budget, Limit, OPERATIONS_ANNOTATION, TOTAL_ANNOTATION, Terms, is_pdb};
pub use state::{BudgetState, Verdict};
pub use validate::{conflict, errors, judge_write};
pub use workload_list::{listing_owners_with_pods, needs_workload_list};
pub use zones::Zones;
